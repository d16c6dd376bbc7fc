//! A fixture with a small model of the StatefulSet controller and the kubelet around it.
//!
//! A template's revision is `<set>-<annotations><image>`, and pods of the image `x` never become ready.

use stateward_sdk::{
    Ending, Phase, Plan, Pod, Scene, Set, Value, Verb, Verdict,
    contract::Reply,
    fixture::{Fixture, group},
    json,
    names::{KEPT_REVISION, POD, SET},
};

use crate::BatchRelease;

pub const CANARY: &str = "steps: [{replicas: 1, pause: manual}, {replicas: 50%, pause: manual}]";

pub struct World {
    pub fixture: Fixture,
    pub settings: String,
    /// The latest plan.
    pub plan: Plan,
    /// The reasons of all events so far.
    pub events: Vec<String>,
    /// Pods in the order that they were stopped.
    pub stopped: Vec<String>,
    /// Pods that do not become ready on these revisions.
    pub failing: Vec<(&'static str, &'static str)>,
    /// Pods that fail the `healthy` call on these revisions.
    pub sick: Vec<(&'static str, &'static str)>,
    /// The pods that were called, in order.
    pub called: Vec<String>,
    /// Whether the gate keeps `currentRevision` where the set's annotation asks for that.
    pub keeps_revision: bool,
}

/// One set `db` on image `a`, whose partition is held above all its pods.
pub fn world(replicas: u32, settings: &str) -> World {
    World::of(group().set("db", replicas), settings)
}

pub fn with_spec(replicas: u32, spec: &Value, settings: &str) -> World {
    World::of(group().set("db", replicas).edit(SET, "db", json!({"spec": spec})), settings)
}

