//! A set of the group, as a release sees it.

use stateward_sdk::{Concerns, Duration, Pod, Scene, Set, Time, stop::is_broken, view::Target};

use crate::{
    advanced::AdvancedSpec,
    hold,
    memory::{History, Memory},
    record::{Release, Stage},
    settings::Settings,
    template::Template,
};

const OTHER_CONTROLLERS_LABEL: &str = "rollout-group";
/// For each restart, an updated pod has to stay ready this much longer. A crash loop then never counts as ready.
const PROOF_PER_RESTART: Duration = Duration::from_secs(30);
const MOST_RESTARTS_COUNTED: u32 = 10;

pub struct Member<'a> {
    pub set: &'a Set,
    pub mechanism: Mechanism,
    pub history: History,
    pub release: Option<Release>,
    pub now: Time,
    pub concerns: &'a Concerns,
    pub min_ready: Duration,
    patience: Duration,
}

/// How pods get onto a new revision.
#[derive(Clone, Copy, PartialEq)]
pub enum Mechanism {
    /// The controller replaces those at or above the partition.
    Partition,
    /// OpenKruise's `unorderedUpdate`: the partition counts the old pods to keep, and the controller picks them.
    Unordered,
    /// OnDelete: any pod that is made gets it.
    Eviction,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// The controller has not seen the present spec, so the status is out of date.
    Unseen,
    Empty,
    AtRest,
    /// Every pod is updated, and the controller has yet to make the revision current.
    Finishing,
    /// The template is the stable one again, and some pods are not.
    Reverted,
    Pending,
}

impl<'a> Member<'a> {
    /// Fails for a set that this module cannot release. The error says what to change.
    pub fn new(set: &'a Set, scene: &'a Scene, settings: &Settings, memory: &Memory) -> Result<Self, String> {
        let name = set.name();
        if is_anothers(set) {
            return Err(format!(
                "{name} has the label {OTHER_CONTROLLERS_LABEL}, so another rollout controller releases it; remove the \
                 label, or take batch-release out of the group"
            ));
        }
        let advanced = AdvancedSpec::of(set)?;
        let rolling = &advanced.update_strategy.rolling_update;
        if !advanced.reserve_ordinals.is_empty() {
            return Err(format!("{name} has spec.reserveOrdinals, whose gaps batch-release cannot count; remove it"));
        }
        let mechanism = match (!hold::has_partition(set), rolling.unordered_update.is_some()) {
            (true, _) => Mechanism::Eviction,
            (false, true) => Mechanism::Unordered,
            (false, false) => Mechanism::Partition,
        };
        let min_ready = Duration::from_secs(set.spec.min_ready_seconds.max(rolling.min_ready_seconds));
        let (history, release) = (memory.sets.get(name).cloned().unwrap_or_default(), Release::recorded(set, memory));
        let (now, patience) = (scene.now, settings.patience());
        let mut member = Self { set, mechanism, history, release, now, concerns: &scene.concerns, min_ready, patience };
        member.note_history();
        Ok(member)
    }

    fn note_history(&mut self) {
        if self.standing() == Standing::Unseen {
            return;
        }
        self.history.uid.clone_from(&self.set.meta.uid);
        if self.history.stable.is_empty() {
            // Kubernetes may count a revision as current whose release is not over.
            let current = self.set.status.current_revision.as_str();
            let is_in_release =
                self.release.as_ref().is_some_and(|it| it.revision == current && it.stage != Stage::Found);
            let of_the_pods = self.old().find_map(Pod::revision).unwrap_or(self.revision());
            let goes_by_pods = self.mechanism == Mechanism::Eviction || is_in_release;
            self.history.stable = if goes_by_pods { of_the_pods } else { current }.into();
        }
        let highest_ready = self.set.live_pods().rfind(|pod| pod.is_ready()).map_or(0, |pod| self.position(pod) + 1);
        // Pods that a shrink removes during a release, or a stop, have served all the same.
        let is_idle = self.standing() == Standing::AtRest && self.release.is_none();
        self.history.served =
            self.history.served.max(highest_ready).min(if is_idle { self.set.replicas() } else { u32::MAX });
        match self.standing() {
            Standing::AtRest if self.set.is_ready() && self.release.is_none() => {
                if self.history.stable != self.revision() || self.history.images.is_empty() {
                    let template = Template::of(self.set);
                    (self.history.images, self.history.end_of_peers) =
                        (template.images(), template.end_of_peers(self.set));
                }
                (self.history.stable, self.history.unsettled_since) = (self.revision().into(), None);
            }
            Standing::Empty => self.history.unsettled_since = None,
            Standing::AtRest | Standing::Unseen => {}
            _ => self.history.unsettled_since = self.history.unsettled_since.or(Some(self.now)),
        }
    }

