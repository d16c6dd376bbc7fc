//! Changing `--modules-dir` under a running operator.

use std::{fs, io::Write, os::unix::fs::symlink};

use stateward_tests::*;

use super::shelf::{Shelf, bundled, digest, rebuilt, rogue};

const STAMP: &str = "example.com/edition";

/// A set with no pods, and a group that has the rogue module write its edition on it.
fn stamped_group(test: &Scenario, name: &str) {
    test.apply(StatefulSet::new(name).replicas(0));
    test.apply(group(name, "modules: {rogue: {stamp: true}}"));
}

#[track_caller]
fn wait_stamp(test: &Scenario, set: &str, edition: &str) {
    test.wait_for(&format!("{edition} on {set}"), || test.get("sts", set).annotation(STAMP) == Some(edition));
}

#[track_caller]
fn wait_module(test: &Scenario, module: &str, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
    let mut status = Value::Null;
    test.wait_for(&format!("{module} in db to show {what}"), || {
        status = test.get("sfg", "db")["status"]["modules"][module].take();
        condition(&status)
    });
    status
}

#[test]
fn a_release_goes_on_from_its_step_across_a_swap_and_back() {
    let (test, shelf, original) = (Scenario::new(), Shelf::new(), bundled("batch-release"));
    let operator = test.operator_with(shelf.flag());
    let process = operator.id();
    test.apply(StatefulSet::new("db").parallel());
    test.wait_ready("db", 3);
    let steps = "[{replicas: 1, pause: manual}, {replicas: 2, pause: manual}]";
    test.apply(group("db", format!("modules: {{batch-release: {{steps: {steps}}}}}")));
    test.wait_settled("db");

    let updated = || test.pods_of("db").iter().filter(|pod| pod.image() == "db:2" && pod.is_ready()).count();
    let wait_at_step = |pods: usize, digest: &str| {
        let is_there = |status: &Value| updated() == pods && status["phase"] == "Waiting" && status["digest"] == digest;
        wait_module(&test, "batch-release", "its pause", is_there);
        operator.wait_for_pass("db");
        assert_eq!(updated(), pods);
        test.get("sfg", "db")["status"]["modules"]["batch-release"]["offers"].take()
    };
    let start = test.mark();
    test.patch("sts", "db", "spec: {template: {spec: {containers: [{name: db, image: 'db:2'}]}}}");
    let first_step = wait_at_step(1, &digest(&original));

    let replacement = shelf.put("batch-release.wasm", rebuilt(&original));
    assert_eq!(wait_at_step(1, &replacement), first_step);
    test.stateward("promote db").ok();
    let second_step = wait_at_step(2, &replacement);

    shelf.remove("batch-release.wasm");
    assert_eq!(wait_at_step(2, &digest(&original)), second_step);
    test.stateward("promote db").ok();
    test.wait_for("the release to end", || updated() == 3);
    test.wait_settled("db");

    assert_eq!(test.history().since(start).names("Pod", Change::Added), ["db-2", "db-1", "db-0"]);
    assert!(operator.is_running() && operator.id() == process);
}

#[test]
fn a_half_written_file_leaves_the_last_good_version_running_until_it_is_whole() {
    let (test, shelf, next) = (Scenario::new(), Shelf::with_rogue(), rogue(2));
    let operator = test.operator_with(shelf.flag());
    stamped_group(&test, "db");
    wait_stamp(&test, "db", "edition-1");
    test.wait_settled("db");

    let (first_half, second_half) = next.split_at(next.len() / 2);
    let mut file = fs::File::create(shelf.path("rogue.wasm")).unwrap();
    file.write_all(first_half).unwrap();
    let refusal = "rogue.wasm is refused: it is truncated";
    let status = wait_module(&test, "rogue", refusal, |status| status.text("/refusedUpgrade").contains(refusal));
    assert_eq!((status.text("/phase"), status.text("/digest")), ("Settled", digest(&rogue(1)).as_str()));
    operator.wait_for_log(refusal);
    test.wait_for("an Event", || test.list("event").iter().any(|event| event.text("/message").contains(refusal)));
    test.patch("sts", "db", json!({"metadata": {"annotations": {STAMP: null}}}));
    wait_stamp(&test, "db", "edition-1");

    file.write_all(second_half).unwrap();
    wait_stamp(&test, "db", "edition-2");
    let status = wait_module(&test, "rogue", "the new digest", |status| status["digest"] == digest(&next));
    assert!(status["refusedUpgrade"].is_null());
}

#[test]
fn a_config_map_volume_is_followed_through_its_symlink_swaps() {
    let (test, volume) = (Scenario::new(), Shelf::new());
    // As the kubelet does it: a new directory, one rename, and then the old directory goes.
    let project = |edition: u8| {
        let (content, dir) = (Shelf::with_rogue(), format!("..revision_{edition}"));
        content.put("rogue.wasm", rogue(edition));
        fs::rename(content.0, volume.path(&dir)).unwrap();
        symlink(dir, volume.path("..data_tmp")).unwrap();
        fs::rename(volume.path("..data_tmp"), volume.path("..data")).unwrap();
    };
    project(1);
    for file in ["rogue.wasm", "rogue.grants.yaml"] {
        symlink(format!("..data/{file}"), volume.path(file)).unwrap();
    }
    let operator = test.operator_with(volume.flag());
    stamped_group(&test, "db");
    wait_stamp(&test, "db", "edition-1");

    project(2);
    fs::remove_dir_all(volume.path("..revision_1")).unwrap();
    wait_stamp(&test, "db", "edition-2");
    assert!(!operator.log().contains("refused"), "{}", operator.log());
}

