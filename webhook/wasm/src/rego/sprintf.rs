//! Rego's `sprintf`, which is Go's `fmt.Sprintf` over integers, floats and strings. Policies build keys
//! with it as well as messages, so even its complaints (`%!d(string=a)`) are kept.

use wasmgate_core::{Budget, Failure};

use super::term::{Term, quote};

/// Go takes no larger width or precision.
const MAX_NUMBER: usize = 1_000_000;
/// Rust formats no more digits than this; a float has none but zeros so far out.
const MAX_DIGITS: usize = 60_000;

enum Argument {
    Int(i64),
    /// The digits of an integer beyond 64 bits.
    Big(String),
    Float(f64),
    Text(String),
}

#[derive(Clone, Copy, Default)]
struct Style {
    plus: bool,
    minus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    width: usize,
    precision: Option<usize>,
}

struct Formatter<'a> {
    rest: &'a str,
    arguments: &'a [Argument],
    next: usize,
    reordered: bool,
    bad_index: bool,
}

pub fn sprintf(format: &str, values: &[Term], budget: &mut Budget) -> Result<String, Failure> {
    let arguments: Vec<_> = values.iter().map(Argument::of).collect();
    let mut formatter =
        Formatter { rest: format, arguments: &arguments, next: 0, reordered: false, bad_index: false };
    let mut text = String::new();
    while let Some((plain, rest)) = formatter.rest.split_once('%') {
        formatter.rest = rest;
        let formatted = formatter.directive();
        budget.charge(formatted.len())?;
        budget.check_time()?;
        text.extend([plain, &formatted]);
    }
    text += formatter.rest;
    if !formatter.reordered && formatter.next < arguments.len() {
        let extra: Vec<_> = arguments[formatter.next..].iter().map(|it| it.typed(Style::default())).collect();
        text += &format!("%!(EXTRA {})", extra.join(", "));
    }
    Ok(text)
}

impl Formatter<'_> {
    /// What follows a `%`.
    fn directive(&mut self) -> String {
        let flags = self.take_while(|c| "+-# 0".contains(c));
        let [plus, minus, sharp, space, zero] = ['+', '-', '#', ' ', '0'].map(|flag| flags.contains(flag));
        let mut style = Style { plus, minus, sharp, space, zero, ..Style::default() };
        let mut complaints = String::new();
        self.bad_index = false;
        match self.number() {
            Ok(width) => {
                style.minus |= width.is_some_and(i64::is_negative);
                style.width = width.unwrap_or_default().unsigned_abs() as usize;
            }
            Err(()) => complaints += "%!(BADWIDTH)",
        }
        if self.rest.len() > 1 && self.eat('.') {
            style.precision = self.number().ok().and_then(|it| it.unwrap_or_default().try_into().ok());
            complaints += if style.precision.is_none() { "%!(BADPREC)" } else { "" };
        }
        self.index();
        let Some(verb) = self.rest.chars().next() else { return complaints + "%!(NOVERB)" };
        self.eat(verb);
        complaints
            + &match self.arguments.get(self.next) {
                _ if verb == '%' => "%".to_owned(),
                _ if self.bad_index => format!("%!{verb}(BADINDEX)"),
                None => format!("%!{verb}(MISSING)"),
                Some(argument) => {
                    self.next += 1;
                    argument
                        .format(verb, style)
                        .unwrap_or_else(|| format!("%!{verb}({})", argument.typed(style)))
                }
            }
    }

    /// A width or a precision: digits, or `*` for the next argument.
    fn number(&mut self) -> Result<Option<i64>, ()> {
        self.index();
        let number = if self.eat('*') {
            let argument = self.arguments.get(self.next).ok_or(())?;
            self.next += 1;
            if let Argument::Int(number) = argument { *number } else { return Err(()) }
        } else {
            match self.take_while(|c| c.is_ascii_digit()).as_str() {
                "" => return Ok(None),
                digits => digits.parse().map_err(drop)?,
            }
        };
        if number.unsigned_abs() <= MAX_NUMBER as u64 { Ok(Some(number)) } else { Err(()) }
    }

    /// `[N]`, which chooses the next argument.
    fn index(&mut self) {
        if !self.eat('[') {
            return;
        }
        self.reordered = true;
        let position = self.rest.split_once(']').and_then(|(digits, rest)| {
            self.rest = rest;
            digits.parse::<usize>().ok()?.checked_sub(1)
        });
        match position.filter(|position| *position < self.arguments.len()) {
            Some(position) => self.next = position,
            None => self.bad_index = true,
        }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        let taken: String = self.rest.chars().take_while(|c| wanted(*c)).collect();
        self.rest = &self.rest[taken.len()..];
        taken
    }

    fn eat(&mut self, character: char) -> bool {
        self.rest.strip_prefix(character).map(|rest| self.rest = rest).is_some()
    }
}

