//! A finding of a policy, or of one of wasmgate's own checks. Only [`Finding::text`] turns it into a sentence.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Exception, Path, one_line};

const MAX_TEXT: usize = 1000;
const MAX_PATH: usize = 200;
const MAX_VALUE: usize = 80;

/// It prints as the user sees it: `POLICY: PATH = VALUE: MESSAGE`.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// Absent if the finding is wasmgate's own.
    pub policy: Option<Arc<str>>,
    /// A stable word for programs, chosen by the policy or the check.
    pub code: Option<Cow<'static, str>>,
    pub level: Level,
    /// Absent in a verdict, which is about one object. Whoever collects the findings of several sets it.
    pub object: Option<ObjectReference>,
    /// The field, in the object as the policy received it. For an edit, it is the first field changed.
    pub path: Path,
    /// The bytes at fault, where the value is a string.
    pub span: Option<Range<usize>>,
    /// The value at fault, or the one that an edit wrote.
    pub value: Option<Excerpt>,
    /// The words of the policy or the check, without anything that the other fields hold.
    pub message: String,
    pub detail: Detail,
}

/// From the most serious to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// A file could not be read or written, or `doctor` found something broken. No verdict has this level.
    Error,
    /// Refuses the request. The failure of a fail-closed policy has this level too.
    Refused,
    /// Describes an edit that was made.
    Changed,
    /// Something that the answer depends on could not be learned. Only a verdict on files has this level.
    NotChecked,
    Warning,
}

