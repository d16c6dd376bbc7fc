//! The commands that people and pipelines run, against a real control plane.

use std::sync::atomic::{AtomicBool, Ordering};

use stateward_tests::*;

const NOW: &str = "2100-01-01T00:00:00Z";
const CANARY: &str = "batch-release: {steps: [{replicas: 1, pause: manual}]}";

fn plan_of<'a>(output: &'a Value, module: &str) -> &'a Value {
    output.items("/plans").iter().find(|plan| plan["module"] == module).unwrap()
}

fn names_in(actions: &[Value], verb: &str) -> Vec<String> {
    actions.iter().filter(|action| action["verb"] == verb).map(|action| action.text("/name").to_owned()).collect()
}

/// A set `db` of 2 replicas, which has left `data-db-2` behind.
fn scaled_down() -> Scenario {
    let test = Scenario::new();
    test.apply(StatefulSet::new("db").parallel());
    test.wait_ready("db", 3);
    test.apply(StatefulSet::new("db").parallel().replicas(2));
    test.wait_ready("db", 2);
    test
}

/// Leaves `db` with one pod on `db:2`, waiting for a person.
fn start_canary(test: &Scenario) {
    test.wait_settled("db");
    test.patch("sts", "db", "spec: {template: {spec: {containers: [{name: db, image: 'db:2'}]}}}");
    test.stateward("wait db --or-offered promote --timeout 3m").ok();
}

/// A kubeconfig that leads through a proxy, which notes every request.
pub fn watched(test: &Scenario) -> (Proxy, String) {
    let (proxy, path) = (Proxy::start(test.cluster()), test.dir().join("watched"));
    let token = yaml(&std::fs::read_to_string(test.kubeconfig()).unwrap()).text("/users/0/user/token").to_owned();
    test.cluster().write_kubeconfig(&path, &proxy.url(), &token, test.namespace());
    (proxy, format!("--kubeconfig {}", path.display()))
}

#[track_caller]
fn assert_only_read(proxy: &Proxy) {
    let requests: Vec<String> = proxy.requests().iter().map(ToString::to_string).collect();
    assert!(!requests.is_empty() && requests.iter().all(|request| request.starts_with("GET")), "{requests:#?}");
}

#[test]
fn stock_wasmtime_a_pipe_a_snapshot_and_the_cluster_all_give_the_same_plans() {
    let test = scaled_down();
    let modules = "storage-scaler: {sizes: {data: 2Gi}}, pvc-gc: {whenScaled: Delete, gracePeriod: 0s}";
    test.apply(group("db", format!("modules: {{{modules}}}")));
    let plan = |input: &str| test.stateward_with_input(format!("plan -f - --now {NOW} -o json"), input).json();
    let listed = test.kubectl("get sfg,sts,pod,pvc,sc -o json").ok();
    let (piped, snapshot) = (plan(&listed), test.stateward("snapshot db").ok());

    assert_eq!(names_in(plan_of(&piped, "pvc-gc").items("/actions"), "delete"), ["data-db-2"]);
    let grown = names_in(plan_of(&piped, "storage-scaler").items("/actions"), "patch");
    assert_eq!(grown, ["data-db-0", "data-db-1", "db"]);
    for (module, input) in [("storage-scaler", &listed), ("pvc-gc", &listed), ("pvc-gc", &snapshot)] {
        let mut wasmtime = test.command(tool(Tool::Wasmtime));
        let stock = run_with_input(wasmtime.arg("run").arg(bundled_module(module)).args(["--now", NOW]), input).json();
        assert_eq!(stock["plans"], json!([plan_of(&piped, module)]));
    }
    assert_eq!(plan(&test.kubectl("get sfg,sts,pod,pvc,sc -o yaml --show-managed-fields").ok()), piped);
    assert_eq!(plan(&snapshot), piped);
    assert_eq!(plan(&test.stateward("snapshot db -o yaml").ok()), piped);
    assert_eq!(test.stateward(format!("plan db --now {NOW} -o json")).json(), piped);
}

