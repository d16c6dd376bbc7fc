//! The commands that need no cluster, on examples/offline and on what people make of such files.

use std::{
    fs,
    process::{Command, Stdio},
};

use stateward_tests::*;

const NOW: &str = "2030-01-01T12:00:00Z";

fn example(name: &str) -> String {
    fs::read_to_string(repository().join("examples/offline").join(name)).unwrap()
}

fn command(args: &str) -> Command {
    let mut command = stateward_offline();
    command.args(args.words());
    command
}

/// Plans the example's cluster together with `input`.
fn plan(input: &str, flags: &str) -> Output {
    run_with_input(&mut command(&format!("plan -f examples/offline/cluster.yaml - --now {NOW} {flags}")), input)
}

fn with_modules(modules: &str) -> String {
    format!("{}\n", group("db", format!("modules: {modules}")))
}

/// `verb name` for each action.
fn actions<'a>(actions: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    actions.into_iter().map(|action| format!("{} {}", action.text("/verb"), action.text("/name"))).collect()
}

fn actions_now(output: &Value) -> Vec<String> {
    actions(output.items("/plans").iter().flat_map(|plan| plan.items("/actions")))
}

#[test]
fn the_example_grows_two_claims_now_and_deletes_the_leftover_one_later() {
    let output = run(&mut command(&format!("plan -f examples/offline --now {NOW} -o json"))).json();
    assert_eq!(actions_now(&output), ["patch data-db-2", "patch data-db-0", "patch data-db-1", "patch db"]);
    let (marking, growth) = (&output["plans"][0]["actions"][0], &output["plans"][1]["actions"][0]);
    assert_eq!(marking["body"]["metadata"]["annotations"]["stateward.dev/delete-after"], "2030-01-01T13:00:00Z");
    assert_eq!(growth["body"], json!({"spec": {"resources": {"requests": {"storage": "20Gi"}}}}));
    assert_eq!(actions(output.items("/later")), ["delete data-db-2"]);
}

#[test]
fn a_plan_says_what_changes_why_and_what_cannot_be_undone() {
    let text = run(&mut command("plan -f examples/offline")).ok();
    let growth = "  ~ patch PersistentVolumeClaim data-db-0, data-db-1
      spec.resources.requests.storage: 10Gi → 20Gi
      why: grow from 10Gi to 20Gi
      cannot be undone: a volume cannot shrink again
";
    let summary = "Plan: 4 to patch; 2 cannot be undone. Later: 1 to delete; 1 cannot be undone.\n";
    assert_mentions(&text, &[growth, "  - delete PersistentVolumeClaim data-db-2\n", summary]);
    assert!(!text.contains('\u{1b}'), "{text:?}");
    let coloured = run(command("plan -f examples/offline").env("CLICOLOR_FORCE", "1")).ok();
    assert!(coloured.contains("\u{1b}[31m"), "{coloured:?}");
}

#[test]
fn files_saved_as_people_save_them_give_the_same_plan() {
    let clean = format!("{}---\n{}", example("cluster.yaml"), example("group.yaml"));
    let plan_of = |text: &str| run_with_input(&mut command(&format!("plan -f - --now {NOW} -o json")), text).json();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": clean.objects()});
    let expected = plan_of(&clean);
    assert_eq!(actions_now(&expected).len(), 4);
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("---\n{}\n...\n", clean.replace("---\n", "---\n# Source: empty.yaml\n---\n\n").trim_end()),
        clean.split("---\n").collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join("---\n"),
        format!("\u{feff}{list:#}").replace('\n', "\r\n"),
        serde_saphyr::to_string(&list).unwrap(),
        clean.objects().iter().map(Value::to_string).collect::<Vec<_>>().join("\n"),
    ] {
        assert_eq!(plan_of(&saved), expected, "{saved}");
    }
}

