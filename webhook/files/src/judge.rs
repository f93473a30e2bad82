//! Runs the chain over every part of every file.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;
use wasmgate_core::objects::{self, Object};
use wasmgate_core::{Chain, Detail, Finding, Level, Mode, ObjectReference, Path, Review};
use wasmgate_manifest::Document;
use wasmgate_report::{FileFinding, FileReport, Remark};

use crate::admission::Admission;
use crate::kustomize::{Conversion, Kustomizations, guard_trees};
use crate::places::{as_written, with_parts};
use crate::recognise::NodeFile;
use crate::survey::{Fault, Outline, Part, Survey};
use crate::{Input, Judged, Skew};

pub struct Options<'a> {
    pub skew: Skew,
    /// The namespace of objects that do not state one. It defaults to that of the kubeconfig context, or `default`.
    pub namespace: Option<String>,
    pub repairs: Repairs,
    /// Objects that policies can look up, and that are not judged.
    pub context: &'a [Value],
    pub old_objects: OldObjects<'a>,
}

/// Where to look for the stored version of an object, which makes its write an UPDATE.
#[derive(Clone, Copy)]
pub enum OldObjects<'a> {
    None,
    /// The manifests that were applied before.
    Applied(&'a [Value]),
    InCluster,
}

/// What the repaired text of manifests is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub enum Repairs {
    NotWanted,
    ToPrint,
    /// Kustomizations then follow their objects, and a tree keeps its repairs only if it renders as it should.
    ToWrite,
}

struct Judge<'a> {
    admission: Admission<'a>,
    skew: Skew,
    repairs: Repairs,
    named_charts: HashSet<&'a std::path::Path>,
    /// Each reason for not checking is shown once, on the first object that it concerns.
    shown_gaps: HashSet<String>,
}

/// Reads all inputs before it judges any, so that a policy sees the Namespaces and CRDs of later files too.
/// It adds them to the chain's inventory.
pub fn judge<'a>(inputs: &'a [Input], chain: Chain, options: Options<'_>) -> Vec<Judged<'a>> {
    let Options { mut skew, namespace, repairs, context, old_objects } = options;
    let kustomizations = Kustomizations::around(inputs, repairs == Repairs::ToWrite);
    let mut outlines: Vec<_> = context.iter().filter_map(|object| Outline::of(object, &chain)).collect();
    let (first_of_inputs, mut surveys) = (outlines.len(), Vec::new());
    let survey =
        |input| Survey::of(input, kustomizations.is_patch(input), repairs != Repairs::NotWanted, &chain);
    for (survey, own) in inputs.iter().filter_map(survey) {
        surveys.push(survey);
        outlines.extend(own);
    }
    let crds: Vec<_> = outlines.iter().filter(|it| it.is_a_crd()).filter_map(Outline::object).collect();
    let namespace = &namespace.unwrap_or_else(|| skew.default_namespace().to_owned());
    skew.prepare(&outlines, &crds, &chain, namespace);
    let mut admission = Admission::new(chain, &crds, namespace);
    skew.learn_kinds(&outlines, &crds, &mut admission.known);
    match old_objects {
        OldObjects::None => {}
        OldObjects::Applied(manifests) => {
            for manifest in manifests {
                let namespace = admission.namespace_of(manifest);
                admission.known.add_applied(manifest, &namespace);
            }
        }
        OldObjects::InCluster => skew.read_stored(&outlines[first_of_inputs..], &mut admission),
    }
    // The inputs are about to be applied, so they replace the stored objects of their names.
    let looked_up = outlines.into_iter().filter(|it| it.may_be_looked_up(&admission.chain));
    looked_up.filter_map(|it| it.object()).for_each(|object| admission.add_to_inventory(object));
    let mut judge =
        Judge { admission, skew, repairs, named_charts: HashSet::new(), shown_gaps: HashSet::new() };
    let mut files = surveys.iter().map(|survey| judge.file(survey)).collect();
    if repairs == Repairs::ToWrite {
        guard_trees(&kustomizations, inputs, &mut files, &judge.admission, &mut |object| {
            repaired(&judge.admission, &mut judge.skew, object)
        });
    }
    files
}

