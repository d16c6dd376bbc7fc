//! The gate: a write to one of the group's sets passes through the modules' `admit`.

use serde_json::{Value, json};
use stateward_contract::{
    Action, Lifecycle, Operation, Time, Verb, Verdict, combine_patches, extensions, grants, inventory::Entry,
    manifest::stands_in, names, types::Admission,
};

use super::{Assignment, Pass, dry_run, strategy};
use crate::{
    Modules,
    group::{Phase, StatefulGroup},
    guard::{self, Step},
    profile,
};

/// The user that `admit` is told of for a module's write.
const HOST_USER: &str = "system:stateward";

#[derive(Clone, Debug, Default)]
pub struct SetWrite {
    /// None when the write creates the set.
    pub current: Option<Value>,
    pub proposed: Value,
    pub subresource: Option<String>,
    pub user: String,
    pub field_manager: String,
    pub dry_run: bool,
    /// The write repairs a few fields, and says nothing of the others.
    pub corrects_drift: bool,
    /// What an apply was given.
    pub manifest: Option<Value>,
}

impl SetWrite {
    /// In a release, the partition that the write is given depends on pods that are being replaced just then.
    pub fn needs_present_pods(&self) -> bool {
        self.current.as_ref().is_some_and(|set| {
            set["status"]["currentRevision"] != set["status"]["updateRevision"] && set["spec"] != self.proposed["spec"]
        })
    }

