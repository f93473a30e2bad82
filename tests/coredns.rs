//! Real CoreDNS, on Corefiles before and after wasmgate. It runs in a network namespace of its own,
//! where the upstream and the cluster DNS address are on the loopback interface and nothing else is reachable.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    ControlPlane, Kubernetes, Process, Run, Server, Verdict, command, tool, wait_for, wait_until,
};

const ANSWER: &str = "from-the-upstream";
/// A recursive query for the TXT record of `a.example`.
const QUERY: &[u8] = b"id\x01\0\0\x01\0\0\0\0\0\0\x01a\x07example\0\0\x10\0\x01";

#[test]
fn coredns_dies_of_each_loop_and_answers_once_it_is_repaired() {
    let (server, network) = (wasmgate(), Network::start());
    for corefile in [
        ".:53 {\n loop\n forward . 127.0.0.53 {\n  max_concurrent 1000\n }\n}\n",
        ".:53 {\n loop\n forward . /etc/resolv.conf\n}\n",
        ".:53 {\n loop\n forward . 10.96.0.10\n}\n",
        ".:53 {\n loop\n forward . 0.0.0.0\n}\n",
        ".:53 {\n loop\n forward . dns://127.0.0.1:53 192.0.2.53 {\n  policy sequential\n }\n}\n",
        ".:53 {\n loop\n forward . 127.0.0.1:5301\n}\n.:5301 {\n forward . 127.0.0.1\n}\n",
        ".:53 {\n loop\n bind 127.0.0.1\n forward . ::ffff:127.0.0.1\n}\n",
        "(out) {\r\n forward . \"127.0.1.1\"\r\n}\r\n.:53 {\r\n loop\r\n import out\r\n}\r\n",
        ".:53\nloop\nrewrite name old.test new.test\nforward . 127.0.0.1#stub\n",
    ] {
        let death = network.coredns(corefile).wait().exits(1);
        assert!(death.to_string().contains("plugin/loop: Loop"), "{death}");

        let verdict = admit(&server, corefile);
        assert!(verdict.warns("coredns-loop"), "{verdict:?}");
        network.assert_answers(verdict.object["data"]["Corefile"].as_str().unwrap());
    }
}

#[test]
fn look_alikes_that_coredns_answers_on_are_left_alone() {
    let (server, network) = (wasmgate(), Network::start());
    for corefile in [
        ".:53 {\n loop\n forward . 127.0.0.1:5301\n}\n.:5301 {\n forward . 192.0.2.53\n}\n",
        ".:53 {\n loop\n bind 127.0.0.1\n forward . 127.0.0.2\n}\n.:53 {\n bind 127.0.0.2\n forward . 192.0.2.53\n}\n",
        "example {\n rewrite name a.example a.test\n forward . 127.0.0.1\n}\n. {\n loop\n forward . 192.0.2.53\n}\n",
        "(unused) {\n forward . 127.0.0.1\n}\n.:53 {\n loop\n forward . 192.0.2.53 # 127.0.0.1\n}\n",
    ] {
        let verdict = admit(&server, corefile);
        assert!(verdict.patch.is_none() && verdict.warnings.is_empty(), "{verdict:?}");
        network.assert_answers(corefile);
    }
}

/// With `failurePolicy: Fail`, a matchCondition that errors on a bare object would refuse it.
#[test]
fn the_api_server_takes_a_pod_with_its_own_nameservers_and_unrelated_objects() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let settings = json!({"upstreams": ["192.0.2.53", "192.0.2.54:5353"], "curePod": true});
    let policies = json!([
        {"name": "loop", "module": "builtin:coredns-loop", "failurePolicy": "Fail", "settings": settings},
        {"name": "kubelet", "module": "builtin:kubelet-resolv-conf", "failurePolicy": "Fail"},
    ]);
    let _server = Server::builder("serve").config(json!({"policies": policies})).register(&cluster).start();
    let create = |resource: &str, object: Value| {
        cluster.create(&format!("/api/v1/namespaces/kube-system/{resource}?dryRun=All"), &object)
    };
    let pod = |labels: Value| {
        let spec = json!({"dnsPolicy": "Default", "containers": [{"name": "dns", "image": "coredns"}]});
        create("pods", json!({"metadata": {"generateName": "dns-", "labels": labels}, "spec": spec}))["spec"]
            .take()
    };

    let stored = wait_for("the webhook is called", || {
        Some(pod(json!({"k8s-app": "kube-dns"}))).filter(|spec| spec["dnsPolicy"] == "None")
    });
    assert_eq!(stored["dnsConfig"], json!({"nameservers": ["192.0.2.53"]}));
    for labels in [Value::Null, json!({"app": "shop"})] {
        assert_eq!(pod(labels)["dnsPolicy"], "Default");
    }
    for data in [Value::Null, json!({"key": "value"})] {
        let config_map = json!({"metadata": {"generateName": "bare-"}, "data": data});
        assert_eq!(create("configmaps", config_map)["data"], data);
    }
}

