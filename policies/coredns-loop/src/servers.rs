//! Models how a Corefile routes a query: which socket receives it, and where its server forwards it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use crate::address::{DNS_PORT, Endpoint, Host, Transport, split_port};
use crate::corefile::{Block, Budget, Directive, Result, Statement, Token};
use crate::rewrite::Renames;
use crate::zone;

/// The budget charged for keeping one zone or one listener in memory.
const ENTRY_COST: usize = 30;

#[derive(Default)]
pub struct Servers<'a> {
    /// A `forward` in a snippet is here once, however many blocks import it.
    pub forwards: Vec<Forward<'a>>,
    /// Every zone mentioned. Names that have the same closest zone here are all treated alike.
    pub zones: BTreeSet<String>,
    /// The port of the first server with the `kubernetes` plugin.
    pub kubernetes_port: Option<u16>,
    /// For each socket, the server of each zone.
    sockets: BTreeMap<Endpoint, BTreeMap<String, usize>>,
    servers: Vec<Server>,
    forward_at: BTreeMap<(usize, usize), usize>,
}

pub struct Forward<'a> {
    pub targets: &'a [Token<'a>],
    pub is_in_private_zone: bool,
    scope: Scope,
    /// Whether some answers make it hand the query to the next `forward`.
    passes_on: bool,
}

#[derive(Default)]
struct Server {
    forwards: Vec<usize>,
    /// Names that another plugin answers before `forward` sees them.
    answered: Vec<Scope>,
    renames: Renames,
    has_view: bool,
    lookup_cost: usize,
}

struct Scope {
    zones: Vec<String>,
    except: Vec<String>,
}

/// The `forward` that handles a name.
pub struct Route {
    pub forward: usize,
    /// The length of the narrowest zone that led to it.
    pub narrowness: usize,
}

