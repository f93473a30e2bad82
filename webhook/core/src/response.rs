//! The AdmissionReview that goes back.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::{Finding, Level, Verdict, json, one_line};

/// The API server drops what comes after 4,096 characters of warnings, from all webhooks together.
const MAX_WARNING_CHARACTERS: usize = 3500;
const MAX_DENIAL_CHARACTERS: usize = 4000;
/// What a line is cut to when they do not all fit.
const SHORT_LINE: usize = 250;

impl Verdict {
    pub fn to_response(&self) -> Vec<u8> {
        let api_version = self.before.document().root().get("apiVersion");
        let uid = self.before.request().get("uid");
        let mut body = Vec::with_capacity(192);
        body.extend(br#"{"apiVersion":"#);
        body.extend(api_version.map_or(&b"null"[..], json::Node::raw));
        body.extend(br#","kind":"AdmissionReview","response":{"uid":"#);
        body.extend(uid.map_or(&b"null"[..], json::Node::raw));
        let mut member =
            |key: &str, value: serde_json::Value| body.extend(format!(",\"{key}\":{value}").bytes());
        if !self.is_allowed() {
            let message = self.lines(&[Level::Refused], MAX_DENIAL_CHARACTERS).join("; ");
            member("status", json!({"code": 403, "reason": "Forbidden", "message": message}));
        }
        let changes = self.changes();
        if !changes.is_empty() {
            member("patchType", json!("JSONPatch"));
            member("patch", json!(STANDARD.encode(json!(json::to_patch(changes)).to_string())));
        }
        let warnings = self.warnings();
        if !warnings.is_empty() {
            member("warnings", json!(warnings));
        }
        body.extend(if self.is_allowed() { &br#","allowed":true}}"#[..] } else { br#","allowed":false}}"# });
        body
    }

    /// Changes come first, since none may pass in silence. A refused object was not changed.
    pub fn warnings(&self) -> Vec<String> {
        let shown: &[_] =
            if self.is_allowed() { &[Level::Changed, Level::Warning] } else { &[Level::Warning] };
        self.lines(shown, MAX_WARNING_CHARACTERS)
    }

    /// When there is no room for all, each policy gets a line before any gets a second.
    fn lines(&self, levels: &[Level], room: usize) -> Vec<String> {
        let of = |level| self.findings.iter().filter(move |finding| finding.level == level);
        let findings: Vec<&Finding> = levels.iter().copied().flat_map(of).collect();
        let lines: Vec<String> = findings.iter().map(ToString::to_string).collect();
        if lines.iter().map(String::len).sum::<usize>() <= room {
            return lines;
        }
        let mut by_priority: Vec<usize> = (0..lines.len()).collect();
        by_priority.sort_by_key(|&at| at > 0 && findings[at - 1].policy == findings[at].policy);
        let mut used = SHORT_LINE;
        let fitting = by_priority.iter().take_while(|&&at| {
            used += lines[at].len().min(SHORT_LINE);
            used <= room
        });
        let count = fitting.count();
        let (shown, rest) = by_priority.split_at_mut(count);
        shown.sort_unstable();
        let policies: BTreeSet<&str> = rest.iter().filter_map(|&at| findings[at].policy.as_deref()).collect();
        let summary = (!rest.is_empty())
            .then(|| format!("and {} more from {}", rest.len(), Vec::from_iter(policies).join(", ")));
        shown.iter().map(|&at| &lines[at]).chain(&summary).map(|line| one_line(line, SHORT_LINE)).collect()
    }
}
