//! From what a pass decided and did to the group's next status, and the Events that go with it.

mod course;
mod executed;
mod history;

pub use course::Leaving;
pub use executed::{Executed, Halt};
use stateward_contract::{Operation, Time, Verb, resource::PAUSED, types::Event};

use crate::{
    group::{Condition, ModuleStatus, Offer, Phase, RecentError, Recreation, Shadow, StatefulGroup, Status},
    guard::{self, Step},
    pass::{Comparison, Decision, Trouble},
};

const RECENT_ERRORS: usize = 5;
const MAX_MESSAGE_CHARS: usize = 2000;
const MAX_PLANNED: usize = 50;
const MAX_EVENTS_A_PASS: usize = 20;

pub struct Report {
    pub status: Status,
    events: Vec<Event>,
    earlier: Status,
    /// What is wrong with the group as a whole.
    finding: Option<(Phase, String)>,
    /// Why the gate is not known to work. The modules go on meanwhile, as they do with the gate off.
    pub gate_doubt: Option<(Phase, String)>,
    /// Whether the pods have followed the history's open operation.
    is_at_rest: bool,
    now: Time,
}

/// A module's text, fit for a status, a log line and a terminal.
fn tidy(text: &str) -> String {
    let mut tidy: String = text.chars().take(MAX_MESSAGE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().nth(MAX_MESSAGE_CHARS).is_some() {
        tidy.push('…');
    }
    tidy
}

impl Report {
    pub fn new(group: &StatefulGroup, now: Time) -> Self {
        let status = Status {
            observed_generation: group.meta.generation,
            orphaning: group.is_orphaning(),
            ..group.status.clone()
        };
        Self {
            status,
            events: Vec::new(),
            earlier: group.status.clone(),
            finding: None,
            gate_doubt: None,
            is_at_rest: false,
            now: now.to_whole_seconds(),
        }
    }

    /// The one place where an error becomes a log line, an Event and an entry in the status.
    pub fn error(&mut self, r#type: &str, message: &str) {
        let message = tidy(message);
        let is_repeat = |error: &RecentError| error.message == message && self.now.since(error.time).millis < 60_000;
        if self.status.recent_errors.iter().any(is_repeat) {
            return;
        }
        tracing::warn!(r#type, error = message);
        self.event(true, r#type, &message);
        let errors = &mut self.status.recent_errors;
        errors.push(RecentError { r#type: r#type.into(), message, time: self.now });
        errors.drain(..errors.len().saturating_sub(RECENT_ERRORS));
    }

    pub fn event(&mut self, warning: bool, reason: &str, message: &str) {
        let reason = reason.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
        self.events.push(Event { warning, reason, message: tidy(message), extensions: Vec::new() });
    }

    /// Something about the whole group. With an error's type, it is also recorded as one.
    pub fn finding(&mut self, phase: Phase, message: &str, error: Option<&str>) {
        let message = tidy(message);
        if let Some(r#type) =
            error.filter(|_| self.earlier.condition("Ready").is_none_or(|ready| ready.message != message))
        {
            self.error(r#type, &message);
        }
        self.finding = Some((phase, message));
    }

    /// Whether the module only misses a set that another is creating in this very pass. That is then all there is to say.
    pub fn awaits_sets(&mut self, decision: &Decision, all: &[Decision]) -> bool {
        let creates_a_set =
            |other: &Decision| other.steps.iter().any(|it| it.seen.is_none() && it.action.kind == other.group.set_kind);
        let is_blocked = decision.trouble.is_none() && decision.plan.phase == stateward_contract::Phase::Blocked;
        let awaits_sets = is_blocked && all.iter().any(creates_a_set);
        if awaits_sets {
            let status = self.status.modules.entry(decision.name.clone()).or_default();
            (status.phase, status.message) = (Phase::Progressing, "the group's sets are being created".into());
        }
        awaits_sets
    }

    /// Records that a module is about to hold the group, so that a crash after its first write cannot lose track of it.
    fn will_hold(&mut self, decision: &Decision) {
        let status = self
            .status
            .modules
            .entry(decision.name.clone())
            .or_insert_with(|| ModuleStatus { phase: Phase::Progressing, ..ModuleStatus::default() });
        status.holds = true;
        status.settings = json(decision.settings.as_deref());
    }

    /// With no `executed`, the group is in dry run. `is_quiet` says that the pass wrote nothing.
    pub fn module(&mut self, decision: &Decision, executed: Option<&Executed>, is_quiet: bool) {
        let (name, plan) = (&decision.name, &decision.plan);
        let (phase, message, error) = verdict(decision, executed, is_quiet);
        let earlier = self.earlier.modules.get(name);
        if let Some(r#type) = error.filter(|_| earlier.is_none_or(|earlier| earlier.message != message)) {
            self.error(r#type, &format!("{name}: {message}"));
        }
        for step in executed.iter().flat_map(|executed| &executed.done) {
            self.step_event(name, step);
        }
        let recreation = executed.and_then(|executed| executed.recreation.clone());
        self.status.recreation = self.status.recreation.take().into_iter().chain(recreation).reduce(Recreation::joined);
        let status = self.status.modules.entry(name.clone()).or_default();
        if decision.departure {
            if error.is_some() && phase > status.phase {
                (status.phase, status.message) = (phase, message);
            }
            return;
        }
        (status.phase, status.message) = (phase, message);
        (status.version, status.digest) = decision
            .module
            .as_ref()
            .map(|module| (tidy(&module.description.version), module.digest.clone()))
            .unwrap_or_default();
        let offer = |offer: &stateward_contract::types::Signal| Offer {
            signal: offer.name.clone(),
            token: offer.token.clone(),
            effect: tidy(&offer.effect),
        };
        // A release that someone paused in haste must still take an abort.
        if !matches!(decision.trouble, Some(Trouble::Idle(stateward_contract::Phase::Waiting, _))) {
            status.offers = plan.offers.iter().filter(|_| executed.is_some()).map(offer).collect();
        }
        let planned = |action| tidy(&guard::explain(action));
        status.planned = plan.actions.iter().filter(|_| executed.is_none()).take(MAX_PLANNED).map(planned).collect();
        if let Some(comparison) = &decision.shadow {
            count(status.shadow.get_or_insert_default(), comparison);
        }
        if decision.trouble.is_none() {
            status.details = json(plan.details.as_deref());
        }
        let Some(executed) = executed else { return };
        status.settings = json(decision.settings.as_deref()).or(status.settings.take());
        if decision.trouble.is_none() && executed.halt.is_none() {
            (status.holds, status.memory) = (plan.holds, json(plan.memory.as_deref()));
        }
    }

    fn step_event(&mut self, module: &str, step: &Step) {
        let reason = match step.action.operation.verb() {
            Verb::Patch => "Patched",
            Verb::Apply => "Applied",
            Verb::Delete => "Deleted",
            Verb::Evict => "Evicted",
            Verb::Recreate => "Recreating",
            // Health checks repeat without end, and the module says what came of a call.
            Verb::Call | Verb::Read | Verb::Amend => return,
        };
        let action = &step.action;
        self.event(false, reason, &format!("{module}: {} {}: {}", action.kind.name, action.name, action.reason));
    }

    /// What the catalog says of a module's files.
    pub fn module_files(&mut self, name: &str, refusal: Option<&str>, has_candidate: bool) {
        let refusal = refusal.map(tidy);
        let Some(status) = self.status.modules.get_mut(name) else { return };
        status.shadow = status.shadow.take().filter(|_| has_candidate);
        if std::mem::replace(&mut status.refused_upgrade, refusal.clone()) != refusal
            && let Some(refusal) = refusal
        {
            self.error("UpgradeRefused", &refusal);
        }
    }

    /// The doubt about the gate, unless the group has something graver to say.
    fn or_the_gates(&mut self, standing: (Phase, String)) -> (Phase, String) {
        let Some((phase, message)) = self.gate_doubt.take() else { return standing };
        if phase < Phase::Blocked {
            return if phase > standing.0 { (phase, message) } else { standing };
        }
        let message = tidy(&message);
        let is_recorded = self.earlier.recent_errors.iter().any(|error| error.message == message);
        if !is_recorded || self.earlier.phase() < Some(phase) {
            self.error("GateUnreachable", &message);
        }
        if phase >= standing.0 { (phase, message) } else { standing }
    }

    /// The status with its conditions, and the Events to send once it is saved.
    pub fn finish(mut self, group: &StatefulGroup) -> (Status, Vec<Event>) {
        let standing = self.finding.take().unwrap_or_else(|| summary(group, &self.status));
        let (phase, message) = self.or_the_gates(standing);
        let message = tidy(&if group.spec.dry_run { format!("dry run: {message}") } else { message });
        let condition = |(r#type, is_true): (&str, bool)| {
            let status = if is_true { "True" } else { "False" };
            let unchanged = self.earlier.condition(r#type).filter(|earlier| earlier.status == status);
            Condition {
                r#type: r#type.into(),
                status: status.into(),
                reason: phase.to_string(),
                message: if is_true || r#type == "Ready" { message.clone() } else { String::new() },
                observed_generation: self.status.observed_generation,
                last_transition_time: unchanged.map_or(self.now, |earlier| earlier.last_transition_time),
            }
        };
        let is_moving = matches!(phase, Phase::Progressing | Phase::Waiting);
        let conditions =
            [("Ready", phase == Phase::Settled), ("Reconciling", is_moving), ("Stalled", phase >= Phase::Blocked)];
        self.status.conditions = conditions.map(condition).into();
        self.conclude(group, phase, &message);
        self.events.sort_by_key(|event| !event.warning);
        self.events.truncate(if group.spec.dry_run { 0 } else { MAX_EVENTS_A_PASS });
        (self.status, self.events)
    }
}

fn json(text: Option<&str>) -> Option<serde_json::Value> {
    serde_json::from_str(text?).ok()
}

/// A module's phase and message once its plan has met the cluster, and the type of error if it is one.
fn verdict(decision: &Decision, executed: Option<&Executed>, is_quiet: bool) -> (Phase, String, Option<&'static str>) {
    let (phase, message) = (Phase::from(decision.plan.phase), &decision.plan.message);
    // Not settled until a plan finds nothing left to write.
    let writes = |action: &stateward_contract::Action| !matches!(action.operation, Operation::Call(_));
    let phase = if decision.plan.actions.iter().any(writes) { phase.max(Phase::Progressing) } else { phase };
    let (phase, message, error) = match (&decision.trouble, executed.and_then(|executed| executed.halt.as_ref())) {
        (Some(Trouble::Idle(..)), _) => (phase, message.clone(), None),
        (Some(Trouble::Refused(_)), _) => (phase, message.clone(), Some("Refused")),
        (Some(Trouble::Fault(_) | Trouble::BackingOff(_)), _) => (phase, message.clone(), Some("ModuleFault")),
        _ if phase == Phase::Blocked => (phase, message.clone(), Some("Blocked")),
        _ if phase == Phase::Failed => (phase, message.clone(), Some("Failed")),
        (_, Some(Halt::Fight(reason))) => (Phase::Blocked, reason.clone(), Some("Reverted")),
        (_, Some(Halt::Refused(error))) => (Phase::Blocked, error.clone(), Some("WriteRefused")),
        (_, Some(Halt::Failed(error))) => (phase, format!("trying again: {error}"), Some("WriteFailed")),
        (_, Some(Halt::Deferred(reason) | Halt::Stale(Some(reason)))) if is_quiet => {
            (phase, format!("{message}; on hold: {reason}"), None)
        }
        _ => (phase, message.clone(), None),
    };
    (phase, tidy(&message), error)
}

fn count(shadow: &mut Shadow, comparison: &Comparison) {
    let candidate = &comparison.candidate;
    if shadow.digest != candidate.digest {
        *shadow = Shadow {
            version: tidy(&candidate.description.version),
            digest: candidate.digest.clone(),
            ..Shadow::default()
        };
    }
    shadow.compared.clone_from(&comparison.inputs);
    match &comparison.difference {
        Some(difference) => {
            (shadow.differences, shadow.latest_difference) = (shadow.differences + 1, Some(tidy(difference)));
        }
        None => shadow.agreements += 1,
    }
}

fn summary(group: &StatefulGroup, status: &Status) -> (Phase, String) {
    let phase = status.modules.values().map(|module| module.phase).max().unwrap_or_default();
    if group.spec.paused && phase <= Phase::Waiting {
        return (Phase::Waiting, PAUSED.into());
    }
    let gravest = status.modules.iter().filter(|(_, module)| module.phase == phase);
    match phase {
        Phase::Settled if status.modules.is_empty() => (phase, "spec.modules names no module".into()),
        Phase::Settled => (phase, "all modules are settled".into()),
        _ => {
            (phase, gravest.map(|(name, module)| format!("{name}: {}", module.message)).collect::<Vec<_>>().join("; "))
        }
    }
}
