//! Replacing the pods that started with the old configuration.

mod evict;
mod stamp;

use stateward_sdk::{Action, Duration, Ending, Phase, Plan, Pod, Scene, Set, view::Target};

use crate::{
    memory::Restart,
    settings::{Policy, Settings},
};

/// One of the sets that the restart concerns.
struct Roll<'a> {
    set: &'a Set,
    /// Highest ordinal first, as Kubernetes goes. Terminating pods are left out.
    stale: Vec<&'a Pod>,
    /// The pods that are missing, stopping, unready or not ready for long enough.
    unavailable: Vec<u32>,
}

/// What happens next.
enum Step {
    Act(Vec<Action>),
    /// For something that comes by itself.
    Expect(String),
    /// For a person, a timer or another module.
    Wait(String),
}

/// Whether every stale pod has been replaced by one that is available.
///
/// Nothing is done until the memory `is_saved`: after a crash, pods that had been replaced would count as stale.
pub fn advance(plan: &mut Plan, scene: &Scene, settings: &Settings, restart: &Restart, is_saved: bool) -> bool {
    let sets = scene.sets.iter().filter(|set| restart.sets.contains_key(set.name()));
    let rolls: Vec<Roll> = sets.map(|set| Roll::of(set, plan, scene, settings, restart)).collect();
    let (policy, starts_at) = (settings.restart_policy(), restart.since + settings.quiet_period());
    let step = match policy {
        Policy::Simple => stamp::next(&rolls, restart),
        _ => evict::next(&rolls, scene, settings, restart),
    };
    let step = match stamp::withdraw(&rolls, restart).or(step) {
        None => return true,
        Some(Step::Act(_)) if scene.now < starts_at => {
            plan.requeue_at(starts_at, scene.now);
            Step::Wait("the rest of the deploy (quietPeriod)".into())
        }
        Some(Step::Act(_)) if !is_saved => {
            plan.requeue_after(Duration::ZERO);
            Step::Expect("the change to be recorded".into())
        }
        Some(step) => step,
    };
    let (phase, waits) = match step {
        Step::Expect(waits) => (Phase::Progressing, waits),
        Step::Wait(waits) => (Phase::Waiting, waits),
        Step::Act(actions) => {
            let names = actions.iter().take(3).map(|action| action.name.as_str()).collect::<Vec<_>>().join(", ");
            let hindrance = actions.iter().find_map(|action| hindrance(scene, action));
            plan.actions.extend(actions);
            hindrance.unwrap_or((Phase::Progressing, format!("{names} to restart")))
        }
    };
    let expected: usize = rolls.iter().map(|roll| roll.set.replicas() as usize).sum();
    let is_done = |pod: &&Pod| pod.is_ready() && !restart.is_stale(pod);
    let done = rolls.iter().flat_map(|roll| roll.set.live_pods()).filter(is_done).count();
    let (policy, reason) = (policy.name(), &restart.reason);
    plan.progress(done, expected, "pods restarted");
    plan.detail(
        "pending",
        rolls.iter().flat_map(|roll| &roll.stale).map(|pod| pod.name()).take(10).collect::<Vec<_>>(),
    );
    plan.report(phase, format!("{policy}: {reason}; {done} of {expected} pods restarted; waiting for {waits}"));
    false
}

fn hindrance(scene: &Scene, action: &Action) -> Option<(Phase, String)> {
    let name = &action.name;
    match scene.ending(&action.id)? {
        Ending::Throttled(cause) => Some((Phase::Waiting, format!("a PodDisruptionBudget to let {name} go ({cause})"))),
        Ending::Failed(cause) => Some((Phase::Failed, format!("Kubernetes to accept a write to {name} ({cause})"))),
        _ => None,
    }
}

impl<'a> Roll<'a> {
    /// Also asks for a new plan when a pod will have been ready for long enough.
    fn of(set: &'a Set, plan: &mut Plan, scene: &Scene, settings: &Settings, restart: &Restart) -> Self {
        let mut unavailable = Vec::new();
        for ordinal in set.ordinals() {
            match set.pod(ordinal).and_then(Pod::ready_since).map(|since| since + settings.min_ready(set)) {
                Some(available_at) if available_at <= scene.now => continue,
                Some(available_at) => plan.requeue_at(available_at, scene.now),
                None => {}
            }
            unavailable.push(ordinal);
        }
        let stale = set.live_pods().rev().filter(|pod| !pod.meta.is_terminating() && restart.is_stale(pod)).collect();
        Self { set, stale, unavailable }
    }

    fn is_on_newest_template(&self, pod: &Pod) -> bool {
        pod.revision() == Some(&self.set.status.update_revision)
    }

    /// Whether the StatefulSet controller may not bring the pod to the newest template.
    fn is_held(&self, pod: &Pod) -> bool {
        self.set.is_on_delete() || self.set.is_below_partition(pod)
    }

    fn expect_available(&self) -> Option<Step> {
        let ordinal = *self.unavailable.first()?;
        let state = if self.set.pod(ordinal).is_some_and(Pod::is_ready) { "stay ready (minReady)" } else { "be ready" };
        Some(Step::Expect(format!("{} to {state}", self.set.pod_name(ordinal))))
    }

    fn expect_observed(&self) -> Option<Step> {
        (!self.set.is_observed()).then(|| Step::Expect(format!("the controller to see {}", self.set.name())))
    }

    /// For a set with a newer template than some of its pods: rolling that out is the restart.
    fn await_release(&self) -> Step {
        let behind = || self.set.live_pods().rev().filter(|pod| !self.is_on_newest_template(pod));
        let (name, partition) = (self.set.name(), self.set.partition());
        if behind().any(|pod| !self.is_held(pod)) || behind().next().is_none() {
            self.expect_available().unwrap_or_else(|| Step::Expect(format!("Kubernetes to roll {name}")))
        } else if self.set.is_on_delete() {
            Step::Wait(format!("the release of {name}, which is OnDelete: batch-release or you must delete its pods"))
        } else {
            Step::Wait(format!("the release of {name}, which its partition of {partition} holds"))
        }
    }
}
