//! The sandbox does what the other tests rely on.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use stateward_tests::*;

fn running_set(replicas: u32) -> Scenario {
    Scenario::running([StatefulSet::new("db").replicas(replicas)])
}

fn request_size(test: &Scenario, size: &str) {
    test.patch("pvc", "data-db-0", json!({"spec": {"resources": {"requests": {"storage": size}}}}));
}

fn resize_state(claim: &Value) -> &str {
    claim.text("/status/allocatedResourceStatuses/storage")
}

#[test]
fn pods_start_in_order_each_on_an_address_of_its_own() {
    let test = running_set(3);

    let mut addresses: Vec<_> = test.list("pod").iter().map(|pod| pod.text("/status/podIP").to_owned()).collect();
    assert_eq!(addresses[1], test.kubelet().ip_of("db-1").to_string());
    addresses.dedup();
    assert_eq!(addresses.len(), 3);
    let history = test.history();
    assert_eq!(history.names("Pod", Change::Added), ["db-0", "db-1", "db-2"]);
    assert_eq!(history.peak(|moment| moment.pods().filter(|pod| !pod.is_ready()).count()), 1);
}

#[test]
#[should_panic(expected = "\"at most one pod\" stopped holding")]
fn an_invariant_that_was_broken_for_a_moment_fails_the_test() {
    let test = running_set(2);
    test.patch("sts", "db", "spec: {replicas: 1}");
    test.wait_ready("db", 1);

    test.history().assert_always("at most one pod", |moment| moment.pods().count() <= 1);
}

#[test]
fn a_broken_image_or_a_rule_keeps_a_pod_unready() {
    let test = Scenario::new();
    test.kubelet().ready_when(|_, now| now.pods_of("db").count() >= 2);
    test.apply(StatefulSet::new("bad").replicas(1).image("db:broken"));
    test.apply(StatefulSet::new("db").replicas(1).parallel());
    test.wait_for("both to run", || test.now().pods().filter(|pod| pod["status"]["phase"] == "Running").count() == 2);
    test.patch("sts", "db", "spec: {replicas: 2}");
    test.wait_ready("db", 2);

    test.kubelet().hold("db-0");
    test.wait_for("db-0 to turn unready", || !test.get("pod", "db-0").is_ready());
    test.kubelet().release("db-0");
    test.wait_ready("db", 2);

    let history = test.history();
    history.assert_always("the broken pod is unready", |moment| !moment.pod("bad-0").is_ready());
    history.assert_always("db-0 needs a peer", |it| !it.pod("db-0").is_ready() || !it.pod("db-1").is_null());
}

#[test]
fn a_terminating_pod_protects_its_claim() {
    let test = running_set(1);
    test.kubelet().hold_shutdowns(true);
    test.patch("sts", "db", "spec: {replicas: 0}");
    test.wait_for("the pod to terminate", || test.get("pod", "db-0").is_terminating());
    let mark = test.mark();
    test.delete("pvc", "data-db-0");
    test.kubelet().hold_shutdowns(false);
    test.wait_gone("pvc", "data-db-0");

    let history = test.history().since(mark);
    history.assert_always("the claim outlasts the pod", |it| it.pods().count() <= it.claims().count());
    assert_eq!(history.names("Pod", Change::Deleted), ["db-0"]);
}

#[test]
fn an_infeasible_resize_finishes_once_the_request_is_lowered() {
    let test = running_set(1);
    test.csi().fail_above("5Gi");
    request_size(&test, "1Ti");
    test.wait_for("the resize to fail", || test.get("pvc", "data-db-0").has_condition("ControllerResizeError"));
    request_size(&test, "2Gi");
    test.wait_for("the claim to grow", || test.get("pvc", "data-db-0").capacity() == "2Gi");

    let mut states: Vec<_> =
        test.history().moments().map(|(_, it)| resize_state(it.claim("data-db-0")).to_owned()).collect();
    states.dedup();
    let in_progress = "ControllerResizeInProgress";
    assert_eq!(states, ["", in_progress, "ControllerResizeInfeasible", in_progress, "NodeResizePending", ""]);
}

#[test]
fn a_resize_can_need_a_new_pod() {
    let test = running_set(1);
    let first = test.get("pod", "db-0");
    test.csi().need_restart(true);
    test.csi().set_delay(std::time::Duration::ZERO);
    request_size(&test, "2Gi");
    test.wait_for("the file system's turn", || test.get("pvc", "data-db-0").has_condition("FileSystemResizePending"));
    test.delete("pod", "db-0");
    test.wait_for("the claim to grow", || test.get("pvc", "data-db-0").capacity() == "2Gi");

    test.history().assert_always("the first pod never has the new size", |moment| {
        moment.pod("db-0").uid() != first.uid() || moment.claim("data-db-0").capacity() != "2Gi"
    });
}

