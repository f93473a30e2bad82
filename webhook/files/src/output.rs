//! Where repaired text goes: a stream, a diff, or back into its file.

use std::time::Duration;

use itertools::Itertools;
use similar::TextDiff;
use wasmgate_core::{Level, one_line};
use wasmgate_manifest::{read_documents, replace_file};

use crate::Judged;
use crate::interruptions::Postponed;

const SEPARATOR: &str = "---\n";
/// After this a diff is still right, but may not be the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// All files as one UTF-8 stream that kubectl can read.
pub fn stream(files: &mut [Judged]) -> String {
    if let [file] = files
        && !file.is_template
    {
        return with_utf8_mark(file, file.repaired());
    }
    let mut stream = String::new();
    for file in files.iter_mut().filter(|file| !file.is_template) {
        if file.node_file.is_some() {
            let level = if file.repairs.is_empty() { Level::Warning } else { Level::Error };
            file.add(level, None, "a node file cannot share standard output; fix it alone, or use --write");
            file.drop_repairs();
            continue;
        }
        let text = file.repaired();
        // JSON values may follow each other directly, but once in a YAML stream they need separators.
        let starts =
            read_documents(&text).map(|read| read.map_or_else(|bad| bad.range, |good| good.range()).start);
        let mut at = 0;
        for end in starts.skip(1).filter(|_| text.trim_start().starts_with('{')).chain([text.len()]) {
            push_document(&mut stream, &text[at..end]);
            at = end;
        }
    }
    stream
}

fn push_document(stream: &mut String, text: &str) {
    if !text.starts_with("---") && !stream.ends_with("\n---\n") {
        *stream += SEPARATOR;
    }
    *stream += text;
    if !stream.ends_with('\n') {
        stream.push('\n');
    }
}

/// Puts back the byte-order mark of a UTF-8 file.
fn with_utf8_mark(file: &Judged, text: String) -> String {
    let encoded = file.input.text.as_ref().ok().map(|original| original.encode(&text));
    encoded.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(text)
}

impl Judged<'_> {
    /// The repairs as a unified diff.
    pub fn diff(&self) -> String {
        if self.repairs.is_empty() {
            return String::new();
        }
        let name = one_line(&self.input.origin.to_string(), usize::MAX);
        let [old, new] =
            [self.input.as_str().to_owned(), self.repaired()].map(|text| with_utf8_mark(self, text));
        let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&old, &new);
        diff.unified_diff().header(&name, &name).to_string()
    }
}

/// Writes the repairs to their files. Where that cannot be done, it adds a finding that says why.
pub fn write_back(files: &mut [Judged]) {
    let repaired = files.iter_mut().filter(|file| !file.repairs.is_empty() && file.input.path().is_some());
    let (alone, in_trees): (Vec<_>, Vec<_>) = repaired.partition(|file| file.tree.is_none());
    let trees = in_trees.into_iter().into_group_map_by(|file| file.tree).into_values();
    for mut group in alone.into_iter().map(|file| vec![file]).chain(trees) {
        let Err((culprit, level, why)) = write_together(&group) else { continue };
        group[culprit].add(level, None, &why);
        group.iter_mut().for_each(|file| file.drop_repairs());
    }
}

/// The error has the index of the file at fault.
fn write_together(files: &[&mut Judged]) -> Result<(), (usize, Level, String)> {
    if let Some(culprit) = files.iter().position(|file| file.report.errors() > 0) {
        return Err((culprit, Level::Warning, "not written, because of its errors".to_owned()));
    }
    let _interruptions = Postponed::start();
    let old = |file: &Judged| file.in_own_encoding(file.input.as_str());
    for (index, file) in files.iter().enumerate() {
        let Err(error) = replace_file(&file.input.identity, &file.repaired_bytes(), Some(&old(file))) else {
            continue;
        };
        let mut why = format!("not written: {error}");
        for written in &files[..index] {
            if let Err(error) =
                replace_file(&written.input.identity, &old(written), Some(&written.repaired_bytes()))
            {
                why += &format!("; {} of the same tree could not be put back: {error}", written.input.origin);
            }
        }
        return Err((index, Level::Error, why));
    }
    Ok(())
}
