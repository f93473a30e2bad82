//! A module with a start function always gets a new instance, so its twin without one must answer as it does.
#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

use std::sync::{Arc, LazyLock};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use wasmgate_core::{Evaluator, Failure, RequestBuilder, Review};

use super::super::Native;
use crate::{Runtime, compiler, guest};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new(None).unwrap());

const START: &str = "(func $start) (start $start)";

/// It warns with a hash of its memory and globals, before and after `body`.
fn module(pages: u32, items: &str, body: &str) -> Native {
    let text = format!(
        r#"(module
          (import "wasmgate_v1" "root" (func $root (param i32) (result i32)))
          (import "wasmgate_v1" "read" (func $read (param i32 i32 i32 i32) (result i32)))
          (import "wasmgate_v1" "report" (func $report (param i32 i32 i32 i32 i32 i32)))
          (memory (export "memory") {pages})
          (global $i32 (mut i32) (i32.const 7)) (global $fixed i32 (i32.const 8)) (global $i64 (mut i64) (i64.const 9))
          (global $f32 (mut f32) (f32.const nan:0x200001)) (global $f64 (mut f64) (f64.const -0))
          (data (i32.const 4090) "across two pages") (data (i32.const 60000) "more")
          {items}
          (func $tell (local $at i32) (local $hash i64)
            (local.set $hash (i64.add
              (i64.add (global.get $i64) (i64.reinterpret_f64 (global.get $f64)))
              (i64.extend_i32_u (i32.add (global.get $i32) (i32.reinterpret_f32 (global.get $f32))))))
            (loop $words
              (local.set $hash (i64.rotl
                (i64.mul (i64.xor (local.get $hash) (i64.load (local.get $at))) (i64.const 0x100000001b3)) (i64.const 29)))
              (br_if $words (i32.lt_u
                (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.shl (memory.size) (i32.const 16)))))
            (call $report (i32.const 1) (i32.const 0)
              (i32.shr_u (i32.wrap_i64 (local.get $hash)) (i32.const 1)) (i32.const -1) (i32.const 0) (i32.const 0)))
          (func $body (param f64 i32) (local i64 i64 f32) {body})
          (func (export "wasmgate_evaluate") (call $tell) (call $body (f64.const 0) (i32.const 0)) (call $tell)))"#
    );
    let wasm = wat::parse_str(text).unwrap();
    Native::new(&wasm, &compiler::compile(&RUNTIME.engine, &wasm).unwrap()).unwrap()
}

fn review() -> Review {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "secret".repeat(2000)}});
    RequestBuilder::create(&object).build().unwrap()
}

/// The hashes, and how much of the memory limit was used.
fn run(module: &Native, review: &Review, memory_mib: u32) -> Result<(Vec<usize>, usize), Failure> {
    guest::without_a_policy(memory_mib, async |input| {
        let warnings = module.evaluate(review, *input).await?.warnings;
        Ok((warnings.into_iter().map(|it| it.span.unwrap().start).collect(), input.meter.bytes()))
    })
}

fn idle(module: &Native) -> usize {
    module.kept.as_ref().map_or(0, |kept| kept.idle.lock().len())
}

/// Returns how many instances were kept.
fn compare_with_new_instances(pages: u32, items: &str, body: &str) -> usize {
    let (own, twin, review) =
        (module(pages, items, body), module(pages, &format!("{items} {START}"), body), review());
    let expected = run(&twin, &review, 64);
    assert_eq!(idle(&twin), 0);
    for _ in 0..3 {
        assert_eq!(run(&own, &review, 64), expected, "{body}");
    }
    idle(&own)
}

/// Mostly close to the edge of a page.
fn place(bytes: u32) -> impl Strategy<Value = u32> + Clone {
    let near = prop_oneof![0..9_u32, 0..300_u32, 0..4096_u32];
    (1..=bytes / 4096, near, any::<bool>()).prop_map(|(page, near, is_before)| {
        if is_before { page * 4096 - near } else { (page - 1) * 4096 + near }
    })
}

