//! The parts of a request that a CEL expression can reach, so that only those become CEL values.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cel::Value;
use cel::common::ast::{EntryExpr, Expr, IdedExpr, LiteralValue, operators};

use crate::abi::kind;
use crate::json::{self, Node};

/// The members of the outermost one are the expression's variables.
#[derive(Default)]
pub(super) struct Reads {
    whole: bool,
    members: BTreeMap<String, Reads>,
}

static WHOLE: Reads = Reads { whole: true, members: BTreeMap::new() };

impl Reads {
    pub fn of(expression: &IdedExpr) -> Self {
        let mut reads = Self::default();
        let mut pending = vec![expression];
        while let Some(expression) = pending.pop() {
            if let Some(path) = path_of(expression) {
                reads.descend(&path).whole = true;
            } else if let Some(path) = path_tested_for_presence(expression) {
                reads.descend(&path);
            } else {
                pending.extend(operands(expression));
            }
        }
        reads
    }

    pub fn variable(&self, name: &str) -> Option<&Self> {
        self.members.get(name)
    }

    pub fn value(&self, node: Node<'_>) -> Value {
        match node.kind() {
            kind::TRUE | kind::FALSE => Value::Bool(node.kind() == kind::TRUE),
            kind::NUMBER => {
                let digits = node.to_string();
                digits.parse().map_or_else(|_| Value::Float(digits.parse().unwrap_or(f64::NAN)), Value::Int)
            }
            kind::STRING => node.as_str().unwrap_or_default().into_owned().into(),
            kind::ARRAY => Value::List(Arc::new(node.children().map(|item| WHOLE.value(item)).collect())),
            kind::OBJECT => self.map(node, &[]),
            _ => Value::Null,
        }
    }

    pub fn map(&self, node: Node<'_>, skipped: &[&str]) -> Value {
        let is_kept = |key: &str| !skipped.contains(&key);
        let mut members = HashMap::new();
        if self.whole {
            let all = node.children().filter_map(|member| Some((member.key()?.into_owned(), member)));
            members
                .extend(all.filter(|(key, _)| is_kept(key)).map(|(key, member)| (key, WHOLE.value(member))));
        } else {
            let wanted = self.members.iter().filter(|(key, _)| is_kept(key));
            members
                .extend(wanted.filter_map(|(key, reads)| Some((key.clone(), reads.value(node.get(key)?)))));
        }
        members.into()
    }

    /// How much of the text under `node` becomes values.
    pub fn bytes_in(&self, node: Node<'_>) -> usize {
        if self.whole || !node.is_object() {
            return node.raw().len();
        }
        self.members.iter().filter_map(|(key, reads)| Some(reads.bytes_in(node.get(key)?))).sum()
    }

    pub fn sees_the_same(&self, one: Option<Node<'_>>, other: Option<Node<'_>>) -> bool {
        match (one, other) {
            (Some(one), Some(other)) if !self.whole && one.is_object() && other.is_object() => {
                self.members.iter().all(|(key, reads)| reads.sees_the_same(one.get(key), other.get(key)))
            }
            (Some(one), Some(other)) => json::same(one, other),
            (one, other) => one.is_none() && other.is_none(),
        }
    }

    fn descend(&mut self, path: &[&str]) -> &mut Self {
        path.iter().fold(self, |reads, key| reads.members.entry((*key).to_owned()).or_default())
    }
}

/// A variable and the constant keys after it, as in `object.metadata.labels['app']`.
fn path_of(expression: &IdedExpr) -> Option<Vec<&str>> {
    match &expression.expr {
        Expr::Ident(name) => Some(vec![name]),
        Expr::Select(select) if !select.test => path_to_member(&select.operand, &select.field),
        _ => match binary_call(expression)? {
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, map, key) => {
                path_to_member(map, string_literal(key)?)
            }
            _ => None,
        },
    }
}

/// `has(PATH)`, `type(PATH)`, `'key' in PATH` and `PATH == null` do not look inside a map that they find.
fn path_tested_for_presence(expression: &IdedExpr) -> Option<Vec<&str>> {
    if let Expr::Select(select) = &expression.expr {
        return path_to_member(&select.operand, &select.field);
    }
    if let Expr::Call(call) = &expression.expr
        && let ("type", [operand]) = (call.func_name.as_str(), &call.args[..])
    {
        return path_of(operand);
    }
    match binary_call(expression)? {
        (operators::IN, key, map) => path_to_member(map, string_literal(key)?),
        (operators::EQUALS | operators::NOT_EQUALS, left, right) => {
            path_of(left).filter(|_| right.expr == Expr::Literal(LiteralValue::Null))
        }
        _ => None,
    }
}

fn path_to_member<'a>(map: &'a IdedExpr, key: &'a str) -> Option<Vec<&'a str>> {
    path_of(map).map(|path| [path, vec![key]].concat())
}

fn binary_call(expression: &IdedExpr) -> Option<(&str, &IdedExpr, &IdedExpr)> {
    let Expr::Call(call) = &expression.expr else { return None };
    let (None, [left, right]) = (&call.target, &call.args[..]) else { return None };
    Some((&call.func_name, left, right))
}

fn string_literal(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

pub(super) fn operands(expression: &IdedExpr) -> Vec<&IdedExpr> {
    let entries = match &expression.expr {
        Expr::Call(call) => return call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::Comprehension(it) => {
            return vec![&it.iter_range, &it.accu_init, &it.loop_cond, &it.loop_step, &it.result];
        }
        Expr::List(list) => return list.elements.iter().collect(),
        Expr::Select(select) => return vec![&select.operand],
        Expr::Map(map) => &map.entries,
        Expr::Struct(fields) => &fields.entries,
        _ => return Vec::new(),
    };
    let parts = entries.iter().flat_map(|entry| match &entry.expr {
        EntryExpr::StructField(field) => vec![&field.value],
        EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
    });
    parts.collect()
}
