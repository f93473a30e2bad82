//! An AdmissionReview, indexed once and shared by every policy.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::{Document, Node, ParseError};
use crate::kinds::{Resource, group_and_version};
use crate::{API_GROUP, Action, Edit, GroupVersionKind, Path, Step, abi};

#[derive(Clone)]
pub struct Review {
    document: Arc<Document>,
    request: u32,
    object: Option<u32>,
    /// The index of the labels of the object and of the old object, so that selectors need not search for them. The
    /// outer `None` means that there is no such object.
    labels: [Option<Option<u32>>; 2],
    pub(crate) attributes: Arc<Attributes>,
    pub(crate) is_manifest: bool,
}

/// The parts of a request that rules match on. No edit changes them.
pub(crate) struct Attributes {
    pub operation: Operation,
    pub group: String,
    pub version: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub node_file: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    #[default]
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ReviewError {
    #[error(transparent)]
    Json(#[from] ParseError),
    #[error("not an AdmissionReview: {0}")]
    Shape(&'static str),
}

const VERSIONS: [&str; 2] = ["admission.k8s.io/v1", "admission.k8s.io/v1beta1"];
const NODE_FILE: &str = "NodeFile";

impl Review {
    pub fn parse(body: impl Into<Bytes>) -> Result<Self, ReviewError> {
        let document = Document::parse(body)?;
        let root = document.root();
        if !root.str_at(&["apiVersion"]).is_some_and(|version| VERSIONS.contains(&&*version)) {
            return Err(ReviewError::Shape("apiVersion must be admission.k8s.io/v1 or v1beta1"));
        }
        let request = root.get("request").filter(|request| request.is_object());
        let request = request.ok_or(ReviewError::Shape("it has no request"))?;
        request.str_at(&["uid"]).ok_or(ReviewError::Shape("request.uid is missing"))?;
        let attributes = Arc::new(Attributes::read(request)?);
        Ok(Self::indexed(request.index(), document, attributes))
    }

    fn indexed(request: u32, document: Document, attributes: Arc<Attributes>) -> Self {
        let labels = ["object", "oldObject"].map(|key| {
            let object = document.node(request)?.at(&[key])?;
            Some(object.at(&["metadata", "labels"]).map(Node::index))
        });
        let object = document.node(request).and_then(|request| request.at(&["object"])).map(Node::index);
        Self { document: Arc::new(document), request, object, labels, attributes, is_manifest: false }
    }

    /// Marks the object as one that no API server has accepted, so that its version and fields may be any.
    pub fn of_a_manifest(self) -> Self {
        Self { is_manifest: true, ..self }
    }

    /// Makes a review of a node's file, such as a Corefile. Only policies that ask for node files see it. The file's
    /// text is the only member of the object's `data`.
    pub fn for_node_file(name: &str, text: &str) -> Result<Self, ReviewError> {
        let api_version = format!("{API_GROUP}/v1");
        let object = json!({"apiVersion": api_version, "kind": NODE_FILE, "metadata": {"name": name}, "data": {name: text}});
        RequestBuilder::create(&object).build()
    }

    pub fn document(&self) -> &Arc<Document> {
        &self.document
    }

    pub fn request(&self) -> Node<'_> {
        self.document.node(self.request).unwrap_or(self.document.root())
    }

    pub fn object(&self) -> Option<Node<'_>> {
        self.document.node(self.object?)
    }

    pub fn old_object(&self) -> Option<Node<'_>> {
        self.request().at(&["oldObject"])
    }

