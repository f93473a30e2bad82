//! From a module's name to a policy that can run.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use wasmgate_bundle::BUILTINS;
use wasmgate_cel_policy as cel;
use wasmgate_core::{Description, Facts, Module, Policy, PolicySpec, one_line};
use wasmgate_wasm::{LoadError, Loaded, MAX_MODULE_BYTES, Runtime};

use crate::config::{Config, read_one_document};
use crate::oci::{Access, Layer};
use crate::source::{Source, explain_missing, read_module, unpack};
use crate::sync::{Semaphore, SingleFlight};
use crate::{ModuleError, PolicyManifest, in_order};

type Result<T, E = ModuleError> = std::result::Result<T, E>;

/// High enough that a few registries which do not answer cannot hold up the others.
const MAX_PULLS: usize = 32;
/// The most memory that layers may hold between the start of their download and the end of their compile.
const MAX_LAYER_BYTES: usize = MAX_MODULE_BYTES + (32 << 20);
/// How long a module that did not load is refused without another compile, at the least.
const FAILURE_LIFETIME: Duration = Duration::from_secs(60);

/// Pulls and compiles each distinct module once, however many policies ask for it at the same time.
pub struct Loader {
    runtime: Runtime,
    cache: Mutex<Cache>,
    /// Held while a module is unpacked and compiled, so that only one at a time takes memory.
    compiling: Mutex<()>,
    pulls: SingleFlight<(String, Access), Result<Module>>,
    connections: Semaphore,
    layer_bytes: Semaphore,
}

#[derive(Default)]
struct Cache {
    /// By digest.
    modules: HashMap<String, Module>,
    /// The module's digest for each pinned OCI reference, and for the digest of its gzipped form.
    aliases: HashMap<String, String>,
    /// Until when each digest that failed to load is refused, and why.
    failures: HashMap<String, (Instant, ModuleError)>,
}

impl Loader {
    pub fn new() -> Result<Self> {
        Ok(Self {
            runtime: Runtime::new(compile_cache())?,
            cache: Mutex::default(),
            compiling: Mutex::default(),
            pulls: SingleFlight::new(),
            connections: Semaphore::new(MAX_PULLS),
            layer_bytes: Semaphore::new(MAX_LAYER_BYTES),
        })
    }

    /// Every policy of a config, or the first error with its file and key.
    pub fn policies(&self, config: &Config) -> anyhow::Result<Vec<Arc<Policy>>> {
        let facts = Facts::new(config.cluster.clone());
        let mut loaded: Vec<(&PolicySpec, Module)> = Vec::new();
        let mut load = |index: usize| {
            let spec = &config.policies[index];
            let same = loaded.iter().find(|(it, _)| it.module == spec.module && it.registry == spec.registry);
            let module = match same {
                Some((_, module)) => module.clone(),
                None => self.module(&Source::of(spec, config.folder())).context("module")?,
            };
            loaded.push((spec, module.clone()));
            anyhow::Ok(Arc::new(Policy::new(spec, &module, &facts)?))
        };
        let own = (0..config.policies.len()).map(|index| load(index).with_context(|| config.place_of(index)));
        let own = own.collect::<anyhow::Result<Vec<_>>>()?;
        let from_files = config.policy_files.policies.iter().map(|manifest| {
            let load = || anyhow::Ok(Policy::new(&manifest.parse()?, &self.module_of(manifest)?, &facts)?);
            Ok((manifest.order(), Arc::new(load().with_context(|| manifest.origin.clone())?)))
        });
        Ok(in_order(&own, from_files.collect::<anyhow::Result<Vec<_>>>()?))
    }

    pub fn module_of(&self, manifest: &PolicyManifest) -> anyhow::Result<Module> {
        let module = match &manifest.module {
            Some(bytes) => self.compile_pinned(bytes, manifest.spec["module"].as_str().unwrap_or_default()),
            None => self.module(&Source::of(&manifest.parse()?, &manifest.folder)),
        };
        module.context("module")
    }

    pub fn module(&self, source: &Source<'_>) -> Result<Module> {
        match source {
            Source::Builtin(name) => self.builtin(name),
            Source::File(path) => read_module(path)
                .map_err(|error| explain_missing(path).unwrap_or(error))
                .and_then(|wasm| self.compile(&wasm))
                .map_err(|error| error.named(path.display())),
            Source::Oci(reference, registry) => Access::local(reference, registry)
                .map_err(ModuleError::from)
                .and_then(|access| self.pull(reference, &access))
                .map_err(|error| error.named(reference.escape_debug())),
        }
    }

    /// A module in use that was pulled by digest is not pulled again, so its policy can be changed
    /// while the registry is away.
    pub fn pull(&self, reference: &str, access: &Access) -> Result<Module> {
        let pull = || self.find(reference)?.map_or_else(|| self.download(reference, access), Ok);
        self.pulls.run((reference.to_owned(), access.clone()), pull)
    }

