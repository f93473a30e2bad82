//! Applies a policy about Pods to the templates of the kinds that make Pods.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::{self, Node};
use crate::matching::{Rule, RuleOperation, Scope};
use crate::{Operation, Path, Report, RequestBuilder, Review, Step};

/// All the workload resources, none, or those that are named.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged, expecting = "expected true, false or a list such as [deployments, jobs]")]
pub enum Workloads {
    All(bool),
    Named(Vec<String>),
}

struct Workload {
    group: &'static str,
    resource: &'static str,
    /// The kind that owns its Pods.
    owner: &'static str,
}

const WORKLOADS: [Workload; 7] = [
    Workload { group: "", resource: "replicationcontrollers", owner: "ReplicationController" },
    Workload { group: "apps", resource: "daemonsets", owner: "DaemonSet" },
    Workload { group: "apps", resource: "deployments", owner: "ReplicaSet" },
    Workload { group: "apps", resource: "replicasets", owner: "ReplicaSet" },
    Workload { group: "apps", resource: "statefulsets", owner: "StatefulSet" },
    Workload { group: "batch", resource: "cronjobs", owner: "Job" },
    Workload { group: "batch", resource: "jobs", owner: "Job" },
];

/// A CronJob names each Job after the minutes since 1970. These span 2017 to 2084.
const MINUTES: std::ops::Range<u32> = 25_000_000..60_000_000;

/// The Pod that a workload would make.
pub(crate) struct TemplatePod {
    /// A request to create it.
    pub review: Review,
    /// The template's place in the workload.
    place: Path,
}

impl Workloads {
    pub fn is_off(&self) -> bool {
        *self == Self::All(false) || *self == Self::Named(Vec::new())
    }

    /// The rules for those of the resources that `own` leaves out.
    pub(crate) fn rules(&self, own: &[Rule]) -> Result<Vec<Rule>, String> {
        let known = WORKLOADS.map(|workload| workload.resource);
        let chosen = match self {
            Self::All(is_on) => known.into_iter().filter(|_| *is_on).collect(),
            Self::Named(names) => Vec::from_iter(names.iter().map(String::as_str)),
        };
        if let Some(other) = chosen.iter().find(|name| !known.contains(name)) {
            return Err(format!("workloads: {other:?} is not one of {}", known.join(", ")));
        }
        let mut rules: Vec<Rule> = Vec::new();
        for Workload { group, resource, .. } in WORKLOADS.iter().filter(|it| chosen.contains(&it.resource)) {
            let rule = rule(&[RuleOperation::Create, RuleOperation::Update], group, resource);
            match rules.last_mut() {
                _ if own.iter().any(|own| own.overlaps(&rule)) => {}
                Some(last) if last.api_groups == rule.api_groups => last.resources.extend(rule.resources),
                _ => rules.push(rule),
            }
        }
        Ok(rules)
    }
}

impl Default for Workloads {
    fn default() -> Self {
        Self::All(false)
    }
}

/// A structural schema cannot say "a bool or a list", so wasmgate checks the value at load.
impl JsonSchema for Workloads {
    fn schema_name() -> Cow<'static, str> {
        "Workloads".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-preserve-unknown-fields": true})
    }
}

/// The kind and name of the object's controller, and then of the Deployment or CronJob that has made that one.
/// The second is told from the first's name, which ends in a template's hash or in the minute of a run.
pub fn owners_of(object: Node<'_>) -> Vec<(String, String)> {
    let mut references = object.at(&["metadata", "ownerReferences"]).into_iter().flat_map(Node::children);
    let controller = references.find(|it| it.get("controller").is_some_and(|flag| flag.raw() == b"true"));
    let Some((kind, name)) = controller.and_then(|it| it.str_at(&["kind"]).zip(it.str_at(&["name"]))) else {
        return Vec::new();
    };
    let hash = object.str_at(&["metadata", "labels", "pod-template-hash"]);
    let maker = name.rsplit_once('-').and_then(|(start, end)| match &*kind {
        "ReplicaSet" if hash.as_deref() == Some(end) => Some(("Deployment", start)),
        "Job" if is_minute_of_a_run(end) => Some(("CronJob", start)),
        _ => None,
    });
    [(&*kind, &*name)]
        .into_iter()
        .chain(maker)
        .map(|(kind, name)| (kind.to_owned(), name.to_owned()))
        .collect()
}

/// A Deployment's ReplicaSet or a CronJob's scheduled Job, whose template has been judged before.
/// `kubectl create job --from` names the CronJob as an owner too, but that Job's Pods do not lead back to it.
pub fn is_made_by_a_workload(object: Node<'_>) -> bool {
    let (kind, name) = (object.str_at(&["kind"]), object.str_at(&["metadata", "name"]).unwrap_or_default());
    let mut owners = object.at(&["metadata", "ownerReferences"]).into_iter().flat_map(Node::children);
    owners.any(|owner| match (kind.as_deref(), owner.str_at(&["kind"]).as_deref()) {
        (Some("ReplicaSet"), Some("Deployment")) => true,
        (Some("Job"), Some("CronJob")) => {
            name.rsplit_once('-').is_some_and(|(_, end)| is_minute_of_a_run(end))
        }
        _ => false,
    })
}

fn is_minute_of_a_run(text: &str) -> bool {
    text.parse().is_ok_and(|minute| MINUTES.contains(&minute))
}

