//! Each module plans, its writes pass the gate and the guard, and the pass is put in order.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use stateward_contract::{
    Action, Concerns, Grant, Group, Lifecycle, Operation, Phase, Plan, Scene, Stop, Time, Verb, extensions, names,
    resource::{PAUSED, Reading},
    types::{Outcome, Snapshot},
};

use super::{Assignment, Comparison, Pass, Trouble, clearance, evictions, strategy};
use crate::{
    Module,
    group::{Eviction, Status, Stopped, Turn},
    guard::{self, Context, Hindrance, Schedule, Standing, Step},
};

/// The module that denied a write may only have failed for a moment.
const ASK_THE_GATE_AGAIN: stateward_contract::Duration = stateward_contract::Duration::from_secs(10);

/// What a running host knows of earlier passes, by module.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub outcomes: BTreeMap<String, Vec<Outcome>>,
    /// The modules that had to leave an object to another. They go first, so that none starves.
    pub yielded: Vec<String>,
    /// The group may not start to resize or disrupt now.
    pub fleet_is_busy: bool,
    /// What no longer exists of all that a revision's pods need, by revision.
    pub missing_for: BTreeMap<String, Vec<String>>,
}

/// What a snapshot holds besides the objects.
#[derive(Clone, Copy)]
struct Occasion<'a> {
    now: Time,
    history: &'a History,
    stops: &'a [Stop],
    concerns: &'a Concerns,
}

pub struct Decided {
    /// In the order in which they are to be carried out.
    pub decisions: Vec<Decision>,
    /// Who has the turn to disrupt once they are.
    pub turn: Option<Turn>,
    pub stopped: Vec<Stopped>,
    pub drain_timeout: Option<String>,
    pub evictions: Vec<Eviction>,
    /// For the next pass's history.
    pub yielded: Vec<String>,
}

pub struct Decision {
    pub name: String,
    /// It is only about sets that were taken out of the group.
    pub departure: bool,
    pub group: Group,
    pub module: Option<Arc<Module>>,
    /// The settings, if the module accepted them.
    pub settings: Option<String>,
    /// With trouble, only its phase and message. Its actions are those of the steps that are not dropped.
    pub plan: Plan,
    pub steps: Vec<Step>,
    pub trouble: Option<Trouble>,
    /// The actions of a plan that was refused.
    pub refused: Vec<Action>,
    /// How long the module's `plan` took, if it ran.
    pub took: Option<Duration>,
    pub shadow: Option<Comparison>,
}

impl Pass {
    pub fn decide(&self, now: Time, history: &History) -> Decided {
        let scene = self.scene(now);
        let (no_concerns, mut concerns) = (Concerns::default(), Concerns::default());
        let occasion = Occasion { now, history, stops: &[], concerns: &no_concerns };
        let plan = |assignment: &Assignment, occasion: Occasion| {
            self.decide_one(assignment, self.reason_to_idle(assignment, &scene), occasion)
        };
        let mut assignments: Vec<&Assignment> = self.assignments.iter().collect();
        assignments.sort_by_key(|assignment| !history.yielded.contains(&assignment.name));
        let early: Vec<_> =
            assignments.iter().map(|it| self.must_clear_stops(it).then(|| plan(it, occasion))).collect();
        early.iter().flatten().for_each(|decision| concerns.add_those_of(&decision.plan));
        let informed = |assignment| plan(assignment, Occasion { concerns: &concerns, ..occasion });
        let mut decisions: Vec<Decision> = assignments
            .iter()
            .zip(early)
            .map(|(assignment, early)| early.unwrap_or_else(|| informed(assignment)))
            .collect();
        let with_assignments = assignments.iter().zip(&decisions);
        let drain_timeout =
            self.drain_timeout(with_assignments.filter(|(it, _)| self.must_clear_stops(it)).map(|(_, it)| it));
        let Ok(scene) = &scene else {
            let Status { turn, stopped, .. } = self.group.status.clone();
            return Decided { decisions, turn, stopped, drain_timeout, evictions: Vec::new(), yielded: Vec::new() };
        };

        let mut schedule = self.schedule(scene, &decisions, history, concerns.draining);
        let has_clearers = assignments.iter().any(|assignment| self.must_clear_stops(assignment));
        let requested =
            if drain_timeout.is_some() { self.requested_evictions(scene, &schedule.draining) } else { vec![] };
        let stops = if has_clearers {
            clearance::pending_stops(schedule.clone(), &requested, &decisions, scene)
        } else {
            vec![]
        };
        let (occasion, mut clearers) = (Occasion { stops: &stops, ..occasion }, Vec::new());
        for (assignment, decision) in assignments.iter().zip(&mut decisions) {
            if !stops.is_empty() && self.must_clear_stops(assignment) {
                *decision = plan(assignment, occasion);
                clearers.push((*assignment, decision.plan.phase, decision.trouble.is_some()));
            }
        }
        let clear = |stop: &Stop| {
            clearers.iter().find_map(|(assignment, phase, has_trouble)| {
                let reading = assignment.reading.as_ref().ok().filter(|_| !has_trouble);
                let snapshot = reading.map(|reading| self.snapshot(assignment, reading, occasion));
                clearance::ask(assignment, snapshot, *phase, stop)
            })
        };
        // They go first, since a node waits for them.
        let evictions = evictions::schedule(&mut schedule, &requested, &clear);
        for decision in &mut decisions {
            requested.iter().for_each(|request| decision.plan.requeue_at(request.lapses_at, now));
            if let Some(hindrance) = schedule.add(&decision.name, &mut decision.steps, &clear) {
                decision.note(hindrance, now);
            }
        }
        Decided {
            decisions,
            turn: schedule.turn,
            stopped: schedule.stopped,
            drain_timeout,
            evictions,
            yielded: schedule.yielded,
        }
    }

