//! Rows for a person. They are printed as they come, so a column widens when a longer cell arrives.

use wasmgate_core::one_line;

use super::finding::{Finding, Level, Origin, Subject};
use super::repairs::Outcome;

const HEADER: [&str; 4] = ["LEVEL", "NAMESPACE", "OBJECT", "POLICY"];
const FIRST_WIDTHS: [usize; 4] = [12, 12, 24, 19];
/// A longer cell shifts only its own row.
const MAX_WIDTH: usize = 48;
const MAX_TEXT: usize = 4000;
const INDENT: &str = "    ";

#[derive(Default)]
pub struct Table {
    /// Absent until the header is printed.
    widths: Option<[usize; 4]>,
}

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
        let mut text = self.row(cells, &(place + &finding.message));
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
        self.row(
            [Some(result), object.namespace.as_deref(), Some(&label(object)), None],
            message.unwrap_or_default(),
        )
    }

    fn row(&mut self, cells: [Option<&str>; 4], message: &str) -> String {
        let cells = cells.map(|cell| one_line(cell.unwrap_or("-"), MAX_TEXT));
        let is_first = self.widths.is_none();
        let widths = self.widths.get_or_insert(FIRST_WIDTHS);
        for (width, cell) in widths.iter_mut().zip(&cells) {
            *width = cell.chars().count().clamp(*width, MAX_WIDTH);
        }
        let line = |cells: [&str; 4], last: &str| {
            let padded: String =
                cells.iter().zip(*widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            (padded + last).trim_end().to_owned() + "\n"
        };
        let header = if is_first { line(HEADER, "MESSAGE") } else { String::new() };
        header + &line(cells.each_ref().map(String::as_str), &one_line(message, MAX_TEXT))
    }
}

fn label(object: &Subject) -> String {
    format!("{}/{}", object.kind, object.name)
}
