//! Pulling modules from a real registry on loopback, where `oras` pushed them.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::Command,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use stateward_tests::*;

use super::shelf::{Shelf, digest, rogue};

const USER: &str = "puller";
const PASSWORD: &str = "only-for-this-test";
/// Of `PASSWORD`. The registry takes no other hash.
const BCRYPT: &str = "$2b$04$foswpH3CrjghncQCJNXVPOVIFmzBMXyPrfFziwDhq1WrFI/dFA73C";

struct Registry {
    address: String,
    dir: PathBuf,
    server: Process,
}

impl Registry {
    fn start() -> Self {
        let (address, dir) = (format!("127.0.0.1:{}", free_port()), scratch_dir());
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": dir.join("storage")}},
            "http": {"addr": address},
            "auth": {"htpasswd": {"realm": "test", "path": dir.join("htpasswd")}},
        });
        let login = json!({"auths": {&address: {"auth": BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"))}}});
        let files = [("registry.yml", config.to_string()), ("config.json", login.to_string())];
        for (file, content) in files.into_iter().chain([("htpasswd", format!("{USER}:{BCRYPT}\n"))]) {
            fs::write(dir.join(file), content).expect("writing the registry's files");
        }
        let mut serve = Command::new(tool(Tool::DockerRegistry));
        let mut server = Process::spawn(serve.arg("serve").arg(dir.join("registry.yml")), &dir.join("log"));
        wait_until("the registry to listen", || {
            assert!(server.exit_status().is_none(), "{}", server.log());
            TcpStream::connect(&address).is_ok()
        });
        Self { address, dir, server }
    }

    /// Pushes as the docs say to, and gives the `oci://` source.
    fn push(&self, content: &[u8], media_type: &str) -> String {
        let config = json!({"architecture": "wasm", "os": "wasip2", "layerDigests": [digest(content)]});
        fs::write(self.dir.join("wasm.json"), config.to_string()).expect("writing the artifact's config");
        fs::write(self.dir.join("rogue.wasm"), content).expect("writing the module");
        let oras = |args: String| {
            let mut oras = Command::new(tool(Tool::Oras));
            run(oras.current_dir(&self.dir).env("DOCKER_CONFIG", &self.dir).args(args.words()).arg("--plain-http")).ok()
        };
        let repository = format!("{}/modules/rogue", self.address);
        oras(format!(
            "push {repository}:1 --config wasm.json:application/vnd.wasm.config.v0+json rogue.wasm:{media_type}"
        ));
        format!("oci://{repository}@{}", oras(format!("resolve {repository}:1")).trim())
    }

    /// The command, logged in, with a cache that has pulled nothing yet.
    fn client(&self) -> Command {
        let mut command = stateward_offline();
        command.env("DOCKER_CONFIG", &self.dir).env("STATEWARD_CACHE", self.dir.join("cache"));
        command
    }

    fn inspect(&self, source: &str) -> Output {
        run(self.client().args(["module", "inspect", source]))
    }

    /// Changes what the registry serves under `digest`.
    fn corrupt(&self, digest: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let hex = digest.trim_start_matches("sha256:");
        let path = self.dir.join(format!("storage/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]));
        let mut content = fs::read(&path).expect("a stored blob");
        change(&mut content);
        fs::write(path, content).expect("changing a blob");
    }
}

#[test]
fn a_pulled_module_plans_and_runs_and_outlives_its_registry() {
    let (mut registry, test, shelf) = (Registry::start(), Scenario::new(), Shelf::with_rogue());
    shelf.remove("rogue.wasm");
    let source = registry.push(&rogue(2), "application/wasm");
    let objects = json!({"kind": "List", "apiVersion": "v1", "items": [
        StatefulSet::new("db").replicas(0).object(),
        group("db", "modules: {rogue: {stamp: true}}"),
    ]});
    let planned = run_with_input(
        registry.client().args(["plan", "-f", "-", "-o", "json", "--module", &source]),
        objects.to_string(),
    );
    assert_eq!(planned.json()["plans"][0]["message"], "edition-2");

    registry.server.kill();
    objects.items("/items").iter().for_each(|object| drop(test.apply(object)));
    let cache = registry.dir.join("cache").display().to_string();
    test.operator_options().args(["--module", &source, "--cache-dir", &cache]).args(shelf.flag()).start();
    assert_eq!(test.wait_message("db", "rogue", "edition-2")["digest"], digest(&rogue(2)));
}

#[test]
fn a_pull_that_cannot_be_made_says_what_to_change() {
    let registry = Registry::start();
    let source = registry.push(b"notes", "text/plain");
    let (repository, _) = source.split_once('@').unwrap();

    let anonymous = run(registry.client().env("DOCKER_CONFIG", scratch_dir()).args(["module", "inspect", &source]));
    assert!(anonymous.failure().contains("wants a valid login; run `oras login`"), "{anonymous}");
    for (source, cause) in [
        (source.clone(), "exactly one layer of type application/wasm"),
        (format!("{repository}:1"), "it has no digest, and a tag can move"),
        (format!("{repository}@{}", digest(b"never pushed")), "manifest unknown"),
    ] {
        let failure = registry.inspect(&source).failure();
        assert!(failure.contains(&format!("{source} is refused")) && failure.contains(cause), "{failure}");
        assert!(!failure.contains(PASSWORD));
    }
}

#[test]
fn what_a_registry_serves_must_have_the_digest_asked_for() {
    let (registry, wasm) = (Registry::start(), rogue(1));
    let source = registry.push(&wasm, "application/wasm");

    registry.corrupt(&digest(&wasm), |layer| *layer = rogue(2));
    let failure = registry.inspect(&source).failure();
    assert!(failure.contains("its layer") && failure.contains("digest"), "{failure}");

    registry.corrupt(source.split_once('@').unwrap().1, |manifest| manifest.push(b'\n'));
    let failure = registry.inspect(&source).failure();
    assert!(failure.contains("digest") && !failure.contains("its layer"), "{failure}");
}

#[test]
fn a_host_stops_when_told_though_its_registry_never_answers() {
    let (test, silent) = (Scenario::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let module = format!("oci://{}/silent@sha256:{}", silent.local_addr().unwrap(), "0".repeat(64));
    let mut command = test.command(stateward_binary());
    let mut host = Process::spawn(command.args(["run", "--module", &module]), &test.dir().join("host.log"));
    let _pull = silent.accept().unwrap();
    host.signal(rustix::process::Signal::TERM);
    wait_until("the host to stop", || host.exit_status().is_some());
    assert!(host.exit_status().unwrap().success(), "{}", host.log());
}
