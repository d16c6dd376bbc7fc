//! The volumes of a move that no claim has: the old ones, and those that are set aside for the next claim.

use stateward_sdk::{
    Action, Claim, Duration, Module, Phase, Plan, Set, Value, json,
    names::{KEEP, KEPT_UNTIL, MOVE, counted},
    view::{KeptFor, Labels, Target, Volume},
};

use crate::{InUse, Situation, VolumeMover, back, record::Move, storage::Storage};

/// The details of a plan have a limit of size.
const MOST_LISTED: usize = 100;

pub fn all(situation: Situation<'_>) -> impl Iterator<Item = (&Volume, KeptFor)> {
    let volumes = situation.volumes.iter().filter(move |volume| volume.is_kept_by(&situation.scene.group));
    volumes
        .filter_map(|volume| Some((volume, volume.kept_for()?)))
        .filter(|(_, kept)| kept.replaced_by == VolumeMover::NAME)
}

/// The volumes that this move has taken from their claims.
pub fn replaced<'a>(situation: Situation<'a>, record: &Move) -> impl Iterator<Item = (&'a Volume, KeptFor)> {
    all(situation).filter(|(_, kept)| record.claims.contains_key(&kept.uid))
}

/// The claim template under which a claim would get its present volume again.
pub fn way_back(claim: &Claim, template: &Storage) -> Storage {
    let size = claim.request().map_or(&template.size, |own| own.min(&template.size)).clone();
    Storage { class: Some(claim.class().into()), modes: claim.spec.access_modes.clone(), size }
}

fn claim_of<'a>(situation: Situation<'a>, kept: &KeptFor) -> Option<&'a Claim> {
    situation.scene.all_claims().find(|claim| claim.name() == kept.claim)
}

fn is_in_place(claim: &Claim) -> bool {
    !claim.meta.is_terminating() && claim.spec.volume_name.is_some()
}

/// A claim in the set's range that has been deleted, and whose successor is not bound yet.
pub fn awaited_claim(situation: Situation, set: &Set) -> Option<String> {
    let is_wanted = |kept: &KeptFor| set.ordinal_of_claim(&kept.claim).is_some_and(|it| set.ordinals().contains(&it));
    let is_unbound = |kept: &KeptFor| claim_of(situation, kept).is_none_or(|claim| !is_in_place(claim));
    all(situation)
        .find(|(volume, kept)| volume.spec.claim_ref.uid != kept.uid && is_wanted(kept) && is_unbound(kept))
        .map(|(_, kept)| kept.claim)
}

/// Takes each volume a step further.
pub fn tend(plan: &mut Plan, situation: Situation, in_use: &InUse) -> Vec<Action> {
    let (mut actions, mut listed) = (Vec::new(), Vec::new());
    for (volume, kept) in all(situation) {
        plan.holds = true;
        let is_swapping =
            in_use.copied.is_some_and(|pod| in_use.is_held && pod.is_down_for_a_move() && pod.uses(&kept.claim));
        if !is_swapping {
            let disk = Disk { situation, volume, claim: claim_of(situation, &kept), kept };
            actions.extend(disk.step(plan));
            let until = volume.kept_until().filter(|_| volume.spec.claim_ref.uid == disk.kept.uid);
            listed
                .extend(until.map(|until| json!({"claim": disk.kept.claim, "volume": volume.name(), "until": until})));
        }
    }
    if !listed.is_empty() {
        let count = counted(listed.len(), "old volume");
        plan.report(Phase::Settled, format!("{count} can be had back with `stateward restore`"));
        listed.truncate(MOST_LISTED);
        plan.detail("keptDisks", listed);
    }
    actions
}

struct Disk<'a> {
    situation: Situation<'a>,
    volume: &'a Volume,
    kept: KeptFor,
    /// The one that has the name now.
    claim: Option<&'a Claim>,
}

