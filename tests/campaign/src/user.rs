//! The person whose database it is.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

use crate::observer::{self, Account, REFUSED_REPLICAS};
use crate::wishes::Wishes;
use crate::{Moment, Move, Object, Reshape, Route, Schedule, Stage, Trait, text_of};

const SET: &str = "StatefulSet";
const GROUP: &str = "StatefulGroup";

pub(crate) struct User<'a> {
    stage: &'a dyn Stage,
    schedule: &'a Schedule,
    wishes: Wishes<'a>,
    account: Account,
    /// The point in the history before the configuration last changed.
    reconfigured_at: u64,
    /// The image that all pods had when the group was last at rest.
    image_at_rest: u32,
    /// What the user has to undo or mend before the group can come to rest.
    unfinished: BTreeSet<Unfinished>,
    has_autoscaled: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unfinished {
    Pause,
    Outage(u32),
    Abort,
}

fn accepted(answer: Result<Value, String>) -> Value {
    answer.unwrap_or_else(|error| panic!("a write is refused, {error}"))
}

/// Whether a new template would reach no pod by itself.
fn is_parked(set: &Value) -> bool {
    let strategy = &set["spec"]["updateStrategy"];
    let is_on_delete = strategy["type"] == "OnDelete" && set.annotation("stateward.dev/own-rolling-update").is_none();
    is_on_delete || strategy["rollingUpdate"]["partition"].as_u64() >= Some(1_000_000)
}

impl<'a> User<'a> {
    pub fn install(stage: &'a dyn Stage, schedule: &'a Schedule) -> Self {
        let wishes = Wishes::new(schedule);
        let account = Account { step: wishes.step(), has_voters: schedule.has(Trait::Voters), ..Account::default() };
        let (reconfigured_at, unfinished, has_autoscaled) = Default::default();
        let mut user =
            Self { stage, schedule, wishes, account, reconfigured_at, image_at_rest: 1, unfinished, has_autoscaled };
        stage.witness().deletions.want(user.wishes.replicas);
        if schedule.route != Route::Workload {
            accepted(stage.create(&user.wishes.config_map()));
            schedule.sets().iter().for_each(|set| drop(accepted(stage.create(&user.wishes.set(set)))));
        }
        if schedule.has(Trait::Budget) {
            accepted(stage.create(&Wishes::budget()));
        }
        stage.start_hosts();
        user.create_group();
        user.account.approved.extend(stage.now().pods().map(|pod| (pod.revision().into(), 0)));
        user
    }

    fn create_group(&mut self) {
        accepted(self.stage.create(&self.wishes.group()));
        self.wait_for_end_state();
        self.wait_until_gated();
    }

    fn wait_until_gated(&self) {
        let gated = self.schedule.sets().iter().filter(|_| self.schedule.route == Route::Gate);
        gated.for_each(|set| self.stage.wait_until_gated(set));
    }

