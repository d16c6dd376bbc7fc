//! A release as its set records it. It is on the set, so that it outlives the group's status and the group itself.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stateward_sdk::{Set, Time, serde_json, view::Target};

use crate::{memory::Memory, template::Change};

pub const RELEASE: &str = "stateward.dev/release";

/// One revision on its way through one set.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Release {
    pub set: String,
    pub revision: String,
    /// When the module first saw the revision. It tells this release from any other of the same revision.
    pub id: u64,
    pub change: Change,
    /// Failures and aborts so far.
    pub setbacks: u32,
    pub step: usize,
    pub stage: Stage,
    /// While `Rolling`, when the deadline started to run. While `Ready`, when the pause began.
    pub since: Option<Time>,
    /// Why the step's analysis failed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breach: Option<String>,
    /// Whether a person sent `force`, which skips the remaining steps and checks.
    pub forced: bool,
    /// Whether a person sent `full`, which skips the remaining pauses.
    pub full: bool,
    /// The ordinals that the release has reached, also those that a scale-down has removed since. Newer code may have
    /// written their disks, so they always come back on the newest template.
    pub reached: BTreeSet<u32>,
    /// Those of them that have not been seen on this revision. While they are away, they are no canary of it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unproven: BTreeSet<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// It waits for the sets before it.
    #[default]
    Queued,
    /// The template was pending before the module first saw the set, so nobody is known to have approved it.
    Found,
    /// The set is named in `approveBefore`.
    Asking,
    Rolling,
    Ready,
    Failed,
    Aborted,
    RolledBack,
}

impl Release {
    /// A record that cannot be read counts as a release that nobody has approved.
    pub fn recorded(set: &Set, memory: &Memory) -> Option<Self> {
        let unreadable = |_| Self { stage: Stage::Found, ..Self::default() };
        let recorded = set.meta.annotation(RELEASE).map(|text| serde_json::from_str(text).unwrap_or_else(unreadable));
        recorded.or_else(|| memory.release.clone().filter(|release| release.set == set.name()))
    }

    pub fn enter(&mut self, stage: Stage, since: Option<Time>) {
        if matches!(stage, Stage::Failed | Stage::Aborted | Stage::RolledBack) {
            self.setbacks = self.setbacks.saturating_add(1);
        }
        (self.stage, self.since, self.breach) = (stage, since, None);
        if self.is_given_up() {
            self.reached.clear();
            self.unproven.clear();
        }
    }

    pub fn reach_unseen(&mut self, ordinal: u32) {
        if self.reached.insert(ordinal) {
            self.unproven.insert(ordinal);
        }
    }

    pub fn is_given_up(&self) -> bool {
        matches!(self.stage, Stage::Aborted | Stage::RolledBack)
    }

    pub fn has_started(&self) -> bool {
        !matches!(self.stage, Stage::Queued | Stage::Found | Stage::Asking)
    }

    /// A signal stays on the group after use. So the token changes with each step and failure, and an old signal never
    /// matches again.
    pub fn token(&self) -> String {
        let place = if self.has_started() { self.setbacks.to_string() } else { "start".into() };
        format!("{}/{place}", self.token_at(self.step))
    }

    pub fn token_at(&self, step: usize) -> String {
        format!("{}/step-{}/{}", self.revision, step + 1, self.id)
    }
}
