//! Which value is chosen, from settings and from facts about the nodes.

use node_resolvers::{DEFAULT_FILE, SYSTEMD_FILE};
use wasmgate_sdk::json;
use wasmgate_sdk::testing::Case;

use crate::samples::outcome;
use crate::{KIND, STUB, config_map, evaluate, on, text};

const UBUNTU: &str = "Ubuntu 22.04.4 LTS";
const ROCKY: &str = "Rocky Linux 9.4 (Blue Onyx)";
const DEBIAN: &str = "Debian GNU/Linux 12 (bookworm)";
const WINDOWS: &str = "Windows Server 2022 Datacenter";

fn config(path: Option<&str>) -> String {
    path.map_or(KIND.to_owned(), |path| format!("{KIND}resolvConf: {path}\n"))
}

fn create(path: Option<&str>) -> Case {
    Case::create(config_map(&config(path)))
}

#[track_caller]
fn assert_becomes(before: Option<&str>, after: Option<&str>, setup: impl Fn(Case) -> Case) {
    let verdict = evaluate(setup(create(before)));
    assert_eq!(text(&verdict), config(after), "from {before:?}: {verdict:?}");
    assert!(evaluate(setup(create(after))).is_silent(), "{after:?}");
}

#[test]
fn the_systemd_file_is_named_only_when_every_linux_node_has_it() {
    let systemd = Some(SYSTEMD_FILE);
    for (nodes, before, after) in [
        (&[UBUNTU, WINDOWS][..], None, systemd),
        (&["Fedora CoreOS 40.20240416.3.1", "Flatcar Container Linux by Kinvolk 3815.2.2"], None, systemd),
        (&[WINDOWS], None, None),
        (&[UBUNTU, DEBIAN], None, None),
        (&[UBUNTU, ROCKY], None, None),
        (&["Amazon Linux 2023.4.20240416"], None, None),
        (&["Ubuntu Core 22"], None, None),
        (&["Fedora 32 (Thirty Two)"], None, None),
        (&[UBUNTU, DEBIAN], systemd, systemd),
        (&[UBUNTU, "Amazon Linux 2023"], systemd, systemd),
        (&["Ubuntu 16.04.7 LTS"], systemd, None),
        (&[UBUNTU, "CentOS Linux 7 (Core)"], Some(STUB), None),
        (&[], Some(STUB), systemd),
        (&[UBUNTU], Some("/etc/kubernetes/resolv.conf"), Some("/etc/kubernetes/resolv.conf")),
        (&[ROCKY], Some(DEFAULT_FILE), Some(DEFAULT_FILE)),
    ] {
        assert_becomes(before, after, |case| on(nodes, case));
    }
}

#[test]
fn the_os_is_not_trusted_by_default() {
    assert_becomes(None, None, |case| on(&[UBUNTU], case).settings(json!({})));
}

#[test]
fn an_untrusted_os_gives_a_warning_and_no_edit() {
    for (os_image, path, expected) in [
        (UBUNTU, DEFAULT_FILE, "warned"),
        (ROCKY, SYSTEMD_FILE, "warned"),
        (DEBIAN, DEFAULT_FILE, "unchanged"),
    ] {
        let verdict = evaluate(on(&[os_image], create(Some(path))).settings(json!({})));
        assert_eq!(outcome(&verdict), expected, "{os_image}");
    }
}

fn with_agents(files: &[&str], case: Case) -> Case {
    let node = |file| {
        json!({"osImage": UBUNTU, "annotations": {
            "wasmgate.dev/agent-resolv-conf": file,
            "wasmgate.dev/agent-upstreams": "192.0.2.1",
            "wasmgate.dev/agent-loops": "true",
        }})
    };
    case.cluster(json!({"nodes": files.iter().map(node).collect::<Vec<_>>()}))
}

#[test]
fn a_file_that_every_agent_names_is_used() {
    let both = format!("{DEFAULT_FILE} {SYSTEMD_FILE}");
    assert_becomes(None, Some(SYSTEMD_FILE), |case| with_agents(&[SYSTEMD_FILE, &both], case));
    let message = &evaluate(with_agents(&[SYSTEMD_FILE], create(None))).explanations[0].message;
    assert!(message.contains(SYSTEMD_FILE), "{message}");
}

#[test]
fn one_agent_cannot_choose_the_file_for_all() {
    let verdict = evaluate(with_agents(&[SYSTEMD_FILE, "/tmp/mine.conf"], create(None)));
    assert_eq!(outcome(&verdict), "warned");
    assert!(verdict.warnings[0].message.contains("no one resolv.conf is good on every node"));
}