    pub fn make(&mut self, next: Move) {
        // Each of these can call off the move of a pod that is down, which then has to stop again.
        let interrupts = matches!(
            next,
            Move::Scale(_) | Move::Autoscale(_) | Move::Grow | Move::Pause | Move::Detach | Move::KillPod(_)
        );
        if interrupts && self.schedule.moves.contains(&Move::MoveVolumes) {
            self.allow_a_restart();
        }
        match next {
            // A manifest with the present count does not withdraw what `/scale` has asked for.
            Move::Scale(replicas) if !self.has_autoscaled => self.scale(replicas, Self::deploy),
            Move::Scale(replicas) | Move::Autoscale(replicas) => self.scale(replicas, Self::autoscale),
            Move::BeRefused => self.be_refused(),
            Move::Grow => {
                self.wishes.gibibytes += 1;
                self.deploy();
            }
            Move::NewImage => self.new_image(),
            Move::Reconfigure => self.reconfigure(),
            Move::Reshape(change) => self.reshape(change),
            Move::MoveVolumes => {
                self.wishes.is_moved ^= true;
                self.allow_a_restart();
                self.deploy();
            }
            Move::Watch(writes) => self.stage.watch(writes),
            Move::AwaitRecreate => self.wait_for_end_state_or(|now| !now.group("db")["status"]["recreation"].is_null()),
            Move::AwaitCanary => {
                let image = format!("db:{}", self.wishes.image);
                self.wait_for_end_state_or(|now| now.pods_of("db").any(|pod| pod.image() == image && pod.is_ready()));
            }
            Move::AwaitRollout => {
                let image = format!("db:{}", self.wishes.image);
                self.wait_for_end_state_or(|now| now.pods_of("db").filter(|pod| pod.image() == image).count() > 1);
            }
            Move::Rest => self.wait_for_end_state(),
            Move::Pause => {
                self.unfinished.insert(Unfinished::Pause);
                self.edit_group(&json!({"paused": true}));
            }
            Move::Abort => self.abort(),
            Move::Detach => self.detach(),
            Move::LoseStatus => self.lose_status(),
            Move::KillPod(ordinal) => self.kill(&format!("db-{ordinal}")),
            Move::Outage(ordinal) => {
                self.wait_for_end_state();
                let pod = format!("db-{ordinal}");
                self.unfinished.insert(Unfinished::Outage(ordinal));
                self.stage.hold(&pod, true);
                self.stage.wait_for("the outage", &mut || !self.stage.now().pod(&pod).is_ready());
            }
            Move::RemakeSet { orphan } => self.remake_set(orphan),
            Move::RemakeGroup => {
                self.wait_for_end_state();
                self.delete_group();
                self.wishes.may_be_forgotten = true;
                self.create_group();
            }
            Move::RestartApiServer => self.stage.restart_api_server(),
        }
    }

    fn allow_a_restart(&mut self) {
        self.account.causes_to_restart.push(self.stage.mark());
    }

    fn edit_group(&self, spec: &Value) {
        accepted(self.stage.patch(GROUP, "db", &json!({"spec": spec})));
    }

    fn deploy(&mut self) {
        if self.schedule.route != Route::Gate {
            return self.edit_group(&self.wishes.group()["spec"]);
        }
        for set in self.schedule.sets() {
            self.patch_set(set, self.wishes.set(set)["spec"].take(), |_| true);
        }
    }

    /// Tries until it is accepted, as a pipeline would while the gate is down or the set is being recreated.
    fn patch_set(&mut self, name: &str, spec: Value, is_fit: impl Fn(&Value) -> bool) {
        let (stage, mut patch) = (self.stage, json!({}));
        patch["spec"] = spec;
        stage.wait_for("the set to take a write", &mut || {
            let set = stage.get(SET, name);
            if set.is_null() || set.is_terminating() {
                return false;
            } else if !is_fit(&set) {
                self.clear_the_way();
                self.promote(&stage.now());
                return false;
            }
            patch["metadata"] = json!({"resourceVersion": set["metadata"]["resourceVersion"]});
            stage.patch(SET, name, &patch).is_ok()
        });
    }

    fn scale(&mut self, replicas: u32, write: fn(&mut Self)) {
        let deletions = &self.stage.witness().deletions;
        // While the write is on its way, the host may act on either count.
        deletions.want(replicas.min(self.wishes.replicas));
        self.wishes.replicas = replicas;
        write(self);
        deletions.want(replicas);
    }

    /// A write to `/scale` gets past a gate that is down. The wish on the set may then be out of date, so it is deployed.
    fn autoscale(&mut self) {
        let (stage, replicas, mut answer) = (self.stage, self.wishes.replicas, Value::Null);
        self.has_autoscaled = true;
        stage.wait_for("the set to take a count", &mut || {
            // A write of the present count leaves no trace, so it has to be made again once the gate is up.
            let before = stage.get(SET, "db");
            let managers = before.items("/metadata/managedFields").iter().map(|entry| entry.text("/manager"));
            let requests = managers.filter_map(|name| Some(name.strip_prefix("stateward-scale/")?.split_once('/')?.0));
            let wishes = requests.chain(before.annotation("stateward.dev/wanted-replicas"));
            let mut counts = wishes.filter_map(|count| count.parse::<u32>().ok());
            let withdraws = before["spec"]["replicas"] == replicas && counts.any(|count| count != replicas);
            let written = stage.patch(SET, "db/scale", &json!({"spec": {"replicas": replicas}}));
            written.map(|it| answer = it).is_ok() && !withdraws
        });
        if answer["spec"]["replicas"] == replicas {
            self.account.unpaced.insert(answer.resource_version());
            self.deploy();
        }
    }

