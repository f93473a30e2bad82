//! Makes a CEL expression interruptible. The interpreter has no hook for that, so each loop is
//! rewritten to call a function on every turn.

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, operators};

/// True, or an error once the time is up. No expression's own text can name it.
pub(super) const IN_TIME: &str = "@in_time";

/// Returns how deeply the expression's loops are nested.
pub(super) fn add_checks(expression: &mut IdedExpr) -> usize {
    let Expr::Comprehension(it) = &mut expression.expr else {
        return operands_mut(expression).into_iter().map(add_checks).max().unwrap_or_default();
    };
    let depth = add_checks(&mut it.iter_range).max(1 + add_checks(&mut it.loop_step));
    // `map` and `filter` take linear time only while the interpreter recognises their loop's shape.
    let checked = match (&it.loop_cond.expr, &mut it.loop_step.expr) {
        (Expr::Literal(_), Expr::Call(step)) => match (step.func_name.as_str(), &mut step.args[..]) {
            (operators::CONDITIONAL, [guard, ..]) => Some(guard),
            (operators::ADD, [_, IdedExpr { expr: Expr::List(list), .. }]) => list.elements.first_mut(),
            _ => None,
        },
        _ => None,
    };
    let checked = checked.unwrap_or(&mut it.loop_cond);
    let call = |name: &str, args| IdedExpr {
        id: 0,
        expr: Expr::Call(CallExpr { func_name: name.to_owned(), target: None, args }),
    };
    let check = || call(IN_TIME, Vec::new());
    *checked = call(operators::CONDITIONAL, vec![check(), std::mem::take(checked), check()]);
    depth
}

fn operands_mut(expression: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    let entries = match &mut expression.expr {
        Expr::Call(call) => return call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::List(list) => return list.elements.iter_mut().collect(),
        Expr::Select(select) => return vec![&mut select.operand],
        Expr::Map(map) => &mut map.entries,
        Expr::Struct(fields) => &mut fields.entries,
        _ => return Vec::new(),
    };
    let parts = entries.iter_mut().flat_map(|entry| match &mut entry.expr {
        EntryExpr::StructField(field) => vec![&mut field.value],
        EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
    });
    parts.collect()
}
