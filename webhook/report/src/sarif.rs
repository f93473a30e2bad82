//! Findings as SARIF 2.1.0, with the properties that GitHub code scanning requires.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use crate::annotation::{Annotation, annotations};
use crate::code::{INPUT, NOT_CHECKED, UNKNOWN_FIELD, UNKNOWN_KIND};
use crate::file::FileReport;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn sarif(files: &[&FileReport]) -> String {
    let annotations: Vec<_> = annotations(files).collect();
    let rules: BTreeSet<_> = annotations.iter().map(|annotation| annotation.rule).collect();
    let rules: Vec<_> = rules.into_iter().map(rule).collect();
    let run = json!({
        "tool": {"driver": {"name": "wasmgate", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": annotations.iter().map(result).collect::<Vec<_>>(),
    });
    format!("{:#}\n", json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}))
}

fn rule(id: &str) -> Value {
    let of_policy = format!("A finding of the policy {id}");
    let (summary, help) = match id {
        INPUT => ("A file could not be read in full", "The message names the cause."),
        NOT_CHECKED => ("An object could not be checked", "The message names what was missing."),
        UNKNOWN_KIND => ("The cluster does not serve this kind", "Correct it, or install its CRD."),
        UNKNOWN_FIELD => (
            "The cluster does not know this field",
            "Correct it, or remove it with `wasmgate fix --drop-unknown`.",
        ),
        _ => (of_policy.as_str(), "`wasmgate fix` makes the repairs that it can."),
    };
    let summary = json!({"text": summary});
    json!({"id": id, "shortDescription": summary, "fullDescription": summary, "help": {"text": help}})
}

fn result(annotation: &Annotation) -> Value {
    // Code scanning takes no result without a file and a line.
    let region = annotation.position.as_ref().map_or(json!({"startLine": 1}), |at| {
        let (line, start, end) = (at.line, at.column, at.end_column());
        json!({"startLine": line, "startColumn": start, "endLine": line, "endColumn": end})
    });
    let uri = annotation.file.as_deref().map_or("stdin".to_owned(), uri);
    // In a message, braces mark an argument and `[text](target)` is a link.
    let mut text = annotation.message.replace('{', "{{").replace('}', "}}");
    if text.contains("](") {
        text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    }
    json!({
        "ruleId": annotation.rule,
        "level": annotation.severity,
        "message": {"text": text},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    })
}

fn uri(file: &Path) -> String {
    let scheme = if file.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", percent_encode(file.as_os_str().as_encoded_bytes(), ESCAPED_IN_A_PATH))
}
