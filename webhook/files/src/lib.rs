//! The work of `check` and `fix`: runs policies over manifests and node files, and repairs their text.

mod admission;
mod exclusions;
mod inputs;
mod interruptions;
mod judge;
mod judged;
mod known;
mod kustomize;
mod output;
mod places;
mod recognise;
mod skew;
mod survey;

pub use inputs::{Input, STDIN, read_inputs};
pub use judge::{OldObjects, Options, Repairs, judge};
pub use judged::Judged;
pub use kustomize::{KustomizeError, kustomize};
pub use output::{stream, write_back};
pub use skew::{OpenApiError, Reference, Skew};
