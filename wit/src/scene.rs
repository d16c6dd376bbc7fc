use serde::de::DeserializeOwned;

use crate::{
    Action, Claim, Concerns, Ending, Group, Lifecycle, Pod, Set, Stop, Time, decode, extensions, names,
    stop::{CONCERNS, STOPS},
    types::{KnownSet, Object, Outcome, Signal, Snapshot, View},
    view::{Meta, Target},
};

/// A snapshot, decoded: each set with its pods and claims.
#[derive(Clone, Debug)]
pub struct Scene {
    pub now: Time,
    pub group: Group,
    /// The group's sets that exist, in rollout order.
    pub sets: Vec<Set>,
    pub missing_sets: Vec<MissingSet>,
    /// Sets outside the group whose claims could have the same names as its own.
    pub rival_sets: Vec<Set>,
    /// Pods of no set of the group, such as a backup job that mounts one of its claims.
    pub other_pods: Vec<Pod>,
    /// Claims of no set that the group has seen: those that take copies, and any that a need for the namespace brings.
    pub other_claims: Vec<Claim>,
    pub outcomes: Vec<Outcome>,
    pub is_paused: bool,
    /// For a module that clears stops: those that wait for it, and those that it cleared whose pods still run.
    pub stops: Vec<Stop>,
    /// For any other module.
    pub concerns: Concerns,
    signals: Vec<Signal>,
    other_objects: Vec<Object>,
}

/// A set that the group names but that does not exist, with what it left behind.
#[derive(Clone, Debug, Default)]
pub struct MissingSet {
    pub name: String,
    /// None if it was never seen.
    pub last_seen: Option<KnownSet>,
    pub pods: Vec<Pod>,
    pub claims: Vec<Claim>,
}

impl MissingSet {
    /// The object, the field and the way out.
    pub fn message(&self, group: &Group) -> String {
        let (kind, name, namespace) = (&group.set_kind.name, &self.name, &group.namespace);
        format!(
            "spec.statefulSets: there is no {kind} \"{name}\" in namespace {namespace}; create it or correct the name"
        )
    }
}

impl Scene {
    pub fn decode(snapshot: Snapshot) -> Result<Self, String> {
        let Snapshot { now, group, objects, signals, outcomes, extensions, .. } = snapshot;
        let (mut sets, mut pods, mut claims, mut other_objects) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for object in objects {
            if object.kind == group.set_kind {
                let mut set: Set = view(&object)?;
                set.body = object.body;
                sets.push(set);
            } else if object.kind.is_core(names::POD) {
                pods.push(view(&object)?);
            } else if object.kind.is_core(names::CLAIM) && object.view == View::Whole {
                claims.push(view(&object)?);
            } else {
                other_objects.push(object);
            }
        }
        let (mut own_sets, mut missing_sets) = (Vec::new(), Vec::new());
        for name in &group.stateful_sets {
            let last_seen = group.known_sets.iter().find(|known| known.name == *name);
            let pods = last_seen.map(|known| take_pods(&mut pods, known)).unwrap_or_default();
            let claims = last_seen.map(|known| take_claims(&mut claims, known)).unwrap_or_default();
            if let Some(position) = sets.iter().position(|set: &Set| set.name() == name) {
                let mut set = sets.remove(position);
                (set.pods, set.claims) = (pods, claims);
                own_sets.push(set);
            } else {
                missing_sets.push(MissingSet { name: name.clone(), last_seen: last_seen.cloned(), pods, claims });
            }
        }
        let now = Time { millis: now };
        let (rival_sets, sets, other_pods, other_claims) = (sets, own_sets, pods, claims);
        Ok(Self {
            now,
            group,
            sets,
            missing_sets,
            rival_sets,
            other_pods,
            other_claims,
            outcomes,
            is_paused: extensions::is_true(&extensions, names::IS_PAUSED),
            stops: extensions::read(&extensions, STOPS).and_then(Result::ok).unwrap_or_default(),
            concerns: extensions::read(&extensions, CONCERNS).and_then(Result::ok).unwrap_or_default(),
            signals,
            other_objects,
        })
    }

    pub fn is_active(&self) -> bool {
        self.group.lifecycle == Lifecycle::Active
    }

    /// Whether a pause would keep a module from letting go. It does not hold up `detach`, nor matter once the sets and
    /// claims are all gone or going, as when the namespace is deleted.
    pub fn heeds_a_pause(&self) -> bool {
        let is_bare = self.sets.iter().all(|set| set.meta.is_terminating())
            && self.all_claims().all(|claim| claim.meta.is_terminating());
        !self.group.detaching && (self.is_active() || !is_bare)
    }

    /// Whether the module is to undo its holds now.
    pub fn lets_go(&self) -> bool {
        !self.is_active() && (!self.is_paused || !self.heeds_a_pause())
    }

    pub fn set(&self, name: &str) -> Option<&Set> {
        self.sets.iter().find(|set| set.name() == name)
    }

    /// The set and the ordinal that a pod of this name has, whether or not the pod exists.
    pub fn place_of(&self, pod: &str) -> Option<(&Set, u32)> {
        let (set, ordinal) = names::split_ordinal(pod)?;
        Some((self.set(set)?, ordinal))
    }

    pub fn pod(&self, name: &str) -> Option<&Pod> {
        self.place_of(name).and_then(|(set, ordinal)| set.pod(ordinal))
    }

    pub fn is_voter(&self, set: &Set) -> bool {
        self.group.voters.contains(&set.meta.name)
    }

