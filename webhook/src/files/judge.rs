//! Runs the chain over the parts of one file.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use serde_json::Value;
use wasmgate_core::kinds::Resource;
use wasmgate_core::{Chain, Kind, Path, Phrasing, RequestBuilder, Review, Verdict};
use wasmgate_manifest::Document;

use super::inputs::Input;
use super::objects::{self, Object};
use super::places::{as_written, steps, with_parts};
use super::recognise::{self, NodeFile};
use super::report::{Level, Note, Subject};
use super::skew::Skew;
use super::survey::{Fault, Part, Survey};

pub struct Judge<'a> {
    chain: Chain,
    skew: Skew,
    /// By group and kind, from the CRDs among the inputs.
    resources: HashMap<(&'a str, &'a str), Resource>,
    namespace: &'a str,
    repair: bool,
    /// Each reason for not checking is shown once, on the first object that it concerns.
    shown_gaps: HashSet<String>,
}

/// What the chain made of one file.
pub struct Judged<'a> {
    pub input: &'a Input,
    pub node_file: Option<NodeFile>,
    pub is_template: bool,
    pub notes: Vec<Note>,
    /// Each replaces a range of the text, in order.
    pub repairs: Vec<(Range<usize>, String)>,
    pub objects: usize,
    pub refused: usize,
    pub changed: usize,
    pub not_checked: usize,
}

impl<'a> Judge<'a> {
    pub fn new(chain: Chain, skew: Skew, objects: &[&'a Value], namespace: &'a str, repair: bool) -> Self {
        let defined = |object: &'a Value| {
            let (spec, names) = (&object["spec"], &object["spec"]["names"]);
            let resource = Resource {
                plural: names["plural"].as_str()?.to_owned(),
                namespaced: spec["scope"] != "Cluster",
            };
            Some(((spec["group"].as_str()?, names["kind"].as_str()?), resource))
        };
        let resources = objects
            .iter()
            .copied()
            .filter(|object| object["kind"] == "CustomResourceDefinition")
            .filter_map(defined)
            .collect();
        Self { chain, skew, resources, namespace, repair, shown_gaps: HashSet::new() }
    }

