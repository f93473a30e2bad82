//! What a cluster needs in order to run, and to be rid of a bad policy. No policy is asked about it.

use crate::{API_GROUP, Review};

pub struct Protected {
    pub group: &'static str,
    /// Empty for the whole group.
    pub resources: &'static [&'static str],
}

pub const PROTECTED: &[Protected] = &[
    Protected { group: "", resources: &["events"] },
    Protected { group: "events.k8s.io", resources: &[] },
    Protected { group: "coordination.k8s.io", resources: &[] },
    Protected { group: "authentication.k8s.io", resources: &[] },
    Protected { group: "authorization.k8s.io", resources: &[] },
    Protected { group: "admissionregistration.k8s.io", resources: &[] },
    Protected { group: API_GROUP, resources: &[] },
];

impl Protected {
    pub fn covers(&self, group: &str, resource: &str) -> bool {
        self.group == group && (self.resources.is_empty() || self.resources.contains(&resource))
    }
}

pub(crate) fn is_protected(review: &Review) -> bool {
    let request = &review.attributes;
    PROTECTED.iter().any(|entry| entry.covers(&request.group, &request.resource))
}
