//! Which objects and which of their parts are looked at, and how strictly.

use wasmgate_sdk::Node;

use crate::name;

pub const OPT_OUT: &str = "wasmgate.dev/allow-cidr-placeholders";

/// Groups, with their subgroups, whose objects are templates that a controller fills in.
const TEMPLATING_GROUPS: &str = "argoproj.io tekton.dev kyverno.io template.openshift.io shipwright.io \
    external-secrets.io kro.run apiextensions.crossplane.io fn.crossplane.io templates.gatekeeper.sh \
    policy.open-cluster-management.io config.projectsveltos.io fleet.cattle.io";

const EXEMPT_KINDS: &str = "Event Secret CustomResourceDefinition PrometheusRule";

#[derive(Clone, Copy)]
pub struct Scope {
    /// A controller made the object from a template that is already stored. Refusing it would only
    /// keep a workload from scaling or restarting, and nobody would see why.
    pub from_stored_template: bool,
    pub is_metallb: bool,
    pub holds_helm_values: bool,
    pub is_config_map: bool,
    pub is_node_file: bool,
}

/// Returns the annotations and the members that hold the object's content.
pub fn parts(object: Node) -> impl Iterator<Item = Node> {
    let annotations = Some(object.get("metadata").get("annotations")).filter(|node| node.is_object());
    let is_content = |member: &Node| {
        !matches!(member.key().as_str(), "apiVersion" | "kind" | "metadata" | "status" | "binaryData")
    };
    annotations.into_iter().chain(object.children().filter(is_content))
}

/// Returns `None` if the object is exempt.
pub fn of(object: Node) -> Option<Scope> {
    let api_version = object.get("apiVersion").string().unwrap_or_default();
    let kind = object.get("kind").string().unwrap_or_default();
    if is_excused(object) {
        return None;
    }
    let metadata = object.get("metadata");
    let has_controller =
        metadata.get("ownerReferences").children().any(|owner| owner.get("controller").is_true());
    Some(Scope {
        from_stored_template: has_controller
            && name::is_any(&kind, "Pod ReplicaSet ReplicationController Job")
            || metadata.get("annotations").get("cluster.x-k8s.io/cloned-from-name").exists(),
        is_metallb: api_version.starts_with("metallb.io/"),
        holds_helm_values: kind.starts_with("Helm"),
        is_config_map: kind == "ConfigMap",
        is_node_file: kind == "NodeFile",
    })
}

pub fn is_exempt(api_version: &str, kind: &str) -> bool {
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    let is_within =
        |parent| group.strip_suffix(parent).is_some_and(|sub: &str| sub.is_empty() || sub.ends_with('.'));
    !api_version.is_empty() && name::is_any(kind, EXEMPT_KINDS) || TEMPLATING_GROUPS.split(' ').any(is_within)
}

/// Whether an object, or a template or another object inside one, is exempt or opts out.
pub fn is_excused(object: Node) -> bool {
    let metadata = object.get("metadata");
    let kind = || object.get("kind").string().unwrap_or_default();
    metadata.is_object() && metadata.get("annotations").get(OPT_OUT).is("true")
        || object.get("apiVersion").string().is_some_and(|api_version| is_exempt(&api_version, &kind()))
}