    pub fn file<'i>(&mut self, survey: &Survey<'i>) -> Judged<'i> {
        let Survey { input, node_file, is_template, .. } = *survey;
        let mut file = Judged {
            input,
            node_file,
            is_template,
            notes: Vec::new(),
            repairs: Vec::new(),
            objects: 0,
            refused: 0,
            changed: 0,
            not_checked: 0,
        };
        match &input.text {
            Err(cause) => file.note(Level::Error, cause),
            Ok(_) if is_template => {
                file.note(Level::Warning, "skipped a chart's template; check the output of `helm template`")
            }
            Ok(_) if survey.parts.is_empty() => file.note(Level::Warning, "holds no documents"),
            Ok(_) => {}
        }
        for part in &survey.parts {
            match part {
                Part::Manifest(document) => self.manifest(document, &mut file),
                Part::NodeFile { range, fault } => self.node_file(range.clone(), fault.as_ref(), &mut file),
                Part::Malformed { range, fault } => {
                    let is_secret = recognise::mentions_kind(&input.as_str()[range.clone()], "Secret");
                    file.notes.push(Note { is_secret, ..Note::error(fault.at..fault.at, &fault.cause) });
                }
            }
        }
        file
    }

    fn manifest(&mut self, document: &Document, file: &mut Judged) {
        let mut repaired = Vec::new();
        for object in objects::within(document.value()) {
            let first = file.notes.len();
            let changed = self.object(&object, document, file);
            file.notes[first..].iter_mut().for_each(|note| note.is_secret = object.value["kind"] == "Secret");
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
                    file.notes.push(Note { level: Level::Warning, ..Note::error(start..start, &message) });
                }
                file.repairs.push((document.range(), edited.text));
            }
            Err(error) => {
                file.changed -= count;
                file.notes.push(Note::error(start..start, &error.to_string()));
            }
        }
    }

    /// Returns the object if it is repaired.
    fn object(&mut self, object: &Object, document: &Document, file: &mut Judged) -> Option<Value> {
        let locate = |path: &Path, part| document.locate(&steps(&object.path, path), part);
        let verdict = match object.fault().map_or_else(|| self.admit(&object.value), Err) {
            Ok(verdict) => verdict,
            Err((cause, key)) => {
                file.notes.push(Note::error(locate(&Path::from_keys(key.as_slice()), None), &cause));
                return None;
            }
        };
        let findings = with_parts(&verdict, &object.value).into_iter();
        let mut notes: Vec<_> =
            findings.map(|(finding, part)| Note::of(finding, locate(&finding.path, part))).collect();

        let edited =
            verdict.review().object().filter(|_| verdict.is_edited()).map(|edited| edited.to_value());
        let current = edited.as_ref().unwrap_or(&object.value);
        let comparison = self.skew.compare(current);
        let gaps = self.skew.gaps(&self.chain, &verdict);
        if !gaps.is_empty() {
            excuse_failures(&mut notes, &verdict);
        }
        for mut note in comparison.notes.into_iter().chain(gaps) {
            let path = as_written(&note.path.clone().unwrap_or_default(), current, &object.value);
            note.range = Some(document.locate_key(&steps(&object.path, &path)));
            notes.push(note);
        }
        // The webhook will see the object without the dropped fields, and a policy may insist on one.
        if let Some(Ok(again)) =
            comparison.rest.as_ref().filter(|_| verdict.is_allowed()).map(|rest| self.admit(rest))
        {
            for denial in again.findings.iter().filter(|finding| finding.level == Level::Refused) {
                let note = Note::of(denial, locate(&denial.path, None));
                notes.push(Note {
                    message: format!("{} (once the unknown fields are dropped)", note.message),
                    ..note
                });
            }
        }
        notes.iter_mut().for_each(|note| note.subject = Some(Subject::of(&object.value)));
        let changed = comparison.rest.or(edited).filter(|changed| *changed != *object.value);
        self.record(notes, changed, file)
    }

    fn admit(&self, object: &Value) -> Result<Verdict, (String, Option<&'static str>)> {
        let resource = Kind::of(object)
            .and_then(|kind| self.resources.get(&(kind.group_and_version().0, kind.kind.as_str())).cloned());
        let request =
            RequestBuilder { default_namespace: self.namespace, resource, ..RequestBuilder::create(object) };
        Ok(self.chain.admit(&request.build().map_err(|error| (error.to_string(), None))?))
    }

    /// Counts one object, and returns its repaired form unless it is refused.
    fn record(&mut self, mut notes: Vec<Note>, changed: Option<Value>, file: &mut Judged) -> Option<Value> {
        let is_refused = notes.iter().any(|note| note.level == Level::Refused);
        for note in notes.iter_mut().filter(|note| is_refused && note.level == Level::Changed) {
            note.level = Level::Warning;
            note.message += " (not applied while the object is refused)";
        }
        let changed = changed.filter(|_| !is_refused);
        file.objects += 1;
        file.refused += usize::from(is_refused);
        file.changed += usize::from(changed.is_some());
        file.not_checked += usize::from(notes.iter().any(|note| note.level == Level::NotChecked));
        notes.retain(|note| note.level != Level::NotChecked || self.shown_gaps.insert(note.message.clone()));
        file.notes.append(&mut notes);
        changed
    }

    fn node_file(&mut self, range: Range<usize>, fault: Option<&Fault>, file: &mut Judged) {
        let input = file.input;
        let name = input.file_name().unwrap_or(file.node_file.map_or("config.yaml", NodeFile::usual_name));
        let review = match Review::for_node_file(name, &input.as_str()[range.clone()]) {
            Ok(review) => review,
            Err(error) => return file.note(Level::Error, &error.to_string()),
        };
        let verdict = self.chain.admit(&review);
        let original = review.object().map(|object| object.to_value()).unwrap_or_default();
        let mut notes = Vec::new();
        for (finding, part) in with_parts(&verdict, &original) {
            let part =
                part.filter(|part| input.as_str()[range.clone()].get(part.clone()).is_some()).unwrap_or(0..0);
            let note = Note::of(finding, range.start + part.start..range.start + part.end);
            let message = format!("{}: {}", note.rule(), finding.text(Phrasing::NodeFile));
            notes.push(Note { message, path: Some(Path::default()), ..note });
        }
        if let Some(fault) = fault.filter(|_| verdict.is_allowed()) {
            file.notes.append(&mut notes);
            return file.notes.push(Note::error(fault.at..fault.at, &fault.cause));
        }
        notes.extend(self.skew.gaps(&self.chain, &verdict).into_iter().map(|gap| Note { path: None, ..gap }));
        let Some(changed) = self.record(notes, verdict.changed_object(), file) else { return };
        match changed["data"][name].as_str() {
            Some(text) => file.repairs.push((range, text.to_owned())),
            None => file.note(Level::Error, "a policy removed the file's text"),
        }
    }
}

/// A policy that failed while something could not be read from the cluster has found no fault.
fn excuse_failures(notes: &mut [Note], verdict: &Verdict) {
    let has_failed =
        |name: &str| verdict.runs.iter().any(|run| *run.policy == *name && run.outcome.is_failure());
    for note in notes.iter_mut().filter(|note| note.level == Level::Refused && has_failed(note.rule())) {
        note.level = Level::NotChecked;
    }
}

impl Judged<'_> {
    /// Adds a note about the whole file.
    pub fn note(&mut self, level: Level, message: &str) {
        self.notes.push(Note { level, range: None, ..Note::error(0..0, message) });
    }

    /// Takes back the repairs, which will not reach the user.
    pub fn abandon(&mut self, level: Level, why: &str) {
        self.note(level, why);
        self.repairs.clear();
        self.changed = 0;
    }

    /// The file's text with every repair made.
    pub fn repaired(&self) -> String {
        let (source, mut text, mut at) = (self.input.as_str(), String::new(), 0);
        for (range, repair) in &self.repairs {
            text += &source[at..range.start];
            text += repair;
            at = range.end;
        }
        text + &source[at..]
    }
}
