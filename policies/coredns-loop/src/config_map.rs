//! Checks the Corefile in a ConfigMap or a node file, and repairs or reports each cycle.

use std::collections::BTreeMap;

use node_resolvers::{DEFAULT_FILE, Nodes, Upstreams, is_frozen, is_systemd_file, may_be_in};
use wasmgate_sdk::{Node, Request};

use crate::code;
use crate::corefile::{Block, Budget, File, Reader, Result, Token, Unreadable};
use crate::cycles::{self, Cut, Plan, Surroundings};
use crate::placeholders::{self, Flaw};
use crate::repair::{self, Splice};
use crate::servers::Servers;
use crate::settings::{Settings, Upstream, cluster_dns};

/// At most this many loops are reported for one object, and as many placeholders.
const MOST_FINDINGS: usize = 20;

/// The ConfigMaps of the cluster's own DNS server in the common distributions.
const CLUSTER_DNS_CONFIG_MAPS: [(&str, &str); 4] = [
    ("kube-system", "coredns"),
    ("kube-system", "coredns-custom"),
    ("kube-system", "rke2-coredns-rke2-coredns"),
    ("openshift-dns", "dns-default"),
];

/// `cidr-placeholders` honours the same annotation.
const PLACEHOLDER_OPT_OUT: &str = "wasmgate.dev/allow-cidr-placeholders";

struct Check<'a> {
    request: Request,
    settings: &'a Settings,
    files: &'a [File<'a>],
    is_node_file: bool,
}

pub fn evaluate(request: Request, settings: &Settings) {
    let object = request.object();
    let name = object.at("metadata.name").string().unwrap_or_default();
    let is_node_file = object.get("kind").is("NodeFile");
    let main_key = if is_node_file { &name } else { "Corefile" };
    let is_custom = |key: &str| key.ends_with(".server") || key.ends_with(".override");
    let data = object.get("data");
    let main = data.get(main_key).string().filter(|text| !is_node_file || is_corefile(&name, text));
    if main.is_none() && !(name.contains("coredns") && data.children().any(|entry| is_custom(&entry.key()))) {
        return;
    }

    let mut entries: Vec<_> =
        data.children().filter_map(|entry| Some((entry.key(), entry.string()?))).collect();
    // A glob imports files in the order of their names.
    entries.sort_unstable();
    let files: Vec<_> = entries.iter().map(|(key, text)| File::new(key, text)).collect();
    let main = files.iter().position(|file| file.name == main_key && !is_custom(file.name));
    let check = Check { request, settings, files: &files, is_node_file };
    match check.run(main, &Budget::new()) {
        Ok(()) => {}
        Err(Unreadable::TooLarge) => object
            .at("metadata.name")
            .with_code(code::TOO_LARGE)
            .warn("this Corefile is too large to check for loops"),
        Err(Unreadable::At(token, cause)) => check.warn(
            token,
            code::INVALID_SYNTAX,
            &format!("{cause}; fix the syntax, so that the Corefile can be checked for loops"),
        ),
    }
}

/// The policy is asked about every node file, so it has to recognise a Corefile.
fn is_corefile(name: &str, text: &str) -> bool {
    let is_forward = |line: &str| matches!(line.split_whitespace().next(), Some("forward" | "proxy"));
    name.to_ascii_lowercase().contains("corefile") || text.lines().any(is_forward)
}

/// The upstreams that this CoreDNS does not itself listen on, as the targets of a `forward`.
fn targets(upstreams: Vec<&Upstream>, servers: &Servers) -> Option<String> {
    let outside =
        upstreams.into_iter().filter(|upstream| servers.socket_for(&upstream.endpoint, None).is_none());
    let outside: Vec<_> = outside.map(|upstream| upstream.text.as_str()).collect();
    (!outside.is_empty()).then(|| outside.join(" "))
}

