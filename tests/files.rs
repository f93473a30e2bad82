//! `check` and `fix` on manifests and folders.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;
use wasmgate_manifest::read_values;

use crate::support::{Output, Run, cases, wasmgate};

pub const OLD: &str = include_str!("fixtures/files/old-ingress.yaml");
pub const NEW: &str = include_str!("fixtures/files/new-ingress.yaml");
pub const GOOD: &str = "apiVersion:   v1\nkind: ConfigMap\nmetadata: {name: good}  # as is\n";
pub const REFUSED: &str = "apiVersion: crd.projectcalico.org/v1\nkind: IPPool\nmetadata:\n  name: pods\nspec:\n  cidr: ${POD_CIDR}\n";
const MALFORMED: &str = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a: b\n";

pub struct Folder(pub TempDir);

impl Folder {
    pub fn of(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            let path = folder.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }

    pub fn run(&self, args: &[&str]) -> Output {
        wasmgate(args).current_dir(&self.0).run()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

pub fn on_stdin(command: &str, text: &str) -> Output {
    wasmgate(&[command, "-f", "-"]).run_with_stdin(text)
}

/// `FILE:LINE:COLUMN` for each finding of that level in JSON output.
pub fn places(output: &Output, level: &str) -> Vec<String> {
    let report = output.json();
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["level"] == level);
    findings.map(|at| format!("{}:{}:{}", at["file"].as_str().unwrap(), at["line"], at["column"])).collect()
}

#[test]
fn a_large_list_has_the_findings_of_a_small_one() {
    let item = |text: &str| format!("- {}\n", text.trim_end().replace('\n', "\n  "));
    let findings = |padding: usize| {
        let padded = format!("{GOOD}data: {{a: {}}}", "x".repeat(padding));
        let items = [&padded, REFUSED, &padded, OLD.trim_start_matches("---\n")].map(item).concat();
        let list = format!("apiVersion: v1\nkind: List\nitems:\n{items}");
        wasmgate(&["check", "-f", "-", "-o", "json"]).run_with_stdin(&list).exits(1).json()
    };
    assert_eq!(findings(600_000), findings(1));
}

#[test]
fn check_shows_file_line_and_source() {
    let folder = Folder::of(&[
        ("good.yaml", GOOD),
        ("pool.yaml", &format!("{GOOD}---\n{REFUSED}")),
        ("old.yaml", OLD),
    ]);
    assert_eq!(
        folder.run(&["check", "-f", "good.yaml"]).success().stdout,
        "1 object in 1 file: 0 refused, 0 to repair\n"
    );
    folder.run(&["check", "-f", "old.yaml"]).exits(1);
    let text = folder.run(&["check", "-f", "pool.yaml"]).exits(1).stdout;
    for part in [
        "refused: cidr-placeholders: spec.cidr",
        "pool.yaml:10:9",
        "10 |   cidr: ${POD_CIDR}",
        "in IPPool pods",
    ] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

#[test]
fn json_gives_the_summary_and_each_findings_fields() {
    let folder = Folder::of(&[("pool.yaml", &format!("{GOOD}---\n{REFUSED}")), ("old.yaml", OLD)]);
    let report = folder.run(&["check", "-f", "pool.yaml", "-f", "old.yaml", "-o", "json"]).exits(1).json();
    let summary = json!({"files": 2, "objects": 3, "refused": 1, "changed": 1, "notChecked": 0, "errors": 0});
    assert_eq!(report["summary"], summary);
    assert_eq!(report["findings"][0]["source"], "  cidr: ${POD_CIDR}");
    assert_eq!(report["findings"][0]["path"], "spec.cidr");
}

#[test]
fn fix_changes_only_what_it_repairs() {
    for newline in ["\n", "\r\n"] {
        let stream =
            |ingress| format!("---\n{GOOD}--- # next\n{ingress}---\n# the end").replace('\n', newline);
        assert_eq!(on_stdin("fix", &stream(OLD)).success().says(&["legacy-apis"]).stdout, stream(NEW));
        let again = on_stdin("fix", &stream(NEW)).success();
        assert_eq!((again.stdout, again.stderr), (stream(NEW), String::new()));
    }
}

#[test]
fn refused_and_malformed_documents_stay_in_the_output() {
    let output = on_stdin("fix", &format!("{REFUSED}---\n{OLD}")).exits(1);
    assert_eq!(output.stdout, format!("{REFUSED}---\n{NEW}"));
    let output = on_stdin("fix", &format!("{MALFORMED}---\n{REFUSED}---\n{OLD}")).exits(2);
    assert_eq!(
        output.says(&["<stdin>:4:", "${POD_CIDR}"]).stdout,
        format!("{MALFORMED}---\n{REFUSED}---\n{NEW}")
    );
}

#[test]
fn what_is_not_an_object_is_never_passed() {
    on_stdin("check", "kind: Pod\nmetadata: {name: a}\n").exits(2).says(&["it has no apiVersion"]);
    on_stdin("check", &format!("{GOOD}---\njust words\n"))
        .exits(2)
        .says(&["<stdin>:5:1", "not a Kubernetes object"]);
    on_stdin("fix", "apiVersion: v1\nkind: List\nitems:\n- 7\n").exits(2).says(&["<stdin>:4:3"]);
    on_stdin("check", &OLD.replace("extensions/", "Extensions/")).exits(2).says(&["not a valid apiVersion"]);
    on_stdin("fix", "# nothing\n").success().says(&["holds no documents"]);
    let folder = Folder::of(&[("values.yaml", "replicas: 1\n")]);
    folder.run(&["check", "-f", "values.yaml"]).exits(2).says(&["values.yaml:1:1"]);
    folder.run(&["check", "-f", "absent.yaml"]).exits(2).says(&["absent.yaml: cannot be read"]);
}

#[test]
fn a_misspelt_kind_is_never_passed() {
    for kind in ["INGRESS", "Ingres"] {
        let text = OLD.replace("kind: Ingress", &format!("kind: {kind}"));
        assert!(on_stdin("check", &text).exits(1).stdout.contains("did you mean Ingress?"));
        assert_eq!(on_stdin("fix", &text).exits(1).stdout, text);
    }
}

#[test]
fn a_config_of_the_wrong_form_is_explained_in_yamls_terms() {
    let policy = |rest| format!("policies:\n- name: a\n  module: builtin:coredns-loop\n  {rest}\n");
    for (config, cause) in [
        ("cluster: big".to_owned(), "cluster: expected a map (with keys such as `clusterDNS`"),
        ("cluster:\n- clusterDNS: 10.0.0.10".to_owned(), "`nodes`), not a list"),
        ("policies: {name: a}".to_owned(), "policies: expected a list, not a map"),
        (policy("limits: {timeMs: 2s}"), "limits.timeMs: expected a whole number, not \"2s\""),
        (policy("mode: off"), "mode: expected one of `enforce`, `monitor`, not false"),
        (policy("settings: {trustOsImage: maybe}"), "trustOsImage: expected true or false"),
    ] {
        let folder = Folder::of(&[("config.yaml", &config), ("good.yaml", GOOD)]);
        folder.run(&["check", "-f", "good.yaml", "--config", "config.yaml"]).exits(2).says(&[cause]);
    }
}

#[test]
fn a_secrets_source_is_not_shown() {
    let output = on_stdin("check", "apiVersion: v1\nkind: Secret\nstringData:\n  key: hunter2: x\n").exits(2);
    assert!(!output.says(&["<stdin>:4:"]).stderr.contains("hunter2"));
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"key": "hunter2"}});
    let refused = read_values(REFUSED).unwrap().remove(0);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [secret, refused]});
    for line in [list.to_string(), format!("{refused}{secret}")] {
        for format in ["text", "json"] {
            let output = wasmgate(&["check", "-f", "-", "-o", format]).run_with_stdin(&line).exits(1);
            assert!(output.stdout.contains("POD_CIDR") && !output.stdout.contains("hunter2"), "{output}");
        }
    }
}

