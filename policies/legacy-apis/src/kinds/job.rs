//! Job. In extensions/v1beta1 its author chose the selector, and in batch/v1 the API server does unless told not to.

use crate::conversion::Conversion;
use crate::draft::Draft;

pub fn convert(job: &mut Draft, conversion: &mut Conversion) {
    if conversion.from.name != "extensions/v1beta1" {
        return;
    }
    let Some(mut spec) = job.child("spec") else { return };
    let is_automatic = spec.take("autoSelector").is_some_and(|it| it == true);
    // A Job with no selector gets a generated one, which selects the same pods and no other Job's.
    if spec.has("selector") && !is_automatic {
        spec.reserve("manualSelector", "selector");
        spec.put("manualSelector", true);
    }
}
