//! What others do to a set while it is being recreated.

use std::{
    sync::{Arc, OnceLock},
    thread,
};

use stateward_tests::*;

const GROW: &str = "storage-scaler: {sizes: {data: 2Gi}, updateTemplate: Always}";

/// A recreate that waits before one of its requests.
struct Halted {
    test: Scenario,
    operator: Operator,
    go_on: Arc<OnceLock<()>>,
}

fn deletes_the_set(request: &Request) -> bool {
    request.method == "DELETE" && request.is_for("statefulsets")
}

fn lets_the_old_set_go(request: &Request) -> bool {
    request.is_for("statefulsets") && request.body["metadata"]["finalizers"] == json!([])
}

fn creates_the_set(request: &Request) -> bool {
    request.method == "POST" && request.is_for("statefulsets")
}

impl Halted {
    fn before(step: fn(&Request) -> bool, is_gated: bool) -> Self {
        Self::of(Scenario::running([StatefulSet::new("db").parallel()]), step, is_gated)
    }

    fn of(test: Scenario, step: fn(&Request) -> bool, is_gated: bool) -> Self {
        let operator = if is_gated { test.operator_options().gate().start() } else { test.operator() };
        test.apply(group("db", "modules: {upscale-limiter: {}, batch-release: {}}"));
        test.wait_settled("db");
        if is_gated {
            test.wait_until_gated("db");
        }
        let (reached, go_on) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::new()));
        let (reach, going_on) = (reached.clone(), go_on.clone());
        operator.proxy().intercept(move |request| {
            if request.is_write() && step(request) && reach.set(()).is_ok() {
                going_on.wait();
            }
            Fault::None
        });
        test.apply(group("db", format!("modules: {{upscale-limiter: {{}}, batch-release: {{}}, {GROW}}}")));
        test.wait_for("the recreate to get there", || reached.get().is_some());
        Self { test, operator, go_on }
    }

    fn go_on(&self) -> &Scenario {
        self.go_on.get_or_init(|| ());
        &self.test
    }

    /// Runs commands that the gate makes wait, and lets the recreate go on once all of them do.
    fn meanwhile(&self, commands: &[&str]) -> Vec<Output> {
        thread::scope(|scope| {
            let running: Vec<_> = commands.iter().map(|command| scope.spawn(|| self.test.kubectl(*command))).collect();
            let waiting = || self.operator.log().matches("a write waits for the recreate").count();
            self.test.wait_for("the writes to wait", || waiting() >= commands.len());
            self.go_on();
            running.into_iter().map(|command| command.join().unwrap()).collect()
        })
    }
}

#[track_caller]
fn wait_until_recreated(test: &Scenario) {
    test.wait_for("the new set", || {
        test.get("sts", "db").requested() == "2Gi" && test.get("sfg", "db")["status"]["recreation"].is_null()
    });
}

#[track_caller]
fn assert_no_pod_stopped(test: &Scenario) {
    test.history().assert_always("no pod stops", |moment| !moment.pods().any(Object::is_terminating));
}

#[test]
fn behind_the_gate_a_scale_and_a_patch_wait_and_are_kept() {
    let halted = Halted::before(lets_the_old_set_go, true);
    for output in halted.meanwhile(&["scale sts db --replicas 4", "annotate sts db note=kept"]) {
        output.ok();
    }
    halted.test.wait_ready("db", 4);
    let set = halted.test.get("sts", "db");
    assert_eq!((set.annotation("note"), set.requested()), (Some("kept"), "2Gi"));
    assert_no_pod_stopped(&halted.test);
}

#[test]
fn without_the_gate_a_write_to_the_deleted_set_is_kept_too() {
    let halted = Halted::before(lets_the_old_set_go, false);
    halted.test.kubectl("scale sts db --replicas 4").ok();
    halted.test.kubectl("annotate sts db note=kept").ok();
    let test = halted.go_on();
    wait_until_recreated(test);
    test.wait_ready("db", 4);
    assert_eq!(test.get("sts", "db").annotation("note"), Some("kept"));
    assert_no_pod_stopped(test);
}

#[test]
fn a_write_that_has_to_wait_too_long_is_told_to_try_again() {
    let halted = Halted::before(lets_the_old_set_go, true);
    assert_mentions(&halted.test.kubectl("scale sts db --replicas 4").failure(), &["being recreated", "try again"]);
    wait_until_recreated(halted.go_on());
}

#[test]
fn a_set_that_is_deleted_meanwhile_stays_deleted() {
    for (step, is_gated) in [(deletes_the_set as fn(&Request) -> bool, false), (lets_the_old_set_go, true)] {
        let halted = Halted::before(step, is_gated);
        if is_gated {
            halted.meanwhile(&["delete sts db"])[0].ok();
        } else {
            halted.test.kubectl("delete sts db --wait=false").ok();
        }
        let test = halted.go_on();
        test.wait_message("db", "storage-scaler", "there is no StatefulSet");
        test.wait_for("the pods to go", || test.list("pod").is_empty());
        assert!(!test.exists("sts", "db"));
    }
}

