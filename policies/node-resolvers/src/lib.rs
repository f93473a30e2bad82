//! Code that the two DNS policies share, mainly about which resolv.conf is usable on each node.

use std::net::IpAddr;

use wasmgate_sdk::{Node, Request};

/// The file that the kubelet reads unless it is told otherwise.
pub const DEFAULT_FILE: &str = "/etc/resolv.conf";
/// Where systemd-resolved lists the real servers.
pub const SYSTEMD_FILE: &str = "/run/systemd/resolve/resolv.conf";

const ANNOTATION: &str = "wasmgate.dev/resolv-conf";
/// The node agent publishes these three: the good file, its servers, and whether the kubelet hands out a loop.
pub const AGENT_FILE: &str = "wasmgate.dev/agent-resolv-conf";
pub const AGENT_UPSTREAMS: &str = "wasmgate.dev/agent-upstreams";
pub const AGENT_LOOPS: &str = "wasmgate.dev/agent-loops";
const LONGEST_PATH: usize = 4095;
/// CoreDNS does not start with more targets in one `forward`.
pub const MOST_UPSTREAMS: usize = 15;

/// The cluster's Linux nodes. Without facts the list is empty, and every method returns false or `None`.
pub struct Nodes {
    linux: Vec<LinuxNode>,
    has_windows: bool,
}

struct LinuxNode {
    resolver: Resolver,
    /// Whether `resolver` rests on the agent's word alone.
    is_from_agent: bool,
    report: Option<AgentReport>,
}

struct AgentReport {
    upstreams: Vec<IpAddr>,
    loops: bool,
}

/// What the node agents say about the real DNS servers.
pub enum Upstreams {
    /// No node has the agent.
    Unknown,
    /// Every node lists these. One node can therefore take a server away, but cannot add one.
    Agreed(Vec<IpAddr>),
    SomeNodesSilent,
    NoneInCommon,
}

enum Resolver {
    Unknown,
    /// This file lists real servers.
    GoodFile(String),
    /// The default file lists real servers although systemd-resolved runs.
    BothFilesGood,
    /// Every file names a resolver on loopback.
    NoGoodFile,
}

impl Nodes {
    pub fn read(cluster: Node, trust_os_image: bool) -> Self {
        let (windows, linux): (Vec<_>, Vec<_>) =
            cluster.get("nodes").children().partition(|node| is_windows(*node));
        let linux = linux.into_iter().map(|node| LinuxNode {
            resolver: Resolver::of(node, trust_os_image),
            is_from_agent: is_from_agent(node.get("annotations")),
            report: AgentReport::of(node),
        });
        Self { linux: linux.collect(), has_windows: !windows.is_empty() }
    }

    pub fn upstreams(&self) -> Upstreams {
        let reports: Vec<_> = self.reports().collect();
        let Some(first) = reports.first() else { return Upstreams::Unknown };
        if reports.len() < self.linux.len() {
            return Upstreams::SomeNodesSilent;
        }
        let is_common = |server: &&IpAddr| reports.iter().all(|report| report.upstreams.contains(server));
        let common: Vec<_> = first.upstreams.iter().filter(is_common).copied().collect();
        if common.is_empty() { Upstreams::NoneInCommon } else { Upstreams::Agreed(common) }
    }

    /// Whether an agent has seen its kubelet hand out a resolv.conf that leads back to CoreDNS.
    pub fn an_agent_saw_a_loop(&self) -> bool {
        self.reports().any(|report| report.loops)
    }

    pub fn some_are_stated_to_have_no_good_file(&self) -> bool {
        self.stated().any(|resolver| matches!(resolver, Resolver::NoGoodFile))
    }

    /// What the cluster's owner has said, by an annotation or by trusting the OS.
    fn stated(&self) -> impl Iterator<Item = &Resolver> {
        self.linux.iter().filter(|node| !node.is_from_agent).map(|node| &node.resolver)
    }

    pub fn all_hand_out_real_servers(&self) -> bool {
        let hands_out_real_servers = |node: &LinuxNode| {
            node.report.as_ref().map_or_else(|| node.resolver.has_good(DEFAULT_FILE), |report| !report.loops)
        };
        !self.linux.is_empty() && self.linux.iter().all(hands_out_real_servers)
    }

    /// Whether a kubelet is known to hand out a loop, while no one file is known to be good on every node.
    pub fn lack_a_common_remedy(&self) -> bool {
        self.an_agent_saw_a_loop() && self.some_need_another_file() && self.common_file().is_none()
    }

    fn resolvers(&self) -> impl Iterator<Item = &Resolver> {
        self.linux.iter().map(|node| &node.resolver)
    }

    fn reports(&self) -> impl Iterator<Item = &AgentReport> {
        self.linux.iter().filter_map(|node| node.report.as_ref())
    }

    pub fn are_all_windows(&self) -> bool {
        self.has_windows && self.linux.is_empty()
    }

    pub fn some_need_another_file(&self) -> bool {
        self.resolvers().any(|node| matches!(node, Resolver::GoodFile(path) if path != DEFAULT_FILE))
    }

    /// Agents count only if all agree, so that one node cannot change every kubelet's setting.
    pub fn some_lack_systemd_file(&self) -> bool {
        self.stated().any(Resolver::lacks_systemd_file) || self.all_lack_systemd_file()
    }

    pub fn some_may_lack_systemd_file(&self) -> bool {
        self.resolvers().any(Resolver::lacks_systemd_file)
    }

    pub fn all_lack_systemd_file(&self) -> bool {
        self.all(Resolver::lacks_systemd_file)
    }

