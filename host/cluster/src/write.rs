//! A plan's writes. Each carries the UID and resourceVersion that the plan saw.

use std::sync::Arc;

use serde_json::{Value, json};
use stateward_contract::{
    Action, Group, Kind, Lifecycle,
    inventory::{Entry, Inventory},
    names,
};
use stateward_engine::{
    group::{self, GROUP_LABEL, StatefulGroup},
    guard,
    history::stamp::CHANGED_BY,
};

use super::{APPLY_MANAGER, ApiError, Cluster, Place, Refusal, ScaleRequest, read};

pub(super) fn preconditions(seen: &Entry) -> Value {
    json!({"uid": seen.meta.uid, "resourceVersion": seen.meta.resource_version})
}

impl Cluster {
    pub async fn patch(&self, seen: &Entry, patch: &Value) -> Result<(), ApiError> {
        let mut patch = patch.clone();
        // A merge here would drop the nulls that remove fields.
        if let Some(patch) = patch.as_object_mut() {
            json_patch::merge(patch.entry("metadata").or_insert(json!({})), &preconditions(seen));
        }
        self.patch_unchecked(seen, &patch).await
    }

    /// Puts a set behind the gate of this group, or with `None` takes it out.
    pub async fn label(&self, set: &Entry, group: Option<&str>) -> Result<(), ApiError> {
        let mut metadata = json!({"uid": set.meta.uid, "labels": {GROUP_LABEL: group}});
        if group.is_none() && set.meta.annotation(CHANGED_BY).is_some() {
            metadata["annotations"] = json!({CHANGED_BY: null});
        }
        self.patch_unchecked(set, &json!({"metadata": metadata})).await
    }

    async fn patch_unchecked(&self, seen: &Entry, patch: &Value) -> Result<(), ApiError> {
        let written = self.api.merge_patch(Place::of(seen), patch).await?;
        // The write stands even if this fails, and the next pass tries again.
        self.remember_and_disown(&written).await.ok();
        Ok(())
    }

    /// Creates or updates an object that the group owns.
    pub async fn apply(&self, group: &Group, action: &Action, seen: Option<&Entry>) -> Result<(), ApiError> {
        let place = Place::object(&action.kind, &group.namespace, &action.name);
        if !self.api.is_namespaced(&action.kind).await? {
            return Err(ApiError {
                verb: "apply",
                code: Some(400),
                ..ApiError::unreadable(place, "a group owns nothing outside its namespace".into())
            });
        }
        let owner = group::as_owner(&group.name, &group.uid);
        // A create ignores the version, and no object that exists has this one: so it is created, or it conflicts.
        let mut metadata = seen.map_or_else(|| json!({"resourceVersion": "1"}), preconditions);
        json_patch::merge(
            &mut metadata,
            &json!({"name": action.name, "namespace": group.namespace, "ownerReferences": [owner]}),
        );
        // On a set, the label turns the gate on.
        if action.kind != group.set_kind {
            json_patch::merge(&mut metadata, &json!({"labels": {GROUP_LABEL: group.name}}));
        }
        let mut object = action.body().unwrap_or_default();
        json_patch::merge(
            &mut object,
            &json!({"apiVersion": action.kind.api_version, "kind": action.kind.name, "metadata": metadata}),
        );
        self.remember(self.api.as_manager(APPLY_MANAGER).apply(place, &object).await?);
        Ok(())
    }

    /// A budget can refuse the eviction of a pod that `is_down`. That pod serves nobody, so it is deleted instead, and the
    /// preconditions make sure that it is still down.
    pub async fn evict(&self, pod: &Entry, is_down: bool) -> Result<(), ApiError> {
        let metadata = json!({"name": pod.meta.name, "namespace": pod.meta.namespace});
        let options = json!({"preconditions": preconditions(pod)});
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
        match self.api.create(Place::of(pod).subresource("eviction"), &eviction).await {
            Err(error) if is_down && error.refusal == Some(Refusal::Budget) => {
                drop(self.api.delete(Place::of(pod), &options).await?);
            }
            evicted => drop(evicted?),
        }
        self.read_again(pod).await.map(drop)
    }

    /// Gives the reason if the object is a claim that turns out to be wanted after all.
    pub async fn delete(&self, group: &Group, seen: &Entry) -> Result<Option<String>, ApiError> {
        if seen.kind.is_core(names::CLAIM)
            && !seen.is_a_copy_for(group)
            && let Some(reason) = self.live_reason_to_keep(group, seen).await?
        {
            return Ok(Some(reason));
        }
        let options = json!({"preconditions": preconditions(seen), "propagationPolicy": "Background"});
        self.api.delete(Place::of(seen), &options).await?;
        self.read_again(seen).await.map(|_| None)
    }

    /// A scale-up can land between the pass's confirmation and this delete, which may be one of many. Looking once more,
    /// and at the sets last, keeps that window short. It also finds a pod of another workload that mounts the claim.
    async fn live_reason_to_keep(&self, group: &Group, claim: &Entry) -> Result<Option<String>, ApiError> {
        let (group_kind, namespace) = (group::kind(), &group.namespace);
        let place = Place::object(&group_kind, namespace, &group.name);
        let live = self.api.get(place).await?.map(|live| read::entry(live, place)).transpose()?;
        let live = live.and_then(|live| StatefulGroup::parse(live).ok());
        let Some(live) = live.filter(|live| live.meta.uid == group.uid && live.meta.generation == group.generation)
        else {
            return Ok(Some(format!("group {} has changed since the plan", group.name)));
        };
        if live.status.recreation.is_some() || (group.lifecycle == Lifecycle::Deleting && live.is_orphaning()) {
            return Ok(Some(format!("group {} is recreating a set, or orphaning what it has", group.name)));
        }
        let mut inventory = Inventory::default();
        let stem = names::split_ordinal(&claim.meta.name).map_or("", |(stem, _)| stem);
        let sets: Vec<_> = names::template_and_set_readings(stem).map(|(_, set)| json!(set).to_string()).collect();
        let mut lists = vec![
            (Kind::core(names::POD), vec![claim.meta.name.clone()]),
            (Kind::new("apps/v1", names::SET), sets.clone()),
            (group.set_kind.clone(), sets),
        ];
        lists.dedup();
        for (kind, words) in &lists {
            inventory.extend(self.list_mentioning(kind, namespace, words).await?);
        }
        let is_held_for_it =
            |pod: &Arc<Entry>| pod.meta.has_finalizer(names::MOVING) && pod.mounted_claims().contains(&claim.meta.name);
        if inventory.entries().any(is_held_for_it) {
            let (volumes, kept) = (Kind::core(names::VOLUME), format!("{GROUP_LABEL}={}", group.name));
            for volume in self.api.list(Place::all(&volumes, ""), &kept).await? {
                inventory.insert(read::entry(volume, Place::all(&volumes, ""))?);
            }
        }
        let is_asked = |set: &&Arc<Entry>| set.belongs_to(group) && ScaleRequest::on(set).is_some();
        let asked = inventory.entries().find(is_asked).map(|set| format!("{} has just been scaled", set.meta.name));
        Ok(asked.or_else(|| guard::reason_to_keep(claim, group, &inventory)))
    }
}
