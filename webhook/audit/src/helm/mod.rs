//! Removed APIs in Helm's record of a release. Helm builds that record's objects before each upgrade
//! and uninstall, so one removed API in it blocks both, whatever the new chart holds.

mod record;
mod revisions;

use json_patch::jsonptr::Pointer;
use json_patch::{Patch, PatchOperation, ReplaceOperation};
use serde_json::Value;
use wasmgate_cluster::{ApiResource, Discovery, Error};
use wasmgate_core::{Finding, GroupVersionKind, Level, ObjectReference, Path, objects};
use wasmgate_manifest::{Document, read_documents, splice};
use wasmgate_report::code;

use self::record::{Manifest, Record};
pub use self::revisions::{CurrentRevisions, Revision};
use crate::judge::Judgement;
use crate::policies::Policies;
use crate::repairs::Repair;
use crate::{AuditFinding, Origin};

pub const LABELS: &str = "owner=helm";
const UPGRADE: &str = "`helm upgrade` to a chart that uses the new version";
const DROP: &str = "`wasmgate audit --fix` drops it from Helm's record, and deletes nothing; then `helm upgrade` takes \
    the object over if the new chart has it";
const DROPPED: &str = "# wasmgate dropped an object that the cluster does not serve.\n";

pub struct Inspection<'a> {
    pub policies: &'a Policies,
    pub discovery: &'a Discovery,
    pub storage: &'a ApiResource,
    pub revision: &'a Revision,
    pub fixing: bool,
}

#[derive(Default)]
struct Notes {
    findings: Vec<AuditFinding>,
    /// Whether some fault stays in the record after its repair.
    leaves_faults: bool,
}