    /// Starts from the turn and the stops of earlier passes, as far as they still last.
    fn schedule<'a>(
        &self,
        scene: &'a Scene,
        decisions: &[Decision],
        history: &History,
        draining: BTreeSet<String>,
    ) -> Schedule<'a> {
        let Status { turn, mut stopped, .. } = self.group.status.clone();
        // A module that is being detached would never give up its turn for a pod that stays down.
        let is_holder = |it: &&Decision| turn.as_ref().is_some_and(|turn| it.name == turn.module) && !it.departure;
        let holder = decisions.iter().find(is_holder).filter(|holder| !holder.group.detaching);
        let is_at_work = turn.as_ref().is_some_and(|turn| turn.by_call)
            && holder.is_some_and(|holder| holder.plan.phase == Phase::Progressing);
        let is_holders = |stop: &Stopped| holder.is_some_and(|holder| holder.name == stop.module);
        let is_being_called = |stop: &Stopped| {
            is_at_work && is_holders(stop) && scene.pod(&stop.pod).is_some_and(|pod| pod.meta.uid == stop.uid)
        };
        stopped
            .retain(|stop| guard::is_outstanding(stop, scene, draining.contains(&stop.uid)) || is_being_called(stop));
        let goes_on = |turn: &Turn| {
            let is_rolling = holder.is_some_and(|holder| !holder.is_pausing()) && !guard::turn_is_over(turn, scene);
            is_at_work || is_rolling || stopped.iter().any(is_holders)
        };
        let mut schedule = Schedule::new(scene, turn.filter(goes_on), stopped, history.fleet_is_busy);
        schedule.draining = draining;
        schedule.missing_for.clone_from(&history.missing_for);
        schedule.is_detaching = self.is_detaching();
        schedule.doubt_about_ranges = decisions.iter().find_map(Decision::doubt_about_ranges);
        schedule
    }

    fn is_detaching(&self) -> bool {
        self.assignments.iter().any(|assignment| assignment.group.detaching)
    }

    fn reason_to_idle(&self, assignment: &Assignment, scene: &Result<Scene, String>) -> Option<Trouble> {
        if let Some(recreation) = &self.group.status.recreation {
            return Some(Trouble::Idle(Phase::Progressing, format!("{} is being recreated", recreation.set_name())));
        }
        if let Some(objection) = self.objection.as_ref().filter(|_| !self.is_detaching()) {
            return Some(Trouble::Idle(Phase::Blocked, objection.clone()));
        }
        let scene = match scene {
            Ok(scene) => scene,
            Err(cause) => return Some(Trouble::Blocked(cause.clone())),
        };
        let plans_while_paused = assignment.module.as_ref().is_some_and(|module| module.plans_while_paused());
        let is_exempt =
            plans_while_paused || self.is_detaching() || (self.group.meta.is_terminating() && !scene.heeds_a_pause());
        if self.group.spec.paused && !is_exempt {
            return Some(Trouble::Idle(Phase::Waiting, PAUSED.into()));
        }
        let named = scene.sets.iter().filter(|set| self.group.spec.stateful_sets.contains(&set.meta.name));
        let mut concerned = named.filter(|_| assignment.needs_a_known_strategy());
        concerned.find_map(strategy::unknown).map(|cause| Trouble::Idle(Phase::Blocked, cause))
    }

    fn snapshot(&self, of: &Assignment, reading: &Reading, occasion: Occasion) -> Snapshot {
        let outcomes = occasion.history.outcomes.get(&of.name).filter(|_| !of.departure).cloned().unwrap_or_default();
        let mut snapshot = self.group.snapshot(&of.name, reading.clone(), &self.inventory, occasion.now);
        snapshot.extensions.extend(occasion.concerns.as_extension());
        Snapshot { outcomes, ..snapshot }.with_stops(occasion.stops)
    }

    /// A typo in the settings must not keep a module from what it does even in a pause, such as letting a pod come back.
    /// So it does that by the settings that it last accepted.
    fn keep_up(&self, assignment: &Assignment, refused: &Decision, occasion: Occasion) -> Option<Decision> {
        let module =
            assignment.module.as_ref().filter(|module| module.plans_while_paused() && !assignment.lacks_objects)?;
        let reading = assignment.fallback.as_ref()?;
        let mut snapshot = self.snapshot(assignment, reading, occasion);
        snapshot.extensions.extend(extensions::flag(names::IS_PAUSED, !self.group.spec.paused));
        let plan = module.plan(snapshot).ok()?;
        let plan = Plan { phase: refused.plan.phase, message: refused.plan.message.clone(), ..plan };
        let mut decision = Decision { settings: Some(reading.settings.clone()), ..Decision::of(assignment) };
        self.check(&mut decision, plan, module, reading, occasion.now).ok()?;
        (!decision.plan.actions.is_empty()).then_some(decision)
    }

    fn decide_one(&self, assignment: &Assignment, idle: Option<Trouble>, occasion: Occasion) -> Decision {
        let (Assignment { module, reading, .. }, now) = (assignment, occasion.now);
        let (mut decision, is_idle) = (Decision::of(assignment), idle.is_some());
        let trouble = match (module, reading, idle) {
            (Some(module), Ok(reading), None) => {
                let snapshot = |reading: &Reading| self.snapshot(assignment, reading, occasion);
                let (input, started) = (snapshot(reading), Instant::now());
                let planned = module.plan(input).map_err(|fault| Trouble::Fault(fault.to_string()));
                decision.took = Some(started.elapsed());
                decision.shadow = self.compare(assignment, &planned, &snapshot);
                planned.and_then(|plan| self.check(&mut decision, plan, module, reading, now)).err()
            }
            (_, _, Some(objection @ Trouble::Idle(Phase::Blocked, _))) => Some(objection),
            (_, reading, idle) => reading.as_ref().err().cloned().or(idle),
        };
        if let Some(trouble) = trouble {
            decision.plan = Plan::new(trouble.phase(), trouble.message());
            if matches!(trouble, Trouble::Blocked(_)) && !decision.refused.is_empty() {
                decision.plan.requeue_after(ASK_THE_GATE_AGAIN);
            }
            decision.trouble = Some(trouble);
        }
        if !is_idle && let Some(kept_up) = self.keep_up(assignment, &decision, occasion) {
            return kept_up;
        }
        decision
    }

    /// Gives the decision the plan and its steps, unless the guard or the gate objects.
    fn check(
        &self,
        decision: &mut Decision,
        plan: Plan,
        module: &Module,
        reading: &Reading,
        now: Time,
    ) -> Result<(), Trouble> {
        guard::check_shape(&plan)
            .map_err(|cause| Trouble::Fault(format!("the module gave a malformed plan: {cause}")))?;
        let context = Context { group: &reading.group, needs: &reading.needs, inventory: &self.inventory };
        let review = || {
            guard::check_grants(&module.description.grants, &plan.actions, context.group).map_err(Trouble::Refused)?;
            let mut steps = guard::review(&plan.actions, context).map_err(Trouble::Refused)?;
            for step in steps.iter_mut().filter(|step| step.standing == Standing::Due && !decision.departure) {
                let (amended, objection) = self.admit_step(&decision.name, step, now).map_err(Trouble::Blocked)?;
                if let Some(amended) = amended {
                    *step = guard::review(&[amended], context).map_err(Trouble::Refused)?.swap_remove(0);
                }
                step.objection = objection;
            }
            Ok(steps)
        };
        let steps: Vec<Step> = review().inspect_err(|_| decision.refused.clone_from(&plan.actions))?;
        let kept = steps.iter().filter(|step| step.standing != Standing::Dropped);
        decision.plan = Plan { actions: kept.map(|step| step.action.clone()).collect(), ..plan };
        decision.steps = steps;
        Ok(())
    }
}

