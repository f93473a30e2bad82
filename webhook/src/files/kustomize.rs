//! Renders a kustomization with the user's own kustomize or kubectl.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use wasmgate_manifest::decode;

use super::inputs::{Input, Origin};
use super::output::print_to_stderr;

const PROGRAMS: [(&str, &str); 2] = [("kustomize", "build"), ("kubectl", "kustomize")];
const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Words in a failure of git, and what to do about it. The first that fits is shown.
const GIT_HINTS: [(&[&str], &str); 5] = [
    (&["no 'git' program"], "install git, which kustomize runs to fetch it"),
    (&["timeout running"], "allow more time by adding timeout=120s to the query of its URL"),
    (
        &["couldn't find remote ref", "not our ref", "did not match any file"],
        "its ref= must be a branch, a tag or a full commit hash; `git ls-remote URL` lists the names",
    ),
    (
        &["Authentication failed", "could not read Username", "Permission denied", "Host key verification"],
        "git was not let in; set up a credential helper or an SSH key until `git ls-remote URL` works",
    ),
    (
        &[""],
        "try `git ls-remote URL`, and write the base as REPOSITORY//FOLDER?ref=TAG; \
         `kustomize localize` makes a copy that needs no network",
    ),
];

pub fn render(folder: &Path) -> Result<Input> {
    for (program, verb) in PROGRAMS {
        let output = match Command::new(program).args([verb, "--"]).arg(folder).stdin(Stdio::null()).output()
        {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            result => result.with_context(|| format!("cannot run {program}"))?,
        };
        let said = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            let hint =
                git_hint(&said).map(|hint| format!("\nhint: a remote base could not be fetched: {hint}"));
            let command = format!("{program} {verb} {}", folder.display());
            bail!("`{command}` failed ({}):\n{}{}", output.status, said.trim_end(), hint.unwrap_or_default());
        }
        print_to_stderr(&said);
        let file = FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file());
        let origin = Origin::Kustomization { folder: folder.to_owned(), file };
        return Ok(Input {
            origin,
            named: true,
            text: decode(&output.stdout).map_err(|error| error.to_string()),
        });
    }
    bail!("-k needs kustomize or kubectl, and neither is on PATH")
}

fn git_hint(error: &str) -> Option<&'static str> {
    let signs = ["git fetch", "git checkout", "git submodule", "git cmd", "'git' program", "trouble cloning"];
    signs.iter().any(|sign| error.contains(sign)).then_some(())?;
    GIT_HINTS.iter().find(|(words, _)| words.iter().any(|word| error.contains(word))).map(|(_, hint)| *hint)
}