#[test]
fn one_agent_cannot_unset_the_file_for_all() {
    for word in ["none", DEFAULT_FILE, "/tmp/mine.conf"] {
        assert_eq!(
            outcome(&evaluate(with_agents(&[SYSTEMD_FILE, word], create(Some(SYSTEMD_FILE))))),
            "warned"
        );
    }
    assert_becomes(Some(SYSTEMD_FILE), None, |case| with_agents(&[DEFAULT_FILE, DEFAULT_FILE], case));
}

#[test]
fn a_default_that_the_agents_see_loop_gives_way_to_their_common_file() {
    assert_becomes(Some(DEFAULT_FILE), Some(SYSTEMD_FILE), |case| with_agents(&[SYSTEMD_FILE], case));
}

#[test]
fn annotations_outrank_the_os() {
    let own = "/run/NetworkManager/no-stub-resolv.conf";
    for (words, before, after) in [
        (&[own, own][..], None, Some(own)),
        (&[own], Some(SYSTEMD_FILE), Some(own)),
        (&[own, SYSTEMD_FILE], None, None),
        (&["none", SYSTEMD_FILE], Some(SYSTEMD_FILE), None),
        (&[DEFAULT_FILE], None, None),
        (&["relative"], None, None),
        (&["/a\nmaxPods: 1"], None, None),
        (&[STUB], None, None),
    ] {
        let node = |word| json!({"osImage": UBUNTU, "annotations": {"wasmgate.dev/resolv-conf": word}});
        let cluster = json!({"nodes": words.iter().map(node).collect::<Vec<_>>()});
        for trust in [true, false] {
            assert_becomes(before, after, |case| {
                case.cluster(cluster.clone()).settings(json!({"trustOsImage": trust}))
            });
        }
    }
}

#[test]
fn the_configured_path_is_the_last_word_but_custom_paths_stay() {
    let configured = |case| on(&[ROCKY], case).settings(json!({"path": SYSTEMD_FILE, "trustOsImage": true}));
    assert_becomes(None, Some(SYSTEMD_FILE), configured);
    assert_becomes(Some(STUB), Some(SYSTEMD_FILE), configured);
    assert_becomes(Some("/etc/own.conf"), Some("/etc/own.conf"), configured);
}

#[test]
fn the_default_file_on_resolved_nodes_gets_a_warning() {
    let verdict = evaluate(on(&[UBUNTU], create(Some(DEFAULT_FILE))));
    assert_eq!(outcome(&verdict), "warned");
    assert_eq!(verdict.warnings[0].value, "resolvConf: /etc/resolv.conf");
}

#[test]
fn a_change_says_when_it_takes_effect() {
    let message = &evaluate(create(Some(STUB))).explanations[0].message;
    assert!(message.contains("join or upgrade and a kubelet restart"), "{message}");
}

#[test]
fn unfit_settings_stop_the_load() {
    for path in ["", "resolv.conf", "/etc/", "/a b", "/a\nb: c", "/a\"", "/$HOME", STUB] {
        let failure = evaluate(create(None).settings(json!({"path": path}))).failure;
        assert!(failure.is_some_and(|failure| failure.starts_with("path")), "{path}");
    }
    assert_eq!(outcome(&evaluate(create(None).settings(json!({"paths": "/a"})))), "failed");
}

#[test]
fn only_kubeadms_config_maps_are_touched() {
    for (metadata, expected) in [
        (json!({"name": "kubelet-config-1.21"}), "mutated"),
        (json!({"name": "kubelet-config", "namespace": "apps"}), "unchanged"),
        (json!({"name": "kubelet-config-backup", "namespace": "kube-system"}), "unchanged"),
    ] {
        let mut object = config_map(KIND);
        object["metadata"] = metadata;
        assert_eq!(outcome(&evaluate(on(&[UBUNTU], Case::create(object)))), expected);
    }
}

#[test]
fn an_immutable_config_map_is_not_edited_on_update() {
    let mut stored = config_map(&config(Some(STUB)));
    stored["immutable"] = json!(true);
    assert_eq!(outcome(&evaluate(Case::update(stored.clone(), stored))), "warned");
}

#[test]
fn a_nodes_own_file_loses_the_systemd_path_only_if_no_node_has_it() {
    let file = |text: &str| Case::create(json!({"kind": "NodeFile", "data": {"kubelet": text}}));
    let systemd = config(Some(SYSTEMD_FILE));
    assert_eq!(text(&evaluate(file(&config(Some(STUB))))), systemd);
    assert!(evaluate(on(&[UBUNTU, ROCKY], file(&systemd))).is_silent());
    assert_eq!(text(&evaluate(on(&[ROCKY], file(&systemd)))), KIND);
    let windows = format!("{KIND}resolvConf: \"\"\ncontainerRuntimeEndpoint: npipe:////./pipe/containerd\n");
    for other in [&windows, ". {\n forward . ::1\n}"] {
        assert!(evaluate(on(&[UBUNTU], file(other))).is_silent(), "{other}");
    }
}