impl Argument {
    fn of(term: &Term) -> Self {
        match term {
            Term::String(text) => Self::Text(text.clone()),
            Term::Number(number) => match number.0.parse() {
                Ok(int) => Self::Int(int),
                Err(_) if !number.0.contains(['.', 'e', 'E']) => Self::Big(number.0.clone()),
                Err(_) if number.to_float().is_finite() => Self::Float(number.to_float()),
                Err(_) => Self::Text(number.0.clone()),
            },
            other => Self::Text(other.to_string()),
        }
    }

    fn type_name(&self) -> &'static str {
        match self {
            Self::Int(_) => "int",
            Self::Big(_) => "*big.Int",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
        }
    }

    fn typed(&self, style: Style) -> String {
        let verb = match self {
            Self::Int(_) | Self::Big(_) => 'd',
            Self::Float(_) => 'g',
            Self::Text(_) => 's',
        };
        format!("{}={}", self.type_name(), self.format(verb, style).unwrap_or_default())
    }

    /// Returns `None` if the verb does not suit the type.
    fn format(&self, verb: char, style: Style) -> Option<String> {
        // With `%v` these two flags ask for field names and Go syntax instead.
        let plain = if verb == 'v' { Style { plus: false, sharp: false, ..style } } else { style };
        match (self, verb) {
            (_, 'T') => style.text('s', self.type_name()),
            (Self::Text(text), 'v') if style.sharp => plain.text('q', text),
            (Self::Text(text), _) => style.text(verb, text),
            (Self::Int(int), 'c' | 'q' | 'U') => Some(style.pad(&character(verb, *int, style.plus))),
            (Self::Int(int), _) => plain.integer(verb, (*int).into()),
            (Self::Big(digits), 'v' | 'd' | 's') => {
                Some(style.signed(digits.starts_with('-'), "", digits.trim_start_matches('-')))
            }
            (Self::Big(digits), _) => style.integer(verb, digits.parse().ok()?),
            (Self::Float(float), _) => plain.float(verb, *float),
        }
    }
}

impl Style {
    fn text(self, verb: char, text: &str) -> Option<String> {
        let limit = self.precision.unwrap_or(usize::MAX);
        let cut: String = text.chars().take(limit).collect();
        let is_raw = || !cut.contains(|c: char| c == '`' || (c.is_ascii_control() && c != '\t'));
        Some(self.pad(&match verb {
            'v' | 's' => cut,
            'q' if self.sharp && is_raw() => format!("`{cut}`"),
            'q' => quote(&cut, '"', self.plus),
            'x' | 'X' => {
                let pair = |(position, byte)| {
                    let prefix = if self.sharp && (self.space || position == 0) { "0x" } else { "" };
                    format!("{prefix}{byte:02x}")
                };
                let pairs: Vec<_> = text.bytes().take(limit).enumerate().map(pair).collect();
                cased(verb, pairs.join(if self.space { " " } else { "" }))
            }
            _ => return None,
        }))
    }

