//! Keeping the hold through the writes of Helm, kubectl and other modules.

use stateward_sdk::{
    Pod, Scene, Set, Verdict, Write, json,
    names::{KEPT_REVISION, OWN_PARTITION},
    view::Target,
};

use crate::{
    hold::{self, Hold, PARKED},
    member::{Mechanism, Member, count, is_anothers},
    memory::Memory,
    pins::Pin,
    record::{RELEASE, Release, Stage},
    settings::Settings,
    template::Template,
};

pub fn admit(write: &Write, scene: &Scene, settings: &Settings, memory: &Memory) -> Verdict {
    let (proposed, mut verdict) = (&write.proposed, Verdict::Allow);
    let is_held = write.current.as_ref().is_some_and(hold::is_marked);
    if !is_held && (!scene.is_active() || is_anothers(proposed)) {
        return verdict;
    }
    let current = write.current.as_ref().unwrap_or(proposed);
    let has_new_template = Template::of(current).differs_from(&Template::of(proposed));
    let before = Hold::of(current);
    let has_partition = proposed.is_rolling_update() || (before.is_open && proposed.is_on_delete());
    let is_known = has_partition || proposed.is_on_delete();
    for key in hold::ANNOTATIONS {
        let stays = if key == RELEASE { is_known } else { has_partition };
        if !stays || [RELEASE, KEPT_REVISION].contains(&key) {
            verdict.annotate(write, key, current.meta.annotation(key).filter(|_| stays));
        }
    }
    if has_partition {
        let hold = before.following(proposed);
        let member = scene.set(current.name()).and_then(|set| Member::new(set, scene, settings, memory).ok());
        let scaling = Scaling { current, proposed, has_new_template, member, scene, settings, memory };
        let hold = match write.current {
            Some(_) if !has_new_template && current.ordinals() == proposed.ordinals() => hold,
            // A pod below the partition may be made at any moment.
            Some(_) if before.is_open => Hold { is_open: true, ..hold.at(PARKED) },
            Some(_) if has_new_template && let Some(hold) = scaling.for_the_newest(hold) => hold,
            Some(_) if hold::has_partition(current) => hold.at(scaling.partition(before.partition)),
            _ => hold.at(PARKED),
        };
        if let Some(release) = scaling.record_of_a_shrink() {
            verdict.amend(&json!({"metadata": {"annotations": {RELEASE: json!(release).to_string()}}}));
        }
        if let Some(event) = scaling.awaited(hold) {
            verdict.defer_until(&event);
        }
        let hold = if hold::has_partition(current) && is_held { hold } else { hold.at(PARKED) };
        if !hold.stands_on(proposed) {
            verdict.amend(&hold.patch(if before.is_open { current } else { proposed }));
        }
        if let Some(own) = hold.own.filter(|own| is_held && *own != before.own.unwrap_or(0)) {
            let name = proposed.name();
            verdict.warn(format!("batch-release moves the partition of {name}; yours, {own}, applies once it lets go"));
        }
    } else if current.meta.annotation(OWN_PARTITION).is_some() && proposed.spec.update_strategy.rolling_update.is_some()
    {
        // A partition left over from the hold would make the set invalid.
        verdict.amend(&json!({"spec": {"updateStrategy": {"rollingUpdate": null}}}));
    }
    if has_new_template && is_known {
        let (name, group) = (proposed.name(), &scene.group.name);
        verdict.warn(format!("{name} gets its new pod template in steps; follow it with `stateward status {group}`"));
    }
    verdict
}

/// A write that changes the count or the template.
struct Scaling<'a> {
    current: &'a Set,
    proposed: &'a Set,
    has_new_template: bool,
    member: Option<Member<'a>>,
    scene: &'a Scene,
    settings: &'a Settings,
    memory: &'a Memory,
}

