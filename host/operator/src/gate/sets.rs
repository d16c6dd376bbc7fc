//! Writes to a set itself.

use std::time::Duration;

use serde_json::{Value, json};
use stateward_cluster::{GroupKey, Place, managers_after_own_write};
use stateward_contract::{
    holds,
    inventory::{Entry, Inventory},
};
use stateward_engine::{
    group::{self, GATE_LABEL, GROUP_LABEL, Recreation, StatefulGroup, UNTIL_COMPARED},
    history,
    pass::{Admitted, Pass, SetWrite, concerns_no_module, forbidden},
};

use super::{
    Gate, drift, dropped_count, manifest,
    review::{Review, Ruling},
    status::{waits_afterwards, wishes},
};
use crate::{read::admit_write, truth::Truth};

/// Inside the webhook's time-out.
const RECREATE_PATIENCE: Duration = Duration::from_secs(8);
const RECREATE_POLL: Duration = Duration::from_millis(50);

pub(super) fn label<'a>(set: &'a Value, key: &str) -> Option<&'a str> {
    set["metadata"]["labels"][key].as_str()
}

fn is_of(group: &StatefulGroup, review: &Review) -> bool {
    group.set_kind().api_group() == review.resource.group && group.all_sets().contains(&review.name)
}

impl Gate {
    pub(super) async fn review_set(&self, review: &Review) -> Result<Ruling, String> {
        let labelled = review.old_object.iter().chain([&review.object]).find_map(|set| label(set, GROUP_LABEL));
        let group = self.group_named(&review.namespace, labelled.unwrap_or_default()).await?;
        let Some(group) = group.filter(|group| is_of(group, review)) else { return Ok(Ruling::default()) };
        let partition = review.old_object.as_ref().and_then(|stored| stored.pointer(holds::PARTITION));
        let is_its_successor = |it: &Recreation| {
            it.set_name() == review.name && it.set["metadata"]["uid"] != review.object["metadata"]["uid"]
        };
        if !review.object["metadata"]["deletionTimestamp"].is_null()
            || partition.is_some_and(|it| *it == UNTIL_COMPARED)
            || group.status.recreation.as_ref().is_some_and(is_its_successor)
        {
            self.outlast_recreate(&group, &review.name).await?;
        }
        self.rule(group, review).await
    }

    /// A set that is made after its group, or made again over the pods of an earlier one.
    pub(super) async fn review_new_set(&self, review: &Review) -> Result<Ruling, String> {
        let mut groups = self.groups_naming(review);
        if groups.len() > 1 {
            groups.retain(|group| group.status.sets.iter().any(|set| set.name == review.name));
        }
        // Once the host has made the set again, the API server answers that it exists.
        if let Some(group) = groups.last() {
            self.outlast_recreate(group, &review.name).await?;
        }
        // Only the finalizer makes sure that the label is taken off again.
        match groups.pop().filter(|group| group.has_finalizer() && group.gates_new_sets()) {
            Some(group) => self.rule(group, review).await,
            None => Ok(Ruling::default()),
        }
    }

    /// To delete a set that a recreate has already deleted would change nothing, and the set would come back.
    pub(super) async fn review_deletion(&self, review: &Review) -> Result<Ruling, String> {
        for group in self.groups_naming(review).into_iter().filter(|_| label(&review.object, GATE_LABEL) != Some("off"))
        {
            self.outlast_recreate(&group, &review.name).await?;
        }
        Ok(Ruling::default())
    }

    pub(super) fn groups_naming(&self, review: &Review) -> Vec<StatefulGroup> {
        let keys = self.cache.groups_naming(&review.namespace, &review.name);
        let groups = keys.iter().filter_map(|key| StatefulGroup::parse(self.cache.group(key)?).ok());
        groups.filter(|group| is_of(group, review)).collect()
    }

    /// Once the old set is gone, the API server takes the write to the new one.
    pub(super) async fn outlast_recreate(&self, group: &StatefulGroup, set: &str) -> Result<(), String> {
        // The cache may not know of the recreate yet.
        self.cluster.read_again(&group.entry).await.ok();
        let is_recreating = || {
            let group =
                self.cache.group(&GroupKey::of(&group.entry)).and_then(|entry| StatefulGroup::parse(entry).ok());
            group.and_then(|group| group.status.recreation).is_some_and(|recreation| recreation.set_name() == set)
        };
        let outlast = async {
            if is_recreating() {
                tracing::info!(set, "a write waits for the recreate");
            }
            while is_recreating() {
                tokio::time::sleep(RECREATE_POLL).await;
            }
        };
        let waited = tokio::time::timeout(RECREATE_PATIENCE, outlast).await;
        waited.map_err(|_| format!("{set} is being recreated; try again in a moment"))
    }

