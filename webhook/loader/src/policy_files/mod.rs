//! Reads policies from manifests, and gives each the form of a WasmPolicy.

mod admission_policy;
mod kyverno;
mod matching;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use walkdir::WalkDir;
use wasmgate_cluster::{PolicyResource, WasmPolicyException, WasmPolicySpec};
use wasmgate_core::{
    API_GROUP, Exception, GroupVersionKind, ObjectName, PolicySpec, from_value, objects, one_line,
};
use wasmgate_manifest::{decode, read_at_most, read_values};

const MAX_FILE_MIB: u64 = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PolicyFiles {
    /// In the order in which a cluster would run them.
    pub policies: Vec<PolicyManifest>,
    pub exceptions: Vec<Arc<Exception>>,
    /// The objects that are no policies, such as params.
    pub objects: Vec<Value>,
    /// Says what was left out, and why.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PolicyManifest {
    pub name: String,
    /// The spec of a WasmPolicy.
    pub spec: Value,
    /// Its file, kind and name, for a message.
    pub origin: String,
    /// The module, if it is in a ConfigMap.
    pub(crate) module: Option<Arc<[u8]>>,
    /// What the path of a module is relative to.
    pub(crate) folder: PathBuf,
}

/// The names and specs that one object turns into.
type Converted = Vec<(String, Value)>;

impl PolicyFiles {
    /// With `binds_all`, an admission policy that has no binding is taken to have one that denies.
    pub fn read(paths: &[PathBuf], binds_all: bool) -> Result<Self> {
        let files = Self::of(&read_all(paths)?, binds_all)?;
        if !paths.is_empty() && files.policies.is_empty() && files.exceptions.is_empty() {
            let notes: String = files.notes.iter().map(|note| format!("; {note}")).collect();
            bail!("--policies: the files hold no policy that would run{notes}");
        }
        Ok(files)
    }

    /// Each object comes with its file.
    pub fn of(objects: &[(PathBuf, Value)], binds_all: bool) -> Result<Self> {
        let all: Vec<&Value> = objects.iter().map(|(_, object)| object).collect();
        let mut files = Self::default();
        for (file, object) in objects {
            ensure!(
                object.get("policies").is_none(),
                "{}: this is a config file, which --config takes",
                file.display()
            );
            let origin = format!("{}: {}", file.display(), title(object)).trim_end_matches(": ").to_owned();
            for (name, spec) in files.convert(object, &all, binds_all).with_context(|| origin.clone())? {
                let module =
                    module_in_config_map(&spec, &all).with_context(|| format!("{origin}: module"))?;
                let folder = file.parent().unwrap_or(file).to_owned();
                let manifest = PolicyManifest { name, spec, origin: origin.clone(), module, folder };
                match files.policies.iter().find(|other| other.name == manifest.name) {
                    Some(other) if other.spec == manifest.spec => {}
                    Some(other) => bail!("{origin}: {} has the same name", other.origin),
                    None => files.policies.push(manifest),
                }
            }
        }
        files.policies.sort_by(|one, other| (one.order(), &one.name).cmp(&(other.order(), &other.name)));
        Ok(files)
    }

    /// Adds newer ones, which take the place of those of their names.
    pub(crate) fn replace_by(&mut self, newer: Self) {
        self.policies.retain(|own| newer.policies.iter().all(|other| other.name != own.name));
        self.exceptions.retain(|own| newer.exceptions.iter().all(|other| other.name != own.name));
        self.policies.extend(newer.policies);
        self.policies.sort_by(|one, other| (one.order(), &one.name).cmp(&(other.order(), &other.name)));
        self.exceptions.extend(newer.exceptions);
        self.objects.extend(newer.objects);
    }

