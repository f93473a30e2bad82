//! A compiled expression: instructions for a stack machine, which needs no recursion and can pause anywhere.

use wasmgate_json::Node;
use wasmgate_sdk::abi::kind;

use crate::library::Function;
use crate::types::Type;
use crate::{Input, Reads, ResourceName, Value};

pub struct Program {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) result: Type,
    pub(crate) reads: Reads,
    pub(crate) resources: Vec<ResourceName>,
    pub(crate) requirements: Vec<Requirement>,
}

/// The program is false if this field of an input is a string, and none of these.
pub(crate) struct Requirement {
    pub input: Input,
    pub keys: Vec<Box<str>>,
    pub texts: Vec<Box<str>>,
}

/// An error is an operand like any other, so that `||` can absorb it. A jump names an instruction by its index.
pub(crate) enum Instruction {
    Constant(Value<'static>),
    Input(Input),
    Variable(usize),
    /// A variable of a macro, by its position among those in scope.
    Local(usize),
    /// Makes the operand a local.
    Bind,
    Unbind,
    Select {
        field: Box<str>,
        is_optional: bool,
    },
    Has(Box<str>),
    Index {
        is_optional: bool,
    },
    /// The first of the overloads that takes the operands.
    Call {
        overloads: Box<[&'static Function]>,
        operands: usize,
    },
    /// Each element or entry says whether it is optional.
    List(Box<[bool]>),
    Map {
        entries: Box<[bool]>,
        type_name: Option<Box<str>>,
    },
    Jump(usize),
    /// Jumps if the operand is this value, and leaves the operand.
    JumpIf(bool, usize),
    /// Joins the two sides of `||` or `&&`. The value is the one that decides.
    Logical(bool),
    /// Takes a condition. An error becomes the result.
    Branch {
        otherwise: usize,
        end: usize,
    },
    /// The first half of `or` and `orValue`. It jumps unless the alternative is needed.
    Alternative {
        unwraps: bool,
        absorbs_errors: bool,
        end: usize,
    },
    /// Makes an optional's value a local, or jumps if it has none.
    BindOptional {
        end: usize,
    },
    StartLoop {
        kind: LoopKind,
        has_two_variables: bool,
        end: usize,
    },
    /// Binds the next element, or ends the loop with its result.
    Next {
        end: usize,
    },
    /// Takes a condition, and goes on with the next element unless it holds.
    Filter {
        next: usize,
    },
    /// Takes the value of the loop's body.
    Collect {
        next: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    List,
    Map,
    MapEntries,
    SortBy,
}

impl Program {
    /// What it can reach of the inputs, also through variables.
    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    /// Whether one field shows that it is false. If not, it may be false all the same.
    pub fn is_plainly_false<'a>(&self, node_of: impl Fn(Input) -> Option<Node<'a>>) -> bool {
        self.requirements.iter().any(|Requirement { input, keys, texts }| {
            let field =
                node_of(*input).and_then(|root| keys.iter().try_fold(root, |node, key| node.member(key)));
            let text = field.filter(|field| field.kind() == kind::STRING).and_then(Node::text);
            text.is_some_and(|text| texts.iter().all(|wanted| *wanted.as_bytes() != *text))
        })
    }

    pub fn resources(&self) -> &[ResourceName] {
        &self.resources
    }
}
