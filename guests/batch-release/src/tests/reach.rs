//! A revision reaches only the pods that it was approved for, and never leaves one by accident.

use stateward_sdk::{
    Phase::{Blocked, Settled, Waiting},
    Value,
    fixture::group,
    json,
    names::SET,
};

use super::world::{CANARY, World, on_delete, parallel, template, with_spec, world};

fn stamp(key: &str) -> Value {
    json!({"metadata": {"annotations": {key: "1"}}})
}

fn aborted() -> World {
    let mut world = world(3, "");
    world.deploy("db", "b").until_stopped(1).pass().signal("abort").settle().expect("AAA", Blocked, "aborted");
    world
}

#[test]
fn an_abort_outlives_the_modules_memory() {
    let mut world = aborted();
    world.change(|it| it.memory(None)).after("1h").expect("AAA", Blocked, "aborted");
    world.signal("retry").settle().expect("BBB", Settled, "");
}

#[test]
fn an_aborted_image_stays_aborted_through_restarts_checksums_and_scaling() {
    let mut world = aborted();
    for key in ["stateward.dev/reconfigured-at", "kubectl.kubernetes.io/restartedAt", "checksum/config"] {
        world.edit_template(&stamp(key)).expect("AAA", Blocked, "aborted");
    }
    world.scale(0).scale(4).stop("db-3").settle().expect("AAAA", Blocked, "aborted");
    world.edit_template(&template("c")["template"]).expect("CCCC", Settled, "");
}

#[test]
fn an_aborted_change_of_configuration_outlasts_a_stamp_but_not_a_correction() {
    let mut world = world(2, CANARY);
    world.edit_template(&stamp("checksum/config")).signal("abort").settle();
    world.edit_template(&stamp("stateward.dev/reconfigured-at")).expect("AA", Blocked, "aborted");
    world
        .edit_template(&json!({"metadata": {"annotations": {"checksum/config": "2"}}}))
        .expect("AA", Waiting, "step 1");
}

#[test]
fn a_template_that_was_pending_at_first_sight_waits_for_promote() {
    let partitioned = json!({"updateStrategy": {"rollingUpdate": {"partition": 2}}});
    for (spec, pods) in [(partitioned, "AAB"), (on_delete(), "AAA")] {
        let mut world = World::unattended(group().set("db", 3).edit(SET, "db", json!({"spec": spec})), "");
        world.deploy("db", "b");
        for _ in 0..3 {
            world.controller("db");
            while world.kubelet(0) {}
        }
        world.stopped.clear();
        world.after("1h").expect(pods, Waiting, "when batch-release first saw it");
        world.edit_template(&stamp("stateward.dev/reconfigured-at")).expect(pods, Waiting, "first saw it");
        assert_eq!(world.stopped, [""; 0]);
        world.promote().expect("BBB", Settled, "");
    }
}

#[test]
fn after_a_time_at_zero_replicas_only_the_approved_share_is_new() {
    for spec in [json!({}), parallel()] {
        with_spec(3, &spec, CANARY).release("b").scale(0).scale(3).expect("AAB", Waiting, "step 1");
        let mut world = with_spec(3, &spec, CANARY);
        world.scale(0).release("b").expect("", Settled, "waits until it has").scale(3).expect("AAB", Waiting, "step 1");
        let mut world = with_spec(3, &spec, CANARY);
        world.release("b").scale(0).scale(1).scale(2).scale(3).expect("AAB", Waiting, "step 1");
    }
}

#[test]
fn shrinking_takes_a_release_to_no_other_pod() {
    let mut world = world(3, CANARY);
    world.release("b").scale(1).expect("A", Waiting, "step 1").promote().promote().expect("B", Settled, "");
}

#[test]
fn below_the_partition_each_pod_comes_back_on_the_revision_that_it_had() {
    for spec in [json!({}), parallel()] {
        let mut world = with_spec(2, &spec, CANARY);
        world.release("b").scale(4).expect("ABAA", Waiting, "step 1");
        for pods in [&["db-1"][..], &["db-3"], &["db-0", "db-1", "db-2", "db-3"]] {
            pods.iter().for_each(|pod| _ = world.stop(pod));
            world.settle().expect("ABAA", Waiting, "step 1");
        }
        world.pause(true).stop("db-1").settle().expect("ABAA", Waiting, "paused");
        world.signal("abort").settle().expect("AAAA", Blocked, "aborted");
    }
}

#[test]
fn a_pod_of_an_overtaken_release_comes_back_on_the_newest_template_and_not_on_the_oldest() {
    let mut world = world(4, CANARY);
    world.release("b").promote().edit_template(&template("c")["template"]).expect("AABC", Waiting, "step 1");
    world.stop("db-2").settle().expect("AACC", Waiting, "step 1");
}

#[test]
fn a_voter_that_only_the_new_template_lists_starts_on_it() {
    let peers = |peers: &str| json!({"spec": {"containers": [{"name": "db", "image": "b", "args": [peers]}]}});
    for (is_voter, list, pods) in
        [(true, "db-2.db,db-3.db", "AABB"), (true, "db-2.db", "AABA"), (false, "db-3", "AABA")]
    {
        let mut world = World::of(if is_voter { group().voter_set("db", 3) } else { group().set("db", 3) }, CANARY);
        world.edit_template(&peers(list)).scale(4).expect(pods, Waiting, "promote");
    }
}

