use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stateward_sdk::{Scene, Time, call::Attempt, stop::Round};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<Case>,
    /// The pods that were removed after `beforeStop`. If one of them comes back, it gets `afterStart`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub removed: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patient: Option<Patient>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
}

impl Memory {
    /// Whether a stop is asked for can depend on these answers, and which round a plan goes on with depends on that.
    pub fn hear_health(&mut self, scene: &Scene) {
        let of_case = self.case.iter_mut().flat_map(|case| [&mut case.group_health, &mut case.own_health]);
        of_case.chain(self.patient.as_mut().map(|patient| &mut patient.health)).for_each(|round| round.listen(scene));
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    pub token: String,
    pub health: Round,
    /// Whether it passed, and what to tell.
    pub finding: Option<(bool, String)>,
}

/// A pod that failed `healthy` when another was to stop. It is asked until it passes or is replaced.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Patient {
    pub pod: String,
    pub uid: String,
    pub health: Round,
}

/// One pod's stop, from the first question until the pod is back and healthy. There is one at a time.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact that stays true once it is")]
pub struct Case {
    pub pod: String,
    /// Of the pod before the stop.
    pub uid: String,
    pub opened: Time,
    /// The pod has not been healthy since its last stop.
    pub is_suspect: bool,
    /// Whether `beforeStop.call` may have been made.
    pub is_draining: bool,
    /// The pod came back drained, `afterStart` has failed on it, and it is to stop again.
    pub is_still_drained: bool,
    pub is_cleared: bool,
    pub is_called_off: bool,
    /// When the pod said that it needs no `beforeStop.call`.
    pub declined: Option<Time>,
    /// Since when no module has asked for the stop, or since when the pod has been gone.
    pub since: Option<Time>,
    pub group_health: Round,
    pub own_health: Round,
    pub when: Attempt,
    pub call: Attempt,
    /// How often `beforeStop.call` has been made again, because the pod still needed it.
    pub repeats: u32,
    pub until: Attempt,
    pub after_start: Attempt,
}

impl Case {
    pub fn token(&self) -> String {
        format!("{}/{}", self.uid, self.opened.millis)
    }
}
