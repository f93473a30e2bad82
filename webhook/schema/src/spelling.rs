//! Near spellings.

pub struct Near<'a> {
    pub name: &'a str,
    /// Whether it is too close to be a different word.
    pub is_certain: bool,
}

/// Case, `-` and `_` do not count, and two swapped letters count as one slip.
pub fn nearest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> Option<Near<'a>> {
    let word = bare(word);
    let allowed = word.len() / 3;
    let (slips, name) = names
        .map(|name| (bare(name), name))
        .filter(|(bare, _)| bare.len().abs_diff(word.len()) <= allowed)
        .map(|(bare, name)| (strsim::osa_distance(&word, &bare), name))
        .filter(|(slips, _)| *slips <= allowed)
        .min()?;
    Some(Near { name, is_certain: slips <= (word.len() / 4).min(2) })
}

fn bare(word: &str) -> String {
    word.replace(['-', '_'], "").to_lowercase()
}
