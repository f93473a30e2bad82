//! A quick test that spares most objects a closer look.

/// False only if `text` names no slot and has nothing shaped like an address with a token in it.
/// It may be given JSON, where `<` can be spelled as an escape.
pub fn may_hold_cidr(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.windows(3).enumerate().any(|(at, three)| {
        let word = |word: &str| {
            bytes[at..].get(..word.len()).is_some_and(|b| b.eq_ignore_ascii_case(word.as_bytes()))
        };
        // Setting this bit lowers a letter's case, and leaves digits and `./:` as they are.
        match (three[0] | 0x20, three[1] | 0x20) {
            (b'c', b'i') => word("cidr"),
            (b's', b'u') => word("subnet"),
            (b'r', b'a') => word("range"),
            (b'i', b'p') => word("ipam") || word("ipblock"),
            (b'a', b'd') => word("addresses"),
            (b'n', b'e') => word("network") && !bytes[..at].ends_with(b"host"),
            (b'0'..=b'9', b'.' | b'/') if opens_token(three[2]) => true,
            (b'.', b'0'..=b'9') => ends_like_cidr(&bytes[at + 1..]),
            (b':', b':') => true,
            (b'.', _) => opens_token(three[1]),
            _ => false,
        }
    })
}

/// False only if `text` has none of the marks of a token, a hole, an empty value or a stand-in.
pub fn may_be_flawed(text: &str) -> bool {
    text.is_empty()
        || text
            .bytes()
            .any(|byte| opens_token(byte) || matches!(byte, b'/' | b'"' | b'\'' | b',' | b']' | b'}'))
        || text.contains("..")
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
    fn an_escaped_angle_bracket_is_seen() {
        assert!(may_hold_cidr(r#"{"peer":"10.0.\u003cn\u003e.1"}"#));
    }
}