#[test]
fn a_snapshot_holds_the_groups_own_objects_and_of_a_secret_only_a_digest() {
    let test = Scenario::new();
    test.apply(StatefulSet::new("db").replicas(1));
    test.apply(StatefulSet::new("other").replicas(1));
    test.apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2}}");
    test.apply(group("db", "modules: {reconfigure: {secrets: [login]}}"));
    test.wait_ready("db", 1);
    test.wait_ready("other", 1);

    let output = test.stateward("snapshot db");
    let (list, text) = (output.json(), output.ok());
    let held: Vec<_> = list.items("/items").iter().map(|item| (item.text("/kind"), item.name())).collect();
    let own = [("StatefulGroup", "db"), ("PersistentVolumeClaim", "data-db-0"), ("Pod", "db-0")];
    assert_eq!(held, [&own[..], &[("Secret", "login"), ("StatefulSet", "db")]].concat());
    assert!(!list.text("/items/3/digest").is_empty());
    assert!(!text.contains("hunter2") && !text.contains("aHVudGVyMg"), "{text}");
}

#[test]
fn a_pull_requests_check_sees_what_a_deploy_would_do_with_read_access_alone() {
    let test = Scenario::new();
    test.helm(format!("install db {CHART} --set podManagementPolicy=Parallel")).ok();
    test.wait_ready("db", 3);
    let modules =
        format!("modules: {{storage-scaler: {{}}, upscale-limiter: {{}}, pvc-gc: {{whenScaled: Delete}}, {CANARY}}}");
    test.apply(group("db", modules));
    let operator = test.operator();
    test.wait_settled("db");
    operator.stop();
    let (proxy, through_proxy) = watched(&test);
    let render = |args: &str| test.helm(format!("template {args} {CHART} --set podManagementPolicy=Parallel")).ok();
    let check = |rendered: &str, flags: &str| {
        test.stateward_with_input(format!("plan db -f - --fail-on delete {through_proxy} {flags}"), rendered)
    };

    assert_mentions(&check(&render("db"), "").ok(), &["StatefulSet db is unchanged", "Plan: nothing to do now.\n"]);

    let larger = check(&render("db --set replicas=5,image=db:2,persistence.size=2Gi"), "").ok();
    assert_mentions(&larger, &["spec.replicas: 3 → 5", "image: db:1 → db:2", "held at 1Gi", "recreate StatefulSet db"]);

    let smaller = check(&render("db --set replicas=1"), "-o json");
    assert_eq!(smaller.code, Some(3), "{smaller}");
    let printed: Value = serde_json::from_str(&smaller.stdout).unwrap();
    assert_eq!(names_in(plan_of(&printed, "pvc-gc").items("/actions"), "delete"), [""; 0]);
    let mut doomed = names_in(printed.items("/later"), "delete");
    doomed.sort();
    assert_eq!(doomed, ["data-db-1", "data-db-2"]);

    let without_replicas = check(&render("db").replace("  replicas: 3\n", ""), "");
    assert_mentions(&without_replicas.failure(), &["resets it to 1", "delete PersistentVolumeClaim data-db-2"]);
    assert_mentions(&check(&render("another"), "").failure(), &["holds nothing of group", "release's name"]);
    assert_only_read(&proxy);
}

