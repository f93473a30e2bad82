//! The parts of its inputs that an expression can reach.

use std::collections::BTreeMap;

use cel::common::ast::{EntryExpr, Expr, IdedExpr, LiteralValue, operators};
use wasmgate_json::Node;
use wasmgate_sdk::abi::{Path, Step};

use crate::Input;
use crate::environment::Variable;

/// A longer path counts as reading all that is under its start.
const MAX_PATH: usize = 32;

/// The members of the outermost one are the expression's inputs.
#[derive(Clone, Default)]
pub struct Reads {
    whole: bool,
    members: BTreeMap<String, Reads>,
}

impl Reads {
    pub(crate) fn of(expression: &IdedExpr, variables: &[Variable]) -> Self {
        let mut reads = Self::default();
        let mut pending = vec![expression];
        while let Some(expression) = pending.pop() {
            if let Some(path) = path_of(expression) {
                reads.descend(&path).whole = true;
            } else if let Some(path) = path_tested_for_presence(expression) {
                let is_cut = path.len() > MAX_PATH;
                reads.descend(&path).whole |= is_cut;
            } else {
                pending.extend(operands(expression));
            }
        }
        let used = reads.members.remove("variables").unwrap_or_default();
        for variable in variables.iter().filter(|variable| used.members.contains_key(&variable.name)) {
            reads.add(&variable.program.reads);
        }
        reads
    }

    pub fn input(&self, input: Input) -> Option<&Self> {
        self.members.get(input.name())
    }

    /// `None` if it may read any member.
    pub fn member_names(&self) -> Option<impl Iterator<Item = &str>> {
        (!self.whole).then(|| self.members.keys().map(String::as_str))
    }

    /// The innermost field that holds all that is read, apart from the object's kind.
    pub fn place(&self) -> Path {
        let (mut path, mut reads) = (Path::default(), self);
        loop {
            let is_about_kind = |key: &str| path.is_root() && ["kind", "apiVersion"].contains(&key);
            let mut members = reads.members.iter().filter(|(key, _)| !is_about_kind(key));
            let (Some((key, only)), None, false) = (members.next(), members.next(), reads.whole) else {
                return path;
            };
            path.0.push(Step::Key(key.clone()));
            reads = only;
        }
    }

    pub fn sees_the_same(&self, one: Option<Node<'_>>, other: Option<Node<'_>>) -> bool {
        match (one, other) {
            (Some(one), Some(other)) if !self.whole && one.is_object() && other.is_object() => {
                self.members.iter().all(|(key, reads)| reads.sees_the_same(one.get(key), other.get(key)))
            }
            (Some(one), Some(other)) => wasmgate_json::same(one, other),
            (one, other) => one.is_none() && other.is_none(),
        }
    }

    fn add(&mut self, other: &Self) {
        self.whole |= other.whole;
        for (key, reads) in &other.members {
            self.members.entry(key.clone()).or_default().add(reads);
        }
    }

    fn descend(&mut self, path: &[&str]) -> &mut Self {
        path.iter()
            .take(MAX_PATH)
            .fold(self, |reads, key| reads.members.entry((*key).to_owned()).or_default())
    }
}

/// A variable and the constant keys after it, as in `object.metadata.labels['app']`.
fn path_of(expression: &IdedExpr) -> Option<Vec<&str>> {
    match &expression.expr {
        Expr::Ident(name) => Some(vec![name.trim_start_matches('.')]),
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

pub(crate) fn binary_call(expression: &IdedExpr) -> Option<(&str, &IdedExpr, &IdedExpr)> {
    let Expr::Call(call) = &expression.expr else { return None };
    let (None, [left, right]) = (&call.target, &call.args[..]) else { return None };
    Some((&call.func_name, left, right))
}

pub(crate) fn string_literal(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

pub(crate) fn operands(expression: &IdedExpr) -> Vec<&IdedExpr> {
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
