//! Finds the flaws in one scalar. Spans are relative to its start.

use std::net::IpAddr;
use std::ops::Range;

use crate::finding::{Doubt, Findings, Flaw};
use crate::slot::{self, Slot};
use crate::{name, token};

/// What stands between the items of a list that is written as one string.
const ITEM_SEPARATORS: &[u8] = b",;&\"'[]\\";

/// The flaws in the value of a slot.
pub fn in_slot(text: &str, key: &str, slot: Slot) -> Findings {
    let mut found = Findings::default();
    if slot == Slot::IpamSubnet && text.trim().is_empty() {
        found.add(0..text.len(), key, Flaw::Empty);
    }
    if let Some(hole) = broken_range(text, slot) {
        found.add(hole, key, Flaw::Hole);
        return found;
    }
    let mut comment_end = 0;
    for (position, span) in token::split(text, ITEM_SEPARATORS).enumerate() {
        let item = &text[span.clone()];
        if span.start < comment_end {
            continue;
        }
        if item.starts_with('#') {
            comment_end = text[span.start..].find('\n').map_or(text.len(), |end| span.start + end);
        } else if position > 0 && item.split_once('=').is_some_and(|(next_key, _)| name::is_key(next_key)) {
            break;
        } else {
            found.absorb(in_item(item, key, slot), span.start);
        }
    }
    found.0.iter_mut().for_each(|finding| finding.is_address = slot == Slot::Address);
    found
}

/// The flaws in a field whose name only suggests an address. Text such as a URL is left alone.
pub fn in_likely_address(text: &str, key: &str) -> Findings {
    let is_part = |byte: &u8| byte.is_ascii_hexdigit() || b"./:, ".contains(byte) || *byte == MASK;
    if !mask(text).iter().all(is_part) {
        return Findings::default();
    }
    let mut found = in_slot(text, key, Slot::Address);
    found.0.iter_mut().for_each(|finding| finding.doubt = Some(Doubt::Application));
    found
}

/// The first range, such as `192.0.2.10-`, that has lost an end or a part of one.
fn broken_range(text: &str, slot: Slot) -> Option<Range<usize>> {
    let mut start = 0;
    text.split(',').find_map(|range| {
        let span = start..start + range.len();
        start = span.end + 1;
        let ends: [_; 2] = range.split_once('-')?.into();
        let ends = ends.map(|end| end.trim_matches(' '));
        let is_broken = |end: &&str| end.is_empty() || is_partial_address(end);
        let is_end = |end: &&str| is_broken(end) || end.parse::<IpAddr>().is_ok();
        // Elsewhere a lone dash may mean "none", and one before a space may open a YAML list.
        let is_range = slot == Slot::Pool || range.trim() != "-" && !range.trim_start().starts_with("- ");
        (is_range && ends.iter().all(is_end) && ends.iter().any(is_broken)).then_some(span)
    })
}

/// Whether this is an IPv4 address with an empty octet, such as `.200` or `192.168.1.`.
fn is_partial_address(text: &str) -> bool {
    let mut octets = text.split('.');
    text.bytes().any(|byte| byte.is_ascii_digit())
        && octets.clone().count() <= 4
        && octets.clone().any(str::is_empty)
        && octets.all(|octet| octet.is_empty() || is_octet(octet.as_bytes()))
}

fn in_item(item: &str, key: &str, slot: Slot) -> Findings {
    let mut found = Findings::default();
    let is_name =
        slot == Slot::Subnet && mask(item).iter().any(|b| b.is_ascii_alphabetic() && !b.is_ascii_hexdigit());
    for span in token::all(item) {
        let is_id = slot == Slot::Subnet && span.len() == item.len() && names_identifier(item);
        if let Some(finding) = found.add(span, key, Flaw::Token) {
            finding.doubt = (is_name || is_id).then_some(Doubt::Identifier);
        }
    }
    let takes_address = matches!(slot, Slot::Pool | Slot::Address);
    if found.0.is_empty() && (is_hole(item) || takes_address && is_partial_address(item)) {
        found.add(0..item.len(), key, Flaw::Hole);
    } else if found.0.is_empty() && is_bare_word(item) {
        found.add(0..item.len(), key, Flaw::BareWord);
    }
    found
}

/// Whether a token stands for an ID or a name, as `${SUBNET_ID_1}` and `<subnet name>` do.
fn names_identifier(token: &str) -> bool {
    name::ends_with_any(token.trim_end_matches(|c: char| !c.is_ascii_alphabetic()), "id ids name names")
        || name::mentions_any(token, "_id_ -id- subnetid")
}

/// Whether this is what remains of a CIDR after a variable in it expanded to nothing.
fn is_hole(item: &str) -> bool {
    let digits = |text: &str| text.len() <= 3 && text.bytes().all(|byte| byte.is_ascii_digit());
    let dotted =
        |text: &str| text.contains('.') && text.split('.').count() <= 4 && text.split('.').all(digits);
    let Some((address, length)) = item.split_once('/') else {
        return dotted(item) && item.split('.').count() == 4 && item.contains("..") && item != "...";
    };
    if !digits(length) {
        return false;
    }
    if is_ipv6(address.as_bytes()) {
        return length.is_empty() || address.contains(":::") || address.matches("::").count() > 1;
    }
    address.is_empty() || dotted(address) && (length.is_empty() || address.split('.').any(str::is_empty))
}

