use serde_json::{Value, json};
use stateward_contract::{
    Action, Grant, Group, Kind, Lifecycle, Need, Operation, Plan, Scene, Verb,
    names::{self, CLAIM, POD, SET},
    resource::GroupResource,
    types::Snapshot,
};
use stateward_sdk::fixture::{Fixture, group};

use super::*;
use crate::group::Turn;

fn kind(name: &str) -> Kind {
    if name == SET { Kind::new("apps/v1", SET) } else { Kind::core(name) }
}

fn action(operation: Operation, kind_name: &str, name: &str) -> Action {
    Action { operation, ..Action::delete(&(kind(kind_name), name), "because") }
}

fn patch(kind: &str, name: &str, body: &Value) -> Action {
    action(Operation::Patch(body.to_string()), kind, name)
}

fn resize(claim: &str, size: &Value) -> Action {
    patch(CLAIM, claim, &json!({"spec": {"resources": {"requests": {"storage": size}}}}))
}

fn recreate(template: &str, size: &str) -> Action {
    action(Operation::Recreate(vec![(template.into(), size.into())]), SET, "db")
}

fn view(fixture: &Fixture) -> Group {
    let resource = GroupResource::parse(&fixture.object(names::GROUP, "db").to_string()).unwrap();
    resource.view(&resource.spec.stateful_sets, resource.lifecycle(), &fixture.inventory())
}

fn scene(fixture: &Fixture) -> Scene {
    let group = view(fixture);
    let objects = fixture.inventory().objects(&group, &[Need::sets(&group), Need::pods(), Need::claims()]);
    let (settings, signals, outcomes, extensions) = (String::new(), vec![], vec![], vec![]);
    Scene::decode(Snapshot { now: 0, group, settings, memory: None, objects, signals, outcomes, extensions }).unwrap()
}

fn reviewed(fixture: &Fixture, actions: &[Action]) -> Result<Vec<Step>, String> {
    let needs = [Need::named(kind("ConfigMap"), vec!["conf".into()])];
    review(actions, Context { group: &view(fixture), needs: &needs, inventory: &fixture.inventory() })
}

#[track_caller]
fn assert_refused(fixture: &Fixture, action: Action, cause: &str) {
    let refusal = reviewed(fixture, &[action]).unwrap_err();
    assert!(refusal.contains(cause), "{refusal}");
}

#[track_caller]
fn standing(fixture: &Fixture, action: Action) -> Standing {
    reviewed(fixture, &[action]).unwrap().remove(0).standing
}

/// Each module's one action, scheduled in order.
fn scheduled(fixture: &Fixture, turn: Option<Turn>, plans: &[(&str, Action)]) -> (Vec<Standing>, Option<Turn>) {
    let scene = scene(fixture);
    let mut schedule = Schedule::new(&scene, turn, Vec::new(), false);
    let standings = plans.iter().map(|(module, action)| {
        let mut steps = reviewed(fixture, std::slice::from_ref(action)).unwrap();
        schedule.add(module, &mut steps, &|_| None);
        steps.remove(0).standing
    });
    (standings.collect(), schedule.turn)
}

fn deferred(cause: &str) -> Standing {
    Standing::Deferred(cause.into())
}

fn scaled_down() -> Fixture {
    group().set("db", 3).replicas("db", 2).without_pod("db-2")
}

fn delete_third_claim() -> Action {
    action(Operation::Delete, CLAIM, "data-db-2")
}

#[test]
fn another_groups_objects_are_out_of_reach() {
    let fixture =
        group().set("db", 1).set("other", 1).edit(names::GROUP, "db", json!({"spec": {"statefulSets": ["db"]}}));
    let mark = json!({"metadata": {"labels": {"a": "b"}}});
    for (kind, name) in [(SET, "other"), (POD, "other-0"), (CLAIM, "data-other-0"), (POD, "absent-0")] {
        assert_refused(&fixture, patch(kind, name, &mark), "not one of the objects of group db");
    }
    assert_refused(&fixture, action(Operation::Apply("{}".into()), SET, "other"), "not one of the objects");
}

