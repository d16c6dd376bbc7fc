//! The person whose database it is, with all seven modules on it where the route allows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::observer::{Account, Deletions};
use super::schedule::{Move, Route, Schedule};
use crate::pod_server::{PodServer, response};
use crate::{Manifest, Moment, Object, Operator, Request, Scenario, StatefulSet, group, yaml};

const PORT: u16 = 7000;
const MODULES: &str = "
storage-scaler: {}
pvc-gc: {whenScaled: Delete}
upscale-limiter: {}
batch-release: {steps: [{replicas: 1, pause: manual}]}
reconfigure: {configMaps: [{name: db-config}], minReady: 0s, quietPeriod: 0s}
membership: {calls: [{port: 7000, path: /, body: '${peers}'}]}
";

/// Says what was missing when a wait for the end state fails.
struct Lacking(Option<&'static str>);

impl Drop for Lacking {
    fn drop(&mut self) {
        self.0.inspect(|what| eprintln!("the end state lacks: {what}"));
    }
}

pub(super) struct User<'a> {
    test: &'a Scenario,
    schedule: &'a Schedule,
    operator: Option<Operator>,
    replicas: u32,
    gibibytes: u32,
    image: u32,
    setting: u32,
    /// The point in the history before the configuration last changed.
    reconfigured_at: u64,
    pub deletions: Arc<Deletions>,
    account: Account,
    servers: PodServer,
}

impl<'a> User<'a> {
    pub fn install(test: &'a Scenario, schedule: &'a Schedule) -> (Self, Operator) {
        let mut user = Self {
            test,
            schedule,
            operator: None,
            replicas: 3,
            gibibytes: 1,
            image: 1,
            setting: 1,
            reconfigured_at: 0,
            deletions: Arc::default(),
            account: Account { step: schedule.step, ..Account::default() },
            servers: PodServer::start(test, &["db-0", "db-1", "db-2", "db-3"], PORT, |_| Some(response(200, ""))),
        };
        user.deletions.want(user.replicas);
        if schedule.route != Route::Workload {
            test.apply(user.config_map());
            test.create(user.set());
        }
        let options = test.operator_options();
        let operator = if schedule.route == Route::Gate { options.gate() } else { options }.start();
        user.operator = Some(operator.clone());
        user.create_group();
        user.account.approved.insert(test.get("pod", "db-0").revision().into(), 0);
        (user, operator)
    }

    fn size(&self) -> String {
        format!("{}Gi", self.gibibytes)
    }

    fn image(&self) -> String {
        format!("db:{}", self.image)
    }

    fn files(&self) -> Value {
        json!({"db.properties": format!("threads={}\n", self.setting)})
    }

