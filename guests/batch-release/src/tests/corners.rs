//! A release meets a scale, a stopped pod or another module at an awkward moment.

use stateward_sdk::{
    Phase::{Failed, Progressing, Settled, Waiting},
    fixture::group,
    json,
    names::{POD, SET},
};

use super::world::{CANARY, World, template, world};

impl World {
    fn uid(&self, pod: &str) -> String {
        self.fixture.object(POD, pod)["metadata"]["uid"].as_str().unwrap().into()
    }

    /// As a module that clears stops would.
    fn find_unhealthy(&mut self, pod: &str) -> &mut Self {
        let uid = self.uid(pod);
        self.fixture.concerns.unhealthy.insert(uid, format!("{pod} to be well"));
        self
    }

    fn next_stop(&mut self) -> String {
        let before = self.stopped.len();
        self.until_stopped(before + 1).stopped[before].clone()
    }
}

#[test]
fn a_release_that_began_at_zero_replicas_keeps_its_steps_through_one() {
    let mut world = world(3, "steps: [{replicas: 1, pause: manual}]");
    world.scale(0).edit_template(&template("b")["template"]).scale(1).expect("B", Waiting, "promote");
    world.scale(3).expect("BAA", Waiting, "promote");
}

#[test]
fn voters_whose_old_peers_are_not_known_get_no_unapproved_image_by_scaling() {
    let mut world = World::of(group().voter_set("db", 3), CANARY);
    let containers = json!([{"name": "db", "image": "b", "args": ["db-0,db-1,db-2"]}]);
    world.edit_template(&json!({"spec": {"containers": containers}})).expect("AAB", Waiting, "step 1");
    world.change(|it| it.memory(None)).settle().scale(0).scale(3).expect("AAB", Waiting, "step 1");
}

#[test]
fn a_former_member_that_is_slow_to_recover_is_no_newcomer() {
    let mut world = world(3, CANARY);
    world.release("b").scale(0).failing.push(("db-0", "db-a"));
    assert_eq!(world.scale(3).after("6m").pods("db"), "a--");
    world.failing.clear();
    world.settle().expect("AAB", Waiting, "step 1");
}

#[test]
fn each_pod_has_a_whole_deadline_even_if_another_always_lags() {
    let mut world = world(2, "");
    world.failing.push(("db-0", "db-b"));
    world.release("b").admit("kubectl", "db", json!({"spec": {"replicas": 5}}));
    for next in ["db-2", "db-3", "db-4"] {
        world.after("6m").failing = vec![(next, "db-b")];
        assert_eq!(world.settle().plan.phase, Progressing, "{next}");
    }
    world.after("11m").expect("BBBBb", Failed, "db-4");
}

#[test]
fn the_deadline_does_not_run_while_the_set_has_no_pods() {
    let mut world = world(2, "");
    world.failing.push(("db-1", "db-b"));
    world.release("b").scale(0).after("1d").scale(2).expect("Bb", Progressing, "db-1");
}

#[test]
fn a_pod_that_another_module_finds_unhealthy_counts_against_the_deadline() {
    let mut world = world(2, "steps: [{replicas: 100%, pause: 1m}]");
    world.release("b").find_unhealthy("db-0").settle().expect("BB", Progressing, "db-0 to be well");
    world.after("10m").expect("BB", Failed, "db-0 to be well");
}

#[test]
fn a_rollback_and_a_correction_take_the_unhealthy_pod_first() {
    for sick in ["db-1", "db-2"] {
        let paused = || {
            let mut world = world(3, "steps: [{replicas: 2, pause: manual}]");
            world.release("b").expect("ABB", Waiting, "promote").find_unhealthy(sick);
            world
        };
        assert_eq!(paused().signal("abort").next_stop(), sick);
        let mut world = paused();
        world.admit("helm", "db", json!({"spec": template("c")}));
        assert_eq!(world.next_stop(), sick);
    }
}

#[test]
fn a_pod_that_is_being_drained_is_not_asked_whether_it_is_healthy() {
    let mut world = world(2, "healthy: {port: 80}");
    world.sick.push(("db-1", "db-a"));
    world.release("b").expect("AA", Waiting, "db-1 to be healthy");
    world.fixture.concerns.draining.insert(world.uid("db-1"));
    world.after("1m").expect("BB", Settled, "");
}

#[test]
fn a_canary_that_has_become_the_leader_stays_the_only_one_when_its_release_is_overtaken() {
    let mut world = world(3, &format!("{CANARY}\nleader: {{matchLabels: {{role: leader}}}}"));
    world.release("b").change(|it| it.edit(POD, "db-2", json!({"metadata": {"labels": {"role": "leader"}}})));
    world
        .edit_template(&json!({"metadata": {"annotations": {"checksum/config": "1"}}}))
        .expect("AAB", Waiting, "step 1");
}

#[test]
fn a_template_that_came_with_a_set_that_was_made_again_waits_for_promote() {
    let mut world = world(2, "");
    let remade =
        json!({"metadata": {"uid": "another"}, "status": {"currentRevision": "db-b", "updateRevision": "db-b"}});
    world.change(|it| it.edit(SET, "db", remade)).release("b").expect("AA", Waiting, "first saw it");
}

#[test]
fn a_set_that_goes_back_and_one_that_is_released_do_not_stop_a_pod_each_at_once() {
    let mut world = World::of(group().set("db", 3).set("log", 2), CANARY);
    world.deploy("log", "b").settle().after("5s");
    world.deploy("log", "a").deploy("db", "b");
    for _ in 0..12 {
        ["db", "log"].into_iter().for_each(|set| world.controller(set));
        // The stops wait, as for a budget, until both sets are ready for theirs.
        let mut plan = world.fixture.plan::<crate::BatchRelease>(CANARY);
        assert!(plan.actions.iter().filter(|action| action.disrupts).count() <= 1, "{:?}", plan.actions);
        plan.actions.retain(|action| !action.disrupts);
        world.change(|it| it.applied(&plan).after("1s"));
    }
    world.settle().promote().promote().expect("BBB", Settled, "");
    assert_eq!(world.pods("log"), "AA");
}

#[test]
fn a_pinned_pod_that_a_shrink_removes_is_let_go_before_the_next_stop_has_to_wait() {
    let mut world = world(4, CANARY);
    world.release("b").signal("promote");
    let pinned = json!({"metadata": {"finalizers": ["stateward.dev/new-revision"]}});
    world.admit("kubectl", "db", json!({"spec": {"replicas": 3}}));
    world.change(|it| it.edit(POD, "db-3", pinned)).stop("db-3").controller("db");
    let first = world.pass().plan.actions[0].clone();
    assert_eq!((first.name.as_str(), first.body().unwrap()), ("db-3", json!({"metadata": {"finalizers": []}})));
}
