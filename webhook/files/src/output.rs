//! Where repaired text goes: a stream, a diff, or back into its file.

use std::time::Duration;

use similar::TextDiff;
use wasmgate_core::{Level, one_line};
use wasmgate_manifest::{read_documents, replace_file};

use crate::Judged;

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
            file.abandon(level, "a node file cannot share standard output; fix it alone, or use --write");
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

    /// Writes the repairs to the file. If that cannot be done, it adds a finding that says why.
    pub fn write_back(&mut self) {
        let (Some(path), Ok(text), false) = (self.input.path(), &self.input.text, self.repairs.is_empty())
        else {
            return;
        };
        if self.report.errors() > 0 {
            self.abandon(Level::Warning, "not written, because of its errors");
        } else if let Err(error) =
            replace_file(path, &text.encode(&self.repaired()), Some(&text.encode(text.as_str())))
        {
            self.abandon(Level::Error, &format!("not written: {error}"));
        }
    }

    /// Drops the repairs, because they cannot be delivered.
    fn abandon(&mut self, level: Level, why: &str) {
        self.add(level, None, why);
        self.repairs.clear();
        self.report.changed = 0;
    }

    /// The file's text with every repair made.
    fn repaired(&self) -> String {
        let (source, mut text, mut at) = (self.input.as_str(), String::new(), 0);
        for (range, repair) in &self.repairs {
            text += &source[at..range.start];
            text += repair;
            at = range.end;
        }
        text + &source[at..]
    }
}
