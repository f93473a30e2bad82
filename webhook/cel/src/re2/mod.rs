//! Regular expressions with the syntax and the meaning that they have in Go.

mod translate;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::{Input, meta};

const MAX_PATTERN_BYTES: usize = 32 << 10;
const MAX_COMPILED_BYTES: usize = 4 << 20;
/// Patterns that are computed during evaluation are kept until together they take this much.
const MAX_CACHE_BYTES: usize = 16 << 20;
/// A search takes, at worst, the compiled size times the length of the text. Above the first of these
/// `is_match` checks the time as it goes, and above the second the other searches are refused.
const QUICK_COST: usize = 1 << 28;
const MAX_COST: usize = 1 << 34;

#[derive(Clone)]
pub struct Regex(Arc<Compiled>);

struct Compiled {
    translated: String,
    regex: meta::Regex,
    bytes: usize,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RegexError {
    #[error("{0}")]
    Syntax(&'static str),
    #[error("it is too large")]
    TooLarge,
    #[error("searching so long a text with so large a pattern could take too long")]
    TooCostly,
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self, RegexError> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(RegexError::TooLarge);
        }
        let translated = translate::to_rust(pattern).map_err(RegexError::Syntax)?;
        let config =
            meta::Config::new().nfa_size_limit(Some(MAX_COMPILED_BYTES)).hybrid_cache_capacity(256 << 10);
        let regex = meta::Builder::new().configure(config).build(&translated).map_err(|error| {
            error
                .size_limit()
                .map_or(RegexError::Syntax("it is not valid RE2 syntax"), |_| RegexError::TooLarge)
        })?;
        Ok(Self(Arc::new(Compiled { bytes: regex.memory_usage() + translated.len(), translated, regex })))
    }

    /// Like [`Self::new`], for a pattern that is likely to come again.
    pub fn cached(pattern: &str) -> Result<Self, RegexError> {
        static CACHE: LazyLock<Mutex<(HashMap<String, Regex>, usize)>> = LazyLock::new(Mutex::default);
        if let Some(regex) = CACHE.lock().0.get(pattern) {
            return Ok(regex.clone());
        }
        let regex = Self::new(pattern)?;
        let mut cache = CACHE.lock();
        if cache.1 > MAX_CACHE_BYTES {
            *cache = Default::default();
        }
        // A search adds tables of its own.
        cache.1 += regex.0.bytes + (64 << 10);
        cache.0.insert(pattern.to_owned(), regex.clone());
        Ok(regex)
    }

    /// A long search calls `check` between its parts, and ends with its error.
    pub fn is_match<E>(&self, text: &str, mut check: impl FnMut() -> Result<(), E>) -> Result<bool, E> {
        let stepped = (self.cost(text) > QUICK_COST).then(|| self.step_through(text, &mut check)).flatten();
        stepped.unwrap_or_else(|| Ok(self.0.regex.is_match(text)))
    }

    pub fn find_all<'a>(
        &'a self,
        text: &'a str,
    ) -> Result<impl Iterator<Item = Range<usize>> + 'a, RegexError> {
        if self.cost(text) > MAX_COST {
            return Err(RegexError::TooCostly);
        }
        Ok(self.0.regex.find_iter(text).map(|found| found.range()))
    }

    fn cost(&self, text: &str) -> usize {
        self.0.bytes.saturating_mul(text.len())
    }

    fn step_through<E>(
        &self,
        text: &str,
        check: &mut impl FnMut() -> Result<(), E>,
    ) -> Option<Result<bool, E>> {
        let config = DFA::config().skip_cache_capacity_check(true);
        let automaton = DFA::builder().configure(config).build(&self.0.translated).ok()?;
        let mut cache = automaton.create_cache();
        let mut state = automaton.start_state_forward(&mut cache, &Input::new(text)).ok()?;
        for (position, byte) in text.bytes().enumerate() {
            state = automaton.next_state(&mut cache, state, byte).ok()?;
            if state.is_dead() || (state.is_match() && text.is_char_boundary(position)) {
                return Some(Ok(state.is_match()));
            }
            if position % 1024 == 0
                && let Err(error) = check()
            {
                return Some(Err(error));
            }
        }
        Some(Ok(automaton.next_eoi_state(&mut cache, state).ok()?.is_match()))
    }
}

impl PartialEq for Regex {
    fn eq(&self, other: &Self) -> bool {
        self.0.translated == other.0.translated
    }
}

#[cfg(test)]
mod tests {
    use super::Regex;

    fn matches(pattern: &str, text: &str) -> Option<bool> {
        Regex::new(pattern).ok()?.is_match(text, || Ok::<_, ()>(())).ok()
    }

    #[test]
    fn patterns_mean_what_they_mean_in_go() {
        for (pattern, text, expected) in [
            (r"^\w+$", "héllo", false),
            (r"^\d$", "٣", false),
            (r"h\b", "hé", true),
            (r"^[^\W]$", "é", false),
            (r"^\s$", "\u{b}", false),
            (r"^[\w-.]+$", "a-.", true),
            (r"^a{,3}\>$", "a{,3}>", true),
            (r"^\Q[a.\E+$", "[a..", true),
            (r"^[a&&b[]+$", "&[", true),
            (r"^[]a]\101\x41\x{41}$", "]AAA", true),
            (r"(?i)^(?P<n>É)(?<n2>\p{^Greek})[[:^alpha:]]$", "éa1", true),
        ] {
            assert_eq!(matches(pattern, text), Some(expected), "{pattern}");
        }
    }

    #[test]
    fn what_go_refuses_is_refused() {
        for pattern in [
            "a**",
            "a{1001}",
            "(a{100}){100}",
            "(?x)a",
            "(?=a)",
            r"\1",
            r"\u0041",
            "[b-a]",
            "(",
            ")",
            "*",
            r"[\b]",
        ] {
            assert_eq!(matches(pattern, ""), None, "{pattern}");
        }
    }

    #[test]
    fn a_costly_search_gives_the_same_answer_and_can_be_stopped() {
        let (regex, text) = (Regex::new("a[ab]{900}c$").expect("a regex"), "ab".repeat(100_000));
        assert_eq!(regex.is_match(&text, || Ok::<_, ()>(())), Ok(false));
        assert_eq!(regex.is_match(&format!("{text}ac"), || Ok::<_, ()>(())), Ok(true));
        assert_eq!(regex.is_match(&text, || Err("stopped")), Err("stopped"));
    }
}