fn is_bare_word(item: &str) -> bool {
    let shouted = item.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    shouted && item.ends_with("_CIDR") || item.contains("x.x.x") && item.len() <= 20
}

/// Whether this is a word in capitals, such as `SUBNET`. `usePodCidr` is excepted, because Calico replaces it
/// whatever its case.
pub fn is_stand_in(value: &str) -> bool {
    value.starts_with(|first: char| first.is_ascii_uppercase())
        && value.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-'))
        && !value.starts_with("USEPODCIDR")
}

/// The flaws in a scalar that is no slot itself: in its flags, its `key=value` pairs and its addresses.
pub fn in_words(text: &str, key: &str) -> Findings {
    let mut found = Findings::default();
    let mut flag = None;
    for span in token::split(text, b"") {
        let word = &text[span.clone()];
        let in_word = match (flag, assignment(word)) {
            (Some((flag, slot)), _) if !word.starts_with('-') => in_slot(word, flag, slot),
            (_, Some((key, slot, start))) => {
                found.absorb(in_slot(&word[start..], key, slot), span.start + start);
                Findings::default()
            }
            _ => by_shape(
                word,
                word.split('=').next().filter(|flag| name::is_key(flag) && *flag != word).unwrap_or(key),
            ),
        };
        found.absorb(in_word, span.start);
        flag = slot::after_flag(word).map(|slot| (word, slot));
    }
    found
}

/// The first slot in `--flag=value` or `--set=a=b,key=value`, and where its value starts.
fn assignment(word: &str) -> Option<(&str, Slot, usize)> {
    // A brace opens a query's label filter, as in `up{job="a",cidr="$cidr"}`.
    let before_filter = &word[..token::seek(word, 0, |_, byte| byte == b'{')];
    token::split(before_filter, b"=,;\"'").find_map(|span| {
        let key = &word[span.clone()];
        let is_assigned = word[span.end..].starts_with('=') && name::is_key(key);
        Some((key, is_assigned.then(|| slot::by_name(key))??, span.end + 1))
    })
}

/// The tokens inside anything that reads as an address.
fn by_shape(word: &str, key: &str) -> Findings {
    let mut found = Findings::default();
    for span in token::split(word, b",;=\"'[](){}\\") {
        let item = &word[span.clone()];
        if token::all(item).next().is_none() {
            continue;
        }
        let masked = mask(item);
        let shaped = is_cidr_shaped(&masked);
        if shaped || is_private_address(&masked) && !name::ends_with_any(key, "version tag release build") {
            for token in token::all(item) {
                if let Some(finding) =
                    found.add(span.start + token.start..span.start + token.end, key, Flaw::Token)
                {
                    finding.shaped = shaped;
                }
            }
        }
    }
    found
}

const MASK: u8 = 0;

/// The item with one byte in place of each token.
fn mask(item: &str) -> Vec<u8> {
    let (mut masked, mut from) = (Vec::new(), 0);
    for span in token::all(item) {
        masked.extend_from_slice(&item.as_bytes()[from..span.start]);
        masked.push(MASK);
        from = span.end;
    }
    masked.extend_from_slice(&item.as_bytes()[from..]);
    masked
}

fn is_cidr_shaped(masked: &[u8]) -> bool {
    let Some(slash) = masked.iter().position(|byte| *byte == b'/') else { return false };
    let (address, length) = (&masked[..slash], &masked[slash + 1..]);
    if !is_octet(length) || !address.iter().any(u8::is_ascii_hexdigit) {
        return false;
    }
    match octets(address) {
        // `10.0.0.1/${PATH}` is as likely a host and a path.
        Some(4) => address.contains(&MASK) || address.ends_with(b".0"),
        // One token may stand for several octets.
        Some(2 | 3) => !length.contains(&MASK) && address.ends_with(b".0"),
        _ => is_ipv6(address) && address.windows(2).any(|pair| pair == b"::"),
    }
}

/// Without a prefix length, only the first octet distinguishes an address from a four-part version number.
fn is_private_address(masked: &[u8]) -> bool {
    octets(masked) == Some(4)
        && ["10.", "100.", "169.254.", "172.", "192.", "198.", "203."]
            .iter()
            .any(|net| masked.starts_with(net.as_bytes()))
}

fn octets(address: &[u8]) -> Option<usize> {
    address.split(|byte| *byte == b'.').try_fold(0, |count, part| is_octet(part).then_some(count + 1))
}

fn is_octet(part: &[u8]) -> bool {
    (1..=3).contains(&part.len()) && part.iter().all(|byte| byte.is_ascii_digit() || *byte == MASK)
}

fn is_ipv6(address: &[u8]) -> bool {
    address.iter().filter(|byte| **byte == b':').count() >= 2
        && address.iter().all(|byte| byte.is_ascii_hexdigit() || matches!(*byte, b':' | MASK))
}
