//! Findings as text with their source lines, or in a format for programs.

mod annotation;
mod github;
mod sarif;

use std::io::IsTerminal;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Origin, Renderer, Snippet};
use serde::Serialize;
use serde_json::{Value, json};
pub use wasmgate_core::Level;
use wasmgate_core::{Finding, Path, one_line};

pub use self::github::github;
pub use self::sarif::sarif;
use super::judge::Judged;
use super::recognise::mentions_kind;
use crate::wording::counted;

/// The rule of a note that comes from no policy and no check.
const INPUT: &str = "input";
/// Of a longer line, such as a whole minified file, only the position is shown.
const MAX_LINE: usize = 2000;

pub struct Note {
    pub level: Level,
    pub message: String,
    /// `None` when it is about the whole file.
    pub range: Option<Range<usize>>,
    pub author: Author,
    pub path: Option<Path>,
    pub subject: Option<Subject>,
    /// Its source must not reach a CI log.
    pub is_secret: bool,
}

pub enum Author {
    Policy(Arc<str>),
    /// The name of one of wasmgate's own checks.
    Check(&'static str),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    api_version: Option<String>,
    kind: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    files: usize,
    objects: usize,
    pub refused: usize,
    pub changed: usize,
    pub not_checked: usize,
    pub errors: usize,
}

impl Note {
    pub fn error(range: Range<usize>, message: &str) -> Self {
        let message = message.to_owned();
        Self {
            level: Level::Error,
            message,
            range: Some(range),
            author: Author::Check(INPUT),
            path: None,
            subject: None,
            is_secret: false,
        }
    }

    pub fn of(finding: &Finding, range: Range<usize>) -> Self {
        let (level, path) = (finding.level, Some(finding.path.clone()));
        let author = finding.policy.clone().map_or(Author::Check(INPUT), Author::Policy);
        Self { level, author, path, ..Self::error(range, &finding.to_string()) }
    }

    pub fn of_check(name: &'static str, level: Level, path: Path, message: &str) -> Self {
        Self {
            level,
            author: Author::Check(name),
            path: Some(path),
            range: None,
            ..Self::error(0..0, message)
        }
    }

    pub fn rule(&self) -> &str {
        match &self.author {
            Author::Policy(name) => name,
            Author::Check(name) => name,
        }
    }
}

impl Subject {
    pub fn of(object: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Self {
            api_version: text(&object["apiVersion"]),
            kind: text(&object["kind"]),
            namespace: text(&object["metadata"]["namespace"]),
            name: text(&object["metadata"]["name"]),
        }
    }

    fn label(&self) -> String {
        let name: Vec<_> = [&self.namespace, &self.name].into_iter().flatten().map(String::as_str).collect();
        one_line(
            format!("in {} {}", self.kind.as_deref().unwrap_or_default(), name.join("/")).trim_end(),
            200,
        )
    }
}

impl Totals {
    pub fn of(files: &[Judged]) -> Self {
        files.iter().fold(Self::default(), |sum, file| Self {
            files: sum.files + 1,
            objects: sum.objects + file.objects,
            refused: sum.refused + file.refused,
            changed: sum.changed + file.changed,
            not_checked: sum.not_checked + file.not_checked,
            errors: sum.errors + file.notes.iter().filter(|note| note.level == Level::Error).count(),
        })
    }

