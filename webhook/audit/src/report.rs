//! An audit's events as a table or as JSON. Each call returns the next piece of the text.

use serde_json::{Value, json};
use wasmgate_core::{ObjectReference, Phrasing, one_line};
use wasmgate_report::{Table, counted, level_name};

use crate::{AuditFinding, Event, Origin, Outcome, RepairResult, Summary};

const INDENT: &str = "    ";
/// The lists of the JSON report, in their order.
const LISTS: [&str; 2] = ["{\"findings\": [\n", "], \"repairs\": [\n"];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Table,
    Json,
}

#[derive(Default)]
pub struct Report {
    pub summary: Summary,
    format: Format,
    table: Table,
    lists_opened: usize,
    list_has_entries: bool,
}

impl Report {
    pub fn new(format: Format) -> Self {
        Self { format, ..Self::default() }
    }

    pub fn add(&mut self, event: &Event) -> String {
        self.summary.add(event);
        match (event, self.format) {
            (Event::Findings(all), Format::Table) => all.iter().map(|it| self.finding_rows(it)).collect(),
            (Event::Findings(all), Format::Json) => {
                all.iter().map(|it| self.entry(1, &finding_json(it))).collect()
            }
            (Event::Repair(repair), Format::Table) => self.repair_row(repair),
            (Event::Repair(RepairResult { object, outcome, message, .. }), Format::Json) => {
                self.entry(2, &json!({"object": object, "result": outcome, "message": message}))
            }
            _ => String::new(),
        }
    }

    /// Call it before asking the user a question, so that all the findings come first.
    pub fn end_findings(&mut self) -> String {
        if self.format == Format::Json { self.open_lists(2) } else { String::new() }
    }

    pub fn finish(&mut self) -> String {
        match self.format {
            Format::Table => summary_line(&self.summary),
            Format::Json => format!("{}], \"summary\": {}}}\n", self.open_lists(2), json!(self.summary)),
        }
    }

    /// Each entry has a line of its own. `list` counts from 1.
    fn entry(&mut self, list: usize, entry: &Value) -> String {
        let opening = self.open_lists(list);
        let separator = if std::mem::replace(&mut self.list_has_entries, true) { ", " } else { "  " };
        format!("{opening}{separator}{entry}\n")
    }

    fn open_lists(&mut self, count: usize) -> String {
        let text = LISTS.get(self.lists_opened..count).unwrap_or_default().concat();
        self.list_has_entries &= text.is_empty();
        self.lists_opened = self.lists_opened.max(count);
        text
    }

    fn finding_rows(&mut self, entry: &AuditFinding) -> String {
        let AuditFinding { finding, origin, release, remedy, diff } = entry;
        let place = match (release, origin) {
            (Some(release), _) => {
                format!("in the Helm release {}, revision {}: ", release.name, release.revision)
            }
            (_, Some(Origin::LastApplied)) => "in the last-applied annotation: ".to_owned(),
            _ => String::new(),
        };
        let own_namespace = finding.object.as_ref().and_then(|object| object.namespace.as_deref());
        let namespace = own_namespace.or(release.as_ref().map(|release| release.namespace.as_str()));
        let object = finding.object.as_ref().map(label);
        let cells =
            [Some(level_name(finding.level)), namespace, object.as_deref(), finding.policy.as_deref()];
        let mut text = self.table.row(cells, &(place + &finding.text(Phrasing::Stored)));
        text.extend(
            remedy.iter().map(|remedy| format!("{INDENT}remedy: {}\n", one_line(remedy, Table::MAX_TEXT))),
        );
        text.extend(diff.iter().flat_map(|diff| diff.lines()).map(|line| format!("{INDENT}{line}\n")));
        text
    }

    fn repair_row(&mut self, RepairResult { object, outcome, message, .. }: &RepairResult) -> String {
        let result = match outcome {
            Outcome::Repaired => "repaired",
            Outcome::WouldRepair => "would repair",
            Outcome::Conflict => "conflict",
            Outcome::Failed => "failed",
        };
        let message = message.as_deref().unwrap_or_default();
        self.table.row([Some(result), object.namespace.as_deref(), Some(&label(object)), None], message)
    }
}

fn label(object: &ObjectReference) -> String {
    format!("{}/{}", object.kind, object.name)
}

fn finding_json(AuditFinding { finding, origin, release, remedy, diff }: &AuditFinding) -> Value {
    json!({
        "level": finding.level,
        "origin": origin,
        "object": finding.object,
        "release": release,
        "policy": finding.policy.as_deref(),
        "code": finding.code,
        "path": (!finding.path.is_root()).then(|| finding.path.to_string()),
        "message": finding.text(Phrasing::Stored),
        "cure": remedy,
        "diff": diff,
    })
}

fn summary_line(summary: &Summary) -> String {
    let (objects, releases) =
        (counted(summary.objects, "object"), counted(summary.helm_releases, "Helm release"));
    let mut line =
        format!("{objects} and {releases}: {} refused, {} to change", summary.refused, summary.changed);
    let optional = [
        (summary.repaired, format!("{} repaired", summary.repaired)),
        (summary.warnings, counted(summary.warnings, "warning")),
        (summary.not_checked, format!("{} not checked", summary.not_checked)),
    ];
    line.extend(optional.iter().filter(|(count, _)| *count > 0).map(|(_, text)| format!(", {text}")));
    line + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_make_one_json_document_however_many_entries_each_list_has() {
        for (findings, repairs) in [(0, 0), (1, 0), (2, 0), (0, 1), (2, 2)] {
            let repair = || RepairResult {
                object: ObjectReference::of(&json!({"kind": "Pod"})),
                outcome: Outcome::Conflict,
                message: None,
                is_complete: true,
            };
            let mut report = Report::new(Format::Json);
            let mut text: String = (0..findings).map(|_| report.add(&Event::not_checked("a", "b"))).collect();
            text += &report.end_findings();
            text.extend((0..repairs).map(|_| report.add(&Event::Repair(repair()))));
            let json: Value = serde_json::from_str(&(text + &report.finish())).unwrap();
            let length = |list: &str| json[list].as_array().unwrap().len();
            assert_eq!((length("findings"), length("repairs")), (findings, repairs));
            assert_eq!(json["summary"]["notChecked"], findings);
        }
    }
}