#[test]
fn pods_that_the_garbage_collector_has_missed_outlive_the_old_set() {
    for missed in [&["db-2"][..], &["db-0", "db-1", "db-2"]] {
        let test = Scenario::running([StatefulSet::new("db").parallel()]);
        let (operator, api) = (test.operator(), Api::clone(&test));
        let owners = json!({"metadata": {"ownerReferences": test.get("pod", "db-0")["metadata"]["ownerReferences"]}});
        let was_played = Arc::new(OnceLock::new());
        let play = was_played.clone();
        // The test plays a collector with a stale cache, by giving the pods their owner back before the host looks.
        operator.proxy().intercept(move |request| {
            let is_orphaned = |set: Value| set.is_terminating() && !set.has_finalizer("orphan");
            if request.is_for("pods") && play.get().is_none() && is_orphaned(api.get("sts", "db")) {
                play.get_or_init(|| missed.iter().for_each(|pod| _ = api.patch("pod", pod, &owners)));
            }
            Fault::None
        });
        let pods = test.uids("pod");
        test.apply(group("db", format!("modules: {{{GROW}}}")));
        test.wait_settled("db");
        let set = test.get("sts", "db");
        let is_adopted = |pod: &Value| pod.text("/metadata/ownerReferences/0/uid") == set.uid();
        test.wait_for("the new set to own the pods", || test.now().pods().filter(|pod| is_adopted(pod)).count() == 3);
        assert_eq!((was_played.get(), set.requested(), test.uids("pod")), (Some(&()), "2Gi", pods));
    }
}

#[test]
fn a_set_that_someone_else_creates_meanwhile_restarts_no_pod() {
    for is_gated in [true, false] {
        let halted = Halted::before(creates_the_set, is_gated);
        let theirs = StatefulSet::new("db").parallel().size("2Gi").image("db:2");
        if is_gated {
            let create = format!("create -f {}", halted.test.file("set.json", theirs.object().to_string()));
            assert_mentions(&halted.meanwhile(&[&create])[0].failure(), &["already exists"]);
            halted.test.wait_settled("db");
        } else {
            halted.test.create(theirs.on_delete());
            halted.go_on().wait_message("db", "batch-release", "first saw it");
        }
        halted.operator.assert_quiet("db");
        assert_no_pod_stopped(&halted.test);
    }
}

#[test]
fn a_pod_template_that_admission_changes_restarts_no_pod_until_a_person_says_so() {
    let test = Scenario::running([StatefulSet::new("db").parallel()]);
    let (operator, namespace) = (test.operator(), test.in_namespace(test.namespace()));
    // The test plays the policy, by sending the host's own request with one more annotation.
    operator.proxy().intercept(move |request| {
        if !request.is_write() || !creates_the_set(request) {
            return Fault::None;
        }
        let mut set = request.body.clone();
        set["spec"]["template"]["metadata"]["annotations"] = json!({"injected": "yes"});
        namespace.try_post(&format!("{}?{}", request.path, request.query), &set).unwrap();
        Fault::Refuse(409)
    });
    test.apply(group("db", format!("modules: {{{GROW}}}")));
    test.wait_for("the group to say so", || {
        test.get("sfg", "db")["status"]["conditions"].to_string().contains("would restart")
    });
    assert!(test.get("sfg", "db").has_condition("Stalled") && test.get("sfg", "db")["status"]["recreation"].is_null());
    assert_no_pod_stopped(&test);

    test.patch("sts", "db", "spec: {updateStrategy: {rollingUpdate: {partition: 0}}}");
    test.wait_for("the pods to restart", || {
        test.pods_of("db").iter().filter(|pod| pod.annotation("injected").is_some()).count() == 3
    });
    test.wait_settled("db");
}

#[test]
fn under_argo_cd_no_pod_or_claim_can_be_pruned_while_it_has_no_owner() {
    const OPTIONS: &str = "argocd.argoproj.io/sync-options";
    let (test, set) = (Scenario::new(), StatefulSet::new("db").parallel().object().to_string());
    test.kubectl_with_input("apply --server-side --field-manager argocd-controller -f -", set).ok();
    test.wait_ready("db", 3);
    test.patch("pvc", "data-db-0", json!({"metadata": {"annotations": {OPTIONS: "Delete=false"}}}));
    let halted = Halted::of(test, creates_the_set, false);
    let options = |test: &Scenario| {
        let objects = test.list("pvc").into_iter().chain(test.list("pod"));
        objects.filter_map(|object| object.annotation(OPTIONS).map(String::from)).collect::<Vec<_>>()
    };
    assert_eq!(options(&halted.test), [["Prune=false,Delete=false"].as_slice(), &["Prune=false"; 5]].concat());
    wait_until_recreated(halted.go_on());
    assert_eq!(options(&halted.test), ["Delete=false"]);
    assert!(!json!([halted.test.list("pvc"), halted.test.list("pod")]).to_string().contains("stateward.dev/"));
}
