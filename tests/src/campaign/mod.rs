//! The fault campaign. One seed makes one schedule: what a user does to a group, and what goes wrong meanwhile.
//!
//! ```text
//! seed ─▶ Schedule ─▶ User ───────────────▶ the cluster ─▶ History ─▶ observer
//!             └─────▶ Nemesis ─▶ Proxy ─▶ the host ──▲
//! ```
//!
//! The seed fixes the choices and not the timing, so a schedule that failed once may need several runs to fail again.

mod caches;
mod nemesis;
pub mod observer;
mod schedule;
mod user;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use schedule::{Move, Schedule};

use self::{nemesis::Nemesis, user::User};
use crate::{Cluster, Scenario};

/// How often each fault struck and each move was made.
pub type Tally = BTreeMap<String, usize>;

/// Runs a schedule, and panics on anything that must not happen.
pub fn run(schedule: &Schedule, cluster: &Cluster) -> Tally {
    let own_cluster = schedule.moves.contains(&Move::RestartApiServer).then(Cluster::start);
    let test = Scenario::on(own_cluster.as_ref().unwrap_or(cluster));
    let (mut user, operator) = User::install(&test, schedule);
    let start = test.mark();

    let nemesis = Nemesis::start(&operator, schedule.seed, Arc::clone(&user.deletions));
    schedule.moves.iter().for_each(|each| user.make(*each));
    user.wait_for_end_state();
    let mut tally = nemesis.stop();

    caches::wait_until_current(&test, &operator);
    operator.wait_for_pass("db");
    user.wait_for_end_state();
    operator.assert_quiet("db");
    let violations = observer::violations(&test.history().since(start), &user.account(&operator));
    assert!(violations.is_empty(), "{}", violations.join("\n"));
    user.tear_down();

    for each in &schedule.moves {
        *tally.entry(format!("user: {}", each.name())).or_default() += 1;
    }
    tally
}
