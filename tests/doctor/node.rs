//! `doctor --node` on sample root folders.

use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{about, assert_says, faults};
use crate::support::{Output, Run, command, wasmgate};

const ETC: &str = "/etc/resolv.conf";
const SYSTEMD: &str = "/run/systemd/resolve/resolv.conf";
const STUB: &str = "/run/systemd/resolve/stub-resolv.conf";
const CONFIG: &str = "/var/lib/kubelet/config.yaml";
const FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
const HEAD: &str = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
const REAL: &str = "# nameserver 127.0.0.1\r\nnameserver 192.0.2.53\r\nsearch example.test\r\n";

pub struct Host(TempDir);

impl Host {
    fn new() -> Self {
        Self(TempDir::new().unwrap()).file("/etc/hostname", "Worker-1\n")
    }

    fn ubuntu() -> Self {
        Self::new().link(ETC, STUB).file(STUB, "nameserver 127.0.0.53\n").file(SYSTEMD, REAL)
    }

    fn place(&self, path: &str) -> PathBuf {
        let place = self.0.path().join(path.trim_start_matches('/'));
        std::fs::create_dir_all(place.parent().unwrap()).unwrap();
        let _ = std::fs::remove_file(&place);
        place
    }

    fn file(self, path: &str, text: &str) -> Self {
        std::fs::write(self.place(path), text).unwrap();
        self
    }

    fn link(self, path: &str, target: &str) -> Self {
        std::os::unix::fs::symlink(target, self.place(path)).unwrap();
        self
    }

    fn kubelet(self, path: &str, resolv_conf: &str) -> Self {
        self.file(path, &format!("{HEAD}resolvConf: \"{resolv_conf}\"\n"))
    }

    fn run(&self, flags: &[&str]) -> Output {
        wasmgate(&["doctor", "--node", "--root"]).arg(self.0.path()).args(flags).run()
    }

    #[track_caller]
    pub fn examine(&self, code: i32) -> Value {
        self.run(&["-o", "json"]).exits(code).json()
    }

    /// Pastes the printed config into a file, and has `fix` use it.
    fn fix(&self, manifest: &str, fill_in: (&str, &str)) -> String {
        let text = self.run(&[]).stdout;
        let lines =
            text.lines().skip_while(|line| line.trim() != "policies:").take_while(|line| !line.is_empty());
        let (config, pasted) = (self.place("pasted.yaml"), lines.collect::<Vec<_>>().join("\n"));
        assert_eq!(pasted.matches("builtin:").count(), 4, "{text}");
        std::fs::write(&config, pasted.replace(fill_in.0, fill_in.1)).unwrap();
        wasmgate(&["fix", "-f", "-", "--config"]).arg(config).run_with_stdin(manifest).success().stdout
    }
}

pub fn with_only_a_local_resolver() -> Host {
    let host = Host::new().link(ETC, "../run/resolvconf/resolv.conf").file(CONFIG, HEAD);
    host.file("/run/resolvconf/resolv.conf", "nameserver 127.0.1.1\nnameserver ::1\n")
}

#[test]
fn a_stub_resolver_is_named_with_the_file_that_works() {
    let host = Host::ubuntu().file(CONFIG, HEAD);
    let report = host.examine(1);
    assert_eq!(faults(&report), [format!("kubelet-resolv-conf {CONFIG}")]);
    assert_says(
        about(&report, CONFIG),
        &["only loopback servers (127.0.0.53)", &format!("resolvConf: {SYSTEMD}")],
    );
    let first = json!({"path": ETC, "link": STUB, "state": "loopback", "nameservers": ["127.0.0.53"]});
    assert_eq!(report["node"]["candidates"][0], first);
    assert_says(
        &report["node"]["annotate"],
        &["node worker-1", &format!("wasmgate.dev/resolv-conf={SYSTEMD}")],
    );
    let repaired = host.fix(HEAD, ("", ""));
    assert_eq!(host.file(CONFIG, &repaired).examine(0)["node"]["kubelet"]["resolvConf"], SYSTEMD);

    let plain = Host::new().file(ETC, REAL).file(CONFIG, HEAD).run(&[]).success().stdout;
    assert!(
        plain.contains("good: 192.0.2.53  <- the kubelet's") && plain.ends_with("no faults found\n"),
        "{plain}"
    );
    let other = "/run/NetworkManager/no-stub-resolv.conf";
    assert_eq!(with_only_a_local_resolver().file(other, REAL).examine(1)["node"]["resolvConf"], other);
}

