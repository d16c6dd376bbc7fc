use super::*;

const FOUNDING: &str = "db-0.db,db-1.db,db-2.db 2 [db-0,db-1,db-2] ${HOME}";
const FORMED: &str = "db-0.db,db-1.db,db-2.db 2 [] ${HOME}";

fn config(fixture: &Fixture) -> &str {
    fixture.object(CONFIG_MAP, "db-config")["data"]["db.conf"].as_str().unwrap()
}

fn stopped(fixture: Fixture) -> Fixture {
    step(without_pods(step(fixture, &settings(0))), &settings(0))
}

#[test]
fn the_first_voters_are_told_of_each_other_until_the_quorum_has_formed() {
    let created = step(new_group(), &settings(3));
    assert_eq!(config(&step(created.pod("db", 0, "db-a"), &settings(3))), FOUNDING);
    let formed = running(&settings(3));
    assert_eq!(config(&formed), FORMED);
    assert_eq!(formed.view("db").meta.annotation(names::QUORUM_FORMED), Some("true"));
    assert_eq!(config(&step(without_pods(formed), &settings(3))), FORMED);
}

#[test]
fn the_initial_voters_stay_fixed_while_the_first_start_lasts() {
    let raised = step(step(new_group(), &settings(3)), &settings(5));
    assert!(config(&raised).ends_with(" 3 [db-0,db-1,db-2] ${HOME}"));
}

#[test]
fn a_set_with_no_count_that_is_made_over_old_claims_has_a_voter_for_each() {
    let uncounted = with(settings(3), &["spec", "replicas"], Value::Null);
    assert_eq!(config(&step(with_claim(new_group(), 2), &uncounted)), FOUNDING);
}

#[test]
fn the_quorum_counts_the_voters_that_exist_and_not_those_wanted() {
    let mut more = settings(3);
    more["sets"]["more"] = set_settings(4);
    let fixture = running(&settings(3)).annotate(SET, "db", names::WANTED_REPLICAS, "7").naming("more");
    let fixture = step(fixture.edit(names::GROUP, "db", json!({"spec": {"voters": ["db", "more"]}})), &more);
    assert_eq!(config(&fixture), FORMED);
    assert_eq!(config(&step(fixture.replicas("more", 1), &more)), "db-0.db,db-1.db,db-2.db,more-0.more 3 [] ${HOME}");
}

#[test]
fn pods_that_do_not_vote_are_peers_only_where_nobody_votes() {
    assert_eq!(config(&step(new_group().set("data", 2), &settings(3))), FOUNDING);
    assert_eq!(config(&step(group().naming("db").set("data", 1), &settings(1))), "db-0.db,data-0.data 2 [] ${HOME}");
}

#[test]
fn a_stopped_cluster_is_founded_again_only_if_its_claims_are_gone() {
    let with_data = stopped(with_claim(running(&settings(3)), 0));
    assert_eq!(with_data.view("db").meta.annotation(names::QUORUM_FORMED), None);
    assert_eq!(config(&step(with_data, &settings(3))), FORMED);
    assert_eq!(config(&step(stopped(running(&settings(3))), &settings(3))), FOUNDING);
}
