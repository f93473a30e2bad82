//! Runs the guides' `console` blocks as a reader would, on a real control plane.

use std::time::Instant;

use serde_json::json;
use tempfile::TempDir;

use crate::chart::{NAMESPACE, kubeconfig_of};
use crate::files::Folder;
use crate::support::{ControlPlane, Kubernetes, PATIENCE, Run, Server, repo, tool};

/// A command, and the lines that the guide shows under it. `...` stands for any text.
struct Step {
    command: String,
    shown: Vec<String>,
}

struct Reader<'a> {
    cluster: &'a ControlPlane,
    folder: TempDir,
    /// No kubelet runs here, so this process stands in for the chart's pods, with their rights.
    pod: Option<Server>,
}

impl<'a> Reader<'a> {
    fn new(cluster: &'a ControlPlane) -> Self {
        let folder = TempDir::new().unwrap();
        std::os::unix::fs::symlink(repo("deploy"), folder.path().join("deploy")).unwrap();
        Self { cluster, folder, pod: None }
    }

    /// A `yaml` block whose first line is `# FILE` is saved as that file.
    fn follow(&mut self, guide: &str) {
        let page = std::fs::read_to_string(repo(&format!("docs/guides/{guide}.md"))).unwrap();
        for block in page.split("```").skip(1).step_by(2) {
            if let Some((name, _)) = block.strip_prefix("yaml\n# ").and_then(|rest| rest.split_once('\n')) {
                std::fs::write(self.folder.path().join(name), &block["yaml\n".len()..]).unwrap();
            }
            block.strip_prefix("console").into_iter().flat_map(steps).for_each(|step| self.take(&step));
        }
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(file)).unwrap()
    }

    fn take(&mut self, Step { command, shown }: &Step) {
        let programs = [tool("kubectl"), env!("CARGO_BIN_EXE_wasmgate").into()]
            .map(|it| it.parent().unwrap().to_owned());
        let inherited = std::env::var_os("PATH").unwrap();
        let path =
            std::env::join_paths(programs.into_iter().chain(std::env::split_paths(&inherited))).unwrap();
        let (script, started) = (format!("exec 2>&1; {}", command.replace(" --wait", "")), Instant::now());
        loop {
            let mut shell = self.cluster.command_as("admin", "bash".as_ref(), &["-c", &script]);
            let output = shell.env("PATH", &path).current_dir(&self.folder).run();
            if shown.is_empty() {
                output.success();
                break;
            }
            // A cluster takes a moment to act on a change.
            let Some(missing) = shown.iter().find(|line| !output.stdout.lines().any(|it| fits(it, line)))
            else {
                break;
            };
            assert!(started.elapsed() < PATIENCE / 3, "no line {missing:?} from {output}");
            std::thread::sleep(started.elapsed() / 4);
        }
        if command.starts_with("helm") {
            self.restart_pod();
        }
    }

    fn restart_pod(&mut self) {
        let config =
            self.cluster.get(&format!("/api/v1/namespaces/{NAMESPACE}/configmaps/wasmgate-config")).unwrap();
        let deployment =
            self.cluster.get(&format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments/wasmgate")).unwrap();
        let arguments =
            deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap().iter();
        let features = arguments.filter_map(|it| it.as_str()).filter(|it| it.starts_with("--scan"));
        self.pod = None;
        let pod =
            Server::builder("serve").config(config["data"]["config.yaml"].as_str().unwrap()).args(features);
        let kubeconfig = kubeconfig_of(self.cluster, "wasmgate");
        self.pod = Some(pod.register(self.cluster).env("KUBECONFIG", kubeconfig).start());
    }
}

fn steps(block: &str) -> Vec<Step> {
    let step = |text: &str| {
        let text = text.replace("\\\n", "");
        let mut lines = text.lines().map(str::to_owned);
        Step { command: lines.next().unwrap(), shown: lines.filter(|line| !line.is_empty()).collect() }
    };
    block.split("\n$ ").skip(1).map(step).collect()
}

fn fits(line: &str, pattern: &str) -> bool {
    let [line, pattern] = [line, pattern].map(|text| Vec::from_iter(text.split_whitespace()).join(" "));
    pattern.split("...").try_fold(line.as_str(), |rest, part| Some(rest.split_once(part.trim())?.1)).is_some()
}

#[test]
fn the_baseline_goes_from_nothing_to_enforced_in_under_50_lines() {
    let cluster = ControlPlane::start_with(Kubernetes::V1_34, &["--controllers"]);
    let mut reader = Reader::new(&cluster);
    reader.follow("enforce-a-baseline");
    assert!(reader.read("wasmgate.yaml").lines().count() + reader.read("rule.yaml").lines().count() < 50);
}

#[test]
fn a_policy_is_rolled_out_with_a_preview_reports_and_an_exception() {
    let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [
        {"level": "Metadata", "verbs": ["create", "patch"], "resources": [{"group": "apps", "resources": ["deployments"]}]},
    ]});
    let logs = Folder::of(&[("policy.json", &policy.to_string())]);
    let flag = |name: &str, file: &str| format!("--audit-{name}={}", logs.0.path().join(file).display());
    let flags = ["--controllers", "--", &flag("policy-file", "policy.json"), &flag("log-path", "audit.log")];
    let cluster = ControlPlane::start_with(Kubernetes::V1_34, &flags);
    let mut reader = Reader::new(&cluster);
    std::os::unix::fs::symlink(logs.0.path().join("audit.log"), reader.folder.path().join("audit.log"))
        .unwrap();
    reader.follow("roll-out-a-policy");
    assert!(logs.read("audit.log").contains(r#"\"outcome\":\"waived\""#));
}