#[test]
fn a_claim_with_the_right_name_but_not_the_labels_is_out_of_reach() {
    let fixture = scaled_down().edit(CLAIM, "data-db-2", json!({"metadata": {"labels": {"app": "else"}}}));
    assert_refused(&fixture, delete_third_claim(), "not one of the objects");
}

#[test]
fn an_action_or_need_beyond_the_grants_is_refused() {
    let (fixture, grants) = (group().set("db", 1), [Grant::new(Verb::Patch, SET).field("/spec/replicas")]);
    let check = |action| check_grants(&grants, &[action], &view(&fixture));
    assert_eq!(check(patch(SET, "db", &json!({"spec": {"replicas": 2}}))), Ok(()));
    assert!(check(patch(SET, "db", &json!({"spec": {"template": {}}}))).unwrap_err().contains("/spec/template"));
    assert!(check_needs(&grants, &[Need::pods()], &view(&fixture)).unwrap_err().contains("no grant to read a Pod"));
}

#[test]
fn no_grant_opens_a_secret() {
    let (group, grants) = (view(&group()), [Grant::new(Verb::Read, "Secret")]);
    assert_eq!(check_needs(&grants, &[Need::secret_digests(vec!["s".into()])], &group), Ok(()));
    assert!(check_needs(&grants, &[Need::named(kind("Secret"), vec!["s".into()])], &group).is_err());
    assert!(check_needs(&grants, &[Need::secret_digests(vec!["a,metadata.name!=b".into()])], &group).is_err());
}

#[test]
fn an_apply_never_takes_what_is_anothers_and_never_makes_a_claim() {
    let apply = |kind, name| action(Operation::Apply("{}".into()), kind, name);
    let fixture = group().set("db", 1);
    assert_eq!(standing(&fixture, apply("ConfigMap", "conf")), Standing::Due);
    assert_refused(&fixture, apply("ConfigMap", "unread"), "did not ask to read it");
    let owner = json!({"metadata": {"ownerReferences": [{"kind": "Other", "uid": "other", "controller": true}]}});
    assert_refused(&fixture.clone().edit(SET, "db", owner), apply(SET, "db"), "does not own it");
    let theirs = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "conf"}});
    assert_refused(&fixture.clone().with(theirs), apply("ConfigMap", "conf"), "does not own it");
    assert_eq!(standing(&fixture, apply(SET, "db")), Standing::Due);
    assert_refused(&fixture, apply(CLAIM, "new"), "no module may");
}

#[test]
fn a_claims_owners_and_finalizers_cannot_be_patched() {
    for metadata in [json!({"ownerReferences": []}), json!({"finalizers": null}), json!({"uid": "x"}), json!(null)] {
        assert_refused(
            &scaled_down().edit(CLAIM, "data-db-0", json!({"metadata": {"finalizers": ["protection"]}})),
            patch(CLAIM, "data-db-0", &json!({"metadata": metadata})),
            "no module may change",
        );
    }
}

#[test]
fn a_claim_goes_only_when_it_is_out_of_range_and_unused() {
    assert_eq!(standing(&scaled_down(), delete_third_claim()), Standing::Due);
    assert_refused(&group().set("db", 3).replicas("db", 2), delete_third_claim(), "pod db-2 uses it");
    assert_refused(&group().set("db", 3).without_pod("db-2"), delete_third_claim(), "in the range of db");
    assert_refused(
        &scaled_down().annotate(SET, "db", names::WANTED_REPLICAS, "3"),
        delete_third_claim(),
        "range of db",
    );
}

