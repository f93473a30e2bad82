//! The RBAC kinds. Only the subjects of v1alpha1 differ from those of later versions.

use crate::conversion::Conversion;
use crate::draft::Draft;

pub fn convert(binding: &mut Draft, conversion: &mut Conversion) {
    if !conversion.from.name.ends_with("/v1alpha1") {
        return;
    }
    for mut subject in binding.items("subjects") {
        // Later versions have an apiGroup instead, which defaults by the subject's kind.
        subject.take("apiVersion");
        if subject.text("kind") == "User" && subject.text("name") == "*" {
            subject.put("kind", "Group");
            subject.put("name", "system:authenticated");
            conversion.warn(
                subject.input,
                "v1alpha1 read this as every authenticated user, so it became that group",
            );
        }
    }
}