impl Decided {
    pub fn due_steps(&self) -> impl Iterator<Item = &Step> {
        self.decisions.iter().flat_map(Decision::due_steps)
    }

    /// The revisions that pods would come back on, if the stops that are due or wait were made.
    pub fn revisions_to_return_on(&self) -> BTreeSet<String> {
        let steps = self.decisions.iter().flat_map(|decision| &decision.steps);
        steps.filter_map(|step| step.stops.returns_on.clone()).collect()
    }

    /// Whether it may be carried out only if it was decided from the API server's present objects.
    pub fn needs_confirming(&self) -> bool {
        self.due_steps().any(Step::is_irreversible)
            || self.decisions.iter().any(|decision| decision.plan.asks_to_confirm())
    }
}

impl Decision {
    fn of(Assignment { name, departure, group, module, reading, .. }: &Assignment) -> Self {
        Self {
            name: name.clone(),
            departure: *departure,
            group: group.clone(),
            module: module.clone(),
            settings: reading.as_ref().ok().map(|reading| reading.settings.clone()),
            plan: Plan::default(),
            steps: Vec::new(),
            trouble: None,
            refused: Vec::new(),
            took: None,
            shadow: None,
        }
    }

    pub fn due_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.standing == Standing::Due)
    }

    /// Whether the group must not go before the module has finished or undone something.
    pub fn needs_the_finalizer(&self) -> bool {
        self.plan.holds || self.due_steps().any(|step| matches!(step.action.operation, Operation::Recreate(_)))
    }

    /// Why the module may be about to want a claim that looks left over. Until it writes, that shows only in its settings.
    fn doubt_about_ranges(&self) -> Option<String> {
        let (name, phase) = (&self.name, self.plan.phase);
        let writes_a_set = |step: &&Step| step.standing == Standing::Due && step.action.kind == self.group.set_kind;
        let scales = |grant: &Grant| {
            [Verb::Patch, Verb::Apply].contains(&grant.verb)
                && grant.kind == names::SET
                && grant.covers_field("/spec/replicas")
        };
        let may_scale = self.module.as_ref().is_none_or(|module| module.description.grants.iter().any(scales));
        if !may_scale || self.group.lifecycle != Lifecycle::Active {
            None
        } else if let Some(step) = self.steps.iter().find(writes_a_set) {
            Some(format!("{name} is changing {}", step.action.name))
        } else {
            (phase >= Phase::Blocked).then(|| format!("{name}, which may want more replicas, is {}", phase.as_str()))
        }
    }

    fn note(&mut self, Hindrance { cause, phase, until }: Hindrance, now: Time) {
        if phase >= Phase::Blocked {
            self.plan.report(phase, cause);
        }
        self.plan.phase = self.plan.phase.max(phase);
        until.into_iter().for_each(|until| self.plan.requeue_at(until, now));
    }

    /// Whether the module has stopped for a person, a timer or a fault. Only a pod that it stopped then keeps its turn.
    fn is_pausing(&self) -> bool {
        self.plan.phase > Phase::Progressing && !self.steps.iter().any(Step::disrupts)
    }
}
