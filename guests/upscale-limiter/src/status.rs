//! The module's status: each set's state, and what each pod that is still to be added or removed waits for.

use stateward_sdk::{Phase, view::Target};

use crate::{budget::Totals, pass::Pass, scaling::Scaling, wait::Wait, wish::SETTING};

const LONGEST_LIST: usize = 25;

pub fn report(pass: &mut Pass, scalings: &[Scaling], totals: Totals) {
    for missing in &pass.scene.missing_sets {
        pass.plan.report(Phase::Blocked, missing.message(&pass.scene.group));
    }
    if let Some(message) = deadlock(scalings, totals) {
        pass.plan.report(Phase::Blocked, message);
    }
    for scaling in scalings {
        let (phase, message) = summary(scaling, &pass.scene.group.name);
        let wait = scaling.wait.clone().or_else(|| scaling.first_start());
        if phase == Phase::Waiting && matches!(wait, Some(Wait::Settle(..))) {
            pass.plan.detail("waitKind", "timer");
        }
        pass.report(phase, message);
    }
    let mut waits: Vec<String> = scalings.iter().flat_map(waits).collect();
    let left = waits.len();
    pass.memory.moves = if left == 0 { 0 } else { pass.memory.moves.max(left) };
    if left > 0 {
        pass.plan.progress(pass.memory.moves - left, pass.memory.moves, "pods added or removed");
    }
    if left > LONGEST_LIST {
        waits.truncate(LONGEST_LIST);
        waits.push(format!("and {} more", left - LONGEST_LIST));
    }
    pass.plan.waiting_for(waits);
}

fn deadlock(scalings: &[Scaling], totals: Totals) -> Option<String> {
    let (growing, needed) = scalings.iter().find_map(|scaling| match scaling.wait {
        Some(Wait::Room(needed)) if scaling.shortfall() > 0 && totals.is_deadlock(needed) => Some((scaling, needed)),
        _ => None,
    })?;
    let (growing, shrinking) = (growing.set.name(), scalings.iter().find(|scaling| scaling.surplus() > 0)?.set.name());
    Some(format!(
        "maxSurge: deadlock: {growing} cannot grow until {shrinking} shrinks, and {shrinking} cannot shrink until \
         {growing} grows; raise maxSurge to {needed}"
    ))
}

fn summary(scaling: &Scaling, group: &str) -> (Phase, String) {
    let (name, next, wanted) = (scaling.set.name(), scaling.next, scaling.wanted());
    // The host can defer a step for as long as a release lasts, and the message must be true meanwhile.
    let at = if scaling.may_be_deferred() { scaling.set.replicas() } else { next };
    let state = match at {
        _ if at != wanted => format!("{name} is at {at} on its way to {wanted} replicas"),
        1 => format!("{name} has 1 replica"),
        _ => format!("{name} has {at} replicas"),
    };
    let stopping = || Some(Wait::pod(leaving(scaling).first()?, "stop"));
    let own_wait = scaling.wait.clone().filter(|_| next != wanted);
    match stuck_shrink(scaling).or(own_wait).or_else(|| scaling.first_start()).or_else(stopping) {
        None => (Phase::Settled, state),
        Some(Wait::Promote(Some(danger))) => {
            (Phase::Waiting, format!("{state}, waiting for `stateward promote {group}`, since {danger}"))
        }
        Some(Wait::Promote(None)) if scaling.was_raised_directly() => (
            Phase::Waiting,
            format!(
                "{name} was raised to {next} replicas directly, but {SETTING} says {wanted}; change that, or run \
                 `stateward promote {group}` to shrink it"
            ),
        ),
        Some(Wait::Promote(None)) => (Phase::Waiting, format!("{state}, waiting for `stateward promote {group}`")),
        Some(wait) => (wait.phase(), format!("{state}, waiting for {wait}")),
    }
}

/// An unready pod that keeps the controller from removing another. It is reported as `Waiting`, which frees the turn
/// for a module that can repair the pod.
fn stuck_shrink(scaling: &Scaling) -> Option<Wait> {
    let set = scaling.set;
    let is_held_up = !set.is_parallel()
        && scaling.stopping().next().is_some()
        && scaling.stopping().all(|pod| !pod.meta.is_terminating());
    Some(Wait::Order(set.pod_name(set.unready_ordinals().next().filter(|_| is_held_up)?)))
}

/// One line for each pod that is starting, stopping, or still to come or go.
fn waits(scaling: &Scaling) -> Vec<String> {
    let (next, wanted) = (scaling.next, scaling.wanted());
    let mut lines: Vec<String> = scaling.wanted_starts().map(Wait::to_string).collect();
    lines.extend(leaving(scaling).iter().map(|pod| Wait::pod(pod, "stop").to_string()));
    if let Some(wait) = &scaling.wait {
        let line = |ordinal, verb| format!("{} to {verb}, which waits for {wait}", scaling.set.pod_name(ordinal));
        lines.extend(scaling.between(next, wanted).map(|ordinal| line(ordinal, "come")));
        lines.extend(scaling.between(wanted, next).rev().map(|ordinal| line(ordinal, "go")));
    }
    lines
}

/// The pods that are outside the set's range after this plan, highest first.
fn leaving<'a>(scaling: &Scaling<'a>) -> Vec<&'a str> {
    let range = scaling.set.ordinals_at(scaling.next);
    scaling.set.pods.iter().rev().filter(|pod| !range.contains(&pod.ordinal)).map(Target::name).collect()
}