    fn convert(&mut self, object: &Value, all: &[&Value], binds_all: bool) -> Result<Converted> {
        let kind = GroupVersionKind::of(object).context("it has no apiVersion or no kind")?;
        match (kind.group_and_version().0, kind.kind.as_str()) {
            (API_GROUP, "WasmPolicy") => Ok(vec![(name_of(object)?.to_owned(), object["spec"].clone())]),
            (API_GROUP, "WasmPolicyException") => {
                self.exceptions.push(
                    WasmPolicyException::read(object).map_err(|cause| anyhow!("spec: {cause}"))?.into(),
                );
                Ok(Vec::new())
            }
            (API_GROUP, _) => bail!("wasmgate has no such kind"),
            (admission_policy::GROUP, "ValidatingAdmissionPolicy" | "MutatingAdmissionPolicy") => {
                admission_policy::convert(object, all, binds_all, &mut self.notes)
            }
            (
                admission_policy::GROUP,
                "ValidatingAdmissionPolicyBinding" | "MutatingAdmissionPolicyBinding",
            ) => admission_policy::check_binding(object, all).map(|()| Vec::new()),
            ("policies.kyverno.io" | "kyverno.io", _) => kyverno::convert(object, &mut self.notes),
            ("templates.gatekeeper.sh" | "constraints.gatekeeper.sh", _) => {
                bail!("convert Gatekeeper's templates and constraints first, with `wasmgate policy import`")
            }
            _ => {
                self.objects.push(object.clone());
                Ok(Vec::new())
            }
        }
    }
}

impl PolicyManifest {
    pub fn parse(&self) -> Result<PolicySpec> {
        Ok(from_value::<WasmPolicySpec>(&self.spec).context("spec")?.named(&self.name))
    }

    pub(crate) fn order(&self) -> i64 {
        self.spec["order"].as_i64().unwrap_or_default()
    }
}

/// The objects in these files and folders, each with its file.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<(PathBuf, Value)>> {
    let mut objects = Vec::new();
    for path in paths {
        for file in files_at(path)? {
            let read = read_objects(&file).with_context(|| file.display().to_string())?;
            // A folder may hold other YAML too, such as a chart's values.
            let is_wanted = |object: &Value| file == *path || GroupVersionKind::of(object).is_some();
            objects.extend(read.into_iter().filter(is_wanted).map(|object| (file.clone(), object)));
        }
    }
    Ok(objects)
}

/// The file `-` is standard input. A List gives its items.
pub fn read_objects(file: &Path) -> Result<Vec<Value>> {
    let bytes = match file.to_str() {
        Some("-") => read_at_most(std::io::stdin(), MAX_FILE_MIB)?,
        _ => read_at_most(File::open(file)?, MAX_FILE_MIB)?,
    };
    let documents = read_values(decode(&bytes)?.as_str())?;
    Ok(documents.iter().flat_map(objects::within).map(|object| object.value.into_owned()).collect())
}

/// An object's kind and name, for a message.
pub fn title(object: &Value) -> String {
    let words = [&object["kind"], &object["metadata"]["name"]].map(|word| word.as_str().unwrap_or_default());
    one_line(words.join(" ").trim(), 300)
}

/// Hidden folders are left out, since they hold such things as a policy's test cases.
fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_shown =
        |it: &walkdir::DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    let entries =
        WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown);
    let mut files = entries.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
    let is_manifest = |extension: &std::ffi::OsStr| {
        ["yaml", "yml", "json"].iter().any(|it| extension.eq_ignore_ascii_case(it))
    };
    files.retain(|file| file.is_file() && file.extension().is_some_and(is_manifest));
    Ok(files)
}

fn name_of(object: &Value) -> Result<&str> {
    object["metadata"]["name"].as_str().context("it has no metadata.name")
}

fn module_in_config_map(spec: &Value, all: &[&Value]) -> Result<Option<Arc<[u8]>>> {
    let resource = PolicyResource::new(serde_json::json!({"spec": spec}));
    let Some(reference) = resource.module_reference() else {
        return resource.module.transpose().map_err(|cause| anyhow!(cause));
    };
    // The namespace is often left to `kubectl -n` or to kustomize.
    let is_it = |object: &&&Value| {
        let own = ObjectName::of(object);
        object["kind"] == "ConfigMap"
            && own.name == reference.config_map.name
            && (own.namespace.is_empty() || own.namespace == reference.config_map.namespace)
    };
    let config_map = all.iter().find(is_it).copied();
    ensure!(config_map.is_some(), "its ConfigMap {:?} is not among the files", reference.config_map.name);
    reference.module_in(config_map).map(Some).map_err(|cause| anyhow!(cause))
}
