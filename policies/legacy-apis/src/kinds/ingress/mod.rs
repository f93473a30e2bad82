//! Ingress. Both beta groups have the same body, and either body may stand under any `apiVersion`.

mod backend;
mod checks;

use wasmgate_sdk::Node;

use crate::conversion::Conversion;
use crate::draft::Draft;

const V1: &str = "networking.k8s.io/v1";

/// Whether this is an Ingress whose body does not belong to its `apiVersion`. It runs on every v1 Ingress,
/// so it copies nothing.
pub fn is_half_migrated(object: Node) -> bool {
    if !object.get("kind").is("Ingress") {
        return false;
    }
    let spec = object.get("spec");
    if object.get("apiVersion").is(V1) {
        has_old_backends(spec) || paths(spec).any(|path| path.is_object() && !path.get("pathType").exists())
    } else {
        spec.get("defaultBackend").exists() || backends(spec).any(|backend| backend.get("service").exists())
    }
}

pub fn convert(ingress: &mut Draft, conversion: &mut Conversion) {
    let object = ingress.input;
    let Some(mut spec) = ingress.child("spec") else { return };
    if conversion.to.name != V1 {
        return down(&mut spec);
    }
    // An Ingress that was written for v1 is left to the API server to validate.
    let is_old = conversion.from.name != V1 || has_old_backends(spec.input);
    up(&mut spec, conversion);
    if is_old {
        checks::check(object, conversion);
    }
}

fn up(spec: &mut Draft, conversion: &mut Conversion) {
    for key in ["backend", "defaultBackend"] {
        if let Some(mut backend) = spec.child(key) {
            backend::up(&mut backend, conversion);
        }
    }
    conversion.relocate(spec, "backend", "defaultBackend");
    each_path(spec, |path| {
        if path.get("path").is_some_and(|text| text == "") {
            path.take("path");
        }
        if !path.has("pathType") {
            path.reserve("pathType", "backend");
            path.put("pathType", "ImplementationSpecific");
            if conversion.from.name == V1 {
                let message = "v1 requires it, so it is now the old default, ImplementationSpecific";
                conversion.warn(path.input.get("pathType"), message);
            }
        }
        if let Some(mut backend) = path.child("backend") {
            backend::up(&mut backend, conversion);
        }
    });
}

fn down(spec: &mut Draft) {
    spec.relocate("defaultBackend", "backend");
    let lower_backend = |parent: &mut Draft| {
        if let Some(mut backend) = parent.child("backend") {
            backend::down(&mut backend);
        }
    };
    lower_backend(spec);
    each_path(spec, lower_backend);
}

fn each_path(spec: &mut Draft, mut visit: impl FnMut(&mut Draft)) {
    for mut rule in spec.items("rules") {
        if let Some(mut http) = rule.child("http") {
            http.items("paths").for_each(|mut path| visit(&mut path));
        }
    }
}

fn has_old_backends(spec: Node) -> bool {
    spec.get("backend").exists() || backends(spec).any(backend::is_old)
}

fn paths(spec: Node) -> impl Iterator<Item = Node> {
    spec.get("rules").children().flat_map(|rule| rule.at("http.paths").children())
}

fn backends(spec: Node) -> impl Iterator<Item = Node> {
    paths(spec).map(|path| path.get("backend")).chain([spec.get("defaultBackend")])
}