/// What kind of event a finding records, which decides the form of its sentence.
#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    /// The message is the whole sentence.
    Statement,
    /// The message is about the path and the value.
    Report,
    /// A denial by a policy in monitor mode.
    MonitoredDenial,
    /// A denial that was lifted, because the stored object has the same fault.
    ExistingFault,
    /// A denial that an exception has lifted. Without a message it is an edit that the exception has withheld.
    Waived { exception: Arc<Exception> },
    /// The message is the policy's reason, if it gave one. A monitored edit was not applied.
    Edit { summary: EditSummary, monitored: bool },
    /// An edit that was not applied. The message says why.
    WithheldEdit,
    /// An edit that replaced the edit of an earlier policy.
    Conflict { earlier_policy: String },
    /// The policy gave no answer. The message is the cause.
    Failure { refuses: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub enum EditSummary {
    Added,
    Removed,
    Replaced {
        old: Excerpt,
    },
    /// The fields that changed, or their parents if there are many.
    Fields(Vec<Path>),
}

/// The part of a value that a finding may show.
#[derive(Clone, Debug, PartialEq)]
pub enum Excerpt {
    /// The start of the value as JSON, on one line.
    Json(String),
    /// The value belongs to a Secret.
    Hidden,
}

/// How a sentence is adapted to what it is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phrasing {
    /// For a request or a manifest: "changed spec.x".
    Request,
    /// For a stored object, which is still as it was: "would change spec.x".
    Stored,
    /// For a list of faults, where an edit only shows what is wrong: "spec.x".
    Fault,
    /// For a node file, whose path inside the review means nothing to its owner: "changed the file".
    NodeFile,
    /// For a format that has a field of its own for the path of a denial.
    WithoutPath,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectReference {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    /// Empty if the object has none yet.
    pub name: String,
}

impl Finding {
    /// A finding of wasmgate's own, whose message is the whole sentence.
    pub fn new(level: Level, message: impl Into<String>) -> Self {
        Self {
            policy: None,
            code: None,
            level,
            object: None,
            path: Path::default(),
            span: None,
            value: None,
            message: message.into(),
            detail: Detail::Statement,
        }
    }

    pub fn with_code(self, code: &'static str) -> Self {
        Self { code: Some(code.into()), ..self }
    }

    pub fn about(self, object: ObjectReference) -> Self {
        Self { object: Some(object), ..self }
    }

    /// Whether the policy failed to answer. Such a finding says nothing about the object.
    pub fn is_failure(&self) -> bool {
        matches!(self.detail, Detail::Failure { .. })
    }

    /// Whether a policy objects to the object, be it only in monitor mode.
    pub fn is_violation(&self) -> bool {
        self.detail == Detail::MonitoredDenial || (self.level == Level::Refused && !self.is_failure())
    }

    pub fn exception(&self) -> Option<&Arc<Exception>> {
        if let Detail::Waived { exception } = &self.detail { Some(exception) } else { None }
    }

    /// Returns the sentence without the policy's name. Except for a [`Detail::Statement`], it is one line of bounded
    /// length.
    pub fn text(&self, phrasing: Phrasing) -> String {
        let (place, message) = (self.place(&self.path, phrasing), &self.message);
        let text = match &self.detail {
            Detail::Statement => return message.clone(),
            Detail::Report => self.report(phrasing),
            Detail::MonitoredDenial => {
                format!("in monitor mode; would have denied: {}", self.report(phrasing))
            }
            Detail::ExistingFault => {
                format!("admitted, since the stored object has this fault too: {}", self.report(phrasing))
            }
            Detail::Waived { exception } => {
                let until = exception
                    .spec
                    .expires
                    .as_ref()
                    .map_or("with no expiry".to_owned(), |time| format!("until {time}"));
                let what = if message.is_empty() {
                    format!("did not change {place}")
                } else {
                    self.report(phrasing)
                };
                format!("waived by the exception {} {until}: {what}", exception.name)
            }
            Detail::Edit { summary, monitored } => {
                let verb = match phrasing {
                    _ if *monitored => "in monitor mode; would have changed ",
                    Phrasing::Stored => "would change ",
                    Phrasing::Fault => "",
                    _ => "changed ",
                };
                format!("{verb}{}", self.edit(summary, phrasing))
            }
            Detail::WithheldEdit => format!("did not change {place}, because {message}"),
            Detail::Conflict { earlier_policy } => {
                format!("overwrote the edit of {earlier_policy} at {place}")
            }
            Detail::Failure { refuses: true } => {
                format!("the policy failed, and its failurePolicy is Fail: {message}")
            }
            Detail::Failure { refuses: false } => format!("the policy failed and was skipped: {message}"),
        };
        one_line(&text, MAX_TEXT)
    }

    fn report(&self, phrasing: Phrasing) -> String {
        let (place, message) = (self.place(&self.path, phrasing), &self.message);
        let omits_place =
            phrasing == Phrasing::WithoutPath || (phrasing == Phrasing::NodeFile && self.span.is_some());
        match &self.value {
            _ if self.path.is_root() => message.clone(),
            Some(value) if omits_place => format!("{value}: {message}"),
            None if omits_place => message.clone(),
            Some(value) => format!("{place} = {value}: {message}"),
            None => format!("{place}: {message}"),
        }
    }

    fn edit(&self, summary: &EditSummary, phrasing: Phrasing) -> String {
        let place = self.place(&self.path, phrasing);
        let new = self.value.as_ref().map(Excerpt::to_string).unwrap_or_default();
        match summary {
            EditSummary::Added => format!("{place}: added {new}"),
            EditSummary::Removed => format!("{place}: removed"),
            EditSummary::Replaced { old } => format!("{place} from {old} to {new}"),
            EditSummary::Fields(paths) => {
                let places: Vec<_> = paths.iter().map(|path| self.place(path, phrasing)).collect();
                let separator = if self.message.is_empty() { "" } else { ": " };
                let text = format!("{}{separator}{}", places.join(", "), self.message);
                let shows_value =
                    !new.is_empty() && !matches!(phrasing, Phrasing::Fault | Phrasing::NodeFile);
                if shows_value { format!("{text} (new value: {new})") } else { text }
            }
        }
    }

    fn place(&self, path: &Path, phrasing: Phrasing) -> String {
        match phrasing {
            _ if path.is_root() => "the object".to_owned(),
            Phrasing::NodeFile if *path == self.path => "the file".to_owned(),
            _ => one_line(&path.to_string(), MAX_PATH),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(policy) = &self.policy {
            write!(out, "{policy}: ")?;
        }
        out.write_str(&self.text(Phrasing::Request))
    }
}

impl Excerpt {
    pub fn of_json(json: &str) -> Self {
        Self::Json(one_line(json, MAX_VALUE))
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if let Self::Json(json) = self { json } else { "(hidden)" })
    }
}

impl ObjectReference {
    pub fn of(object: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Self {
            api_version: text(&object["apiVersion"]).unwrap_or_default(),
            kind: text(&object["kind"]).unwrap_or_default(),
            namespace: text(&object["metadata"]["namespace"]),
            name: text(&object["metadata"]["name"]).unwrap_or_default(),
        }
    }

    pub fn is_secret(&self) -> bool {
        self.api_version == "v1" && self.kind == "Secret"
    }
}

/// Such as `Pod shop/web`.
impl fmt::Display for ObjectReference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.namespace.iter().chain(Some(&self.name).filter(|name| !name.is_empty()));
        out.write_str(&self.kind)?;
        parts.zip([' ', '/']).try_for_each(|(part, separator)| write!(out, "{separator}{part}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn finding(detail: Detail) -> Finding {
        let (path, value) = (Path::from_keys(&["data", "Corefile"]), Some(Excerpt::of_json("\"::1\"")));
        Finding { path, value, detail, ..Finding::new(Level::Refused, "it loops") }
    }

    #[test]
    fn an_edit_is_worded_for_what_it_is_about() {
        let summary = EditSummary::Fields(vec![Path::from_keys(&["data", "Corefile"])]);
        let edit = finding(Detail::Edit { summary, monitored: false });
        assert_eq!(edit.text(Phrasing::Request), r#"changed data.Corefile: it loops (new value: "::1")"#);
        assert_eq!(edit.text(Phrasing::Stored), r#"would change data.Corefile: it loops (new value: "::1")"#);
        assert_eq!(edit.text(Phrasing::Fault), "data.Corefile: it loops");
        assert_eq!(edit.text(Phrasing::NodeFile), "changed the file: it loops");
    }

    #[test]
    fn a_report_names_its_path_only_where_that_helps() {
        let whole = finding(Detail::Report);
        assert_eq!(whole.text(Phrasing::Request), "data.Corefile = \"::1\": it loops");
        assert_eq!(whole.text(Phrasing::WithoutPath), "\"::1\": it loops");
        assert_eq!(whole.text(Phrasing::NodeFile), "the file = \"::1\": it loops");
        assert_eq!(Finding { span: Some(1..4), ..whole }.text(Phrasing::NodeFile), "\"::1\": it loops");
    }

    #[test]
    fn a_reference_leaves_out_what_the_object_lacks() {
        for (metadata, expected) in [
            (json!({"namespace": "shop", "name": "web"}), "Pod shop/web"),
            (json!({"name": "web"}), "Pod web"),
            (json!({}), "Pod"),
        ] {
            assert_eq!(
                ObjectReference::of(&json!({"kind": "Pod", "metadata": metadata})).to_string(),
                expected
            );
        }
    }
}
