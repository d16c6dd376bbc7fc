//! The old set's end. The host's finalizer keeps it until the record has its very last state.

use std::borrow::Borrow;

use serde_json::{Value, json};
use stateward_contract::{Kind, Set, inventory::Entry, names};
use stateward_engine::group::{Recreation, StatefulGroup};

use super::{Recreating, orphaning};
use crate::{
    ApiError, Cluster, Place, RECREATE_MANAGER, managers, read, scale_request::is_request_entry, write::preconditions,
};

const WHEN_DELETED: &str = "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted";
const FINALIZER: &str = "stateward.dev/recreate";
/// The garbage collector's, which it removes once the pods and revisions have no owner.
const ORPHAN: &str = "orphan";

impl Cluster {
    /// An admission policy that came after the set's last write would get to the pod template through the host's.
    pub(super) async fn check_that_a_write_changes_no_pod(&self, seen: &Entry, set: &Value) -> Result<(), ApiError> {
        let (place, mut patch) = (Place::of(seen), json!({"metadata": preconditions(seen)}));
        json_patch::merge(&mut patch, &json!({"metadata": {"finalizers": [FINALIZER]}}));
        let admitted = self.api.as_manager(RECREATE_MANAGER).dry_run().merge_patch(place, &patch).await?;
        if admitted["spec"]["template"] == set["spec"]["template"] {
            return Ok(());
        }
        let cause =
            "admission would change its pod template and restart its pods; deploy the set once to release that change";
        Err(ApiError { verb: "recreate", code: Some(400), ..ApiError::unreadable(place, cause.into()) })
    }

    pub(super) async fn retire(
        &self,
        group: &StatefulGroup,
        recreation: &Recreation,
        place: Place<'_>,
        live: Value,
    ) -> Result<Recreating, ApiError> {
        let set = read::entry(live.clone(), place)?;
        let as_written = as_others_wrote_it(&live, &recreation.set);
        let has_changed = !is_as_recorded(&as_written, &recreation.set);
        if set.meta.is_terminating() && recreation.deleting {
            return self.see_off(group, recreation, &set, has_changed.then_some(as_written)).await;
        } else if set.meta.is_terminating() || has_changed {
            // A missing set must not be taken for one that the host has deleted.
            if recreation.deleting {
                return Ok(Recreating::Record(Box::new(Recreation { deleting: false, ..recreation.clone() })));
            }
            let policy = as_written.pointer(WHEN_DELETED).filter(|policy| Some(*policy) != live.pointer(WHEN_DELETED));
            self.edit(&set, false, policy.and_then(Value::as_str)).await?;
            let cause =
                if set.meta.is_terminating() { "someone else deleted it" } else { "someone changed it meanwhile" };
            return Ok(Recreating::Abandoned(cause));
        }
        // Under Delete, the controller can add an owner reference that the orphaning misses, and the claim is collected.
        let retain = live.pointer(WHEN_DELETED).is_some_and(|policy| policy == "Delete").then_some("Retain");
        if self.edit(&set, true, retain).await? {
            return Ok(Recreating::Stepped);
        }
        if !set.as_set().is_some_and(Set::is_observed) {
            return Ok(Recreating::Waiting("waits for the controller to see that its claims are retained".into()));
        }
        // The controller skips the claims that have no pod, and does not come back to one that its cache was late on.
        let owner = std::slice::from_ref(&set.meta.uid);
        let claims = self.list_mentioning(&Kind::core(names::CLAIM), place.namespace, owner).await?;
        if self.free(&claims, &set).await? {
            return Ok(Recreating::Stepped);
        }
        self.guard_against_pruning(recreation, place.namespace, true).await?;
        if !recreation.deleting {
            return Ok(Recreating::Record(Box::new(Recreation { deleting: true, ..recreation.clone() })));
        }
        self.api.delete(place, &orphaning(&set)).await.map(|_| Recreating::Stepped)
    }