    async fn rule(&self, group: StatefulGroup, review: &Review) -> Result<Ruling, String> {
        let mut object = review.object.clone();
        // `kubectl replace` would take the set out from behind the gate.
        json_patch::merge(&mut object, &json!({"metadata": {"labels": {GROUP_LABEL: group.meta.name}}}));
        if let Some(stored) = &review.old_object
            && stored["spec"] == object["spec"]
            && wishes(stored).eq(wishes(&object))
            && !waits_afterwards(review, stored)
            && concerns_no_module(group.clone(), &self.catalog, stored, &object)
        {
            return Ok(review.ruling(object, Vec::new()));
        }
        let kept_count = review.old_object.as_ref().and_then(|stored| dropped_count::keep(stored, &mut object));
        let (Admitted { amendments, mut warnings, .. }, has_news, pass) =
            self.admit(group.clone(), review, review.old_object.clone(), object.clone(), None).await?;
        json_patch::merge(&mut object, &amendments);
        if let Some(stored) = review.old_object.as_ref().filter(|_| !group.spec.dry_run) {
            let [old, new] = [stored, &object].map(|set| pass.facts_of(set.to_string()));
            json_patch::merge(&mut object, &self.stamps(review, &history::set_named(&review.name), &old, &new));
        }
        warnings.extend(kept_count);
        warnings.extend(review.old_object.iter().flat_map(|stored| forbidden::changes(stored, &object)));
        self.announce(&group, review, &object, has_news).await;
        Ok(review.ruling(object, warnings))
    }

    /// The cache of a standby may be a moment behind the label that the leader has just set.
    async fn group_named(&self, namespace: &str, name: &str) -> Result<Option<StatefulGroup>, String> {
        if let Some(entry) = self.cache.group(&GroupKey::new(namespace, name)) {
            return StatefulGroup::parse(entry).map(Some);
        }
        if name.is_empty() {
            return Ok(None);
        }
        let live = self.cluster.api.get(Place::object(&group::kind(), namespace, name)).await;
        live.map_err(|error| error.to_string())?.map(StatefulGroup::read).transpose()
    }

    /// Also says whether the group has work that its sets may not show yet, as when a deploy has just changed a ConfigMap.
    pub(super) async fn admit(
        &self,
        group: StatefulGroup,
        review: &Review,
        current: Option<Value>,
        proposed: Value,
        subresource: Option<&str>,
    ) -> Result<(Admitted, bool, Pass), String> {
        let way_past = |cause: String| format!("{cause} (to skip the gate, label the set {GATE_LABEL}=off)");
        // The cache may not show the set as the API server has it yet.
        let mut fresh = Inventory::default();
        if let Some(current) = &current {
            fresh.insert(Entry::new(current.clone(), "").map_err(way_past)?);
        }
        let (user, field_manager) = (review.user().into(), review.field_manager().into());
        let corrects_drift =
            current.as_ref().is_some_and(|current| drift::is_corrected(review.field_manager(), current, &proposed));
        let write = SetWrite {
            corrects_drift,
            manifest: manifest::of(review),
            current,
            proposed,
            subresource: subresource.map(String::from),
            user,
            field_manager,
            dry_run: review.dry_run,
        };
        let (verdict, pass) = admit_write(&self.cluster, &self.catalog, group, fresh, write)
            .await
            .map_err(|error| way_past(error.to_string()))?;
        let is_at_work = Truth::of(&pass.group).is_some_and(|truth| truth.is_reconciling());
        let has_news = is_at_work || pass.inputs() != pass.group.status.inputs;
        Ok((verdict.map_err(way_past)?, has_news, pass))
    }
}

/// Rule 7, in the same request: whoever owned a field that the host changes still owns it, so their next apply cannot
/// land between the host's write and its letting go.
pub(super) fn without_the_hosts_ownership(review: &Review) -> Ruling {
    let managers =
        review.old_object.as_ref().map(|stored| managers_after_own_write(stored, &review.object)).unwrap_or_default();
    let mut object = review.object.clone();
    json_patch::merge(&mut object, &json!({"metadata": {"managedFields": managers}}));
    review.ruling(object, Vec::new())
}
