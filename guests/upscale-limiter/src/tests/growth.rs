use stateward_sdk::{Amount, Phase, json, names::QUORUM_FORMED};

use super::*;
use crate::budget::Totals;

#[test]
fn the_budget_is_the_surge_plus_what_is_wanted_less_what_there_is() {
    for (surge, replicas, wanted, budget) in
        [(0, 5, 5, 0), (2, 5, 5, 2), (2, 3, 5, 4), (6, 10, 5, 1), (3, 0, 5, 8), (1, 9, 5, 0)]
    {
        let totals = Totals { wanted, replicas, stopping: 0, max_surge: Some(Amount::Count(surge)) };
        assert_eq!(totals.budget(), budget, "{totals:?}");
    }
}

#[test]
fn a_set_grows_as_far_as_the_budget_allows() {
    let fixture = db(1).set("old", 3);
    assert_eq!(fixture.next("{step: 100%, maxSurge: 2, replicas: {db: 4, old: 0}}"), [3, 3]);
    assert_eq!(fixture.next("{step: 100%, maxSurge: 30%, replicas: {db: 4, old: 0}}"), [3, 3]);
    assert_eq!(fixture.next("{step: 100%, replicas: {db: 4, old: 0}}"), [4, 3]);
}

#[test]
fn the_budget_is_spent_in_the_order_of_the_sets() {
    let fixture = group().set("b", 0).set("a", 0).set("old", 4);
    assert_eq!(fixture.next("{step: 100%, maxSurge: 3, replicas: {a: 2, b: 2, old: 0}}"), [2, 1, 4]);
}

#[test]
fn a_pod_that_is_stopping_still_takes_up_room() {
    let (fixture, settings) = (db(1).set("old", 2).replicas("old", 1), "{maxSurge: 1, replicas: {db: 2, old: 0}}");
    assert_eq!(fixture.next(settings), [1, 1]);
    assert_eq!(fixture.caught_up().next(settings), [2, 1]);
}

#[test]
fn a_step_is_a_count_or_a_share_of_the_wanted_count_and_at_least_one() {
    for (step, next) in [("", 4), ("step: 2,", 5), ("step: 50%,", 7), ("step: 1%,", 4), ("step: 200%,", 9)] {
        assert_eq!(db(3).next(&format!("{{{step} replicas: {{db: 9}}}}")), [next], "{step}");
    }
}

const NINE_BY_TWO: &str = "{step: 2, replicas: {db: 9}}";

#[test]
fn a_pod_that_does_not_exist_yet_counts_as_starting() {
    let raised = db(3).step(NINE_BY_TWO);
    assert_eq!(raised.limit(NINE_BY_TWO).actions, []);
    assert_eq!(raised.memory(None).next(NINE_BY_TWO), [5]);
}

#[test]
fn each_pod_that_gets_ready_makes_room_for_one_more() {
    let fixture = db(3).step(NINE_BY_TWO).starting("db", 3).starting("db", 4);
    assert_eq!(fixture.next(NINE_BY_TWO), [5]);
    assert_eq!(fixture.clone().ready("db-4", true).next(NINE_BY_TWO), [6]);
    assert_eq!(fixture.ready("db-4", true).memory(None).next(NINE_BY_TWO), [6]);
}

#[test]
fn a_new_pod_that_never_gets_ready_holds_growth_for_good() {
    let fixture = db(3).step(NINE_BY_TWO).starting("db", 3).starting("db", 4).after("7d");
    assert_eq!(fixture.next(NINE_BY_TWO), [5]);
}

#[test]
fn an_old_unready_pod_does_not_hold_growth() {
    assert_eq!(db(3).ready("db-2", false).next(NINE_BY_TWO), [5]);
    assert_eq!(db(3).without_pod("db-0").next(NINE_BY_TWO), [5]);
    assert_eq!(db(3).step("").starting("db", 2).next(NINE_BY_TWO), [5]);
}

