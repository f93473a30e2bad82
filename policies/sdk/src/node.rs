use std::borrow::Cow;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::abi::{self, NOWHERE, action, form, kind, report};
use crate::host;

/// A place in the input, whether or not a value is there.
///
/// Reads always see the input as the policy received it; edits take effect when the policy returns.
#[derive(Clone, Copy, Debug)]
pub struct Node(pub(crate) u32);

/// Reading
impl Node {
    /// The member `key`. A missing one is still a place, which can be read further or set.
    pub fn get(self, key: &str) -> Node {
        Node(host::get(self.0, key))
    }

    /// Several [`get`](Self::get)s: `at("spec.template.metadata")`.
    pub fn at(self, dotted_keys: &str) -> Node {
        dotted_keys.split('.').fold(self, Node::get)
    }

    /// The items of a list, or the member values of a map. Anything else has none.
    pub fn children(self) -> Children {
        Children(if self.kind() >= kind::ARRAY { host::first(self.0) } else { NOWHERE })
    }

    /// Whether a value other than `null` is here.
    pub fn exists(self) -> bool {
        self.kind() > kind::NULL
    }

    pub fn is_true(self) -> bool {
        self.kind() == kind::TRUE
    }

    pub fn is_string(self) -> bool {
        self.kind() == kind::STRING
    }

    pub fn is_array(self) -> bool {
        self.kind() == kind::ARRAY
    }

    pub fn is_object(self) -> bool {
        self.kind() == kind::OBJECT
    }

    /// Whether this is the string `text`.
    pub fn is(self, text: &str) -> bool {
        self.is_string() && self.with_bytes(form::TEXT, |bytes| *bytes == *text.as_bytes())
    }

    pub fn string(self) -> Option<String> {
        self.is_string().then(|| self.read(form::TEXT))
    }

    pub fn bool(self) -> Option<bool> {
        matches!(self.kind(), kind::TRUE | kind::FALSE).then(|| self.is_true())
    }

    pub fn i64(self) -> Option<i64> {
        self.number()?.parse().ok()
    }

    pub fn f64(self) -> Option<f64> {
        self.number()?.parse().ok()
    }

    /// The key under which this node stands in its map; empty for a list item.
    pub fn key(self) -> String {
        self.read(form::KEY)
    }

    /// Where this node is in the object, as in `spec.containers[0].image`.
    pub fn path(self) -> String {
        self.read(form::PATH)
    }

    /// The JSON text of everything under this node; `null` if nothing is here.
    pub fn json(self) -> String {
        self.read(form::JSON)
    }

    /// A copy of everything under this node. Change it and [`set`](Self::set) it back, and the host
    /// works out the smallest patch.
    pub fn value(self) -> Value {
        serde_json::from_str(&self.json()).expect("the host passes valid JSON within the nesting limit")
    }

    /// A typed copy, such as a k8s-openapi struct. The error names the field that does not fit.
    pub fn parse<T: DeserializeOwned>(self) -> Result<T, String> {
        // Tracking the path is slow, so it is done only after an error.
        serde_json::from_str(&self.json()).or_else(|_| abi::from_value(&self.value()))
    }

    fn kind(self) -> u32 {
        self.0 & kind::MASK
    }

    fn number(self) -> Option<String> {
        (self.kind() == kind::NUMBER).then(|| self.read(form::TEXT))
    }

    fn read(self, form: u32) -> String {
        self.with_bytes(form, |bytes| String::from_utf8(bytes.into_owned()).unwrap_or_default())
    }

    fn with_bytes<T>(self, form: u32, use_bytes: impl FnOnce(Cow<'_, [u8]>) -> T) -> T {
        let mut short = [0; 128];
        let length = host::read_into(form, self.0, &mut short);
        if let Some(bytes) = short.get(..length) {
            return use_bytes(bytes.into());
        }
        let mut long = vec![0; length];
        host::read_into(form, self.0, &mut long);
        use_bytes(long.into())
    }
}

/// Answering. The host adds the policy's name, this place and its value to each message, so a
/// message need only say what is wrong and how to fix it.
impl Node {
    /// Gives a report a stable code, by which programs can tell it from the policy's others:
    /// `node.with_code("privileged").deny("remove it")`.
    ///
    /// A code is at most 63 ASCII letters, digits, `-`, `_` and `.`. Any other fails the evaluation.
    pub fn with_code(self, code: &str) -> Reporter<'_> {
        Reporter { node: self, code }
    }

    pub fn deny(self, message: &str) {
        self.with_code("").deny(message);
    }

    /// Denies the bytes `span` of this string, which then stand as the offending value.
    pub fn deny_part(self, span: Range<usize>, message: &str) {
        self.with_code("").deny_part(span, message);
    }

    pub fn warn(self, message: &str) {
        self.with_code("").warn(message);
    }

    pub fn warn_part(self, span: Range<usize>, message: &str) {
        self.with_code("").warn_part(span, message);
    }

    /// Gives the reason for the edits at or under this place. It is shown only if they change something.
    pub fn explain(self, reason: &str) {
        self.with_code("").explain(reason);
    }
}

/// A place and a code, from [`Node::with_code`]. Its methods are those of [`Node`].
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing is reported until `deny`, `warn` or `explain` is called"]
pub struct Reporter<'a> {
    node: Node,
    code: &'a str,
}

impl Reporter<'_> {
    pub fn deny(self, message: &str) {
        self.deny_part(0..0, message);
    }

    pub fn deny_part(self, span: Range<usize>, message: &str) {
        host::report(report::DENY, self.node.0, span, self.code, message);
    }

    pub fn warn(self, message: &str) {
        self.warn_part(0..0, message);
    }

    pub fn warn_part(self, span: Range<usize>, message: &str) {
        host::report(report::WARN, self.node.0, span, self.code, message);
    }

    pub fn explain(self, reason: &str) {
        host::report(report::EXPLAIN, self.node.0, 0..0, self.code, reason);
    }
}

/// Editing. Only the request's object can be edited, and only in the mutating phase.
impl Node {
    /// Puts `value` here, and makes any missing maps above it.
    pub fn set(self, value: impl Serialize) {
        host::edit(action::SET, self.0, &to_json(value));
    }

    pub fn remove(self) {
        host::edit(action::REMOVE, self.0, "");
    }

    /// Adds `value` to the end of this list, and makes the list if it is missing.
    pub fn push(self, value: impl Serialize) {
        host::edit(action::APPEND, self.0, &to_json(value));
    }

    /// Adds `value` before this list item.
    pub fn insert_before(self, value: impl Serialize) {
        host::edit(action::INSERT_BEFORE, self.0, &to_json(value));
    }

    /// Edits through a type. Only what `change` alters is written, so fields that `T` does not know stay.
    pub fn update<T: Serialize + DeserializeOwned>(self, change: impl FnOnce(&mut T)) -> Result<(), String> {
        let to_value = |typed: &T| serde_json::to_value(typed).map_err(|error| error.to_string());
        let mut typed: T = self.parse()?;
        let before = to_value(&typed)?;
        change(&mut typed);
        self.set(crate::merge::carry_over(self.value(), &before, to_value(&typed)?));
        Ok(())
    }
}

/// See [`Node::children`].
pub struct Children(u32);

impl Iterator for Children {
    type Item = Node;

    fn next(&mut self) -> Option<Node> {
        let current = (self.0 != NOWHERE).then_some(Node(self.0))?;
        self.0 = host::next(self.0);
        Some(current)
    }
}

fn to_json(value: impl Serialize) -> String {
    serde_json::to_string(&value).expect("an edit's value must be expressible as JSON")
}
