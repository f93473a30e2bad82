//! The findings in a string, with their codes and messages.

use std::ops::Range;

use crate::name;
use crate::scope::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Token,
    Hole,
    Empty,
    /// A placeholder without template syntax, such as `POD_CIDR`.
    BareWord,
    /// A word in capitals as the subnet of `host-local`, which accepts only a CIDR.
    StandIn,
}

/// Why a finding is only a warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Application,
    Entrypoint,
    Installer,
    Operator,
    Identifier,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub span: Range<usize>,
    /// The key, variable or flag that holds it.
    pub key: String,
    pub flaw: Flaw,
    pub doubt: Option<Doubt>,
    /// Whether the value has the shape of a CIDR, whatever its key is.
    pub shaped: bool,
    pub in_command_line: bool,
    /// Whether the place takes an IP address and not a CIDR.
    pub is_address: bool,
}

/// The findings in one string.
#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    /// Bounds memory on a string that is nothing but tokens.
    const MOST: usize = 1000;

    pub fn add(&mut self, span: Range<usize>, key: &str, flaw: Flaw) -> Option<&mut Finding> {
        if self.0.len() >= Self::MOST {
            return None;
        }
        let key = name::tail(name::base(key), 48).chars().filter(|c| !c.is_control()).collect();
        self.0.push(Finding {
            span,
            key,
            flaw,
            doubt: None,
            shaped: false,
            in_command_line: false,
            is_address: false,
        });
        self.0.last_mut()
    }

    /// Adds the findings of a substring that starts at `offset`.
    pub fn absorb(&mut self, part: Findings, offset: usize) {
        let room = Self::MOST - self.0.len();
        for mut finding in part.0.into_iter().take(room) {
            finding.span = finding.span.start + offset..finding.span.end + offset;
            self.0.push(finding);
        }
    }
}

impl Finding {
    pub fn is_certain(&self) -> bool {
        self.doubt.is_none() && self.flaw != Flaw::BareWord
    }

    /// Users' exceptions and tests name these codes, so they never change.
    pub fn code(&self) -> &'static str {
        match self.flaw {
            Flaw::Token if self.is_address => "unexpanded-address",
            Flaw::Token | Flaw::StandIn => "unexpanded-placeholder",
            Flaw::Hole => "incomplete-cidr",
            Flaw::Empty => "empty-cidr",
            Flaw::BareWord => "possible-placeholder",
        }
    }

    pub fn message(&self, scope: Scope) -> String {
        let wanted = if self.is_address { "address" } else { "CIDR" };
        let problem = match self.flaw {
            Flaw::Token | Flaw::StandIn => " holds an unexpanded placeholder; ",
            Flaw::Hole if self.is_address => " holds an address with a part missing; ",
            Flaw::Hole => " holds a CIDR with a part missing; ",
            Flaw::Empty => " is empty, which IPAM refuses; ",
            Flaw::BareWord => " seems to hold a placeholder; ",
        };
        let proviso = match self.doubt {
            Some(Doubt::Application) => ", unless the program that reads this expands it",
            Some(Doubt::Entrypoint) => ", unless a shell or the entrypoint expands it",
            Some(Doubt::Installer) => ", unless the CNI installer replaces it",
            Some(Doubt::Operator) => ", unless the variable is in the container's env",
            Some(Doubt::Identifier) => ", ID or name",
            None if scope.from_stored_template => " in the template that this was made from",
            None if self.flaw == Flaw::BareWord || scope.is_node_file => "",
            None => ", or annotate with wasmgate.dev/allow-cidr-placeholders: \"true\"",
        };
        let write = if self.doubt == Some(Doubt::Identifier) {
            "write the subnet's real "
        } else {
            "write the real "
        };
        [if self.key.is_empty() { "this" } else { &self.key }, problem, write, wanted, proviso].concat()
    }
}
