//! Calls to pods that misbehave, and the Secrets that calls use.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use stateward_tests::pod_server::{PodServer, endless_response, response};
use stateward_tests::*;

const PORT: u16 = 18080;
const PASSWORD: &str = "Xylo\"phone&quartz 77413";
const TOKEN: &str = "Bearer jackdaws.love.sphinx";

/// A set of two pods, in a group whose membership module makes these calls.
fn calling(test: &Scenario, name: &str, calls: &str) {
    test.apply(StatefulSet::new(name).replicas(2).parallel().without_claims());
    test.apply(group(
        name,
        format!("modules: {{membership: {{calls: {}}}}}", calls.replace("PORT", &PORT.to_string())),
    ));
}

fn secret(name: &str, key: &str, readable: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": name, "labels": {"stateward.dev/readable": readable}},
        "data": {key: BASE64_STANDARD.encode(PASSWORD)},
    })
}

#[test]
fn a_pod_that_refuses_redirects_hangs_or_never_ends_is_named_and_nothing_further_is_touched() {
    let test = Scenario::new();
    let pods = ["refuses-1", "redirects-0", "redirects-1", "hangs-0", "hangs-1", "endless-0", "endless-1"];
    let server = PodServer::start(&test, &pods, PORT, |received| match received.pod.as_str() {
        "hangs-0" => None,
        "endless-0" => Some(endless_response()),
        "redirects-0" => {
            let mut redirect = response(307, "");
            redirect.headers_mut().insert("location", "/elsewhere".parse().unwrap());
            Some(redirect)
        }
        _ => Some(response(200, "")),
    });
    let cases = [
        ("refuses", "2m", "the connection was refused"),
        ("redirects", "2m", "answered 307 with a redirect"),
        ("hangs", "300ms", "no complete answer within 300ms"),
        ("endless", "2m", "the answer is longer than 1 MiB"),
    ];
    for (name, timeout, _) in cases {
        calling(
            &test,
            name,
            &format!("[{{port: PORT, path: /first, timeout: {timeout}}}, {{port: PORT, path: /next}}]"),
        );
    }
    let operator = test.operator_with_secrets();
    for (name, _, cause) in cases {
        let status = test.wait_phase(name, "membership", "Failed");
        let message = status.text("/message");
        assert!(message.starts_with(&format!("{name}-0 ")) && message.contains(cause), "{message}");
    }
    for received in server.received() {
        assert!(received.pod.ends_with("-0") && received.request.uri() == "/first", "{received:?}");
    }
    assert!(operator.actions().is_empty(), "{:?}", operator.actions());
}

#[test]
fn a_pod_that_hangs_delays_only_its_own_group() {
    let test = Scenario::new();
    let server = PodServer::start(&test, &["stuck-0", "fine-0", "fine-1"], PORT, |received| {
        (received.pod != "stuck-0").then(|| response(200, ""))
    });
    calling(&test, "stuck", "{port: PORT, timeout: 5m}");
    let operator = test.operator_with_secrets();
    test.wait_for("the call that hangs", || !server.received().is_empty());

    calling(&test, "fine", "{port: PORT}");
    test.wait_settled("fine");
    operator.wait_for_pass("stuck");
    assert_eq!(test.wait_phase("stuck", "membership", "Progressing")["message"], "synchronising stuck-0");
    assert_eq!(server.received().iter().filter(|received| received.pod == "stuck-0").count(), 1);
    assert!(operator.stop().success(), "a call that hangs does not hold up a shutdown");
}

#[test]
fn a_missing_or_unlabelled_secret_is_named_and_no_pod_is_called() {
    let test = Scenario::new();
    let pods = ["absent-0", "unlabelled-0", "unlabelled-1", "keyless-0"];
    let server = PodServer::start(&test, &pods, PORT, |_| Some(response(200, "")));
    test.apply(secret("unlabelled", "password", "false"));
    test.patch("secret", "unlabelled", "metadata: {labels: null}");
    test.apply(secret("keyless", "other", "true"));
    let cases =
        [("absent", "Secret \"absent\""), ("unlabelled", "stateward.dev/readable"), ("keyless", "\"password\"")];
    for (name, _) in cases {
        calling(&test, name, "[{port: PORT}, {port: PORT, body: '${secret:${set}/password}'}]");
    }
    test.operator_with_secrets();
    for (name, cause) in cases {
        test.wait_message(name, "membership", cause);
    }
    assert!(server.received().is_empty(), "{:?}", server.received());

    test.apply(secret("unlabelled", "password", "true"));
    test.wait_settled("unlabelled");
    assert_eq!(server.received().pop().unwrap().request.body(), PASSWORD);
}

