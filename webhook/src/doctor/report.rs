//! The findings as text or JSON, and the exit status.

use std::process::ExitCode;

use serde::Serialize;
use wasmgate_core::one_line;

use super::finding::{Finding, Level};
use super::node::Host;
use crate::cli::COULD_NOT_RUN;
use wasmgate_report::counted;

const LONGEST_MESSAGE: usize = 2000;

#[derive(Serialize)]
pub struct Report {
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<Host>,
    summary: Summary,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    faults: usize,
    not_checked: usize,
    notes: usize,
}

impl Report {
    pub fn new(mut findings: Vec<Finding>, node: Option<Host>) -> Self {
        findings.sort_by_key(|finding| finding.level);
        findings.dedup();
        let [faults, not_checked, notes] = [Level::Fault, Level::NotChecked, Level::Note]
            .map(|level| findings.iter().filter(|finding| finding.level == level).count());
        Self { findings, node, summary: Summary { faults, not_checked, notes } }
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self.summary {
            Summary { faults: 1.., .. } => 1,
            Summary { not_checked: 1.., .. } => COULD_NOT_RUN,
            _ => 0,
        })
    }

    pub fn text(&self) -> String {
        let host = self.node.as_ref();
        let paragraphs = (host.map(Host::survey).into_iter())
            .chain(self.findings.iter().map(paragraph))
            .chain(host.map(Host::advice))
            .chain([vec![self.summary.line()]]);
        // Messages quote webhooks, events and files, none of which may write to the terminal.
        let print = |lines: Vec<String>| lines.iter().map(|line| one_line(line, usize::MAX) + "\n").collect();
        paragraphs.filter(|lines| !lines.is_empty()).map(print).collect::<Vec<String>>().join("\n")
    }
}

impl Summary {
    fn line(&self) -> String {
        let mut parts = vec![match (self.faults, self.not_checked) {
            (0, 0) => "no faults found".to_owned(),
            (faults, _) => counted(faults, "fault"),
        }];
        parts.extend((self.not_checked > 0).then(|| format!("{} not checked", self.not_checked)));
        parts.extend((self.notes > 0).then(|| counted(self.notes, "note")));
        parts.join(", ")
    }
}

fn paragraph(finding: &Finding) -> Vec<String> {
    let level = match finding.level {
        Level::Fault => "fault",
        Level::NotChecked => "not checked",
        Level::Note => "note",
    };
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = [
        finding.object.as_ref().map(ToString::to_string),
        finding.webhook.as_ref().map(|name| format!("webhook {name}")),
        finding.file.as_ref().map(|file| format!("{file}{line}")),
    ];
    let place = place.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let message = one_line(&finding.message, LONGEST_MESSAGE);
    let mut lines = match place.is_empty() {
        true => vec![format!("{level}: {message}")],
        false => vec![format!("{level}: {place}"), format!("  {message}")],
    };
    lines.extend(finding.blocks.iter().map(|blocks| format!("  blocks: {blocks}")));
    for (index, step) in finding.cure.iter().enumerate() {
        lines.push(format!("  {} {}", if index == 0 { "cure:" } else { "     " }, step.text));
        lines.extend(step.command.iter().map(|command| format!("          {command}")));
    }
    lines
}
