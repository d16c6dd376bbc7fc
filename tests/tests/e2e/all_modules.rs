//! Seven modules on one group of Redis servers, from its creation to its deletion.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;
use std::time::Duration;

use stateward_tests::*;

const MODULES: &str = "
workload:
  sets:
    db:
      configPath: /etc/redis
      spec:
        volumeClaimTemplates:
          - metadata: {name: data}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
        template: {spec: {containers: [{name: redis}]}}
storage-scaler: {}
pvc-gc: {whenScaled: Delete, whenDeleted: Delete, gracePeriod: 0s}
upscale-limiter: {step: 1}
batch-release: {steps: [{replicas: 1, pause: manual}]}
reconfigure:
  configMaps: [{name: db-config, dynamic: [hz]}]
  reload: {call: {port: 6379, redis: 'CONFIG SET ${key} ${value}'}}
  minReady: 0s
  quietPeriod: 0s
membership: {calls: [{port: 6379, redis: 'SET peers ${peers:6379}'}]}
";

/// What the group's manifest asks for.
struct Wish {
    replicas: usize,
    size: &'static str,
    image: &'static str,
    hz: u32,
    databases: u32,
    policy: &'static str,
}

impl Manifest for Wish {
    fn objects(&self) -> Vec<Value> {
        let mut modules = yaml(MODULES);
        modules["reconfigure"]["policy"] = self.policy.into();
        let set = &mut modules["workload"]["sets"]["db"];
        set["config"] = json!({"redis.conf": format!("hz {}\ndatabases {}\n", self.hz, self.databases)});
        set["spec"]["replicas"] = self.replicas.into();
        set["spec"]["template"]["spec"]["containers"][0]["image"] = self.image.into();
        set["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"] = self.size.into();
        vec![group("db", json!({"modules": modules}))]
    }
}

impl Wish {
    /// Waits until the pods, their claims and the servers themselves are as wished, and every module has settled.
    #[track_caller]
    fn wait_until_met(&self, test: &Scenario) {
        test.wait_for("the wish to be met", || {
            let now = test.now();
            now.group("db").is_ready()
                && now.pods().count() == self.replicas
                && now.claims().count() == self.replicas
                && now.claims().all(|claim| claim.capacity() == self.size)
                && now.pods().all(|pod| pod.is_ready() && pod.image() == self.image && self.is_served_by(pod))
        });
        let status = test.wait_settled("db");
        let phases = status["modules"].as_object().into_iter().flatten().map(|(_, module)| module.text("/phase"));
        assert_eq!(phases.collect::<Vec<_>>(), ["Settled"; 7]);
    }

    fn is_served_by(&self, pod: &Value) -> bool {
        let peers: Vec<String> = (0..self.replicas).map(|ordinal| format!("db-{ordinal}.db:6379")).collect();
        let mut client = Command::new(tool(Tool::RedisCli));
        let answers = run_with_input(
            client.args(["-h", pod.text("/status/podIP")]),
            "CONFIG GET hz\nCONFIG GET databases\nGET peers\n",
        );
        answers.succeeded()
            && answers.ok() == format!("hz\n{}\ndatabases\n{}\n{}\n", self.hz, self.databases, peers.join(","))
    }
}

fn run_redis(test: &Scenario) {
    let redis = tool(Tool::RedisServer);
    test.kubelet().run_servers(6379, move |launch| {
        let config = launch.api.get("configmap", "db-config");
        let file = launch.data_dir.join("redis.conf");
        fs::write(&file, format!("{}bind {}\nprotected-mode no\n", config.text("/data/redis.conf"), launch.ip)).ok()?;
        let mut server = Command::new(&redis);
        server.arg(file).current_dir(&launch.data_dir);
        Some(server)
    });
    // Slow enough that two disruptions which started together would be seen together.
    test.kubelet().set_delays(Duration::from_millis(200), Duration::from_millis(200));
}

/// Waits until one pod alone is on the newest template, and the release has stopped for a person.
#[track_caller]
fn wait_for_the_canary(test: &Scenario) {
    test.wait_for("the release to wait for promote", || {
        let now = test.now();
        let is_updated = |pod: &&Value| pod.revision() == now.set("db").text("/status/updateRevision");
        now.group("db")["status"]["modules"]["batch-release"].text("/message").contains("stateward promote")
            && now.pods().filter(is_updated).count() == 1
    });
}

