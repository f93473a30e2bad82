use base64::Engine;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use wasmgate_core::json::{Document, MAX_DEPTH, Node, ParseError, diff, to_patch};
use wasmgate_core::{Action, Edit, Path, Reply, Step, abi};

use crate::{chain, create, policy};

fn value() -> impl Strategy<Value = Value> {
    let numbers =
        ["0", "-1", "1.0", "9007199254740993", "9223372036854775807", "0.1234567890123456789012", "1e+400"];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        proptest::sample::select(numbers.to_vec()).prop_map(|text| serde_json::from_str(text).unwrap()),
        "[ab\"\\\\\n\u{e9}\u{1F600} ]{0,12}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 5, |inner| {
        let key = "name|[a0~/\"]{0,2}";
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..5).prop_map(|members| members.into_iter().collect()),
        ]
    })
}

fn places(value: &Value, here: Path) -> Vec<Path> {
    let children: Vec<(Step, &Value)> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (Step::Index(index), item)).collect()
        }
        Value::Object(members) => {
            members.iter().map(|(key, member)| (Step::Key(key.clone()), member)).collect()
        }
        _ => Vec::new(),
    };
    children
        .into_iter()
        .flat_map(|(step, child)| places(child, here.join(step)))
        .chain([here.clone()])
        .collect()
}

/// Edits somewhere under `spec`, chosen from the object that the policy is given.
fn edits(script: &[(Index, u8, Value)], object: &Value) -> Vec<Edit> {
    let places = places(&object["spec"], Path::from_keys(&["spec"]));
    let edit = |(place, action, value): &(Index, u8, Value)| {
        let (path, value) = (place.get(&places).clone(), value.clone());
        let action = match (action % 4, path.find(object), path.0.last()) {
            (0, ..) => Action::Remove,
            (1, Some(Value::Array(_)), _) => Action::Append(value),
            (2, _, Some(Step::Index(_))) => Action::InsertBefore(value),
            _ => Action::Set(value),
        };
        Edit { path, action }
    };
    let edits: Vec<Edit> = script.iter().map(edit).collect();
    if abi::apply(&mut object.clone(), edits.clone()).is_ok() { edits } else { Vec::new() }
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_patch_gives_what_the_policies_give_in_turn(
        spec in value(),
        untouched in value(),
        scripts in prop::collection::vec(prop::collection::vec((any::<Index>(), any::<u8>(), value()), 0..3), 1..4),
    ) {
        let object = json!({"apiVersion": "example.com/v1", "kind": "Thing", "spec": spec, "unknown": untouched});
        let mut expected = object.clone();
        for script in &scripts {
            let edits = edits(script, &expected);
            abi::apply(&mut expected, edits).unwrap();
        }
        let scripted = |script: Vec<_>| policy("p", json!({}), move |object| Reply { edits: edits(&script, object), ..Reply::default() });
        let verdict = chain(scripts.into_iter().map(scripted)).admit(&create(&object));
        let response = serde_json::from_slice::<Value>(&verdict.to_response()).unwrap()["response"].take();
        prop_assert_eq!(&response["allowed"], true);

        let decode = |text| serde_json::from_slice(&base64::prelude::BASE64_STANDARD.decode(text).unwrap()).unwrap();
        let patch: json_patch::Patch = response["patch"].as_str().map(decode).unwrap_or_default();
        let mut patched = object.clone();
        json_patch::patch(&mut patched, &patch).unwrap();
        prop_assert_eq!(&patched, &expected);
        prop_assert_eq!(patch.is_empty(), expected == object);
        prop_assert!(patch.iter().all(|operation| operation.path().as_str().starts_with("/spec")));
        prop_assert!(patch.is_empty() || !response["warnings"].is_null());
    }

    #[test]
    fn a_spliced_index_is_that_of_its_text(value in value(), pretty: bool, place: Index, replacement in value()) {
        let document = Document::parse(if pretty { format!("{value:#}") } else { value.to_string() }).unwrap();
        let node = document.node(place.index(document.value_count()) as u32).unwrap();
        let spliced = node.replaced_with(&replacement).unwrap();
        let parsed = Document::parse(spliced.root().raw().to_vec()).unwrap();
        let describe = |document: &Document| -> Vec<_> {
            let nodes = (0..).map_while(|index| document.node(index));
            nodes.map(|it| (it.to_string(), it.key().map(String::from), it.next_sibling().map(Node::index), it.to_value())).collect()
        };
        prop_assert_eq!(describe(&spliced), describe(&parsed));
        prop_assert_eq!(spliced.node(node.index()).unwrap().to_value(), replacement);
    }

    #[test]
    fn the_index_reads_what_serde_json_reads(value in value(), pretty: bool, cut: Index, byte: u8) {
        let mut text = if pretty { format!("{value:#}") } else { value.to_string() }.into_bytes();
        let document = Document::parse(text.clone()).unwrap();
        prop_assert_eq!(&document.root().to_value(), &value);
        for place in places(&value, Path::default()) {
            let node = document.root().find(&place.0).unwrap();
            prop_assert_eq!(document.root().path_to(node), Some(place));
        }

        *cut.get_mut(&mut text) = byte;
        let ours = Document::parse(text.clone()).map(|document| document.root().to_value());
        prop_assert_eq!(ours.ok(), serde_json::from_slice::<Value>(&text).ok());
    }
}

#[test]
fn a_replacement_counts_the_depth_of_its_place() {
    let document = Document::parse(r#"[[],{"a":0},[]]"#).unwrap();
    let replaced = |depth| {
        let nested = (0..depth).fold(json!(0), |inner, _| json!([inner]));
        document.node(3).unwrap().replaced_with(&nested).err()
    };
    assert_eq!([MAX_DEPTH - 2, MAX_DEPTH - 1].map(replaced), [None, Some(ParseError::TooDeep)]);
}

#[test]
fn dropping_the_repeat_of_a_key_does_not_remove_the_key() {
    let [old, new] = [r#"{"a":1,"a":2}"#, r#"{"a":2,"x":0}"#].map(|text| Document::parse(text).unwrap());
    let mut patched = old.root().to_value();
    json_patch::patch(&mut patched, &to_patch(diff(old.root(), new.root()))).unwrap();
    assert_eq!(patched, new.root().to_value());
}
