//! Findings for a person, each with its source line.

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};
use wasmgate_core::{Level, one_line};

use crate::file::{FileReport, positioned};
use crate::level_name;

/// Shows the findings whose level is wanted.
pub fn text(files: &[&FileReport], is_wanted: impl Fn(Level) -> bool, in_colour: bool) -> String {
    let renderer = if in_colour { Renderer::styled() } else { Renderer::plain() };
    let mut text = String::new();
    for (origin, entry, position) in positioned(files).filter(|(_, entry, _)| is_wanted(entry.finding.level))
    {
        let style = match entry.finding.level {
            Level::Error | Level::Refused => annotate_snippets::Level::ERROR,
            Level::Changed => annotate_snippets::Level::INFO,
            Level::NotChecked | Level::Warning => annotate_snippets::Level::WARNING,
        };
        let level = style.with_name(level_name(entry.finding.level));
        let [name, message] = [origin.to_string(), entry.message()].map(|text| one_line(&text, usize::MAX));
        let group = match position {
            None => Group::with_title(level.primary_title(format!("{name}: {message}"))),
            Some(at) if !entry.may_show(&at) => {
                level.primary_title(message).element(Origin::path(name).line(at.line).char_column(at.column))
            }
            Some(at) => {
                let mark = AnnotationKind::Primary.span(at.marked).label(entry.object_label());
                let source = Snippet::source(at.text).line_start(at.line).path(name).annotation(mark);
                level.primary_title(message).element(source)
            }
        };
        text += &(renderer.render(&[group]) + "\n\n");
    }
    text
}