    fn be_refused(&self) {
        let outdated = json!({"metadata": {"resourceVersion": "1"}, "spec": {"replicas": REFUSED_REPLICAS}});
        let invalid = json!({"spec": {"replicas": REFUSED_REPLICAS, "minReadySeconds": -1}});
        let mislabelled = json!({"metadata": {"labels": {"a": "?"}}, "spec": {"replicas": REFUSED_REPLICAS}});
        for (name, patch) in [("db/scale", &outdated), ("db/scale", &mislabelled), ("db", &outdated), ("db", &invalid)]
        {
            assert!(self.stage.patch(SET, name, patch).is_err(), "a bad write is accepted, {patch}");
        }
    }

    fn new_image(&mut self) {
        self.wishes.image += 1;
        self.deploy();
        for set in self.schedule.sets().iter().filter(|_| self.schedule.route == Route::Settings) {
            // With no gate, a template that comes in the middle of a batch is known to slip through.
            self.patch_set(set, json!({"template": self.wishes.set(set)["spec"]["template"]}), is_parked);
        }
        self.unfinished.remove(&Unfinished::Abort);
    }

    fn reconfigure(&mut self) {
        let stage = self.stage;
        // reconfigure takes a configuration that it sees for the first time to be the pods'.
        let is_known = || !stage.get(GROUP, "db")["status"]["modules"]["reconfigure"]["memory"].is_null();
        if !is_known() {
            self.clear_the_way();
            stage.wait_for("reconfigure to know the configuration", &mut || is_known());
        }
        (self.wishes.setting, self.reconfigured_at) = (self.wishes.setting + 1, self.stage.mark());
        self.allow_a_restart();
        if self.schedule.route == Route::Workload {
            return self.deploy();
        }
        accepted(self.stage.patch("ConfigMap", "db-config", &self.wishes.config_map()));
    }

    fn reshape(&mut self, change: Reshape) {
        match change {
            Reshape::ClaimLabels => self.wishes.label += 1,
            Reshape::PodManagement => self.wishes.is_parallel ^= true,
            Reshape::ServiceName => self.wishes.service += 1,
            Reshape::SecondClaim => self.wishes.has_second_claim = true,
        }
        if matches!(change, Reshape::ServiceName | Reshape::SecondClaim) {
            self.allow_a_restart();
        }
        self.deploy();
    }

    /// The user means to get rid of the image, so only a release that has brought one is aborted.
    fn abort(&mut self) {
        let (group, images) = (self.stage.get(GROUP, "db"), self.image_at_rest..=self.wishes.image);
        // reshape would hold the fix back with such a change, and tells its user to deploy the fix alone.
        let is_in_the_way = |it: &Move| matches!(it, Move::Reshape(Reshape::ServiceName | Reshape::SecondClaim));
        let may_abort = self.wishes.image > self.image_at_rest && !self.schedule.moves.iter().any(is_in_the_way);
        if may_abort && self.signal(&group, "batch-release", "abort") {
            self.account.aborted.extend(images);
            self.allow_a_restart();
            self.unfinished.insert(Unfinished::Abort);
        }
    }

    /// The command refuses an unfinished release, and may leave the group paused either way.
    fn detach(&mut self) {
        self.unfinished.insert(Unfinished::Pause);
        let stage = self.stage;
        if stage.detach() {
            self.assert_nothing_is_held();
        }
        self.finish_a_reshape();
        // A change of configuration that had not reached the pods is no longer anyone's to finish.
        (self.reconfigured_at, self.wishes.may_be_forgotten) = (0, true);
        self.clear_the_way();
        let is_held = |set: Value| is_parked(&set) || set.annotation("stateward.dev/own-partition").is_some();
        stage.wait_for("the group to take hold again", &mut || {
            self.schedule.sets().iter().all(|set| is_held(stage.get(SET, set)))
        });
        self.wait_until_gated();
        self.deploy();
    }

