//! What to do about one value of `resolvConf`, wherever it is written.

use node_resolvers::{DEFAULT_FILE, Nodes, SYSTEMD_FILE, is_stub_file, is_systemd_file};
use wasmgate_sdk::Request;

use crate::{Settings, code};

pub enum Advice<'a> {
    Keep,
    Warn {
        code: &'static str,
        message: &'static str,
    },
    /// Without a path, the value is to be unset.
    Change {
        code: &'static str,
        path: Option<&'a str>,
        reason: &'static str,
    },
}

/// The nodes whose kubelets read the value.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    EveryNode,
    /// One of the nodes, but not known which.
    OneNode,
    AnotherCluster,
}

pub struct Adviser<'a> {
    path: Option<&'a str>,
    nodes: Nodes,
    /// The nodes as their OS suggests, which is enough for a warning.
    hints: Nodes,
    readers: Readers,
    facts_apply: bool,
}

impl<'a> Adviser<'a> {
    pub fn new(request: Request, settings: &'a Settings, readers: Readers) -> Self {
        Self {
            path: settings.path.as_deref(),
            nodes: Nodes::read(request.cluster(), settings.trust_os_image),
            hints: Nodes::read(request.cluster(), true),
            readers,
            facts_apply: readers != Readers::AnotherCluster || settings.trust_os_image,
        }
    }

    pub fn advise(&self, current: Option<&str>) -> Advice<'_> {
        if self.facts_apply && self.nodes.are_all_windows() {
            return Advice::Keep;
        }
        let common = self.nodes.common_file().filter(|_| self.facts_apply);
        let known_good = self.path.or(common);
        let change = |code, path, reason| Advice::Change { code, path, reason };
        match current {
            None if self.path.is_some() => change(code::UNSET, self.path, "the policy has a path"),
            None if common.is_some() => {
                change(code::UNSET, common, "another file lists the nodes' real servers")
            }
            None if self.facts_apply && self.nodes.lack_a_common_remedy() => Advice::Warn {
                code: code::NODES_DISAGREE,
                message: "a kubelet hands out a loopback resolver, but no one resolv.conf is good on every node; set resolvConf on each node",
            },
            None => Advice::Keep,
            Some(_) if current == known_good => Advice::Keep,
            Some("") => Advice::Warn {
                code: code::EMPTY,
                message: "an empty resolvConf gives CoreDNS 127.0.0.1 as its resolver, which loops; unset it or name a file",
            },
            Some(path) if is_stub_file(path) => {
                let sibling = (!self.systemd_file_is_missing()).then_some(SYSTEMD_FILE);
                change(code::STUB, known_good.or(sibling), "the stub resolv.conf lists only 127.0.0.53")
            }
            Some(path) if is_systemd_file(path) && self.systemd_file_is_missing() => {
                change(code::MISSING, known_good, "a node that lacks systemd's resolv.conf starts no pods")
            }
            Some(path)
                if is_systemd_file(path)
                    && self.readers == Readers::EveryNode
                    && self.nodes.some_may_lack_systemd_file() =>
            {
                Advice::Warn {
                    code: code::NODES_DISAGREE,
                    message: "only some nodes' agents find real servers in this file; mend the other nodes, or unset it",
                }
            }
            Some(DEFAULT_FILE)
                if common.is_some()
                    && self.readers == Readers::EveryNode
                    && self.nodes.an_agent_saw_a_loop() =>
            {
                change(code::LOOPBACK, known_good, "/etc/resolv.conf makes CoreDNS loop")
            }
            Some(DEFAULT_FILE)
                if self.path.is_some() || self.facts_apply && self.nodes.some_need_another_file() =>
            {
                Advice::Warn {
                    code: code::LOOPBACK,
                    message: "on some nodes this file names a loopback resolver, so CoreDNS may loop; unset it or name the file with the real servers",
                }
            }
            Some(DEFAULT_FILE) if self.facts_apply && self.hints.some_need_another_file() => Advice::Warn {
                code: code::OS_HINT,
                message: "on some nodes' OS this file usually names a loopback resolver, so CoreDNS may loop; unset it, or enable the node agent to find out",
            },
            Some(path)
                if is_systemd_file(path)
                    && self.readers == Readers::EveryNode
                    && self.hints.some_lack_systemd_file() =>
            {
                Advice::Warn {
                    code: code::OS_HINT,
                    message: "some nodes' OS usually lacks this file, and such a node starts no pods; unset it, or enable the node agent to find out",
                }
            }
            Some(_) => Advice::Keep,
        }
    }

    fn systemd_file_is_missing(&self) -> bool {
        match self.readers {
            Readers::EveryNode => self.nodes.some_lack_systemd_file(),
            Readers::OneNode => self.nodes.all_lack_systemd_file(),
            Readers::AnotherCluster => false,
        }
    }
}
