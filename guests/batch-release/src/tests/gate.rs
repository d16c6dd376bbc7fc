use stateward_sdk::{
    Phase::{Settled, Waiting},
    Value, Verdict,
    fixture::group,
    json,
    names::{OWN_PARTITION, POD, SET},
};

use super::world::{CANARY, World, on_delete, template, with_spec, world};
use crate::{BatchRelease, hold::PARKED};

fn partition(value: u32) -> Value {
    json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": value}}}})
}

fn own(world: &World) -> Option<String> {
    world.fixture.view("db").meta.annotation(OWN_PARTITION).map(String::from)
}

#[test]
fn a_chart_that_is_applied_again_and_again_changes_nothing() {
    let mut world = world(4, CANARY);
    world.release("b");
    let before = world.fixture.object(SET, "db").clone();
    let mut replacement = partition(0);
    replacement["metadata"] = json!({"annotations": null});
    for write in [partition(0), replacement] {
        let Verdict::Amend(amendment) = world.admit("helm", "db", write) else { panic!("the hold was let go") };
        assert_eq!((world.fixture.object(SET, "db"), amendment.warnings.len()), (&before, 0));
    }
}

#[test]
fn an_unrelated_edit_passes_untouched() {
    let mut world = world(3, CANARY);
    assert_eq!(world.release("b").admit("kubectl", "db", json!({"metadata": {"labels": {"a": "b"}}})), Verdict::Allow);
}

#[test]
fn a_new_template_is_parked_as_it_arrives_whoever_writes_it() {
    let stamp = json!({"template": {"metadata": {"annotations": {"restarted": "now"}}}});
    for (manager, spec) in [("helm", template("c")), ("stateward/reconfigure", stamp)] {
        let mut world = world(4, CANARY);
        let verdict = world.release("b").admit(manager, "db", json!({"spec": spec}));
        assert!(format!("{verdict:?}").contains("stateward status db"));
        assert_eq!((world.partition(), own(&world)), (PARKED, Some("0".into())));
    }
}

#[test]
fn an_updated_pod_that_is_away_when_a_newer_template_arrives_does_not_come_back_on_the_oldest() {
    for is_gone in [true, false] {
        let mut world = world(3, CANARY);
        world
            .release("b")
            .unpin()
            .change(|it| if is_gone { it.without_pod("db-2") } else { it.terminating(POD, "db-2") });
        world.admit("helm", "db", json!({"spec": template("c")}));
        while world.kubelet(0) {}
        world.controller("db");
        assert_eq!(world.pods("db").to_lowercase(), "aac");
        world.settle().expect("AAC", Waiting, "promote").promote().expect("ACC", Waiting, "promote");

        // No partition covers this one and spares the pod above it.
        world.unpin().change(|it| if is_gone { it.without_pod("db-1") } else { it.terminating(POD, "db-1") });
        world.admit("helm", "db", json!({"spec": template("d")}));
        while world.kubelet(0) {}
        world.controller("db");
        assert_eq!(world.pods("db").to_lowercase(), "adc");
        assert!(world.settle().set("db").is_rolling_update());
    }
}

#[test]
fn an_updated_pod_without_a_pin_that_stops_just_after_a_newer_template_does_not_come_back_on_the_oldest() {
    let mut world = world(3, CANARY);
    world.release("b").unpin().admit("helm", "db", json!({"spec": template("c")}));
    world.stop("db-2").kubelet(0);
    world.controller("db");
    assert_eq!(world.pods("db"), "AAc");
    assert!(world.settle().expect("AAC", Waiting, "promote").set("db").is_rolling_update());
}

#[test]
fn an_open_set_is_closed_only_once_the_pod_that_was_made_has_its_pin() {
    let mut world = world(2, CANARY);
    world.release("b").scale(3).stop("db-1");
    for _ in 0..12 {
        world.pass().controller("db");
        let set = world.set("db");
        assert!(set.is_on_delete() || set.pod(1).is_some_and(|pod| !pod.meta.finalizers.is_empty()));
        world.kubelet(0);
    }
    assert!(world.expect("ABA", Waiting, "promote").set("db").is_rolling_update());
}

#[test]
fn the_write_that_closes_a_set_stops_no_pod() {
    let mut world = world(3, CANARY);
    world.release("b").unpin().admit("helm", "db", json!({"spec": template("c")}));
    while world.set("db").is_on_delete() {
        world.controller("db");
        assert!(world.pass().plan.actions.iter().all(|action| !action.disrupts));
    }
    world.settle().expect("AAC", Waiting, "promote");
}

