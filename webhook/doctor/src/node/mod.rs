//! The checks of a node. They read the host's own files and need no cluster.

mod cni;
mod facts;
mod kubelet;
mod placeholders;
mod rancher;
mod resolvers;
mod root;
mod settings;
mod unit;

use std::path::Path;

use serde::Serialize;
use wasmgate_cluster::Target;

use crate::commands::Commands;
use crate::{Builtins, Diagnosis, Error, Report};
pub use facts::annotations;
use kubelet::{Kubelet, Setting, Start};
use resolvers::{Candidate, DEFAULT_FILE, State};
use root::Root;

const RESTART: &str =
    "Then restart the kubelet, and delete this node's CoreDNS pods so that they are made anew.";

/// A node's resolv.conf files, and the settings that tell the built-ins about them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Host {
    candidates: Vec<Candidate>,
    kubelet: Setting,
    /// A good value for the kubelet, if there is one.
    resolv_conf: Option<String>,
    annotate: Option<String>,
    config: Option<String>,
}

/// `folder` is the root of the host's files. `target` appears only in the commands that are offered.
pub fn examine(folder: &Path, builtins: &Builtins, target: &Target) -> Result<Report, Error> {
    if !folder.is_dir() {
        return Err(Error::NotAFolder(folder.to_owned()));
    }
    let root = Root::new(folder);
    let kubelet = Kubelet::find(&root);
    let mut found = placeholders::check(&root, &kubelet, builtins);
    let setting = kubelet.resolv_conf(&root);
    let cluster_dns = kubelet.cluster_dns(&root);
    let is_cluster_dns = |address| cluster_dns.contains(&address);
    let candidates = resolvers::survey(&root, &setting.path, &is_cluster_dns);
    if !kubelet.is_installed() && candidates.iter().all(|it| it.state == State::Missing && it.link.is_none())
    {
        let why = "it holds no resolv.conf and no kubelet, so it does not look like a host's root";
        found.push(Diagnosis::not_checked(&folder.display().to_string(), why));
        return Ok(Report::new([found, root.unread()].concat(), None));
    }
    let is_in_run = |it: &Candidate| it.link.as_ref().is_some_and(|link| link.starts_with("/run/"));
    if candidates.iter().any(is_in_run) && root.list("/run", &[""]).is_empty() {
        let message =
            "/run is empty; if this host is not running, files that it makes at boot count as missing";
        found.push(Diagnosis::note("host-not-running", message));
    }
    let good = resolvers::best(&candidates, &setting.path).map(str::to_owned);
    let mut host = Host { candidates, kubelet: setting, resolv_conf: good, annotate: None, config: None };
    // An unreadable file may be the good one, and advice that misses it would do harm.
    if host.resolv_conf.is_some() || host.candidates.iter().all(|it| it.state != State::Unreadable) {
        let upstreams = resolvers::upstreams(&root, &host.candidates, &is_cluster_dns);
        let good = host.resolv_conf.as_deref();
        // A kubelet whose setting is unknown may use a good file that is not among the candidates.
        if good.is_some() || host.kubelet.is_certain {
            host.annotate = settings::annotate(&Commands(target.clone()), &kubelet.node_name(&root), good);
            host.config = settings::config(good, &upstreams);
        }
        found.extend(host.fault(&kubelet, &upstreams));
    }
    Ok(Report::new([found, root.unread()].concat(), Some(host)))
}

