//! Making a set match its release: the record, the partition, the pins, and the stop of the pods that are next.

use stateward_sdk::{
    Action, Plan, Pod, json,
    names::{KEPT_REVISION, OWN_PARTITION},
    view::Target,
};

use crate::{
    hold::{self, Hold, PARKED},
    member::{Mechanism, Member, Standing, count},
    pins::{self, Pin},
    record::{RELEASE, Release},
};

/// The pods that get the new revision next.
#[derive(Default)]
pub struct Next<'a> {
    pub pods: Vec<&'a Pod>,
    /// Whether they have yet to be cleared. What was prepared for them then stays, and nothing more is done.
    pub is_tentative: bool,
    pub reason: String,
    /// The step covers every pod, so none has to stay old.
    pub is_last_step: bool,
    /// Every pod is on the new revision for good, so Kubernetes may make it current.
    pub is_final: bool,
}

/// Returns whether the plan writes the set.
pub fn keep(member: &Member, release: Option<&Release>, next: &Next, plan: &mut Plan) -> bool {
    let set = member.set;
    if member.mechanism == Mechanism::Eviction && set.meta.annotation(OWN_PARTITION).is_some() {
        plan.act(Action::patch(set, &hold::undoing_patch(set), "an OnDelete set has no partition to hold"));
    }
    // A set that is going back may be stopping a pod in this very plan.
    let is_stopping_another = plan.actions.iter().any(|action| action.disrupts);
    let record = release.map(|release| json!(release).to_string());
    // The record must not wait with a stop that has to, so it is written first and alone.
    let is_recording = annotate(member, RELEASE, record.as_deref(), "record the release", plan);
    let pace = Pace { member, release, next, may_start: !next.is_tentative && !is_recording && !is_stopping_another };
    match (member.mechanism, member.standing()) {
        (Mechanism::Eviction, _) => {
            set.pods.iter().for_each(|pod| pins::set_pin(pod, None, plan));
            next.pods.iter().for_each(|pod| pace.evict(pod, plan));
        }
        (_, Standing::Unseen) => pace.await_controller(plan),
        _ => pace.hold(plan),
    }
    plan.actions.iter().any(|action| action.name == set.name() && action.kind == set.kind())
}

fn annotate(member: &Member, key: &str, value: Option<&str>, reason: &str, plan: &mut Plan) -> bool {
    let differs = member.set.meta.annotation(key) != value;
    if differs {
        plan.act(Action::annotate(member.set, key, value, reason));
    }
    differs
}

struct Pace<'a> {
    member: &'a Member<'a>,
    release: Option<&'a Release>,
    next: &'a Next<'a>,
    may_start: bool,
}

