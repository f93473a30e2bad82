//! The union of many policies' rules, without what is protected and in a form that the API server accepts.

use wasmgate_cluster::{Cluster, Error};
use wasmgate_core::matching::{Match, PROTECTED, Rule, RuleOperation, Scope};

/// Each API group of a cluster, with its resources and subresources.
pub struct Served(Vec<(String, Vec<String>)>);

impl Served {
    pub async fn discover(cluster: &Cluster) -> Result<Self, Error> {
        let core = cluster.send(cluster.client().list_core_api_resources("v1")).await?;
        let core = core.resources.into_iter().map(|resource| resource.name).collect();
        // Only the core group mixes protected resources with others, so the rest can keep their wildcard.
        let named = cluster.api_groups().await?.into_iter().map(|group| (group.name, Vec::new()));
        let mut groups: Vec<_> = named.chain([(String::new(), core)]).collect();
        groups.sort();
        Ok(Self(groups))
    }

    fn expand(&self, group: &str, resource: &str) -> Vec<(String, String)> {
        let mut pairs = Vec::new();
        for (name, resources) in self.0.iter().filter(|(name, _)| group == "*" || name == group) {
            if name.is_empty() && resource.starts_with('*') {
                pairs.extend(
                    resources.iter().filter(|it| covers(resource, it)).map(|it| (name.clone(), it.clone())),
                );
            } else {
                pairs.push((name.clone(), resource.to_owned()));
            }
        }
        if pairs.is_empty() && group != "*" {
            pairs.push((group.to_owned(), resource.to_owned()));
        }
        pairs
    }
}

/// With `served`, wildcards over groups and over the core group are written out.
pub fn union(matches: &[&Match], served: Option<&Served>) -> Vec<Rule> {
    let mut singles: Vec<Rule> = Vec::new();
    for matching in matches {
        for single in matching.rules.iter().flat_map(|rule| split(rule, served)) {
            let excluded = matching.exclude_rules.iter().any(|exclusion| contains(exclusion, &single));
            if !excluded && !is_protected(&single) && !singles.iter().any(|kept| contains(kept, &single)) {
                singles.retain(|kept| !contains(&single, kept));
                singles.push(single);
            }
        }
    }
    // The API server refuses a wildcard beside a name that it covers.
    let by_resource = join(singles, |rule| &mut rule.resources);
    join(by_resource, |rule| &mut rule.api_groups)
}

/// The part of `rules` for which a writer can forge the name label of a namespace: writes to a resource named
/// `namespaces`. A real Namespace has its label set by the API server, except while its name is yet to be generated.
pub fn with_forgeable_labels(rules: &[Rule]) -> Vec<Rule> {
    let mut forgeable = Vec::new();
    for rule in rules.iter().filter(|rule| rule.resources.iter().any(|name| covers(name, "namespaces"))) {
        let (core, other) = rule.api_groups.iter().cloned().partition(String::is_empty);
        for (api_groups, mut operations) in
            [(core, vec![RuleOperation::Create]), (other, vec![RuleOperation::Create, RuleOperation::Update])]
        {
            operations.retain(|it| rule.operations.contains(it) || rule.operations == [RuleOperation::Any]);
            forgeable.push(Rule {
                api_groups,
                operations,
                resources: vec!["namespaces".to_owned()],
                ..rule.clone()
            });
        }
    }
    forgeable.retain(|rule| !rule.api_groups.is_empty() && !rule.operations.is_empty());
    forgeable
}

/// Whether one of `rules` takes some request for this resource.
pub fn take(rules: &[Rule], group: &str, resource: &str) -> bool {
    rules.iter().any(|rule| {
        rule.api_groups.iter().any(|name| covers_name(name, group))
            && rule.resources.iter().any(|name| covers(name, resource))
    })
}

/// One rule for each group and resource.
fn split(rule: &Rule, served: Option<&Served>) -> Vec<Rule> {
    let mut rule = rule.clone();
    if rule.operations.contains(&RuleOperation::Any) {
        rule.operations = vec![RuleOperation::Any];
    }
    if rule.api_versions.iter().any(|version| version == "*") {
        rule.api_versions = vec!["*".to_owned()];
    }
    let pairs =
        rule.api_groups.iter().flat_map(|group| rule.resources.iter().map(move |resource| (group, resource)));
    let pairs = pairs.flat_map(|(group, resource)| match served {
        Some(served) => served.expand(group, resource),
        None => vec![(group.clone(), resource.clone())],
    });
    pairs
        .map(|(group, resource)| Rule { api_groups: vec![group], resources: vec![resource], ..rule.clone() })
        .collect()
}

/// Joins the rules that differ only in one list, unless it holds a wildcard.
fn join(rules: Vec<Rule>, list: fn(&mut Rule) -> &mut Vec<String>) -> Vec<Rule> {
    let mut joined: Vec<(Rule, Vec<String>)> = Vec::new();
    for mut rule in rules {
        let names = std::mem::take(list(&mut rule));
        let is_plain = |names: &[String]| names.iter().all(|name| !name.contains('*'));
        match joined.iter_mut().find(|(other, theirs)| *other == rule && is_plain(theirs) && is_plain(&names))
        {
            Some((_, theirs)) => theirs.extend(names),
            None => joined.push((rule, names)),
        }
    }
    let restore = |(mut rule, names)| {
        *list(&mut rule) = names;
        rule
    };
    joined.into_iter().map(restore).collect()
}

fn is_protected(single: &Rule) -> bool {
    let resource = single.resources[0].split('/').next().unwrap_or_default();
    PROTECTED.iter().any(|protected| protected.covers(&single.api_groups[0], resource))
}

/// Whether `outer` matches all that `inner` does.
fn contains(outer: &Rule, inner: &Rule) -> bool {
    let all = |outer: &[String], inner: &[String], covers: fn(&str, &str) -> bool| {
        inner.iter().all(|inner| outer.iter().any(|outer| covers(outer, inner)))
    };
    let has = |operation| outer.operations.contains(operation);
    all(&outer.api_groups, &inner.api_groups, covers_name)
        && all(&outer.api_versions, &inner.api_versions, covers_name)
        && all(&outer.resources, &inner.resources, covers)
        && (has(&RuleOperation::Any) || inner.operations.iter().all(has))
        && (outer.scope == Scope::Any || outer.scope == inner.scope)
}

fn covers(pattern: &str, resource: &str) -> bool {
    let [pattern, resource] = [pattern, resource].map(|name| name.split_once('/').unwrap_or((name, "")));
    covers_name(pattern.0, resource.0) && covers_name(pattern.1, resource.1)
}

fn covers_name(pattern: &str, name: &str) -> bool {
    pattern == "*" || pattern == name
}