#[test]
fn a_claim_that_a_stranger_mounts_or_would_mount_stays() {
    let volumes = json!([{"persistentVolumeClaim": {"claimName": "data-db-2"}}]);
    let metadata = json!({"name": "backup", "namespace": "default"});
    let backup = json!({"apiVersion": "v1", "kind": POD, "metadata": metadata, "spec": {"volumes": volumes}});
    assert_refused(&scaled_down().with(backup), delete_third_claim(), "pod backup uses it");

    let spec = json!({"replicas": 3, "volumeClaimTemplates": [{"metadata": {"name": "data-my"}}]});
    let rival = json!({"apiVersion": "apps/v1", "kind": SET, "metadata": {"name": "db"}, "spec": spec});
    let fixture = group().set("my-db", 3).replicas("my-db", 2).without_pod("my-db-2").with(rival);
    assert_refused(&fixture, action(Operation::Delete, CLAIM, "data-my-db-2"), "in the range of db");
}

#[test]
fn a_missing_set_frees_its_claims_only_when_the_group_is_deleted() {
    let gone = scaled_down().without(SET, "db");
    assert_refused(&gone, delete_third_claim(), "db is missing");
    assert_eq!(standing(&gone.clone().lifecycle(Lifecycle::Deleting), delete_third_claim()), Standing::Due);
    let orphaning =
        gone.lifecycle(Lifecycle::Orphaning).edit(names::GROUP, "db", json!({"status": {"orphaning": true}}));
    assert_refused(&orphaning, delete_third_claim(), "db is missing");
}

#[test]
fn a_claim_stays_if_its_set_is_not_the_one_that_the_plan_saw() {
    let (planned, live) =
        (scaled_down(), scaled_down().edit(SET, "db", json!({"metadata": {"uid": "new"}})).inventory());
    let claim = live.get(&kind(CLAIM), "default", "data-db-2").unwrap();
    assert_eq!(reason_to_keep(claim, &view(&planned), &live).unwrap(), "db is not the set that the plan saw");
}

#[test]
fn a_request_may_fall_to_the_capacity_and_no_further() {
    let asked = json!({"spec": {"resources": {"requests": {"storage": "1Ti"}}}});
    let fixture = group().set("db", 1).edit(CLAIM, "data-db-0", asked);
    assert_eq!(standing(&fixture, resize("data-db-0", &json!("10240Mi"))), Standing::Due);
    assert_refused(&fixture, resize("data-db-0", &json!("10G")), "below its capacity of 10Gi");
    assert_refused(&fixture, resize("data-db-0", &json!(null)), "cannot be removed");
    assert_refused(&fixture, resize("data-db-0", &json!("20GB")), "not a Kubernetes quantity");
}

#[test]
fn a_set_that_the_group_does_not_own_is_not_deleted() {
    assert_refused(&group().set("db", 1), action(Operation::Delete, SET, "db"), "does not own it");
}

#[test]
fn a_write_that_changes_nothing_is_dropped() {
    let fixture = group().set("db", 1).terminating(POD, "db-0");
    let unannotate = patch(SET, "db", &json!({"metadata": {"annotations": {"absent": null}}}));
    let evict = action(Operation::Evict, POD, "db-0");
    for action in [resize("data-db-0", &json!("10Gi")), unannotate, evict, recreate("data", "10240Mi")] {
        assert_eq!(standing(&fixture, action), Standing::Dropped);
    }
}

#[test]
fn the_second_write_to_an_object_is_deferred() {
    let scale = |replicas: u32| patch(SET, "db", &json!({"spec": {"replicas": replicas}}));
    let (standings, _) = scheduled(&group().set("db", 1), None, &[("a", scale(2)), ("b", scale(3))]);
    assert_eq!(standings, [Standing::Due, deferred("a writes db first")]);
}

#[test]
fn only_a_module_that_left_an_object_to_another_has_yielded() {
    let fixture = group().set("db", 3);
    let (scene, evict) = (scene(&fixture), |pod| action(Operation::Evict, POD, pod));
    let mut schedule = Schedule::new(&scene, None, Vec::new(), false);
    for (module, action) in [("first", evict("db-0")), ("same pod", evict("db-0")), ("no turn", evict("db-1"))] {
        schedule.add(module, &mut reviewed(&fixture, &[action]).unwrap(), &|_| None);
    }
    assert_eq!(schedule.yielded, ["same pod"]);
}

