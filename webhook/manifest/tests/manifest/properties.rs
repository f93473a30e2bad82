//! Random edits of awkward documents, and random damage to them.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use wasmgate_manifest::{Step, read_documents, read_values};

const SAMPLES: [&str; 5] = [
    "# head\nkind:  'A' # k\nspec:\n    # list\n    items:\n      - name: é # n\n        port: 0x50\n\n      -\n        - \"q\"\n      - # none\n    # tail\n    text: |\n      one\n\n        two\n\nz:",
    "a: &a\n  k: &s v # s\n  l: [*s, 2]\nb:\n  j: 1\n  <<: *a\n  k: own\nc: *a\nd:\n- *s\n- <<: [*a]\n- &n\n",
    "a: >-\n  one two\n  three\nb: 'x\n  y'\nc: |+\n  k\n\nd: !!str 1\nd: {e: , f, g: [h: 1, !!str 2]}\n...\n",
    "{\n  \"a\": [1, {\"b\":null}],\n  \"c\": {},\n  \"d\": {\n    \"e\": \"\\u00e9\"\n  }\n}\n",
    "  a:\r\n  - - 1 # one\r\n    - 2\r\n  - b: |-\r\n     x\r\n  c: ~\r\n",
];
const UNTOUCHED: &str = "untouched:   [ 'as' ,is ]  # here";

fn text() -> impl Strategy<Value = String> {
    let pieces = vec![
        "a", "one", "é", " ", "\n", "\n", "\t", "\r", "#", ": ", "-", "---", "'", "\"", "\\", "no", "1",
        "<<", "*a", ",", "{", "]", "|", "\u{85}", "\u{0}", "~", ".", "? ", "&a ", "!",
    ];
    prop::collection::vec(select(pieces), 0..5).prop_map(|pieces| pieces.concat())
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![3 => text().prop_map(Value::from), 1 => select(vec![json!(null), json!(true), json!(2), json!(-0.5)])];
    leaf.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

type Change = (Vec<Index>, u8, String, Value);

fn changes() -> impl Strategy<Value = Vec<Change>> {
    prop::collection::vec((prop::collection::vec(any::<Index>(), 1..5), 0..5u8, text(), value()), 1..4)
}

fn apply(value: &mut Value, path: &[Index], change: &Change) {
    let (_, kind, key, new) = change.clone();
    match (value, path) {
        (Value::Object(object), [at, rest @ ..]) if !object.is_empty() => {
            let name = object.keys().nth(at.index(object.len())).unwrap().clone();
            match kind {
                0 if rest.is_empty() && object.len() > 1 => drop(object.shift_remove(&name)),
                1 if rest.is_empty() => drop(object.insert(key, new)),
                2 if rest.is_empty() => {
                    let moved = object.shift_remove(&name).unwrap();
                    object.insert(key, if new.is_string() { moved } else { json!([{"in": moved}]) });
                }
                _ => apply(&mut object[&name], rest, change),
            }
        }
        (Value::Array(items), [at, rest @ ..]) if !items.is_empty() => {
            let at = at.index(items.len());
            match kind {
                0 if rest.is_empty() => drop(items.remove(at)),
                1 if rest.is_empty() => items.insert(at, new),
                _ => apply(&mut items[at], rest, change),
            }
        }
        (Value::String(text), _) if kind == 3 => {
            text.insert_str(text.floor_char_boundary(text.len() / 2), &key)
        }
        (value, _) => *value = new,
    }
}

fn changed(value: &Value, changes: &[Change]) -> Value {
    let mut value = value.clone();
    changes.iter().for_each(|change| apply(&mut value, &change.0, change));
    value
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_edit_reads_back_and_spares_the_rest(sample in select(&SAMPLES[..]), changes in changes()) {
        let mut new = changed(&read_values(sample).unwrap()[0], &changes);
        let is_json = sample.starts_with('{');
        let source = match sample.as_bytes()[0] {
            b'{' => sample.to_owned(),
            b' ' => format!("  {UNTOUCHED}\r\n{sample}"),
            _ => format!("{UNTOUCHED}\n{sample}"),
        };
        if !is_json {
            new["untouched"] = json!(["as", "is"]);
        }
        let edited = read_documents(&source).next().unwrap().unwrap().edit(&new).unwrap();
        prop_assert_eq!(&read_values(&edited.text).unwrap()[0], &new);
        prop_assert_eq!(edited.lost_comments, 0, "{}", edited.text);
        if is_json {
            prop_assert_eq!(serde_json::from_str::<Value>(&edited.text).unwrap(), new);
        } else {
            prop_assert!(edited.text.contains(UNTOUCHED), "{}", edited.text);
        }
    }

    #[test]
    fn damaged_text_is_refused_or_still_edits(
        sample in select(&SAMPLES[..]),
        damage in prop::collection::vec((any::<Index>(), 0..4usize, text()), 1..3),
        changes in changes(),
    ) {
        let mut source = sample.to_owned();
        for (at, length, text) in damage {
            let start = source.floor_char_boundary(at.index(source.len()));
            source.replace_range(start..source.ceil_char_boundary(start + length), &text);
        }
        for read in read_documents(&source) {
            let document = match read {
                Ok(document) => document,
                Err(malformed) => {
                    prop_assert!(source.is_char_boundary(malformed.error.offset));
                    continue;
                }
            };
            for key in ["a", "b", "c", "d", "spec"] {
                prop_assert!(source.get(document.locate(&[Step::Key(key.to_string())], Some(1..3))).is_some());
            }
            let new = changed(document.value(), &changes);
            if new.is_object() {
                prop_assert_eq!(read_values(&document.edit(&new).unwrap().text).unwrap(), [new]);
            }
        }
    }
}
