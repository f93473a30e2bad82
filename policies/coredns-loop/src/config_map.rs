//! Checks the Corefile in a ConfigMap or a node file, and repairs or reports each cycle.

use std::collections::BTreeMap;

use node_resolvers::{DEFAULT_FILE, Nodes, is_frozen, is_systemd_file, may_be_in};
use wasmgate_sdk::{Node, Request};

use crate::code;
use crate::corefile::{Budget, File, Reader, Result, Token, Unreadable};
use crate::cycles::{self, Cut, Plan, Surroundings};
use crate::repair::{self, Splice};
use crate::servers::Servers;
use crate::settings::{Settings, cluster_dns};

/// At most this many loops are reported for one object.
const MOST_FINDINGS: usize = 20;

/// The ConfigMaps of the cluster's own DNS server in the common distributions.
const CLUSTER_DNS_CONFIG_MAPS: [(&str, &str); 4] = [
    ("kube-system", "coredns"),
    ("kube-system", "coredns-custom"),
    ("kube-system", "rke2-coredns-rke2-coredns"),
    ("openshift-dns", "dns-default"),
];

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
        let resolv_conf_loops =
            reads_node_file && (self.settings.node_resolv_conf_loops || nodes.some_have_no_good_file());
        let is_node_file_good = is_cluster_dns && !resolv_conf_loops && nodes.all_have_good(DEFAULT_FILE);
        let replacement =
            self.upstreams(&servers).or_else(|| is_node_file_good.then(|| DEFAULT_FILE.to_owned()));
        let surroundings = Surroundings {
            own_service: cluster_dns(self.request.cluster()).filter(|_| is_cluster_dns),
            resolv_conf_loops,
            has_replacement: replacement.is_some(),
        };
        let plan = cycles::plan(&servers, surroundings, budget)?;
        self.repair(&servers, &plan, &replacement.unwrap_or_default());
        for (&forward, &cut) in plan.faults.iter().take(MOST_FINDINGS) {
            self.report(&servers.forwards[forward].targets[cut.target], cut);
        }
        self.warn_of_node_path(&servers);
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

    /// The configured upstreams that this CoreDNS does not itself listen on.
    fn upstreams(&self, servers: &Servers) -> Option<String> {
        let name = self.request.object().at("metadata.name");
        let outside: Vec<_> = (self.settings.usable_upstreams(self.request.cluster(), name).into_iter())
            .filter(|upstream| servers.socket_for(&upstream.endpoint, None).is_none())
            .map(|upstream| upstream.text.as_str())
            .collect();
        (!outside.is_empty()).then(|| outside.join(" "))
    }

    fn repair(&self, servers: &Servers, plan: &Plan, replacement: &str) {
        let mut repairs: BTreeMap<usize, (&Token, Vec<Splice>)> = BTreeMap::new();
        for (&forward, removals) in &plan.removals {
            let targets = servers.forwards[forward].targets;
            let Some(culprit) = removals.first().map(|target| &targets[*target]) else { continue };
            let source = self.files[culprit.file].text;
            let splices = if removals.len() < targets.len() {
                repair::drop_targets(source, targets, |target| removals.contains(&target))
            } else {
                repair::replace_targets(source, targets, replacement).into_iter().collect()
            };
            repairs.entry(culprit.file).or_insert((culprit, Vec::new())).1.extend(splices);
        }
        for (culprit, splices) in repairs.into_values() {
            self.write(culprit, splices);
        }
    }

    fn write(&self, culprit: &Token, splices: Vec<Splice>) {
        let file = &self.files[culprit.file];
        if is_frozen(self.request, file.name, file.text) {
            return self.warn(culprit, code::FORWARDING_LOOP, "this sends queries back to CoreDNS; the ConfigMap is immutable, so delete it and create it again");
        }
        let reason = match &*culprit.text {
            DEFAULT_FILE => {
                "the nodes' /etc/resolv.conf names a loopback resolver, which in the pod is CoreDNS itself"
                    .into()
            }
            target => {
                format!("forwarding to {} sent queries back to CoreDNS in a loop", target.escape_debug())
            }
        };
        self.node(culprit).set(repair::apply(file.text, splices));
        self.node(culprit).with_code(code::FORWARDING_LOOP).explain(&reason);
    }

    fn report(&self, culprit: &Token, cut: Cut) {
        let remedy = match cut.is_general {
            true => "name a resolver outside the pod, or set this policy's upstreams",
            false => "name the zone's own DNS servers",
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

    fn warn(&self, token: &Token, code: &str, message: &str) {
        self.node(token).with_code(code).warn_part(token.span.clone(), message);
    }

    fn node(&self, token: &Token) -> Node {
        self.request.object().get("data").get(self.files[token.file].name)
    }
}
