//! Applying what differs, in the order in which pods need it: ConfigMaps, Services, sets.

use stateward_sdk::{
    Action, Ending, Kind, Phase, Plan, Scene, Set, Value, holds, json, listed, manifest::stands_in, names,
};

use crate::{
    count,
    discovery::{self, Bootstrap},
    drift,
    manifests::{self, field},
    owned::{CONFIG_MAP, Difference, Live, SERVICE, Wanted, check_adoption, marks_the_quorum},
    placeholders::Values,
    settings::{SetSettings, Settings, config_map_name},
};

pub fn plan(scene: &Scene, settings: &Settings, bootstrap: &mut Bootstrap) -> Result<Plan, String> {
    let in_order = scene.group.stateful_sets.iter().filter_map(|name| Some((name.as_str(), settings.sets.get(name)?)));
    let sets: Vec<(&str, &SetSettings)> = in_order.collect();
    let mut plan = Plan::default();
    config_maps(&mut plan, scene, &sets, &discovery::values(scene, settings, bootstrap))?;
    services(&mut plan, scene, &sets)?;
    for (name, own) in &sets {
        stateful_set(&mut plan, scene, name, own)?;
    }
    report_readiness(&mut plan, sets.iter().filter_map(|(name, _)| scene.set(name)));
    report_refusal(&mut plan, scene);
    Ok(plan)
}

fn config_maps(plan: &mut Plan, scene: &Scene, sets: &[(&str, &SetSettings)], values: &Values) -> Result<(), String> {
    let live = Live::all(scene, CONFIG_MAP)?;
    for (set, own) in sets.iter().filter(|(_, own)| !own.config.is_empty()) {
        let name = config_map_name(set);
        let wanted = Wanted::new(Kind::core(CONFIG_MAP), &name, manifests::config_map(own, values)?, &scene.group);
        if let Some(difference) = compare(plan, scene, &wanted, live.iter().find(|live| live.meta.name == name))? {
            plan.act(wanted.apply(difference));
        }
    }
    Ok(())
}

fn services(plan: &mut Plan, scene: &Scene, sets: &[(&str, &SetSettings)]) -> Result<(), String> {
    let (live, mut done) = (Live::all(scene, SERVICE)?, Vec::new());
    for (set, own) in sets {
        let name = own.service_name(set);
        let sharing = sets.iter().filter(|(set, own)| own.service_name(set) == name).map(|(_, own)| *own);
        let wanted = Wanted::new(Kind::core(SERVICE), name, manifests::service(name, sharing), &scene.group);
        let live = live.iter().find(|live| live.meta.name == name);
        let is_anothers = live.is_some_and(|live| check_adoption(&wanted.kind, &live.meta, &scene.group).is_err());
        // An existing Service that the settings name is the user's own, so it is left alone.
        if done.contains(&name) || (is_anothers && own.own_service_name().is_some()) {
            continue;
        }
        done.push(name);
        if let Some(difference) = compare(plan, scene, &wanted, live)? {
            plan.act(wanted.apply(difference));
        }
    }
    Ok(())
}

