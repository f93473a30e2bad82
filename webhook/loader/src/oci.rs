//! Modules in OCI registries, with the media types that Kubewarden uses.

mod connection;
mod credentials;
mod reference;
mod repository;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use ring::digest::{Algorithm, SHA256, SHA384, SHA512, digest};
use serde::Deserialize;
use serde_json::json;
use wasmgate_core::{Registry, one_line};
use wasmgate_wasm::{LoadError, MAX_MODULE_BYTES};

use crate::load::{hex, sha256};
use connection::Operation;
use reference::Reference;
use repository::Repository;

pub const PREFIX: &str = "oci://";
/// wasmgate writes the first. Other tools for wasm artifacts write the second.
const LAYER_TYPES: [&str; 2] = ["application/vnd.wasm.content.layer.v1+wasm", "application/wasm"];
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v1+json";
/// wasmgate writes the first.
const MANIFEST_TYPES: [&str; 4] = [
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
];
const MAX_MANIFEST_BYTES: usize = 1 << 20;
/// How many manifests one pull reads, which also ends a chain of indexes.
const MAX_MANIFESTS: usize = 8;

#[derive(Clone, Debug, thiserror::Error)]
pub enum RegistryError {
    #[error("expected oci://REGISTRY/REPOSITORY[:TAG][@sha256:DIGEST]")]
    Reference,
    #[error("a push takes a tag; the digest is its result")]
    PushToDigest,
    #[error(
        "registry.pullSecret works only in a WasmPolicy; set DOCKER_CONFIG to a folder with a config.json"
    )]
    PullSecretOutsideCluster,
    /// A CA file or a Docker config on this machine cannot be used.
    #[error("{0}")]
    Access(String),
    /// The registry did not answer, refused, or has something other than a module.
    #[error("{0}")]
    Transfer(String),
}

impl RegistryError {
    fn access(error: anyhow::Error) -> Self {
        Self::Access(format!("{error:#}"))
    }

    fn transfer(error: anyhow::Error) -> Self {
        Self::Transfer(format!("{error:#}"))
    }
}

/// How to reach a registry and log in to it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// Docker's `config.json`, or a pull secret's copy of one. Only the logins written in it count.
    pub docker_config: Option<Vec<u8>>,
    /// Trusted beside the system's CAs.
    pub ca_pem: Option<String>,
    pub plain_http: bool,
}

/// A module in a registry, found but not downloaded yet.
pub(crate) struct Layer {
    repository: Repository,
    pub digest: String,
    pub size: usize,
}

/// An image manifest, which has layers, or an index, which has manifests.
#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    #[serde(default)]
    media_type: String,
    digest: String,
    size: u64,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    architecture: Option<String>,
}

impl Access {
    /// With no login.
    pub fn anonymous(registry: &Registry) -> Result<Self, RegistryError> {
        let read = |file: &Path| {
            std::fs::read_to_string(file).with_context(|| format!("the CA file {}", file.display()))
        };
        let from_file = registry.ca_file.as_deref().map(read).transpose().map_err(RegistryError::access)?;
        let ca_pem = registry.ca_bundle.clone().into_iter().chain(from_file).reduce(|a, b| a + "\n" + &b);
        Ok(Self { docker_config: None, ca_pem, plain_http: registry.plain_http })
    }

    /// With this user's `docker login`, if there is one.
    pub fn local(reference: &str, registry: &Registry) -> Result<Self, RegistryError> {
        if registry.pull_secret.is_some() {
            return Err(RegistryError::PullSecretOutsideCluster);
        }
        let docker_config = credentials::local(&reference.parse()?).map_err(RegistryError::access)?;
        Ok(Self { docker_config, ..Self::anonymous(registry)? })
    }

    pub fn with_login(self, reference: &str, username: &str, password: &str) -> Result<Self, RegistryError> {
        let docker_config = credentials::config_of(&reference.parse()?, username, password);
        Ok(Self { docker_config: Some(docker_config), ..self })
    }
}

impl Layer {
    /// Blocks. From an index it takes the first module, looking first at entries whose platform is wasm.
    pub fn find(reference: &str, access: &Access) -> Result<Self, RegistryError> {
        Self::search(&reference.parse()?, access).map_err(RegistryError::transfer)
    }

    fn search(reference: &Reference, access: &Access) -> Result<Self> {
        let mut repository = Repository::open(reference, access, Operation::Pull)?;
        let mut pending = vec![reference.digest.as_ref().unwrap_or(&reference.tag).clone()];
        for _ in 0..MAX_MANIFESTS {
            let Some(name) = pending.pop() else { break };
            let Manifest { layers, manifests } = read_manifest(&mut repository, &name)?;
            let mut modules =
                layers.into_iter().flatten().filter(|it| LAYER_TYPES.contains(&&*it.media_type));
            if let (Some(Descriptor { digest, size, .. }), None) = (modules.next(), modules.next()) {
                ensure!(size <= MAX_MODULE_BYTES as u64, LoadError::TooLarge);
                algorithm_of(&digest)?;
                return Ok(Self { repository, digest, size: size as usize });
            }
            let mut entries = manifests.unwrap_or_default();
            entries.sort_by_key(|entry| {
                match entry.platform.as_ref().and_then(|it| it.architecture.as_deref()) {
                    Some("wasm" | "wasm32") => 0,
                    None => 1,
                    Some(_) => 2,
                }
            });
            for entry in entries.into_iter().take(MAX_MANIFESTS).rev() {
                algorithm_of(&entry.digest)?;
                pending.push(entry.digest);
            }
        }
        bail!("not a policy: it must have one layer of the type {}", LAYER_TYPES[0])
    }

