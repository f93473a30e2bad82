//! What a YAML scalar means to kubectl, which reads a dialect of YAML 1.1.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Number, Value};

#[derive(Debug, PartialEq)]
pub(crate) enum Scalar {
    Null,
    Bool(bool),
    Integer(i128),
    /// The nearest double, and the exact value where JSON can hold it.
    Float(f64, Option<Number>),
    String(String),
}

impl Scalar {
    /// Resolves a scalar that has neither quotes nor a tag.
    pub fn plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
                Self::Bool(false)
            }
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN, None),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY, None),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY, None),
            _ => number(text).unwrap_or_else(|| Self::String(text.to_owned())),
        }
    }

    /// Resolves a scalar tagged `!!tag`.
    pub fn tagged(tag: &str, text: &str) -> Result<Self, String> {
        match (tag, Self::plain(text)) {
            ("null", scalar @ Self::Null)
            | ("bool", scalar @ Self::Bool(_))
            | ("int" | "float", scalar @ Self::Integer(_))
            | ("float", scalar @ Self::Float(..)) => Ok(scalar),
            ("null" | "bool" | "int" | "float", _) => Err(format!("the value is not a valid !!{tag}")),
            ("binary", _) => match STANDARD.decode(text.replace(['\r', '\n'], "")) {
                Ok(bytes) => Ok(Self::String(replace_invalid_bytes(&bytes))),
                Err(_) => Err("the !!binary value is not valid base64".to_owned()),
            },
            _ => Ok(Self::String(text.to_owned())),
        }
    }

    pub fn to_value(&self) -> Option<Value> {
        Some(match self {
            Self::Null => Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Integer(value) => Number::from_i128(*value)?.into(),
            Self::Float(_, exact) => exact.clone()?.into(),
            Self::String(text) => text.as_str().into(),
        })
    }

    /// The JSON key that this scalar becomes.
    pub fn to_key(&self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Bool(value) => Some(value.to_string()),
            Self::Integer(value) => Some(value.to_string()),
            Self::Float(value, _) => Some(float_key(*value as f32)),
            Self::String(text) => Some(text.clone()),
        }
    }
}

fn number(text: &str) -> Option<Scalar> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    // After a leading dot an underscore counts only between digits.
    let between_digits = |(at, _): (usize, &str)| {
        [at - 1, at + 1].iter().all(|&at| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit))
    };
    if text.starts_with('.') && !text.match_indices('_').all(between_digits) {
        return None;
    }
    let text = text.replace('_', "");
    let (sign, digits) = match text.strip_prefix('-') {
        Some(digits) => ("-", digits),
        None => ("", text.strip_prefix('+').unwrap_or(&text)),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    integer(&text, digits).map(Scalar::Integer).or_else(|| float(sign, digits))
}

fn integer(text: &str, digits: &str) -> Option<i128> {
    if let Some(value) = text.strip_prefix("0b").and_then(|bits| i64::from_str_radix(bits, 2).ok()) {
        return Some(value.into());
    }
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', b'o' | b'O', ..] => (8, &digits[2..]),
        [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let size = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    match text.as_bytes()[0] {
        b'-' => i64::try_from(-size).ok().map(i128::from),
        b'+' => i64::try_from(size).ok().map(i128::from),
        _ => Some(size),
    }
}

fn float(sign: &str, digits: &str) -> Option<Scalar> {
    let nearest = format!("{sign}{digits}").parse::<f64>().ok().filter(|value| value.is_finite())?;
    let (mantissa, exponent) = digits.split_at(digits.find(['e', 'E']).unwrap_or(digits.len()));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    let fits_a_double = whole.len() + fraction.len() <= 15;
    // kubectl sends `1.0` and `1e3` as integers, so they are valid where an integer belongs.
    let exact = if fits_a_double && (1.0..1e15).contains(&nearest.abs()) && nearest.fract() == 0.0 {
        nearest.to_string()
    } else {
        let zero = if whole.is_empty() { "0" } else { "" };
        let point = if fraction.is_empty() { "" } else { "." };
        format!("{sign}{zero}{whole}{point}{fraction}{exponent}")
    };
    Some(Scalar::Float(nearest, exact.parse().ok()))
}

/// Formats as Go's `%g` does.
fn float_key(value: f32) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => value.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if value.is_nan() => ".nan".to_owned(),
        None => scientific.replace("inf", ".inf"),
    }
}

/// Go replaces each invalid byte, where `from_utf8_lossy` replaces each invalid run.
fn replace_invalid_bytes(bytes: &[u8]) -> String {
    bytes
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|_| '\u{fffd}')))
        .collect()
}
