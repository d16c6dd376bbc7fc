//! The operator's I/O, one request at a time. What it decides and reports is the engine's own code.

mod cache;
mod calls;
mod gate;
mod pass;
mod recreate;
mod writes;

use fastrand::Rng;
use stateward_campaign::Witness;
use stateward_contract::{Duration, Time};
use stateward_engine::ledger::Ledger;

pub use self::cache::Cache;
use self::{calls::Made, pass::Work};
use crate::cluster::{Refusal, Store};
use crate::modules::Catalog;
use crate::{Fault, Flaw};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Operator {
        has_gate: bool,
    },
    /// `stateward detach`, which has no cache.
    Detach,
}

/// One process. A crash loses all of it.
pub struct Host {
    role: Role,
    flaw: Option<Flaw>,
    pub cache: Cache,
    state: GroupState,
    work: Option<Box<Work>>,
    /// When the next pass is due, if nothing changes before.
    pub due: Option<Time>,
    failures: u32,
    /// For `detach`, the sets in which it found no unfinished release.
    pub checked_sets: Vec<(String, u64)>,
    pub writes: usize,
    /// The steps that it has tried.
    pub actions: usize,
}

#[derive(Default)]
struct GroupState {
    uid: String,
    confirmed: Option<u64>,
    ledger: Ledger<Made>,
}

/// The way to the API server, for one step.
pub struct Line<'a> {
    pub store: &'a mut Store,
    pub witness: &'a Witness,
    pub fault: Option<Fault>,
}

enum Failure {
    Refused(Refusal),
    Network,
}

impl Host {
    pub fn new(role: Role, flaw: Option<Flaw>, cache: Cache, now: Time) -> Self {
        Self {
            role,
            flaw,
            cache,
            state: GroupState::default(),
            work: None,
            due: Some(now),
            failures: 0,
            checked_sets: Vec::new(),
            writes: 0,
            actions: 0,
        }
    }

    fn catalog(&self) -> Catalog {
        Catalog { clears_stops: self.flaw != Some(Flaw::SkipsClearance) }
    }

    pub fn is_in_a_pass(&self) -> bool {
        self.work.is_some()
    }

    /// Whether the next step of the pass is a request that can fail.
    pub fn is_about_to_ask(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.is_about_to_ask())
    }

    pub fn wake_at(&mut self, time: Time) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    fn retry(&mut self, now: Time) {
        self.wake_at(now + Duration { millis: (100 << self.failures.min(9)).min(30_000) });
        self.failures += 1;
    }

    /// Takes in watch events or a pod's reply, and says whether there was any.
    pub fn listen(&mut self, store: &Store, witness: &Witness, rng: &mut Rng) -> bool {
        let has_watched = self.role != Role::Detach && self.cache.listen(store, rng);
        let has_a_reply = !has_watched && calls::answer_one(&mut self.state.ledger, &witness.database, &store.now, rng);
        self.wake_for_news(store.time);
        if has_a_reply {
            self.wake_at(store.time);
        }
        has_watched || has_a_reply
    }

    fn wake_for_news(&mut self, now: Time) {
        if std::mem::take(&mut self.cache.has_news) && self.role != Role::Detach {
            self.wake_at(now);
        }
    }

    fn send<T>(&mut self, line: &mut Line, write: impl FnOnce(&mut Store) -> Result<T, Refusal>) -> Result<T, Failure> {
        let (fault, before) = (line.fault.take(), line.store.version());
        self.writes += 1;
        if fault == Some(Fault::FailedRequest) {
            return Err(Failure::Network);
        }
        let answer = write(line.store).map_err(Failure::Refused);
        if fault == Some(Fault::LostReply) {
            return Err(Failure::Network);
        } else if line.store.version() > before {
            self.cache.remember_the_last_write(line.store);
        }
        answer
    }
}
