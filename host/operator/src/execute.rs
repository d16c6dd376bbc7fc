//! Carrying out one module's steps, in order, until one is not applied.

use std::time::Instant;

use stateward_cluster::{ApiError, Place};
use stateward_contract::{Ending, Operation, Verb};
use stateward_engine::{
    group::{Recreation, StatefulGroup},
    guard::{self, Standing, Step},
    pass::{Decision, Trouble},
    report::{Executed, Halt},
};

use super::{
    Operator,
    reverts::{MAX_REVERTS, WINDOW},
    state::GroupState,
};

impl Operator {
    pub(super) async fn execute(&self, state: &mut GroupState, group: &StatefulGroup, decision: &Decision) -> Executed {
        let (mut executed, module) = (Executed::default(), &decision.name);
        if let Some(Trouble::Refused(reason)) = &decision.trouble {
            decision.refused.iter().for_each(|action| executed.end(action, "", Ending::Refused(reason.clone())));
        }
        let refused_growth = self.refused_growth(decision).await;
        for step in &decision.steps {
            let refusal = refused_growth.as_ref().filter(|_| step.standing == Standing::Due && step.resizes());
            let result = if let Some((id, error)) = refusal {
                let halt = Halt::from(error.clone());
                executed.halt.get_or_insert(halt.clone());
                Err(if *id == step.action.id { halt } else { Halt::Deferred("another claim cannot grow".into()) })
            } else if let Some(skipped) = executed.skips(step) {
                skipped
            } else {
                self.perform(state, group, decision, step, &mut executed.recreation).await
            };
            let action = || guard::describe(&step.action);
            match &result {
                Ok(true) => tracing::info!(module, action = action(), reason = step.action.reason, "done"),
                Ok(false) => {}
                Err(halt) => tracing::debug!(module, action = action(), ending = ?halt.ending()),
            }
            executed.note(step, result);
        }
        executed.outcomes.iter().for_each(|outcome| self.metrics.action_ended(module, outcome.verb, &outcome.ending));
        for _ in executed.done.iter().filter(|step| step.is_call()) {
            self.metrics.action_ended(module, Verb::Call, &Ending::Running);
        }
        state.ledger.end_plan(module, &mut executed);
        executed
    }

    /// Growth cannot be undone, so of several claims none grows unless a dry run passes for each.
    async fn refused_growth(&self, decision: &Decision) -> Option<(String, ApiError)> {
        let grows = |step: &&Step| step.resizes() && matches!(step.action.operation, Operation::Patch(_));
        // The first write is its own trial.
        for Step { action, seen, .. } in decision.due_steps().filter(grows).skip(1) {
            let patch = action.body()?;
            let answer = self.cluster.api.dry_run().merge_patch(Place::of(seen.as_ref()?), &patch).await;
            if let Err(error) = answer {
                return Some((action.id.clone(), error));
            }
        }
        None
    }

    /// Whether anything happened.
    async fn perform(
        &self,
        state: &mut GroupState,
        group: &StatefulGroup,
        decision: &Decision,
        step: &Step,
        recreation: &mut Option<Recreation>,
    ) -> Result<bool, Halt> {
        let (cluster, module, action) = (&self.cluster, &decision.name, &step.action);
        let body = action.body().unwrap_or_default();
        let Some(seen) = &step.seen else {
            cluster.apply(&decision.group, action, None).await?;
            return Ok(true);
        };
        if matches!(action.operation, Operation::Patch(_) | Operation::Apply(_)) && state.reverts.is_fight(module, seen)
        {
            let managers = cluster.reverters(seen, &body).await;
            let (who, minutes) = (stateward_contract::listed(&managers), WINDOW.as_secs() / 60);
            return Err(Halt::Fight(format!(
                "field manager {who} undid the write to {} {} {MAX_REVERTS} times in {minutes} minutes; \
                 turn on the gate, or take the field out of what it applies",
                action.kind.name, action.name
            )));
        }
        match &action.operation {
            Operation::Patch(_) => cluster.patch(seen, &body).await?,
            Operation::Apply(_) => cluster.apply(&decision.group, action, Some(seen)).await?,
            Operation::Evict => cluster.evict(seen, !step.stops.down.is_empty()).await?,
            Operation::Delete => {
                if let Some(reason) = cluster.delete(&decision.group, seen).await? {
                    return Err(Halt::Stale(Some(format!("{} is kept: {reason}", action.name))));
                }
            }
            Operation::Recreate(_) if !group.has_finalizer() => {
                return Err(Halt::Deferred("the group is being deleted".into()));
            }
            Operation::Recreate(_) => {
                *recreation = Some(cluster.prepare_recreation(module, seen, action).await?.ok_or(Halt::Stale(None))?);
            }
            Operation::Call(call) => return Ok(state.ledger.prepare(module, &action.id, call, seen)),
        }
        state.reverts.note(module, seen, action, Instant::now());
        Ok(true)
    }
}
