use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::Node;
use crate::names::{is_label_key, is_label_value};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches_object(&self, object: Node<'_>) -> bool {
        self.matches(|key| object.str_at(&["metadata", "labels", key]))
    }

    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<Cow<'a, str>>) -> bool {
        let holds = |requirement: &Requirement| {
            let value = label(&requirement.key);
            let listed =
                value.as_ref().is_some_and(|value| requirement.values.iter().any(|listed| listed == value));
            match requirement.operator {
                Operator::In => listed,
                Operator::NotIn => !listed,
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
            }
        };
        self.match_labels.iter().all(|(key, value)| label(key).is_some_and(|found| found == *value))
            && self.match_expressions.iter().all(holds)
    }

    /// The same selector as expressions only.
    pub fn requirements(&self) -> Vec<Requirement> {
        let equals = |(key, value): (&String, &String)| Requirement {
            key: key.clone(),
            operator: Operator::In,
            values: vec![value.clone()],
        };
        self.match_labels.iter().map(equals).chain(self.match_expressions.iter().cloned()).collect()
    }

    /// The API server would refuse the whole registration over one bad selector.
    pub(crate) fn check(&self) -> Result<(), String> {
        for (position, Requirement { key, operator, values }) in self.requirements().iter().enumerate() {
            let place = match position.checked_sub(self.match_labels.len()) {
                Some(index) => format!("matchExpressions[{index}]"),
                None => "matchLabels".to_owned(),
            };
            if !is_label_key(key) {
                return Err(format!("{place}: {key:?} is not a label key"));
            }
            if let Some(value) = values.iter().find(|value| !is_label_value(value)) {
                return Err(format!("{place}: {value:?} is not a label value"));
            }
            if values.is_empty() == matches!(operator, Operator::In | Operator::NotIn) {
                return Err(format!(
                    "{place}: In and NotIn need values, and Exists and DoesNotExist take none"
                ));
            }
        }
        Ok(())
    }
}
