//! How the schema of an old version differs from that of the current one.

use serde_json::{Value, json};

use super::{V2_PREFIX, package};
use crate::catalog::{APPS_V1BETA1, AUTOSCALING_V2BETA1, EXTENSIONS};

const INT_OR_STRING: &str = "io.k8s.apimachinery.pkg.util.intstr.IntOrString";
const QUANTITY: &str = "io.k8s.apimachinery.pkg.api.resource.Quantity";
const SELECTOR: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.LabelSelector";

/// A merge patch for the definition of this short name.
pub fn of(version: &str, name: &str) -> Option<Value> {
    let is_early = matches!(version, EXTENSIONS | APPS_V1BETA1);
    Some(match name {
        "IngressSpec" => json!({"properties": {
            "defaultBackend": null,
            "backend": refer(&(package(version) + "IngressBackend"), "Serves the requests that match no rule."),
        }}),
        "IngressBackend" => json!({"properties": {
            "service": null,
            "serviceName": plain("string", "The name of a Service in the Ingress's namespace."),
            "servicePort": refer(INT_OR_STRING, "The number or the name of a port of that Service."),
        }}),
        "HTTPIngressPath" => json!({"required": ["backend"]}),
        "DeploymentSpec" if is_early => json!({"required": ["template"], "properties": {"rollbackTo": {
            "type": "object",
            "description": "Asks for a rollback, and is cleared once that is done.",
            "properties": {"revision": plain("integer", "The revision to go back to; 0 for the last one.")},
        }}}),
        "DaemonSetSpec" if is_early => json!({"required": ["template"], "properties": {
            "templateGeneration": plain("integer", "Counts the changes of the template."),
        }}),
        "StatefulSetSpec" if is_early => json!({"required": ["template"]}),
        "ReplicaSetSpec" if is_early => json!({"required": null}),
        "PodDisruptionBudgetSpec" => json!({"properties": {"selector": {
            "x-kubernetes-patch-strategy": null,
            "description": "The pods that the budget covers. An empty selector matches none.",
        }}}),
        _ if version == AUTOSCALING_V2BETA1 => match name.strip_suffix("MetricSource") {
            Some(source) => flat_metric(source, "target")?,
            None => flat_metric(name.strip_suffix("MetricStatus")?, "current")?,
        },
        _ => return None,
    })
}

/// `side` is `target` in the spec and `current` in the status.
fn flat_metric(source: &str, side: &str) -> Option<Value> {
    let name = ("metricName".to_owned(), plain("string", "The name of the metric."));
    let selector = |key: &str| (key.to_owned(), refer(SELECTOR, "Narrows the metric by its labels."));
    let total = (format!("{side}Value"), refer(QUANTITY, "The value of the metric."));
    let average = |key: String| (key, refer(QUANTITY, "The value of the metric for each pod."));
    let usual_average = average(format!("{side}AverageValue"));
    let fields = match source {
        "Resource" | "ContainerResource" => {
            let utilization = plain("integer", "The use as a percentage of what the pods request.");
            vec![usual_average, (format!("{side}AverageUtilization"), utilization)]
        }
        "Pods" => vec![name, selector("selector"), usual_average],
        "External" => vec![name, selector("metricSelector"), total, usual_average],
        "Object" => {
            let reference = package(AUTOSCALING_V2BETA1) + "CrossVersionObjectReference";
            let object = ("target".to_owned(), refer(&reference, "The object that the metric describes."));
            vec![name, selector("selector"), total, average("averageValue".to_owned()), object]
        }
        _ => return None,
    };
    let mut properties = json!({"metric": null, "describedObject": null, side: null});
    fields.into_iter().for_each(|(key, schema)| properties[key] = schema);
    Some(json!({"required": null, "properties": properties}))
}

fn plain(type_name: &str, description: &str) -> Value {
    json!({"type": type_name, "description": description})
}

fn refer(name: &str, description: &str) -> Value {
    json!({"$ref": format!("{V2_PREFIX}{name}"), "description": description})
}