fn stateful_set(plan: &mut Plan, scene: &Scene, name: &str, own: &SetSettings) -> Result<(), String> {
    let (group, set) = (&scene.group, scene.set(name));
    let is_voter = group.voters.iter().any(|voter| voter == name);
    let is_parallel = set.map_or(is_voter, Set::is_parallel);
    let mut wanted = Wanted::new(group.set_kind.clone(), name, manifests::set(name, own, is_parallel), group);
    let live = set.map(|set| Live { meta: set.meta.clone(), body: drift::as_asked(set, group, &wanted.body) });
    let marks = marks_the_quorum(group);
    let Some(difference) = compare(plan, scene, &wanted, live.as_ref())? else {
        plan.actions
            .extend(set.filter(|set| marks && !set.meta.is_terminating()).and_then(|set| scene.mark_quorum(set)));
        return Ok(());
    };
    if let Some(set) =
        set.filter(|set| !set.is_on_delete() && wanted.body["spec"]["updateStrategy"]["type"] == "OnDelete")
    {
        // Kubernetes defaults this block and then forbids it under OnDelete, and an apply removes only its own fields.
        let patch = json!({"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}}});
        plan.act(Action::patch(set, &patch, "the settings ask for OnDelete"));
        return Ok(());
    }
    if let Some(mark) = scene.quorum_mark(name).filter(|_| marks) {
        *field(&mut wanted.body, &["metadata", "annotations", names::QUORUM_FORMED]) = mark.into();
    }
    // An apply that leaves the count out would reset it to 1.
    if own.replicas().is_none() {
        let replicas = set.map_or_else(|| count::of_new_set(scene, name, own), |set| count::of_live_set(set, group));
        *field(&mut wanted.body, &["spec", "replicas"]) = replicas.into();
    }
    let disrupts = set.zip(live).is_some_and(|(set, live)| {
        keep_stamps(&mut wanted.body, &live.body);
        let is_held = group.asked(set).iter().any(|asked| asked.field == holds::PARTITION);
        let rolls = !set.is_on_delete() && set.partition() < set.replicas() && !is_held;
        rolls && !stands_in(&wanted.body["spec"]["template"], &live.body["spec"]["template"])
    });
    plan.act(Action { disrupts, ..wanted.apply(difference) });
    Ok(())
}

/// How the object differs, if it does and can be applied now.
fn compare(plan: &mut Plan, scene: &Scene, wanted: &Wanted, live: Option<&Live>) -> Result<Option<Difference>, String> {
    let subject = format!("{} {}", wanted.kind.name, wanted.name);
    if let Some(live) = live {
        check_adoption(&wanted.kind, &live.meta, &scene.group)?;
        if live.meta.is_terminating() {
            plan.report(Phase::Progressing, format!("waiting for {subject} to go, to make it again"));
            return Ok(None);
        }
    }
    let difference = wanted.difference(live, &scene.group);
    // Drift is not reported as progress. Another module may undo the repair at the gate, and this one would never
    // settle.
    if difference.is_some_and(|difference| difference != Difference::Drifted) {
        plan.report(Phase::Progressing, format!("applying {subject}"));
    }
    Ok(difference)
}

/// Losing the annotation with which another module restarted the pods would restart them again.
fn keep_stamps(wanted: &mut Value, live: &Value) {
    let annotations = live.pointer("/spec/template/metadata/annotations").and_then(Value::as_object);
    for (key, value) in annotations.into_iter().flatten().filter(|(key, _)| key.starts_with(names::PREFIX)) {
        *field(wanted, &["spec", "template", "metadata", "annotations", key]) = value.clone();
    }
}

fn report_readiness<'a>(plan: &mut Plan, sets: impl Iterator<Item = &'a Set>) {
    let (mut total, mut unready) = (0, Vec::new());
    for set in sets {
        total += set.ordinals().len();
        unready.extend(set.unready_ordinals().map(|ordinal| set.pod_name(ordinal)));
    }
    let ready = total - unready.len();
    plan.progress(ready, total, "pods");
    if unready.is_empty() {
        plan.report(Phase::Settled, format!("{ready} of {total} pods are ready"));
    } else {
        plan.report(Phase::Progressing, format!("{ready} of {total} pods are ready; waiting for {}", listed(&unready)));
    }
}

fn report_refusal(plan: &mut Plan, scene: &Scene) {
    let refusal = plan.actions.iter().find_map(|action| {
        let Ending::Failed(answer) = scene.ending(&action.id)? else { return None };
        let hint = if answer.contains("updates to statefulset spec") {
            "; to grow claims, add the module storage-scaler, and for other fields reshape or volume-mover"
        } else {
            ""
        };
        Some(format!("cannot apply {} {}: {answer}{hint}", action.kind.name, action.name))
    });
    if let Some(refusal) = refusal {
        plan.report(Phase::Failed, refusal);
    }
}
