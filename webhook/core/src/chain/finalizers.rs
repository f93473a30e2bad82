//! An object that cannot lose its finalizer can never be deleted.

use crate::json::{self, Change, Node};
use crate::{Operation, Path, Review};

/// Whether the request takes a finalizer off an object that is being deleted.
pub(super) fn lets_deletion_go_on(review: &Review) -> bool {
    removes_one(review) && review.request().at(&["oldObject", "metadata", "deletionTimestamp"]).is_some()
}

fn removes_one(review: &Review) -> bool {
    let count = |object: Option<Node<'_>>| {
        object
            .and_then(|object| object.at(&["metadata", "finalizers"]))
            .map_or(0, |list| list.children().count())
    };
    review.operation() == Operation::Update && count(review.object()) < count(review.old_object())
}

/// Such an update brings in nothing for a policy to judge, so none is asked.
pub(super) fn only_removes_one(review: &Review) -> bool {
    let is_bookkeeping = |change: &Change| {
        let under = |key| change.path.starts_with(&Path::from_keys(&["metadata", key]));
        ["finalizers", "managedFields", "resourceVersion", "generation"].into_iter().any(under)
    };
    removes_one(review)
        && review
            .old_object()
            .zip(review.object())
            .is_some_and(|(old, new)| json::diff(old, new).iter().all(is_bookkeeping))
}
