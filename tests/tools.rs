//! `scripts/tools`, with stand-in programs and a loopback mirror of the projects' releases.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::support::{Output, Run, command, repo};

const UTILITIES: &str = "awk bash chmod curl cut dirname gzip ln mkdir rm sha256sum shasum sleep tar";
const KUBECTL: &str = "dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubectl";

/// A machine with basic utilities and nothing else.
struct Machine {
    root: TempDir,
    mirror: String,
}

impl Machine {
    fn new(system: &str, processor: &str) -> Self {
        let root = TempDir::with_prefix("wasmgate tools ").unwrap();
        let mirror = serve_files(root.path().join("mirror"));
        let machine = Self { root, mirror };
        machine.script("bin/uname", &format!(r#"[ "$1" = -s ] && echo {system} || echo {processor}"#));
        let search = std::env::var_os("PATH").unwrap();
        for name in UTILITIES.split(' ') {
            if let Some(real) =
                std::env::split_paths(&search).map(|dir| dir.join(name)).find(|path| path.exists())
            {
                symlink(real, machine.path("bin").join(name)).unwrap();
            }
        }
        machine
    }

    fn linux() -> Self {
        Self::new("Linux", "x86_64")
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    fn write(&self, path: &str, text: &str) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // Written by a child: a file that this process holds open while another test forks cannot be run.
        command("tee").arg(&path).run_with_stdin(text).success();
        path
    }

    fn script(&self, path: &str, body: &str) {
        let path = self.write(path, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Publishes a program that prints `version`, bare or as an archive's member, and returns the SHA-256.
    fn publish(&self, url: &str, member: &str, version: &str) -> String {
        let file = self.write(&format!("mirror/{url}"), &format!("#!/bin/sh\necho {version}\n"));
        if !member.is_empty() {
            self.script(&format!("staging/{member}"), &format!("echo {version}"));
            command("tar")
                .arg("-czf")
                .arg(&file)
                .arg("-C")
                .arg(self.path("staging"))
                .arg(member)
                .run()
                .success();
        }
        let digest = ring::digest::digest(&ring::digest::SHA256, &fs::read(file).unwrap());
        digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// A conda client that makes `bin/PROGRAM` print the specs that it was asked for.
    fn add_conda(&self, program: &str, version: &str) {
        let install = format!(
            r#"bin="$4/bin"; shift 7; mkdir -p "$bin"
            printf '#!/bin/sh\necho %s\n' "{version} $*" >"$bin/{program}"; chmod +x "$bin/{program}""#
        );
        self.script("bin/micromamba", &install);
    }

    fn tools(&self, args: &[&str]) -> Output {
        let mut tools = command(repo("scripts/tools"));
        tools.args(args).env_clear().env("PATH", self.path("bin")).env("WASMGATE_TOOLS", self.path("tools"));
        tools.env("KUBEBUILDER_ASSETS", self.path("assets")).env("WASMGATE_TOOLS_MIRROR", &self.mirror);
        tools.env("WASMGATE_RUSTUP_SECONDS", "1").run()
    }

    fn installed(&self, name: &str) -> Option<String> {
        let path = self.path("tools/bin").join(name);
        path.exists().then(|| command(path).run().success().stdout.trim().to_owned())
    }
}

fn serve_files(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path =
                head.first().and_then(|line| line.split(' ').nth(1)?.strip_prefix('/')).unwrap_or_default();
            let (status, body) = fs::read(root.join(path)).map_or((404, Vec::new()), |body| (200, body));
            let head =
                format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.into_bytes(), body].concat());
        }
    });
    url
}

