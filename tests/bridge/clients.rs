//! kubectl and Helm, with manifests that nobody has touched.

use super::{Bridged, NEW, OLD, bridged, deployment, ingress, namespace, path};
use crate::support::{ControlPlane, Process, Run, tool, wait_until};

#[test]
fn kubectl_applies_untouched_manifests() {
    let Bridged { cluster, .. } = &*bridged();
    namespace(cluster, "kubectl");
    let kubectl = |args: &[&str]| cluster.kubectl(&[&["-n", "kubectl"], args].concat());
    let stored = |name: &str| cluster.get(&path(NEW, "kubectl", &format!("ingresses/{name}")));
    let mut watch = Process::spawn(&mut kubectl(&["get", "ingresses.v1beta1.extensions", "-w"]));
    for (name, version, mode) in
        [("client", OLD, "--server-side=false"), ("server", "networking.k8s.io/v1beta1", "--server-side")]
    {
        let manifest = ingress(name).to_string().replace(OLD, version);
        let run = |args: &[&str], manifest: &str| kubectl(args).args(["-f", "-"]).run_with_stdin(manifest);
        run(&["apply", mode, "--dry-run=server"], &manifest).success();
        assert_eq!(stored(name), None);
        run(&["apply", mode], &manifest).success().says(&["was removed in Kubernetes 1.22"]);
        let first = stored(name).unwrap();
        assert_eq!(first["spec"]["defaultBackend"]["service"]["port"]["number"], 80);
        run(&["apply", mode], &manifest).success();
        assert_eq!(stored(name).unwrap()["metadata"]["generation"], 1);
        run(&["diff", mode], &manifest).success();

        let changed = manifest.replace(":80", r#":"http""#);
        assert!(run(&["diff", mode], &changed).exits(1).stdout.contains("servicePort: http"));
        run(&["apply", mode], &changed).success();
        assert_eq!(
            stored(name).unwrap()["spec"]["defaultBackend"]["service"]["port"].to_string(),
            r#"{"name":"http"}"#
        );
        assert!(watch.wait_for_line(name).contains("shop.example"));

        let plain = kubectl(&["get", "ing", name, "-o", "json"]).run().success();
        assert_eq!((plain.json()["apiVersion"].as_str(), plain.stderr.as_str()), (Some(NEW), ""));
        run(&["delete"], &changed).success();
        assert_eq!(stored(name), None);
    }
}

#[test]
fn kubectl_applies_and_scales_an_old_deployment() {
    let Bridged { cluster, .. } = &*bridged();
    namespace(cluster, "scale");
    let stored = || cluster.get(&path("apps/v1", "scale", "deployments/shop")).unwrap();
    for _ in 0..2 {
        cluster.apply(deployment("shop"), &["-n", "scale"]).success();
        assert_eq!(stored()["metadata"]["generation"], 1);
    }
    assert_eq!(stored()["spec"]["strategy"]["rollingUpdate"]["maxSurge"], 1);
    let mut smaller = deployment("shop");
    smaller["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().remove(1);
    cluster.apply(smaller, &["-n", "scale"]).success();
    assert_eq!(stored()["spec"]["template"]["spec"]["containers"][1]["name"], "c");
    cluster
        .kubectl(&["-n", "scale", "scale", "deployments.v1beta1.extensions/shop", "--replicas=3"])
        .run()
        .success();
    assert_eq!(stored()["spec"]["replicas"], 3);
}

#[test]
fn kubectl_knows_the_old_schema() {
    let Bridged { cluster, .. } = &*bridged();
    wait_until("the API server has merged the bridge's OpenAPI", || {
        let v2 = cluster.request_as("admin", "GET", "/openapi/v2").send().unwrap().text().unwrap();
        v2.contains("extensions.v1beta1.Ingress")
            && cluster.get("/openapi/v3/apis/extensions/v1beta1").is_some()
    });
    for output in ["--output=plaintext", "--output=plaintext-openapiv2"] {
        let mut explain =
            cluster.kubectl(&["explain", "ingresses.spec.backend", output, "--api-version", OLD]);
        assert!(explain.run().success().stdout.contains("servicePort"));
    }
    let current =
        cluster.kubectl(&["explain", "ingress.spec", "--output=plaintext-openapiv2"]).run().success();
    assert!(current.stdout.contains("defaultBackend"));

    // This kubectl validates by itself, against OpenAPI v2.
    let apply = |manifest: String| {
        let args = ["apply", "--dry-run=server", "-f", "-"];
        cluster.command_as("admin", &tool("kubectl-1.21"), &args).run_with_stdin(manifest)
    };
    let misspelt = ingress("old").to_string().replace("host", "hots");
    apply(ingress("old").to_string()).success();
    apply(misspelt.clone()).exits(1).says(&["hots"]);
    cluster.apply(misspelt, &[]).exits(1).says(&["hots"]);
}

#[test]
fn helm_4_manages_a_release() {
    manage_a_release(&bridged().cluster, "helm");
}

#[test]
fn helm_3_manages_a_release() {
    manage_a_release(&bridged().cluster, "helm3");
}

fn manage_a_release(cluster: &ControlPlane, helm: &str) {
    namespace(cluster, helm);
    let chart = tempfile::tempdir().unwrap();
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v1, name: shop, version: 1.0.0}").unwrap();
    let template = ingress("shop").to_string().replace(":80", ": {{ .Values.port }} ");
    std::fs::write(chart.path().join("templates/ingress.yaml"), template).unwrap();
    let chart = chart.path().to_str().unwrap();
    let after = |args: &[&str]| {
        cluster.helm(helm, args).args(["-n", helm]).run().success();
        let stored = cluster.get(&path(NEW, helm, "ingresses/shop"))?;
        let port = &stored["spec"]["defaultBackend"]["service"]["port"]["number"];
        port.as_u64().zip(stored["metadata"]["generation"].as_u64())
    };
    assert_eq!(after(&["install", "shop", chart, "--set", "port=80"]), Some((80, 1)));
    assert_eq!(after(&["upgrade", "shop", chart, "--set", "port=80"]), Some((80, 1)));
    assert_eq!(after(&["upgrade", "shop", chart, "--set", "port=81"]), Some((81, 2)));
    assert_eq!(after(&["rollback", "shop", "1"]), Some((80, 3)));
    assert_eq!(after(&["uninstall", "shop"]), None);
}
