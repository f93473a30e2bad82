//! Pods that are stuck on a CIDR or a resolv.conf, and a CoreDNS that keeps crashing.

use std::collections::{BTreeMap, HashMap};

use futures_util::future::join_all;
use serde_json::Value;
use wasmgate_core::{Level, ObjectName, ObjectReference, Phrasing, one_line, pod_references};

use super::config_maps::PLACEHOLDER;
use crate::Diagnosis;
use crate::cluster::{Context, condition, items, some_of, text};

const MOST_NAMED: usize = 5;
/// A few logs are enough, because replicas crash for the same reason.
const MOST_LOGS: usize = 3;
const LOG_LINES: i64 = 20;
const LOOP: &str = "plugin/loop";
/// The errors, in lower case, with which Go's parsers and Kubernetes refuse a CIDR.
const BAD_CIDR: [&str; 4] = ["invalid cidr", "parseprefix(", "must be a valid cidr", "failed to parse cidr"];
/// In such an error, the refused value follows one of these.
const BAD_VALUE: [&str; 3] = ["invalid CIDR address:", "ParsePrefix(", "Invalid value:"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    /// The value that a program refused; it may be empty.
    Cidr(String),
    /// What the policy says of the pod's own spec.
    Placeholder(String),
    /// The ConfigMap with a placeholder that a crashing pod reads.
    Source(ObjectReference),
    MissingResolvConf,
}

struct Stuck {
    pod: ObjectReference,
    node: String,
    evidence: String,
}

/// The event message that explains why a pod is stuck, by its namespace, name and uid.
type Events = HashMap<[String; 3], String>;

/// `earlier` may name the ConfigMap that a bad value comes from.
pub async fn check(context: &Context, earlier: &[Diagnosis]) -> Vec<Diagnosis> {
    let mut events = Events::new();
    let note = |event: Value| {
        let (pod, message) = (&event["involvedObject"], text(&event["message"]));
        if pod["kind"] == "Pod" && trouble_in(message).is_some() {
            events.insert(["namespace", "name", "uid"].map(|key| text(&pod[key]).into()), message.into());
        }
    };
    let mut found = context.walk("Event", "the events of stuck pods", note).await;
    let (mut stuck, mut crashing) = (BTreeMap::<Trouble, Vec<Stuck>>::new(), Vec::new());
    let examine = |pod: Value| {
        if !is_stuck(&pod) {
            return;
        }
        let subject = ObjectReference::of(&pod);
        match trouble_of(context, &pod, &events, earlier) {
            Ok(Some((trouble, evidence))) => {
                let node = text(&pod["spec"]["nodeName"]).to_owned();
                stuck.entry(trouble).or_default().push(Stuck { pod: subject, node, evidence });
            }
            Ok(None) if crashing.len() < MOST_LOGS && crashed_coredns(&pod).is_some() => crashing.push(pod),
            Ok(None) => {}
            Err(error) => found.push(Diagnosis::not_checked("CIDR placeholders", error).about(&subject)),
        }
    };
    let unread = context.walk("Pod", "stuck pods", examine).await;
    found.extend(unread);
    found.extend(stuck.iter().map(|(trouble, pods)| describe(context, trouble, pods, earlier)));
    found.extend(join_all(crashing.iter().map(|pod| explain_crash(context, pod))).await);
    found
}

fn is_stuck(pod: &Value) -> bool {
    let is_waiting = || containers(pod).any(|container| container["state"]["running"].is_null());
    pod["metadata"]["deletionTimestamp"].is_null()
        && match text(&pod["status"]["phase"]) {
            "Pending" => true,
            "Running" => {
                let has_restarted = || containers(pod).any(|it| it["restartCount"].as_u64() > Some(0));
                condition(pod, "Ready")["status"] != "True" && (is_waiting() || has_restarted())
            }
            _ => false,
        }
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|key| items(&pod["status"][key]))
}

