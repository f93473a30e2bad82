//! The findings and the repairs for one file.

use std::ops::Range;

use wasmgate_core::{Finding, Level};
use wasmgate_manifest::splice;
use wasmgate_report::{FileFinding, FileReport, Remark, code};

use crate::Input;
use crate::kustomize::Conversion;
use crate::recognise::NodeFile;

pub struct Judged<'a> {
    pub report: FileReport<'a>,
    pub(crate) input: &'a Input,
    pub(crate) node_file: Option<NodeFile>,
    pub(crate) is_template: bool,
    pub(crate) is_patch: bool,
    /// Each replaces a range of the text, in order.
    pub(crate) repairs: Vec<(Range<usize>, String)>,
    pub(crate) conversions: Vec<Conversion>,
    /// The number of its kustomize tree, whose files are written together or not at all.
    pub(crate) tree: Option<usize>,
}

impl<'a> Judged<'a> {
    pub(crate) fn new(input: &'a Input) -> Self {
        Self {
            report: FileReport::new(&input.origin, input.as_str()),
            input,
            node_file: None,
            is_template: false,
            is_patch: false,
            repairs: Vec::new(),
            conversions: Vec::new(),
            tree: None,
        }
    }

    /// Adds a finding about reading, editing or writing the file.
    pub(crate) fn add(&mut self, level: Level, range: Option<Range<usize>>, message: &str) {
        self.add_coded(code::INPUT, level, range, message);
    }

    pub(crate) fn add_coded(
        &mut self,
        code: &'static str,
        level: Level,
        range: Option<Range<usize>>,
        message: &str,
    ) {
        self.report.findings.push(FileFinding::new(Finding::new(level, message).with_code(code), range));
    }

    /// For repairs that cannot be delivered.
    pub(crate) fn drop_repairs(&mut self) {
        self.repairs.clear();
        self.report.changed = 0;
        for entry in self.report.findings.iter_mut().filter(|it| it.finding.level == Level::Changed) {
            (entry.finding.level, entry.remark) = (Level::Warning, Some(Remark::NotWritten));
        }
    }

    /// The file's text with every repair made.
    pub(crate) fn repaired(&self) -> String {
        splice(self.input.as_str(), &self.repairs)
    }

    pub(crate) fn repaired_bytes(&self) -> Vec<u8> {
        self.in_own_encoding(&self.repaired())
    }

    pub(crate) fn in_own_encoding(&self, text: &str) -> Vec<u8> {
        self.input.text.as_ref().map(|original| original.encode(text)).unwrap_or_default()
    }
}
