//! Masking a snapshot so that its plans stay the same.
//!
//! Modules remember digests of values, and would take a masked value for a changed one. The host does not know how they
//! digest. So it has each module meet the real objects and the masked ones as if for the first time. Where the two
//! records differ is a digest, and the stored one is replaced by its masked twin.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use stateward_contract::{
    Time,
    inventory::{Entry, Inventory},
    names,
};
use stateward_engine::{
    group::StatefulGroup,
    guard,
    pass::{Decision, History, Pass},
};
use stateward_runtime::Catalog;

use super::mask::{Mask, each_text, pieces};

const SHORTEST_DIGEST: usize = 6;

/// `objects` start with the group. Also gives the modules whose plans change even so.
pub fn masked(objects: &[Value], catalog: &Catalog, now: Time) -> Result<(Vec<Value>, Vec<String>)> {
    let group = objects.first().cloned().unwrap_or_default();
    let real = decide(&forgotten(objects), catalog, now)?;
    let sets = serde_json::from_value(group["spec"]["statefulSets"].clone()).unwrap_or_default();
    let mut mask = Mask::new(sets);
    // The keys of a file are named in the modules' settings and memory. The settings' own values are masked first.
    let mut spec = group["spec"].clone();
    mask.object(&mut spec);
    mask.publish(&spec.to_string());
    real.iter().filter_map(|decision| decision.plan.memory.as_ref()).for_each(|memory| mask.publish(memory));
    for object in objects {
        mask.publish(&json!([object["metadata"]["namespace"], object["metadata"]["name"]]).to_string());
    }

    let mut masked = objects.to_vec();
    masked.iter_mut().for_each(|object| mask.object(object));
    let mut twins = BTreeMap::new();
    for (real, twin) in real.iter().zip(&decide(&forgotten(&masked), catalog, now)?) {
        pair(&records(real), &records(twin), &mut twins);
    }
    let translate = |text: &str| -> String {
        pieces(text).into_iter().map(|piece| twins.get(piece).map_or(piece, String::as_str)).collect()
    };
    for object in &mut masked {
        let modules = object.pointer_mut("/status/modules").and_then(Value::as_object_mut).into_iter().flatten();
        modules.filter_map(|(_, module)| module.get_mut("memory")).for_each(|memory| each_text(memory, &translate));
        let annotations = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        let own = annotations.into_iter().flatten().filter(|(key, _)| key.starts_with(names::PREFIX));
        own.for_each(|(_, value)| each_text(value, &translate));
    }

    let outline = |decision: &Decision| {
        (decision.plan.phase, decision.plan.actions.iter().map(guard::describe).collect::<Vec<_>>())
    };
    let plans = decide(objects, catalog, now)?.into_iter().zip(decide(&masked, catalog, now)?);
    let affected = plans.filter(|(real, twin)| outline(real) != outline(twin)).map(|(real, _)| real.name).collect();
    Ok((masked, affected))
}

/// The objects with nothing that a module has recorded, and nothing that keeps it from planning.
fn forgotten(objects: &[Value]) -> Vec<Value> {
    let mut objects = objects.to_vec();
    for annotations in objects.iter_mut().filter_map(|it| it.pointer_mut("/metadata/annotations")?.as_object_mut()) {
        annotations.retain(|key, _| !key.starts_with(names::PREFIX));
    }
    if let Some(group) = objects.first_mut() {
        json_patch::merge(group, &json!({"spec": {"paused": null}, "status": {"modules": null, "recreation": null}}));
    }
    objects
}

fn decide(objects: &[Value], catalog: &Catalog, now: Time) -> Result<Vec<Decision>> {
    let group = StatefulGroup::read(objects.first().cloned().unwrap_or_default()).map_err(|error| anyhow!(error))?;
    let mut inventory = Inventory::default();
    for object in objects {
        inventory.insert(Entry::new(object.clone(), &group.meta.namespace).map_err(|error| anyhow!(error))?);
    }
    Ok(Pass::survey(group, inventory, catalog).decide(now, &History::default()).decisions)
}

/// What a plan would store, in its memory and in annotations.
fn records(Decision { plan, .. }: &Decision) -> Value {
    let memory = plan.memory.as_deref().and_then(|memory| serde_json::from_str::<Value>(memory).ok());
    let annotations =
        plan.actions.iter().filter_map(|it| Some((&it.id, it.body()?["metadata"]["annotations"].clone())));
    json!([memory, annotations.collect::<Value>()])
}

fn pair(real: &Value, twin: &Value, twins: &mut BTreeMap<String, String>) {
    match (real, twin) {
        (Value::Object(fields), _) => fields.iter().for_each(|(key, real)| pair(real, &twin[key], twins)),
        (Value::Array(real), Value::Array(twin)) => real.iter().zip(twin).for_each(|(a, b)| pair(a, b, twins)),
        (Value::String(real), Value::String(twin)) => {
            let words = pieces(real).into_iter().zip(pieces(twin));
            let digests = words.filter(|(real, twin)| real != twin && real.len() >= SHORTEST_DIGEST);
            twins.extend(digests.map(|(real, twin)| (real.into(), twin.into())));
        }
        _ => {}
    }
}
