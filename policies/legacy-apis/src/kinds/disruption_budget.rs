//! PodDisruptionBudget. An empty selector matches no pod in v1beta1, and every pod in v1.

use wasmgate_sdk::{Value, json};

use crate::conversion::Conversion;
use crate::draft::Draft;

/// No pod has this label. The API server uses it to express an empty selector in the other version.
const ABSENT_LABEL: &str = "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match";

pub fn convert(budget: &mut Draft, conversion: &mut Conversion) {
    let Some(mut selector) = budget.child("spec.selector") else { return };
    if !selector.is_blank("matchLabels") {
        return;
    }
    let no_pod = json!({"key": ABSENT_LABEL, "operator": "Exists"});
    let every_pod = json!({"key": ABSENT_LABEL, "operator": "DoesNotExist"});
    let (empty_before, empty_after) =
        if conversion.goes_down() { (every_pod.clone(), no_pod) } else { (no_pod, every_pod.clone()) };

    let mut terms = match selector.get("matchExpressions") {
        Some(Value::Array(terms)) => terms.clone(),
        Some(_) => return,
        None => Vec::new(),
    };
    if terms.is_empty() {
        terms.push(empty_before);
    } else if terms == [empty_after] {
        terms.clear();
    } else if terms.iter().any(|term| *term != every_pod) {
        return;
    } else if conversion.goes_down() {
        // In v1beta1 one such term means v1's empty selector. An extra one lets a selector that really has it survive
        // a round trip.
        terms.push(every_pod);
    } else {
        terms.pop();
    }

    if terms.is_empty() {
        selector.take("matchExpressions");
    } else {
        selector.put("matchExpressions", terms);
    }
}
