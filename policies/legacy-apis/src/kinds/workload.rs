//! Deployment, DaemonSet, ReplicaSet and StatefulSet.

use wasmgate_sdk::{Node, Value};

use crate::conversion::Conversion;
use crate::draft::Draft;

const EXTENSIONS: &str = "extensions/v1beta1";
const APPS_V1BETA1: &str = "apps/v1beta1";

pub fn convert(workload: &mut Draft, conversion: &mut Conversion) {
    let kind = workload.text("kind").to_owned();
    carry_retired_field(workload, &kind, conversion);
    if !is_whole(workload, conversion) {
        return;
    }
    if is_early(conversion.from.name) && !is_early(conversion.to.name) {
        copy_template_labels(workload, conversion);
        check_selector(workload, conversion);
    }

    let is_rolling = matches!(workload.text("spec.strategy.type"), "" | "RollingUpdate");
    let defaults = defaults(&kind, conversion.from.name).into_iter().zip(defaults(&kind, conversion.to.name));
    for ((path, before), (_, after)) in defaults {
        if before != after && (is_rolling || !path.starts_with("spec.strategy")) {
            workload.put_if_missing(path, before);
        }
    }
    if kind == "StatefulSet"
        && workload.text("spec.updateStrategy.type") == "OnDelete"
        && workload.has("spec.updateStrategy.rollingUpdate")
    {
        let message = "this needs type: RollingUpdate, and apps/v1beta1 defaults to OnDelete; set the type";
        conversion.invalid(workload.input.at("spec.updateStrategy.rollingUpdate"), message);
    }
}

/// apps/v1beta2 already had the fields and the defaults of apps/v1.
fn is_early(version: &str) -> bool {
    matches!(version, EXTENSIONS | APPS_V1BETA1)
}

/// A patch or a partial apply must gain no defaults: they would override the rest of the object.
fn is_whole(workload: &Draft, conversion: &Conversion) -> bool {
    let containers = workload.input.at("spec.template.spec.containers");
    !conversion.is_patch
        && containers.children().any(|container| container.get("image").exists())
        && !(conversion.may_be_partial && workload.is_blank("spec.template.metadata.labels"))
}

/// The defaults that depend on the version. A kind has the same paths in each.
fn defaults(kind: &str, version: &str) -> Vec<(&'static str, Value)> {
    match kind {
        "Deployment" => {
            let (step, history, deadline) = match version {
                // The largest number is how the API says "no limit".
                EXTENSIONS => (Value::from(1), i32::MAX, i32::MAX),
                APPS_V1BETA1 => ("25%".into(), 2, 600),
                _ => ("25%".into(), 10, 600),
            };
            vec![
                ("spec.strategy.rollingUpdate.maxSurge", step.clone()),
                ("spec.strategy.rollingUpdate.maxUnavailable", step),
                ("spec.revisionHistoryLimit", history.into()),
                ("spec.progressDeadlineSeconds", deadline.into()),
            ]
        }
        "DaemonSet" | "StatefulSet" => {
            let strategy = if is_early(version) { "OnDelete" } else { "RollingUpdate" };
            vec![("spec.updateStrategy.type", strategy.into())]
        }
        _ => Vec::new(),
    }
}

fn copy_template_labels(workload: &mut Draft, conversion: &Conversion) {
    let Some(labels) = workload.get("spec.template.metadata.labels").cloned() else { return };
    if workload.is_blank("metadata.labels") && !conversion.is_stored {
        workload.put("metadata.labels", labels.clone());
    }
    if let Some(mut spec) = workload.child("spec").filter(|spec| !spec.has("selector")) {
        spec.reserve("selector", "template");
        spec.put("selector.matchLabels", labels);
    }
}

fn check_selector(workload: &Draft, conversion: &mut Conversion) {
    let selector = workload.input.at("spec.selector");
    if workload.is_blank("spec.selector.matchLabels") && workload.is_blank("spec.selector.matchExpressions") {
        conversion
            .invalid(selector, "a selector is required; label the pod template and select those labels");
    }
    let labels = workload.get("spec.template.metadata.labels");
    let is_on_template =
        |label: &Node| labels.and_then(|labels| labels.get(label.key())) == Some(&label.value());
    if let Some(stray) = selector.get("matchLabels").children().find(|label| !is_on_template(label)) {
        conversion
            .invalid(stray, "the pod template lacks this label; make the selector and the template agree");
    }
}

/// apps/v1 keeps two fields of the early versions in annotations, which its controllers still read.
fn carry_retired_field(workload: &mut Draft, kind: &str, conversion: &mut Conversion) {
    let (field, number_path, annotation) = match kind {
        "Deployment" => ("spec.rollbackTo", "spec.rollbackTo.revision", "deprecated.deployment.rollback.to"),
        "DaemonSet" => {
            ("spec.templateGeneration", "spec.templateGeneration", "deprecated.daemonset.template.generation")
        }
        _ => return,
    };
    if is_early(conversion.to.name) {
        let exact_number = |text: &str| text.parse::<i64>().ok().filter(|number| number.to_string() == text);
        if let Some(number) = workload.annotation(annotation).and_then(exact_number) {
            workload.put(number_path, number);
            workload.remove_annotation(annotation);
        }
    } else if is_early(conversion.from.name) {
        if workload.has(field) {
            match workload.get(number_path).map_or(Some(0), Value::as_i64) {
                Some(number) => workload.annotate(annotation, number.to_string()),
                None => {
                    conversion.refuse(workload.input.at(number_path), "write a whole number, or remove it")
                }
            }
        }
        workload.take(field);
    }
}
