//! What must hold for any input to the parsers written here. Each check panics when it does not.
#![allow(clippy::unwrap_used, reason = "a panic is how a check fails")]

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use wasmgate_core::json::{Document, to_patch};
use wasmgate_core::{
    Budget, Chain, ClusterFacts, Evaluator, Facts, Failure, Input, Module, Operation, PendingReply, Policy,
    PolicySpec, Reply, RequestBuilder, Review,
};
use wasmgate_sdk::testing::Case;

pub const TARGETS: [&str; 4] = ["corefile", "placeholders", "index", "reply"];

pub fn check(target: &str, input: &[u8]) {
    match target {
        "corefile" => corefile(&String::from_utf8_lossy(input)),
        "placeholders" => placeholders(&String::from_utf8_lossy(input)),
        "index" => index(input),
        "reply" => reply(input),
        _ => panic!("FUZZ_TARGET must be one of {TARGETS:?}"),
    }
}

fn config_map(data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "coredns", "namespace": "kube-system"}, "data": data})
}

/// A repair is complete: what it admits, it admits again unchanged.
fn corefile(text: &str) {
    let run = |object: Value| {
        let case = Case::create(object).cluster(json!({"clusterDNS": "10.96.0.10"}));
        let settings = json!({"upstreams": ["192.0.2.53", "192.0.2.54"], "nodeResolvConfLoops": true});
        case.settings(settings).run_with_settings(coredns_loop::evaluate)
    };
    let first = run(config_map(json!({"Corefile": text})));
    assert_eq!(first.failure, None);
    if first.changed && !first.is_denied() {
        let second = run(first.object);
        assert!(!second.changed && !second.is_denied(), "{second:?}");
    }
}

/// It never edits, and each span that it reports lies on character boundaries.
fn placeholders(text: &str) {
    let container =
        json!({"command": ["/bin/app"], "args": [text], "env": [{"name": "POD_CIDR", "value": text}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}});
    for object in [config_map(json!({"config": text})), pod] {
        let verdict = Case::create(object).run(cidr_placeholders::evaluate);
        assert!(!verdict.changed && verdict.failure.is_none());
    }
}

/// The index takes exactly the JSON that serde_json takes, and reads the same values.
fn index(text: &[u8]) {
    let ours = Document::parse(text.to_vec()).map(|document| document.root().to_value());
    let theirs = serde_json::from_slice::<Value>(text);
    // serde_json stops one level sooner, and gives one key a meaning of its own.
    let comparable = !theirs.as_ref().is_err_and(|error| error.to_string().contains("recursion"))
        && !ours.as_ref().is_ok_and(|value| value.to_string().contains("$serde_json"))
        && !String::from_utf8_lossy(text).contains("$serde_json");
    if comparable {
        assert_eq!(ours.ok(), theirs.ok());
    }
    if let Ok(review) = Review::parse(text.to_vec()) {
        answer(&chain(br#"{"patch": [{"op": "add", "path": "/spec", "value": {"a": 1}}]}"#), &review);
    }
}

fn reply(json: &[u8]) {
    static REVIEWS: LazyLock<[Review; 2]> = LazyLock::new(|| {
        let pod = |image| {
            let containers =
                json!([{"name": "a", "image": image}, {"name": "b", "image": "b", "args": [1.5, null]}]);
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": containers}})
        };
        let (old_object, object) = (&pod("old"), &pod("new"));
        let update =
            RequestBuilder { operation: Operation::Update, old_object, ..RequestBuilder::create(object) };
        [RequestBuilder::create(object), update].map(|request| request.build().unwrap())
    });
    let chain = chain(json);
    REVIEWS.iter().for_each(|review| answer(&chain, review));
}

/// The answer is JSON, its warnings fit in a header, and its patch gives the chain's result.
fn answer(chain: &Chain, review: &Review) {
    let verdict = chain.admit(review);
    Document::parse(verdict.to_response()).unwrap();
    assert!(!verdict.warnings().concat().contains(char::is_control));
    // An API server never repeats a key, and a patch to an object that does has no one meaning.
    let is_plain =
        |object: &Value| Document::from_value(object).unwrap().value_count() == value_count(review);
    if let (Some(result), Some(mut object)) =
        (verdict.changed_object(), review.object().map(|it| it.to_value()))
        && is_plain(&object)
    {
        json_patch::patch(&mut object, &to_patch(verdict.changes())).unwrap();
        assert_eq!(object, result);
    }
}

fn value_count(review: &Review) -> usize {
    Document::parse(review.object().unwrap().raw().to_vec()).unwrap().value_count()
}

struct Replying(Vec<u8>);

impl Evaluator for Replying {
    fn evaluate<'a>(&'a self, review: &'a Review, input: Input<'a>) -> PendingReply<'a> {
        let mut reply = Reply::default();
        Box::pin(
            async move { reply.add_json(&self.0, Some(review), &mut Budget::new(&input)).map(|()| reply) },
        )
    }

    fn check_settings(&self, _: Input<'_>) -> Result<(), Failure> {
        Ok(())
    }
}

fn chain(reply: &[u8]) -> Chain {
    let description = json!({"phase": "mutating", "rules": [{"operations": ["*"], "apiGroups": ["*"], "resources": ["*/*"]}]});
    let description = wasmgate_core::from_value(&description).unwrap();
    let module = Module {
        interface: "fuzz",
        digest: String::new(),
        description,
        evaluator: Arc::new(Replying(reply.to_vec())),
    };
    let policy =
        Policy::new(&PolicySpec::new("p", "p"), &module, &Facts::new(ClusterFacts::default())).unwrap();
    Chain::new(vec![Arc::new(policy)], ClusterFacts::default(), Arc::default())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_stored_input_holds() {
        for target in super::TARGETS {
            let inputs =
                std::fs::read_dir(format!("{}/inputs/{target}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            let checked =
                inputs.map(|file| super::check(target, &std::fs::read(file.unwrap().path()).unwrap()));
            assert_ne!(checked.count(), 0, "{target}");
        }
    }
}
