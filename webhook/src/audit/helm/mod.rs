//! Removed APIs in Helm's record of a release. Helm builds that record's objects before each upgrade
//! and uninstall, so one removed API in it blocks both, whatever the new chart holds.

mod record;
mod revisions;

use serde_json::{Value, json};
use wasmgate_cluster::{Collection, Discovery};
use wasmgate_core::Kind;
use wasmgate_manifest::{Document, read_documents};

use self::record::{Manifest, Record};
pub use self::revisions::{Current, Revision};
use super::finding::{Finding, Level, Origin};
use super::judge::Judgement;
use super::policies::Policies;
use super::repairs::Repair;
use wasmgate_core::objects;

pub const LABELS: &str = "owner=helm";
const UPGRADE: &str = "`helm upgrade` to a chart that uses the new version";

pub struct Inspection<'a> {
    pub policies: &'a Policies,
    pub discovery: &'a Discovery,
    pub storage: &'a Collection,
    pub revision: &'a Revision,
    pub fixing: bool,
}

#[derive(Default)]
struct Notes {
    findings: Vec<Finding>,
    /// Whether some fault stays in the record after its repair.
    leaves_faults: bool,
}

impl Inspection<'_> {
    pub fn judge(&self, stored: &Value) -> Judgement {
        let mut notes = Notes::default();
        let mut repair = self.inspect(stored, &mut notes).unwrap_or_else(|cause| {
            notes.findings.push(Finding::not_checked(stored, Origin::HelmRelease, cause));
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
        let mut mended = Vec::new();
        for Manifest { pointer, text } in record.manifests()? {
            mended.extend(self.manifest(&text, stored, notes).map(|text| Manifest { pointer, text }));
        }
        if mended.is_empty() || !self.fixing {
            return Ok(None);
        }
        let value = record.encode_with(mended).ok_or("its repair cannot be written")?;
        let operation = json!({"op": "replace", "path": record::POINTER, "value": value});
        Ok(Some(Repair::new(stored, self.storage, vec![operation])))
    }

    /// Returns the text with its repairs, if it has any.
    fn manifest(&self, text: &str, stored: &Value, notes: &mut Notes) -> Option<String> {
        let (mut mended, mut at) = (String::new(), 0);
        for document in read_documents(text) {
            let edited = document
                // The parser's own words may quote a Secret of the chart.
                .map_err(|malformed| format!("line {} of a manifest is not valid YAML", malformed.error.line))
                .and_then(|document| Ok(self.document(&document, notes)?.map(|new| (document.range(), new))));
            match edited {
                Ok(Some((range, new))) => {
                    mended.extend([&text[at..range.start], &new]);
                    at = range.end;
                }
                Ok(None) => {}
                Err(cause) => {
                    notes.leaves_faults = true;
                    notes.findings.push(Finding::not_checked(stored, Origin::HelmRelease, cause));
                }
            }
        }
        (at > 0).then(|| mended + &text[at..])
    }

    fn document(&self, document: &Document, notes: &mut Notes) -> Result<Option<String>, String> {
        let mut converted = Vec::new();
        for object in objects::within(document.value()) {
            // Helm itself passes over a document with no type.
            let Some(old) = Kind::of(&object.value) else { continue };
            let verdict = self.policies.removed.judge(&object.value)?;
            let mut findings = Finding::all_in(&verdict, &object.value, Origin::HelmRelease);
            let is_at_fault = findings.iter().any(Finding::is_fault);
            if let Some(last) = findings.iter_mut().rfind(|finding| finding.level != Level::NotChecked) {
                last.cure = Some(match self.conversion(&old, &object.value, verdict.changed_object()) {
                    Ok(new) => {
                        converted.push((object.path, new));
                        format!("`wasmgate audit --fix` converts Helm's record; then {UPGRADE}")
                    }
                    Err(cure) => {
                        notes.leaves_faults |= is_at_fault;
                        cure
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

    /// The object to put into the record, or else the cure.
    fn conversion(&self, old: &Kind, manifest: &Value, new: Option<Value>) -> Result<Value, String> {
        // While the old version is served, an upgrade to the old chart would work. Helm could then take
        // the converted object for another one, which the chart has dropped, and delete it.
        if !matches!(self.discovery.resolve(old), Ok(None)) {
            return Err(format!("{UPGRADE}, while the cluster still serves {}", old.api_version));
        }
        let is_served = |new: &Value| Kind::of(new).is_some_and(|kind| self.discovery.find(&kind).is_some());
        match new.filter(is_served) {
            None => Err(format!(
                "mend or drop this object in Helm's record, as `helm mapkubeapis` does; then {UPGRADE}"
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
