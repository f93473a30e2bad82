//! Withholds edits that would break a workload, because the API server would refuse the whole write or a
//! controller would create replacements forever.

use crate::json::{self, Change, Node};
use crate::{Action, Edit, Operation, Path, Review, Step};

/// The fields of a resource that the API server lets no update change.
pub struct ImmutableFields {
    group: &'static str,
    resource: &'static str,
    fields: &'static [&'static [&'static str]],
    pub reason: &'static str,
}

const TEMPLATE: &[&[&str]] = &[&["spec", "template"], &["spec", "selector"]];
const IMMUTABLE: &[ImmutableFields] = &[
    ImmutableFields {
        group: "",
        resource: "pods",
        fields: &[&["spec"]],
        reason: "a Pod's spec is fixed once it is created",
    },
    ImmutableFields {
        group: "batch",
        resource: "jobs",
        fields: TEMPLATE,
        reason: "a Job's template is fixed once it is created",
    },
];

impl ImmutableFields {
    pub fn of(group: &str, resource: &str) -> Option<&'static Self> {
        IMMUTABLE.iter().find(|entry| entry.group == group && entry.resource == resource)
    }

    pub fn are_touched_by(&self, changes: &[Change]) -> bool {
        self.fields
            .iter()
            .any(|keys| changes.iter().any(|change| change.path.overlaps(&Path::from_keys(keys))))
    }
}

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
        let (allowed, forbidden): (Vec<_>, Vec<_>) =
            within.partition(|change| is_allowed_on_a_pod(before, change));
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

/// The members of `spec` that this request may not change, and why.
fn frozen_fields(review: &Review, changes: &[Change]) -> Option<(Vec<Path>, &'static str)> {
    let request = &review.attributes;
    let (fields, reason) = match ImmutableFields::of(&request.group, &request.resource) {
        _ if !request.subresource.is_empty() => return None,
        Some(immutable) if review.operation() == Operation::Update => (immutable.fields, immutable.reason),
        _ if request.resource == "replicasets" && review.object().is_some_and(belongs_to_a_deployment) => {
            (TEMPLATE, "the template of this ReplicaSet belongs to its Deployment")
        }
        _ => return None,
    };
    // Where all of `spec` is immutable, each member that changed is judged alone, since a Pod has exceptions.
    let members = |field: Path| match field.0.len() {
        1 => {
            let within = changes.iter().filter(|change| change.path.starts_with(&field));
            within.map(|change| Path(change.path.0.iter().take(2).cloned().collect())).collect()
        }
        _ => vec![field],
    };
    let mut fields: Vec<Path> = fields.iter().flat_map(|keys| members(Path::from_keys(keys))).collect();
    fields.dedup();
    Some((fields, reason))
}

fn belongs_to_a_deployment(object: Node<'_>) -> bool {
    let mut owners = object.at(&["metadata", "ownerReferences"]).into_iter().flat_map(Node::children);
    owners.any(|owner| owner.str_at(&["kind"]).as_deref() == Some("Deployment"))
}

/// A running Pod may gain a toleration, lose a scheduling gate and get a new image. An
/// image is edited only when the request itself changes it, since a new one restarts the container.
fn is_allowed_on_a_pod(review: &Review, change: &Change) -> bool {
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
