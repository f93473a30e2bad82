//! Divides a file into the parts that are judged one by one. A parsed document takes thirty times its text, so
//! none is kept: a file is read once for what it holds, and again as it is judged.

use std::ops::Range;
use std::path::Path;

use itertools::Either;
use serde_json::Value;
use wasmgate_core::{Chain, GroupVersionKind, ObjectName, objects};
use wasmgate_manifest::{Document, Malformed, read_documents, read_objects};

use crate::inputs::Input;
use crate::recognise::{self, NodeFile};

pub struct Survey<'a> {
    pub input: &'a Input,
    pub node_file: Option<NodeFile>,
    /// The chart, for a Helm template that was found in a folder. It is skipped, and has no parts.
    pub chart: Option<&'a Path>,
    /// Whether a kustomization uses the file as a patch.
    pub is_patch: bool,
    pub has_parts: bool,
    may_be_edited: bool,
}

/// What must be known of an object before any is judged.
pub struct Outline {
    pub kind: GroupVersionKind,
    /// As the object states it.
    pub name: ObjectName,
    /// The whole object, if it is a CRD or a policy may look it up.
    json: Option<Box<str>>,
}

pub enum Part<'a> {
    Manifest(Document<'a>),
    /// Text that policies get as it is. A syntax fault is reported only if no policy refuses the text.
    NodeFile {
        range: Range<usize>,
        fault: Option<Fault>,
    },
    Malformed {
        range: Range<usize>,
        fault: Fault,
    },
}

pub struct Fault {
    pub at: usize,
    pub cause: String,
}

impl<'a> Survey<'a> {
    /// With the file's objects, of which a patch has none. `None` for a file in a folder that has nothing to do with Kubernetes.
    pub fn of(
        input: &'a Input,
        is_patch: bool,
        may_be_edited: bool,
        chain: &Chain,
    ) -> Option<(Self, Vec<Outline>)> {
        let text = input.as_str();
        let node_file = NodeFile::of(input.path(), text);
        let survey = Self { input, node_file, chart: None, is_patch, has_parts: false, may_be_edited };
        let (mut has_parts, mut is_relevant, mut is_malformed) = (false, false, false);
        let mut outlines = Vec::new();
        for part in survey.parts() {
            has_parts = true;
            is_relevant |= part.is_relevant(text);
            match part {
                Part::Manifest(document) if !is_patch => outlines.extend(
                    objects::within(document.value()).iter().filter_map(|it| Outline::of(&it.value, chain)),
                ),
                Part::Malformed { .. } | Part::NodeFile { fault: Some(_), .. } => is_malformed = true,
                _ => {}
            }
        }
        if !input.named && input.text.is_ok() && !is_relevant {
            return None;
        }
        let chart = recognise::chart_of(&input.identity, text, is_malformed).filter(|_| !input.named);
        if chart.is_some() {
            outlines.clear();
        }
        Some((Self { chart, has_parts, ..survey }, outlines))
    }

    pub fn parts(&self) -> impl Iterator<Item = Part<'a>> + use<'a> {
        let text = self.input.as_str();
        match self.node_file {
            _ if self.chart.is_some() => Either::Left(None.into_iter()),
            Some(kind) => {
                let fault = (kind == NodeFile::Cni).then(|| json_fault(text)).flatten();
                Either::Left(Some(Part::NodeFile { range: 0..text.len(), fault }).into_iter())
            }
            None => {
                let documents = match self.may_be_edited {
                    true => Either::Left(read_documents(text)),
                    false => Either::Right(read_objects(text)),
                };
                Either::Right(documents.map(|read| Part::of(read, text)))
            }
        }
    }
}

impl Outline {
    pub fn of(object: &Value, chain: &Chain) -> Option<Self> {
        let mut outline =
            Self { kind: GroupVersionKind::of(object)?, name: ObjectName::of(object), json: None };
        if outline.is_a_crd() || outline.may_be_looked_up(chain) {
            outline.json = Some(object.to_string().as_str().into());
        }
        Some(outline)
    }

    /// In any version, since a repair may convert it.
    pub fn may_be_looked_up(&self, chain: &Chain) -> bool {
        chain.lookups().iter().any(|lookup| lookup.kind == self.kind.kind)
    }

    pub fn is_a_crd(&self) -> bool {
        self.kind.kind == "CustomResourceDefinition"
    }

    pub fn object(&self) -> Option<Value> {
        Some(wasmgate_core::json::Document::parse(self.json.as_deref()?.to_owned()).ok()?.root().to_value())
    }
}

impl<'a> Part<'a> {
    fn of(read: Result<Document<'a>, Malformed>, text: &str) -> Self {
        match read {
            Ok(document) if recognise::is_component_config(document.value()) => {
                Self::NodeFile { range: document.range(), fault: None }
            }
            Ok(document) => Self::Manifest(document),
            Err(Malformed { range, error }) => {
                let fault = Fault { at: error.offset, cause: error.cause };
                let source = &text[range.clone()];
                match recognise::mentions_component_config(source) && !source.starts_with("---") {
                    true => Self::NodeFile { range, fault: Some(fault) },
                    false => Self::Malformed { range, fault },
                }
            }
        }
    }

    fn is_relevant(&self, text: &str) -> bool {
        match self {
            Self::Manifest(document) => recognise::looks_like_an_object(document.value()),
            Self::Malformed { range, .. } => recognise::mentions_objects(&text[range.clone()]),
            Self::NodeFile { .. } => true,
        }
    }
}

/// A container runtime reads strict JSON, so what would pass as flow-style YAML is a fault here.
fn json_fault(text: &str) -> Option<Fault> {
    let error = serde_json::from_str::<serde::de::IgnoredAny>(text).err()?;
    let line: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let at = text.floor_char_boundary((line + error.column().saturating_sub(1)).min(text.trim_end().len()));
    let message = error.to_string();
    let cause = format!("not valid JSON: {}", message.split(" at line ").next().unwrap_or_default());
    Some(Fault { at, cause })
}
