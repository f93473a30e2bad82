//! Rewrites an RE2 pattern in the syntax of Rust's regex crates. There `\w`, `\d`, `\s` and `\b` are
//! Unicode, and `{`, `\>`, `&&` and `[` in a class have meanings that they lack in RE2.

use std::fmt::Write;

const MAX_REPEAT: u32 = 1000;

type Translated<T = ()> = Result<T, &'static str>;

struct Translator<'a> {
    rest: &'a str,
    output: String,
    /// How often the innermost part of the last operand is repeated. `None` where nothing may be repeated.
    last: Option<u32>,
    /// The most repeats within each group that is open, from the whole pattern inwards.
    groups: Vec<u32>,
}

enum Escape {
    Character(char),
    Class(String),
}

pub(super) fn to_rust(pattern: &str) -> Translated<String> {
    let mut translator = Translator { rest: pattern, output: String::new(), last: None, groups: vec![1] };
    while !translator.rest.is_empty() {
        translator.token()?;
    }
    if translator.groups.len() == 1 { Ok(translator.output) } else { Err("a `(` is not closed") }
}

impl Translator<'_> {
    fn token(&mut self) -> Translated {
        if let Some((operator, most)) = self.repetition() {
            return self.repeat(&operator, most);
        }
        let mut repeats = Some(1);
        match self.next()? {
            '(' => repeats = self.open_group().map(|()| None)?,
            ')' if self.groups.len() == 1 => return Err("a `)` closes nothing"),
            ')' => {
                self.output.push(')');
                repeats = self.groups.pop();
            }
            '|' => {
                self.output.push('|');
                repeats = None;
            }
            '[' => self.class()?,
            special @ ('.' | '^' | '$') => self.output.push(special),
            '\\' if self.take("Q") => {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                quoted.chars().for_each(|character| self.literal(character));
                self.rest = rest;
                repeats = if quoted.is_empty() { self.last } else { repeats };
            }
            '\\' if self.rest.starts_with(['A', 'z', 'b', 'B']) => {
                let assertion = self.next()?;
                let _ = write!(self.output, r"(?-u:\{assertion})");
            }
            '\\' => match self.escape()? {
                Escape::Character(character) => self.literal(character),
                Escape::Class(class) => self.output.push_str(&class),
            },
            character => self.literal(character),
        }
        self.note(repeats);
        Ok(())
    }

    fn note(&mut self, repeats: Option<u32>) {
        self.last = repeats;
        if let Some((most, repeats)) = self.groups.last_mut().zip(repeats) {
            *most = repeats.max(*most);
        }
    }

    /// Takes an operator such as `*` or `{2,5}`, with the count that it multiplies by. Another `{` is a literal.
    fn repetition(&mut self) -> Option<(String, u32)> {
        let count = |digits: &str| {
            let is_number = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit());
            (is_number && (digits == "0" || !digits.starts_with('0')))
                .then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let (length, most) = match self.rest.chars().next()? {
            '*' | '+' | '?' => (1, 1),
            '{' => {
                let end = self.rest[1..].find(|c: char| !c.is_ascii_digit() && c != ',')?;
                let bounds = Some(&self.rest[1..=end]).filter(|_| self.rest[end + 1..].starts_with('}'))?;
                let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
                (end + 2, count(least)?.max(if most.is_empty() { 0 } else { count(most)? }))
            }
            _ => return None,
        };
        let length = length + usize::from(self.rest[length..].starts_with('?'));
        let (operator, rest) = self.rest.split_at(length);
        self.rest = rest;
        Some((operator.to_owned(), most))
    }

    fn repeat(&mut self, operator: &str, most: u32) -> Translated {
        let repeats =
            self.last.ok_or("a repetition has nothing before it that can be repeated")?.saturating_mul(most);
        if repeats > MAX_REPEAT {
            return Err("it repeats something more than 1000 times");
        }
        self.output.push_str(operator);
        self.note(Some(repeats.max(1)));
        self.last = None;
        Ok(())
    }

    /// Nothing reads what a group captures, so none does.
    fn open_group(&mut self) -> Translated {
        if self.take("?P<") || self.take("?<") {
            let is_name = |name: &str| {
                !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
            };
            let named = self.rest.split_once('>').filter(|(name, _)| is_name(name));
            self.rest = named.ok_or("RE2 has no look-behind, and a group's name is a word")?.1;
        } else if self.take("?") {
            let end = self.rest.find(|c| !"imsU-".contains(c)).unwrap_or(self.rest.len());
            let (flags, rest) = self.rest.split_at(end);
            self.rest = rest;
            let opens = self.take(":");
            if !opens && !self.take(")") {
                return Err("RE2 has no look-ahead, and only the flags i, m, s and U");
            }
            if opens || !flags.is_empty() {
                let _ = write!(self.output, "(?{flags}{}", if opens { ':' } else { ')' });
            }
            self.groups.extend(opens.then_some(1));
            return Ok(());
        }
        self.output.push_str("(?:");
        self.groups.push(1);
        Ok(())
    }

    fn class(&mut self) -> Translated {
        let start = if self.take("^") { "[^" } else { "[" };
        self.output.push_str(start);
        loop {
            self.class_item()?;
            if self.take("]") {
                self.output.push(']');
                return Ok(());
            }
        }
    }

    fn class_item(&mut self) -> Translated {
        const NAMES: &str =
            "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            if !NAMES.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                return Err("it names a character class that RE2 does not have");
            }
            let _ = write!(self.output, "[:{name}:]");
            self.rest = rest;
            return Ok(());
        }
        match self.class_member()? {
            Escape::Class(class) => self.output.push_str(&class),
            Escape::Character(low) => {
                self.literal(low);
                if !self.rest.starts_with("-]") && self.take("-") {
                    let Escape::Character(high) = self.class_member()? else {
                        return Err("a range ends in a class");
                    };
                    self.output.push('-');
                    self.literal(high);
                }
            }
        }
        Ok(())
    }

    fn class_member(&mut self) -> Translated<Escape> {
        match self.next().map_err(|_| "a `[` is not closed")? {
            '\\' => self.escape(),
            character => Ok(Escape::Character(character)),
        }
    }

    fn escape(&mut self) -> Translated<Escape> {
        const UNKNOWN: &str = "it has an escape that RE2 does not have";
        let letter = self.next()?;
        let class = |members: &str| {
            Ok(Escape::Class(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" })))
        };
        let code = match letter {
            'd' | 'D' => return class("0-9"),
            'w' | 'W' => return class("0-9A-Za-z_"),
            's' | 'S' => return class(r"\t\n\f\r\x20"),
            'p' | 'P' => {
                let name = self.argument(1).ok_or(UNKNOWN)?;
                let (name, is_negated) = name.strip_prefix('^').map_or((&*name, false), |name| (name, true));
                if !name.bytes().all(|it| it.is_ascii_alphabetic() || it == b'_') {
                    return Err(UNKNOWN);
                }
                return class(&format!(r"\{}{{{name}}}", if is_negated { 'P' } else { 'p' }));
            }
            'x' => self
                .argument(2)
                .filter(|it| !it.starts_with('+'))
                .and_then(|it| u32::from_str_radix(&it, 16).ok()),
            '0'..='7' => {
                let more = self.rest.bytes().take(2).take_while(|it| (b'0'..=b'7').contains(it)).count();
                let digits = format!("{letter}{}", &self.rest[..more]);
                self.rest = &self.rest[more..];
                // A single digit would be a backreference.
                u32::from_str_radix(&digits, 8).ok().filter(|_| letter == '0' || more > 0)
            }
            'a' => Some(7),
            'f' => Some(12),
            'n' => Some(10),
            'r' => Some(13),
            't' => Some(9),
            'v' => Some(11),
            _ => Some(letter.into()).filter(|_| letter.is_ascii() && !letter.is_ascii_alphanumeric()),
        };
        code.and_then(char::from_u32).map(Escape::Character).ok_or(UNKNOWN)
    }

    /// What is in braces, or else the next `length` bytes.
    fn argument(&mut self, length: usize) -> Option<String> {
        let (argument, rest) =
            if self.take("{") { self.rest.split_once('}')? } else { self.rest.split_at_checked(length)? };
        self.rest = rest;
        Some(argument.to_owned())
    }

    fn literal(&mut self, character: char) {
        let _ = write!(self.output, r"\x{{{:x}}}", u32::from(character));
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Translated<char> {
        let mut characters = self.rest.chars();
        let next = characters.next().ok_or("it ends in the middle of an escape")?;
        self.rest = characters.as_str();
        Ok(next)
    }
}
