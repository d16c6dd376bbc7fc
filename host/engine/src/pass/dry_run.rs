//! The gate for a group that was switched to dry run. No plan is carried out, so a new hold would never end.
//!
//! A repeated write must still be held, or applying the same manifest again would release what was held before. The two
//! are told apart by the value that a module records on the set. A hold with no record, such as that of a checksum, cannot
//! be told from an earlier one, and so goes on.

use serde_json::{Value, json};
use stateward_contract::{
    Group, Hold, Holds, Set,
    holds::{Asked, PARTITION},
    names,
};

use super::{Assignment, Pass};

/// A write, as one module gets it.
pub(super) struct Write<'a> {
    pub before: Option<&'a Value>,
    pub proposed: &'a Value,
}

impl Write<'_> {
    /// The patch to use for a module's `amendment`, and a warning in place of the module's, which promise action.
    pub fn without_new_holds(&self, module: &Assignment, holds: &Holds, amendment: Value) -> (Value, Option<String>) {
        let (name, group) = (&module.name, &module.group);
        let mut amended = self.proposed.clone();
        json_patch::merge(&mut amended, &amendment);
        let earlier = self.before.map(|before| asked(group, before)).unwrap_or_default();
        let has_new_template = self.before.is_none_or(|it| it["spec"]["template"] != self.proposed["spec"]["template"]);
        let is_new = |now: &Asked| {
            let is_repeat = earlier.iter().any(|earlier| (&earlier.field, &earlier.value) == (&now.field, &now.value));
            let is_amended = amended.pointer(&now.field) != self.proposed.pointer(&now.field);
            // What a partition holds back is the template.
            (is_amended && !is_repeat) || (now.field == PARTITION && has_new_template)
        };
        let mut recorded = asked(group, &amended);
        recorded.retain(|now| holds.fields.iter().any(|hold| covers(hold, &now.field)));
        if let Some(new) = recorded.iter().find(|now| is_new(now)) {
            let warning = format!("dry run: {name} would hold {}, but the write goes through", dotted(&new.field));
            return (letting_go(holds, new), Some(warning));
        }
        let holds_without_a_record = recorded.is_empty() && amended["spec"] != self.proposed["spec"];
        let warning = format!("dry run: {name} keeps a field as it was, since it may have held that field before");
        (amendment, holds_without_a_record.then_some(warning))
    }
}

/// Removes the record of a hold. No manifest need have a partition, so the host puts the recorded one back itself.
fn letting_go(holds: &Holds, asked: &Asked) -> Value {
    let shared = [Hold::replicas(), Hold::sizes(), Hold::partition()];
    let mut patch = json!({"metadata": {"annotations": {}}});
    for hold in holds.fields.iter().chain(&shared).filter(|hold| covers(hold, &asked.field)).map(|hold| json!(hold)) {
        for key in ["wanted-in", "original-in", "author-in"].iter().filter_map(|part| hold[part].as_str()) {
            patch["metadata"]["annotations"][key] = Value::Null;
        }
    }
    if asked.field == PARTITION {
        patch["metadata"]["annotations"][names::KEPT_REVISION] = Value::Null;
        patch["spec"] = json!({"updateStrategy": {"rollingUpdate": {"partition": asked.value}}});
    }
    patch
}

fn covers(hold: &Hold, field: &str) -> bool {
    field.starts_with(hold.field.split_once("/*").map_or(hold.field.as_str(), |(list, _)| list))
}

fn asked(group: &Group, set: &Value) -> Vec<Asked> {
    Set::parse(set.to_string()).map(|set| group.asked(&set)).unwrap_or_default()
}

fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}

impl Pass {
    /// One line for each field of the group's sets that is not as it was written.
    pub fn still_held(&self) -> Vec<String> {
        self.own_sets().iter().filter_map(|name| self.set(name)).flat_map(|set| self.held_on(&set.json())).collect()
    }

    pub(super) fn warning_of_earlier_holds(&self, set: &Value) -> Option<String> {
        let (held, group) = (self.held_on(set), &self.group.meta.name);
        (!held.is_empty()).then(|| {
            let held = held.join("; ");
            format!("dry run: still held from before: {held}; turn dryRun off, or run `stateward detach {group}`")
        })
    }

    fn held_on(&self, set: &Value) -> Vec<String> {
        let Some(module) = self.assignments.first() else { return Vec::new() };
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let line = |Asked { field, value, .. }| {
            let live = set.pointer(&field).filter(|live| Some(*live) != value.as_ref())?;
            let wanted = value.map(|value| format!(" and not {}", plain(&value))).unwrap_or_default();
            Some(format!("{} has {} at {}{wanted}", plain(&set["metadata"]["name"]), dotted(&field), plain(live)))
        };
        asked(&module.group, set).into_iter().filter_map(line).collect()
    }
}
