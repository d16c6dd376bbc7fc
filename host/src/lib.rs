//! Stateward's host: all of the Kubernetes I/O, and none of the decisions.
//!
//! ```text
//! cluster (watch caches) ─▶ pass ─▶ runtime (module.plan) ─▶ guard ─▶ operator ─▶ cluster (writes), call
//! files ──────────────────▶  (the same code)  ─────────────────┴────▶ cli (print)
//! gate (webhook) ─────────▶ pass ─▶ runtime (module.admit)
//! ```
//!
//! `pass` and `guard` are synchronous and do no I/O. Only `runtime` imports wasmtime, and only `cluster` talks to
//! Kubernetes.

pub mod call;
pub mod cli;
pub mod cluster;
pub mod files;
pub mod gate;
pub mod group;
pub mod guard;
mod heap;
pub mod operator;
pub mod pass;
pub mod runtime;
pub mod serve;
mod tls;
