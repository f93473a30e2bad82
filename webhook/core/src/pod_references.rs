//! The ConfigMaps and Secrets that a pod reads.

use serde_json::Value;

/// The kind and the name of each that a volume, `env` or `envFrom` in this part of a pod's spec refers to.
pub fn pod_references(part: &Value) -> Vec<(&'static str, &str)> {
    let mut found: Vec<_> = part.as_array().into_iter().flatten().flat_map(pod_references).collect();
    for (key, inner) in part.as_object().into_iter().flatten() {
        let name = || inner["name"].as_str().or(inner["secretName"].as_str());
        match key.as_str() {
            "configMap" | "configMapRef" | "configMapKeyRef" => {
                found.extend(name().map(|name| ("ConfigMap", name)))
            }
            "secret" | "secretRef" | "secretKeyRef" => found.extend(name().map(|name| ("Secret", name))),
            _ => found.extend(pod_references(inner)),
        }
    }
    found
}
