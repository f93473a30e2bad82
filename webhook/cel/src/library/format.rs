//! `'%s has %d'.format([...])`, as in version 2 of CEL's string library.

use super::strings::quote;
use super::{Call, Table, to_text};
use crate::Value;
use crate::error::Result;
use crate::spending::Spending;
use crate::types::Type;

pub(super) const FUNCTIONS: Table = &[(".format(string, list<dyn>) string", format)];

const MAX_PRECISION: usize = 100;

enum Part<'a> {
    Text(&'a str),
    Clause { verb: char, precision: usize },
}

/// The API server does this at load where the template and the list are literals.
pub(crate) fn check_format(template: &str, arguments: &[Type]) -> Result<()> {
    let mut arguments = arguments.iter();
    for part in parts(template) {
        let Part::Clause { verb, .. } = part? else { continue };
        let argument = arguments.next().ok_or("it has more clauses than values")?;
        let fits = match argument {
            Type::Optional(_) | Type::Named(_) => false,
            Type::Dyn | Type::Unknown => true,
            Type::Int | Type::Uint => "sdboxX".contains(verb),
            Type::Double => "sfe".contains(verb),
            Type::String => "sfexX".contains(verb),
            Type::Bytes => "sxX".contains(verb),
            Type::Bool => "sb".contains(verb),
            _ => verb == 's',
        };
        if !fits {
            return Err(format!("%{verb} cannot format a value of type {argument}").into());
        }
    }
    arguments.next().map_or(Ok(()), |_| Err("it has more values than clauses".into()))
}

fn parts(mut rest: &str) -> impl Iterator<Item = Result<Part<'_>>> {
    std::iter::from_fn(move || {
        let Some(clause) = rest.strip_prefix('%') else {
            let text;
            (text, rest) = rest.split_at(rest.find('%').unwrap_or(rest.len()));
            return (!text.is_empty()).then_some(Ok(Part::Text(text)));
        };
        let (precision, verb) = match clause.strip_prefix('.') {
            Some(after) => {
                let (digits, verb) =
                    after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len()));
                (digits.parse().ok().filter(|precision| *precision <= MAX_PRECISION), verb)
            }
            None => (Some(6), clause),
        };
        rest = verb.get(1..).unwrap_or_default();
        Some(match (verb.chars().next(), precision) {
            _ if clause.starts_with('%') => Ok(Part::Text("%")),
            (Some(verb), Some(precision)) if "sdfebxXo".contains(verb) => {
                Ok(Part::Clause { verb, precision })
            }
            _ => Err("a `%` starts no clause".into()),
        })
    })
}

fn format<'a>(call: Call<'_, 'a>) -> Result<Value<'a>> {
    let (mut text, mut arguments) = (String::new(), call.list(1)?.items(call.spending));
    for part in parts(call.str(0)) {
        match part? {
            Part::Text(literal) => text.push_str(literal),
            Part::Clause { verb, precision } => {
                let argument = arguments.next().ok_or("format() has too few values")??;
                let written = clause(verb, precision, &argument, call.spending)?;
                call.spending.allocate(written.len())?;
                text.push_str(&written);
            }
        }
    }
    call.text(text)
}

fn clause(verb: char, precision: usize, value: &Value<'_>, spending: &Spending<'_>) -> Result<String> {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let integer = |is_negative: bool, size: u64| {
        let digits = match verb {
            'b' => format!("{size:b}"),
            'o' => format!("{size:o}"),
            'd' => size.to_string(),
            _ => format!("{size:x}"),
        };
        format!("{}{digits}", if is_negative { "-" } else { "" })
    };
    let written = match (verb, value) {
        ('s', Value::List(_) | Value::Map(_)) => member(value, spending)?,
        ('s', _) if !matches!(value, Value::Opaque(_)) => to_text(value)?.into_owned(),
        ('f' | 'e', Value::Double(number)) => decimal(*number, verb == 'e', precision),
        ('f' | 'e', Value::String(text)) if ["NaN", "Infinity", "-Infinity"].contains(&&**text) => {
            decimal(text.parse().unwrap_or(f64::NAN), false, precision)
        }
        ('b', Value::Bool(value)) => u8::from(*value).to_string(),
        ('x' | 'X', Value::String(text)) => hex(text.as_bytes()),
        ('x' | 'X', Value::Bytes(bytes)) => hex(bytes),
        ('d' | 'b' | 'o' | 'x' | 'X', Value::Int(number)) => integer(*number < 0, number.unsigned_abs()),
        ('d' | 'b' | 'o' | 'x' | 'X', Value::Uint(number)) => integer(false, *number),
        _ => return Err(format!("%{verb} cannot format a value of type {}", value.type_name()).into()),
    };
    Ok(if verb == 'X' { written.to_ascii_uppercase() } else { written })
}

/// The API server writes numbers for the locale en_US.
fn decimal(number: f64, is_scientific: bool, precision: usize) -> String {
    let sign = if number < 0.0 { "-" } else { "" };
    if !number.is_finite() {
        return format!("{sign}{}", if number.is_nan() { "NaN" } else { "∞" });
    }
    if is_scientific {
        const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
        let written = format!("{number:.6e}");
        let (digits, power) = written.split_once('e').unwrap_or_default();
        let raised = format!("{:0>2}", power.trim_start_matches('-'));
        let raised: String = raised.bytes().map(|digit| SUPERSCRIPTS[usize::from(digit - b'0')]).collect();
        return format!(
            "{digits}\u{202f}×\u{202f}10{}{raised}",
            if power.starts_with('-') { "⁻" } else { "" }
        );
    }
    let mut digits = format!("{:.precision$}", number.abs());
    let whole = digits.find('.').unwrap_or(digits.len());
    (1..whole).rev().filter(|at| (whole - at).is_multiple_of(3)).for_each(|at| digits.insert(at, ','));
    format!("{sign}{digits}")
}

/// A value as it is written inside a list or a map.
fn member(value: &Value<'_>, spending: &Spending<'_>) -> Result<String> {
    let written = match value {
        Value::List(list) => {
            let items =
                list.items(spending).map(|item| member(&item?, spending)).collect::<Result<Vec<_>>>()?;
            format!("[{}]", items.join(", "))
        }
        Value::Map(map) => {
            let entry = |(key, value)| Ok((member(&key, spending)?, member(&value, spending)?));
            let mut entries =
                map.entries(spending).map(|it| it.and_then(entry)).collect::<Result<Vec<_>>>()?;
            entries.sort();
            format!(
                "{{{}}}",
                Vec::from_iter(entries.iter().map(|(key, value)| format!("{key}:{value}"))).join(", ")
            )
        }
        Value::String(text) => quote(text),
        Value::Bytes(_) => format!("b{}", quote(&to_text(value)?)),
        Value::Double(number) if number.is_finite() => format!("{number:.6}"),
        Value::Double(_) => quote(&to_text(value)?),
        Value::Duration(_) => format!("duration({})", quote(&to_text(value)?)),
        Value::Timestamp(_) => format!("timestamp({})", quote(&to_text(value)?)),
        _ => to_text(value)?.into_owned(),
    };
    spending.allocate(size_of::<String>() + written.len()).map(|()| written)
}
