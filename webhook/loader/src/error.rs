//! Why a module cannot be loaded.

use std::io;
use std::sync::Arc;

use wasmgate_wasm::LoadError;

use crate::builtin_names;
use crate::oci::RegistryError;

/// It can be cloned, because every policy that names a module gets the same error.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ModuleError {
    #[error("there is no built-in {0:?}; there are {all}", all = Vec::from_iter(builtin_names()).join(", "))]
    UnknownBuiltin(String),
    #[error("No such file or directory; for the built-in, write builtin:{0}")]
    BuiltinWithoutPrefix(&'static str),
    #[error("a ConfigMap can be named only in a WasmPolicy")]
    ConfigMapOutsideCluster,
    #[error("a module is a file, builtin:NAME or oci://REFERENCE")]
    UnknownScheme,
    #[error("{0}")]
    Read(Arc<io::Error>),
    #[error("bad gzip data: {0}")]
    Gzip(Arc<io::Error>),
    #[error(transparent)]
    Registry(#[from] RegistryError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error("the policy pins {pinned}, but the module in its ConfigMap is {found}")]
    OtherDigest { pinned: String, found: String },
    #[error("its description (policy.yaml): {0}")]
    Description(String),
    /// Any of the others, with the module's path or reference.
    #[error("{module}: {cause}")]
    Named { module: String, cause: Box<Self> },
}

impl ModuleError {
    pub(crate) fn named(self, module: impl ToString) -> Self {
        Self::Named { module: module.to_string(), cause: Box::new(self) }
    }
}
