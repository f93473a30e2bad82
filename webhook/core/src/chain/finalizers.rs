//! An object that cannot lose its finalizer can never be deleted.

use std::collections::HashSet;

use crate::json::{self, Node};
use crate::{Operation, Review};

/// The members of `metadata` that may differ in an update that only removes finalizers.
pub const FINALIZER_BOOKKEEPING: [&str; 4] = ["finalizers", "managedFields", "resourceVersion", "generation"];

/// Whether the request takes finalizers away and changes nothing else. No policy is asked about it.
pub(super) fn is_pure_removal(review: &Review) -> bool {
    let (Operation::Update, Some(old), Some(new)) =
        (review.operation(), review.old_object(), review.object())
    else {
        return false;
    };
    // A Namespace has a second list, which only this subresource changes. It ignores `status`.
    let finalizes = review.is("", "namespaces") && review.attributes.subresource == "finalize";
    let holders: &[&str] = if finalizes { &["metadata", "spec"] } else { &["metadata"] };
    let count = |object, holder: &str| finalizers(object, holder).count();
    let adds_none = |holder: &&str| {
        let before: HashSet<_> = finalizers(old, holder).map(Node::text).collect();
        count(new, holder) <= count(old, holder)
            && finalizers(new, holder).all(|name| before.contains(&name.text()))
    };
    let metadata = old.get("metadata").zip(new.get("metadata"));
    holders.iter().any(|holder| count(new, holder) < count(old, holder))
        && holders.iter().all(adds_none)
        && json::same_members(
            old,
            new,
            if finalizes { &["metadata", "spec", "status"] } else { &["metadata"] },
        )
        && metadata.is_some_and(|(old, new)| json::same_members(old, new, &FINALIZER_BOOKKEEPING))
}

fn finalizers<'a>(object: Node<'a>, holder: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    object.at(&[holder, "finalizers"]).into_iter().flat_map(Node::children)
}
