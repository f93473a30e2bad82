//! The settings, shaped as in Kubernetes' admission policies.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use wasmgate_core::GroupVersionKind;
use wasmgate_core::matching::Selector;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    pub dialect: Dialect,
    /// A stated `null` declares the variable.
    #[serde(deserialize_with = "stated")]
    pub params: Option<Value>,
    pub param_ref: Option<ParamRef>,
    pub match_conditions: Vec<Named>,
    pub variables: Vec<Named>,
    pub validations: Vec<Validation>,
    pub mutations: Vec<Mutation>,
    pub audit_annotations: Vec<AuditAnnotation>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[default]
    Kubernetes,
    Kyverno,
}

/// A policy's `paramKind` and its binding's `paramRef` in one.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ParamRef {
    pub api_version: String,
    pub kind: String,
    /// Without one, an object of a namespaced kind is looked for in the request's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    #[serde(default)]
    pub parameter_not_found_action: NotFoundAction,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
pub enum NotFoundAction {
    Allow,
    #[default]
    Deny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    pub name: String,
    pub expression: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Validation {
    pub expression: String,
    pub message: Option<String>,
    pub message_expression: Option<String>,
    /// It is the code of a validation that has none. The HTTP status is always 403.
    pub reason: Option<String>,
    pub code: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Mutation {
    pub patch_type: Option<PatchType>,
    pub json_patch: Option<Expression>,
    pub apply_configuration: Option<Expression>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum PatchType {
    #[serde(rename = "JSONPatch")]
    JsonPatch,
    ApplyConfiguration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expression {
    pub expression: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AuditAnnotation {
    pub key: String,
    pub value_expression: String,
}

fn stated<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(value).map(Some)
}

impl ParamRef {
    pub fn kind(&self) -> GroupVersionKind {
        GroupVersionKind::new(&self.api_version, &self.kind)
    }
}