#[test]
fn bad_settings_get_the_group_the_field_and_the_way_out_and_no_action() {
    let unknown_set = format!("{}", group("db", "{statefulSets: [bd], modules: {pvc-gc: {}}}"));
    let stray_voter = format!("{}", group("db", "{voters: [other], modules: {pvc-gc: {}}}"));
    for (input, expected) in [
        (with_modules("{storage-scaler: {size: {data: 20Gi}}}"), ["spec.modules.storage-scaler", "size", "`sizes`"]),
        (with_modules("{storage-scaler: {sizes: {data: 20GB}}}"), ["sizes.data", "20GB", "write 20Gi"]),
        (with_modules("{pvc-gc: {whenScaled: delete}}"), ["whenScaled", "delete", "`Delete`"]),
        (
            with_modules("{storage-scalar: {}}"),
            ["spec.modules.storage-scalar", "unknown", "did you mean storage-scaler"],
        ),
        (unknown_set, ["spec.statefulSets", "\"bd\"", "correct the name"]),
        (stray_voter, ["spec.voters", "\"other\"", "add it there"]),
    ] {
        let output = plan(&input, "-o json");
        assert_eq!(output.code, Some(1), "{output}");
        assert_mentions(&output.stderr, &[&["default/db"], &expected[..]].concat());
        let printed: Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!((printed.text("/plans/0/phase"), actions_now(&printed)), ("Blocked", vec![]));
    }
}

#[test]
fn a_group_with_bad_settings_does_not_stop_another() {
    let broken = group("broken", "modules: {pvc-gc: {gracePeriod: soon}}");
    let output = plan(&format!("{}---\n{broken}", example("group.yaml")), "");
    assert_mentions(&output.failure(), &["default/broken: pvc-gc is Blocked", "Plan: 4 to patch", "1 problem"]);
}

#[test]
fn a_bad_file_gets_its_name_the_line_and_the_way_out() {
    let (group, cluster) = (example("group.yaml"), example("cluster.yaml"));
    for (text, expected) in [
        (group.replace("    pvc-gc:", "   pvc-gc:"), ["in.yaml, line 12", "not valid YAML", "indentation"]),
        (group.replace("modules:", "module:"), ["in.yaml, line 2: StatefulGroup db", "spec.module", "`modules`"]),
        (cluster.replace("10Gi", "10GB"), ["in.yaml, line 9: StatefulSet db", "requests.storage", "write 10Gi"]),
        (cluster, ["in.yaml", "no StatefulGroup", "add one"]),
        (String::new(), ["in.yaml", "no StatefulGroup", "add one"]),
    ] {
        let path = scratch_dir().join("in.yaml");
        fs::write(&path, text).unwrap();
        let output = run(command("plan -f").arg(path).env("RUST_BACKTRACE", "1"));
        assert_eq!((output.code, output.stdout.as_str(), output.stderr.lines().count()), (Some(1), "", 1), "{output}");
        assert_mentions(&output.stderr, &expected);
    }
}

