//! Operators and functions.

use cel::common::ast::{CallExpr, Expr, IdedExpr, operators};

use super::{Compiled, Compiler};
use crate::library::{self, Call, Function};
use crate::program::Instruction;
use crate::re2::Regex;
use crate::reads::{operands, string_literal};
use crate::types::{Bindings, Type};
use crate::value::Opaque;
use crate::{Dialect, Error, ResourceName, Value};

/// The API server refuses an expression in which one of these fails on a literal.
const CONVERSIONS: [&str; 9] =
    ["bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "uint"];

impl<'a> Compiler<'a> {
    pub(super) fn call(&mut self, call: &'a CallExpr) -> Compiled {
        match (call.func_name.as_str(), call.target.as_deref(), &call.args[..]) {
            (operators::LOGICAL_AND, None, [left, right]) => self.logical(false, left, right),
            (operators::LOGICAL_OR, None, [left, right]) => self.logical(true, left, right),
            (operators::CONDITIONAL, None, [condition, then, otherwise]) => {
                self.conditional(condition, then, otherwise)
            }
            (name @ (operators::INDEX | operators::OPT_INDEX), None, [operand, key]) => {
                self.index(operand, key, name == operators::OPT_INDEX)
            }
            (operators::OPT_SELECT, None, [operand, field]) => {
                self.field(operand, string_literal(field).unwrap_or_default(), true)
            }
            (name @ ("or" | "orValue"), Some(operand), [alternative]) => {
                self.alternative(name, operand, alternative)
            }
            (name, None, arguments) => self.function(name.trim_start_matches('.'), None, arguments),
            (name, Some(target), arguments) => match self.global_name(target) {
                Some(namespace) if library::is_namespace(&namespace) => {
                    self.function(&format!("{namespace}.{name}"), None, arguments)
                }
                _ => self
                    .library_macro(name, target, arguments)
                    .unwrap_or_else(|| self.function(name, Some(target), arguments)),
            },
        }
    }

    /// Calls a function on the operands that the instructions from `start` leave.
    pub(super) fn apply(&mut self, name: &str, is_method: bool, types: &[Type], start: usize) -> Compiled {
        let mut overloads = self.overloads(name)?;
        overloads.retain(|it| it.is_method == is_method && it.parameters.len() == types.len());
        let fault = || library::no_overload(name, is_method, types);
        // A declared object is a map at run time, so `size(request)` can be evaluated.
        let is_a_map =
            |given: &Type| self.environment.dialect == Dialect::Lenient && matches!(given, Type::Named(_));
        let may_take = |function: &&Function| {
            function.parameters.iter().zip(types).all(|(it, given)| it.may_admit(given) || is_a_map(given))
        };
        if !overloads.iter().any(may_take) {
            return Err(fault().into());
        }
        let results: Vec<_> =
            overloads.iter().map(|it| result_of(&it.parameters, &it.result, types)).collect();
        let mut fitting = results.iter().flatten();
        let result =
            fitting.next().map(|first| if fitting.all(|it| it == first) { first.clone() } else { Type::Dyn });
        if self.is_typed() {
            overloads = overloads
                .into_iter()
                .zip(&results)
                .filter_map(|(it, fits)| fits.as_ref().and(Some(it)))
                .collect();
        }
        let result = self.checked(result, fault)?;
        let constants = self.constants_from(start).filter(|_| overloads.iter().all(|it| it.is_pure()));
        match constants
            .map(|args| library::dispatch(&overloads, Call { args: &args, spending: &Self::spending() }))
        {
            Some(Ok(constant)) => self.fold(start, constant),
            _ => self.emit(Instruction::Call { overloads: overloads.into(), operands: types.len() }),
        }
        Ok(result)
    }

    fn function(&mut self, name: &str, target: Option<&'a IdedExpr>, arguments: &'a [IdedExpr]) -> Compiled {
        if let ("cel.bind", Dialect::Kyverno, [variable, value, body]) =
            (name, self.environment.dialect, arguments)
        {
            return self.bind(variable, value, body);
        }
        let (start, outer) = (self.here(), self.allows_mixed_literals);
        self.allows_mixed_literals |= name == "format";
        let mut types = Vec::new();
        for argument in target.into_iter().chain(arguments) {
            let argument_start = self.here();
            types.push(match (name, target.and_then(string_literal), &argument.expr) {
                ("format", Some(template), Expr::List(list)) => {
                    let (found, elements) = self.list(list)?;
                    library::check_format(template, &elements)
                        .map_err(|error| format!("format(): {error}"))?;
                    found
                }
                _ => self.expression(argument)?,
            });
            if types.len() == 2 && ["matches", "find", "findAll"].contains(&name) && is_literal(argument) {
                self.compile_pattern(argument_start)?;
            }
        }
        self.allows_mixed_literals = outer;
        let is_in_nothing = name == operators::IN
            && matches!(&arguments[1].expr, Expr::List(list) if list.elements.is_empty());
        if is_in_nothing {
            // The API server does not evaluate the left side then.
            self.fold(start, false.into());
            return Ok(Type::Bool);
        }
        let constants = self
            .constants_from(start)
            .filter(|_| CONVERSIONS.contains(&name) && arguments.iter().all(is_literal));
        let result = self.apply(name, target.is_some(), &types, start)?;
        if let (Some(args), Some(Instruction::Call { overloads, .. })) = (constants, self.instructions.last())
            && let Err(error @ Error::Expression(_)) =
                library::dispatch(overloads, Call { args: &args, spending: &Self::spending() })
        {
            return Err(format!("{name}(): {error}").into());
        }
        if name.starts_with("resource.") {
            self.note_resource(name, arguments)?;
        }
        Ok(result)
    }

    fn overloads(&self, name: &str) -> Compiled<Vec<&'static Function>> {
        let overloads: Vec<_> = library::overloads(name, self.environment.dialect).collect();
        if !overloads.is_empty() {
            return Ok(overloads);
        }
        let is_kyvernos = name == "cel.bind" || library::overloads(name, Dialect::Kyverno).next().is_some();
        Err(if is_kyvernos {
            format!("`{name}` is a function of Kyverno, which the API server does not have").into()
        } else {
            format!("wasmgate has no CEL function `{name}`").into()
        })
    }

    fn is_typed(&self) -> bool {
        self.environment.dialect == Dialect::Kubernetes
    }

    fn compile_pattern(&mut self, start: usize) -> Compiled<()> {
        let Some([Value::String(pattern)]) =
            self.constants_from(start).and_then(|it| <[_; 1]>::try_from(it).ok())
        else {
            return Ok(());
        };
        match Regex::new(&pattern) {
            Ok(regex) => self.fold(start, Opaque::Regex(regex).into()),
            Err(error) => return Err(format!("the regular expression `{}`: {error}", &*pattern).into()),
        }
        Ok(())
    }

    /// The kind must be watched before the first request, so its name must be known at load.
    fn note_resource(&mut self, function: &str, arguments: &[IdedExpr]) -> Compiled<()> {
        let (api_version, resource) =
            string_literal(&arguments[0]).zip(string_literal(&arguments[1])).ok_or_else(|| {
                format!("the apiVersion and the resource in {function}() must be string literals")
            })?;
        let key = match arguments {
            [_, _, _, key, _] => Some(
                string_literal(key)
                    .ok_or_else(|| format!("the key in {function}() must be a string literal"))?,
            ),
            _ => None,
        };
        let (api_version, resource) = (api_version.to_owned(), resource.to_owned());
        self.resources.push(ResourceName { api_version, resource, key: key.map(str::to_owned) });
        Ok(())
    }

    fn logical(&mut self, deciding: bool, left: &'a IdedExpr, right: &'a IdedExpr) -> Compiled {
        self.condition(left)?;
        let jump = self.reserve();
        self.condition(right)?;
        self.emit(Instruction::Logical(deciding));
        self.instructions[jump] = Instruction::JumpIf(deciding, self.here());
        Ok(Type::Bool)
    }

    fn conditional(
        &mut self,
        condition: &'a IdedExpr,
        then: &'a IdedExpr,
        otherwise: &'a IdedExpr,
    ) -> Compiled {
        self.condition(condition)?;
        let branch = self.reserve();
        let then = self.expression(then)?;
        let jump = self.reserve();
        let otherwise = self.expression(otherwise)?;
        self.instructions[branch] = Instruction::Branch { otherwise: jump + 1, end: self.here() };
        self.instructions[jump] = Instruction::Jump(self.here());
        self.checked(then.join(&otherwise), || {
            format!("the two sides of `? :` have the types {then} and {otherwise}")
        })
    }

    fn index(&mut self, operand: &'a IdedExpr, key: &'a IdedExpr, is_optional: bool) -> Compiled {
        if let Some(name) =
            string_literal(key).filter(|_| self.global_name(operand).as_deref() == Some("variables"))
        {
            return self.field(operand, name, is_optional);
        }
        let (operand, key_type) = (self.expression(operand)?, self.expression(key)?);
        match string_literal(key) {
            // An error can then name the key.
            Some(field) => {
                self.instructions.pop();
                self.emit(Instruction::Select { field: field.into(), is_optional });
            }
            None => self.emit(Instruction::Index { is_optional }),
        }
        let (container, is_optional) = match &operand {
            Type::Optional(value) => (&**value, true),
            other => (other, is_optional),
        };
        let element = match container {
            Type::List(element) => key_type.join(&Type::Int).map(|_| Type::clone(element)),
            Type::Map(entry) => key_type.join(&entry.0).map(|_| entry.1.clone()),
            other => other.is_open().then_some(Type::Dyn),
        };
        let element = self.checked(element, || format!("type {operand} has no index of type {key_type}"))?;
        Ok(if is_optional { Type::optional(element) } else { element })
    }

    fn alternative(&mut self, name: &str, operand: &'a IdedExpr, alternative: &'a IdedExpr) -> Compiled {
        let operand = self.expression(operand)?;
        let jump = self.reserve();
        let types = [operand, self.expression(alternative)?];
        let unwraps = name == "orValue";
        let absorbs_errors = unwraps && self.environment.dialect == Dialect::Kyverno;
        self.instructions[jump] = Instruction::Alternative { unwraps, absorbs_errors, end: self.here() };
        let optional = Type::optional(Type::Parameter(0));
        let result = if unwraps { Type::Parameter(0) } else { optional.clone() };
        self.checked(result_of(&[optional, result.clone()], &result, &types), || {
            library::no_overload(name, true, &types)
        })
    }
}

/// Whether the API server computes it at load.
fn is_literal(expression: &IdedExpr) -> bool {
    let is_computed = match &expression.expr {
        Expr::Call(call) => CONVERSIONS.contains(&call.func_name.as_str()),
        other => matches!(other, Expr::Literal(_) | Expr::List(_) | Expr::Map(_)),
    };
    is_computed && operands(expression).into_iter().all(is_literal)
}

fn result_of(parameters: &[Type], result: &Type, arguments: &[Type]) -> Option<Type> {
    let mut bindings = Bindings::default();
    let fits =
        parameters.iter().zip(arguments).all(|(parameter, argument)| bindings.fit(parameter, argument));
    fits.then(|| bindings.substitute(result))
}
