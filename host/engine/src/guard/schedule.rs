//! Rules 2, 3, 5 and 6: which steps of a pass have to wait for the next.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use stateward_contract::{Duration, Operation, Phase, Scene, Set, Stop, Time, names};

use super::{Standing, Step, harm, turn};
use crate::group::{Stopped, Turn};

/// Stands for a module where someone else evicts a pod. No module can have this name.
pub const OUTSIDER: &str = "an eviction";

/// One write can stop thousands of pods. Those past this many are not recorded.
const MAX_STOPPED: usize = 100;

/// No watch tells of a ConfigMap or a Secret that no module reads.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

/// Why a step has to wait.
#[derive(Clone, Debug)]
pub struct Hindrance {
    pub cause: String,
    /// The phase that its module is in at least.
    pub phase: Phase,
    /// When it ends, if no change to an object will show that.
    pub until: Option<Time>,
}

impl From<String> for Hindrance {
    fn from(cause: String) -> Self {
        Self { cause, phase: Phase::Settled, until: None }
    }
}

/// Asks the modules that clear stops.
pub type Clear<'a> = &'a dyn Fn(&Stop) -> Option<Hindrance>;

/// Takes the plans of one pass in order.
#[derive(Clone)]
pub struct Schedule<'a> {
    scene: &'a Scene,
    pub turn: Option<Turn>,
    pub stopped: Vec<Stopped>,
    /// The stops that have waited for nothing but their clearance.
    pub pending: Vec<Stop>,
    /// Whether a person is taking every hold off, which nothing may prevent.
    pub is_detaching: bool,
    /// Why the sets' ranges may be about to grow. No claim goes meanwhile.
    pub doubt_about_ranges: Option<String>,
    /// The UIDs of the pods that are being made ready for their stop. Being unready does not make them down.
    pub draining: BTreeSet<String>,
    /// What no longer exists of all that a revision's pods need, by revision.
    pub missing_for: BTreeMap<String, Vec<String>>,
    /// The modules that had to leave an object to another.
    pub yielded: Vec<String>,
    /// The module that writes each object, by kind and name.
    writers: HashMap<(String, String), String>,
    removes_pods: bool,
    recreated: Option<String>,
    /// The claims that are deleted to get another volume. That volume must stay as the guard saw it.
    replaced: Vec<String>,
    fleet_is_busy: bool,
}

impl<'a> Schedule<'a> {
    pub fn new(scene: &'a Scene, turn: Option<Turn>, stopped: Vec<Stopped>, fleet_is_busy: bool) -> Self {
        Self {
            scene,
            turn,
            stopped,
            pending: Vec::new(),
            is_detaching: false,
            doubt_about_ranges: None,
            draining: BTreeSet::new(),
            missing_for: BTreeMap::new(),
            yielded: Vec::new(),
            writers: HashMap::new(),
            removes_pods: false,
            recreated: None,
            replaced: Vec::new(),
            fleet_is_busy,
        }
    }

    /// Defers the first step that cannot go now, and all after it, and says why.
    pub fn add(&mut self, module: &str, steps: &mut [Step], clear: Clear) -> Option<Hindrance> {
        let mut hindrance = None;
        for step in steps.iter_mut().filter(|step| step.standing == Standing::Due) {
            let is_left_out = |pod: &String| !step.stops.all().any(|listed| listed == pod);
            let begun = step.action.begins_to_stop().filter(is_left_out);
            step.stops.down.extend(begun.filter(|pod| self.draining.contains(&uid_of(pod, self.scene))));
            hindrance = hindrance
                .or_else(|| self.obstacle(module, step).map(Hindrance::from))
                .or_else(|| self.reason_not_to_stop(module, step, clear));
            match &hindrance {
                Some(hindrance) => step.standing = Standing::Deferred(hindrance.cause.clone()),
                None => self.book(module, step),
            }
        }
        hindrance
    }

    fn reason_not_to_stop(&mut self, module: &str, step: &Step, clear: Clear) -> Option<Hindrance> {
        let (scene, action) = (self.scene, &step.action);
        if self.is_detaching || (action.operation == Operation::Delete && action.kind == scene.group.set_kind) {
            return None;
        }
        let harm = harm::to_the_quorum(step, scene, &self.stopped).or_else(|| harm::to_a_budget(step, scene));
        let harm = harm.or_else(|| self.why_it_cannot_return(step));
        let draining = step.stops.down.iter().filter(|pod| self.draining.contains(&uid_of(pod, scene)));
        if harm.is_some() || (step.mends_a_pod() && draining.clone().next().is_none()) {
            return harm;
        }
        let stop = |(index, pod): (usize, &String)| Stop {
            pod: pod.clone(),
            uid: uid_of(pod, scene),
            by: module.into(),
            reason: action.reason.clone(),
            repairs: action.repairs(),
            follows: index > 0,
            begun: false,
            outside: module == OUTSIDER,
        };
        let mut stops: Vec<Stop> =
            draining.chain(step.stops.ready.iter().rev()).take(MAX_STOPPED).enumerate().map(stop).collect();
        // A stop that has begun was cleared then.
        stops.retain(|stop| !self.stopped.iter().any(|begun| begun.uid == stop.uid && begun.module == module));
        self.pending.extend(stops.iter().cloned());
        stops.iter().find_map(clear)
    }

