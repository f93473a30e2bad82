//! The chart and the kustomization, at a real API server. `make test-node` runs their pods.

use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::certificates::Replica;
use crate::support::{ControlPlane, Kubernetes, Run, command, repo, tool, wait_for, wait_until, wasmgate};

pub const NAMESPACE: &str = "wasmgate-system";
const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
const POLICIES: &str = "/apis/wasmgate.dev/v1/wasmpolicies";
const EVERY_OPTION: &str = "hostNetwork=true,autoscaling.enabled=true,bridge.enabled=true,scan.enabled=true,decisionLog=true,\
    compileCache=true,dashboard.enabled=true,image.digest=sha256:00,\
    certificates.existingSecret=issued,certificates.clientCAConfigMap=clients,webhookAnnotations.a=b,podLabels.a=b,\
    podAnnotations.a=b,imagePullSecrets[0].name=pull,rbac.pullSecrets={pull},tolerations[0].operator=Exists,\
    env[0].name=A,extraArgs={--register},extraVolumes[0].name=more,extraVolumes[0].configMap.name=more,\
    extraVolumeMounts[0].name=more,extraVolumeMounts[0].mountPath=/more";

fn chart() -> String {
    repo("deploy/chart").to_str().unwrap().to_owned()
}

fn render(helm: &str, flags: &[&str]) -> String {
    let arguments = ["template", "wasmgate", &chart(), "--namespace", NAMESPACE];
    command(tool(helm)).args(arguments).args(flags).run().success().stdout
}

fn objects(yaml: &str) -> Vec<Value> {
    let mut objects = wasmgate_manifest::read_values(yaml).unwrap();
    objects.sort_by_key(|object| format!("{} {}", object["kind"], object["metadata"]["name"]));
    objects
}

pub fn install(cluster: &ControlPlane, helm: &str, flags: &[&str]) {
    let arguments = ["upgrade", "--install", "wasmgate", &chart(), "-n", NAMESPACE, "--create-namespace"];
    cluster.helm(helm, &arguments).args(flags).run().success();
}

fn configurations(cluster: &ControlPlane) -> [Option<Value>; 2] {
    ["mutating", "validating"]
        .map(|phase| cluster.get(&format!("{ADMISSION}/{phase}webhookconfigurations/wasmgate")))
}

/// A kubeconfig with the rights of an installed ServiceAccount.
pub fn kubeconfig_of(cluster: &ControlPlane, name: &str) -> PathBuf {
    let account = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{name}/token");
    let token =
        cluster.create(&account, &json!({"spec": {}}))["status"]["token"].as_str().unwrap().to_owned();
    std::fs::copy(cluster.kubeconfig("admin"), cluster.kubeconfig(name)).unwrap();
    cluster.kubectl_as(name, &["config", "set-credentials", "admin", "--token", &token]).run().success();
    cluster.kubeconfig(name)
}