fn messages(container: &Value) -> [&str; 3] {
    let (state, last) = (&container["state"], &container["lastState"]);
    [&state["waiting"], &state["terminated"], &last["terminated"]].map(|it| text(&it["message"]))
}

fn trouble_of(
    context: &Context,
    pod: &Value,
    events: &Events,
    earlier: &[Diagnosis],
) -> Result<Option<(Trouble, String)>, String> {
    let verdict = context.builtins.cidr_placeholders.judge_object(pod)?;
    if let Some(denial) = verdict.findings.iter().find(|original| original.level == Level::Refused) {
        return Ok(Some((Trouble::Placeholder(denial.text(Phrasing::Fault)), denial.text(Phrasing::Fault))));
    }
    let [namespace, name, uid] = ["namespace", "name", "uid"].map(|key| text(&pod["metadata"][key]));
    // Once the pod has an address, what the events say about its sandbox is over.
    let event = [uid, ""].into_iter().find_map(|uid| events.get(&[namespace, name, uid].map(str::to_owned)));
    let event = event.filter(|_| pod["status"]["podIP"].is_null() || pod["spec"]["hostNetwork"] == true);
    let conditions = items(&pod["status"]["conditions"]).iter().chain([&pod["status"]]);
    let mut evidence = (event.map(String::as_str).into_iter())
        .chain(containers(pod).flat_map(messages).flat_map(str::lines))
        .chain(conditions.map(|it| text(&it["message"])));
    let told = evidence.find_map(|message| Some((trouble_in(message)?, one_line(message, 600))));
    Ok(told.or_else(|| faulty_source(pod, earlier)))
}

/// Finds a ConfigMap with a placeholder that a crashing pod reads. Such a pod explains itself only in its log.
fn faulty_source(pod: &Value, earlier: &[Diagnosis]) -> Option<(Trouble, String)> {
    containers(pod).find(|container| has_crashed(container)).filter(|_| crashed_coredns(pod).is_none())?;
    earlier.iter().filter(|it| it.cause() == PLACEHOLDER).find_map(|diagnosis| {
        let source = diagnosis.finding.object.as_ref()?;
        let is_read = source.namespace.as_deref() == pod["metadata"]["namespace"].as_str()
            && pod_references(&pod["spec"]).contains(&("ConfigMap", &source.name));
        is_read.then(|| (Trouble::Source(source.clone()), diagnosis.message()))
    })
}

