//! One step of a release: how far it has come, and which pods are next.

use std::collections::BTreeSet;

use stateward_sdk::{
    Pod, Time,
    stop::{self, is_broken},
};

use crate::{
    member::{Mechanism, Member, count},
    pins::Pin,
    record::Release,
    settings::Settings,
    steps,
};

pub struct Batch<'a> {
    settings: &'a Settings,
    member: &'a Member<'a>,
    reached: BTreeSet<u32>,
    pub target: u32,
    /// The reached pods that a scale-down has removed. They count, or shrinking would take the release to more pods.
    away: u32,
    /// For messages, such as `step 2 of 3`.
    pub label: String,
}

impl<'a> Batch<'a> {
    pub fn new(settings: &'a Settings, member: &'a Member<'a>, release: &Release) -> Self {
        let (steps, set) = (&settings.steps, member.set);
        let away = release.reached.difference(&release.unproven).filter(|ordinal| !set.ordinals().contains(ordinal));
        Self {
            settings,
            member,
            reached: release.reached.clone(),
            target: steps.target(release.step, set.replicas()),
            away: if release.step < steps.last() { count(away) } else { 0 },
            label: format!("step {} of {}", release.step + 1, steps.last() + 1),
        }
    }

    pub fn is_ready(&self) -> bool {
        let updated = count(self.member.updated());
        let target = self.target.saturating_sub(self.away).max(updated);
        steps::is_batch_ready(target, self.settings.failure_threshold(updated), updated, self.available())
            && self.returning().next().is_none()
    }

    pub fn available(&self) -> u32 {
        count(self.member.updated().filter(|pod| self.member.is_available(pod)))
    }

    /// The reached pods that are not available, unless they are stuck and within `failureThreshold`.
    pub fn lagging(&self) -> Vec<u32> {
        let member = self.member;
        let stuck: Vec<u32> = member.updated().filter(|pod| member.is_stuck(pod)).map(|pod| pod.ordinal).collect();
        let is_tolerable = self.available() > 0 && count(stuck.iter()) <= self.settings.failure_threshold(self.target);
        let is_tolerated = |ordinal: &u32| is_tolerable && stuck.contains(ordinal);
        member.unavailable().filter(|ordinal| self.reached.contains(ordinal) && !is_tolerated(ordinal)).collect()
    }

    /// Whether the pod is on the revision of an earlier release, which a newer template has overtaken.
    pub fn is_stray(&self, pod: &Pod) -> bool {
        self.reached.contains(&pod.ordinal) && !self.member.is_updated(pod)
    }

    /// The strays that are down. The controller would wait for them for ever.
    pub fn broken_strays(&self) -> Vec<&'a Pod> {
        self.at_once(self.broken().filter(|pod| self.is_stray(pod)).collect())
    }

    /// The pods of the step that are down. Only the new revision may be able to repair them, so they go first.
    pub fn broken_pods(&self, release: &Release) -> Vec<&'a Pod> {
        let member = self.member;
        let is_waiting = !self.lagging().is_empty();
        let is_due = |pod: &&Pod| {
            // A pod below ready ones is not due yet, and may only be starting or recovering.
            let is_in_order = member.mechanism == Mechanism::Eviction
                || Pin::of(pod) == Some(Pin::New)
                || !member.old().any(|above| above.ordinal > pod.ordinal && above.is_ready());
            let is_failing = member.is_stuck(pod) || pod.why_unready().is_some();
            // A pod that went down along with an updated one is no reason to take the release further.
            let was_down_before = pod.last_change().millis <= release.id;
            release.forced || ((is_in_order || is_failing) && (was_down_before || !is_waiting))
        };
        let others = self.broken().filter(|pod| !self.is_stray(pod)).filter(is_due).take(self.room_for_others());
        self.at_once(self.broken_strays().into_iter().chain(others).collect())
    }

    /// The ready pods that are next: strays before the others, and the leader last and alone.
    pub fn ready_pods(&self) -> Vec<&'a Pod> {
        let (member, leader) = (self.member, self.settings.leader.as_ref());
        let is_on_delete = member.mechanism == Mechanism::Eviction;
        let width = if is_on_delete { self.settings.max_unavailable(member.set.replicas()) } else { 1 };
        let down = count(self.lagging().into_iter());
        let (strays, others): (Vec<_>, Vec<_>) =
            member.old().rev().filter(|pod| pod.is_ready()).partition(|pod| self.is_stray(pod));
        let others = stop::leader_last(leader, others.into_iter()).into_iter().take(self.room_for_others());
        // A stray that is unhealthy would keep every other pod from stopping.
        let sick = strays.iter().find(|pod| member.concerns.why_unhealthy(pod).is_some()).copied();
        let mut pods =
            sick.map_or_else(|| stop::leader_last(leader, strays.iter().copied().chain(others)), |sick| vec![sick]);
        pods.retain(|pod| down == 0 || !stop::is_leader(leader, pod));
        pods.truncate(self.room().min(width.saturating_sub(down) as usize));
        pods
    }

    fn broken(&self) -> impl Iterator<Item = &'a Pod> {
        self.member.old().rev().filter(|pod| is_broken(pod) && self.member.set.would_make(pod.ordinal))
    }

    /// Under a partition, one pod is replaced at a time.
    fn at_once(&self, mut pods: Vec<&'a Pod>) -> Vec<&'a Pod> {
        let set = self.member.set;
        if self.member.mechanism != Mechanism::Eviction {
            pods.truncate(usize::from(!self.returning().any(|ordinal| set.would_make(ordinal))));
        }
        pods
    }

    /// The reached ordinals whose pod is being replaced.
    fn returning(&self) -> impl Iterator<Item = u32> {
        let set = self.member.set;
        let is_gone = |ordinal: &u32| set.pod(*ordinal).is_none_or(|pod| pod.meta.is_terminating());
        set.ordinals().filter(|ordinal| self.reached.contains(ordinal)).filter(is_gone)
    }

    /// When the step last made progress, as far as the pods that lag now are concerned. Each has a whole deadline.
    pub fn last_progress(&self) -> Option<Time> {
        let (member, lagging) = (self.member, self.lagging());
        let available = member.updated().filter(|pod| member.is_available(pod));
        let progress = available.map(Pod::last_change).max().filter(|_| !lagging.is_empty())?;
        let started = member.updated().filter(|pod| lagging.contains(&pod.ordinal));
        started.filter_map(|pod| pod.meta.creation_timestamp).chain([progress]).min()
    }

    /// The room that the strays leave. They have the changes of the release already.
    fn room_for_others(&self) -> usize {
        let strays = self.member.old().filter(|pod| self.is_stray(pod) && !pod.meta.is_terminating());
        self.room().saturating_sub(strays.count())
    }

    /// How many more old pods may be replaced without going past the step's target.
    fn room(&self) -> usize {
        self.target.saturating_sub(count(self.member.updated()) + count(self.returning()) + self.away) as usize
    }
}