    pub fn standing(&self) -> Standing {
        let has_old_pods = self.old().next().is_some();
        if !self.set.is_observed() || self.revision().is_empty() {
            Standing::Unseen
        } else if self.set.replicas() == 0 {
            Standing::Empty
        } else if !has_old_pods && self.is_past_return() {
            Standing::AtRest
        } else if count(self.updated()) == self.set.replicas() {
            Standing::Finishing
        } else if self.is_past_return() && self.revision() == self.history.stable {
            Standing::Reverted
        } else {
            Standing::Pending
        }
    }

    pub fn name(&self) -> &'a str {
        self.set.name()
    }

    /// The revision of the set's present template.
    pub fn revision(&self) -> &'a str {
        &self.set.status.update_revision
    }

    /// Whether a pod comes back on the template's revision, whatever the partition.
    pub fn is_past_return(&self) -> bool {
        self.mechanism == Mechanism::Eviction || self.set.status.current_revision == self.revision()
    }

    /// Whether an abort can put pods back. A set that was made over running pods may call a revision current that they
    /// never had, and going back to that would release it.
    pub fn can_go_back(&self) -> bool {
        let stable = Some(self.history.stable.as_str());
        let is_current = stable == Some(&self.set.status.current_revision);
        !self.is_past_return() && (is_current || self.set.live_pods().all(|pod| pod.revision() != stable))
    }

    /// The pod's position, counted from the set's first ordinal as the partition is.
    pub fn position(&self, pod: &Pod) -> u32 {
        pod.ordinal.saturating_sub(self.set.first_ordinal())
    }

    pub fn is_updated(&self, pod: &Pod) -> bool {
        pod.revision() == Some(self.revision())
    }

    pub fn updated(&self) -> impl Iterator<Item = &'a Pod> {
        self.set.live_pods().filter(|pod| self.is_updated(pod) && !pod.meta.is_terminating())
    }

    pub fn old(&self) -> impl DoubleEndedIterator<Item = &'a Pod> {
        self.set.live_pods().filter(|pod| !self.is_updated(pod))
    }

    /// The revision that the pods are on which no release has reached.
    pub fn base(&self) -> &str {
        if self.is_past_return() { &self.history.stable } else { &self.set.status.current_revision }
    }

    pub fn is_available(&self, pod: &Pod) -> bool {
        pod.has_been_ready_for(self.proof(pod), self.now) && self.why_unhealthy(pod).is_none()
    }

    /// What a module that clears stops has against a pod that the release has updated.
    fn why_unhealthy(&self, pod: &Pod) -> Option<&str> {
        let is_checked = self.release.as_ref().is_some_and(|release| !release.forced && !release.is_given_up());
        self.concerns.why_unhealthy(pod).filter(|_| is_checked && self.is_updated(pod))
    }

    /// How long the pod must have been ready to count as available.
    fn proof(&self, pod: &Pod) -> Duration {
        let is_new = self.is_updated(pod) && self.release.is_some();
        let restarts = if is_new { pod.restarts().min(MOST_RESTARTS_COUNTED) } else { 0 };
        self.min_ready.max(Duration { millis: PROOF_PER_RESTART.millis * u64::from(restarts) })
    }

    pub fn unavailable(&self) -> impl Iterator<Item = u32> {
        self.set.ordinals().filter(|ordinal| !self.set.pod(*ordinal).is_some_and(|pod| self.is_available(pod)))
    }

    /// Completes "waiting for".
    pub fn to_be_available(&self, ordinals: &[u32]) -> String {
        let pods = ordinals.iter().filter_map(|ordinal| self.set.pod(*ordinal));
        if let Some(wait) = pods.clone().find_map(|pod| self.why_unhealthy(pod)) {
            return wait.into();
        }
        match pods.into_iter().find(|pod| pod.is_ready() && self.proof(pod) > self.min_ready) {
            Some(pod) => format!("{}, which has restarted, to stay ready for {}", pod.name(), self.proof(pod)),
            None => self.set.to_be_ready(ordinals.iter().copied()),
        }
    }

    /// Whether the pod has been unready for too long to be still starting.
    pub fn is_stuck(&self, pod: &Pod) -> bool {
        is_broken(pod) && self.now >= self.next_change(pod)
    }

    /// Whether a pod that has never been ready is stuck on an old revision, as when the new one lists it as a peer.
    pub fn has_stuck_newcomer(&self) -> bool {
        self.old().any(|pod| self.position(pod) >= self.history.served && self.is_stuck(pod))
    }

    /// When a ready pod will count as available, or an unready one as stuck, if nothing else changes.
    pub fn next_change(&self, pod: &Pod) -> Time {
        pod.last_change() + if pod.is_ready() { self.proof(pod) } else { self.patience }
    }
}

pub fn is_anothers(set: &Set) -> bool {
    set.meta.label(OTHER_CONTROLLERS_LABEL).is_some()
}

pub fn count<T>(items: impl Iterator<Item = T>) -> u32 {
    items.count().try_into().unwrap_or(u32::MAX)
}
