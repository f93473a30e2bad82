//! The work of `check` and `fix`: runs policies over manifests and node files, and repairs their text.

mod inputs;
mod judge;
mod kustomize;
mod output;
mod places;
mod recognise;
mod skew;
mod survey;

pub use inputs::{Input, STDIN, read_inputs};
pub use judge::{Judged, Options, judge};
pub use kustomize::{KustomizeError, kustomize};
pub use output::stream;
pub use skew::{OpenApiError, Reference, Skew};
