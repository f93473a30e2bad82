//! Reads a policy's whole answer from one JSON document, for guests that have no SDK.

use json_patch::PatchOperation;
use serde::Deserialize;
use serde_json::Value;

use crate::json::{MAX_DEPTH, Node, restore_numbers};
use crate::{Action, Budget, Edit, Failure, Path, Reply, Report, Review, Step, abi, excerpt};

/// Unknown keys are refused: a misspelt denial must not admit.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonReply {
    denials: Option<Vec<JsonReport>>,
    warnings: Option<Vec<JsonReport>>,
    object: Option<Value>,
    patch: Option<Vec<PatchOperation>>,
    reason: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonReport {
    #[serde(default)]
    path: String,
    message: String,
    code: Option<String>,
}

impl Reply {
    /// `review` is `None` while the settings are checked.
    pub fn add_json(
        &mut self,
        json: &[u8],
        review: Option<&Review>,
        budget: &mut Budget,
    ) -> Result<(), Failure> {
        let json = Some(budget.parse("its reply", json)?)
            .filter(Value::is_object)
            .ok_or("its reply is not a JSON object")?;
        let json: JsonReply =
            crate::from_value(&json).map_err(|cause| format!("its reply is malformed: {cause}"))?;
        if let Some(error) = json.error.filter(|error| !error.is_empty()) {
            return Err(excerpt(error.as_bytes()).into());
        }
        let subject = review.and_then(Review::subject);
        let reason = json.reason.map(|message| vec![JsonReport { path: String::new(), message, code: None }]);
        for (reports, added) in [
            (&mut self.denials, json.denials),
            (&mut self.warnings, json.warnings),
            (&mut self.explanations, reason),
        ] {
            for report in added.into_iter().flatten().take(Self::MAX_REPORTS.saturating_sub(reports.len())) {
                let code = abi::code::parse(report.code.unwrap_or_default().as_bytes())?;
                let message = excerpt(report.message.as_bytes());
                reports.push(Report { code, ..Report::new(path(&report.path, subject), message) });
            }
        }
        let original =
            || review.and_then(Review::object).map(Node::to_value).ok_or("there is no object to edit");
        let object = match (json.object, json.patch.filter(|patch| !patch.is_empty())) {
            (None, None) => return Ok(()),
            (Some(_), Some(_)) => return Err("its reply has both `object` and `patch`".into()),
            (Some(mut object), None) => {
                restore_numbers(&original()?, &mut object);
                object
            }
            (None, Some(patch)) => {
                let mut object = original()?;
                for (index, operation) in patch.iter().enumerate() {
                    budget.patch(&mut object, index, operation)?;
                }
                object
            }
        };
        // The object replaces earlier edits. Keeping them would let repeated replies use memory without limit.
        self.edits = vec![Edit { path: Path::default(), action: Action::Set(object) }];
        Ok(())
    }
}

/// Converts a JSON pointer to a path. Only the object shows whether digits are a list index or a key.
fn path(pointer: &str, mut node: Option<Node<'_>>) -> Path {
    let step = |token: &str| {
        let step = match token.parse() {
            Ok(index) if node.is_some_and(|node| !node.is_object()) => Step::Index(index),
            _ => Step::Key(token.replace("~1", "/").replace("~0", "~")),
        };
        node = node.and_then(|node| node.find(std::slice::from_ref(&step)));
        step
    };
    Path(pointer.split('/').skip(1).take(MAX_DEPTH).map(step).collect())
}