    /// reshape's page says to delete the pods that a detach leaves in the old shape.
    fn finish_a_reshape(&mut self) {
        let now = self.stage.now();
        let is_left = |pod: &&Value| {
            let set = now.set(pod.stem());
            pod.text("/spec/subdomain") != set.text("/spec/serviceName")
                || pod.claim_names().len() < set.items("/spec/volumeClaimTemplates").len()
        };
        now.pods().filter(|pod| !now.set(pod.stem()).is_null()).filter(is_left).for_each(|pod| self.kill(pod.name()));
    }

    /// A pod or a claim that has been deleted may take a moment to go.
    fn assert_nothing_is_held(&self) {
        let (stage, mut left) = (self.stage, None);
        let waited = catch_unwind(AssertUnwindSafe(|| {
            stage.wait_for("the holds to go", &mut || {
                left = observer::hold_left(&stage.now(), self.schedule);
                left.is_none()
            });
        }));
        assert!(waited.is_ok(), "a hold is left behind, {left:?}");
    }

    /// A backup is not taken in the middle of a stop or a recreate here, because only the status has those.
    fn lose_status(&mut self) {
        let stage = self.stage;
        self.clear_the_way();
        stage.wait_for("a moment to lose the status", &mut || {
            let group = stage.get(GROUP, "db");
            let is_quiet = ["turn", "stopped", "recreation"].iter().all(|field| group["status"][field].is_null());
            let patch = json!({"metadata": {"resourceVersion": group["metadata"]["resourceVersion"]}, "status": null});
            if !is_quiet {
                self.promote(&stage.now());
            }
            is_quiet && stage.patch(GROUP, "db/status", &patch).is_ok()
        });
        (self.reconfigured_at, self.wishes.may_be_forgotten) = (0, true);
    }

    fn kill(&mut self, name: &str) {
        let pod = self.stage.get("Pod", name);
        if !pod.is_null() && !pod.is_terminating() {
            self.account.killed.insert(pod.uid().into());
            // If the pod has just been replaced, there is none to kill.
            self.stage.delete("Pod", name, &json!({"preconditions": {"uid": pod.uid()}})).ok();
        }
    }

    /// From rest, since a new set forgets which revision was approved. The host's view of it may still be stale.
    fn remake_set(&mut self, orphan: bool) {
        self.wait_for_end_state();
        let (stage, before, from) = (self.stage, self.stage.get(SET, "db"), self.stage.mark());
        let options = json!({"propagationPolicy": if orphan { "Orphan" } else { "Background" }});
        accepted(stage.delete(SET, "db", &options));
        if self.schedule.route != Route::Workload {
            let mut set = self.wishes.set("db");
            set["spec"]["template"] = before["spec"]["template"].clone();
            stage.wait_for("the set to be made again", &mut || stage.create(&set).is_ok());
        }
        stage.wait_for("the new set", &mut || !["", before.uid()].contains(&stage.now().set("db").uid()));
        if !orphan {
            self.account.set_deleted.push(from..u64::MAX);
        }
        self.wait_for_end_state();
        self.account.set_deleted.iter_mut().for_each(|it| it.end = it.end.min(stage.mark()));
        if !orphan {
            // workload makes the set without reconfigure's stamp, so its only revision may be a new one.
            self.account.approved.entry(stage.now().pod("db-0").revision().into()).or_insert(from);
        }
        self.wait_until_gated();
    }

