//! The AdmissionReview that goes back.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::{Finding, Severity, Verdict, json};

const MAX_DENIALS: usize = 10;
/// The API server passes on only about 4,000 characters of warnings.
const MAX_WARNINGS: usize = 30;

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
            let message = self.lines(&[Severity::Denial], MAX_DENIALS).join("; ");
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
            if self.is_allowed() { &[Severity::Change, Severity::Warning] } else { &[Severity::Warning] };
        self.lines(shown, MAX_WARNINGS)
    }

    fn lines(&self, severities: &[Severity], most: usize) -> Vec<String> {
        let of = |severity| self.findings.iter().filter(move |finding| finding.severity == severity);
        let findings: Vec<&Finding> = severities.iter().copied().flat_map(of).collect();
        let (shown, rest) = findings.split_at(findings.len().min(most));
        let mut lines: Vec<String> = shown.iter().map(ToString::to_string).collect();
        if !rest.is_empty() {
            let mut policies: Vec<&str> = rest.iter().map(|finding| &*finding.policy).collect();
            policies.sort_unstable();
            policies.dedup();
            lines.push(format!("and {} more from {}", rest.len(), policies.join(", ")));
        }
        lines
    }
}
