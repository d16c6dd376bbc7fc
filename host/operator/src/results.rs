//! What came of each module's plan: for the status, for the module's next call, and for when to pass again.

use std::time::Duration;

use stateward_engine::{
    Modules,
    group::Phase,
    guard::Step,
    pass::Decision,
    report::{Executed, Halt, Report},
};

use super::{Operator, next::Next, read::ReadError, state::GroupState};

impl Operator {
    /// Gives the modules whose plans are done.
    pub(super) fn report_modules(
        &self,
        state: &mut GroupState,
        decisions: &[Decision],
        results: &mut [Executed],
        report: &mut Report,
        next: &mut Next,
    ) -> Vec<String> {
        let (calls, written): (Vec<&Step>, Vec<&Step>) =
            results.iter().flat_map(|executed| &executed.done).partition(|step| step.is_call());
        (next.wrote, next.called) = (!written.is_empty(), !calls.is_empty());
        next.done.extend(written.iter().map(|step| stateward_engine::guard::explain(&step.action)));
        let (mut finished, mut in_order) = (Vec::new(), decisions.iter().enumerate().collect::<Vec<_>>());
        in_order.sort_by_key(|(_, decision)| decision.departure);
        for (index, decision) in in_order {
            let (name, executed) = (&decision.name, results.get_mut(index));
            self.metrics.decided(decision);
            next.at_most(state.note_fault(decision));
            next.at_most(decision.plan.requeue_after_ms.map(Duration::from_millis));
            if report.awaits_sets(decision, decisions) {
                continue;
            }
            report.module(decision, executed.as_deref(), !next.wrote);
            report.module_files(name, self.catalog.refusal(name).as_deref(), self.catalog.candidate(name).is_some());
            let Some(executed) = executed else { continue };
            next.retry |= executed.halt.as_ref().is_some_and(|halt| !matches!(halt, Halt::Deferred(_)));
            let events_key = if decision.departure { format!("{name}/departure") } else { name.clone() };
            if decision.trouble.is_none() {
                let earlier = state.events.insert(events_key, decision.plan.events.clone()).unwrap_or_default();
                for event in decision.plan.events.iter().filter(|event| !earlier.contains(event)) {
                    report.event(event.warning, &event.reason, &format!("{name}: {}", event.message));
                    report.note_keys(name, event);
                }
            }
            finished.extend(state.ledger.keep_outcomes(decision, executed).then(|| name.clone()));
        }
        finished
    }
}

impl ReadError {
    /// Notes why the pass did not get to its end.
    pub(super) fn note_in(&self, report: &mut Report) {
        let (phase, r#type) = match self {
            Self::Api(error) if error.is_lasting() || error.verb == "find" => (Phase::Blocked, "ApiError"),
            Self::Api(_) => (Phase::Progressing, "ApiError"),
            Self::Panicked(_) => (Phase::Failed, "Panic"),
            Self::Interrupted | Self::Outdated => return,
        };
        report.finding(phase, &self.to_string(), Some(r#type));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stateward_contract::names;
    use stateward_engine::group::StatefulGroup;

    use super::*;
    use crate::now;

    #[tokio::test]
    async fn a_panic_on_any_thread_of_a_pass_takes_the_place_of_ready() {
        let status = json!({"conditions": [{"type": "Ready", "status": "True", "reason": "Settled"}]});
        let group = json!({"apiVersion": names::API_VERSION, "kind": names::GROUP, "metadata": {"name": "db"}, "status": status});
        let group = StatefulGroup::read(group).unwrap();
        let in_the_task = ReadError::catching::<()>(async { panic!("out of bounds") }).await;
        let on_a_thread = tokio::task::spawn_blocking(|| std::panic::panic_any(String::from("out of bounds"))).await;
        for error in [in_the_task.unwrap_err(), on_a_thread.unwrap_err().into()] {
            let mut report = Report::new(&group, now());
            error.note_in(&mut report);
            let (status, events) = report.finish(&group);
            assert_eq!((status.phase(), events[0].reason.as_str()), (Some(Phase::Failed), "Panic"));
            assert!(status.condition("Stalled").unwrap().message.ends_with("out of bounds"));
        }
    }
}
