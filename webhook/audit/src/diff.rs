//! A repair, for a person to read before it is applied.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use wasmgate_core::json::Change;
use wasmgate_core::one_line;

const CONTEXT_LINES: usize = 2;
const MAX_LINE: usize = 2000;
/// A diff that takes longer is still correct, but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);

pub fn show(changes: &[Change], hides_values: bool) -> String {
    let mut lines = Vec::new();
    for change in changes {
        lines.push(format!("@ {}", change.path));
        if hides_values {
            lines.push("  (hidden)".to_owned());
            continue;
        }
        let (old, new) = (text(change.old.as_ref()), text(change.new.as_ref()));
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
        for operation in diff.grouped_ops(CONTEXT_LINES).iter().flatten() {
            lines.extend(diff.iter_changes(operation).map(|line| {
                let sign = match line.tag() {
                    ChangeTag::Delete => '-',
                    ChangeTag::Insert => '+',
                    ChangeTag::Equal => ' ',
                };
                format!("{sign} {}", line.value().trim_end_matches('\n').replace('\t', "    "))
            }));
        }
    }
    lines.iter().map(|line| one_line(line, MAX_LINE) + "\n").collect()
}

fn text(value: Option<&Value>) -> String {
    match value {
        None => String::new(),
        Some(Value::String(lines)) if lines.contains('\n') => lines.clone(),
        Some(other) => format!("{other:#}\n"),
    }
}
