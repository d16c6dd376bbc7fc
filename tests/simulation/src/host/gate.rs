//! The webhook for a user's write to a set.

use std::sync::Arc;

use serde_json::{Value, json};
use stateward_campaign::Object;
use stateward_contract::{inventory::Entry, names::POD};
use stateward_engine::group::GROUP_LABEL;
use stateward_engine::pass::{Pass, SetWrite};

use super::{Cache, Host, pass::group_in};
use crate::cluster::Store;

impl Host {
    /// The set as it is to be stored, or a denial.
    pub fn admit(
        &self,
        store: &Store,
        current: Option<&Value>,
        mut set: Value,
        subresource: Option<&str>,
    ) -> Result<Value, String> {
        let mut inventory = self.cache.inventory(store);
        let Some(group) = group_in(&inventory) else { return Ok(set) };
        let recreated = &store.now.group("db")["status"]["recreation"]["set"];
        if recreated.name() == set.name() && recreated.uid() != set.uid() {
            return Err("it is being recreated".into());
        } else if current.is_none() && !(group.has_finalizer() && group.gates_new_sets()) {
            return Ok(set);
        }
        json_patch::merge(&mut set, &json!({"metadata": {"labels": {GROUP_LABEL: "db"}}}));
        inventory.extend(current.map(|current| Entry::new(current.clone(), "")).transpose()?);
        let (current, subresource, user) = (current.cloned(), subresource.map(String::from), String::from("test"));
        let write = SetWrite {
            current,
            proposed: set.clone(),
            subresource,
            field_manager: user.clone(),
            user,
            ..SetWrite::default()
        };
        if write.needs_present_pods() {
            let (live, is_pod) = (Cache::listed(store, 0).inventory(store), |it: &&Arc<Entry>| it.kind.is_core(POD));
            let others = inventory.entries().filter(|it| !is_pod(it));
            inventory = others.chain(live.entries().filter(is_pod)).cloned().collect();
        }
        let admitted = Pass::survey(group, inventory, &self.catalog()).admit(&write, store.time)?;
        json_patch::merge(&mut set, &admitted.amendments);
        Ok(set)
    }
}
