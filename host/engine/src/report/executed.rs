//! How far one module's steps got, and what stopped them.

use stateward_contract::{Action, Ending, types::Outcome};

use crate::{
    group::Recreation,
    guard::{Standing, Step},
};

#[derive(Default)]
pub struct Executed {
    /// Of all actions but the calls that are made.
    pub outcomes: Vec<Outcome>,
    /// The steps that changed something or prepared a call.
    pub done: Vec<Step>,
    /// Why the rest were not.
    pub halt: Option<Halt>,
    pub recreation: Option<Recreation>,
}

#[derive(Clone)]
pub enum Halt {
    /// A change that the host will see lifts it.
    Deferred(String),
    /// The snapshot was out of date.
    Stale(Option<String>),
    /// The API server's answer will stay the same until someone changes something.
    Refused(String),
    /// The request failed, and may work the next time.
    Failed(String),
    /// The API server asks for patience, as for a disruption budget.
    Throttled(String),
    /// Someone keeps undoing the write.
    Fight(String),
}

impl Executed {
    /// What comes of the next step, if it is not to be performed. `Ok` says whether anything happened.
    pub fn skips(&self, step: &Step) -> Option<Result<bool, Halt>> {
        match &step.standing {
            Standing::Dropped => Some(Ok(false)),
            _ if self.halt.is_some() => {
                Some(Err(Halt::Deferred("an earlier action of the plan was not applied".into())))
            }
            Standing::Deferred(reason) => Some(Err(Halt::Deferred(reason.clone()))),
            Standing::Due => None,
        }
    }

    pub fn note(&mut self, step: &Step, result: Result<bool, Halt>) {
        let uid = step.seen.as_ref().map_or("", |seen| &seen.meta.uid);
        match result {
            Ok(has_changed) => {
                self.done.extend(has_changed.then(|| step.clone()));
                if !step.is_call() {
                    self.end(&step.action, uid, Ending::Applied);
                }
            }
            Err(halt) => {
                self.end(&step.action, uid, halt.ending());
                self.halt.get_or_insert(halt);
            }
        }
    }

    pub fn end(&mut self, action: &Action, uid: &str, ending: Ending) {
        let (id, verb, name) = (action.id.clone(), action.operation.verb(), action.name.clone());
        self.outcomes.push(Outcome { id, verb, name, uid: uid.into(), ending, extensions: Vec::new() });
    }
}

impl Halt {
    pub fn is_brief(&self) -> bool {
        match self {
            Self::Stale(reason) => reason.is_none(),
            Self::Failed(_) => true,
            Self::Deferred(_) | Self::Refused(_) | Self::Throttled(_) | Self::Fight(_) => false,
        }
    }

    pub fn ending(&self) -> Ending {
        match self {
            Self::Deferred(reason) | Self::Stale(Some(reason)) => Ending::Deferred(reason.clone()),
            Self::Stale(None) => Ending::Conflict,
            Self::Throttled(cause) => Ending::Throttled(cause.clone()),
            Self::Refused(error) | Self::Failed(error) => Ending::Failed(error.clone()),
            Self::Fight(reason) => Ending::Refused(reason.clone()),
        }
    }
}
