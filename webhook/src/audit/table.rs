//! Rows for a person. They are printed as they come, so a column widens when a longer cell arrives.

use wasmgate_core::one_line;

use super::finding::{Finding, Level, Origin, Subject};
use super::repairs::Outcome;

const MAX_TEXT: usize = wasmgate_report::Table::MAX_TEXT;
const INDENT: &str = "    ";

#[derive(Default)]
pub struct Table(wasmgate_report::Table);

impl Table {
    pub fn finding(&mut self, finding: &Finding) -> String {
        let level = match finding.level {
            Level::Refused => "refused",
            Level::Changed => "change",
            Level::Warning => "warning",
            Level::NotChecked => "not checked",
        };
        let place = match (&finding.release, finding.origin) {
            (Some(release), _) => {
                format!("in the Helm release {}, revision {}: ", release.name, release.revision)
            }
            (_, Some(Origin::LastApplied)) => "in the last-applied annotation: ".to_owned(),
            _ => String::new(),
        };
        let own_namespace = finding.object.as_ref().and_then(|object| object.namespace.as_deref());
        let namespace = own_namespace.or(finding.release.as_ref().map(|release| release.namespace.as_str()));
        let object = finding.object.as_ref().map(label);
        let cells = [Some(level), namespace, object.as_deref(), finding.policy.as_deref()];
        let mut text = self.0.row(cells, &(place + &finding.message));
        text.extend(finding.cure.iter().map(|cure| format!("{INDENT}cure: {}\n", one_line(cure, MAX_TEXT))));
        text.extend(
            finding.diff.iter().flat_map(|diff| diff.lines()).map(|line| format!("{INDENT}{line}\n")),
        );
        text
    }

    pub fn repair(&mut self, object: &Subject, outcome: Outcome, message: Option<&str>) -> String {
        let result = match outcome {
            Outcome::Repaired => "repaired",
            Outcome::WouldRepair => "would repair",
            Outcome::Conflict => "conflict",
            Outcome::Failed => "failed",
        };
        self.0.row(
            [Some(result), object.namespace.as_deref(), Some(&label(object)), None],
            message.unwrap_or_default(),
        )
    }
}

fn label(object: &Subject) -> String {
    format!("{}/{}", object.kind, object.name)
}
