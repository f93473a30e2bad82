//! The functions, in tables of signatures. A signature that starts with a dot is a method's, and its
//! first parameter is the receiver.

mod conversions;
mod format;
mod kyverno;
mod lists;
mod named_formats;
mod network;
mod operators;
mod optionals;
mod quantities;
mod strings;
mod time;
mod urls;
mod versions;

use std::fmt::Display;
use std::sync::LazyLock;

pub(crate) use conversions::to_text;
pub(crate) use format::check_format;
pub(crate) use lists::sorted_by_keys;
pub use named_formats::NamedFormat;
pub use time::Timestamp;
pub use urls::Url;

use crate::error::Result;
use crate::spending::Spending;
use crate::types::Type;
use crate::value::{List, Opaque};
use crate::{Dialect, Error, Value};

type Run = for<'c, 'a> fn(Call<'c, 'a>) -> Result<Value<'a>>;
/// Signatures that share their code are joined by `|`.
type Table = &'static [(&'static str, Run)];

const KUBERNETES: [Table; 12] = [
    operators::FUNCTIONS,
    conversions::FUNCTIONS,
    strings::FUNCTIONS,
    format::FUNCTIONS,
    lists::FUNCTIONS,
    optionals::FUNCTIONS,
    time::FUNCTIONS,
    quantities::FUNCTIONS,
    versions::FUNCTIONS,
    network::FUNCTIONS,
    urls::FUNCTIONS,
    named_formats::FUNCTIONS,
];

/// What may stand before a dot as part of a function's name. The last ones are there to be refused by name.
const NAMESPACES: &str = "base64 cel format ip jsonpatch lists math optional resource sets strings time \
                          generator globalContext http image json regex x509 yaml";

pub(crate) struct Function {
    pub name: &'static str,
    pub is_method: bool,
    pub parameters: Vec<Type>,
    pub result: Type,
    run: Run,
}

/// The arguments have the outermost types of the signature.
#[derive(Clone, Copy)]
pub(crate) struct Call<'c, 'a> {
    pub args: &'c [Value<'a>],
    pub spending: &'c Spending<'a>,
}

pub(crate) fn overloads(name: &str, dialect: Dialect) -> impl Iterator<Item = &'static Function> {
    static COMMON: LazyLock<Vec<Function>> = LazyLock::new(|| functions(&KUBERNETES));
    static KYVERNO: LazyLock<Vec<Function>> = LazyLock::new(|| functions(&[kyverno::FUNCTIONS]));
    let further = if dialect == Dialect::Kyverno { &KYVERNO[..] } else { &[] };
    COMMON.iter().chain(further).filter(move |function| function.name == name)
}

pub(crate) fn is_namespace(name: &str) -> bool {
    NAMESPACES.split(' ').any(|namespace| namespace == name)
}

pub(crate) fn dispatch<'a>(overloads: &[&Function], call: Call<'_, 'a>) -> Result<Value<'a>> {
    let takes =
        |function: &&&Function| function.parameters.iter().zip(call.args).all(|(it, arg)| it.admits(arg));
    let Some(function) = overloads.iter().find(takes) else {
        let types: Vec<_> = call.args.iter().map(Value::type_name).collect();
        return Err(no_overload(overloads[0].name, overloads[0].is_method, &types).into());
    };
    call.spending.read(call.args.iter().map(Value::scalar_bytes).sum())?;
    let result = (function.run)(call)?;
    if matches!(result, Value::Opaque(_)) {
        call.spending.allocate(size_of::<Opaque>() + 2 * call.args.first().map_or(0, Value::scalar_bytes))?;
    }
    Ok(result)
}

pub(crate) fn no_overload(name: &str, is_method: bool, types: &[impl Display]) -> String {
    let types: Vec<_> = types.iter().map(ToString::to_string).collect();
    let operator = name.trim_matches(['_', '@']);
    let call = match &types[..] {
        [receiver, rest @ ..] if is_method => format!("{receiver}.{name}({})", rest.join(", ")),
        [left, right] if operator != name => format!("{left} {operator} {right}"),
        _ => format!("{operator}({})", types.join(", ")),
    };
    format!("no such overload: {call}")
}

fn functions(tables: &[Table]) -> Vec<Function> {
    let entries = tables.iter().copied().flatten();
    entries.flat_map(|(signatures, run)| signatures.split(" | ").map(|it| Function::new(it, *run))).collect()
}

impl Function {
    fn new(signature: &'static str, run: Run) -> Self {
        let (name, rest) = signature.split_once('(').expect("a signature has parameters");
        let (parameters, result) = rest.split_once(") ").expect("a signature has a result");
        Self {
            name: name.trim_start_matches('.'),
            is_method: name.starts_with('.'),
            parameters: parameters.split(", ").filter(|it| !it.is_empty()).map(Type::parse).collect(),
            result: Type::parse(result),
            run,
        }
    }

    /// Whether its result depends on its arguments alone.
    pub fn is_pure(&self) -> bool {
        self.name != "time.now" && !self.name.starts_with("resource.")
    }
}

impl<'c, 'a> Call<'c, 'a> {
    fn str(self, position: usize) -> &'c str {
        self.args[position].as_str().unwrap_or_default()
    }

    /// `None` if the overload has no such parameter.
    fn optional_int(self, position: usize) -> Option<i64> {
        if let Some(Value::Int(number)) = self.args.get(position) { Some(*number) } else { None }
    }

    fn int(self, position: usize) -> i64 {
        self.optional_int(position).unwrap_or_default()
    }

    fn list(self, position: usize) -> Result<&'c List<'a>> {
        if let Value::List(list) = &self.args[position] { Ok(list) } else { Err(self.wrong_type(position)) }
    }

    fn items(self, position: usize) -> Result<Vec<Value<'a>>> {
        let list = self.list(position)?;
        self.spending.allocate(list.len() * size_of::<Value<'_>>())?;
        list.items(self.spending).collect()
    }

    fn opaque(self, position: usize) -> Option<&'c Opaque> {
        if let Value::Opaque(opaque) = &self.args[position] { Some(opaque) } else { None }
    }

    fn wrong_type(self, position: usize) -> Error {
        format!("no such overload for an argument of type {}", self.args[position].type_name()).into()
    }

    fn text(self, text: impl AsRef<str>) -> Result<Value<'a>> {
        Value::text(text, self.spending)
    }

    fn bytes(self, parts: &[&[u8]]) -> Result<Value<'a>> {
        self.spending.allocate(parts.iter().map(|part| part.len()).sum())?;
        Ok(Value::Bytes(parts.concat().into()))
    }

    fn new_list(self, items: impl IntoIterator<Item = Result<Value<'a>>>) -> Result<Value<'a>> {
        List::build(items, self.spending)
    }

    fn optional(self, value: Option<Value<'a>>) -> Result<Value<'a>> {
        Value::optional(value, self.spending)
    }
}

fn size<'a>(count: usize) -> Result<Value<'a>> {
    Ok(Value::Int(count as i64))
}
