//! Whether an unknown field can go, and what goes with it.

use serde_json::Value;
use wasmgate_sdk::abi::{self, Action, Edit, Path, Step};

use crate::fields::{Hint, Place};

const HANDLERS: [&str; 5] = ["exec", "grpc", "httpGet", "sleep", "tcpSocket"];
/// An API server refuses these on any other init container.
const ONLY_FOR_A_SIDECAR: [&str; 4] = ["lifecycle", "livenessProbe", "readinessProbe", "startupProbe"];

#[derive(Debug, PartialEq)]
pub struct Removal {
    /// The field or an ancestor, and whatever else is not valid without it.
    pub paths: Vec<Path>,
    /// A side effect of the removal that the user would not expect.
    pub effect: Option<&'static str>,
}

/// Why an unknown field cannot simply be dropped. `parent` names the map that holds it.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UnsafeRemoval {
    #[error("it looks like a slip, not a newer field")]
    Mistyped,
    #[error("the file cannot be decrypted without it")]
    Encrypted,
    #[error("{parent} would still lack its required field {name}")]
    LacksRequired { parent: String, name: String },
    #[error("{0} asks for it")]
    ChosenBy(Path),
    #[error("an empty {parent} is invalid or means something else")]
    LeavesEmpty { parent: String },
}

pub(crate) fn of(key: &str, place: &Place, hint: Option<&Hint>) -> Result<Removal, UnsafeRemoval> {
    if let Some(Hint::Indentation(_) | Hint::Spelling { is_certain: true, .. }) = hint {
        return Err(UnsafeRemoval::Mistyped);
    }
    if key == "sops" && place.path.is_root() {
        return Err(UnsafeRemoval::Encrypted);
    }
    let is_set = |name: &str| place.fields.get(name).is_some_and(|value| !value.is_null());
    let kept: Vec<_> = place.shape.names().filter(|name| is_set(name)).collect();
    if let Some(removal) = in_a_pod(key, place, &kept) {
        return Ok(removal);
    }
    let parent = if place.path.is_root() { "the object".to_owned() } else { place.path.to_string() };
    let chooses_it = |name: &&&str| {
        ["type", "mode"].contains(name)
            && place.fields[**name].as_str().is_some_and(|choice| choice.eq_ignore_ascii_case(key))
    };
    // `{}` as a selector or as a NetworkPolicy's rule matches everything.
    let needs_content = match place.path.0.last() {
        Some(Step::Key(name)) => name.to_lowercase().ends_with("selector"),
        last => last.is_some(),
    };
    if let Some(name) = place.shape.required().find(|name| !is_set(name)) {
        Err(UnsafeRemoval::LacksRequired { parent, name: name.to_owned() })
    } else if let Some(name) = kept.iter().find(chooses_it) {
        Err(UnsafeRemoval::ChosenBy(place.path_of(name)))
    } else if kept.is_empty() && needs_content {
        Err(UnsafeRemoval::LeavesEmpty { parent })
    } else {
        Ok(Removal { paths: vec![place.path_of(key)], effect: None })
    }
}

/// A Pod has maps that need one of several fields, which no schema says.
fn in_a_pod(key: &str, place: &Place, kept: &[&str]) -> Option<Removal> {
    let is_choice = place.fields[key].is_object();
    let has_handlers = place.shape.has("exec") && place.shape.has("httpGet");
    let (levels_up, effect) = match tail(place.path) {
        _ if is_choice && has_handlers && !kept.iter().any(|name| HANDLERS.contains(name)) => {
            (1, "a probe or hook needs an action, so it is gone too")
        }
        ["env", "", "valueFrom"] if kept.is_empty() => {
            (2, "the variable has no value left, so it is gone too")
        }
        ["projected", "sources", ""] if kept.is_empty() => {
            (1, "the volume no longer has this source's files")
        }
        [_, "volumes", ""] if is_choice && kept == ["name"] && place.shape.has("emptyDir") => {
            (0, "the volume is now an emptyDir")
        }
        [_, "initContainers", ""] if key == "restartPolicy" && place.fields[key] == "Always" => {
            let paths = ONLY_FOR_A_SIDECAR.iter().chain([&key]).map(|name| place.path_of(name)).collect();
            let effect = "this is no longer a sidecar, so it has no probes or hooks, \
                          and the Pod's containers wait until it exits";
            return Some(Removal { paths, effect: Some(effect) });
        }
        _ => return None,
    };
    let mut path = place.path_of(key);
    path.0.truncate(path.0.len() - levels_up);
    Some(Removal { paths: vec![path], effect: Some(effect) })
}

/// Newer containers have a `restartPolicy` of their own, which is not the Pod's indented too far.
pub(crate) fn is_containers_own(key: &str, place: &Place) -> bool {
    key == "restartPolicy"
        && (tail(place.path)[1] == "initContainers" || place.fields.contains_key("restartPolicyRules"))
}

/// The path's last three keys, with an empty string for a list index.
fn tail(path: &Path) -> [&str; 3] {
    [3, 2, 1].map(|back| match path.0.len().checked_sub(back).map(|at| &path.0[at]) {
        Some(Step::Key(key)) => key.as_str(),
        _ => "",
    })
}

pub fn without<'a>(object: &Value, removals: impl Iterator<Item = &'a Removal>) -> Value {
    let mut object = object.clone();
    let paths = removals.flat_map(|removal| &removal.paths).filter(|path| !path.is_root());
    let edits = paths.map(|path| Edit { path: path.clone(), action: Action::Remove }).collect();
    // Only the removal of the root can fail.
    let _ = abi::apply(&mut object, edits);
    object
}
