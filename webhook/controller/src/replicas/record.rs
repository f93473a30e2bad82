//! What a replica says of itself, and what follows from all the records.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::json;
use wasmgate_core::{Chain, FailurePolicy, Policy, one_line};

use super::View;
use crate::policies::Snapshot;
use crate::short_digest;
use crate::wasm_policies::{LoadState, Problem};

/// A replica whose record has stood still for this long is taken for dead. Only local clocks are used.
pub const EXPIRY_TIME: Duration = Duration::from_secs(10);
/// The records of all replicas share 256 KiB.
const MAX_PROBLEMS: usize = 20;

/// By the replica's name.
pub type Records = BTreeMap<String, Record>;

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    renewals: u64,
    /// The highest is the writer's. A replica takes the next when it joins or reloads its config, so the newest config is registered.
    rank: u64,
    ready: bool,
    draining: bool,
    /// A digest of the spec and module of each WasmPolicy that works in its latest version.
    enforced: BTreeSet<String>,
    /// A digest of the name of each fail-closed policy that works in some version.
    fail_closed: BTreeSet<String>,
    /// By a digest of the spec.
    problems: BTreeMap<String, Problem>,
}

/// What this replica knows of all of them.
#[derive(Default)]
pub struct Peers {
    /// The other replicas' records, and when each was first seen as it is.
    others: BTreeMap<String, (Record, Instant)>,
    resource_version: u64,
    /// The start of the last call that read the Lease. A replica that is cut off takes nobody for dead.
    last_read: Option<Instant>,
    /// This replica's own record, once it has written one.
    pub own: Option<Record>,
    /// It has no right to the Lease.
    pub is_alone: bool,
    pub is_ready: bool,
    pub is_draining: bool,
    pub chain: Option<Arc<Chain>>,
}

impl Record {
    pub fn new(chain: &Chain, states: &[LoadState], lacking: &BTreeSet<String>) -> Self {
        let is_held =
            |it: &&Arc<Policy>| it.failure_policy == FailurePolicy::Fail && !lacking.contains(&*it.name);
        let problem = |state: &LoadState| {
            let Problem { reason, message } = state.problem.as_ref()?;
            Some((spec_digest(state), Problem::new(reason, one_line(message, 300))))
        };
        Self {
            enforced: states
                .iter()
                .filter(|state| state.problem.is_none())
                .filter_map(version_digest)
                .collect(),
            fail_closed: chain
                .policies()
                .iter()
                .filter(is_held)
                .map(|it| short_digest(&json!(*it.name)))
                .collect(),
            problems: states.iter().filter_map(problem).take(MAX_PROBLEMS).collect(),
            ..Self::default()
        }
    }

    pub fn enforces(&self, state: &LoadState) -> bool {
        version_digest(state).is_some_and(|digest| self.enforced.contains(&digest))
    }

    pub fn problem_with(&self, state: &LoadState) -> Option<&Problem> {
        self.problems.get(&spec_digest(state))
    }
}

impl Peers {
    /// `read_at` is absent for what a watch brought, which may be older than the last read.
    pub fn observe(
        &mut self,
        own_name: &str,
        (resource_version, mut records): (u64, Records),
        read_at: Option<Instant>,
    ) {
        if read_at.is_none() && resource_version < self.resource_version {
            return;
        }
        records.remove(own_name);
        let since = |name: &String, record: &Record| match self.others.get(name) {
            Some((earlier, since)) if earlier == record => *since,
            _ => Instant::now(),
        };
        self.others =
            records.iter().map(|(name, it)| (name.clone(), (it.clone(), since(name, it)))).collect();
        (self.resource_version, self.last_read) = (resource_version, read_at.or(self.last_read));
    }

    /// A fail-closed policy that would be lost if this replica were to replace the others. It keeps this one from joining.
    pub fn held_only_by_others<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a String> {
        let is_held =
            |name: &&String| self.alive().any(|(_, it)| it.fail_closed.contains(&short_digest(&json!(name))));
        snapshot.lacking.iter().filter(|_| !self.has_joined()).find(is_held)
    }

    pub fn next_record(&self, policies: &Record, claims_to_write: bool) -> Record {
        let (renewals, rank) = self.own.as_ref().map_or((0, 0), |own| (own.renewals, own.rank));
        let highest = self.others.values().map(|(record, _)| record.rank).fold(rank, u64::max);
        let rank = if claims_to_write { highest.saturating_add(1) } else { rank };
        Record {
            renewals: renewals + 1,
            rank,
            ready: self.is_ready,
            draining: self.is_draining,
            ..policies.clone()
        }
    }

    pub fn expired(&self) -> Vec<String> {
        self.others
            .iter()
            .filter(|(_, (_, since))| self.has_expired(*since))
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn view(&self, own_name: &str) -> View {
        let candidates = self.alive().filter(|(_, record)| !record.draining);
        let rival = candidates.max_by_key(|(name, record)| (record.rank, *name));
        let wins = |own: &Record| rival.is_none_or(|(name, it)| (it.rank, &**name) < (own.rank, own_name));
        View {
            is_writer: !self.is_draining && self.own.as_ref().map_or(self.is_alone, wins),
            has_ready_writer: self.own.as_ref().is_some_and(|own| !wins(own))
                && rival.is_some_and(|(_, it)| it.ready),
            others: self
                .alive()
                .filter(|_| !self.is_alone)
                .map(|(name, it)| (name.clone(), it.clone()))
                .collect(),
        }
    }

    pub fn enforce_more_than(&self, own: &Record) -> bool {
        self.alive().any(|(_, record)| !record.enforced.is_subset(&own.enforced))
    }

    pub fn has_read_lease(&self) -> bool {
        self.last_read.is_some()
    }

    fn has_joined(&self) -> bool {
        self.own.is_some() || self.is_alone
    }

    fn alive(&self) -> impl Iterator<Item = (&String, &Record)> {
        self.others
            .iter()
            .filter(|(_, (_, since))| !self.has_expired(*since))
            .map(|(name, (it, _))| (name, it))
    }

    fn has_expired(&self, since: Instant) -> bool {
        self.last_read.is_some_and(|read_at| read_at > since + EXPIRY_TIME)
    }
}

fn spec_digest(state: &LoadState) -> String {
    short_digest(&json!([state.resource.uid, state.resource.generation]))
}

fn version_digest(state: &LoadState) -> Option<String> {
    Some(short_digest(&json!([state.resource.uid, state.resource.generation, state.loaded.as_ref()?.digest])))
}
