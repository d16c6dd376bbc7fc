//! What Stateward decides about a group. It is synchronous and does no I/O, so the operator, the gate and
//! `stateward plan` all run the same code, and it is tested with no cluster and no WebAssembly.
//!
//! ```text
//! ledger ─▶ report
//!              ▼
//! forecast ─▶ pass ─▶ guard ─▶ call (what a call to a pod must be)
//!              │        └────▶ group (the resource and its status) ─▶ history
//!              ├─▶ profile (a database's settings, merged into the group)
//!              └─▶ module (the traits behind which modules run)
//! ```

pub mod call;
pub mod forecast;
pub mod group;
pub mod guard;
pub mod history;
pub mod ledger;
mod module;
pub mod pass;
pub mod profile;
pub mod report;

pub use module::{Code, Failure, Module, Modules};
