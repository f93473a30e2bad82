//! The webhooks that a chain needs: at most one for each phase and failure policy.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use wasmgate_core::matching::{Match, NAMESPACE_NAME_LABEL, Operator, Requirement, Selector};
use wasmgate_core::{API_GROUP, Chain, FailurePolicy, Phase};

use super::conditions::Conditions;
use super::rules::Served;
use super::{conditions, rules};

const TIMEOUT_SECONDS: u32 = 10;

/// Where the API server finds this process.
#[derive(Clone, Debug)]
pub enum Endpoint {
    /// Without a slash at the end.
    Url(String),
    Service {
        namespace: String,
        name: String,
        port: u16,
    },
}

pub struct Plan<'a> {
    pub chain: &'a Chain,
    pub endpoint: &'a Endpoint,
    pub own_namespace: &'a str,
    pub ca_bundle: &'a str,
    pub served: Served,
    pub conditions: Conditions,
}

impl Plan<'_> {
    /// Every field that the API server would default is stated, so that what is stored can be compared.
    pub fn webhooks(&self, phase: Phase) -> Vec<Value> {
        let group = |(failure_policy, word)| {
            let members = self
                .chain
                .policies()
                .iter()
                .filter(|it| it.phase == phase && it.failure_policy == failure_policy);
            let matches: Vec<&Match> = members.map(|policy| &policy.matcher.spec).collect();
            // Written-out rules reach a new API group a moment late, which a fail-closed policy should not.
            let written_out =
                failure_policy == FailurePolicy::Ignore || self.conditions == Conditions::Unsupported;
            let rules = rules::union(&matches, written_out.then_some(&self.served));
            (!rules.is_empty()).then_some((failure_policy, word, matches, rules))
        };
        let groups: Vec<_> = [(FailurePolicy::Fail, "fail"), (FailurePolicy::Ignore, "ignore")]
            .into_iter()
            .filter_map(group)
            .collect();
        let mut webhooks = Vec::new();
        for (failure_policy, word, matches, rules) in &groups {
            let path = match groups.len() {
                1 => phase.route().to_owned(),
                _ => format!("{}/{word}/{}", phase.route(), self.chain.fingerprint()),
            };
            let mut namespaces = shared(matches.iter().map(|it| &it.namespace_selector));
            let values = vec![self.own_namespace.to_owned()];
            namespaces.insert(
                0,
                Requirement { key: NAMESPACE_NAME_LABEL.to_owned(), operator: Operator::NotIn, values },
            );
            let match_conditions = conditions::narrowing(matches, rules, self.conditions);
            let mut webhook = json!({
                "name": format!("{word}.{API_GROUP}"),
                "clientConfig": self.client_config(&path),
                "rules": rules,
                "failurePolicy": failure_policy,
                "matchPolicy": "Equivalent",
                "namespaceSelector": {"matchExpressions": namespaces},
                "objectSelector": {"matchExpressions": shared(matches.iter().map(|it| &it.object_selector))},
                "matchConditions": match_conditions,
                "sideEffects": "None",
                "timeoutSeconds": TIMEOUT_SECONDS,
                "admissionReviewVersions": ["v1", "v1beta1"],
            });
            if phase == Phase::Mutating {
                webhook["reinvocationPolicy"] = json!("IfNeeded");
            }
            webhooks.push(webhook);
        }
        webhooks
    }

    fn client_config(&self, path: &str) -> Value {
        let mut config = match self.endpoint {
            Endpoint::Url(url) => json!({"url": format!("{url}{path}")}),
            Endpoint::Service { namespace, name, port } => {
                json!({"service": {"namespace": namespace, "name": name, "path": path, "port": port}})
            }
        };
        if !self.ca_bundle.is_empty() {
            config["caBundle"] = json!(STANDARD.encode(self.ca_bundle));
        }
        config
    }
}

/// The narrowest selector that admits all that any of these does: what they all require, and for a
/// key that each of them limits to some values, those values together.
fn shared<'a>(selectors: impl Iterator<Item = &'a Selector>) -> Vec<Requirement> {
    let widen = |ours: Vec<Requirement>, theirs: Vec<Requirement>| {
        let join = |mut ours: Requirement| {
            if !theirs.contains(&ours) {
                let both_in = |other: &&Requirement| {
                    other.key == ours.key && [other.operator, ours.operator] == [Operator::In; 2]
                };
                let more =
                    theirs.iter().find(both_in)?.values.iter().filter(|value| !ours.values.contains(value));
                ours.values.extend(more.cloned().collect::<Vec<_>>());
            }
            Some(ours)
        };
        ours.into_iter().filter_map(join).collect()
    };
    selectors.map(Selector::requirements).reduce(widen).unwrap_or_default()
}
