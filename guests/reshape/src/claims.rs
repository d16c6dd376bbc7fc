//! Kubernetes copies a claim template only into new claims. The existing ones get its changes here.

use stateward_sdk::{
    Action, Claim, Plan, Scene, Set, Value, json, listed, patch_between,
    view::{Labels, Target},
};

use crate::{
    History, templates,
    wish::{CLAIM_TEMPLATES, WANTED_TEMPLATES},
};

const ATTRIBUTES: &str = "volumeAttributesClassName";
/// The details of a plan have a limit of size.
const MOST_LISTED: usize = 100;

/// Only what the template changes is written, so a claim keeps whatever someone has given it alone.
/// Says whether there was any such change. It is made once, since a cluster may drop a field that it does not know.
pub fn follow(plan: &mut Plan, set: &Set, former: &Value) -> bool {
    if former.is_null() {
        return false;
    }
    // A claim that a lagging cache does not show would be missed for good.
    plan.confirm();
    let (live, before) = (set.json()["spec"][CLAIM_TEMPLATES].take(), plan.actions.len());
    for claim in set.claims.iter().filter(|claim| !claim.meta.is_terminating()) {
        let both = templates::find(former, &claim.template).zip(templates::find(&live, &claim.template));
        let Some((old, new)) = both else { continue };
        let mut patch = json!({});
        for (map, present) in [("labels", &claim.meta.labels), ("annotations", &claim.meta.annotations)] {
            for (key, value) in changes(&old["metadata"][map], &new["metadata"][map], present) {
                if key != Claim::CLASS_ANNOTATION && !(map == "labels" && set.spec.selector.names(&key)) {
                    patch["metadata"][map][key] = value;
                }
            }
        }
        // Kubernetes lets only a bound claim change its class of attributes, and none go back to having no class.
        let class =
            new["spec"][ATTRIBUTES].as_str().filter(|class| !class.is_empty() && old["spec"][ATTRIBUTES] != *class);
        if let Some(class) = class.filter(|class| claim.is_bound() && claim.spec.volume_attributes_class_name != *class)
        {
            patch["spec"][ATTRIBUTES] = class.into();
        }
        if patch != json!({}) {
            plan.act(Action::patch(claim, &patch, format!("follow claim template {}", claim.template)));
        }
    }
    plan.actions.len() > before
}

fn changes(old: &Value, new: &Value, present: &Labels) -> Vec<(String, Value)> {
    let or_empty = |map: &Value| if map.is_null() { json!({}) } else { map.clone() };
    let Value::Object(patch) = patch_between(&or_empty(old), &or_empty(new)) else { return Vec::new() };
    patch.into_iter().filter(|(key, value)| present.get(key).map(String::as_str) != value.as_str()).collect()
}

/// Lists the claims of the templates that this module has removed.
pub fn leftovers(plan: &mut Plan, scene: &Scene, set: &Set, history: &mut History) -> Option<String> {
    let is_left_by = |claim: &Claim, template: &str| {
        stateward_sdk::names::claim_ordinal(claim.name(), template, set.name()).is_some()
            && !claim.meta.is_terminating()
    };
    let is_going = set.meta.annotation(WANTED_TEMPLATES).is_some();
    history.removed.retain(|template| is_going || scene.other_claims.iter().any(|claim| is_left_by(claim, template)));
    let left = scene.other_claims.iter().filter(|claim| history.removed.iter().any(|it| is_left_by(claim, it)));
    let names: Vec<&str> = left.map(Target::name).collect();
    if names.is_empty() {
        return None;
    }
    plan.detail("leftoverClaims", json!({set.name(): names.iter().take(MOST_LISTED).collect::<Vec<_>>()}));
    Some(format!("the claims of a removed template are kept until you delete them: {}", listed(&names)))
}
