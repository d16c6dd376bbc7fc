//! Carrying out a module's step, with the preconditions and the last checks of the real host.

use serde_json::{Value, json};
use stateward_campaign::Object;
use stateward_contract::{Operation, inventory::Entry, names};
use stateward_engine::forecast::changes;
use stateward_engine::group::{self, GROUP_LABEL, Recreation, StatefulGroup};
use stateward_engine::guard::{self, Step};
use stateward_engine::pass::Decision;
use stateward_engine::report::{Executed, Halt};

use super::{Cache, Failure, Host, Line, pass::group_in};
use crate::cluster::{Refusal, Store};

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(Refusal::Conflict) => Self::Stale(None),
            Failure::Refused(Refusal::Invalid(cause)) => Self::Refused(cause),
            Failure::Refused(Refusal::Budget) => Self::Throttled("the disruption budget allows none".into()),
            Failure::Network => Self::Failed("the API server did not answer".into()),
        }
    }
}

fn as_seen(store: &Store, seen: &Entry) -> Result<Value, Refusal> {
    let preconditions = json!({"uid": seen.meta.uid, "resourceVersion": seen.meta.resource_version});
    store.checked(&seen.kind.name, &seen.meta.name, &preconditions).cloned()
}

impl Host {
    pub(super) fn perform(
        &mut self,
        group: &StatefulGroup,
        decision: &Decision,
        step: &Step,
        executed: &mut Executed,
        line: &mut Line,
    ) -> Result<bool, Halt> {
        let action = &step.action;
        self.actions += 1;
        let Some(seen) = &step.seen else {
            let mut object = action.body().unwrap_or_default();
            json_patch::merge(&mut object, &ownership(group, step));
            self.send(line, |store| store.create(object))?;
            return Ok(true);
        };
        match &action.operation {
            Operation::Patch(_) | Operation::Apply(_) => {
                let mut object = changes::result_of(action, seen).unwrap_or_default();
                if matches!(action.operation, Operation::Apply(_)) {
                    json_patch::merge(&mut object, &ownership(group, step));
                }
                self.send(line, |store| store.replace(object))?;
            }
            Operation::Evict => self.send(line, |store| store.evict(&as_seen(store, seen)?))?,
            Operation::Delete => {
                if seen.kind.is_core(names::CLAIM) && !seen.is_a_copy_for(&decision.group) {
                    line.witness.deletions.host_checks();
                    if let Some(reason) = reason_to_keep(decision, seen, line.store) {
                        return Err(Halt::Stale(Some(reason)));
                    }
                    line.witness.deletions.host_deletes(&action.name, &seen.meta.uid);
                }
                self.send(line, |store| as_seen(store, seen).map(|object| store.delete(&object)))?;
            }
            Operation::Recreate(_) if !group.has_finalizer() => {
                return Err(Halt::Deferred("the group is being deleted".into()));
            }
            Operation::Recreate(_) => {
                executed.recreation =
                    Recreation::of(&decision.name, action, as_seen(line.store, seen).map_err(Failure::Refused)?);
            }
            Operation::Call(call) => {
                return Ok(self.state.ledger.prepare(&decision.name, &action.id, call, seen));
            }
        }
        Ok(true)
    }
}

fn ownership(group: &StatefulGroup, Step { action, .. }: &Step) -> Value {
    let mut metadata =
        json!({"name": action.name, "ownerReferences": [group::as_owner(&group.meta.name, &group.meta.uid)]});
    if action.kind != group.set_kind() {
        metadata["labels"] = json!({GROUP_LABEL: group.meta.name});
    }
    json!({"apiVersion": action.kind.api_version, "kind": action.kind.name, "metadata": metadata})
}

fn reason_to_keep(decision: &Decision, claim: &Entry, store: &Store) -> Option<String> {
    let (inventory, seen) = (Cache::listed(store, 0).inventory(store), &decision.group);
    let is_same = |live: StatefulGroup| live.meta.generation == seen.generation && live.status.recreation.is_none();
    if store.now.group("db").uid() != seen.uid || !group_in(&inventory).is_some_and(is_same) {
        return Some("the group has changed since the plan".into());
    }
    guard::reason_to_keep(claim, seen, &inventory)
}
