//! One kustomization, and the files that it names.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde_json::Value;
use wasmgate_manifest::{decode, read_at_most, read_values};

use crate::inputs::MAX_FILE_MIB;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// With only these, a kustomization deploys its files as they are.
const PLAIN_KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "resources", "bases"];

/// All paths are canonical.
pub struct Kustomization {
    pub folder: PathBuf,
    pub file: PathBuf,
    /// Every file that it may read, with its own and that of each base.
    pub members: Vec<PathBuf>,
    pub resources: Vec<PathBuf>,
    pub patches: Vec<PathBuf>,
    /// The files of its transformers and generators.
    pub plugins: Vec<PathBuf>,
    /// A component is rendered only as a part of something else.
    pub is_component: bool,
    pub only_lists_resources: bool,
}

impl Kustomization {
    pub fn in_folder(folder: &Path) -> Option<Self> {
        let file = file_in(folder)?.canonicalize().ok()?;
        let value = read(&file).into_iter().next().unwrap_or_default();
        let resolve = |name: &Value| resolve(folder, name.as_str()?);
        // A transformer is a text or a path, and names files of its own.
        let entries = || ["transformers", "generators"].iter().flat_map(|key| items(&value[key]));
        let plugin_files = files_behind(entries().filter_map(resolve).collect());
        let inline =
            entries().flat_map(|entry| read_values(entry.as_str().unwrap_or_default()).unwrap_or_default());
        let plugins: Vec<Value> = plugin_files.iter().flat_map(|file| read(file)).chain(inline).collect();
        let patches = (["patches", "patchesJson6902", "patchesStrategicMerge"].iter())
            .flat_map(|key| items(&value[key]))
            .chain(plugins.iter().flat_map(|plugin| items(&plugin["paths"]).iter().chain([plugin])))
            .filter_map(|entry| resolve(entry.get("path").unwrap_or(entry)));
        let mut members = vec![file.clone()];
        for source in plugins.iter().chain([&value]) {
            collect_files(source, folder, &mut members);
        }
        Some(Self {
            resources: items(&value["resources"]).iter().filter_map(resolve).collect(),
            patches: patches.collect(),
            plugins: plugin_files,
            is_component: value["kind"] == "Component",
            only_lists_resources: value
                .as_object()
                .is_some_and(|keys| keys.keys().all(|key| PLAIN_KEYS.contains(&key.as_str()))),
            folder: folder.to_owned(),
            file,
            members,
        })
    }
}

/// The file that a kustomization in `folder` means by `name`. A base stands for its kustomization.
pub fn resolve(folder: &Path, name: &str) -> Option<PathBuf> {
    let path = folder.join(name).canonicalize().ok().filter(|_| !name.is_empty())?;
    if path.is_file() { Some(path) } else { file_in(&path)?.canonicalize().ok() }
}

pub fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// Takes any string that names a file for a reference, so that no field needs to be known.
fn collect_files(value: &Value, folder: &Path, found: &mut Vec<PathBuf>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_files(item, folder, found)),
        Value::Object(fields) => fields.values().for_each(|field| collect_files(field, folder, found)),
        // A generator's file may be written as KEY=FILE.
        Value::String(text) => {
            found.extend(resolve(folder, text).or_else(|| resolve(folder, text.split_once('=')?.1)))
        }
        _ => {}
    }
}

/// Replaces each kustomization by the files that it lists as resources.
fn files_behind(mut waiting: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen = BTreeSet::new();
    while let Some(file) = waiting.pop() {
        if seen.insert(file.clone()) && is_kustomization(&file) {
            let (value, folder) =
                (read(&file).into_iter().next().unwrap_or_default(), file.with_file_name(""));
            waiting.extend(
                items(&value["resources"]).iter().filter_map(|name| resolve(&folder, name.as_str()?)),
            );
        }
    }
    seen.into_iter().filter(|file| !is_kustomization(file)).collect()
}

pub fn is_kustomization(file: &Path) -> bool {
    FILE_NAMES.iter().any(|name| file.ends_with(name))
}

/// kustomize may read a file that wasmgate cannot. That gives a list of its words, so that its references are found.
fn read(file: &Path) -> Vec<Value> {
    let bytes = File::open(file).and_then(|file| read_at_most(file, MAX_FILE_MIB)).unwrap_or_default();
    let Ok(text) = decode(&bytes) else { return Vec::new() };
    let words = || text.as_str().split(|it: char| it.is_whitespace() || "[]{},'\"".contains(it)).collect();
    read_values(text.as_str()).unwrap_or_else(|_| vec![words()])
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