    fn extensions(&self) -> Vec<(String, String)> {
        let manifest = self.manifest.as_ref().map(|manifest| (names::MANIFEST.into(), manifest.to_string()));
        extensions::flag(names::CORRECTS_DRIFT, self.corrects_drift).into_iter().chain(manifest).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Admitted {
    /// All amendments, as one merge patch to the proposed set.
    pub amendments: Value,
    pub warnings: Vec<String>,
    /// Why the write should wait, if it can.
    pub objection: Option<String>,
}

impl Pass {
    /// Asks every module about an outside write. The error is a denial.
    pub fn admit(&self, write: &SetWrite, now: Time) -> Result<Admitted, String> {
        self.admit_by(self.assignments.iter(), write, now, false)
    }

    /// The same for a write that is really made. In a dry run what was held stays held, and nothing new is.
    pub fn admit_at_the_gate(&self, write: &SetWrite, now: Time) -> Result<Admitted, String> {
        if !self.group.spec.dry_run {
            return self.admit(write, now);
        }
        let mut admitted = self.admit_by(self.assignments.iter(), write, now, true)?;
        let mut stored = write.proposed.clone();
        json_patch::merge(&mut stored, &admitted.amendments);
        admitted.warnings.extend(self.warning_of_earlier_holds(&stored));
        Ok(admitted)
    }

    /// Asks the other modules about a module's write, and gives the action as they amended it, and why it has to wait.
    pub(super) fn admit_step(
        &self,
        writer: &str,
        step: &Step,
        now: Time,
    ) -> Result<(Option<Action>, Option<String>), String> {
        let action = &step.action;
        if action.kind != self.group.set_kind() {
            return Ok((None, None));
        }
        let proposed = match (&action.operation, &step.seen) {
            (Operation::Patch(_), Some(seen)) => guard::patched(seen, action),
            // An apply can remove what it leaves out, so the modules see it as a replacement.
            (Operation::Apply(_), _) => self.identified(action),
            _ => return Ok((None, None)),
        };
        let current = step.seen.as_ref().map(|seen| seen.json());
        // The rest of such a writer's manifest has been written already, so this write says nothing about it.
        let first_writer = action.first_writer();
        let (user, corrects_drift) = (HOST_USER.into(), first_writer.is_some());
        let field_manager = first_writer.unwrap_or_else(|| format!("stateward/{writer}"));
        let write = SetWrite { current, proposed, user, field_manager, corrects_drift, ..SetWrite::default() };
        let others = self.assignments.iter().filter(|assignment| assignment.name != writer);
        let Admitted { amendments, objection, .. } = self.admit_by(others, &write, now, false)?;
        let operation = match &action.operation {
            _ if amendments == json!({}) => return Ok((None, objection)),
            Operation::Patch(patch) => Operation::Patch(combine_patches(patch, &amendments.to_string())),
            _ => {
                let mut object = write.proposed.clone();
                json_patch::merge(&mut object, &amendments);
                let is_owned = step.seen.as_ref().is_some_and(|seen| seen.meta.controller().is_some());
                let is_overruled = |live: &Value| stands_in(&object, live) && !stands_in(&write.proposed, live);
                // All that it would change is held back, so it would be sent in every pass. The guard drops an empty patch.
                if is_owned && write.current.as_ref().is_some_and(is_overruled) {
                    Operation::Patch("{}".into())
                } else {
                    Operation::Apply(object.to_string())
                }
            }
        };
        Ok((Some(Action { operation, ..action.clone() }), objection))
    }

    fn identified(&self, action: &Action) -> Value {
        let mut object = action.body().unwrap_or_default();
        let metadata = json!({"name": action.name, "namespace": self.group.meta.namespace});
        let identity = json!({"apiVersion": action.kind.api_version, "kind": action.kind.name, "metadata": metadata});
        json_patch::merge(&mut object, &identity);
        object
    }

    fn admit_by<'a>(
        &self,
        assignments: impl Iterator<Item = &'a Assignment>,
        write: &SetWrite,
        now: Time,
        is_dry: bool,
    ) -> Result<Admitted, String> {
        let read = |set: &Value| Entry::new(set.clone(), &self.group.meta.namespace);
        let (current, mut proposed) = (write.current.as_ref().map(read).transpose()?, read(&write.proposed)?);
        let (before, mut after) = (current.as_ref().map(Entry::json), proposed.json());
        let unknown_strategy = proposed.as_set().and_then(strategy::unknown);
        let (mut amendments, mut warnings) = ("{}".to_owned(), Vec::from_iter(unknown_strategy.clone()));
        let (mut assignments, mut objection) = (assignments.collect::<Vec<_>>(), None);
        assignments.sort_by_key(|it| it.module.as_ref().map(|module| module.holds.order));
        for assignment in assignments {
            let name = &assignment.name;
            if assignment.departure || !assignment.group.stateful_sets.contains(&proposed.meta.name) {
                continue;
            }
            let reading = assignment.reading.as_ref().ok().or(assignment.fallback.as_ref());
            let (Some(module), Some(reading)) = (&assignment.module, reading) else {
                let is_holding = self.group.status.modules.get(name).is_some_and(|status| status.holds);
                // A module with nothing to undo yet still has writes to hold back.
                let has_gated = assignment.group.lifecycle == Lifecycle::Active
                    && self.group.accepted_settings_of(name).is_some()
                    && assignment
                        .module
                        .as_ref()
                        .is_none_or(|module| module.description.grants.iter().any(|grant| grant.verb == Verb::Amend));
                match &assignment.reading {
                    Err(trouble) if is_holding || has_gated => {
                        return Err(format!("{name} holds the set and cannot run: {}", trouble.message()));
                    }
                    _ => continue,
                }
            };
            if !module.holds.concern(before.as_ref(), &after) {
                continue;
            }
            let mut reading = reading.clone();
            // The modules hold nothing new on such a set, but may have to take away what they held.
            if unknown_strategy.is_some() && assignment.needs_a_known_strategy() {
                reading.group.lifecycle = Lifecycle::Removed;
            }
            let admission = Admission {
                snapshot: self.group.snapshot(name, reading, &self.inventory, now),
                operation: if current.is_some() { "UPDATE" } else { "CREATE" }.into(),
                current: current.as_ref().map(|set| set.body.clone()),
                proposed: proposed.body.clone(),
                subresource: write.subresource.clone(),
                user: write.user.clone(),
                field_manager: write.field_manager.clone(),
                dry_run: write.dry_run,
                extensions: write.extensions(),
            };
            let amendment = match module.admit(admission).map_err(|fault| format!("{name} failed: {fault}"))? {
                Verdict::Allow => continue,
                Verdict::Deny(reason) if is_dry => {
                    warnings.push(format!("dry run: {name} would refuse this: {reason}"));
                    continue;
                }
                Verdict::Deny(reason) => return Err(format!("{name}: {reason}")),
                Verdict::Amend(amendment) => amendment,
            };
            if let Some(Ok(event)) = extensions::read::<String>(&amendment.extensions, names::WAITS_FOR) {
                objection.get_or_insert(format!("{name} waits for {event}"));
            }
            let mut patch: Value = serde_json::from_str(&amendment.patch)
                .map_err(|error| format!("{name} gave an amendment that is not JSON: {error}"))?;
            if patch != json!({}) {
                grants::check(&module.description.grants, Verb::Amend, names::SET, Some(&patch))
                    .map_err(|cause| format!("refused an amendment of {name}: {cause}"))?;
            }
            if is_dry {
                let write = dry_run::Write { before: before.as_ref(), proposed: &after };
                let warning;
                (patch, warning) = write.without_new_holds(assignment, &module.holds, patch);
                warnings.extend(warning);
            } else {
                warnings.extend(amendment.warnings);
            }
            if patch != json!({}) {
                json_patch::merge(&mut after, &patch);
                proposed = read(&after)?;
                amendments = combine_patches(&amendments, &patch.to_string());
            }
        }
        Ok(Admitted { amendments: serde_json::from_str(&amendments).unwrap_or_default(), warnings, objection })
    }
}

/// Whether `admit` would run no module for this write, so that nothing has to be read for it.
pub fn concerns_no_module(group: StatefulGroup, catalog: &dyn Modules, current: &Value, proposed: &Value) -> bool {
    let (group, profile) = profile::applied(group, catalog);
    let is_unconcerned = |name: &String| {
        let module = catalog.resolve(name, group.spec.pins.get(name).map(String::as_str));
        // One that is not working may have to refuse every write.
        let is_working = group.status.modules.get(name).is_some_and(|status| status.phase < Phase::Blocked);
        is_working && module.is_ok_and(|module| !module.holds.concern(Some(current), proposed))
    };
    profile.is_ok() && !group.spec.dry_run && group.module_names().iter().all(is_unconcerned)
}
