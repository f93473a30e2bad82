use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use wasmgate_core::json::Document;
use wasmgate_core::{Chain, ClusterFacts, Inventory, Listing, Lookup, ObjectName, from_value};

use crate::{deny, policy};

fn lookup(fields: &[&str], keys: &[&str]) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "fields": fields, "keys": keys})
}

fn service(namespace: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}

fn values(listing: &Listing) -> Vec<Value> {
    serde_json::from_slice(&Vec::from_iter(listing.json()).concat()).unwrap()
}

#[test]
fn a_policy_sees_its_own_fields_whatever_the_others_declare() {
    let narrow = lookup(&["spec.ports.port", r#"spec.selector["a.b/c"]"#, "status.x"], &["spec.type"]);
    let policies = [narrow, lookup(&[], &[])].map(|it| policy("p", json!({"lookups": [it]}), |_| deny()));
    let chain = Chain::new(policies.to_vec(), ClusterFacts::default(), Inventory::of_files());
    let ports = json!([{"port": 80, "name": "web"}, {"name": "none"}]);
    let whole = service(
        "shop",
        "web",
        json!({"ports": ports, "selector": {"a.b/c": "1", "d": "2"}, "type": "X", "more": 1}),
    );
    chain.add_manifest(&whole, "default");
    let seen =
        policies.map(|it| values(&chain.inventory().read(&it.lookups[0], |table| table.list(None)).unwrap()));
    let part =
        service("shop", "web", json!({"ports": [{"port": 80}, {}], "selector": {"a.b/c": "1"}, "type": "X"}));
    assert_eq!(seen, [[part], [whole]]);
}

#[test]
fn a_kind_that_is_listed_twice_has_the_fields_and_keys_of_both() {
    let merged = |both: [Value; 2]| json!(*policy("p", json!({"lookups": both}), |_| deny()).lookups);
    let first = lookup(&["a"], &["k"]);
    assert_eq!(
        merged([first.clone(), lookup(&["b", "a"], &["l"])]),
        json!([lookup(&["a", "b"], &["k", "l"])])
    );
    assert_eq!(
        merged([first, lookup(&[], &[])]),
        json!([{"apiVersion": "v1", "kind": "Service", "keys": ["k"]}])
    );
}

#[test]
fn objects_stay_until_the_last_chain_that_reads_them_is_gone() {
    let inventory = Arc::new(Inventory::default());
    inventory.start_watching();
    let reader = policy("p", json!({"lookups": [lookup(&[], &[])]}), |_| deny());
    let [first, second] =
        [(); 2].map(|()| Chain::new(vec![reader.clone()], ClusterFacts::default(), inventory.clone()));
    let is_known = || inventory.read(&reader.lookups[0], |_| ()).is_ok();
    inventory.replace(&reader.lookups[0], BTreeMap::new());
    drop(first);
    inventory.forget(&reader.lookups[0]);
    assert!(is_known());
    drop(second);
    assert!(!is_known());
}

#[test]
fn objects_that_were_listed_last_outlive_the_chain_that_they_were_listed_for() {
    let inventory = Arc::new(Inventory::default());
    inventory.start_watching();
    let reader = policy("p", json!({"lookups": [lookup(&[], &[])]}), |_| deny());
    let chain = Chain::new(vec![reader.clone()], ClusterFacts::default(), inventory.clone());
    inventory.forget(&reader.lookups[0]);
    inventory.replace(&reader.lookups[0], BTreeMap::new());
    drop(chain);
    assert!(inventory.read(&reader.lookups[0], |_| ()).is_ok());
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_key_finds_what_a_search_of_the_list_finds(
        writes in prop::collection::vec(("[ab]", "[xyz]", prop::option::of(prop::collection::vec(0..5_usize, 0..3)), any::<bool>()), 1..30),
    ) {
        let choices = [json!("1"), json!(1), json!({"a": 1, "b": 2}), json!({"b": 2, "a": 1}), json!({"a": 2, "b": 1})];
        let (inventory, mut stored) = (Inventory::default(), BTreeMap::new());
        let lookup: Lookup = from_value(&lookup(&[], &["spec.ports.port"])).unwrap();
        inventory.replace(&lookup, BTreeMap::new());
        for (namespace, name, ports, lists_again) in writes {
            let ports = ports.map(|ports| Vec::from_iter(ports.iter().map(|at| json!({"port": choices[*at]}))));
            let object = ports.map(|ports| service(&namespace, &name, json!({"ports": ports})));
            let name = ObjectName::new(&namespace, &name);
            stored.remove(&name);
            stored.extend(object.clone().map(|object| (name.clone(), object)));
            if lists_again {
                inventory.replace(&lookup, stored.iter().map(|(name, it)| (name.clone(), lookup.keep(it))).collect());
            } else {
                inventory.update(&lookup, name, object.map(|it| lookup.keep(&it)));
            }
            for namespace in [None, Some("a"), Some("b")] {
                let listed = values(&inventory.read(&lookup, |table| table.list(namespace)).unwrap());
                let within = stored.iter().filter(|(name, _)| namespace.is_none_or(|it| it == name.namespace));
                prop_assert_eq!(&listed, &Vec::from_iter(within.map(|(_, it)| it.clone())));
                for wanted in &choices {
                    let value = Document::from_value(wanted).unwrap();
                    let found = inventory.read(&lookup, |table| table.find("spec.ports.port", value.root(), namespace));
                    let has_it = |it: &&Value| it["spec"]["ports"].as_array().unwrap().contains(&json!({"port": wanted}));
                    prop_assert_eq!(values(&found.unwrap().unwrap()), Vec::from_iter(listed.iter().filter(has_it).cloned()));
                }
            }
        }
    }
}
