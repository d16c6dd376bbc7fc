//! A pass's part in the group's history.

use stateward_contract::{Set, extensions, names, types::Event};

use super::Report;
use crate::{
    group::{Phase, StatefulGroup},
    history::{self, Sighting, facts, stamp::Seal},
    pass::Pass,
};

impl Report {
    /// `group` is as it was written, without its profile's settings.
    pub fn observe(&mut self, seal: Seal, group: &StatefulGroup, pass: &Pass) {
        let (sets, facts) = (pass.own_sets(), facts::of_group(&group.entry.json()));
        let of_set = |name: &String| {
            let set = pass.set(name)?;
            Some(Sighting { object: history::set_named(name), meta: &set.meta, facts: pass.facts_of(set.body.clone()) })
        };
        let of_group = Sighting { object: history::GROUP.into(), meta: &group.meta, facts };
        let sightings = [of_group].into_iter().chain(sets.iter().filter_map(of_set)).collect();
        self.status.history.keep_only(&sets);
        let offers = group.status.modules.values().flat_map(|module| &module.offers);
        let aborts: Vec<&str> = offers.filter(|it| it.signal == history::ABORT).map(|it| it.token.as_str()).collect();
        self.status.history.observe(sightings, &aborts, seal, self.now);
    }

    pub fn note_keys(&mut self, module: &str, event: &Event) {
        if let Some(Ok(keys)) = extensions::read::<Vec<String>>(&event.extensions, names::CHANGED_KEYS) {
            self.status.history.add_keys(module, &keys, self.now);
        }
    }

    /// A change that no module paces leaves the group settled while Kubernetes is still at work.
    pub(super) fn note_whether_at_rest(&mut self, pass: &Pass) {
        let is_at_rest = |set: &Set| set.is_ready() && set.why_not_at_rest().is_none();
        self.is_at_rest =
            self.status.history.is_open() && pass.scene(self.now).is_ok_and(|scene| scene.sets.iter().all(is_at_rest));
    }

    pub(super) fn conclude(&mut self, group: &StatefulGroup, phase: Phase, message: &str) {
        let is_done = phase == Phase::Settled || (!group.spec.paused && self.status.is_done_but_for_housekeeping());
        let phase = match (is_done, self.is_at_rest) {
            (true, true) => Phase::Settled,
            (true, false) => Phase::Progressing,
            (false, _) => phase,
        };
        self.status.history.conclude(phase, message, self.now);
    }
}