#[test]
fn lists_and_json_keep_their_form() {
    let value = |text| read_values(text).unwrap().remove(0);
    let list =
        |ingress| json!({"apiVersion": "v1", "kind": "List", "items": [value(REFUSED), value(ingress)]});
    assert_eq!(on_stdin("fix", &format!("{:#}", list(OLD))).exits(1).stdout, format!("{:#}", list(NEW)));
    let stream = |ingress| format!("{}\n{}\n", value(ingress), value(GOOD));
    assert_eq!(on_stdin("fix", &stream(OLD)).success().stdout, stream(NEW));
}

#[test]
fn a_typed_list_follows_the_version_of_its_items() {
    let value = |text| read_values(text).unwrap().remove(0);
    let item = json!({"metadata": value(OLD)["metadata"], "spec": value(OLD)["spec"]});
    let typed = json!({"apiVersion": "extensions/v1beta1", "kind": "IngressList", "items": [item]});
    let expected =
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressList", "items": [value(NEW)]});
    assert_eq!(on_stdin("fix", &typed.to_string()).success().json(), expected);
}

#[test]
fn a_folder_is_read_in_order_and_other_files_are_skipped() {
    let json = read_values(GOOD).unwrap()[0].to_string();
    let folder = Folder::of(&[
        ("b/old.yml", OLD),
        ("a.json", &json.repeat(2)),
        ("c.yaml", GOOD.trim_end()),
        ("README.md", REFUSED),
        (".git/x.yaml", REFUSED),
        ("package.json", "{\"name\": \"x\",, }"),
        ("nginx.conf", "server {\n  listen 80;\n}\n"),
        ("chart/Chart.yaml", "apiVersion: v2\nname: chart\n"),
        ("chart/templates/a.yaml", "apiVersion: v1\nkind: {{ .Values.kind }}\n"),
    ]);
    symlink("..", folder.0.path().join("b/loop")).unwrap();
    let output =
        folder.run(&["fix", "-f", ".", "-f", "c.yaml"]).success().says(&["skipped a chart's template"]);
    assert_eq!(output.stdout, format!("---\n{json}\n---\n{json}\n---\n{NEW}---\n{GOOD}"));
}

