//! An object that cannot lose its finalizer can never be deleted.

use crate::json::{self, Node};
use crate::{Operation, Review};

const BOOKKEEPING: [&str; 4] = ["finalizers", "managedFields", "resourceVersion", "generation"];

/// Whether the request takes a finalizer off an object that is being deleted.
pub(super) fn lets_deletion_go_on(review: &Review) -> bool {
    removes_one(review) && review.request().at(&["oldObject", "metadata", "deletionTimestamp"]).is_some()
}

/// Such an update brings in nothing for a policy to judge, so none is asked.
pub(super) fn only_removes_one(review: &Review) -> bool {
    let differ_in_bookkeeping = |(old, new): (Node<'_>, Node<'_>)| {
        let metadata = old.get("metadata").zip(new.get("metadata"));
        json::same_members(old, new, &["metadata"])
            && metadata.is_some_and(|(old, new)| json::same_members(old, new, &BOOKKEEPING))
    };
    removes_one(review) && review.old_object().zip(review.object()).is_some_and(differ_in_bookkeeping)
}

fn removes_one(review: &Review) -> bool {
    let shrinks = |holder| {
        let count =
            |key| review.request().at(&[key, holder, "finalizers"]).map_or(0, |list| list.children().count());
        count("object") < count("oldObject")
    };
    review.operation() == Operation::Update
        && (shrinks("metadata") || review.is("", "namespaces") && shrinks("spec"))
}
