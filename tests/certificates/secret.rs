//! `--cert-secret`, against a real API server.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::*;
use crate::support::{ControlPlane, Kubernetes, PATIENCE, Relay, wait_for, wait_until};

const SECRETS: &str = "/api/v1/namespaces/gate/secrets";
const SECRET: &str = "/api/v1/namespaces/gate/secrets/shared";
const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/wasmgate";

fn control_plane() -> ControlPlane {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": "gate"}}));
    cluster
}

fn serve(cluster: &ControlPlane) -> Command {
    let mut command =
        wasmgate(&["serve", "--listen=127.0.0.1:0", "--namespace=gate", "--cert-secret=shared"]);
    command.env("KUBECONFIG", cluster.kubeconfig("admin"));
    command
}

fn decoded(value: &Value) -> Option<String> {
    Some(String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).unwrap()).unwrap())
}

fn stored(cluster: &ControlPlane) -> Bundle {
    let secret = wait_for("the Secret exists", || cluster.get(SECRET));
    let [ca_certificates, ca_keys, certificate, key] = ["ca.crt", "wasmgate-ca.key", "tls.crt", "tls.key"]
        .map(|key| decoded(&secret["data"][key]).unwrap_or_default());
    Bundle { ca_certificates, ca_keys, certificate, key }
}

fn registered_ca(cluster: &ControlPlane) -> Option<String> {
    decoded(&cluster.get(WEBHOOKS)?["webhooks"][0]["clientConfig"]["caBundle"])
}

fn secret_of(bundle: &Bundle) -> Value {
    let data: Value = files(bundle).into_iter().collect();
    json!({"metadata": {"name": "shared"}, "type": "kubernetes.io/tls", "stringData": data})
}

