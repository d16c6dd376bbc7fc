//! The label that puts a set behind the gate.

use std::sync::Arc;

use stateward_cluster::ApiError;
use stateward_contract::inventory::Entry;
use stateward_engine::{pass::Pass, report::Report};

use super::{
    Operator,
    next::Next,
    proof::{Answer, Proof, Question},
    truth,
};

impl Operator {
    pub(super) fn may_gate(&self, pass: &Pass) -> bool {
        self.gate.is_some() && pass.may_gate()
    }

    /// Keeps the gate's label, and nothing else of the host's, on the group's sets. Says whether any is to have it.
    pub(super) async fn tend_sets(
        &self,
        proof: &mut Proof,
        pass: &Pass,
        staying: &[String],
        is_leaving: bool,
        report: &mut Report,
        next: &mut Next,
    ) -> Result<bool, ApiError> {
        let group = &pass.group;
        let tended = |name: &String| {
            let (set, has_label) = (pass.set(name)?, pass.has_label(name));
            let stays = self.gate.is_some() && !is_leaving && staying.contains(name);
            Some(Tended { set, has_label, wants_label: stays && (has_label || self.may_gate(pass)) })
        };
        let mut sets: Vec<_> = pass.own_sets().iter().filter_map(tended).collect();
        let is_gated = (self.may_gate(pass) && !is_leaving) || sets.iter().any(|set| set.wants_label);
        sets.retain(|tended| !tended.set.meta.is_terminating());
        let Answer { may_label, doubt, ask_again_after } = self.prove(proof, pass, &sets);
        report.gate_doubt = doubt;
        next.at_most(ask_again_after);
        for Tended { set, has_label, wants_label } in sets {
            if has_label == wants_label || (wants_label && !may_label) {
                self.cluster.mend_managers(set).await?;
            } else {
                self.cluster.label(set, wants_label.then_some(&group.meta.name)).await?;
                next.done
                    .extend(has_label.then(|| {
                        format!("patch {} {}: it is no longer behind the gate", set.kind.name, set.meta.name)
                    }));
            }
            if !wants_label && (has_label || truth::told(&set.json()).is_some()) {
                self.stop_telling(set).await?;
            }
        }
        Ok(is_gated)
    }

    fn prove(&self, proof: &mut Proof, pass: &Pass, sets: &[Tended]) -> Answer {
        let gated = || sets.iter().filter(|set| set.wants_label);
        let (Some(prober), Some(first)) = (&self.gate, gated().min_by_key(|set| set.has_label)) else {
            proof.forget();
            return Answer::default();
        };
        let question = Question {
            group: &pass.group.meta.name,
            set: first.set,
            any_awaits_the_label: !first.has_label,
            any_has_the_label: gated().any(|set| set.has_label),
            status: &pass.group.status,
        };
        proof.ask(prober, &question)
    }
}

struct Tended<'a> {
    set: &'a Arc<Entry>,
    has_label: bool,
    wants_label: bool,
}
