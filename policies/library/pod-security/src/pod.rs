//! The parts of a Pod that the checks read, found once.

use wasmgate_sdk::{Node, Request};

pub struct Pod {
    pub annotations: Node,
    pub spec: Node,
    pub context: Node,
    pub containers: Vec<Container>,
    /// The minor version of the standards.
    pub version: u32,
    pub is_restricted: bool,
}

#[derive(Clone, Copy)]
pub struct Container {
    pub node: Node,
    pub context: Node,
}

impl Pod {
    pub fn new(request: Request, version: u32, is_restricted: bool) -> Self {
        let (pod, container) =
            (request.pod(), |node: Node| Container { node, context: node.get("securityContext") });
        let spec = pod.get("spec");
        Self {
            annotations: pod.at("metadata.annotations"),
            spec,
            context: spec.get("securityContext"),
            containers: request.containers().map(container).collect(),
            version,
            is_restricted,
        }
    }

    /// The security contexts that are set, the Pod's own first.
    pub fn contexts(&self) -> impl Iterator<Item = Node> {
        std::iter::once(self.context)
            .chain(self.containers.iter().map(|it| it.context))
            .filter(|it| it.exists())
    }

    /// Whether a check of the restricted level takes the place of its baseline form.
    pub fn is_restricted_since(&self, version: u32) -> bool {
        self.is_restricted && self.version >= version
    }

    pub fn skips_linux_checks(&self) -> bool {
        self.version >= 25 && self.spec.at("os.name").is("windows")
    }

    /// Root in a user namespace is not root on the node.
    pub fn has_user_namespace(&self) -> bool {
        self.version >= 35 && self.spec.get("hostUsers").bool() == Some(false)
    }
}

pub fn is_one_of(node: Node, allowed: &[&str]) -> bool {
    allowed.contains(&node.string().unwrap_or_default().as_str())
}

/// `profile` is a seccompProfile or an appArmorProfile.
pub fn check_profile(profile: Node, code: &str) {
    if profile.exists() && !is_one_of(profile.get("type"), &["RuntimeDefault", "Localhost"]) {
        profile.get("type").with_code(code).deny("use RuntimeDefault or Localhost");
    }
}

pub fn check_proc_mounts(pod: &Pod, code: &str) {
    let mounts = pod.containers.iter().map(|container| container.context.get("procMount"));
    for mount in mounts.filter(|mount| mount.exists() && !mount.is("Default")) {
        mount.with_code(code).deny("remove it, so that /proc stays masked");
    }
}
