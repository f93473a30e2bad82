//! Draws sets of policies and requests, and compares wasmgate on one API server with a webhook for each
//! policy on another. `WASMGATE_DIFFERENTIAL_SETS` and `WASMGATE_DIFFERENTIAL_SEED` give a longer or another run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::NAME_LABEL;
use super::own_webhooks::{Behaviour, OwnWebhooks, Policy, define_lookalike_namespaces};
use crate::support::guests::pod;
use crate::support::lab::Lab;

const NAMESPACES: [&str; 3] = ["default", "dev", "prod"];
const REQUESTS_WHILE_UP: usize = 40;
const REQUESTS_WHILE_DOWN: usize = 15;

#[derive(Debug)]
struct Request {
    method: &'static str,
    path: String,
    body: Value,
}

#[derive(Debug, PartialEq)]
enum Answer {
    Refused,
    Admitted { status: u16, labels: Value, policies_that_ran: BTreeSet<String> },
}

struct Dice(TestRunner);

impl Dice {
    fn pick<T: Clone + std::fmt::Debug + 'static>(&mut self, choices: &[T]) -> T {
        select(choices.to_vec()).new_tree(&mut self.0).unwrap().current()
    }

    fn one_in(&mut self, count: u8) -> bool {
        (0..count).new_tree(&mut self.0).unwrap().current() == 0
    }

    fn rule(&mut self) -> Value {
        let (group, versions, resource) = self.pick(&[
            ("", &["v1", "*"][..], "pods"),
            ("", &["*"], "pods/*"),
            ("", &["*"], "pods/exec"),
            ("", &["v1", "*"], "configmaps"),
            ("", &["*"], "namespaces"),
            ("", &["*"], "namespaces/status"),
            ("", &["*"], "*"),
            ("apps", &["v1", "*"], "deployments"),
            ("autoscaling", &["v1", "v2", "*"], "horizontalpodautoscalers"),
            ("autoscaling", &["v1", "v2"], "*"),
            ("*", &["*"], "*/scale"),
            ("*", &["*", "v1"], "*"),
            ("*", &["*"], "*/*"),
        ]);
        let operations = self.pick(&[
            &["*"][..],
            &["*"],
            &["CREATE"],
            &["CREATE", "UPDATE"],
            &["UPDATE", "DELETE", "CONNECT"],
        ]);
        let scope = self.pick(&["*", "*", "*", "*", "Namespaced", "Cluster"]);
        json!({"operations": operations, "apiGroups": [group], "apiVersions": [self.pick(versions)], "resources": [resource], "scope": scope})
    }

    fn selector(&mut self, key: &str, values: [&str; 2]) -> Value {
        let operator = self.pick(&["In", "NotIn", "Exists", "DoesNotExist"]);
        let values =
            if operator.ends_with("In") { vec![values[usize::from(self.one_in(2))]] } else { Vec::new() };
        json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
    }

    fn matching(&mut self) -> Value {
        let rules: Vec<_> = (0..self.pick(&[1, 2, 3])).map(|_| self.rule()).collect();
        let mut matching = json!({"rules": rules, "matchConditions": []});
        if self.one_in(3) {
            let key = self.pick(&["env", NAME_LABEL]);
            matching["namespaceSelector"] = self.selector(key, ["dev", "prod"]);
        }
        if self.one_in(3) {
            matching["objectSelector"] = self.selector("tier", ["web", "db"]);
        }
        if self.one_in(3) {
            let expression = self.pick(&[
                "object.metadata.labels.tier == 'web'",
                "request.operation != 'UPDATE'",
                "oldObject == null || oldObject.metadata.name == 'web'",
                "object != null && has(object.metadata) && has(object.metadata.labels) && 'tier' in object.metadata.labels",
                "request.userInfo.username.startsWith('adm')",
            ]);
            matching["matchConditions"] = super::condition(expression);
        }
        matching
    }

    fn policies(&mut self) -> Vec<Policy> {
        use Behaviour::{Admits, Denies, Expects, Fails, Labels};
        let mut policies: Vec<Policy> = Vec::new();
        for number in 0..self.pick(&[2, 4, 6, 8]) {
            let mut matching = self.matching();
            // Policies that match alike, or nearly so, are the ones that share a webhook.
            if !policies.is_empty() && self.one_in(2) {
                let rules = std::mem::replace(&mut matching, self.pick(&policies).matching)["rules"].take();
                if self.one_in(2) {
                    matching["rules"] = rules;
                }
            }
            let is_mutating = self.one_in(2);
            let behaviour = match is_mutating && !self.one_in(3) {
                true => self.pick(&[
                    Labels("tier", "web"),
                    Labels("tier", "db"),
                    Labels("env", "prod"),
                    Labels("by", "a"),
                    Labels("by", "b"),
                ]),
                false => self.pick(&[
                    Admits,
                    Admits,
                    Admits,
                    Denies,
                    Fails,
                    Expects("autoscaling/v2"),
                    Expects("v1"),
                ]),
            };
            let (fails_closed, monitors, excludes_pods) = (self.one_in(2), self.one_in(5), self.one_in(8));
            policies.push(Policy {
                name: format!("p{number}"),
                behaviour,
                is_mutating,
                fails_closed,
                monitors,
                matching,
                excludes_pods,
            });
        }
        policies
    }

    fn request(&mut self) -> Request {
        let (namespace, name) = (self.pick(&NAMESPACES), self.pick(&["web", "plain"]));
        let labels = self.pick(&[
            json!({"a": "b"}),
            json!({"tier": "web"}),
            json!({"tier": "db", "env": "dev"}),
            json!({"env": "prod"}),
            json!({}),
        ]);
        let (collection, mut object) = self.pick(&kinds(namespace));
        let relabel = json!({"metadata": {"labels": labels}});
        let (method, path, body) = match self.pick(&[0, 0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 6, 7, 8]) {
            0 => {
                object["metadata"] = json!({"name": "new", "labels": labels});
                ("POST", collection, object)
            }
            1 => ("PATCH", format!("{collection}/{name}"), relabel),
            2 => ("DELETE", format!("{collection}/{name}"), json!({"dryRun": ["All"]})),
            3 => ("PATCH", format!("/api/v1/namespaces/{namespace}/pods/{name}/status"), relabel),
            4 => ("POST", format!("/api/v1/namespaces/{namespace}/pods/{name}/exec"), json!({})),
            5 => (
                "PATCH",
                format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}/scale"),
                json!({"spec": {"replicas": 3}}),
            ),
            6 => ("PATCH", format!("/api/v1/namespaces/{namespace}{}", self.pick(&["", "/status"])), relabel),
            7 => (
                "POST",
                "/api/v1/namespaces".to_owned(),
                json!({"metadata": {"name": "new", "labels": labels}}),
            ),
            _ => {
                let mut metadata = json!({"generateName": "x-", "labels": labels});
                metadata["labels"][NAME_LABEL] = json!(self.pick(&["wasmgate-system", "dev"]));
                let space = json!({"apiVersion": "example.com/v1", "kind": "Space", "metadata": metadata});
                match self.one_in(2) {
                    true => ("POST", "/api/v1/namespaces".to_owned(), json!({"metadata": metadata})),
                    false => {
                        ("POST", format!("/apis/example.com/v1/namespaces/{namespace}/namespaces"), space)
                    }
                }
            }
        };
        Request { method, path, body }
    }
}

