//! Finds the objects that a `paramRef` names.

use std::sync::Arc;

use wasmgate_core::json::Document;
use wasmgate_core::{Failure, Input, Lookup, ObjectName, Review};

use crate::settings::{NotFoundAction, ParamRef};

/// The policy is evaluated once for each.
pub fn find(reference: &ParamRef, review: &Review, input: &Input<'_>) -> Result<Vec<Arc<Document>>, Failure> {
    let (kind, inventory) = (reference.kind(), input.inventory);
    let lookup = Lookup::among(input.lookups, &kind)?;
    // An object without a namespace is of a cluster-scoped kind.
    let mut namespaces = vec![reference.namespace.as_deref().unwrap_or(review.namespace()), ""];
    namespaces.dedup();
    let mut found = Vec::new();
    for namespace in namespaces {
        inventory.read(lookup, |table| match &reference.name {
            Some(name) => found.extend(table.get(&ObjectName::new(namespace, name))),
            None => found.extend_from_slice(table.list(Some(namespace)).objects()),
        })?;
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
