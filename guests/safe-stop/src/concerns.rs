//! What the other modules should know, so that they mend the right pod first and take no sick one for a success.

use stateward_sdk::{Concerns, Phase, Pod, stop::Health};

use crate::{
    asking::Asker,
    memory::{Memory, Patient},
};

/// `wait` is what the present case waits for.
pub fn tell(asker: &mut Asker, memory: &mut Memory, wait: Option<&str>) {
    let (scene, mut concerns) = (asker.scene, Concerns::default());
    concerns.unhealthy.extend(watch_patient(asker, memory));
    if let Some((case, pod)) = memory.case.as_ref().and_then(|case| Some((case, scene.pod(&case.pod)?))) {
        let uid = pod.meta.uid.clone();
        if uid != case.uid {
            concerns.unhealthy.extend(wait.map(|wait| (uid, wait.into())));
        } else if case.is_suspect {
            concerns.unhealthy.insert(uid, format!("{} to be healthy", case.pod));
        } else if case.is_draining && !case.is_called_off {
            concerns.draining.insert(uid);
        }
    }
    asker.plan.extensions.extend(concerns.as_extension());
}

/// Gives the patient's UID, and what it is waited for.
fn watch_patient(asker: &mut Asker, memory: &mut Memory) -> Option<(String, String)> {
    let scene = asker.scene;
    let admit = |pod: &Pod| Patient { pod: pod.meta.name.clone(), uid: pod.meta.uid.clone(), ..Patient::default() };
    let mut patient = memory.patient.take().or_else(|| asker.sick.map(admit))?;
    let pod =
        scene.pod(&patient.pod).filter(|pod| pod.meta.uid == patient.uid && pod.is_ready() && scene.is_active())?;
    // One question at a time is enough.
    let wait = if asker.sick.is_some_and(|sick| sick.meta.uid == patient.uid) {
        format!("{} to be healthy", patient.pod)
    } else {
        match asker.health("patient", &[pod], &mut patient.health) {
            Health::Asking(wait) | Health::Bad(wait) if !patient.health.has_passed() => wait,
            _ => return None,
        }
    };
    if memory.case.is_none() {
        asker.plan.report(Phase::Waiting, format!("waiting for {wait}"));
    }
    Some((memory.patient.insert(patient).uid.clone(), wait))
}