fn wasmgate() -> Server {
    let settings = json!({"upstreams": ["192.0.2.53"], "nodeResolvConfLoops": true});
    Server::with_config(json!({
        "cluster": {"clusterDNS": "10.96.0.10"},
        "policies": [{"name": "coredns-loop", "module": "builtin:coredns-loop", "settings": settings}],
    }))
}

fn admit(server: &Server, corefile: &str) -> Verdict {
    let verdict = server.create(&json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "coredns", "namespace": "kube-system"},
        "data": {"Corefile": corefile},
    }));
    assert!(verdict.allowed, "{corefile}: {}", verdict.message);
    verdict
}

struct Network {
    /// Also keeps the namespaces alive.
    upstream: Process,
    folder: TempDir,
}

impl Network {
    fn start() -> Self {
        const SETUP: &str = r#"
            PATH=$PATH:/usr/sbin:/sbin
            ip link set lo up
            ip address add 192.0.2.53/32 dev lo
            ip address add 10.96.0.10/32 dev lo
            mount --bind resolv.conf /etc/resolv.conf
            exec "$0" -conf upstream"#;
        let probe = command("sh").args(["-c", "PATH=$PATH:/usr/sbin:/sbin unshare -rnm ip link"]).run();
        assert!(
            probe.code == 0,
            "this test needs unprivileged user namespaces and: apt-get install iproute2 util-linux\n{probe}"
        );

        let folder = TempDir::with_prefix("wasmgate-coredns-").unwrap();
        let answer = format!("answer \"{{{{ .Name }}}} 60 IN TXT {ANSWER}\"");
        let upstream = format!(".:53 {{\n bind 192.0.2.53\n template IN TXT {{\n  {answer}\n }}\n}}\n");
        std::fs::write(folder.path().join("upstream"), upstream).unwrap();
        std::fs::write(folder.path().join("resolv.conf"), "nameserver 127.0.1.1\n").unwrap();
        let mut upstream = Process::spawn(
            command("unshare").args(["-rnm", "sh", "-ec", SETUP]).arg(tool("coredns")).current_dir(&folder),
        );
        upstream.wait_for_line("CoreDNS-");
        Self { upstream, folder }
    }

    fn coredns(&self, corefile: &str) -> Process {
        let path = self.folder.path().join("Corefile");
        std::fs::write(&path, corefile).unwrap();
        Process::spawn(self.inside(tool("coredns")).arg("-conf").arg(path))
    }

    fn assert_answers(&self, corefile: &str) {
        // Rust cannot put a socket into another namespace without unsafe code.
        const ASK: &str = "exec 3<>/dev/udp/127.0.0.1/53; cat >&3; timeout 2 dd bs=512 count=1 <&3";
        let mut coredns = self.coredns(corefile);
        wait_until(&format!("an answer with {corefile}"), || {
            assert!(coredns.is_running(), "{corefile}: {}", coredns.wait());
            self.inside("bash".into()).args(["-ec", ASK]).run_with_stdin(QUERY).stdout.contains(ANSWER)
        });
    }

    fn inside(&self, program: PathBuf) -> Command {
        let mut nsenter = command("nsenter");
        nsenter.args(["--user", "--net", "--mount", "--preserve-credentials", "--target"]);
        nsenter.arg(self.upstream.id().to_string()).arg(program);
        nsenter
    }
}
