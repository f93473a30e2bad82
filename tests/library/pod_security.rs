//! Seeded Pods go to the API server's own Pod Security admission and to the module. The failed checks must be the same.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wasmgate_core::{Chain, ClusterFacts, RequestBuilder, from_value};
use wasmgate_loader::{Config, Loader};

use crate::cel::{generator, one_of};
use crate::support::{ControlPlane, Kubernetes};

const PODS: usize = 60;
const VERSIONS: [u32; 15] = [0, 7, 8, 18, 19, 21, 22, 23, 24, 25, 27, 29, 31, 32, 34];
/// The words with which the API server names each check, and the check's name without its level.
const CHECKS: [(&str, &str); 17] = [
    ("allowPrivilegeEscalation != false", "allowPrivilegeEscalation"),
    ("forbidden AppArmor", "appArmorProfile"),
    ("non-default capabilities", "capabilities"),
    ("unrestricted capabilities", "capabilities"),
    ("host namespaces", "hostNamespaces"),
    ("hostPath volumes", "hostPathVolumes"),
    ("hostPort (", "hostPorts"),
    ("probe or lifecycle host", "hostProbesAndHostLifecycle"),
    ("privileged (", "privileged"),
    ("procMount (", "procMount"),
    ("restricted volume types", "restrictedVolumes"),
    ("runAsNonRoot != true", "runAsNonRoot"),
    ("runAsUser=0 (", "runAsUser"),
    ("seLinuxOptions (", "seLinuxOptions"),
    ("seccompProfile (", "seccompProfile"),
    ("forbidden sysctls", "sysctls"),
    ("hostProcess (", "windowsHostProcess"),
];

/// Merge patches for a Pod that meets the restricted level.
fn changes_of_the_pod() -> Vec<Value> {
    let context = |it: Value| json!({"spec": {"securityContext": it}});
    let sysctls = [
        "kernel.shm_rmid_forced",
        "kernel.msgmax",
        "net.ipv4.ip_local_reserved_ports",
        "net.ipv4.tcp_fin_timeout",
        "net.ipv4.tcp_rmem",
    ];
    let annotations = [
        ("container.apparmor.security.beta.kubernetes.io/a", "unconfined"),
        ("container.apparmor.security.beta.kubernetes.io/a", "localhost/x"),
        ("seccomp.security.alpha.kubernetes.io/pod", "unconfined"),
        ("container.seccomp.security.alpha.kubernetes.io/b", "unconfined"),
        ("container.seccomp.security.alpha.kubernetes.io/none", "unconfined"),
    ];
    let volumes = [
        json!({"name": "v", "hostPath": {"path": "/"}}),
        json!({"name": "v"}),
        json!({"name": "v", "nfs": {"server": "s", "path": "/"}}),
    ];
    let mut changes =
        vec![json!({}), json!({"spec": {"os": {"name": "windows"}}}), json!({"spec": {"hostUsers": false}})];
    changes.extend(["hostNetwork", "hostPID", "hostIPC"].map(|key| json!({"spec": {key: true}})));
    changes.extend(sysctls.map(|name| context(json!({"sysctls": [{"name": name, "value": "1"}]}))));
    changes.extend(annotations.map(|(key, value)| json!({"metadata": {"annotations": {key: value}}})));
    changes.extend(volumes.map(|volume| json!({"spec": {"volumes": [volume]}})));
    changes.extend(changes_of_a_context().into_iter().map(context));
    changes
}

fn changes_of_a_context() -> Vec<Value> {
    let changes = json!([
        {"runAsNonRoot": null}, {"runAsNonRoot": false}, {"runAsNonRoot": true}, {"runAsUser": 0}, {"runAsUser": 1},
        {"seccompProfile": null}, {"seccompProfile": {"type": "Unconfined"}}, {"seccompProfile": {"type": "RuntimeDefault"}},
        {"appArmorProfile": {"type": "Unconfined"}}, {"seLinuxOptions": {"type": "container_engine_t"}},
        {"seLinuxOptions": {"user": "u"}}, {"seLinuxOptions": {"level": "s0"}}, {"windowsOptions": {"hostProcess": true}},
    ]);
    from_value(&changes).unwrap()
}

