//! Runs YAML cases through the chain that the webhook runs.

mod case;
mod judge;
mod suite;

use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use wasmgate_core::{Exception, Module, from_value};
use wasmgate_loader::{Loader, PolicyFiles};

use crate::{Error, build, write_file};
use case::Case;

/// Finds cases and the module to run them on. It builds each project once.
pub struct Tester {
    loader: Loader,
    /// What every case runs on. If it is empty, each runs on its project's module.
    subjects: Subjects,
    built: HashMap<PathBuf, Module>,
}

/// The policies that a case runs on, and the objects that came with them.
#[derive(Clone, Default)]
struct Subjects {
    /// Each module with its entry as in a config file.
    policies: Vec<(Value, Module)>,
    exceptions: Vec<Arc<Exception>>,
    objects: Vec<Value>,
}

/// One file of cases.
pub struct Suite {
    pub file: PathBuf,
    subjects: Subjects,
}

pub struct CaseResult {
    pub name: String,
    pub line: usize,
    pub status: Status,
    /// Says why the case failed, or what its update lost.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Passed,
    Failed,
    Updated,
}

impl Tester {
    /// With a module, every case runs on it and nothing is built.
    pub fn new(loader: Loader, module: Option<Module>) -> Self {
        Self { loader, subjects: module.map(Subjects::of_module).unwrap_or_default(), built: HashMap::new() }
    }

    /// Every case runs on all the policies in these manifests. One without a binding is taken to have one.
    pub fn of_manifests(loader: Loader, paths: &[PathBuf]) -> Result<Self, Error> {
        let PolicyFiles { policies: manifests, exceptions, objects, .. } = PolicyFiles::read(paths, true)?;
        let mut policies = Vec::new();
        for manifest in manifests {
            let module = loader.module_of(&manifest).with_context(|| manifest.origin.clone())?;
            let mut entry = manifest.spec.as_object().cloned().unwrap_or_default();
            entry.remove("order");
            entry.insert("name".to_owned(), json!(manifest.name));
            policies.push((entry.into(), module));
        }
        Ok(Self { loader, subjects: Subjects { policies, exceptions, objects }, built: HashMap::new() })
    }

    /// `path` is a project, a folder of cases or a file of cases.
    pub fn suites(&mut self, path: &Path) -> Result<Vec<Suite>, Error> {
        let files = suite::files(path)?;
        let subjects = match self.subjects.policies.is_empty() {
            true => Subjects::of_module(self.module_of_project(path)?.clone()),
            false => self.subjects.clone(),
        };
        Ok(files.into_iter().map(|file| Suite { file, subjects: subjects.clone() }).collect())
    }

    fn module_of_project(&mut self, path: &Path) -> Result<&Module, Error> {
        Ok(match self.built.entry(suite::project(path)?) {
            Entry::Occupied(built) => built.into_mut(),
            Entry::Vacant(project) => {
                let (_, module) = build(project.key(), &self.loader)?;
                project.insert(module)
            }
        })
    }
}

impl Subjects {
    fn of_module(module: Module) -> Self {
        Self { policies: vec![(json!({"name": "policy", "module": ""}), module)], ..Self::default() }
    }
}

impl Suite {
    /// With `update`, the file is rewritten to expect what the policy does now.
    pub fn run(&self, update: bool) -> Result<Vec<CaseResult>, Error> {
        Ok(run_file(&self.file, &self.subjects, update).with_context(|| self.file.display().to_string())?)
    }
}

fn run_file(file: &Path, subjects: &Subjects, update: bool) -> Result<Vec<CaseResult>> {
    let decoded = wasmgate_manifest::decode(&std::fs::read(file)?)?;
    let text = decoded.as_str();
    let (mut edits, mut results) = (Vec::new(), Vec::new());
    for document in wasmgate_manifest::read_documents(text) {
        let document = document.map_err(|malformed| malformed.error)?;
        let line = text[..document.range().start].matches('\n').count() + 1;
        let at = || format!("the case at line {line}");
        let mut case: Case = from_value(document.value()).with_context(at)?;
        let observed = case.run(subjects, file.parent().unwrap_or(file)).with_context(at)?;
        let faults = judge::faults(&case, &observed)?;
        let revised = judge::revised(&case, &observed, document.value());
        let (status, notes) = match revised.filter(|revised| update && revised != document.value()) {
            Some(revised) => {
                let edited = document.edit(&revised).with_context(at)?;
                let lost = edited.lost_comments;
                edits.push((document.range(), edited.text));
                let note = (lost > 0).then(|| format!("comments removed with what they described: {lost}"));
                (Status::Updated, Vec::from_iter(note))
            }
            None if faults.is_empty() => (Status::Passed, faults),
            None => (Status::Failed, faults),
        };
        results.push(CaseResult { name: case.name, line, status, notes });
    }
    if !edits.is_empty() {
        let mut text = text.to_owned();
        edits.into_iter().rev().for_each(|(range, new)| text.replace_range(range, &new));
        write_file(file, &decoded.encode(&text))?;
    }
    Ok(results)
}
