//! A WasmPolicy for a module and, for one in a file, the ConfigMap that carries it.

use std::io::Write;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use wasmgate_core::{API_GROUP, ClusterFacts, Facts, Module, Policy, PolicySpec, from_value};

use super::{NAMESPACE, RegistryArgs, check_name, print, to_yaml};
use wasmgate_loader::oci::Access;
use wasmgate_loader::read_one_document;
use wasmgate_loader::{Loader, Source, read_module, unpack};

const KEY: &str = "policy.wasm";
const MAX_IN_CONFIG_MAP: usize = 1 << 20;
/// Client-side apply copies the object, with the module in base64, into an annotation of at most 256 KiB.
const MAX_IN_ANNOTATION: usize = (255 << 10) / 4 * 3;

#[derive(clap::Args)]
pub struct Args {
    /// A file, builtin:NAME or oci://REFERENCE
    module: String,
    /// The name of both objects [default: the module's]
    #[arg(long)]
    name: Option<String>,
    /// Where wasmgate runs, and so where the ConfigMap goes; it must exist
    #[arg(short, long, default_value = NAMESPACE)]
    namespace: String,
    /// Whether the policy acts, or only warns of what it would do
    #[arg(long, default_value = "enforce", value_parser = ["enforce", "monitor"])]
    mode: String,
    /// The policy's settings as a YAML or JSON map, or @FILE
    #[arg(long, value_name = "MAP")]
    settings: Option<String>,
    /// The Secret that the cluster logs in to the registry with
    #[arg(long, value_name = "NAME")]
    pull_secret: Option<String>,
    #[command(flatten)]
    registry: RegistryArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let source = args.registry.source(&args.module);
    let module = Loader::new()?.module(&source)?;
    let name = args.name.as_ref().unwrap_or(&module.description.name);
    check_name(name).context("choose another name with --name")?;
    check_name(&args.namespace).context("--namespace")?;
    let mut spec = json!({"module": args.module, "mode": args.mode});
    if let Some(settings) = &args.settings {
        spec["settings"] = read_settings(settings).context("--settings")?;
    }
    check(name, spec.clone(), &module)?;
    let mut documents = Vec::new();
    match &source {
        Source::File(path) => {
            let (config_map, reference) = config_map(name, &args.namespace, &read_module(path)?)?;
            spec["module"] = json!(reference);
            documents.push(config_map);
        }
        Source::Oci(_, registry) => {
            let stated = [
                ("caBundle", Access::anonymous(registry)?.ca_pem.map(Value::from)),
                ("plainHttp", registry.plain_http.then_some(json!(true))),
                ("pullSecret", args.pull_secret.clone().map(Value::from)),
            ];
            for (key, value) in stated.into_iter().filter_map(|(key, value)| Some((key, value?))) {
                spec["registry"][key] = value;
            }
        }
        Source::Builtin(_) => {}
    }
    documents.push(wasm_policy(name, &spec)?);
    print(&documents.join("---\n"))
}

/// The ConfigMap as YAML, and the `module` that refers to it.
pub fn config_map(name: &str, namespace: &str, module: &[u8]) -> Result<(String, String)> {
    let yaml = to_yaml(&json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace},
        "binaryData": {KEY: BASE64_STANDARD.encode(pack(module)?)},
    }))?;
    Ok((yaml, format!("configmap://{namespace}/{name}/{KEY}")))
}

pub fn wasm_policy(name: &str, spec: &Value) -> Result<String> {
    to_yaml(&json!({
        "apiVersion": format!("{API_GROUP}/v1"), "kind": "WasmPolicy", "metadata": {"name": name}, "spec": spec,
    }))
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

/// Finds now what the cluster would refuse later.
pub fn check(name: &str, mut spec: Value, module: &Module) -> Result<()> {
    spec["name"] = json!(name);
    let facts = Facts::new(ClusterFacts::default());
    let spec = from_value::<PolicySpec>(&spec).map_err(|cause| anyhow!(cause))?;
    Policy::new(&spec, module, &facts)?;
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
    if module.len() > MAX_IN_ANNOTATION {
        eprintln!("note: the module is too large for a plain apply; use: kubectl apply --server-side");
    }
    Ok(module)
}