impl Host {
    fn fault(&self, kubelet: &Kubelet, upstreams: &[String]) -> Option<Diagnosis> {
        let Setting { path, file, is_flag, is_certain } = &self.kubelet;
        let used = self.candidates.iter().find(|it| it.path == *path);
        let (state, servers) =
            used.map_or((State::Loopback, String::new()), |it| (it.state, it.nameservers.join(" ")));
        let harm = match state {
            State::Good if !is_certain && kubelet.is_installed() && kubelet.start != Start::Rancher => {
                return Some(Diagnosis::not_checked(
                    "the kubelet's resolvConf",
                    "its own setting is unknown",
                ));
            }
            State::Good | State::Unreadable => return None,
            _ if path.is_empty() => "so it hands out 127.0.0.1, and CoreDNS loops".to_owned(),
            State::Missing => "which does not exist, so no pod starts".to_owned(),
            State::Empty => "which names no server, so CoreDNS does not start".to_owned(),
            State::Loopback => format!("which names only loopback servers ({servers}), so CoreDNS loops"),
            State::ClusterDns => format!(
                "which names the cluster's own DNS ({servers}), so CoreDNS loops if it forwards to that file"
            ),
            State::Mixed => format!("which names a loopback server ({servers}), so CoreDNS may loop"),
        };
        let shown = if path.is_empty() { "empty" } else { path };
        let default = if file.is_none() { " by default" } else { "" };
        let message = format!("the kubelet's resolvConf is {shown}{default}, {harm}");
        if !is_certain {
            let cause =
                if kubelet.is_installed() { "its own setting is unknown" } else { "no kubelet was found" };
            let why = format!("{cause}; it may be {shown}, {harm}");
            return Some(Diagnosis::not_checked("the kubelet's resolvConf", why));
        }
        let place = file.as_deref().or(kubelet.config_file());
        let cause = if self.resolv_conf.is_some() { "kubelet-resolv-conf" } else { "no-good-resolv-conf" };
        let diagnosis = Diagnosis { file: place.map(str::to_owned), ..Diagnosis::fault(cause, message) };
        let set = |value: &str| match place {
            Some(file) if *is_flag && kubelet.start == Start::Rancher => {
                format!("Set resolv-conf to {value} in {file}.")
            }
            Some(file) if *is_flag => {
                format!("Set --resolv-conf={value} in {file}; that flag beats the config file.")
            }
            Some(file) => format!("Set `resolvConf: {value}` in {file}."),
            None => format!("Give the kubelet `resolvConf: {value}`, or --resolv-conf={value}."),
        };
        if let Some(good) = &self.resolv_conf {
            return Some(diagnosis.advise(set(good)).advise(RESTART));
        }
        let servers =
            if upstreams.is_empty() { "your network's DNS servers".into() } else { upstreams.join(" and ") };
        let first_way =
            format!("No file on this node will do. Set coredns-loop's `upstreams` to {servers}, as below.");
        let other_way = match state {
            State::Missing => "The kubelet still needs a file. Write one with a `nameserver` line for each.",
            _ => {
                "Or write a file with a `nameserver` line for each, which also helps pods on the host network."
            }
        };
        Some(diagnosis.advise(first_way).advise(format!("{other_way} {}", set("THAT_FILE"))))
    }

    pub(crate) fn survey(&self) -> Vec<String> {
        let width = self.candidates.iter().map(|it| it.path.len()).max().unwrap_or_default();
        let row = |it: &Candidate| {
            let mark = if it.path == self.kubelet.path && self.kubelet.is_certain {
                "  <- the kubelet's"
            } else {
                ""
            };
            format!("  {:width$}  {it}{mark}", it.path)
        };
        ["resolv.conf candidates:".to_owned()].into_iter().chain(self.candidates.iter().map(row)).collect()
    }

    pub(crate) fn advice(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(command) = &self.annotate {
            lines.extend(["To tell the built-ins about this node:".to_owned(), format!("  {command}")]);
        }
        if let Some(config) = &self.config {
            let lead = match self.resolv_conf.as_deref() {
                Some(_) => "Or, if every node is like this one, use this config file:",
                None => "They also need this config file, or these settings in yours:",
            };
            lines.push(lead.to_owned());
            lines.extend(config.lines().map(|line| format!("  {line}")));
        } else if self.resolv_conf.as_deref() == Some(DEFAULT_FILE) {
            lines.push("They need no settings.".to_owned());
        }
        lines
    }
}

/// The number of the first line that contains `part` and is not a comment.
fn line_of(text: &str, part: &str) -> Option<usize> {
    let index = text.lines().position(|line| line.contains(part) && !line.trim_start().starts_with('#'))?;
    Some(index + 1)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
