//! Findings as workflow commands, which GitHub Actions shows as annotations.

use crate::annotation::{Annotation, annotations};
use crate::file::FileReport;

pub fn github(files: &[&FileReport]) -> String {
    annotations(files).map(|annotation| command(&annotation)).collect()
}

fn command(annotation: &Annotation) -> String {
    let mut properties = vec![format!("title={}", property(&format!("wasmgate {}", annotation.rule)))];
    if let Some(file) = &annotation.file {
        properties.push(format!("file={}", property(&file.to_string_lossy())));
        if let Some(at) = &annotation.position {
            properties.push(format!("line={},col={},endColumn={}", at.line, at.column, at.end_column()));
        }
    }
    format!("::{} {}::{}\n", annotation.severity, properties.join(","), data(&annotation.message))
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
