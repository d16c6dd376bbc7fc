use stateward_sdk::Phase;

use super::*;

#[test]
fn a_shrink_goes_by_step_and_waits_for_the_pods_to_stop() {
    let settings = "{step: 2, replicas: {db: 3}}";
    let fixture = db(9).step(settings);
    assert_eq!((fixture.counts(), fixture.next(settings)), (vec![7], vec![7]));
    assert_eq!(fixture.clone().without_pod("db-8").next(settings), [6]);
    assert_eq!(fixture.caught_up().next(settings), [5]);
}

#[test]
fn a_step_that_the_host_may_defer_is_not_reported_as_made() {
    assert!(db(4).limit("replicas: {db: 3}").message.starts_with("db is at 4 on its way to 3 replicas"));
    assert!(voters(3).limit("replicas: {db: 4}").message.starts_with("db is at 3 on its way to 4 replicas"));
}

#[test]
fn pods_leave_one_by_one_if_each_stop_has_to_be_cleared() {
    let mut fixture = db(9);
    fixture.clears_stops = true;
    assert_eq!(fixture.next("{step: 2, replicas: {db: 3}}"), [8]);
    assert_eq!(fixture.next("{step: 2, replicas: {db: 12}}"), [11]);
}

#[test]
fn a_count_that_may_need_the_turn_comes_last_and_the_host_decides_whether_it_does() {
    for plan in [
        db(5).set("b", 3).limit("{maxSurge: 0, replicas: {db: 3, b: 4}}"),
        voters(3).set("b", 1).limit("replicas: {db: 5, b: 2}"),
    ] {
        let actions: Vec<_> = plan.actions.iter().map(|action| (action.name.as_str(), action.disrupts)).collect();
        assert_eq!(actions, [("b", false), ("db", false)]);
    }
}

#[test]
fn voters_leave_one_at_a_time_across_sets() {
    let settings = "{step: 100%, replicas: {db: 2, b: 1}}";
    let fixture = promoted(voters(3).voter_set("b", 3), settings).step(settings);
    assert_eq!((fixture.counts(), fixture.next(settings)), (vec![2, 3], vec![2, 3]));
    assert_eq!(fixture.caught_up().next(settings), [2, 2]);
}

#[test]
fn a_shrink_waits_while_pods_are_starting() {
    let settings = "replicas: {db: 1, b: 2}";
    let fixture = db(5).set("b", 1).step(settings);
    assert_eq!((fixture.counts(), fixture.next(settings)), (vec![5, 2], vec![5, 2]));
    assert_eq!(fixture.caught_up().next(settings), [4, 2]);
}

#[test]
fn a_scale_up_that_failed_can_be_taken_back() {
    for fixture in [db(3), voters(3)] {
        assert_eq!(fixture.step("replicas: {db: 5}").starting("db", 3).next("replicas: {db: 3}"), [3]);
    }
}

#[test]
fn a_shrink_never_takes_the_group_below_its_wanted_total() {
    let stuck_voters = voters(3).ready("db-0", false).set("old", 4);
    assert_eq!(stuck_voters.next("{step: 4, replicas: {db: 6, old: 0}}"), [3, 3]);
    let no_replacement_yet = group().set("old", 3).naming("new");
    assert_eq!(no_replacement_yet.next("replicas: {old: 0, new: 3}"), [3]);
}

#[test]
fn a_ready_voter_stays_while_the_quorum_needs_it() {
    assert_eq!(voters(5).ready("db-0", false).next("replicas: {db: 3}"), [5]);
    assert_eq!(voters(5).ready("db-3", false).next("replicas: {db: 3}"), [4]);
    assert_eq!(voters(5).ready("db-0", false).ready("db-4", false).next("replicas: {db: 3}"), [4]);
    let approved = promoted(voters(3).ready("db-1", false), "replicas: {db: 1}");
    assert_says(&approved.limit("replicas: {db: 1}"), "too few voters would be left");
    assert_eq!(voters(3).ready("db-1", false).next("replicas: {db: 0}"), [2]);
}

const MANUAL: &str = "{shrink: Manual, replicas: {db: 3}}";

#[test]
fn a_manual_shrink_waits_for_promote_and_shows_its_wish() {
    let plan = db(5).limit(MANUAL);
    assert_eq!((plan.phase, plan.offers[0].effect.as_str()), (Phase::Waiting, "shrink db to 3"));
    assert_says(&plan, "stateward promote db");
    let waiting = db(5).step(MANUAL).after("1h");
    assert_eq!((waiting.counts(), waiting.view("db").wanted_replicas()), (vec![5], Some(3)));
    assert_eq!(waiting.limit(MANUAL).offers, plan.offers);
}

#[test]
fn one_promote_covers_every_step_of_its_shrink() {
    let fixture = promoted(db(5), MANUAL).step(MANUAL).caught_up();
    assert_eq!((fixture.limit(MANUAL).offers, fixture.next(MANUAL)), (vec![], vec![3]));
}

#[test]
fn a_promote_covers_no_deeper_and_no_later_shrink() {
    let fixture = promoted(db(4), MANUAL);
    assert_eq!(fixture.next("{shrink: Manual, replicas: {db: 1}}"), [4]);
    let regrown = fixture.step(MANUAL).caught_up().step("{shrink: Manual, replicas: {db: 4}}").caught_up();
    assert_eq!((regrown.counts(), regrown.next(MANUAL)), (vec![4], vec![4]));
}

#[test]
fn pods_started_past_the_gate_are_removed_only_with_consent() {
    let settings = "replicas: {db: 3}";
    let fixture = db(3).step(settings).replicas("db", 6).caught_up().step(settings).step(settings);
    assert_eq!(fixture.counts(), [6]);
    assert_says(&fixture.limit(settings), "db was raised to 6 replicas directly");
    assert_eq!(fixture.next("replicas: {db: 4}"), [5]);
    assert_eq!(promoted(fixture, settings).step(settings).caught_up().next(settings), [4]);
}

#[test]
fn the_modules_own_raise_is_not_taken_for_someone_elses_after_a_crash() {
    let before = db(3).step("");
    let memory = before.limit("").memory;
    let crashed = before.step("replicas: {db: 4}").memory(memory.clone()).caught_up();
    let crashed_again = crashed.step("replicas: {db: 4}").memory(memory);
    assert_eq!(crashed_again.next("replicas: {db: 3}"), [3]);
}

#[test]
fn a_shrink_that_an_unready_pod_holds_up_is_a_pause() {
    let settings = "replicas: {db: 3}";
    let plan = db(4).step(settings).ready("db-0", false).limit(settings);
    assert_eq!(plan.phase, Phase::Waiting);
    assert_says(&plan, "waiting for db-0 to be ready, as podManagementPolicy OrderedReady needs");
}