    fn config_map(&self) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "db-config"}, "data": self.files()})
    }

    fn set(&self) -> Value {
        let mut set = StatefulSet::new("db").replicas(self.replicas).size(&self.size()).image(&self.image());
        if self.schedule.parallel {
            set = set.parallel();
        }
        if self.schedule.set_owns_claims {
            set = set.spec("persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}");
        }
        set.object()
    }

    fn group(&self) -> Value {
        let (schedule, mut modules) = (self.schedule, yaml(MODULES));
        modules["pvc-gc"]["gracePeriod"] = schedule.grace_period.into();
        modules["upscale-limiter"]["step"] = schedule.step.into();
        modules["reconfigure"]["policy"] = schedule.restart_policy.into();
        match schedule.route {
            Route::Gate => {}
            Route::Settings => {
                modules["storage-scaler"] = json!({"sizes": {"data": self.size()}, "updateTemplate": "Always"});
                modules["upscale-limiter"]["replicas"] = json!({"db": self.replicas});
            }
            Route::Workload => {
                let set = json!({"spec": self.set()["spec"], "config": self.files(), "configPath": "/etc/db"});
                modules["workload"] = json!({"sets": {"db": set}});
                modules["pvc-gc"]["whenDeleted"] = "Delete".into();
            }
        }
        group("db", json!({"modules": modules}))
    }

    fn create_group(&mut self) {
        self.test.apply(self.group());
        self.wait_for_end_state();
        if self.schedule.route == Route::Gate {
            self.test.wait_until_gated("db");
        }
    }

    pub fn make(&mut self, next: Move) {
        match next {
            Move::Scale(replicas) => {
                // While the write is on its way, the host may act on either count.
                self.deletions.want(replicas.min(self.replicas));
                self.replicas = replicas;
                self.deploy();
                self.deletions.want(replicas);
            }
            Move::Grow => {
                self.gibibytes += 1;
                self.deploy();
            }
            Move::NewImage => {
                self.image += 1;
                self.deploy();
                if self.schedule.route == Route::Settings {
                    // With no gate, a template that comes in the middle of a batch is known to slip through.
                    let is_parked =
                        |set: &Value| set["spec"]["updateStrategy"]["rollingUpdate"]["partition"].as_u64() > Some(100);
                    self.patch_set(json!({"template": self.set()["spec"]["template"]}), is_parked);
                }
            }
            Move::Reconfigure => {
                (self.setting, self.reconfigured_at) = (self.setting + 1, self.test.mark());
                self.account.reconfigurations.push(self.reconfigured_at);
                self.test.apply(if self.schedule.route == Route::Workload { self.group() } else { self.config_map() });
            }
            Move::Watch(writes) => self.watch(writes),
            Move::RemakeSet { orphan } => self.remake_set(orphan),
            Move::RemakeGroup => {
                self.wait_for_end_state();
                self.test.delete("sfg", "db");
                self.test.wait_gone("sfg", "db");
                self.create_group();
            }
            Move::RestartApiServer => self.test.cluster().restart_api_server(),
        }
    }

    fn deploy(&mut self) {
        if self.schedule.route == Route::Gate {
            self.patch_set(self.set()["spec"].take(), |_| true);
        } else {
            self.test.apply(self.group());
        }
    }

    /// Tries until it is accepted, as a pipeline would while the gate is down or the set is being recreated.
    fn patch_set(&mut self, spec: Value, is_fit: impl Fn(&Value) -> bool) {
        let (test, mut patch) = (self.test, json!({}));
        patch["spec"] = spec;
        test.wait_for("the set to take a write", || {
            let set = test.get("sts", "db");
            if set.is_null() || set.is_terminating() || !is_fit(&set) {
                self.promote(&test.now());
                return false;
            }
            patch["metadata"] = json!({"resourceVersion": set["metadata"]["resourceVersion"]});
            test.try_patch("sts", "db", &patch).is_ok()
        });
    }

    /// How long this takes shapes the schedule, and no check depends on it.
    fn watch(&self, writes: usize) {
        let so_far = || self.operator.iter().map(|operator| operator.proxy().count(Request::is_write)).sum::<usize>();
        let (enough, start) = (so_far() + writes, Instant::now());
        while so_far() < enough && start.elapsed() < Duration::from_millis(700) {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// From rest, since a new set forgets which revision was approved. The host's view of it may still be stale.
    fn remake_set(&mut self, orphan: bool) {
        self.wait_for_end_state();
        let (test, before, from) = (self.test, self.test.get("sts", "db"), self.test.mark());
        let options = json!({"propagationPolicy": if orphan { "Orphan" } else { "Background" }});
        test.try_delete("sts", "db", &options).unwrap_or_else(|error| panic!("{error}"));
        if self.schedule.route != Route::Workload {
            let mut set = self.set();
            set["spec"]["template"] = before["spec"]["template"].clone();
            test.wait_for("the set to be made again", || test.try_create(&set).is_ok());
        }
        test.wait_for("the new set", || !["", before.uid()].contains(&test.now().set("db").uid()));
        self.wait_for_end_state();
        if !orphan {
            self.account.set_deleted.push(from..test.mark());
        }
        if self.schedule.route == Route::Gate {
            test.wait_until_gated("db");
        }
    }

    fn promote(&mut self, now: &Moment) {
        let (group, key) = (now.group("db"), "signal.stateward.dev/batch-release.promote");
        let status = &group["status"]["modules"]["batch-release"];
        let offer = status.items("/offers").iter().find(|offer| offer["signal"] == "promote");
        if let Some(token) =
            offer.map(|offer| offer.text("/token")).filter(|token| group.annotation(key) != Some(token))
        {
            self.account.approved.entry(status.text("/details/revision").into()).or_insert(group.resource_version());
            self.test.patch("sfg", "db", json!({"metadata": {"annotations": {key: token}}}));
        }
    }

    /// Waits for the state that the same moves lead to with no fault, and approves each release on the way.
    pub fn wait_for_end_state(&mut self) {
        let (test, mut lacking) = (self.test, Lacking(None));
        test.wait_for("the end state", || {
            let now = test.now();
            self.promote(&now);
            lacking.0 = self.lack_of_end_state(&now);
            lacking.0.is_none()
        });
    }

    fn lack_of_end_state(&self, now: &Moment) -> Option<&'static str> {
        let (set, group, count) = (now.set("db"), now.group("db"), self.replicas as usize);
        let (size, image) = (self.size(), self.image());
        let told: BTreeMap<_, _> =
            self.servers.received().into_iter().map(|it| (it.pod, it.request.into_body())).collect();
        let is_up_to_date = |pod: &Value| {
            pod.is_ready() && (pod.image(), pod.revision()) == (&image, set.text("/status/updateRevision"))
        };
        let knows_its_peers = |pod: &Value| told.get(pod.name()).is_some_and(|peers| peers.split(',').count() == count);
        let (seen, when_deleted) =
            (&group["status"]["sets"][0], set.text("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted"));
        let conditions = [
            (
                "a ready group",
                group.is_ready() && group["status"]["observedGeneration"] == group["metadata"]["generation"],
            ),
            (
                "a status of this set",
                (seen.text("/uid"), &seen["generation"]) == (set.uid(), &set["metadata"]["generation"]),
            ),
            ("the set's templates", (set.requested(), set.image()) == (&size, &image)),
            ("the retention policy", (when_deleted == "Delete") == self.schedule.set_owns_claims),
            ("a set with no wishes", !set["metadata"]["annotations"].to_string().contains("wanted-")),
            ("the count of pods and claims", (now.pods().count(), now.claims().count()) == (count, count)),
            ("pods that are ready and up to date", now.pods().all(is_up_to_date)),
            ("pods newer than the configuration", now.pods().all(|pod| self.test.added_at(pod) > self.reconfigured_at)),
            ("pods that know their peers", now.pods().all(knows_its_peers)),
            ("claims of the size", now.claims().all(|claim| claim.capacity() == size && !claim.is_terminating())),
        ];
        conditions.into_iter().find(|(_, holds)| !holds).map(|(what, _)| what)
    }

    pub fn account(&self, operator: &Operator) -> Account {
        let deletes =
            operator.actions().into_iter().filter(|it| it.method == "DELETE" && it.is_for("persistentvolumeclaims"));
        let deleted_claims = deletes.map(|request| request.body.text("/preconditions/uid").to_owned()).collect();
        Account { deleted_claims, wrong_deletions: self.deletions.wrong(), ..self.account.clone() }
    }

    /// What the group owns goes with it, and all else stays.
    pub fn tear_down(&self) {
        let (test, claims) = (self.test, self.test.uids("pvc"));
        test.delete("sfg", "db");
        test.wait_gone("sfg", "db");
        if self.schedule.route == Route::Workload {
            test.wait_for("the claims to go", || test.now().claims().count() == 0);
        } else {
            assert_eq!(test.uids("pvc"), claims);
            let meta = test.get("sts", "db")["metadata"].take();
            assert!(!json!([meta["labels"], meta["annotations"]]).to_string().contains("stateward"), "{meta}");
        }
    }
}
