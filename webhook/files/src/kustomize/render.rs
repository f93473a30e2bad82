//! Renders a kustomization with the user's own kustomize or kubectl.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use serde_json::Value;
use wasmgate_manifest::{decode, read_values};
use wasmgate_report::Origin;

use super::kustomization::file_in;
use crate::Input;

const PROGRAMS: [(&str, &str); 2] = [("kustomize", "build"), ("kubectl", "kustomize")];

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

#[derive(Debug, thiserror::Error)]
pub enum KustomizeError {
    #[error("rendering a kustomization needs kustomize or kubectl, and neither is on PATH")]
    NotInstalled,
    #[error("cannot run {program}")]
    CannotRun { program: &'static str, source: io::Error },
    #[error("`{command}` failed ({status}):\n{}{}", stderr.trim_end(), git_hint(stderr).unwrap_or_default())]
    Failed { command: String, status: ExitStatus, stderr: String },
    #[error("kustomize's output cannot be read: {0}")]
    Unreadable(String),
}

/// Returns the rendered objects, and the warnings that the program wrote to stderr.
pub fn kustomize(folder: &Path) -> Result<(Input, String), KustomizeError> {
    render(folder, &[])
}

/// Any file may be read, as Flux allows, since the result is only compared.
pub(super) fn objects_of(folder: &Path) -> Result<Vec<Value>, KustomizeError> {
    let (input, _warnings) = render(folder, &["--load-restrictor=LoadRestrictionsNone"])?;
    let text = input.text.map_err(KustomizeError::Unreadable)?;
    read_values(text.as_str()).map_err(|error| KustomizeError::Unreadable(error.to_string()))
}

fn render(folder: &Path, flags: &[&str]) -> Result<(Input, String), KustomizeError> {
    for (program, verb) in PROGRAMS {
        let output = match Command::new(program)
            .arg(verb)
            .args(flags)
            .arg("--")
            .arg(folder)
            .stdin(Stdio::null())
            .output()
        {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            result => result.map_err(|source| KustomizeError::CannotRun { program, source })?,
        };
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        if !output.status.success() {
            let command = format!("{program} {verb} {}", folder.display());
            return Err(KustomizeError::Failed { command, status: output.status, stderr });
        }
        let origin = Origin::Kustomization { folder: folder.to_owned(), file: file_in(folder) };
        let text = decode(&output.stdout).map_err(|error| error.to_string());
        return Ok((Input { origin, identity: Default::default(), named: true, text }, stderr));
    }
    Err(KustomizeError::NotInstalled)
}

fn git_hint(error: &str) -> Option<String> {
    let signs = ["git fetch", "git checkout", "git submodule", "git cmd", "'git' program", "trouble cloning"];
    signs.iter().any(|sign| error.contains(sign)).then_some(())?;
    let (_, hint) = GIT_HINTS.iter().find(|(words, _)| words.iter().any(|word| error.contains(word)))?;
    Some(format!("\nhint: a remote base could not be fetched: {hint}"))
}
