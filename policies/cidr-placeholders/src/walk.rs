//! Visits every string of an object with the key that it stands under, and reports what it holds.

use std::cell::OnceCell;

use wasmgate_sdk::Node;

use crate::container::{self, Environment, Fate, Reader};
use crate::finding::{Doubt, Finding, Flaw};
use crate::scope::{self, Scope};
use crate::slot::{self, Context};
use crate::{document, name, token, value};

/// At most this many denials are reported, and as many warnings.
const MOST_REPORTS: usize = 50;

pub struct Walk {
    object: Node,
    scope: Scope,
    all_variables: OnceCell<Environment>,
    denials: usize,
    warnings: usize,
}

/// Where a value stands.
#[derive(Clone, Copy)]
struct Place<'a> {
    key: &'a str,
    context: Context,
    /// Present in a container's env, command and args.
    environment: Option<&'a Environment>,
}

impl Walk {
    pub fn new(object: Node, scope: Scope) -> Self {
        Self { object, scope, all_variables: OnceCell::new(), denials: 0, warnings: 0 }
    }

    pub fn part(&mut self, part: Node) {
        let context = Context { metallb: self.scope.is_metallb, ..Context::default() };
        self.visit(part, Place { key: name::base(&part.key()), context, environment: None });
    }

    fn visit(&mut self, node: Node, place: Place) {
        if node.is_string() {
            self.string(node, place);
        } else if node.is_array() {
            self.list(node.children(), place);
        } else if node.is_object() {
            self.map(node, place.context);
        }
    }

    /// Items inherit the list's key, except the one after a `--flag`.
    fn list(&mut self, items: impl Iterator<Item = Node>, place: Place) {
        let mut flag: Option<String> = None;
        for item in items {
            let word = item.string();
            let is_value = word.as_ref().is_some_and(|word| !word.starts_with('-'));
            let key = flag.as_deref().filter(|_| is_value).unwrap_or(place.key);
            self.visit(item, Place { key, ..place });
            flag = word.filter(|word| slot::after_flag(word).is_some());
        }
    }

    fn map(&mut self, map: Node, context: Context) {
        if scope::is_excused(map) {
            return;
        }
        // Flux substitutes variables in the result of a Kustomization's patches.
        let substitutes = map.get("postBuild").is_object();
        let mut is_container = false;
        for member in map.children() {
            let key = member.key();
            match key.as_str() {
                "managedFields" => {}
                "patches" | "patchesStrategicMerge" | "patchesJson6902" | "commonMetadata" if substitutes => {
                }
                "env" | "command" | "args" if member.is_array() => is_container = true,
                _ => {
                    let mut context = context.under(&key);
                    context.feeds_container |= container::feeds_container(&key);
                    context.ip_block |= key == "except" && map.get("cidr").exists();
                    let key = given_name(map, &key).unwrap_or(key);
                    self.visit(member, Place { key: name::base(&key), context, environment: None });
                }
            }
        }
        if is_container {
            self.container(map, context);
        }
    }

    #[inline(never)]
    fn container(&mut self, container: Node, context: Context) {
        let list = |key| {
            Some(container.get(key)).filter(|list| list.is_array()).into_iter().flat_map(Node::children)
        };
        let mut environment = Environment::of(container);
        for entry in list("env") {
            let name = entry.get("name").string().unwrap_or_default();
            let value = if entry.get("value").exists() { entry.get("value") } else { entry };
            self.visit(value, Place { key: name::base(&name), context, environment: Some(&environment) });
            environment.define(name);
        }
        let reader = container::reader(container);
        if reader != Reader::Interpreter {
            environment.has_entrypoint = reader == Reader::Unknown;
            let place = Place { key: "", context, environment: Some(&environment) };
            self.list(list("command").chain(list("args")), place);
        }
    }

