//! Arbitrary input. The native host panics on a span that is out of range or splits a character.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use wasmgate_sdk::json;

use crate::support::*;

const PIECES: &[&str] = &[
    "$",
    "${",
    "$(",
    "{{",
    "}}",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "<",
    ">",
    "%",
    "__",
    "\"",
    "'",
    "\\",
    "\\\"",
    "\\n",
    ":",
    ": ",
    "=",
    ",",
    ";",
    "- ",
    "-",
    "|",
    "#",
    "//",
    "/*",
    "*/",
    "&",
    "\n",
    "\n  ",
    "\r\n",
    "\n---",
    "\t",
    " ",
    "/",
    ".",
    "::",
    "10",
    "0/24",
    "é",
    "網",
    "🙂",
    "\u{feff}",
    "\u{a0}",
    "X",
    "${X}",
    "cidr",
    "--cidr",
    "podCIDR: ",
    "ipam: ",
    "{\"ipam\":{\"subnet\":",
    "subnet: ",
    "\"\"",
    "name: ",
    "value: ",
    "args: ",
];

fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        12 => prop::sample::select(PIECES).prop_map(str::to_owned),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_gets_a_verdict_and_no_edit(key in text(), text in text()) {
        let container = json!({"command": [key, text], "env": [{"name": key, "value": text}]});
        let verdict = run(&custom(json!({"file": text, "cidr": text, key: text, "container": container})));
        prop_assert!(!verdict.changed && verdict.failure.is_none());
    }

    #[test]
    fn a_comment_never_changes_the_verdict(comment in text()) {
        let file = format!("podCIDR: ${{X}} # {0}\n# {0}\n", comment.replace('\n', " "));
        assert_denied(&config_map("kubelet", &file), "podCIDR", "${X}");
    }

    #[test]
    fn a_real_cidr_is_always_admitted(address in any::<std::net::IpAddr>(), length in 0..=32u8) {
        let cidr = format!("{address}/{length}");
        assert_silent(&custom(json!({"cidr": cidr, "file": format!("ipam:\n  subnet: {cidr}\n")})));
    }
}

#[test]
fn deep_and_long_input_is_read_to_the_end() {
    let nested = (0..120).fold(json!({"cidr": "${X}"}), |inner, _| json!({"a": inner}));
    assert_denied(&custom(nested), "cidr", "${X}");
    for filler in ["${", "{{", "<a", "__a", "$(", "%a ", "a=", "[],", "- ", "é"] {
        let file = format!("a: x{}\npodCIDR: ${{X}}\n", filler.repeat(20_000));
        assert_denied(&config_map("kubelet", &file), "podCIDR", "${X}");
    }
}
