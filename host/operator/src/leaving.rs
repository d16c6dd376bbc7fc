//! The end of a pass for the sets that stay in the group, and for those that leave it.

use stateward_cluster::ApiError;
use stateward_engine::{
    pass::{Decision, Pass},
    report::{Leaving, Report},
};

use super::{Operator, next::Next, proof::Proof};

impl Operator {
    /// Puts the sets that stay behind the gate, and takes out those that leave. Says whether the group's finalizer may go.
    pub(super) async fn keep_or_release_sets(
        &self,
        proof: &mut Proof,
        pass: &Pass,
        decisions: &[Decision],
        detaching: bool,
        report: &mut Report,
        next: &mut Next,
    ) -> Result<bool, ApiError> {
        let group = &pass.group;
        let Leaving { has_let_go, is_leaving, staying } = report.leaving(pass, decisions, detaching);
        // A dry run adds nothing, but must not keep a deleted group for ever.
        let may_write = (!group.spec.dry_run || detaching || is_leaving) && report.status.recreation.is_none();
        let is_gated = may_write && self.tend_sets(proof, pass, &staying, is_leaving, report, next).await?;
        // Only its record brings the host back to a set that still has the label.
        report.status.sets.retain(|set| staying.contains(&set.name) || (!may_write && pass.has_label(&set.name)));
        Ok(may_write && has_let_go && !is_gated)
    }
}