    /// Says whether the signal is on offer, and was not sent before.
    fn signal(&self, group: &Value, module: &str, signal: &str) -> bool {
        let offers = group["status"]["modules"][module].items("/offers");
        let Some(offer) = offers.iter().find(|offer| offer["signal"] == signal) else { return false };
        let (key, token) = (format!("signal.stateward.dev/{module}.{signal}"), offer.text("/token"));
        let is_new = group.annotation(&key) != Some(token);
        if is_new {
            accepted(self.stage.patch(GROUP, "db", &json!({"metadata": {"annotations": {key: token}}})));
        }
        is_new
    }

    /// Approves whatever waits for that, but for an image that the user has aborted.
    fn promote(&mut self, now: &Moment) {
        let group = now.group("db");
        if self.unfinished.contains(&Unfinished::Abort) {
            // The first one may have been for a release that was already superseded.
            self.signal(group, "batch-release", "abort");
        } else if self.signal(group, "batch-release", "promote") {
            let revision = group.text("/status/modules/batch-release/details/revision");
            self.account.approved.entry(revision.into()).or_insert(group.resource_version());
        }
        for module in ["reshape", "upscale-limiter", "volume-mover"] {
            self.signal(group, module, "promote");
        }
        self.signal(group, "volume-mover", "move");
    }

    /// Ends a pause and an outage.
    fn clear_the_way(&mut self) {
        for unfinished in self.unfinished.clone() {
            match unfinished {
                Unfinished::Pause => self.edit_group(&json!({"paused": null})),
                Unfinished::Outage(ordinal) => self.stage.hold(&format!("db-{ordinal}"), false),
                Unfinished::Abort => continue,
            }
            self.unfinished.remove(&unfinished);
        }
    }

    /// Waits for the state that the same moves lead to with no fault, and approves each change on the way.
    pub fn wait_for_end_state(&mut self) {
        self.wait_for_end_state_or(|_| false);
    }

    fn wait_for_end_state_or(&mut self, is_enough: impl Fn(&Moment) -> bool) {
        self.clear_the_way();
        if self.unfinished.contains(&Unfinished::Abort) {
            self.new_image();
        }
        let (stage, mut lacking) = (self.stage, None);
        let waited = catch_unwind(AssertUnwindSafe(|| {
            stage.wait_for("the end state", &mut || {
                let now = stage.now();
                self.promote(&now);
                lacking = self.lack_of_end_state(&now);
                lacking.is_none() || is_enough(&now)
            });
        }));
        if let Err(panic) = waited {
            panic!("the end state lacks {}, {}", lacking.unwrap_or_default(), text_of(&*panic));
        } else if lacking.is_none() {
            self.image_at_rest = self.wishes.image;
        }
    }

    fn lack_of_end_state(&self, now: &Moment) -> Option<&'static str> {
        let database = &self.stage.witness().database;
        self.wishes.unmet(now, database).or_else(|| {
            if now.pods_of("db").any(|pod| self.stage.added_at(pod) <= self.reconfigured_at) {
                return Some("pods newer than the configuration");
            }
            let is_drained = now.pods().any(|pod| database.is_drained(pod.name()));
            (is_drained && !self.wishes.may_be_forgotten).then_some("pods that are told to resume")
        })
    }

    pub fn account(&self) -> Account {
        let witness = self.stage.witness();
        let cleared = self.schedule.has(Trait::Leaders).then(|| witness.database.cleared());
        Account { unwanted_claims: witness.deletions.of_unwanted_claims(), cleared, ..self.account.clone() }
    }

    fn delete_group(&self) {
        accepted(self.stage.delete(GROUP, "db", &Value::Null));
        self.stage.wait_for("the group to go", &mut || self.stage.get(GROUP, "db").is_null());
    }

    /// What the group owns goes with it, and all else stays.
    pub fn tear_down(&self) {
        let stage = self.stage;
        let claims = |now: &Moment| now.claims().map(|claim| claim.uid().to_owned()).collect::<Vec<_>>();
        let before = claims(&stage.now());
        self.delete_group();
        if self.schedule.route == Route::Workload {
            return stage.wait_for("the claims to go", &mut || stage.now().claims().count() == 0);
        }
        self.assert_nothing_is_held();
        assert!(claims(stage.history().since(u64::MAX).start()) == before, "a claim is lost, with the group");
    }
}
