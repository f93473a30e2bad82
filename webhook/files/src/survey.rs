//! Divides a file into the parts that are judged one by one.

use std::ops::Range;
use std::path::Path;

use wasmgate_core::objects::{self, Object};
use wasmgate_manifest::{Document, Malformed, read_documents};

use crate::inputs::Input;
use crate::recognise::{self, NodeFile};

pub struct Survey<'a> {
    pub input: &'a Input,
    pub node_file: Option<NodeFile>,
    /// The chart, for a Helm template that was found in a folder. It is skipped, and has no parts.
    pub chart: Option<&'a Path>,
    /// Whether a kustomization uses the file as a patch.
    pub is_patch: bool,
    pub parts: Vec<Part<'a>>,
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
    /// `None` for a file in a folder that has nothing to do with Kubernetes.
    pub fn of(input: &'a Input, is_patch: bool) -> Option<Self> {
        let text = input.as_str();
        let node_file = NodeFile::of(input.path(), text);
        let mut parts: Vec<_> = match node_file {
            Some(kind) => {
                let fault = (kind == NodeFile::Cni).then(|| json_fault(text)).flatten();
                vec![Part::NodeFile { range: 0..text.len(), fault }]
            }
            None => read_documents(text).map(|read| Part::of(read, text)).collect(),
        };
        if !input.named && input.text.is_ok() && !parts.iter().any(|part| part.is_relevant(text)) {
            return None;
        }
        let is_malformed = parts
            .iter()
            .any(|part| matches!(part, Part::Malformed { .. } | Part::NodeFile { fault: Some(_), .. }));
        let chart = recognise::chart_of(&input.identity, text, is_malformed).filter(|_| !input.named);
        if chart.is_some() {
            parts.clear();
        }
        Some(Self { input, node_file, chart, is_patch, parts })
    }

    /// A patch holds none.
    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        self.parts.iter().filter(|_| !self.is_patch).flat_map(|part| match part {
            Part::Manifest(document) => objects::within(document.value()),
            _ => Vec::new(),
        })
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