/// What an installed Deployment's pod would run, with its ServiceAccount's rights and its config.
fn pod_command(cluster: &ControlPlane, name: &str) -> Command {
    let config = cluster.get(&format!("/api/v1/namespaces/{NAMESPACE}/configmaps/wasmgate-config")).unwrap();
    std::fs::write(cluster.folder().join("config.yaml"), config["data"]["config.yaml"].as_str().unwrap())
        .unwrap();

    let deployment =
        cluster.get(&format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{name}")).unwrap();
    let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    let on_loopback = |argument: &Value| match argument.as_str().unwrap().split_once("=0.0.0.0:") {
        Some((flag, _)) => format!("{flag}=127.0.0.1:0"),
        None => argument.as_str().unwrap().replace("/etc/wasmgate/config/", ""),
    };
    let mut command = wasmgate(&[]);
    command.args(arguments.iter().map(on_loopback)).current_dir(cluster.folder());
    command.env("KUBECONFIG", kubeconfig_of(cluster, name));
    command
}

fn ready_pod(cluster: &ControlPlane, name: &str) -> Replica {
    let pod = Replica::listen(&mut pod_command(cluster, name));
    let secret = format!("/api/v1/namespaces/{NAMESPACE}/secrets/{name}-certificates");
    let ca =
        wait_for("a CA is stored", || Some(cluster.get(&secret)?["data"]["ca.crt"].as_str()?.to_owned()));
    let ca = String::from_utf8(BASE64_STANDARD.decode(ca).unwrap()).unwrap();
    wait_until("the pod is ready", || pod.is_ready(&ca));
    pod
}

fn can_write(cluster: &ControlPlane) -> bool {
    cluster
        .send("POST", "/api/v1/namespaces/default/configmaps?dryRun=All", &json!({"metadata": {"name": "a"}}))
        .0
        == 201
}

#[test]
fn renders_are_the_same_each_time_and_hold_no_key() {
    for flags in [
        &["--set", "bridge.enabled=true"][..],
        &["--set", EVERY_OPTION, "--set", "serviceMonitor.enabled=true"],
    ] {
        let first = render("helm", flags);
        assert_eq!(first, render("helm", flags));
        assert_eq!(objects(&first), objects(&render("helm3", flags)));
        assert!(!first.contains("caBundle") && !first.contains("-----BEGIN"));
        for secret in objects(&first).iter().filter(|object| object["kind"] == "Secret") {
            assert!(secret["data"].is_null() && secret["stringData"].is_null());
        }
        command(tool("helm")).args(["lint", "--strict", &chart()]).args(flags).run().success();
    }
}

/// `--reuse-values` renders the new templates with the old release's values.
#[test]
fn options_work_under_values_from_before_them() {
    let folder = TempDir::new().unwrap();
    command("cp").arg("-R").arg(repo("deploy/chart/.")).arg(folder.path()).run().success();
    let file = folder.path().join("values.yaml");
    let mut values =
        wasmgate_manifest::read_values(&std::fs::read_to_string(&file).unwrap()).unwrap().remove(0);
    let later = ["scan", "dashboard", "agent", "prometheusRule"];
    values.as_object_mut().unwrap().retain(|key, _| !later.contains(&key.as_str()));
    std::fs::write(file, values.to_string()).unwrap();
    let enabled = later.map(|key| format!("{key}.enabled=true")).join(",");
    let flags = ["--kube-version", "1.34.0", "--set", &enabled];
    for helm in ["helm", "helm3"] {
        let mut old = command(tool(helm));
        old.args(["template", "wasmgate", "--namespace", NAMESPACE]).arg(folder.path()).args(flags);
        assert_eq!(objects(&old.run().success().stdout), objects(&render(helm, &flags)));
    }
}

#[test]
fn the_compile_cache_is_on_a_volume_that_keeps_no_node_from_scaling_down() {
    let rendered = objects(&render("helm", &["--set", "compileCache=true,podAnnotations.a=b,env[0].name=A"]));
    let pod = &rendered.iter().find(|object| object["kind"] == "Deployment").unwrap()["spec"]["template"];
    let (container, volume) = (&pod["spec"]["containers"][0], &pod["spec"]["volumes"][1]);
    let mount = &container["volumeMounts"][1];
    assert_eq!(*volume, json!({"name": mount["name"], "emptyDir": {}}));
    assert_eq!(
        container["env"],
        json!([{"name": "XDG_CACHE_HOME", "value": mount["mountPath"]}, {"name": "A"}])
    );
    let evictable = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
    assert_eq!(pod["metadata"]["annotations"], json!({"a": "b", evictable: volume["name"]}));
}

#[test]
fn the_kustomization_and_the_versions_follow_the_chart() {
    let current = command(repo("scripts/manifests")).run().success().stdout;
    let committed = std::fs::read_to_string(repo("deploy/manifests.yaml")).unwrap();
    assert!(objects(&current) == objects(&committed), "run: scripts/manifests >deploy/manifests.yaml");

    let built = command(tool("kustomize")).arg("build").arg(repo("deploy")).env("PATH", "").run().success();
    let built = objects(&built.stdout);
    let rendered =
        objects(&render("helm", &["--include-crds"]).replace("managed-by: Helm", "managed-by: kustomize"));
    assert_eq!(built.len(), rendered.len() + 1, "only the Namespace is added");
    rendered.iter().for_each(|object| assert!(built.contains(object), "{object}"));

    let chart = &objects(&std::fs::read_to_string(repo("deploy/chart/Chart.yaml")).unwrap())[0];
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[test]
fn the_config_arrives_as_written_and_mistaken_values_are_refused() {
    let folder = TempDir::new().unwrap();
    let text = "# {{ .Values }}\npolicies: [{name: a, settings: {n: 9007199254740993}}]\n";
    std::fs::write(folder.path().join("config"), text).unwrap();
    let rendered = render("helm", &["--set-file", &format!("config={}/config", folder.path().display())]);
    assert!(objects(&rendered).iter().any(|object| object["data"]["config.yaml"] == text));

    for (value, named) in
        [("replica=3", "replica"), ("certificates.lifetime=soon", "lifetime"), ("config.policy=a", "policy")]
    {
        command(tool("helm")).args(["template", &chart(), "--set", value]).run().exits(1).says(&[named]);
    }
}

#[test]
fn a_release_runs_on_its_own_rights_and_leaves_nothing_behind() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let rules = json!([{"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]}]);
    let config = json!({"policies": [
        {"name": "dns", "module": "builtin:coredns-loop", "namespaceSelector": {"matchLabels": {"a": "b"}}},
        {"name": "all", "module": "builtin:cidr-placeholders", "failurePolicy": "Fail", "rules": rules},
    ]});
    let config = format!("config={config}");
    for (helm, pod_is_dead) in [("helm", true), ("helm3", true), ("helm", false)] {
        install(&cluster, helm, &["--set-json", &config]);
        let pod = ready_pod(&cluster, "wasmgate");
        // Nothing stands behind the Service here, as when every pod is dead.
        wait_until("the fail-closed policy stops writes", || !can_write(&cluster));
        assert!(!pod.log().contains("forbidden"), "{}", pod.log());

        let registered =
            configurations(&cluster).map(|configuration| configuration.unwrap()["webhooks"].clone());
        let pod = (!pod_is_dead).then_some(pod);
        install(&cluster, helm, &["--set-json", &config, "--set", "replicas=3"]);
        assert_eq!(configurations(&cluster).map(|it| it.unwrap()["webhooks"].clone()), registered);
        assert!(registered[0].is_array() && registered[1].is_null());

        let uninstall = || cluster.helm(helm, &["uninstall", "wasmgate", "-n", NAMESPACE]).run();
        let first_attempt = uninstall();
        if let Some(pod) = &pod {
            wait_until("the pod tries to register again", || pod.log().contains("cannot register"));
        }
        assert_eq!(configurations(&cluster), [None, None]);
        wait_until("writes work", || can_write(&cluster));
        // This policy also refuses the deletion of a ClusterRole that Helm gets to before the webhooks.
        if first_attempt.code != 0 {
            uninstall().success();
        }
        let left = cluster
            .kubectl(&["get", "secrets,clusterroles", "-A", "-l", "app.kubernetes.io/name=wasmgate"])
            .run();
        assert_eq!(left.success().stdout, "");
    }

    install(&cluster, "helm", &[]);
    for lacking in
        ["get secrets -n default", "create secrets", "list secrets", "create mutatingwebhookconfigurations"]
    {
        let account = format!("--as=system:serviceaccount:{NAMESPACE}:wasmgate");
        let answer =
            cluster.kubectl(&["auth", "can-i", "-n", NAMESPACE, &account]).args(lacking.split(' ')).run();
        assert_eq!(answer.stdout, "no\n", "{lacking}");
    }
    let lookups = r#"rbac.lookups=[{"apiGroups": [""], "resources": ["services"]}]"#;
    install(&cluster, "helm", &["--set", EVERY_OPTION, "--set-json", lookups]);
}

#[test]
fn a_release_runs_a_wasm_policy_and_comes_back_after_an_unregister() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    install(&cluster, "helm", &[]);
    let pod = ready_pod(&cluster, "wasmgate");
    let policy = |name: &str, module: &str| {
        let spec = json!({"module": module, "phase": "validating"});
        let policy = json!({"apiVersion": "wasmgate.dev/v1", "kind": "WasmPolicy", "metadata": {"name": name}, "spec": spec});
        cluster.create(POLICIES, &policy);
        wait_for("it has a status", || {
            Some(cluster.get(&format!("{POLICIES}/{name}"))?["status"]["conditions"].get(0)?.to_string())
        })
    };
    assert!(policy("loaded", "builtin:coredns-loop").contains("Loaded"));
    assert!(policy("absent", &format!("configmap://{NAMESPACE}/a/b")).contains("no such ConfigMap"));
    wait_until("it is registered", || configurations(&cluster)[1].as_ref().unwrap()["webhooks"].is_array());
    assert!(!pod.log().contains("forbidden"), "{}", pod.log());

    wasmgate(&["unregister"]).env("KUBECONFIG", cluster.kubeconfig("admin")).run().success();
    assert_eq!(configurations(&cluster), [None, None]);
    install(&cluster, "helm", &[]);
    let _restarted = ready_pod(&cluster, "wasmgate");
    assert!(configurations(&cluster)[0].as_ref().unwrap()["webhooks"].is_array());
}

#[test]
fn the_kustomization_applies_without_drift_on_old_and_new_servers() {
    for version in [Kubernetes::V1_34, Kubernetes::V1_21] {
        let cluster = ControlPlane::start(version);
        let kubectl = |verb: &[&str]| cluster.kubectl(verb).arg("-k").arg(repo("deploy")).run().success();
        // The namespace has the API server warn of a pod that falls short of the restricted profile.
        assert_eq!(kubectl(&["apply"]).stderr, "");
        let _pod = ready_pod(&cluster, "wasmgate");
        assert_eq!(kubectl(&["diff"]).stdout, "");
        kubectl(&["delete", "--wait=false"]);
        assert_eq!(configurations(&cluster), [None, None]);
    }
}

/// A bridge is ready only if the release holds exactly the APIServices that it wants.
#[test]
fn the_release_owns_the_bridges_api_services() {
    for (version, kinds, count) in
        [(Kubernetes::V1_34, &["cronjobs", "all"][..], &[3, 8][..]), (Kubernetes::V1_21, &["all"], &[2])]
    {
        let cluster = ControlPlane::start(version);
        let api_services = || {
            let list =
                cluster.get("/apis/apiregistration.k8s.io/v1/apiservices?labelSelector=wasmgate.dev/made-by");
            list.unwrap()["items"].as_array().unwrap().iter().map(|it| it["spec"].clone()).collect::<Vec<_>>()
        };
        for (kinds, count) in kinds.iter().zip(count) {
            let values = ["--set", &format!("bridge.enabled=true,bridge.kinds={{{kinds}}}")];
            install(&cluster, "helm", &values);
            let shipped = api_services();
            let pod = ready_pod(&cluster, "wasmgate-bridge");
            assert!(!pod.log().contains("forbidden"), "{}", pod.log());
            install(&cluster, "helm", &values);
            assert_eq!(shipped.len(), *count);
            for (mut shipped, filled) in shipped.into_iter().zip(api_services()) {
                shipped["caBundle"] = json!(filled["caBundle"].as_str().unwrap());
                assert_eq!(shipped, filled);
            }
        }
        cluster.helm("helm", &["uninstall", "wasmgate", "-n", NAMESPACE]).run().success();
        assert_eq!(api_services(), [Value::Null; 0]);
    }
}
