//! The release archive, and what `cargo install --git` needs of the repository.

use std::path::Path;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Run, command, repo, tool};

#[test]
fn the_archive_does_the_main_job_outside_the_checkout() {
    let folder = TempDir::new().unwrap();
    let in_folder = |program: &Path| {
        let mut command = command(program);
        command.current_dir(&folder);
        command
    };
    let made = in_folder(&repo("scripts/dist")).args([env!("CARGO_BIN_EXE_wasmgate"), "."]).run().success();
    let archive = made.stdout.trim();
    assert!(archive.starts_with(concat!("./wasmgate-", env!("CARGO_PKG_VERSION"), "-")), "{archive}");
    in_folder("sha256sum".as_ref()).args(["--check", &format!("{archive}.sha256")]).run().success();
    in_folder("tar".as_ref()).args(["-xzf", archive]).run().success();

    let unpacked = folder.path().join(archive.trim_end_matches(".tar.gz"));
    let spec = json!({"backend": {"serviceName": "shop", "servicePort": 80}});
    let old = json!({"apiVersion": "extensions/v1beta1", "kind": "Ingress", "metadata": {"name": "a"}, "spec": spec});
    let mut fix = in_folder(&unpacked.join("wasmgate"));
    let fixed = fix.env_clear().args(["fix", "-f", "-"]).run_with_stdin(old.to_string()).success().json();
    assert_eq!(fixed["spec"]["defaultBackend"]["service"]["name"], "shop");
    in_folder(&tool("kustomize")).arg("build").arg(unpacked.join("deploy")).run().success();
    in_folder(&unpacked.join("wasmgate")).args(["check", "-f"]).arg(unpacked.join("demo")).run().exits(1);
    let mut kubectl = in_folder(&tool("kubectl"));
    let usage = kubectl.env("PATH", &unpacked).args(["wasmgate", "--help"]).run().success().stdout;
    assert!(usage.contains("Usage: kubectl wasmgate "), "{usage}");
    assert!(unpacked.join("kubectl_complete-wasmgate").is_file());
    assert!(unpacked.join("LICENSE").is_file() && unpacked.join("docs/reference/install.md").is_file());
}

/// Cargo looks at every manifest in a git repository, in a workspace or not, and refuses to choose.
#[test]
fn one_package_has_a_binary() {
    let manifests = command("find")
        .current_dir(repo(""))
        .args([".", "(", "-name", "target", "-o", "-name", ".?*", ")"])
        .args(["-prune", "-o", "-name", "Cargo.toml", "-print"])
        .run()
        .success()
        .stdout;
    let has_binary = |manifest: &&str| {
        let source = repo(manifest).with_file_name("src");
        let is_declared = std::fs::read_to_string(repo(manifest)).unwrap().contains("[[bin]]");
        is_declared || source.join("main.rs").exists() || source.join("bin").exists()
    };
    assert_eq!(manifests.lines().filter(has_binary).collect::<Vec<_>>(), ["./webhook/Cargo.toml"]);
}
