//! Literals of scalars, lists, maps and objects.

use cel::common::ast::{EntryExpr, IdedExpr, ListExpr, LiteralValue, MapExpr, StructExpr};

use super::{Compiled, Compiler};
use crate::Value;
use crate::host::NoHost;
use crate::program::Instruction;
use crate::spending::Spending;
use crate::types::Type;
use crate::value::{List, MapBuilder, Text};

/// A larger constant is computed in each evaluation, under the policy's limits.
const MAX_CONSTANT_BYTES: usize = 16 << 10;

impl<'a> Compiler<'a> {
    pub(super) fn literal(&mut self, literal: &LiteralValue) -> Type {
        let (value, found) = match literal {
            LiteralValue::Null => (Value::Null, Type::Null),
            LiteralValue::Boolean(value) => (Value::Bool(*value.inner()), Type::Bool),
            LiteralValue::Int(number) => (Value::Int(*number.inner()), Type::Int),
            LiteralValue::UInt(number) => (Value::Uint(*number.inner()), Type::Uint),
            LiteralValue::Double(number) => (Value::Double(*number.inner()), Type::Double),
            LiteralValue::String(text) => (Value::String(Text::Shared(text.inner().into())), Type::String),
            LiteralValue::Bytes(bytes) => (Value::Bytes(bytes.inner().into()), Type::Bytes),
        };
        self.emit(Instruction::Constant(value));
        found
    }

    /// Returns the type of the list, and that of each element.
    pub(super) fn list(&mut self, list: &'a ListExpr) -> Compiled<(Type, Vec<Type>)> {
        let (start, mut element, mut each) = (self.here(), Type::Unknown, Vec::new());
        let mut optional = vec![false; list.elements.len()];
        list.optional_indices.iter().for_each(|index| optional[*index] = true);
        for (item, is_optional) in list.elements.iter().zip(&optional) {
            let found = self.element(item, *is_optional)?;
            element = self.alike(&element, &found)?;
            each.push(found);
        }
        let constants = self.constants_from(start).filter(|_| list.optional_indices.is_empty());
        match constants.map(|items| List::build(items.into_iter().map(Ok), &Self::spending())) {
            Some(Ok(constant)) => self.fold(start, constant),
            _ => self.emit(Instruction::List(optional.into())),
        }
        Ok((Type::list(element), each))
    }

    pub(super) fn map(&mut self, map: &'a MapExpr) -> Compiled {
        let (start, mut key, mut value, mut entries) =
            (self.here(), Type::Unknown, Type::Unknown, Vec::new());
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
            let found = (self.expression(&entry.key)?, self.element(&entry.value, entry.optional)?);
            (key, value) = (self.alike(&key, &found.0)?, self.alike(&value, &found.1)?);
            entries.push(entry.optional);
        }
        let build = |parts: Vec<Value<'static>>| {
            let (mut map, spending) = (MapBuilder::new(None), Self::spending());
            parts
                .chunks(2)
                .try_for_each(|it| map.insert(it[0].clone(), it[1].clone(), &spending).map(drop))
                .ok()?;
            Some(map.build())
        };
        match self.constants_from(start).filter(|_| !entries.contains(&true)).and_then(build) {
            Some(constant) => self.fold(start, constant),
            None => self.emit(Instruction::Map { entries: entries.into(), type_name: None }),
        }
        Ok(Type::map(key, value))
    }

    pub(super) fn object(&mut self, literal: &'a StructExpr) -> Compiled {
        let name = literal.type_name.as_str();
        if !Type::is_literal_name(name) {
            return Err(format!("there is no type `{name}`; a literal is an Object or a JSONPatch").into());
        }
        let (own, mut entries) = (Type::named(name), Vec::new());
        for entry in &literal.entries {
            let EntryExpr::StructField(entry) = &entry.expr else { continue };
            let field = entry.field.as_str();
            let declared = own.field(field).ok_or_else(|| format!("{name} has no field `{field}`"))?;
            self.emit(Instruction::Constant(Value::String(Text::Shared(field.into()))));
            let found = self.element(&entry.value, entry.optional)?;
            self.checked(declared.join(&found), || {
                format!("{name}.{field} must be of type {declared}, not {found}")
            })?;
            entries.push(entry.optional);
        }
        self.emit(Instruction::Map { entries: entries.into(), type_name: Some(name.into()) });
        Ok(own)
    }

    /// The operands that the instructions from `start` leave, if each is a constant.
    pub(super) fn constants_from(&self, start: usize) -> Option<Vec<Value<'static>>> {
        let constant = |instruction: &Instruction| match instruction {
            Instruction::Constant(value) => Some(value.clone()),
            _ => None,
        };
        self.instructions[start..].iter().map(constant).collect()
    }

    pub(super) fn fold(&mut self, start: usize, constant: Value<'static>) {
        self.instructions.truncate(start);
        self.emit(Instruction::Constant(constant));
    }

    pub(super) fn spending() -> Spending<'static> {
        Spending::new(&NoHost, MAX_CONSTANT_BYTES)
    }

    fn element(&mut self, expression: &'a IdedExpr, is_optional: bool) -> Compiled {
        let found = self.expression(expression)?;
        if is_optional { self.value_of_optional(&found) } else { Ok(found) }
    }

    pub(super) fn value_of_optional(&self, optional: &Type) -> Compiled {
        let value = match optional {
            Type::Optional(value) => Some(Type::clone(value)),
            other => other.is_open().then_some(Type::Dyn),
        };
        self.checked(value, || format!("expected an optional, but the type is {optional}"))
    }

    fn alike(&self, earlier: &Type, found: &Type) -> Compiled {
        let joined = earlier.join(found).unwrap_or(Type::Dyn);
        self.checked((self.allows_mixed_literals || earlier.is_like(found)).then_some(joined), || {
            format!("a literal mixes the types {earlier} and {found}; wrap each in dyn()")
        })
    }
}