#[test]
fn where_no_file_will_do_the_upstreams_are_asked_for() {
    let corefile = ".:53 {\n    forward . /etc/resolv.conf\n    loop\n}\n";
    let host = with_only_a_local_resolver();
    let report = host.examine(1);
    assert_eq!(faults(&report), [format!("no-good-resolv-conf {CONFIG}")]);
    assert_says(about(&report, CONFIG), &["No file on this node will do", "upstreams"]);
    assert!(host.fix(corefile, ("[]", "[192.0.2.7]")).contains("forward . 192.0.2.7\n"));

    let host = host
        .file("/etc/dnsmasq.conf", "server=/corp.test/192.0.2.1\nserver=127.0.0.2\nserver=2001:db8::53\n");
    let host = host.file(ETC, "nameserver 127.0.0.1\nnameserver 192.0.2.53\n");
    assert!(host.fix(corefile, ("", "")).contains("forward . 192.0.2.53 2001:db8::53\n"));
}

#[test]
fn the_setting_that_the_kubelet_obeys_is_the_one_judged() {
    let (unit, drop_in) =
        ("/lib/systemd/system/kubelet.service", "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf");
    let kubeadm = || {
        let settings = format!(
            "[Service]\nEnvironment=\"CONFIG_ARGS=--config {CONFIG} --config-dir=/etc/kubelet.d\"\nEnvironmentFile=-{FLAGS}\n\
             ExecStart=\nExecStart=/usr/bin/kubelet \\\n# --resolv-conf=/commented\n  $CONFIG_ARGS $KUBEADM_ARGS $EXTRA_ARGS\n"
        );
        let host =
            Host::ubuntu().file(unit, "[Service]\nExecStart=/usr/bin/kubelet --resolv-conf=/overridden\n");
        host.file(drop_in, &settings).kubelet(CONFIG, SYSTEMD)
    };
    let flag = format!("KUBEADM_ARGS=\"--v=2\n --resolv-conf={STUB}\"\n");
    let late = "/etc/kubelet.d/20-dns.conf";
    kubeadm().file("/etc/default/kubelet", &flag).kubelet("/etc/kubelet.d/20-dns.conf.bak", ETC).examine(0);
    for (host, file, words) in [
        (kubeadm().file(FLAGS, &flag), FLAGS, "Set --resolv-conf=/run/systemd/resolve/resolv.conf"),
        (Host::ubuntu().kubelet(CONFIG, SYSTEMD).file(FLAGS, &flag), FLAGS, STUB),
        (kubeadm().kubelet("/etc/kubelet.d/10-dns.conf", SYSTEMD).kubelet(late, ETC), late, "only loopback"),
        (kubeadm().link(drop_in, "/dev/null"), unit, "/overridden, which does not exist"),
        (kubeadm().kubelet(CONFIG, ""), CONFIG, "127.0.0.1"),
        (Host::new().file(ETC, REAL).kubelet(CONFIG, SYSTEMD), CONFIG, "resolvConf: /etc/resolv.conf"),
    ] {
        let report = host.examine(1);
        assert_eq!(faults(&report), [format!("kubelet-resolv-conf {file}")]);
        assert_says(about(&report, file), &[words]);
    }
}