    fn why_it_cannot_return(&self, step: &Step) -> Option<Hindrance> {
        let (revision, missing) = self.missing_for.get_key_value(step.stops.returns_on.as_ref()?)?;
        let cause = format!(
            "{} keeps running, because it could not start again on {revision} without {}; create what is missing, or \
             deploy a template that does not need it",
            step.action.name,
            names::listed(missing)
        );
        Some(Hindrance { cause, phase: Phase::Blocked, until: Some(self.scene.now + LOOK_AGAIN) })
    }

    fn needs_the_turn(&self, step: &Step) -> bool {
        step.disrupts() || harm::adds_a_voter(step, self.scene)
    }

    fn obstacle(&mut self, module: &str, step: &Step) -> Option<String> {
        let action = &step.action;
        let recreates = matches!(action.operation, Operation::Recreate(_));
        if let Some(set) = &self.recreated {
            // Several modules' recreates of one set are carried out as one.
            return (!recreates || action.name != *set).then(|| format!("{set} is being recreated"));
        }
        if step.objection.is_some() {
            return step.objection.clone();
        }
        let claim = step.seen.as_ref().and_then(|seen| seen.as_volume()).map(|volume| &volume.spec.claim_ref.name);
        if let Some(claim) = claim.filter(|claim| self.replaced.contains(claim)) {
            return Some(format!("{claim} is being replaced"));
        }
        let writer = self.writers.get(&(action.kind.name.clone(), action.name.clone()));
        if let Some(writer) = writer.filter(|_| !step.is_call()) {
            self.yielded.push(module.into());
            return Some(format!("{writer} writes {} first", action.name));
        }
        if action.operation == Operation::Delete
            && action.kind.is_core(names::CLAIM)
            && !step.serves_a_move
            && self.doubt_about_ranges.is_some()
        {
            return self.doubt_about_ranges.clone();
        }
        if self.fleet_is_busy && (step.disrupts() || step.resizes()) {
            return Some("as many groups as --max-busy-groups allows are being resized or disrupted".into());
        }
        // The pod that is down may be the very one that the turn is waiting for.
        let waits = |turn: &&Turn| turn.module != module && (turn.by_call || !step.mends_a_pod());
        if let Some(turn) = self.turn.as_ref().filter(waits).filter(|_| recreates || self.needs_the_turn(step)) {
            return Some(format!("{} is disrupting the pods of {}", turn.module, turn.sets.join(", ")));
        }
        if !recreates {
            return None;
        }
        let unrest = self.scene.set(&action.name).and_then(Set::why_not_at_rest);
        unrest.or_else(|| self.removes_pods.then(|| "a pod is being replaced".into()))
    }

    fn book(&mut self, module: &str, step: &Step) {
        let action = &step.action;
        match action.operation {
            Operation::Call(_) => {}
            Operation::Recreate(_) => self.recreated = Some(action.name.clone()),
            _ => drop(self.writers.insert((action.kind.name.clone(), action.name.clone()), module.into())),
        }
        self.replaced
            .extend((step.serves_a_move && action.operation == Operation::Delete).then(|| action.name.clone()));
        self.removes_pods |= step.removes_pod();
        if self.needs_the_turn(step) {
            let own = self.turn.take().filter(|turn| turn.module == module);
            let turn = self.turn.insert(own.unwrap_or_else(|| Turn { module: module.into(), ..Turn::default() }));
            turn::touch(turn, step, self.scene);
            // No pod shows whether a new voter has joined. The module that paces the count knows.
            let is_paced = step.stops.set.as_ref().is_some_and(|set| set.wanted_replicas().is_some());
            turn.by_call |= is_paced && harm::adds_a_voter(step, self.scene);
        }
        for pod in step.stops.all().take(MAX_STOPPED) {
            let uid = uid_of(pod, self.scene);
            self.stopped.retain(|earlier| earlier.pod != *pod || earlier.uid == uid);
            if self.stopped.iter().all(|earlier| earlier.pod != *pod) {
                let since = self.scene.now.to_whole_seconds();
                self.stopped.push(Stopped { pod: pod.clone(), uid, module: module.into(), since });
            }
        }
    }
}

fn uid_of(pod: &str, scene: &Scene) -> String {
    scene.pod(pod).map(|pod| pod.meta.uid.clone()).unwrap_or_default()
}
