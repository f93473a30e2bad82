//! CustomResourceDefinition.

mod schema;

use wasmgate_sdk::{Value, json};

use crate::conversion::Conversion;
use crate::draft::Draft;

const APPROVAL: &str = "api-approved.kubernetes.io";

/// What v1beta1 could state once for all versions, and its name in each version.
const SHARED: [(&str, &str); 3] = [
    ("validation", "schema"),
    ("subresources", "subresources"),
    ("additionalPrinterColumns", "additionalPrinterColumns"),
];

/// Copies beyond this many bytes would exceed what the API server accepts in one request.
const LARGEST_COPY: usize = 3 << 20;

pub fn convert(definition: &mut Draft, conversion: &mut Conversion) {
    check_approval(definition, conversion);
    let Some(mut spec) = definition.child("spec") else { return };
    let keeps_unknown = spec.get("preserveUnknownFields").is_none_or(|keeps| keeps != false);
    if keeps_unknown && !conversion.is_patch {
        spec.take("preserveUnknownFields");
        conversion.warn(
            spec.input.get("preserveUnknownFields"),
            "v1 prunes unknown fields, so each object in the schema now has x-kubernetes-preserve-unknown-fields",
        );
    }

    convert_details(&mut spec, "validation", keeps_unknown, conversion);
    for mut version in spec.items("versions") {
        convert_details(&mut version, "schema", keeps_unknown, conversion);
    }
    list_versions(&mut spec, conversion);
    // A patch without versions has nowhere to put what they share.
    if spec.has("versions") || !conversion.is_patch {
        share_out(&mut spec, conversion);
        require_schemas(&mut spec, keeps_unknown, conversion);
    }
    if !conversion.is_patch {
        spec.put_if_missing("scope", "Namespaced");
    }
    if let Some(mut between_versions) = spec.child("conversion") {
        nest_webhook(&mut between_versions, conversion);
    }
}

fn check_approval(definition: &Draft, conversion: &mut Conversion) {
    let group = format!(".{}", definition.text("spec.group"));
    let is_protected = group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io");
    let is_answered = |text: &str| text.starts_with("unapproved") || text.contains("://");
    if is_protected && !definition.annotation(APPROVAL).is_some_and(is_answered) {
        conversion.invalid(
            definition.input.at("spec.group"),
            format!(
                "v1 needs the annotation {APPROVAL} for this group: its review's URL, or \"unapproved, WHY\""
            ),
        );
    }
}

/// `owner` is the spec or one of its versions.
fn convert_details(owner: &mut Draft, schema_key: &str, keeps_unknown: bool, conversion: &mut Conversion) {
    for mut column in owner.items("additionalPrinterColumns") {
        conversion.relocate(&mut column, "JSONPath", "jsonPath");
    }
    if let Some(mut root) = owner.child(&format!("{schema_key}.openAPIV3Schema")) {
        schema::make_structural(&mut root, keeps_unknown, conversion);
    }
}

fn list_versions(spec: &mut Draft, conversion: &mut Conversion) {
    let (name, place) = (spec.text("version").to_owned(), spec.input.get("version"));
    if !spec.is_blank("versions") {
        let first = spec.items("versions").next();
        if !name.is_empty() && first.is_some_and(|first| first.text("name") != name) {
            conversion.refuse(place, "this is not the first of spec.versions; remove it, or list it there");
        }
    } else if name.is_empty() {
        conversion
            .invalid(spec.input.get("versions"), "a definition needs at least one version; list it here");
    } else {
        spec.reserve("versions", "version");
        spec.put("versions", json!([{"name": name, "served": true, "storage": true}]));
    }
    spec.take("version");
}

fn share_out(spec: &mut Draft, conversion: &mut Conversion) {
    for (key, key_in_version) in SHARED {
        let place = spec.input.get(key);
        let is_blank = spec.is_blank(key);
        let Some(shared) = spec.take(key).filter(|_| !is_blank) else { continue };
        let count = versions(spec).count();
        if count > 1 && count.saturating_mul(shared.to_string().len()) > LARGEST_COPY {
            conversion
                .refuse(place, "v1 needs a copy in each version, which is too large; serve fewer versions");
            continue;
        }
        // The last version takes the original, since a schema can fill most of the memory.
        for (mut version, shared) in versions(spec).zip(std::iter::repeat_n(shared, count)) {
            if version.is_blank(key_in_version) {
                version.put(key_in_version, shared);
            } else if version.get(key_in_version) != Some(&shared) {
                conversion.refuse(place, "a version has its own, which differs; move this into the versions");
                break;
            }
        }
    }
}

fn require_schemas(spec: &mut Draft, keeps_unknown: bool, conversion: &mut Conversion) {
    let place = spec.input.get("validation");
    for mut version in versions(spec).filter(|version| !version.has("schema.openAPIV3Schema")) {
        if !keeps_unknown {
            return conversion
                .invalid(place, "with preserveUnknownFields: false each version needs a schema; add it");
        }
        version.put("schema.openAPIV3Schema", json!({"type": "object", schema::KEEP_UNKNOWN: true}));
    }
}

/// Unlike `items`, this includes a version that the input did not list.
fn versions<'a>(spec: &'a mut Draft) -> impl Iterator<Item = Draft<'a>> {
    let input = spec.input.get("versions");
    let versions = spec.fields.get_mut("versions").and_then(Value::as_array_mut).into_iter().flatten();
    versions.filter_map(Value::as_object_mut).map(move |fields| Draft { input, fields })
}

fn nest_webhook(between_versions: &mut Draft, conversion: &mut Conversion) {
    const REVIEW_VERSIONS: &str = "webhook.conversionReviewVersions";
    if between_versions.is_blank("conversionReviewVersions") {
        between_versions.take("conversionReviewVersions");
    }
    conversion.relocate(between_versions, "webhookClientConfig", "webhook.clientConfig");
    conversion.relocate(between_versions, "conversionReviewVersions", REVIEW_VERSIONS);
    if between_versions.text("strategy") == "Webhook" {
        between_versions.put_if_missing(REVIEW_VERSIONS, ["v1beta1"]);
    }
}
