//! Sends a webhook the dry runs that it should be asked about, and reads the API server's answers.

use serde_json::{Map, Value, json};
use wasmgate_cluster::{Error, Query, ServedResource};
use wasmgate_core::ObjectName;
use wasmgate_core::matching::{NAMESPACE_NAME_LABEL, Operator, RuleOperation, Scope};

use super::hook::{Hook, selects};
use super::samples;
use super::served::Served;
use crate::cluster::{Context, text};

/// A webhook that matches more resources, as with a wildcard, is probed only until it first answers.
const MOST_RESOURCES: usize = 12;
/// How many stored objects to look through for one that a webhook selects.
const MOST_OBJECTS: usize = 1000;

#[derive(Clone, Copy)]
pub struct Prober<'a> {
    pub context: &'a Context,
    pub served: &'a Served,
    pub namespaces: &'a [Value],
    pub hooks: &'a [Hook<'a>],
}

pub enum Outcome<'a> {
    /// No suitable request could be made.
    Untried(String),
    /// A right is missing, or something else broke first.
    Unknown(String),
    Passed,
    /// The webhook denied the request, which shows that it works.
    Denied,
    Failed(Failed<'a>),
}

pub struct Failed<'a> {
    pub resource: &'a ServedResource,
    /// The API server's words.
    pub cause: String,
    /// The versions of the same resource for which it did answer.
    pub answered: Vec<&'a ServedResource>,
}

impl<'a> Prober<'a> {
    pub fn concerns_a_namespace(self, hook: &Hook) -> bool {
        let named = || self.served.0.iter().filter(|it| hook.names(it));
        self.namespaces.iter().any(|namespace| hook.selects(namespace))
            && hook.rules.iter().any(|rule| rule.scope != Scope::Cluster || rule.resources == ["namespaces"])
            && (named().next().is_none() || named().any(|it| it.is_namespaced() || it.plural == "namespaces"))
    }

    pub async fn probe(self, hook: &Hook<'_>) -> Outcome<'a> {
        if !matches!(text(&hook.spec["sideEffects"]), "None" | "NoneOnDryRun") {
            return Outcome::Untried("its sideEffects do not allow one".to_owned());
        }
        let resources = self.resources_for(hook);
        let mut best =
            Outcome::Untried("it is not asked about CREATE or UPDATE of any served resource".to_owned());
        for (index, resource) in resources.iter().take(MOST_RESOURCES).enumerate() {
            let outcome = self.try_resource(hook, resource).await;
            if let Outcome::Failed(failed) = outcome {
                return Outcome::Failed(self.try_other_versions(hook, failed, &resources).await);
            }
            // Whatever held up this request would hold up the next.
            let is_last = matches!(&outcome, Outcome::Unknown(why) if !is_forbidden(why));
            if index == 0 || outcome.weight() > best.weight() {
                best = outcome;
            }
            // One dry run is enough if the webhook fails open, since its failure does not show and may be slow.
            let is_enough = resources.len() > MOST_RESOURCES || !hook.fails_closed();
            if is_last || best.is_answer() && is_enough {
                break;
            }
        }
        match best {
            Outcome::Passed if hook.fails_closed() && !hook.is_wasmgate() && hook.has_conditions() => {
                Outcome::Untried("one passed, but its matchConditions may have left that out".to_owned())
            }
            best => best,
        }
    }

    fn resources_for(self, hook: &Hook) -> Vec<&'a ServedResource> {
        let is_asked = |it: &&ServedResource| {
            // No webhook is ever asked about this group.
            it.group != "admissionregistration.k8s.io"
                && [RuleOperation::Create, RuleOperation::Update].iter().any(|verb| hook.receives(*verb, it))
        };
        let mut resources: Vec<_> = self.served.0.iter().filter(is_asked).collect();
        resources.sort_by_key(|resource| samples::rank(resource).unwrap_or(usize::MAX));
        resources
    }

    async fn try_other_versions(
        self,
        hook: &Hook<'_>,
        mut failed: Failed<'a>,
        all: &[&'a ServedResource],
    ) -> Failed<'a> {
        let is_sibling =
            |it: &ServedResource| it.group == failed.resource.group && it.plural == failed.resource.plural;
        if !super::failure::never_arrived(&failed.cause) {
            for other in all.iter().filter(|it| is_sibling(it) && it.version != failed.resource.version) {
                if self.try_resource(hook, other).await.is_answer() {
                    failed.answered.push(other);
                }
            }
        }
        failed
    }

