//! From a new project to a cluster, and the examples.

use std::path::{Path, PathBuf};
use std::process::Command;

use ring::rand::{SecureRandom, SystemRandom};
use serde_json::json;
use tempfile::TempDir;

use crate::support::guests::{config_map, denial, echo, pod, replying};
use crate::support::{
    ControlPlane, Kubernetes, Output, Run, Server, command, repo, tool, wait_until, wasmgate,
};

/// With the binary and the tools on its PATH, no network, and one target folder for every guest.
fn as_author(mut command: Command, folder: &Path) -> Command {
    let programs = [env!("CARGO_BIN_EXE_wasmgate").into(), tool("go")];
    let ours = programs.iter().map(|program| program.parent().unwrap().to_owned());
    let path = std::env::var_os("PATH").unwrap();
    command.env("PATH", std::env::join_paths(ours.chain(std::env::split_paths(&path))).unwrap());
    command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("guests"));
    command.envs([("CARGO_NET_OFFLINE", "true"), ("GOTOOLCHAIN", "local"), ("GOPROXY", "off")]);
    command.current_dir(folder);
    command
}

fn policy(folder: &Path, args: &[&str]) -> Command {
    as_author(wasmgate(&[&["policy"], args].concat()), folder)
}

/// Each fenced block, as the text before it, its language and its content.
fn blocks(markdown: &str) -> Vec<(&str, &str, &str)> {
    let parts: Vec<_> = markdown.split("```").collect();
    let pairs = parts.chunks_exact(2).map(|pair| (pair[0].trim(), pair[1].split_once('\n').unwrap()));
    pairs.map(|(before, (language, content))| (before, language, content)).collect()
}

pub fn start_cluster() -> (ControlPlane, Server) {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": "wasmgate-system"}}));
    let server = Server::builder("serve").register(&cluster).start();
    wait_until("WasmPolicy is served", || cluster.get("/apis/wasmgate.dev/v1/wasmpolicies").is_some());
    (cluster, server)
}

#[test]
fn the_tutorial_works_as_written() {
    let page = std::fs::read_to_string(repo("docs/guides/write-a-policy.md")).unwrap();
    let tutorial = blocks(page.split("\n## ").nth(1).unwrap());
    let (home, (cluster, _server)) = (TempDir::new().unwrap(), start_cluster());
    let project = home.path().join("no-host-path");
    let shell = |script: &str| {
        let mut bash = as_author(command("bash"), if project.exists() { &project } else { home.path() });
        bash.env("KUBECONFIG", cluster.kubeconfig("admin")).env("KUBECACHEDIR", home.path().join("cache"));
        bash.args(["-euo", "pipefail", "-c", script]).run()
    };
    let mut output = None;
    for (before, language, content) in tutorial {
        match language {
            "sh" if content.contains("--dry-run") => {
                // Only the API server knows when it has taken up a new webhook.
                wait_until("the policy acts", || output.insert(shell(content)).code != 0);
            }
            "sh" => output = Some(shell(content).success()),
            "text" => {
                let output = output.take().unwrap().to_string();
                content.lines().for_each(|line| assert!(output.contains(line), "no {line:?} from {output}"));
            }
            _ => {
                let file = project.join(before.rsplit('`').nth(1).unwrap());
                std::fs::create_dir_all(file.parent().unwrap()).unwrap();
                std::fs::write(file, content).unwrap();
            }
        }
    }
    assert!(shell("kubectl create -f tests/objects/web.yaml").exits(1).stderr.contains("no-host-path"));
    shell("kubectl create deployment plain --image=nginx").success();
}

/// The projects share one target folder, so each test gives its own a different name.
fn new_project(name: &str) -> (TempDir, PathBuf) {
    let home = TempDir::new().unwrap();
    // A project must not be drawn into a workspace above it.
    std::fs::write(home.path().join("Cargo.toml"), "[workspace]\n").unwrap();
    policy(home.path(), &["new", name]).run().success();
    let project = home.path().join(name);
    (home, project)
}

#[test]
fn a_new_project_passes_its_tests_with_pinned_dependencies() {
    let (home, project) = new_project("2nd Try");
    let tested = policy(&project, &["test"]).run().success();
    assert!(tested.stdout.ends_with("\n3 passed, 0 failed\n"), "{tested}");
    let native = as_author(command("cargo"), &project).arg("test").run().success();
    assert!(native.stdout.contains("1 passed"), "{native}");
    let built = policy(home.path(), &["build", "2nd Try"]).run().success();
    assert_eq!(built.stdout, "2nd Try/2nd-try.wasm\n");
    let ours = std::fs::read_to_string(repo("Cargo.lock")).unwrap();
    let lock = std::fs::read_to_string(project.join("Cargo.lock")).unwrap();
    let checksums: Vec<_> = lock.lines().filter(|line| line.starts_with("checksum")).collect();
    assert!(checksums.len() > 3 && checksums.iter().all(|line| ours.contains(line)), "{lock}");
}

