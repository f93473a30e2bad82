//! `demo/run`, which checks each of its own steps.

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::{Process, Run, Turn, command, repo, tool};

fn demo(wasmgate: &Path, state: &TempDir) -> Command {
    let mut demo = command(repo("demo/run"));
    demo.arg(wasmgate).env("TMPDIR", state.path()).env_remove("KEEP").stdin(Stdio::null());
    demo
}

#[test]
fn the_demo_can_stay_up_and_cleans_up_when_stopped() {
    let (_turn, state) = (Turn::wait(), TempDir::new().unwrap());
    let mut demo = Process::spawn(demo(env!("CARGO_BIN_EXE_wasmgate").as_ref(), &state).env("KEEP", "1"));
    let exports = demo.wait_for_line("export KUBECONFIG=");
    assert_eq!(demo.stdout().matches("With wasmgate").count(), 4);

    let (home, mut kubectl) = (TempDir::new().unwrap(), command(tool("kubectl")));
    kubectl.env("KUBECONFIG", exports.split_once(" PATH=").unwrap().0).env("HOME", home.path());
    kubectl.args(["apply", "-f"]).arg(repo("demo/cni.yaml")).run().exits(1).says(&["cidr-placeholders"]);

    demo.signal("TERM");
    demo.wait().exits(130);
    assert_eq!(state.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_demo_fails_and_cleans_up_when_wasmgate_does_not_work() {
    let (_turn, state) = (Turn::wait(), TempDir::new().unwrap());
    demo("/usr/bin/false".as_ref(), &state).run().exits(1).says(&["wasmgate exited"]);
    assert_eq!(state.path().read_dir().unwrap().count(), 0);
}
