//! The output of `check -o json`.

use serde_json::json;

use crate::file::{FileReport, Totals, positioned};

pub fn json(files: &[&FileReport]) -> String {
    let findings = positioned(files).map(|(origin, entry, position)| {
        let finding = &entry.finding;
        let path = match &finding.policy {
            None if finding.path.is_root() || entry.is_in_node_file => None,
            _ if entry.is_in_node_file => Some(String::new()),
            _ => Some(finding.path.to_string()),
        };
        let mut object = json!(finding.object);
        if object["name"] == "" {
            object["name"].take();
        }
        json!({
            "level": finding.level,
            "file": origin.to_string(),
            "line": position.as_ref().map(|at| at.line),
            "column": position.as_ref().map(|at| at.column),
            "source": position.filter(|at| entry.may_show(at)).map(|at| at.text),
            "object": object,
            "rule": entry.rule(),
            "policy": finding.policy.as_deref(),
            "code": finding.code,
            "path": path,
            "message": entry.message(),
        })
    });
    format!("{:#}\n", json!({"findings": findings.collect::<Vec<_>>(), "summary": Totals::of(files)}))
}
