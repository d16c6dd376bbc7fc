//! No pod stops unless it is safe, and no repair is blocked.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use stateward_tests::pod_server::{PodServer, response};
use stateward_tests::*;

use crate::release::{CANARY, deploy, ready, releasing, start, start_gated, wait_offer};

const MODULE: &str = "batch-release";
const HEALTHY: &str = "healthy: {port: 7000, path: /health}";

fn voting(modules: &str) -> Value {
    group("db", format!("voters: [db]\nmodules: {modules}"))
}

/// Answers the health call, and fails it on each pod that `is_sick` selects.
fn serve_health(test: &Scenario, is_sick: impl Fn(&Value) -> bool + Send + Sync + 'static) -> PodServer {
    let api = Api::clone(test);
    PodServer::start(test, &["db-0", "db-1", "db-2", "db-3"], 7000, move |asked| {
        let is_sick = std::thread::scope(|scope| scope.spawn(|| is_sick(&api.get("pod", &asked.pod))).join().unwrap());
        Some(if is_sick { response(503, "catching up") } else { response(200, "fine") })
    })
}

#[test]
fn no_further_pod_of_a_batch_stops_after_a_pause_or_a_failed_check() {
    let (test, operator) = start(StatefulSet::new("db").replicas(4), releasing(HEALTHY));
    let is_sick = Arc::new(AtomicBool::new(false));
    let sick = is_sick.clone();
    let _server = serve_health(&test, move |pod| pod.name() == "db-0" && sick.load(Ordering::SeqCst));
    test.kubelet().ready_when(|pod, _| pod.image() == "db:1");
    deploy(&test, "db", "db:2");
    test.wait_for("the first pod", || test.get("pod", "db-3").image() == "db:2");
    test.stateward("pause db").ok();
    test.wait_message("db", MODULE, "paused");
    test.kubelet().ready_when(|_, _| true);
    test.wait_ready("db", 4);
    operator.assert_quiet("db");

    is_sick.store(true, Ordering::SeqCst);
    test.stateward("resume db").ok();
    test.wait_message("db", MODULE, "db-0 to be healthy");
    assert_eq!(test.history().names("Pod", Change::Deleted), ["db-3"]);
    is_sick.store(false, Ordering::SeqCst);
    test.stateward("wait db --timeout 3m").ok();
    assert_eq!(test.images_of("db"), ["db:2"; 4]);
}

#[test]
fn a_release_whose_last_pod_is_unhealthy_is_not_settled_and_is_rolled_back_at_its_deadline() {
    let (test, _operator) =
        start_gated(StatefulSet::new("db").replicas(2), releasing(&format!("{HEALTHY}\nonFailure: Rollback")));
    let _server = serve_health(&test, |pod| pod.name() == "db-0" && pod.image() == "db:2");
    deploy(&test, "db", "db:2");
    test.wait_message("db", MODULE, "db-0 to be healthy");
    assert_eq!(test.images_of("db"), ["db:2"; 2]);
    assert!(test.stateward("wait db --timeout 0s").failure().contains("timed out"));

    test.patch("sfg", "db", json!({"spec": {"modules": {MODULE: {"progressDeadline": "2s"}}}}));
    assert_eq!(test.wait_message("db", MODULE, "its pods are back")["phase"], "Failed");
    assert_eq!(test.images_of("db"), ["db:1"; 2]);
}

#[test]
fn under_a_rolling_update_the_leader_goes_last() {
    for set in [StatefulSet::new("db"), StatefulSet::new("db").parallel()] {
        let (test, _operator) =
            start_gated(set, releasing(&format!("{CANARY}\nleader: {{matchLabels: {{role: primary}}}}")));
        test.patch("pod", "db-2", "metadata: {labels: {role: primary}}");
        let (start, strategy) = (test.mark(), test.get("sts", "db")["spec"]["updateStrategy"].take());
        deploy(&test, "db", "db:2");
        wait_offer(&test, "step 1 of 2", "promote");
        assert_eq!(test.images_of("db"), ["db:1", "db:2", "db:1"]);
        test.stateward("promote db").ok();
        test.stateward("wait db --timeout 3m").ok();

        let history = test.history().since(start);
        assert_eq!(history.names("Pod", Change::Deleted), ["db-1", "db-0", "db-2"]);
        history.assert_always("one pod is down at a time", |moment| ready(moment) >= 2);
        assert_eq!(test.get("sts", "db")["spec"]["updateStrategy"], strategy);
        assert!(
            test.pods_of("db").iter().all(|pod| pod.image() == "db:2" && pod.items("/metadata/finalizers").is_empty())
        );
    }
}