#[test]
fn a_secret_or_token_that_a_pod_echoes_is_in_no_status_event_log_or_snapshot() {
    let test = Scenario::new();
    let server = PodServer::start(&test, &["db-0", "db-1"], PORT, |received| {
        let request = &received.request;
        Some(match (received.pod.as_str(), request.headers().get("token")) {
            (_, None) => response(200, json!({"token": TOKEN, "echo": request.body()}).to_string()),
            ("db-0", Some(_)) => response(200, request.body().clone()),
            (_, Some(token)) => response(403, format!("denied {token:?} {} {}", request.uri(), request.body())),
        })
    });
    test.apply(secret("login", "password", "true"));
    let calls = "[{port: PORT, body: '${secret:login/password}'}, {port: PORT, headers: {Token: '${reply:$.token}'},
        query: {p: '${secret:login/password}'}, body: ['${secret:login/password}']}]";
    calling(&test, "db", calls);
    let operator = test
        .operator_options()
        .with_secrets()
        .env("RUST_LOG", "trace,wasmtime=info,cranelift=info,regalloc2=info")
        .start();
    test.wait_message("db", "membership", r#"denied "[hidden]" /?p=[hidden] ["[hidden]"]"#);
    let events = || Value::from(test.list("events")).to_string();
    test.wait_for("the warning", || events().contains("[hidden]"));
    assert_eq!(server.received()[0].request.body(), PASSWORD);

    let every_write = operator.writes().into_iter().map(|write| write.body).collect::<Value>().to_string();
    for (place, text) in [
        ("the status", test.get("sfg", "db").to_string()),
        ("the Events", events()),
        ("the operator's writes", every_write),
        ("the log", operator.log()),
        ("the snapshot", test.stateward("snapshot db").ok()),
        ("the plan", test.stateward("plan db -o json").ok()),
    ] {
        assert!(text.contains("db"), "{place} is empty");
        for piece in ["Xylo", "quartz", "jackdaws", "sphinx", &BASE64_STANDARD.encode(PASSWORD)] {
            assert!(!text.contains(piece), "{piece} is in {place}");
        }
    }
}

#[test]
fn a_proxy_in_the_environment_is_not_used() {
    let test = Scenario::new();
    let server = PodServer::start(&test, &["db-0", "db-1", "proxy"], PORT, |_| Some(response(200, "")));
    calling(&test, "db", "{port: PORT}");
    let proxy = format!("http://{}:{PORT}", test.kubelet().ip_of("proxy"));
    let names = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
    let options = test.operator_options().env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1");
    names.into_iter().fold(options, |options, name| options.env(name, &proxy)).start();
    test.wait_settled("db");
    assert_eq!(server.received().into_iter().map(|received| received.pod).collect::<Vec<_>>(), ["db-0", "db-1"]);
}

#[test]
fn only_the_secrets_and_config_maps_that_a_group_names_are_requested() {
    let test = Scenario::new();
    let _server = PodServer::start(&test, &["db-0", "db-1"], PORT, |_| Some(response(200, "")));
    for name in ["login", "watched", "bystander"] {
        test.apply(secret(name, "password", "true"));
        test.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "b"}}));
    }
    calling(&test, "db", "{port: PORT, body: '${secret:login/password}'}");
    test.patch("sfg", "db", "spec: {modules: {reconfigure: {configMaps: [{name: watched}], secrets: [watched]}}}");
    let operator = test.operator_with_secrets();
    test.wait_settled("db");

    let requested = |resource| -> BTreeSet<String> {
        let requests = operator.proxy().requests().into_iter().filter(|request| request.is_for(resource));
        requests
            .map(|request| object_named(&request, resource).unwrap_or_else(|| format!("all, by {request}")))
            .collect()
    };
    assert_eq!(requested("secrets"), ["login".into(), "watched".into()].into());
    assert_eq!(requested("configmaps"), ["watched".into()].into());
}

/// The one object that a get, a list or a watch is narrowed to.
fn object_named(request: &Request, resource: &str) -> Option<String> {
    let query = request.query.replace("%3D", "=");
    let selected = query.split('&').find_map(|pair| pair.strip_prefix("fieldSelector=metadata.name="));
    request.path.split_once(&format!("/{resource}/")).map(|(_, name)| name).or(selected).map(String::from)
}

#[test]
fn no_pod_is_called_until_the_memory_of_it_is_saved() {
    let test = Scenario::new();
    let server = PodServer::start(&test, &["db-0", "db-1"], PORT, |_| Some(response(200, "")));
    calling(&test, "db", "{port: PORT}");
    test.wait_ready("db", 2);
    let refuse = |request: &Request| if request.path.ends_with("/status") { Fault::Refuse(500) } else { Fault::None };
    let operator = test.operator_options().proxy(|proxy| proxy.intercept(refuse)).start();
    wait_until("four tries", || operator.proxy().count(|request| request.status == Some(500)) >= 4);
    assert!(server.received().is_empty(), "{:?}", server.received());
    operator.proxy().intercept(|_| Fault::None);
    test.wait_settled("db");
    assert_eq!(server.received().len(), 2);
}

#[test]
fn a_set_that_refuses_the_gates_label_holds_up_no_call() {
    let test = Scenario::new();
    let server = PodServer::start(&test, &["db-0", "db-1"], PORT, |_| Some(response(200, "")));
    let labels = |request: &Request| request.is_write() && request.is_for("statefulsets");
    let refuse = move |request: &Request| if labels(request) { Fault::Refuse(403) } else { Fault::None };
    let _operator = test.operator_options().gate().proxy(|proxy| proxy.intercept(refuse)).start();
    calling(&test, "db", "{port: PORT}");
    test.wait_for("both calls", || server.received().iter().any(|received| received.pod == "db-1"));
}
