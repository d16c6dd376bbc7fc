//! One release: its steps, pauses and deadline.
//!
//! ```text
//!                          ┌─ next step ─┐
//! Queued, Found, Asking    ▼             │
//!         └───────────▶ Rolling ─────▶ Ready ─▶ finished     abort, from any of them ─▶ Aborted
//!                          │ ▲ retry     ▲ promote           retry, from Aborted or RolledBack, starts anew
//!                          ▼ │           │
//!                        Failed ─────────┘   (or RolledBack)
//! ```

use stateward_sdk::{
    Duration, Phase, Plan, Scene, Set,
    resource::PAUSED,
    stop::{Health, Round, is_broken},
    view::Target,
};

use crate::{
    analysis::{Finding, Streak},
    batch::Batch,
    checks::Situation,
    hold::Hold,
    member::{Mechanism, Member, Standing, count},
    pace::{self, Next},
    record::{Release, Stage},
    report::Report,
    restore,
    settings::OnFailure,
    signals::{self, ABORT, FORCE, FULL, PROMOTE, RETRY},
    steps::Pause,
};

pub struct Run<'a> {
    pub situation: &'a Situation<'a>,
    pub member: &'a Member<'a>,
    pub release: Release,
    pub round: &'a mut Option<Round>,
    pub streak: &'a mut Option<Streak>,
    /// What the present step's analysis says.
    pub finding: Finding,
}

impl<'a> Run<'a> {
    /// Plans the next move. A release that `is_halted` goes no further, but can be aborted.
    pub fn drive(mut self, is_halted: bool, report: &mut Report) {
        let member = self.member;
        self.release.step = self.release.step.min(self.last_step());
        self.hear_signals(is_halted, &mut report.plan);
        if self.release.is_given_up() && member.standing() != Standing::Unseen {
            restore::after_giving_up(self.situation, member, &self.release, report);
            return self.show(report);
        }
        let mut next = Next::default();
        if member.standing() == Standing::Unseen {
            report.wait(Phase::Progressing, &self.subject(), format!("the controller to see {}", member.name()));
        } else if is_halted {
            report
                .plan
                .report(Phase::Waiting, if self.scene().is_paused { PAUSED } else { "the release stands still" });
        } else if !self.climb(&mut report.plan) {
            next = self.step(report);
        } else if member.standing() == Standing::AtRest && member.set.is_ready() {
            pace::keep(member, None, &next, &mut report.plan);
            report.plan.event("Released", format!("{} is on {}", member.name(), member.revision()));
            return report.plan.report(Phase::Progressing, format!("{} is on {}", member.name(), member.revision()));
        } else {
            next.is_final = true;
            let wait = self.missing_pods().unwrap_or("the controller to make it current".into());
            report.wait(Phase::Progressing, &self.position(), wait);
        }
        pace::keep(member, Some(&self.release), &next, &mut report.plan);
        self.show(report);
    }

