//! Writes each entry as it comes, and keeps only the counts.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;

use super::Format;
use super::finding::{Finding, Level};
use super::progress::Progress;
use super::repairs::{Outcome, Repair};
use super::table::Table;
use crate::cli::COULD_NOT_RUN;
use wasmgate_report::counted;

pub struct Report {
    pub progress: Progress,
    format: Format,
    table: Table,
    list: List,
    entries_in_list: usize,
    summary: Summary,
    /// The objects and revisions that are still refused or to be changed.
    unmended: usize,
}

/// The JSON list that is open.
#[derive(Clone, Copy, PartialEq)]
enum List {
    None,
    Findings,
    Repairs,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    objects: usize,
    helm_releases: usize,
    refused: usize,
    changed: usize,
    warnings: usize,
    not_checked: usize,
    repaired: usize,
}

impl Report {
    pub fn new(format: Format) -> Self {
        let (progress, table, summary) = (Progress::new(), Table::default(), Summary::default());
        Self { progress, format, table, list: List::None, entries_in_list: 0, summary, unmended: 0 }
    }

    pub fn count_object(&mut self) {
        self.summary.objects += 1;
        self.progress.reach(self.summary.objects);
    }

    /// A release counts once, with its latest revision.
    pub fn count_release(&mut self, is_latest: bool) {
        self.summary.helm_releases += usize::from(is_latest);
        self.progress.reach(self.summary.objects);
    }

    /// All that was found in one object or revision.
    pub fn add(&mut self, findings: &[Finding]) -> io::Result<()> {
        let count = |level| findings.iter().filter(|finding| finding.level == level).count();
        let (is_refused, is_at_fault) = (count(Level::Refused) > 0, findings.iter().any(Finding::is_fault));
        self.unmended += usize::from(is_at_fault);
        self.summary.refused += usize::from(is_refused);
        self.summary.changed += usize::from(is_at_fault && !is_refused);
        self.summary.warnings += count(Level::Warning);
        self.summary.not_checked += count(Level::NotChecked);
        findings.iter().try_for_each(|finding| {
            let text = match self.format {
                Format::Table => self.table.finding(finding),
                Format::Json => self.entry(List::Findings, finding),
            };
            self.print(&text)
        })
    }

    pub fn not_checked(&mut self, what: &str, cause: &dyn Display) -> io::Result<()> {
        self.add(&[Finding { message: format!("{what}: {cause}"), ..Finding::default() }])
    }

    pub fn policy_not_run(&mut self, policy: &str, message: String) -> io::Result<()> {
        self.add(&[Finding { policy: Some(policy.to_owned()), message, ..Finding::default() }])
    }

    /// Ends the findings, so that a question does not land in the middle of a line.
    pub fn begin_repairs(&mut self) -> io::Result<()> {
        let text = if self.format == Format::Json { self.open(List::Repairs) } else { String::new() };
        self.print(&text)
    }

    pub fn add_repair(
        &mut self,
        repair: &Repair,
        outcome: Outcome,
        message: Option<String>,
    ) -> io::Result<()> {
        if outcome == Outcome::Repaired {
            self.summary.repaired += 1;
            self.unmended -= usize::from(repair.is_complete);
        }
        let text = match self.format {
            Format::Table => self.table.repair(&repair.object, outcome, message.as_deref()),
            Format::Json => self.entry(
                List::Repairs,
                &json!({"object": repair.object, "result": outcome, "message": message}),
            ),
        };
        self.print(&text)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        let text = match self.format {
            Format::Table => self.summary.line(),
            Format::Json => {
                format!("{}], \"summary\": {}}}\n", self.open(List::Repairs), json!(self.summary))
            }
        };
        self.print(&text)
    }

    pub fn exit_code(&self, is_finished: bool) -> ExitCode {
        ExitCode::from(match () {
            () if self.unmended > 0 => 1,
            () if self.summary.not_checked > 0 || !is_finished => COULD_NOT_RUN,
            () => 0,
        })
    }

    /// Each entry has a line of its own.
    fn entry(&mut self, list: List, entry: &impl Serialize) -> String {
        let opening = self.open(list);
        self.entries_in_list += 1;
        format!("{opening}{}{}\n", if self.entries_in_list > 1 { ", " } else { "  " }, json!(entry))
    }

    fn open(&mut self, list: List) -> String {
        let mut text = String::new();
        if self.list == List::None {
            text += "{\"findings\": [\n";
        }
        if list == List::Repairs && self.list != List::Repairs {
            text += "], \"repairs\": [\n";
            self.entries_in_list = 0;
        }
        self.list = list;
        text
    }

    fn print(&mut self, text: &str) -> io::Result<()> {
        self.progress.erase();
        let mut stdout = io::stdout().lock();
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
    }
}

impl Summary {
    fn line(&self) -> String {
        let (objects, releases) =
            (counted(self.objects, "object"), counted(self.helm_releases, "Helm release"));
        let mut line =
            format!("{objects} and {releases}: {} refused, {} to change", self.refused, self.changed);
        let rarer = [
            (self.repaired, format!("{} repaired", self.repaired)),
            (self.warnings, counted(self.warnings, "warning")),
            (self.not_checked, format!("{} not checked", self.not_checked)),
        ];
        line.extend(rarer.iter().filter(|(count, _)| *count > 0).map(|(_, text)| format!(", {text}")));
        line + "\n"
    }
}