pub(crate) fn take_new_pods(rules: &[Rule]) -> bool {
    let pods = rule(&[RuleOperation::Create], "", "pods");
    rules.iter().any(|rule| rule.overlaps(&pods))
}

fn rule(operations: &[RuleOperation], group: &str, resource: &str) -> Rule {
    Rule {
        operations: operations.to_vec(),
        api_groups: vec![group.to_owned()],
        api_versions: vec!["*".to_owned()],
        resources: vec![resource.to_owned()],
        scope: Scope::Any,
        if_setting: None,
    }
}

/// Where workloads have the template of their Pods.
pub(crate) const TEMPLATE: &[&str] = &["spec", "template"];
pub(crate) const CRON_JOB_TEMPLATE: &[&str] = &["spec", "jobTemplate", "spec", "template"];

impl TemplatePod {
    /// There is none unless the request brings a new template. So a workload from before a policy can
    /// still be scaled, and its controller is never refused.
    pub fn of(request: &Review) -> Option<Self> {
        let workload = WORKLOADS.iter().find(|it| request.is(it.group, it.resource))?;
        let keys = if workload.resource == "cronjobs" { CRON_JOB_TEMPLATE } else { TEMPLATE };
        let object = request.object()?;
        let template =
            object.at(keys).filter(|template| template.at(&["spec"]).is_some_and(Node::is_object))?;
        let is_unchanged = request.operation() == Operation::Update
            && request.old_object().and_then(|old| old.at(keys)).is_some_and(|old| json::same(old, template));
        if is_unchanged || is_made_by_a_workload(object) {
            return None;
        }
        let member = |key| request.request().at(&[key]).map_or(Value::Null, Node::to_value);
        let options = json!({"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"});
        let review = RequestBuilder {
            default_namespace: request.namespace(),
            user_info: member("userInfo"),
            overrides: json!({"uid": member("uid"), "dryRun": member("dryRun") == true, "options": options}),
            ..RequestBuilder::create(&workload.pod(object, template, request.namespace()))
        }
        .build();
        Some(Self { review: review.ok()?, place: Path::from_keys(keys) })
    }

    /// Moves a report about `judged`, which is this Pod after the mutating policies, to its place in the workload.
    pub fn map_back(&self, report: &mut Report, judged: &Review) {
        let (mut seen, mut written) = (judged.object(), self.review.object());
        let mut path = self.place.clone();
        if let [Step::Key(metadata), Step::Key(field), ..] = &report.path.0[..]
            && metadata == "metadata"
            && ["name", "generateName", "namespace"].contains(&field.as_str())
        {
            path = Path::default();
        }
        for step in &report.path.0 {
            seen = seen.and_then(|node| node.find(std::slice::from_ref(step)));
            let name =
                seen.filter(|_| matches!(step, Step::Index(_))).and_then(|item| item.str_at(&["name"]));
            let has_name = |item: Node<'_>| item.str_at(&["name"]) == name;
            let step = match written.filter(|_| name.is_some()) {
                Some(list) if !list.find(std::slice::from_ref(step)).is_some_and(has_name) => {
                    list.children().position(has_name).map(Step::Index)
                }
                _ => Some(step.clone()).filter(|_| name.is_none() || written.is_some()),
            };
            let Some(step) = step else {
                let (place, name) = (&report.path, name.unwrap_or_default());
                report.message =
                    format!("{place} of its Pods, in {name:?}, which a policy adds: {}", report.message);
                (report.path, report.span) = (path, None);
                return;
            };
            written = written.and_then(|node| node.find(std::slice::from_ref(&step)));
            path.0.push(step);
        }
        report.span.take_if(|_| seen.map(Node::raw) != written.map(Node::raw));
        report.path = path;
    }
}

impl Workload {
    fn pod(&self, workload: Node<'_>, template: Node<'_>, namespace: &str) -> Value {
        let text = |key| workload.str_at(&["metadata", key]);
        let name = text("name").or_else(|| text("generateName")).unwrap_or_default();
        let own =
            |key| template.at(&[key]).filter(|it| it.is_object()).map_or_else(|| json!({}), Node::to_value);
        let mut pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": own("metadata"), "spec": own("spec")});
        // Its controller labels each Pod. The real hash is not known, so a word stands for it.
        let (owner_name, labels) = match self.resource {
            "deployments" => (format!("{name}-template"), json!({"pod-template-hash": "template"})),
            "daemonsets" | "statefulsets" => {
                (name.to_string(), json!({"controller-revision-hash": "template"}))
            }
            "jobs" | "cronjobs" => {
                let job = if self.resource == "jobs" {
                    name.to_string()
                } else {
                    format!("{name}-{}", MINUTES.start)
                };
                (job.clone(), json!({"batch.kubernetes.io/job-name": job, "job-name": job}))
            }
            _ => (name.to_string(), Value::Null),
        };
        crate::defaults::fill(&mut pod, json!({"metadata": {"labels": labels}}));
        let api_version = format!("{}/v1", self.group);
        let owner = json!({"apiVersion": api_version.trim_start_matches('/'), "kind": self.owner, "name": owner_name,
            "uid": text("uid").unwrap_or_default(), "controller": true});
        for (key, value) in [
            ("name", json!(name)),
            ("generateName", json!(format!("{name}-"))),
            ("namespace", json!(namespace)),
            ("ownerReferences", json!([owner])),
        ] {
            pod["metadata"][key] = value;
        }
        crate::defaults::add(&mut pod, namespace);
        pod
    }
}
