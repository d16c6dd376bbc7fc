//! An action beside the object that it is about, and what it would do to that object.

use std::sync::Arc;

use serde_json::Value;
use stateward_contract::{
    Action, Group, Need, Operation, Set,
    inventory::{Entry, Inventory},
    names,
};

use super::Stops;

pub(super) const REQUEST: &str = "/spec/resources/requests/storage";

/// An action that the guard has no objection to.
#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    /// The object as the plan saw it. None only for an apply that creates it.
    pub seen: Option<Arc<Entry>>,
    pub standing: Standing,
    /// As the guard worked them out.
    pub stops: Stops,
    /// It is about a pod or a claim that only serves a copy, or it deletes a claim that gets another volume.
    pub serves_a_move: bool,
    /// Why another module's `admit` has it wait.
    pub objection: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Due,
    /// It would change nothing.
    Dropped,
    Deferred(String),
}

/// What a plan was made from.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub group: &'a Group,
    pub needs: &'a [Need],
    pub inventory: &'a Inventory,
}

impl Context<'_> {
    pub fn seen(&self, action: &Action) -> Option<&Arc<Entry>> {
        self.inventory.get(&action.kind, &self.group.namespace, &action.name)
    }
}

pub fn refusal(action: &Action, cause: &str) -> String {
    format!("refused to {}: {cause}", describe(action))
}

/// Such as `patch PersistentVolumeClaim data-db-0`.
pub fn describe(action: &Action) -> String {
    format!("{} {} {}", action.operation.verb().as_str(), action.kind.name, action.name)
}

/// The action with its reason, and with what is lost by it.
pub fn explain(action: &Action) -> String {
    let loss = action.irreversible.as_ref().map(|loss| format!("; this cannot be undone: {loss}"));
    format!("{}: {}{}", describe(action), action.reason, loss.unwrap_or_default())
}

/// The object as a patch would leave it.
pub fn patched(seen: &Entry, action: &Action) -> Value {
    let mut object = seen.json();
    json_patch::merge(&mut object, &action.body().unwrap_or_default());
    object
}

impl Step {
    /// Whether it needs the group's turn to disrupt.
    pub fn disrupts(&self) -> bool {
        // A module's word counts where the guard cannot see the effect. Nothing done to a claim stops a pod.
        let is_judged = self.removes_pod() || self.action.kind.is_core(names::CLAIM);
        !self.stops.ready.is_empty() || (self.action.disrupts && !is_judged)
    }

    /// Whether it must rest on the API server's objects, and not on a cache's.
    pub fn is_irreversible(&self) -> bool {
        let Action { operation, disrupts, irreversible, .. } = &self.action;
        let touches_a_volume = self.action.kind.is_core(names::VOLUME);
        let may_release_a_pod = self.seen.as_ref().is_some_and(|seen| seen.meta.has_finalizer(names::MOVING));
        self.stops.possible
            || self.stops.takes_back_a_revision
            || self.resizes()
            || may_release_a_pod
            || touches_a_volume
            || *operation == Operation::Delete
            || *disrupts
            || irreversible.is_some()
    }

    /// Whether it brings a new template to a pod that is down, and only along with that to pods that are ready.
    pub(super) fn mends_a_pod(&self) -> bool {
        let stays = |set: &Set| self.stops.down.iter().any(|pod| has_place_for(set, pod));
        self.stops.set.as_ref().is_some_and(stays)
    }

    /// Whether it gives a set one of the annotations by which modules record what they hold.
    pub fn takes_a_hold(&self) -> bool {
        let is_new = |key: &String| self.seen.as_ref().is_some_and(|seen| seen.meta.annotation(key).is_none());
        let mut keys = self.stops.set.iter().flat_map(|set| set.meta.annotations.keys());
        keys.any(|key| key.starts_with(names::PREFIX) && is_new(key))
    }

    pub fn is_call(&self) -> bool {
        matches!(self.action.operation, Operation::Call(_))
    }

    pub fn removes_pod(&self) -> bool {
        !self.serves_a_move
            && self.action.kind.is_core(names::POD)
            && matches!(self.action.operation, Operation::Evict | Operation::Delete)
    }

    pub fn resizes(&self) -> bool {
        let requests_storage = || self.action.body().is_some_and(|body| body.pointer(REQUEST).is_some());
        matches!(self.action.operation, Operation::Recreate(_))
            || (self.action.kind.is_core(names::CLAIM) && requests_storage())
    }
}

pub(super) fn has_place_for(set: &Set, pod: &str) -> bool {
    names::split_ordinal(pod).is_some_and(|(_, ordinal)| set.ordinals().contains(&ordinal))
}

pub fn changes_nothing(action: &Action, seen: &Entry) -> bool {
    match &action.operation {
        Operation::Patch(_) => without_empty_objects(patched(seen, action)) == without_empty_objects(seen.json()),
        // With no controller, the apply adopts it.
        Operation::Apply(_) => {
            seen.meta.controller().is_some() && action.body().is_some_and(|body| contains(&seen.json(), &body))
        }
        Operation::Delete | Operation::Evict => seen.meta.is_terminating(),
        Operation::Recreate(sizes) => {
            let is_present = |(template, size): &(String, String)| {
                seen.as_set().and_then(|set| set.claim_template(template)?.spec.request()) == size.parse().ok().as_ref()
            };
            let mut reshaped = seen.json();
            action.shape().unwrap_or_default().apply_to(&mut reshaped);
            sizes.iter().all(is_present) && reshaped == seen.json()
        }
        Operation::Call(_) => false,
    }
}

/// Removing an absent annotation leaves `annotations: {}` behind, which the API server does not store.
fn without_empty_objects(mut object: Value) -> Value {
    for parent in ["/metadata", "/spec/template/metadata"] {
        if let Some(Value::Object(metadata)) = object.pointer_mut(parent) {
            metadata.retain(|_, value| value.as_object().is_none_or(|map| !map.is_empty()));
        }
    }
    object
}

/// Whether every field of `part` stands in `whole`, which also has the API server's defaults.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| contains(&whole[key], value)),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(whole, part)| contains(whole, part))
        }
        _ => whole == part,
    }
}
