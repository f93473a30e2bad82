//! The state of one object's conversion from one version to another.

use wasmgate_sdk::{Map, Node, Value};

use crate::catalog::{Family, Version};
use crate::code;
use crate::draft::Draft;

/// Reports are limited, so that a huge object does not use up the time limit on them.
const MOST_FINDINGS: usize = 100;

pub struct Conversion {
    pub from: &'static Version,
    pub to: &'static Version,
    /// Under `convertTo` the object may be only the part that a server-side apply owns.
    pub may_be_partial: bool,
    /// A patch gains no defaults, which would override the object that it is applied to.
    pub is_patch: bool,
    /// A stored object must survive a round trip, and the API server forgives faults that it already has.
    pub is_stored: bool,
    /// The reasons why no valid result exists, each with its place in the input.
    pub faults: Vec<(Node, String)>,
    warnings: Vec<(Node, String)>,
}

impl Conversion {
    pub fn upgrade(from: &'static Version, to: &'static Version, is_patch: bool) -> Self {
        let (faults, warnings) = (Vec::new(), Vec::new());
        Self { from, to, may_be_partial: false, is_patch, is_stored: false, faults, warnings }
    }

    pub fn exact(from: &'static Version, to: &'static Version, object: Node) -> Self {
        Self {
            may_be_partial: true,
            is_stored: object.at("metadata.uid").exists(),
            ..Self::upgrade(from, to, false)
        }
    }

    /// Returns the converted object, which is of no use if there are faults.
    pub fn run(&mut self, family: &Family, object: Node) -> Result<Map<String, Value>, String> {
        let mut fields = object.parse()?;
        let mut draft = Draft { input: object, fields: &mut fields };
        draft.put("apiVersion", self.to.name);
        (family.convert)(&mut draft, self);
        Ok(fields)
    }

    pub fn commit(self, object: Node, converted: Map<String, Value>) {
        object.set(converted);
        let code = if self.from == self.to { code::HALF_MIGRATED } else { code::CONVERTED };
        object.with_code(code).explain(&match self.from.removed {
            _ if self.from == self.to => format!("the body did not match {}", self.to.name),
            Some(release) => {
                format!("converted to {}, as Kubernetes {release} removed {}", self.to.name, self.from.name)
            }
            None => format!("converted to {}", self.to.name),
        });
        self.warnings
            .iter()
            .for_each(|(place, message)| place.with_code(code::CONVERSION_WARNING).warn(message));
    }

    pub fn goes_down(&self) -> bool {
        self.to.since < self.from.since
    }

    /// The object cannot be expressed in the new version.
    pub fn refuse(&mut self, place: Node, message: impl Into<String>) {
        if !self.goes_down() && self.faults.len() < MOST_FINDINGS {
            self.faults.push((place, message.into()));
        }
    }

    /// The object converts, but the new version would not let it be created.
    pub fn invalid(&mut self, place: Node, message: impl Into<String>) {
        if !self.is_stored && !self.is_patch {
            self.refuse(place, message);
        }
    }

    /// The result differs from a pure conversion, or needs a change elsewhere to work.
    pub fn warn(&mut self, place: Node, message: impl Into<String>) {
        if self.warnings.len() < MOST_FINDINGS {
            self.warnings.push((place, message.into()));
        }
    }

    /// Moves a field, and refuses if its new place holds something else.
    pub fn relocate(&mut self, draft: &mut Draft, from: &str, to: &str) {
        if !draft.relocate(from, to) {
            self.refuse(
                draft.input.at(from),
                format!("this disagrees with {to}, which replaces it; keep one"),
            );
        }
    }
}