impl<'a> Servers<'a> {
    pub fn new(blocks: &[Block<'a>], budget: &Budget) -> Result<'static, Self> {
        let mut servers = Self::default();
        blocks.iter().try_for_each(|block| servers.add(block, budget))?;
        Ok(servers)
    }

    /// The socket of this CoreDNS that receives what it sends to `target`.
    pub fn socket_for(&self, target: &Endpoint, own_service: Option<IpAddr>) -> Option<&Endpoint> {
        let socket = |wanted: &Endpoint| self.sockets.get_key_value(wanted).map(|(socket, _)| socket);
        socket(target).or_else(|| {
            let port = match target.host {
                Host::Ip(address) if address.is_loopback() => target.port,
                Host::Ip(address) if Some(address) == own_service && target.port == DNS_PORT => {
                    self.service_port()
                }
                _ => return None,
            };
            socket(&Endpoint { transport: target.transport, host: Host::Any, port })
        })
    }

    /// The port on which clients come in. OpenShift's Service maps 53 to 5353.
    pub fn service_port(&self) -> u16 {
        let usual = Endpoint { transport: Transport::Dns, host: Host::Any, port: DNS_PORT };
        match (self.kubernetes_port, self.sockets.keys().next()) {
            _ if self.sockets.contains_key(&usual) => DNS_PORT,
            (Some(port), _) => port,
            (None, Some(only)) if self.sockets.len() == 1 => only.port,
            _ => DNS_PORT,
        }
    }

    /// Returns each `forward` that is certain to handle names in the zone `name` that arrive at `socket`.
    pub fn route(&self, socket: &Endpoint, name: &str, budget: &Budget) -> Result<'static, Vec<Route>> {
        budget.spend(10 + name.len() / 2)?;
        let found = self.sockets.get(socket).and_then(|servers| {
            zone::ancestors(name).find_map(|zone| Some((zone, &self.servers[*servers.get(zone)?])))
        });
        let Some((zone, server)) = found else { return Ok(Vec::new()) };
        budget.spend(server.lookup_cost)?;
        // A `rewrite` of some names cannot divert every query for the root zone, but it may divert all those of a
        // smaller zone.
        let harmless = if name == zone::ROOT { Renames::SomeNames } else { Renames::Nothing };
        let is_answered = server.answered.iter().any(|scope| scope.closest(name).is_some());
        if server.has_view || server.renames > harmless || is_answered {
            return Ok(Vec::new());
        }
        let mut routes = Vec::new();
        for &forward in &server.forwards {
            let Some(from) = self.forwards[forward].scope.closest(name) else { continue };
            routes.push(Route { forward, narrowness: from.len().max(zone.len()) });
            if !self.forwards[forward].passes_on {
                break;
            }
        }
        Ok(routes)
    }

    fn add(&mut self, block: &Block<'a>, budget: &Budget) -> Result<'static, ()> {
        let mut listeners = Vec::new();
        for (transport, name, port) in block.keys.iter().filter_map(|key| split_port(key)) {
            listeners
                .extend(self.note_zones([name], budget)?.into_iter().map(|zone| (transport, port, zone)));
        }
        let is_private = !listeners.iter().any(|(_, _, zone)| zone == zone::ROOT);
        let server = self.server(block, is_private, budget)?;
        if block.directives.iter().any(|directive| directive.line.name() == "kubernetes") {
            self.kubernetes_port = self.kubernetes_port.or(listeners.first().map(|(_, port, _)| *port));
        }
        for host in bound_hosts(block) {
            for (transport, port, zone) in &listeners {
                budget.spend(4 * ENTRY_COST + zone.len())?;
                let socket = Endpoint { transport: *transport, host: host.clone(), port: *port };
                let holder = self.sockets.entry(socket).or_default().entry(zone.clone());
                // Two blocks can share a zone only with `view`, and then it is unknown which one answers.
                let holder = holder.or_insert(self.servers.len());
                if server.has_view {
                    *holder = self.servers.len();
                }
            }
        }
        self.servers.push(server);
        Ok(())
    }

    fn server(&mut self, block: &Block<'a>, is_private: bool, budget: &Budget) -> Result<'static, Server> {
        let mut server = Server::default();
        for directive in &block.directives {
            match directive.line.name() {
                "forward" | "proxy" if directive.line.words.len() > 2 => {
                    let position = self.forward(directive, budget)?;
                    self.forwards[position].is_in_private_zone |= is_private;
                    server.lookup_cost += self.forwards[position].scope.size();
                    server.forwards.push(position);
                }
                "rewrite" => server.renames = server.renames.max(Renames::by(directive)),
                "view" => server.has_view = true,
                _ => {
                    if let Some(scope) = self.answered_by(directive, budget)? {
                        server.lookup_cost += scope.size();
                        server.answered.push(scope);
                    }
                }
            }
        }
        Ok(server)
    }

    fn forward(&mut self, directive: &Directive<'a>, budget: &Budget) -> Result<'static, usize> {
        let words = directive.line.words;
        let next = self.forwards.len();
        let position = *self.forward_at.entry((words[0].file, words[0].span.start)).or_insert(next);
        if position == next {
            let except = directive.options_named("except").flat_map(|option| option.arguments());
            let scope = Scope {
                zones: self.note_zones(directive.line.arguments().take(1), budget)?,
                except: self.note_zones(except, budget)?,
            };
            budget.spend(words.len() * ENTRY_COST)?;
            let passes_on =
                directive.options.iter().any(|option| matches!(option.name(), "next" | "next_on_nodata"));
            self.forwards.push(Forward { targets: &words[2..], is_in_private_zone: false, scope, passes_on });
        }
        Ok(position)
    }

    fn answered_by(&mut self, directive: &Directive<'a>, budget: &Budget) -> Result<'static, Option<Scope>> {
        let line = directive.line;
        let before_zones = match line.name() {
            "kubernetes" | "etcd" | "secondary" => 0,
            "hosts" | "file" => 1,
            "template" if line.arguments().nth(1) == Some("ANY") => 2,
            _ => return Ok(None),
        };
        // With no zones named, a plugin and its `fallthrough` both cover all that reaches them.
        let or_root = |statement: Statement<'a>, skipped: usize| {
            statement.arguments().skip(skipped).chain((statement.words.len() <= skipped + 1).then_some("."))
        };
        let passed_on = directive.options_named("fallthrough").flat_map(|option| or_root(*option, 0));
        let except = self.note_zones(passed_on, budget)?;
        Ok(Some(Scope { zones: self.note_zones(or_root(line, before_zones), budget)?, except }))
    }

    fn note_zones(
        &mut self,
        words: impl IntoIterator<Item = &'a str>,
        budget: &Budget,
    ) -> Result<'static, Vec<String>> {
        let mut zones = Vec::new();
        for zone in words.into_iter().flat_map(zone::named_by) {
            budget.spend(ENTRY_COST)?;
            self.zones.insert(zone.clone());
            zones.push(zone);
        }
        Ok(zones)
    }
}

impl Scope {
    fn closest(&self, name: &str) -> Option<&String> {
        self.zones
            .iter()
            .find(|zone| zone::contains(zone, name))
            .filter(|_| !zone::any_contains(&self.except, name))
    }

    fn size(&self) -> usize {
        1 + self.zones.len() + self.except.len()
    }
}

fn bound_hosts(block: &Block) -> BTreeSet<Host> {
    let mut binds = block.directives.iter().filter(|directive| directive.line.name() == "bind").peekable();
    if binds.peek().is_none() {
        return BTreeSet::from([Host::Any]);
    }
    let mut hosts = BTreeSet::new();
    for bind in binds {
        let except = bind.options_named("except").flat_map(|option| option.arguments());
        let except: BTreeSet<_> = except.flat_map(Host::bound_by).collect();
        hosts.extend(bind.line.arguments().flat_map(Host::bound_by).filter(|host| !except.contains(host)));
    }
    hosts
}
