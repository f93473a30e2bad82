//! Zone names, in lower case and with no final dot. The root is the empty string.

use std::net::IpAddr;

use crate::address::is_variable;

pub const ROOT: &str = "";
const LONGEST_NAME: usize = 255;

/// Returns the zones that a word names. A network has several reverse zones, and a variable has no known one.
pub fn named_by(word: &str) -> Vec<String> {
    if word.len() > LONGEST_NAME || is_variable(word) {
        return Vec::new();
    }
    reverse_zones(word).unwrap_or_else(|| vec![word.trim_end_matches('.').to_ascii_lowercase()])
}

pub fn contains(zone: &str, name: &str) -> bool {
    zone == ROOT || name.strip_suffix(zone).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

pub fn any_contains(zones: &[String], name: &str) -> bool {
    zones.iter().any(|zone| contains(zone, name))
}

/// The name and each zone above it, up to the root.
pub fn ancestors(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| {
        (*name != ROOT).then(|| name.split_once('.').map_or(ROOT, |(_, parent)| parent))
    })
}

fn reverse_zones(network: &str) -> Option<Vec<String>> {
    let (address, prefix) = network.split_once('/')?;
    let (digits, digit_bits, suffix): (Vec<u8>, usize, _) = match address.parse().ok()? {
        IpAddr::V4(address) => (address.octets().to_vec(), 8, "in-addr.arpa"),
        IpAddr::V6(address) => {
            (address.octets().iter().flat_map(|byte| [byte >> 4, byte & 15]).collect(), 4, "ip6.arpa")
        }
    };
    let prefix = usize::from(prefix.parse::<u8>().ok()?);
    let digits = digits.get(..prefix.div_ceil(digit_bits))?;
    let Some((last, leading)) = digits.split_last() else { return Some(vec![suffix.to_owned()]) };
    let child = |parent: &str, digit: u8| match digit_bits {
        8 => format!("{digit}.{parent}"),
        _ => format!("{digit:x}.{parent}"),
    };
    let parent = leading.iter().fold(suffix.to_owned(), |parent, digit| child(&parent, *digit));
    let free_bits = (1u8 << (digits.len() * digit_bits - prefix)) - 1;
    Some((last & !free_bits..=last | free_bits).map(|digit| child(&parent, digit)).collect())
}
