//! A finding as a code host shows it: on a file of the repository.

use std::path::{Component, Path, PathBuf};

use wasmgate_core::one_line;

use super::{Level, Place, placed};
use crate::files::inputs::Origin;
use crate::files::judge::Judged;

pub struct Annotation<'a> {
    pub rule: &'a str,
    /// `error` for whatever fails the run, or else `warning`.
    pub severity: &'static str,
    pub message: String,
    /// Relative to the working directory, if it lies within it.
    pub file: Option<PathBuf>,
    /// Absent where the lines are not those of the file.
    pub place: Option<Place<'a>>,
}

pub fn annotations<'a>(files: &'a [Judged]) -> impl Iterator<Item = Annotation<'a>> {
    let here = std::env::current_dir().unwrap_or_default();
    placed(files).map(move |(judged, note, place)| {
        let (file, place) = match &judged.input.origin {
            Origin::File(path) => (Some(path), place),
            Origin::Kustomization { file, .. } => (file.as_ref(), None),
            Origin::Stdin => (None, place),
        };
        let prefix = if note.level == Level::NotChecked { "not checked: " } else { "" };
        let subject =
            note.subject.as_ref().map(|subject| format!(" ({})", subject.label())).unwrap_or_default();
        Annotation {
            rule: note.rule(),
            severity: if note.level == Level::Warning { "warning" } else { "error" },
            message: one_line(&format!("{prefix}{}{subject}", note.message), usize::MAX),
            file: file.map(|file| relative(file, &here)),
            place,
        }
    })
}

fn relative(file: &Path, here: &Path) -> PathBuf {
    let has_detour = file.components().any(|part| part == Component::ParentDir);
    let direct = has_detour.then(|| file.canonicalize().ok()).flatten().unwrap_or_else(|| file.to_owned());
    direct
        .strip_prefix(here)
        .unwrap_or(&direct)
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect()
}
