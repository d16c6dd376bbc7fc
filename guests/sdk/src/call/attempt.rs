//! Tracks one call to a pod across passes, retries and restarts of the operator.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ANSWER;
use crate::{
    Action, Duration, Ending, Plan, Pod, Scene, Time,
    contract::{Call, Reply},
};

const LONGEST_BACKOFF_SECONDS: u64 = 30;
const EXCERPT_CHARS: usize = 200;

/// Keep it in the module's memory: a reply is delivered only until a plan that saw it is done.
///
/// It follows one question at a time. Another id, or another pod UID, starts it afresh; to ask the same question again,
/// set it to its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attempt {
    question: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    succeeded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Failure {
    /// The cause, and the start of what the pod said. It does not name the pod.
    pub message: String,
    /// Whether the pod answered, as opposed to not being reached.
    pub answered: bool,
    /// Failures in a row.
    pub count: u32,
    pub retry_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Not yet sent, lost in a restart of the operator, or due for a retry: plan [`Attempt::action`].
    Ask,
    Running,
    Succeeded,
    /// [`Attempt::failure`] has the cause.
    Failed {
        retry_at: Time,
    },
}

impl Attempt {
    /// Asks until the call has succeeded, with backoff, and says whether it has. `id` names the question.
    pub fn pursue(&mut self, plan: &mut Plan, scene: &Scene, id: &str, pod: &Pod, call: Call, reason: &str) -> bool {
        match self.progress(scene, id, pod) {
            Progress::Ask if plan.actions.iter().all(|action| action.id != self.action_id()) => {
                plan.act(self.action(pod, call, reason));
            }
            Progress::Failed { retry_at } => plan.requeue_at(retry_at, scene.now),
            Progress::Ask | Progress::Running | Progress::Succeeded => {}
        }
        self.succeeded
    }

    /// Takes in the call's outcome, if there is one, and says what is next.
    pub fn progress(&mut self, scene: &Scene, id: &str, pod: &Pod) -> Progress {
        let question = format!("{id}/{}", pod.meta.uid);
        if self.question != question {
            *self = Self { question, ..Self::default() };
        }
        let is_running = matches!(scene.ending(&self.action_id()), Some(Ending::Running));
        self.listen(scene);
        match &self.failure {
            _ if self.succeeded => Progress::Succeeded,
            _ if is_running => Progress::Running,
            Some(Failure { retry_at, .. }) if scene.now < *retry_at => Progress::Failed { retry_at: *retry_at },
            _ => Progress::Ask,
        }
    }

    /// Only takes in the outcome. A plan that does not pursue the question would otherwise lose the reply.
    pub fn listen(&mut self, scene: &Scene) {
        match scene.ending(&self.action_id()) {
            _ if self.succeeded => {}
            Some(Ending::Replied(reply @ Reply { failure: Some(cause), .. })) => {
                self.fail(with_excerpt(cause, reply), reply.answered, scene.now);
            }
            Some(Ending::Replied(_)) => (self.succeeded, self.failure) = (true, None),
            Some(Ending::Refused(cause) | Ending::Failed(cause)) => self.fail(cause.clone(), false, scene.now),
            _ => {}
        }
    }

    /// The action for the question last given to [`Attempt::progress`].
    pub fn action(&self, pod: &Pod, call: Call, reason: &str) -> Action {
        Action::call(self.action_id(), pod, call, reason)
    }

    /// The last failure. It stays during a retry, so that a status does not flicker.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    fn failures(&self) -> u32 {
        self.failure.as_ref().map_or(0, |failure| failure.count)
    }

    /// Each try has its own id, so a reply that is delivered twice counts once.
    fn action_id(&self) -> String {
        format!("{}/{}", self.question, self.failures())
    }

    fn fail(&mut self, message: String, answered: bool, now: Time) {
        let backoff = Duration::from_secs(2u64.saturating_pow(self.failures()).min(LONGEST_BACKOFF_SECONDS));
        let count = self.failures().saturating_add(1);
        self.failure = Some(Failure { message, answered, count, retry_at: now + backoff });
    }
}

fn with_excerpt(cause: &str, reply: &Reply) -> String {
    let answer = reply.fields.iter().find(|(name, _)| name == ANSWER).map_or("", |(_, json)| json);
    let answer = match serde_json::from_str(answer) {
        Ok(Value::String(text)) => text,
        _ => answer.into(),
    };
    let mut printable =
        answer.trim_ascii().chars().map(|character| if character.is_control() { ' ' } else { character });
    let excerpt: String = printable.by_ref().take(EXCERPT_CHARS).collect();
    let more = if printable.next().is_some() { "…" } else { "" };
    if excerpt.is_empty() { cause.into() } else { format!("{cause}: {excerpt}{more}") }
}
