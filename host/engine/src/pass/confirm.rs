//! How much of a pass is checked against the API server before it is carried out.

use super::{Decided, Pass};
use crate::guard::Step;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confirmation {
    /// The pass must have the present group.
    Group,
    /// It must have the present form of all its objects.
    Objects,
}

impl Pass {
    /// `confirmed` is the group's [version](Self::group_version) when this host last confirmed a pass.
    pub fn confirmation(&self, decided: &Decided, has_gate: bool, confirmed: Option<u64>) -> Option<Confirmation> {
        if decided.needs_confirming() {
            return Some(Confirmation::Objects);
        }
        // Any other write is safe by its preconditions, but they do not cover the group. A cache that has just been
        // filled could hold an older spec than this host, or the one before it, has acted on.
        let may_be_an_old_spec = confirmed.is_none_or(|confirmed| self.group_version() < confirmed);
        // A set without the label or a hold may just have been detached, by a pause that the cache has yet to show.
        let is_outside = |name: &String| self.set(name).is_some() && !self.has_label(name);
        let takes_hold = decided.due_steps().any(Step::takes_a_hold)
            || (has_gate && self.may_gate() && self.group.spec.stateful_sets.iter().any(is_outside));
        (takes_hold || (may_be_an_old_spec && decided.due_steps().next().is_some())).then_some(Confirmation::Group)
    }

    pub fn group_version(&self) -> u64 {
        self.group.meta.resource_version.parse().unwrap_or(0)
    }
}
