//! Writes the WasmPolicy for a module and, if the module is a file, the ConfigMap that carries it.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use wasmgate_core::{API_GROUP, ClusterFacts, Facts, Module, Policy, from_value};
use wasmgate_loader::oci::Access;
use wasmgate_loader::{Loader, Source, read_module, read_one_document, unpack};

use crate::{Error, check_name, to_yaml};

const KEY: &str = "policy.wasm";
const MAX_IN_CONFIG_MAP: usize = 1 << 20;
/// Client-side apply copies the object, with the module in base64, into an annotation of at most 256 KiB.
const MAX_IN_ANNOTATION: usize = (255 << 10) / 4 * 3;

pub struct ManifestOptions<'a> {
    /// The module as the user named it, and where that leads.
    pub module: &'a str,
    pub source: Source<'a>,
    /// The name of both objects. It defaults to the module's.
    pub name: Option<&'a str>,
    pub namespace: &'a str,
    pub mode: Option<&'a str>,
    /// A YAML or JSON map, or `@FILE`.
    pub settings: Option<&'a str>,
    pub pull_secret: Option<&'a str>,
}

/// Objects to apply, as YAML.
#[derive(Default)]
pub struct Manifests {
    pub documents: Vec<String>,
    pub needs_server_side_apply: bool,
}

impl Manifests {
    /// `mode_in_force` gives the mode of the cluster's policy of a name, which is kept unless another is stated.
    pub fn of(
        options: &ManifestOptions,
        mode_in_force: impl FnOnce(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let module = Loader::new()?.module(&options.source)?;
        let name = options.name.unwrap_or(&module.description.name);
        check_name(name).context("choose another name with --name")?;
        check_name(options.namespace).context("--namespace")?;
        let mut spec = json!({"module": options.module});
        if let Some(mode) = options.mode.map(str::to_owned).or_else(|| mode_in_force(name)) {
            spec["mode"] = json!(mode);
        }
        if let Some(settings) = options.settings {
            spec["settings"] = read_settings(settings).context("--settings")?;
        }
        check(name, spec.clone(), &module)?;
        let mut manifests = Self::default();
        match &options.source {
            Source::File(path) => {
                let reference = manifests.add_config_map(name, options.namespace, &read_module(path)?)?;
                spec["module"] = format!("{reference}@{}", module.digest).into();
            }
            Source::Oci(_, registry) => {
                let stated = [
                    ("caBundle", Access::anonymous(registry)?.ca_pem.map(Value::from)),
                    ("plainHttp", registry.plain_http.then_some(json!(true))),
                    ("pullSecret", options.pull_secret.map(Value::from)),
                ];
                for (key, value) in stated.into_iter().filter_map(|(key, value)| Some((key, value?))) {
                    spec["registry"][key] = value;
                }
            }
            Source::Builtin(_) => {}
        }
        manifests.add_wasm_policy(name, &spec)?;
        Ok(manifests)
    }

    /// Returns the value of `module` that refers to the ConfigMap.
    pub(crate) fn add_config_map(&mut self, name: &str, namespace: &str, module: &[u8]) -> Result<String> {
        let packed = pack(module)?;
        self.needs_server_side_apply |= packed.len() > MAX_IN_ANNOTATION;
        self.documents.push(to_yaml(&json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace},
            "binaryData": {KEY: BASE64_STANDARD.encode(packed)},
        }))?);
        Ok(format!("configmap://{namespace}/{name}/{KEY}"))
    }

    pub(crate) fn add_wasm_policy(&mut self, name: &str, spec: &Value) -> Result<()> {
        self.documents.push(to_yaml(&json!({
            "apiVersion": format!("{API_GROUP}/v1"), "kind": "WasmPolicy", "metadata": {"name": name}, "spec": spec,
        }))?);
        Ok(())
    }
}

fn read_settings(argument: &str) -> Result<Value> {
    let text = match argument.strip_prefix('@') {
        Some(file) => std::fs::read(file).with_context(|| file.to_owned())?,
        None => argument.into(),
    };
    let settings = read_one_document(&text)?;
    ensure!(settings.is_object(), "expected a map such as '{{key: value}}', or @FILE");
    Ok(settings)
}

/// Loads the policy as the cluster will, so that a mistake shows before it is applied.
pub fn check(name: &str, mut spec: Value, module: &Module) -> Result<()> {
    spec["name"] = json!(name);
    Policy::new(&from_value(&spec)?, module, &Facts::new(ClusterFacts::default()))?;
    Ok(())
}

fn pack(module: &[u8]) -> Result<Vec<u8>> {
    let mut module = unpack(module)?.into_owned();
    if module.len() > MAX_IN_ANNOTATION {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
        gzip.write_all(&module)?;
        module = gzip.finish()?;
    }
    ensure!(
        module.len() <= MAX_IN_CONFIG_MAP,
        "even gzipped, the module is {} KiB, and a ConfigMap holds 1024; use a registry: wasmgate policy push",
        module.len().div_ceil(1024)
    );
    Ok(module)
}