#[test]
fn placeholders_in_a_nodes_files_are_named_with_their_lines() {
    let (cni, config) = ("/etc/cni/net.d/10-bridge.conf", "/var/lib/kubelet/kubelet-config.yaml");
    let unit = "/etc/systemd/system/kubelet.service";
    let host = |cidr: &str| {
        let bridge = format!(
            "{{\n \"cniVersion\": \"0.4.0\",\n \"ipam\": {{\"ranges\": [[{{\"subnet\": \"{cidr}\"}}]]}}\n}}\n"
        );
        let start = format!(
            "[Service]\nExecStart=/usr/local/bin/kubelet \\\n --config={config} \\\n --pod-cidr={cidr}\n"
        );
        let host = Host::new().file(ETC, REAL).file(cni, &bridge).file(unit, &start);
        host.file(config, &format!("{HEAD}\npodCIDR: \"{cidr}\"\n"))
            .file("/etc/cni/net.d/10.conf.bak", "{\"subnet\": \"${X}\"}")
    };
    host("10.200.0.0/24").examine(0);
    let report = host("${POD_CIDR}").examine(1);
    assert_eq!(faults(&report), [cni, unit, config].map(|file| format!("cidr-placeholder {file}")));
    assert_eq!([cni, config].map(|file| about(&report, file)["line"].as_u64().unwrap()), [3, 4]);
    assert_says(about(&report, cni), &["${POD_CIDR}"]);
    assert_eq!(about(&host("POD_CIDR").examine(1), cni)["level"], "fault");
    assert_eq!(
        faults(&host("10.200.0.0/24").file(cni, "{\"type\": ").examine(1)),
        [format!("cni-syntax {cni}")]
    );
}