impl Inspection<'_> {
    pub fn judge(&self, stored: &Value) -> Judgement {
        let mut notes = Notes::default();
        let mut repair = self.inspect(stored, &mut notes).unwrap_or_else(|cause| {
            notes.findings.push(AuditFinding::not_checked(stored, Origin::HelmRelease, cause));
            None
        });
        if let Some(repair) = &mut repair {
            repair.is_complete = !notes.leaves_faults;
        }
        for finding in &mut notes.findings {
            finding.release = Some(self.revision.release.clone());
        }
        Judgement { findings: notes.findings, repair }
    }

    fn inspect(&self, stored: &Value, notes: &mut Notes) -> Result<Option<Repair>, String> {
        let record = Record::decode(stored)?;
        let mut repaired = Vec::new();
        for (index, Manifest { pointer, text }) in record.manifests()?.into_iter().enumerate() {
            repaired.extend(
                self.manifest(&text, index > 0, stored, notes).map(|text| Manifest { pointer, text }),
            );
        }
        if repaired.is_empty() || !self.fixing {
            return Ok(None);
        }
        let value = record.encode_with(repaired).ok_or("its repair cannot be written")?;
        let path = Pointer::from_static(record::POINTER).to_buf();
        let replace = PatchOperation::Replace(ReplaceOperation { path, value: value.into() });
        let mut repair = Repair::new(stored, self.storage, Patch(vec![replace]));
        repair.changes_what_pods_read = false;
        Ok(Some(repair))
    }

    /// Returns the text with its repairs, if it has any.
    fn manifest(&self, text: &str, is_hook: bool, stored: &Value, notes: &mut Notes) -> Option<String> {
        let mut repairs = Vec::new();
        for document in read_documents(text) {
            let edited = document
                // The parser's own words may quote a Secret of the chart.
                .map_err(|malformed| format!("line {} of a manifest is not valid YAML", malformed.error.line))
                .and_then(|document| {
                    Ok(self.document(&document, is_hook, notes)?.map(|new| (document.range(), new)))
                });
            match edited {
                Ok(repair) => repairs.extend(repair),
                Err(cause) => {
                    notes.leaves_faults = true;
                    notes.findings.push(AuditFinding::not_checked(stored, Origin::HelmRelease, cause));
                }
            }
        }
        (!repairs.is_empty()).then(|| splice(text, &repairs))
    }

    fn document(
        &self,
        document: &Document,
        is_hook: bool,
        notes: &mut Notes,
    ) -> Result<Option<String>, String> {
        let (mut converted, mut dropped) = (Vec::new(), Vec::new());
        for object in objects::within(document.value()) {
            // Helm itself skips a document with no type.
            let Some(kind) = GroupVersionKind::of(&object.value) else { continue };
            let reference = ObjectReference::of(&object.value);
            let verdict = self.policies.removed.judge(&object.value).map_err(|error| error.to_string())?;
            let mut findings = AuditFinding::all_in(&verdict, &reference, Origin::HelmRelease);
            let is_served = self.discovery.resolve(&kind).map(|_| self.discovery.serves(&kind));
            // An upgrade does not build the old hooks, whose custom resources may be long gone.
            if !is_hook && !findings.iter().any(AuditFinding::is_fault) {
                findings.extend(unserved(&reference, &is_served));
            }
            let is_at_fault = findings.iter().any(AuditFinding::is_fault);
            if let Some(last) = findings.iter_mut().rfind(|it| it.is_checked()) {
                let new = verdict.changed_object().filter(|new| self.serves(new));
                last.remedy =
                    Some(match (self.obstacle(&kind, &object.value, is_served.unwrap_or(true)), new) {
                        (Some(remedy), _) => {
                            notes.leaves_faults |= is_at_fault;
                            remedy
                        }
                        (None, Some(new)) => {
                            converted.push((object.path, new));
                            format!("`wasmgate audit --fix` converts Helm's record; then {UPGRADE}")
                        }
                        (None, None) => {
                            dropped.push(object.path);
                            DROP.to_owned()
                        }
                    });
            }
            notes.findings.extend(findings);
        }
        if dropped.iter().any(Path::is_root) {
            return Ok(Some(DROPPED.to_owned()));
        }
        if converted.is_empty() && dropped.is_empty() {
            return Ok(None);
        }
        let mut repaired = objects::replace(document.value(), converted);
        for item in dropped.iter().rev() {
            Pointer::parse(&item.pointer()).map_err(|error| error.to_string())?.delete(&mut repaired);
        }
        Ok(Some(document.edit(&repaired).map_err(|error| error.to_string())?.text))
    }

    fn serves(&self, object: &Value) -> bool {
        GroupVersionKind::of(object).is_some_and(|kind| self.discovery.serves(&kind))
    }

    /// Returns the remedy, where `--fix` must leave the object in the record as it is.
    fn obstacle(&self, kind: &GroupVersionKind, manifest: &Value, is_served: bool) -> Option<String> {
        // While the old version is served, an upgrade to the old chart would work. Helm could then take
        // the converted object for another one, which the chart has dropped, and delete it.
        if is_served {
            Some(format!(
                "`helm upgrade` to a chart without this fault, while the cluster still serves {}",
                kind.api_version
            ))
        } else if self.revision.is_busy {
            Some("let Helm finish with this release, or roll it back; then audit again".to_owned())
        } else if !self.policies.enforce_conversion(manifest, &self.revision.release.namespace) {
            Some(format!(
                "run `wasmgate audit --fix` with legacy-apis in enforce mode for this object; then {UPGRADE}"
            ))
        } else {
            None
        }
    }
}

/// Only discovery knows which custom resources a cluster serves.
fn unserved(object: &ObjectReference, is_served: &Result<bool, Error>) -> Option<AuditFinding> {
    let ObjectReference { api_version, kind, .. } = object;
    let finding = match is_served {
        Ok(true) => return None,
        Ok(false) => {
            let message = format!(
                "the cluster does not serve {kind} in {api_version}, so `helm upgrade` from this revision fails"
            );
            Finding::new(Level::Refused, message).with_code(code::UNKNOWN_KIND)
        }
        Err(error) => Finding::new(Level::NotChecked, format!("the API {api_version}: {error}")),
    };
    Some(AuditFinding { origin: Some(Origin::HelmRelease), ..finding.about(object.clone()).into() })
}