#[test]
fn a_new_module_runs_only_while_a_file_beside_it_gives_its_grants() {
    let (test, shelf) = (Scenario::new(), Shelf::new());
    let operator = test.operator_with(shelf.flag());
    stamped_group(&test, "db");
    test.wait_message("db", "rogue", "unknown module");

    shelf.put("rogue.wasm", rogue(1));
    test.wait_message("db", "rogue", "not given (read StatefulSet; patch StatefulSet)");
    shelf.put("rogue.grants.yaml", "grants: [{verb: read, kind: StatefulSet}]");
    assert_eq!(test.wait_message("db", "rogue", "not given (patch StatefulSet)")["phase"], "Blocked");
    assert!(operator.actions().is_empty());

    shelf.grant("rogue");
    wait_stamp(&test, "db", "edition-1");
    test.wait_settled("db");

    shelf.put("rogue.grants.yaml", "grants: [{verb: raed");
    let is_named = |status: &Value| status.text("/refusedUpgrade").starts_with("rogue.grants.yaml is refused");
    assert_eq!(wait_module(&test, "rogue", "the broken file", is_named)["phase"], "Settled");

    shelf.remove("rogue.grants.yaml");
    assert_eq!(test.wait_message("db", "rogue", "not given")["phase"], "Blocked");
}

#[test]
fn a_candidate_is_compared_on_live_snapshots_and_writes_nothing() {
    let (test, shelf) = (Scenario::new(), Shelf::with_rogue());
    let candidate = shelf.put("rogue.candidate.wasm", rogue(2));
    let operator = test.operator_with(shelf.flag());
    test.apply(StatefulSet::new("db").replicas(0));
    test.wait_ready("db", 0);
    test.apply(group("db", "modules: {rogue: {}}"));
    let counts = |field: &'static str| move |status: &Value| status["shadow"][field].as_u64() > Some(0);
    let shadow = wait_module(&test, "rogue", "an agreement", counts("agreements"))["shadow"].take();
    assert_eq!((&shadow["digest"], &shadow["differences"]), (&json!(candidate), &json!(0)));

    test.apply(group("db", "modules: {rogue: {stamp: true}}"));
    wait_stamp(&test, "db", "edition-1");
    let status = wait_module(&test, "rogue", "a difference", counts("differences"));
    assert!(status.text("/shadow/latestDifference").contains("StatefulSet"), "{status}");
    assert_eq!(status["digest"], digest(&rogue(1)));
    operator.assert_quiet("db");
    let untouched = |moment: &Moment| moment.sets().all(|set| set.annotation(STAMP) != Some("edition-2"));
    test.history().assert_always("the candidate writes nothing", untouched);

    shelf.remove("rogue.candidate.wasm");
    wait_module(&test, "rogue", "no shadow", |status| status["shadow"].is_null());
}

#[test]
fn a_pin_runs_one_version_in_one_group() {
    let (test, shelf) = (Scenario::new(), Shelf::with_rogue());
    let candidate = shelf.put("rogue.candidate.wasm", rogue(2));
    test.operator_with(shelf.flag());
    stamped_group(&test, "db");
    stamped_group(&test, "other");
    let pin = |group, digest: &str| test.patch("sfg", group, json!({"spec": {"pins": {"rogue": digest}}}));

    pin("db", &candidate);
    wait_stamp(&test, "db", "edition-2");
    wait_stamp(&test, "other", "edition-1");

    // One group stays behind on a kept file while the rest move on.
    let old = shelf.put("rogue.old.wasm", rogue(1));
    pin("db", &old);
    wait_stamp(&test, "db", "edition-1");
    fs::rename(shelf.path("rogue.candidate.wasm"), shelf.path("rogue.wasm")).unwrap();
    wait_stamp(&test, "other", "edition-2");
    assert_eq!(test.wait_message("db", "rogue", "edition-1")["digest"], old);

    shelf.remove("rogue.old.wasm");
    let status = test.wait_message("db", "rogue", "is not loaded");
    assert!(status["phase"] == "Blocked" && status.text("/message").contains(&candidate), "{status}");
    assert_eq!(test.get("sts", "db").annotation(STAMP), Some("edition-1"));
}

#[test]
fn a_group_pinned_to_the_bundled_version_ignores_its_replacement() {
    let (test, shelf, original) = (Scenario::new(), Shelf::new(), bundled("batch-release"));
    let replacement = shelf.put("batch-release.wasm", rebuilt(&original));
    test.operator_with(shelf.flag());
    test.apply(StatefulSet::new("db").replicas(0));
    test.apply(group("db", "modules: {batch-release: {steps: [{replicas: 1}]}}"));
    assert_eq!(test.wait_phase("db", "batch-release", "Settled")["digest"], replacement);

    test.patch("sfg", "db", json!({"spec": {"pins": {"batch-release": digest(&original)}}}));
    assert_eq!(test.wait_phase("db", "batch-release", "Settled")["digest"], digest(&original));
}
