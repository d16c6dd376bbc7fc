//! The fields of a live set that go because its manifest leaves them out.
//!
//! A field goes if the deployer wrote it and nobody else did. Where the API server has a default, it gets that instead.

use serde_json::{Value, json};
use stateward_contract::names;

use super::manifest::{is_zero, name_of};

/// Modules hold these, so the live values say little about the last deploy.
const HELD: [&str; 2] = ["replicas", "updateStrategy"];
/// Nobody can have edited these since the set was made.
const FIXED: [&str; 2] = ["selector", "volumeClaimTemplates"];

/// Who wrote a field: its nodes in the managers' `fieldsV1`.
#[derive(Clone)]
struct Owners<'a> {
    deployer: Vec<&'a Value>,
    others: Vec<&'a Value>,
    /// Whether the deployer's fields are those of its manifest, as after a server-side apply, and include no default.
    is_exact: bool,
}

/// A node with no children stands for all that is below it.
static WHOLE: Value = Value::Null;

/// `set` is the live set with the manifest merged into it.
pub fn apply(set: &mut Value, manifest: &Value, managed_fields: &[Value], deployer: &str) {
    let (own, others): (Vec<_>, Vec<_>) = managed_fields.iter().partition(|entry| entry["manager"] == deployer);
    let is_exact = !own.is_empty() && own.iter().all(|entry| entry["operation"] == "Apply");
    // Another kind has defaults that are not known here.
    if !is_exact && set["apiVersion"] != "apps/v1" {
        return;
    }
    let owners = Owners { deployer: specs(&own), others: specs(&others), is_exact };
    let Some(spec) = set.get_mut("spec").and_then(Value::as_object_mut) else { return };
    spec.retain(|key, value| {
        let is_deployers = FIXED.contains(&key.as_str()) || (managed_fields.is_empty() && key == "template");
        let owners = if is_deployers { Owners::sole(false) } else { owners.of_field(key) };
        HELD.contains(&key.as_str()) || stays(value, &manifest["spec"][key], ("spec", key), &owners)
    });
}

/// The manifest's lists have replaced those of `live`. A deploy leaves the items that only others wrote, such as an env
/// variable from `kubectl set env`.
pub fn keep_others_items(set: &mut Value, live: &Value, managed_fields: &[Value], deployer: &str) {
    let (own, others): (Vec<_>, Vec<_>) = managed_fields.iter().partition(|entry| entry["manager"] == deployer);
    let owners = Owners { deployer: specs(&own), others: specs(&others), is_exact: false }.of_field("template");
    if let Some(template) = set.pointer_mut("/spec/template").filter(|_| !own.is_empty()) {
        put_back(template, &live["spec"]["template"], &owners);
    }
}

fn put_back(value: &mut Value, live: &Value, owners: &Owners) {
    match (value, live) {
        (Value::Object(fields), _) => {
            fields.iter_mut().for_each(|(name, field)| put_back(field, &live[name], &owners.of_field(name)));
        }
        (Value::Array(items), Value::Array(earlier)) => {
            for (position, earlier) in earlier.iter().enumerate().filter(|(_, item)| name_of(item).is_some()) {
                let owners = owners.of_item(earlier);
                match items.iter_mut().find(|item| name_of(item) == name_of(earlier)) {
                    Some(item) => put_back(item, earlier, &owners),
                    None if owners.deployer.is_empty() => items.insert(position.min(items.len()), earlier.clone()),
                    None => {}
                }
            }
        }
        _ => {}
    }
}

fn specs<'a>(entries: &[&'a Value]) -> Vec<&'a Value> {
    entries.iter().filter_map(|entry| entry["fieldsV1"].get("f:spec")).collect()
}

impl<'a> Owners<'a> {
    fn sole(is_exact: bool) -> Self {
        Self { deployer: vec![&WHOLE], others: Vec::new(), is_exact }
    }

