//! The host's side of one evaluation: what the guest can read, and what it has answered so far.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use wasmgate_core::abi::{NOWHERE, action, form, report, root};
use wasmgate_core::json::Node;
use wasmgate_core::{Action, Budget, Edit, Input, Inventory, Lookup, Path, Reply, Report, Review, excerpt};
use wasmtime::{Result, bail, format_err};

use super::handles::{Handles, Place};
use super::query::Query;

const BYTES_PER_LOOKUP: usize = 256;

pub struct Session {
    pub handles: Handles,
    reply: Reply,
    /// The pages of the guest's memory that the host has written, which a kept instance must have restored.
    pub written_pages: u64,
    /// Absent while settings are checked.
    review: Option<Review>,
    request: u32,
    settings: u32,
    facts: u32,
    lookups: Arc<[Lookup]>,
    /// The handle that each query has got. A module may repeat a query in a loop.
    answered: BTreeMap<Vec<u8>, u32>,
    inventory: Arc<Inventory>,
}

impl Session {
    pub fn new(review: Option<&Review>, input: &Input<'_>) -> Self {
        let mut handles = Handles::default();
        let request = review.map_or(NOWHERE, |review| handles.add_node(review.document(), review.request()));
        Self {
            request,
            settings: handles.add(input.settings),
            facts: handles.add(input.facts),
            handles,
            reply: Reply::default(),
            written_pages: 0,
            review: review.cloned(),
            lookups: input.lookups.clone(),
            answered: BTreeMap::new(),
            inventory: input.inventory.clone(),
        }
    }

    /// Lets go of the request and of what was looked up, since the instance may be kept.
    pub fn finish(&mut self) -> Reply {
        (self.handles, self.review, self.answered) = Default::default();
        std::mem::take(&mut self.reply)
    }

    pub fn root(&mut self, which: u32, budget: &mut Budget) -> Result<u32> {
        match which {
            root::OBJECT => self.handles.get(self.request, b"object", budget),
            root::OLD_OBJECT => self.handles.get(self.request, b"oldObject", budget),
            root::REQUEST => Ok(self.request),
            root::SETTINGS => Ok(self.settings),
            root::CLUSTER => Ok(self.facts),
            _ => bail!("the module asked for root {which}, which does not exist"),
        }
    }

    pub fn read<'a>(&'a self, wanted: u32, handle: u32, place: Place<'a>) -> Result<Cow<'a, [u8]>> {
        let node = if let Place::Value(present) = place { Some(present.node) } else { None };
        Ok(match (wanted, node) {
            (form::TEXT, _) => node.and_then(Node::text).unwrap_or_default(),
            (form::KEY, Some(node)) => node.key_bytes().unwrap_or_default(),
            (form::KEY, None) if matches!(place, Place::Listing(_)) => Cow::default(),
            (form::KEY, None) => self.handles.absent_key(handle).unwrap_or_default().into(),
            (form::JSON, _) => node.map_or(&b"null"[..], Node::raw).into(),
            (form::PATH, _) => self.reported_path(handle)?.to_string().into_bytes().into(),
            _ => bail!("the module asked for form {wanted}, which does not exist"),
        })
    }

    pub fn lookup(&mut self, query: &[u8], budget: &mut Budget) -> Result<u32> {
        if let Some(handle) = self.answered.get(query) {
            return Ok(*handle);
        }
        let parsed = Query::parse(query, budget)?;
        let found = parsed.run(&self.lookups, &self.inventory)?;
        budget.charge(query.len() + found.own_bytes() + BYTES_PER_LOOKUP)?;
        let list = self.handles.add_listing(found)?;
        let handle = if parsed.is_for_one_object() { self.handles.first(list)? } else { list };
        self.answered.insert(query.to_vec(), handle);
        Ok(handle)
    }

    pub fn edit(&mut self, wanted: u32, handle: u32, json: &[u8], budget: &mut Budget) -> Result<()> {
        let object = self.review.as_ref().and_then(Review::object);
        let path = object.map(|object| self.handles.path(object, handle)).transpose()?.flatten();
        let path = path.ok_or_else(|| format_err!("it edited something other than the request's object"))?;
        budget.charge(size_of::<Edit>() + path.footprint())?;
        let mut value = || budget.parse("an edit's value", json);
        let action = match wanted {
            action::SET => Action::Set(value()?),
            action::REMOVE => Action::Remove,
            action::APPEND => Action::Append(value()?),
            action::INSERT_BEFORE => Action::InsertBefore(value()?),
            _ => bail!("the module asked for action {wanted}, which does not exist"),
        };
        self.reply.edits.push(Edit { path, action });
        Ok(())
    }

    pub fn report(
        &mut self,
        kind: u32,
        handle: u32,
        span: Range<usize>,
        code: Option<String>,
        text: &[u8],
        budget: &mut Budget,
    ) -> Result<()> {
        let path = self.reported_path(handle)?;
        let reports = match kind {
            report::DENY => &mut self.reply.denials,
            report::WARN => &mut self.reply.warnings,
            report::EXPLAIN => &mut self.reply.explanations,
            _ => bail!("the module made a report of kind {kind}, which does not exist"),
        };
        if reports.len() < Reply::MAX_REPORTS {
            budget.charge(path.footprint())?;
            let span = (!span.is_empty()).then_some(span);
            reports.push(Report { path, span, message: excerpt(text), code });
        }
        Ok(())
    }

    pub fn take_json_reply(&mut self, json: &[u8], budget: &mut Budget) -> Result<()> {
        Ok(self.reply.add_json(json, self.review.as_ref(), budget)?)
    }

    fn reported_path(&self, handle: u32) -> Result<Path> {
        let Some(subject) = self.review.as_ref().and_then(Review::subject) else {
            return Ok(Path::default());
        };
        Ok(self.handles.path(subject, handle)?.unwrap_or_default())
    }
}
