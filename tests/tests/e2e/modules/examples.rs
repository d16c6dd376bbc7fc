//! The modules in examples/modules, built as their authors would and run in the operator.

use std::{fs, path::PathBuf, process::Command, sync::LazyLock};

use stateward_tests::*;
use stateward_toolchain::Guests;

use super::shelf::Shelf;

#[test]
fn the_rust_example_builds_outside_the_workspace_and_runs() {
    let (example, copy) = (repository().join("examples/modules/keep-first"), scratch_dir());
    let source = fs::read_to_string(example.join("src/lib.rs")).unwrap();
    assert!(source.lines().count() < 60);
    let manifest = fs::read_to_string(example.join("Cargo.toml")).unwrap();
    fs::create_dir(copy.join("src")).unwrap();
    fs::write(copy.join("src/lib.rs"), source).unwrap();
    fs::write(copy.join("Cargo.toml"), manifest.replace("../../..", &repository().display().to_string())).unwrap();
    // With the workspace's versions and target directory, the dependencies are already compiled.
    fs::copy(repository().join("Cargo.lock"), copy.join("Cargo.lock")).unwrap();
    Guests::under(target_dir()).build(&copy.join("Cargo.toml"), &["keep-first"]).unwrap();

    let (shelf, core) = (Shelf::new(), target_dir().join("guests/wasm32-unknown-unknown/guest/keep_first.wasm"));
    run(stateward_offline().args(["module", "componentize", "-o", &shelf.path("keep-first.wasm")]).arg(core)).ok();
    run(stateward_offline().args(["module", "test", &shelf.path("keep-first.wasm")]).arg(example.join("snapshots")))
        .ok();
    shelf.grant("keep-first");

    let test = Scenario::new();
    test.apply(StatefulSet::new("db").parallel());
    test.wait_ready("db", 3);
    test.operator_with(shelf.flag());
    test.apply(group("db", "modules: {keep-first: {pods: 2}}"));
    test.wait_settled("db");
    let kept: Vec<bool> =
        test.list("pvc").iter().map(|claim| claim.annotation("stateward.dev/keep").is_some()).collect();
    assert_eq!(kept, [true, true, false]);
}

fn python_example() -> &'static PathBuf {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let (mut componentize, built) = (Command::new(tool(Tool::ComponentizePy)), scratch_dir().join("built.wasm"));
        let args = "-d wit -w module componentize -p examples/modules/claim-labels claim_labels --stub-wasi -o";
        run(componentize.current_dir(repository()).args(args.words()).arg(&built)).ok();
        built
    });
    &BUILT
}

#[test]
fn the_python_example_builds_from_the_wit_and_runs() {
    let (shelf, cache) = (Shelf::new(), scratch_dir().display().to_string());
    fs::copy(python_example(), shelf.path("claim-labels.wasm")).unwrap();
    // No two builds are alike, so this one is kept out of the user's cache.
    let inspect = ["module", "inspect", "--grants", "--cache-dir", &cache, &shelf.path("claim-labels.wasm")];
    shelf.put("claim-labels.grants.yaml", run(stateward_offline().args(inspect)).ok());

    let test = Scenario::new();
    test.apply(StatefulSet::new("db").parallel());
    test.wait_ready("db", 3);
    test.operator_options().args(shelf.flag()).args(["--cache-dir", &cache]).start();
    test.apply(group("db", "modules: {claim-labels: {lables: {team: payments}}}"));
    assert_eq!(test.wait_message("db", "claim-labels", "lables: unknown setting")["phase"], "Blocked");

    test.apply(group("db", "modules: {claim-labels: {labels: {team: payments}}}"));
    test.wait_message("db", "claim-labels", "3 of 3 claims are labelled");
    assert!(test.list("pvc").iter().all(|claim| claim.label("team") == Some("payments")));
}

/// The compiler keeps a lower limit that it inherits, and the Python example needs far more than these.
#[test]
fn a_compilation_that_reaches_a_cap_ends_only_the_compiler() {
    for (limit, cause) in [("-t 3", "s of processor time"), ("-d 300000", "MiB of memory")] {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("ulimit -S {limit}; exec \"$@\""), "sh"]).arg(stateward_binary());
        shell.args(["module", "inspect", "--cache-dir"]).arg(scratch_dir()).arg(python_example());
        let failure = run(shell.env("TOKIO_WORKER_THREADS", "1")).failure();
        assert!(failure.contains("built.wasm is refused: compiling it takes") && failure.contains(cause), "{failure}");
    }
}
