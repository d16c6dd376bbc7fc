//! Telling when the host's caches have got over the last fault.

use std::collections::BTreeMap;

use crate::{History, Object, Operator, Request, Scenario, Value};

/// A watch that is ended starts again from the last version that the host took in, which shows how far it has come.
pub(super) fn wait_until_current(test: &Scenario, operator: &Operator) {
    let proxy = operator.proxy();
    test.wait_for("the host's caches to catch up", || {
        let requests = proxy.requests().into_iter().filter(|request| request.is_watch() || request.fills_a_cache());
        // On a busy machine the Lease is renewed more often than this check can be made.
        let requests = requests.filter(|request| !request.is_for("leases"));
        let latest: BTreeMap<_, _> = requests.map(|request| (selection(&request), request)).collect();
        let history = test.history();
        let are_current =
            latest.values().all(|it| it.is_watch() && it.version() >= Some(last_change(test, &history, it)));
        if !are_current {
            proxy.end_watches();
        }
        are_current
    });
}

/// The URL that lists the same objects.
fn selection(request: &Request) -> String {
    let selectors: Vec<_> = request.query.split('&').filter(|pair| pair.contains("Selector=")).collect();
    format!("{}?{}", request.path, selectors.join("&"))
}

/// The history adds the deletions, which no list shows.
fn last_change(test: &Scenario, history: &History, watch: &Request) -> u64 {
    let listed = test.try_get(&selection(watch)).unwrap_or_else(|error| panic!("{error}"));
    let recorded = history.events().iter().filter(|event| test.path(event.kind()) == watch.path);
    let is_anothers = |it: &Value| !["", test.namespace()].contains(&it.text("/spec/claimRef/namespace"));
    let objects =
        listed.items("/items").iter().filter(|it| !is_anothers(it)).chain(recorded.map(|event| &*event.object));
    objects.map(Object::resource_version).max().unwrap_or(0)
}
