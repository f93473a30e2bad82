//! The checks of the baseline level.

use wasmgate_sdk::Node;

use crate::pod::{Container, Pod, check_proc_mounts, check_profile, is_one_of};

const CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
/// Each comes with the version that first allows it.
const SYSCTLS: [(&str, u32); 14] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];

pub fn check(pod: &Pod) {
    for field in ["hostNetwork", "hostPID", "hostIPC"]
        .map(|key| pod.spec.get(key))
        .into_iter()
        .filter(|it| it.is_true())
    {
        field
            .with_code("hostNamespaces")
            .deny("remove it, so that the Pod shares no namespace with its node");
    }
    if !pod.is_restricted {
        for path in pod.spec.get("volumes").children().map(|it| it.get("hostPath")).filter(|it| it.exists()) {
            path.with_code("hostPathVolumes").deny("use a volume that is not a folder of the node");
        }
    }
    for name in pod.context.get("sysctls").children().map(|sysctl| sysctl.get("name")) {
        if !SYSCTLS.iter().any(|(safe, since)| pod.version >= *since && name.is(safe)) {
            name.with_code("sysctls").deny("remove it; only the safe sysctls may be set");
        }
    }
    if !pod.is_restricted_since(35) && !pod.has_user_namespace() {
        check_proc_mounts(pod, "procMount");
    }
    pod.contexts().for_each(|context| check_context(pod, context));
    pod.containers.iter().for_each(|container| check_container(pod, *container));
    pod.annotations.children().for_each(|annotation| check_annotation(pod, annotation));
}

fn check_context(pod: &Pod, context: Node) {
    check_profile(context.get("appArmorProfile"), "appArmorProfile");
    if !pod.is_restricted && pod.version >= 19 {
        check_profile(context.get("seccompProfile"), "seccompProfile_baseline");
    }
    let host_process = context.at("windowsOptions.hostProcess");
    if host_process.is_true() {
        host_process
            .with_code("windowsHostProcess")
            .deny("remove it, so that the container is isolated from its node");
    }
    let options = context.get("seLinuxOptions");
    if !options.exists() {
        return;
    }
    let kind = options.get("type");
    if !(is_one_of(kind, &["", "container_t", "container_init_t", "container_kvm_t"])
        || (pod.version >= 31 && kind.is("container_engine_t")))
    {
        kind.with_code("seLinuxOptions").deny("remove it, or use container_t");
    }
    for field in [options.get("user"), options.get("role")].into_iter().filter(|it| !is_one_of(*it, &[""])) {
        field.with_code("seLinuxOptions").deny("remove it; only the SELinux type and level may be set");
    }
}

fn check_container(pod: &Pod, Container { node, context }: Container) {
    let privileged = context.get("privileged");
    if privileged.is_true() {
        privileged
            .with_code("privileged")
            .deny("remove it, and add only the capabilities that the container needs");
    }
    if !pod.is_restricted_since(22) {
        for added in context.at("capabilities.add").children().filter(|it| !is_one_of(*it, &CAPABILITIES)) {
            added
                .with_code("capabilities_baseline")
                .deny("remove it; only a runtime's default capabilities may be added");
        }
    }
    for port in
        node.get("ports").children().map(|it| it.get("hostPort")).filter(|it| it.i64().unwrap_or(0) != 0)
    {
        port.with_code("hostPorts").deny("remove it, and reach the Pod through a Service");
    }
    let handlers =
        ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"];
    for handler in
        handlers.map(|path| node.at(path)).into_iter().filter(|it| it.exists() && pod.version >= 34)
    {
        for host in [handler.at("httpGet.host"), handler.at("tcpSocket.host")]
            .into_iter()
            .filter(|it| !is_one_of(*it, &[""]))
        {
            host.with_code("hostProbesAndHostLifecycle")
                .deny("remove it, so that the kubelet calls the Pod itself");
        }
    }
}

fn check_annotation(pod: &Pod, annotation: Node) {
    let key = annotation.key();
    let check = |code, allowed: &[&str]| {
        if !is_one_of(annotation, allowed)
            && !annotation.string().is_some_and(|it| it.starts_with("localhost/"))
        {
            annotation.with_code(code).deny("use runtime/default or localhost/PROFILE");
        }
    };
    if key.starts_with("container.apparmor.security.beta.kubernetes.io/") {
        check("appArmorProfile", &["", "runtime/default"]);
    }
    let names_a_container = |name| pod.containers.iter().any(|container| container.node.get("name").is(name));
    if pod.version < 19
        && (key == "seccomp.security.alpha.kubernetes.io/pod"
            || key
                .strip_prefix("container.seccomp.security.alpha.kubernetes.io/")
                .is_some_and(names_a_container))
    {
        check("seccompProfile_baseline", &["runtime/default", "docker/default"]);
    }
}
