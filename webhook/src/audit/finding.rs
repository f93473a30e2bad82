//! One entry of the report.

use serde::Serialize;
use serde_json::Value;
use wasmgate_core::{Phrasing, Verdict};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Refused,
    Changed,
    Warning,
    #[default]
    NotChecked,
}

/// Where the object that was judged is kept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Object,
    LastApplied,
    HelmRelease,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub level: Level,
    pub origin: Option<Origin>,
    pub object: Option<Subject>,
    pub release: Option<Release>,
    pub policy: Option<String>,
    pub path: Option<String>,
    pub message: String,
    pub cure: Option<String>,
    pub diff: Option<String>,
}

#[derive(Clone, Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Serialize)]
pub struct Release {
    pub namespace: String,
    pub name: String,
    pub revision: u64,
}

impl Finding {
    /// All that the policies said about `object`.
    pub fn all_in(verdict: &Verdict, object: &Value, origin: Origin) -> Vec<Self> {
        let finding = |said: &wasmgate_core::Finding| {
            let level = match said.level {
                _ if said.is_failure() => Level::NotChecked,
                wasmgate_core::Level::Refused => Level::Refused,
                wasmgate_core::Level::Changed => Level::Changed,
                _ => Level::Warning,
            };
            let message = said.text(Phrasing::Stored);
            Self {
                level,
                origin: Some(origin),
                object: Some(Subject::of(object)),
                policy: said.policy.as_deref().map(str::to_owned),
                path: (!said.path.is_root()).then(|| said.path.to_string()),
                message,
                ..Self::default()
            }
        };
        verdict.findings.iter().map(finding).collect()
    }

    pub fn not_checked(object: &Value, origin: Origin, message: String) -> Self {
        Self { origin: Some(origin), object: Some(Subject::of(object)), message, ..Self::default() }
    }

    pub fn is_fault(&self) -> bool {
        matches!(self.level, Level::Refused | Level::Changed)
    }
}

impl Subject {
    pub fn of(object: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Self {
            api_version: text(&object["apiVersion"]).unwrap_or_default(),
            kind: text(&object["kind"]).unwrap_or_default(),
            namespace: text(&object["metadata"]["namespace"]),
            name: text(&object["metadata"]["name"]).unwrap_or_default(),
        }
    }

    pub fn is_secret(&self) -> bool {
        self.api_version == "v1" && self.kind == "Secret"
    }
}
