//! Findings with their positions in a file.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use serde::Serialize;
use wasmgate_core::objects::mentions_kind;
use wasmgate_core::{Finding, Level, Phrasing, one_line};

use crate::{code, counted};

/// For a longer line, such as a minified file, only the position is shown.
const MAX_LINE: usize = 2000;

/// Where a text came from. It prints as its name in a report.
pub enum Origin {
    File(PathBuf),
    Stdin,
    /// The output of kustomize. `file` is the kustomization, unless the folder is remote.
    Kustomization {
        folder: PathBuf,
        file: Option<PathBuf>,
    },
}

pub struct FileReport<'a> {
    pub origin: &'a Origin,
    pub text: &'a str,
    pub findings: Vec<FileFinding>,
    /// How many objects the file holds, and how many of them have each outcome.
    pub objects: usize,
    pub refused: usize,
    pub changed: usize,
    pub not_checked: usize,
}

pub struct FileFinding {
    pub finding: Finding,
    /// Its bytes in the file's text. Absent if it is about the whole file.
    pub range: Option<Range<usize>>,
    pub remark: Option<Remark>,
    pub is_in_node_file: bool,
    /// The source line of a Secret is never shown, since reports end up in CI logs.
    pub is_in_secret: bool,
}

#[derive(Clone, Copy)]
pub enum Remark {
    /// The policy refuses the object only once its unknown fields are dropped.
    AfterDroppingFields,
    /// The edit was not applied, because the object is refused.
    NotApplied,
    NotWritten,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub files: usize,
    pub objects: usize,
    pub refused: usize,
    pub changed: usize,
    pub not_checked: usize,
    pub errors: usize,
}

/// The line that a finding is about.
pub(crate) struct Position<'a> {
    pub line: usize,
    pub column: usize,
    pub text: &'a str,
    /// The bytes of `text` at fault.
    pub marked: Range<usize>,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(out),
            Self::Stdin => out.write_str("<stdin>"),
            Self::Kustomization { folder, .. } => write!(out, "<kustomize {}>", folder.display()),
        }
    }
}

impl<'a> FileReport<'a> {
    pub fn new(origin: &'a Origin, text: &'a str) -> Self {
        Self { origin, text, findings: Vec::new(), objects: 0, refused: 0, changed: 0, not_checked: 0 }
    }

    pub fn errors(&self) -> usize {
        self.findings.iter().filter(|entry| entry.finding.level == Level::Error).count()
    }
}

impl FileFinding {
    pub fn new(finding: Finding, range: Option<Range<usize>>) -> Self {
        Self { finding, range, remark: None, is_in_node_file: false, is_in_secret: false }
    }

    /// The name of the policy, or else the code of wasmgate's own check.
    pub(crate) fn rule(&self) -> &str {
        self.finding.policy.as_deref().or(self.finding.code.as_deref()).unwrap_or_default()
    }

    pub(crate) fn message(&self) -> String {
        let phrasing = if self.is_in_node_file { Phrasing::NodeFile } else { Phrasing::Request };
        let (rule, text) = (self.rule(), self.finding.text(phrasing));
        let remark = match self.remark {
            Some(Remark::AfterDroppingFields) => " (once the unknown fields are dropped)",
            Some(Remark::NotApplied) => " (not applied while the object is refused)",
            Some(Remark::NotWritten) => " (not written)",
            None => "",
        };
        match rule {
            code::INPUT | code::NOT_CHECKED if self.finding.policy.is_none() => text,
            _ => format!("{rule}: {text}{remark}"),
        }
    }

    /// Such as `in Pod shop/web`.
    pub(crate) fn object_label(&self) -> Option<String> {
        self.finding.object.as_ref().map(|object| one_line(&format!("in {object}"), 200))
    }

    pub(crate) fn may_show(&self, position: &Position) -> bool {
        // A line of JSON can hold a Secret beside the object that the finding is about.
        let holds_a_secret = || position.text.contains('{') && mentions_kind(position.text, "Secret");
        !self.is_in_secret && position.text.len() <= MAX_LINE && !holds_a_secret()
    }
}

impl Totals {
    pub fn of(files: &[&FileReport]) -> Self {
        let sum = |count: fn(&FileReport) -> usize| files.iter().map(|file| count(file)).sum();
        Self {
            files: files.len(),
            objects: sum(|file| file.objects),
            refused: sum(|file| file.refused),
            changed: sum(|file| file.changed),
            not_checked: sum(|file| file.not_checked),
            errors: sum(|file| file.errors()),
        }
    }

    /// The last line of a report. `changed` is the word for the changed objects, such as "repaired".
    pub fn line(&self, changed: &str) -> String {
        let (objects, files) = (counted(self.objects, "object"), counted(self.files, "file"));
        let mut line = format!("{objects} in {files}: {} refused, {} {changed}", self.refused, self.changed);
        line.extend((self.not_checked > 0).then(|| format!(", {} not checked", self.not_checked)));
        line.extend((self.errors > 0).then(|| format!(", {}", counted(self.errors, "error"))));
        line + "\n"
    }
}

impl Position<'_> {
    /// The column after the marked part.
    pub fn end_column(&self) -> usize {
        self.column + self.text.get(self.marked.clone()).map_or(0, |marked| marked.chars().count())
    }
}

/// Every finding, with its file's origin and its position there.
pub(crate) fn positioned<'a>(
    files: &'a [&FileReport],
) -> impl Iterator<Item = (&'a Origin, &'a FileFinding, Option<Position<'a>>)> {
    files.iter().filter(|file| !file.findings.is_empty()).flat_map(|file| {
        let source = file.text;
        let breaks = source.match_indices(['\r', '\n']).filter(|(at, _)| !source[*at..].starts_with("\r\n"));
        let starts: Vec<_> = std::iter::once(0).chain(breaks.map(|(at, _)| at + 1)).collect();
        let position = move |range: &Range<usize>| {
            let line = starts.partition_point(|&start| start <= range.start);
            let (start, end) = (starts[line - 1], starts.get(line).copied().unwrap_or(source.len()));
            let text = source[start..end].trim_end_matches(['\r', '\n']);
            let within = |at: usize| text.floor_char_boundary(at.saturating_sub(start));
            let marked = within(range.start)..within(range.end);
            Position { line, column: 1 + text[..marked.start].chars().count(), text, marked }
        };
        file.findings.iter().map(move |entry| (file.origin, entry, entry.range.as_ref().map(&position)))
    })
}
