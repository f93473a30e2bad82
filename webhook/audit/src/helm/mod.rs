//! Removed APIs in Helm's record of a release. Helm builds that record's objects before each upgrade
//! and uninstall, so one removed API in it blocks both, whatever the new chart holds.

mod record;
mod revisions;

use json_patch::jsonptr::Pointer;
use json_patch::{Patch, PatchOperation, ReplaceOperation};
use serde_json::Value;
use wasmgate_cluster::{ApiResource, Discovery};
use wasmgate_core::{GroupVersionKind, ObjectReference, objects};
use wasmgate_manifest::{Document, read_documents};

use self::record::{Manifest, Record};
pub use self::revisions::{CurrentRevisions, Revision};
use crate::judge::Judgement;
use crate::policies::Policies;
use crate::repairs::Repair;
use crate::{AuditFinding, Origin};

pub const LABELS: &str = "owner=helm";
const UPGRADE: &str = "`helm upgrade` to a chart that uses the new version";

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
        for Manifest { pointer, text } in record.manifests()? {
            repaired.extend(self.manifest(&text, stored, notes).map(|text| Manifest { pointer, text }));
        }
        if repaired.is_empty() || !self.fixing {
            return Ok(None);
        }
        let value = record.encode_with(repaired).ok_or("its repair cannot be written")?;
        let path = Pointer::from_static(record::POINTER).to_buf();
        let replace = PatchOperation::Replace(ReplaceOperation { path, value: value.into() });
        Ok(Some(Repair::new(stored, self.storage, Patch(vec![replace]))))
    }

    /// Returns the text with its repairs, if it has any.
    fn manifest(&self, text: &str, stored: &Value, notes: &mut Notes) -> Option<String> {
        let (mut repaired, mut at) = (String::new(), 0);
        for document in read_documents(text) {
            let edited = document
                // The parser's own words may quote a Secret of the chart.
                .map_err(|malformed| format!("line {} of a manifest is not valid YAML", malformed.error.line))
                .and_then(|document| Ok(self.document(&document, notes)?.map(|new| (document.range(), new))));
            match edited {
                Ok(Some((range, new))) => {
                    repaired.extend([&text[at..range.start], &new]);
                    at = range.end;
                }
                Ok(None) => {}
                Err(cause) => {
                    notes.leaves_faults = true;
                    notes.findings.push(AuditFinding::not_checked(stored, Origin::HelmRelease, cause));
                }
            }
        }
        (at > 0).then(|| repaired + &text[at..])
    }

    fn document(&self, document: &Document, notes: &mut Notes) -> Result<Option<String>, String> {
        let mut converted = Vec::new();
        for object in objects::within(document.value()) {
            // Helm itself skips a document with no type.
            let Some(old) = GroupVersionKind::of(&object.value) else { continue };
            let verdict = self.policies.removed.judge(&object.value).map_err(|error| error.to_string())?;
            let mut findings =
                AuditFinding::all_in(&verdict, &ObjectReference::of(&object.value), Origin::HelmRelease);
            let is_at_fault = findings.iter().any(AuditFinding::is_fault);
            if let Some(last) = findings.iter_mut().rfind(|it| it.is_checked()) {
                last.remedy = Some(match self.conversion(&old, &object.value, verdict.changed_object()) {
                    Ok(new) => {
                        converted.push((object.path, new));
                        format!("`wasmgate audit --fix` converts Helm's record; then {UPGRADE}")
                    }
                    Err(remedy) => {
                        notes.leaves_faults |= is_at_fault;
                        remedy
                    }
                });
            }
            notes.findings.extend(findings);
        }
        if converted.is_empty() {
            return Ok(None);
        }
        let edited = document.edit(&objects::replace(document.value(), converted));
        Ok(Some(edited.map_err(|error| error.to_string())?.text))
    }

    /// Returns the object to put into the record. The error is the remedy, where `--fix` must leave the record alone.
    fn conversion(
        &self,
        old: &GroupVersionKind,
        manifest: &Value,
        new: Option<Value>,
    ) -> Result<Value, String> {
        // While the old version is served, an upgrade to the old chart would work. Helm could then take
        // the converted object for another one, which the chart has dropped, and delete it.
        if !matches!(self.discovery.resolve(old), Ok(None)) {
            return Err(format!("{UPGRADE}, while the cluster still serves {}", old.api_version));
        }
        let is_served = |new: &Value| {
            GroupVersionKind::of(new).is_some_and(|kind| matches!(self.discovery.resolve(&kind), Ok(Some(_))))
        };
        match new.filter(is_served) {
            None => Err(format!(
                "fix or drop this object in Helm's record, as `helm mapkubeapis` does; then {UPGRADE}"
            )),
            Some(_) if self.revision.is_busy => {
                Err("let Helm finish with this release, or roll it back; then audit again".to_owned())
            }
            Some(_) if !self.policies.enforce_conversion(manifest, &self.revision.release.namespace) => {
                Err(format!(
                    "run `wasmgate audit --fix` with legacy-apis in enforce mode for this object; then {UPGRADE}"
                ))
            }
            Some(new) => Ok(new),
        }
    }
}
