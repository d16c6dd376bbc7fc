//! Bringing a set's release up to date with its template and its pods.

use std::collections::BTreeSet;

use stateward_sdk::Plan;

use crate::{
    hold::Hold,
    member::{Mechanism, Member, Standing},
    pins::Pin,
    record::{Release, Stage},
    template::{Change, Template},
};

/// `is_first_sight` says that the module has no memory of the set.
pub fn follow(member: &Member, is_first_sight: bool, plan: &mut Plan) -> Option<Release> {
    let (recorded, standing) = (member.release.clone(), member.standing());
    let is_same = recorded.as_ref().is_some_and(|release| release.revision == member.revision());
    let is_unapproved = recorded.as_ref().map_or(is_first_sight, |it| is_same && it.stage == Stage::Found);
    let goes_on = match standing {
        Standing::Unseen => return recorded,
        Standing::Pending => true,
        Standing::Empty => member.revision() != member.base() && !member.is_past_return(),
        Standing::Reverted => is_unapproved || is_same,
        // The last step may have a pause, and the last pod has to be healthy.
        Standing::AtRest => is_same && recorded.as_ref().is_some_and(Release::has_started),
        // A scale-up from zero can give the only pod the revision before the release has started.
        Standing::Finishing => is_same && !is_unapproved,
    };
    if !goes_on {
        return None;
    }
    let mut release = match recorded {
        Some(release) if is_same => release,
        Some(earlier) => overtake(member, earlier, plan),
        None => open(member, if is_first_sight { Stage::Found } else { Stage::Queued }),
    };
    if release.change == Change::default() {
        release.change = Template::of(member.set).change_from(&member.history.images);
    }
    if standing == Standing::Empty && release.stage == Stage::Rolling {
        release.since = None;
    }
    if !release.is_given_up() {
        note_reached(member, &mut release, plan);
    }
    Some(release)
}

fn open(member: &Member, stage: Stage) -> Release {
    let (set, revision) = (member.name().into(), member.revision().into());
    Release { set, revision, id: member.now.millis, stage, ..Release::default() }
}

/// A stamp, a checksum or a longer list of peers makes a new revision, but approves nothing that was refused.
fn overtake(member: &Member, earlier: Release, plan: &mut Plan) -> Release {
    let (name, old, new) = (member.name(), &earlier.revision, member.revision());
    let is_unreadable = old.is_empty();
    let is_refused = earlier.is_given_up() || earlier.stage == Stage::Found;
    if is_unreadable || (is_refused && Template::of(member.set).still_makes(&earlier.change)) {
        return Release { set: name.into(), revision: new.into(), ..earlier };
    }
    plan.event("ReleaseOvertaken", format!("{name}: {new} takes the place of {old}, whose approvals are void"));
    // Kubernetes had made the unfinished revision current, so going back looks like a release. It needs no approval.
    let full = new == member.history.stable;
    // No pod can come back on less than a revision that has become current.
    let reached = if earlier.revision == member.base() { BTreeSet::new() } else { earlier.reached };
    Release { unproven: reached.clone(), reached, full, ..open(member, Stage::Queued) }
}

fn note_reached(member: &Member, release: &mut Release, plan: &mut Plan) {
    let (set, held) = (member.set, Hold::of(member.set).partition);
    let comes_back_new = |ordinal: u32| match member.mechanism {
        Mechanism::Partition => ordinal - set.first_ordinal() >= held,
        Mechanism::Unordered => held < set.replicas(),
        Mechanism::Eviction => true,
    };
    let is_reached = |ordinal: &u32| match set.pod(*ordinal) {
        Some(pod) if member.is_updated(pod) || pod.revision() != Some(member.base()) => true,
        Some(pod) => pod.meta.is_terminating() && (comes_back_new(*ordinal) || Pin::of(pod) == Some(Pin::New)),
        None => comes_back_new(*ordinal),
    };
    release.reached.extend(set.ordinals().filter(is_reached));
    release.unproven.retain(|ordinal| !set.pod(*ordinal).is_some_and(|pod| member.is_updated(pod)));

    let first_newcomer = set.first_ordinal().saturating_add(member.history.served);
    let newcomers = first_newcomer..set.ordinals().end;
    let is_approved = matches!(release.stage, Stage::Rolling | Stage::Ready);
    if is_approved && member.has_stuck_newcomer() && newcomers.clone().any(|it| !release.reached.contains(&it)) {
        release.reached.extend(newcomers);
        release.since = release.since.filter(|_| release.stage != Stage::Rolling);
        let (first, revision) = (set.pod_name(first_newcomer), member.revision());
        plan.warn(
            "NewPodsReleased",
            format!("{first} and the pods after it have never been ready, so they get {revision}"),
        );
    }
}
