//! What a group's task knows between passes. None of that is needed for a right decision.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use stateward_cluster::Interest;
use stateward_contract::types::Event;
use stateward_engine::{
    ledger::Ledger,
    pass::{Comparison, Decision, History, Pass, Trouble},
};
use tokio::sync::Notify;

use super::{
    backoff::Backoff,
    calls::{CallTask, Caller},
    proof::Proof,
    reverts::Reverts,
};

const AFTER_FAULT: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(5));

pub(super) struct GroupState {
    pub uid: String,
    /// The group's latest resourceVersion, once the API server has confirmed one.
    pub confirmed: Option<u64>,
    /// For `detach`: the UID and generation of each set, from before it looked for an unfinished release.
    pub checked_sets: Option<Vec<(String, u64)>>,
    pub interest: Interest,
    pub ledger: Ledger<CallTask>,
    pub caller: Caller,
    pub proof: Proof,
    pub reverts: Reverts,
    /// Of each module's last plan.
    pub events: BTreeMap<String, Vec<Event>>,
    /// By module, and whether it is that module's candidate.
    faults: BTreeMap<(String, bool), Faulted>,
}

struct Faulted {
    message: String,
    /// The group's generation and the module's digest. A change of either is worth a try at once.
    circumstances: (u64, String),
    backoff: Backoff,
    until: Instant,
}

impl GroupState {
    pub fn new(uid: &str, wake: Arc<Notify>) -> Self {
        let (confirmed, interest, ledger, reverts, events, faults) = Default::default();
        Self {
            uid: uid.into(),
            confirmed,
            checked_sets: None,
            interest,
            ledger,
            caller: Caller::new(wake.clone()),
            proof: Proof::new(wake),
            reverts,
            events,
            faults,
        }
    }

    /// The last fault, by digest, of each module that is not to be called yet.
    pub fn backing_off(&self, generation: u64) -> BTreeMap<String, String> {
        let resting =
            self.faults.values().filter(|fault| Instant::now() < fault.until && fault.circumstances.0 == generation);
        resting.map(|fault| (fault.circumstances.1.clone(), fault.message.clone())).collect()
    }

    pub fn history(&mut self, pass: &Pass) -> History {
        let modules = pass.group.module_names();
        self.faults.retain(|(module, _), _| modules.contains(module));
        self.reverts.expire(Instant::now());
        self.ledger.history(&modules)
    }

    /// Gives how long until the module may be called again, if it has failed.
    pub fn note_fault(&mut self, decision: &Decision) -> Option<Duration> {
        let generation = decision.group.generation;
        if let Some(Comparison { candidate, trouble, .. }) = &decision.shadow {
            self.note((decision.name.clone(), true), (generation, candidate.digest.clone()), trouble.as_ref());
        }
        let has_failed = matches!(decision.trouble, Some(Trouble::Fault(_) | Trouble::BackingOff(_)));
        let module =
            decision.module.as_ref().filter(|_| has_failed || (!decision.departure && decision.took.is_some()))?;
        self.note((decision.name.clone(), false), (generation, module.digest.clone()), decision.trouble.as_ref())
    }

    fn note(
        &mut self,
        key: (String, bool),
        circumstances: (u64, String),
        trouble: Option<&Trouble>,
    ) -> Option<Duration> {
        let now = Instant::now();
        let earlier = self.faults.remove(&key).filter(|earlier| earlier.circumstances == circumstances);
        let (Trouble::Fault(message) | Trouble::BackingOff(message)) = trouble? else { return None };
        let mut fault =
            earlier.unwrap_or(Faulted { message: String::new(), circumstances, backoff: AFTER_FAULT, until: now });
        if fault.until <= now && matches!(trouble, Some(Trouble::Fault(_))) {
            (fault.message, fault.until) = (message.clone(), now + fault.backoff.next());
        }
        let wait = fault.until.saturating_duration_since(now);
        self.faults.insert(key, fault);
        Some(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failing_candidate_rests_apart_from_the_running_module_until_the_group_changes() {
        let mut state = GroupState::new("uid", Arc::default());
        let fault = Trouble::Fault("it trapped".into());
        state.note(("gc".into(), true), (1, "candidate".into()), Some(&fault));
        state.note(("gc".into(), false), (1, "running".into()), None);
        for resting in state.faults.values_mut() {
            // However slow the machine is.
            resting.until += Duration::from_hours(1);
        }
        assert_eq!(state.backing_off(1), [("candidate".into(), "it trapped".into())].into());
        assert_eq!(state.backing_off(2), BTreeMap::new());
    }
}
