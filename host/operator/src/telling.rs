//! Bringing the sets' conditions up to date with a pass. See `truth`.

use std::{sync::Arc, time::Duration};

use stateward_cluster::ApiError;
use stateward_contract::{Set, inventory::Entry};
use stateward_engine::{
    group::{GATE_LABEL, StatefulGroup},
    pass::Pass,
};

use super::{
    Operator,
    next::Next,
    now,
    truth::{self, Truth},
};

/// The sets that are behind the gate, as the pass saw them. On any other, the controller would drop the condition.
pub(super) fn gated_sets(pass: &Pass) -> Vec<Arc<Entry>> {
    pass.own_sets().iter().filter(|name| pass.has_label(name)).filter_map(|name| pass.set(name)).cloned().collect()
}

impl Operator {
    /// For a group whose status has just been saved. A verdict reaches only the version of a set that it is about.
    pub(super) async fn tell(
        &self,
        group: &StatefulGroup,
        sets: &[Arc<Entry>],
        next: &mut Next,
    ) -> Result<(), ApiError> {
        let verdict = Truth::of(group);
        for seen in sets.iter().filter(|set| !set.meta.is_terminating()) {
            let is_gated = self.gate.is_some() && seen.meta.label(GATE_LABEL) != Some("off");
            let is_told = is_gated && truth::is_told(group, &seen.meta.name);
            let (set, verdict) = (seen.json(), verdict.as_ref().filter(|_| is_told));
            let condition = verdict.map(|verdict| verdict.condition_for(&set, now()));
            // Until the controller has seen the spec, a module may still speak of the one before.
            if condition.as_ref() == truth::told(&set) || (is_told && !seen.as_set().is_some_and(Set::is_observed)) {
                continue;
            }
            if is_told && !verdict.is_some_and(Truth::is_reconciling) {
                let left = truth::announcement_left(&set, now());
                next.at_most(left.map(|left| Duration::from_millis(left.millis)));
                // A write brings another pass, which may find more to do.
                if left.is_some() || (verdict.is_none() && !next.done.is_empty()) {
                    continue;
                }
            }
            match self.cluster.set_conditions(seen, &truth::conditions_with(&set, condition)).await {
                // The change brings another pass.
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                written => written?,
            }
        }
        Ok(())
    }

    /// For a set that is no longer behind the gate, so that nothing puts the condition back.
    pub(super) async fn stop_telling(&self, set: &Entry) -> Result<(), ApiError> {
        let Some(live) = self.cluster.read_again(set).await? else { return Ok(()) };
        let set = live.json();
        match truth::told(&set) {
            Some(_) => self.cluster.set_conditions(&live, &truth::conditions_with(&set, None)).await,
            None => Ok(()),
        }
    }
}
