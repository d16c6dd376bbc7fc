//! A module that asks for whatever its settings say, so that tests can put the guard to work.

use schemars::JsonSchema;
use serde::Deserialize;
use stateward_sdk::{
    Action, Grant, Group, Kind, Module, Need, Operation, Plan, Scene, Value, Verb,
    call::{Chain, Variables},
    contract::Call,
    decode, names,
};

pub struct Puppet;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    actions: Vec<Wish>,
    holds: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wish {
    verb: String,
    kind: String,
    name: String,
    #[serde(default)]
    body: Value,
    #[serde(default)]
    disrupts: bool,
}

impl Wish {
    fn kind(&self, group: &Group) -> Kind {
        if self.kind == names::SET { group.set_kind.clone() } else { Kind::core(&self.kind) }
    }

    fn call(&self, scene: &Scene) -> Option<Call> {
        let chain: Chain = decode::from_value(&self.body).ok()?;
        chain.render("body", &Variables::of(scene, scene.sets.first()?, 0)).ok()
    }

    fn action(&self, scene: &Scene) -> Action {
        let size = |(template, size): (&String, &Value)| (template.clone(), size.as_str().unwrap_or("").into());
        let operation = match self.verb.as_str() {
            "apply" => Operation::Apply(self.body.to_string()),
            "call" => Operation::Call(self.call(scene).expect("the test's call")),
            "delete" => Operation::Delete,
            "evict" => Operation::Evict,
            "recreate" => Operation::Recreate(self.body.as_object().into_iter().flatten().map(size).collect()),
            _ => Operation::Patch(self.body.to_string()),
        };
        let action = Action::delete(&(self.kind(&scene.group), self.name.as_str()), "the settings say so");
        Action { operation, disrupts: self.disrupts, ..action }
    }
}

impl Module for Puppet {
    const NAME: &str = "puppet";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const SUMMARY: &str = env!("CARGO_PKG_DESCRIPTION");

    type Settings = Settings;
    type Memory = ();

    fn grants() -> Vec<Grant> {
        let kinds = [names::SET, names::POD, names::CLAIM, "ConfigMap"];
        let mut grants = Vec::from(kinds.map(|kind| Grant::new(Verb::Read, kind)));
        grants.extend(kinds.map(|kind| Grant::new(Verb::Delete, kind)));
        grants.extend([
            Grant::new(Verb::Patch, names::CLAIM).field("/spec/resources").annotation("example.com/*"),
            Grant::new(Verb::Patch, names::SET).field("/spec/replicas").annotation("example.com/*"),
            Grant::new(Verb::Recreate, names::SET),
            Grant::new(Verb::Evict, names::POD),
            Grant::new(Verb::Call, names::POD),
            Grant::new(Verb::Apply, "ConfigMap"),
        ]);
        grants
    }

    fn needs(group: &Group, settings: &Settings) -> Result<Vec<Need>, String> {
        let named = settings.actions.iter().map(|wish| Need::named(wish.kind(group), vec![wish.name.clone()]));
        Ok(named.chain([Need::sets(group)]).collect())
    }

    fn plan(scene: &Scene, settings: &Settings, (): &mut ()) -> Plan {
        let actions = settings.actions.iter().map(|wish| wish.action(scene)).collect();
        Plan { actions, ..Plan::settled("as told").holding(settings.holds) }
    }
}

stateward_sdk::export_module!(Puppet);
