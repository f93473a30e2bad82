//! Label and field selectors as they are written in a query.

use wasmgate_core::json::Node;
use wasmgate_core::matching::{Operator, Requirement, Selector};
use wasmgate_core::names::is_label_key;

pub struct Filter {
    labels: Selector,
    /// Each key is a dotted path.
    fields: Vec<Requirement>,
}

impl Filter {
    pub fn parse(labels: Option<&str>, fields: Option<&str>) -> Result<Self, String> {
        let (match_expressions, fields) = (requirements(labels)?, requirements(fields)?);
        if let Some(field) = fields.iter().find(|field| field.values.len() != 1) {
            return Err(format!("the field selector on {} needs = or !=", field.key));
        }
        Ok(Self { labels: Selector { match_expressions, ..Selector::default() }, fields })
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.fields.is_empty()
    }

    pub fn matches(&self, object: Node<'_>) -> bool {
        let holds = |field: &Requirement| {
            let node = object.at(&field.key.split('.').collect::<Vec<_>>());
            let equal = match node {
                Some(node) => *node.text().unwrap_or(node.raw().into()) == *field.values[0].as_bytes(),
                // An absent field has its type's zero value.
                None => ["", "false", "0"].contains(&field.values[0].as_str()),
            };
            equal == (field.operator == Operator::In)
        };
        self.labels.matches_object(object) && self.fields.iter().all(holds)
    }
}

fn requirements(selector: Option<&str>) -> Result<Vec<Requirement>, String> {
    let mut in_list = false;
    let ends_a_term = |character| {
        in_list = character == '(' || (in_list && character != ')');
        character == ',' && !in_list
    };
    let terms =
        selector.unwrap_or_default().split(ends_a_term).map(str::trim).filter(|term| !term.is_empty());
    terms.map(|term| requirement(term).ok_or_else(|| format!("{term:?} is not a selector"))).collect()
}

fn requirement(term: &str) -> Option<Requirement> {
    let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
        let (key, operator) = match head.split_whitespace().collect::<Vec<_>>()[..] {
            [key, "in"] => (key, Operator::In),
            [key, "notin"] => (key, Operator::NotIn),
            _ => return None,
        };
        (key, operator, list.strip_suffix(')')?.split(',').collect())
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, Operator::NotIn, vec![value])
    } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        (key, Operator::In, vec![value])
    } else if let Some(key) = term.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (term, Operator::Exists, Vec::new())
    };
    let key = key.trim().to_owned();
    let values = values.into_iter().map(|value| value.trim().to_owned()).collect();
    is_label_key(&key).then_some(Requirement { key, operator, values })
}
