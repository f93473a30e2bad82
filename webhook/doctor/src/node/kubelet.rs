//! The kubelet's settings: a flag beats a drop-in, and a drop-in the config file.

use std::net::IpAddr;

use serde::Serialize;

use super::rancher;
use super::resolvers::DEFAULT_FILE;
use super::root::Root;
use super::unit::{self, Flags, Word};

/// The config files of kubeadm, Kubernetes The Hard Way, Kubespray, EKS, GKE, Talos, k0s and OpenShift, for when no
/// flag names one.
const USUAL_FILES: [&str; 10] = [
    "/var/lib/kubelet/config.yaml",
    "/var/lib/kubelet/kubelet-config.yaml",
    "/etc/kubernetes/kubelet-config.yaml",
    "/etc/kubernetes/kubelet/config.json",
    "/etc/kubernetes/kubelet/kubelet-config.json",
    "/home/kubernetes/kubelet-config.yaml",
    "/etc/kubernetes/kubelet.yaml",
    "/run/k0s/kubelet/config.yaml",
    "/var/lib/k0s/kubelet-config.yaml",
    "/etc/kubernetes/kubelet.conf",
];
const USUAL_DROP_INS: [&str; 4] = [
    "/etc/kubernetes/kubelet.conf.d",
    "/etc/kubernetes/kubelet/config.json.d",
    "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d",
    "/var/lib/rancher/rke2/agent/etc/kubelet.conf.d",
];

pub struct Kubelet {
    pub flags: Flags,
    /// The config file, then the drop-ins.
    pub files: Vec<String>,
    /// Other usual config files, where nothing says which one is in use.
    pub rivals: Vec<String>,
    pub start: Start,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// A unit runs it, so all its flags are known.
    Direct,
    /// Its unit runs a script, which may add flags.
    Wrapped,
    /// It has no unit, and its flags come from the usual files.
    Indirect,
    /// k3s and RKE2 choose a good resolv.conf each time they start, unless they are given one.
    Rancher,
    Unknown,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Setting {
    #[serde(rename = "resolvConf")]
    pub path: String,
    /// The file that sets it, or `None` for the default.
    pub file: Option<String>,
    pub is_flag: bool,
    /// False if something that is missing or could not be read may set another.
    #[serde(skip)]
    pub is_certain: bool,
}

impl Kubelet {
    pub fn find(root: &Root) -> Self {
        let line = unit::kubelet_command_line(root);
        let (start, flags) = match (!line.is_complete).then(|| rancher::flags(root)).flatten() {
            Some(flags) => (Start::Rancher, flags),
            None if line.is_complete => (Start::Direct, Flags::of(&line.words)),
            None if line.has_unit => (Start::Wrapped, Flags::of(&line.words)),
            None if line.words.is_empty() => (Start::Unknown, Flags::default()),
            None => (Start::Indirect, Flags::of(&line.words)),
        };
        let mut kubelet = Self { flags, files: Vec::new(), rivals: Vec::new(), start };
        let named = |flag| kubelet.flags.get(flag).map(|word| word.text.as_str());
        // kubeadm's kubelet.conf is a kubeconfig, and OpenShift's a configuration.
        let is_config = |path: &&str| {
            root.read(path).map_or(root.is_unread(path), |text| {
                !path.ends_with(".conf") || text.contains("KubeletConfiguration")
            })
        };
        let is_guessed =
            matches!(start, Start::Wrapped | Start::Indirect | Start::Unknown) && named("config").is_none();
        let mut usual = USUAL_FILES.into_iter().filter(|_| is_guessed).filter(is_config);
        let folders = match named("config-dir") {
            Some(folder) => vec![folder],
            None => USUAL_DROP_INS.into_iter().filter(|_| !line.is_complete).collect(),
        };
        let drop_ins = folders.into_iter().flat_map(|folder| root.walk(folder, ".conf"));
        kubelet.files =
            named("config").or_else(|| usual.next()).map(str::to_owned).into_iter().chain(drop_ins).collect();
        kubelet.rivals = usual.map(str::to_owned).collect();
        kubelet
    }

    pub fn is_installed(&self) -> bool {
        self.start != Start::Unknown || !self.files.is_empty()
    }

    pub fn config_file(&self) -> Option<&str> {
        self.files.first().map(String::as_str)
    }

    pub fn resolv_conf(&self, root: &Root) -> Setting {
        if let Some(Word { text, file }) = self.flags.get("resolv-conf") {
            return Setting { path: text.clone(), file: Some(file.clone()), is_flag: true, is_certain: true };
        }
        let is_default_certain = self.start == Start::Direct
            || (![Start::Rancher, Start::Wrapped].contains(&self.start) && !self.files.is_empty());
        let (mut path, mut set_in, mut is_certain) = (DEFAULT_FILE.to_owned(), None, is_default_certain);
        for file in &self.files {
            match root.parse(file)["resolvConf"].as_str() {
                Some(stated) => (path, set_in, is_certain) = (stated.to_owned(), Some(file.clone()), true),
                // Before `kubeadm join` the file is missing, and kubeadm has yet to choose.
                None => is_certain &= root.read(file).is_some() && !root.is_unread(file),
            }
        }
        Setting { path, file: set_in, is_flag: false, is_certain }
    }

    /// The servers that pods are told to ask. They lead to CoreDNS, so they cannot be its upstreams.
    pub fn cluster_dns(&self, root: &Root) -> Vec<IpAddr> {
        if let Some(flag) = self.flags.get("cluster-dns") {
            return flag.text.split(',').filter_map(|address| address.trim().parse().ok()).collect();
        }
        let stated =
            self.files.iter().rev().find_map(|file| root.parse(file)["clusterDNS"].as_array().cloned());
        stated.iter().flatten().filter_map(|address| address.as_str()?.parse().ok()).collect()
    }

    /// Returns `NODE` if no file gives the name.
    pub fn node_name(&self, root: &Root) -> String {
        let stated = self.flags.get("hostname-override").map(|word| word.text.clone());
        let name = stated.or_else(|| root.read("/etc/hostname")).unwrap_or_default().trim().to_lowercase();
        if wasmgate_core::names::is_dns_subdomain(&name) { name } else { "NODE".to_owned() }
    }
}