    /// Kept out of line so that its locals do not weigh on each level of the recursion.
    #[inline(never)]
    fn string(&mut self, node: Node, place: Place) {
        let text = node.string().unwrap_or_default();
        let mut found = document::examine(&text, place.key, place.context);
        // Programs often expand their own variables and config files.
        let is_field =
            place.environment.is_none() && !place.context.feeds_container && !self.scope.is_config_map;
        if found.0.is_empty() && is_field && slot::suggests_address(place.key) {
            found = value::in_likely_address(&text, place.key);
        }
        for mut finding in found.0 {
            match self.fate(&text, &finding, place) {
                Fate::Expanded => continue,
                Fate::Uncertain(doubt) => finding.doubt = finding.doubt.or(Some(doubt)),
                Fate::Literal => {}
            }
            self.report(node, finding);
        }
    }

    fn fate(&self, text: &str, finding: &Finding, place: Place) -> Fate {
        let is_helm_values = self.scope.holds_helm_values || place.key.contains("values");
        if finding.flaw == Flaw::Empty && is_helm_values {
            // A chart takes an empty value as "use the default".
            return Fate::Expanded;
        }
        if finding.flaw == Flaw::StandIn && !self.scope.is_node_file {
            // An init container often replaces the word with sed while it copies the file to the node.
            return Fate::Uncertain(Doubt::Installer);
        }
        if finding.flaw != Flaw::Token {
            return Fate::Literal;
        }
        let token = &text[finding.span.clone()];
        if token.starts_with("{{") && is_runtime_expression(token, is_helm_values) {
            return Fate::Expanded;
        }
        let is_go_template = token.starts_with("{{") && token.contains('.') && text.contains('\n');
        if finding.is_address && is_go_template && !self.scope.is_node_file {
            return Fate::Uncertain(Doubt::Application);
        }
        let before = &text[..finding.span.start];
        let is_fragment = place.environment.map_or(place.context.feeds_container, |known| !known.is_complete);
        if is_fragment && token::variable(token) != finding.key {
            let variables = self.all_variables.get_or_init(|| Environment::gather(self.object));
            if variables.fate(before, token) == Fate::Expanded {
                return Fate::Expanded;
            }
        }
        if let Some(environment) = place.environment {
            return environment.fate(before, token);
        }
        let is_application_setting = self.scope.is_config_map
            && name::mentions_any(place.key, "allowed trusted")
            && !name::mentions_any(place.key, "range");
        if is_application_setting && token.starts_with('$') {
            Fate::Uncertain(Doubt::Application)
        } else {
            Fate::Literal
        }
    }

    fn report(&mut self, node: Node, finding: Finding) {
        let (node, message) = (node.with_code(finding.code()), finding.message(self.scope));
        if finding.is_certain() && !self.scope.from_stored_template {
            self.denials += 1;
            if self.denials <= MOST_REPORTS {
                node.deny_part(finding.span, &message);
            }
        } else {
            self.warnings += 1;
            if self.warnings <= MOST_REPORTS {
                node.warn_part(finding.span, &message);
            }
        }
    }
}

/// The name that a sibling gives to the member `key`, as in `{name, value}` or `{path, content}`.
fn given_name(map: Node, key: &str) -> Option<String> {
    match key {
        "value" => ["name", "key", "path"].into_iter().find_map(|sibling| map.get(sibling).string()),
        "content" => map.get("path").string(),
        _ => None,
    }
}

/// Whether `{{ … }}` reads data that exists only after admission: an alert's, cloud-init's, a DNS query's or a
/// chart's.
fn is_runtime_expression(token: &str, is_helm_values: bool) -> bool {
    name::mentions_any(token, "$labels $value .labels. commonlabels ds.meta_data")
        || token.split([' ', '{', '}', '(', ')']).any(|word| word.starts_with(".Group.") || word == ".Match")
        || token::variable(token).starts_with("v1.")
        || is_helm_values && name::mentions_any(token, ".values. .release. .chart. include tpl")
}