/// What `fix` makes of a whole object.
fn repaired(admission: &Admission, skew: &mut Skew, object: Value) -> Value {
    let Ok((verdict, edited)) = admission.admit(&object) else { return object };
    let comparison = skew.compare(edited.as_ref().unwrap_or(&object));
    let is_refused = verdict.findings.iter().chain(&comparison.findings).any(|it| it.level == Level::Refused);
    comparison.rest.or(edited).filter(|_| !is_refused).unwrap_or(object)
}

impl<'a> Judge<'a> {
    fn file<'i: 'a>(&mut self, survey: &Survey<'i>) -> Judged<'i> {
        let Survey { input, node_file, chart, is_patch, .. } = *survey;
        let mut file = Judged { node_file, is_template: chart.is_some(), is_patch, ..Judged::new(input) };
        let skipped =
            "skipped a chart's template, and any others of that chart; check the output of `helm template`";
        match &input.text {
            Err(cause) => file.add(Level::Error, None, cause),
            Ok(_) if chart.is_some_and(|chart| self.named_charts.insert(chart)) => {
                file.add(Level::Warning, None, skipped)
            }
            Ok(_) if chart.is_some() => {}
            Ok(_) if !survey.has_parts => file.add(Level::Warning, None, "holds no documents"),
            Ok(_) => {}
        }
        for part in survey.parts() {
            match &part {
                Part::Manifest(document) => self.manifest(document, &mut file),
                Part::NodeFile { range, fault } => self.node_file(range.clone(), fault.as_ref(), &mut file),
                Part::Malformed { range, fault } => {
                    let first = file.report.findings.len();
                    file.add(Level::Error, Some(fault.at..fault.at), &fault.cause);
                    file.report.findings[first].is_in_secret =
                        objects::mentions_kind(&input.as_str()[range.clone()], "Secret");
                }
            }
        }
        file
    }

    fn manifest(&mut self, document: &Document, file: &mut Judged) {
        let mut repaired = Vec::new();
        for object in objects::within(document.value()) {
            let first = file.report.findings.len();
            let changed = self.object(&object, document, file);
            for entry in &mut file.report.findings[first..] {
                entry.is_in_secret = object.value["kind"] == "Secret";
            }
            if let Some(to) = changed
                .as_ref()
                .map(|it| &it["apiVersion"])
                .filter(|to| **to != object.value["apiVersion"] && !file.is_patch)
            {
                let to = to.as_str().unwrap_or_default().to_owned();
                file.conversions.push(Conversion { object: ObjectReference::of(&object.value), to });
            }
            repaired.extend(changed.map(|changed| (object.path, changed)));
        }
        if repaired.is_empty() || self.repairs == Repairs::NotWanted {
            return;
        }
        let (count, start) = (repaired.len(), document.range().start);
        match document.edit(&objects::replace(document.value(), repaired)) {
            Ok(edited) => {
                if edited.lost_comments > 0 {
                    let message =
                        format!("the repair of this document drops {} of its comments", edited.lost_comments);
                    file.add(Level::Warning, Some(start..start), &message);
                }
                file.repairs.push((document.range(), edited.text));
            }
            Err(error) => {
                file.report.changed -= count;
                file.add(Level::Error, Some(start..start), &error.to_string());
            }
        }
    }

    /// Returns the object if it is repaired.
    fn object(&mut self, object: &Object, document: &Document, file: &mut Judged) -> Option<Value> {
        let steps_to = |path: &Path| [&object.path.0[..], &path.0].concat();
        let locate = |path: &Path, part| Some(document.locate(&steps_to(path), part));
        let admit = if file.is_patch { Admission::admit_patch } else { Admission::admit };
        let ask = || admit(&self.admission, &object.value).map_err(|error| (error.to_string(), None));
        let (verdict, edited) = match object.fault().map_or_else(ask, Err) {
            Ok(answer) => answer,
            // A JSON patch is no object, and a patch with a target needs no type.
            Err(_) if file.is_patch => return None,
            Err((cause, key)) => {
                file.add(Level::Error, locate(&Path::from_keys(key.as_slice()), None), &cause);
                return None;
            }
        };
        let gaps = self.skew.gaps(&self.admission.chain, &verdict);
        let mut entries = Vec::new();
        for (mut finding, part) in with_parts(&verdict, &object.value) {
            // The policy may have failed only because something could not be read from the cluster.
            if !gaps.is_empty() && finding.is_failure() && finding.level == Level::Refused {
                finding.level = Level::NotChecked;
            }
            let range = locate(&finding.path, part);
            entries.push(FileFinding::new(finding, range));
        }

        let current = edited.as_ref().unwrap_or(&object.value);
        let comparison = self.skew.compare(current);
        for finding in comparison.findings.into_iter().chain(gaps) {
            let path = as_written(&finding.path, current, &object.value);
            entries.push(FileFinding::new(finding, Some(document.locate_key(&steps_to(&path)))));
        }
        // The webhook will see the object without the dropped fields, and a policy may insist on one.
        if let Some(Ok((again, _))) =
            comparison.rest.as_ref().filter(|_| verdict.is_allowed()).map(|rest| admit(&self.admission, rest))
        {
            for denial in again.findings.into_iter().filter(|finding| finding.level == Level::Refused) {
                let (range, remark) = (locate(&denial.path, None), Some(Remark::AfterDroppingFields));
                entries.push(FileFinding { remark, ..FileFinding::new(denial, range) });
            }
        }
        entries.iter_mut().for_each(|entry| entry.finding.object = Some(ObjectReference::of(&object.value)));
        let changed = comparison.rest.or(edited).filter(|changed| *changed != *object.value);
        self.record(entries, changed, &mut file.report)
    }

    /// Adds one object to the report, and returns its repaired form unless it is refused.
    fn record(
        &mut self,
        mut entries: Vec<FileFinding>,
        changed: Option<Value>,
        report: &mut FileReport,
    ) -> Option<Value> {
        for FileFinding { finding, .. } in &mut entries {
            if finding.is_failure() && finding.level == Level::Warning && self.is_enforced(finding) {
                finding.level = Level::NotChecked;
            }
        }
        let has = |level| entries.iter().any(|entry| entry.finding.level == level);
        let is_refused = has(Level::Refused);
        let changed = changed.filter(|_| !is_refused);
        report.objects += 1;
        report.refused += usize::from(is_refused);
        report.changed += usize::from(changed.is_some());
        report.not_checked += usize::from(has(Level::NotChecked));
        for mut entry in entries {
            if is_refused && entry.finding.level == Level::Changed {
                (entry.finding.level, entry.remark) = (Level::Warning, Some(Remark::NotApplied));
            }
            // A policy that was skipped is named on each object, since no other finding says which they are.
            let is_skipped = entry.finding.detail == Detail::Failure { refuses: false };
            if entry.finding.level != Level::NotChecked
                || is_skipped
                || self.shown_gaps.insert(entry.finding.to_string())
            {
                report.findings.push(entry);
            }
        }
        changed
    }

    fn is_enforced(&self, finding: &Finding) -> bool {
        let mut policies = self.admission.chain.policies().iter();
        policies.any(|policy| finding.policy.as_ref() == Some(&policy.name) && policy.mode == Mode::Enforce)
    }

    fn node_file(&mut self, range: Range<usize>, fault: Option<&Fault>, file: &mut Judged) {
        let (input, usual_name) = (file.input, file.node_file.map_or("config.yaml", NodeFile::usual_name));
        let (name, text) = (input.file_name().unwrap_or(usual_name), &input.as_str()[range.clone()]);
        let review = match Review::for_node_file(name, text) {
            Ok(review) => review,
            Err(error) => return file.add(Level::Error, None, &error.to_string()),
        };
        let verdict = self.admission.chain.admit(&review);
        let original = review.object().map(|object| object.to_value()).unwrap_or_default();
        let entry =
            |finding, range| FileFinding { is_in_node_file: true, ..FileFinding::new(finding, range) };
        let mut entries = Vec::new();
        for (finding, part) in with_parts(&verdict, &original) {
            let part = part.filter(|part| text.get(part.clone()).is_some()).unwrap_or(0..0);
            entries.push(entry(finding, Some(range.start + part.start..range.start + part.end)));
        }
        if let Some(fault) = fault.filter(|_| verdict.is_allowed()) {
            file.report.findings.append(&mut entries);
            return file.add(Level::Error, Some(fault.at..fault.at), &fault.cause);
        }
        entries
            .extend(self.skew.gaps(&self.admission.chain, &verdict).into_iter().map(|gap| entry(gap, None)));
        let Some(changed) = self.record(entries, verdict.changed_object(), &mut file.report) else { return };
        match changed["data"][name].as_str() {
            Some(text) => file.repairs.push((range, text.to_owned())),
            None => file.add(Level::Error, None, "a policy removed the file's text"),
        }
    }
}
