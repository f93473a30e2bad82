//! `check` and `fix` pointed at a whole repository.

use serde_json::{Map, Value, json};

use crate::files::{Folder, GOOD, NEW, OLD, REFUSED, places};
use crate::support::guests::looping;
use crate::support::{Process, wait_until, wasmgate};

const JINJA: &str = "apiVersion: v1\nkind: ConfigMap\n{% if a %}\ndata: {}\n{% endif %}\n";

fn files_with_findings(folder: &Folder, args: &[&str]) -> Vec<String> {
    let report = folder.run(&[&["check", "-o", "json"], args].concat()).json();
    report["findings"].as_array().unwrap().iter().map(|it| it["file"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_chart_is_skipped_with_one_line_and_its_crds_are_judged() {
    let (chart, template) = (
        "apiVersion: v2\nname: a\n",
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Release.Name }}\n",
    );
    let folder = Folder::of(&[
        ("a/Chart.yaml", chart),
        ("a/charts/b/Chart.yaml", chart),
        ("a/charts/b/templates/one.yaml", template),
        ("a/crds/pool.yaml", &format!("# {{{{ .Values }}}}\n{REFUSED}")),
        ("a/files/loaded.yaml", template),
        ("a/templates/two.yaml", template),
    ]);
    assert_eq!(
        files_with_findings(&folder, &["-f", "a"]),
        ["a/charts/b/templates/one.yaml", "a/crds/pool.yaml"]
    );
    folder.run(&["check", "-f", "a", "--exclude", "crds/"]).success();
}

#[test]
fn another_template_is_named_as_one() {
    Folder::of(&[("a.yaml", JINJA)]).run(&["check", "-f", "."]).exits(2).says(&["render the template"]);
}

#[test]
fn exclude_takes_names_and_paths_from_here_or_from_the_folder() {
    let folder = Folder::of(&[("repo/a/x.j2.yaml", JINJA), ("repo/b/y.yaml", REFUSED)]);
    for pattern in ["*.j2.yaml", "a", "a/", "a/*.yaml", "repo/a", "./repo/a", "**/a/**"] {
        assert_eq!(
            files_with_findings(&folder, &["-f", "repo", "--exclude", pattern]),
            ["repo/b/y.yaml"],
            "{pattern}"
        );
    }
    let absolute = folder.0.path().canonicalize().unwrap().join("repo/a");
    assert_eq!(
        files_with_findings(&folder, &["-f", "repo", "--exclude", absolute.to_str().unwrap()]),
        ["repo/b/y.yaml"]
    );
    folder.run(&["check", "-f", "repo/a/x.j2.yaml", "--exclude", "repo/a"]).success();
    folder.run(&["check", "-f", "repo", "--exclude", "{a"]).exits(2).says(&["--exclude", "{a"]);
}

#[test]
fn an_ignore_file_applies_below_its_folder_but_not_to_a_named_file() {
    let folder = Folder::of(&[
        (".gitignore", "*.yaml\n"),
        (".wasmgateignore", "\u{feff}# templates\r\n*.in.yaml\r\n"),
        ("a/.wasmgateignore", "!kept.in.yaml\n/old/\n"),
        ("a/kept.in.yaml", REFUSED),
        ("a/old/pool.yaml", REFUSED),
        ("a/other.in.yaml", JINJA),
    ]);
    assert_eq!(files_with_findings(&folder, &["-f", "a"]), ["a/kept.in.yaml"]);
    folder.run(&["check", "-f", "a/other.in.yaml"]).exits(2);
}

#[test]
fn a_variable_in_place_of_a_map_fails_no_built_in() {
    let text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: ${FILES}\n";
    assert_eq!(files_with_findings(&Folder::of(&[("a.yaml", text)]), &["-f", "."]), [""; 0]);
}

#[test]
fn a_policy_that_fails_open_has_not_checked_the_object() {
    for (mode, status, unchecked) in [("enforce", 2, 1), ("monitor", 0, 0)] {
        let policy = json!({"name": "a", "module": "m.wasm", "failurePolicy": "Ignore", "mode": mode, "limits": {"timeMs": 5}});
        let folder = Folder::of(&[("config", &json!({"policies": [policy]}).to_string()), ("a.yaml", GOOD)]);
        std::fs::write(folder.0.path().join("m.wasm"), looping()).unwrap();
        let output = folder.run(&["check", "-f", "a.yaml", "--config", "config", "-o", "json"]).exits(status);
        assert_eq!(places(&output, "not-checked").len(), unchecked);
        folder.run(&["fix", "-f", "a.yaml", "--config", "config"]).exits(status);
    }
}

#[test]
fn a_definition_as_large_as_etcd_stores_is_converted() {
    let group = |_| -> Value {
        let properties: Map<_, _> =
            (0..250).map(|index| (format!("p{index}"), json!({"type": "string"}))).collect();
        json!({"type": "object", "properties": properties})
    };
    let groups: Map<_, _> = (0..230).map(|index| (format!("g{index}"), group(index))).collect();
    let spec = json!({"group": "a.example", "version": "v1", "names": {"kind": "A", "plural": "as"},
        "validation": {"openAPIV3Schema": {"properties": groups}}});
    let definition = json!({"apiVersion": "apiextensions.k8s.io/v1beta1", "kind": "CustomResourceDefinition", "spec": spec});
    let folder = Folder::of(&[("a.json", &definition.to_string())]);
    let fixed = folder.run(&["fix", "-f", "a.json"]).success().json();
    assert_eq!(fixed["apiVersion"], "apiextensions.k8s.io/v1");
}

#[test]
fn an_interrupted_write_leaves_whole_files_and_no_others() {
    let names: Vec<_> = (0..400).map(|index| format!("{index:03}.yaml")).collect();
    let folder = Folder::of(&names.iter().map(|name| (name.as_str(), OLD)).collect::<Vec<_>>());
    let mut fix = Process::spawn(wasmgate(&["fix", "--write", "-f", "."]).current_dir(&folder.0));
    wait_until("a file is written", || folder.read(&names[0]) == NEW);
    fix.signal("TERM");
    fix.wait();
    assert_eq!(std::fs::read_dir(&folder.0).unwrap().count(), names.len());
    assert!(names.iter().all(|name| [OLD, NEW].contains(&folder.read(name).as_str())));
}