/// Every pod that was taken down, by the module that it can be put down to. Panics if two modules' turns overlap.
///
/// A pod outside the range is a shrink's, one on an old template a release's, and any other a reconfiguration's.
fn disruptions(history: &History) -> BTreeMap<&'static str, Vec<String>> {
    let (mut all, mut stopped) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    let mut down = BTreeMap::new();
    for (event, moment) in history.moments() {
        let (pod, set) = (event.object.as_ref(), moment.set("db"));
        let replicas = set["spec"]["replicas"].as_u64().unwrap_or_default();
        let is_outside = |pod: &Value| replicas <= pod.ordinal().into();
        if event.kind() == "Pod" && pod.is_terminating() && stopped.insert(pod.uid().to_owned()) {
            let module = match pod.revision() == set.text("/status/updateRevision") {
                _ if is_outside(pod) => "upscale-limiter",
                false => "batch-release",
                true => "reconfigure",
            };
            all.entry(module).or_default().push(pod.name().to_owned());
            down.insert(pod.name().to_owned(), module);
        }
        // A shrink may take a pod that is down anyway, which is then the shrink's.
        let stays = |name: &str| (0..replicas).any(|ordinal| name == format!("db-{ordinal}"));
        down.retain(|name, _| stays(name) && !moment.pod(name).is_ready());
        let shrinking = moment.pods().any(is_outside).then_some("upscale-limiter");
        let at_work: BTreeSet<&str> = down.values().copied().chain(shrinking).collect();
        assert!(at_work.len() <= 1, "{at_work:?} disrupt at once, at\n{event}\nwhich left\n{moment}");
    }
    all
}

#[test]
fn a_group_is_created_scaled_reconfigured_released_and_deleted_with_one_module_disrupting_at_a_time() {
    let test = Scenario::new();
    run_redis(&test);
    let operator = test.operator();
    let mut wish = Wish { replicas: 2, size: "1Gi", image: "redis:8", hz: 10, databases: 16, policy: "Auto" };
    test.apply(&wish);
    wish.wait_until_met(&test);
    let (start, first_claims) = (test.mark(), test.uids("pvc"));

    // More pods, larger disks and a dynamic key, none of which stops a pod.
    (wish.replicas, wish.size, wish.hz) = (4, "2Gi", 20);
    test.apply(&wish);
    wish.wait_until_met(&test);
    assert_eq!(disruptions(&test.history().since(start)), BTreeMap::new());

    // Evictions and a shrink ask for the turn together.
    (wish.replicas, wish.databases, wish.policy) = (3, 8, "Rolling");
    test.apply(&wish);
    wish.wait_until_met(&test);

    // A static key and a shrink arrive as a release goes on.
    wish.image = "redis:8.2";
    test.apply(&wish);
    wait_for_the_canary(&test);
    (wish.replicas, wish.databases) = (2, 4);
    test.stateward("promote db").ok();
    test.apply(&wish);
    wish.wait_until_met(&test);

    // The default policy's restart is a release like any other, and workload leaves its stamp alone.
    (wish.databases, wish.policy) = (2, "Auto");
    test.apply(&wish);
    wait_for_the_canary(&test);
    test.wait_message("db", "reconfigure", "1 of 2 pods restarted; waiting for the release of db");
    test.stateward("promote db").ok();
    wish.wait_until_met(&test);
    operator.assert_quiet("db");
    assert_eq!(test.uids("pvc"), first_claims);

    let disruptions = disruptions(&test.history().since(start));
    let evictions = operator.actions().into_iter().filter(|request| request.path.ends_with("/eviction"));
    let evicted = evictions.filter(|request| request.status == Some(201));
    let evicted: Vec<String> = evicted.map(|request| request.body.name().to_owned()).collect();
    assert_eq!(disruptions["reconfigure"], evicted);
    assert!(evicted.len() >= 3, "{disruptions:?}");
    // An evicted pod that a shrink takes before it is made again is not stopped a second time.
    let removed = disruptions.get("upscale-limiter").cloned().unwrap_or_default();
    let mut due = vec!["db-3".to_owned(), "db-2".to_owned()];
    due.retain(|pod| removed.contains(pod) || !evicted.contains(pod));
    assert_eq!(removed, due);
    // workload's write parks the release for a moment, and a pod that is made just then has to be replaced again.
    let mut released = disruptions["batch-release"].clone();
    released.dedup();
    assert_eq!(released, ["db-2", "db-1", "db-0", "db-1", "db-0"]);

    test.delete("sfg", "db");
    test.wait_gone("sfg", "db");
    test.wait_for("all that the group made to go", || {
        ["sts", "pod", "pvc", "service"].iter().all(|kind| test.list(kind).is_empty())
            && !test.exists("configmap", "db-config")
    });
}
