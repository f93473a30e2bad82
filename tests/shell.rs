//! Completions in a real bash, and the binary as a plugin of a real kubectl.

use std::os::unix::fs::symlink;

use crate::files::{Folder, REFUSED};
use crate::support::{Run, command, tool, wasmgate};

#[test]
fn bash_completes_commands_flags_and_values() {
    let script = wasmgate(&["completions", "bash"]).run().success().stdout;
    let ask = r#"COMP_WORDS=(wasmgate "$@"); COMP_CWORD=$#
        read -ra registered < <(complete -p wasmgate)
        "${registered[-2]}" wasmgate "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in
        [(&["che"][..], "check"), (&["fix", "--dr"], "--drop-unknown"), (&["check", "-o", "s"], "sarif")]
    {
        let mut bash = command("bash");
        let answer = bash.args(["--norc", "-s", "--"]).args(typed).run_with_stdin(format!("{script}\n{ask}"));
        assert_eq!(answer.success().stdout.trim(), offered);
    }
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(wasmgate(&["completions", shell]).run().success().stdout.contains("against-cluster"));
    }
}

#[test]
fn kubectl_runs_and_completes_the_plugin() {
    let folder = Folder::of(&[("pool.yaml", REFUSED)]);
    for name in ["kubectl-wasmgate", "kubectl_complete-wasmgate"] {
        symlink(env!("CARGO_BIN_EXE_wasmgate"), folder.0.path().join(name)).unwrap();
    }
    let kubectl = |args: &[&str]| {
        let mut kubectl = command(tool("kubectl"));
        kubectl
            .current_dir(&folder.0)
            .env("PATH", folder.0.path())
            .env("HOME", folder.0.path())
            .args(args)
            .run()
    };
    kubectl(&["wasmgate", "check", "-f", "pool.yaml"]).exits(1);
    kubectl(&["wasmgate", "check"]).exits(2).says(&["Usage: kubectl wasmgate check"]);
    folder.run(&["check"]).exits(2).says(&["Usage: wasmgate check"]);
    for (typed, offered) in [
        (&["policy", "ne"][..], "new\n:4\n"),
        (&["fix", "--dr"], "--drop-unknown\n:4\n"),
        (&["check", "-o", "s"], "sarif\n:4\n"),
        (&["check", "-f", ""], ":0\n"),
    ] {
        assert_eq!(kubectl(&[&["__complete", "wasmgate"], typed].concat()).success().stdout, offered);
    }
}
