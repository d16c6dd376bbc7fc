//! `stateward module`, with no cluster.

use std::{fs, path::Path};

use stateward_tests::*;

use super::shelf::{Shelf, digest, rebuilt, rogue};

fn module(args: impl Args) -> Output {
    run(stateward_offline().arg("module").args(args.words()))
}

fn snapshot(settings: &str) -> String {
    let objects = [StatefulSet::new("db").object(), group("db", format!("modules: {{rogue: {settings}}}"))];
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

#[test]
fn export_writes_the_modules_that_list_names_and_inspect_describes() {
    let dir = scratch_dir().join("not/yet/there");
    module(["export", dir.to_str().unwrap()]).ok();
    let listed = module("list -o json").json();
    let crates = fs::read_dir(repository().join("guests")).unwrap().count();
    assert_eq!(listed.items("/modules").len(), crates - 1, "every guest but the SDK is bundled");
    for listed in listed.items("/modules") {
        let file = dir.join(format!("{}.wasm", listed.text("/name")));
        assert_eq!(listed["digest"], digest(&fs::read(&file).unwrap()));
        let inspected = module(["inspect", "-o", "json", file.to_str().unwrap()]).json();
        assert_eq!((&inspected["name"], &inspected["digest"]), (&listed["name"], &listed["digest"]));
        assert!(inspected["settingsSchema"]["properties"].is_object() && !inspected.items("/grants").is_empty());
    }
    let text = module("inspect pvc-gc").ok();
    assert!(text.contains("gracePeriod") && text.contains("PersistentVolumeClaim"), "{text}");
}

#[test]
fn a_misspelt_module_gets_the_names_of_the_bundled_ones() {
    let failure = module("inspect pvcgc").failure();
    assert!(failure.contains("pvcgc is refused") && failure.contains("pvc-gc"), "{failure}");
}

#[test]
fn list_shows_every_version_that_can_be_pinned() {
    let shelf = Shelf::with_rogue();
    let (candidate, kept) = (shelf.put("rogue.candidate.wasm", rogue(2)), shelf.put("rogue.old.wasm", rogue(1)));
    let listed = module(format!("list --modules-dir {}", shelf.path(""))).ok();
    let rows: Vec<String> =
        listed.lines().filter(|row| row.starts_with("rogue")).map(|row| row.words()[2..].join(" ")).collect();
    assert_eq!(
        rows,
        [format!("--modules-dir yes {kept}"), format!("candidate no {candidate}"), format!("kept no {kept}")]
    );
}

#[test]
fn a_module_is_compiled_once_and_again_only_if_its_cache_entry_is_damaged() {
    use std::os::unix::fs::MetadataExt;

    let (shelf, cache) = (Shelf::with_rogue(), scratch_dir());
    fs::copy(shelf.path("rogue.wasm"), shelf.path("copy.wasm")).unwrap();
    let entry_after_inspecting = |file| {
        module(["inspect", &shelf.path(file), "--cache-dir", cache.to_str().unwrap()]).ok();
        let children = |dir: &Path| fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
        let mut entries = children(&children(&cache)[0]);
        entries.retain(|path| path.extension().is_none());
        let [entry] = entries.try_into().unwrap();
        (fs::metadata(&entry).unwrap().ino(), entry)
    };
    let (inode, entry) = entry_after_inspecting("rogue.wasm");
    assert_eq!(entry_after_inspecting("copy.wasm").0, inode);

    fs::write(&entry, rebuilt(&fs::read(&entry).unwrap())).unwrap();
    assert_ne!(entry_after_inspecting("rogue.wasm").0, inode);
}

#[test]
fn an_empty_cache_variable_means_the_users_cache_and_not_the_working_directory() {
    let (shelf, users_cache, working_dir) = (Shelf::with_rogue(), scratch_dir(), scratch_dir());
    let mut command = stateward_offline();
    command.current_dir(&working_dir).env("STATEWARD_CACHE", "").env("XDG_CACHE_HOME", &users_cache);
    run(command.args(["module", "inspect", &shelf.path("rogue.wasm")])).ok();
    let entries = |dir: &Path| fs::read_dir(dir).unwrap().count();
    assert_eq!((entries(&users_cache.join("stateward")), entries(&working_dir)), (1, 0));
}

#[test]
fn test_holds_a_module_to_the_plans_that_update_saved() {
    let (modules, cases) = (Shelf::new(), Shelf::new());
    modules.put("1.wasm", rogue(1));
    modules.put("2.wasm", rogue(2));
    cases.put("stamps.json", snapshot("{stamp: true}"));
    cases.put("rests.json", snapshot("{}"));
    let test =
        |version: &str, flags: &str| module(format!("test {} {} {flags}", modules.path(version), cases.path("")));

    assert!(test("1.wasm", "").failure().contains("stamps.plan.yaml is missing"));
    test("1.wasm", "--update --now 2030-01-01T00:00:00Z").ok();
    let saved = fs::read_to_string(cases.path("stamps.plan.yaml")).unwrap();
    assert!(saved.contains("2030-01-01T00:00:00Z") && saved.contains("edition-1"), "{saved}");
    let resaved = format!("\u{feff}# reviewed\n{saved}").replace('\n', "\r\n");
    cases.put("stamps.plan.yaml", &resaved);
    test("1.wasm", "").ok();

    let failure = test("2.wasm", "").failure();
    assert!(failure.contains("1 of 2 snapshots failed") && failure.contains("+   message: edition-2"), "{failure}");
    assert_eq!(fs::read_to_string(cases.path("stamps.plan.yaml")).unwrap(), resaved);

    assert_eq!(test("2.wasm", "--update").ok().matches("updated").count(), 1);
    assert_eq!(fs::read_to_string(cases.path("stamps.plan.yaml")).unwrap(), saved.replace("edition-1", "edition-2"));
}

#[test]
fn test_does_not_pass_when_it_has_tested_nothing() {
    let cases = Shelf::new();
    let test = || module(["test", "pvc-gc", &cases.path(""), "--update"]).failure();
    assert!(test().contains("holds no snapshot"));
    cases.put("other.json", snapshot("{}"));
    assert!(test().contains("no StatefulGroup with spec.modules.pvc-gc"));
}

#[test]
fn diff_shows_only_the_plans_that_differ() {
    let (modules, cases) = (Shelf::new(), Shelf::new());
    modules.put("1.wasm", rogue(1));
    modules.put("2.wasm", rogue(2));
    cases.put("stamps.json", snapshot("{stamp: true}"));
    cases.put("rests.json", snapshot("{}"));
    let (old, new, dir) = (modules.path("1.wasm"), modules.path("2.wasm"), cases.path(""));

    let shown = module(format!("diff {old} {new} -f {dir}")).ok();
    let changed: Vec<String> =
        shown.lines().filter(|line| line.contains("example.com")).map(|line| line.words().join(" ")).collect();
    assert_eq!(changed, ["- example.com/edition: edition-1", "+ example.com/edition: edition-2"]);
    assert!(shown.contains("stamps.json: default/db") && !shown.contains("rests.json"), "{shown}");
    assert!(shown.ends_with("Different: 1 of 2 plans.\n"), "{shown}");

    module(format!("diff {old} {new} --exit-code -f {dir}")).failure();
    module(format!("diff {old} {old} --exit-code -f {dir}")).ok();
    assert!(module(format!("diff pvc-gc {new} -f {dir}")).failure().contains("different modules"));
    assert!(module(format!("diff pvc-gc pvc-gc -f {dir}")).failure().contains("nothing was compared"));
}
