//! One thing that `doctor` has to say.

use std::fmt::{self, Display};

use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub level: Level,
    /// A stable word for programs, listed in docs/doctor.md.
    pub cause: &'static str,
    pub object: Option<Subject>,
    /// Which of a configuration's webhooks.
    pub webhook: Option<String>,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
    /// The requests that a webhook refuses.
    pub blocks: Option<String>,
    /// The least drastic step first.
    pub cure: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Fault,
    NotChecked,
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Subject {
    pub kind: &'static str,
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    pub text: String,
    pub command: Option<String>,
}

impl Finding {
    pub fn fault(cause: &'static str, message: impl Into<String>) -> Self {
        Self {
            level: Level::Fault,
            cause,
            object: None,
            webhook: None,
            file: None,
            line: None,
            message: message.into(),
            blocks: None,
            cure: Vec::new(),
        }
    }

    pub fn note(cause: &'static str, message: impl Into<String>) -> Self {
        Self { level: Level::Note, ..Self::fault(cause, message) }
    }

    pub fn not_checked(what: &str, why: impl Display) -> Self {
        Self { level: Level::NotChecked, ..Self::fault("not-checked", format!("{what}: {why}")) }
    }

    pub fn about(self, subject: &Subject) -> Self {
        Self { object: Some(subject.clone()), ..self }
    }

    pub fn in_file(self, file: &str) -> Self {
        Self { file: Some(file.to_owned()), ..self }
    }

    pub fn advise(mut self, text: impl Into<String>) -> Self {
        self.cure.push(Step { text: text.into(), command: None });
        self
    }

    pub fn run(mut self, text: impl Into<String>, command: String) -> Self {
        self.cure.push(Step { text: text.into(), command: Some(command) });
        self
    }
}

impl Subject {
    pub fn of(kind: &'static str, object: &Value) -> Self {
        let field = |key| object["metadata"][key].as_str().map(str::to_owned);
        Self { kind, namespace: field("namespace"), name: field("name").unwrap_or_default() }
    }
}

impl Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(out, "{} {namespace}/{}", self.kind, self.name),
            None => write!(out, "{} {}", self.kind, self.name),
        }
    }
}
