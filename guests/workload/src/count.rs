//! The count of a set whose settings give none.

use stateward_sdk::{Scene, Set, Value, names};

use crate::settings::SetSettings;

const FIELD_MANAGER: &str = "stateward/workload";

/// A set that is made again must cover what it left behind, or those claims would count as left over.
pub fn of_new_set(scene: &Scene, name: &str, own: &SetSettings) -> u32 {
    let missing = scene.missing_sets.iter().filter(|set| set.name == name);
    let ordinals = missing
        .flat_map(|set| set.pods.iter().map(|pod| pod.ordinal).chain(set.claims.iter().map(|claim| claim.ordinal)));
    let templates = own.spec.get("volumeClaimTemplates").and_then(Value::as_array).into_iter().flatten();
    let of_an_earlier_group =
        templates.filter_map(|template| template["metadata"]["name"].as_str()).flat_map(|template| {
            scene.other_claims.iter().filter_map(move |claim| names::claim_ordinal(&claim.meta.name, template, name))
        });
    ordinals.chain(of_an_earlier_group).max().unwrap_or(0).saturating_sub(own.first_ordinal()).saturating_add(1)
}

/// To apply the present count would withdraw this module's own wish, and strand the claims that it was to cover.
pub fn of_live_set(set: &Set) -> u32 {
    let is_own = set.meta.annotation(names::WANTED_REPLICAS_BY) == Some(FIELD_MANAGER);
    set.wanted_replicas().filter(|_| is_own).unwrap_or(0).max(set.replicas())
}
