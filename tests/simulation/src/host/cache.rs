//! The host's view. Each kind lags by itself, and the answer to a request goes in at once.

use std::collections::BTreeMap;

use fastrand::Rng;
use stateward_campaign::{Change, Object};
use stateward_contract::{Time, inventory::Inventory, names};

use crate::cluster::Store;

/// All other kinds share one more watch.
const KINDS: [&str; 4] = [names::GROUP, names::SET, names::POD, names::CLAIM];

#[derive(Default)]
pub struct Cache {
    /// The latest event that is known of each kind and name.
    known: BTreeMap<(String, String), usize>,
    /// For each watch, the next event to look at, and the time before which it stalls.
    watches: [(usize, Option<Time>); KINDS.len() + 1],
    /// Whether an object has changed since this was last taken. The echo of a write is no change.
    pub has_news: bool,
}

fn watch_of(kind: &str) -> usize {
    KINDS.iter().position(|it| *it == kind).unwrap_or(KINDS.len())
}

impl Cache {
    /// As it was so many events ago.
    pub fn listed(store: &Store, behind: usize) -> Self {
        let (mut cache, end) = (Self::default(), store.events.len().saturating_sub(behind));
        (0..end).for_each(|event| cache.take_in(store, event));
        cache.watches.fill((end, None));
        cache
    }

    fn take_in(&mut self, store: &Store, event: usize) {
        let key = (store.events[event].kind().to_owned(), store.events[event].object.name().to_owned());
        if self.known.get(&key).is_none_or(|known| *known < event) {
            self.known.insert(key, event);
            self.has_news = true;
        }
    }

    pub fn remember_the_last_write(&mut self, store: &Store) {
        self.take_in(store, store.events.len() - 1);
    }

    pub fn stall(&mut self, watch: usize, until: Time) {
        self.watches[watch].1 = Some(until);
    }

    pub fn stalled_until(&self, now: Time) -> Option<Time> {
        self.watches.iter().filter_map(|(_, until)| *until).filter(|until| *until > now).min()
    }

    /// Takes in some events of one watch, and says whether there were any.
    pub fn listen(&mut self, store: &Store, rng: &mut Rng) -> bool {
        let (first, most) = (rng.usize(..self.watches.len()), rng.usize(1..8));
        (0..self.watches.len()).any(|offset| {
            let watch = (first + offset) % self.watches.len();
            let (next, stalled_until) = self.watches[watch];
            if stalled_until > Some(store.time) {
                return false;
            }
            let is_its = |event: &usize| watch_of(store.events[*event].kind()) == watch;
            let events: Vec<_> = (next..store.events.len()).filter(is_its).take(most).collect();
            self.watches[watch].0 = events.get(most - 1).map_or(store.events.len(), |last| last + 1);
            events.iter().for_each(|event| self.take_in(store, *event));
            !events.is_empty()
        })
    }

    /// Takes in all that the API server has. The watches still bring its events.
    pub fn renew(&mut self, store: &Store) {
        let from = self.watches.iter().map(|(next, _)| *next).min().unwrap_or(0);
        (from..store.events.len()).for_each(|event| self.take_in(store, event));
    }

    pub fn inventory(&self, store: &Store) -> Inventory {
        let existing = self.known.values().filter(|event| store.events[**event].change != Change::Deleted);
        existing.map(|event| store.entry(*event)).collect()
    }
}
