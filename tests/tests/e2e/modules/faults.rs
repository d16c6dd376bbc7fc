//! Modules that misbehave fail alone.

use std::time::Instant;

use stateward_tests::*;

use super::shelf::rogue_file;

/// The rogue module's settings, and what its group's status must then say.
const MISDEEDS: [(&str, &str, &str); 9] = [
    ("loops", "plan: Loop", "ran past its deadline of 1s"),
    ("loops-early", "needs: Loop", "ran past its deadline of 1s"),
    ("allocates", "plan: Allocate", "went over its memory cap of 64 MiB"),
    ("recurses", "plan: Recurse", "overflowed its stack"),
    ("traps", "plan: Trap", "trapped: it panicked"),
    ("calls-wasi", "plan: CallWasi", "called wasi:clocks/wall-clock"),
    ("huge", "plan: HugePlan", "too large: over 4 MiB"),
    ("broken-text", "plan: BrokenText", "malformed"),
    ("broken-json", "plan: BrokenJson", "malformed"),
];

#[test]
fn each_misbehaving_module_fails_alone_while_another_group_converges() {
    let test = Scenario::new();
    let operator = test.operator_with(["--module", &rogue_file().display().to_string()]);
    test.apply(StatefulSet::new("db").parallel());
    test.wait_ready("db", 3);
    for (name, settings, _) in MISDEEDS {
        test.apply(StatefulSet::new(name).replicas(0));
        test.apply(group(name, format!("modules: {{rogue: {{{settings}}}}}")));
    }
    // This group's own rogue module fails too, and its other module goes on.
    test.apply(group("db", "modules: {rogue: {plan: Trap}, storage-scaler: {sizes: {data: 2Gi}}}"));
    test.apply(StatefulSet::new("sound").replicas(0));
    test.apply(group("sound", "modules: {rogue: {stamp: true}}"));

    test.wait_for("the claims to grow", || test.list("pvc").iter().all(|claim| claim.capacity() == "2Gi"));
    test.wait_settled("sound");
    for (name, _, cause) in MISDEEDS {
        let status = test.wait_phase(name, "rogue", "Failed");
        assert!(status.text("/message").contains(cause), "{name}: {status}");
        assert!(!operator.actions().iter().any(|write| write.to_string().contains(&format!("/{name}"))), "{name}");
    }

    // A fault leaves nothing behind in the sandbox, and mended settings need not wait out the backoff.
    for (name, ..) in MISDEEDS {
        test.apply(group(name, "modules: {rogue: {}}"));
        test.wait_settled(name);
    }
}

#[test]
fn a_failing_module_is_tried_again_ever_more_rarely() {
    let (test, address) = (Scenario::new(), format!("127.0.0.1:{}", free_port()));
    test.apply(StatefulSet::new("db").replicas(0));
    let started = Instant::now();
    let module = rogue_file().display().to_string();
    let operator = test.operator_with(["--module", &module, "--listen", &address]);
    test.apply(group("db", "modules: {rogue: {plan: Trap}}"));
    test.wait_phase("db", "rogue", "Failed");

    // Nothing changes, so only the operator's own timer can bring the second call.
    wait_until("a second call", || failures(&address) >= 2);
    for _ in 0..20 {
        operator.wait_for_pass("db");
    }
    // The waits are 1 s, 2 s, 4 s and so on. A slow machine only loosens this bound.
    let calls = failures(&address);
    assert!(calls <= (started.elapsed().as_secs() + 1).ilog2() + 1, "{calls} calls in {:?}", started.elapsed());
}

fn failures(address: &str) -> u32 {
    let reply = http_get(address, "/metrics").expect("metrics");
    let count = reply.lines().find_map(|line| line.strip_prefix("stateward_module_failures_total{module=\"rogue\"} "));
    count.map_or(0, |count| count.parse().expect("a count"))
}

#[test]
fn plan_reports_a_fault_and_fails() {
    let objects = [StatefulSet::new("db").object(), group("db", "modules: {rogue: {plan: Loop}}")];
    let mut plan = stateward_offline();
    plan.args(["plan", "-f", "-", "--module"]).arg(rogue_file());
    let failure = run_with_input(&mut plan, format!("{}\n---\n{}", objects[0], objects[1])).failure();
    assert!(failure.contains("rogue is Failed: the module ran past its deadline"), "{failure}");
}
