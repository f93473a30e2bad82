//! Hides a policy's message that quotes a Secret. The chain hides only the values that it adds to a finding itself.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use wasmgate_core::{Detail, Phrasing};

use crate::{AuditFinding, last_applied};

/// A message that shares this many bytes in a row with a value counts as quoting it, even if cut short or escaped.
const QUOTE_BYTES: usize = 6;

pub fn withhold_quotes(findings: &mut [AuditFinding], secret: &Value) {
    let applied = secret["metadata"]["annotations"][last_applied::ANNOTATION].as_str();
    let applied: Value = applied.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let maps =
        [&secret["data"], &applied["data"], &applied["stringData"]].into_iter().filter_map(Value::as_object);
    let texts = maps.flatten().filter_map(|(_, value)| value.as_str());
    let values: Vec<Vec<u8>> =
        texts.flat_map(|text| [text.into(), STANDARD.decode(text).unwrap_or_default()]).collect();
    for AuditFinding { finding, .. } in findings {
        if quotes_any(&finding.text(Phrasing::Stored), &values) || quotes_any(&finding.message, &values) {
            let place = if finding.path.is_root() { String::new() } else { format!("{}: ", finding.path) };
            finding.message = format!("{place}(the message is hidden, since it may quote the Secret)");
            (finding.detail, finding.value) = (Detail::Statement, None);
        }
    }
}

fn quotes_any(message: &str, values: &[Vec<u8>]) -> bool {
    let runs: HashSet<&[u8]> = message.as_bytes().windows(QUOTE_BYTES).collect();
    let is_within_word = |at: Option<usize>| {
        at.and_then(|at| message.as_bytes().get(at)).is_some_and(u8::is_ascii_alphanumeric)
    };
    let stands_alone = |value: &[u8]| {
        message.as_bytes().windows(value.len()).enumerate().any(|(at, run)| {
            run == value && !is_within_word(at.checked_sub(1)) && !is_within_word(Some(at + value.len()))
        })
    };
    values.iter().map(|value| value.trim_ascii()).any(|value| match value.len() {
        0 => false,
        1..QUOTE_BYTES => stands_alone(value),
        _ => value.windows(QUOTE_BYTES).any(|run| runs.contains(run)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_a_long_value_and_the_whole_of_a_short_one_are_quotes() {
        let values = [b"correct horse\n".to_vec(), b"pin".to_vec(), Vec::new()];
        for (message, expected) in [
            ("\"correct h...\" is weak", true),
            ("pin", true),
            ("got \"pin\"", true),
            ("spinning is too short", false),
            ("", false),
        ] {
            assert_eq!(quotes_any(message, &values), expected, "{message}");
        }
    }
}
