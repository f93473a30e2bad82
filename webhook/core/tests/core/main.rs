//! The engine with native stand-ins for modules.
#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod lookups;
mod matching;
mod promises;
mod properties;

use std::sync::Arc;

use serde_json::{Value, json};
use wasmgate_core::*;

struct Function<F>(F);

impl<F: Fn(&Value) -> Reply + Send + Sync> Evaluator for Function<F> {
    fn evaluate<'a>(&'a self, review: &'a Review, _: Input<'a>) -> PendingReply<'a> {
        Box::pin(async { Ok(self.0(&review.subject().unwrap().to_value())) })
    }

    fn check_settings(&self, _: Input<'_>) -> Result<(), Failure> {
        Ok(())
    }
}

/// A mutating policy for everything, unless `description` says otherwise.
fn policy(
    name: &str,
    description: Value,
    function: impl Fn(&Value) -> Reply + Send + Sync + 'static,
) -> Arc<Policy> {
    let mut whole = json!({"phase": "mutating", "rules": [{"operations": ["*"], "apiGroups": ["*"], "resources": ["*"]}]});
    json_patch::merge(&mut whole, &description);
    let evaluator = Arc::new(Function(function));
    let module = Module {
        interface: "test",
        digest: String::new(),
        description: from_value(&whole).unwrap(),
        evaluator,
    };
    Arc::new(
        Policy::new(&PolicySpec::new(name, "test"), &module, &Facts::new(ClusterFacts::default())).unwrap(),
    )
}

fn chain(policies: impl IntoIterator<Item = Arc<Policy>>) -> Chain {
    Chain::new(policies.into_iter().collect(), ClusterFacts::default(), Arc::default())
}

fn create(object: &Value) -> Review {
    RequestBuilder::create(object).build().unwrap()
}

fn update(old_object: &Value, object: &Value) -> Review {
    RequestBuilder { operation: Operation::Update, old_object, ..RequestBuilder::create(object) }
        .build()
        .unwrap()
}

fn replace_with(object: Value) -> Reply {
    Reply { edits: vec![Edit { path: Path::default(), action: Action::Set(object) }], ..Reply::default() }
}

fn deny() -> Reply {
    Reply { denials: vec![Report::new(Path::default(), "no")], ..Reply::default() }
}
