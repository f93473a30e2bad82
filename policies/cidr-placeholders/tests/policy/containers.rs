//! Env, command and args.

use wasmgate_sdk::{Value, json};

use crate::support::*;

fn command(words: &[&str]) -> Value {
    pod(json!({"command": words}))
}

#[test]
fn flags_are_checked_in_both_forms() {
    for token in TOKENS {
        assert_denied(&command(&["proxy", &format!("--cluster-cidr={token}")]), "--cluster-cidr", token);
        assert_denied(&command(&["proxy", "--cluster-cidr", token, "${OTHER}"]), "--cluster-cidr", token);
        assert_denied(&pod(json!({"env": [{"name": "POD_CIDR", "value": token}]})), "POD_CIDR", token);
    }
    assert_denied(&pod(json!({"command": ["proxy", "-subnet"], "args": ["$X"]})), "-subnet", "$X");
    assert_denied(&command(&["helm", "--set=a=b,ipam.podCIDR=$X,c=$Y"]), "ipam.podCIDR", "$X");
    assert_denied(&command(&["ip", "route", "add", "10.200.${i}.0/24"]), "placeholder", "${i}");
    assert_silent(&command(&["manager", "--allocate-node-cidrs", "--name=${NAME}", "--cluster-cidr="]));
}

#[test]
fn every_kind_of_container_is_checked() {
    for list in ["initContainers", "ephemeralContainers"] {
        let container = json!({"name": "a", "image": "a", "command": ["a", "--cidr=/24"]});
        assert_denied(&resource("v1", "Pod", json!({list: [container]})), "--cidr", "/24");
    }
}

#[test]
fn an_env_value_may_hold_flags_or_a_file() {
    let env = |name: &str, value: &str| pod(json!({"env": [{"name": name, "value": value}]}));
    assert_denied(&env("EXTRA_ARGS", "--v=${V} --pod-cidr ${X}"), "--pod-cidr", "${X}");
    assert_denied(&env("NET", r#"{"ipam": {"subnet": "${X}"}}"#), "subnet", "${X}");
    assert_silent(&env("POD_CIDR", ""));
    assert_silent(&env("SETUP_SCRIPT", "proxy --cluster-cidr=${X}"));
}

#[test]
fn the_kubelet_expands_only_what_is_defined() {
    let with = |value: &str, env_from: Value| {
        let env = json!([{"name": "PODS", "value": "10.0.0.0/8"}, {"name": "POD_CIDR", "value": value}]);
        pod(json!({"env": env, "envFrom": env_from}))
    };
    assert_silent(&with("$(PODS)", json!([])));
    assert_silent(&with("$(KUBERNETES_SERVICE_HOST)/32", json!([])));
    assert_silent(&with("$(NET_PODS)", json!([{"prefix": "NET_"}])));
    assert_denied(&with("$(OTHER)", json!([{"prefix": "NET_"}])), "POD_CIDR", "$(OTHER)");
    assert_denied(&with("$(POD_CIDR)", json!([])), "POD_CIDR", "$(POD_CIDR)");
    assert_denied(&with("$$(PODS)", json!([])), "POD_CIDR", "$(PODS)");
    assert_denied(&with("${PODS}", json!([{"configMapRef": {"name": "net"}}])), "POD_CIDR", "${PODS}");
}

#[test]
fn one_container_does_not_define_variables_for_another() {
    let mut object = command(&["proxy", "--cidr=$(PODS)"]);
    object["spec"]["initContainers"] = json!([{"env": [{"name": "PODS", "value": "10.0.0.0/8"}]}]);
    assert_denied(&object, "--cidr", "$(PODS)");
}

#[test]
fn a_shell_expands_its_command_line_but_not_env_values() {
    let line = "proxy --cluster-cidr=${X}";
    let shells: [&[&str]; 6] = [
        &["sh", "-c", line],
        &["/bin/bash", "-o", "pipefail", "-exc", line],
        &["/sbin/tini", "--", "/bin/busybox", "ash", "-c", line],
        &["cmd.exe", "/C", "proxy --cluster-cidr=%X%"],
        &["powershell.exe", line],
        &["python3", "-c", "cidr = '{{x}}'"],
    ];
    for words in shells {
        assert_silent(&command(words));
    }
    assert_silent(&pod(json!({"args": ["-c", line]})));
    assert_silent(&pod(json!({"lifecycle": {"postStart": {"exec": {"command": ["sh", "-c", line]}}}})));
    assert_denied(&command(&["proxy", "-c", "proxy.conf", "--cidr=${X}"]), "--cidr", "${X}");
    let shell = json!({"command": ["sh", "-c", line], "env": [{"name": "POD_CIDR", "value": "${Y}"}]});
    assert_denied(&pod(shell), "POD_CIDR", "${Y}");
}

#[test]
fn an_unknown_entrypoint_only_warns() {
    assert_warned(&pod(json!({"args": ["--cluster-cidr=${X}"]})), "--cluster-cidr", "${X}");
    assert_warned(&command(&["bash", "/start.sh", "--cidr=${X}"]), "--cidr", "${X}");
    assert_warned(&custom(json!({"env": [{"name": "POD_CIDR", "value": "$(X)"}]})), "POD_CIDR", "$(X)");
}

#[test]
fn a_chart_may_define_a_variable_far_from_its_use() {
    let arguments = json!({"extraArgs": ["--cluster-cidr=$(PODS)"]});
    let release =
        |other| resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", json!({"a": arguments, "b": other}));
    assert_silent(&release(json!({"extraEnv": [{"name": "PODS", "value": "10.0.0.0/8"}]})));
    assert_silent(&release(json!({"env": {"PODS": "10.0.0.0/8"}})));
    assert_silent(&release(json!({"extraEnvFrom": [{"configMapRef": {"name": "net"}}]})));
    assert_denied(&release(json!({"env": {"OTHER": "10.0.0.0/8"}})), "--cluster-cidr", "$(PODS)");
    assert_denied(&custom(json!({"cidr": "$(PODS)", "env": {"PODS": "10.0.0.0/8"}})), "cidr", "$(PODS)");
    assert_silent(&config_map(
        "values.yaml",
        "extraArgs:\n- --cluster-cidr=$(PODS)\nextraEnv:\n- name: PODS\n",
    ));
}
