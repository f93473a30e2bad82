//! The defaults of a Pod's spec.

use kube_formats::{Image, Quantity};
use serde_json::{Value, json};

use super::{at, fill};
use crate::containers::LISTS;

const FILE_MODE: u32 = 0o644;

/// A Pod gets more than a template does.
pub(super) fn complete_pod(spec: &mut Value) {
    // Strictly, the account comes from an admission plugin, which runs before any webhook.
    let account = spec.get("serviceAccount").cloned().unwrap_or(json!("default"));
    fill(spec, json!({"serviceAccountName": account, "enableServiceLinks": true}));
    complete_template(spec);
    let uses_host_network = spec["hostNetwork"] == true;
    for list in ["initContainers[]", "containers[]"] {
        at(spec, list, |container| {
            let limits = container["resources"].get("limits").cloned();
            fill(container, json!({"resources": {"requests": limits}}));
            at(container, "ports[]", |port| {
                let number = port["containerPort"].clone();
                fill(port, json!({"hostPort": uses_host_network.then_some(number)}));
            });
        });
    }
}

pub(super) fn complete_template(spec: &mut Value) {
    let account = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned();
    fill(
        spec,
        json!({
            "restartPolicy": "Always", "terminationGracePeriodSeconds": 30, "dnsPolicy": "ClusterFirst", "securityContext": {},
            "schedulerName": "default-scheduler", "serviceAccountName": account, "serviceAccount": account,
        }),
    );
    LISTS.iter().for_each(|list| at(spec, &format!("{list}[]"), complete_container));
    at(spec, "resources", write_as_stored);
    at(spec, "volumes[]", complete_volume);
}

pub(super) fn complete_claim(spec: &mut Value) {
    fill(spec, json!({"volumeMode": "Filesystem", "resources": {}}));
    at(spec, "resources", write_as_stored);
}

fn complete_container(container: &mut Value) {
    let policy = pull_policy(&container["image"]);
    fill(
        container,
        json!({
            "resources": {}, "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File", "imagePullPolicy": policy,
        }),
    );
    at(container, "resources", write_as_stored);
    at(container, "ports[]", |port| fill(port, json!({"protocol": "TCP"})));
    at(container, "env[].valueFrom", complete_references);
    at(container, "volumeMounts[]", |mount| {
        mount
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|key, value| key != "readOnly" || *value != false));
    });
    for probe in ["livenessProbe", "readinessProbe", "startupProbe"] {
        at(container, probe, |it| {
            fill(
                it,
                json!({"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}),
            )
        });
    }
    for handler in
        ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"]
    {
        at(container, &format!("{handler}.httpGet"), |it| fill(it, json!({"path": "/", "scheme": "HTTP"})));
        at(container, &format!("{handler}.grpc"), |it| fill(it, json!({"service": ""})));
    }
}

fn complete_volume(volume: &mut Value) {
    if volume.as_object().is_some_and(|members| members.keys().all(|key| key == "name")) {
        fill(volume, json!({"emptyDir": {}}));
    }
    for source in ["configMap", "secret", "downwardAPI", "projected"] {
        at(volume, source, |it| fill(it, json!({"defaultMode": FILE_MODE})));
    }
    at(volume, "hostPath", |it| fill(it, json!({"type": ""})));
    at(volume, "downwardAPI.items[]", complete_references);
    at(volume, "projected.sources[].downwardAPI.items[]", complete_references);
    at(volume, "projected.sources[].serviceAccountToken", |it| fill(it, json!({"expirationSeconds": 3600})));
    at(volume, "ephemeral.volumeClaimTemplate", |it| fill(it, json!({"metadata": {}})));
    at(volume, "ephemeral.volumeClaimTemplate.spec", complete_claim);
}

fn complete_references(holder: &mut Value) {
    at(holder, "fieldRef", |it| fill(it, json!({"apiVersion": "v1"})));
    at(holder, "resourceFieldRef", |it| fill(it, json!({"divisor": "0"})));
}

fn pull_policy(image: &Value) -> &'static str {
    let is_latest = |image: Image| image.tag.map_or(image.digest.is_none(), |tag| tag == "latest");
    if image.as_str().and_then(Image::parse).is_some_and(is_latest) { "Always" } else { "IfNotPresent" }
}

/// The API server stores `0.5` as `"500m"`.
fn write_as_stored(resources: &mut Value) {
    for list in ["requests", "limits"] {
        for amount in
            resources.get_mut(list).and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut())
        {
            if let Some(stored) = Quantity::as_stored(amount.to_string().trim_matches('"')) {
                *amount = stored.into();
            }
        }
    }
}
