//! `check` in a pipeline: kustomizations, SARIF and GitHub's annotations.

use std::os::unix::fs::symlink;

use serde_json::json;
use wasmgate_manifest::read_values;

use crate::files::{Folder, GOOD, NEW, OLD, REFUSED};
use crate::support::{Output, Run, command, tool, wasmgate};

/// Runs in the folder, with these tools first on PATH, and then `rest`.
fn run_on_path(tools: &[&str], rest: &str, folder: &Folder, args: &[&str]) -> Output {
    let links = tempfile::tempdir().unwrap();
    tools.iter().for_each(|name| symlink(tool(name), links.path().join(name)).unwrap());
    let path = format!("{}:{rest}", links.path().display());
    wasmgate(args).current_dir(&folder.0).env("PATH", path).env("HOME", folder.0.path()).run()
}

fn run_with(tools: &[&str], folder: &Folder, args: &[&str]) -> Output {
    run_on_path(tools, "", folder, args)
}

#[test]
fn a_kustomization_is_rendered_by_kustomize_or_kubectl() {
    let folder =
        Folder::of(&[("-app/kustomization.yaml", "resources: [old.yaml]\n"), ("-app/old.yaml", OLD)]);
    for name in ["kustomize", "kubectl"] {
        let report = run_with(&[name], &folder, &["check", "-k=-app"]).exits(1).stdout;
        assert!(report.contains("<kustomize -app>:1:"), "{report}");
        let fixed = run_with(&[name], &folder, &["fix", "-k=-app"]).success().stdout;
        assert_eq!(read_values(&fixed).unwrap(), read_values(NEW).unwrap());
    }
    let annotations =
        run_with(&["kustomize"], &folder, &["check", "-k=-app", "-o", "github"]).exits(1).stdout;
    assert!(annotations.contains(",file=-app/kustomization.yaml::legacy-apis"), "{annotations}");
    run_with(&[], &folder, &["check", "-k=-app"]).exits(2).says(&["needs kustomize or kubectl"]);
    folder.run(&["fix", "-k=-app", "--write"]).exits(2).says(&["--write"]);
}

#[test]
fn a_failure_in_git_gets_a_hint() {
    let remote =
        Folder::of(&[("base/kustomization.yaml", "resources: [good.yaml]\n"), ("base/good.yaml", GOOD)]);
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    for args in [&["init", "-b", "trunk"][..], &["add", "."], &["commit", "-m", "Add a base"]] {
        let mut git = command("git");
        git.current_dir(&remote.0).env("HOME", remote.0.path()).args(identity).args(args).run().success();
    }
    let check_on = |path: &str, resource: &str| {
        let folder = Folder::of(&[("kustomization.yaml", &format!("resources: ['{resource}']\n"))]);
        run_on_path(&["kustomize"], path, &folder, &["check", "-k", "."])
    };
    let check = |resource: &str| check_on(&std::env::var("PATH").unwrap(), resource);
    let url = format!("file://{}", remote.0.path().display());
    check(&format!("{url}//base?ref=trunk")).success();
    check(&format!("{url}//base?ref=v9")).exits(2).says(&[
        "couldn't find remote ref v9",
        "hint:",
        "its ref=",
    ]);
    check(&format!("{url}/gone//base")).exits(2).says(&["accumulating resources", "hint:", "git ls-remote"]);
    check_on("", &format!("{url}//base")).exits(2).says(&["hint:", "install git"]);
    assert!(!check("absent.yaml").exits(2).says(&["absent.yaml"]).stderr.contains("hint:"));
}

#[test]
fn sarif_places_each_finding_in_the_repository() {
    let folder = Folder::of(&[("in/a pool#1.yaml", REFUSED), ("empty.yaml", ""), ("good.yaml", GOOD)]);
    let absolute = folder.0.path().canonicalize().unwrap().join("empty.yaml");
    let log = folder.run(&["check", "-f", "./in", absolute.to_str().unwrap(), "-o", "sarif"]).exits(1).json();
    let run = &log["runs"][0];
    let rules: Vec<_> =
        run["tool"]["driver"]["rules"].as_array().unwrap().iter().map(|rule| &rule["id"]).collect();
    assert_eq!(json!([log["version"], rules]), json!(["2.1.0", ["cidr-placeholders", "input"]]));
    let summary = |at: usize| {
        let (result, place) = (&run["results"][at], &run["results"][at]["locations"][0]["physicalLocation"]);
        json!([result["ruleId"], result["level"], place["artifactLocation"]["uri"], place["region"]])
    };
    let region = json!({"startLine": 6, "startColumn": 9, "endLine": 6, "endColumn": 20});
    assert_eq!(summary(0), json!(["cidr-placeholders", "error", "in/a%20pool%231.yaml", region]));
    assert_eq!(summary(1), json!(["input", "warning", "empty.yaml", {"startLine": 1}]));
    assert!(run["results"][0]["message"]["text"].as_str().unwrap().contains("${{POD_CIDR}}"));
    let clean = folder.run(&["check", "-f", "good.yaml", "-o", "sarif"]).success().json();
    assert_eq!(clean["runs"][0]["results"], json!([]));
}

#[test]
fn text_in_an_annotation_stays_text() {
    let named = REFUSED.replace("name: pods", "name: \"a%0A\\n::stop-commands::x\"");
    let folder =
        Folder::of(&[("a,b::c\n.yaml", &named), ("z.yaml", "kind: Pod\n##[error]x\na: b: ##[error]x\n")]);
    let output = folder.run(&["check", "-f", ".", "-o", "github"]).exits(2);
    let lines: Vec<_> = output.stdout.lines().collect();
    assert_eq!((lines.len(), output.stderr.as_str()), (3, ""), "{output}");
    let start =
        "::error title=wasmgate cidr-placeholders,file=a%2Cb%3A%3Ac%0A.yaml,line=6,col=9,endColumn=20::cidr-";
    assert!(lines[0].starts_with(start) && lines[0].ends_with(r"a%250A\n::stop-commands::x)"), "{output}");
    assert!(lines[1].starts_with("::error title=wasmgate input,file=z.yaml,line=3,"), "{output}");
}
