//! A pass, in the order of the operator's `reconcile.rs`. Anything else may happen between two of its tasks.

use std::collections::VecDeque;

use serde_json::{Value, json};
use stateward_contract::{Duration, inventory::Inventory, names};
use stateward_engine::group::{self, FINALIZER, GROUP_LABEL, StatefulGroup, Status};
use stateward_engine::guard::Step;
use stateward_engine::pass::{Confirmation, Decided, Decision, History, Pass, Survey};
use stateward_engine::report::{Executed, Halt, Leaving, Report};

use super::{Failure, GroupState, Host, Line, Made, Role};
use crate::cluster::{Refusal, Store};

pub(super) struct Work {
    /// As last read or written.
    group: StatefulGroup,
    pass: Pass,
    history: History,
    decided: Decided,
    report: Report,
    results: Vec<Executed>,
    tasks: VecDeque<Task>,
}

enum Task {
    Confirm,
    Intend,
    /// A decision, and one of its steps.
    Perform(usize, usize),
    Conclude,
    Save {
        finished: Vec<String>,
        may_go: bool,
    },
}

impl Work {
    pub fn is_about_to_ask(&self) -> bool {
        match self.tasks.front() {
            Some(Task::Perform(decision, step)) => !self.decided.decisions[*decision].steps[*step].is_call(),
            Some(Task::Save { .. }) => self.report.status != self.group.status,
            _ => false,
        }
    }
}

pub(super) fn group_in(inventory: &Inventory) -> Option<StatefulGroup> {
    let entry = inventory.get(&group::kind(), "default", "db")?;
    Some(StatefulGroup::parse(entry.clone()).expect("a readable group"))
}

impl Host {
    /// Says whether there was anything to do.
    pub fn step(&mut self, line: &mut Line) -> bool {
        let now = line.store.time;
        let went = match self.work.take() {
            Some(mut work) => {
                self.go_on(&mut work, line).map(|()| self.work = (!work.tasks.is_empty()).then_some(work))
            }
            None if self.due.is_some_and(|due| due <= now) => self.begin(line),
            None => return false,
        };
        if went.is_err() {
            self.retry(now);
        }
        self.wake_for_news(now);
        true
    }

    fn begin(&mut self, line: &mut Line) -> Result<(), Failure> {
        let (now, detaching) = (line.store.time, self.role == Role::Detach);
        self.due = None;
        if detaching {
            self.cache.renew(line.store);
        }
        let inventory = self.cache.inventory(line.store);
        let Some(mut group) = group_in(&inventory) else { return Ok(()) };
        if self.state.uid != group.meta.uid {
            self.state = GroupState { uid: group.meta.uid.clone(), ..GroupState::default() };
        }
        if let Some(recreation) = group.status.recreation.clone() {
            self.wake_at(now + Duration { millis: 500 });
            return self.recreate(&mut group, recreation, line);
        }
        self.state.ledger.drop_prepared();
        let pass =
            Pass::survey_as(group.clone(), inventory, &self.catalog(), &Survey { detaching, ..Survey::default() });
        if detaching && !pass.has_only_sets(&self.checked_sets) {
            return Ok(());
        }
        let history = self.state.ledger.history(&pass.group.module_names());
        let (decided, report) = (pass.decide(now, &history), Report::new(&group, now));
        self.work = Some(Box::new(Work {
            group,
            pass,
            history,
            decided,
            report,
            results: Vec::new(),
            tasks: [Task::Confirm].into(),
        }));
        Ok(())
    }

    fn go_on(&mut self, work: &mut Work, line: &mut Line) -> Result<(), Failure> {
        match work.tasks.pop_front() {
            Some(Task::Confirm) => {
                self.confirm(work, line.store)?;
                work.tasks.push_back(Task::Intend);
            }
            Some(Task::Intend) => self.intend(work, line)?,
            Some(Task::Perform(index, step)) => {
                let (decision, executed) = (&work.decided.decisions[index], &mut work.results[index]);
                let step = &decision.steps[step];
                let result =
                    executed.skips(step).unwrap_or_else(|| self.perform(&work.group, decision, step, executed, line));
                executed.note(step, result);
            }
            Some(Task::Conclude) => self.conclude(work, line)?,
            Some(Task::Save { finished, may_go }) => {
                let report = std::mem::replace(&mut work.report, Report::new(&work.group, line.store.time));
                let (status, _) = report.finish(&work.group);
                self.save(&mut work.group, &status, line)?;
                self.state.ledger.start_prepared(|call, pod| Made { call, pod: pod.meta.name.clone(), reply: None });
                self.state.ledger.acknowledge(&finished);
                if may_go {
                    self.set_finalizer(&mut work.group, false, line)?;
                }
            }
            None => {}
        }
        Ok(())
    }

    fn confirm(&mut self, work: &mut Work, store: &Store) -> Result<(), Failure> {
        let Some(confirmation) = work.pass.confirmation(&work.decided, self.has_gate(), self.state.confirmed) else {
            return Ok(());
        };
        let live = store.now.group("db");
        if live["metadata"]["resourceVersion"] != work.group.meta.resource_version {
            return Err(Failure::Refused(Refusal::Conflict));
        } else if confirmation == Confirmation::Objects {
            self.cache.renew(store);
            let (inventory, kind) = (self.cache.inventory(store), work.group.set_kind());
            let spec =
                |of: &Inventory, set| of.get(&kind, "default", set).map(|it| (it.meta.uid.clone(), it.meta.generation));
            if work.group.spec.stateful_sets.iter().any(|set| spec(&inventory, set) != spec(&work.pass.inventory, set))
            {
                return Err(Failure::Refused(Refusal::Conflict));
            }
            let versions = |of: &Inventory| of.entries().map(|it| it.meta.resource_version.clone()).collect::<Vec<_>>();
            if versions(&inventory) != versions(&work.pass.inventory) {
                work.pass.inventory = inventory;
                work.decided = work.pass.decide(store.time, &work.history);
            }
        }
        self.state.confirmed = Some(work.pass.group_version());
        Ok(())
    }