#[test]
fn one_module_disrupts_while_another_may_replace_an_unready_pod_or_grow_a_claim() {
    let fixture = group().set("db", 3).ready("db-2", false);
    let evict = |pod| action(Operation::Evict, POD, pod);
    let grow = resize("data-db-0", &json!("20Gi")).disrupting();
    let plans = [("a", evict("db-0")), ("b", evict("db-1")), ("c", evict("db-2")), ("d", grow)];
    let (standings, _) = scheduled(&fixture, None, &plans);
    assert_eq!(standings, [Standing::Due, deferred("a is disrupting the pods of db"), Standing::Due, Standing::Due]);
}

#[test]
fn a_turn_ends_when_the_pods_that_it_touched_are_back() {
    let fixture = group().set("db", 3).ready("db-2", false);
    let turn = scheduled(&fixture, None, &[("a", action(Operation::Evict, POD, "db-0"))]).1.unwrap();
    let is_over = |fixture: Fixture| turn_is_over(&turn, &scene(&fixture));
    assert!(!is_over(fixture.clone().terminating(POD, "db-0")));
    assert!(!is_over(fixture.clone().without_pod("db-0")));
    assert!(!is_over(fixture.clone().pod("db", 0, "db-a").ready("db-0", false)));
    assert!(!is_over(fixture.clone().edit(SET, "db", json!({"status": {"updateRevision": "db-b"}}))));
    assert!(!is_over(fixture.clone().replicas("db", 2)));
    assert!(is_over(fixture.pod("db", 0, "db-a")));
}

#[test]
fn only_a_set_at_rest_is_recreated_and_nothing_follows_it() {
    let rest = group().set("db", 2);
    let plans = [("a", recreate("data", "20Gi")), ("b", resize("data-db-0", &json!("20Gi")))];
    assert_eq!(scheduled(&rest, None, &plans).0, [Standing::Due, deferred("db is being recreated")]);
    for (unrest, cause) in [
        (
            rest.clone().edit(SET, "db", json!({"status": {"updateRevision": "db-b"}})),
            "a release of db is not finished",
        ),
        (rest.clone().pod("db", 1, "db-b"), "a release of db is not finished"),
        (rest.clone().replicas("db", 3), "db-2 does not exist yet"),
        (rest.clone().replicas("db", 1), "db-1 is stopping"),
        (rest.clone().annotate(SET, "db", names::WANTED_REPLICAS, "5"), "db is scaling to 5"),
    ] {
        assert_eq!(scheduled(&unrest, None, &plans[..1]).0, [deferred(cause)]);
    }
    assert_refused(&rest, recreate("logs", "20Gi"), "no claim template \"logs\"");
}