impl Scaling<'_> {
    /// The positions at or above the partition whose pod, or lack of one, passes `test`.
    fn released(&self, test: impl Fn(Option<&Pod>) -> bool) -> Vec<u32> {
        let Some(member) = self.member.as_ref().filter(|it| it.mechanism == Mechanism::Partition) else {
            return Vec::new();
        };
        let released = Hold::of(self.current).partition..self.current.replicas();
        released.filter(|position| test(member.set.pod(self.ordinal_at(*position)))).collect()
    }

    fn ordinal_at(&self, position: u32) -> u32 {
        self.current.first_ordinal().saturating_add(position)
    }

    fn is_old(&self, pod: &Pod) -> bool {
        pod.revision() == Some(&self.current.status.current_revision)
    }

    /// The pods that may have run the new revision and are about to be made again. They have no pin that would make them
    /// wait for the module, or are about to lose it.
    fn updated_pods_away(&self) -> Vec<u32> {
        self.released(|pod| pod.is_none_or(|pod| pod.meta.is_terminating() && !self.is_old(pod)))
    }

    /// The updated pods that would come back old, if they were below the partition and stopped before the next plan.
    fn unpinned_pods(&self) -> Vec<u32> {
        self.released(|pod| {
            pod.is_some_and(|it| !it.meta.is_terminating() && !self.is_old(it) && Pin::of(it).is_none())
        })
    }

    /// Neither kind must come back on the old revision. A partition will do only if no running pod is above it.
    fn for_the_newest(&self, hold: Hold) -> Option<Hold> {
        let (away, open) = (self.updated_pods_away(), Hold { is_open: true, ..hold.at(PARKED) });
        if !self.unpinned_pods().is_empty() {
            return Some(open);
        }
        let lowest = *away.first()?;
        Some(if (lowest..self.proposed.replicas()).eq(away) { hold.at(lowest) } else { open })
    }

    /// The record may not have caught up with a released pod, and no plan will see that pod once it is removed.
    fn record_of_a_shrink(&self) -> Option<Release> {
        let recorded = Release::recorded(self.current, self.memory).filter(|release| !release.is_given_up())?;
        let released = self.released(|_| true).into_iter().map(|position| self.ordinal_at(position));
        let mut release = recorded.clone();
        released.filter(|it| !self.proposed.ordinals().contains(it)).for_each(|it| release.reach_unseen(it));
        (release != recorded).then_some(release)
    }

    /// What a scale-up has to wait for, so that it neither spreads the new revision nor takes it from a pod. A new template
    /// never waits, since it may be what those pods need.
    fn awaited(&self, hold: Hold) -> Option<String> {
        let (before, name) = (Hold::of(self.current), |position| self.current.pod_name(self.ordinal_at(position)));
        let is_releasing = self.member.as_ref().is_some_and(|it| it.release.is_some() && !it.is_past_return());
        if self.has_new_template || self.proposed.replicas() <= self.current.replicas() || !is_releasing {
            return None;
        } else if before.is_open {
            return Some("a pod below the partition to be made again".into());
        }
        // If the pod that is next still looks old, its successor may be running unseen.
        let replaced = self.released(|pod| pod.is_none_or(|pod| pod.meta.is_terminating() || self.is_old(pod)));
        let unpinned = self.unpinned_pods().into_iter().find(|position| *position < hold.partition);
        let replaced = replaced.first().map(|position| format!("{} to be made again", name(*position)));
        replaced.or_else(|| Some(format!("{} to have its finalizer", name(unpinned?))))
    }

    /// New pods take the highest ordinals, so the partition must rise with the count, or all would get the new revision.
    fn partition(&self, held: u32) -> u32 {
        let Self { current, proposed, .. } = self;
        let (before, after) = (current.replicas(), proposed.replicas());
        if current.first_ordinal() != proposed.first_ordinal() || (self.has_new_template && after <= before) {
            return PARKED;
        } else if after <= before {
            return if held < after { held } else { PARKED };
        }
        let Some(member) = &self.member else { return PARKED };
        let (added, new) = (after - before, self.new_pods(member));
        let held = if self.has_new_template { before } else { held.min(before) };
        let partition = match member.mechanism {
            Mechanism::Unordered => held + (added - new),
            // A reached pod that is being made right now must not end up below the partition.
            _ if new == added || (held < before && !self.updated_pods_away().is_empty()) => held,
            _ => after - new,
        };
        if partition < after { partition } else { PARKED }
    }

    /// How many of the added pods, from the highest down, start on the new revision.
    fn new_pods(&self, member: &Member) -> u32 {
        let added = self.current.ordinals().end..self.proposed.ordinals().end;
        let release = member.release.as_ref();
        let is_pending = self.has_new_template || !member.is_past_return();
        if !is_pending || release.is_some_and(Release::is_given_up) {
            return 0;
        }
        // A voter that only the new template lists as a peer cannot join on the old one.
        let peers = member.history.end_of_peers..Template::of(self.proposed).end_of_peers(self.proposed);
        let is_unapproved = release.is_some_and(|release| matches!(release.stage, Stage::Found | Stage::Asking));
        let knows_the_old_peers = !member.history.images.is_empty() && !is_unapproved;
        let needs_it = |ordinal: &u32| {
            release.is_some_and(|release| release.reached.contains(ordinal))
                || (self.scene.is_voter(self.current) && knows_the_old_peers && peers.contains(ordinal))
        };
        let needed = added.clone().find(needs_it).map_or(0, |lowest| added.end - lowest);
        needed.max(release.map_or(0, |release| self.room(member, release))).min(count(added))
    }

    /// How many more pods the present step allows.
    fn room(&self, member: &Member, release: &Release) -> u32 {
        let steps = &self.settings.steps;
        let is_approved = match release.stage {
            Stage::Rolling | Stage::Ready => true,
            // With no pod there was nothing to start on.
            Stage::Queued => self.current.replicas() == 0 && !self.settings.approve_before.contains(&release.set),
            _ => false,
        };
        if !is_approved || self.has_new_template || self.scene.is_paused || release.revision != member.revision() {
            return 0;
        } else if release.step >= steps.last() {
            return u32::MAX;
        }
        // The record may not have caught up with the pod that the partition has just released.
        let released = self.current.ordinals().skip(Hold::of(self.current).partition as usize);
        let taken = count(release.reached.iter()) + count(released.filter(|it| !release.reached.contains(it)));
        steps.target(release.step, self.proposed.replicas()).saturating_sub(taken)
    }
}
