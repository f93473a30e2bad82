//! The WasmPolicyException resource. Its CRD is generated from these types, and their comments are its descriptions.
#![allow(clippy::duplicated_attributes, reason = "kube takes one printcolumn for each column")]

use kube::CustomResource;
use schemars::JsonSchema;
use schemars::transform::RecursiveTransform;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmgate_core::{Exception, ExceptionSpec, GroupVersionKind};

use crate::Condition;
use crate::wasm_policy::make_structural;

#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "wasmgate.dev",
    version = "v1",
    kind = "WasmPolicyException",
    status = "ExceptionStatus",
    doc = "Waives some findings of some policies.",
    label("app.kubernetes.io/name", "wasmgate"),
    printcolumn(
        name = "State",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(
        name = "Use",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="InUse")].reason"#
    ),
    printcolumn(name = "Waived", type_ = "integer", json_path = ".status.waived"),
    printcolumn(name = "Expires", type_ = "string", json_path = ".spec.expires"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason", priority = 1)
)]
#[schemars(transform = RecursiveTransform(make_structural))]
pub struct WasmPolicyExceptionSpec {
    #[serde(flatten)]
    pub exception: ExceptionSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExceptionStatus {
    pub observed_generation: Option<i64>,
    /// How many findings it waived in the stored objects at the last scan.
    pub waived: Option<i64>,
    pub conditions: Option<Vec<Condition>>,
}

impl WasmPolicyException {
    pub fn gvk() -> GroupVersionKind {
        GroupVersionKind::new("wasmgate.dev/v1", "WasmPolicyException")
    }

    pub fn read(object: &Value) -> Result<Exception, String> {
        Exception::new(object["metadata"]["name"].as_str().unwrap_or_default(), &object["spec"])
    }
}