    /// Blocks. It asks by digest alone, so that no URL in the manifest is followed.
    pub fn download(mut self) -> Result<Vec<u8>, RegistryError> {
        let mut fetch = || {
            let url = self.repository.url(&format!("blobs/{}", self.digest))?;
            let answer = self.repository.send(Method::GET, url, self.size, |it| it).context("its layer")?;
            ensure!(!answer.is_cut, "its layer is longer than its manifest says");
            verify(&answer.body, &self.digest).context("its layer")?;
            Ok(answer.body)
        };
        fetch().map_err(RegistryError::transfer)
    }
}

/// `name` is a tag or a digest.
fn read_manifest(repository: &mut Repository, name: &str) -> Result<Manifest> {
    let url = repository.url(&format!("manifests/{name}"))?;
    let answer = repository
        .send(Method::GET, url, MAX_MANIFEST_BYTES, |it| it.header(ACCEPT, MANIFEST_TYPES.join(", ")))?;
    ensure!(!answer.is_cut, "its manifest is larger than {} MiB", MAX_MANIFEST_BYTES >> 20);
    if let Some(expected) = name.contains(':').then_some(name).or(answer.header("docker-content-digest")) {
        verify(&answer.body, expected).context("its manifest")?;
    }
    serde_json::from_slice(&answer.body).or_else(|error| {
        bail!("not a policy: its manifest is malformed: {}", one_line(&error.to_string(), 300))
    })
}

/// Blocks, and returns the reference with its digest.
pub fn push(reference: &str, wasm: &[u8], access: &Access) -> Result<String, RegistryError> {
    let reference: Reference = reference.parse()?;
    if reference.digest.is_some() {
        return Err(RegistryError::PushToDigest);
    }
    let digest = upload(&reference, wasm, access).map_err(RegistryError::transfer)?;
    Ok(format!("{PREFIX}{}/{}:{}@{digest}", reference.registry, reference.repository, reference.tag))
}

/// Returns the digest of the manifest.
fn upload(reference: &Reference, wasm: &[u8], access: &Access) -> Result<String> {
    let mut repository = Repository::open(reference, access, Operation::Push)?;
    let mut upload = |media_type: &str, blob: &[u8]| {
        let started =
            repository.send(Method::POST, repository.url("blobs/uploads/")?, 0, |it| it.body(""))?;
        let mut url =
            started.url.join(started.header("location").context("the registry began no upload")?)?;
        url.query_pairs_mut().append_pair("digest", &sha256(blob));
        repository.send(Method::PUT, url, 0, |request| {
            request.header(CONTENT_TYPE, "application/octet-stream").body(blob.to_vec())
        })?;
        anyhow::Ok(json!({"mediaType": media_type, "digest": sha256(blob), "size": blob.len()}))
    };
    let (layer, config) = (upload(LAYER_TYPES[0], wasm)?, upload(CONFIG_TYPE, b"{}")?);
    let manifest =
        json!({"schemaVersion": 2, "mediaType": MANIFEST_TYPES[0], "config": config, "layers": [layer]})
            .to_string();
    repository.send(Method::PUT, repository.url(&format!("manifests/{}", reference.tag))?, 0, |request| {
        request.header(CONTENT_TYPE, MANIFEST_TYPES[0]).body(manifest.clone())
    })?;
    Ok(sha256(manifest.as_bytes()))
}

/// Only a digest that passes this may go into a URL.
fn algorithm_of(digest: &str) -> Result<(&'static Algorithm, &str)> {
    let known = [("sha256:", &SHA256), ("sha384:", &SHA384), ("sha512:", &SHA512)];
    let found = known.into_iter().find_map(|(name, algorithm)| Some((algorithm, digest.strip_prefix(name)?)));
    let is_whole = |(algorithm, hex): &(&Algorithm, &str)| {
        hex.len() == 2 * algorithm.output_len() && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    found.filter(is_whole).with_context(|| format!("{} is not a SHA-2 digest", one_line(digest, 150)))
}

fn verify(bytes: &[u8], expected: &str) -> Result<()> {
    let (algorithm, wanted) = algorithm_of(expected)?;
    let found = hex(digest(algorithm, bytes).as_ref());
    ensure!(found.eq_ignore_ascii_case(wanted), "Invalid digest: expected {wanted}, got {found}");
    Ok(())
}