#[test]
fn a_module_that_does_not_load_never_replaces_a_good_one() {
    let (_home, project) = new_project("kept");
    policy(&project, &["build"]).run().success();
    let good = std::fs::read(project.join("kept.wasm")).unwrap();
    std::fs::write(project.join("policy.yaml"), "abi: 1\nrule: []\n").unwrap();
    policy(&project, &["build"]).run().exits(2).says(&["does not load", "unknown field `rule`"]);
    assert_eq!(std::fs::read(project.join("kept.wasm")).unwrap(), good);
}

#[test]
fn the_code_that_a_new_project_gives_reaches_the_report() {
    let (_home, project) = new_project("coded");
    policy(&project, &["build"]).run().success();
    std::fs::write(project.join("config.yaml"), "policies: [{name: coded, module: coded.wasm}]").unwrap();
    let mut check = wasmgate(&["check", "-f", "-", "--config", "config.yaml", "-o", "json"]);
    let report = check.current_dir(&project).run_with_stdin("{apiVersion: apps/v1, kind: Deployment}");
    assert_eq!(report.exits(1).json()["findings"][0]["code"], "missing-label");
}

#[test]
fn a_panic_is_shown_with_its_place() {
    let (_home, project) = new_project("panics");
    let panics = "wasmgate_sdk::policy!(run);\nfn run(_: wasmgate_sdk::Request) { panic!(\"no luck\") }";
    std::fs::write(project.join("src/lib.rs"), panics).unwrap();
    std::fs::copy(repo("policies/examples/no-privileged/policy.yaml"), project.join("policy.yaml")).unwrap();
    let tested = policy(&project, &["test", "tests/labels.yaml"]).run().exits(1);
    assert!(tested.stdout.contains("panicked at src/lib.rs:2: no luck"), "{tested}");
}

#[test]
fn build_needs_a_project() {
    let home = TempDir::new().unwrap();
    let run = |args| policy(home.path(), args).run();
    run(&["build"]).exits(2).says(&["no Cargo.toml or go.mod", "policy new"]);
}

#[test]
fn new_refuses_a_bad_name_and_a_folder_in_use() {
    let home = TempDir::new().unwrap();
    let run = |args| policy(home.path(), args).run();
    run(&["new", "a", "--name", "x\"\ny"]).exits(2).says(&["--name", "lowercase"]);
    assert!(!home.path().join("a").exists());
    run(&["new", "a"]).success();
    run(&["new", "a", "--language", "go"]).exits(2).says(&["a is not empty"]);
}

#[test]
fn build_names_a_missing_toolchain() {
    let home = TempDir::new().unwrap();
    let run = |args| policy(home.path(), args).run();
    run(&["new", "a"]).success();
    // `echo` names no folder of libraries, just as a compiler without the target does.
    let without_target = policy(home.path(), &["build", "a"]).env("WASMGATE_GUEST_RUSTC", "echo").run();
    without_target.exits(2).says(&["rustup target add wasm32-unknown-unknown"]);
    run(&["new", "b", "--language", "go"]).success();
    policy(home.path(), &["build", "b"]).env("PATH", home.path()).run().exits(2).says(&["install Go"]);
}

#[test]
fn a_go_project_is_the_go_example() {
    let home = TempDir::new().unwrap();
    policy(home.path(), &["new", "mine", "--language", "go"]).run().success();
    for file in ["go.mod", "main.go", "policy.yaml", "tests/images.yaml"] {
        let read = |project: &Path| std::fs::read_to_string(project.join(file)).unwrap();
        let example = read(&repo("policies/examples/no-latest-tag"));
        assert_eq!(read(&home.path().join("mine")), example.replace("no-latest-tag", "mine"));
    }
}

#[test]
fn every_example_passes_its_cases() {
    let examples = || repo("policies/examples").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let tested = policy(&repo("policies/examples"), &["test"]).args(examples()).run().success();
    for example in examples() {
        assert!(tested.stdout.contains(&format!("ok      {}/tests/", example.display())), "{tested}");
    }
}

