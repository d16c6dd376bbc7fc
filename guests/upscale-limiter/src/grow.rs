//! Which sets gain pods now.

use stateward_sdk::{
    call::{Chain, Progress},
    view::Target,
};

use crate::{
    budget::count,
    hooks::{self, Effect, Question},
    members,
    memory::Adding,
    pass::Pass,
    quorum,
    scaling::Scaling,
    wait::Wait,
};

pub fn grow(pass: &mut Pass, scalings: &mut [Scaling], mut budget: u32) {
    let has_formed = pass.scene.quorum_formed();
    let mut refused = pass.memory.adding.take().filter(|_| has_formed && pass.settings.before_add.is_some());
    let mut voters_wait = None;
    if has_formed && !can_wait_for_announcements(pass, scalings) {
        budget = bring_back_former_members(pass, scalings, budget);
    }
    // An announced voter that has just been brought back needs no more announcing.
    refused.take_if(|adding| {
        scalings.iter().any(|scaling| scaling.set.name() == adding.set && scaling.next > scaling.set.replicas())
    });
    if let Some(wait) = finish_announced(pass, scalings, &mut refused) {
        (voters_wait, budget) = (Some(wait), budget.saturating_sub(1));
    } else if !has_formed {
        budget = start_voters_together(pass, scalings, budget);
    } else if budget > 0 && scalings.iter().any(|scaling| scaling.is_voter && scaling.may_add() > 0) {
        voters_wait = quorum::why_none_may_join(pass, scalings);
    }
    for scaling in scalings.iter_mut().filter(|scaling| scaling.shortfall() > 0 && scaling.wait.is_none()) {
        if let Some(wait) = scaling.why_count_cannot_change() {
            scaling.wait = Some(wait);
        } else if scaling.may_add() == 0 {
            scaling.wait = scaling.unapproved.clone().or(Some(Wait::For("a quorum, for beforeAdd to call".into())));
        } else if budget == 0 {
            scaling.wait = Some(Wait::Room(1));
        } else if !scaling.is_voter {
            budget -= grow_by_step(pass, scaling, budget);
        } else {
            if voters_wait.is_none() {
                voters_wait = Some(add_voter(pass, scaling, refused.take()));
                budget -= 1;
            }
            scaling.wait.clone_from(&voters_wait);
        }
    }
    // Remember a refused announcement while the other voters are waited for, so that its backoff is not reset.
    if voters_wait.is_some() && refused.is_some() {
        pass.memory.adding = refused;
    }
}

/// A set waits only for its own new pods. If other pods are unready, more capacity may be what they need.
fn grow_by_step(pass: &Pass, scaling: &mut Scaling, budget: u32) -> u32 {
    let free = pass.settings.step(scaling.wanted()).saturating_sub(count(scaling.starting.iter()));
    // A returning pod may need the new revision, and one write cannot give the pod above it the old one.
    let free = if scaling.is_releasing() { free.min(1) } else { free };
    let added = scaling.may_add().min(free).min(budget);
    scaling.raise(added);
    scaling.wait = if added == budget { Some(Wait::Room(1)) } else { scaling.first_start() };
    added
}

/// The other voters may be unready only because former members are missing, so these wait for no one. Returns how many
/// more pods may be created.
fn bring_back_former_members(pass: &mut Pass, scalings: &mut [Scaling], mut budget: u32) -> u32 {
    for scaling in scalings.iter_mut().filter(|scaling| scaling.is_voter && scaling.why_count_cannot_change().is_none())
    {
        let back = members::former(scaling.set, &scaling.drained).min(scaling.shortfall()).min(budget);
        if back > 0 {
            // If a claim has just been deleted, its pod would start empty and unannounced.
            pass.plan.confirm();
            scaling.bring_back(back);
            budget -= back;
        }
    }
    budget
}

