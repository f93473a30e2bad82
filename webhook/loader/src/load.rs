//! From a module's name to a policy that can run.

use std::borrow::Cow;
use std::collections::HashMap;
use std::env;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use flate2::read::MultiGzDecoder;
use ring::digest::{SHA256, digest};
use wasmgate_bundle::BUILTINS;

use wasmgate_core::{Description, Facts, Module, Policy, PolicySpec, Registry};
use wasmgate_wasm::{LoadError, Loaded, MAX_MODULE_BYTES, Runtime};

use crate::CONFIG_MAP_PREFIX;
use crate::config::{Config, read_one_document};
use crate::oci::{self, Access};

/// Compiles each distinct module once, however many policies use it.
pub struct Loader {
    runtime: Runtime,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    /// By digest.
    modules: HashMap<String, Module>,
    /// The module's digest for each pinned OCI reference.
    pins: HashMap<String, String>,
}

impl Cache {
    fn find_pinned(&self, reference: &str) -> Option<&Module> {
        self.modules.get(self.pins.get(reference)?)
    }
}

pub enum Source<'a> {
    Builtin(&'a str),
    File(PathBuf),
    Oci(&'a str, Registry),
}

impl<'a> Source<'a> {
    pub fn parse(module: &'a str, folder: &Path) -> Self {
        match module.strip_prefix(PolicySpec::BUILTIN_PREFIX) {
            Some(name) => Self::Builtin(name),
            None if module.starts_with(oci::PREFIX) => Self::Oci(module, Registry::default()),
            None => Self::File(folder.join(module)),
        }
    }

    /// With the spec's way to reach a registry.
    pub fn of(spec: &'a PolicySpec, folder: &Path) -> Self {
        match Self::parse(&spec.module, folder) {
            Self::Oci(reference, _) => {
                let ca_file = spec.registry.ca_file.as_ref().map(|file| folder.join(file));
                Self::Oci(reference, Registry { ca_file, ..spec.registry.clone() })
            }
            other => other,
        }
    }
}

impl Loader {
    pub fn new() -> Result<Self> {
        Ok(Self { runtime: Runtime::new(compile_cache())?, cache: Mutex::default() })
    }

    /// Every policy of a config, or the first error with its file and key.
    pub fn policies(&self, config: &Config) -> Result<Vec<Arc<Policy>>> {
        let facts = Facts::new(config.cluster.clone());
        let load = |(index, spec): (usize, &PolicySpec)| {
            let module = self.module(&Source::of(spec, config.folder())).context("module");
            let policy =
                module.and_then(|module| Policy::new(spec, &module, &facts).map_err(|cause| anyhow!(cause)));
            policy.map(Arc::new).with_context(|| config.place_of(index))
        };
        config.policies.iter().enumerate().map(load).collect()
    }

    pub fn module(&self, source: &Source<'_>) -> Result<Module> {
        match source {
            Source::Builtin(name) => self.builtin(name),
            Source::File(path) => read_module(path)
                .map_err(|error| if path.exists() { error } else { explain_missing(path, error) })
                .and_then(|wasm| self.compile(&wasm))
                .with_context(|| path.display().to_string()),
            Source::Oci(reference, registry) => Access::local(reference, registry)
                .and_then(|access| self.pull(reference, &access))
                .with_context(|| reference.escape_debug().to_string()),
        }
    }

    /// A module in use that was pulled by digest is not pulled again, so its policy can be changed
    /// while the registry is away.
    pub fn pull(&self, reference: &str, access: &Access) -> Result<Module> {
        if let Some(module) = self.lock().find_pinned(reference) {
            return Ok(module.clone());
        }
        let module = self.compile(&oci::pull(reference, access)?)?;
        if reference.contains('@') {
            self.lock().pins.insert(reference.to_owned(), module.digest.clone());
        }
        Ok(module)
    }

    /// Takes a module as it is or gzipped.
    pub fn compile(&self, wasm: &[u8]) -> Result<Module> {
        let wasm = &*unpack(wasm)?;
        self.cached(sha256(wasm), || self.runtime.load(wasm))
    }

    /// Frees the code of modules that no policy uses any more.
    pub fn sweep(&self) {
        let Cache { modules, pins } = &mut *self.lock();
        modules.retain(|_, module| Arc::strong_count(&module.evaluator) > 1);
        pins.retain(|_, digest| modules.contains_key(digest));
    }

    #[allow(unsafe_code)]
    fn builtin(&self, name: &str) -> Result<Module> {
        let builtin = BUILTINS.iter().find(|builtin| builtin.name == name).with_context(|| {
            let names: Vec<_> = BUILTINS.iter().map(|builtin| builtin.name).collect();
            format!("there is no built-in {name:?}; there are {}", names.join(", "))
        })?;
        // SAFETY: this binary's own build made the machine code from that module.
        self.cached(spell_sha256(builtin.sha256), || unsafe {
            self.runtime.load_precompiled(builtin.wasm, builtin.machine_code)
        })
    }

    fn cached(&self, digest: String, load: impl FnOnce() -> Result<Loaded, LoadError>) -> Result<Module> {
        if let Some(module) = self.lock().modules.get(&digest) {
            return Ok(module.clone());
        }
        let Loaded { interface, description, evaluator } = load()?;
        let description = read_one_document(description.as_bytes())
            .and_then(|value| Description::from_value(&value).map_err(|cause| anyhow!(cause)))
            .context("its description (policy.yaml)")?;
        let module = Module { interface, digest: digest.clone(), description, evaluator };
        self.lock().modules.insert(digest, module.clone());
        Ok(module)
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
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

/// What is no file was often meant as another kind of module.
fn explain_missing(path: &Path, error: anyhow::Error) -> anyhow::Error {
    let written = path.to_string_lossy();
    match BUILTINS.iter().find(|builtin| path.ends_with(builtin.name)) {
        Some(builtin) => anyhow!("{error}; for the built-in, write builtin:{}", builtin.name),
        None if written.contains(CONFIG_MAP_PREFIX) => {
            anyhow!("a ConfigMap can be named only in a WasmPolicy")
        }
        None if written.contains("://") => anyhow!("a module is a file, builtin:NAME or oci://REFERENCE"),
        None => error,
    }
}

pub fn read_module(path: &Path) -> Result<Vec<u8>> {
    read_bounded(std::fs::File::open(path)?)
}

pub fn unpack(module: &[u8]) -> Result<Cow<'_, [u8]>> {
    match module {
        [0x1f, 0x8b, ..] => {
            read_bounded(MultiGzDecoder::new(module)).map(Cow::Owned).context("bad gzip data")
        }
        _ => Ok(Cow::Borrowed(module)),
    }
}

/// Reads one byte more than a module may have, which is enough to refuse it.
fn read_bounded(source: impl Read) -> Result<Vec<u8>> {
    let mut wasm = Vec::new();
    source.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut wasm)?;
    Ok(wasm)
}

/// As `sha256:HEX`.
pub fn sha256(bytes: &[u8]) -> String {
    spell_sha256(digest(&SHA256, bytes).as_ref())
}

fn spell_sha256(digest: &[u8]) -> String {
    digest.iter().fold("sha256:".to_owned(), |text, byte| text + &format!("{byte:02x}"))
}
