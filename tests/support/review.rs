//! AdmissionReviews as the API server sends them, and what it makes of the answers.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

pub fn create_review(object: &Value) -> Value {
    review("CREATE", object, &Value::Null)
}

pub fn update_review(old: &Value, new: &Value) -> Value {
    review("UPDATE", new, old)
}

fn review(operation: &str, object: &Value, old: &Value) -> Value {
    let api_version = object["apiVersion"].as_str().expect("the object has an apiVersion");
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let kind_name = object["kind"].as_str().expect("the object has a kind");
    let kind = json!({"group": group, "version": version, "kind": kind_name});
    let resource = json!({"group": group, "version": version, "resource": plural(kind_name)});
    let mut request = json!({
        "uid": "7f0b2a54-3c1d-4e8a-9b6f-5d2c8e1a4f70",
        "kind": kind,
        "resource": resource,
        "requestKind": kind,
        "requestResource": resource,
        "operation": operation,
        "userInfo": {"username": "admin", "groups": ["system:masters", "system:authenticated"]},
        "object": object,
        "oldObject": old,
        "dryRun": false,
    });
    for key in ["name", "namespace"] {
        if let Some(value) = object["metadata"].get(key) {
            request[key] = value.clone();
        }
    }
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

/// The resource name of a kind.
pub fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
        _ if kind == "endpoints" => kind,
        _ if kind.ends_with('s') => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}

#[derive(Debug)]
pub struct Verdict {
    pub allowed: bool,
    /// Empty unless refused.
    pub message: String,
    pub warnings: Vec<String>,
    pub patch: Option<json_patch::Patch>,
    /// The request's object with the patch applied.
    pub object: Value,
}

impl Verdict {
    /// Asserts what the API server demands of every answer.
    #[track_caller]
    pub fn new(review: &Value, answer: Value) -> Self {
        let response = &answer["response"];
        assert_eq!(answer["apiVersion"], review["apiVersion"], "{answer}");
        assert_eq!(answer["kind"], "AdmissionReview", "{answer}");
        assert_eq!(response["uid"], review["request"]["uid"], "{answer}");
        let mut object = review["request"]["object"].clone();
        let patch = response["patch"].as_str().map(|encoded| {
            assert_eq!(response["patchType"], "JSONPatch", "{answer}");
            let patch: json_patch::Patch =
                serde_json::from_slice(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
            json_patch::patch(&mut object, &patch).expect("the patch applies to the object");
            patch
        });
        let warnings = response["warnings"].as_array().into_iter().flatten();
        Self {
            allowed: response["allowed"].as_bool().expect("the response has `allowed`"),
            message: response["status"]["message"].as_str().unwrap_or_default().to_owned(),
            warnings: warnings.map(|warning| warning.as_str().unwrap().to_owned()).collect(),
            patch,
            object,
        }
    }

    pub fn warns(&self, text: &str) -> bool {
        self.warnings.iter().any(|warning| warning.contains(text))
    }
}