#[test]
fn the_module_in_the_abi_page_works() {
    let page = std::fs::read_to_string(repo("docs/reference/abi.md")).unwrap();
    let wasm = wat::parse_str(blocks(&page)[0].2).unwrap();
    let home = TempDir::new().unwrap();
    std::fs::write(home.path().join("docs.wasm"), wasm).unwrap();
    std::fs::write(home.path().join("config.yaml"), "policies: [{name: docs, module: docs.wasm}]").unwrap();
    let mut pod = pod("web", "default");
    let mut check = |host_network: bool| {
        pod["spec"]["hostNetwork"] = json!(host_network);
        wasmgate(&["check", "-f", "-", "--config", "config.yaml", "-o", "json"])
            .current_dir(&home)
            .run_with_stdin(pod.to_string())
    };
    check(false).success();
    assert!(check(true).exits(1).stdout.contains("remove it"));
}

#[test]
fn inspect_shows_the_description() {
    let inspect = |args: &[&str]| wasmgate(&["policy", "inspect"]).args(args).run();
    let builtin = inspect(&["builtin:coredns-loop", "-o", "json"]).success().json();
    assert_eq!((&builtin["name"], &builtin["phase"]), (&json!("coredns-loop"), &json!("mutating")));
    assert!(builtin["settings"]["upstreams"].is_string(), "{builtin}");
    let text = inspect(&["builtin:coredns-loop"]).success().stdout;
    assert!(text.contains("\nname: coredns-loop\n") && !text.contains("lookups"), "{text}");
    inspect(&[repo("Cargo.toml").to_str().unwrap()])
        .exits(2)
        .says(&["Cargo.toml", "not a WebAssembly module"]);
}

/// The module, with a custom section of this content.
fn padded(mut wasm: Vec<u8>, content: &[u8]) -> Vec<u8> {
    let size = content.len() + 1;
    wasm.extend([
        0,
        size as u8 | 0x80,
        (size >> 7) as u8 | 0x80,
        (size >> 14) as u8 | 0x80,
        (size >> 21) as u8,
        0,
    ]);
    [&wasm, content].concat()
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    SystemRandom::new().fill(&mut bytes).unwrap();
    bytes
}

fn manifest(home: &Path, name: &str, padding: &[u8], more: &[&str]) -> Output {
    std::fs::write(home.join("m.wasm"), padded(echo(), padding)).unwrap();
    let settings = json!({"warnings": [{"message": format!("from {name}")}]}).to_string();
    policy(home, &["manifest", "m.wasm", "--name", name, "--settings", &settings]).args(more).run()
}

#[test]
fn manifests_of_every_size_apply() {
    let (home, (cluster, _server)) = (TempDir::new().unwrap(), start_cluster());
    for (name, padding, flags) in [
        ("just-fits", noise(190 << 10), &[][..]),
        ("gzipped", vec![0; 3 << 20], &[]),
        ("server-side", noise(1000 << 10), &["--server-side"]),
    ] {
        let printed = manifest(home.path(), name, &padding, &["--mode", "monitor"]).success();
        assert_eq!(printed.stderr.contains("--server-side"), !flags.is_empty(), "{}", printed.stderr);
        cluster.apply(&printed.stdout, flags).success();
        wait_until("the policy acts", || {
            cluster
                .apply(config_map("probe"), &["--dry-run=server"])
                .stderr
                .contains(&format!("{name}: from {name}"))
        });
    }
}

#[test]
fn manifest_refuses_what_the_cluster_would() {
    let home = TempDir::new().unwrap();
    let manifest = |name, padding: &[u8], more: &[&str]| manifest(home.path(), name, padding, more);
    manifest("huge", &noise(1 << 20), &[]).exits(2).says(&["policy push"]);
    manifest("lost", &[], &["--namespace", "a/b"]).exits(2).says(&["--namespace"]);
    let misspelt = ["manifest", "builtin:coredns-loop", "--settings", "{upstream: []}"];
    policy(home.path(), &misspelt).run().exits(2).says(&["settings", "upstream"]);
}

#[test]
fn gzip_is_unpacked_within_the_limit() {
    let home = TempDir::new().unwrap();
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut encoder, bytes).unwrap();
        encoder.finish().unwrap()
    };
    let inspect = |bytes: &[u8]| {
        std::fs::write(home.path().join("m.wasm"), bytes).unwrap();
        policy(home.path(), &["inspect", "m.wasm"]).run()
    };
    let wasm = replying(&denial("no"));
    let packed = gzip(&wasm);
    assert_eq!(inspect(&packed).success().stdout, inspect(&wasm).success().stdout);
    inspect(&packed[..packed.len() / 2]).exits(2).says(&["bad gzip data"]);
    inspect(&[packed, gzip(&vec![0; 1 << 20]).repeat(65)].concat()).exits(2).says(&["larger than 64 MiB"]);
}
