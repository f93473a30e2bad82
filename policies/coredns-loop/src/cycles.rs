//! Follows a query for each zone from socket to socket, and chooses the targets to remove so that no query loops.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use node_resolvers::{DEFAULT_FILE, is_stub_file};

use crate::address::Endpoint;
use crate::corefile::{Budget, Result, Token};
use crate::servers::{Forward, Servers};
use crate::zone;

/// The facts that the search needs from outside the Corefile.
#[derive(Clone, Copy)]
pub struct Surroundings {
    /// The cluster DNS address, if this CoreDNS is the one behind it.
    pub own_service: Option<IpAddr>,
    pub resolv_conf_loops: bool,
    pub has_replacement: bool,
}

#[derive(Default)]
pub struct Plan {
    /// The targets to remove from each `forward`. If none remains, the replacement takes their place.
    pub removals: BTreeMap<usize, BTreeSet<usize>>,
    /// For each `forward` that cannot be repaired, a target that loops.
    pub faults: BTreeMap<usize, Cut>,
}

/// A target that closes a cycle.
#[derive(Clone, Copy)]
pub struct Cut {
    pub target: usize,
    /// False if the cycle exists only on nodes whose resolv.conf is believed to name a loopback resolver.
    pub is_certain: bool,
    /// Whether the target serves all names, and not one particular zone.
    pub is_general: bool,
}

/// A target that leads back into this CoreDNS.
#[derive(Clone, Copy)]
struct Edge<'a> {
    target: usize,
    socket: &'a Endpoint,
    is_certain: bool,
}

#[derive(Clone, Copy)]
struct Step<'a> {
    forward: usize,
    narrowness: usize,
    edge: Edge<'a>,
}

struct Graph<'a> {
    servers: &'a Servers<'a>,
    budget: &'a Budget,
    /// This and the next field are indexed like `Servers::forwards`.
    edges: Vec<Vec<Edge<'a>>>,
    has_outside_target: &'a [bool],
    cuts: BTreeMap<usize, Vec<Cut>>,
}

pub fn plan(servers: &Servers, surroundings: Surroundings, budget: &Budget) -> Result<'static, Plan> {
    let mut edges: Vec<_> =
        servers.forwards.iter().map(|forward| edges_of(forward, servers, surroundings)).collect();
    let forwards = servers.forwards.iter().zip(&edges);
    let has_outside_target: &Vec<_> = &forwards.map(|(it, edges)| edges.len() < it.targets.len()).collect();
    let mut plan = Plan::default();
    // A target that cannot be removed stays, and may be part of another cycle that can be cut. Repeating until
    // nothing more is removed makes the repair idempotent.
    loop {
        budget.spend(edges.iter().map(|edges| 4 + edges.len()).sum())?;
        let graph =
            Graph { servers, budget, edges: edges.clone(), has_outside_target, cuts: BTreeMap::new() };
        let all_cuts = graph.cut_every_cycle()?;
        let forwards_cut = all_cuts.len();
        plan.faults.clear();
        for (forward, cuts) in all_cuts {
            let keeps_a_target = has_outside_target[forward] || cuts.len() < edges[forward].len();
            let is_general = cuts.iter().all(|cut| cut.is_general);
            if keeps_a_target || is_general && surroundings.has_replacement {
                let removals = plan.removals.entry(forward).or_default();
                removals.extend(cuts.iter().map(|cut| cut.target));
                edges[forward].retain(|edge| !removals.contains(&edge.target));
            } else if let Some(worst) = cuts.iter().min_by_key(|cut| (!cut.is_certain, cut.target)) {
                plan.faults.insert(forward, Cut { is_general, ..*worst });
            }
        }
        if plan.faults.is_empty() || plan.faults.len() == forwards_cut {
            return Ok(plan);
        }
    }
}

fn edges_of<'a>(forward: &Forward, servers: &'a Servers, surroundings: Surroundings) -> Vec<Edge<'a>> {
    let edge = |(target, word): (usize, &Token)| {
        let is_suspect = word.text == DEFAULT_FILE && surroundings.resolv_conf_loops;
        let address = if is_suspect || is_stub_file(&word.text) { "127.0.0.53" } else { &word.text };
        let socket = servers.socket_for(&Endpoint::target(address)?, surroundings.own_service)?;
        Some(Edge { target, socket, is_certain: !is_suspect })
    };
    forward.targets.iter().enumerate().filter_map(edge).collect()
}

impl<'a> Graph<'a> {
    fn cut_every_cycle(mut self) -> Result<'static, BTreeMap<usize, Vec<Cut>>> {
        // The search starts at the clients' port, so that the last step of a cycle is the one that leads back.
        let entry_port = self.servers.service_port();
        let starts: BTreeSet<_> =
            self.edges.iter().flatten().map(|edge| (edge.socket.port != entry_port, edge.socket)).collect();
        // The root sorts first, so a narrower zone is blamed only for a cycle of its own.
        for name in &self.servers.zones {
            let mut leads_out = BTreeSet::new();
            for (_, start) in &starts {
                while let Some(cycle) = self.cycle(start, name, &mut leads_out)? {
                    self.cut(&cycle, name);
                }
            }
        }
        Ok(self.cuts)
    }

    fn cycle(
        &self,
        start: &'a Endpoint,
        name: &str,
        leads_out: &mut BTreeSet<&'a Endpoint>,
    ) -> Result<'static, Option<Vec<Step<'a>>>> {
        let mut path: Vec<Step> = Vec::new();
        let mut depth_of = BTreeMap::from([(start, 0)]);
        loop {
            let here = path.last().map_or(start, |step| step.edge.socket);
            let Some(step) = self.next_step(here, name, leads_out)? else {
                leads_out.insert(here);
                if path.pop().is_none() {
                    return Ok(None);
                }
                continue;
            };
            path.push(step);
            if let Some(depth) = depth_of.insert(step.edge.socket, path.len()) {
                return Ok(Some(path.split_off(depth)));
            }
        }
    }

    fn next_step(
        &self,
        socket: &Endpoint,
        name: &str,
        leads_out: &BTreeSet<&Endpoint>,
    ) -> Result<'static, Option<Step<'a>>> {
        for route in self.servers.route(socket, name, self.budget)? {
            let edges = &self.edges[route.forward];
            self.budget.spend(4 * edges.len())?;
            if let Some(&edge) = edges.iter().find(|edge| !leads_out.contains(edge.socket)) {
                return Ok(Some(Step { forward: route.forward, narrowness: route.narrowness, edge }));
            }
        }
        Ok(None)
    }

    /// Removes the step of the cycle whose removal changes the least. On a tie, it removes the last.
    fn cut(&mut self, cycle: &[Step], name: &str) {
        let merit =
            |step: &&Step| (!step.edge.is_certain, step.narrowness, self.has_outside_target[step.forward]);
        if let Some(&Step { forward, edge, .. }) = cycle.iter().max_by_key(merit) {
            self.edges[forward].retain(|other| other.target != edge.target);
            let is_general = name == zone::ROOT && !self.servers.forwards[forward].is_in_private_zone;
            let cut = Cut { target: edge.target, is_certain: edge.is_certain, is_general };
            self.cuts.entry(forward).or_default().push(cut);
        }
    }
}
