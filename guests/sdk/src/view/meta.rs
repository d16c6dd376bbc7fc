use std::collections::BTreeMap;

use crate::{
    Time,
    decode::fill::{Fill, Slot, Word, fields},
    names,
};

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: u64,
    pub labels: Labels,
    pub annotations: Labels,
    pub owner_references: Vec<Owner>,
    pub finalizers: Vec<String>,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
}

fields!(Meta {
    "name": name,
    "namespace": namespace,
    "uid": uid,
    "resourceVersion": resource_version,
    "generation": generation,
    "labels": labels,
    "annotations": annotations,
    "ownerReferences": owner_references,
    "finalizers": finalizers,
    "creationTimestamp": creation_timestamp,
    "deletionTimestamp": deletion_timestamp,
});

impl Meta {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub(crate) fn is_owned_by_group(&self, uid: &str) -> bool {
        self.controller().is_some_and(|owner| owner.kind == names::GROUP && owner.uid == uid)
    }

    pub fn has_labels(&self, labels: &Labels) -> bool {
        labels.iter().all(|(key, value)| self.label(key) == Some(value))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

fields!(Owner { "kind": kind, "name": name, "uid": uid, "controller": controller });

#[derive(Clone, Debug, Default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub message: String,
    pub last_transition_time: Option<Time>,
}

fields!(Condition { "type": r#type, "status": status, "message": message, "lastTransitionTime": last_transition_time });

impl Condition {
    pub(super) fn find_true<'a>(conditions: &'a [Self], r#type: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.r#type == r#type && condition.status == "True")
    }
}

/// A Kubernetes label selector.
#[derive(Clone, Debug, Default, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(!default)]
pub struct Selector {
    #[serde(default)]
    pub match_labels: Labels,
    #[serde(default)]
    pub match_expressions: Vec<Requirement>,
}

fields!(Selector, strict [] { "matchLabels": match_labels, "matchExpressions": match_expressions });

#[derive(Clone, Debug, Default, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

fields!(Requirement, strict ["key", "operator"] { "key": key, "operator": operator, "values": values });

#[derive(Clone, Copy, Debug, Default, schemars::JsonSchema)]
enum Operator {
    #[default]
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Word for Operator {
    fn expected(&self) -> &'static str {
        "one of `In`, `NotIn`, `Exists`, `DoesNotExist`"
    }

    fn read(&mut self, word: &str) -> Result<(), String> {
        *self = match word {
            "In" => Self::In,
            "NotIn" => Self::NotIn,
            "Exists" => Self::Exists,
            "DoesNotExist" => Self::DoesNotExist,
            _ => return Err(format!("unknown variant `{word}`, expected {}", self.expected())),
        };
        Ok(())
    }
}

impl Fill for Operator {
    fn slot(&mut self) -> Slot<'_> {
        Slot::Word(self)
    }
}

impl Selector {
    pub fn matches(&self, meta: &Meta) -> bool {
        meta.has_labels(&self.match_labels)
            && self.match_expressions.iter().all(|requirement| {
                let value = meta.labels.get(&requirement.key);
                let listed = value.is_some_and(|value| requirement.values.contains(value));
                match requirement.operator {
                    Operator::In => listed,
                    Operator::NotIn => !listed,
                    Operator::Exists => value.is_some(),
                    Operator::DoesNotExist => value.is_none(),
                }
            })
    }
}