    fn has_gate(&self) -> bool {
        self.role == Role::Operator { has_gate: true }
    }

    fn intend(&mut self, work: &mut Work, line: &mut Line) -> Result<(), Failure> {
        let Work { group, pass, decided, report, results, tasks, .. } = work;
        let (detaching, decisions) = (self.role == Role::Detach, &decided.decisions);
        self.state.ledger.yielded.clone_from(&decided.yielded);
        report.begin(pass, detaching);
        report.schedule(decided, false);
        if !group.meta.is_terminating()
            && !detaching
            && (decisions.iter().any(Decision::needs_the_finalizer) || (self.has_gate() && pass.may_gate()))
        {
            self.set_finalizer(group, true, line)?;
        }
        if let Some(intent) = report.intent(group, decisions) {
            self.save(group, &intent, line)?;
        }
        for (index, decision) in decisions.iter().enumerate() {
            results.push(Executed::default());
            tasks.extend((0..decision.steps.len()).map(|step| Task::Perform(index, step)));
        }
        tasks.push_back(Task::Conclude);
        Ok(())
    }

    fn conclude(&mut self, work: &mut Work, line: &mut Line) -> Result<(), Failure> {
        let Work { pass, decided: Decided { decisions, .. }, report, results, tasks, .. } = work;
        let (now, detaching) = (line.store.time, self.role == Role::Detach);
        decisions
            .iter()
            .zip(results.iter_mut())
            .for_each(|(it, executed)| self.state.ledger.end_plan(&it.name, executed));
        let is_quiet = results.iter().flat_map(|executed| &executed.done).all(Step::is_call);
        if !detaching && self.state.ledger.starts_over(results) {
            return Err(Failure::Refused(Refusal::Conflict));
        }
        let mut finished = Vec::new();
        for (decision, executed) in decisions.iter().zip(results.iter_mut()) {
            decision
                .plan
                .requeue_after_ms
                .into_iter()
                .for_each(|millis| self.wake_at(now + Duration { millis: millis.max(50) }));
            if report.awaits_sets(decision, decisions) {
                continue;
            }
            report.module(decision, Some(executed), is_quiet);
            finished.extend(self.state.ledger.keep_outcomes(decision, executed).then(|| decision.name.clone()));
        }
        if results.iter().any(|executed| !matches!(executed.halt, None | Some(Halt::Deferred(_)))) {
            self.retry(now);
        } else {
            self.failures = 0;
        }
        report.end(pass, results, false);
        let Leaving { has_let_go, is_leaving, .. } = report.leaving(pass, decisions, detaching);
        let may_write = report.status.recreation.is_none();
        let is_gated = may_write && self.label_sets(pass, is_leaving, line)?;
        tasks.push_back(Task::Save { finished, may_go: may_write && has_let_go && !is_gated });
        Ok(())
    }

    /// Says whether any set is to be behind the gate.
    fn label_sets(&mut self, pass: &Pass, is_leaving: bool, line: &mut Line) -> Result<bool, Failure> {
        let stays = self.has_gate() && !is_leaving;
        let mut is_gated = stays && pass.may_gate();
        for set in pass.group.spec.stateful_sets.iter().filter_map(|set| pass.set(set)) {
            let has_label = pass.has_label(&set.meta.name);
            let wants_label = stays && (has_label || pass.may_gate());
            is_gated |= wants_label;
            if has_label != wants_label {
                let patch =
                    json!({"metadata": {"uid": set.meta.uid, "labels": {GROUP_LABEL: wants_label.then_some("db")}}});
                self.send(line, |store| store.patch(names::SET, &set.meta.name, &patch))?;
            }
        }
        Ok(is_gated)
    }

    /// A user's edit of the group meanwhile does not lose the status, but another status does conflict.
    pub(super) fn save(&mut self, group: &mut StatefulGroup, status: &Status, line: &mut Line) -> Result<(), Failure> {
        if group.status == *status {
            return Ok(());
        }
        let written = self.send(line, |store| {
            let mut live = store.checked(names::GROUP, "db", &json!({"uid": group.meta.uid}))?.clone();
            let is_same = |live: &Value| {
                serde_json::from_value::<Option<Status>>(live["status"].clone())
                    .is_ok_and(|it| it.unwrap_or_default() == group.status)
            };
            if live["metadata"]["resourceVersion"] != group.meta.resource_version && !is_same(&live) {
                return Err(Refusal::Conflict);
            }
            live["status"] = json!(status);
            store.replace(live)
        })?;
        *group = line.store.group_as(&written);
        Ok(())
    }

    fn set_finalizer(&mut self, group: &mut StatefulGroup, present: bool, line: &mut Line) -> Result<(), Failure> {
        if group.has_finalizer() != present {
            let metadata =
                json!({"resourceVersion": group.meta.resource_version, "finalizers": present.then_some([FINALIZER])});
            let written = self.send(line, |store| store.patch(names::GROUP, "db", &json!({"metadata": metadata})))?;
            *group = line.store.group_as(&written);
        }
        Ok(())
    }
}
