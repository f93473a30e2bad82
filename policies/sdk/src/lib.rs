//! Write wasmgate policies in Rust.
//!
//! A policy is one function. It reads the request through [`Node`]s, which point into the host's
//! index of the JSON, and it denies, warns or edits at those same nodes. Saying nothing admits.
//!
//! ```
//! use wasmgate_sdk::{Request, json, testing::Case};
//!
//! fn evaluate(request: Request) {
//!     for container in request.containers() {
//!         let privileged = container.get("securityContext").get("privileged");
//!         if privileged.is_true() {
//!             privileged.deny("remove it, and add only the capabilities that the container needs");
//!         }
//!     }
//! }
//!
//! let pod = json!({"apiVersion": "v1", "kind": "Pod",
//!     "spec": {"containers": [{"securityContext": {"privileged": true}}]}});
//! assert!(Case::create(pod).run(evaluate).is_denied());
//! ```
//!
//! [`policy!`] exports the function from a module.

#[doc(hidden)]
pub mod abi;
#[cfg(any(test, all(feature = "arena", target_family = "wasm")))]
mod arena;
#[doc(hidden)]
pub mod entry;
mod host;
pub mod log;
#[doc(hidden)]
pub mod merge;
mod node;
mod request;
#[cfg(not(target_family = "wasm"))]
pub mod testing;

pub use entry::{Outcome, Settings};
pub use node::{Children, Node, Reporter};
pub use request::{Operation, Request};
pub use serde_json::{self, Map, Value, json};