    /// The object, or on DELETE the stored one.
    pub fn subject(&self) -> Option<Node<'_>> {
        self.object().or_else(|| self.old_object())
    }

    /// The labels, if any, of each object that the request has.
    pub(crate) fn labels(&self) -> impl Iterator<Item = Option<Node<'_>>> {
        self.labels.iter().flatten().map(|index| self.document.node((*index)?))
    }

    pub fn operation(&self) -> Operation {
        self.attributes.operation
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        if self.attributes.is_namespaced() { &self.attributes.namespace } else { "" }
    }

    pub fn resource(&self) -> &str {
        &self.attributes.resource
    }

    pub fn is(&self, group: &str, resource: &str) -> bool {
        self.attributes.group == group && self.attributes.resource == resource
    }

    /// Returns the review with `edits` applied to its object. Only the smallest subtree that holds them all is
    /// serialised again.
    pub(crate) fn edited(&self, mut edits: Vec<Edit>) -> Result<Self, String> {
        let mut part = self.object().ok_or("there is no object to edit")?;
        let mut above = Path::default();
        while let Some(step) = shared_step(&edits, above.0.len())
            && let Some(child) = part.find(std::slice::from_ref(step))
        {
            above.0.push(step.clone());
            part = child;
        }
        edits.iter_mut().for_each(|edit| drop(edit.path.0.drain(..above.0.len())));
        let document = match &edits[..] {
            // The usual edit sets one field, and then its neighbours need not be read.
            [Edit { path, action: Action::Set(value) }]
                if let [Step::Key(key)] = &path.0[..]
                    && part.is_object() =>
            {
                part.get(key).map_or_else(|| part.with_member(key, value), |old| old.replaced_with(value))
            }
            _ => {
                let mut value = part.to_value();
                abi::apply(&mut value, edits).map_err(|mut error| {
                    error.path.0.splice(..0, above.0.clone());
                    error.to_string()
                })?;
                if above.is_root() && !value.is_object() {
                    return Err("the edited object is not a map".to_owned());
                }
                part.replaced_with(&value)
            }
        };
        let document = document.map_err(|error| format!("the edited object is {error}"))?;
        Ok(Self {
            is_manifest: self.is_manifest,
            ..Self::indexed(self.request, document, self.attributes.clone())
        })
    }

    /// Makes a request that writes the stored object, to learn which faults a policy already finds in it.
    pub(crate) fn replay_of_old_object(&self, operation: Operation) -> Option<Self> {
        let (stored, operation_json) = (self.old_object()?.raw(), json!(operation).to_string());
        let old_object = if operation == Operation::Update { stored } else { b"null" };
        let mut members: Vec<Vec<u8>> = Vec::new();
        for member in self.request().children() {
            let key = member.key()?;
            let value = match &*key {
                "object" => stored,
                "oldObject" => old_object,
                "operation" => operation_json.as_bytes(),
                _ => member.raw(),
            };
            members.push([format!("{}:", json!(key)).as_bytes(), value].concat());
        }
        let head = format!(r#"{{"apiVersion":"{}","request":{{"#, VERSIONS[0]);
        Self::parse([head.as_bytes(), &members.join(&b','), b"}}"].concat()).ok()
    }
}

/// Returns the step at `depth` if every edit's path passes through it and continues below it.
fn shared_step(edits: &[Edit], depth: usize) -> Option<&Step> {
    let step = edits.first()?.path.0.get(depth)?;
    edits.iter().all(|edit| edit.path.0.len() > depth + 1 && edit.path.0[depth] == *step).then_some(step)
}

impl Attributes {
    fn read(request: Node<'_>) -> Result<Self, ReviewError> {
        let text = |keys: &[&str]| request.str_at(keys).map(Cow::into_owned).unwrap_or_default();
        let operation = serde_json::from_value(text(&["operation"]).into())
            .map_err(|_| ReviewError::Shape("request.operation must be CREATE, UPDATE, DELETE or CONNECT"))?;
        match request.at(&["object"]) {
            Some(object) if !object.is_object() => {
                return Err(ReviewError::Shape("request.object is not a map"));
            }
            None if matches!(operation, Operation::Create | Operation::Update) => {
                return Err(ReviewError::Shape("request.object is missing"));
            }
            _ => {}
        }
        let (group, version, resource) = match text(&["resource", "resource"]) {
            resource if resource.is_empty() => {
                guess_resource(request).ok_or(ReviewError::Shape("request.resource is missing"))?
            }
            resource => (text(&["resource", "group"]), text(&["resource", "version"]), resource),
        };
        Ok(Self {
            operation,
            node_file: group == API_GROUP && text(&["kind", "kind"]) == NODE_FILE,
            group,
            version,
            resource,
            subresource: text(&["subResource"]),
            namespace: text(&["namespace"]),
        })
    }