impl Pace<'_> {
    /// The status may describe an earlier template, so no pod is updated. If someone else changed the partition, it is
    /// raised again, because a new template may have come with it.
    fn await_controller(&self, plan: &mut Plan) {
        let held = Hold::of(self.member.set);
        if self.release.is_some_and(Release::is_given_up) || !held.stands_on(self.member.set) {
            self.write(held.at(PARKED), plan);
        }
    }

    fn hold(&self, plan: &mut Plan) {
        let (member, set) = (self.member, self.member.set);
        let is_done = self.next.is_final || (self.release.is_none() && member.standing() == Standing::Finishing);
        let kept = if is_done { member.revision() } else { &set.status.current_revision };
        annotate(member, KEPT_REVISION, Some(kept), "keep the revision that the pods can go back to", plan);

        let held = Hold::of(set);
        let partition = match member.standing() {
            Standing::AtRest | Standing::Empty | Standing::Reverted => PARKED,
            Standing::Finishing => 0,
            _ if self.release.is_none() => PARKED,
            _ if member.mechanism == Mechanism::Unordered => self.count_of_old_pods(held.partition),
            _ => self.start_of_new_pods(held),
        };
        let partition = if self.release.is_some_and(Release::is_given_up) { PARKED } else { partition };
        let uses_pins = member.mechanism == Mechanism::Partition && !member.is_past_return();
        let is_below = |ordinal: u32| ordinal - set.first_ordinal() < partition.max(held.partition);
        let is_due =
            |ordinal| uses_pins && set.ordinals().contains(&ordinal) && is_below(ordinal) && self.has_reached(ordinal);
        let stays_old =
            |ordinal: &u32| set.ordinals().contains(ordinal) && !self.has_reached(*ordinal) && !self.next.is_last_step;
        // The set is open for a pod that is missing, even if the controller cannot make it yet. An old pod that is away
        // below it comes back first. But closing the set for that would leave nothing to keep the missing pod new.
        let is_away = |ordinal: u32| set.pod(ordinal).is_none_or(|pod| pod.meta.is_terminating());
        let waits_for_an_old_pod =
            |ordinal| set.ordinals().take_while(|it| *it < ordinal).filter(stays_old).any(is_away);
        let is_missed = |ordinal| set.pod(ordinal).is_none() && (held.is_open || !waits_for_an_old_pod(ordinal));
        let is_awaited = |ordinal| pins::is_about_to_return(set, ordinal) || is_missed(ordinal);
        let is_held_up = |ordinal: &u32| is_due(*ordinal) && is_missed(*ordinal) && !set.would_make(*ordinal);
        let held_up = set.ordinals().rev().find(is_held_up);
        // Once the set is closed, only its pin keeps an updated pod from coming back old. An old pod that is away cannot wait.
        let may_stay_open = held.is_open && !waits_for_an_old_pod(u32::MAX);
        let lacks_pin = |ordinal| may_stay_open && set.pod(ordinal).is_some_and(|pod| Pin::of(pod) != Some(Pin::New));
        let wants_open = set.ordinals().any(|ordinal| is_due(ordinal) && (is_awaited(ordinal) || lacks_pin(ordinal)));
        let mut old = set.ordinals().filter(stays_old);
        let is_open =
            wants_open && (held.is_open || !old.any(|it| pins::would_slip_through(set, it, member.now, plan)));
        // These pins come first, because a write that stops a pod may have to wait.
        let (at_risk, others): (Vec<_>, Vec<_>) =
            set.pods.iter().partition(|pod| uses_pins && !is_due(pod.ordinal) && self.may_end_up_below(pod));
        at_risk.into_iter().for_each(|pod| pins::set_pin(pod, Some(Pin::New), plan));
        let stands = !self.write(Hold { is_open, ..held.at(partition) }, plan);

        let mut prepared = Vec::new();
        for pod in others {
            let (ordinal, is_next, present) = (pod.ordinal, self.is_next(pod), Pin::of(pod));
            let needs_pin = uses_pins && member.position(pod) < partition;
            let pin = if is_due(ordinal) {
                Some(Pin::New).filter(|_| !(is_open && pins::is_about_to_return(set, ordinal)))
            } else if is_next && needs_pin && (self.may_start || present == Some(Pin::New)) {
                Some(Pin::New)
            } else {
                // While the set is closed, an old pod that has stopped can be made again without harm.
                let may_go = pod.meta.is_terminating() && (!is_open || Some(ordinal) < held_up);
                Some(Pin::Old).filter(|_| wants_open && stays_old(&ordinal) && !may_go)
            };
            // A pod is let go only once the controller has seen the strategy that it is to be made under.
            if pin.is_some() || stands {
                pins::set_pin(pod, pin, plan);
            }
            let is_prepared = match member.mechanism {
                Mechanism::Unordered => !pod.is_ready(),
                _ if member.position(pod) < partition => !needs_pin || present == Some(Pin::New),
                // The controller replaces the pod by itself, unless it is waiting for one that is not ready.
                _ => !set.is_ready(),
            };
            prepared.extend((is_next && stands && is_prepared).then_some(pod));
        }
        prepared.into_iter().for_each(|pod| self.evict(pod, plan));
    }

    /// While some pods are to stay old, a scale-up takes the partition above the updated ones. A pin that came only after
    /// it would be too late for a pod that stops in that moment.
    fn may_end_up_below(&self, pod: &Pod) -> bool {
        let Next { is_last_step, is_final, .. } = self.next;
        let is_updated = self.has_reached(pod.ordinal) && self.member.is_updated(pod) && !pod.meta.is_terminating();
        is_updated && self.member.set.ordinals().contains(&pod.ordinal) && !is_last_step && !is_final
    }

    /// The lowest partition that lets the controller stop no pod but the next.
    fn start_of_new_pods(&self, held: Hold) -> u32 {
        let (member, set) = (self.member, self.member.set);
        // The write that closes a set must not wait for the turn, whose holder may be waiting for that write.
        let may_lower = self.may_start && !held.is_open;
        let is_new = |position: &u32| {
            let ordinal = set.first_ordinal().saturating_add(*position);
            match set.pod(ordinal).filter(|pod| !member.is_updated(pod) && !pod.meta.is_terminating()) {
                Some(old) => self.is_next(old) && (may_lower || *position >= held.partition),
                None => self.has_reached(ordinal),
            }
        };
        (0..set.replicas()).rev().take_while(is_new).last().unwrap_or(PARKED)
    }

    /// With OpenKruise's `unorderedUpdate`, the partition is the number of pods that stay old.
    fn count_of_old_pods(&self, held: u32) -> u32 {
        let (member, replicas) = (self.member, self.member.set.replicas());
        let staying = count(member.set.ordinals().filter(|ordinal| !self.has_reached(*ordinal)));
        let strays = count(member.old().filter(|pod| self.has_reached(pod.ordinal) && !pod.meta.is_terminating()));
        let old = staying + strays;
        let is_going_on = !self.next.pods.is_empty() && (self.may_start || held < old);
        Some(old.saturating_sub(is_going_on.into())).filter(|old| *old < replicas).unwrap_or(PARKED)
    }

    /// Returns whether the set had to be patched.
    fn write(&self, hold: Hold, plan: &mut Plan) -> bool {
        let (member, set) = (self.member, self.member.set);
        if hold.stands_on(set) {
            return false;
        }
        let exposes = |pod: &&&Pod| member.mechanism == Mechanism::Unordered || member.position(pod) >= hold.partition;
        let exposed = self.next.pods.iter().find(exposes).filter(|_| hold.partition < Hold::of(set).partition);
        let reason = match exposed {
            Some(_) => &self.next.reason,
            None if hold.is_open => "let a pod below the partition come back on the new revision",
            None if hold.partition == PARKED => "hold the partition above every pod, so that a new template waits",
            None => "keep the updated pods on the new revision",
        };
        let action = Action {
            disrupts: exposed.is_some_and(|pod| pod.is_ready()),
            ..Action::patch(set, &hold.patch(set), reason)
        };
        plan.act(action.repairing(exposed.is_some_and(|pod| self.has_reached(pod.ordinal))));
        true
    }

    fn evict(&self, pod: &Pod, plan: &mut Plan) {
        if self.may_start && self.member.standing() != Standing::Unseen {
            plan.act(Action::evict(pod, &self.next.reason).repairing(self.has_reached(pod.ordinal)));
        }
    }

    fn is_next(&self, pod: &Pod) -> bool {
        self.next.pods.iter().any(|next| next.ordinal == pod.ordinal)
    }

    fn has_reached(&self, ordinal: u32) -> bool {
        self.release.is_some_and(|release| release.reached.contains(&ordinal))
    }
}
