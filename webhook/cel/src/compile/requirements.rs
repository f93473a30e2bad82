//! Most matchConditions compare a field with a constant. Finding those at load lets a request that differs there
//! pass over the policy without an evaluation.

use cel::common::ast::{Expr, IdedExpr, operators};

use super::Compiler;
use crate::program::{Instruction, Requirement};
use crate::reads::{binary_call, string_literal};
use crate::{Environment, Value};

/// One for each `FIELD == 'text'` and `FIELD in ['text', ...]` that `&&` joins to the rest.
pub(super) fn of(environment: &Environment, expression: &IdedExpr) -> Vec<Requirement> {
    let (mut requirements, mut pending) = (Vec::new(), vec![expression]);
    while let Some(expression) = pending.pop() {
        let Some((operator, left, right)) = binary_call(expression) else { continue };
        let constants = match (operator, &right.expr) {
            (operators::LOGICAL_AND, _) => {
                pending.extend([left, right]);
                continue;
            }
            (operators::EQUALS, _) => std::slice::from_ref(right),
            (operators::IN, Expr::List(list)) if list.optional_indices.is_empty() => &list.elements,
            _ => continue,
        };
        let texts: Option<Vec<_>> = constants.iter().map(|it| string_literal(it).map(Box::from)).collect();
        requirements.extend(texts.and_then(|texts| on_field(environment, left, texts)));
    }
    requirements
}

fn on_field(environment: &Environment, field: &IdedExpr, texts: Vec<Box<str>>) -> Option<Requirement> {
    let mut compiler = Compiler::new(environment);
    compiler.expression(field).ok()?;
    let (&Instruction::Input(input), mut rest) = compiler.instructions.split_first()? else { return None };
    let mut keys = Vec::new();
    while !rest.is_empty() {
        let (key, after): (&str, _) = match rest {
            [Instruction::Select { field, is_optional: false }, after @ ..] => (field, after),
            [
                Instruction::Constant(Value::String(key)),
                Instruction::Index { is_optional: false },
                after @ ..,
            ] => (key, after),
            _ => return None,
        };
        keys.push(key.into());
        rest = after;
    }
    Some(Requirement { input, keys, texts })
}