#[test]
fn a_new_pod_counts_once_it_has_settled() {
    let settings = "{settle: 30s, replicas: {db: 9}}";
    let fixture = db(3).step(settings).caught_up().after("10s");
    let plan = fixture.limit(settings);
    assert_eq!((plan.phase, plan.requeue_after_ms, plan.actions.len()), (Phase::Waiting, Some(20_000), 0));
    assert_says(&plan, "db-3 to stay ready for 30s");
    assert_eq!(fixture.after("20s").next(settings), [5]);
}

#[test]
fn the_last_pod_settles_on_a_timer_too() {
    let settings = "{settle: 30s, replicas: {db: 4}}";
    assert_eq!(details(&db(3).step(settings).caught_up().limit(settings))["waitKind"], "timer");
}

#[test]
fn ordinals_that_start_above_zero_are_followed() {
    let fixture = db(2).edit(SET, "db", json!({"spec": {"ordinals": {"start": 10}}})).caught_up().after("1h");
    let fixture = fixture.step(NINE_BY_TWO);
    assert_says(&fixture.limit(NINE_BY_TWO), "db-12 to be created");
    assert_eq!(fixture.caught_up().next(NINE_BY_TWO), [6]);
}

#[test]
fn a_set_that_the_controller_has_not_caught_up_with_stays() {
    let fixture = db(3).edit(SET, "db", json!({"metadata": {"generation": 2}}));
    assert_eq!((fixture.next(NINE_BY_TWO), fixture.next("replicas: {db: 1}")), (vec![3], vec![3]));
}

#[test]
fn the_status_lists_each_pod_still_to_come_and_why() {
    let settings = "replicas: {db: 7}";
    let plan = db(3).step(settings).caught_up().step(settings).starting("db", 4).limit(settings);
    assert_eq!(plan.message, "db is at 5 on its way to 7 replicas, waiting for db-4 to be ready");
    let waits = [
        "db-4 to be ready",
        "db-5 to come, which waits for db-4 to be ready",
        "db-6 to come, which waits for db-4 to be ready",
    ];
    let progress = json!({"done": 1, "total": 4, "label": "pods added or removed"});
    assert_eq!(details(&plan), json!({"waitingFor": waits, "progress": progress}));
    assert_eq!(details(&db(3).limit("replicas: {db: 1000}"))["waitingFor"][25], "and 972 more");
}

#[test]
fn a_pod_that_ordered_ready_keeps_back_is_explained() {
    let fixture = db(3).ready("db-1", false).step(NINE_BY_TWO);
    assert_says(&fixture.limit(NINE_BY_TWO), "OrderedReady needs db-1 ready first");
}

#[test]
fn a_pending_release_does_not_hold_growth_and_is_named_when_a_new_pod_is_stuck() {
    let settings = "replicas: {db: 5}";
    let fixture = voters(3).edit(SET, "db", json!({"status": {"updateRevision": "db-b"}})).step(settings);
    let plan = fixture.clone().starting("db", 3).limit(settings);
    assert_says(&plan, "the release goes first");
    assert_eq!(plan.actions, []);
    assert_eq!(fixture.pod("db", 3, "db-b").next(settings), [5]);
}

#[test]
fn voters_of_a_formed_quorum_come_one_at_a_time() {
    let settings = "{step: 100%, replicas: {db: 5}}";
    let fixture = voters(3).step(settings);
    assert_eq!((fixture.counts(), fixture.clone().starting("db", 3).next(settings)), (vec![4], vec![4]));
    assert_eq!(fixture.caught_up().next(settings), [5]);
}

#[test]
fn voters_start_together_until_the_quorum_has_formed() {
    let (fixture, settings) = (group().voter_set("a", 0).voter_set("b", 0), "replicas: {a: 3, b: 3}");
    assert_eq!(fixture.next(settings), [3, 3]);
    assert_eq!(fixture.voter_set("c", 3).next(settings), [1, 0, 3]);
    assert_eq!(group().voter_set("db", 1).ready("db-0", false).next("replicas: {db: 3}"), [3]);
}