/// Collections, each with an object that lacks only its metadata.
fn kinds(namespace: &str) -> Vec<(String, Value)> {
    let within = |root: &str, resource: &str| format!("{root}/namespaces/{namespace}/{resource}");
    let template = json!({"metadata": {"labels": {"app": "a"}}, "spec": pod("p", namespace)["spec"]});
    let scaler = json!({"spec": {"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}});
    vec![
        (within("/api/v1", "pods"), json!({"spec": template["spec"]})),
        (within("/api/v1", "configmaps"), json!({})),
        (
            within("/apis/apps/v1", "deployments"),
            json!({"spec": {"selector": {"matchLabels": {"app": "a"}}, "template": template}}),
        ),
        (within("/apis/autoscaling/v1", "horizontalpodautoscalers"), scaler.clone()),
        (within("/apis/autoscaling/v2", "horizontalpodautoscalers"), scaler),
        (
            within("/apis/example.com/v1", "namespaces"),
            json!({"apiVersion": "example.com/v1", "kind": "Space"}),
        ),
        ("/apis/rbac.authorization.k8s.io/v1/clusterroles".to_owned(), json!({})),
    ]
}

fn furnished_lab() -> Lab {
    let lab = Lab::start();
    define_lookalike_namespaces(&lab);
    NAMESPACES[1..].iter().for_each(|name| lab.add_namespace(name, json!({"env": name})));
    for (collection, mut object) in NAMESPACES.into_iter().flat_map(kinds) {
        for metadata in [json!({"name": "web", "labels": {"tier": "web"}}), json!({"name": "plain"})] {
            object["metadata"] = metadata;
            let (status, answer) = lab.send("POST", &collection, &object);
            assert!([201, 409].contains(&status), "{answer}");
        }
    }
    lab
}

fn answer(lab: &Lab, Request { method, path, body }: &Request) -> Answer {
    let media_type = if *method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let query = if path.ends_with("exec") { "command=sh&stdout=true" } else { "dryRun=All" };
    let request =
        lab.request_as("admin", method, &format!("{path}?{query}")).header("content-type", media_type);
    let response = request.body(body.to_string()).send().unwrap();
    let warnings = response.headers().get_all("warning").iter().map(|warning| warning.to_str().unwrap());
    let policies_that_ran =
        warnings.filter_map(|text| Some(text.split_once('<')?.1.split_once('>')?.0.to_owned())).collect();
    let status = response.status().as_u16();
    let mut labels = response.json::<Value>().unwrap()["metadata"]["labels"].take();
    // It holds the generated name.
    labels.as_object_mut().map(|labels| labels.remove(NAME_LABEL));
    if [403, 500].contains(&status) {
        Answer::Refused
    } else {
        Answer::Admitted { status, labels, policies_that_ran }
    }
}

#[test]
fn wasmgate_gives_what_a_webhook_for_each_policy_would() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (sets, seed) = (number("WASMGATE_DIFFERENTIAL_SETS", 8), number("WASMGATE_DIFFERENTIAL_SEED", 1));
    let mut dice = Dice(TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() }));
    let (ours, theirs, oracle) = (furnished_lab(), furnished_lab(), OwnWebhooks::start());
    let mut tally = BTreeMap::<_, usize>::new();
    for set in 0..sets {
        let policies = dice.policies();
        let entries: Vec<_> = policies.iter().map(Policy::config_entry).collect();
        oracle.register(&theirs, &policies);
        let mut server = Some(ours.replica(&entries).start());
        for count in 0..REQUESTS_WHILE_UP + REQUESTS_WHILE_DOWN {
            if count == REQUESTS_WHILE_UP {
                server = None;
                oracle.go_down();
            }
            let request = dice.request();
            let mut answers = [&ours, &theirs].map(|lab| answer(lab, &request));
            // An API server takes in a new configuration a moment after it is stored.
            if count == 0 || answers[0] != answers[1] {
                std::thread::sleep(Duration::from_millis(if count == 0 { 100 } else { 2000 }));
                answers = [&ours, &theirs].map(|lab| answer(lab, &request));
            }
            let state = if server.is_some() { "up" } else { "down" };
            assert_eq!(
                answers[0],
                answers[1],
                "set {set}, wasmgate {state}: {request:?}\n{}",
                json!(entries)
            );
            let outcome = match &answers[0] {
                Answer::Refused => "refused",
                Answer::Admitted { policies_that_ran, .. } if policies_that_ran.is_empty() => "unseen",
                Answer::Admitted { .. } => "admitted",
            };
            *tally.entry((state, outcome)).or_default() += 1;
        }
    }
    println!("{tally:?}");
    assert_eq!(tally.len(), 5, "the draws leave an outcome untried: {tally:?}");
}
