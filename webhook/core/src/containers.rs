//! Tells which containers a place in a Pod or in a workload belongs to.

use crate::json::Node;
use crate::{Path, Step};

pub(crate) const LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

/// The container that holds the place or, for a place in a volume, those that mount the volume.
pub fn containers_at(object: Node<'_>, path: &Path) -> Vec<String> {
    let name = |item: Node<'_>| item.str_at(&["name"]).map(|name| name.into_owned());
    let within = |(depth, steps): (usize, &[Step])| {
        let [Step::Key(list), Step::Index(_)] = steps else { return None };
        let (spec, item) = (object.find(&path.0[..depth])?, name(object.find(&path.0[..depth + 2])?)?);
        if LISTS.contains(&list.as_str()) {
            return Some(vec![item]);
        }
        let mounts_it = |container: &Node<'_>| {
            let mut mounts = ["volumeMounts", "volumeDevices"]
                .into_iter()
                .filter_map(|key| container.get(key))
                .flat_map(Node::children);
            mounts.any(|mount| name(mount).as_ref() == Some(&item))
        };
        let containers = LISTS.into_iter().filter_map(|key| spec.get(key)).flat_map(Node::children);
        (list == "volumes")
            .then(|| containers.filter(mounts_it).map(|it| name(it).unwrap_or_default()).collect())
    };
    path.0.windows(2).enumerate().find_map(within).unwrap_or_default()
}
