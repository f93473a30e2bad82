//! Gives expressions their inputs and the objects that they look up.

use std::sync::{Arc, OnceLock};

use serde_json::json;
use wasmgate_cel::{Error, Host, Input, Pace, Query, Value, Wanted};
use wasmgate_core::json::{Document, Node};
use wasmgate_core::{CelRequest, Failure, GroupVersionKind, Inventory, Listing, Lookup, ObjectName};

use crate::compile::Compiled;

pub struct PolicyHost<'a> {
    pub request: CelRequest<'a>,
    policy: &'a Compiled,
    inventory: &'a Inventory,
    lookups: &'a [Lookup],
    params: Option<Node<'a>>,
    /// The object after the mutations so far.
    object: Option<&'a Document>,
    namespace: OnceLock<Result<Option<Arc<Document>>, Error>>,
    found: OnceLock<Box<boxcar::Vec<Arc<Listing>>>>,
}

impl<'a> PolicyHost<'a> {
    pub fn new(
        policy: &'a Compiled,
        request: CelRequest<'a>,
        input: &wasmgate_core::Input<'a>,
        params: Option<Node<'a>>,
        object: Option<&'a Document>,
    ) -> Self {
        Self {
            request,
            policy,
            inventory: input.inventory,
            lookups: input.lookups,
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

    fn namespace(&self) -> Result<Option<Arc<Document>>, Error> {
        let name = self.request.review.namespace();
        if name.is_empty() {
            return Ok(None);
        }
        if !self.policy.reads_namespace {
            let named = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            return Document::from_value(&named).map(|it| Some(it.into())).map_err(unavailable);
        }
        let lookup = Lookup::among(self.lookups, &GroupVersionKind::namespace()).map_err(unavailable)?;
        let found = self.inventory.get(lookup, &ObjectName::new("", name)).map_err(unavailable)?;
        let place = if self.inventory.is_of_files() { "among the files" } else { "known" };
        found
            .map(Some)
            .ok_or_else(|| unavailable(format!("it reads the Namespace {name:?}, which is not {place}")))
    }

    fn keep(&self, listing: Arc<Listing>) -> Result<impl Iterator<Item = Node<'_>>, Error> {
        let CelRequest { meter, limits, .. } = self.request;
        meter.add_bytes(listing.own_bytes() + listing.objects().len() * size_of::<Value<'_>>());
        if meter.bytes() > limits.memory_bytes() {
            return Err(Error::OutOfMemory);
        }
        let found = self.found.get_or_init(Box::default);
        Ok(found[found.push(listing)].objects().iter().map(|object| object.root()))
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
                .as_deref()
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
        let lookup = Lookup::among(self.lookups, kind).map_err(unavailable)?;
        let namespace = Some(query.namespace).filter(|it| !it.is_empty());
        let found = self.inventory.read(lookup, |table| match &query.wanted {
            Wanted::All => Ok(table.list(namespace)),
            Wanted::Named(name) => {
                Ok(Arc::new(table.get(&ObjectName::new(query.namespace, name)).into_iter().collect()))
            }
            Wanted::Having(key, value) => {
                table.find(key, Document::from_value(value).map_err(|it| it.to_string())?.root(), namespace)
            }
        });
        let mut found = self.keep(found.map_err(unavailable)??)?;
        if !matches!(query.wanted, Wanted::Named(_)) {
            return Ok(Value::of_json_items(found));
        }
        Ok(Value::of_json(found.next().ok_or_else(|| format!("resource.Get() found no such {}", kind.kind))?))
    }

    fn pace(&self, bytes: usize) -> Pace {
        self.request.pace(bytes)
    }
}

fn unavailable(cause: impl ToString) -> Error {
    Error::Unavailable(cause.to_string().into())
}
