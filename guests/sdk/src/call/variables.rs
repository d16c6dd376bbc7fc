//! What `${name}` stands for.

use crate::{Scene, Set, view::Target};

const OF_A_POD: [&str; 5] = ["pod", "ordinal", "set", "service", "namespace"];

/// The values for one call.
#[derive(Clone, Debug)]
pub struct Variables {
    values: Vec<(&'static str, String)>,
    pub(super) peers: Vec<Variables>,
}

/// The sets whose live pods are `${peers}`: the voters, or without voters every set.
fn peer_sets(scene: &Scene) -> impl Iterator<Item = &Set> {
    scene.sets.iter().filter(|set| scene.group.voters.is_empty() || scene.is_voter(set))
}

impl Variables {
    /// `pod`, `ordinal`, `set`, `service`, `namespace` and `peers`, for the pod that the call is about. That pod need
    /// not exist, nor be the one that is called.
    pub fn of(scene: &Scene, set: &Set, ordinal: u32) -> Self {
        let peers = peer_sets(scene).flat_map(|set| set.ordinals().map(|ordinal| Self::of_pod(scene, set, ordinal)));
        Self { peers: peers.collect(), ..Self::of_pod(scene, set, ordinal) }
    }

    fn of_pod(scene: &Scene, set: &Set, ordinal: u32) -> Self {
        let (service, namespace) = (set.spec.service_name.clone(), scene.group.namespace.clone());
        let values = [set.pod_name(ordinal), ordinal.to_string(), set.name().into(), service, namespace];
        Self { values: OF_A_POD.into_iter().zip(values).collect(), peers: Vec::new() }
    }

    /// Adds a variable of the module's own.
    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.values.push((name, value.into()));
        self
    }

    /// Stand-ins with which a call can be checked before there is a pod.
    pub(super) fn sample(extra: &[&'static str]) -> Self {
        let pod = Self { values: OF_A_POD.map(|name| (name, "0".into())).into(), peers: Vec::new() };
        extra.iter().fold(Self { peers: vec![pod.clone()], ..pod }, |sample, name| sample.with(name, "0"))
    }

    pub(super) fn get(&self, wanted: &str) -> Result<&str, String> {
        let found = self.values.iter().rfind(|(name, _)| *name == wanted);
        found.map(|(_, value)| value.as_str()).ok_or_else(|| {
            let known = self.values.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
            format!("there is no variable \"{}\"; use {known}, peers, secret:NAME/KEY or reply:JSONPATH, or write $${{ for a literal ${{", wanted.escape_default())
        })
    }
}