    fn integer(self, verb: char, int: i128) -> Option<String> {
        let size = int.unsigned_abs();
        let (prefix, digits) = match verb {
            'v' | 'd' => ("", size.to_string()),
            'b' => ("0b", format!("{size:b}")),
            'o' => (if size == 0 { "" } else { "0" }, format!("{size:o}")),
            'O' => ("0o", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            _ => return None,
        };
        let prefix = if self.sharp || verb == 'O' { prefix } else { "" };
        let unpadded = Self { zero: false, ..self };
        let least = match self.precision {
            Some(0) if size == 0 => return Some(unpadded.pad("")),
            Some(precision) => precision,
            None if self.zero && !self.minus => self.width.saturating_sub(self.sign(int < 0).len()),
            None => 0,
        };
        Some(unpadded.signed(int < 0, prefix, &("0".repeat(least.saturating_sub(digits.len())) + &digits)))
    }

    fn float(self, verb: char, float: f64) -> Option<String> {
        let (size, precision) = (float.abs(), self.precision.map(|precision| precision.min(MAX_DIGITS)));
        let fixed = precision.unwrap_or(6);
        let digits = match verb {
            'f' | 'F' => format!("{size:.fixed$}"),
            'e' | 'E' => with_go_exponent(&format!("{size:.fixed$e}")),
            'v' | 'g' | 'G' => general(size, precision)?,
            _ => return None,
        };
        Some(self.signed(float.is_sign_negative(), "", &cased(verb, digits)))
    }

    fn sign(self, negative: bool) -> &'static str {
        [(negative, "-"), (self.plus, "+"), (self.space, " ")].iter().find(|it| it.0).map_or("", |it| it.1)
    }

    /// Zeros go after the sign, and spaces before it.
    fn signed(self, negative: bool, prefix: &str, digits: &str) -> String {
        let lead = [self.sign(negative), prefix].concat();
        match self.zero {
            true => Self { width: self.width.saturating_sub(lead.len()), ..self }.pad_after(&lead, digits),
            false => self.pad(&(lead + digits)),
        }
    }

    fn pad(self, text: &str) -> String {
        self.pad_after("", text)
    }

    fn pad_after(self, lead: &str, text: &str) -> String {
        let fill = |with: &str| with.repeat(self.width.saturating_sub(text.chars().count()));
        match self.minus {
            true => [lead, text, &fill(" ")].concat(),
            false => [lead, &fill(if self.zero { "0" } else { " " }), text].concat(),
        }
    }
}

fn character(verb: char, code: i64, only_ascii: bool) -> String {
    let text = u32::try_from(code).ok().and_then(char::from_u32).unwrap_or('\u{fffd}').to_string();
    match verb {
        'q' => quote(&text, '\'', only_ascii),
        'U' => format!("U+{code:04X}"),
        _ => text,
    }
}

/// `%g`: an exponent only for large and small numbers, and no trailing zeros.
fn general(size: f64, precision: Option<usize>) -> Option<String> {
    let scientific = match precision {
        Some(precision) => format!("{size:.*e}", precision.max(1) - 1),
        None => format!("{size:e}"),
    };
    let (mantissa, exponent) = scientific.split_once('e')?;
    let mantissa =
        if mantissa.contains('.') { mantissa.trim_end_matches('0').trim_end_matches('.') } else { mantissa };
    let (exponent, digits) = (exponent.parse::<i64>().ok()?, mantissa.replace('.', "").len() as i64);
    Some(match exponent < -4 || exponent >= precision.map_or(6, |precision| precision.max(1) as i64) {
        true => with_go_exponent(&format!("{mantissa}e{exponent}")),
        false => format!("{size:.*}", (digits - 1 - exponent).max(0) as usize),
    })
}

/// Go writes a sign and at least two digits.
fn with_go_exponent(scientific: &str) -> String {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, ""));
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
}

fn cased(verb: char, text: String) -> String {
    if verb.is_ascii_uppercase() { text.to_uppercase() } else { text }
}