#[test]
fn replicas_agree_after_a_race_and_outlast_the_api_server() {
    let (cluster, relay) = (control_plane(), Relay::start());
    let api_server = cluster.url.trim_start_matches("https://");
    let kubeconfig = std::fs::read_to_string(cluster.kubeconfig("admin")).unwrap();
    std::fs::write(cluster.kubeconfig("relayed"), kubeconfig.replace(api_server, &relay.address)).unwrap();
    let start = |_| {
        Replica::listen(serve(&cluster).arg("--register").env("KUBECONFIG", cluster.kubeconfig("relayed")))
    };
    let mut replicas = [(); 4].map(start);
    for replica in &mut replicas {
        replica.process.wait_for_line("no certificate yet: --cert-secret shared");
        let failure = handshake(&replica.address, &supplied(OffsetDateTime::now_utc()).ca_certificates);
        assert!(
            !format!("{:?}", failure.unwrap_err()).contains("InvalidCertificate"),
            "it showed a certificate"
        );
    }

    // Stopped until each one's retry is due, so that they all find no Secret at the same moment.
    replicas.iter().for_each(|replica| replica.process.signal("STOP"));
    relay.set_targets(&[api_server]);
    std::thread::sleep(std::time::Duration::from_secs(2));
    let ids = replicas.each_ref().map(|replica| replica.process.id().to_string());
    crate::support::command("sh").args(["-c", r#"kill -s CONT "$@""#, "sh"]).args(ids).run().success();
    let bundle = stored(&cluster);
    let all_serve =
        || replicas.iter().all(|it| it.is_ready(&bundle.ca_certificates) && serves(&it.address, &bundle));
    wait_until("every replica serves the first certificate", all_serve);
    assert_eq!(registered_ca(&cluster).unwrap(), bundle.ca_certificates);

    let failures = |replica: &Replica| replica.log().matches("cannot watch").count();
    let before = failures(&replicas[0]);
    relay.set_targets(&[]);
    relay.hang_up();
    wait_until("the API server is missed", || failures(&replicas[0]) > before);
    assert_eq!(cluster.send("DELETE", SECRET, &json!({})).0, 200);
    assert!(all_serve());

    relay.set_targets(&[api_server]);
    assert!(stored(&cluster) == bundle, "a deleted Secret gets back what is being served");
    assert!(all_serve());
}

#[test]
fn a_supplied_secret_is_followed_and_never_written() {
    let (cluster, now) = (control_plane(), OffsetDateTime::now_utc());
    // Past half its life, when one of our own would be renewed.
    let (first, second) = (supplied(now - Duration::hours(20)), supplied(now));
    let version = cluster.create(SECRETS, &secret_of(&first))["metadata"]["resourceVersion"].clone();
    let mut replica = Replica::listen(serve(&cluster).arg("--register"));
    wait_until("it is ready", || replica.is_ready(&first.ca_certificates));
    assert!(serves(&replica.address, &first));
    assert_eq!(cluster.get(SECRET).unwrap()["metadata"]["resourceVersion"], version);

    let bad = Bundle { key: first.key.clone(), ..second.clone() };
    assert_eq!(cluster.send("PUT", SECRET, &secret_of(&bad)).0, 200);
    replica.process.wait_for_line("does not fit");
    assert!(serves(&replica.address, &first) && stored(&cluster) == bad);

    assert_eq!(cluster.send("DELETE", SECRET, &json!({})).0, 200);
    replica.process.wait_for_line("must hold both");
    assert!(serves(&replica.address, &first));

    cluster.create(SECRETS, &secret_of(&second));
    wait_until("the new certificate is served", || serves(&replica.address, &second));
    wait_until("its CA is registered", || registered_ca(&cluster).unwrap() == second.ca_certificates);
}

#[test]
fn three_ca_generations_pass_under_load_without_an_error() {
    let (cluster, service) = (control_plane(), Relay::start());
    let config = cluster.folder().join("wasmgate.yaml");
    let rules = json!([{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"]}]);
    let policy = json!({"name": "cidr", "module": "builtin:cidr-placeholders", "failurePolicy": "Fail", "rules": rules,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "shop"}}});
    std::fs::write(&config, json!({"policies": [policy]}).to_string()).unwrap();
    cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": "shop"}}));
    let flags = [
        "--register",
        "--ca-lifetime=30s",
        "--cert-lifetime=12s",
        "--url",
        &format!("https://{}", service.address),
    ];
    let replicas =
        [(); 2].map(|()| Replica::listen(serve(&cluster).args(flags).arg("--config").arg(&config)));
    service.set_targets(&[&replicas[0].address, &replicas[1].address]);
    let write = |range: &str| {
        let spec =
            json!({"type": "LoadBalancer", "ports": [{"port": 80}], "loadBalancerSourceRanges": [range]});
        let object = json!({"metadata": {"name": "web"}, "spec": spec});
        cluster.send("POST", "/api/v1/namespaces/shop/services?dryRun=All", &object)
    };
    let is_denied = || write("${POD_CIDR}").1["message"].to_string().contains("denied the request: cidr:");
    wait_until("both replicas answer the API server", || {
        registered_ca(&cluster).is_some_and(|ca| replicas.iter().all(|it| it.is_ready(&ca))) && is_denied()
    });

    let (mut seen, mut rounds, start) = (BTreeSet::new(), 0, std::time::Instant::now());
    let mut connections = 0;
    loop {
        // The API server shakes hands anew, with each replica in turn. After a new caBundle it opens spare
        // connections, and Go fails a request on one that is closed before its first use.
        if service.connections() <= connections + 1 {
            service.hang_up();
        }
        connections = service.connections();
        assert!(is_denied());
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let (status, answer) = write("10.0.0.0/8");
                    assert_eq!(status, 201, "{answer}");
                });
            }
        });
        rounds += 1;
        let ca = registered_ca(&cluster).unwrap();
        let trusted: Vec<_> =
            CertificateDer::pem_slice_iter(ca.as_bytes()).map(|der| der.unwrap().to_vec()).collect();
        let trusted_count = trusted.len();
        seen.extend(trusted);
        if seen.len() - trusted_count >= 3 {
            break;
        }
        assert!(start.elapsed() < PATIENCE, "only {} CAs so far", seen.len());
    }
    assert!(service.connections() >= rounds / 2);
    println!("{} writes over {} connections in {:.0?}", rounds * 4, service.connections(), start.elapsed());
    for replica in &replicas {
        assert!(!replica.log().contains("ERROR"), "{}", replica.log());
    }
}
