//! A newcomer's slips each get a message that names the cause.

use crate::files::{Folder, GOOD};
use crate::support::{Run, wasmgate};

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn a_wrong_command_line_says_what_to_write() {
    let kubeconfig = "{current-context: c, contexts: [{name: c, context: {cluster: c}}],
        clusters: [{name: c, cluster: {server: 'http://127.0.0.1:0'}}]}";
    let folder = Folder::of(&[("app.yaml", GOOD), ("kubeconfig", kubeconfig)]);
    for (line, cause) in [
        ("version", "use --version"),
        ("check", "-f - for standard input, or -k DIR"),
        ("check app.yaml", "give -f PATH"),
        ("fix -", "give -f PATH"),
        ("-n shop fix app.yaml", "give -f PATH"),
        ("check -R -f .", "always read recursively"),
        ("check --file app.yaml", "similar argument exists: '--filename'"),
        ("check -n Bad_NS -f .", "lower-case letters"),
        ("audit -f app.yaml", "is `check`"),
        ("audit --fix --dry-run=server", "takes no value"),
        ("policy import -f app.yaml", "without a flag"),
        ("policy inspect legacy-apis", "write builtin:legacy-apis"),
        ("policy inspect registry://registry.example/a", "a file, builtin:NAME or oci://REFERENCE"),
        ("policy inspect configmap://a/b/c", "only in a WasmPolicy"),
        ("serve -n shop --listen 127.0.0.1:0 --cert-dir app.yaml", "app.yaml: it is not a folder"),
        ("unregister --kubeconfig kubeconfig", "cannot reach the API server: 127.0.0.1:0: "),
    ] {
        folder.run(&words(line)).exits(2).says(&[cause]);
    }
    let mut unregister = wasmgate(&["unregister"]);
    unregister.current_dir(&folder.0).env("KUBECONFIG", "gone").run().exits(2).says(&["KUBECONFIG=\"gone\""]);
}

#[test]
fn a_namespace_may_come_before_a_command_of_two_words() {
    let folder = Folder::of(&[]);
    folder.run(&words("-n Bad policy manifest builtin:legacy-apis")).exits(2).says(&["--namespace: \"Bad\""]);
    folder.run(&words("-n shop policy")).exits(2);
}

#[test]
fn a_config_that_loses_policies_gets_a_warning() {
    let check = |config| {
        let folder = Folder::of(&[("app.yaml", GOOD), ("config.yaml", config)]);
        folder.run(&words("check -f app.yaml --config config.yaml")).success()
    };
    check("policies: [{name: a, module: 'builtin:legacy-apis'}]\npolicies: []\n")
        .says(&["config.yaml: line 2: the key \"policies\" is repeated"]);
    check("policies:\n# - name: a\n").says(&["config.yaml: policies has no value"]);
    for clean in
        ["policies: []", "policies: [&a {name: a, module: 'builtin:legacy-apis'}, {<<: *a, name: b}]"]
    {
        assert_eq!(check(clean).stderr, "");
    }
}

#[test]
fn a_folder_with_nothing_to_check_gets_a_warning() {
    Folder::of(&[("notes.txt", "")]).run(&words("check -f .")).success().says(&["holds a manifest"]);
}
