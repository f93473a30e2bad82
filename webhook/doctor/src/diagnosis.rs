//! A finding of `doctor`, with its place and its remedies.

use std::fmt::Display;

use serde::Serialize;
use wasmgate_core::{Excerpt, Finding, Level, ObjectReference, Phrasing};

#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// Its code is a cause from docs/reference/doctor.md. A fault has [`Level::Error`], and a note has [`Level::Warning`].
    pub finding: Finding,
    /// The webhook's name, where the object is a webhook configuration.
    pub webhook: Option<String>,
    pub impact: Option<Impact>,
    pub file: Option<String>,
    pub line: Option<usize>,
    /// The least drastic comes first.
    pub remedies: Vec<Remedy>,
}

/// What a broken webhook does to writes.
#[derive(Clone, Debug)]
pub enum Impact {
    NoRules,
    FailsOpen,
    /// It refuses the requests that the text describes.
    Blocks(String),
}

#[derive(Clone, Debug, Serialize)]
pub struct Remedy {
    pub text: String,
    pub command: Option<String>,
}

impl Diagnosis {
    pub(crate) fn fault(cause: &'static str, message: impl Into<String>) -> Self {
        Self::of(cause, Finding::new(Level::Error, message))
    }

    pub(crate) fn note(cause: &'static str, message: impl Into<String>) -> Self {
        Self::of(cause, Finding::new(Level::Warning, message))
    }

    pub(crate) fn not_checked(what: &str, why: impl Display) -> Self {
        Self::of("not-checked", Finding::new(Level::NotChecked, format!("{what}: {why}")))
    }

    /// Takes over a policy's finding, with its path and value, at a level of doctor's choosing.
    pub(crate) fn from_policy(level: Level, cause: &'static str, finding: &Finding) -> Self {
        Self::of(cause, Finding { level, ..finding.clone() })
    }

    fn of(cause: &'static str, finding: Finding) -> Self {
        let finding = finding.with_code(cause);
        Self { finding, webhook: None, impact: None, file: None, line: None, remedies: Vec::new() }
    }

    pub(crate) fn about(self, object: &ObjectReference) -> Self {
        Self { finding: self.finding.about(object.clone()), ..self }
    }

    pub(crate) fn in_file(self, file: &str) -> Self {
        Self { file: Some(file.to_owned()), ..self }
    }

    pub(crate) fn at_line(self, line: Option<usize>) -> Self {
        Self { line, ..self }
    }

    /// Adds a remedy that has no command.
    pub(crate) fn advise(mut self, text: impl Into<String>) -> Self {
        self.remedies.push(Remedy { text: text.into(), command: None });
        self
    }

    /// Adds a remedy with a command for the user to run.
    pub(crate) fn offer(mut self, text: impl Into<String>, command: String) -> Self {
        self.remedies.push(Remedy { text: text.into(), command: Some(command) });
        self
    }

    pub fn is_fault(&self) -> bool {
        self.finding.level == Level::Error
    }

    pub fn cause(&self) -> &str {
        self.finding.code.as_deref().unwrap_or_default()
    }

    /// Whether the value at fault contains `part`.
    pub(crate) fn is_about_value(&self, part: &str) -> bool {
        matches!(&self.finding.value, Some(Excerpt::Json(value)) if !part.is_empty() && value.contains(part))
    }

    pub fn message(&self) -> String {
        let text = self.finding.text(if self.file.is_some() { Phrasing::NodeFile } else { Phrasing::Fault });
        let consequence = match self.impact {
            None => return text,
            Some(Impact::NoRules) => "; it has no rules, so it blocks nothing",
            Some(Impact::FailsOpen) => "; its failurePolicy is Ignore, so writes pass unchecked",
            Some(Impact::Blocks(_)) => "",
        };
        let is_wasmgate = self.finding.object.as_ref().is_some_and(|it| it.name == wasmgate_cluster::NAME);
        format!("{}{text}{consequence}", if is_wasmgate { "wasmgate is unhealthy: " } else { "" })
    }

    /// The requests that a broken webhook refuses.
    pub fn blocks(&self) -> Option<&str> {
        if let Some(Impact::Blocks(requests)) = &self.impact { Some(requests) } else { None }
    }
}

/// Such as `a, b, c and 4 more`.
pub fn some_of(names: &[String], most: usize) -> String {
    match names.split_at(names.len().min(most)) {
        (shown, []) => shown.join(", "),
        (shown, rest) => format!("{} and {} more", shown.join(", "), rest.len()),
    }
}
