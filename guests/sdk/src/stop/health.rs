//! A `healthy` call, made on one pod after another.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::{
    Duration, Plan, Pod, Scene, Time,
    call::{Attempt, Chain, Variables},
    view::Target,
};

/// How long a passed round counts. It is then made again, if it is still asked for.
const LASTS: Duration = Duration::from_secs(15);

/// Keep it in the module's memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Round {
    /// A digest of the occasion and the pods. With any other, the round starts again.
    subject: String,
    began: Time,
    /// How many of the pods have answered well.
    passed: usize,
    attempt: Attempt,
    /// Whether a pod failed in this round. The earlier answers are then old, so another round follows.
    delayed: bool,
    ended: Option<Time>,
    /// Whether it repeats a round that had passed.
    repeats: bool,
}

/// Each text completes "waiting for".
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Good,
    Asking(String),
    Bad(String),
    /// The call cannot be made as it is written.
    Invalid(String),
}

impl Round {
    /// Whether all of `pods` pass `healthy`. It is `Good` only from the plan after the last answer. A plan whose stop has
    /// to wait saves no memory, so the time of that answer must be saved first.
    pub fn check(&mut self, plan: &mut Plan, scene: &Scene, healthy: &Chain, occasion: &str, pods: &[&Pod]) -> Health {
        // A pod that is being drained may well call itself unhealthy.
        let pods: Vec<&Pod> = pods.iter().copied().filter(|pod| !scene.concerns.is_draining(pod)).collect();
        let (now, subject) = (scene.now, digest(occasion, &pods));
        let has_lapsed = self.ended.is_some_and(|ended| now.since(ended) >= LASTS);
        if self.subject != subject || has_lapsed {
            *self = Self { repeats: self.subject == subject, subject, began: now, ..Self::default() };
        }
        while let Some(pod) = pods.get(self.passed) {
            match self.ask(plan, scene, healthy, pod) {
                Health::Good if self.delayed && pods.len() > 1 => {
                    *self = Self { subject: std::mem::take(&mut self.subject), began: now, ..Self::default() };
                }
                Health::Good => (self.passed, self.attempt) = (self.passed + 1, Attempt::default()),
                other => return other,
            }
        }
        let ended = *self.ended.get_or_insert(now);
        if ended == now && !pods.is_empty() {
            plan.requeue_after(Duration::ZERO);
            return Health::Asking("the answers to the healthy call to be recorded".into());
        }
        plan.requeue_at(ended + LASTS, now);
        Health::Good
    }

    /// Takes in a reply, for a plan that may not [`check`](Self::check). Without it, a pod's last failure would stand
    /// though the pod has answered well since.
    pub fn listen(&mut self, scene: &Scene) {
        self.attempt.listen(scene);
    }

    /// The one of `pods` that the last check found `Bad`.
    pub fn failing<'a>(&self, pods: &[&'a Pod]) -> Option<&'a Pod> {
        self.attempt.failure().and(pods.get(self.passed).copied())
    }

    /// How often in a row that pod has failed.
    pub fn failures(&self) -> u32 {
        self.attempt.failure().map_or(0, |failure| failure.count)
    }

    /// Whether the last round that came to an end had passed, however long ago.
    pub fn has_passed(&self) -> bool {
        self.ended.is_some() || (self.repeats && !self.delayed)
    }

    fn ask(&mut self, plan: &mut Plan, scene: &Scene, healthy: &Chain, pod: &Pod) -> Health {
        let name = pod.name();
        let Some((set, ordinal)) = scene.place_of(name) else { return Health::Good };
        let call = match healthy.render("healthy", &Variables::of(scene, set, ordinal)) {
            Ok(call) => call,
            Err(cause) => return Health::Invalid(format!("a correction ({cause})")),
        };
        let id = format!("healthy/{}", self.began.millis);
        if self.attempt.pursue(plan, scene, &id, pod, call, "is it safe to stop a pod?") {
            return Health::Good;
        }
        let Some(failure) = self.attempt.failure() else {
            return Health::Asking(format!("{name} to answer the healthy call"));
        };
        self.delayed = true;
        Health::Bad(format!("{name} to be healthy ({})", failure.message))
    }
}

fn digest(occasion: &str, pods: &[&Pod]) -> String {
    let mut hasher = DefaultHasher::new();
    occasion.hash(&mut hasher);
    pods.iter().for_each(|pod| (&pod.meta.uid, pod.restarts()).hash(&mut hasher));
    format!("{:x}", hasher.finish())
}