    pub fn line(&self, changed: &str) -> String {
        let unless_none =
            |number: usize, text: String| if number > 0 { format!(", {text}") } else { String::new() };
        let rest = unless_none(self.not_checked, format!("{} not checked", self.not_checked))
            + &unless_none(self.errors, counted(self.errors, "error"));
        let (objects, files) = (counted(self.objects, "object"), counted(self.files, "file"));
        format!("{objects} in {files}: {} refused, {} {changed}{rest}\n", self.refused, self.changed)
    }
}

/// The notes whose level is wanted, in colour if `stream` is a terminal.
pub fn text(files: &[Judged], is_wanted: impl Fn(Level) -> bool, stream: &impl IsTerminal) -> String {
    let colour = stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let render = |(file, note, place): (&Judged, &Note, Option<Place>)| {
        let level = match note.level {
            Level::Error => annotate_snippets::Level::ERROR,
            Level::Refused => annotate_snippets::Level::ERROR.with_name("refused"),
            Level::Changed => annotate_snippets::Level::INFO.with_name("change"),
            Level::NotChecked => annotate_snippets::Level::WARNING.with_name("not checked"),
            Level::Warning => annotate_snippets::Level::WARNING,
        };
        let name = one_line(&file.input.name(), usize::MAX);
        let message = one_line(&note.message, usize::MAX);
        let group = match place {
            None => annotate_snippets::Group::with_title(level.primary_title(format!("{name}: {message}"))),
            Some(place) if !place.can_be_shown(note) => level
                .primary_title(message)
                .element(Origin::path(name).line(place.line).char_column(place.column)),
            Some(place) => {
                let mark = AnnotationKind::Primary
                    .span(place.marked)
                    .label(note.subject.as_ref().map(Subject::label));
                level
                    .primary_title(message)
                    .element(Snippet::source(place.text).line_start(place.line).path(name).annotation(mark))
            }
        };
        renderer.render(&[group]) + "\n\n"
    };
    placed(files).filter(|(_, note, _)| is_wanted(note.level)).map(render).collect()
}

pub fn json(files: &[Judged], totals: &Totals) -> String {
    let finding = |(file, note, place): (&Judged, &Note, Option<Place>)| {
        let shown = place.as_ref().filter(|place| place.can_be_shown(note));
        json!({
            "level": note.level,
            "file": file.input.name(),
            "line": place.as_ref().map(|place| place.line),
            "column": place.as_ref().map(|place| place.column),
            "source": shown.map(|place| place.text),
            "object": note.subject,
            "rule": note.rule(),
            "policy": matches!(note.author, Author::Policy(_)).then(|| note.rule()),
            "path": note.path.as_ref().map(Path::to_string),
            "message": note.message,
        })
    };
    format!("{:#}\n", json!({"findings": placed(files).map(finding).collect::<Vec<_>>(), "summary": totals}))
}

struct Place<'a> {
    line: usize,
    column: usize,
    /// The line, and the part of it that the note is about.
    text: &'a str,
    marked: Range<usize>,
}

impl Place<'_> {
    fn can_be_shown(&self, note: &Note) -> bool {
        // A line of JSON can hold a Secret beside the object that the note is about.
        let holds_a_secret = || self.text.contains('{') && mentions_kind(self.text, "Secret");
        !note.is_secret && self.text.len() <= MAX_LINE && !holds_a_secret()
    }

    /// The column after the marked part.
    fn end_column(&self) -> usize {
        self.column + self.text.get(self.marked.clone()).map_or(0, |marked| marked.chars().count())
    }
}

fn placed<'a>(files: &'a [Judged]) -> impl Iterator<Item = (&'a Judged<'a>, &'a Note, Option<Place<'a>>)> {
    files.iter().filter(|file| !file.notes.is_empty()).flat_map(|file| {
        let source = file.input.as_str();
        let breaks = source.match_indices(['\r', '\n']).filter(|(at, _)| !source[*at..].starts_with("\r\n"));
        let starts: Vec<_> = std::iter::once(0).chain(breaks.map(|(at, _)| at + 1)).collect();
        let place = move |range: &Range<usize>| {
            let line = starts.partition_point(|&start| start <= range.start);
            let (start, end) = (starts[line - 1], starts.get(line).copied().unwrap_or(source.len()));
            let text = source[start..end].trim_end_matches(['\r', '\n']);
            let within = |at: usize| text.floor_char_boundary(at.saturating_sub(start));
            let marked = within(range.start)..within(range.end);
            Place { line, column: 1 + text[..marked.start].chars().count(), text, marked }
        };
        file.notes.iter().map(move |note| (file, note, note.range.as_ref().map(&place)))
    })
}