#[test]
fn no_voter_comes_while_another_is_missing_unready_or_stopping() {
    let (sound, settings) = (voters(3).voter_set("b", 2), "replicas: {db: 5}");
    for (fixture, wait) in [
        (sound.clone().without_pod("b-0"), "b-0 to be ready"),
        (sound.clone().ready("db-1", false), "db-1 to be ready"),
        (sound.clone().terminating(names::POD, "b-1"), "b-1 to be ready"),
        (sound.clone().replicas("b", 1), "b-1 to stop"),
    ] {
        assert_says(&fixture.limit(settings), wait);
        assert_eq!(fixture.next(settings)[0], 3);
    }
    assert_eq!(sound.without(SET, "b").next(settings), [3]);
}

#[test]
fn a_joining_voter_does_not_hold_other_sets() {
    let settings = "{step: 100%, replicas: {db: 5, data: 5}}";
    let fixture = voters(3).set("data", 3).step("replicas: {db: 5}").starting("db", 3);
    assert_eq!(fixture.next(settings), [4, 5]);
}

#[test]
fn the_quorum_is_marked_on_every_voter_set_once_most_voters_are_ready() {
    let half = group().voter_set("a", 2).voter_set("b", 2).set("c", 1).ready("b-0", false).ready("b-1", false);
    assert_eq!(half.limit("").actions, []);
    let marked = half.ready("b-0", true).step("");
    let marks = ["a", "b", "c"].map(|set| marked.set_annotation(set, QUORUM_FORMED).is_some());
    assert_eq!(marks, [true, true, false]);
    let outage = marked.ready("a-0", false).ready("a-1", false).ready("b-0", false);
    assert_eq!(outage.next("replicas: {a: 5}"), [2, 2, 1]);
}

#[test]
fn voters_that_were_all_at_zero_start_together_again() {
    let restarted = voters(0).step("replicas: {db: 3}");
    assert_eq!((restarted.counts(), restarted.set_annotation("db", QUORUM_FORMED)), (vec![3], None));

    let settings = "replicas: {db: 2, b: 1}";
    let cleared = voters(0).voter_set("b", 0).formed("b").step(settings);
    assert_eq!((cleared.counts(), cleared.next(settings)), (vec![0, 0], vec![2, 1]));
}

#[test]
fn a_replacement_with_no_surge_is_blocked_as_a_deadlock() {
    let (fixture, settings) = (group().set("old", 3).set("new", 0), "{maxSurge: 0, replicas: {old: 0, new: 3}}");
    let plan = fixture.limit(settings);
    assert_eq!((plan.phase, fixture.next(settings)), (Phase::Blocked, vec![3, 0]));
    assert_says(&plan, "deadlock: new cannot grow until old shrinks");
    assert_says(&plan, "raise maxSurge to 1");
}

#[test]
fn a_first_start_that_cannot_fit_the_surge_is_blocked_and_starts_no_voter() {
    let (fixture, settings) = (group().set("old", 3).voter_set("db", 0), "{maxSurge: 2, replicas: {old: 0, db: 3}}");
    assert_says(&fixture.limit(settings), "raise maxSurge to 3");
    assert_eq!(fixture.next(settings), [3, 0]);
}

#[test]
fn in_a_release_pods_are_added_singly() {
    let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 2}});
    let releasing = json!({"spec": {"updateStrategy": strategy}, "status": {"updateRevision": "db-b"}});
    let (fixture, settings) = (db(3).step("").edit(SET, "db", releasing), "{step: 2, replicas: {db: 5}}");
    assert_eq!(fixture.next(settings), [4]);
}

#[test]
fn a_raise_over_a_pod_that_was_just_removed_is_decided_from_fresh_objects() {
    let (fixture, settings) = (db(3).step("").replicas("db", 2), "{step: 1, replicas: {db: 4}}");
    assert!(fixture.limit(settings).asks_to_confirm());
    assert!(!fixture.without_pod("db-2").limit(settings).asks_to_confirm());
}
