//! The checks that the restricted level adds.

use wasmgate_sdk::Node;

use crate::pod::{Pod, check_proc_mounts, check_profile};

const VOLUME_TYPES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

pub fn check(pod: &Pod) {
    for source in pod.spec.get("volumes").children().flat_map(Node::children).filter(|it| it.is_object()) {
        if !VOLUME_TYPES.contains(&source.key().as_str()) {
            let remedy =
                "use a type of volume that the level allows, such as a persistentVolumeClaim or an emptyDir";
            source.with_code("restrictedVolumes").deny(remedy);
        }
    }
    if pod.version >= 35 {
        check_proc_mounts(pod, "procMount_restricted");
    }
    if !pod.has_user_namespace() {
        check_user(pod);
    }
    if !pod.skips_linux_checks() {
        check_seccomp(pod);
        pod.containers.iter().for_each(|container| check_privileges(pod, container.context));
    }
}

fn check_user(pod: &Pod) {
    for context in pod.contexts() {
        let (non_root, user) = (context.get("runAsNonRoot"), context.get("runAsUser"));
        if non_root.bool() == Some(false) {
            non_root.with_code("runAsNonRoot").deny("set it to true");
        }
        if pod.version >= 23 && user.i64() == Some(0) {
            user.with_code("runAsUser").deny("run as a user other than root");
        }
    }
    for unset in unset_in_containers(pod, "runAsNonRoot") {
        unset.with_code("runAsNonRoot").deny("set it to true, here or in the Pod's securityContext");
    }
}

fn check_seccomp(pod: &Pod) {
    const CODE: &str = "seccompProfile_restricted";
    if pod.version < 19 {
        return;
    }
    pod.contexts().for_each(|context| check_profile(context.get("seccompProfile"), CODE));
    for unset in unset_in_containers(pod, "seccompProfile") {
        unset.with_code(CODE).deny("set its type to RuntimeDefault, here or in the Pod's securityContext");
    }
}

fn check_privileges(pod: &Pod, context: Node) {
    const CAPABILITIES: &str = "capabilities_restricted";
    let escalation = context.get("allowPrivilegeEscalation");
    if pod.version >= 8 && escalation.bool() != Some(false) {
        escalation.with_code("allowPrivilegeEscalation").deny("set it to false");
    }
    if pod.version < 22 {
        return;
    }
    let dropped = context.at("capabilities.drop");
    if !dropped.children().any(|capability| capability.is("ALL")) {
        dropped.with_code(CAPABILITIES).deny("set it to [ALL]");
    }
    for added in context.at("capabilities.add").children().filter(|added| !added.is("NET_BIND_SERVICE")) {
        added.with_code(CAPABILITIES).deny("remove it; only NET_BIND_SERVICE may be added");
    }
}

/// The places of a field that neither the container nor its Pod sets.
fn unset_in_containers(pod: &Pod, field: &str) -> impl Iterator<Item = Node> {
    let is_inherited = pod.context.get(field).exists();
    pod.containers
        .iter()
        .map(move |container| container.context.get(field))
        .filter(move |it| !is_inherited && !it.exists())
}
