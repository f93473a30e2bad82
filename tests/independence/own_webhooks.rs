//! The oracle: each policy as a webhook of its own, on a server that does no matching at all.

use std::sync::{Arc, Mutex};

use axum::body::{Body, to_bytes};
use axum::http::Request;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use wasmgate_server::{Listener, Router, Tls};

use crate::support::guests::echo_policy;
use crate::support::lab::{Lab, MUTATING, VALIDATING};
use crate::support::wait_until;

#[derive(Clone, Copy, Debug)]
pub enum Behaviour {
    Admits,
    Denies,
    Fails,
    /// It fails on an object of any other apiVersion.
    Expects(&'static str),
    Labels(&'static str, &'static str),
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub name: String,
    pub behaviour: Behaviour,
    pub is_mutating: bool,
    pub fails_closed: bool,
    pub monitors: bool,
    /// The keys that a policy and a webhook have in common.
    pub matching: Value,
    pub excludes_pods: bool,
}

/// It has no policies while it is down.
pub struct OwnWebhooks {
    policies: Arc<Mutex<Option<Vec<Policy>>>>,
    url: String,
    ca_bundle: String,
    _runtime: Runtime,
}

impl Policy {
    pub fn config_entry(&self) -> Value {
        let mut reply = match self.behaviour {
            Behaviour::Admits => json!({}),
            Behaviour::Denies => json!({"denials": [{"message": "no"}]}),
            Behaviour::Fails => json!({"patch": [{"op": "remove", "path": "/absent"}]}),
            Behaviour::Expects(version) => {
                json!({"patch": [{"op": "test", "path": "/apiVersion", "value": version}]})
            }
            Behaviour::Labels(key, value) => json!({"patch": label_patch(key, value)}),
        };
        reply["warnings"] = json!([{"message": self.mark()}]);
        let mut entry = echo_policy(&self.name, reply, self.matching.clone());
        entry["phase"] = json!(if self.is_mutating { "mutating" } else { "validating" });
        entry["failurePolicy"] = json!(if self.fails_closed { "Fail" } else { "Ignore" });
        entry["mode"] = json!(if self.monitors { "monitor" } else { "enforce" });
        if self.excludes_pods {
            entry["excludeRules"] =
                json!([{"operations": ["*"], "apiGroups": [""], "resources": ["pods/*"]}]);
        }
        entry
    }

    /// The warning that shows that the policy has run.
    fn mark(&self) -> String {
        format!("<{}>", self.name)
    }

    fn respond(&self, object: &Value) -> Value {
        let fails = match self.behaviour {
            Behaviour::Fails => true,
            Behaviour::Expects(version) => object["apiVersion"] != version,
            Behaviour::Labels(..) => !object["metadata"]["labels"].is_object(),
            Behaviour::Admits | Behaviour::Denies => false,
        };
        let refusal = json!({"allowed": false, "status": {"code": 403}});
        let mut response = json!({"allowed": true, "warnings": [self.mark()]});
        match self.behaviour {
            _ if fails && self.fails_closed && !self.monitors => return refusal,
            _ if fails => response["warnings"] = json!([]),
            _ if self.monitors => {}
            Behaviour::Denies => return refusal,
            Behaviour::Labels(key, value) => {
                response["patchType"] = json!("JSONPatch");
                response["patch"] = json!(BASE64_STANDARD.encode(label_patch(key, value).to_string()));
            }
            _ => {}
        }
        response
    }
}

fn label_patch(key: &str, value: &str) -> Value {
    json!([{"op": "add", "path": format!("/metadata/labels/{key}"), "value": value}])
}

impl OwnWebhooks {
    pub fn start() -> Self {
        let (runtime, policies) = (Runtime::new().unwrap(), Arc::<Mutex<Option<Vec<Policy>>>>::default());
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let tls = Arc::<Tls>::default();
        tls.set_certificate(issued.cert.pem().as_bytes(), issued.signing_key.serialize_pem().as_bytes())
            .unwrap();
        let known = policies.clone();
        let answer = async move |request: Request<Body>| {
            let name = request.uri().path()[1..].to_owned();
            let review: Value =
                serde_json::from_slice(&to_bytes(request.into_body(), 1 << 20).await.unwrap()).unwrap();
            let policy = known.lock().unwrap().iter().flatten().find(|policy| policy.name == name).cloned();
            let Some(policy) = policy else { return Err(axum::http::StatusCode::SERVICE_UNAVAILABLE) };
            let mut response = policy.respond(&review["request"]["object"]);
            response["uid"] = review["request"]["uid"].clone();
            let answer =
                json!({"apiVersion": review["apiVersion"], "kind": "AdmissionReview", "response": response});
            Ok(([("content-type", "application/json")], answer.to_string()))
        };
        let listener = runtime.block_on(async { Listener::bind(([127, 0, 0, 1], 0).into()).unwrap() });
        let url = format!("https://{}", listener.address());
        runtime.spawn(listener.serve(
            Router::new().fallback(answer),
            Some(tls),
            Arc::default(),
            std::future::pending::<()>(),
        ));
        Self { policies, url, ca_bundle: BASE64_STANDARD.encode(issued.cert.pem()), _runtime: runtime }
    }

    pub fn register(&self, lab: &Lab, policies: &[Policy]) {
        *self.policies.lock().unwrap() = Some(policies.to_vec());
        for (path, is_mutating) in [(MUTATING, true), (VALIDATING, false)] {
            let webhooks: Vec<_> = policies
                .iter()
                .filter(|it| it.is_mutating == is_mutating)
                .map(|it| self.webhook(it))
                .collect();
            lab.send("DELETE", path, &json!({}));
            lab.create(
                path.trim_end_matches("/wasmgate"),
                &json!({"metadata": {"name": "wasmgate"}, "webhooks": webhooks}),
            );
        }
    }

    pub fn go_down(&self) {
        *self.policies.lock().unwrap() = None;
    }

    fn webhook(&self, policy: &Policy) -> Value {
        let mut webhook = json!({
            "name": format!("{}.example.com", policy.name),
            "clientConfig": {"url": format!("{}/{}", self.url, policy.name), "caBundle": self.ca_bundle},
            "failurePolicy": if policy.fails_closed && !policy.monitors { "Fail" } else { "Ignore" },
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        json_patch::merge(&mut webhook, &policy.matching);
        if policy.is_mutating {
            webhook["reinvocationPolicy"] = json!("IfNeeded");
        }
        if policy.excludes_pods {
            let not_pods = json!({"name": "not-pods", "expression": "request.resource.resource != 'pods'"});
            webhook["matchConditions"].as_array_mut().unwrap().push(not_pods);
        }
        webhook
    }
}

/// Defines a namespaced custom resource whose plural is `namespaces`.
pub fn define_lookalike_namespaces(lab: &Lab) {
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let spec = json!({"group": "example.com", "scope": "Namespaced", "names": {"plural": "namespaces", "kind": "Space"}, "versions": [version]});
    let crd = json!({"metadata": {"name": "namespaces.example.com"}, "spec": spec});
    lab.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd);
    let space = json!({"apiVersion": "example.com/v1", "kind": "Space", "metadata": {"name": "s"}});
    wait_until("it is served", || {
        let request =
            lab.request_as("admin", "POST", "/apis/example.com/v1/namespaces/default/namespaces?dryRun=All");
        request.json(&space).send().unwrap().status() == 201
    });
}
