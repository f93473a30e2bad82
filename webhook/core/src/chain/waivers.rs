//! Applies the exceptions for one policy and one object to the policy's reply.

use std::cmp::Reverse;
use std::sync::Arc;

use serde_json::Value;

use crate::containers::LISTS;
use crate::json::{self, Change};
use crate::workloads::{CRON_JOB_TEMPLATE, TEMPLATE};
use crate::{Action, Edit, Exception, Path, Policy, Reply, Report, Review, containers_at};

/// A denial or an edit, and the exception that has lifted it.
pub(super) struct Waived {
    pub report: Report,
    pub exception: Arc<Exception>,
}

pub(super) struct Waivers<'a> {
    policy: &'a Policy,
    /// What the policy was asked about.
    review: &'a Review,
    exceptions: Vec<&'a Arc<Exception>>,
}

impl<'a> Waivers<'a> {
    /// A workload's template gets just the exceptions that its Pods will get.
    pub fn new(all: &'a [Arc<Exception>], policy: &'a Policy, review: &'a Review, is_template: bool) -> Self {
        let applies = |exception: &&Arc<Exception>| {
            exception.spec.policies.iter().any(|name| **name == *policy.name)
                && !exception.has_expired()
                && exception.takes(review, is_template)
        };
        let mut exceptions: Vec<_> = all.iter().filter(applies).collect();
        // The one that lasts longest gets the credit, so that one shown as unused is safe to delete.
        exceptions.sort_by_key(|exception| Reverse(exception.end()));
        Self { policy, review, exceptions }
    }

    pub fn take_denials(&self, denials: &mut Vec<Report>) -> Vec<Waived> {
        // A full reply may have lost the one denial that no exception covers.
        let may_be_cut = denials.len() >= Reply::MAX_REPORTS;
        let mut waived = Vec::new();
        denials.retain(|report| {
            let covers = |it: &&&Arc<Exception>| is_whole(it) || (!may_be_cut && self.covers(it, report));
            let exception = self.exceptions.iter().find(covers);
            waived.extend(exception.map(|it| Waived { report: report.clone(), exception: Arc::clone(it) }));
            exception.is_none()
        });
        waived
    }

    /// Returns the request with those of the edits that no exception withholds.
    pub fn edit(
        &self,
        mut edits: Vec<Edit>,
        explanations: &[Report],
        waived: &mut Vec<Waived>,
    ) -> Result<Review, String> {
        let before = self.review;
        if self.exceptions.is_empty() {
            return before.edited(edits);
        }
        let mut after = before.edited(edits.clone())?;
        // Those with codes come first, since they choose among the policy's own edits.
        let (with_codes, others): (Vec<_>, Vec<_>) =
            self.exceptions.iter().copied().partition(|it| it.spec.codes.is_some());
        for exception in with_codes.into_iter().chain(others) {
            let rest = match (&exception.spec.codes, &exception.spec.containers) {
                (Some(_), _) => {
                    let is_covered = |edit: &Edit, reason: &Report| {
                        edit.path.overlaps(&reason.path) && self.covers(exception, reason)
                    };
                    edits.retain(|edit| !explanations.iter().any(|reason| is_covered(edit, reason)));
                    before.edited(edits.clone())?
                }
                (None, Some(names)) => with_containers_of(before, &after, names)?,
                (None, None) => before.clone(),
            };
            let withheld = rest.object().zip(after.object()).map(|(rest, all)| json::diff(rest, all));
            waived.extend(withheld.into_iter().flatten().take(MAX_WITHHELD).map(
                |Change { path, .. }| {
                    let code = explanations
                        .iter()
                        .find(|reason| reason.path.overlaps(&path))
                        .and_then(|it| it.code.clone());
                    Waived { report: Report { code, ..Report::new(path, "") }, exception: exception.clone() }
                },
            ));
            after = rest;
        }
        Ok(after)
    }

    fn covers(&self, exception: &Exception, report: &Report) -> bool {
        let has_code = |code: &String| {
            report.code.as_ref() == Some(code)
                || self.policy.code_aliases.iter().any(|it| it.alias == *code && it.fits(report))
        };
        let is_in = |names: &Vec<String>| {
            let containers =
                self.review.subject().map(|object| containers_at(object, &report.path)).unwrap_or_default();
            !containers.is_empty() && containers.iter().all(|container| names.contains(container))
        };
        exception.spec.codes.as_ref().is_none_or(|codes| codes.iter().any(has_code))
            && exception.spec.containers.as_ref().is_none_or(is_in)
    }
}

const MAX_WITHHELD: usize = 8;

fn is_whole(exception: &Exception) -> bool {
    exception.spec.codes.is_none() && exception.spec.containers.is_none()
}

/// Returns `after`, with the named containers as they are in `before`. One that `before` lacks is taken out.
fn with_containers_of(before: &Review, after: &Review, names: &[String]) -> Result<Review, String> {
    let mut undo = Vec::new();
    let lists_of = |pod: &[&str]| LISTS.map(|list| Path::from_keys(&[pod, &["spec", list]].concat()));
    for path in [&[], TEMPLATE, CRON_JOB_TEMPLATE].into_iter().flat_map(lists_of) {
        let items = |review: &Review| {
            Some(Vec::from_iter(review.object()?.find(&path.0)?.children().map(|it| it.to_value())))
        };
        let (old, Some(new)) = (items(before), items(after)) else { continue };
        let restore = |item: Value| match item["name"].as_str() {
            Some(name) if names.iter().any(|it| it == name) => {
                old.iter().flatten().find(|it| it["name"] == name).cloned()
            }
            _ => Some(item),
        };
        let restored: Vec<_> = new.into_iter().filter_map(restore).collect();
        let action =
            if restored.is_empty() && old.is_none() { Action::Remove } else { Action::Set(restored.into()) };
        undo.push(Edit { path, action });
    }
    after.edited(undo)
}
