//! Examples for `--help`, and tips for the slips that habits from kubectl lead to.

use clap::error::{ContextKind, ContextValue, Error, ErrorKind};

pub const OVERVIEW: &str = "\
Examples:
  wasmgate doctor                What is already broken in the current cluster
  wasmgate audit                 What the policies say about its stored objects
  wasmgate check -f manifests/   The same for files, with no cluster

Exit status: 0 fine, 1 findings, 2 could not run.";

pub const CHECK: &str = "\
Examples:
  wasmgate check -f manifests/
  wasmgate check -k overlays/prod --against-cluster
  helm template ./chart | wasmgate check -f -

Exit status: 0 fine, 1 something would be refused or changed, 2 could not check.";

pub const FIX: &str = "\
Examples:
  wasmgate fix -f old.yaml | kubectl apply -f -
  wasmgate fix -f manifests/ --diff
  wasmgate fix -f manifests/ --write

Exit status: 0 fine or repaired, 1 something is refused, 2 could not check or write.";

pub const AUDIT: &str = "\
Examples:
  wasmgate audit -n shop
  wasmgate audit --fix --dry-run

Exit status: 0 fine, 1 something is refused or needs a change, 2 could not check.";

pub const PREVIEW: &str = "\
Examples:
  wasmgate preview --policies new-rule.yaml
  wasmgate preview --config proposed.yaml --write-exceptions exceptions.yaml
  wasmgate preview --current-config old.yaml --config new.yaml -f manifests/

Exit status: 0 nothing more would be refused or changed, 1 something would, 2 could not check.";

pub const DOCTOR: &str = "\
Examples:
  wasmgate doctor
  wasmgate doctor --node --root /host

Exit status: 0 no fault, 1 a fault, 2 could not check.";

pub const SERVE: &str = "\
Examples:
  wasmgate serve --register --config wasmgate.yaml
  wasmgate serve --register --listen 0.0.0.0:8443 --url https://hook.example:8443

What --register makes stays after the process ends, until `wasmgate unregister`.";

/// `command` is the first word after the program's name.
pub fn with_tip(mut error: Error, command: &str) -> Error {
    if let Some(tip) = tip(&error, command) {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn tip(error: &Error, command: &str) -> Option<&'static str> {
    let word = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let inputs = "give -f PATH for a file or a folder, -f - for standard input, or -k DIR";
    match (command, error.kind(), word.as_str()) {
        ("version", ErrorKind::InvalidSubcommand, _) => Some("use --version"),
        ("check" | "fix", ErrorKind::UnknownArgument, "-R" | "--recursive") => {
            Some("leave it out, since a folder is always read recursively")
        }
        ("check" | "fix", ErrorKind::UnknownArgument, _) if word == "-" || !word.starts_with('-') => {
            Some(inputs)
        }
        ("check" | "fix", ErrorKind::MissingRequiredArgument, _) if word.contains("--filename") => {
            Some(inputs)
        }
        ("audit" | "doctor", ErrorKind::UnknownArgument, "-f" | "--filename") => {
            Some("the command for manifests is `check`")
        }
        ("audit", ErrorKind::TooManyValues, "--dry-run") => {
            Some("it takes no value, and always asks the API server")
        }
        ("policy", ErrorKind::UnknownArgument, "-f" | "--filename") => Some("name the file without a flag"),
        _ => None,
    }
}