    /// A request about a Namespace has its name as `namespace`, although a Namespace is cluster-scoped.
    pub fn is_namespaced(&self) -> bool {
        !self.namespace.is_empty() && !self.is_about_a_namespace()
    }

    pub fn is_about_a_namespace(&self) -> bool {
        self.group.is_empty() && self.resource == "namespaces"
    }
}

/// The group, version and resource of a review that was written by hand without them.
fn guess_resource(request: Node<'_>) -> Option<(String, String, String)> {
    let object = request.at(&["object"]).or(request.at(&["oldObject"]))?;
    let kind = GroupVersionKind::new(&object.str_at(&["apiVersion"])?, &object.str_at(&["kind"])?);
    let (group, version) = kind.group_and_version();
    Some((group.to_owned(), version.to_owned(), Resource::guess(group, &kind.kind).plural))
}

/// Builds the request that an API server would send about an object.
#[derive(Clone)]
pub struct RequestBuilder<'a> {
    pub operation: Operation,
    pub object: &'a Value,
    pub old_object: &'a Value,
    /// The namespace of a namespaced object that does not state one.
    pub default_namespace: &'a str,
    /// Guessed from the kind when it is not given.
    pub resource: Option<Resource>,
    pub user_info: Value,
    /// Further members of the AdmissionRequest. A map is merged into the default member, and anything else replaces
    /// it.
    pub overrides: Value,
}

impl<'a> RequestBuilder<'a> {
    pub fn create(object: &'a Value) -> Self {
        Self {
            operation: Operation::Create,
            object,
            old_object: &Value::Null,
            default_namespace: "default",
            resource: None,
            user_info: json!({"username": "wasmgate", "groups": ["system:authenticated"]}),
            overrides: Value::Null,
        }
    }

    pub fn build(self) -> Result<Review, ReviewError> {
        let subject = if self.object.is_null() { self.old_object } else { self.object };
        let (Some(api_version), Some(kind)) = (subject["apiVersion"].as_str(), subject["kind"].as_str())
        else {
            return Err(ReviewError::Shape("the object needs an apiVersion and a kind"));
        };
        let (group, version) = group_and_version(api_version);
        let Resource { plural, namespaced } = self.resource.unwrap_or_else(|| Resource::guess(group, kind));
        let name = subject["metadata"]["name"].as_str().unwrap_or_default();
        let namespace = match subject["metadata"]["namespace"].as_str() {
            _ if (group, kind) == ("", "Namespace") => name,
            _ if !namespaced => "",
            None | Some("") => self.default_namespace,
            Some(own) => own,
        };
        let kind = json!({"group": group, "version": version, "kind": kind});
        let resource = json!({"group": group, "version": version, "resource": plural});
        let mut review = json!({"apiVersion": VERSIONS[0], "kind": "AdmissionReview", "request": {
            "uid": "00000000-0000-0000-0000-000000000000",
            "kind": kind, "resource": resource, "requestKind": kind, "requestResource": resource,
            "name": name, "operation": self.operation, "userInfo": self.user_info, "dryRun": false,
            "object": self.object, "oldObject": self.old_object,
        }});
        if !namespace.is_empty() {
            review["request"]["namespace"] = namespace.into();
        }
        for (key, value) in self.overrides.as_object().into_iter().flatten() {
            match (&mut review["request"][key], value) {
                (Value::Object(usual), Value::Object(stated)) => usual.extend(stated.clone()),
                (member, _) => *member = value.clone(),
            }
        }
        Review::parse(review.to_string())
    }
}
