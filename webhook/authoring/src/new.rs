//! Starts a project from the template.

use std::path::Path;

use anyhow::Context;

use crate::{Error, Language, check_name, template, write_file};

/// Returns the policy's name, which is the folder's unless one is given.
pub fn new_project(dir: &Path, name: Option<&str>, language: Language) -> Result<String, Error> {
    let name = name.map_or_else(|| name_of(dir), str::to_owned);
    check_name(&name).context("choose another name with --name")?;
    if dir.read_dir().into_iter().flatten().any(|entry| !entry.is_ok_and(|it| it.file_name() == ".git")) {
        return Err(Error::NotEmpty(dir.to_owned()));
    }
    for (file, text) in template::files(language, &name) {
        write_file(&dir.join(file), text.as_bytes())?;
    }
    Ok(name)
}

fn name_of(dir: &Path) -> String {
    let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let name = dir.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}
