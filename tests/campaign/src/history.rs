//! Everything that happened to a namespace's groups, sets, pods and claims.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Added,
    Modified,
    Deleted,
}

/// One watch event.
#[derive(Clone, Debug)]
pub struct Event {
    pub change: Change,
    pub object: Arc<Value>,
}

impl Event {
    /// `Pod`, `PersistentVolumeClaim`, `StatefulSet` or `StatefulGroup`.
    pub fn kind(&self) -> &str {
        self.object.text("/kind")
    }
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?} {}", self.object.resource_version(), self.change, summary(&self.object))
    }
}

/// The namespace as it was at one time.
#[derive(Clone, Default)]
pub struct Moment {
    /// By kind and name. A copy shares all that has not changed.
    objects: BTreeMap<String, Arc<BTreeMap<String, Arc<Value>>>>,
}

impl Moment {
    pub fn pods(&self) -> impl Iterator<Item = &Value> {
        self.all("Pod")
    }

    /// The pods named `<set>-<ordinal>`.
    pub fn pods_of<'a>(&'a self, set: &'a str) -> impl Iterator<Item = &'a Value> {
        self.pods().filter(move |pod| pod.name().rsplit_once('-').is_some_and(|(prefix, _)| prefix == set))
    }

    pub fn claims(&self) -> impl Iterator<Item = &Value> {
        self.all("PersistentVolumeClaim")
    }

    pub fn sets(&self) -> impl Iterator<Item = &Value> {
        self.all("StatefulSet")
    }

    /// The pod, or `Null`; likewise `claim`, `set` and `group`.
    pub fn pod(&self, name: &str) -> &Value {
        self.one("Pod", name)
    }

    pub fn claim(&self, name: &str) -> &Value {
        self.one("PersistentVolumeClaim", name)
    }

    pub fn set(&self, name: &str) -> &Value {
        self.one("StatefulSet", name)
    }

    pub fn group(&self, name: &str) -> &Value {
        self.one("StatefulGroup", name)
    }

    pub fn all<'a>(&'a self, kind: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.objects.get(kind).into_iter().flat_map(|objects| objects.values()).map(Arc::as_ref)
    }

    pub fn one(&self, kind: &str, name: &str) -> &Value {
        self.objects.get(kind).and_then(|objects| objects.get(name)).map_or(&Value::Null, Arc::as_ref)
    }

    pub fn advance(&mut self, event: &Event) {
        let objects = Arc::make_mut(self.objects.entry(event.kind().to_owned()).or_default());
        match event.change {
            Change::Deleted => objects.remove(event.object.name()),
            Change::Added | Change::Modified => objects.insert(event.object.name().to_owned(), event.object.clone()),
        };
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut objects = self.objects.values().rev().flat_map(|objects| objects.values());
        objects.try_for_each(|object| writeln!(formatter, "{}", summary(object)))
    }
}

/// Watch events in the order that etcd stored them, across kinds.
#[derive(Clone)]
pub struct History {
    start: Moment,
    events: Vec<Event>,
}

impl History {
    pub fn new(mut events: Vec<Event>) -> Self {
        events.sort_by_key(|event| event.object.resource_version());
        Self { start: Moment::default(), events }
    }

    /// What came after a [`mark`](crate::Scenario::mark). Its moments still hold the objects from before.
    pub fn since(mut self, mark: u64) -> Self {
        let earlier = self.events.partition_point(|event| event.object.resource_version() <= mark);
        self.events.drain(..earlier).for_each(|event| self.start.advance(&event));
        self
    }

    /// The namespace before the first event.
    pub fn start(&self) -> &Moment {
        &self.start
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The names of the objects of a [kind](Event::kind) that had this change, in order.
    pub fn names(&self, kind: &str, change: Change) -> Vec<&str> {
        let matching = self.events.iter().filter(|event| event.kind() == kind && event.change == change);
        matching.map(|event| event.object.name()).collect()
    }

    /// Each event, with the namespace just after it.
    pub fn moments(&self) -> impl Iterator<Item = (&Event, Moment)> {
        self.events.iter().scan(self.start.clone(), |moment, event| {
            moment.advance(event);
            Some((event, moment.clone()))
        })
    }

    /// The highest that `measure` ever was, such as the number of pods starting at once.
    pub fn peak(&self, measure: impl Fn(&Moment) -> usize) -> usize {
        self.moments().map(|(_, moment)| measure(&moment)).fold(measure(&self.start), usize::max)
    }

    /// Asserts that `set` always had so many pods that had become ready and were not being stopped. A database's probe
    /// also fails during an election and on a busy machine, so a pod that turns unready by itself still counts.
    #[track_caller]
    pub fn assert_members_stay(&self, set: &str, least: usize) {
        let ready = |moment: &Moment| -> Vec<String> {
            moment.pods_of(set).filter(|pod| pod.is_ready()).map(|pod| pod.uid().into()).collect()
        };
        let mut members: BTreeSet<String> = ready(&self.start).into_iter().collect();
        self.assert_always(&format!("{least} members stay"), |moment| {
            members.extend(ready(moment));
            moment.pods_of(set).filter(|pod| members.contains(pod.uid()) && !pod.is_terminating()).count() >= least
        });
    }

    /// Asserts that `invariant` held after every event.
    #[track_caller]
    pub fn assert_always(&self, what: &str, mut invariant: impl FnMut(&Moment) -> bool) {
        for (event, moment) in self.moments() {
            assert!(invariant(&moment), "\"{what}\" stopped holding at\n{event}\nwhich left\n{moment}");
        }
    }
}

/// One line on a pod, claim, set or group.
fn summary(object: &Value) -> String {
    let (spec, status) = (&object["spec"], &object["status"]);
    let state = match object.text("/kind") {
        "Pod" => {
            let ready = if object.has_condition("Ready") { "ready" } else { "not ready" };
            format!("{} {} {ready}", object.image(), object.revision())
        }
        "PersistentVolumeClaim" => {
            let resize = object.text("/status/allocatedResourceStatuses/storage");
            format!("{} asks {} has {} {resize}", object.text("/status/phase"), object.requested(), object.capacity())
        }
        "StatefulSet" => format!(
            "{} {} replicas {}{} ready {} partition {} revision {} -> {}",
            object.image(),
            object.requested(),
            spec["replicas"],
            object.annotation("stateward.dev/wanted-replicas").map(|it| format!(" of {it}")).unwrap_or_default(),
            status["readyReplicas"],
            spec["updateStrategy"]["rollingUpdate"]["partition"],
            object.text("/status/currentRevision"),
            object.text("/status/updateRevision"),
        ),
        "PersistentVolume" => {
            let (policy, claim) =
                (object.text("/spec/persistentVolumeReclaimPolicy"), object.text("/spec/claimRef/name"));
            format!("{} {policy} for {claim}", object.text("/status/phase"))
        }
        _ => {
            let modules = status["modules"].as_object().into_iter().flatten();
            let modules = modules.filter(|(_, it)| it["phase"] != "Settled");
            let phases = modules.map(|(name, it)| format!("{name} {}: {}", it.text("/phase"), it.text("/message")));
            phases.collect::<Vec<_>>().join("; ")
        }
    };
    let terminating = if object.is_terminating() { " (terminating)" } else { "" };
    format!("{} {}{terminating}: {}", object.text("/kind"), object.name(), state.trim_end())
}