#[test]
fn a_new_pod_that_cannot_start_at_a_pause_gets_the_new_template() {
    let mut world = world(3, CANARY);
    world.failing.push(("db-3", "db-a"));
    world.release("b").scale(4).expect("AABa", Waiting, "promote").after("5m").expect("AABB", Waiting, "promote");
    assert!(world.has_event("NewPodsReleased"));
}

#[test]
fn a_paused_group_takes_an_abort_and_no_other_signal() {
    let mut world = world(3, CANARY);
    world.release("b").signal("promote").pause(true).settle().expect("AAB", Waiting, "paused");
    world.signal("abort").settle().expect("AAA", Blocked, "aborted");
}

#[test]
fn a_paused_group_takes_no_hold() {
    let mut world = World::unattended(group().set("db", 3), CANARY);
    assert_eq!(world.pause(true).settle().partition(), 0);
    assert!(!world.plan.holds && world.plan.memory.is_none());
}

#[test]
fn a_canary_that_stops_before_the_module_has_seen_a_scale_up_comes_back_new() {
    for spec in [json!({}), parallel()] {
        let mut world = with_spec(2, &spec, CANARY);
        world.release("b").admit("kubectl", "db", json!({"spec": {"replicas": 4}}));
        world.stop("db-1");
        for _ in 0..3 {
            world.controller("db");
            while world.kubelet(0) {}
        }
        world.settle().expect("ABAA", Waiting, "step 1");
        assert_eq!(world.stopped, ["db-1", "db-1"]);
    }
}

#[test]
fn a_canary_that_was_let_go_comes_back_new_though_an_old_pod_below_it_stops_and_the_module_then_falls_silent() {
    for passes in 1..6 {
        let mut world = world(2, CANARY);
        world.release("b").scale(4).stop("db-1");
        while world.set("db").pod(1).is_some() {
            world.controller("db");
            world.kubelet(0);
            world.pass();
        }
        world.stop("db-0");
        for round in 0..12 {
            if round < passes {
                world.pass();
            }
            world.controller("db");
            while world.kubelet(0) {}
            assert!(world.set("db").pod(1).is_none_or(|pod| pod.revision() == Some("db-b")), "after {passes} plans");
        }
        world.settle().expect("BBAA", Waiting, "step 1");
    }
}

#[test]
fn an_abort_takes_no_pod_to_a_current_revision_that_the_pods_never_had() {
    let mut world = world(3, CANARY);
    world.change(|it| it.edit(SET, "db", json!({"status": {"currentRevision": "db-b"}})));
    world.release("c").expect("AAC", Waiting, "step 1").signal("abort").settle().expect(
        "AAC",
        Blocked,
        "nothing moves",
    );
    world.release("a").expect("AAA", Settled, "");
}

#[test]
fn the_release_of_a_revision_that_is_current_already_outlives_the_modules_memory() {
    let mut world = world(3, CANARY);
    world.release("b").change(|it| it.edit(SET, "db", json!({"status": {"currentRevision": "db-b"}})));
    world.change(|it| it.memory(None)).settle().expect("AAB", Waiting, "step 1");
    world.signal("abort").settle().change(|it| it.memory(None)).settle().expect("AAB", Blocked, "aborted");
}

#[test]
fn a_revision_that_was_current_at_first_sight_follows_its_steps_or_stays_aborted() {
    for (signal, pods, phase, words) in [("promote", "AAB", Waiting, "step 1"), ("abort", "AAA", Blocked, "aborted")] {
        let status = json!({"currentRevision": "db-b", "updateRevision": "db-b"});
        let mut world = World::unattended(group().set("db", 3), CANARY);
        let parked =
            json!({"updateStrategy": {"rollingUpdate": {"partition": 3}}, "template": template("b")["template"]});
        world.change(|it| it.edit(SET, "db", json!({"spec": parked, "status": status})));
        world.settle().expect("AAA", Waiting, "first saw it").signal(signal).settle().expect(pods, phase, words);
    }
}

#[test]
fn a_canary_that_is_removed_before_the_module_has_seen_it_still_comes_back_new() {
    let mut world = world(3, CANARY);
    world.deploy("db", "b");
    while world.partition() != 2 {
        world.controller("db");
        world.pass();
    }
    world.change(|it| it.pod("db", 2, "db-b")).admit("kubectl", "db", json!({"spec": {"replicas": 2}}));
    world.change(|it| it.without_pod("db-2")).settle().scale(3).expect("ABB", Waiting, "step 1");
}

#[test]
fn a_removed_pod_of_an_overtaken_release_is_no_canary_of_the_newer_one() {
    let mut world = world(3, CANARY);
    world.release("b").scale(2).edit_template(&template("c")["template"]).expect("AC", Waiting, "step 1");
    world.scale(3).expect("ACC", Waiting, "step 1");
}

#[test]
fn a_template_that_comes_just_as_a_release_ends_starts_with_no_pod_reached() {
    let mut world = world(3, CANARY);
    world.release("b").promote().signal("promote");
    while world.set("db").status.current_revision != "db-b" {
        world.pass().kubelet(0);
        world.controller("db");
    }
    world.edit_template(&template("c")["template"]).expect("BBC", Waiting, "step 1");
    world.stop("db-0").settle().expect("BBC", Waiting, "step 1");
}
