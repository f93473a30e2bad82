//! `semver.compare` and `semver.is_valid`. OPA takes more than the standard does, such as `v01.0.0-`.

use super::Term;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Version<'a> {
    numbers: Vec<i64>,
    is_release: bool,
    pre_release: Vec<Identifier<'a>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'a> {
    Number(u64),
    Word(&'a str),
}

pub fn is_valid(arguments: &[Term]) -> bool {
    arguments.first().and_then(parse).is_some()
}

pub fn compare(arguments: &[Term]) -> Option<Term> {
    let [one, other] = arguments else { return None };
    Some(Term::number(parse(one)?.cmp(&parse(other)?) as i8))
}

fn parse(term: &Term) -> Option<Version<'_>> {
    let Term::String(text) = term else { return None };
    let text = text.strip_prefix('v').unwrap_or(text);
    let (rest, build) = text.split_once('+').unwrap_or((text, ""));
    let (numbers, pre_release) = rest.split_once('-').unwrap_or((rest, ""));
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let numbers: Vec<i64> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let is_valid = numbers.len() == 3
        && [pre_release, build].iter().all(|it| it.is_empty() || it.split('.').all(is_word));
    let identifiers =
        pre_release.split('.').map(|word| word.parse().map_or(Identifier::Word(word), Identifier::Number));
    is_valid.then(|| Version {
        numbers,
        is_release: pre_release.is_empty(),
        pre_release: identifiers.collect(),
    })
}
