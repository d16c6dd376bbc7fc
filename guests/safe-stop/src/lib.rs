//! Clears each stop of a ready pod, whichever module asks for it. docs/modules/safe-stop.md has the rules.
//!
//! ```text
//! plan, clear ─▶ cases ─▶ before ─▶ window
//!                  │        └─────▶ asking (the calls)
//!                  └────▶ after ────▲
//! plan ─▶ concerns (what the other modules are told), check (a round that a person asks for)
//! ```

mod after;
mod asking;
mod before;
mod cases;
mod check;
mod concerns;
mod memory;
mod settings;
#[cfg(test)]
mod tests;
mod window;

use stateward_sdk::{
    ClearsStops, Duration, Grant, Group, Holds, Module, Need, Phase, Plan, Scene, Stop, Verb, holds, listed, names,
    view::Target,
};

use crate::{
    asking::{Asker, Wait},
    memory::Memory,
    settings::Settings,
    window::Windows,
};

pub struct SafeStop;

impl Module for SafeStop {
    const NAME: &'static str = "safe-stop";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const SUMMARY: &'static str = env!("CARGO_PKG_DESCRIPTION");
    // A pause calls a stop off, and an abort stops pods even then.
    const PLANS_WHILE_PAUSED: bool = true;

    type Settings = Settings;
    type Memory = Memory;

    fn grants() -> Vec<Grant> {
        vec![
            Grant::new(Verb::Read, names::SET),
            Grant::new(Verb::Read, names::POD),
            Grant::new(Verb::Call, names::POD),
            Grant::new(Verb::Call, names::POD_EXEC),
        ]
    }

    fn holds() -> Option<Holds> {
        Some(Holds::default())
    }

    fn needs(group: &Group, settings: &Settings) -> Result<Vec<Need>, String> {
        settings.check()?;
        Ok(vec![Need::sets(group), Need::pods()])
    }

    fn plan(scene: &Scene, settings: &Settings, memory: &mut Memory) -> Plan {
        let (mut asker, saved) = (Asker::new(scene, settings), memory.clone());
        memory.hear_health(scene);
        let standing = cases::advance(&mut asker, memory);
        concerns::tell(&mut asker, memory, standing.as_ref().err().map(|Wait(_, wait)| wait.as_str()));
        check::answer(&mut asker, memory);
        let mut plan = asker.plan;
        let pod = memory.case.as_ref().map_or("", |case| &case.pod);
        match standing {
            Ok(None) => plan.report(Phase::Settled, "no stop is pending"),
            Ok(Some(pod)) => plan.report(Phase::Progressing, format!("{pod} may stop")),
            Err(Wait(phase, wait)) => {
                plan.report(phase, format!("{pod}: waiting for {wait}"));
                plan.waiting_for(vec![wait]);
            }
        }
        // `clear` goes by the saved memory.
        if *memory != saved && !scene.stops.is_empty() {
            plan.requeue_after(Duration::ZERO);
        }
        if scene.is_active() && settings.drain_timeout() > Duration::ZERO {
            plan.clear_evictions(settings.drain_timeout());
        }
        show_windows(scene, settings, &mut plan);
        warn_of_gaps(scene, &mut plan);
        plan.holding(memory.case.as_ref().is_some_and(|case| case.is_draining))
    }
}

impl ClearsStops for SafeStop {
    fn clear(stop: &Stop, scene: &Scene, settings: &Settings, saved: &Memory) -> Result<(), String> {
        let (mut asker, mut memory) = (Asker::new(scene, settings), saved.clone());
        let cleared = cases::advance(&mut asker, &mut memory).map_err(|Wait(_, wait)| wait)?;
        match cleared {
            Some(pod) if pod != stop.pod && !stop.follows => Err(format!("{pod} to stop and come back")),
            // What the stop leaves to do must not be lost in a crash.
            Some(_) if memory == *saved => Ok(()),
            _ => Err("its answer to be recorded".into()),
        }
    }
}

stateward_sdk::export_module!(SafeStop);
stateward_sdk::export_clearance!(SafeStop);

fn show_windows(scene: &Scene, settings: &Settings, plan: &mut Plan) {
    let (change, note) = match Windows::at(scene.now, &settings.windows) {
        Windows::Open(None) => return,
        Windows::Open(Some(end)) => (end, format!("a window is open until {end}")),
        Windows::Closed(start, opens) => {
            plan.detail("nextWindow", start.to_string());
            (start, format!("the next window opens on {opens}"))
        }
    };
    plan.requeue_at(change, scene.now);
    if plan.phase == Phase::Settled {
        plan.report(Phase::Settled, note);
    }
}

/// The StatefulSet controller stops pods without asking, wherever a template or a partition lets it.
fn warn_of_gaps(scene: &Scene, plan: &mut Plan) {
    if let Some(stop) = scene.stops.iter().find(|stop| stop.follows) {
        let message = format!("{} stops several pods with one write, so only the first of them is checked", stop.by);
        plan.warn("StopsUnchecked", message);
    }
    let covers =
        |field: &str, part: &str| part.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    let is_held =
        scene.group.holds().iter().any(|it| covers(&it.field, holds::PARTITION) || covers(&it.field, "/spec/template"));
    let rolling: Vec<&str> = scene.sets.iter().filter(|set| !set.is_on_delete()).map(Target::name).collect();
    if scene.is_active() && !is_held && !rolling.is_empty() {
        let note = format!(
            "nothing holds the pod template of {}, so a release would get past these checks; add batch-release",
            listed(&rolling)
        );
        plan.warn("ReleasesUnchecked", &note);
        plan.message = format!("{}; {note}", plan.message);
    }
}
