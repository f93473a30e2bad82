//! What the chain decided.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::json::{self, Change, Node};
use crate::{Finding, Level, Review};

pub struct Verdict {
    /// In the order in which the policies ran.
    pub findings: Vec<Finding>,
    pub runs: Vec<Run>,
    pub(crate) before: Review,
    /// Present once a policy has changed the object.
    pub(crate) after: Option<Review>,
    /// The webhooks that are called for this write, which share the room for warnings.
    pub(crate) calls: usize,
}

/// The outcome of one policy, and the time that it took.
#[derive(Clone, Debug)]
pub struct Run {
    pub policy: Arc<str>,
    pub digest: Arc<str>,
    pub outcome: Outcome,
    pub time: Duration,
    /// The policy's own keys and values for the audit log.
    pub audit_annotations: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Allowed,
    Warned,
    Waived,
    Changed,
    Denied,
    WouldChange,
    WouldDeny,
    Failed,
    OutOfTime,
    Unfinished,
    OutOfMemory,
}

impl Verdict {
    /// Admits the request as it is.
    pub fn untouched(review: &Review) -> Self {
        Self { findings: Vec::new(), runs: Vec::new(), before: review.clone(), after: None, calls: 1 }
    }

    pub fn is_allowed(&self) -> bool {
        self.findings.iter().all(|finding| finding.level != Level::Refused)
    }

    pub fn is_edited(&self) -> bool {
        self.after.is_some()
    }

    /// The request after every edit.
    pub fn review(&self) -> &Review {
        self.after.as_ref().unwrap_or(&self.before)
    }

    /// The object to store, if it is admitted and differs from the one that came in.
    pub fn changed_object(&self) -> Option<Value> {
        let (before, after) = self.objects()?;
        (!json::same(before, after)).then(|| after.to_value())
    }

    /// Returns the changes from the object that came in to the one to store.
    pub fn changes(&self) -> Vec<Change> {
        self.objects().map(|(before, after)| json::diff(before, after)).unwrap_or_default()
    }

    fn objects(&self) -> Option<(Node<'_>, Node<'_>)> {
        let after = self.after.as_ref().filter(|_| self.is_allowed())?;
        self.before.object().zip(after.object())
    }
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::OutOfTime | Self::Unfinished | Self::OutOfMemory)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Warned => "warned",
            Self::Waived => "waived",
            Self::Changed => "changed",
            Self::Denied => "denied",
            Self::WouldChange => "would_change",
            Self::WouldDeny => "would_deny",
            Self::Failed => "failed",
            Self::OutOfTime => "out_of_time",
            Self::Unfinished => "unfinished",
            Self::OutOfMemory => "out_of_memory",
        }
    }
}

/// Makes text fit for a header or a log line: control characters escaped, and at most `longest` characters.
pub fn one_line(text: &str, longest: usize) -> String {
    if text.len() <= longest && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let mut line = String::new();
    for (count, character) in text.chars().enumerate() {
        match character {
            _ if count == longest => return line + "...",
            '\u{2028}' | '\u{2029}' => line.extend(character.escape_default()),
            _ if character.is_control() => line.extend(character.escape_default()),
            _ => line.push(character),
        }
    }
    line
}

/// The start of a guest's text, fit for a log line or a message.
pub fn excerpt(text: &[u8]) -> String {
    one_line(String::from_utf8_lossy(&text[..text.len().min(4096)]).trim(), 1000)
}
