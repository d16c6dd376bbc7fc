//! Write a Stateward module in Rust: implement [`Module`] and call [`export_module!`].
//!
//! ```text
//! objects ─▶ Inventory ─▶ Snapshot ═▶ Scene ─▶ Module::plan ─▶ Plan
//!            (resource,    (the WIT    (view)   (your rules)   (plan)
//!             inventory)   contract)
//! ```
//!
//! The host builds its snapshots with [`resource`] and [`inventory`] too, so a module sees the same objects in a
//! cluster, in `stateward plan`, under `wasmtime run` and in a [`fixture`].

mod amount;
pub mod call;
pub mod command;
pub mod contract;
pub mod decode;
#[cfg(not(target_arch = "wasm32"))]
pub mod fixture;
pub mod grants;
pub mod inventory;
pub mod module;
pub mod names;
mod needs;
mod order;
mod patch;
mod plan;
mod quantity;
pub mod report;
pub mod resource;
mod scene;
mod text_form;
mod time;
pub mod view;
mod write;

pub use amount::Amount;
pub use contract::{Action, Ending, Grant, Group, Kind, Lifecycle, Need, Operation, Phase, Plan, Verb, Verdict};
pub use module::Module;
pub use names::listed;
pub use order::sorted_by_key;
pub use patch::{combine_patches, object};
pub use quantity::Quantity;
pub use scene::{MissingSet, Scene};
pub use serde_json::{Value, json};
pub use time::{Duration, Time};
pub use view::{Claim, Pod, Set};
pub use write::Write;
pub use {schemars, serde, serde_json};
