//! Finds the objects that a `paramRef` names.

use wasmgate_core::json::Document;
use wasmgate_core::{Failure, Inventory, ObjectName, Review};

use crate::settings::{NotFoundAction, ParamRef};

/// The policy is evaluated once for each.
pub fn find(reference: &ParamRef, review: &Review, inventory: &Inventory) -> Result<Vec<Document>, Failure> {
    let kind = reference.kind();
    // An object without a namespace is of a cluster-scoped kind.
    let mut namespaces = vec![reference.namespace.as_deref().unwrap_or(review.namespace()), ""];
    namespaces.dedup();
    let mut found = Vec::new();
    for namespace in namespaces {
        let listed = match &reference.name {
            Some(name) => inventory.get(&kind, &ObjectName::new(namespace, name)).map(Vec::from_iter),
            None => inventory
                .list(&kind, Some(namespace))
                .map(|all| all.into_iter().map(|(_, json)| json).collect()),
        };
        for json in listed.map_err(|error| error.to_string())? {
            found.push(Document::parse(json).map_err(|error| format!("its params are {error}"))?);
        }
    }
    found.retain(|params| reference.selector.as_ref().is_none_or(|it| it.matches_object(params.root())));
    if !found.is_empty() || reference.parameter_not_found_action == NotFoundAction::Allow {
        return Ok(found);
    }
    let name =
        reference.name.as_ref().map_or("that its selector matches".to_owned(), |name| format!("{name:?}"));
    Err(match inventory.is_of_files() {
        true => Failure::Undecided(format!("its params, a {} {name}, are not among the files", kind.kind)),
        false => {
            format!("there is no {} {name} for its params, and parameterNotFoundAction is Deny", kind.kind)
                .into()
        }
    })
}
