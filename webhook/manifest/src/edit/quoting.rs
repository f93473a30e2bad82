//! Spells a scalar on one line, in the wanted style where that style can hold it.

use serde_json::Value;

use crate::scalar::Scalar;
use crate::tree::Style;
use crate::yaml::is_printable;

/// A scalar, or an empty collection.
pub(super) fn scalar(value: &Value, style: Style, in_flow: bool) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| string(text, style, in_flow))
}

pub(super) fn string(text: &str, style: Style, in_flow: bool) -> String {
    let is_one_line = text.chars().all(|character| needs_no_escape(character) && character != '\n');
    match style {
        Style::Plain if is_one_line && can_be_plain(text, in_flow) => text.to_owned(),
        Style::SingleQuoted if is_one_line => format!("'{}'", text.replace('\'', "''")),
        _ => double_quoted(text),
    }
}

/// YAML 1.1 takes U+0085, U+2028 and U+2029 for line breaks.
pub(super) fn needs_no_escape(character: char) -> bool {
    is_printable(character) && !matches!(character, '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' | '\u{feff}')
}

fn can_be_plain(text: &str, in_flow: bool) -> bool {
    let is_flag = text.starts_with('-') && text.trim_start_matches('-').starts_with(char::is_alphabetic);
    let starts_well = text.starts_with(|first: char| first.is_alphanumeric() || "/_$(".contains(first));
    // Other YAML readers take these for dates and base-60 numbers.
    let is_time = text.starts_with(|first: char| first.is_ascii_digit())
        && (text.bytes().all(|byte| byte.is_ascii_digit() || b":._".contains(&byte)) && text.contains(':')
            || text.get(4..5) == Some("-"));
    (starts_well || is_flag && !text.starts_with("---"))
        && !is_time
        && !text.ends_with([' ', ':'])
        && ![": ", " #", "\t"].iter().any(|mark| text.contains(mark))
        && !(in_flow && text.contains([',', '[', ']', '{', '}', ':', '?']))
        && matches!(Scalar::plain(text), Scalar::String(_))
}

/// A string that is valid both as JSON and as YAML.
fn double_quoted(text: &str) -> String {
    let mut quoted = String::new();
    for character in Value::from(text).to_string().chars() {
        if needs_no_escape(character) {
            quoted.push(character);
        } else {
            quoted += &format!("\\u{:04x}", u32::from(character));
        }
    }
    quoted
}