fn changes_of_a_container() -> Vec<Value> {
    let contexts = json!([
        {"privileged": true}, {"allowPrivilegeEscalation": null}, {"capabilities": null}, {"procMount": "Unmasked"},
        {"capabilities": {"add": ["CHOWN"]}}, {"capabilities": {"add": ["SYS_ADMIN"]}}, {"capabilities": {"add": ["NET_BIND_SERVICE"]}},
        {"capabilities": {"drop": ["all"]}}, {"procMount": "Default"},
    ]);
    let contexts = from_value::<Vec<Value>>(&contexts).unwrap().into_iter().chain(changes_of_a_context());
    let others = [
        json!({"ports": [{"containerPort": 80, "hostPort": 80}]}),
        json!({"livenessProbe": {"tcpSocket": {"port": 80, "host": "h"}}}),
        json!({"lifecycle": {"preStop": {"httpGet": {"port": 80, "host": "h"}}}}),
    ];
    contexts.map(|it| json!({"securityContext": it})).chain(others).chain(vec![json!({}); 10]).collect()
}

fn chain(loader: &Loader, policies: Value) -> Chain {
    let config = Config { policies: from_value(&policies).unwrap(), ..Config::default() };
    Chain::new(loader.policies(&config).unwrap(), ClusterFacts::default(), Default::default())
}

#[test]
fn the_failed_checks_are_the_api_servers() {
    let (cluster, loader, mut generator) =
        (ControlPlane::start(Kubernetes::V1_34), Loader::new().unwrap(), generator());
    let (of_pod, of_container, mut seen) = (changes_of_the_pod(), changes_of_a_container(), BTreeSet::new());
    for (level, minor) in
        ["baseline", "restricted"].into_iter().flat_map(|level| VERSIONS.map(|minor| (level, minor)))
    {
        let (namespace, version) = (format!("{level}-{minor}"), format!("v1.{minor}"));
        let labels = json!({"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/enforce-version": version});
        cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": namespace, "labels": labels}}));
        cluster.create(
            &format!("/api/v1/namespaces/{namespace}/serviceaccounts"),
            &json!({"metadata": {"name": "default"}}),
        );
        let chain = chain(
            &loader,
            json!([{"name": "p", "module": "builtin:pod-security", "settings": {"level": level, "version": version}}]),
        );
        for _ in 0..PODS {
            let containers = ["a", "b"].map(|name| {
                let context = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
                let mut container = json!({"name": name, "image": "i", "securityContext": context});
                json_patch::merge(&mut container, one_of(&of_container, &mut generator));
                container
            });
            let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {
                "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [containers[0]], "initContainers": [containers[1]],
            }});
            (0..2).for_each(|_| json_patch::merge(&mut pod, one_of(&of_pod, &mut generator)));
            let (status, answer) =
                cluster.send("POST", &format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), &pod);
            // Pod Security comes after the check of the Pod's own form, which some of these fail.
            if status == 422 {
                continue;
            }
            let refusal = answer["message"].as_str().unwrap_or_default();
            let theirs: BTreeSet<_> =
                CHECKS.iter().filter(|(words, _)| refusal.contains(words)).map(|it| it.1).collect();
            let findings = chain.admit(&RequestBuilder::create(&pod).build().unwrap()).findings;
            let own =
                findings.iter().map(|it| it.code.as_deref().unwrap().split('_').next().unwrap()).collect();
            assert_eq!((theirs.is_empty(), &theirs), (status == 201, &own), "{namespace}: {pod}\n{refusal}");
            seen.extend(theirs);
        }
    }
    assert!(seen.len() >= 15, "only these checks ever failed: {seen:?}");
}