    async fn try_resource(self, hook: &Hook<'_>, resource: &'a ServedResource) -> Outcome<'a> {
        let namespaces: Vec<_> = (self.namespaces.iter().filter(|it| hook.selects(it)))
            .map(|it| text(&it["metadata"]["name"]))
            .collect();
        if resource.is_namespaced() && namespaces.is_empty() {
            return Outcome::Untried("its namespaceSelector matches no namespace".to_owned());
        }
        let Some(labels) = labels_for(hook, resource) else {
            return Outcome::Untried("no new object can match its selectors".to_owned());
        };
        let create = async || {
            let namespace =
                namespaces.first().copied().filter(|_| resource.is_namespaced()).unwrap_or_default();
            let mut sample = samples::of(self.context, resource, &labels).await;
            if hook.is_wasmgate() && resource.plural == "configmaps" {
                samples::match_dns_policies(&mut sample);
            }
            self.read(hook, resource, self.context.cluster.dry_run_create(resource, namespace, &sample).await)
        };
        let can = |operation| hook.receives(operation, resource);
        if can(RuleOperation::Create) && (samples::rank(resource).is_some() || !can(RuleOperation::Update)) {
            return create().await;
        }
        // A stored object is valid, and what the webhook expects; a made-up one may be neither.
        match self.stored(hook, resource, &namespaces).await {
            Ok(Some(name)) => {
                let mut labels = labels.clone();
                labels.as_object_mut().map(|labels| labels.remove(NAMESPACE_NAME_LABEL));
                let patch = json!({"metadata": {"labels": labels}});
                self.read(hook, resource, self.context.cluster.dry_run_merge(resource, &name, &patch).await)
            }
            _ if can(RuleOperation::Create) => create().await,
            Ok(None) => Outcome::Untried(format!("no {resource} is stored that could be updated")),
            Err(error) => Outcome::Unknown(error.to_string()),
        }
    }

    /// A stored object that the webhook is asked about.
    async fn stored(
        self,
        hook: &Hook<'_>,
        resource: &ServedResource,
        namespaces: &[&str],
    ) -> Result<Option<ObjectName>, Error> {
        let namespace = self.context.namespace.as_deref().filter(|_| resource.is_namespaced());
        let mut pages =
            self.context.cluster.list(resource, Query { namespace, metadata_only: true, ..Query::default() });
        for _ in 0..MOST_OBJECTS {
            let Some(object) = pages.next().await.transpose()? else { break };
            let fits = match object["metadata"]["namespace"].as_str() {
                Some(namespace) => namespaces.contains(&namespace),
                None => resource.plural != "namespaces" || hook.selects(&object),
            };
            if fits {
                return Ok(Some(ObjectName::of(&object)));
            }
        }
        Ok(None)
    }

    fn read(self, hook: &Hook, resource: &'a ServedResource, answer: Result<(), Error>) -> Outcome<'a> {
        let (code, message) = match answer {
            Ok(()) => return Outcome::Passed,
            Err(Error::Refused { code, message }) => (code, message),
            Err(error) => return Outcome::Unknown(error.to_string()),
        };
        let after = |lead: &str| message.strip_prefix(lead)?.split_once('"');
        if let Some((name, cause)) = after("Internal error occurred: failed calling webhook \"") {
            let cause = cause.trim_start_matches([':', ' ']).trim_start_matches("failed to call webhook: ");
            return match self.suspects(name, cause, resource).any(|it| std::ptr::eq(it.spec, hook.spec)) {
                true => Outcome::Failed(Failed { resource, cause: cause.to_owned(), answered: Vec::new() }),
                false => Outcome::Unknown(format!("another webhook, {name}, failed first: {cause}")),
            };
        }
        let denier =
            after("admission webhook \"").filter(|(_, rest)| rest.starts_with(" denied the request"));
        match code {
            _ if denier.is_some_and(|(name, _)| name == hook.name()) => Outcome::Denied,
            _ if denier.is_some() => Outcome::Untried(message),
            403 if is_forbidden(&message) => Outcome::Unknown(message),
            // Validation runs after the mutating webhooks, and storage after all webhooks, so these have answered.
            422 if hook.is_mutating() => Outcome::Passed,
            409 if message.contains("already exists") => Outcome::Passed,
            401 | 429 | 500.. => Outcome::Unknown(message),
            _ => Outcome::Untried(message),
        }
    }

    /// The webhooks that an error may be about. A name is unique only within its configuration.
    pub fn suspects(
        self,
        name: &str,
        cause: &str,
        resource: &ServedResource,
    ) -> impl Iterator<Item = &'a Hook<'a>> {
        let is_named = move |hook: &&Hook| hook.name() == name && hook.fails_closed();
        let is_quoted =
            |hook: &Hook| ["?", "/?"].iter().any(|end| cause.contains(&format!("{}{end}", hook.url())));
        let is_asked = |hook: &Hook| hook.names(resource);
        let by_address = self.hooks.iter().filter(is_named).any(is_quoted);
        let fits = move |hook: &&Hook| if by_address { is_quoted(hook) } else { is_asked(hook) };
        self.hooks.iter().filter(is_named).filter(fits)
    }
}

impl Outcome<'_> {
    fn is_answer(&self) -> bool {
        matches!(self, Self::Passed | Self::Denied)
    }

    fn weight(&self) -> u8 {
        match self {
            Self::Untried(_) => 0,
            Self::Unknown(_) => 1,
            Self::Passed => 2,
            Self::Denied | Self::Failed(_) => 3,
        }
    }
}

/// Tells the authorizer's 403 from that of a quota or of Pod Security.
fn is_forbidden(message: &str) -> bool {
    message.contains("is forbidden: User ")
}

/// Labels that the webhook selects. A Namespace must meet the namespaceSelector itself.
fn labels_for(hook: &Hook, resource: &ServedResource) -> Option<Value> {
    let is_namespace = resource.group.is_empty() && resource.plural == "namespaces";
    let selectors = &[&hook.objects, &hook.namespaces][..1 + usize::from(is_namespace)];
    let mut labels = Map::new();
    for requirement in selectors.iter().flat_map(|selector| selector.requirements()) {
        match (requirement.operator, requirement.values.first()) {
            (Operator::In, Some(value)) => _ = labels.insert(requirement.key, value.as_str().into()),
            (Operator::Exists, _) => _ = labels.entry(requirement.key).or_insert("true".into()),
            _ => {}
        }
    }
    if is_namespace {
        labels.insert(NAMESPACE_NAME_LABEL.to_owned(), samples::NAME.into());
    }
    Some(labels.into()).filter(|labels| selectors.iter().all(|selector| selects(selector, labels)))
}
