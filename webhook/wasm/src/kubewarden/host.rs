//! The host capabilities: logging, and Kubernetes objects from the declared lookups.
//!
//! What wasmgate cannot answer fails the evaluation. A guest that was told of it might carry on as if
//! there were nothing to find, and admit.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use wasmgate_core::abi::level;
use wasmgate_core::json::Document;
use wasmgate_core::{Budget, GroupVersionKind, Input, Inventory, Lookup, ObjectName, excerpt};
use wasmtime::{Error, Linker, Result, bail, format_err};

use super::selectors::Filter;
use crate::guest::{Caller, Guest, Log, split};
use crate::splice;

/// Longer than any real query or useful log line.
const MAX_PAYLOAD: usize = 64 << 10;

/// The error is one for the guest to handle.
pub type Answer = std::result::Result<Vec<u8>, String>;

pub struct Host {
    lookups: Arc<[Lookup]>,
    inventory: Arc<Inventory>,
}

/// Field masks only save space, so whole objects satisfy them.
#[derive(Deserialize)]
struct Query {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
    label_selector: Option<String>,
    field_selector: Option<String>,
}

/// Defines the import that takes a binding, a namespace, an operation and a payload. `deliver` hands
/// the answer to the guest, and gives the import's result.
pub fn define<T: 'static>(
    linker: &mut Linker<Guest<T>>,
    (module, name): (&str, &str),
    host: fn(&T) -> &Host,
    deliver: fn(&mut Guest<T>, Answer) -> Result<u32>,
) -> Result<()> {
    let call = move |mut caller: Caller<'_, T>, _: u32, _: u32, a, a_len, b, b_len, c, c_len| {
        let (memory, guest) = split(&mut caller)?;
        guest.budget.check_time()?;
        let payload = memory.bytes(c, c_len)?;
        let answer = match (memory.bytes(a, a_len)?, memory.bytes(b, b_len)?) {
            (b"tracing", b"log") => {
                log(&mut guest.log, payload);
                Ok(Vec::new())
            }
            (b"kubernetes", b"get_resource") => host(&guest.abi).get(&Query::read(payload)?)?,
            (b"kubernetes", b"list_resources_by_namespace" | b"list_resources_all") => {
                host(&guest.abi).list(&Query::read(payload)?, &mut guest.budget)?
            }
            (namespace, operation) => bail!(
                "it needs the host capability {}/{}, which wasmgate does not provide",
                excerpt(namespace),
                excerpt(operation)
            ),
        };
        deliver(guest, answer)
    };
    linker.func_wrap(module, name, call).map(drop)
}

fn log(log: &mut Log, event: &[u8]) {
    let Ok(event) = Document::parse(event[..event.len().min(MAX_PAYLOAD)].to_vec()) else { return };
    let text = |key| event.root().str_at(&[key]).unwrap_or_default();
    let level = match text("level").to_lowercase().as_str() {
        "trace" | "debug" => level::DEBUG,
        "warn" | "warning" => level::WARN,
        "error" => level::ERROR,
        _ => level::INFO,
    };
    log.write(level, text("message").as_bytes());
}

impl Query {
    fn read(payload: &[u8]) -> Result<Self> {
        if payload.len() > MAX_PAYLOAD {
            bail!("a lookup is longer than {MAX_PAYLOAD} bytes");
        }
        serde_json::from_slice(payload).map_err(|error| format_err!("a lookup is malformed: {error}"))
    }

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|namespace| !namespace.is_empty())
    }
}

impl Host {
    pub fn new(input: &Input<'_>) -> Self {
        Self { lookups: input.lookups.clone(), inventory: input.inventory.clone() }
    }

    fn get(&self, query: &Query) -> Result<Answer> {
        let lookup = self.declared(query)?;
        let name =
            query.name.as_deref().ok_or_else(|| format_err!("a lookup of {} has no name", lookup.gvk()))?;
        let find =
            |namespace| self.inventory.get(lookup, &ObjectName::new(namespace, name)).map_err(Error::msg);
        // Kubewarden ignores the namespace where the kind has none.
        let found = find(query.namespace().unwrap_or_default())?.or(find("")?);
        // Policies tell a missing object from other errors by these words.
        Ok(found.map(|object| object.root().raw().to_vec()).ok_or_else(|| {
            let Query { api_version, kind, namespace, .. } = query;
            format!("Cannot find {api_version}/{kind} named '{name}' inside of namespace '{namespace:?}'")
        }))
    }

    fn list(&self, query: &Query, budget: &mut Budget) -> Result<Answer> {
        let lookup = self.declared(query)?;
        let filter = match Filter::parse(query.label_selector.as_deref(), query.field_selector.as_deref()) {
            Ok(filter) => filter,
            Err(cause) => return Ok(Err(cause)),
        };
        let all = self.inventory.read(lookup, |table| table.list(query.namespace())).map_err(Error::msg)?;
        let mut items = Vec::new();
        for object in all.objects() {
            budget.check_time()?;
            if filter.is_empty() || filter.matches(object.root()) {
                budget.charge(object.root().raw().len())?;
                items.push(object.root().raw());
            }
        }
        let members = [
            ("apiVersion", json!(lookup.api_version).to_string().into_bytes()),
            ("kind", json!(format!("{}List", lookup.kind)).to_string().into_bytes()),
            ("metadata", b"{}".into()),
            ("items", [&b"["[..], &items.join(&b','), b"]"].concat()),
        ];
        let mut list = Vec::new();
        splice::map(&mut list, members);
        Ok(Ok(list))
    }

    fn declared(&self, query: &Query) -> Result<&Lookup> {
        Lookup::among(&self.lookups, &GroupVersionKind::new(&query.api_version, &query.kind))
            .map_err(Error::msg)
    }
}
