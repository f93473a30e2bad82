//! Puts edited documents back into their text.

use std::ops::Range;

/// Returns the text with each range replaced. The ranges must be in order and must not overlap.
pub fn splice(text: &str, replacements: &[(Range<usize>, String)]) -> String {
    let (mut spliced, mut at) = (String::new(), 0);
    for (range, replacement) in replacements {
        spliced.extend([&text[at..range.start], replacement]);
        at = range.end;
    }
    spliced + &text[at..]
}
