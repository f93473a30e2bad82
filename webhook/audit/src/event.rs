//! What an audit tells its caller while it runs.

use std::fmt::Display;
use std::io;

use serde::Serialize;
use wasmgate_core::{Finding, Level};

use crate::{AuditFinding, Outcome, RepairResult};

/// Receives each event. An error from it ends the audit.
pub type Listener<'a> = dyn FnMut(Event) -> io::Result<()> + Send + 'a;

pub enum Event {
    /// A remark about the audit itself, such as which policies run.
    Notice(String),
    Step(Step),
    /// One more object was judged.
    Object,
    /// One more revision of a Helm release was judged.
    HelmRevision {
        is_latest: bool,
    },
    /// All that was found in one object or revision.
    Findings(Vec<AuditFinding>),
    Repair(RepairResult),
}

/// The listing of one resource, which is about to start.
#[derive(Default)]
pub struct Step {
    pub number: usize,
    pub total: usize,
    pub what: String,
}

/// `refused`, `changed` and `repaired` count objects and revisions. `warnings` and `not_checked` count findings.
#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub objects: usize,
    pub helm_releases: usize,
    pub refused: usize,
    pub changed: usize,
    pub warnings: usize,
    pub not_checked: usize,
    pub repaired: usize,
    /// The objects and revisions that are still refused or still need a change.
    #[serde(skip)]
    pub faulty: usize,
}

impl Event {
    pub(crate) fn not_checked(what: &str, cause: impl Display) -> Self {
        Self::Findings(vec![Finding::new(Level::NotChecked, format!("{what}: {cause}")).into()])
    }

    pub(crate) fn policy_not_run(policy: &str, message: String) -> Self {
        Self::Findings(vec![AuditFinding::policy_not_run(policy, message)])
    }
}

impl Summary {
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Object => self.objects += 1,
            Event::HelmRevision { is_latest: true } => self.helm_releases += 1,
            Event::Findings(findings) => {
                let count = |level| findings.iter().filter(|it| it.finding.level == level).count();
                let (is_refused, is_faulty) =
                    (count(Level::Refused) > 0, findings.iter().any(AuditFinding::is_fault));
                self.faulty += usize::from(is_faulty);
                self.refused += usize::from(is_refused);
                self.changed += usize::from(is_faulty && !is_refused);
                self.warnings += count(Level::Warning);
                self.not_checked += count(Level::NotChecked);
            }
            Event::Repair(repair) if repair.outcome == Outcome::Repaired => {
                self.repaired += 1;
                self.faulty = self.faulty.saturating_sub(usize::from(repair.is_complete));
            }
            _ => {}
        }
    }
}