#[test]
fn a_malformed_or_oversized_plan_is_refused() {
    let with_memory = |memory: String| Plan { memory: Some(memory), ..Plan::default() };
    let with_actions = |actions| Plan { actions, ..Plan::default() };
    for (plan, cause) in [
        (with_memory("{".into()), "must be JSON"),
        (with_memory(format!("\"{}\"", "x".repeat(70_000))), "the limit is 64 KiB"),
        (with_memory(format!("{}{}", "[".repeat(100), "]".repeat(100))), "nested 64 deep"),
        (with_actions(vec![patch(SET, "db", &json!([]))]), "must be a JSON object"),
        (with_actions(vec![delete_third_claim(); 10_001]), "the limit is 10000"),
    ] {
        let refusal = check_shape(&plan).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn settings_that_a_status_could_not_hold_are_refused() {
    let nested = |levels: usize| format!("{}0{}", r#"{"a":"#.repeat(levels), "}".repeat(levels));
    assert_eq!(check_settings(&nested(64)), Ok(()));
    assert!(check_settings(&nested(65)).unwrap_err().contains("nested 64 deep at most"));
    assert!(check_settings(&json!({"a": "x".repeat(512 << 10)}).to_string()).unwrap_err().contains("512 KiB"));
}

#[test]
fn a_claim_that_is_annotated_keep_stays() {
    assert_refused(&scaled_down().annotate(CLAIM, "data-db-2", names::KEEP, ""), delete_third_claim(), "annotated");
}

#[test]
fn no_patch_has_kubernetes_delete_the_claims() {
    let policy = json!({"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}});
    for spec in [policy, json!({"ordinals": {"start": 1}})] {
        assert_refused(&scaled_down(), patch(SET, "db", &json!({"spec": spec})), "no module may patch /spec/");
    }
}

#[test]
fn owning_a_set_takes_a_grant_of_its_own() {
    let (group, grant) = (view(&group().set("db", 1)), Grant::new(Verb::Apply, SET).field("/spec"));
    let check = |grant| check_grants(&[grant], &[action(Operation::Apply("{}".into()), SET, "db")], &group);
    assert!(check(grant.clone()).unwrap_err().contains("/metadata/ownerReferences"));
    assert_eq!(check(grant.field("/metadata/ownerReferences")), Ok(()));
}

#[test]
fn a_set_with_a_finalizer_is_not_recreated() {
    let fixture = group().set("db", 1).edit(SET, "db", json!({"metadata": {"finalizers": ["example.com/backup"]}}));
    assert_refused(&fixture, recreate("data", "20Gi"), "it has the finalizer example.com/backup");
}

#[test]
fn the_turn_stays_small_whatever_the_count() {
    let fixture = group().set("db", 1).replicas("db", 2_000_000_000);
    let turn = scheduled(&fixture, None, &[("a", action(Operation::Evict, POD, "db-0"))]).1.unwrap();
    assert_eq!(turn.already_unready.len(), 1000);
}

/// The ready pods that the action stops, and whether it must be confirmed.
fn stops(fixture: &Fixture, action: Action) -> (String, bool) {
    let step = reviewed(fixture, &[action]).unwrap().remove(0);
    assert_eq!(step.disrupts(), !step.stops.ready.is_empty());
    (step.stops.ready.join(" "), step.is_irreversible())
}

fn partition(partition: u32) -> Value {
    json!({"updateStrategy": {"rollingUpdate": {"partition": partition}}})
}

fn image(image: &str) -> Value {
    json!({"template": {"spec": {"containers": [{"name": "db", "image": image}]}}})
}

fn with_spec(fixture: Fixture, spec: &Value) -> Fixture {
    fixture.edit(SET, "db", json!({"spec": spec}))
}

#[test]
fn the_guard_works_out_what_a_patch_of_a_set_stops() {
    let plain = group().set("db", 3);
    let held = with_spec(plain.clone(), &partition(9));
    let pending = held.clone().edit(SET, "db", json!({"status": {"updateRevision": "db-b"}}));
    let canary = with_spec(pending.clone(), &partition(2)).pod("db", 2, "db-b");
    let on_delete = json!({"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}});
    let unordered = with_spec(
        pending.clone().pod("db", 1, "db-b"),
        &json!({"updateStrategy": {"rollingUpdate": {"partition": 2, "unorderedUpdate": {}}}}),
    );
    let paused =
        with_spec(pending.clone(), &json!({"updateStrategy": {"rollingUpdate": {"partition": 2, "paused": true}}}));
    let cases = [
        (&plain, json!({"replicas": 1}), "db-1 db-2", true),
        (&plain, json!({"replicas": null}), "db-1 db-2", true),
        (&plain.clone().ready("db-2", false), json!({"replicas": 2}), "", true),
        (&plain, json!({"replicas": 5}), "", false),
        (&plain, json!({"minReadySeconds": 5}), "", false),
        (&plain, image("new"), "db-0 db-1 db-2", true),
        (&held, image("new"), "", false),
        (&with_spec(plain.clone(), &on_delete), image("new"), "", false),
        (&canary, image("newer"), "db-2", true),
        (&held, partition(0), "", true),
        (&pending, partition(2), "db-2", true),
        (&pending, partition(3), "", false),
        (&pending, json!({"updateStrategy": null}), "db-0 db-1 db-2", true),
        (&pending.clone().without_pod("db-2"), partition(2), "", true),
        (&canary, partition(1), "db-1", true),
        (&canary, partition(9), "", true),
        (&pending, partition(10), "", false),
        (&plain, partition(9), "", false),
        (&with_spec(pending.clone(), &on_delete), partition(9), "", true),
        (&canary, json!({"replicas": 4}), "", false),
        (
            &with_spec(pending.clone(), &on_delete),
            json!({"updateStrategy": {"type": "RollingUpdate"}}),
            "db-0 db-1 db-2",
            true,
        ),
        (&unordered, partition(1), "db-0 db-2", true),
        (&paused, json!({"updateStrategy": {"rollingUpdate": {"paused": false}}}), "db-2", true),
    ];
    for (fixture, spec, ready, is_confirmed) in cases {
        assert_eq!(stops(fixture, patch(SET, "db", &json!({"spec": spec}))), (ready.into(), is_confirmed), "{spec}");
    }
}

#[test]
fn only_a_new_annotation_of_statewards_takes_a_hold() {
    let annotated = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    let fixture = group().set("db", 1).edit(SET, "db", annotated("stateward.dev/old", "1"));
    for (key, takes_a_hold) in [("stateward.dev/new", true), ("stateward.dev/old", false), ("other", false)] {
        let step = reviewed(&fixture, &[patch(SET, "db", &annotated(key, "2"))]).unwrap().remove(0);
        assert_eq!(step.takes_a_hold(), takes_a_hold, "{key}");
    }
}

#[test]
fn an_apply_stops_pods_by_what_it_changes_or_leaves_out_but_not_by_the_api_servers_defaults() {
    let container = json!({"name": "db", "image": "a", "args": ["-v"], "imagePullPolicy": "Always", "resources": {}});
    let fixture = with_spec(group().set("db", 2), &json!({"template": null}));
    let fixture =
        with_spec(fixture, &json!({"template": {"spec": {"containers": [container], "dnsPolicy": "ClusterFirst"}}}));
    let apply = |replicas: Value, container: Value| {
        let spec = json!({"replicas": replicas, "template": {"spec": {"containers": [container]}}});
        stops(&fixture, action(Operation::Apply(json!({"spec": spec}).to_string()), SET, "db")).0
    };
    let same = json!({"name": "db", "image": "a", "args": ["-v"]});
    assert_eq!(apply(json!(3), same.clone()), "");
    assert_eq!(apply(Value::Null, same), "db-1");
    assert_eq!(apply(json!(2), json!({"name": "db", "image": "b", "args": ["-v"]})), "db-0 db-1");
    assert_eq!(apply(json!(2), json!({"name": "db", "image": "a"})), "db-0 db-1");
}

#[test]
fn a_write_to_a_pod_stops_it_only_if_something_would_restart_it() {
    let fixture = group().set("db", 2).ready("db-1", false);
    let stop = |pod, body: Value| stops(&fixture, patch(POD, pod, &body));
    assert_eq!(stop("db-0", json!({"spec": {"activeDeadlineSeconds": 1}})), ("db-0".into(), true));
    assert_eq!(stop("db-0", json!({"metadata": {"labels": {"controller-revision-hash": "x"}}})), ("db-0".into(), true));
    assert_eq!(stop("db-0", json!({"metadata": {"labels": {"role": "x"}}})), (String::new(), false));
    assert_eq!(stops(&fixture, action(Operation::Evict, POD, "db-1")), (String::new(), true));
}
