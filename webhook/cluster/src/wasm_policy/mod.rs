//! The WasmPolicy resource. Its CRD is generated from these types, and their comments are its descriptions.
#![allow(clippy::duplicated_attributes, reason = "kube takes one printcolumn for each column")]

mod stored;

use kube::CustomResource;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wasmgate_core::matching::{MatchCondition, Rule, Selector};
use wasmgate_core::{
    ExistingFaults, FailurePolicy, GroupVersionKind, Limits, Lookup, Mode, Phase, PolicySpec, Registry,
    Workloads,
};

pub use stored::{CONFIG_MAP_PREFIX, ModuleBytes, ModuleReference, PolicyResource};

#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "wasmgate.dev",
    version = "v1",
    kind = "WasmPolicy",
    status = "WasmPolicyStatus",
    doc = "A WebAssembly policy that wasmgate runs on admission.",
    label("app.kubernetes.io/name", "wasmgate"),
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].message"#
    ),
    printcolumn(name = "Order", type_ = "integer", json_path = ".spec.order", priority = 1),
    printcolumn(name = "Module", type_ = "string", json_path = ".spec.module", priority = 1),
    printcolumn(name = "Violations", type_ = "integer", json_path = ".status.violations", priority = 1)
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = RecursiveTransform(make_structural))]
pub struct WasmPolicySpec {
    /// builtin:NAME, configmap://NAMESPACE/NAME/KEY or oci://REFERENCE. The last two may end in @sha256:HEX.
    #[schemars(length(min = 1))]
    pub module: String,
    /// Lower runs first, then by name. The config file's policies come first among those of order 0.
    #[serde(default)]
    pub order: i32,
    /// In monitor mode the policy only warns of what it would have done.
    #[serde(default)]
    pub mode: Mode,
    /// What a failure of the policy, or of wasmgate, does to a request. Ignore for the four default built-ins, else Fail.
    pub failure_policy: Option<FailurePolicy>,
    /// The module's own settings, which it checks at load.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub settings: Option<Map<String, Value>>,
    /// The limits of one evaluation.
    pub limits: Option<Limits>,
    /// How to reach the registry of an oci:// module.
    pub registry: Option<Registry>,
    /// Overrides the module's own.
    pub phase: Option<Phase>,
    /// As in a webhook configuration. Overrides the module's own.
    pub rules: Option<Vec<Rule>>,
    /// Takes requests out of the rules. Overrides the module's own.
    pub exclude_rules: Option<Vec<Rule>>,
    /// As in a webhook configuration. Overrides the module's own.
    pub namespace_selector: Option<Selector>,
    /// As in a webhook configuration. Overrides the module's own.
    pub object_selector: Option<Selector>,
    /// As in a webhook configuration. Overrides the module's own.
    pub match_conditions: Option<Vec<MatchCondition>>,
    /// The kinds that the policy may read. Overrides the module's own.
    pub lookups: Option<Vec<Lookup>>,
    /// What an UPDATE gets for a fault that the stored object already has. Overrides the module's own.
    pub existing_faults: Option<ExistingFaults>,
    /// Applies a validating policy about Pods to the templates of workloads: true, false, or a list such as [deployments, jobs]. Overrides the module's own.
    pub workloads: Option<Workloads>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WasmPolicyStatus {
    /// The latest generation that has either become ready or failed.
    pub observed_generation: Option<i64>,
    /// The SHA-256 of the module that last loaded.
    pub module_digest: Option<String>,
    /// What the policy matched when it last loaded, for a replica that starts while it cannot load.
    pub last_match: Option<String>,
    /// How many violations the last scan found in the stored objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub violations: Option<i64>,
    pub conditions: Option<Vec<Condition>>,
}

// Kubernetes' own Condition requires fields that the released CRD does not.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub observed_generation: Option<i64>,
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: Option<String>,
}

impl Condition {
    /// It keeps the time of the earlier condition of its type, if the status is the same.
    pub fn after(
        earlier: &[Self],
        kind: &str,
        status: &str,
        (reason, message): (&str, &str),
        generation: i64,
    ) -> Self {
        let unchanged = earlier.iter().find(|it| it.r#type == kind && it.status == status);
        let now = || k8s_openapi::jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        Self {
            r#type: kind.to_owned(),
            status: status.to_owned(),
            reason: Some(reason.to_owned()),
            message: Some(message.to_owned()),
            observed_generation: Some(generation),
            last_transition_time: Some(
                unchanged.and_then(|it| it.last_transition_time.clone()).unwrap_or_else(now),
            ),
        }
    }
}

impl WasmPolicy {
    pub fn gvk() -> GroupVersionKind {
        GroupVersionKind::new("wasmgate.dev/v1", "WasmPolicy")
    }
}

impl WasmPolicySpec {
    /// The same policy as an entry of the config file.
    pub fn named(self, name: &str) -> PolicySpec {
        PolicySpec {
            name: name.to_owned(),
            module: self.module,
            mode: self.mode,
            failure_policy: self.failure_policy,
            settings: self.settings,
            limits: self.limits.unwrap_or_default(),
            registry: self.registry.unwrap_or_default(),
            phase: self.phase,
            rules: self.rules,
            exclude_rules: self.exclude_rules,
            namespace_selector: self.namespace_selector,
            object_selector: self.object_selector,
            match_conditions: self.match_conditions,
            lookups: self.lookups,
            existing_faults: self.existing_faults,
            workloads: self.workloads,
        }
    }
}

/// The API server refuses `additionalProperties: false`, prunes nested settings under `true`, and warns of
/// unsigned formats. Defaults below the top level are left to wasmgate, so that a stored object reads as written.
pub(crate) fn make_structural(schema: &mut Schema) {
    if schema.get("additionalProperties").is_some_and(Value::is_boolean) {
        schema.remove("additionalProperties");
    }
    if schema.get("format").is_some_and(|format| format == "uint32") {
        schema.remove("format");
    }
    // Kubernetes 1.21 refuses a null in an enum.
    for key in ["type", "enum"] {
        let allowed = schema.get_mut(key).and_then(Value::as_array_mut);
        allowed.into_iter().for_each(|allowed| allowed.retain(|it| !it.is_null() && it != "null"));
    }
    if let Some([only]) = schema.get("type").and_then(Value::as_array).cloned().as_deref() {
        schema.insert("type".to_owned(), only.clone());
    }
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.filter(|all| !all.contains_key("module")).into_iter().flat_map(Map::values_mut)
    {
        property.as_object_mut().map(|property| property.remove("default"));
    }
}
