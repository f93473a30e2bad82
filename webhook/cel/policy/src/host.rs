//! Gives expressions their inputs and the objects that they look up.

use std::sync::OnceLock;

use serde_json::json;
use wasmgate_cel::{Error, Host, Input, Pace, Query, Value};
use wasmgate_core::json::{Document, Node};
use wasmgate_core::{CelRequest, Failure, GroupVersionKind, Inventory, ObjectName};

use crate::compile::Compiled;

pub struct PolicyHost<'a> {
    pub request: CelRequest<'a>,
    policy: &'a Compiled,
    inventory: &'a Inventory,
    params: Option<Node<'a>>,
    /// The object after the mutations so far.
    object: Option<&'a Document>,
    namespace: OnceLock<Result<Option<Document>, Error>>,
    found: OnceLock<Box<boxcar::Vec<Document>>>,
}

impl<'a> PolicyHost<'a> {
    pub fn new(
        policy: &'a Compiled,
        request: CelRequest<'a>,
        inventory: &'a Inventory,
        params: Option<Node<'a>>,
        object: Option<&'a Document>,
    ) -> Self {
        Self {
            request,
            policy,
            inventory,
            params,
            object,
            namespace: OnceLock::new(),
            found: OnceLock::new(),
        }
    }

    /// The failure for an error of the expression at `key`.
    pub fn failure(&self, key: &str, error: &Error) -> Failure {
        match error {
            Error::Unavailable(cause) if self.inventory.is_of_files() => {
                Failure::Undecided(cause.to_string())
            }
            _ => self.request.failure(key, error),
        }
    }

    pub fn object(&self) -> Option<Node<'a>> {
        self.object.map(Document::root).or(self.request.review.object())
    }

    fn namespace(&self) -> Result<Option<Document>, Error> {
        let name = self.request.review.namespace();
        if name.is_empty() {
            return Ok(None);
        }
        if !self.policy.reads_namespace {
            let named = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            return Document::from_value(&named).map(Some).map_err(unavailable);
        }
        let found = self
            .inventory
            .get(&GroupVersionKind::namespace(), &ObjectName::new("", name))
            .map_err(unavailable)?;
        let place = if self.inventory.is_of_files() { "among the files" } else { "known" };
        let json = found
            .ok_or_else(|| unavailable(format!("it reads the Namespace {name:?}, which is not {place}")))?;
        Document::parse(json).map(Some).map_err(unavailable)
    }

    fn keep(&self, document: Document) -> Result<Node<'_>, Error> {
        let CelRequest { meter, limits, .. } = self.request;
        meter.add_bytes(document.index_bytes());
        if meter.bytes() > limits.memory_bytes() {
            return Err(Error::OutOfMemory);
        }
        let found = self.found.get_or_init(Box::default);
        Ok(found[found.push(document)].root())
    }
}

impl Host for PolicyHost<'_> {
    fn input(&self, input: Input) -> Result<Value<'_>, Error> {
        let node = match input {
            Input::Object => self.object(),
            Input::Params => self.params,
            Input::NamespaceObject => self
                .namespace
                .get_or_init(|| self.namespace())
                .as_ref()
                .map_err(Error::clone)?
                .as_ref()
                .map(Document::root),
            Input::OldObject | Input::Request => return self.request.input(input),
        };
        Ok(node.map_or(Value::Null, Value::of_json))
    }

    fn look_up(&self, query: Query<'_>) -> Result<Value<'_>, Error> {
        let mut resources = self.policy.resources.iter();
        let known =
            resources.find(|(it, _)| it.api_version == query.api_version && it.resource == query.resource);
        let (_, kind) = known.ok_or("it looks up a resource that it did not name at load")?;
        let parse = |json| self.keep(Document::parse(json).map_err(unavailable)?);
        let Some(name) = query.name else {
            let listed = self
                .inventory
                .list(kind, Some(query.namespace).filter(|it| !it.is_empty()))
                .map_err(unavailable)?;
            let items = listed.into_iter().map(|(_, json)| parse(json)).collect::<Result<Vec<_>, _>>()?;
            return Ok(Value::of_json_items(items.into_iter()));
        };
        let found = self.inventory.get(kind, &ObjectName::new(query.namespace, name)).map_err(unavailable)?;
        parse(found.ok_or_else(|| format!("resource.Get() found no such {}", kind.kind))?).map(Value::of_json)
    }

    fn pace(&self, bytes: usize) -> Pace {
        self.request.pace(bytes)
    }
}

fn unavailable(cause: impl ToString) -> Error {
    Error::Unavailable(cause.to_string().into())
}