    fn scene(&self) -> &'a Scene {
        self.situation.scene
    }

    fn batch(&self) -> Batch<'a> {
        Batch::new(self.situation.settings, self.member, &self.release)
    }

    fn last_step(&self) -> usize {
        self.situation.settings.steps.last()
    }

    fn is_signalled(&self, signal: &str) -> bool {
        self.scene().is_signalled(signal, &self.release.token())
    }

    fn hear_signals(&mut self, is_halted: bool, plan: &mut Plan) {
        let subject = self.subject();
        if !self.release.is_given_up() && signals::is_given_at_any_step(self.situation, &self.release, ABORT) {
            self.release.enter(Stage::Aborted, None);
            plan.warn("Aborted", format!("{subject} was aborted"));
        } else if !is_halted {
            self.hear_signals_to_go_on(&subject, plan);
        }
    }

    fn hear_signals_to_go_on(&mut self, subject: &str, plan: &mut Plan) {
        let is_open = !self.release.is_given_up();
        if self.is_signalled(RETRY) && self.release.is_given_up() {
            let Release { set, revision, id, change, .. } = std::mem::take(&mut self.release);
            self.release = Release { set, revision, id: id + 1, change, stage: Stage::Rolling, ..Release::default() };
            plan.event("Retried", format!("{subject} starts again"));
        } else if self.is_signalled(RETRY) && self.release.stage == Stage::Failed {
            self.release.enter(Stage::Rolling, None);
            plan.event("Retried", format!("{subject} gets more time"));
        } else if is_open && !self.release.forced && self.is_signalled(FORCE) {
            (self.release.forced, self.release.step) = (true, self.last_step());
            self.release.enter(Stage::Rolling, None);
            plan.warn("Forced", format!("{subject} skips its remaining steps and checks"));
        } else if is_open && !self.release.full && signals::is_given_at_any_step(self.situation, &self.release, FULL) {
            self.release.full = true;
            plan.event("PromotedFully", format!("{subject} skips its remaining pauses"));
        }
    }

    /// Moves on through every stage that is finished. Returns whether the last step is finished.
    fn climb(&mut self, plan: &mut Plan) -> bool {
        let now = self.scene().now;
        if !self.release.has_started() {
            if signals::asks_first(self.situation, &self.release) && !self.is_signalled(PROMOTE) {
                self.release.stage = if self.release.stage == Stage::Found { Stage::Found } else { Stage::Asking };
                return false;
            }
            self.release.enter(Stage::Rolling, None);
            plan.event("ReleaseStarted", format!("{} is on its way to {}", self.member.name(), self.member.revision()));
        }
        loop {
            self.analyse(plan);
            match (self.release.stage, self.batch().is_ready()) {
                (Stage::Rolling, true) if self.health_of_batch(plan) == Health::Good => {
                    self.release.enter(Stage::Ready, Some(now));
                }
                (Stage::Failed, true) if self.release.breach.is_none() && self.is_signalled(PROMOTE) => {
                    self.release.enter(Stage::Ready, Some(now));
                }
                (Stage::Ready, true) if matches!(self.finding, Finding::Held) && self.pause_is_over() => {
                    if self.release.step == self.last_step() {
                        return true;
                    }
                    self.release.step += 1;
                    self.release.enter(Stage::Rolling, None);
                    plan.event("StepStarted", format!("{}: {}", self.subject(), self.batch().label));
                }
                (Stage::Ready, is_ready) if !is_ready || matches!(self.health_of_batch(plan), Health::Bad(_)) => {
                    self.release.enter(Stage::Rolling, None);
                }
                _ => return false,
            }
        }
    }

    /// It is a check, so neither `promote` nor `full` skips it.
    fn analyse(&mut self, plan: &mut Plan) {
        let (settings, release) = (self.situation.settings, &self.release);
        let pause = release.since.filter(|_| release.stage == Stage::Ready && !release.forced);
        let Some((analysis, pause)) = settings.steps.analysis(release.step).zip(pause) else {
            (*self.streak, self.finding) = (None, Finding::Held);
            return;
        };
        self.finding = analysis.judge((self.scene(), plan), pause, settings.progress_deadline(), self.streak);
        if let Finding::Breached(cause) = &self.finding {
            let cause = cause.clone();
            self.fail(&cause, plan);
            self.release.breach = Some(cause);
        }
    }

    fn fail(&mut self, cause: &str, plan: &mut Plan) {
        plan.warn("BatchFailed", self.failure(cause));
        plan.report(Phase::Progressing, self.failure(cause));
        let stage = match self.situation.settings.on_failure {
            OnFailure::Pause => Stage::Failed,
            OnFailure::Rollback => Stage::RolledBack,
        };
        self.release.enter(stage, None);
    }

    /// With no updated pod, the release has done nothing that could be judged.
    fn health_of_batch(&mut self, plan: &mut Plan) -> Health {
        if self.member.updated().next().is_none() { Health::Good } else { self.health(plan) }
    }

    fn health(&mut self, plan: &mut Plan) -> Health {
        self.situation.health(self.member, &self.release, self.round, plan)
    }

    fn current_pause(&self) -> Option<Pause> {
        self.situation.settings.steps.pause(self.release.step).filter(|_| !self.release.forced && !self.release.full)
    }

    fn pause_is_over(&self) -> bool {
        let waited = self.release.since.map_or(Duration::ZERO, |since| self.scene().now.since(since));
        match self.current_pause() {
            None => true,
            Some(Pause::For(length)) if waited >= length => true,
            Some(_) => self.is_signalled(PROMOTE),
        }
    }

    fn step(&mut self, report: &mut Report) -> Next<'a> {
        match self.release.stage {
            Stage::Rolling => return self.roll(report),
            Stage::Ready => {
                self.pause(report);
                return repair_strays(&self.batch());
            }
            Stage::Failed => self.stay_failed(report),
            // Its analysis has just failed it, and the next plan puts the pods back.
            Stage::RolledBack => {}
            stage => {
                let (name, revision) = (self.member.name(), self.member.revision());
                let position = match stage {
                    Stage::Found => format!("{name} was not all on {revision} when batch-release first saw it"),
                    _ => format!("{name} is named in approveBefore, and has not begun its way to {revision}"),
                };
                let promote = signals::offer_promote(self.situation, self.member, &self.release, &mut report.plan);
                report.wait_for_a_person(&position, promote);
            }
        }
        Next::default()
    }

    fn roll(&mut self, report: &mut Report) -> Next<'a> {
        let (member, batch) = (self.member, self.batch());
        let reason =
            format!("{}: {} of {} pods on {}", batch.label, batch.target, member.set.replicas(), member.revision());
        let (pods, is_last_step) = (batch.broken_pods(&self.release), self.release.step == self.last_step());
        let mut next = Next { pods, reason, is_last_step, ..Next::default() };
        let mut is_late = !batch.lagging().is_empty();
        let (mut phase, mut wait) = (Phase::Progressing, self.missing_pods());
        let mut can_be_forced = member.old().any(is_broken) && next.pods.is_empty();

        let ready = if next.pods.is_empty() { batch.ready_pods() } else { Vec::new() };
        let needs = |set: &Set, ordinal| set.name() != member.name() || !self.release.reached.contains(&ordinal);
        let obstacle = self.situation.obstacle(member.set, &ready, &needs).filter(|_| !self.release.forced);
        let mut is_undecided = false;
        if let Some(obstacle) = obstacle {
            (phase, wait, can_be_forced) = (Phase::Waiting, Some(obstacle), true);
        } else if !ready.is_empty() || (next.pods.is_empty() && batch.is_ready()) {
            match self.health(&mut report.plan) {
                Health::Good => {
                    // The controller may never get to a pod that the partition has released.
                    is_late |= ready.iter().any(|pod| self.is_released(pod));
                    next.pods = ready;
                }
                Health::Asking(asked) => {
                    (next.pods, next.is_tentative, wait, is_undecided) = (ready, true, Some(asked), true);
                }
                Health::Bad(cause) => {
                    is_late |= member.updated().next().is_some();
                    (phase, wait, can_be_forced) = (Phase::Waiting, Some(cause), true);
                }
                Health::Invalid(cause) => (phase, wait) = (Phase::Blocked, Some(cause)),
            }
        }
        let wait = wait.unwrap_or("the next pod to be replaced".into());
        if is_late && self.misses_deadline(&wait, report) {
            return Next::default();
        } else if !is_late && !is_undecided {
            self.release.since = None;
        }
        if can_be_forced {
            self.offer_force(&mut report.plan);
        }
        report.wait(phase, &self.position(), wait);
        next
    }

    fn is_released(&self, pod: &stateward_sdk::Pod) -> bool {
        let held = Hold::of(self.member.set).partition;
        match self.member.mechanism {
            Mechanism::Partition => self.member.position(pod) >= held,
            Mechanism::Unordered => count(self.member.old()) > held,
            Mechanism::Eviction => false,
        }
    }

    /// Lets the deadline run, and fails the batch once it has passed.
    fn misses_deadline(&mut self, wait: &str, report: &mut Report) -> bool {
        let (settings, now) = (self.situation.settings, self.scene().now);
        let since = *self.release.since.get_or_insert(now);
        let deadline = since.max(self.batch().last_progress().unwrap_or(since)) + settings.progress_deadline();
        report.plan.requeue_at(deadline, now);
        if now < deadline {
            return false;
        }
        self.fail(&self.lateness(wait), &mut report.plan);
        true
    }

    fn pause(&mut self, report: &mut Report) {
        let (phase, wait) = match &self.finding {
            Finding::Held | Finding::Breached(_) => return self.wait_out_the_pause(report),
            Finding::Pending(wait) => (Phase::Waiting, wait),
            Finding::Refused(wait) => (Phase::Blocked, wait),
        };
        self.offer_force(&mut report.plan);
        report.wait(phase, &self.position(), wait.clone());
    }

    fn wait_out_the_pause(&self, report: &mut Report) {
        let promote = signals::offer_promote(self.situation, self.member, &self.release, &mut report.plan);
        let (Some(Pause::For(length)), Some(since)) = (self.current_pause(), self.release.since) else {
            return report.wait_for_a_person(&self.position(), promote);
        };
        report.plan.requeue_at(since + length, self.scene().now);
        let wait = format!("the pause of {length} to end at {}, or {promote}", (since + length).to_whole_seconds());
        report.wait(Phase::Waiting, &self.position(), wait);
    }

    fn stay_failed(&mut self, report: &mut Report) {
        let is_curable = self.release.breach.is_none() && self.batch().is_ready();
        let health = is_curable.then(|| self.health_of_batch(&mut report.plan));
        let wait = match health {
            // A round that is only being repeated does not take the offer away.
            Some(Health::Good | Health::Asking(_)) if self.round.as_ref().is_none_or(Round::has_passed) => {
                let promote = signals::offer_promote(self.situation, self.member, &self.release, &mut report.plan);
                return report.wait_for_a_person(&format!("{}, after the deadline", self.position()), promote);
            }
            Some(Health::Bad(wait) | Health::Invalid(wait)) => wait,
            Some(_) => "its pods to be healthy".into(),
            None => self.missing_pods().unwrap_or("the next pod to be replaced".into()),
        };
        report.plan.offer(RETRY, self.release.token(), "give the batch its time again");
        self.offer_force(&mut report.plan);
        let way_out = format!("fix the template, or run {}", signals::command(self.scene(), ABORT));
        let cause = self.release.breach.clone().unwrap_or_else(|| self.lateness(&wait));
        report.plan.report(Phase::Failed, format!("{}; {way_out}", self.failure(&cause)));
    }

    fn show(&self, report: &mut Report) {
        let (member, release, batch, plan) = (self.member, &self.release, self.batch(), &mut report.plan);
        let label = if release.is_given_up() { "given up" } else { &batch.label };
        let updated = count(member.updated());
        plan.progress(updated as usize, member.set.replicas() as usize, &format!("{}: {label}", member.name()));
        plan.detail("set", member.name());
        plan.detail("revision", release.revision.as_str());
        plan.detail("step", release.step + 1);
        if release.is_given_up() {
            return;
        }
        let effect = if member.can_go_back() { "put the updated pods back" } else { "stop the release" };
        plan.offer(ABORT, release.token_at(release.step), effect);
        if !release.forced && release.stage != Stage::Failed {
            signals::offer_full(self.situation, member, release, plan);
        }
        if member.standing() != Standing::Unseen && release.has_started() {
            report.excess(member, batch.target);
        }
    }

    fn offer_force(&self, plan: &mut Plan) {
        if !self.release.forced {
            let effect = format!("update every pod of {}, with no pause and no health check", self.member.name());
            plan.offer(FORCE, self.release.token(), effect);
        }
    }

    fn subject(&self) -> String {
        format!("the release of {} to {}", self.release.revision, self.member.name())
    }

    fn position(&self) -> String {
        let (member, batch) = (self.member, self.batch());
        let (name, replicas, revision) = (member.name(), member.set.replicas(), member.revision());
        format!("{name} is at {}, with {} of {replicas} pods ready on {revision}", batch.label, batch.available())
    }

    fn failure(&self, cause: &str) -> String {
        format!("{} failed at {}: {cause}", self.subject(), self.batch().label)
    }

    fn lateness(&self, wait: &str) -> String {
        format!("it waited {} for {wait}", self.situation.settings.progress_deadline())
    }

    fn missing_pods(&self) -> Option<String> {
        let unavailable: Vec<u32> = self.member.unavailable().take(1000).collect();
        (!unavailable.is_empty()).then(|| self.member.to_be_available(&unavailable))
    }
}

pub fn repair_strays<'a>(batch: &Batch<'a>) -> Next<'a> {
    let reason = "it is not ready, and a newer template has overtaken its revision".into();
    Next { pods: batch.broken_strays(), reason, ..Next::default() }
}