    fn below(&self, is_child: impl Fn(&str) -> bool) -> Self {
        let child = |node: &&'a Value| match node.as_object().filter(|children| !children.is_empty()) {
            Some(children) => children.iter().find(|(key, _)| is_child(key)).map(|(_, child)| child),
            None => Some(&WHOLE),
        };
        let children = |nodes: &[&'a Value]| nodes.iter().filter_map(child).collect();
        Self { deployer: children(&self.deployer), others: children(&self.others), is_exact: self.is_exact }
    }

    fn of_field(&self, name: &str) -> Self {
        self.below(|key| key.strip_prefix("f:") == Some(name))
    }

    /// An item that nobody owns is new, so it has only what the manifest gives it.
    fn of_item(&self, item: &Value) -> Self {
        let owners = self.below(|key| {
            let identity = key.strip_prefix("k:").and_then(|text| serde_json::from_str::<Value>(text).ok());
            let fields = identity.as_ref().and_then(Value::as_object);
            fields.is_some_and(|fields| fields.iter().all(|(key, value)| item[key] == *value))
        });
        if owners.deployer.is_empty() && owners.others.is_empty() { Self::sole(false) } else { owners }
    }
}

/// Takes out of `value` what goes, and says whether anything is left. `place` is the keys of its parent and itself.
fn stays(value: &mut Value, written: &Value, place: (&str, &str), owners: &Owners) -> bool {
    let (_, key) = place;
    if owners.deployer.is_empty() || (written.is_null() && is_added_later(place, owners)) {
        return true;
    }
    match (&mut *value, written) {
        (Value::Object(fields), _) if !fields.is_empty() => {
            fields.retain(|name, field| stays(field, &written[name], (key, name), &owners.of_field(name)));
            // A probe that is removed takes its defaults with it.
            let is_filler = |(name, field): (&String, &Value)| default((key, name)).as_ref() == Some(field);
            !written.is_null() || default(place).is_some() || !fields.iter().all(is_filler)
        }
        (Value::Array(items), Value::Array(written)) => {
            for (item, written) in items.iter_mut().zip(written) {
                let owners = owners.of_item(item);
                stays(item, written, place, &owners);
            }
            !items.is_empty()
        }
        (_, Value::Null) if owners.others.is_empty() => match default(place) {
            Some(default) => {
                *value = default;
                true
            }
            None => {
                is_zero(value)
                    && (value.is_string() || value.is_object())
                    && !["emptyDir", "storageClassName"].contains(&key)
            }
        },
        _ => true,
    }
}

/// Fields that are there without any manifest's having asked, and that have no fixed value.
fn is_added_later((parent, key): (&str, &str), owners: &Owners) -> bool {
    match parent {
        "annotations" => key.starts_with(names::PREFIX) || (key.ends_with("/restartedAt") && !owners.is_exact),
        "volumeClaimTemplates" => ["apiVersion", "kind", "status"].contains(&key),
        // Each fills in the other.
        "spec" => key == "serviceAccount" || key == "serviceAccountName",
        _ => key == "imagePullPolicy" && !owners.is_exact,
    }
}

