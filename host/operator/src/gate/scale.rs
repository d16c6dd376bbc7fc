//! Writes to a set's `/scale`. A Scale can carry only a count, so for any other amendment the count is held and the
//! request is stored with it. See [`ScaleRequest`].

use serde_json::{Value, json};
use stateward_cluster::{Place, ScaleRequest, without_requests};
use stateward_engine::{
    group::{GATE_LABEL, GROUP_LABEL},
    pass::Admitted,
};

use super::{
    Gate,
    review::{Review, Ruling},
    sets::label,
};

impl Gate {
    pub(super) async fn review_scale(&self, review: &Review) -> Result<Ruling, String> {
        let groups = self.groups_naming(review);
        // A Scale leaves out a count of zero. One that is negative is the API server's to refuse.
        let asked = review.object["spec"].get("replicas").map_or(Some(0), Value::as_u64);
        let (Some(first), Some(asked), Some(stored)) = (groups.first(), asked, &review.old_object) else {
            return Ok(Ruling::default());
        };
        let live = self.cluster.api.get(Place::object(&first.set_kind(), &review.namespace, &review.name)).await;
        let set = live.map_err(|error| error.to_string())?;
        if set.as_ref().is_none_or(|set| !set["metadata"]["deletionTimestamp"].is_null()) {
            self.outlast_recreate(first, &review.name).await?;
        }
        let set = set.filter(|set| label(set, GATE_LABEL) != Some("off"));
        let labelled = set.as_ref().and_then(|set| label(set, GROUP_LABEL));
        let (Some(group), Some(set)) = (groups.iter().find(|group| labelled == Some(&group.meta.name)), &set) else {
            return Ok(Ruling::default());
        };
        let proposed = merged(set, &json!({"spec": {"replicas": asked}}));
        let (Admitted { amendments, warnings, .. }, ..) =
            self.admit(group.clone(), review, Some(set.clone()), proposed.clone(), Some("scale")).await?;
        let admitted = merged(&proposed, &amendments);
        let has_earlier_request =
            without_requests(stored).len() < stored["metadata"]["managedFields"].as_array().map_or(0, Vec::len);
        if admitted == proposed && !has_earlier_request {
            return Ok(Ruling { object: None, warnings });
        }
        // A scale that is held back changes nothing yet, so it must not take the field from whoever manages it.
        let stamp = self.stamp_of_scale(review, asked);
        let request = ScaleRequest { replicas: asked, by: review.field_manager().into(), stamp };
        let has_effect = admitted != *set || has_earlier_request;
        let managers = if has_effect { request.added_to(stored) } else { without_requests(stored) };
        let held = json!({"spec": {"replicas": stored["spec"]["replicas"]}, "metadata": {"managedFields": managers}});
        Ok(review.ruling(merged(&review.object, &held), warnings))
    }
}

fn merged(object: &Value, patch: &Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(&mut object, patch);
    object
}
