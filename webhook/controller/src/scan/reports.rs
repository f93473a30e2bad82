//! Keeps a Report in each namespace that has violations, and a ClusterReport. Only what differs is written.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::{Value, json};
use wasmgate_cluster::{Cluster, Error, NAME, Query, api_resource};
use wasmgate_core::{GroupVersionKind, ObjectName};

use super::tally::{MAX_RESULTS, Report, Violation};
use crate::own_metadata;

const API_VERSION: &str = "openreports.io/v1alpha1";
const WRITE_INTERVAL: Duration = Duration::from_millis(20);

/// Returns how many it has written or deleted. A report with a result of an `interrupted` policy is left as it is.
pub async fn write(
    cluster: &Cluster,
    mut wanted: BTreeMap<String, Report>,
    interrupted: &BTreeSet<String>,
    warnings: &mut BTreeSet<String>,
) -> Result<usize, Error> {
    wanted.values_mut().for_each(|report| report.results.sort());
    let mut obsolete = Vec::new();
    for kind in ["Report", "ClusterReport"] {
        let compare = |stored: Value| {
            let namespace = ObjectName::of(&stored).namespace;
            let mut policies =
                stored["results"].as_array().into_iter().flatten().filter_map(|it| it["policy"].as_str());
            let is_same =
                |object: Value| ["summary", "results", "source"].iter().all(|key| object[key] == stored[key]);
            match wanted.get(&namespace) {
                _ if policies.any(|policy| interrupted.contains(policy)) => drop(wanted.remove(&namespace)),
                Some(report) if is_same(object_of(&namespace, report)) => drop(wanted.remove(&namespace)),
                Some(_) => {}
                None => obsolete.push(namespace),
            }
        };
        match cluster
            .each(&api_resource(API_VERSION, kind), Query { name: Some(NAME), ..Query::default() }, compare)
            .await
        {
            Err(error) if error.has_code(404) => {
                warnings.insert(format!(
                    "no reports are written, since the cluster lacks the CRDs of {API_VERSION}"
                ));
                return Ok(0);
            }
            result => result?,
        }
    }
    let mut written = 0;
    for (namespace, report) in
        wanted.iter().map(|(name, it)| (name, Some(it))).chain(obsolete.iter().map(|name| (name, None)))
    {
        let api = cluster.api(&kind_in(namespace), Some(namespace.as_str()).filter(|name| !name.is_empty()));
        let result = match report.map(|report| Patch::Apply(object_of(namespace, report))) {
            Some(patch) => {
                cluster.send(api.patch(NAME, &PatchParams::apply(NAME).force(), &patch)).await.map(drop)
            }
            None => cluster.send_if_found(api.delete(NAME, &DeleteParams::default())).await.map(drop),
        };
        match result {
            Ok(()) => written += 1,
            // One namespace may be terminating or over its quota.
            Err(error @ Error::Refused { .. }) => {
                warnings.insert(format!("cannot write a report: {error}"));
            }
            Err(error) => return Err(error),
        }
        tokio::time::sleep(WRITE_INTERVAL).await;
    }
    Ok(written)
}

fn kind_in(namespace: &str) -> GroupVersionKind {
    GroupVersionKind::new(API_VERSION, if namespace.is_empty() { "ClusterReport" } else { "Report" })
}

/// It holds no time, so that the same violations make the same report.
fn object_of(namespace: &str, report: &Report) -> Value {
    let result = |Violation { policy, object, place, code, message, is_monitored }: &Violation| {
        let mut resource = json!(object.0);
        resource["uid"] = json!(object.1);
        resource.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
        json!({
            "source": NAME, "policy": **policy, "rule": code.as_deref().unwrap_or(policy), "result": "fail", "scored": true,
            "message": if place.is_empty() { message.clone() } else { format!("{place}: {message}") },
            "resources": [resource], "properties": {"mode": if *is_monitored { "monitor" } else { "enforce" }},
        })
    };
    json!({
        "apiVersion": API_VERSION, "kind": kind_in(namespace).kind, "metadata": own_metadata(), "source": NAME,
        "configuration": {"limits": {"maxResults": MAX_RESULTS, "statusFilter": ["fail"]}},
        "summary": {"pass": 0, "fail": report.violations, "warn": 0, "error": 0, "skip": 0},
        "results": Vec::from_iter(report.results.iter().map(result)),
    })
}
