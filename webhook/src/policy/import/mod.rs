//! From Gatekeeper's ConstraintTemplates and constraints to modules and policies.

mod constraint;
mod kinds;
mod template;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use wasmgate_core::{Kind, one_line};

use super::{NAMESPACE, check_name, manifest, print, replace_file, to_yaml};
use template::Template;
use wasmgate_loader::Loader;

const CONFIG_FILE: &str = "wasmgate.yaml";

#[derive(clap::Args)]
pub struct Args {
    /// Files of ConstraintTemplates and their constraints, or - for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where wasmgate runs, and so where the ConfigMaps go
    #[arg(short, long, default_value = NAMESPACE)]
    namespace: String,
    /// Write the modules and a config file, wasmgate.yaml, here instead of printing objects
    #[arg(long, value_name = "DIR", conflicts_with = "namespace")]
    out: Option<PathBuf>,
    /// A kind for data.inventory, such as networking.k8s.io/v1/Ingress [default: the template's requires-sync-data]
    #[arg(long, value_name = "APIVERSION/KIND", value_parser = parse_kind)]
    lookup: Vec<Kind>,
    /// The OPA program that compiles the Rego
    #[arg(long, default_value = "opa", value_name = "PROGRAM")]
    opa: PathBuf,
}

/// One template.
struct Imported {
    name: String,
    wasm: Vec<u8>,
    /// A spec for each constraint, by the policy's name.
    policies: BTreeMap<String, Value>,
}

pub fn run(args: &Args) -> Result<()> {
    check_name(&args.namespace).context("--namespace")?;
    let mut objects = Vec::new();
    for file in &args.files {
        objects.extend(read_objects(file).with_context(|| file.display().to_string())?);
    }
    let imported = convert(&objects, args)?;
    match &args.out {
        Some(folder) => write_config(imported, folder),
        None => print_objects(imported, &args.namespace),
    }
}

fn parse_kind(text: &str) -> Result<Kind> {
    let (api_version, kind) =
        text.rsplit_once('/').context("expected such as v1/Service or apps/v1/Deployment")?;
    Ok(Kind::new(api_version, kind))
}

fn read_objects(file: &Path) -> Result<Vec<Value>> {
    let mut bytes = Vec::new();
    match file.to_str() {
        Some("-") => drop(std::io::stdin().read_to_end(&mut bytes)?),
        _ => bytes = std::fs::read(file)?,
    }
    let documents = wasmgate_manifest::read_values(wasmgate_manifest::decode(&bytes)?.as_str())?;
    let unlisted = |document: Value| document["items"].as_array().cloned().unwrap_or_else(|| vec![document]);
    Ok(documents.into_iter().flat_map(unlisted).collect())
}

fn convert(objects: &[Value], args: &Args) -> Result<Vec<Imported>> {
    let (mut templates, mut constraints) = (BTreeMap::new(), Vec::new());
    for object in objects {
        let kind = Kind::of(object).context("an object has no apiVersion or kind")?;
        match (kind.group_and_version().0, kind.kind.as_str()) {
            ("templates.gatekeeper.sh", "ConstraintTemplate") => {
                let defined = object["spec"]["crd"]["spec"]["names"]["kind"].as_str();
                let defined = defined
                    .with_context(|| format!("{}: spec.crd.spec.names.kind is missing", title(object)))?;
                ensure!(templates.insert(defined, object).is_none(), "{} is given twice", title(object));
            }
            ("constraints.gatekeeper.sh", _) => constraints.push(object),
            _ => bail!("{}: only ConstraintTemplates and constraints can be imported", title(object)),
        }
    }
    if let Some(orphan) = constraints.iter().find(|it| !templates.keys().any(|kind| it["kind"] == *kind)) {
        bail!("{}: its ConstraintTemplate is not among the files", title(orphan));
    }
    ensure!(!constraints.is_empty(), "the files hold no constraint, and a template alone enforces nothing");
    let loader = Loader::new()?;
    let mut imported = Vec::new();
    for (kind, object) in templates {
        let own: Vec<_> = constraints.iter().filter(|it| it["kind"] == kind).copied().collect();
        if own.is_empty() {
            eprintln!("note: {} has no constraint, so it is left out", title(object));
            continue;
        }
        imported.push(import(kind, object, &own, &loader, args)?);
    }
    Ok(imported)
}

fn import(
    kind: &str,
    object: &Value,
    constraints: &[&Value],
    loader: &Loader,
    args: &Args,
) -> Result<Imported> {
    let name = kind.to_lowercase();
    let template = check_name(&name)
        .and_then(|()| Template::read(object, &args.lookup))
        .with_context(|| title(object))?;
    let mut policies = BTreeMap::new();
    for constraint in constraints {
        let own_name =
            constraint["metadata"]["name"].as_str().with_context(|| format!("a {kind} has no name"))?;
        let spec = constraint::to_spec(constraint, &template).with_context(|| title(constraint))?;
        ensure!(
            policies.insert(format!("{name}.{own_name}"), spec).is_none(),
            "{} is given twice",
            title(constraint)
        );
    }
    let wasm = template.compile(&args.opa).with_context(|| title(object))?;
    let module = loader.compile(&wasm).with_context(|| title(object))?;
    for (name, spec) in &policies {
        manifest::check(name, spec.clone(), &module).with_context(|| one_line(name, 300))?;
    }
    Ok(Imported { name, wasm, policies })
}

fn title(object: &Value) -> String {
    let words = [&object["kind"], &object["metadata"]["name"]].map(|word| word.as_str().unwrap_or_default());
    one_line(words.join(" ").trim(), 300)
}

fn print_objects(imported: Vec<Imported>, namespace: &str) -> Result<()> {
    let mut documents = Vec::new();
    for Imported { name, wasm, policies } in imported {
        let (config_map, reference) = manifest::config_map(&name, namespace, &wasm)?;
        documents.push(config_map);
        for (name, mut spec) in policies {
            spec["module"] = json!(reference);
            documents.push(manifest::wasm_policy(&name, &spec)?);
        }
    }
    print(&documents.join("---\n"))
}

fn write_config(imported: Vec<Imported>, folder: &Path) -> Result<()> {
    let config = folder.join(CONFIG_FILE);
    ensure!(!config.exists(), "{} exists already; remove it, or choose another --out", config.display());
    std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    let mut entries = Vec::new();
    for Imported { name, wasm, policies } in imported {
        let file = format!("{name}.wasm");
        replace_file(&folder.join(&file), &wasm)?;
        for (name, spec) in policies {
            let mut entry: serde_json::Map<_, _> = serde_json::from_value(spec)?;
            entry.shift_insert(0, "name".to_owned(), json!(name));
            entry["module"] = json!(file);
            entries.push(entry);
        }
    }
    replace_file(&config, to_yaml(&json!({"policies": entries}))?.as_bytes())?;
    print(&format!("{}\n", config.display()))
}
