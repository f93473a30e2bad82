//! Edits that would wedge a workload: the API server would refuse the whole write for them, or a
//! controller would make replacements without end.

use crate::json::{self, Change, Node};
use crate::{Action, Edit, Operation, Path, Review, Step};

pub(super) struct Withheld {
    pub places: Vec<Path>,
    pub reason: &'static str,
    /// Applied to the edited object, these take the forbidden changes back.
    pub undo: Vec<Edit>,
}

pub(super) fn withhold(before: &Review, after: &Review, changes: &[Change]) -> Option<Withheld> {
    let (fields, reason) = frozen_fields(before, changes)?;
    let mut withheld = Withheld { places: Vec::new(), reason, undo: Vec::new() };
    for field in fields {
        // Putting back what is stored, as on `kubectl replace`, is what lets the write through.
        if equal(value_at(after.object(), &field), value_at(before.old_object(), &field)) {
            continue;
        }
        let within = changes.iter().filter(|change| change.path.overlaps(&field));
        let (allowed, forbidden): (Vec<_>, Vec<_>) = within.partition(|change| a_pod_takes(before, change));
        if forbidden.is_empty() {
            continue;
        }
        withheld.places.push(common_place(&forbidden, &field));
        let action =
            value_at(before.object(), &field).map_or(Action::Remove, |node| Action::Set(node.to_value()));
        withheld.undo.push(Edit { path: field, action });
        // Indexes in the changes hold for the restored list only if no item came or went.
        if forbidden.iter().all(|change| change.path.0.len() > 3) {
            let images = allowed.into_iter().filter(|change| is_image(&change.path));
            let keep = |change: &Change| {
                Some(Edit { path: change.path.clone(), action: Action::Set(change.new.clone()?) })
            };
            withheld.undo.extend(images.filter_map(keep));
        }
    }
    (!withheld.undo.is_empty()).then_some(withheld)
}

/// The members of `spec` that are frozen for this request, and why.
fn frozen_fields(review: &Review, changes: &[Change]) -> Option<(Vec<Path>, &'static str)> {
    let spec = |keys: &[&str]| keys.iter().map(|key| Path::from_keys(&["spec", key])).collect();
    let updating = review.operation() == Operation::Update;
    if !review.attributes.subresource.is_empty() {
        None
    } else if updating && review.is("", "pods") {
        let in_spec = changes.iter().filter(|change| change.path.starts_with(&Path::from_keys(&["spec"])));
        let mut fields: Vec<Path> =
            in_spec.map(|change| Path(change.path.0.iter().take(2).cloned().collect())).collect();
        fields.dedup();
        Some((fields, "a Pod's spec is fixed once it is created"))
    } else if updating && review.is("batch", "jobs") {
        Some((spec(&["template", "selector"]), "a Job's template is fixed once it is created"))
    } else if review.attributes.resource == "replicasets"
        && review.object().is_some_and(belongs_to_a_deployment)
    {
        Some((spec(&["template", "selector"]), "the template of this ReplicaSet belongs to its Deployment"))
    } else {
        None
    }
}

fn belongs_to_a_deployment(object: Node<'_>) -> bool {
    let mut owners = object.at(&["metadata", "ownerReferences"]).into_iter().flat_map(Node::children);
    owners.any(|owner| owner.str_at(&["kind"]).as_deref() == Some("Deployment"))
}

/// A running Pod takes a further toleration, the removal of a scheduling gate, and a new image. An
/// image is edited only when the request itself changes it, since a new one restarts the container.
fn a_pod_takes(review: &Review, change: &Change) -> bool {
    let under = |key| change.path.starts_with(&Path::from_keys(&["spec", key])) && change.path.0.len() <= 3;
    let path = &change.path;
    review.is("", "pods")
        && ((under("tolerations") && change.old.is_none())
            || (under("schedulingGates") && change.new.is_none())
            || (is_image(path)
                && !equal(value_at(review.object(), path), value_at(review.old_object(), path))))
}

fn is_image(path: &Path) -> bool {
    matches!(&path.0[..], [_, Step::Key(list), Step::Index(_), Step::Key(key)]
        if key == "image" && (list == "containers" || list == "initContainers"))
}

fn common_place(changes: &[&Change], field: &Path) -> Path {
    match changes {
        [only] => only.path.clone(),
        _ => field.clone(),
    }
}

fn value_at<'a>(object: Option<Node<'a>>, path: &Path) -> Option<Node<'a>> {
    object?.find(&path.0)
}

fn equal(a: Option<Node<'_>>, b: Option<Node<'_>>) -> bool {
    a.zip(b).map_or(a.is_none() && b.is_none(), |(a, b)| json::same(a, b))
}
