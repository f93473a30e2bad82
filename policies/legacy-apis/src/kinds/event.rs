//! The Event of events.k8s.io, which v1 checks more strictly.

use crate::conversion::Conversion;
use crate::draft::Draft;

/// A field as the core group and as v1beta1 name it, and what v1 takes instead.
const FORBIDDEN: [(&str, &str, &str); 4] = [
    ("firstTimestamp", "deprecatedFirstTimestamp", "eventTime"),
    ("lastTimestamp", "deprecatedLastTimestamp", "series.lastObservedTime"),
    ("count", "deprecatedCount", "series.count"),
    ("source", "deprecatedSource", "reportingController and reportingInstance"),
];

pub fn convert(event: &mut Draft, conversion: &mut Conversion) {
    conversion.relocate(event, "involvedObject", "regarding");
    for key in ["eventTime", "action", "reason", "reportingController", "reportingInstance"] {
        if event.is_blank(key) {
            conversion.invalid(event.input.get(key), "v1 requires this in a new Event; add it");
        }
    }
    if !matches!(event.text("type"), "Normal" | "Warning") {
        conversion.invalid(event.input.get("type"), "v1 takes only Normal or Warning; choose one");
    }
    for (core_name, beta_name, successor) in FORBIDDEN {
        for key in [core_name, beta_name].into_iter().filter(|key| !event.is_blank(key)) {
            conversion
                .invalid(event.input.get(key), format!("v1 forbids this in a new Event; use {successor}"));
        }
    }
}