fn has_crashed(container: &Value) -> bool {
    container["state"]["waiting"]["reason"] == "CrashLoopBackOff"
        || container["state"]["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0)
}

/// Matches Go's own error texts, which every runtime and plugin passes on.
fn trouble_in(message: &str) -> Option<Trouble> {
    let lower = message.to_ascii_lowercase();
    if BAD_CIDR.iter().any(|words| lower.contains(words)) {
        let value = BAD_VALUE.iter().find_map(|lead| message.rsplit_once(lead)).map_or("", |(_, rest)| rest);
        let value = value.split_whitespace().next().unwrap_or_default();
        return Some(Trouble::Cidr(value.trim_matches(['"', '\\', ',', ';', ':', ')']).to_owned()));
    }
    // The only file that the kubelet opens for a sandbox is its resolvConf. The runtime's errors start differently.
    if lower.contains("pod sandbox: open ") && lower.contains("no such file") {
        return Some(Trouble::MissingResolvConf);
    }
    // The resolv.conf that the runtime keeps for each sandbox, in a folder of its own, is not the kubelet's.
    let missing =
        lower.split_once("resolv.conf: no such file").and_then(|(before, _)| before.rsplit_once("open "));
    missing
        .filter(|(before, folder)| before.contains("sandbox") && !folder.contains("container"))
        .map(|_| Trouble::MissingResolvConf)
}

fn describe(context: &Context, trouble: &Trouble, pods: &[Stuck], earlier: &[Diagnosis]) -> Diagnosis {
    let Stuck { pod, evidence, .. } = &pods[0];
    let name =
        |pod: &ObjectReference| format!("{}/{}", pod.namespace.as_deref().unwrap_or_default(), pod.name);
    let others: Vec<_> = pods[1..].iter().map(|it| name(&it.pod)).collect();
    let others =
        if others.is_empty() { String::new() } else { format!(" (like {})", some_of(&others, MOST_NAMED)) };
    let mut nodes: Vec<_> = pods.iter().map(|it| it.node.clone()).filter(|node| !node.is_empty()).collect();
    nodes.sort();
    nodes.dedup();
    let nodes = if nodes.is_empty() { "its node".to_owned() } else { some_of(&nodes, MOST_NAMED) };
    let fault = |cause, what| {
        Diagnosis::fault(cause, format!("it is stuck{others} on {what}: {evidence}")).about(pod)
    };
    let on_node = "wasmgate doctor --node".to_owned();
    let edit = |diagnosis: Diagnosis, source: &ObjectReference| {
        let text =
            format!("{source} holds that value. Write the real CIDR, and restart the pods that read it:");
        diagnosis.offer(text, context.commands.on("edit", source, &[]))
    };
    match trouble {
        Trouble::Source(source) => edit(fault("invalid-cidr", "a ConfigMap with an invalid CIDR"), source),
        Trouble::Placeholder(_) => fault("invalid-cidr", "an invalid CIDR").advise(
            "Write the real CIDR in the pod's manifest, or in the template of the workload that owns it.",
        ),
        Trouble::MissingResolvConf => {
            fault("kubelet-resolv-conf", "the kubelet's resolvConf, which is missing")
                .offer(format!("On {nodes}, this names the file that the kubelet needs:"), on_node)
        }
        Trouble::Cidr(value) => {
            let holds_it = |it: &&Diagnosis| it.cause() == PLACEHOLDER && it.is_about_value(value);
            let sources =
                earlier.iter().filter(holds_it).filter_map(|it| it.finding.object.as_ref()).take(MOST_NAMED);
            sources
                .fold(fault("invalid-cidr", "an invalid CIDR"), edit)
                .offer(format!("On {nodes}, this finds a placeholder in the CNI and kubelet files:"), on_node)
        }
    }
}

fn crashed_coredns(pod: &Value) -> Option<&Value> {
    let labels = &pod["metadata"]["labels"];
    let is_coredns = matches!(text(&labels["k8s-app"]), "kube-dns" | "coredns" | "node-local-dns")
        || labels["app.kubernetes.io/name"] == "coredns";
    // It runs for a moment between two crashes, so its last message counts whatever its state.
    let has_looped = |container| messages(container).iter().any(|message| message.contains(LOOP));
    containers(pod).find(|it| has_looped(*it) || (is_coredns || it["name"] == "coredns") && has_crashed(it))
}

async fn explain_crash(context: &Context, pod: &Value) -> Diagnosis {
    let subject = ObjectReference::of(pod);
    let container = crashed_coredns(pod).unwrap_or(&Value::Null);
    let mut log = messages(container).join("\n");
    let mut log_summary = "the log shows no loop".to_owned();
    if !log.contains(LOOP) {
        match context.cluster.log(&ObjectName::of(pod), text(&container["name"]), LOG_LINES).await {
            Ok(text) => log = text,
            Err(error) => {
                log_summary = format!("a loop is the usual reason, but the log was not checked: {error}")
            }
        }
    }
    let diagnosis = match log.lines().find(|line| line.contains(LOOP)) {
        Some(line) => Diagnosis::fault("coredns-loop", format!("CoreDNS stops on a forwarding loop: {}", one_line(line, 300))).offer(
            "If its Corefile has no fault, the node's resolv.conf names a loopback resolver. On that node, this gives the remedy:",
            "wasmgate doctor --node".to_owned(),
        ),
        None => Diagnosis::fault("coredns-crashing", format!("CoreDNS keeps crashing; {log_summary}"))
            .offer("Read the end of its log:", context.commands.on("logs", &subject, &[])),
    };
    diagnosis.about(&subject)
}
