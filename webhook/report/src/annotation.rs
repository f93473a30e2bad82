//! A finding as a code host shows it: on a file of the repository.

use std::path::{Component, Path, PathBuf};

use wasmgate_core::{Level, one_line};

use crate::file::{FileReport, Origin, Position, positioned};

pub struct Annotation<'a> {
    pub rule: &'a str,
    /// `error` for whatever fails the run, or else `warning`.
    pub severity: &'static str,
    pub message: String,
    /// Relative to the working directory, if it lies within it.
    pub file: Option<PathBuf>,
    /// Absent for kustomize's output, whose lines are not those of the file.
    pub position: Option<Position<'a>>,
}

pub fn annotations<'a>(files: &'a [&FileReport]) -> impl Iterator<Item = Annotation<'a>> {
    let here = std::env::current_dir().unwrap_or_default();
    positioned(files).map(move |(origin, entry, position)| {
        let (file, position) = match origin {
            Origin::File(path) => (Some(path), position),
            Origin::Kustomization { file, .. } => (file.as_ref(), None),
            Origin::Stdin => (None, position),
        };
        let prefix = if entry.finding.level == Level::NotChecked { "not checked: " } else { "" };
        let object = entry.object_label().map(|label| format!(" ({label})")).unwrap_or_default();
        Annotation {
            rule: entry.rule(),
            severity: if entry.finding.level == Level::Warning { "warning" } else { "error" },
            message: one_line(&format!("{prefix}{}{object}", entry.message()), usize::MAX),
            file: file.map(|file| relative(file, &here)),
            position,
        }
    })
}

fn relative(file: &Path, here: &Path) -> PathBuf {
    let has_detour = file.components().any(|part| part == Component::ParentDir);
    let direct = has_detour.then(|| file.canonicalize().ok()).flatten().unwrap_or_else(|| file.to_owned());
    let within = direct.strip_prefix(here).unwrap_or(&direct);
    within.components().filter(|part| *part != Component::CurDir).collect()
}