#[test]
fn a_real_server_keeps_its_data_when_its_pod_is_replaced() {
    let test = Scenario::new();
    let redis = tool(Tool::RedisServer);
    test.kubelet().run_servers(6379, move |launch| {
        let mut server = Command::new(&redis);
        server.args(["--bind", &launch.ip.to_string(), "--protected-mode", "no", "--dir"]).arg(&launch.data_dir);
        Some(server)
    });
    test.apply(StatefulSet::new("db").replicas(1));
    test.wait_ready("db", 1);
    let ip = test.kubelet().ip_of("db-0").to_string();
    let ask = |words: &str| run(Command::new(tool(Tool::RedisCli)).args(["-h", &ip]).args(words.words())).ok();
    assert_eq!(ask("set greeting hello"), "OK\n");

    test.delete("pod", "db-0");
    test.wait_ready("db", 1);

    test.wait_for("the data to load", || ask("get greeting") == "hello\n");
    assert_eq!(test.kubelet().log_of("db-0").matches("Received SIGTERM").count(), 1);
}

#[test]
fn neither_helm_can_grow_a_claim_template() {
    let test = Scenario::new();
    test.helm(format!("install new {CHART} --set replicas=1,partition=0")).ok();
    test.helm3(format!("install old {CHART} --set replicas=1")).ok();

    let grow = |release| format!("upgrade {release} {CHART} --set replicas=1,persistence.size=2Gi");
    assert!(test.helm(grow("new")).failure().contains("Forbidden: updates to statefulset spec"));
    assert!(test.helm3(grow("old")).failure().contains("Forbidden: updates to statefulset spec"));
}

#[test]
fn a_finished_tests_namespace_goes() {
    let test = running_set(1);
    test.patch("sts", "db", "metadata: {finalizers: [example.com/never-removed]}");
    let class = format!("slow-{}", test.namespace());
    test.apply(storage_class(&class, true));
    let api = Api::clone(&test);
    drop(test);

    assert!(!api.exists("sc", &class));
    wait_until("the namespace to go", || !api.exists("namespace", api.namespace()));
}

#[test]
fn a_killed_process_leaves_no_server_and_no_file_behind() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sandbox"));
    let mut sandbox = Process::spawn(command.env("STATEWARD_BIN", stateward_binary()), &scratch_dir().join("log"));
    wait_until("the sandbox to start", || sandbox.log().contains("Ctrl-C") || sandbox.exit_status().is_some());
    let log = sandbox.log();
    let dir = log.lines().find_map(|line| line.strip_prefix("export STATEWARD_SANDBOX=")).expect(&log);
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", sandbox.id())).unwrap();
    let command_line = |id: &str| fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default();
    assert_eq!(children.split_whitespace().filter(|id| command_line(id).contains(dir)).count(), 3);

    sandbox.kill();

    wait_until("its children to end", || children.split_whitespace().all(|id| command_line(id).is_empty()));
    assert!(!Path::new(dir).parent().unwrap().exists());
}

/// Creates a ConfigMap through the proxy, and gives the reply's status line, if there is a reply.
fn create_through(proxy: &Proxy, test: &Scenario, name: &str, token: &str) -> Option<String> {
    let body = json!({"metadata": {"name": name}}).to_string();
    let mut stream = TcpStream::connect(proxy.url().trim_start_matches("http://")).expect("connecting");
    let headers = format!("host: proxy\r\nauthorization: Bearer {token}\r\ncontent-length: {}", body.len());
    write!(stream, "POST {} HTTP/1.1\r\n{headers}\r\n\r\n{body}", test.path("configmap")).expect("sending");
    BufReader::new(stream).lines().next()?.ok()
}

#[test]
fn the_proxy_passes_on_the_callers_token_and_cuts_after_the_nth_write() {
    let test = Scenario::new();
    let (proxy, token) = (Proxy::start(test.cluster()), test.cluster().operator_token());
    assert_eq!(create_through(&proxy, &test, "stranger", "wrong").unwrap(), "HTTP/1.1 401 Unauthorized");

    proxy.cut_after_writes(2);
    let replies = ["first", "second", "third"].map(|name| create_through(&proxy, &test, name, token));

    assert_eq!(replies, [Some("HTTP/1.1 201 Created".to_owned()), None, None]);
    assert!(proxy.is_cut());
    assert_eq!(test.names("configmap"), ["first", "second"]);
    let statuses: Vec<_> = proxy.requests().iter().filter_map(|request| request.status).collect();
    assert_eq!(statuses, [401, 201, 201]);
}