impl Disk<'_> {
    fn step(&self, plan: &mut Plan) -> Vec<Action> {
        let (Self { volume, kept, .. }, bound) = (self, &self.volume.spec.claim_ref);
        if (&bound.namespace, &bound.name) != (&kept.namespace, &kept.claim) {
            return vec![self.volume.forget("someone has taken it for another claim")];
        }
        match self.claim.filter(|claim| is_in_place(claim)) {
            Some(claim) if volume.is_bound_to(claim) => self.arrive(plan, claim),
            Some(claim) if volume.is_set_aside() => vec![self.withdraw(claim)],
            _ if bound.uid != kept.uid => self.wait_for_its_claim(plan).into_iter().collect(),
            _ => self.keep(plan).into_iter().collect(),
        }
    }

    /// The controller knows only the template, so the new claim gets the old one's own labels and annotations here.
    fn arrive(&self, plan: &mut Plan, claim: &Claim) -> Vec<Action> {
        let lacking = |old: &Labels, new: &Labels| -> Value {
            old.iter().filter(|(key, _)| !new.contains_key(*key)).map(|(key, value)| (key, json!(value))).collect()
        };
        let mut patch = json!({"labels": lacking(&self.kept.labels, &claim.meta.labels), "annotations": lacking(&self.kept.annotations, &claim.meta.annotations)});
        patch.as_object_mut().into_iter().for_each(|maps| maps.retain(|_, map| *map != json!({})));
        if claim.meta.uid != self.kept.uid {
            plan.event("Moved", format!("{} is on {}", claim.name(), self.volume.name()));
        }
        let relabel = (patch != json!({}))
            .then(|| Action::patch(claim, &json!({"metadata": patch}), "it had these on its earlier volume"));
        relabel.into_iter().chain([self.volume.give_back(&self.kept, &format!("{} has it", claim.name()))]).collect()
    }

    /// The pod goes on with the volume that it had, so a copy is out of date. Any other volume is kept as before.
    fn withdraw(&self, claim: &Claim) -> Action {
        let is_outdated = self.kept.copied.as_ref().is_some_and(|copied| copied.claim == claim.meta.uid);
        let mut patch = if is_outdated { Volume::forgetting(Some(&self.kept.reclaim_policy)) } else { json!({}) };
        patch["spec"]["claimRef"] = json!({"uid": self.kept.uid});
        Action::patch(self.volume, &patch, format!("{} stays on another volume", claim.name()))
    }

    fn wait_for_its_claim(&self, plan: &mut Plan) -> Option<Action> {
        let (scene, name) = (self.situation.scene, &self.kept.claim);
        let pod = scene.set(&self.kept.set).and_then(|set| set.pod(set.ordinal_of_claim(name)?));
        let is_gone = self.claim.is_none_or(|claim| claim.meta.is_terminating());
        plan.report(Phase::Settled, format!("{} waits for {name} to be made", self.volume.name()));
        match pod {
            // A controller that was late to see the claim go has made the pod without a new one.
            Some(pod) if is_gone && !pod.meta.is_terminating() => {
                Some(Action::evict(pod, format!("it was made before {name} had gone")))
            }
            // No policy deletes a volume that is set aside.
            None if scene.lets_go() => {
                Some(self.volume.give_back(&self.kept, "it is set aside for its claim, and volume-mover is leaving"))
            }
            _ => None,
        }
    }

    fn unready_pod(&self) -> Option<String> {
        let set = self.situation.scene.set(&self.kept.set).filter(|set| !set.meta.is_terminating())?;
        let ordinal = set.ordinal_of_claim(&self.kept.claim)?;
        set.unready_ordinals().any(|unready| unready == ordinal).then(|| set.pod_name(ordinal))
    }

    fn keep(&self, plan: &mut Plan) -> Option<Action> {
        let (Situation { scene, settings, .. }, name) = (self.situation, &self.kept.claim);
        let Some(until) = self.volume.kept_until() else {
            let until = (scene.now + settings.undo_period + Duration { millis: 999 }).to_whole_seconds();
            let reason = format!("`stateward restore {name}` goes back to it until {until}");
            return Some(Action::annotate(self.volume, KEPT_UNTIL, Some(&until.to_string()), reason));
        };
        // An abort goes back to it for as long as the move lasts.
        let is_asked_for =
            |set| back::asked_by_restore(self.situation, set).is_some_and(|it| it.back.contains_key(name));
        let is_needed = scene.set(&self.kept.set).is_some_and(|set| {
            set.meta.annotation(MOVE).is_some()
                || awaited_claim(self.situation, set).is_some()
                || (scene.is_active() && is_asked_for(set))
        });
        let reason = if self.volume.meta.annotation(KEEP).is_some() && !is_needed {
            return Some(self.volume.forget(&format!("it is annotated {KEEP}")));
        } else if is_needed || (scene.is_paused && !scene.lets_go()) {
            return None;
        } else if let Some(pod) = self.unready_pod().filter(|_| scene.lets_go()) {
            let reason = format!("{pod} is not ready on its new volume, so this may be its only good one");
            let volume = self.volume.name();
            plan.warn("DiskLeft", format!("{volume} stays until you delete it: {reason}"));
            return Some(self.volume.forget(&reason));
        } else if scene.lets_go() {
            "volume-mover is leaving, and nothing else would ever do it"
        } else if until <= scene.now {
            "undoPeriod is over"
        } else {
            plan.requeue_at(until, scene.now);
            return None;
        };
        Some(self.volume.expire(&self.kept, reason))
    }
}
