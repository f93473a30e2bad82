//! Which policies share a webhook. They do only where the API server would call a webhook of each for
//! the same requests, so that no policy changes what another matches or what an outage blocks.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::matching::{Match, Rule};
use crate::{API_GROUP, FailurePolicy, Phase, Policy};

/// Ends the path of a webhook that is registered without its policies' matchConditions.
pub const WITHOUT_CONDITIONS: &str = "-c";

pub struct Webhook {
    pub name: String,
    /// It ends in a hash of the policies and what they match, and after a dot one of the versions of those that fail closed.
    pub path: String,
    pub phase: Phase,
    pub failure_policy: FailurePolicy,
    /// In the order in which they run. There is at least one.
    pub policies: Vec<Arc<Policy>>,
}

/// The mutating ones are in the order in which the API server must call them.
pub(super) fn group(policies: &[Arc<Policy>]) -> Vec<Webhook> {
    let mut webhooks: Vec<Webhook> = Vec::new();
    for policy in policies.iter().filter(|policy| !policy.matcher.spec.rules.is_empty()) {
        let mut of_phase = webhooks.iter_mut().rev().filter(|webhook| webhook.phase == policy.phase);
        // A mutator must not run before an earlier one that may see the same request.
        let nearest = of_phase.find(|webhook| {
            webhook.can_take(policy) || (policy.phase == Phase::Mutating && webhook.overlaps(policy))
        });
        match nearest.filter(|webhook| webhook.can_take(policy)) {
            Some(webhook) => webhook.add(policy),
            None => webhooks.push(Webhook::of(policy)),
        }
    }
    let mut taken = HashSet::new();
    for webhook in &mut webhooks {
        let label = webhook.label();
        let mut labels =
            (1..).map(|count| if count == 1 { label.to_owned() } else { format!("{label}-{count}") });
        let label = labels.find(|label| taken.insert((webhook.phase, label.clone()))).unwrap_or_default();
        (webhook.name, webhook.path) = (format!("{label}.{API_GROUP}"), webhook.identifying_path());
    }
    webhooks
}

impl Webhook {
    /// Its selectors are those of every policy here. So are its `excludeRules` and conditions, unless
    /// [`Self::has_stock_matching`].
    pub fn shared_match(&self) -> &Match {
        &self.policies[0].matcher.spec
    }

    /// Whether these are built-ins with their own rules and conditions, which are known to fit into one webhook.
    pub fn has_stock_matching(&self) -> bool {
        self.policies[0].has_stock_matching
    }

    fn of(policy: &Arc<Policy>) -> Self {
        let (phase, failure_policy) = (policy.phase, policy.outage_policy);
        Self {
            name: String::new(),
            path: String::new(),
            phase,
            failure_policy,
            policies: vec![policy.clone()],
        }
    }

    fn add(&mut self, policy: &Arc<Policy>) {
        if policy.outage_policy == FailurePolicy::Fail {
            self.failure_policy = FailurePolicy::Fail;
        }
        self.policies.push(policy.clone());
    }

    fn can_take(&self, policy: &Policy) -> bool {
        let (ours, theirs) = (self.shared_match(), &policy.matcher.spec);
        let expressions =
            |spec: &Match| spec.match_conditions.iter().map(|it| it.expression.clone()).collect::<Vec<_>>();
        // The API server converts a request to one version for each webhook.
        let wants_other_versions = |member: &Arc<Policy>| {
            member.matcher.spec.rules != theirs.rules && any_pair(member, policy, Rule::disagrees_on_version)
        };
        ours.namespace_selector == theirs.namespace_selector
            && ours.object_selector == theirs.object_selector
            && self.has_stock_matching() == policy.has_stock_matching
            && self.can_fail_like(policy)
            && (self.has_stock_matching()
                || (ours.exclude_rules == theirs.exclude_rules
                    && expressions(ours) == expressions(theirs)
                    && !self.policies.iter().any(wants_other_versions)))
    }

    /// A fail-open mutator may share the call of a fail-closed one that matches exactly the same
    /// requests, since an outage refuses those anyway. Keeping their order would otherwise cost a call each.
    fn can_fail_like(&self, policy: &Policy) -> bool {
        let matches_alike = |member: &Arc<Policy>| {
            self.phase == Phase::Mutating && member.matcher.spec == policy.matcher.spec
        };
        let mut members = self.policies.iter();
        match (self.failure_policy, policy.outage_policy) {
            (FailurePolicy::Fail, FailurePolicy::Ignore) => {
                members.any(|member| member.outage_policy == FailurePolicy::Fail && matches_alike(member))
            }
            (FailurePolicy::Ignore, FailurePolicy::Fail) => members.all(matches_alike),
            _ => true,
        }
    }

    fn overlaps(&self, policy: &Policy) -> bool {
        self.policies.iter().any(|member| any_pair(member, policy, Rule::overlaps))
    }

    /// The API server quotes a webhook's name in each denial.
    fn label(&self) -> &str {
        let fits = |name: &str| {
            name.len() <= 50
                && name.trim_matches('-') == name
                && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        match &self.policies[..] {
            [first, rest @ ..] if fits(&first.name) && rest.iter().all(|it| it.name == first.name) => {
                &first.name
            }
            _ => "policies",
        }
    }

    /// It has the two further segments that the first release routes, so its replicas answer during an upgrade.
    fn identifying_path(&self) -> String {
        let mut hasher = DefaultHasher::new();
        for policy in &self.policies {
            let matching = serde_json::json!(policy.matcher.spec).to_string();
            (&policy.name, policy.outage_policy, policy.has_stock_matching, matching).hash(&mut hasher);
        }
        let matching = hasher.finish();
        let fail_closed = self.policies.iter().filter(|policy| policy.outage_policy == FailurePolicy::Fail);
        fail_closed.for_each(|policy| policy.version.hash(&mut hasher));
        format!(
            "{}/{}/{matching:016x}.{:016x}",
            self.phase.route(),
            self.failure_policy.path_segment(),
            hasher.finish()
        )
    }
}

fn any_pair(one: &Policy, other: &Policy, related: fn(&Rule, &Rule) -> bool) -> bool {
    one.matcher
        .spec
        .rules
        .iter()
        .any(|rule| other.matcher.spec.rules.iter().any(|theirs| related(rule, theirs)))
}
