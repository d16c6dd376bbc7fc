//! What must never happen, judged from the watch events and from what the user did. It shares no code with the host.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Mutex;

use serde_json::Value;

use crate::{Change, Event, History, Moment, Object, Request, bytes, lock};

const STAMP: &str = "stateward.dev/reconfigured-at";

/// What the user did and allowed. Times are points in the history.
#[derive(Clone, Default)]
pub struct Account {
    /// How many new pods may be starting at once.
    pub step: u32,
    /// Each revision that may go past its canary, and since when.
    pub approved: BTreeMap<String, u64>,
    pub reconfigurations: Vec<u64>,
    /// While the user had the set deleted, with its pods.
    pub set_deleted: Vec<Range<u64>>,
    /// The UIDs of the claims that the host asked to delete.
    pub deleted_claims: BTreeSet<String>,
    pub wrong_deletions: Vec<String>,
}

/// Judges each delete of a claim as it passes the proxy. No precondition spans two objects, so it goes by what the user
/// wanted when the host began its last check.
#[derive(Default)]
pub(super) struct Deletions(Mutex<Wanted>);

#[derive(Default)]
struct Wanted {
    now: u32,
    /// The least since the check began.
    at_check: Option<u32>,
    wrong: Vec<String>,
}

impl Deletions {
    pub fn want(&self, replicas: u32) {
        let mut wanted = lock(&self.0);
        (wanted.now, wanted.at_check) = (replicas, wanted.at_check.map(|earlier| earlier.min(replicas)));
    }

    pub fn overhear(&self, request: &Request) {
        let mut wanted = lock(&self.0);
        if request.method == "GET" && request.path.ends_with("/statefulgroups/db") {
            wanted.at_check = Some(wanted.now);
        } else if request.method == "DELETE" && request.is_for("persistentvolumeclaims") {
            let replicas = wanted.at_check.take().unwrap_or(wanted.now);
            if request.path.rsplit('-').next().and_then(|ordinal| ordinal.parse().ok()) < Some(replicas) {
                wanted.wrong.push(format!("a claim is lost: {} with {replicas} replicas wanted", request.path));
            }
        }
    }

    pub fn wrong(&self) -> Vec<String> {
        lock(&self.0).wrong.clone()
    }
}

/// Of the set `db`.
pub fn violations(history: &History, account: &Account) -> Vec<String> {
    let mut observer = Observer { before: history.start().clone(), ..Observer::new(account) };
    let mut found = account.wrong_deletions.clone();
    for (event, now) in history.moments() {
        let verdict = match event.kind() {
            "PersistentVolumeClaim" => observer.claim(event),
            "StatefulSet" => observer.set(event, &now),
            "Pod" => observer.pod(event, &now),
            _ => None,
        };
        found.extend(verdict.map(|verdict| format!("{verdict}, at {event}")));
        observer.before = now;
    }
    found
}

struct Observer<'a> {
    account: &'a Account,
    before: Moment,
    /// The ordinals that a raise added, and that have not been ready since.
    starting: BTreeSet<u32>,
    /// The pods that were stopped within the range, and are not back.
    down: BTreeSet<u32>,
    /// By UID, the pods that have been outside the range, or unlike the template. The controller can act on that late.
    condemned: BTreeSet<String>,
    outdated: BTreeSet<String>,
    /// How often each pod was restarted with only a new configuration to explain it.
    restarts: BTreeMap<u32, usize>,
}

fn replicas(set: &Value) -> u32 {
    set["spec"]["replicas"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(u32::MAX)
}

impl<'a> Observer<'a> {
    fn new(account: &'a Account) -> Self {
        let (before, starting, down, condemned, outdated, restarts) = Default::default();
        Self { account, before, starting, down, condemned, outdated, restarts }
    }

    fn claim(&self, event: &Event) -> Option<&'static str> {
        let (claim, earlier) = (&event.object, self.before.claim(event.object.name()));
        if (claim.is_terminating() || event.change == Change::Deleted)
            && !self.account.deleted_claims.contains(claim.uid())
        {
            return Some("a claim is lost");
        }
        (earlier.uid() == claim.uid() && bytes(claim.requested()) < bytes(earlier.requested()))
            .then_some("a claim shrinks")
    }

    fn set(&mut self, event: &Event, now: &Moment) -> Option<&'static str> {
        let (set, earlier) = (&event.object, self.before.set("db"));
        let (from, to) = (replicas(earlier), replicas(set));
        now.pods().for_each(|pod| self.compare(pod, set));
        self.starting.retain(|ordinal| *ordinal < to);
        self.down.retain(|ordinal| *ordinal < to);
        self.starting.extend(from..to);
        (to > from && self.starting.len() > self.account.step as usize).then_some("a step is exceeded")
    }

    fn compare(&mut self, pod: &Value, set: &Value) {
        let stamp = set["spec"]["template"].annotation(STAMP);
        if pod.ordinal() >= replicas(set) {
            self.condemned.insert(pod.uid().into());
        }
        if !set.is_null() && (pod.image(), pod.annotation(STAMP)) != (set.image(), stamp) {
            self.outdated.insert(pod.uid().into());
        }
    }

    fn pod(&mut self, event: &Event, now: &Moment) -> Option<&'static str> {
        let (pod, time) = (&event.object, event.object.resource_version());
        self.compare(pod, now.set("db"));
        if pod.is_ready() {
            self.starting.remove(&pod.ordinal());
            self.down.remove(&pod.ordinal());
        }
        // A set that is made again after its pods were deleted has only the one revision.
        let set_was_deleted = self.account.set_deleted.iter().any(|it| it.contains(&time));
        if event.change == Change::Added {
            let is_approved = self.account.approved.get(pod.revision()).is_some_and(|since| *since < time);
            let is_alike = |other: &&Value| other.revision() == pod.revision() && !other.is_terminating();
            let staying = now.pods().filter(is_alike).filter(|other| !self.condemned.contains(other.uid()));
            return (!is_approved && !set_was_deleted && staying.count() > 1)
                .then_some("an unapproved revision runs past its canary");
        }
        let earlier = self.before.pod(pod.name());
        let stops = (pod.is_terminating() || event.change == Change::Deleted) && !earlier.is_terminating();
        if !stops || self.condemned.contains(pod.uid()) || set_was_deleted {
            return None;
        }
        let is_one_too_many = earlier.is_ready() && !self.down.is_empty();
        self.down.insert(pod.ordinal());
        if !self.outdated.contains(pod.uid()) {
            let restarts = self.restarts.entry(pod.ordinal()).or_default();
            *restarts += 1;
            if *restarts > self.account.reconfigurations.iter().filter(|at| **at < time).count() {
                return Some("a pod restarts without cause");
            }
        }
        is_one_too_many.then_some("two pods are down at once")
    }
}