    pub fn voters(&self) -> impl Iterator<Item = &Set> {
        self.sets.iter().filter(|set| self.is_voter(set))
    }

    /// The replicas of all voters together.
    pub fn quorum_size(&self) -> u32 {
        self.voters().map(Set::replicas).fold(0, u32::saturating_add)
    }

    pub fn ready_voters(&self) -> u32 {
        self.voters().flat_map(Set::live_pods).map(|pod| u32::from(pod.is_ready())).sum()
    }

    /// Whether a majority of the voters is ready, or is recorded as having once been.
    pub fn quorum_formed(&self) -> bool {
        let is_recorded = self.voters().any(|set| set.meta.annotation(names::QUORUM_FORMED) == Some("true"));
        self.quorum_size() > 0 && (is_recorded || self.ready_voters() > self.quorum_size() / 2)
    }

    /// The value that `quorum-formed` should have on a set. Every voter set has it, so that it outlives any one of them.
    pub fn quorum_mark(&self, set: &str) -> Option<&'static str> {
        (self.group.voters.iter().any(|voter| voter == set) && self.quorum_formed()).then_some("true")
    }

    /// The write that puts `quorum-formed` right on a set, if it is not.
    pub fn mark_quorum(&self, set: &Set) -> Option<Action> {
        let mark = self.quorum_mark(set.name());
        let reason = if mark.is_some() { "the quorum has been ready" } else { "it is in no running quorum" };
        (set.meta.annotation(names::QUORUM_FORMED) != mark)
            .then(|| Action::annotate(set, names::QUORUM_FORMED, mark, reason))
    }

    /// Every pod in the snapshot, whoever owns it.
    pub fn all_pods(&self) -> impl Iterator<Item = &Pod> {
        let left_behind = self.missing_sets.iter().flat_map(|set| &set.pods);
        self.sets.iter().flat_map(|set| &set.pods).chain(left_behind).chain(&self.other_pods)
    }

    /// Every claim of the group's sets, also of those that are missing.
    pub fn all_claims(&self) -> impl Iterator<Item = &Claim> {
        let left_behind = self.missing_sets.iter().flat_map(|set| &set.claims);
        self.sets.iter().flat_map(|set| &set.claims).chain(left_behind)
    }

    pub fn pod_using(&self, claim: &Claim) -> Option<&Pod> {
        self.all_pods().find(|pod| pod.uses(claim.name()))
    }

    /// The objects of a kind that has no view here, decoded as the module's own type. Volume usage is under the
    /// claim's kind.
    pub fn read<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>, String> {
        self.other_objects.iter().filter(|object| object.kind.name == kind).map(view).collect()
    }

    /// Whether a person gave this signal for exactly this token.
    pub fn is_signalled(&self, name: &str, token: &str) -> bool {
        self.signals.iter().any(|signal| signal.name == name && signal.token == token)
    }

    /// The token of a signal that needs no offer.
    pub fn signal(&self, name: &str) -> Option<&str> {
        self.signals.iter().find(|signal| signal.name == name).map(|signal| signal.token.as_str())
    }

    /// How the action with this id ended, if the host knows.
    pub fn ending(&self, id: &str) -> Option<&Ending> {
        self.outcomes.iter().find(|outcome| outcome.id == id).map(|outcome| &outcome.ending)
    }
}

fn view<T: DeserializeOwned>(object: &Object) -> Result<T, String> {
    decode::view(&object.body).map_err(|error| unreadable(object, &error))
}

fn unreadable(object: &Object, error: &dyn std::fmt::Display) -> String {
    format!("{} {} cannot be read: {error}", object.kind.name, object.name)
}

fn take_pods(pods: &mut Vec<Pod>, set: &KnownSet) -> Vec<Pod> {
    let belongs = |pod: &mut Pod| {
        let Some(ordinal) = set.ordinal_of_pod(&pod.meta) else { return false };
        pod.ordinal = ordinal;
        true
    };
    let mut own: Vec<Pod> = pods.extract_if(.., belongs).collect();
    own.sort_by_cached_key(|pod| pod.ordinal);
    own
}

fn take_claims(claims: &mut Vec<Claim>, set: &KnownSet) -> Vec<Claim> {
    let belongs = |claim: &mut Claim| {
        let Some((template, ordinal)) = set.place_of_claim(&claim.meta) else { return false };
        (claim.template, claim.ordinal) = (template.into(), ordinal);
        true
    };
    let mut own: Vec<Claim> = claims.extract_if(.., belongs).collect();
    own.sort_by_cached_key(|claim| claim.ordinal);
    own
}

impl KnownSet {
    /// A pod's ordinal, if it is this set's: by its exact name, and its controller or else the selector's labels.
    pub fn ordinal_of_pod(&self, pod: &Meta) -> Option<u32> {
        let is_claimed = || pod.controller().map_or_else(|| self.selects(pod), |owner| owner.name == self.name);
        names::pod_ordinal(&pod.name, &self.name).filter(|_| is_claimed())
    }

    /// The template and ordinal of a claim, if it is this set's: by its exact name and the selector's labels.
    pub fn place_of_claim(&self, claim: &Meta) -> Option<(&str, u32)> {
        let place =
            |template| names::claim_ordinal(&claim.name, template, &self.name).map(|ordinal| (template, ordinal));
        self.claim_templates.iter().map(String::as_str).find_map(place).filter(|_| self.selects(claim))
    }

    fn selects(&self, object: &Meta) -> bool {
        self.selector.iter().all(|(key, value)| object.label(key) == Some(value))
    }
}
