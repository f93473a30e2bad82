//! Turns one policy's reports and edits into findings.

use super::quotes::Quotes;
use crate::json::Change;
use crate::{Failure, Finding, Mode, Path, Policy, Report, Review, Severity, one_line};

const MAX_VALUE: usize = 80;
const MAX_MESSAGE: usize = 1000;
const MAX_PLACES: usize = 3;
const MAX_EXPLANATIONS: usize = 100;
const MAX_UNEXPLAINED: usize = 8;

pub(super) struct Wording<'a> {
    policy: &'a Policy,
    quotes: Quotes<'a>,
    /// Messages end up in audit logs and CI output.
    hides_values: bool,
}

impl<'a> Wording<'a> {
    pub fn new(policy: &'a Policy, review: &'a Review) -> Self {
        Self { policy, quotes: Quotes::new(review), hides_values: review.is("", "secrets") }
    }

    pub fn denial(&self, report: &Report) -> Finding {
        match self.policy.mode {
            Mode::Enforce => self.report(Severity::Denial, "", report),
            Mode::Monitor => self.report(Severity::Warning, "in monitor mode; would have denied: ", report),
        }
    }

    pub fn warning(&self, report: &Report) -> Finding {
        self.report(Severity::Warning, "", report)
    }

    pub fn excused(&self, report: &Report) -> Finding {
        self.report(Severity::Warning, "admitted, since the stored object has this fault too: ", report)
    }

    pub fn withheld(&self, path: &Path, reason: &str) -> Finding {
        self.finding(Severity::Warning, path, &format!("did not change {}, because {reason}", place(path)))
    }

    pub fn conflict(&self, path: &Path, earlier_policy: &str) -> Finding {
        self.finding(
            Severity::Warning,
            path,
            &format!("overwrote the edit of {earlier_policy} at {}", place(path)),
        )
    }

    pub fn failure(&self, failure: &Failure, refuses: bool) -> Finding {
        let cause = match failure {
            Failure::OutOfTime => format!(
                "{failure} (limits.timeMs is {}, within the request's timeout)",
                self.policy.limits.time_ms
            ),
            _ => failure.to_string(),
        };
        let (severity, text) = match refuses {
            true => (Severity::Denial, format!("the policy failed, and its failurePolicy is Fail: {cause}")),
            false => (Severity::Warning, format!("the policy failed and was skipped: {cause}")),
        };
        self.finding(severity, &Path::default(), &text)
    }

    /// One finding for each reason given, and one for each change that has none.
    pub fn changes(&self, changes: &[Change], explanations: &[Report]) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut unexplained: Vec<&Change> = changes.iter().collect();
        for explanation in explanations.iter().take(MAX_EXPLANATIONS) {
            let covered: Vec<&Change> =
                changes.iter().filter(|change| change.path.overlaps(&explanation.path)).collect();
            if let Some(first) = covered.first() {
                findings.push(
                    self.change(&first.path, &format!("{}: {}", places(&covered), explanation.message)),
                );
                unexplained.retain(|change| !change.path.overlaps(&explanation.path));
            }
        }
        findings.dedup();
        let (listed, rest) = unexplained.split_at(unexplained.len().min(MAX_UNEXPLAINED));
        findings.extend(listed.iter().map(|change| self.change(&change.path, &self.describe(change))));
        findings.extend(rest.first().map(|first| self.change(&first.path, &places(rest))));
        findings
    }

    fn change(&self, path: &Path, what: &str) -> Finding {
        match self.policy.mode {
            Mode::Enforce => self.finding(Severity::Change, path, &format!("changed {what}")),
            Mode::Monitor => {
                self.finding(Severity::Warning, path, &format!("in monitor mode; would have changed {what}"))
            }
        }
    }

    fn describe(&self, change: &Change) -> String {
        let place = place(&change.path);
        let show = |value: &serde_json::Value| self.show(&change.path, &value.to_string());
        match (&change.old, &change.new) {
            (_, None) => format!("{place}: removed"),
            (None, Some(new)) => format!("{place}: added {}", show(new)),
            (Some(old), Some(new)) => format!("{place} from {} to {}", show(old), show(new)),
        }
    }

    fn report(&self, severity: Severity, lead: &str, report: &Report) -> Finding {
        let Report { path, message, span } = report;
        let text = match self.quotes.of(report) {
            _ if path.is_root() => format!("{lead}{message}"),
            Some(quote) => format!("{lead}{} = {}: {message}", place(path), self.show(path, &quote.json)),
            None => format!("{lead}{}: {message}", place(path)),
        };
        Finding { span: span.clone(), ..self.finding(severity, path, &text) }
    }

    fn show(&self, path: &Path, json: &str) -> String {
        let harmless = [&["metadata", "labels"][..], &["metadata", "name"], &["type"]];
        if self.hides_values && !harmless.iter().any(|keys| path.starts_with(&Path::from_keys(keys))) {
            return "(hidden)".to_owned();
        }
        one_line(json, MAX_VALUE)
    }

    fn finding(&self, severity: Severity, path: &Path, text: &str) -> Finding {
        let (policy, text) = (self.policy.name.clone(), one_line(text, MAX_MESSAGE));
        Finding { policy, severity, path: path.clone(), span: None, text }
    }
}

fn place(path: &Path) -> String {
    if path.is_root() { "the object".to_owned() } else { one_line(&path.to_string(), 200) }
}

/// A few places by name, or many by the places that hold them.
fn places(changes: &[&Change]) -> String {
    let depth = changes.iter().map(|change| change.path.0.len()).max().unwrap_or_default();
    let mut holders = Vec::new();
    for depth in (1..=depth.max(1)).rev() {
        holders = changes.iter().map(|change| &change.path.0[..depth.min(change.path.0.len())]).collect();
        holders.dedup();
        if holders.len() <= MAX_PLACES {
            break;
        }
    }
    holders.truncate(MAX_UNEXPLAINED);
    holders.iter().map(|steps| place(&Path(steps.to_vec()))).collect::<Vec<_>>().join(", ")
}