pub fn on_delete() -> Value {
    json!({"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}})
}

pub fn parallel() -> Value {
    json!({"podManagementPolicy": "Parallel"})
}

impl World {
    pub fn of(fixture: Fixture, settings: &str) -> Self {
        let mut world = Self::unattended(fixture, settings);
        world.settle();
        world
    }

    /// Before the module's first plan.
    pub fn unattended(mut fixture: Fixture, settings: &str) -> Self {
        for set in fixture.objects.iter_mut().filter(|object| object["kind"] == SET) {
            set["spec"]["template"]["spec"]["containers"][0]["image"] = "a".into();
        }
        let (plan, events, stopped, failing, sick, called) = Default::default();
        let settings = settings.into();
        Self { fixture, settings, plan, events, stopped, failing, sick, called, keeps_revision: true }
    }

    pub fn change(&mut self, change: impl FnOnce(Fixture) -> Fixture) -> &mut Self {
        self.fixture = change(std::mem::replace(&mut self.fixture, group()));
        self
    }

    pub fn set(&self, name: &str) -> Set {
        let snapshot = self.fixture.snapshot::<BatchRelease>("").unwrap();
        Scene::decode(snapshot).unwrap().set(name).unwrap().clone()
    }

    pub fn partition(&self) -> u32 {
        self.fixture.view("db").partition()
    }

    /// Each live pod's image, in capitals if it is ready, and `-` for a missing pod.
    pub fn pods(&self, set: &str) -> String {
        let set = self.set(set);
        let letter = |pod: &Pod| {
            let image = pod.revision().unwrap().chars().last().unwrap();
            if pod.is_ready() { image.to_ascii_uppercase() } else { image }
        };
        set.ordinals().map(|ordinal| set.pod(ordinal).map_or('-', letter)).collect()
    }

    /// Changes a set's spec with no gate in the way.
    pub fn write(&mut self, set: &str, spec: &Value) -> &mut Self {
        let generation = self.fixture.view(set).meta.generation + 1;
        self.change(|it| it.edit(SET, set, json!({"metadata": {"generation": generation}, "spec": spec})))
    }

    /// Changes a set through the gate.
    pub fn admit(&mut self, manager: &str, set: &str, patch: Value) -> Verdict {
        let proposed = self.fixture.clone().edit(SET, set, patch).object(SET, set).clone();
        let (verdict, mut stored) = self.fixture.admit::<BatchRelease>(&self.settings, manager, proposed);
        if stored["spec"] != self.fixture.object(SET, set)["spec"] {
            stored["metadata"]["generation"] = json!(self.fixture.view(set).meta.generation + 1);
        }
        self.change(|it| it.with(stored));
        verdict
    }

    pub fn deploy(&mut self, set: &str, image: &str) -> &mut Self {
        self.write(set, &template(image))
    }

    /// Scales `db` through the gate.
    pub fn scale(&mut self, replicas: u32) -> &mut Self {
        self.admit("kubectl", "db", json!({"spec": {"replicas": replicas}}));
        self.settle()
    }

    /// Changes the template of `db` through the gate, with this merge patch.
    pub fn edit_template(&mut self, patch: &Value) -> &mut Self {
        self.admit("helm", "db", json!({"spec": {"template": patch}}));
        self.settle()
    }

    pub fn pause(&mut self, paused: bool) -> &mut Self {
        self.change(|it| it.edit(stateward_sdk::names::GROUP, "db", json!({"spec": {"paused": paused}})))
    }

    /// Runs everything until this many pods have been stopped.
    pub fn until_stopped(&mut self, pods: usize) -> &mut Self {
        for _ in 0..100 {
            self.controller("db");
            if self.stopped.len() >= pods || self.pass().stopped.len() >= pods {
                return self;
            }
            while self.kubelet(0) {}
        }
        panic!("only {:?} have stopped: {}", self.stopped, self.plan.message);
    }

    pub fn release(&mut self, image: &str) -> &mut Self {
        self.deploy("db", image).settle()
    }

    pub fn signal(&mut self, name: &str) -> &mut Self {
        let plan = self.plan.clone();
        self.change(|it| it.signal(&plan, name))
    }

    pub fn promote(&mut self) -> &mut Self {
        self.signal("promote").settle()
    }

    pub fn after(&mut self, duration: &str) -> &mut Self {
        self.change(|it| it.after(duration)).settle()
    }

    pub fn offers(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.plan.offers.iter().map(|offer| offer.name.as_str()).collect();
        names.sort_unstable();
        names
    }

    #[track_caller]
    pub fn expect(&mut self, pods: &str, phase: Phase, words: &str) -> &mut Self {
        assert_eq!((self.pods("db").as_str(), self.plan.phase), (pods, phase), "{}", self.plan.message);
        assert!(self.plan.message.contains(words), "{}", self.plan.message);
        self
    }

    pub fn has_event(&self, reason: &str) -> bool {
        self.events.iter().any(|event| event == reason)
    }

    /// One plan, carried out.
    pub fn pass(&mut self) -> &mut Self {
        self.change(|it| it.after("1ms"));
        let plan = self.fixture.plan::<BatchRelease>(&self.settings);
        self.events.extend(plan.events.iter().map(|event| event.reason.clone()));
        let before = self.fixture.clone();
        self.change(|it| it.applied(&plan));
        for action in &plan.actions {
            let name = action.name.as_str();
            if action.operation.verb() == Verb::Call {
                let revision = before.object(POD, name)["metadata"]["labels"]["controller-revision-hash"].clone();
                let failure =
                    self.sick.iter().any(|(pod, on)| *pod == name && revision == *on).then(|| "status 503".into());
                let reply = Reply { failure, answered: true, fields: vec![], extensions: vec![] };
                self.change(|it| it.ended(&action.id, Ending::Replied(reply))).called.push(name.into());
            } else if action.kind.name == POD && before.object(POD, name)["metadata"]["deletionTimestamp"].is_string() {
                assert!(plan.asks_to_confirm(), "{name} is let go, though a pod below it may just have stopped");
            } else if action.kind.name == POD && !self.fixture.has(POD, name) {
                self.change(|it| it.with(before.object(POD, name).clone())).stop(name);
            } else if action.kind.name == SET
                && before.object(SET, name)["spec"] != self.fixture.object(SET, name)["spec"]
            {
                self.write(name, &json!({}));
            }
        }
        self.plan = plan;
        self
    }

    /// Runs everything until nothing changes.
    pub fn settle(&mut self) -> &mut Self {
        for _ in 0..300 {
            let before = (self.fixture.objects.clone(), self.plan.clone());
            for set in self.set_names() {
                self.controller(&set);
            }
            self.pass();
            while self.kubelet(0) {}
            if before.0 == self.fixture.objects
                && self.plan.actions.is_empty()
                && before.1.message == self.plan.message
                && (&before.1.memory, &before.1.offers) == (&self.plan.memory, &self.plan.offers)
            {
                return self;
            }
        }
        panic!("it never comes to rest: {}", self.plan.message);
    }

    pub fn set_names(&self) -> Vec<String> {
        let sets = self.fixture.objects.iter().filter(|object| object["kind"] == SET);
        sets.map(|set| set["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    /// As in a last step, or before the module has seen the pods.
    pub fn unpin(&mut self) -> &mut Self {
        for pod in self.fixture.objects.iter_mut().filter(|object| object["kind"] == POD) {
            pod["metadata"]["finalizers"] = json!([]);
        }
        self
    }

    pub fn stop(&mut self, pod: &str) -> &mut Self {
        self.stopped.push(pod.into());
        self.change(|it| it.terminating(POD, pod))
    }

    /// Ends one pod's shutdown or start, if any is under way.
    pub fn kubelet(&mut self, choice: usize) -> bool {
        let pods = self.fixture.objects.iter().filter(|object| object["kind"] == POD);
        let pods = pods.map(|pod| serde::Deserialize::deserialize(pod).unwrap());
        let can_start = |pod: &Pod| {
            let revision = pod.revision().unwrap();
            !revision.ends_with('x') && !self.failing.contains(&(&pod.meta.name, revision))
        };
        let is_kept = |pod: &Pod| pod.meta.deletion_grace_period_seconds == Some(0) && !pod.meta.finalizers.is_empty();
        let is_busy =
            |pod: &Pod| if pod.meta.is_terminating() { !is_kept(pod) } else { !pod.is_ready() && can_start(pod) };
        let busy: Vec<Pod> = pods.filter(is_busy).collect();
        let Some(pod) = busy.get(choice % busy.len().max(1)) else { return false };
        let name = &pod.meta.name;
        self.change(|it| match (pod.meta.is_terminating(), pod.meta.finalizers.is_empty()) {
            (false, _) => it.ready(name, true),
            (true, true) => it.without_pod(name),
            (true, false) => it.edit(POD, name, json!({"metadata": {"deletionGracePeriodSeconds": 0}})),
        });
        true
    }

    /// One round of the controller, in the order of the real one.
    pub fn controller(&mut self, name: &str) {
        let set = self.set(name);
        let template = &self.fixture.object(SET, name)["spec"]["template"];
        let stamps = template["metadata"]["annotations"].as_object().into_iter().flat_map(|stamps| stamps.values());
        let parts: String =
            stamps.chain([&template["spec"]["containers"][0]["image"]]).filter_map(Value::as_str).collect();
        let update = format!("{name}-{parts}");
        let mut current = set.status.current_revision.clone();
        self.move_pods(&set, &current, &update);
        let is_updated = |pod: &&Pod| pod.revision() == Some(&update) && !pod.meta.is_terminating();
        let (updated, ready) = (set.pods.iter().filter(is_updated), set.pods.iter().filter(|pod| pod.is_ready()));
        let is_kept = self.keeps_revision && set.meta.annotation(KEPT_REVISION) == Some(&current);
        if !is_kept && !set.is_on_delete() && updated.count().min(ready.count()) >= set.replicas() as usize {
            current.clone_from(&update);
        }
        let status =
            json!({"observedGeneration": set.meta.generation, "currentRevision": current, "updateRevision": update});
        self.change(|it| it.edit(SET, name, json!({"status": status})));
    }

    fn move_pods(&mut self, set: &Set, current: &str, update: &str) {
        let is_ordered = set.spec.pod_management_policy != "Parallel";
        let window = set.first_ordinal() + set.partition();
        for ordinal in set.ordinals() {
            if set.pod(ordinal).is_none() {
                let revision = if ordinal < window { current } else { update };
                self.change(|it| it.pod(&set.meta.name, ordinal, revision).ready(&set.pod_name(ordinal), false));
            }
            if is_ordered && !set.pod(ordinal).is_some_and(Pod::is_ready) {
                return;
            }
        }
        for pod in set.pods.iter().rev().filter(|pod| !set.ordinals().contains(&pod.ordinal)) {
            if !pod.meta.is_terminating() {
                self.stop(&pod.meta.name);
            }
            if is_ordered {
                return;
            }
        }
        for ordinal in set.ordinals().rev().filter(|ordinal| *ordinal >= window && !set.is_on_delete()) {
            let Some(pod) = set.pod(ordinal) else { return };
            if pod.revision() != Some(update) && !pod.meta.is_terminating() {
                self.stop(&pod.meta.name);
                return;
            }
            if !pod.is_ready() {
                return;
            }
        }
    }
}

pub fn template(image: &str) -> Value {
    json!({"template": {"spec": {"containers": [{"name": "db", "image": image}]}}})
}
