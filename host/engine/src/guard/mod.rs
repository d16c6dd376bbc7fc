//! Checks every plan, whoever wrote the module. The numbers are those of the rules in docs/architecture.md.
//!
//! [`check_shape`] and [`review`] refuse a plan whole. [`Schedule`] then defers what has to wait. The rules that need
//! the cluster itself (a live read before a claim goes, preconditions, recreate) are carried out by `cluster`.

mod claims;
mod copies;
mod harm;
mod moves;
mod rules;
mod schedule;
mod shape;
mod step;
mod stops;
#[cfg(test)]
mod tests;
mod turn;
mod volumes;

use std::sync::Arc;

pub use claims::reason_to_keep;
pub use rules::{check_grants, check_needs};
pub use schedule::{Clear, Hindrance, OUTSIDER, Schedule};
pub use shape::{check_settings, check_shape};
use stateward_contract::Action;
pub use step::{Context, Standing, Step, changes_nothing, describe, explain, patched, refusal};
pub use stops::Stops;
pub use turn::{is_outstanding, turn_is_over};

/// The steps of a plan, or why it is refused.
pub fn review(actions: &[Action], context: Context) -> Result<Vec<Step>, String> {
    let step = |action: &Action| {
        let seen = context.seen(action);
        for rule in rules::ALL {
            rule(action, seen.map(Arc::as_ref), context).map_err(|cause| refusal(action, &cause))?;
        }
        let standing =
            if seen.is_some_and(|seen| changes_nothing(action, seen)) { Standing::Dropped } else { Standing::Due };
        let serves_a_move = seen.is_some_and(|seen| {
            seen.is_a_copy_for(context.group) || moves::is_replaceable(seen, context.group, context.inventory)
        });
        let stops = seen.filter(|_| !serves_a_move).map(|seen| stops::of(action, seen, context)).unwrap_or_default();
        let action = Action { disrupts: action.disrupts || !stops.ready.is_empty(), ..action.clone() };
        Ok(Step { action, seen: seen.cloned(), standing, stops, serves_a_move, objection: None })
    };
    actions.iter().map(step).collect()
}
