//! Converts a constraint to the spec of a policy. Anything that would lose its meaning is an error.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wasmgate_core::matching::{NAMESPACE_NAME_LABEL, Operator, Requirement, Scope, Selector};
use wasmgate_core::{Mode, from_value};

use super::kinds::{self, Kinds};

const WEBHOOK_POINTS: [&str; 2] = ["validation.gatekeeper.sh", "*"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    r#match: Option<Match>,
    parameters: Option<Map<String, Value>>,
    enforcement_action: Option<String>,
    scoped_enforcement_actions: Vec<ScopedAction>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Match {
    kinds: Vec<Kinds>,
    scope: Scope,
    namespaces: Vec<String>,
    excluded_namespaces: Vec<String>,
    namespace_selector: Selector,
    label_selector: Selector,
    name: String,
    source: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScopedAction {
    action: String,
    enforcement_points: Vec<Point>,
}

#[derive(Deserialize)]
struct Point {
    name: String,
}

/// `schema` is that of the parameters. The spec's `module` is left empty.
pub fn to_spec(constraint: &Value, schema: &Value, notes: &mut Vec<String>) -> Result<Value> {
    let stated: Option<Spec> = from_value(&constraint["spec"]).map_err(|cause| anyhow!("spec.{cause}"))?;
    let stated = stated.unwrap_or_default();
    let mut spec = json!({"module": "", "mode": stated.mode()?});
    let mut settings = Value::Object(stated.parameters.unwrap_or_default());
    // The API server fills in the defaults of a stored constraint, but one from a file still lacks them.
    wasmgate_core::defaults::add_from_schema(&mut settings, schema);
    let mut matching = stated.r#match.unwrap_or_default();
    ensure!(
        matches!(matching.source.as_deref(), None | Some("" | "All" | "Original")),
        "spec.match.source: wasmgate does not expand workloads, so it sees only Original objects"
    );
    let coverage = kinds::cover(&matching.kinds, matching.scope).context("spec.match.kinds")?;
    for kind in coverage.never_sent {
        notes.push(format!(
            "{} leaves out {kind}, which no policy is asked about",
            wasmgate_loader::title(constraint)
        ));
    }
    let selector = &mut matching.namespace_selector;
    let conditions = [
        ("kinds", coverage.condition),
        ("namespaces", namespaces(&matching.namespaces, Operator::In, selector)?),
        ("excluded-namespaces", namespaces(&matching.excluded_namespaces, Operator::NotIn, selector)?),
        ("name", (!matching.name.is_empty()).then(|| name(&matching.name)).transpose()?),
    ];
    let conditions: Vec<_> = conditions
        .into_iter()
        .filter_map(|(name, expression)| Some(json!({"name": name, "expression": expression?})))
        .collect();
    for (key, value) in [
        ("settings", settings),
        ("rules", json!(coverage.rules)),
        ("namespaceSelector", json!(matching.namespace_selector)),
        ("objectSelector", json!(matching.label_selector)),
        ("matchConditions", json!(conditions)),
    ] {
        if value != json!({}) && value != json!([]) {
            spec[key] = value;
        }
    }
    Ok(spec)
}

impl Spec {
    fn mode(&self) -> Result<Mode> {
        let at_webhook = |it: &&ScopedAction| {
            it.enforcement_points.iter().any(|point| WEBHOOK_POINTS.contains(&&*point.name))
        };
        let actions = match self.enforcement_action.as_deref() {
            Some("scoped") => {
                self.scoped_enforcement_actions.iter().filter(at_webhook).map(|it| &*it.action).collect()
            }
            None | Some("") => vec!["deny"],
            Some(action) => vec![action],
        };
        ensure!(!actions.is_empty(), "spec.scopedEnforcementActions: none is for {}", WEBHOOK_POINTS[0]);
        if let Some(other) = actions.iter().find(|action| !["deny", "warn", "dryrun"].contains(action)) {
            bail!("spec.enforcementAction: {other:?} is not deny, warn or dryrun");
        }
        Ok(if actions.contains(&"deny") { Mode::Enforce } else { Mode::Monitor })
    }
}

/// Plain names go into the selector, and patterns make a condition. Both also match cluster-scoped objects.
fn namespaces(patterns: &[String], operator: Operator, selector: &mut Selector) -> Result<Option<String>> {
    const NAMESPACE: &str = "request.namespace";
    let (globs, names): (Vec<_>, Vec<_>) =
        patterns.iter().cloned().partition(|pattern| pattern.contains('*'));
    if globs.is_empty() {
        if !names.is_empty() {
            let key = NAMESPACE_NAME_LABEL.to_owned();
            selector.match_expressions.push(Requirement { key, operator, values: names });
        }
        return Ok(None);
    }
    let mut tests = globs.iter().map(|pattern| glob(NAMESPACE, pattern)).collect::<Result<Vec<_>>>()?;
    tests.extend((!names.is_empty()).then(|| format!("{NAMESPACE} in {}", json!(names))));
    let not = if operator == Operator::NotIn { "!" } else { "" };
    Ok(Some(format!("!has({NAMESPACE}) || {NAMESPACE} == \"\" || {not}({})", tests.join(" || "))))
}

/// A pattern that ends in `*` also matches the start of a generated name.
fn name(pattern: &str) -> Result<String> {
    let fields = if pattern.ends_with('*') { &["name", "generateName"][..] } else { &["name"] };
    let test = |field| {
        let field = format!("object.metadata.{field}");
        Ok(format!("has({field}) && {}", glob(&field, pattern)?))
    };
    Ok(fields.iter().map(test).collect::<Result<Vec<_>>>()?.join(" || "))
}

fn glob(subject: &str, pattern: &str) -> Result<String> {
    let text = pattern.trim_matches('*');
    ensure!(!text.contains('*'), "spec.match: {pattern:?} may have `*` only at its start or end");
    let text = json!(text);
    Ok(match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, true) => format!("{subject}.contains({text})"),
        (true, false) => format!("{subject}.endsWith({text})"),
        (false, true) => format!("{subject}.startsWith({text})"),
        (false, false) => format!("{subject} == {text}"),
    })
}
