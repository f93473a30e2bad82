//! `fix` beside the real kubectl, Helm and kustomize.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use wasmgate_manifest::read_values;

use crate::files::{Folder, GOOD, NEW, OLD, REFUSED};
use crate::support::{Output, Run, command, repo, tool};

const FINDING: &str = "cidr-placeholders: spec.cidr";
const CHART: (&str, &str) = ("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");

/// A tool that finds the binary under test on PATH and keeps its state in the folder.
fn tool_in(folder: &Folder, name: &str) -> Command {
    let own = Path::new(env!("CARGO_BIN_EXE_wasmgate")).parent().unwrap();
    let mut command = command(tool(name));
    command
        .current_dir(&folder.0)
        .env("PATH", format!("{}:{}", own.display(), std::env::var("PATH").unwrap()));
    for variable in ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
        command.env(variable, folder.0.path().join("home"));
    }
    command
}

/// `render` gets a manifest that needs a repair, then one that is refused.
fn repairs_and_refuses(refusal: &str, render: impl Fn(&str) -> Output) {
    let rendered = read_values(&render(&format!("{GOOD}---\n{OLD}")).success().stdout).unwrap();
    assert_eq!(rendered, read_values(&format!("{GOOD}---\n{NEW}")).unwrap());
    render(REFUSED).exits(1).says(&[refusal]);
}

#[test]
fn fix_is_a_helm_3_post_renderer() {
    repairs_and_refuses(FINDING, |manifest| {
        let folder = Folder::of(&[CHART, ("chart/templates/all.yaml", manifest)]);
        let mut helm = tool_in(&folder, "helm3");
        helm.args(["template", "chart", "--post-renderer", "wasmgate"]);
        helm.args(["--post-renderer-args", "fix", "--post-renderer-args", "--filename=-"]).run()
    });
}

#[test]
fn fix_is_a_helm_4_post_renderer() {
    // Helm 4 discards what a plugin writes to stderr.
    repairs_and_refuses("exited with error", |manifest| {
        let folder = Folder::of(&[CHART, ("chart/templates/all.yaml", manifest)]);
        tool_in(&folder, "helm").args(["plugin", "install"]).arg(repo("deploy/helm-plugin")).run().success();
        let args = [
            "template",
            "chart",
            "--post-renderer",
            "wasmgate",
            "--post-renderer-args",
            "--kube-version=1.29",
        ];
        tool_in(&folder, "helm").args(args).run()
    });
}

#[test]
fn fix_is_a_kustomize_function() {
    let docs = std::fs::read_to_string(repo("docs/guides/check-manifests.md")).unwrap();
    let function = docs.rsplit_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    repairs_and_refuses(FINDING, |manifest| {
        let kustomization = ("kustomization.yaml", "resources: [all.yaml]\ntransformers: [wasmgate.yaml]\n");
        let folder = Folder::of(&[kustomization, ("wasmgate.yaml", function), ("all.yaml", manifest)]);
        tool_in(&folder, "kustomize").args(["build", "--enable-alpha-plugins", "--enable-exec"]).run()
    });
}

#[test]
fn yaml_means_what_it_means_to_kubectl() {
    let folder = Folder::of(&[]);
    let kubectl = |text: &str| {
        let args = ["patch", "--local", "-f", "-", "--type=merge", "-p", "{}", "-o", "json"];
        tool_in(&folder, "kubectl").args(args).run_with_stdin(text)
    };
    let document = |body: &str| format!("{GOOD}{body}\n---\n");
    let accepted =
        include_str!("fixtures/files/dialect.txt").split("\n\n\n").map(document).collect::<String>();
    let printed = kubectl(&accepted).success().stdout;
    let theirs: Vec<Value> =
        serde_json::Deserializer::from_str(&printed).into_iter().map(Result::unwrap).collect();
    let ours = read_values(&accepted).unwrap();
    assert_eq!(ours.len(), theirs.len());
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    for body in [
        "a: .inf",
        "~: 1",
        "a: {{ b }}",
        "a: *b",
        "--- a",
        "a: !!int x",
        "<<: 1",
        "a:\n\tb: 1",
        "a: b: c",
        "a: @b",
    ] {
        kubectl(&document(body)).exits(1);
        assert!(read_values(&document(body)).is_err(), "{body}");
    }
}