/// A claim does not prove membership: a person may have removed the member, or made the claim ahead. So a quorum that
/// needs no repair gets each voter through `beforeAdd`, which is safe to repeat.
fn can_wait_for_announcements(pass: &Pass, scalings: &[Scaling]) -> bool {
    let voters = || scalings.iter().filter(|scaling| scaling.is_voter);
    let former: u32 = voters().map(|scaling| members::former(scaling.set, &scaling.drained)).sum();
    let is_sound = |scaling: &Scaling| scaling.set.unready_ordinals().all(|ordinal| scaling.never_served(ordinal));
    pass.settings.before_add.is_some()
        && pass.scene.ready_voters() > pass.scene.quorum_size().saturating_add(former) / 2
        && voters().all(is_sound)
}

/// Before there is a quorum, no voter can become ready alone. So all start at once, ahead of other pods, or none does.
/// Returns how many more pods may be created.
fn start_voters_together(pass: &Pass, scalings: &mut [Scaling], budget: u32) -> u32 {
    let needed: u32 = scalings.iter().filter(|scaling| scaling.is_voter).map(Scaling::may_add).sum();
    // If one set started while another still had `quorum-formed`, the quorum would seem to have formed.
    let has_stale_marks = pass.scene.voters().filter(|set| quorum::is_marked(set)).count() > 1;
    for scaling in scalings.iter_mut().filter(|scaling| scaling.is_voter && scaling.may_add() > 0) {
        if needed > budget {
            scaling.wait = Some(Wait::Room(needed));
        } else if has_stale_marks {
            scaling.wait = Some(Wait::For("the marks of the earlier quorum to be cleared".into()));
        } else {
            scaling.raise(scaling.may_add());
        }
    }
    budget.saturating_sub(needed)
}

/// Starts a voter that the application may have been told of, even if it is no longer wanted. Otherwise the application
/// would count it as a missing member for ever. Returns what the other voters wait for. If the application refused the
/// announcement, it stays in `adding` and the voter need not start.
fn finish_announced(pass: &mut Pass, scalings: &mut [Scaling], adding: &mut Option<Adding>) -> Option<Wait> {
    let (chain, announced) = (pass.settings.before_add.as_ref()?, adding.as_mut()?);
    let is_next = |scaling: &&mut Scaling| {
        scaling.is_voter
            && scaling.set.name() == announced.set
            && scaling.after(scaling.set.replicas()) == announced.ordinal
    };
    let scaling = scalings.iter_mut().find(is_next)?;
    if let Some(question) = announcement(pass, scaling, chain) {
        let progress = question.progress(pass.scene, &mut announced.attempt);
        if progress != Progress::Running && announced.attempt.failure().is_some_and(|failure| failure.answered) {
            return None;
        }
    }
    scaling.wait = Some(add_voter(pass, scaling, adding.take()));
    scaling.wait.clone()
}

/// Announces the set's next pod and then adds it. Returns what the voter after it waits for.
fn add_voter(pass: &mut Pass, scaling: &mut Scaling, earlier: Option<Adding>) -> Wait {
    let ordinal = scaling.after(scaling.set.replicas());
    let name = scaling.set.pod_name(ordinal);
    if let Some(chain) = &pass.settings.before_add {
        let attempt = earlier.map(|adding| adding.attempt).unwrap_or_default();
        let mut adding = Adding { set: scaling.set.name().into(), ordinal, attempt };
        let wait = match announcement(pass, scaling, chain) {
            Some(question) if question.pursue(&mut pass.plan, pass.scene, &mut adding.attempt) => None,
            Some(question) => Some(question.wait("be announced", &adding.attempt)),
            None => Some(Wait::For(format!("a running voter to announce {name} to"))),
        };
        if let Some(wait) = wait {
            (pass.memory.adding, pass.announcing) = (Some(adding), Some(wait.clone()));
            return wait;
        }
    }
    scaling.raise(1);
    Wait::pod(&name, "be created")
}

fn announcement<'a>(pass: &Pass<'a>, scaling: &Scaling<'a>, chain: &'a Chain) -> Option<Question<'a>> {
    let (set, ordinal) = (scaling.set, scaling.after(scaling.set.replicas()));
    let callee = hooks::peer(pass.scene, set, ordinal)?;
    Some(Question { field: "beforeAdd", chain, set, ordinal, callee, effect: Effect::Disrupts })
}
