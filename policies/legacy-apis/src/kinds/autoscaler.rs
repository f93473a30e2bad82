//! HorizontalPodAutoscaler. v2beta2 has the body of v2; v2beta1 has flat metrics.

use wasmgate_sdk::{Value, serde_json};

use crate::conversion::Conversion;
use crate::draft::Draft;

const FLAT: &str = "autoscaling/v2beta1";
const BEHAVIOR: &str = "autoscaling.alpha.kubernetes.io/behavior";
const SOURCES: [&str; 5] = ["resource", "containerResource", "pods", "object", "external"];

/// An object metric's `target` is the described object in v2beta1, but the goal in v2. The goal is kept under this
/// key while both are present, and wherever v2beta1 cannot express it.
const PARKED_GOAL: &str = "metricTarget";

pub fn convert(autoscaler: &mut Draft, conversion: &mut Conversion) {
    if conversion.to.name == FLAT {
        each_source(autoscaler, flatten);
    } else if conversion.from.name == FLAT {
        each_source(autoscaler, |source, name, is_spec| nest(source, name, is_spec, conversion));
        restore_behavior(autoscaler, conversion);
    }
    let scaled = autoscaler.input.at("spec.scaleTargetRef.apiVersion");
    if scaled.is("extensions/v1beta1") && !conversion.goes_down() {
        conversion.warn(scaled, "since Kubernetes 1.16 no workload is found in this group; write apps/v1");
    }
}

fn each_source(autoscaler: &mut Draft, mut visit: impl FnMut(&mut Draft, &str, bool)) {
    for (part, list) in [("spec", "metrics"), ("status", "currentMetrics")] {
        let Some(mut parent) = autoscaler.child(part) else { continue };
        for mut metric in parent.items(list) {
            for name in SOURCES {
                if let Some(mut source) = metric.child(name) {
                    visit(&mut source, name, part == "spec");
                }
            }
        }
    }
}

/// Each field's place in v2beta1 and in v2.
fn moves(source: &str, is_spec: bool) -> [(&'static str, &'static str); 5] {
    let selector = if source == "external" { "metricSelector" } else { "selector" };
    let average = match (source, is_spec) {
        ("object", _) => "averageValue",
        (_, true) => "targetAverageValue",
        (_, false) => "currentAverageValue",
    };
    let [value, average, utilization] = if is_spec {
        [
            ("targetValue", "target.value"),
            (average, "target.averageValue"),
            ("targetAverageUtilization", "target.averageUtilization"),
        ]
    } else {
        [
            ("currentValue", "current.value"),
            (average, "current.averageValue"),
            ("currentAverageUtilization", "current.averageUtilization"),
        ]
    };
    [("metricName", "metric.name"), (selector, "metric.selector"), value, average, utilization]
}

/// v2beta1 has no `type`: the values that are set decide.
fn implied_type(source: &Draft, name: &str) -> &'static str {
    match name {
        "resource" | "containerResource" if source.has("target.averageUtilization") => "Utilization",
        "object" if !source.has("target.averageValue") => "Value",
        "external" if source.has("target.value") => "Value",
        _ => "AverageValue",
    }
}

fn nest(source: &mut Draft, name: &str, is_spec: bool, conversion: &mut Conversion) {
    if name == "object" && !source.has("describedObject") {
        conversion.relocate(source, "target", "describedObject");
        conversion.relocate(source, PARKED_GOAL, "target");
        // v2beta1 requires targetValue, so Go clients write a zero beside an average. v2 refuses that.
        if source.has("averageValue") && (source.is_blank("targetValue") || source.text("targetValue") == "0")
        {
            source.take("targetValue");
        }
    }
    for (flat, nested) in moves(name, is_spec) {
        conversion.relocate(source, flat, nested);
    }
    if !is_spec {
        return;
    }
    let implied = implied_type(source, name);
    match source.child("target") {
        Some(goal) if goal.has("type") => {}
        Some(goal) => drop(goal.fields.shift_insert(0, "type".to_owned(), implied.into())),
        None => conversion.invalid(source.input, "this metric has no target value; add one"),
    }
}

fn flatten(source: &mut Draft, name: &str, is_spec: bool) {
    let has_more_than_a_type = source.child("target").is_some_and(|goal| goal.fields.len() > 1);
    if has_more_than_a_type && source.text("target.type") == implied_type(source, name) {
        source.take("target.type");
    }
    for (flat, nested) in moves(name, is_spec) {
        source.relocate(nested, flat);
    }
    if name == "object" {
        source.relocate("target", PARKED_GOAL);
        source.relocate("describedObject", "target");
    }
}

/// An API server shows `spec.behavior` to v2beta1 clients as an annotation, which v2 would discard.
fn restore_behavior(autoscaler: &mut Draft, conversion: &mut Conversion) {
    let Some(text) = autoscaler.annotation(BEHAVIOR).filter(|_| !autoscaler.has("spec.behavior")) else {
        return;
    };
    match serde_json::from_str(text) {
        Ok(behavior @ Value::Object(_)) => {
            autoscaler.put("spec.behavior", with_json_keys(behavior));
            autoscaler.remove_annotation(BEHAVIOR);
        }
        _ => {
            let place = autoscaler.input.at("metadata.annotations").get(BEHAVIOR);
            conversion.warn(place, "this is not a JSON object, so it has no effect; write spec.behavior");
        }
    }
}

/// The annotation has Go's field names, and nulls for what is not set.
fn with_json_keys(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(with_json_keys).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(mut key, value)| {
                if let Some(initial) = key.get_mut(..1) {
                    initial.make_ascii_lowercase();
                }
                (key, with_json_keys(value))
            })
            .collect(),
        other => other,
    }
}
