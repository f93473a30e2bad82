//! Converts Gatekeeper's ConstraintTemplates and their constraints.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use wasmgate_core::one_line;
use wasmgate_loader::{Loader, Source, title};

use super::template::{self, Template};
use super::{Engine, Import, ImportOptions, ImportedModule, constraint};
use crate::{check_name, manifest};

/// Gatekeeper declares these before a template's own.
const VARIABLES: [(&str, &str); 2] = [
    ("anyObject", "request.operation == 'DELETE' && object == null ? oldObject : object"),
    ("params", "has(params.spec.parameters) ? params.spec.parameters : null"),
];

type Policies = BTreeMap<String, Value>;

pub fn owns(object: &Value) -> bool {
    let group = object["apiVersion"].as_str().and_then(|it| it.split('/').next());
    matches!(group, Some("templates.gatekeeper.sh" | "constraints.gatekeeper.sh"))
}

pub fn convert(
    objects: &[&Value],
    options: &ImportOptions<'_>,
    loader: &Loader,
    import: &mut Import,
) -> Result<()> {
    let (mut templates, mut constraints) = (BTreeMap::new(), Vec::new());
    for object in objects.iter().copied() {
        if object["kind"] != "ConstraintTemplate" {
            constraints.push(object);
            continue;
        }
        let defined = object["spec"]["crd"]["spec"]["names"]["kind"].as_str();
        let defined =
            defined.with_context(|| format!("{}: spec.crd.spec.names.kind is missing", title(object)))?;
        ensure!(templates.insert(defined, object).is_none(), "{} is given twice", title(object));
    }
    if let Some(orphan) = constraints.iter().find(|it| !templates.keys().any(|kind| it["kind"] == *kind)) {
        bail!("{}: its ConstraintTemplate is not among the files", title(orphan));
    }
    ensure!(
        objects.is_empty() || !constraints.is_empty(),
        "the files hold no constraint, and a template alone enforces nothing"
    );
    for (kind, template) in templates {
        let own: Vec<_> = constraints.iter().filter(|it| it["kind"] == kind).copied().collect();
        if own.is_empty() {
            import.notes.push(format!("{} has no constraint, so it is left out", title(template)));
            continue;
        }
        let name = kind.to_lowercase();
        check_name(&name).with_context(|| title(template))?;
        let policies = specs(&name, template, &own, &mut import.notes)?;
        let cel = template::source_for(template, "K8sNativeValidation");
        let module = match (cel, options.engine) {
            (Some(source), None | Some(Engine::Cel)) => {
                with_cel(source, policies, loader).map(|policies| (None, policies))
            }
            (None, Some(Engine::Cel)) => Err(anyhow::anyhow!("it has no CEL")),
            (_, None | Some(Engine::Rego)) => with_rego(template, policies, options, loader),
        };
        let (wasm, policies) = module.with_context(|| title(template))?;
        import.modules.push(ImportedModule { name, wasm, policies });
    }
    Ok(())
}

fn specs(name: &str, template: &Value, constraints: &[&Value], notes: &mut Vec<String>) -> Result<Policies> {
    let schema = &template["spec"]["crd"]["spec"]["validation"]["openAPIV3Schema"];
    let mut policies = Policies::new();
    for constraint in constraints {
        let own_name = constraint["metadata"]["name"]
            .as_str()
            .with_context(|| format!("a {} has no name", title(constraint)))?;
        let spec = constraint::to_spec(constraint, schema, notes).with_context(|| title(constraint))?;
        ensure!(
            policies.insert(format!("{name}.{own_name}"), spec).is_none(),
            "{} is given twice",
            title(constraint)
        );
    }
    Ok(policies)
}

fn with_rego(
    object: &Value,
    mut policies: Policies,
    options: &ImportOptions<'_>,
    loader: &Loader,
) -> Result<(Option<Vec<u8>>, Policies)> {
    let template = Template::read(object, options.lookups)?;
    let wasm = template.compile(options.opa)?;
    let module = loader.compile(&wasm)?;
    for (name, spec) in &mut policies {
        if !template.lookups.is_empty() {
            spec["lookups"] = json!(template.lookups);
        }
        manifest::check(name, spec.clone(), &module).with_context(|| one_line(name, 300))?;
    }
    Ok((Some(wasm), policies))
}

/// `params` is the constraint, as it is in Gatekeeper.
fn with_cel(source: &Value, mut policies: Policies, loader: &Loader) -> Result<Policies> {
    let module = loader.module(&Source::Builtin(wasmgate_cel_policy::NAME))?;
    let given = VARIABLES.map(|(name, expression)| json!({"name": name, "expression": expression}));
    let variables: Vec<_> =
        given.iter().chain(source["variables"].as_array().into_iter().flatten()).collect();
    for (name, spec) in &mut policies {
        let constraint =
            spec.get("settings").map_or(json!({}), |parameters| json!({"parameters": parameters}));
        spec["module"] = json!(wasmgate_cel_policy::MODULE);
        spec["settings"] = json!({"params": {"spec": constraint}, "variables": variables, "validations": source["validations"]});
        if let Some(conditions) = source.get("matchConditions").filter(|it| it.is_array()) {
            spec["settings"]["matchConditions"] = conditions.clone();
        }
        if let Some(failure_policy) = source.get("failurePolicy").filter(|it| it.is_string()) {
            spec["failurePolicy"] = failure_policy.clone();
        }
        manifest::check(name, spec.clone(), &module).with_context(|| {
            format!("its CEL, for {} (--engine rego takes its Rego instead)", one_line(name, 300))
        })?;
    }
    Ok(policies)
}