#[test]
fn any_variable_is_named_in_any_file_that_the_kubelet_may_read() {
    let (rival, cni) = ("/var/lib/kubelet/kubelet-config.yaml", "/etc/cni/net.mk/1-k8s.conflist");
    let host = Host::new()
        .file(ETC, REAL)
        .file(CONFIG, &format!("{HEAD}# was ${{OLD}}, then ${{DNS}}\nclusterDNS:\n- ${{DNS}}\n"))
        .file(rival, &format!("{HEAD}podCIDR: ${{POD_CIDR}}\n"))
        .file(FLAGS, "ARGS=--cni-conf-dir=/etc/cni/net.mk\n")
        .file(cni, r#"{"plugins": [{"ipam": {"gateway": "${GATEWAY}"}}]}"#)
        .file("/etc/cni/net.d/unused.conf", "{");
    let report = host.examine(1);
    let expected = [("cidr-placeholder", rival), ("placeholder", cni), ("placeholder", CONFIG)];
    assert_eq!(faults(&report), expected.map(|(cause, file)| format!("{cause} {file}")));
    assert_says(about(&report, CONFIG), &["${DNS} was never expanded", "\"line\":5"]);
}

#[test]
fn a_subnet_that_host_local_would_refuse_is_named() {
    let cni = "/etc/cni/net.d/10-pods.conflist";
    let host = |subnet: &str| {
        let ipam = json!({"type": "host-local", "ranges": [[{"subnet": "fd00::/64"}], [{"subnet": subnet}]]});
        Host::new().file(ETC, REAL).file(cni, &json!({"plugins": [{"ipam": ipam}]}).to_string())
    };
    for subnet in ["10.200.0.0/24", "usePodCidr"] {
        host(subnet).examine(0);
    }
    let bare = host("SUBNET");
    assert_eq!(faults(&bare.examine(1)), [format!("cidr-placeholder {cni}")]);
    wasmgate(&["check", "-f"]).arg(bare.0.path().join(&cni[1..])).run().exits(1);
    for subnet in ["subnet", "10.200.0.0", "10.200.0.0/33", "10.300.0.0/24"] {
        let report = host(subnet).examine(1);
        assert_eq!(faults(&report), [format!("invalid-cidr {cni}")]);
        assert_says(&about(&report, cni)["message"], &[subnet]);
    }
}

#[test]
fn nothing_outside_the_root_is_read_and_the_unread_is_not_healthy() {
    let outside = Host::new().file("/good", REAL);
    let good = format!("{}/good", outside.0.path().display());
    for target in [good.clone(), format!("../../../../../../../..{good}")] {
        assert_eq!(
            Host::new().file(CONFIG, HEAD).link(ETC, &target).examine(1)["node"]["candidates"][0]["state"],
            "missing"
        );
    }
    assert_says(&Host::new().file(CONFIG, HEAD).link(ETC, STUB).examine(1), &["host-not-running"]);
    let via_folder =
        Host::ubuntu().link("/var/run", "/run").kubelet(CONFIG, "/var/run/systemd/resolve/resolv.conf");
    command("mkfifo").arg(via_folder.place("/etc/default/kubelet")).run().success();
    via_folder.examine(0);

    for (host, words) in [
        (Host::new().link(ETC, ETC), "links form a loop"),
        (Host::ubuntu().file(CONFIG, "resolvConf: [\n"), "not valid YAML"),
        (Host::ubuntu().file("/var/lib/rancher/k3s/agent/token", ""), "its own setting is unknown"),
        (Host::ubuntu().file(FLAGS, &format!("ARGS=--config={CONFIG}\n")), "its own setting is unknown"),
        (Host::new(), "does not look like a host's root"),
    ] {
        let text = host.run(&[]).exits(2).stdout;
        assert!(text.contains("not checked") && text.contains(words), "{text}");
    }
    wasmgate(&["doctor", "--node", "--root", &good]).run().exits(2).says(&["is not a folder"]);
    wasmgate(&["doctor", "--root", &good]).run().exits(2).says(&["--node"]);
}

#[test]
fn the_clusters_own_dns_is_never_offered_as_an_upstream() {
    let config = format!("{HEAD}clusterDNS: [169.254.20.10]\n");
    let host =
        Host::new().file(CONFIG, &config).file(ETC, "nameserver 169.254.20.10\nnameserver 127.0.0.53\n");
    let host = host.file(SYSTEMD, "nameserver 169.254.20.10\n");
    let report = host.file("/etc/systemd/resolved.conf", "DNS=169.254.20.10 192.0.2.53\n").examine(1);
    assert_eq!(faults(&report), [format!("no-good-resolv-conf {CONFIG}")]);
    assert_eq!(report["node"]["candidates"][1]["state"], "cluster-dns");
    assert!(report["node"]["config"].as_str().unwrap().contains("upstreams: [\"192.0.2.53\"]"), "{report}");
}

#[test]
fn a_drop_in_in_a_subfolder_counts_in_its_place() {
    let host = Host::ubuntu().file(FLAGS, &format!("ARGS=--config={CONFIG} --config-dir=/etc/kubelet.d\n"));
    let host = host.kubelet(CONFIG, SYSTEMD).kubelet("/etc/kubelet.d/site/dns.conf", ETC);
    assert_eq!(faults(&host.examine(1)), ["kubelet-resolv-conf /etc/kubelet.d/site/dns.conf"]);
    host.kubelet("/etc/kubelet.d/z.conf", SYSTEMD).examine(0);
}

#[test]
fn the_settings_of_k3s_and_rke2_are_the_kubelets() {
    let (unit, environment) = ("/etc/systemd/system/k3s.service", "/etc/systemd/system/k3s.service.env");
    let start = |flags: &str| {
        format!(
            "[Service]\nEnvironmentFile=-{environment}\nExecStart=/usr/local/bin/k3s \\\n server \\\n {flags}\n"
        )
    };
    let host = || Host::new().file(ETC, REAL).file("/own", "nameserver 127.0.0.1\n").file(unit, &start(""));
    host().examine(0);
    host().file("/etc/rancher/k3s/config.yaml", "resolv-conf: ''\n").examine(0);
    for (file, text) in [
        (unit, start("'--resolv-conf' '/own'")),
        (unit, start("--resolv-conf=/etc/resolv.conf --kubelet-arg resolv-conf=/own")),
        (environment, "K3S_RESOLV_CONF='/own'\n".to_owned()),
        ("/etc/rancher/k3s/config.yaml", "resolv-conf: /own\n".to_owned()),
        ("/etc/rancher/k3s/config.yaml.d/dns.yaml", "kubelet-arg+: [--resolv-conf=/own]\n".to_owned()),
    ] {
        assert_eq!(faults(&host().file(file, &text).examine(1)), [format!("kubelet-resolv-conf {file}")]);
    }
    let rke2 = Host::ubuntu().file("/etc/rancher/rke2/config.yaml", &format!("resolv-conf: {ETC}\n"));
    assert_eq!(faults(&rke2.examine(1)), ["kubelet-resolv-conf /etc/rancher/rke2/config.yaml"]);
}

#[test]
fn the_kubelets_of_talos_and_k0s_are_found() {
    for file in ["/etc/kubernetes/kubelet.yaml", "/var/lib/k0s/kubelet-config.yaml"] {
        let host = Host::new().file(ETC, "nameserver 127.0.0.53\n").file("/own", REAL).kubelet(file, "/own");
        assert_eq!(host.examine(0)["node"]["resolvConf"], "/own");
    }
}

#[test]
fn where_the_kubelets_setting_is_unknown_nothing_is_certain() {
    let report = Host::new().file(ETC, "nameserver 127.0.0.53\n").examine(2);
    assert_says(&report, &["no kubelet was found"]);
    assert!(report["node"]["annotate"].is_null() && report["node"]["config"].is_null(), "{report}");
    let wrapped =
        Host::new().file(ETC, REAL).file("/etc/systemd/system/kubelet.service", "ExecStart=/opt/start.sh\n");
    assert_says(&wrapped.examine(2), &["its own setting is unknown"]);
    wrapped.file(ETC, "nameserver 127.0.0.53\n").file(CONFIG, HEAD).examine(2);
}

#[test]
fn a_placeholder_in_another_components_unit_is_a_fault() {
    for (program, value) in
        [("kube-controller-manager", "{{ pod_range }}"), ("kube-proxy", "${CLUSTER_CIDR}")]
    {
        let unit = format!("/etc/systemd/system/{program}.service");
        let host = |value| {
            Host::new()
                .file(ETC, REAL)
                .file(&unit, &format!("ExecStart=/bin/{program} --cluster-cidr={value} --v=2\n"))
        };
        host("10.244.0.0/16").examine(0);
        assert_eq!(faults(&host(value).examine(1)), [format!("cidr-placeholder {unit}")]);
    }
}

#[test]
fn flags_are_found_behind_specifiers_globs_and_a_distributions_variables() {
    let unit = "/etc/systemd/system/kubelet.service";
    let start = |files| format!("EnvironmentFile=-{files}\nExecStart=/bin/kubelet $ARGS\n");
    let (flag, own) = (format!("--resolv-conf={SYSTEMD}"), "/var/snap/microk8s/current/resolv.conf");
    for host in [
        Host::ubuntu().file(unit, &start("/etc/env/%N")).file("/etc/env/kubelet", &format!("ARGS={flag}")),
        Host::ubuntu().file(unit, &start("/etc/env/*.env")).file("/etc/env/a.env", &format!("ARGS={flag}")),
        Host::ubuntu().file(
            "/etc/systemd/system/k0sworker.service",
            &format!("ExecStart=/bin/k0s worker '--kubelet-extra-args=--v=2 {flag}'"),
        ),
        Host::ubuntu()
            .file(own, REAL)
            .file("/var/snap/microk8s/current/args/kubelet", "--resolv-conf=\"${SNAP_DATA}/resolv.conf\""),
    ] {
        assert_eq!(host.examine(0)["node"]["kubelet"]["isFlag"], true);
    }
}