fn write(bytes: u32) -> impl Strategy<Value = String> {
    let stores =
        "i32.store i32.store8 i32.store16 i64.store i64.store8 i64.store16 i64.store32 f32.store f64.store";
    let store = proptest::sample::select(Vec::from_iter(stores.split(' ')));
    let length = prop_oneof![0..20_u32, place(16 << 10), place(bytes)];
    let span = (place(bytes), length).prop_map(move |(start, length)| (start, length.min(bytes - start)));
    prop_oneof![
        6 => (store, place(bytes), prop_oneof![0..300_u32, place(bytes)]).prop_map(move |(store, at, offset)| {
            let (at, kind) = (at.min(bytes - 8), &store[..3]);
            let offset = offset.min(at);
            format!("({store} offset={offset} (i32.const {}) ({kind}.const -3))", at - offset)
        }),
        1 => span.clone().prop_map(|(at, length)| {
            format!("(memory.fill (i32.const {at}) (i32.const 5) (i32.const {length}))")
        }),
        1 => span.clone().prop_map(move |(at, length)| {
            format!("(memory.copy (i32.const {at}) (i32.const {}) (i32.const {length}))", 4090.min(bytes - length))
        }),
        1 => span.prop_map(|(at, length)| {
            format!("(drop (call $read (i32.const 2) (call $root (i32.const 0)) (i32.const {at}) (i32.const {length})))")
        }),
        1 => proptest::sample::select(&["i32", "i64", "f32", "f64"][..])
            .prop_map(|kind| format!("(global.set ${kind} ({kind}.const 1234))")),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 250, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_kept_instance_is_as_good_as_new(
        (pages, writes) in (1..=8_u32).prop_flat_map(|pages| (Just(pages), proptest::collection::vec(write(pages << 16), 1..5)))
    ) {
        prop_assert_eq!(compare_with_new_instances(pages, "", &writes.concat()), 1);
    }
}

#[test]
fn a_store_that_ends_far_into_the_next_page_is_undone() {
    for offset in (0..14).map(|bits| (1 << bits) - 1) {
        let body = format!("(i64.store offset={offset} (i32.const 12287) (i64.const -1))");
        assert_eq!(compare_with_new_instances(1, "", &body), 1);
    }
}

#[test]
fn what_cannot_be_undone_costs_the_instance() {
    let store = "(i32.store (i32.const 20000) (i32.const 1))";
    let table = "(table 1 funcref) (elem $functions func $root)";
    let unless_empty = "(if (i32.eqz (ref.is_null (table.get (i32.const 0)))) (then unreachable))";
    for (pages, items, body) in [
        (1, "", "(drop (memory.grow (i32.const 1)))".to_owned()),
        (1, "", format!("{store} unreachable")),
        (1, "", "(memory.fill (i32.const 1) (i32.const 1) (i32.const -1))".to_owned()),
        (1, "", "(v128.store (i32.const 20000) (v128.const i64x2 1 2))".to_owned()),
        (
            1,
            "(data $text \"x\")",
            "(memory.init $text (i32.const 9) (i32.const 0) (i32.const 1)) (data.drop $text)".to_owned(),
        ),
        (1, table, format!("{unless_empty} (table.set (i32.const 0) (ref.func $root))")),
        (
            1,
            table,
            format!("{unless_empty} (table.init $functions (i32.const 0) (i32.const 0) (i32.const 1))"),
        ),
        (1, "(global (export \"wasmgate:1:written\") (mut i64) (i64.const 0))", store.to_owned()),
        (1, "(global (export \"wasmgate:1:other\") i32 (i32.const 0))", store.to_owned()),
        (9, "", store.to_owned()),
        (1, &"(global (mut i32) (i32.const 0))".repeat(13), store.to_owned()),
        (1, "", store.repeat(5000)),
    ] {
        assert_eq!(compare_with_new_instances(pages, items, &body), 0, "{items} {body}");
    }
}

#[test]
fn a_module_cannot_name_what_is_added_to_it() {
    for body in ["(global.set 0 (i64.const 0))", "(local.set 0 (i32.const 0))"] {
        let wasm =
            wat::parse_str(format!(r#"(module (memory 1) (func (export "wasmgate_evaluate") {body}))"#));
        let error = RUNTIME.load(&wasm.unwrap()).err().unwrap().to_string();
        assert!(error.contains("index out of bounds"), "{error}");
    }
}

#[test]
fn a_kept_instance_counts_against_each_policys_limit() {
    let (module, review) = (module(1, "(table 400000 funcref)", ""), review());
    assert!(run(&module, &review, 64).is_ok());
    assert_eq!(idle(&module), 1);
    assert_eq!(run(&module, &review, 2), Err(Failure::OutOfMemory(2)));
}

#[test]
fn a_kept_instance_lets_go_of_the_request() {
    let (module, review) = (module(1, "", ""), review());
    assert!(run(&module, &review, 64).is_ok());
    assert_eq!((idle(&module), Arc::strong_count(review.document())), (1, 1));
}

#[test]
fn recording_does_not_cost_a_module_its_depth_of_calls() {
    let store = |n| format!("(i32.store offset={} (local.get $at) (local.get $depth))", n * 128);
    let stores: String = (0..32).map(store).collect();
    let descend = format!(
        "(func $descend (param $depth i32) (param $at i32) {stores}
           (if (local.get $depth) (then (call $descend (i32.sub (local.get $depth) (i32.const 1)) (local.get $at))))
           {stores})"
    );
    assert_eq!(
        compare_with_new_instances(1, &descend, "(call $descend (i32.const 10000) (global.get $i32))"),
        1
    );
}
