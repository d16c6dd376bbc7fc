//! Restarting pods for the drivers that grow a file system only when they mount it.

use stateward_sdk::{Action, Phase, Plan, Pod, Scene, Set, listed};

use crate::{
    claims::{Growth, Stage},
    settings::Settings,
};

/// The eviction to make now, if any.
pub fn plan(plan: &mut Plan, growths: &[Growth], scene: &Scene, settings: &Settings) -> Option<Action> {
    let pending: Vec<&Growth> = growths.iter().filter(|growth| growth.stage == Stage::NeedsRestart).collect();
    if pending.is_empty() {
        return None;
    }
    if !settings.restart_for_resize {
        let claims = listed(&pending.iter().map(|growth| growth.claim.meta.name.as_str()).collect::<Vec<_>>());
        let way_out = "restart the pods, or set restartForResize: true";
        plan.report(Phase::Waiting, format!("the file system of {claims} needs a restart to grow; {way_out}"));
        return None;
    }
    match next_pod(&pending, scene) {
        Ok((growth, pod)) => {
            let reason = format!("the file system of {} grows only when it is mounted again", growth.claim.meta.name);
            Some(Action::evict(pod, reason))
        }
        Err(wait) => {
            plan.report(Phase::Progressing, format!("the next restart waits for {wait}"));
            None
        }
    }
}

/// Or what to wait for.
fn next_pod<'a>(pending: &[&'a Growth], scene: &Scene) -> Result<(&'a Growth<'a>, &'a Pod), String> {
    if let Some(pod) = first_pod(scene, is_away) {
        return Err(format!("{pod} to come back"));
    }
    let pods = || pending.iter().filter_map(|growth| Some((*growth, growth.set.pod(growth.claim.ordinal)?)));
    if let Some((growth, pod)) = pods().find(|(growth, pod)| has_restarted(growth, pod)) {
        return Err(format!("{}, which has restarted, to grow {}", pod.meta.name, growth.claim.meta.name));
    }
    // A pod that is down anyway costs nothing to restart, and a full disk may be why it is down.
    let next = match (pods().find(|(_, pod)| !pod.is_ready()), first_pod(scene, |set, ordinal| !is_ready(set, ordinal)))
    {
        (Some(unready), _) => Some(unready),
        (None, Some(other)) => return Err(format!("{other} to be ready")),
        (None, None) => pods().next_back(),
    };
    let (growth, pod) = next.ok_or("a pod")?;
    if !returns_unchanged(growth.set, pod) {
        return Err(format!(
            "the release of {}: {} would return on another revision",
            growth.set.meta.name, pod.meta.name
        ));
    }
    Ok((growth, pod))
}

/// Under OrderedReady a missing pod is not on its way while a lower one is unready, which a restart may be the cure for.
fn is_away(set: &Set, ordinal: u32) -> bool {
    let is_due = || set.is_parallel() || set.unready_ordinals().next() == Some(ordinal);
    set.pod(ordinal).map_or_else(is_due, |pod| pod.meta.is_terminating())
}

fn is_ready(set: &Set, ordinal: u32) -> bool {
    set.pod(ordinal).is_some_and(Pod::is_ready)
}

fn first_pod(scene: &Scene, test: impl Fn(&Set, u32) -> bool) -> Option<String> {
    scene.sets.iter().find_map(|set| Some(set.pod_name(set.ordinals().find(|ordinal| test(set, *ordinal))?)))
}

/// If one restart did not help, another will not.
fn has_restarted(growth: &Growth, pod: &Pod) -> bool {
    let since = growth.claim.condition("FileSystemResizePending").and_then(|pending| pending.last_transition_time);
    since.is_some() && pod.meta.creation_timestamp > since
}

/// A restart must not release a revision that nobody has approved for this pod.
fn returns_unchanged(set: &Set, pod: &Pod) -> bool {
    let is_held = !set.is_on_delete() && set.is_below_partition(pod);
    let revision = if is_held { &set.status.current_revision } else { &set.status.update_revision };
    set.is_observed() && pod.revision() == Some(revision)
}
