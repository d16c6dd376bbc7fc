//! What people have asked of a set or a group, in a form that two moments can be compared in.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use stateward_contract::{Group, Quantity, Set, names};

/// Values by what they are of, such as `replicas`.
pub type Facts = BTreeMap<String, String>;

pub const REPLICAS: &str = "replicas";
pub(super) const PAUSED: &str = "paused";
pub(super) const SIGNAL: &str = "signal.stateward.dev/";
/// Starts a value that only tells whether something has changed, since the thing itself is large or may hold a password.
pub(super) const DIGEST: char = '#';

pub(super) fn digest(value: &Value) -> String {
    let head = Sha256::digest(value.to_string()).first_chunk().copied().unwrap_or_default();
    format!("{DIGEST}{:08x}", u32::from_be_bytes(head))
}

/// A value that the gate holds back counts from when it was written, and the steps towards it do not count.
pub fn of_set(group: &Group, body: String) -> Facts {
    let Ok(set) = Set::parse(body) else { return Facts::new() };
    let mut object = set.json();
    for asked in group.asked(&set) {
        let Some(((parent, key), value)) = asked.field.rsplit_once('/').zip(asked.value) else { continue };
        if let Some(Value::Object(parent)) = object.pointer_mut(parent) {
            parent.insert(key.into(), value);
        }
    }
    let (mut spec, mut facts) = (object.get_mut("spec").map(Value::take).unwrap_or_default(), Facts::new());
    let mut note = |what: String, value: &Value| match value {
        Value::Null => {}
        Value::String(text) => drop(facts.insert(what, text.clone())),
        other => drop(facts.insert(what, other.to_string())),
    };
    let held_with_the_template = set.meta.annotation(names::WANTED_NEXT_REPLICAS).map(Value::from);
    note(REPLICAS.into(), held_with_the_template.as_ref().unwrap_or(&spec[REPLICAS]));
    for field in ["serviceName", "podManagementPolicy", "selector"] {
        note(field.into(), &spec[field]);
    }
    for template in spec["volumeClaimTemplates"].as_array().into_iter().flatten() {
        let (name, claim) = (template["metadata"]["name"].as_str().unwrap_or_default(), &template["spec"]);
        let size = claim["resources"]["requests"]["storage"].as_str();
        // The API server may write a size in another way than the manifest did.
        let size = size.and_then(|size| size.parse::<Quantity>().ok());
        note(format!("size of {name}"), &json!(size.map(|size| Quantity::from_bytes(size.bytes()).to_string())));
        note(format!("class of {name}"), &claim["storageClassName"]);
        note(format!("access modes of {name}"), &claim["accessModes"]);
    }
    let mut template = spec.get_mut("template").map(Value::take).unwrap_or_default();
    for list in ["/spec/initContainers", "/spec/containers"] {
        for container in template.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let image = container.get_mut("image").map(Value::take).unwrap_or_default();
            note(format!("image of {}", container["name"].as_str().unwrap_or_default()), &image);
        }
    }
    // A module's stamp is a restart that follows from another change.
    let annotations = template["metadata"]["annotations"].as_object().into_iter().flatten();
    let annotations: Vec<_> = annotations.filter(|(key, _)| !key.starts_with(names::PREFIX)).collect();
    note(
        "pod template".into(),
        &digest(&json!([annotations, template["metadata"]["labels"], template["spec"]])).into(),
    );
    facts
}

pub fn of_group(group: &Value) -> Facts {
    let mut spec = group["spec"].as_object().cloned().unwrap_or_default();
    let mut facts = Facts::from([(PAUSED.into(), (spec.remove(PAUSED) == Some(true.into())).to_string())]);
    let modules = spec.remove("modules").unwrap_or_default();
    let modules = modules.as_object().into_iter().flatten();
    facts.extend(modules.map(|(name, settings)| (format!("settings of {name}"), digest(settings))));
    facts.extend(spec.iter().map(|(field, value)| (field.clone(), digest(value))));
    let annotations = group["metadata"]["annotations"].as_object().into_iter().flatten();
    facts.extend(
        annotations.filter(|(key, _)| key.starts_with(SIGNAL)).map(|(key, token)| (key.clone(), digest(token))),
    );
    facts
}

/// What differs, with its old value and its new one.
pub fn between<'a>(old: &'a Facts, new: &'a Facts) -> Vec<(&'a str, Option<&'a str>, Option<&'a str>)> {
    let all = new.keys().chain(old.keys().filter(|what| !new.contains_key(*what)));
    let pair = |what: &'a String| (what.as_str(), old.get(what).map(String::as_str), new.get(what).map(String::as_str));
    all.map(pair).filter(|(_, old, new)| old != new).collect()
}
