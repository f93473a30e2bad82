//! The kubelet's settings: a flag beats a drop-in, and a drop-in the config file.

use serde::Serialize;
use serde_json::Value;

use super::resolvers::DEFAULT_FILE;
use super::root::Root;
use super::unit::{self, Word};

/// The config files of kubeadm, Kubernetes The Hard Way, Kubespray, EKS, GKE and OpenShift, for when no flag names one.
const USUAL_FILES: [&str; 7] = [
    "/var/lib/kubelet/config.yaml",
    "/var/lib/kubelet/kubelet-config.yaml",
    "/etc/kubernetes/kubelet-config.yaml",
    "/etc/kubernetes/kubelet/config.json",
    "/etc/kubernetes/kubelet/kubelet-config.json",
    "/home/kubernetes/kubelet-config.yaml",
    "/etc/kubernetes/kubelet.conf",
];
const USUAL_DROP_INS: [&str; 4] = [
    "/etc/kubernetes/kubelet.conf.d",
    "/etc/kubernetes/kubelet/config.json.d",
    "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d",
    "/var/lib/rancher/rke2/agent/etc/kubelet.conf.d",
];
/// k3s and RKE2 choose a resolv.conf themselves each time they start.
const SELF_PROBING: [&str; 2] = ["/var/lib/rancher/k3s", "/var/lib/rancher/rke2"];

pub struct Kubelet {
    /// Each name without its dashes, and its value.
    pub flags: Vec<(String, Word)>,
    /// The config file, then the drop-ins.
    pub files: Vec<String>,
    /// Other usual config files, where nothing says which one is in use.
    pub rivals: Vec<String>,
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
        let line = unit::command_line(root);
        let mut kubelet = Self { flags: flags(&line.words), files: Vec::new(), rivals: Vec::new() };
        let named = |flag| kubelet.flag(flag).map(|word| word.text.as_str());
        // kubeadm's kubelet.conf is a kubeconfig, and OpenShift's a configuration.
        let is_config = |path: &&str| {
            root.read(path).map_or(root.is_unread(path), |text| {
                !path.ends_with(".conf") || text.contains("KubeletConfiguration")
            })
        };
        let is_guessed = !line.is_complete && named("config").is_none();
        let mut usual = USUAL_FILES.into_iter().filter(|_| is_guessed).filter(is_config);
        let folders = match named("config-dir") {
            Some(folder) => vec![folder],
            None => USUAL_DROP_INS.into_iter().filter(|_| !line.is_complete).collect(),
        };
        let drop_ins = folders.into_iter().flat_map(|folder| root.list(folder, &[".conf"]));
        kubelet.files =
            named("config").or_else(|| usual.next()).map(str::to_owned).into_iter().chain(drop_ins).collect();
        kubelet.rivals = usual.map(str::to_owned).collect();
        kubelet
    }

    pub fn is_installed(&self) -> bool {
        !self.flags.is_empty() || !self.files.is_empty()
    }

    pub fn config_file(&self) -> Option<&str> {
        self.files.first().map(String::as_str)
    }

    pub fn resolv_conf(&self, root: &Root) -> Setting {
        if let Some(Word { text, file }) = self.flag("resolv-conf") {
            return Setting { path: text.clone(), file: Some(file.clone()), is_flag: true, is_certain: true };
        }
        let chooses_itself =
            !self.is_installed() && SELF_PROBING.iter().any(|it| !root.list(it, &[""]).is_empty());
        let (mut path, mut set_in, mut is_certain) = (DEFAULT_FILE.to_owned(), None, !chooses_itself);
        for file in &self.files {
            match parse(root, file)["resolvConf"].as_str() {
                Some(stated) => (path, set_in, is_certain) = (stated.to_owned(), Some(file.clone()), true),
                // Before `kubeadm join` the file is missing, and kubeadm has yet to choose.
                None => is_certain &= root.read(file).is_some() && !root.is_unread(file),
            }
        }
        Setting { path, file: set_in, is_flag: false, is_certain }
    }

    /// Returns `NODE` if no file gives the name.
    pub fn node_name(&self, root: &Root) -> String {
        let stated = self.flag("hostname-override").map(|word| word.text.clone());
        let name = stated.or_else(|| root.read("/etc/hostname")).unwrap_or_default().trim().to_lowercase();
        if wasmgate_core::names::is_dns_subdomain(&name) { name } else { "NODE".to_owned() }
    }

    pub fn flag(&self, name: &str) -> Option<&Word> {
        self.flags.iter().rfind(|(known, _)| known == name).map(|(_, value)| value)
    }
}

fn flags(words: &[Word]) -> Vec<(String, Word)> {
    let flag = |(index, word): (usize, &Word)| {
        let flag = word.text.strip_prefix("--")?;
        let next = words.get(index + 1).map(|next| next.text.as_str()).filter(|next| !next.starts_with("--"));
        let (name, value) = flag.split_once('=').unwrap_or((flag, next.unwrap_or_default()));
        Some((name.replace('_', "-"), Word { text: value.to_owned(), file: word.file.clone() }))
    };
    words.iter().enumerate().filter_map(flag).collect()
}

/// Returns null if the file is missing or cannot be read.
fn parse(root: &Root, file: &str) -> Value {
    let documents = wasmgate_manifest::read_values(&root.read(file).unwrap_or_default());
    let documents = documents.inspect_err(|error| root.give_up(file, format!("not valid YAML: {error}")));
    documents.unwrap_or_default().into_iter().next().unwrap_or_default()
}