    /// `changed` is the set, if someone has written to it since the record was made.
    async fn see_off(
        &self,
        group: &StatefulGroup,
        recreation: &Recreation,
        set: &Entry,
        changed: Option<Value>,
    ) -> Result<Recreating, ApiError> {
        let record = |recreation| Ok(Recreating::Record(Box::new(recreation)));
        if set.meta.finalizers.iter().any(|name| name == ORPHAN) {
            return Ok(Recreating::Waiting(format!("waits for the finalizer {ORPHAN}")));
        }
        let dependents = self.dependents(&set.json(), &set.meta.namespace).await?;
        // If nothing at all is orphaned, someone's own deletion has come first and called the orphaning off.
        let takes_all_along = !dependents.is_empty() && dependents.iter().all(|object| is_owned(object, set));
        if set.meta.finalizers != [FINALIZER] || takes_all_along {
            return record(Recreation { deleting: false, ..recreation.clone() });
        } else if let Some(set) = changed {
            return record(Recreation { set, ..recreation.clone() });
        }
        // The garbage collector orphans only what its cache shows. It would delete a newer pod once the set has gone.
        self.free(&dependents, set).await?;
        // The controller leaves the pods of a deleted set alone, whatever their labels.
        self.relabel(recreation, &set.meta.namespace).await?;
        // Nothing comes between these two, since any request for the set finds none meanwhile.
        self.edit(set, false, None).await?;
        self.create_successor(group, recreation, Place::of(set)).await
    }

    /// Puts the finalizer on or takes it off, and may set `whenDeleted`. Says whether that took a write.
    async fn edit(&self, set: &Entry, has_finalizer: bool, when_deleted: Option<&str>) -> Result<bool, ApiError> {
        let others = set.meta.finalizers.iter().map(String::as_str).filter(|name| *name != FINALIZER);
        let finalizers: Vec<&str> = others.chain(has_finalizer.then_some(FINALIZER)).collect();
        if finalizers.len() == set.meta.finalizers.len() && when_deleted.is_none() {
            return Ok(false);
        }
        let mut patch = json!({"metadata": preconditions(set)});
        json_patch::merge(&mut patch, &json!({"metadata": {"finalizers": finalizers}}));
        if let Some(policy) = when_deleted {
            json_patch::merge(
                &mut patch,
                &json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy}}}),
            );
        }
        self.remember(self.api.as_manager(RECREATE_MANAGER).merge_patch(Place::of(set), &patch).await?);
        Ok(true)
    }

    /// Removes the set from these objects' owners, and says whether any had it.
    async fn free(&self, objects: &[impl Borrow<Entry>], set: &Entry) -> Result<bool, ApiError> {
        let owned: Vec<&Entry> = objects.iter().map(Borrow::borrow).filter(|object| is_owned(object, set)).collect();
        for object in &owned {
            let mut owners = object.json()["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
            owners.retain(|owner| owner["uid"] != set.meta.uid);
            self.patch(object, &json!({"metadata": {"ownerReferences": owners}})).await?;
        }
        Ok(!owned.is_empty())
    }
}

fn is_owned(object: &Entry, set: &Entry) -> bool {
    object.meta.owner_references.iter().any(|owner| owner.uid == set.meta.uid)
}

/// The live set, less what the recreate and the deletion have done to it.
fn as_others_wrote_it(live: &Value, recorded: &Value) -> Value {
    let mut set = live.clone();
    let finalizers = live["metadata"]["finalizers"].as_array().into_iter().flatten();
    let finalizers: Vec<_> = finalizers.filter(|name| *name != FINALIZER && *name != ORPHAN).collect();
    let metadata = json!({
        "finalizers": (!finalizers.is_empty()).then_some(finalizers),
        "deletionTimestamp": null,
        "deletionGracePeriodSeconds": null,
        "managedFields": managers::others_entries(live),
    });
    // The pods are on the recorded revision. If someone has changed the template, they are meant to leave it.
    let is_same_template = live["spec"]["template"] == recorded["spec"]["template"];
    let revision = is_same_template.then(|| &recorded["status"]["updateRevision"]);
    json_patch::merge(&mut set, &json!({"metadata": metadata, "status": {"updateRevision": revision}}));
    // Another write of the host's may have dropped its ownership meanwhile. Anyone else's change has an owner.
    let host_retains = recorded.pointer(WHEN_DELETED).is_some_and(|policy| policy == "Delete")
        && managers::owners(live, WHEN_DELETED).iter().all(|owner| *owner == RECREATE_MANAGER);
    if let Some(policy) = set.pointer_mut(WHEN_DELETED).filter(|_| host_retains) {
        *policy = "Delete".into();
    }
    set
}

/// Whether making the set from the record would lose nobody's change.
fn is_as_recorded(set: &Value, recorded: &Value) -> bool {
    let parts =
        ["/spec", "/metadata/labels", "/metadata/annotations", "/metadata/ownerReferences", "/metadata/finalizers"];
    let request = |set| managers::entries(set).iter().find(|entry| is_request_entry(entry));
    parts.iter().all(|part| set.pointer(part) == recorded.pointer(part)) && request(set) == request(recorded)
}
