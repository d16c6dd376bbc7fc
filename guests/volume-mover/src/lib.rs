//! Gives a set's claims other volumes, by copying them, one pod at a time.
//!
//! ```text
//! gate ─▶ wish ─▶ offer ─promote─▶ record ─▶ course: measure ─▶ recreate ─▶ swap, for each pod ─▶ end
//!                                    ▲                                        │
//!               abort, restore ─▶ back                      copy (its pod and claims), kept (the volumes)
//! ```
//!
//! The set gets its new claim templates first. So whoever makes a deleted claim again, it fits the volume that is set
//! aside for it.

mod back;
mod copy;
mod course;
mod gate;
mod kept;
mod offer;
mod progress;
mod record;
mod settings;
mod storage;
mod swap;
#[cfg(test)]
mod tests;
mod wish;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stateward_sdk::{
    Action, Grant, Group, Hold, Holds, Kind, Module, Need, Phase, Plan, Pod, Quantity, Scene, Set, Verb, Verdict,
    Write,
    approval::Request,
    json,
    names::{self, MOVE, MOVING},
    resource::PAUSED,
    view::{Quota, Target, Volume},
};

use crate::{progress::Gauge, settings::Settings};

pub struct VolumeMover;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Memory {
    /// By set.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    requests: BTreeMap<String, Request>,
    /// The sizes that each `set/template` has had. Asking for an earlier one is what a rollback does.
    sizes: BTreeMap<String, Vec<Quantity>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gauge: Option<Gauge>,
}

/// What one plan is decided from.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    scene: &'a Scene,
    settings: &'a Settings,
    volumes: &'a [Volume],
}

/// What the plan still needs. Every other hold, copy and reservation is undone, so no refusal leaves a pod down.
#[derive(Default)]
pub struct InUse<'a> {
    /// The pod whose copy is to stay.
    copied: Option<&'a Pod>,
    /// Whether that pod is not to come back if it stops.
    is_held: bool,
}

impl Module for VolumeMover {
    const NAME: &str = "volume-mover";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const SUMMARY: &str = env!("CARGO_PKG_DESCRIPTION");
    const PLANS_WHILE_PAUSED: bool = true;

    type Settings = Settings;
    type Memory = Memory;

    fn grants() -> Vec<Grant> {
        let on_set =
            |verb| wish::ANNOTATIONS.into_iter().fold(Grant::new(verb, names::SET).annotation(MOVE), Grant::annotation);
        let kinds = [names::SET, names::POD, names::CLAIM, names::VOLUME, offer::CLASS, Quota::KIND];
        let mut grants = Vec::from(kinds.map(|kind| Grant::new(Verb::Read, kind)));
        grants.extend([Verb::Apply, Verb::Delete, Verb::Evict, Verb::Call].map(|verb| Grant::new(verb, names::POD)));
        grants.extend([Verb::Apply, Verb::Delete].map(|verb| Grant::new(verb, names::CLAIM)));
        grants.extend([
            on_set(Verb::Amend).field(wish::TEMPLATES),
            on_set(Verb::Patch),
            Grant::new(Verb::Recreate, names::SET).field(wish::TEMPLATES),
            Grant::new(Verb::Patch, names::POD).field("/metadata/finalizers").annotation(names::STOPPED),
            Grant::new(Verb::Patch, names::CLAIM).field("/metadata/labels").field("/metadata/annotations"),
            Grant::replace_volumes(),
        ]);
        grants
    }

    fn holds() -> Option<Holds> {
        // A size that comes with another class is for the new volumes, so this comes before the module that grows them.
        let holds = Holds::in_order(55).hold(Hold::annotation(MOVE));
        let held = |(field, key)| {
            Hold::field(&format!("{}/*/spec/{field}", wish::TEMPLATES)).wanted_in(key).author_in(wish::AUTHOR)
        };
        Some(wish::FIELDS.into_iter().map(held).fold(holds, Holds::hold))
    }

    fn needs(group: &Group, settings: &Settings) -> Result<Vec<Need>, String> {
        settings.check()?;
        let classes = Need::in_cluster(Kind::new("storage.k8s.io/v1", offer::CLASS));
        Ok(vec![Need::sets(group), Need::pods(), Need::claims(), Need::volumes(), classes, Quota::need()])
    }

    fn plan(scene: &Scene, settings: &Settings, memory: &mut Memory) -> Plan {
        let volumes = match scene.read(names::VOLUME) {
            Ok(volumes) => volumes,
            Err(cause) => return Plan::blocked(cause).holding(true),
        };
        let (situation, mut plan, mut in_use) =
            (Situation { scene, settings, volumes: &volumes }, Plan::default(), InUse::default());
        let sets = || scene.sets.iter().filter(|set| !set.meta.is_terminating());
        if scene.lets_go() {
            sets().for_each(|set| let_go(&mut plan, set));
        } else if scene.is_paused {
            plan.report(Phase::Waiting, PAUSED);
            in_use.copied =
                scene.all_pods().find(|pod| !pod.meta.is_terminating() && copy::pod_for(scene, pod).is_some());
        } else {
            offer::note_sizes(scene, memory);
            in_use = course::plan(&mut plan, situation, memory);
        }
        let mut undoing = swap::release_all_but(&in_use, scene);
        undoing.extend(copy::remove_all_but(in_use.copied, scene));
        undoing.extend(kept::tend(&mut plan, situation, &in_use));
        // They go first, where no other write can defer them. Only a record of why they happen goes before.
        let is_a_record =
            |action: &&Action| action.kind == scene.group.set_kind && action.operation.verb() == Verb::Patch;
        let records = plan.actions.iter().take_while(is_a_record).count();
        plan.actions.splice(records..records, undoing);
        plan.report_refusal(scene);
        if plan.message.contains("cannot create resource") {
            plan.message.push_str("; the operator's chart gives that right with rbac.moveVolumes: true");
        } else if plan.message.is_empty() {
            plan.message = "no volume is to be moved".into();
        }
        let holds = plan.holds
            || !plan.actions.is_empty()
            || sets().any(is_marked)
            || scene.all_pods().any(|pod| pod.meta.has_finalizer(MOVING));
        plan.holding(holds)
    }

    fn admit(write: &Write, scene: &Scene, _: &Settings, memory: &Memory) -> Verdict {
        match &write.current {
            Some(current) if scene.is_active() => {
                gate::admit(write, current, scene, memory).unwrap_or_else(Verdict::Deny)
            }
            _ => Verdict::Allow,
        }
    }
}

fn annotations() -> impl Iterator<Item = &'static str> {
    wish::ANNOTATIONS.into_iter().chain([MOVE])
}

fn is_marked(set: &Set) -> bool {
    annotations().any(|key| set.meta.annotation(key).is_some())
}

fn let_go(plan: &mut Plan, set: &Set) {
    if set.meta.annotation(MOVE).is_some() {
        plan.warn(
            "MoveDropped",
            format!("the move of {} ends, and each claim stays on the volume that it has", set.name()),
        );
    }
    if is_marked(set) {
        let annotations: stateward_sdk::Value = annotations().map(|key| (key, json!(null))).collect();
        plan.act(Action::patch(
            set,
            &json!({"metadata": {"annotations": annotations}}),
            "volume-mover no longer looks after it",
        ));
    }
}

stateward_sdk::export_module!(VolumeMover);
