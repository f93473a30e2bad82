//! What to register for each webhook of a chain.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, MutatingWebhook, RuleWithOperations, ServiceReference, WebhookClientConfig,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde::Serialize;
use serde_json::json;
use wasmgate_cluster::{CONFIG_IN_FORCE, EXEMPT_NAMESPACES, Endpoint, FAIL_CLOSED_POLICIES};
use wasmgate_core::matching::{Match, NAMESPACE_NAME_LABEL, Operator, Requirement, Rule};
use wasmgate_core::{Chain, FailurePolicy, Phase, Policy, WITHOUT_CONDITIONS, Webhook};

use super::conditions;
use super::rules::{self, Served};

const TIMEOUT_SECONDS: i32 = 10;
/// All annotations of an object share 256 KiB.
const MAX_ANNOTATION_BYTES: usize = 128 << 10;

/// An annotation's key, with its value if it should have one.
pub type Annotation = (&'static str, Option<String>);

pub struct Plan<'a> {
    pub chain: &'a Chain,
    pub endpoint: &'a Endpoint,
    pub ca_bundle: &'a str,
    pub served: &'a Served,
    /// Whether the API server supports matchConditions.
    pub has_conditions: bool,
    pub refused_conditions: &'a HashSet<String>,
}

impl Plan<'_> {
    /// Each comes with the path of the chain's webhook that it is for.
    pub fn webhooks(&self, phase: Phase) -> Vec<(String, MutatingWebhook)> {
        let of_phase = self.chain.webhooks().iter().filter(|webhook| webhook.phase == phase);
        of_phase
            .flat_map(|webhook| self.entries(webhook).into_iter().map(|it| (webhook.path.clone(), it)))
            .collect()
    }

    pub fn annotations(&self, phase: Phase) -> [Annotation; 3] {
        let mut fail_closed = BTreeMap::<_, BTreeMap<_, _>>::new();
        for webhook in self.chain.webhooks().iter().filter(|webhook| webhook.phase == phase) {
            for policy in webhook.policies.iter().filter(|it| it.outage_policy == FailurePolicy::Fail) {
                let Policy { name, matcher, .. } = &**policy;
                let forms = webhook.policies.iter().filter(|it| it.name == *name);
                let rules: Vec<_> = forms.flat_map(|it| &it.matcher.spec.rules).collect();
                let rules = json!({"rules": rules, "excludeRules": matcher.spec.exclude_rules});
                fail_closed.entry(&webhook.name).or_default().insert(&**name, rules);
            }
        }
        let fail_closed = (!fail_closed.is_empty()).then(|| json!(fail_closed).to_string());
        [
            (FAIL_CLOSED_POLICIES, fail_closed.filter(|text| text.len() <= MAX_ANNOTATION_BYTES)),
            (CONFIG_IN_FORCE, self.chain.config().filter(|_| phase == Phase::Mutating).map(str::to_owned)),
            (EXEMPT_NAMESPACES, Some(self.chain.exempt_namespaces().join(","))),
        ]
    }

    /// There is none if all that the policies match is protected, and there are two only on an old cluster.
    fn entries(&self, webhook: &Webhook) -> Vec<MutatingWebhook> {
        let matches: Vec<&Match> = webhook.policies.iter().map(|policy| &policy.matcher.spec).collect();
        let fails_open = webhook.failure_policy == FailurePolicy::Ignore;
        // Expanded wildcards miss a new API group for a moment, so a fail-closed webhook keeps `*` where it can.
        let rules = rules::union(&matches, (fails_open || !self.has_conditions).then_some(self.served));
        if rules.is_empty() {
            return Vec::new();
        }
        let exempt = |operator| Requirement {
            key: NAMESPACE_NAME_LABEL.to_owned(),
            operator,
            values: self.chain.exempt_namespaces().to_vec(),
        };
        // A selector costs the API server nothing, so it is used wherever it cannot be fooled.
        let forgeable = rules::with_forgeable_labels(&rules);
        if forgeable.is_empty() || (fails_open && webhook.has_stock_matching()) {
            return vec![self.entry(webhook, &rules, Some(exempt(Operator::NotIn)))];
        }
        if self.has_conditions {
            return vec![self.entry(webhook, &rules, None)];
        }
        // The second entry takes the writes that the first leaves out, and the chain goes by their real namespace.
        let second = self.entry(webhook, &forgeable, Some(exempt(Operator::In)));
        let second = MutatingWebhook { name: format!("namespaces.{}", webhook.name), ..second };
        vec![self.entry(webhook, &rules, Some(exempt(Operator::NotIn))), second]
    }

    /// Every field that the API server would default is stated, so that what is stored can be compared.
    fn entry(&self, webhook: &Webhook, rules: &[Rule], exemption: Option<Requirement>) -> MutatingWebhook {
        let shared = webhook.shared_match();
        let takes_own = self.has_conditions && !self.refused_conditions.contains(&webhook.path);
        let is_left_to_host = !takes_own && !shared.match_conditions.is_empty();
        let path = format!("{}{}", webhook.path, if is_left_to_host { WITHOUT_CONDITIONS } else { "" });
        let mut match_conditions: Vec<MatchCondition> = Vec::new();
        if self.has_conditions {
            match_conditions
                .extend(exemption.is_none().then(|| conditions::outside(self.chain.exempt_namespaces())));
            match_conditions.extend(conditions::of(webhook, rules, takes_own));
        }
        MutatingWebhook {
            name: webhook.name.clone(),
            client_config: self.client_config(path),
            rules: Some(rules.iter().map(rule_with_operations).collect()),
            failure_policy: Some(word(webhook.failure_policy)),
            match_policy: Some("Equivalent".to_owned()),
            namespace_selector: Some(selector(
                exemption.into_iter().chain(shared.namespace_selector.requirements()),
            )),
            object_selector: Some(selector(shared.object_selector.requirements().into_iter())),
            match_conditions: Some(match_conditions),
            side_effects: "None".to_owned(),
            timeout_seconds: Some(TIMEOUT_SECONDS),
            admission_review_versions: vec!["v1".to_owned(), "v1beta1".to_owned()],
            reinvocation_policy: (webhook.phase == Phase::Mutating).then(|| "IfNeeded".to_owned()),
        }
    }

    fn client_config(&self, path: String) -> WebhookClientConfig {
        let ca_bundle = (!self.ca_bundle.is_empty()).then(|| ByteString(self.ca_bundle.into()));
        match self.endpoint.clone() {
            Endpoint::Url(url) => WebhookClientConfig { ca_bundle, url: Some(url + &path), service: None },
            Endpoint::Service { namespace, name, port } => {
                let service = ServiceReference { namespace, name, path: Some(path), port: Some(port.into()) };
                WebhookClientConfig { ca_bundle, url: None, service: Some(service) }
            }
        }
    }
}

fn rule_with_operations(rule: &Rule) -> RuleWithOperations {
    RuleWithOperations {
        api_groups: Some(rule.api_groups.clone()),
        api_versions: Some(rule.api_versions.clone()),
        operations: Some(rule.operations.iter().map(word).collect()),
        resources: Some(rule.resources.clone()),
        scope: Some(word(rule.scope)),
    }
}

fn selector(requirements: impl Iterator<Item = Requirement>) -> LabelSelector {
    let convert = |Requirement { key, operator, values }| LabelSelectorRequirement {
        key,
        operator: word(operator),
        values: Some(values).filter(|values| !values.is_empty()),
    };
    LabelSelector { match_expressions: Some(requirements.map(convert).collect()), match_labels: None }
}

/// k8s-openapi has strings where wasmgate has enums.
fn word(variant: impl Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().to_owned()
}
