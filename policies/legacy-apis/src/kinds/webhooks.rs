//! MutatingWebhookConfiguration and ValidatingWebhookConfiguration.

use std::collections::BTreeSet;

use crate::conversion::Conversion;
use crate::draft::Draft;

pub fn convert(configuration: &mut Draft, conversion: &mut Conversion) {
    if conversion.is_patch {
        return;
    }
    let mut names = BTreeSet::new();
    for mut webhook in configuration.items("webhooks") {
        webhook.put_if_missing("failurePolicy", "Ignore");
        webhook.put_if_missing("matchPolicy", "Exact");
        webhook.put_if_missing("timeoutSeconds", 30);
        if webhook.is_blank("admissionReviewVersions") {
            webhook.put("admissionReviewVersions", ["v1beta1"]);
        }
        if !matches!(webhook.text("sideEffects"), "None" | "NoneOnDryRun") {
            conversion.invalid(
                webhook.input.get("sideEffects"),
                "v1 requires None or NoneOnDryRun; ask the webhook's author which is true, and set it",
            );
        }
        if !names.insert(webhook.text("name").to_owned()) {
            conversion.invalid(
                webhook.input.get("name"),
                "v1 requires each webhook to have its own name; rename it",
            );
        }
    }
}
