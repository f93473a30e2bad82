//! Quick tests that let most objects skip the full scan.

/// False only if `text` names no slot, has no string that starts with a token, and has nothing shaped like a flawed address.
/// It may be given JSON, where `<` can be spelled as an escape.
pub fn may_hold_cidr(text: &str) -> bool {
    let bytes = text.as_bytes();
    let mut progress = 0;
    // This is a shift-and search for all openings at once. It takes a block at a time, without branches, because the
    // host checks the clock on every iteration of a loop.
    let (blocks, rest) = bytes.as_chunks::<BLOCK>();
    let is_suspect =
        |start: usize, length| (start.saturating_sub(2)..start + length).any(|at| starts_suspect(bytes, at));
    for (number, block) in blocks.iter().enumerate() {
        let mut reached = 0;
        for byte in block {
            progress = (progress << PATTERNS | ((1 << PATTERNS) - 1)) & STEPS[usize::from(*byte)];
            reached |= progress;
        }
        if reached >> (2 * PATTERNS) != 0 && is_suspect(number * BLOCK, BLOCK) {
            return true;
        }
    }
    is_suspect(bytes.len() - rest.len(), rest.len())
}

const BLOCK: usize = 8;
const PATTERNS: usize = 14;
/// The first three bytes of each pattern that [`starts_suspect`] accepts. An empty string allows any byte.
const OPENINGS: [[&str; 3]; PATTERNS] = [
    ["c", "i", "d"],
    ["s", "u", "b"],
    ["r", "a", "n"],
    ["i", "p", "ab"],
    ["a", "d", "d"],
    ["n", "e", "t"],
    ["0123456789", "./", "${<_%\\"],
    [".", "0123456789${<_%\\", ""],
    [":", ":", ""],
    ["r", "i", "p"],
    ["l", "i", "p"],
    ["d", "n", "s"],
    ["\"", "${<_%\\", ""],
    ["0123456789", ".", ".\""],
];
/// For each byte, bit `PATTERNS * position + opening` is set if the byte is allowed at that position of that opening.
static STEPS: [u64; 256] = {
    let mut steps = [0; 256];
    let mut cell = 0;
    while cell < 256 * 3 * PATTERNS {
        let (byte, bit) = (cell / (3 * PATTERNS), cell % (3 * PATTERNS));
        let choices = OPENINGS[bit % PATTERNS][bit / PATTERNS].as_bytes();
        let (mut fits, mut choice) = (choices.is_empty(), 0);
        while choice < choices.len() {
            fits |= choices[choice] | 0x20 == byte as u8 | 0x20;
            choice += 1;
        }
        steps[byte] |= (fits as u64) << bit;
        cell += 1;
    }
    steps
};

fn starts_suspect(bytes: &[u8], at: usize) -> bool {
    let Some(three) = bytes[at..].first_chunk::<3>() else { return false };
    let word =
        |word: &str| bytes[at..].get(..word.len()).is_some_and(|b| b.eq_ignore_ascii_case(word.as_bytes()));
    let follows = |start: &str| {
        bytes[..at].iter().rev().take(start.len()).map(|byte| byte | 0x20).eq(start.bytes().rev())
    };
    if three[0] == b'"' {
        return matches!(three[1..], [b'$' | b'<' | b'%', _] | [b'{', b'{'] | [b'_', b'_'] | [b'\\', b'u']);
    }
    // Setting this bit lowers a letter's case, and leaves digits and `./:` as they are.
    match (three[0] | 0x20, three[1] | 0x20) {
        (b'c', b'i') => word("cidr"),
        (b's', b'u') => word("subnet"),
        (b'r', b'a') => word("range"),
        (b'i', b'p') => word("ipam") || word("ipblock"),
        (b'a', b'd') => word("addresses"),
        (b'n', b'e') => word("network") && !bytes[..at].ends_with(b"host"),
        (b'r', b'i') => word("rip") && (follows("balance") || follows("cluste")),
        (b'l', b'i') => word("lips") && follows("externa"),
        (b'd', b'n') => word("dns") && (follows("cluster") || follows("cluster-")),
        (b'0'..=b'9', b'.') if matches!(three[2], b'.' | b'"') => true,
        (b'0'..=b'9', b'.' | b'/') if opens_token(three[2]) => true,
        (b'.', b'0'..=b'9') => ends_like_cidr(&bytes[at + 1..]),
        (b':', b':') => true,
        (b'.', _) => opens_token(three[1]),
        _ => false,
    }
}

/// False only if `text` has none of the marks of a token, a hole, an empty value or a stand-in.
pub fn may_be_flawed(text: &str) -> bool {
    text.is_empty()
        || text
            .bytes()
            .any(|byte| opens_token(byte) || matches!(byte, b'/' | b'"' | b'\'' | b',' | b']' | b'}'))
        || text.contains("..")
        || text.starts_with(['.', '-'])
        || text.trim_end().ends_with(['.', '-'])
        || text.contains("-.")
        || text.contains("x.x")
}

fn opens_token(byte: u8) -> bool {
    matches!(byte, b'$' | b'{' | b'<' | b'_' | b'%' | b'\\')
}

fn ends_like_cidr(octet: &[u8]) -> bool {
    octet.iter().take(4).find(|byte| !byte.is_ascii_digit()) == Some(&b'/')
}

#[cfg(test)]
mod tests {
    use wasmgate_sdk::{Value, serde_json};

    use super::*;

    #[test]
    fn an_ordinary_pod_needs_no_closer_look() {
        let review: Value =
            serde_json::from_str(include_str!("../../../tests/cases/review-pod.json")).unwrap();
        let spec = &review["request"]["object"]["spec"];
        assert!(spec.is_object() && !may_hold_cidr(&spec.to_string()));
    }

    #[test]
    fn the_table_misses_nothing_at_any_offset() {
        let words =
            "cidr Subnet RANGE ipam ipBlock addresses network .0/ .10/ balancerIP externalIPs cluster-dns"
                .split(' ')
                .map(String::from);
        let printable = || r#"019.:/$<{[_%\"a "#.chars().map(String::from);
        let pairs = printable().flat_map(|first| printable().map(move |second| first.clone() + &second));
        for text in words.chain(pairs.flat_map(|pair| ["", "1", "."].map(|lead| format!("{lead}{pair}x")))) {
            for padding in (0..=BLOCK).map(|length| " ".repeat(length)) {
                let text = format!("{padding}{text}{padding}");
                let expected = (0..text.len()).any(|at| starts_suspect(text.as_bytes(), at));
                assert_eq!(may_hold_cidr(&text), expected, "{text:?}");
            }
        }
    }

    #[test]
    fn an_escaped_angle_bracket_is_seen() {
        assert!(may_hold_cidr(r#"{"peer":"10.0.\u003cn\u003e.1"}"#));
    }
}
