//! The result of an examination, as text or JSON.

use serde_json::{Value, json};
use wasmgate_core::{Level, one_line};
use wasmgate_report::counted;

use crate::{Diagnosis, Host};

const LONGEST_MESSAGE: usize = 2000;

pub struct Report {
    /// Faults come first, and notes last.
    pub diagnoses: Vec<Diagnosis>,
    pub node: Option<Host>,
}

impl Report {
    pub(crate) fn new(mut diagnoses: Vec<Diagnosis>, node: Option<Host>) -> Self {
        diagnoses.sort_by_key(|it| it.finding.level);
        // Two findings that differ only in their column would print alike.
        diagnoses.dedup_by_key(|it| to_json(it));
        Self { diagnoses, node }
    }

    /// The numbers of faults, of things not checked, and of notes.
    pub fn counts(&self) -> [usize; 3] {
        [Level::Error, Level::NotChecked, Level::Warning]
            .map(|level| self.diagnoses.iter().filter(|it| it.finding.level == level).count())
    }

    pub fn json(&self) -> String {
        let mut report = json!({"findings": self.diagnoses.iter().map(to_json).collect::<Value>()});
        if let Some(node) = &self.node {
            report["node"] = json!(node);
        }
        let [faults, not_checked, notes] = self.counts();
        report["summary"] = json!({"faults": faults, "notChecked": not_checked, "notes": notes});
        format!("{report:#}\n")
    }

    pub fn text(&self) -> String {
        let host = self.node.as_ref();
        let paragraphs = (host.map(Host::survey).into_iter())
            .chain(self.diagnoses.iter().map(paragraph))
            .chain(host.map(Host::advice))
            .chain([vec![self.summary()]]);
        // Messages quote webhooks, events and files, whose control characters must not reach the terminal.
        let print = |lines: Vec<String>| lines.iter().map(|line| one_line(line, usize::MAX) + "\n").collect();
        paragraphs.filter(|lines| !lines.is_empty()).map(print).collect::<Vec<String>>().join("\n")
    }

    fn summary(&self) -> String {
        let [faults, not_checked, notes] = self.counts();
        let mut parts = vec![match faults + not_checked {
            0 => "no faults found".to_owned(),
            _ => counted(faults, "fault"),
        }];
        parts.extend((not_checked > 0).then(|| format!("{not_checked} not checked")));
        parts.extend((notes > 0).then(|| counted(notes, "note")));
        parts.join(", ")
    }
}

fn level_name(diagnosis: &Diagnosis) -> &'static str {
    match diagnosis.finding.level {
        Level::Warning => "note",
        Level::NotChecked => "not checked",
        _ => "fault",
    }
}

fn to_json(diagnosis: &Diagnosis) -> Value {
    let object = diagnosis.finding.object.as_ref();
    json!({
        "level": level_name(diagnosis).replace(' ', "-"),
        "cause": diagnosis.cause(),
        "object": object.map(|it| json!({"kind": it.kind, "namespace": it.namespace, "name": it.name})),
        "webhook": diagnosis.webhook,
        "file": diagnosis.file,
        "line": diagnosis.line,
        "message": diagnosis.message(),
        "blocks": diagnosis.blocks(),
        "cure": diagnosis.remedies,
    })
}

fn paragraph(diagnosis: &Diagnosis) -> Vec<String> {
    let line = diagnosis.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = [
        diagnosis.finding.object.as_ref().map(ToString::to_string),
        diagnosis.webhook.as_ref().map(|name| format!("webhook {name}")),
        diagnosis.file.as_ref().map(|file| format!("{file}{line}")),
    ];
    let place = place.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let (level, message) = (level_name(diagnosis), one_line(&diagnosis.message(), LONGEST_MESSAGE));
    let mut lines = match place.is_empty() {
        true => vec![format!("{level}: {message}")],
        false => vec![format!("{level}: {place}"), format!("  {message}")],
    };
    lines.extend(diagnosis.blocks().map(|blocks| format!("  blocks: {blocks}")));
    for (index, remedy) in diagnosis.remedies.iter().enumerate() {
        lines.push(format!("  {:7} {}", if index == 0 { "remedy:" } else { "" }, remedy.text));
        lines.extend(remedy.command.iter().map(|command| format!("            {command}")));
    }
    lines
}
