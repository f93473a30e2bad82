//! Converts Gatekeeper's ConstraintTemplates and constraints to modules and policies.

mod constraint;
mod kinds;
mod template;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use wasmgate_core::{GroupVersionKind, objects, one_line};
use wasmgate_loader::Loader;

use crate::{Error, Manifests, check_name, manifest, to_yaml, write_file};
use template::Template;

#[derive(Default)]
pub struct Import {
    modules: Vec<ImportedModule>,
    /// Says what was left out, and why.
    pub notes: Vec<String>,
}

/// A compiled template, with the spec of a policy for each of its constraints.
struct ImportedModule {
    name: String,
    wasm: Vec<u8>,
    policies: BTreeMap<String, Value>,
}

/// The file `-` is standard input. `lookups` are the kinds in `data.inventory`; without any, each template's
/// annotation names them. `opa` is the program that compiles Rego.
pub fn import(files: &[PathBuf], lookups: &[GroupVersionKind], opa: &Path) -> Result<Import, Error> {
    let mut objects = Vec::new();
    for file in files {
        objects.extend(read_objects(file).with_context(|| file.display().to_string())?);
    }
    Ok(convert(&objects, lookups, opa)?)
}

fn read_objects(file: &Path) -> Result<Vec<Value>> {
    let mut bytes = Vec::new();
    match file.to_str() {
        Some("-") => drop(std::io::stdin().read_to_end(&mut bytes)?),
        _ => bytes = std::fs::read(file)?,
    }
    let documents = wasmgate_manifest::read_values(wasmgate_manifest::decode(&bytes)?.as_str())?;
    Ok(documents.iter().flat_map(objects::within).map(|object| object.value.into_owned()).collect())
}

fn convert(objects: &[Value], lookups: &[GroupVersionKind], opa: &Path) -> Result<Import> {
    let (mut templates, mut constraints) = (BTreeMap::new(), Vec::new());
    for object in objects {
        let kind = GroupVersionKind::of(object).context("an object has no apiVersion or kind")?;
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
    let mut import = Import::default();
    for (kind, object) in templates {
        let own: Vec<_> = constraints.iter().filter(|it| it["kind"] == kind).copied().collect();
        if own.is_empty() {
            import.notes.push(format!("{} has no constraint, so it is left out", title(object)));
            continue;
        }
        let name = kind.to_lowercase();
        let template = check_name(&name).and_then(|()| Template::read(object, lookups));
        let template = template.with_context(|| title(object))?;
        let mut policies = BTreeMap::new();
        for constraint in own {
            let own_name =
                constraint["metadata"]["name"].as_str().with_context(|| format!("a {kind} has no name"))?;
            let spec = constraint::to_spec(constraint, &template, &mut import.notes)
                .with_context(|| title(constraint))?;
            let is_new = policies.insert(format!("{name}.{own_name}"), spec).is_none();
            ensure!(is_new, "{} is given twice", title(constraint));
        }
        let wasm = template.compile(opa).with_context(|| title(object))?;
        let module = loader.compile(&wasm).with_context(|| title(object))?;
        for (name, spec) in &policies {
            manifest::check(name, spec.clone(), &module).with_context(|| one_line(name, 300))?;
        }
        import.modules.push(ImportedModule { name, wasm, policies });
    }
    Ok(import)
}

fn title(object: &Value) -> String {
    let words = [&object["kind"], &object["metadata"]["name"]].map(|word| word.as_str().unwrap_or_default());
    one_line(words.join(" ").trim(), 300)
}

impl Import {
    /// Returns a ConfigMap for each template and a WasmPolicy for each constraint.
    pub fn manifests(self, namespace: &str) -> Result<Manifests, Error> {
        check_name(namespace).context("--namespace")?;
        let mut manifests = Manifests::default();
        for ImportedModule { name, wasm, policies } in self.modules {
            let reference = manifests.add_config_map(&name, namespace, &wasm)?;
            for (name, mut spec) in policies {
                spec["module"] = json!(reference);
                manifests.add_wasm_policy(&name, &spec)?;
            }
        }
        Ok(manifests)
    }

    /// Writes the modules and a config file into `folder`, and returns the path of the config file.
    pub fn write_config(self, folder: &Path) -> Result<PathBuf, Error> {
        let config = folder.join("wasmgate.yaml");
        if config.exists() {
            return Err(Error::ConfigExists(config));
        }
        let mut entries = Vec::new();
        for ImportedModule { name, wasm, policies } in self.modules {
            let file = format!("{name}.wasm");
            write_file(&folder.join(&file), &wasm)?;
            for (name, spec) in policies {
                let mut entry = spec.as_object().cloned().unwrap_or_default();
                entry.shift_insert(0, "name".to_owned(), json!(name));
                entry["module"] = json!(file);
                entries.push(entry);
            }
        }
        write_file(&config, to_yaml(&json!({"policies": entries}))?.as_bytes())?;
        Ok(config)
    }
}