#[test]
fn text_from_a_file_cannot_steer_the_terminal() {
    let input = with_modules(r#"{"\e]0;title\a\u009b2J": {}}"#);
    for format in ["text", "json"] {
        let flags = format!("plan -f examples/offline/cluster.yaml - -o {format}");
        let printed = run_with_input(command(&flags).env("CLICOLOR_FORCE", "1"), &input).failure();
        assert!(printed.contains("0;title"), "{printed:?}");
        assert!(!printed.contains("\u{1b}]") && !printed.contains(['\u{7}', '\u{9b}']), "{printed:?}");
    }
}

/// The example's set as a chart would render it.
fn rendered() -> StatefulSet {
    StatefulSet::new("db").replicas(2).image("postgres:17").size("10Gi").spec(json!({
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": "10Gi"}}}}],
    }))
}

fn deploy(modules: &str, set: &StatefulSet, flags: &str) -> Output {
    plan(&format!("{}{}", with_modules(modules), set.object()), flags)
}

#[test]
fn a_larger_size_in_a_manifest_grows_the_claims_and_later_recreates_the_set() {
    let output = deploy("{storage-scaler: {}}", &rendered().size("20Gi"), "-o json").json();
    assert_mentions(output.text("/deploy/0/warnings/0"), &["held at 10Gi", "grow to 20Gi"]);
    assert_eq!(actions_now(&output), ["patch data-db-0", "patch data-db-1"]);
    assert!(actions(output.items("/later")).contains(&"recreate db".into()), "{output:#}");

    let refused = deploy("{pvc-gc: {}}", &rendered().size("20Gi"), "").failure();
    assert_mentions(&refused, &["would be refused", "spec.volumeClaimTemplates"]);
    assert_mentions(&deploy("{storage-scaler: {}}", &rendered(), "").ok(), &["db is unchanged", "nothing to do"]);
}

#[test]
fn fail_on_delete_sees_past_pacing_approvals_pauses_and_the_grace_period() {
    let collect = "pvc-gc: {whenScaled: Delete, gracePeriod: 90d}";
    let (smaller, paused) = (rendered().replicas(1), group("db", format!("{{paused: true, modules: {{{collect}}}}}")));
    let by_kubernetes = smaller.clone().spec("persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}");
    for (output, actor) in [
        (deploy(&format!("{{{collect}}}"), &smaller, "--fail-on delete"), "pvc-gc"),
        (
            deploy(&format!("{{{collect}, upscale-limiter: {{shrink: Manual}}}}"), &smaller, "--fail-on delete"),
            "pvc-gc",
        ),
        (plan(&format!("{paused}{}", smaller.object()), "--fail-on evict,delete"), "pvc-gc"),
        (deploy("{}", &by_kubernetes, "--fail-on delete"), "Kubernetes"),
    ] {
        assert_eq!(output.code, Some(3), "{output}");
        assert_mentions(&output.stderr, &[&format!("{actor} would later delete PersistentVolumeClaim data-db-1")]);
    }
    deploy("{pvc-gc: {}}", &smaller, "--fail-on delete").ok();
    deploy(&format!("{{{collect}}}"), &rendered().replicas(3), "--fail-on delete").ok();
}

#[test]
fn a_scan_of_files_drafts_a_group_that_plans() {
    let report = run(&mut command("scan -f examples/offline/cluster.yaml")).ok();
    assert_mentions(&report, &["data-db-2", "1 leftover claim wasting 10Gi"]);
    let draft = run(&mut command("scan -f examples/offline/cluster.yaml -o yaml")).ok();
    assert_eq!(yaml(&draft)["spec"]["dryRun"], true);
    assert_eq!(actions(plan(&draft, "-o json").json().items("/later")), ["delete data-db-2"]);
}

#[test]
fn a_closed_pipe_is_no_error_and_hides_none() {
    for (args, code) in [("crds", 0), ("completions bash", 0), ("plan -f examples/offline --fail-on delete", 3)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{args}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = run(&mut command("completions bash")).ok();
    let complete = |words: &str, last: usize| {
        let typed = format!("COMP_WORDS=({words}); COMP_CWORD={last}");
        let ask =
            r#"_stateward stateward "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD-1]}"; echo "${COMPREPLY[@]}""#;
        run_with_input(&mut Command::new("bash"), format!("{script}\n{typed}\n{ask}\n")).ok()
    };
    assert_eq!(complete("stateward prom", 1), "promote\n");
    assert_eq!(complete("stateward plan --fail", 2), "--fail-on\n");
}

#[test]
fn a_command_that_needs_a_cluster_or_a_group_says_so() {
    assert_mentions(&run(&mut command("status db")).failure(), &["cannot find a cluster", "--kubeconfig"]);
    for args in ["pause", "resume", "promote", "abort", "signal go"] {
        assert_mentions(&run(&mut command(args)).failure(), &["name a group", "-l", "-A"]);
    }
}

#[test]
fn a_manifest_for_another_namespace_does_not_pass_unseen() {
    let astray = rendered().with("metadata: {namespace: elsewhere}");
    assert_mentions(&deploy("{pvc-gc: {}}", &astray, "--fail-on delete").failure(), &["namespace elsewhere", "add -n"]);
}
