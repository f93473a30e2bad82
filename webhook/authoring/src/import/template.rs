//! Reads a ConstraintTemplate, and compiles its Rego with OPA.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;
use wasmgate_core::{GroupVersionKind, from_value};
use wasmgate_loader::{read_module, unpack};
use wasmgate_wasm::Bundle;

use crate::Error;

const TARGET: &str = "admission.k8s.gatekeeper.sh";
const SYNC_ANNOTATION: &str = "metadata.gatekeeper.sh/requires-sync-data";
/// Gatekeeper adds these to a review. Here they would be undefined, so a rule that reads one would admit everything.
const EXTRA_INPUTS: [&str; 2] = ["namespaceObject", "_unstable"];

pub struct Template {
    pub lookups: Vec<GroupVersionKind>,
    source: Source,
}

#[derive(Deserialize)]
struct Source {
    rego: String,
    libs: Option<Vec<String>>,
    version: Option<String>,
}

#[derive(Deserialize)]
struct SyncSet {
    groups: Vec<String>,
    versions: Vec<String>,
    kinds: Vec<String>,
}

/// The source that a template has for one of Gatekeeper's engines.
pub fn source_for<'a>(template: &'a Value, engine: &str) -> Option<&'a Value> {
    target_of(template)?["code"]
        .as_array()?
        .iter()
        .find(|code| code["engine"] == engine)
        .map(|code| &code["source"])
}

fn target_of(template: &Value) -> Option<&Value> {
    template["spec"]["targets"].as_array()?.iter().find(|target| target["target"] == TARGET)
}

impl Template {
    pub fn read(object: &Value, stated_lookups: &[GroupVersionKind]) -> Result<Self> {
        let target = target_of(object).with_context(|| format!("it has no target {TARGET}"))?;
        let source = source_for(object, "Rego").unwrap_or(target);
        ensure!(source["rego"].is_string(), "it has no Rego");
        let source: Source = from_value(source)?;
        if let Some(name) = EXTRA_INPUTS.iter().find(|name| source.mentions(name)) {
            bail!("it reads the review's {name}, which wasmgate does not provide; use data.inventory");
        }
        let lookups = match object["metadata"]["annotations"][SYNC_ANNOTATION].as_str() {
            _ if !source.mentions("data.inventory") && !source.mentions("data[\"inventory\"]") => Vec::new(),
            _ if !stated_lookups.is_empty() => stated_lookups.to_vec(),
            Some(annotation) => synced_kinds(annotation).context(SYNC_ANNOTATION)?,
            None => {
                bail!("it reads data.inventory but has no {SYNC_ANNOTATION}; name the kinds with --lookup")
            }
        };
        Ok(Self { lookups, source })
    }

    pub fn compile(&self, opa: &Path) -> Result<Vec<u8>> {
        let package =
            code_lines(&self.source.rego).find_map(|line| match line.split_once(char::is_whitespace) {
                Some(("package", rest)) => rest.split(['#', ' ', '\t']).find(|word| !word.is_empty()),
                _ => None,
            });
        let entrypoint =
            format!("{}/violation", package.context("its Rego has no package")?.replace('.', "/"));
        let scratch = tempfile::tempdir()?;
        // opa runs in the scratch folder, where a relative path to it would no longer hold.
        let program = if opa.components().count() > 1 { std::path::absolute(opa)? } else { opa.to_owned() };
        let mut build = Command::new(program);
        build.current_dir(&scratch).args(["build", "--target=wasm", &format!("--entrypoint={entrypoint}")]);
        if self.source.version.as_deref() != Some("v1") {
            build.arg("--v0-compatible");
        }
        for (position, text) in self.source.files().enumerate() {
            let name =
                position.checked_sub(1).map_or("template.rego".to_owned(), |lib| format!("lib{lib}.rego"));
            std::fs::write(scratch.path().join(&name), text)?;
            build.arg(name);
        }
        let remedy = "install OPA 1.0 or later, or use --opa";
        let output =
            build.output().map_err(|error| Error::of_spawn(opa.display().to_string(), error, remedy))?;
        let said = [output.stdout, output.stderr].concat();
        ensure!(output.status.success(), "opa build failed: {}", String::from_utf8_lossy(&said).trim());
        Ok(Bundle::read(&unpack(&read_module(&scratch.path().join("bundle.tar.gz"))?)?)?.wasm.to_vec())
    }
}

impl Source {
    fn files(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.rego).chain(self.libs.iter().flatten())
    }

    fn mentions(&self, text: &str) -> bool {
        self.files().flat_map(|file| code_lines(file)).any(|line| line.contains(text))
    }
}

fn code_lines(rego: &str) -> impl Iterator<Item = &str> {
    rego.lines().map(str::trim).filter(|line| !line.starts_with('#'))
}

/// The annotation lists every version that would do, removed ones too, and a lookup of a version that is
/// not served fails. So each kind gets its stable versions, or its last one if it has none.
fn synced_kinds(annotation: &str) -> Result<Vec<GroupVersionKind>> {
    let json = serde_json::from_str(annotation.trim().trim_matches('"'))?;
    let requirements: Vec<Vec<SyncSet>> = from_value(&json)?;
    let mut all = Vec::new();
    for SyncSet { groups, versions, kinds } in requirements.iter().flatten() {
        for (group, version, kind) in itertools::iproduct!(groups, versions, kinds) {
            all.push(GroupVersionKind::new(format!("{group}/{version}").trim_start_matches('/'), kind));
        }
    }
    let is_stable =
        |kind: &GroupVersionKind| !["alpha", "beta"].iter().any(|it| kind.group_and_version().1.contains(it));
    let is_best = |kind: &&GroupVersionKind| {
        let rivals = all.iter().filter(|other| other.kind == kind.kind);
        is_stable(kind) || rivals.max_by_key(|other| is_stable(other)) == Some(kind)
    };
    Ok(all.iter().filter(is_best).cloned().sorted().dedup().collect())
}
