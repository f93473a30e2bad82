//! Runs the chain over the parts of one file.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;
use wasmgate_core::kinds::Resource;
use wasmgate_core::{Chain, Kind, Path, RequestBuilder, Review, Verdict};
use wasmgate_manifest::Document;

use super::inputs::Input;
use super::objects::{self, Object};
use super::places::{about_the_file, steps, with_parts};
use super::recognise::{self, NodeFile};
use super::report::{Level, Note, Subject};
use super::survey::{Fault, Part, Survey};

pub struct Judge<'a> {
    chain: Chain,
    /// By group and kind, from the CRDs among the inputs.
    resources: HashMap<(&'a str, &'a str), Resource>,
    namespace: &'a str,
    repair: bool,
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
}

impl<'a> Judge<'a> {
    pub fn new(
        chain: Chain,
        objects: impl Iterator<Item = &'a Value>,
        namespace: &'a str,
        repair: bool,
    ) -> Self {
        let defined = |object: &'a Value| {
            let (spec, names) = (&object["spec"], &object["spec"]["names"]);
            let resource = Resource {
                plural: names["plural"].as_str()?.to_owned(),
                namespaced: spec["scope"] != "Cluster",
            };
            Some(((spec["group"].as_str()?, names["kind"].as_str()?), resource))
        };
        let resources = objects
            .filter(|object| object["kind"] == "CustomResourceDefinition")
            .filter_map(defined)
            .collect();
        Self { chain, resources, namespace, repair }
    }

    pub fn file<'i>(&self, survey: &Survey<'i>) -> Judged<'i> {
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

    fn manifest(&self, document: &Document, file: &mut Judged) {
        let mut repaired = Vec::new();
        for object in objects::within(document.value()) {
            let is_secret = object.value["kind"] == "Secret";
            let locate = |path: &Path, part| document.locate(&steps(&object.path, path), part);
            let verdict = match self.admit(&object) {
                Ok(verdict) => verdict,
                Err((cause, key)) => {
                    let range = locate(&Path::from_keys(key.as_slice()), None);
                    file.notes.push(Note { is_secret, ..Note::error(range, &cause) });
                    continue;
                }
            };
            for (finding, part) in with_parts(&verdict, &object.value) {
                let note = Note::of(finding, &verdict, locate(&finding.path, part));
                file.notes.push(Note { subject: Some(Subject::of(&object.value)), is_secret, ..note });
            }
            repaired.extend(file.count(&verdict).map(|changed| (object.path, changed)));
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

    fn admit(&self, object: &Object) -> Result<Verdict, (String, Option<&'static str>)> {
        if let Some(fault) = object.fault() {
            return Err(fault);
        }
        let resource = Kind::of(&object.value)
            .and_then(|kind| self.resources.get(&(kind.group_and_version().0, kind.kind.as_str())).cloned());
        let request = RequestBuilder {
            default_namespace: self.namespace,
            resource,
            ..RequestBuilder::create(&object.value)
        };
        Ok(self.chain.admit(&request.build().map_err(|error| (error.to_string(), None))?))
    }

    fn node_file(&self, range: Range<usize>, fault: Option<&Fault>, file: &mut Judged) {
        let input = file.input;
        let name = input.file_name().unwrap_or(file.node_file.map_or("config.yaml", NodeFile::usual_name));
        let review = match Review::for_node_file(name, &input.as_str()[range.clone()]) {
            Ok(review) => review,
            Err(error) => return file.note(Level::Error, &error.to_string()),
        };
        let verdict = self.chain.admit(&review);
        let original = review.object().map(|object| object.to_value()).unwrap_or_default();
        for (finding, part) in with_parts(&verdict, &original) {
            let part =
                part.filter(|part| input.as_str()[range.clone()].get(part.clone()).is_some()).unwrap_or(0..0);
            file.notes.push(Note::of(
                &about_the_file(finding),
                &verdict,
                range.start + part.start..range.start + part.end,
            ));
        }
        if let Some(fault) = fault.filter(|_| verdict.is_allowed()) {
            return file.notes.push(Note::error(fault.at..fault.at, &fault.cause));
        }
        let Some(changed) = file.count(&verdict) else { return };
        match changed["data"][name].as_str() {
            Some(text) => file.repairs.push((range, text.to_owned())),
            None => file.note(Level::Error, "a policy removed the file's text"),
        }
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

    /// Counts the verdict, and returns the object if it was changed.
    fn count(&mut self, verdict: &Verdict) -> Option<Value> {
        let changed = verdict.changed_object();
        self.objects += 1;
        self.refused += usize::from(!verdict.is_allowed());
        self.changed += usize::from(changed.is_some());
        changed
    }
}
