//! Shows what a module says about itself.

use serde_json::{Value, json};
use wasmgate_core::{Description, Module};
use wasmgate_loader::{Loader, Source, builtin_names};

use crate::{Error, to_yaml};

/// Returns the module's description, with its interface and its digest.
pub fn describe(module: &Module) -> Value {
    let mut description = json!(module.description);
    description["interface"] = json!(module.interface);
    description["digest"] = json!(module.digest);
    description
}

/// Returns the description of each built-in.
pub fn list(loader: &Loader) -> Result<Vec<Description>, Error> {
    builtin_names().map(|name| Ok(loader.module(&Source::Builtin(name))?.description)).collect()
}

pub fn to_json(descriptions: &[Description]) -> Value {
    json!(descriptions)
}

/// Returns what [`describe`] does as YAML, without the keys that are empty.
pub fn summarise(module: &Module) -> Result<String, Error> {
    let empty = [json!(null), json!(false), json!(""), json!([]), json!({})];
    let mut members = describe(module).as_object().cloned().unwrap_or_default();
    members.retain(|_, value| !empty.contains(value));
    Ok(to_yaml(&members.into())?)
}
