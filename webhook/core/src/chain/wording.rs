//! Turns one policy's reports and edits into findings.

use super::quotes::Quotes;
use super::waivers::Waived;
use crate::json::Change;
use crate::{Detail, EditSummary, Excerpt, Failure, Finding, Level, Mode, Path, Policy, Report, Review};

const MAX_PLACES: usize = 3;
const MAX_EXPLANATIONS: usize = 100;
const MAX_SHORT_VALUE: usize = 64;
const MAX_UNEXPLAINED: usize = 8;
/// The fields of a Secret that may be quoted.
const PUBLIC_FIELDS: [&[&str]; 3] = [&["metadata", "labels"], &["metadata", "name"], &["type"]];

pub(super) struct Wording<'a> {
    policy: &'a Policy,
    quotes: Quotes<'a>,
    /// A Secret's values are hidden, since findings end up in audit logs and CI output.
    hides_values: bool,
}

impl<'a> Wording<'a> {
    pub fn new(policy: &'a Policy, review: &'a Review) -> Self {
        Self { policy, quotes: Quotes::new(review), hides_values: review.is("", "secrets") }
    }

    pub fn denial(&self, report: &Report) -> Finding {
        match self.policy.mode {
            Mode::Enforce => self.report(Level::Refused, Detail::Report, report),
            Mode::Monitor => self.report(Level::Warning, Detail::MonitoredDenial, report),
        }
    }

    pub fn warning(&self, report: &Report) -> Finding {
        self.report(Level::Warning, Detail::Report, report)
    }

    pub fn excused(&self, report: &Report) -> Finding {
        self.report(Level::Warning, Detail::ExistingFault, report)
    }

    pub fn waived(&self, Waived { report, exception }: &Waived) -> Finding {
        let finding = self.report(Level::Warning, Detail::Waived { exception: exception.clone() }, report);
        Finding { value: finding.value.clone().filter(|_| !report.message.is_empty()), ..finding }
    }

    pub fn withheld(&self, path: &Path, reason: &str) -> Finding {
        self.finding(Level::Warning, Detail::WithheldEdit, path, reason)
    }

    pub fn conflict(&self, path: &Path, earlier_policy: &str) -> Finding {
        self.finding(Level::Warning, Detail::Conflict { earlier_policy: earlier_policy.to_owned() }, path, "")
    }

    pub fn failure(&self, failure: &Failure, refuses: bool) -> Finding {
        let cause = match failure {
            Failure::Undecided(cause) => {
                return self.finding(Level::NotChecked, Detail::Report, &Path::default(), cause);
            }
            Failure::OutOfTime => format!("{failure} (limits.timeMs is {})", self.policy.limits.time_ms),
            _ => failure.to_string(),
        };
        let level = if refuses { Level::Refused } else { Level::Warning };
        self.finding(level, Detail::Failure { refuses }, &Path::default(), &cause)
    }

    /// One finding for each reason given, and one for each change that has none.
    pub fn changes(&self, changes: &[Change], explanations: &[Report]) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut unexplained: Vec<&Change> = changes.iter().collect();
        for Report { path, code, message, .. } in explanations.iter().take(MAX_EXPLANATIONS) {
            let covered: Vec<&Change> = changes.iter().filter(|change| change.path.overlaps(path)).collect();
            if let Some(first) = covered.first() {
                let edit = self.edit(&first.path, summarise(&covered));
                findings.push(Finding {
                    code: code.clone().map(Into::into),
                    message: message.clone(),
                    value: self.short_value(&covered),
                    ..edit
                });
                unexplained.retain(|change| !change.path.overlaps(path));
            }
        }
        findings.dedup();
        let (listed, rest) = unexplained.split_at(unexplained.len().min(MAX_UNEXPLAINED));
        findings.extend(listed.iter().map(|change| self.describe(change)));
        findings.extend(rest.first().map(|first| self.edit(&first.path, summarise(rest))));
        findings
    }

    /// The new value, if there is just one and a warning can show it whole. An `env` value is often a credential.
    fn short_value(&self, changes: &[&Change]) -> Option<Excerpt> {
        let [Change { path, new: Some(new), .. }] = changes else { return None };
        let json = new.to_string();
        let is_shown = json.len() <= MAX_SHORT_VALUE && !path.to_string().contains(".env");
        Some(self.excerpt(path, &json)).filter(|excerpt| is_shown && *excerpt != Excerpt::Hidden)
    }

    fn describe(&self, change: &Change) -> Finding {
        let excerpt = |value: &serde_json::Value| self.excerpt(&change.path, &value.to_string());
        let summary = match (&change.old, &change.new) {
            (_, None) => EditSummary::Removed,
            (None, Some(_)) => EditSummary::Added,
            (Some(old), Some(_)) => EditSummary::Replaced { old: excerpt(old) },
        };
        Finding { value: change.new.as_ref().map(excerpt), ..self.edit(&change.path, summary) }
    }

    fn edit(&self, path: &Path, summary: EditSummary) -> Finding {
        let monitored = self.policy.mode == Mode::Monitor;
        let level = if monitored { Level::Warning } else { Level::Changed };
        self.finding(level, Detail::Edit { summary, monitored }, path, "")
    }

    fn report(&self, level: Level, detail: Detail, report: &Report) -> Finding {
        Finding {
            code: report.code.clone().map(Into::into),
            span: report.span.clone(),
            value: self.quotes.of(report).map(|quote| self.excerpt(&report.path, &quote.json)),
            ..self.finding(level, detail, &report.path, &report.message)
        }
    }

    fn excerpt(&self, path: &Path, json: &str) -> Excerpt {
        let is_public = || PUBLIC_FIELDS.iter().any(|keys| path.starts_with(&Path::from_keys(keys)));
        if self.hides_values && !is_public() { Excerpt::Hidden } else { Excerpt::of_json(json) }
    }

    fn finding(&self, level: Level, detail: Detail, path: &Path, message: &str) -> Finding {
        let policy = Some(self.policy.name.clone());
        Finding { policy, path: path.clone(), detail, ..Finding::new(level, message) }
    }
}

/// Names the changed fields, or their parents if there are more than a few.
fn summarise(changes: &[&Change]) -> EditSummary {
    let depth = changes.iter().map(|change| change.path.0.len()).max().unwrap_or_default();
    let mut fields = Vec::new();
    for depth in (1..=depth.max(1)).rev() {
        fields = changes.iter().map(|change| &change.path.0[..depth.min(change.path.0.len())]).collect();
        fields.dedup();
        if fields.len() <= MAX_PLACES {
            break;
        }
    }
    EditSummary::Fields(fields.iter().take(MAX_UNEXPLAINED).map(|steps| Path(steps.to_vec())).collect())
}
