//! Converts the policies of Kubernetes, Kyverno and Gatekeeper to wasmgate's.

mod constraint;
mod gatekeeper;
mod kinds;
mod template;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use wasmgate_core::GroupVersionKind;
use wasmgate_loader::{Loader, PolicyFiles, read_objects, title};

use crate::{Error, Manifests, check_name, manifest, to_yaml, write_file};

pub struct ImportOptions<'a> {
    /// The kinds in `data.inventory`. Without any, each template's annotation names them.
    pub lookups: &'a [GroupVersionKind],
    /// The program that compiles Rego.
    pub opa: &'a Path,
    /// Without one, a template's CEL comes before its Rego, as it does in Gatekeeper.
    pub engine: Option<Engine>,
}

#[derive(Clone, Copy)]
pub enum Engine {
    Cel,
    Rego,
}

#[derive(Default)]
pub struct Import {
    modules: Vec<ImportedModule>,
    /// Says what was left out, and why.
    pub notes: Vec<String>,
}

/// A module, with the spec of each policy that uses it.
struct ImportedModule {
    name: String,
    /// There is none for CEL.
    wasm: Option<Vec<u8>>,
    policies: BTreeMap<String, Value>,
}

/// The file `-` is standard input.
pub fn import(files: &[PathBuf], options: &ImportOptions<'_>) -> Result<Import, Error> {
    let mut objects = Vec::new();
    for file in files {
        let read = read_objects(file).with_context(|| file.display().to_string())?;
        objects.extend(read.into_iter().map(|object| (file.clone(), object)));
    }
    let (of_gatekeeper, others): (Vec<_>, Vec<_>) =
        objects.into_iter().partition(|(_, it)| gatekeeper::owns(it));
    let (loader, mut import) = (Loader::new()?, Import::default());
    import.add_cel_policies(&others, &loader)?;
    gatekeeper::convert(
        &Vec::from_iter(of_gatekeeper.iter().map(|(_, it)| it)),
        options,
        &loader,
        &mut import,
    )?;
    if import.modules.is_empty() {
        let notes: String = import.notes.iter().map(|note| format!("; {note}")).collect();
        return Err(anyhow::anyhow!("the files hold no policy that can be imported{notes}").into());
    }
    Ok(import)
}

impl Import {
    fn add_cel_policies(&mut self, objects: &[(PathBuf, Value)], loader: &Loader) -> Result<()> {
        let files = PolicyFiles::of(objects, false)?;
        self.notes.extend(files.notes);
        ensure!(files.exceptions.is_empty(), "a WasmPolicyException needs no import");
        for object in &files.objects {
            let is_copied = files.policies.iter().any(|policy| policy.spec["settings"]["params"] == *object);
            let fate = match is_copied {
                true => "is copied into a policy's settings, so later changes to it have no effect",
                false => "is no policy, so it is left out; apply it yourself if a policy looks it up",
            };
            self.notes.push(format!("{} {fate}", title(object)));
        }
        for policy in files.policies {
            ensure!(
                policy.spec["module"] == wasmgate_cel_policy::MODULE,
                "{}: it needs no import",
                policy.origin
            );
            manifest::check(&policy.name, policy.spec.clone(), &loader.module_of(&policy)?)
                .context(policy.origin)?;
            self.modules.push(ImportedModule {
                name: String::new(),
                wasm: None,
                policies: [(policy.name, policy.spec)].into(),
            });
        }
        Ok(())
    }

    pub fn set_monitor_mode(&mut self) {
        let specs = self.modules.iter_mut().flat_map(|module| module.policies.values_mut());
        specs.for_each(|spec| spec["mode"] = json!("monitor"));
    }

    /// Returns a WasmPolicy for each policy, and a ConfigMap for each module.
    pub fn manifests(self, namespace: &str) -> Result<Manifests, Error> {
        check_name(namespace).context("--namespace")?;
        let mut manifests = Manifests::default();
        for ImportedModule { name, wasm, policies } in self.modules {
            let reference = wasm.map(|wasm| manifests.add_config_map(&name, namespace, &wasm)).transpose()?;
            for (name, mut spec) in policies {
                reference.iter().for_each(|reference| spec["module"] = json!(reference));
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
            wasm.as_ref().map(|wasm| write_file(&folder.join(&file), wasm)).transpose()?;
            for (name, spec) in policies {
                let mut entry = spec.as_object().cloned().unwrap_or_default();
                entry.shift_insert(0, "name".to_owned(), json!(name));
                if wasm.is_some() {
                    entry["module"] = json!(file);
                }
                entries.push(entry);
            }
        }
        write_file(&config, to_yaml(&json!({"policies": entries}))?.as_bytes())?;
        Ok(config)
    }
}
