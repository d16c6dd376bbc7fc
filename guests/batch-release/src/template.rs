//! What the module reads out of a set's pod template.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stateward_sdk::{Set, Value, names, view::Target};

pub struct Template(Value);

/// What a release changes, in a form that outlasts a restart stamp, a checksum or a longer list of peers.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// The images that the stable revision does not have.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    images: BTreeSet<String>,
    /// Of the template without its restart stamps.
    digest: String,
}

impl Template {
    pub fn of(set: &Set) -> Self {
        Self(set.json().pointer_mut("/spec/template").map(Value::take).map(without_blanks).unwrap_or_default())
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        self.0 != other.0
    }

    pub fn images(&self) -> BTreeSet<String> {
        let containers =
            ["containers", "initContainers"].into_iter().filter_map(|list| self.0["spec"][list].as_array());
        containers.flatten().filter_map(|container| container["image"].as_str().map(Into::into)).collect()
    }

    /// The ordinal after the highest pod of `set` that the template names, as a list of peers does.
    pub fn end_of_peers(&self, set: &Set) -> u32 {
        let text = self.0.to_string();
        let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
        words.filter_map(|word| names::pod_ordinal(word, set.name())).max().map_or(0, |last| last.saturating_add(1))
    }

    pub fn change_from(&self, stable_images: &BTreeSet<String>) -> Change {
        Change { images: &self.images() - stable_images, digest: self.digest() }
    }

    /// Whether it would still bring the pods the new images of `change`, or with no new image, all of it.
    pub fn still_makes(&self, change: &Change) -> bool {
        if change.images.is_empty() { self.digest() == change.digest } else { change.images.is_subset(&self.images()) }
    }

    fn digest(&self) -> String {
        let mut template = self.0.clone();
        if let Some(Value::Object(annotations)) = template.pointer_mut("/metadata/annotations") {
            annotations.retain(|key, _| !key.starts_with(names::PREFIX) && !key.ends_with("/restartedAt"));
        }
        let digest = Sha256::digest(without_blanks(template).to_string());
        format!("{:016x}", u64::from_be_bytes(digest.first_chunk().copied().unwrap_or_default()))
    }
}

/// To Kubernetes a null field is an absent one, and so is an empty map of annotations.
fn without_blanks(value: Value) -> Value {
    let is_blank = |key: &str, value: &Value| {
        value.is_null()
            || (key == "annotations" && value.as_object().is_some_and(stateward_sdk::serde_json::Map::is_empty))
    };
    match value {
        Value::Object(fields) => {
            let fields = fields.into_iter().filter(|(key, value)| !is_blank(key, value));
            fields.map(|(key, value)| (key, without_blanks(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_blanks).collect(),
        other => other,
    }
}
