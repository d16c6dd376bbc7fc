//! Builders for the answer of `admit`.

use serde_json::{Value, json};

use crate::{Set, Verdict, names, patch::combine_patches, types::Amendment};

impl Verdict {
    /// Adds a merge patch to the amendment. A denial stays one.
    pub fn amend(&mut self, patch: &Value) {
        if let Some(amendment) = self.amendment() {
            amendment.patch = combine_patches(&amendment.patch, &patch.to_string());
        }
    }

    /// Makes the written set carry this annotation, or with `None` lack it.
    pub fn annotate(&mut self, written: &impl AsRef<Set>, key: &str, value: Option<&str>) {
        if written.as_ref().meta.annotation(key) != value {
            self.amend(&json!({"metadata": {"annotations": {key: value}}}));
        }
    }

    /// Adds a warning that the writer sees, such as in the output of `kubectl` or Helm.
    pub fn warn(&mut self, warning: impl Into<String>) {
        if let Some(amendment) = self.amendment() {
            amendment.warnings.push(warning.into());
        }
    }

    /// Defers the write if it is another module's. `event` completes "waits for", and must be about an object that the
    /// group watches.
    pub fn defer_until(&mut self, event: &str) {
        if let Some(amendment) = self.amendment() {
            amendment.extensions.push((names::WAITS_FOR.into(), Value::from(event).to_string()));
        }
    }

    fn amendment(&mut self) -> Option<&mut Amendment> {
        if *self == Self::Allow {
            *self = Self::Amend(Amendment { patch: "{}".into(), warnings: Vec::new(), extensions: Vec::new() });
        }
        match self {
            Self::Amend(amendment) => Some(amendment),
            Self::Allow | Self::Deny(_) => None,
        }
    }
}