#[test]
fn a_scale_up_waits_while_it_could_spread_the_revision_or_take_it_from_the_canary() {
    let awaited = |prepare: fn(&mut World), spec: Value| {
        let mut world = world(3, CANARY);
        prepare(world.release("b"));
        let Verdict::Amend(amendment) = world.admit("stateward/other", "db", json!({"spec": spec})) else {
            return None;
        };
        amendment.extensions.first().map(|(_, event)| event.trim_matches('"').to_owned())
    };
    let (raise, is_made_again) = (|| json!({"replicas": 4}), Some("db-2 to be made again".into()));
    assert_eq!(awaited(|_| (), raise()), None);
    assert_eq!(awaited(|world| _ = world.stop("db-1"), raise()), None);
    assert_eq!(awaited(|world| _ = world.unpin(), raise()), Some("db-2 to have its finalizer".into()));
    assert_eq!(awaited(|world| _ = world.stop("db-2"), raise()), is_made_again);
    assert_eq!(awaited(|world| _ = world.change(|it| it.without_pod("db-2")), raise()), is_made_again);
    assert_eq!(awaited(|world| _ = world.change(|it| it.pod("db", 2, "db-a")), raise()), is_made_again);
    assert_eq!(awaited(|world| _ = world.stop("db-2"), json!({"replicas": 2})), None);
    let with_a_fix = json!({"replicas": 4, "template": template("c")["template"]});
    assert_eq!(awaited(|world| _ = world.stop("db-2"), with_a_fix), None);
}

#[test]
fn the_saved_partition_follows_the_manifest_with_or_without_the_gate() {
    let mut world = world(3, CANARY);
    assert!(format!("{:?}", world.admit("helm", "db", partition(2))).contains("yours, 2"));
    assert_eq!((world.partition(), own(&world)), (PARKED, Some("2".into())));
    world.admit("helm", "db", json!({"spec": {"updateStrategy": null}}));
    assert_eq!((world.partition(), own(&world)), (PARKED, Some("none".into())));
    world.write("db", &partition(1)["spec"]).settle();
    assert_eq!((world.partition(), own(&world)), (PARKED, Some("1".into())));
}

#[test]
fn a_stale_copy_of_the_live_set_is_not_taken_for_the_manifest() {
    let mut world = world(3, CANARY);
    world.release("b").admit("kubectl", "db", partition(PARKED));
    assert_eq!((world.partition(), own(&world)), (2, Some("0".into())));
}

#[test]
fn a_switch_to_on_delete_loses_the_partition_and_the_release_goes_on() {
    let mut world = world(4, CANARY);
    world.release("b").admit("helm", "db", json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}));
    assert_eq!(world.fixture.object(SET, "db")["spec"]["updateStrategy"], json!({"type": "OnDelete"}));
    assert_eq!(own(&world), None);
    world.settle().promote().expect("AABB", Waiting, "step 2");
}

#[test]
fn a_switch_from_on_delete_releases_nothing() {
    let mut world = with_spec(4, &on_delete(), CANARY);
    world.release("b").admit("helm", "db", json!({"spec": {"updateStrategy": {"type": "RollingUpdate"}}}));
    assert_eq!(world.partition(), PARKED);
    world.settle().expect("AAAB", Waiting, "step 1");
}

#[test]
fn a_set_is_parked_as_it_is_created() {
    let set = group().set("db", 3).object(SET, "db").clone();
    let (_, stored) = group().naming("db").admit::<BatchRelease>(CANARY, "helm", set);
    assert_eq!(stored["spec"]["updateStrategy"]["rollingUpdate"]["partition"], PARKED);
    assert_eq!(stored["metadata"]["annotations"][OWN_PARTITION], "0");
}

#[test]
fn the_partition_moves_with_a_raise_of_replicas() {
    for (promotions, replicas, moved) in [(0, 5, PARKED), (1, 5, 2), (1, 8, 6)] {
        let mut world = world(4, CANARY);
        world.release("b");
        for _ in 0..promotions {
            world.promote();
        }
        world.admit("stateward/upscale-limiter", "db", json!({"spec": {"replicas": replicas}}));
        assert_eq!(world.partition(), moved, "to {replicas} after {promotions} promotions");
    }
}

#[test]
fn memory_that_cannot_be_read_keeps_the_hold() {
    let mut world = world(4, CANARY);
    world.release("b").change(|it| it.memory(Some(r#"{"version": 99, "state": {}}"#.into())));
    world.admit("helm", "db", partition(0));
    assert_eq!(world.partition(), 3);
    world.change(|it| it.memory(None)).settle().promote().promote().expect("BBBB", Settled, "");
}
