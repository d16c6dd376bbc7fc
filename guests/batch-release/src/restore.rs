//! Putting pods back on the old revision, after an abort or when the template has been reverted.

use stateward_sdk::{
    Action, Phase, Plan, Pod,
    stop::{is_broken, leader_last},
};

use crate::{
    checks::Situation,
    leave,
    member::{Member, count},
    pace::{self, Next},
    record::{Release, Stage},
    report::Report,
    signals::{self, RETRY},
};

pub fn after_giving_up(situation: &Situation, member: &Member, release: &Release, report: &mut Report) {
    let (name, revision, current) = (member.name(), member.revision(), &member.set.status.current_revision);
    let (phase, cause) = match release.stage {
        Stage::RolledBack => {
            let how = release.breach.as_ref().map_or("was not ready in time".into(), |it| format!("failed: {it}"));
            (Phase::Failed, format!("the release of {revision} to {name} {how}"))
        }
        _ => (Phase::Blocked, format!("the release of {revision} to {name} was aborted")),
    };
    report.plan.offer(RETRY, release.token(), format!("release {revision} again from the first step"));
    let retry = signals::command(situation.scene, RETRY);
    if !member.can_go_back() {
        pace::keep(member, Some(release), &Next::default(), &mut report.plan);
        let frozen = "its pods cannot come back on the revision that they had, so nothing moves";
        report.plan.report(phase, format!("{cause}; {frozen}; revert the template, or run {retry}"));
    } else if let Some((phase, wait)) = restore(situation, member, Some(release), false, &mut report.plan) {
        report.wait(phase, &format!("{cause}, and its pods are going back to {current}"), wait);
    } else {
        let stuck: Vec<String> = member.unavailable().map(|ordinal| member.set.pod_name(ordinal)).collect();
        let flaw = if stuck.is_empty() {
            String::new()
        } else {
            format!(", with {} not ready", stateward_sdk::listed(&stuck))
        };
        let way_out = format!("change the template's image or revert it, or run {retry}");
        report.plan.report(phase, format!("{cause}, and its pods are back on {current}{flaw}; {way_out}"));
    }
}

/// Replaces the pods that are not on the revision that pods below the partition come back on. Returns what it waits
/// for, or `None` when all are back.
pub fn restore(
    situation: &Situation,
    member: &Member,
    release: Option<&Release>,
    others_go_first: bool,
    plan: &mut Plan,
) -> Option<(Phase, String)> {
    let set = member.set;
    // A pod that is evicted before the controller has seen the partition comes back on the wrong revision.
    if pace::keep(member, release, &Next::default(), plan) || leave::has_pins(set) {
        return Some((Phase::Progressing, "the partition to be raised".into()));
    }
    let revision = set.revision_for(set.first_ordinal());
    let strays = || set.live_pods().filter(|pod| pod.revision() != Some(revision));
    let evict = |pod: &Pod, plan: &mut Plan| {
        plan.act(Action::evict(pod, format!("go back to {revision}")).repairing(true));
    };
    strays().filter(|pod| is_broken(pod)).for_each(|pod| evict(pod, plan));

    let is_returning = |ordinal: &u32| set.pod(*ordinal).is_none_or(|pod| !is_settled(member, pod, revision));
    // A stray that is ready is about to be replaced, however often it has restarted.
    let is_next =
        |ordinal: &u32| set.pod(*ordinal).is_some_and(|pod| pod.is_ready() && pod.revision() != Some(revision));
    let returning: Vec<u32> = member.unavailable().filter(|it| is_returning(it) && !is_next(it)).take(1000).collect();
    if !returning.is_empty() {
        return Some((Phase::Progressing, set.to_be_ready(returning)));
    }
    // One that is unhealthy would keep every other pod from stopping.
    let sick = strays().find(|pod| member.concerns.why_unhealthy(pod).is_some());
    let next = sick.or(leader_last(situation.settings.leader.as_ref(), strays()).first().copied())?;
    if let Some(obstacle) = situation.obstacle(set, &[next], &|_, _| true) {
        return Some((Phase::Waiting, obstacle));
    }
    if !others_go_first && !plan.actions.iter().any(|action| action.disrupts) {
        evict(next, plan);
    }
    Some((Phase::Progressing, format!("{} more to be replaced", count(strays()))))
}

/// Whether an unready pod is back on `revision` and has had its time to start, so that waiting will not help.
fn is_settled(member: &Member, pod: &Pod, revision: &str) -> bool {
    pod.revision() == Some(revision) && member.is_stuck(pod)
}
