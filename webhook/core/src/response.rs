//! Writes a verdict as the AdmissionReview that the API server gets back.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Finding, Level, Verdict, json, one_line};

/// The API server drops what comes after 4,096 characters of warnings, from all webhooks together.
const MAX_WARNING_CHARACTERS: usize = 3500;
const ALL_WARNING_CHARACTERS: usize = 4000;
const MAX_DENIAL_CHARACTERS: usize = 4000;
/// Each line is cut to this length when they do not all fit.
const SHORT_LINE: usize = 250;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionReview<'a> {
    api_version: Option<Cow<'a, str>>,
    kind: &'static str,
    response: AdmissionResponse<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionResponse<'a> {
    uid: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<String, String>,
    allowed: bool,
}

impl Verdict {
    pub fn to_response(&self) -> Vec<u8> {
        let (allowed, changes) = (self.is_allowed(), self.changes());
        let denial = || match &self.lines(&[Level::Refused], MAX_DENIAL_CHARACTERS)[..] {
            [only] => only.clone(),
            several => {
                let count = self.findings.iter().filter(|finding| finding.level == Level::Refused).count();
                format!("{count} violations:\n- {}", several.join("\n- "))
            }
        };
        let response = AdmissionResponse {
            uid: self.before.request().str_at(&["uid"]),
            status: (!allowed).then(|| json!({"code": 403, "reason": "Forbidden", "message": denial()})),
            patch_type: (!changes.is_empty()).then_some("JSONPatch"),
            patch: (!changes.is_empty()).then(|| STANDARD.encode(to_json(&json::to_patch(changes)))),
            warnings: self.warnings(),
            audit_annotations: self.audit_annotations(),
            allowed,
        };
        let api_version = self.before.document().root().str_at(&["apiVersion"]);
        to_json(&AdmissionReview { api_version, kind: "AdmissionReview", response })
    }

    /// Changes come first, so that none is cut off. They are left out for a refused object, which is not stored.
    pub fn warnings(&self) -> Vec<String> {
        let shown: &[_] =
            if self.is_allowed() { &[Level::Changed, Level::Warning] } else { &[Level::Warning] };
        self.lines(shown, MAX_WARNING_CHARACTERS.min(ALL_WARNING_CHARACTERS / self.calls))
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
        shown
            .iter()
            .map(|&at| &lines[at])
            .chain(&summary)
            .map(|line| one_line(line, SHORT_LINE.min(room).saturating_sub(3)))
            .collect()
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a response has only strings as keys")
}
