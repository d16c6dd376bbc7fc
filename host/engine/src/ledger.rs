//! What a host keeps of one group's actions between passes: how they ended, and the calls that run beside the passes.
//!
//! ```text
//! a call is prepared ─▶ the status is saved ─▶ started ─▶ its reply is delivered ─▶ that plan is done ─▶ acknowledged
//! ```

use std::{collections::BTreeMap, sync::Arc};

use stateward_contract::{
    Ending, Verb,
    inventory::Entry,
    types::{Call, Outcome, Reply},
};

use crate::{
    pass::{Decision, History},
    report::{Executed, Halt},
};

/// Passes in a row that may leave the status as it is after losing a race.
const MOST_FALSE_STARTS: u32 = 2;

/// A call that the host has started. Dropping it ends the call.
pub trait Running {
    fn reply(&self) -> Option<Reply>;
}

/// A module, and the id of its action.
type Key = (String, String);

pub struct Ledger<R> {
    pub yielded: Vec<String>,
    /// Of each module's last plan, but for its calls.
    outcomes: BTreeMap<String, Vec<Outcome>>,
    prepared: BTreeMap<Key, (Call, Arc<Entry>)>,
    started: BTreeMap<Key, Started<R>>,
    false_starts: u32,
}

struct Started<R> {
    pod: String,
    uid: String,
    running: R,
    /// Whether the last snapshot held the reply.
    is_delivered: bool,
}

impl<R> Default for Ledger<R> {
    fn default() -> Self {
        let (yielded, outcomes, prepared, started, false_starts) = Default::default();
        Self { yielded, outcomes, prepared, started, false_starts }
    }
}

impl<R: Running> Ledger<R> {
    /// What the next snapshots tell these modules. All else is forgotten.
    pub fn history(&mut self, modules: &[String]) -> History {
        self.started.retain(|(module, _), _| modules.contains(module));
        self.outcomes.retain(|module, _| modules.contains(module));
        let mut outcomes = self.outcomes.clone();
        for ((module, id), started) in &mut self.started {
            let reply = started.running.reply();
            started.is_delivered = reply.is_some();
            let (name, uid, ending) =
                (started.pod.clone(), started.uid.clone(), reply.map_or(Ending::Running, Ending::Replied));
            let outcomes = outcomes.entry(module.clone()).or_default();
            outcomes.retain(|other| other.id != *id);
            outcomes.push(Outcome { id: id.clone(), verb: Verb::Call, name, uid, ending, extensions: Vec::new() });
        }
        History { outcomes, yielded: self.yielded.clone(), ..History::default() }
    }

    /// Whether it is to start. It is not while the module has yet to hear how the last one of that id ended.
    pub fn prepare(&mut self, module: &str, id: &str, call: &Call, pod: &Arc<Entry>) -> bool {
        let key = (module.to_owned(), id.to_owned());
        if self.started.get(&key).is_some_and(|started| !started.is_delivered && started.uid == pod.meta.uid) {
            return false;
        }
        self.prepared.entry(key).or_insert_with(|| (call.clone(), pod.clone()));
        true
    }

    /// For the calls of a pass that did not get to save the status.
    pub fn drop_prepared(&mut self) {
        self.prepared.clear();
    }

    /// After a brief halt the module's memory is not saved, and the plan is soon made again, so its calls do not start.
    /// A longer halt must not starve the calls before it.
    pub fn end_plan(&mut self, module: &str, executed: &mut Executed) {
        if executed.halt.as_ref().is_some_and(Halt::is_brief) {
            self.prepared.retain(|(owner, _), _| owner != module);
            executed.done.retain(|step| !step.is_call());
        }
    }

    /// Whether the pass did nothing but lose a race, as it often does to the controller's write of a set's status. To
    /// report that would only delay the next try.
    pub fn starts_over(&mut self, results: &[Executed]) -> bool {
        let lost_a_race = results.iter().any(|executed| matches!(executed.halt, Some(Halt::Stale(None))))
            && results.iter().all(|executed| executed.done.is_empty());
        self.false_starts = if lost_a_race { self.false_starts.saturating_add(1) } else { 0 };
        (1..=MOST_FALSE_STARTS).contains(&self.false_starts)
    }

    /// Keeps the outcomes for the module's next plan, and says whether this one is done.
    pub fn keep_outcomes(&mut self, decision: &Decision, executed: &mut Executed) -> bool {
        let has_planned = !decision.departure && decision.took.is_some();
        if has_planned {
            self.outcomes.insert(decision.name.clone(), std::mem::take(&mut executed.outcomes));
        }
        has_planned && decision.trouble.is_none() && executed.halt.is_none()
    }

    /// For once the status is saved. No object shows what a pod was told, so the module's memory has to, and a crash
    /// must not come between the two.
    pub fn start_prepared(&mut self, mut start: impl FnMut(Call, Arc<Entry>) -> R) {
        for (key, (call, target)) in std::mem::take(&mut self.prepared) {
            let (pod, uid) = (target.meta.name.clone(), target.meta.uid.clone());
            self.started.insert(key, Started { pod, uid, running: start(call, target), is_delivered: false });
        }
    }

    /// Drops the replies that the plans of these modules have seen, now that their memory is saved.
    pub fn acknowledge(&mut self, modules: &[String]) {
        self.started.retain(|(owner, _), started| !modules.contains(owner) || !started.is_delivered);
    }

    pub fn running(&mut self) -> impl Iterator<Item = &mut R> {
        self.started.values_mut().map(|started| &mut started.running)
    }
}