    /// For the bytes of a `configmap://` module, whose reference may end in its digest.
    pub fn compile_pinned(&self, bytes: &[u8], reference: &str) -> Result<Module> {
        if let Some((_, pinned)) = reference.split_once('@') {
            let found = sha256(&unpack(bytes)?);
            if found != pinned {
                return Err(ModuleError::OtherDigest { pinned: one_line(pinned, 80), found });
            }
        }
        self.compile(bytes)
    }

    /// Takes a module as it is or gzipped.
    pub fn compile(&self, bytes: &[u8]) -> Result<Module> {
        let key = sha256(bytes);
        if let Some(module) = self.find(&key)? {
            return Ok(module);
        }
        let _turn = self.compiling.lock();
        // Another thread may have compiled the same module while this one waited.
        if let Some(module) = self.find(&key)? {
            return Ok(module);
        }
        let started = Instant::now();
        let result = unpack(bytes).and_then(|wasm| self.cached(sha256(&wasm), || self.runtime.load(&wasm)));
        // Retries of a slow failure must leave most of the time to other modules.
        let retry_at = Instant::now() + FAILURE_LIFETIME.max(10 * started.elapsed());
        let Cache { aliases, failures, .. } = &mut *self.cache.lock();
        match &result {
            Ok(module) => _ = aliases.insert(key, module.digest.clone()),
            Err(error) => _ = failures.insert(key, (retry_at, error.clone())),
        }
        result
    }

    /// Frees the code of modules that no policy uses any more.
    pub fn sweep(&self) {
        let Cache { modules, aliases, failures } = &mut *self.cache.lock();
        modules.retain(|_, module| Arc::strong_count(&module.evaluator) > 1);
        aliases.retain(|_, digest| modules.contains_key(digest));
        failures.retain(|_, (retry_at, _)| Instant::now() < *retry_at);
    }

    /// A loaded module, or the error of one that failed a moment ago.
    fn find(&self, key: &str) -> Result<Option<Module>> {
        let cache = self.cache.lock();
        match cache.failures.get(key) {
            Some((retry_at, cause)) if Instant::now() < *retry_at => Err(cause.clone()),
            _ => Ok(cache.modules.get(cache.aliases.get(key).map_or(key, String::as_str)).cloned()),
        }
    }

    fn download(&self, reference: &str, access: &Access) -> Result<Module> {
        let _connection = self.connections.acquire(1);
        let layer = Layer::find(reference, access)?;
        let _memory = self.layer_bytes.acquire(layer.size);
        let module = self.find(&layer.digest)?.map_or_else(|| self.compile(&layer.download()?), Ok)?;
        if reference.contains('@') {
            self.cache.lock().aliases.insert(reference.to_owned(), module.digest.clone());
        }
        Ok(module)
    }

    #[allow(unsafe_code)]
    fn builtin(&self, name: &str) -> Result<Module> {
        if name == cel::NAME {
            let loaded = || {
                Ok(Loaded {
                    interface: cel::NAME,
                    description: cel::DESCRIPTION.to_owned(),
                    evaluator: Arc::new(cel::Cel),
                })
            };
            return self.cached(sha256(cel::DESCRIPTION.as_bytes()), loaded);
        }
        let builtin = BUILTINS.iter().find(|builtin| builtin.name == name);
        let builtin = builtin.ok_or_else(|| ModuleError::UnknownBuiltin(name.to_owned()))?;
        // SAFETY: this binary's own build made the machine code from that module.
        self.cached(format!("sha256:{}", hex(builtin.sha256)), || unsafe {
            self.runtime.load_precompiled(builtin.wasm, builtin.machine_code)
        })
    }

    fn cached(&self, digest: String, load: impl FnOnce() -> Result<Loaded, LoadError>) -> Result<Module> {
        if let Some(module) = self.cache.lock().modules.get(&digest) {
            return Ok(module.clone());
        }
        let Loaded { interface, description, evaluator } = load()?;
        let description = read_one_document(description.as_bytes())
            .and_then(|value| Ok(Description::from_value(&value)?))
            .map_err(|error| ModuleError::Description(format!("{error:#}")))?;
        let module = Module { interface, digest: digest.clone(), description, evaluator };
        Ok(self.cache.lock().modules.entry(digest).or_insert(module).clone())
    }
}

pub fn builtin_names() -> impl Iterator<Item = &'static str> {
    BUILTINS.iter().map(|builtin| builtin.name).chain([cel::NAME])
}

/// `WASMGATE_CACHE_DIR`, which turns the cache off when it is empty, or else the user's cache folder.
fn compile_cache() -> Option<wasmgate_wasm::Cache> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = match env::var_os("WASMGATE_CACHE_DIR") {
        Some(folder) if folder.is_empty() => return None,
        Some(folder) => folder.into(),
        None => {
            absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?.join("wasmgate")
        }
    };
    Some(wasmgate_wasm::Cache { folder })
}

/// The digest as `sha256:HEX`.
pub fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex(digest(&SHA256, bytes).as_ref()))
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
