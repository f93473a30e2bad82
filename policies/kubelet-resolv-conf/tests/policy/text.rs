//! Edits keep every other byte, in YAML and in JSON.

use node_resolvers::SYSTEMD_FILE;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wasmgate_sdk::json;
use wasmgate_sdk::testing::{Case, Verdict};

use crate::samples::outcome;
use crate::{STUB, config_map, evaluate, on, text};

fn spell_out(short: &str) -> String {
    short.replace('K', "KubeletConfiguration").replace("STUB", STUB).replace("SYSTEMD", SYSTEMD_FILE)
}

fn set(source: &str) -> Verdict {
    evaluate(Case::create(config_map(source)).settings(json!({"path": "/good"})))
}

fn remove(source: &str) -> Verdict {
    evaluate(on(&["AlmaLinux 9.4"], Case::create(config_map(source))))
}

#[track_caller]
fn assert_edits(edit: fn(&str) -> Verdict, pairs: &[(&str, &str)]) {
    for (before, after) in pairs {
        let verdict = edit(&spell_out(before));
        assert_eq!(text(&verdict), spell_out(after), "{verdict:?}");
        assert!(edit(text(&verdict)).is_silent(), "{after}");
    }
}

#[test]
fn the_path_is_set() {
    assert_edits(
        set,
        &[
            ("kind: K", "kind: K\nresolvConf: /good"),
            ("# é\r\nkind: K # a\r\nb: 1\r\n", "# é\r\nkind: K # a\r\nresolvConf: /good\r\nb: 1\r\n"),
            ("\u{feff}---\n  kind: 'K'\n...\n", "\u{feff}---\n  kind: 'K'\n  resolvConf: /good\n...\n"),
            (
                "a:\n  resolvConf: x\n# resolvConf: y\nkind: K\n",
                "a:\n  resolvConf: x\n# resolvConf: y\nkind: K\nresolvConf: /good\n",
            ),
            ("a: |\n  resolvConf: STUB\nkind: K\n", "a: |\n  resolvConf: STUB\nkind: K\nresolvConf: /good\n"),
            ("kind: Other\n---\nkind: K\n", "kind: Other\n---\nkind: K\nresolvConf: /good\n"),
            ("resolvConf:\nkind: K\n", "resolvConf: /good\nkind: K\n"),
            ("kind: K\nresolvConf: # a\n", "kind: K\nresolvConf: /good # a\n"),
            ("kind: K\nresolvConf: null\n", "kind: K\nresolvConf: /good\n"),
            ("kind: K\n\"resolvConf\" :  'STUB'  # a\n", "kind: K\n\"resolvConf\" :  /good  # a\n"),
            ("kind: K\nresolvConf:\n  STUB\n", "kind: K\nresolvConf:\n  /good\n"),
            ("kind: K\nresolvConf: /a\nresolvConf: STUB\n", "kind: K\nresolvConf: /a\nresolvConf: /good\n"),
            (r#"{"kind":"K"}"#, r#"{"kind":"K","resolvConf": "/good"}"#),
            (
                "{\n\t\"kind\": \"K\",\n\t\"a\": []\n}",
                "{\n\t\"kind\": \"K\",\n\t\"resolvConf\": \"/good\",\n\t\"a\": []\n}",
            ),
            (r#"{"resolvConf":"STUB" ,"kind":"K"}"#, r#"{"resolvConf":"/good" ,"kind":"K"}"#),
        ],
    );
}

#[test]
fn the_path_is_removed() {
    assert_edits(
        remove,
        &[
            ("resolvConf: SYSTEMD # a\r\nkind: K\r\n", "kind: K\r\n"),
            ("kind: K\nresolvConf: \"SYSTEMD\"", "kind: K\n"),
            ("resolvConf: STUB\nkind: K\nresolvConf: SYSTEMD\na: 1\n", "kind: K\na: 1\n"),
            (r#"{"resolvConf": "SYSTEMD", "kind": "K"}"#, r#"{"kind": "K"}"#),
            ("{\n \"kind\": \"K\",\n \"resolvConf\": \"SYSTEMD\"\n}", "{\n \"kind\": \"K\"\n}"),
        ],
    );
}

#[test]
fn a_path_with_punctuation_is_quoted() {
    let verdict =
        evaluate(Case::create(config_map(&spell_out("kind: K"))).settings(json!({"path": "/a,b:"})));
    assert_eq!(text(&verdict), spell_out("kind: K\nresolvConf: \"/a,b:\""));
}

#[test]
fn what_is_not_understood_is_not_edited() {
    for (source, expected) in [
        ("kind: K\na: [", "warned"),
        (&format!("kind: K\na: [{}]", "1,".repeat(40_000)), "warned"),
        ("kind: K\nresolvConf: /a\nresolverConfig: /b", "warned"),
        ("kind: K\na: &a /x\nresolvConf: *a", "unchanged"),
        ("kind: K\n<<: {resolvConf: /x}", "unchanged"),
        ("kind: K\nresolvConf: [a]", "unchanged"),
        ("- kind\n- K", "unchanged"),
    ] {
        assert_eq!(outcome(&set(&spell_out(source))), expected, "{source}");
    }
}

#[test]
fn a_syntax_fault_is_quoted_by_its_line() {
    for (source, line) in [
        ("kind: K\nb:\n  a: b: c\nz: 1\n", "a: b: c"),
        ("\u{feff}# é\r\nkind: K\r\na: b: c\r\nz: 1\r\n", "a: b: c"),
        ("kind: K\na: [\n\n", "a: ["),
    ] {
        let warning = set(&spell_out(source)).warnings.remove(0);
        assert!(warning.message.contains("not valid YAML"), "{warning:?}");
        assert_eq!(warning.value.trim_matches('"'), line);
    }
}

const PIECES: &[&str] = &[
    "\n",
    "\r\n",
    " ",
    "\nresolvConf: ",
    "\nresolvConf: STUB",
    "SYSTEMD",
    "\nkind: K\n",
    "\na: ",
    "{",
    "}",
    "[",
    ",",
    "\"",
    "#",
    "|-\n ",
    "&a ",
    "*a",
    "!!str ",
    "? ",
    "\n---\n",
    "é",
    "\u{feff}",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(10250), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_survived_and_any_edit_is_final(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..8)) {
        for edit in [set, remove] {
            let first = edit(&spell_out(&format!("kind: K\nb: 1{}", pieces.concat())));
            prop_assert_eq!(&first.failure, &None);
            prop_assert!(text(&first).contains("\nb: 1"));
            prop_assert!(!edit(text(&first)).changed);
        }
    }
}
