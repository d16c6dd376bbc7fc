//! What cannot be undone is decided from the API server's objects, however far a cache lags.

use stateward_tests::*;

const ROLLING: &str =
    "modules: {reconfigure: {configMaps: [{name: conf}], policy: Rolling, minReady: 0s, quietPeriod: 0s}}";

fn configure(test: &Scenario, value: u32) {
    let data = json!({"redis.conf": format!("databases {value}")});
    test.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "conf"}, "data": data}));
}

#[test]
fn no_release_starts_while_a_pod_is_down_that_the_cache_shows_as_ready() {
    let test = Scenario::running([StatefulSet::new("db").parallel()]);
    let operator = test.operator();
    test.apply(group("db", "modules: {batch-release: {}}"));
    test.wait_settled("db");

    operator.proxy().stall_watches_of("pods");
    test.kubelet().ready_when(|pod, _| pod.name() != "db-0");
    test.wait_for("db-0 to be down", || !test.get("pod", "db-0").is_ready());
    let pods = test.uids("pod");
    test.kubectl("set image sts/db db=db:2").ok();
    test.wait_message("db", "batch-release", "db-0 to be ready");
    assert_eq!(test.uids("pod"), pods);
}

#[test]
fn a_canary_that_the_cache_does_not_show_is_not_joined_by_a_second_after_a_scale_up() {
    let test = Scenario::running([StatefulSet::new("db").parallel()]);
    let operator = test.operator_options().gate().start();
    test.apply(group("db", "modules: {upscale-limiter: {}, batch-release: {steps: [{replicas: 1, pause: manual}]}}"));
    test.wait_settled("db");
    test.wait_until_gated("db");

    operator.proxy().stall_watches_of("pods");
    test.kubectl("set image sts/db db=db:2").ok();
    test.wait_for("the canary", || test.get("pod", "db-2").image() == "db:2" && test.get("pod", "db-2").is_ready());
    test.patch("sts", "db", "spec: {replicas: 4}");
    operator.wait_for_pass("db");
    operator.wait_for_pass("db");
    operator.proxy().stall_watches(false);
    test.wait_ready("db", 4);
    test.wait_message("db", "batch-release", "1 of 4 pods ready");
    test.history().assert_always("the canary has its finalizer before it is below the partition", |moment| {
        moment.set("db")["spec"]["replicas"] != 4 || moment.pod("db-2").has_finalizer("stateward.dev/new-revision")
    });
    assert_eq!(test.history().peak(|moment| moment.pods().filter(|pod| pod.image() == "db:2").count()), 1);
}

/// A set behind the gate, whose release waits for `promote`.
fn at_a_canary(set: StatefulSet, other_modules: &str) -> (Scenario, Operator) {
    let test = Scenario::running([set]);
    let operator = test.operator_options().gate().start();
    test.apply(group("db", "modules: {upscale-limiter: {}}"));
    test.wait_settled("db");
    test.wait_until_gated("db");
    let release = "batch-release: {steps: [{replicas: 1, pause: manual}]}";
    test.apply(group("db", format!("modules: {{{other_modules} {release}}}")));
    test.wait_settled("db");
    test.kubectl("set image sts/db db=db:2").ok();
    test.wait_message("db", "batch-release", "stateward promote");
    operator.assert_quiet("db");
    (test, operator)
}

#[test]
fn the_gate_decides_on_a_newer_template_from_the_present_pods() {
    let (test, operator) = at_a_canary(StatefulSet::new("db"), "upscale-limiter: {},");
    operator.proxy().stall_watches_of("pods");
    test.patch("pod", "db-2", "metadata: {finalizers: null}");
    let set = test.patch("sts", "db", "spec: {template: {metadata: {annotations: {newer: 'yes'}}}}");
    assert_eq!(set["spec"]["updateStrategy"]["type"], "OnDelete", "below a partition, db-2 could come back old");
}

#[test]
fn a_write_to_scale_is_carried_out_from_the_present_pods() {
    let (test, operator) = at_a_canary(StatefulSet::new("db").parallel(), "");
    operator.proxy().stall_watches_of("pods");
    test.patch("pod", "db-2", "metadata: {finalizers: [example.com/slow]}");
    test.kubectl("delete pod db-2 --wait=false").ok();
    test.kubectl("scale sts/db --replicas 4").ok();
    let is_scaled = |set: &Value| set["spec"]["replicas"] == 4;
    test.wait_for("the count to rise", || is_scaled(test.now().set("db")));
    let history = test.history();
    let scaled = history.events().iter().find(|event| is_scaled(&event.object)).unwrap();
    let partition = &scaled.object["spec"]["updateStrategy"]["rollingUpdate"]["partition"];
    assert_eq!(partition, 2, "below the partition, db-2 would come back old");
    test.patch("pod", "db-2", "metadata: {finalizers: null}");
}

