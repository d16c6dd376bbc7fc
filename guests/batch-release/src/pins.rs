//! Giving the new revision to pods below the partition, such as a canary under the pods that a scale-up has added.
//!
//! Kubernetes would make such a pod from the old revision. So the pod has a finalizer, its "pin", and is not made again
//! until the module has opened the set for it. An open set is OnDelete, and would make any pod from the new revision, so
//! the old pods are pinned for that moment too.
//!
//! ```text
//! pinned ─▶ stopped ─▶ the set is opened ─▶ unpinned ─▶ made anew ─▶ pinned ─▶ the partition is back
//! ```

use stateward_sdk::{Action, Duration, Plan, Pod, Set, Time, json};

/// A pod that is still there this long after its grace period is not about to be made anew.
const OVERDUE: Duration = Duration::from_secs(60);

/// The revision that a pod is to come back on.
#[derive(Clone, Copy, PartialEq)]
pub enum Pin {
    New,
    Old,
}

impl Pin {
    pub fn of(pod: &Pod) -> Option<Self> {
        [Self::New, Self::Old].into_iter().find(|pin| pod.meta.finalizers.iter().any(|name| name == pin.finalizer()))
    }

    fn finalizer(self) -> &'static str {
        match self {
            Self::New => "stateward.dev/new-revision",
            Self::Old => "stateward.dev/old-revision",
        }
    }
}

/// Kubernetes takes no new finalizer on a pod that is terminating, so that keeps the pin that it has, or none.
pub fn set_pin(pod: &Pod, pin: Option<Pin>, plan: &mut Plan) {
    let present = Pin::of(pod);
    if present == pin || (pin.is_some() && pod.meta.is_terminating()) {
        return;
    }
    // The pod must be made at once. It would not be, if a pod below it had just stopped.
    if pod.meta.is_terminating() {
        plan.confirm();
    }
    let others =
        pod.meta.finalizers.iter().map(String::as_str).filter(|name| Some(*name) != present.map(Pin::finalizer));
    let finalizers: Vec<&str> = others.chain(pin.map(Pin::finalizer)).collect();
    let reason = match pin {
        Some(Pin::New) => "if it stops, it is to come back on the new revision",
        Some(Pin::Old) => "if it stops, it is to come back on the old revision",
        None => "it would now come back on the right revision",
    };
    plan.act(Action::patch(pod, &json!({"metadata": {"finalizers": finalizers}}), reason));
}

/// Whether nothing but its pin keeps the controller from making the pod again, or nothing can.
pub fn is_about_to_return(set: &Set, ordinal: u32) -> bool {
    let has_ended = |pod: &Pod| pod.meta.deletion_grace_period_seconds == Some(0) || Pin::of(pod).is_none();
    set.would_make(ordinal) && set.pod(ordinal).is_none_or(|pod| pod.meta.is_terminating() && has_ended(pod))
}

/// Whether opening the set would let the controller make this pod.
pub fn would_slip_through(set: &Set, ordinal: u32, now: Time, plan: &mut Plan) -> bool {
    let Some(pod) = set.pod(ordinal) else { return set.would_make(ordinal) };
    let Some(overdue_at) = pod.meta.deletion_timestamp.map(|time| time + OVERDUE) else {
        return Pin::of(pod).is_none();
    };
    let slips = Pin::of(pod).is_none() && set.would_make(ordinal) && now < overdue_at;
    if slips {
        plan.requeue_at(overdue_at, now);
    }
    slips
}
