use serde_json::{Value, json};
use stateward_contract::{
    Grant, Verb, Verdict,
    names::{GROUP, SET},
    types::Amendment,
};
use stateward_engine::guard::Standing;
use stateward_engine::pass::{Admitted, SetWrite, Trouble};
use stateward_sdk::fixture::{Fixture, group};

use crate::scripted::{Script, Scripts, admitting, marking, planning};

fn db() -> Fixture {
    group().set("db", 3)
}

fn amend(patch: &Value) -> Verdict {
    Verdict::Amend(Amendment { patch: patch.to_string(), warnings: vec!["it is held".into()], extensions: Vec::new() })
}

fn holding_replicas() -> Script {
    admitting(|_| Ok(amend(&json!({"spec": {"replicas": 3}}))))
}

fn denying() -> Script {
    admitting(|_| Ok(Verdict::Deny("not now".into())))
}

fn scale_to_five(scripts: &Scripts, fixture: &Fixture) -> Result<Admitted, String> {
    let (current, proposed) = (fixture.object(SET, "db"), fixture.clone().replicas("db", 5).object(SET, "db").clone());
    scripts
        .pass(fixture)
        .admit(&SetWrite { current: Some(current.clone()), proposed, ..SetWrite::default() }, fixture.now)
}

#[test]
fn a_module_sees_the_amendments_before_its_own_and_all_are_combined() {
    let noting = admitting(|admission| {
        let seen = serde_json::from_str::<Value>(&admission.proposed)?["spec"]["replicas"].to_string();
        Ok(amend(&json!({"metadata": {"annotations": {"seen": seen}}})))
    });
    let admitted = scale_to_five(&Scripts::new([("a", holding_replicas()), ("b", noting)]), &db()).unwrap();
    assert_eq!(admitted.amendments, json!({"metadata": {"annotations": {"seen": "3"}}, "spec": {"replicas": 3}}));
    assert_eq!(admitted.warnings.len(), 2);
}

#[test]
fn a_denial_a_failure_and_an_amendment_past_the_grants_each_deny_the_write() {
    let mut ungranted = holding_replicas();
    ungranted.grants.retain(|grant| grant.verb != Verb::Amend);
    ungranted.grants.push(Grant::new(Verb::Amend, SET).field("/spec/minReadySeconds"));
    for (script, denial) in [
        (denying(), "a: not now"),
        (admitting(|_| Err("the module trapped".into())), "a failed: the module trapped"),
        (ungranted, "refused an amendment of a"),
    ] {
        let found = scale_to_five(&Scripts::new([("a", script)]), &db()).unwrap_err();
        assert!(found.starts_with(denial), "{found}");
    }
}

#[test]
fn a_pause_or_a_typo_in_the_settings_does_not_open_the_gate() {
    let status = json!({"modules": {"a": {"settings": {}}}});
    for edit in [json!({"spec": {"paused": true}}), json!({"spec": {"modules": {"a": {"bad": 1}}}, "status": status})] {
        let admitted = scale_to_five(&Scripts::new([("a", holding_replicas())]), &db().edit(GROUP, "db", edit));
        assert_eq!(admitted.unwrap().amendments, json!({"spec": {"replicas": 3}}));
    }
}

#[test]
fn a_missing_module_shuts_the_gate_only_if_it_has_run() {
    let named = db().edit(GROUP, "db", json!({"spec": {"modules": {"a": {}}}}));
    assert_eq!(scale_to_five(&Scripts::new([]), &named).unwrap().amendments, json!({}));
    let has_run = named.edit(GROUP, "db", json!({"status": {"modules": {"a": {"settings": {}, "holds": true}}}}));
    assert!(scale_to_five(&Scripts::new([]), &has_run).unwrap_err().starts_with("a holds the set and cannot run"));
}

#[test]
fn a_modules_write_passes_the_other_modules_and_not_itself() {
    let alone = Scripts::new([("a", Script { plan: |_| Ok(marking("a")), ..denying() })]).decide(&db());
    assert_eq!(alone.decisions[0].trouble, None);
    let denied = Scripts::new([("a", planning(|_| Ok(marking("a")))), ("b", denying())]).decide(&db());
    assert_eq!(denied.decisions[0].trouble, Some(Trouble::Blocked("b: not now".into())));
    assert!(denied.decisions[0].plan.requeue_after_ms.is_some(), "the denial may pass");
}

#[test]
fn a_module_can_defer_the_write_of_another_but_not_that_of_a_user() {
    let deferring = || {
        admitting(|_| {
            let mut verdict = Verdict::Allow;
            verdict.defer_until("db-2 to be made again");
            Ok(verdict)
        })
    };
    let decided = Scripts::new([("a", planning(|_| Ok(marking("a")))), ("b", deferring())]).decide(&db());
    let decision = &decided.decisions[0];
    assert_eq!(decision.steps[0].standing, Standing::Deferred("b waits for db-2 to be made again".into()));
    assert_eq!(decision.trouble, None);
    assert_eq!(scale_to_five(&Scripts::new([("b", deferring())]), &db()).unwrap().amendments, json!({}));
}
