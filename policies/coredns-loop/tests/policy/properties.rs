use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use wasmgate_sdk::json;

use crate::{corefile, create, evaluate};

const WORDS: &[&str] = &[
    "\n",
    "\n",
    " ",
    " ",
    "\r",
    "\"",
    "\\",
    "#",
    ",",
    " {\n",
    "\n}\n",
    ".",
    ". {\n",
    "\nforward . ",
    " 127.0.0.1",
    " ::1",
    " 192.0.2.7",
    "\"127.0.0.1\"",
    "\nimport a",
    "(a)",
    "\nbind ",
    "\nexcept ",
    "10.0.0.0/9",
    "::/129",
    "é",
    "\u{2003}",
    "%",
    ":",
];
const TARGETS: &[&str] =
    &["127.0.0.1:1", "[::1]:1", "127.0.0.1:2", "127.0.0.1:3", "127.0.0.1:4", "192.0.2.7"];
const SOCKETS: [(&str, u8); 6] =
    [(".", 1), (".", 2), (".", 3), ("corp.test", 1), ("corp.test", 2), ("corp.test", 4)];

/// Follows every path of a query through generated blocks, without the policy's parser or graph.
fn comes_back(text: &str, zones: &[&str], port: &str, hops: usize) -> bool {
    let block = zones.iter().find_map(|zone| text.split_once(&format!("\n{zone}:{port} {{\n forward . ")));
    let targets = block.and_then(|(_, rest)| rest.lines().next()).unwrap_or_default();
    let mut ports = targets.split(' ').filter_map(|target| Some(target.rsplit_once(':')?.1));
    hops > SOCKETS.len() || ports.any(|port| comes_back(text, zones, port, hops + 1))
}

fn has_cycle(text: &str) -> bool {
    let names: [&[&str]; 2] = [&["."], &["corp.test", "."]];
    names.iter().any(|zones| ["1", "2", "3", "4"].iter().any(|port| comes_back(text, zones, port, 0)))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_survived_and_any_repair_is_final(words in vec(select(WORDS), 0..24), start in select(&["", ".\nforward . "][..])) {
        let first = evaluate(create(&(start.to_owned() + &words.concat())));
        prop_assert_eq!(&first.failure, &None);
        let second = evaluate(create(corefile(&first)));
        prop_assert!(!second.changed);
        prop_assert_eq!(first.warnings.len(), second.warnings.len());
    }

    #[test]
    fn exactly_the_cycles_are_acted_on(blocks in vec(vec(select(TARGETS), 0..3), SOCKETS.len()), has_upstreams: bool) {
        let run = |text: &str| evaluate(if has_upstreams { create(text) } else { create(text).settings(json!({})) });
        let text: String = (SOCKETS.iter().zip(&blocks).filter(|(_, targets)| !targets.is_empty()))
            .map(|((zone, port), targets)| format!("\n{zone}:{port} {{\n forward . {}\n}}", targets.join(" ")))
            .collect();
        let verdict = run(&text);
        let repaired = corefile(&verdict);
        prop_assert_eq!(verdict.is_silent(), !has_cycle(&text));
        prop_assert!(verdict.is_denied() || !has_cycle(repaired));
        prop_assert!(!run(repaired).changed);
        prop_assert_eq!(repaired.matches("192.0.2.7").count(), text.matches("192.0.2.7").count());
        prop_assert!(repaired.split_once("corp.test").is_none_or(|(_, private)| !private.contains("192.0.2.53")));
    }
}