#[test]
fn status_shows_a_canary_and_promote_finishes_it() {
    let test = Scenario::new();
    test.apply(StatefulSet::new("db"));
    test.wait_ready("db", 3);
    test.apply(group("db", format!("modules: {{{CANARY}}}")));
    test.operator();
    test.wait_settled("db");
    assert_mentions(&test.stateward("promote db").failure(), &["there is nothing to promote", "is Settled"]);
    let log = test.dir().join("watch");
    let watch = Process::spawn(test.command(stateward_binary()).args(["status", "db", "--watch"]), &log);
    test.wait_for("the watch to start", || watch.log().contains("db-0..2 ready"));

    start_canary(&test);
    let text = test.stateward("status db").ok();
    assert_mentions(
        &text,
        &["/db  Waiting", "●   db-2 ready", "●●  db-0..1 ready", "data: 3 × 1Gi", "░", "stateward promote db "],
    );
    assert_mentions(&text, &["image: db:2", "differs in: spec.containers[db].image", "Waiting for a person"]);
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    let status = test.stateward("status db -o json").json()["groups"][0].take();
    assert_eq!((&status["phase"], &status["upToDate"]), (&json!("Waiting"), &json!(true)));
    assert_eq!(status.text("/sets/0/revisions/0/pods/0/name"), "db-2");
    assert_mentions(&test.stateward("wait db --timeout 1s").failure(), &["timed out after 1s", "is Waiting"]);
    assert_mentions(
        &test.stateward("signal db go").failure(),
        &["go is not on offer", "on offer: stateward promote db"],
    );
    test.wait_for("the watch to show the canary", || watch.log().contains("stateward promote db"));
    assert!(!watch.log().contains('\u{1b}'));

    test.stateward("promote db").ok();
    test.stateward("wait db --timeout 3m").ok();
    assert_eq!(test.images_of("db"), ["db:2"; 3]);
}

#[test]
fn as_a_kubectl_plugin_it_says_so_and_aborts_a_release() {
    let test = Scenario::new();
    test.apply(StatefulSet::new("db").replicas(2));
    test.wait_ready("db", 2);
    test.apply(group("db", format!("modules: {{{CANARY}}}")));
    test.operator();
    std::os::unix::fs::symlink(stateward_binary(), test.dir().join("kubectl-stateward")).unwrap();
    let plugin =
        |args: &str| run(test.command(tool(Tool::Kubectl)).env("PATH", test.dir()).arg("stateward").args(args.words()));
    start_canary(&test);

    assert_mentions(&plugin("wait --help").ok(), &["Usage: kubectl stateward wait"]);
    assert_mentions(&plugin("status db").ok(), &["kubectl stateward abort db"]);
    assert_mentions(&plugin("status nope").failure(), &["no StatefulGroup \"nope\"", "`kubectl stateward status -A`"]);
    assert_mentions(&plugin("abort db").ok(), &["sent abort to batch-release"]);
    test.wait_for("the canary to be undone", || test.images_of("db") == ["db:1"; 2]);
}

