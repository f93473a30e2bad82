//! Rego that `opa build -t wasm` compiled, in Gatekeeper's style or OPA's.

mod builtins;
mod bundle;
mod data;
mod machine;
mod memory;
mod snapshots;
mod sprintf;
mod style;
mod term;

use std::sync::Arc;

use wasmgate_core::json::Document;
use wasmgate_core::{Evaluator, Failure, Input, PendingReply, Review};
use wasmtime::Module;

use crate::kubewarden::metadata::Metadata;
use crate::{LoadError, Loaded};
pub use bundle::Bundle;
use data::Data;
use machine::{Given, Machine};
pub use memory::with_own_memory;
use snapshots::Snapshots;
use style::Style;

pub const VERSION_EXPORT: &str = "opa_wasm_abi_version";

struct Rego {
    machine: Arc<Machine>,
    entrypoint: u32,
    style: Style,
    /// The bundle's own data.
    data: Arc<Document>,
    snapshots: Snapshots,
}

pub fn load(module: &Module, metadata: &Metadata, data: Option<&[u8]>) -> Result<Loaded, LoadError> {
    let data = Document::parse(data.unwrap_or(b"{}").to_vec())
        .map_err(|error| LoadError::NotAPolicy(format!("the bundle's data.json is {error}")))?;
    let (machine, entrypoints) = Machine::link(module)?;
    let (entrypoint, style) = Style::choose(&entrypoints, metadata.execution_mode.as_deref())?;
    let evaluator = Arc::new(Rego {
        machine: machine.into(),
        entrypoint,
        style,
        data: data.into(),
        snapshots: Snapshots::default(),
    });
    Ok(Loaded { interface: style.interface(), description: metadata.description(), evaluator })
}

impl Rego {
    async fn results(&self, review: &Review, input: &Input<'_>) -> Result<Vec<u8>, Failure> {
        let (document, data) = (self.style.input(review, input), Data::new(self.style, &self.data, input));
        if input.lookups.is_empty() {
            let json = data.contents(input.inventory)?.json;
            return self.machine.evaluate(self.entrypoint, &document, Given::Json(&json), input).await;
        }
        let (snapshot, changes) = self.snapshots.current(&self.machine, &data, input).await?;
        self.machine
            .evaluate(self.entrypoint, &document, Given::Parsed(&snapshot.parsed, &changes), input)
            .await
    }
}

impl Evaluator for Rego {
    fn evaluate<'a>(&'a self, review: &'a Review, input: Input<'a>) -> PendingReply<'a> {
        Box::pin(async move {
            let results = self.results(review, &input).await?;
            let results = Document::parse(results).map_err(|error| format!("its result is {error}"))?;
            let result = results.root().first_child().and_then(|first| first.get("result"));
            self.style.reply(result.ok_or("its result is undefined")?, review, &input)
        })
    }

    fn warm_up(&self, input: Input<'_>) {
        if !input.lookups.is_empty() {
            // The first request tries again, and reports the error.
            let _ =
                self.snapshots.subscribe(&self.machine, &Data::new(self.style, &self.data, &input), &input);
        }
    }

    /// Rego has no way to refuse settings.
    fn check_settings(&self, _: Input<'_>) -> Result<(), Failure> {
        Ok(())
    }
}
