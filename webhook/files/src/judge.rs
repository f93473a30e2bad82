//! Runs the chain over every part of every file.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use serde_json::Value;
use wasmgate_core::kinds::Resource;
use wasmgate_core::objects::{self, Object};
use wasmgate_core::{
    Chain, Finding, GroupVersionKind, Inventory, Level, ObjectReference, Path, RequestBuilder, Review,
    ReviewError, Verdict,
};
use wasmgate_manifest::Document;
use wasmgate_report::{FileFinding, FileReport, Remark, code};

use crate::places::{as_written, with_parts};
use crate::recognise::NodeFile;
use crate::survey::{Fault, Part, Survey};
use crate::{Input, Skew};

pub struct Options {
    pub skew: Skew,
    /// The namespace of objects that do not state one. It defaults to that of the kubeconfig context, or `default`.
    pub namespace: Option<String>,
    /// Whether to work out the repaired text of manifests.
    pub repair: bool,
}

/// The findings and the repairs for one file.
pub struct Judged<'a> {
    pub report: FileReport<'a>,
    pub(crate) input: &'a Input,
    pub(crate) node_file: Option<NodeFile>,
    pub(crate) is_template: bool,
    /// Each replaces a range of the text, in order.
    pub(crate) repairs: Vec<(Range<usize>, String)>,
}

struct Judge<'a> {
    chain: Chain,
    skew: Skew,
    /// The resources that the CRDs among the inputs define, by group and kind.
    resources: HashMap<(&'a str, &'a str), Resource>,
    namespace: &'a str,
    repair: bool,
    /// Each reason for not checking is shown once, on the first object that it concerns.
    shown_gaps: HashSet<String>,
}

/// Reads all inputs before it judges any, so that a policy sees the Namespaces and CRDs of later files too.
/// `make_chain` gets those objects as its inventory.
pub fn judge(
    inputs: &[Input],
    make_chain: impl FnOnce(Inventory) -> Chain,
    options: Options,
) -> Vec<Judged<'_>> {
    let Options { mut skew, namespace, repair } = options;
    let surveys: Vec<_> = inputs.iter().filter_map(Survey::of).collect();
    let objects: Vec<_> = surveys.iter().flat_map(Survey::objects).collect();
    let objects: Vec<_> = objects.iter().map(|object| &*object.value).collect();
    let namespace = &namespace.unwrap_or_else(|| skew.default_namespace().to_owned());
    let chain = make_chain(Inventory::of_objects(objects.iter().copied(), namespace));
    skew.prepare(&objects, &chain, namespace);
    let resources = objects.iter().copied().filter_map(defined_resource).collect();
    let mut judge = Judge { chain, skew, resources, namespace, repair, shown_gaps: HashSet::new() };
    surveys.iter().map(|survey| judge.file(survey)).collect()
}

fn defined_resource(object: &Value) -> Option<((&str, &str), Resource)> {
    let spec = object.get("spec").filter(|_| object["kind"] == "CustomResourceDefinition")?;
    let plural = spec["names"]["plural"].as_str()?.to_owned();
    let resource = Resource { plural, namespaced: spec["scope"] != "Cluster" };
    Some(((spec["group"].as_str()?, spec["names"]["kind"].as_str()?), resource))
}

impl Judge<'_> {
    fn file<'i>(&mut self, survey: &Survey<'i>) -> Judged<'i> {
        let Survey { input, node_file, is_template, .. } = *survey;
        let report = FileReport::new(&input.origin, input.as_str());
        let mut file = Judged { report, input, node_file, is_template, repairs: Vec::new() };
        let skipped = "skipped a chart's template; check the output of `helm template`";
        match &input.text {
            Err(cause) => file.add(Level::Error, None, cause),
            Ok(_) if is_template => file.add(Level::Warning, None, skipped),
            Ok(_) if survey.parts.is_empty() => file.add(Level::Warning, None, "holds no documents"),
            Ok(_) => {}
        }
        for part in &survey.parts {
            match part {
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
            repaired.extend(changed.map(|changed| (object.path, changed)));
        }
        if repaired.is_empty() || !self.repair {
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
        let admit = || self.admit(&object.value).map_err(|error| (error.to_string(), None));
        let verdict = match object.fault().map_or_else(admit, Err) {
            Ok(verdict) => verdict,
            Err((cause, key)) => {
                file.add(Level::Error, locate(&Path::from_keys(key.as_slice()), None), &cause);
                return None;
            }
        };
        let gaps = self.skew.gaps(&self.chain, &verdict);
        let mut entries = Vec::new();
        for (mut finding, part) in with_parts(&verdict, &object.value) {
            // The policy may have failed only because something could not be read from the cluster.
            if !gaps.is_empty() && finding.is_failure() && finding.level == Level::Refused {
                finding.level = Level::NotChecked;
            }
            let range = locate(&finding.path, part);
            entries.push(FileFinding::new(finding, range));
        }

        let edited =
            verdict.review().object().filter(|_| verdict.is_edited()).map(|edited| edited.to_value());
        let current = edited.as_ref().unwrap_or(&object.value);
        let comparison = self.skew.compare(current);
        for finding in comparison.findings.into_iter().chain(gaps) {
            let path = as_written(&finding.path, current, &object.value);
            entries.push(FileFinding::new(finding, Some(document.locate_key(&steps_to(&path)))));
        }
        // The webhook will see the object without the dropped fields, and a policy may insist on one.
        if let Some(Ok(again)) =
            comparison.rest.as_ref().filter(|_| verdict.is_allowed()).map(|rest| self.admit(rest))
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

    fn admit(&self, object: &Value) -> Result<Verdict, ReviewError> {
        let resource = GroupVersionKind::of(object)
            .and_then(|kind| self.resources.get(&(kind.group_and_version().0, kind.kind.as_str())).cloned());
        let request =
            RequestBuilder { default_namespace: self.namespace, resource, ..RequestBuilder::create(object) };
        Ok(self.chain.admit(&request.build()?))
    }

    /// Adds one object to the report, and returns its repaired form unless it is refused.
    fn record(
        &mut self,
        entries: Vec<FileFinding>,
        changed: Option<Value>,
        report: &mut FileReport,
    ) -> Option<Value> {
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
            if entry.finding.level != Level::NotChecked || self.shown_gaps.insert(entry.finding.to_string()) {
                report.findings.push(entry);
            }
        }
        changed
    }

    fn node_file(&mut self, range: Range<usize>, fault: Option<&Fault>, file: &mut Judged) {
        let (input, usual_name) = (file.input, file.node_file.map_or("config.yaml", NodeFile::usual_name));
        let (name, text) = (input.file_name().unwrap_or(usual_name), &input.as_str()[range.clone()]);
        let review = match Review::for_node_file(name, text) {
            Ok(review) => review,
            Err(error) => return file.add(Level::Error, None, &error.to_string()),
        };
        let verdict = self.chain.admit(&review);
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
        entries.extend(self.skew.gaps(&self.chain, &verdict).into_iter().map(|gap| entry(gap, None)));
        let Some(changed) = self.record(entries, verdict.changed_object(), &mut file.report) else { return };
        match changed["data"][name].as_str() {
            Some(text) => file.repairs.push((range, text.to_owned())),
            None => file.add(Level::Error, None, "a policy removed the file's text"),
        }
    }
}

impl Judged<'_> {
    /// Adds a finding about reading, editing or writing the file.
    pub(crate) fn add(&mut self, level: Level, range: Option<Range<usize>>, message: &str) {
        let finding = Finding::new(level, message).with_code(code::INPUT);
        self.report.findings.push(FileFinding::new(finding, range));
    }
}