#[test]
fn wait_never_passes_on_an_old_result_and_fails_on_blocked() {
    let test = Scenario::new();
    test.apply(StatefulSet::new("db").replicas(1));
    test.wait_ready("db", 1);
    test.apply(group("db", "modules: {storage-scaler: {}}"));
    assert_mentions(&test.stateward("wait db --timeout 0s").failure(), &["has not seen this group"]);
    let operator = test.operator();
    let catch_up = || {
        operator.restart();
        test.stateward("wait db --timeout 3m").ok();
        operator.stop();
    };
    catch_up();

    // A wish is all that a deploy of a larger size leaves behind the gate.
    let wish = json!({"metadata": {"annotations": {"stateward.dev/wanted-sizes": r#"{"data":"2Gi"}"#}}});
    for change in [json!({"spec": {"minReadySeconds": 1}}), wish] {
        test.patch("sts", "db", change);
        assert!(test.get("sfg", "db").is_ready());
        assert_mentions(&test.stateward("wait db --timeout 0s").failure(), &["timed out", "latest change to set db"]);
        assert_mentions(&test.stateward("status db").ok(), &["Out of date"]);
        catch_up();
    }
    assert_eq!(test.get("pvc", "data-db-0").capacity(), "2Gi");

    test.apply(group("db", "modules: {storage-scaler: {sizes: {data: 20GB}}}"));
    assert_mentions(&test.stateward("wait db --timeout 0s").failure(), &["timed out", "latest change to the group"]);
    operator.restart();
    let blocked = test.stateward("wait db --timeout 3m").failure();
    assert_mentions(&blocked, &["is Blocked", "20GB"]);
    assert!(!blocked.contains("timed out"), "{blocked}");
}

#[test]
fn pause_stops_the_chosen_groups_until_they_are_resumed() {
    let test = Scenario::new();
    let chosen = format!("-A -l test={}", test.namespace());
    for name in ["a", "b", "c"] {
        test.apply(StatefulSet::new(name).replicas(1));
        test.apply(group(name, "modules: {storage-scaler: {}}"));
    }
    for name in ["a", "b"] {
        test.patch("sfg", name, json!({"metadata": {"labels": {"test": test.namespace()}}}));
    }
    assert_eq!(test.stateward(format!("pause {chosen}")).ok().matches(" paused; ").count(), 2);
    assert_mentions(&test.stateward("pause a").ok(), &["already paused"]);
    test.operator();
    for name in ["a", "b", "c"] {
        test.wait_ready(name, 1);
        test.patch("sfg", name, "spec: {modules: {storage-scaler: {sizes: {data: 2Gi}}}}");
    }
    let sizes = || test.list("pvc").iter().map(|claim| claim.requested().to_owned()).collect::<Vec<_>>();

    test.stateward("wait c --timeout 3m").ok();
    test.wait_phase("a", "storage-scaler", "Waiting");
    test.wait_phase("b", "storage-scaler", "Waiting");
    assert_eq!(sizes(), ["1Gi", "1Gi", "2Gi"]);
    assert_mentions(
        &test.stateward("status").ok(),
        &["Waiting (paused)", "Settled", "stateward resume a", "stateward resume b"],
    );

    test.stateward(format!("resume {chosen}")).ok();
    assert_eq!(test.stateward(format!("wait {chosen} --timeout 3m")).ok().matches("is Settled").count(), 2);
    assert_eq!(sizes(), ["2Gi"; 3]);
    assert_mentions(&test.stateward("wait -l no=such").failure(), &["no StatefulGroup with the labels no=such"]);
}

#[test]
fn scan_finds_waste_stuck_rollouts_and_drift_with_nothing_installed() {
    let test = scaled_down();
    test.apply(StatefulSet::new("web").replicas(1).without_claims());
    test.apply(StatefulSet::new("old").replicas(1).size("5Gi"));
    test.wait_ready("web", 1);
    test.wait_ready("old", 1);
    test.delete("sts", "old");
    test.apply(StatefulSet::new("web").replicas(1).without_claims().image("broken"));
    test.patch("pvc", "data-db-0", "spec: {resources: {requests: {storage: 3Gi}}}");
    test.wait_gone("pod", "old-0");
    test.wait_for("the bad image to run", || test.pods_of("web").iter().any(|pod| pod.image() == "broken"));
    let (proxy, through_proxy) = watched(&test);
    proxy.intercept(
        |request| if request.to_string().contains("stateward.dev") { Fault::Refuse(404) } else { Fault::None },
    );
    let scan = |flags: &str| test.stateward(format!("scan --stuck-after 0s {through_proxy} {flags}"));

    let summary = "2 leftover claims wasting 6Gi, 1 stuck rollout, 1 template with size drift.";
    assert_mentions(
        &scan("").ok(),
        &["data-db-2", "data-old-0", "web-0 has been unready", "1 × 1Gi, 1 × 3Gi", summary],
    );
    let everywhere = scan("-A -o json").json();
    let here = everywhere.items("/leftoverClaims").iter().filter(|claim| claim["namespace"] == test.namespace());
    assert_eq!(here.map(|claim| claim.text("/cause")).collect::<Vec<_>>(), ["ScaledDown", "SetGone"]);
    let drafts = scan("-o yaml").ok();
    assert_only_read(&proxy);

    test.kubectl_with_input("apply -f -", drafts).ok();
    assert_eq!(test.names("sfg"), ["db", "web"]);
    let operator = test.operator();
    test.wait_for("the drafts to report", || {
        let modules = test.get("sfg", "db")["status"]["modules"].take();
        let planned = |module: &str, claim: &str| modules[module]["planned"].to_string().contains(claim);
        planned("pvc-gc", "data-db-2")
            && planned("storage-scaler", "data-db-1")
            && planned("storage-scaler", "this cannot be undone")
    });
    operator.wait_for_pass("web");
    assert_ne!(test.get("sfg", "web").text("/status/modules/batch-release/phase"), "Blocked");
    assert_eq!(operator.actions().len(), 0);
}

#[test]
fn after_detach_with_the_host_down_sets_have_their_own_strategy_and_no_trace_of_stateward() {
    let test = scaled_down();
    let own_strategy = test.get("sts", "db")["spec"]["updateStrategy"].take();
    let others =
        "storage-scaler: {sizes: {data: 2Gi}}, upscale-limiter: {replicas: {db: 2}}, pvc-gc: {whenScaled: Delete}";
    test.apply(group("db", format!("{{voters: [db], modules: {{{CANARY}, {others}}}}}")));
    let operator = test.operator();
    test.wait_phase("db", "pvc-gc", "Waiting");
    test.wait_phase("db", "storage-scaler", "Settled");
    test.wait_phase("db", "batch-release", "Settled");
    test.patch("sts", "db", "spec: {template: {spec: {containers: [{name: db, image: 'db:2'}]}}}");
    test.stateward("wait db --or-offered promote --timeout 3m").ok();
    operator.kill();
    let traces = || {
        // A claim's managers rightly go on saying who grew it.
        let objects =
            ["sts,pod --show-managed-fields", "pvc"].map(|what| test.kubectl(format!("get {what} -o yaml")).ok());
        let objects = objects.concat();
        objects
            .lines()
            .filter(|line| line.contains("stateward") && !line.contains("sandbox"))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let detach =
        |flags: &str| test.stateward(format!("detach --all -n {} --release finish {flags}", test.namespace())).ok();
    let (before, claims) = (traces(), test.uids("pvc"));
    assert!(before.iter().any(|line| line.contains("delete-after")), "{before:#?}");

    assert_mentions(&detach("--dry-run"), &["would be detached", "patch StatefulSet db", "Nothing was changed"]);
    assert_eq!((traces(), &test.get("sfg", "db")["spec"]["paused"]), (before, &Value::Null));

    assert_mentions(&detach(""), &["/db is detached", "patch PersistentVolumeClaim data-db-2"]);
    assert_eq!(test.get("sts", "db")["spec"]["updateStrategy"], own_strategy);
    assert_eq!((traces(), test.uids("pvc")), (vec![], claims));
    assert_mentions(&detach(""), &["already detached"]);
    test.delete("sfg", "db");
    assert!(!test.exists("sfg", "db"));
    test.wait_for("Kubernetes to finish the release", || test.images_of("db") == ["db:2"; 2]);
}

#[test]
fn a_paused_release_still_takes_an_abort() {
    let test = scaled_down();
    test.apply(group("db", format!("modules: {{{CANARY}}}")));
    test.operator();
    start_canary(&test);
    test.stateward("pause db").ok();
    test.wait_message("db", "batch-release", "paused");
    let sent = test.stateward("abort db").ok();
    assert!(sent.contains("sent abort") && !sent.contains("nothing happens"), "{sent}");
    test.stateward("resume db").ok();
    test.wait_message("db", "batch-release", "its pods are back");
}

#[test]
fn detach_of_a_blocked_group_outlasts_a_lost_race() {
    let test = scaled_down();
    test.apply(group("db", format!("modules: {{{CANARY}, storage-scaler: {{sizes: {{misspelt: 2Gi}}}}}}")));
    let operator = test.operator();
    test.wait_phase("db", "storage-scaler", "Blocked");
    test.wait_phase("db", "batch-release", "Settled");
    operator.kill();

    let (proxy, has_lost) = (Proxy::start(test.cluster()), AtomicBool::new(false));
    proxy.intercept(move |request| {
        let loses = request.is_write() && request.is_for("statefulsets") && !has_lost.swap(true, Ordering::SeqCst);
        if loses { Fault::Refuse(409) } else { Fault::None }
    });
    let direct = std::fs::read_to_string(test.kubeconfig()).unwrap();
    let kubeconfig = test.file("through-proxy", direct.replace(test.cluster().url(), &proxy.url()));
    test.stateward(["detach", "db", "--kubeconfig", &kubeconfig]).ok();
    assert_eq!(proxy.count(|request| request.status == Some(409)), 1);
    assert_eq!(test.get("sts", "db")["spec"]["updateStrategy"]["rollingUpdate"]["partition"], 0);
}
