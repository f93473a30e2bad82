//! `--kubeconfig` and `--context`.

use serde_json::json;
use tempfile::TempDir;

use super::{about, command_of, paste};
use crate::support::{ControlPlane, Run, wasmgate};

/// Its current context leads nowhere, and the other is made of entries of the admin's kubeconfig.
fn contexts() -> String {
    json!({"current-context": "away", "clusters": [{"name": "away", "cluster": {"server": "http://127.0.0.1:0"}}],
        "contexts": [{"name": "away", "context": {"cluster": "away"}},
            {"name": "it's here", "context": {"cluster": "local", "user": "admin"}}]})
    .to_string()
}

pub fn a_cluster_is_chosen_as_in_kubectl(cluster: &ControlPlane) {
    let [own, missing, admin] = ["contexts", "missing", "admin"].map(|name| cluster.kubeconfig(name));
    std::fs::write(&own, contexts()).unwrap();
    let list = std::env::join_paths([&missing, &own, &admin]).unwrap();
    let run = |words: &[&str]| wasmgate(words).env("KUBECONFIG", &list).run();
    assert!(run(&["doctor"]).exits(2).stdout.starts_with("not checked: the cluster: cannot reach"));
    run(&["--context", "it's here", "-ndefault", "--log-level=warn", "doctor"]).success();
    run(&["unregister", "--context=it's here"]).success().says(&["nothing was registered"]);

    // A remedy goes to the cluster that was examined, whatever the shell's own is.
    let looping = json!({"metadata": {"name": "dns"}, "data": {"Corefile": ".:53 {\n forward . 127.0.0.1 192.0.2.53\n}\n"}});
    cluster.create("/api/v1/namespaces/default/configmaps", &looping);
    let chosen = ["--kubeconfig", admin.to_str().unwrap(), "doctor", "-o", "json"];
    let report = run(&chosen).exits(1).json();
    paste(cluster, &format!("KUBECONFIG=contexts.kubeconfig {}", command_of(about(&report, "dns"), 0)))
        .success();
    run(&chosen).success();
    cluster.send("DELETE", "/api/v1/namespaces/default/configmaps/dns", &json!({}));
}

#[test]
fn a_kubeconfig_that_cannot_be_used_is_explained() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("good"), contexts()).unwrap();
    std::fs::write(folder.path().join("bad"), "users:\n- name: a\n  user: {token: hunter2\n").unwrap();
    for (flags, words) in [
        ("--kubeconfig nonesuch", "nonesuch: No such file"),
        ("--kubeconfig bad", "bad: failed to parse"),
        (
            "--kubeconfig good --context typo",
            "there is no context \"typo\"; it has [\"away\", \"it's here\"]",
        ),
        ("--context typo", "there is no context \"typo\"; it has none"),
        ("--log-level info", "found no cluster"),
    ] {
        let run = |command: &str| {
            let output = wasmgate(&[])
                .args(format!("{flags} {command}").split(' '))
                .current_dir(&folder)
                .run()
                .exits(2);
            assert!(!output.to_string().contains("hunter2"), "{output}");
            output
        };
        for command in ["unregister", "serve --register", "bridge"] {
            run(command).says(&[words]);
        }
        let text = run("doctor").stdout;
        assert!(text.starts_with("not checked: the cluster: ") && text.contains(words), "{text}");
    }
}
