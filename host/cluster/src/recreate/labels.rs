//! A set finds its pods and revisions by their labels, and Stateward its claims. So they get those of the new set.

use serde_json::{Value, json};
use stateward_contract::{Kind, Set, inventory::Entry, names, view::Labels};
use stateward_engine::group::Recreation;

use super::view;
use crate::{ApiError, Cluster, Place};

const REVISION: &str = "controller-revision-hash";

impl Cluster {
    pub(super) async fn relabel(&self, recreation: &Recreation, namespace: &str) -> Result<(), ApiError> {
        for (object, labels) in self.labels_to_write(recreation, namespace).await? {
            self.write_labels(&object, &labels).await?;
        }
        Ok(())
    }

    /// Once the set is deleted, a missing right or an admission policy would leave it so.
    pub(super) async fn try_relabelling(&self, recreation: &Recreation, namespace: &str) -> Result<(), ApiError> {
        let mut writes = self.labels_to_write(recreation, namespace).await?;
        writes.dedup_by(|(later, _), (first, _)| later.kind == first.kind);
        for (object, labels) in writes {
            self.api.dry_run().merge_patch(Place::of(&object), &json!({"metadata": {"labels": labels}})).await?;
        }
        Ok(())
    }

    /// Puts the pods of the revision `old` on the new set's, which differs only by the labels that they have got. Says
    /// whether the controller has seen that. Until then it would replace them.
    pub(super) async fn carry_pods_over(&self, old: &str, live: &Value, namespace: &str) -> Result<bool, ApiError> {
        let (set, mut updated) = (view(live), 0);
        for pod in self.selected(&Kind::core(names::POD), live, namespace).await? {
            let is_live = names::pod_ordinal(&pod.meta.name, &set.meta.name).is_some() && !pod.meta.is_terminating();
            let revision = pod.meta.label(REVISION).filter(|_| is_live);
            if revision == Some(old) {
                self.write_labels(&pod, &json!({REVISION: set.status.update_revision})).await?;
            }
            updated += u64::from(revision.is_some_and(|it| it == old || it == set.status.update_revision));
        }
        Ok(live["status"]["updatedReplicas"].as_u64().unwrap_or(0) >= updated)
    }

    async fn write_labels(&self, object: &Entry, labels: &Value) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"uid": object.meta.uid, "labels": labels}});
        self.remember(self.api.merge_patch(Place::of(object), &patch).await?);
        Ok(())
    }

    /// Each object with the merge patch for its labels. An old label stays, unless the new selector rules it out.
    async fn labels_to_write(&self, recreation: &Recreation, namespace: &str) -> Result<Vec<(Entry, Value)>, ApiError> {
        let (shape, old, new) = (recreation.shape(), view(&recreation.set), view(&recreation.result()));
        let mut writes = Vec::new();
        if let Some(labels) = &shape.pod_labels {
            let objects = self.dependents(&recreation.set, namespace).await?;
            writes.extend(objects.into_iter().filter_map(|object| with_patch(object, labels, Some(&new))));
        }
        if shape.selector.is_some() || !shape.claim_templates.is_empty() {
            // Kubernetes mounts a claim by its name alone, so one that an added template finds becomes the set's too.
            let is_its = |claim: &Entry| match old.ordinal_of_claim(&claim.meta.name) {
                Some(_) => claim.meta.has_labels(&old.spec.selector.match_labels),
                None => new.ordinal_of_claim(&claim.meta.name).is_some(),
            };
            let claims =
                self.list_mentioning(&Kind::core(names::CLAIM), namespace, &[format!("-{}-", old.meta.name)]).await?;
            let own = claims.iter().filter(|claim| is_its(claim));
            writes
                .extend(own.filter_map(|claim| with_patch(Entry::clone(claim), &new.spec.selector.match_labels, None)));
        }
        Ok(writes)
    }
}

/// None if the object has the labels already.
fn with_patch(object: Entry, labels: &Labels, selected_by: Option<&Set>) -> Option<(Entry, Value)> {
    let present = &object.meta.labels;
    let new = labels.iter().filter(|(key, value)| present.get(*key) != Some(value));
    let is_ruled_out =
        |key: &&String| !labels.contains_key(*key) && selected_by.is_some_and(|set| set.spec.selector.names(key));
    let gone = present.keys().filter(is_ruled_out).map(|key| (key, Value::Null));
    let patch: Value = new.map(|(key, value)| (key, json!(value))).chain(gone).collect();
    (patch != json!({})).then_some((object, patch))
}