#[test]
fn voters_that_are_down_are_replaced_one_at_a_time() {
    let (test, operator) = start(StatefulSet::new("db").parallel().on_delete(), voting("{batch-release: {}}"));
    test.kubelet().ready_when(|_, _| false);
    test.wait_for("every voter to be down", || ready(&test.now()) == 0);
    deploy(&test, "db", "db:2");
    test.wait_for("the first to run again", || {
        test.get("pod", "db-2")["status"]["phase"] == "Running" && test.get("pod", "db-2").image() == "db:2"
    });
    test.wait_message("db", MODULE, "voters go one at a time");
    operator.wait_for_pass("db");
    assert_eq!(test.images_of("db"), ["db:1", "db:1", "db:2"]);

    test.kubelet().ready_when(|pod, _| pod.image() == "db:2");
    test.stateward("wait db --timeout 3m").ok();
    let replacing = |pod: &&Value| pod.is_terminating() || (pod.image() == "db:2" && !pod.is_ready());
    assert_eq!(test.history().peak(|moment| moment.pods().filter(replacing).count()), 1);
}

#[test]
fn a_release_a_growth_and_a_shrink_never_have_two_voters_down() {
    let (test, _operator) =
        start_gated(StatefulSet::new("db").parallel(), voting("{batch-release: {}, upscale-limiter: {}}"));
    test.wait_until_gated("db");
    let start = test.mark();
    for (replicas, image) in [(5, "db:2"), (3, "db:3")] {
        let containers = json!([{"name": "db", "image": image}]);
        test.patch(
            "sts",
            "db",
            json!({"spec": {"replicas": replicas, "template": {"spec": {"containers": containers}}}}),
        );
        test.stateward("wait db --timeout 3m").ok();
        assert_eq!(test.images_of("db"), vec![image; replicas]);
    }
    test.history().since(start).assert_always("at most one voter is down, on its way in or on its way out", |moment| {
        let replicas = usize::try_from(moment.set("db")["spec"]["replicas"].as_u64().unwrap()).unwrap();
        replicas.max(moment.pods().count()) - ready(moment) <= 1
    });
}

#[test]
fn a_budget_does_not_keep_the_only_pod_from_its_fix() {
    let (test, _operator) = start(StatefulSet::new("db").replicas(1), releasing("{}"));
    test.kubelet().ready_when(|pod, _| pod.image() == "db:2");
    test.apply(
        "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: quorum},
          spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}}",
    );
    test.wait_for("the budget to be spent", || {
        let status = test.get("pdb", "quorum")["status"].take();
        status["expectedPods"] == 1 && status["currentHealthy"] == 0
    });
    deploy(&test, "db", "db:2");
    test.stateward("wait db --timeout 3m").ok();
    assert_eq!(test.images_of("db"), ["db:2"]);
}

#[test]
fn only_a_budgets_refusal_turns_the_eviction_of_a_pod_that_is_down_into_a_delete() {
    let (test, operator) = start(StatefulSet::new("db").replicas(1), releasing("{}"));
    let is_eviction = |request: &Request| request.is_for("eviction");
    operator.proxy().intercept(move |request| if is_eviction(request) { Fault::Refuse(429) } else { Fault::None });
    test.kubelet().ready_when(|pod, _| pod.image() == "db:2");
    test.wait_for("the pod to be down", || !test.now().pod("db-0").is_ready());
    deploy(&test, "db", "db:2");
    let is_delete = |request: &Request| request.method == "DELETE" && request.is_for("pods");
    wait_until("a second try", || operator.proxy().count(is_eviction) > 1 || operator.proxy().count(is_delete) > 0);
    assert_eq!(operator.proxy().count(is_delete), 0);

    operator.proxy().intercept(|_| Fault::None);
    test.stateward("wait db --timeout 3m").ok();
}

#[test]
fn an_abort_stops_no_working_pod_while_the_old_template_could_not_start() {
    let config = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    let mounting =
        |name: &str| json!({"template": {"spec": {"volumes": [{"name": "conf", "configMap": {"name": name}}]}}});
    let (test, _operator) = start(StatefulSet::new("db").spec(mounting("conf-a")), releasing(CANARY));
    test.apply(config("conf-b"));
    test.patch("sts", "db", json!({"spec": mounting("conf-b")}));
    wait_offer(&test, "1 of 3 pods ready", "promote");
    let pods = test.uids("pod");

    test.stateward("abort db").ok();
    assert_eq!(test.wait_message("db", MODULE, "without ConfigMap conf-a")["phase"], "Blocked");
    assert_eq!(test.uids("pod"), pods);
    test.apply(config("conf-a"));
    test.wait_message("db", MODULE, "its pods are back");
}

#[test]
fn promote_says_what_follows_and_full_skips_the_pauses_of_every_set() {
    let test = Scenario::running(["db", "east"].map(|name| StatefulSet::new(name).replicas(2).without_claims()));
    let _operator = test.operator();
    let settings = yaml(&format!("{CANARY}\napproveBefore: [east]"));
    test.apply(group("db", json!({"statefulSets": ["db", "east"], "modules": {MODULE: settings}})));
    test.wait_settled("db");
    deploy(&test, "east", "db:2");
    deploy(&test, "db", "db:2");
    wait_offer(&test, "db is at step 1 of 2", "promote");
    for command in ["status db", "plan db"] {
        assert_mentions(&test.stateward(command).ok(), &["take db to 2 of 2 pods", "then ask before east"]);
    }
    test.stateward("promote --full db").ok();
    test.stateward("wait db --timeout 3m").ok();
    assert_eq!([test.images_of("db"), test.images_of("east")], [["db:2"; 2]; 2]);
}
