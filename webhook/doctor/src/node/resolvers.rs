//! The files that a kubelet could hand to pods, and the servers in them.

use std::fmt;
use std::net::IpAddr;

use itertools::Itertools;
pub use node_resolvers::DEFAULT_FILE;
use serde::Serialize;

use super::root::Root;

/// In order of preference. Those after the third are shown only if they exist.
const CANDIDATES: [&str; 7] = [
    DEFAULT_FILE,
    "/run/systemd/resolve/resolv.conf",
    "/run/NetworkManager/no-stub-resolv.conf",
    "/run/NetworkManager/resolv.conf",
    "/run/resolvconf/resolv.conf",
    "/run/dnsmasq/resolv.conf",
    "/run/systemd/resolve/stub-resolv.conf",
];
/// The kubelet passes at most this many to a pod.
const MOST_SERVERS: usize = 3;

#[derive(Serialize)]
pub struct Candidate {
    pub path: String,
    /// Where it leads, if it is a link.
    pub link: Option<String>,
    pub state: State,
    pub nameservers: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Good,
    Loopback,
    Mixed,
    /// It names the cluster's own DNS, and no loopback server.
    #[serde(rename = "cluster-dns")]
    ClusterDns,
    Empty,
    Missing,
    Unreadable,
}

pub type IsClusterDns<'a> = &'a dyn Fn(IpAddr) -> bool;

/// The usual candidates and the kubelet's own.
pub fn survey(root: &Root, in_use: &str, is_cluster_dns: IsClusterDns) -> Vec<Candidate> {
    let own = Some(in_use).filter(|path| !path.is_empty() && !CANDIDATES.contains(path));
    let all =
        CANDIDATES.into_iter().chain(own).map(|path| Candidate::read(root, path, is_cluster_dns)).enumerate();
    let is_shown =
        |(index, it): &(usize, Candidate)| *index < 3 || it.state != State::Missing || it.path == in_use;
    all.filter(is_shown).map(|(_, candidate)| candidate).collect()
}

pub fn best<'a>(candidates: &'a [Candidate], in_use: &str) -> Option<&'a str> {
    let good = candidates.iter().filter(|it| it.state == State::Good);
    good.min_by_key(|it| it.path != in_use).map(|it| it.path.as_str())
}

/// The real servers that this host uses, whether listed beside a loopback resolver or configured in one.
pub fn upstreams(root: &Root, candidates: &[Candidate], is_cluster_dns: IsClusterDns) -> Vec<String> {
    let mut words: Vec<_> = candidates.iter().flat_map(|it| it.nameservers.clone()).collect();
    let resolved = ("/etc/systemd/resolved.conf", "/etc/systemd/resolved.conf.d", "DNS=");
    for (file, folder, key) in [resolved, ("/etc/dnsmasq.conf", "/etc/dnsmasq.d", "server=")] {
        for path in [file.to_owned()].into_iter().chain(root.list(folder, &[".conf"])) {
            let text = root.read(&path).unwrap_or_default();
            let values = text.lines().filter_map(|line| line.trim().strip_prefix(key));
            words.extend(values.flat_map(str::split_whitespace).map(str::to_owned));
        }
    }
    let is_real = |address: IpAddr| !is_own(address) && !address.is_multicast() && !is_cluster_dns(address);
    words.into_iter().filter(|word| word.parse().is_ok_and(is_real)).unique().take(MOST_SERVERS).collect()
}

impl Candidate {
    pub fn read(root: &Root, path: &str, is_cluster_dns: IsClusterDns) -> Self {
        let text = root.read(path);
        let servers: Vec<_> =
            text.iter().flat_map(|text| text.lines()).filter_map(nameserver).take(MOST_SERVERS).collect();
        let state = match servers.iter().filter(|(_, address)| is_own(*address)).count() {
            _ if root.is_unread(path) => State::Unreadable,
            _ if text.is_none() => State::Missing,
            _ if servers.is_empty() => State::Empty,
            0 if servers.iter().any(|(_, address)| is_cluster_dns(*address)) => State::ClusterDns,
            0 => State::Good,
            own if own == servers.len() => State::Loopback,
            _ => State::Mixed,
        };
        let nameservers = servers.iter().map(|(word, _)| (*word).to_owned()).collect();
        Self { path: path.to_owned(), link: root.link(path), state, nameservers }
    }
}

fn nameserver(line: &str) -> Option<(&str, IpAddr)> {
    let mut words = line.split_whitespace();
    let word = words.next().filter(|key| *key == "nameserver").and(words.next())?;
    Some((word, word.split('%').next()?.parse().ok()?))
}

/// Inside a pod, such an address is the pod itself.
fn is_own(address: IpAddr) -> bool {
    address.to_canonical().is_loopback() || address.is_unspecified()
}

impl fmt::Display for Candidate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self.state {
            State::Good => "good: ",
            State::Loopback => "only loopback: ",
            State::Mixed => "partly loopback: ",
            State::ClusterDns => "names the cluster's DNS: ",
            State::Empty => "no servers",
            State::Missing => "missing",
            State::Unreadable => "unreadable",
        })?;
        out.write_str(&self.nameservers.join(" "))?;
        self.link.iter().try_for_each(|link| write!(out, " (a link to {link})"))
    }
}