fn default(place: (&str, &str)) -> Option<Value> {
    Some(match place {
        ("spec", "podManagementPolicy") => "OrderedReady".into(),
        ("spec", "revisionHistoryLimit") | (_, "periodSeconds") => 10.into(),
        ("spec", "dnsPolicy") => "ClusterFirst".into(),
        ("spec", "restartPolicy") => "Always".into(),
        ("spec", "schedulerName") => "default-scheduler".into(),
        ("spec", "terminationGracePeriodSeconds") => 30.into(),
        ("spec", "volumeMode") => "Filesystem".into(),
        ("spec", "securityContext" | "persistentVolumeClaimRetentionPolicy")
        | ("containers" | "initContainers", "resources") => json!({}),
        ("status", "phase") => "Pending".into(),
        ("httpGet", "path") => "/".into(),
        ("httpGet", "scheme") => "HTTP".into(),
        ("fieldRef", "apiVersion") => "v1".into(),
        (_, "whenDeleted" | "whenScaled") => "Retain".into(),
        (_, "imagePullPolicy") => "IfNotPresent".into(),
        (_, "terminationMessagePath") => "/dev/termination-log".into(),
        (_, "terminationMessagePolicy") => "File".into(),
        (_, "protocol") => "TCP".into(),
        (_, "timeoutSeconds" | "successThreshold") => 1.into(),
        (_, "failureThreshold") => 3.into(),
        (_, "defaultMode") => 0o644.into(),
        (_, "expirationSeconds") => 3600.into(),
        (_, "divisor") => "0".into(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(template: &Value) -> Value {
        json!({"apiVersion": "apps/v1", "spec": {"template": template}})
    }

    #[test]
    fn with_no_managers_known_all_goes_but_defaults_and_restart_stamps() {
        let probe = json!({"httpGet": {"port": 80, "path": "/", "scheme": "HTTP"}, "periodSeconds": 5});
        let stamp = json!({"kubectl.kubernetes.io/restartedAt": "now"});
        let container =
            json!({"name": "db", "args": ["-v"], "livenessProbe": probe, "resources": {"limits": {"cpu": "1"}}});
        let pod = json!({"containers": [container], "dnsPolicy": "None", "nodeSelector": {"a": "b"}});
        let mut live = set(&json!({"metadata": {"annotations": stamp}, "spec": pod}));
        apply(&mut live, &set(&json!({"spec": {"containers": [{"name": "db"}]}})), &[], "kubectl");
        let pod = json!({"containers": [{"name": "db", "resources": {}}], "dnsPolicy": "ClusterFirst"});
        assert_eq!(live, set(&json!({"metadata": {"annotations": stamp}, "spec": pod})));
    }

    #[test]
    fn a_field_stays_if_another_manager_wrote_it_or_none_did() {
        let manager = |name: &str, labels: Value| {
            let fields = json!({"f:spec": {"f:template": {"f:metadata": {"f:labels": labels}}}});
            json!({"manager": name, "operation": "Apply", "fieldsV1": fields})
        };
        let managers =
            [manager("helm", json!({"f:own": {}, "f:shared": {}})), manager("other", json!({"f:shared": {}}))];
        let mut live = set(&json!({"metadata": {"labels": {"own": "1", "shared": "1", "injected": "1"}}}));
        apply(&mut live, &set(&json!({})), &managers, "helm");
        assert_eq!(live, set(&json!({"metadata": {"labels": {"shared": "1", "injected": "1"}}})));
    }

    #[test]
    fn a_list_keeps_the_items_that_only_others_wrote() {
        let manager = |name: &str, variables: &[&str]| {
            let env: Value = variables.iter().map(|name| (format!("k:{}", json!({"name": name})), json!({}))).collect();
            let containers = json!({r#"k:{"name":"db"}"#: {"f:env": env}});
            json!({"manager": name, "fieldsV1": {"f:spec": {"f:template": {"f:spec": {"f:containers": containers}}}}})
        };
        let with_env = |names: &[&str]| {
            let env: Value = names.iter().map(|name| json!({"name": name})).collect();
            set(&json!({"spec": {"containers": [{"name": "db", "env": env}]}}))
        };
        let (mut merged, managers) = (with_env(&["A"]), [manager("helm", &["A", "B"]), manager("other", &["X"])]);
        keep_others_items(&mut merged, &with_env(&["A", "B", "X"]), &managers, "helm");
        assert_eq!(merged, with_env(&["A", "X"]));
    }

    #[test]
    fn an_empty_status_of_a_claim_template_is_no_change_and_an_empty_class_is_one() {
        let with = |template: Value| json!({"apiVersion": "apps/v1", "metadata": {}, "spec": {"volumeClaimTemplates": [template]}});
        let changes = |live: Value, written: Value| {
            let mut merged = super::super::manifest::over_set(with(live.clone()), &with(written.clone()));
            apply(&mut merged, &with(written), &[], "helm");
            merged != with(live)
        };
        assert!(!changes(json!({"status": {"phase": "Pending"}}), json!({"status": {}})));
        let (plain, classless) = (json!({"spec": {"a": 1}}), json!({"spec": {"a": 1, "storageClassName": ""}}));
        assert!(changes(plain.clone(), classless.clone()) && changes(classless, plain));
    }
}
