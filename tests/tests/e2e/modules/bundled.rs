//! The bundled modules, as they are shipped.

use std::fs;

use stateward_tests::*;

use super::shelf::bundled;

fn bundled_names() -> Vec<String> {
    let guests = fs::read_dir(repository().join("guests")).expect("the guests' folder").flatten();
    guests.map(|guest| guest.file_name().display().to_string()).filter(|name| name != "sdk").collect()
}

/// After a change that is meant: `stateward module test NAME guests/NAME/snapshots --update`.
#[test]
fn each_bundled_module_plans_its_snapshots_as_expected() {
    for name in bundled_names() {
        run(stateward_offline().args(["module", "test", &name, &format!("guests/{name}/snapshots")])).ok();
    }
}

/// The parsers of ten file formats take reconfigure past that.
#[test]
fn each_bundled_module_but_reconfigure_is_under_400_kb() {
    let limit = |name: &str| if name == "reconfigure" { 640_000 } else { 400_000 };
    let sizes = bundled_names().into_iter().map(|name| (bundled(&name).len(), name));
    let too_large: Vec<_> = sizes.filter(|(bytes, name)| *bytes >= limit(name)).collect();
    assert_eq!(too_large, []);
}
