//! What the node agent publishes about its node's resolvers.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

use itertools::Itertools;
use node_resolvers::{AGENT_FILE, AGENT_LOOPS, AGENT_UPSTREAMS, DEFAULT_FILE, SYSTEMD_FILE};

use super::resolvers::{self, Candidate, IsClusterDns, State};
use super::root::Root;

/// The Node's annotations. `host` is the folder that holds the host's files, and `handed_out` the resolv.conf
/// that the kubelet gave a pod with `dnsPolicy: Default`. The error says what could not be read.
pub fn annotations(
    host: &Path,
    handed_out: &Path,
    is_cluster_dns: IsClusterDns,
) -> Result<BTreeMap<&'static str, String>, String> {
    let (host, own) = (Root::new(host), Root::new(Path::new("/")));
    let path = std::path::absolute(handed_out).map_err(|error| error.to_string())?;
    let handed_out = Candidate::read(&own, &path.to_string_lossy(), is_cluster_dns);
    let candidates = resolvers::survey(&host, DEFAULT_FILE, is_cluster_dns);
    if let Some(unread) = [host.unread(), own.unread()].concat().first() {
        return Err(format!("{}: {}", unread.file.as_deref().unwrap_or_default(), unread.message()));
    }
    if handed_out.state == State::Missing || candidates.iter().all(|it| it.state == State::Missing) {
        return Err("found no resolv.conf; mount the host's under --root".to_owned());
    }
    // Where the kubelet's own file works, one with other servers would be no repair.
    let will_do = |it: &&Candidate| {
        it.state == State::Good
            && (handed_out.state != State::Good || it.nameservers == handed_out.nameservers)
    };
    let good = candidates.iter().find(will_do);
    let is_good = |path| candidates.iter().any(|it| it.path == path && it.state == State::Good);
    let file = match good.map(|it| it.path.as_str()) {
        Some(DEFAULT_FILE) if is_good(SYSTEMD_FILE) => format!("{DEFAULT_FILE} {SYSTEMD_FILE}"),
        Some(path) => path.to_owned(),
        // The kubelet may use a good file that is not mounted, and `none` would deny that.
        None if handed_out.state == State::Good => "unknown".to_owned(),
        None => "none".to_owned(),
    };
    let upstreams = match (handed_out.state, good) {
        (State::Good, _) => handed_out.nameservers.clone(),
        (_, Some(good)) => good.nameservers.clone(),
        _ => resolvers::upstreams(&host, &candidates, is_cluster_dns),
    };
    // A link-local IPv6 server needs its interface, which a pod does not have.
    let upstreams = upstreams.iter().filter(|server| server.parse::<IpAddr>().is_ok()).join(",");
    let loops = handed_out.state != State::Good;
    Ok([(AGENT_FILE, file), (AGENT_UPSTREAMS, upstreams), (AGENT_LOOPS, loops.to_string())].into())
}