#[test]
fn a_bad_file_does_not_hide_the_rest_of_a_folder() {
    let folder =
        Folder::of(&[("a.yaml", MALFORMED), ("b.yaml", "kind: Pod\nmetadata: {}\n"), ("c.yaml", REFUSED)]);
    let output = folder.run(&["check", "-f", ".", "-o", "json"]).exits(2);
    assert_eq!(
        (places(&output, "error").len(), places(&output, "refused")),
        (2, vec!["./c.yaml:6:9".to_owned()])
    );
}

#[test]
fn write_keeps_mode_links_and_encoding() {
    let folder = Folder::of(&[("real/old.yaml", OLD)]);
    let path = |name: &str| folder.0.path().join(name);
    let utf16 =
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    fs::write(path("wide.yaml"), utf16(OLD)).unwrap();
    fs::set_permissions(path("real/old.yaml"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real/old.yaml", path("link.yaml")).unwrap();

    let diff = folder.run(&["fix", "-f", "link.yaml", "--diff"]).success().stdout;
    assert!(
        diff.starts_with("--- link.yaml\n+++ link.yaml\n") && diff.contains("\n+  defaultBackend:\n"),
        "{diff}"
    );
    assert_eq!(folder.read("link.yaml"), OLD);

    assert_eq!(folder.run(&["fix", "-f", "link.yaml", "-f", "wide.yaml", "--write"]).success().stdout, "");
    assert_eq!(folder.read("real/old.yaml"), NEW);
    assert_eq!(fs::read(path("wide.yaml")).unwrap(), utf16(NEW));
    assert_eq!(path("real/old.yaml").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(path("link.yaml").is_symlink());
    assert_eq!(fs::read_dir(path("real")).unwrap().count(), 1);
}

#[test]
fn write_leaves_a_malformed_file_and_standard_input_alone() {
    let broken = format!("{OLD}---\n{MALFORMED}");
    let folder = Folder::of(&[("broken.yaml", &broken)]);
    folder.run(&["fix", "-f", "broken.yaml", "--write"]).exits(2).says(&["not written"]);
    assert_eq!(folder.read("broken.yaml"), broken);
    folder.run(&["fix", "-f", "-", "--write"]).exits(2).says(&["standard input"]);
}

#[test]
fn kube_version_overrides_the_config() {
    let job = "apiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: a}\nspec: {schedule: '@daily'}\n";
    let config =
        "cluster: {kubeVersion: '1.20'}\npolicies: [{name: legacy, module: 'builtin:legacy-apis'}]\n";
    let folder = Folder::of(&[("job.yaml", job), ("config.yaml", config)]);
    let fix =
        |more: &[&str]| folder.run(&[&["fix", "-f", "job.yaml", "--config", "config.yaml"], more].concat());
    assert_eq!(fix(&[]).success().stdout, job);
    assert_eq!(fix(&["--kube-version", "v1.25.3"]).success().stdout, job.replace("v1beta1", "v1"));
    fix(&["--kube-version", "latest"]).exits(2).says(&["not a Kubernetes version"]);
}

#[test]
fn namespaces_and_crds_in_the_input_decide_what_matches() {
    let config = "\
policies:
- name: cidr
  module: builtin:cidr-placeholders
  rules: [{operations: [CREATE], apiGroups: ['*'], apiVersions: ['*'], resources: [octopi]}]
  namespaceSelector: {matchLabels: {tier: prod}}
";
    let definitions = "\
{apiVersion: v1, kind: Namespace, metadata: {name: live, labels: {tier: prod}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: test}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: octopi.example.com}
spec: {group: example.com, scope: Namespaced, names: {kind: Octopus, plural: octopi}}
";
    let object =
        "apiVersion: example.com/v1\nkind: Octopus\nmetadata: {name: a}\nspec:\n  cidr: ${POD_CIDR}\n";
    let folder = Folder::of(&[("config.yaml", config), ("in/a.yaml", object), ("in/z.yaml", definitions)]);
    let check = |namespace| folder.run(&["check", "-f", "in", "--config", "config.yaml", "-n", namespace]);
    check("live").exits(1);
    check("test").success();
    assert!(check("other").exits(2).stdout.contains("needs the labels of the Namespace \"other\""));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::of(&[("a.yaml", OLD)]);
    for (command, code) in [("fix", 0), ("check", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = wasmgate(&[command, "-f", "a.yaml"]);
        command
            .current_dir(&folder.0)
            .stdin(Stdio::null())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(code));
    }
}

#[test]
fn yaml_and_json_get_the_same_repairs() {
    let objects: Vec<Value> = cases("legacy").iter().map(|case| case["object"].clone()).collect();
    let json: String = objects.iter().map(|object| format!("{object:#}\n")).collect();
    let as_yaml = |object: &Value| {
        let template = wasmgate_manifest::read_documents("kind: x\n").next().unwrap().unwrap();
        format!("---\n{}", template.edit(object).unwrap().text)
    };
    let from_json = on_stdin("fix", &json).exits(1).stdout;
    let from_yaml = on_stdin("fix", &objects.iter().map(as_yaml).collect::<String>()).exits(1).stdout;
    let repaired: Vec<Value> =
        serde_json::Deserializer::from_str(&from_json).into_iter().map(Result::unwrap).collect();
    assert_ne!(repaired, objects);
    assert_eq!(read_values(&from_yaml).unwrap(), repaired);
    assert_eq!(on_stdin("fix", &from_yaml).stdout, from_yaml);
}