impl<'a> Check<'a> {
    fn run(&self, main: Option<usize>, budget: &'a Budget) -> Result<'a, ()> {
        let reader = Reader::new(self.files, budget);
        let blocks = match main {
            Some(file) => reader.corefile(file)?,
            None => reader.custom()?,
        };
        let servers = Servers::new(&blocks, budget)?;
        let nodes = Nodes::read(self.request.cluster(), self.settings.trust_os_image);
        let serves_cluster = servers.kubernetes_port.is_some();
        let is_cluster_dns = if self.is_node_file { serves_cluster } else { self.is_cluster_dns() };
        // Any other pod gets the cluster DNS in its resolv.conf, not the node's servers.
        let reads_node_file = self.is_node_file
            || (is_cluster_dns || serves_cluster) && !(is_cluster_dns && self.settings.cure_pod);
        let resolv_conf_loops = reads_node_file
            && (self.settings.node_resolv_conf_loops.unwrap_or_else(|| nodes.an_agent_saw_a_loop())
                || nodes.some_are_stated_to_have_no_good_file());
        let is_node_file_good = is_cluster_dns && !resolv_conf_loops && nodes.all_hand_out_real_servers();
        // The nodes' servers say nothing about what another CoreDNS should use.
        let published = if is_cluster_dns { nodes.upstreams() } else { Upstreams::Unknown };
        let name = self.request.object().at("metadata.name");
        let replacement = targets(self.settings.usable_upstreams(self.request.cluster(), name), &servers)
            .or_else(|| is_node_file_good.then(|| DEFAULT_FILE.to_owned()))
            .or_else(|| self.agreed_targets(&published, &servers));
        let surroundings = Surroundings {
            own_service: cluster_dns(self.request.cluster()).filter(|_| is_cluster_dns),
            resolv_conf_loops,
            has_replacement: replacement.is_some(),
        };
        let plan = cycles::plan(&servers, surroundings, budget)?;
        self.repair(&servers, &plan, &replacement.unwrap_or_default());
        for (&forward, &cut) in plan.faults.iter().take(MOST_FINDINGS) {
            self.report(&servers.forwards[forward].targets[cut.target], cut, &published);
        }
        self.warn_of_node_path(&servers);
        self.report_placeholders(&blocks, is_cluster_dns);
        Ok(())
    }

    fn is_cluster_dns(&self) -> bool {
        let metadata = self.request.object().get("metadata");
        let label = |key| metadata.get("labels").get(key);
        let is_named =
            |(namespace, name)| metadata.get("name").is(name) && may_be_in(self.request, namespace);
        CLUSTER_DNS_CONFIG_MAPS.into_iter().any(is_named)
            || label("k8s-app").is("kube-dns")
            || label("k8s-app").is("coredns")
                && label("kubernetes.io/cluster-service").is("true")
                && may_be_in(self.request, "kube-system")
    }

    /// What the nodes publish must meet the same conditions as a setting.
    fn agreed_targets(&self, published: &Upstreams, servers: &Servers) -> Option<String> {
        let Upstreams::Agreed(addresses) = published else { return None };
        let upstreams: Vec<_> = (addresses.iter())
            .filter_map(|address| Upstream::try_from(address.to_string()).ok())
            .filter(|upstream| !upstream.is(cluster_dns(self.request.cluster())))
            .collect();
        targets(upstreams.iter().collect(), servers)
    }

    fn repair(&self, servers: &Servers, plan: &Plan, replacement: &str) {
        let mut repairs: BTreeMap<usize, (&Token, Option<&str>, Vec<Splice>)> = BTreeMap::new();
        for (&forward, removals) in &plan.removals {
            let targets = servers.forwards[forward].targets;
            let Some(culprit) = removals.first().map(|target| &targets[*target]) else { continue };
            let source = self.files[culprit.file].text;
            let keeps_a_target = removals.len() < targets.len();
            let splices = if keeps_a_target {
                repair::drop_targets(source, targets, |target| removals.contains(&target))
            } else {
                repair::replace_targets(source, targets, replacement).into_iter().collect()
            };
            let new_targets = (!keeps_a_target).then_some(replacement);
            repairs.entry(culprit.file).or_insert((culprit, new_targets, Vec::new())).2.extend(splices);
        }
        for (culprit, new_targets, splices) in repairs.into_values() {
            self.write(culprit, new_targets, splices);
        }
    }

    fn write(&self, culprit: &Token, new_targets: Option<&str>, splices: Vec<Splice>) {
        let file = &self.files[culprit.file];
        if is_frozen(self.request, file.name, file.text) {
            return self.warn(culprit, code::FORWARDING_LOOP, "this sends queries back to CoreDNS; the ConfigMap is immutable, so delete it and create it again");
        }
        let mut reason: String = match &*culprit.text {
            DEFAULT_FILE => {
                "the nodes' /etc/resolv.conf names a loopback resolver, which in the pod is CoreDNS itself"
                    .into()
            }
            target => {
                format!("forwarding to {} sent queries back to CoreDNS in a loop", target.escape_debug())
            }
        };
        reason.extend(new_targets.into_iter().flat_map(|targets| ["; the new target is ", targets]));
        self.node(culprit).set(repair::apply(file.text, splices));
        self.node(culprit).with_code(code::FORWARDING_LOOP).explain(&reason);
    }

    fn report(&self, culprit: &Token, cut: Cut, published: &Upstreams) {
        let remedy = match published {
            _ if !cut.is_general => "name the zone's own DNS servers",
            Upstreams::SomeNodesSilent => {
                "some nodes' agents have not reported their servers, so wait for them or set this policy's upstreams"
            }
            Upstreams::NoneInCommon => {
                "the nodes have no DNS server in common, so set this policy's upstreams"
            }
            _ => "name a resolver outside the pod, or set this policy's upstreams",
        };
        if cut.is_certain {
            let message = format!("CoreDNS would forward to itself in a loop; {remedy}");
            self.node(culprit).with_code(code::FORWARDING_LOOP).deny_part(culprit.span.clone(), &message);
        } else {
            self.warn(
                culprit,
                code::POSSIBLE_LOOP,
                &format!("on some nodes this names a loopback resolver, so CoreDNS may loop; {remedy}"),
            );
        }
    }

    /// People often try systemd's resolv.conf in the Corefile, but the pod cannot see that file.
    fn warn_of_node_path(&self, servers: &Servers) {
        let mut targets = servers.forwards.iter().flat_map(|forward| forward.targets);
        if let Some(target) = targets.find(|target| !self.is_node_file && is_systemd_file(&target.text)) {
            self.warn(target, code::FILE_NOT_IN_POD, "this file is on the node, and CoreDNS does not start unless its pod mounts it; name it in the kubelet's resolvConf instead");
        }
    }

    /// Only the cluster's own Corefile is refused. Another may be a template that an init container renders.
    fn report_placeholders(&self, blocks: &[Block], is_cluster_dns: bool) {
        let is_excused = self.request.object().at("metadata.annotations").get(PLACEHOLDER_OPT_OUT).is("true");
        for (token, flaw) in
            placeholders::find(blocks).into_iter().filter(|_| !is_excused).take(MOST_FINDINGS)
        {
            let (code, message) = match flaw {
                Flaw::Token => {
                    (code::PLACEHOLDER, "CoreDNS does not expand this placeholder; write the real value")
                }
                Flaw::BareWord => (code::PLACEHOLDER, "this seems to be a placeholder; write the real value"),
                Flaw::Hole => {
                    (code::NO_UPSTREAM, "this upstream has a part missing; write the whole address")
                }
                Flaw::NoUpstream => (
                    code::NO_UPSTREAM,
                    "CoreDNS does not start unless this has a zone and an upstream; add the missing one",
                ),
            };
            if is_cluster_dns && flaw != Flaw::BareWord {
                self.node(token).with_code(code).deny_part(token.span.clone(), message);
            } else {
                self.warn(token, code, message);
            }
        }
    }

    fn warn(&self, token: &Token, code: &str, message: &str) {
        self.node(token).with_code(code).warn_part(token.span.clone(), message);
    }

    fn node(&self, token: &Token) -> Node {
        self.request.object().get("data").get(self.files[token.file].name)
    }
}
