use serde_json::{Value, json};

use crate::abi::{NOWHERE, root};
use crate::{Node, host};

/// What a policy is asked about.
#[derive(Clone, Copy, Debug)]
pub struct Request(pub(crate) ());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

impl Request {
    /// The object, with the edits of the policies before this one. It does not exist on DELETE.
    pub fn object(self) -> Node {
        Node(host::root(root::OBJECT))
    }

    /// The stored object, on UPDATE and DELETE.
    pub fn old_object(self) -> Node {
        Node(host::root(root::OLD_OBJECT))
    }

    /// Any member of the AdmissionRequest, such as `userInfo`, `namespace` or `dryRun`.
    pub fn get(self, key: &str) -> Node {
        Node(host::root(root::REQUEST)).get(key)
    }

    pub fn operation(self) -> Operation {
        let operation = self.get("operation");
        [("CREATE", Operation::Create), ("UPDATE", Operation::Update), ("DELETE", Operation::Delete)]
            .into_iter()
            .find_map(|(name, known)| operation.is(name).then_some(known))
            .unwrap_or(Operation::Connect)
    }

    /// The facts that `policy.yaml` asks for, as far as they are known: `clusterDNS`, `kubeVersion`, `nodes`.
    pub fn cluster(self) -> Node {
        Node(host::root(root::CLUSTER))
    }

    /// The object itself if it is a Pod, else the workload's pod template: a node with `metadata` and `spec`.
    pub fn pod(self) -> Node {
        let object = self.object();
        if object.get("kind").is("Pod") {
            return object;
        }
        ["spec.template", "spec.jobTemplate.spec.template", "template"]
            .into_iter()
            .map(|path| object.at(path))
            .find(|template| template.at("spec.containers").is_array())
            .unwrap_or(Node(NOWHERE))
    }

    /// The pod spec of a Pod or of any workload. It does not exist for other objects.
    pub fn pod_spec(self) -> Node {
        self.pod().get("spec")
    }

    /// The init, ordinary and ephemeral containers of a Pod or of any workload.
    pub fn containers(self) -> impl Iterator<Item = Node> {
        let spec = self.pod_spec();
        ["initContainers", "containers", "ephemeralContainers"]
            .into_iter()
            .flat_map(move |key| spec.get(key).children())
    }

    /// One object of a kind listed under `lookups` in `policy.yaml`. It may not exist.
    pub fn lookup(self, api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Node {
        let query = json!({"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name});
        Node(host::lookup(&query.to_string()))
    }

    /// The objects of a kind listed under `lookups`, in one namespace or in all.
    pub fn list(self, api_version: &str, kind: &str, namespace: Option<&str>) -> crate::Children {
        let query = json!({"apiVersion": api_version, "kind": kind, "namespace": namespace});
        Node(host::lookup(&query.to_string())).children()
    }

    /// Like [`Self::list`], for the objects that have `value` at `key`. The key must be among the lookup's `keys`.
    /// It takes no longer in a large cluster than in a small one.
    pub fn find(
        self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        (key, value): (&str, Value),
    ) -> crate::Children {
        let query = json!({"apiVersion": api_version, "kind": kind, "namespace": namespace, "key": key, "value": value});
        Node(host::lookup(&query.to_string())).children()
    }
}