    /// The file that some node needs in place of the default, if it is good on every node.
    pub fn common_file(&self) -> Option<&str> {
        let needed = self.resolvers().find_map(|node| match node {
            Resolver::GoodFile(path) if path != DEFAULT_FILE => Some(path.as_str()),
            _ => None,
        });
        needed.filter(|path| self.all(|node| node.has_good(path)))
    }

    fn all(&self, test: impl Fn(&Resolver) -> bool) -> bool {
        !self.linux.is_empty() && self.resolvers().all(test)
    }
}

impl AgentReport {
    fn of(node: Node) -> Option<Self> {
        let annotations = node.get("annotations");
        let upstreams = annotations.get(AGENT_UPSTREAMS).string()?;
        let upstreams = upstreams.split(',').filter_map(|server| server.parse().ok()).take(MOST_UPSTREAMS);
        Some(Self { upstreams: upstreams.collect(), loops: annotations.get(AGENT_LOOPS).is("true") })
    }
}

impl Resolver {
    fn of(node: Node, trust_os_image: bool) -> Self {
        let annotations = node.get("annotations");
        // The agent names both files where both are good.
        match annotations.get(ANNOTATION).string().or_else(|| annotations.get(AGENT_FILE).string()) {
            Some(paths) if paths.split(' ').eq([DEFAULT_FILE, SYSTEMD_FILE]) => Self::BothFilesGood,
            Some(word) if word == "none" => Self::NoGoodFile,
            Some(path) if check_path(&path).is_ok() => Self::GoodFile(path),
            None if trust_os_image => Self::usual_on(&node.get("osImage").string().unwrap_or_default()),
            // A mistyped annotation still says that the node is not as its OS suggests.
            _ => Self::Unknown,
        }
    }

    fn usual_on(os_image: &str) -> Self {
        const ENTERPRISE_LINUX: [&str; 5] =
            ["Red Hat Enterprise Linux", "CentOS", "Rocky Linux", "AlmaLinux", "Oracle Linux"];
        let is = |name: &str| os_image.starts_with(name);
        let release: Option<u32> =
            os_image.split([' ', '.']).find_map(|word| word.parse().ok()).filter(|_| !is("Ubuntu Core"));
        match release {
            Some(..=16) if is("Ubuntu") => Self::NoGoodFile,
            Some(18..) if is("Ubuntu") => Self::GoodFile(SYSTEMD_FILE.into()),
            Some(33..) if is("Fedora") => Self::GoodFile(SYSTEMD_FILE.into()),
            Some(2023) if is("Amazon Linux") => Self::BothFilesGood,
            Some(2) if is("Amazon Linux") => Self::GoodFile(DEFAULT_FILE.into()),
            _ if is("Flatcar") => Self::GoodFile(SYSTEMD_FILE.into()),
            _ if ENTERPRISE_LINUX.into_iter().any(is) => Self::GoodFile(DEFAULT_FILE.into()),
            _ => Self::Unknown,
        }
    }

    fn has_good(&self, path: &str) -> bool {
        match self {
            Self::GoodFile(good) => good == path,
            Self::BothFilesGood => path == DEFAULT_FILE || path == SYSTEMD_FILE,
            Self::Unknown | Self::NoGoodFile => false,
        }
    }

    fn lacks_systemd_file(&self) -> bool {
        match self {
            Self::GoodFile(path) => !is_systemd_file(path),
            Self::NoGoodFile => true,
            Self::Unknown | Self::BothFilesGood => false,
        }
    }
}

fn is_from_agent(annotations: Node) -> bool {
    annotations.get(AGENT_FILE).exists() && !annotations.get(ANNOTATION).exists()
}

fn is_windows(node: Node) -> bool {
    node.get("operatingSystem").is("windows")
        || node.get("osImage").string().is_some_and(|image| image.starts_with("Windows"))
}

pub fn is_systemd_file(path: &str) -> bool {
    path.strip_prefix("/var").unwrap_or(path) == SYSTEMD_FILE
}

/// Whether this is one of systemd-resolved's files that list only 127.0.0.53.
pub fn is_stub_file(path: &str) -> bool {
    path.strip_prefix("/var").unwrap_or(path) == "/run/systemd/resolve/stub-resolv.conf"
        || path.strip_prefix("/usr").unwrap_or(path) == "/lib/systemd/resolv.conf"
}

/// Checks a path that is offered as a good resolv.conf.
pub fn check_path(path: &str) -> Result<(), &'static str> {
    // kubeadm writes flags into a file that systemd splits into words and expands.
    let is_safe = |letter: char| letter.is_ascii_alphanumeric() || "/._-+@:=,~".contains(letter);
    if !path.starts_with('/') || path.ends_with('/') || path.len() > LONGEST_PATH {
        Err("is not the absolute path of a file")
    } else if !path.chars().all(is_safe) {
        Err("may hold only ASCII letters, digits and /._-+@:=,~")
    } else if is_stub_file(path) {
        Err("lists only 127.0.0.53; use /run/systemd/resolve/resolv.conf")
    } else {
        Ok(())
    }
}

/// Whether the object is in `namespace`, or is a manifest without a namespace that may be applied there.
pub fn may_be_in(request: Request, namespace: &str) -> bool {
    let named = |node: Node| node.string().filter(|name| !name.is_empty());
    named(request.object().at("metadata.namespace"))
        .or_else(|| named(request.get("namespace")).filter(|name| name != "default"))
        .is_none_or(|name| name == namespace)
}

/// Whether the API server would refuse an edit of this key, because the stored ConfigMap is immutable. Text that
/// differs from the stored text is still repaired, so that the original manifest can be applied again.
pub fn is_frozen(request: Request, key: &str, text: &str) -> bool {
    let stored = request.old_object();
    stored.get("immutable").is_true() && stored.get("data").get(key).is(text)
}
