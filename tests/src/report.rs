//! What a failing test prints.

use std::env;
use std::fmt::Write;

use crate::{History, Moment, Object, Operator};

const LINES: usize = 60;

/// The end of a log.
pub(crate) fn tail(log: &str) -> String {
    let most = env::var("STATEWARD_LINES").map_or(LINES, |most| most.parse().expect("STATEWARD_LINES is a number"));
    let lines: Vec<&str> = log.lines().collect();
    lines[lines.len().saturating_sub(most)..].join("\n")
}

pub(crate) fn report(now: &Moment, history: &History, operators: &[Operator], logs: &[(String, String)]) -> String {
    let mut report = String::new();
    let mut section = |title: &str, text: &str| writeln!(report, "\n──── {title}\n{}", text.trim_end()).unwrap_or(());
    let lines = |lines: Vec<String>| tail(&lines.join("\n"));

    section("last events", &lines(history.events().iter().map(ToString::to_string).collect()));
    for (pod, log) in logs {
        section(&format!("log of {pod}"), &tail(log));
    }
    for (number, operator) in (1..).zip(operators) {
        let writes = operator.writes().iter().map(ToString::to_string).collect();
        section(&format!("last writes of operator {number}"), &lines(writes));
        section(&format!("log of operator {number}"), &tail(&operator.log()));
    }
    for object in now.sets().chain(now.all("StatefulGroup")) {
        let metadata = &object["metadata"];
        let mut text = format!("annotations: {}\nfinalizers: {}", metadata["annotations"], metadata["finalizers"]);
        if object["kind"] == "StatefulGroup" {
            write!(text, "\nspec: {}\nstatus: {}", object["spec"], object["status"]).ok();
        }
        section(&format!("{} {}", object.text("/kind"), object.name()), &text);
    }
    section("objects now", &now.to_string());
    report
}