#[test]
fn every_project_is_downloaded_in_its_own_layout() {
    let machine = Machine::new("Linux", "aarch64");
    // Name, version, address, path in the archive, and the checksum file: a suffix or a sibling.
    let releases = "
        kubectl-1.21 v1.21.2 dl.k8s.io/release/v1.21.2/bin/linux/arm64/kubectl - .sha256
        etcd 3.5.21 github.com/etcd-io/etcd/releases/download/v3.5.21/etcd-v3.5.21-linux-arm64.tar.gz etcd-v3.5.21-linux-arm64/etcd SHA256SUMS
        coredns CoreDNS-1.8.4 github.com/coredns/coredns/releases/download/v1.8.4/coredns_1.8.4_linux_arm64.tgz coredns .sha256
        helm3 v3.19.0+g3d8990f get.helm.sh/helm-v3.19.0-linux-arm64.tar.gz linux-arm64/helm .sha256sum
        kustomize v5.8.1 github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v5.8.1/kustomize_v5.8.1_linux_arm64.tar.gz kustomize checksums.txt
        go go1.26.3 dl.google.com/go/go1.26.3.linux-arm64.tar.gz go/bin/go .sha256
        opa 1.17.0 github.com/open-policy-agent/opa/releases/download/v1.17.0/opa_linux_arm64_static - .sha256";
    for row in releases.trim().lines() {
        let [name, version, url, member, sums] =
            row.split_whitespace().collect::<Vec<_>>().try_into().unwrap();
        let digest = machine.publish(url, member.trim_start_matches('-'), version);
        let (folder, file) = url.rsplit_once('/').unwrap();
        if sums.starts_with('.') {
            machine.write(&format!("mirror/{url}{sums}"), &format!("{digest}  {file}\n"));
        } else {
            machine.write(&format!("mirror/{folder}/{sums}"), &format!("00  {file}.sig\n{digest} *{file}\n"));
        }
        machine.tools(&[name]).success().says(&["downloading"]);
        assert_eq!(machine.installed(name).unwrap(), version);
        assert_eq!(machine.tools(&[name]).success().stderr, "", "a second run has nothing to do");
    }
}

#[test]
fn a_download_counts_only_with_its_published_checksum() {
    let machine = Machine::linux();
    let digest = machine.publish(KUBECTL, "", "v1.34.3");
    let checksum_file = format!("mirror/{KUBECTL}.sha256");
    machine.tools(&["kubectl"]).exits(1).says(&["could not download", "kubectl.sha256"]);
    machine.write(&checksum_file, "00  kubeadm\n");
    machine.tools(&["kubectl"]).exits(1).says(&["does not list kubectl"]);
    machine.write(&checksum_file, &"0".repeat(64));
    machine.tools(&["kubectl"]).exits(1).says(&[&digest, "is published"]);
    assert_eq!(machine.installed("kubectl"), None);

    machine.write(&checksum_file, &digest);
    machine.tools(&["--no-release", "kubectl"]).exits(1).says(&["scripts/tools kubectl"]);
    machine.tools(&["kubectl"]).success();
    assert_eq!(machine.installed("kubectl").unwrap(), "v1.34.3");
}

#[test]
fn a_program_comes_from_the_first_place_whose_version_fits() {
    for (in_assets, in_path, expected) in [
        ("v1.34.1", "v1.34.2", "v1.34.1"),
        ("v1.33.0", "v1.34.2", "v1.34.2"),
        ("v1.340.0", "v11.34.0", "v1.34.3 kubernetes-client=1.34"),
    ] {
        let machine = Machine::linux();
        machine.script("assets/kubectl", &format!("echo {in_assets}"));
        machine.script("bin/kubectl", &format!("echo {in_path}"));
        machine.add_conda("kubectl", "v1.34.3");
        machine.tools(&["kubectl"]).success();
        assert_eq!(machine.installed("kubectl").unwrap(), expected);
    }
}

#[test]
fn what_cannot_be_had_is_explained() {
    Machine::new("Darwin", "arm64")
        .tools(&["kube-apiserver"])
        .exits(1)
        .says(&["Linux only", "KUBEBUILDER_ASSETS"]);
    Machine::new("FreeBSD", "amd64").tools(&["etcd"]).exits(1).says(&["etcd for FreeBSD"]);
    Machine::new("Linux", "riscv64").tools(&["etcd"]).exits(1).says(&["etcd for riscv64"]);
    Machine::linux().tools(&["kubecat"]).exits(1).says(&["no program or group named kubecat"]);
}

#[test]
fn the_wasm_target_comes_from_rustup_or_else_from_conda() {
    let machine = Machine::linux();
    let quoted = |path: &Path| format!("'{}'", path.display());
    machine.script("bin/rustc", &format!("echo {}", quoted(&machine.path("bin"))));
    machine.script("bin/rustup", "exec sleep 600");
    machine.tools(&["wasm"]).exits(1).says(&["took too long", "rustup target add wasm32-unknown-unknown"]);

    machine.script("bin/rustup", "exit 1");
    machine.add_conda("rustc", "from");
    machine.tools(&["wasm"]).success();
    assert_eq!(
        machine.installed("guest-rustc").unwrap(),
        "from rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0"
    );

    machine.script("bin/rustup", &format!(": >{}", quoted(&machine.path("bin/libstd-0.rlib"))));
    machine.tools(&["wasm"]).success();
    assert_eq!(machine.installed("guest-rustc"), None);
}