#[test]
fn a_detached_set_is_not_held_again_while_the_cache_has_missed_the_pause() {
    for has_gate in [true, false] {
        let test = Scenario::running([StatefulSet::new("db")]);
        let operator = if has_gate { test.operator_options().gate().start() } else { test.operator() };
        test.apply(group("db", "modules: {upscale-limiter: {}, batch-release: {}}"));
        test.wait_settled("db");
        if has_gate {
            test.wait_until_gated("db");
        }

        operator.proxy().stall_watches_of("statefulgroups");
        let (start, mut was_detached) = (test.mark(), false);
        test.stateward(format!("detach db -n {}", test.namespace())).ok();
        test.wait_for("the operator to report the pause", || {
            test.history().events().iter().any(|event| event.to_string().contains("the group is paused"))
        });
        test.history().since(start).assert_always("the label and the partition stay off", |moment| {
            let set = moment.set("db");
            let is_held = set.label("stateward.dev/group").or(set.annotation("stateward.dev/held-partition")).is_some();
            was_detached |= !is_held;
            is_held != was_detached
        });
        assert!(was_detached);
    }
}

#[test]
fn a_pod_that_the_cache_does_not_show_gets_a_changed_configuration_too() {
    let test = Scenario::running([StatefulSet::new("db").replicas(2)]);
    configure(&test, 1);
    let operator = test.operator();
    test.apply(group("db", ROLLING));
    test.wait_settled("db");

    operator.proxy().stall_watches_of("pods");
    test.patch("sts", "db", "spec: {replicas: 3}");
    test.wait_ready("db", 3);
    let start = test.mark();
    configure(&test, 2);
    test.wait_phase("db", "reconfigure", "Progressing");
    operator.proxy().stall_watches(false);
    test.wait_message("db", "reconfigure", "; up to date");
    assert_eq!(test.history().since(start).names("Pod", Change::Deleted), ["db-2", "db-1", "db-0"]);
}

#[test]
fn a_config_map_from_before_a_change_is_not_taken_for_another_change() {
    let test = Scenario::running([StatefulSet::new("db").replicas(1)]);
    configure(&test, 1);
    let operator = test.operator();
    test.apply(group("db", ROLLING));
    test.wait_settled("db");
    let then = test.mark();
    configure(&test, 2);
    let done = test.wait_message("db", "reconfigure", "; up to date");
    let pods = test.uids("pod");

    operator.proxy().stall_watches_of("configmaps");
    let is_the_list = |request: &Request| request.fills_a_cache() && request.is_for("configmaps");
    operator.proxy().intercept(move |request| if is_the_list(request) { Fault::AsOf(then) } else { Fault::None });
    operator.restart();
    operator.assert_quiet("db");
    assert_eq!(test.get("sfg", "db")["status"]["modules"]["reconfigure"]["memory"], done["memory"]);
    assert_eq!(test.uids("pod"), pods);
}

#[test]
fn a_claim_stays_that_the_set_wants_again_though_the_cache_has_missed_the_scale_up() {
    let test = Scenario::running([StatefulSet::new("db").replicas(2)]);
    test.patch("sts", "db", "spec: {replicas: 1}");
    test.wait_ready("db", 1);
    let operator = test.operator();
    test.apply(group("db", "modules: {pvc-gc: {}}"));
    test.wait_message("db", "pvc-gc", "data-db-1");

    // With db-0 down the controller makes no db-1, so only the set says that the claim is wanted.
    test.kubelet().ready_when(|_, _| false);
    test.wait_for("db-0 to be down", || test.get("sts", "db")["status"]["readyReplicas"].is_null());
    operator.proxy().stall_watches_of("statefulsets");
    test.patch("sts", "db", "spec: {replicas: 2}");
    test.patch("sfg", "db", "spec: {modules: {pvc-gc: {whenScaled: Delete, gracePeriod: 0s}}}");
    test.wait_for("the host to find the scale-up", || {
        test.get("sfg", "db")["status"]["sets"][0]["generation"] == test.get("sts", "db")["metadata"]["generation"]
    });
    operator.wait_for_pass("db");
    assert!(!operator.actions().iter().any(|write| write.method == "DELETE"), "{:?}", operator.actions());
    assert_eq!(test.names("pvc"), ["data-db-0", "data-db-1"]);
}
