//! Finds cases, and the project that they test.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::build::is_project;

/// Subfolders are left alone, so that they can hold the objects that cases name.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.metadata().with_context(|| path.display().to_string())?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let tests = path.strip_prefix(".").unwrap_or(path).join("tests");
    let folder = if tests.is_dir() || is_project(path) { &tests } else { path };
    let list = || folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
    let mut files = list().with_context(|| folder.display().to_string())?;
    files.retain(|file| file.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json"));
    files.sort();
    ensure!(!files.is_empty(), "{} holds no .yaml files of cases", folder.display());
    Ok(files)
}

/// The nearest folder at or above `path` that holds a policy's source.
pub fn project(path: &Path) -> Result<PathBuf> {
    let full = path.canonicalize()?;
    let is_policy = |dir: &&Path| is_project(dir) && (*dir == full || dir.join("policy.yaml").is_file());
    full.ancestors().find(is_policy).map(Path::to_owned).with_context(|| {
        format!("{} is in no policy project; name the module to test with --module, or its manifests with --policies", path.display())
    })
}
