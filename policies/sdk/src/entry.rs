//! The exports of a module.

use std::fmt::Display;

use serde::de::DeserializeOwned;

use crate::abi::root;
use crate::{Node, Request, host};

/// Exports a policy, and embeds the `policy.yaml` that stands beside `Cargo.toml`.
///
/// - `policy!(evaluate)` takes `fn evaluate(request: Request)`.
/// - `policy!(evaluate, MySettings)` takes `fn evaluate(request: Request, settings: &MySettings)`.
///
/// The function may also return a `Result`. An error or a panic fails the evaluation with its message,
/// and the policy's `failurePolicy` then decides.
#[macro_export]
macro_rules! policy {
    ($evaluate:path) => {
        $crate::policy!(@export
            $crate::entry::evaluate($evaluate),
            $crate::entry::refuse_settings()
        );
    };
    ($evaluate:path, $settings:ty) => {
        $crate::policy!(@export
            $crate::entry::evaluate_with::<$settings, _>($evaluate),
            $crate::entry::check_settings::<$settings>()
        );
    };
    (@export $evaluate:expr, $check_settings:expr) => {
        #[allow(unsafe_code, dead_code)]
        const _: () = {
            const TEXT: &[u8] = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/policy.yaml"));

            #[cfg_attr(target_family = "wasm", unsafe(link_section = "wasmgate.policy"))]
            static DESCRIPTION: [u8; TEXT.len()] = *TEXT.first_chunk().expect("the length is its own");

            #[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
            extern "C" fn wasmgate_evaluate() {
                $evaluate
            }

            #[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
            extern "C" fn wasmgate_check_settings() {
                $check_settings
            }
        };
    };
}

/// A policy's typed settings. A policy does not load with settings that fail to parse or to check.
pub trait Settings: DeserializeOwned {
    /// Checks what the types cannot. Start the message with the key at fault.
    fn check(&self, _cluster: Node) -> Result<(), String> {
        Ok(())
    }
}

/// What a policy function may return: nothing, or a `Result` whose error fails the evaluation.
pub trait Outcome {
    #[doc(hidden)]
    fn failure(self) -> Option<String>;
}

impl Outcome for () {
    fn failure(self) -> Option<String> {
        None
    }
}

impl<E: Display> Outcome for Result<(), E> {
    fn failure(self) -> Option<String> {
        self.err().map(|error| error.to_string())
    }
}

pub fn evaluate<O: Outcome>(policy: impl FnOnce(Request) -> O) {
    #[cfg(target_family = "wasm")]
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|at| format!(" at {}:{}", at.file(), at.line())).unwrap_or_default();
        host::fail(&format!("panicked{place}: {}", panic.payload_as_str().unwrap_or("no message")));
    }));
    if let Some(cause) = policy(Request(())).failure() {
        host::fail(&cause);
    }
}

pub fn evaluate_with<S: Settings, O: Outcome>(policy: impl FnOnce(Request, &S) -> O) {
    evaluate(|request| policy(request, &settings().parse()?).failure().map_or(Ok(()), Err::<(), String>));
}

pub fn check_settings<S: Settings>() {
    evaluate(|request| settings().parse::<S>()?.check(request.cluster()));
}

pub fn refuse_settings() {
    if let Some(setting) = settings().children().next() {
        host::fail(&format!("{}: this policy takes no settings", setting.key()));
    }
}

fn settings() -> Node {
    Node(host::root(root::SETTINGS))
}
