//! Modules in OCI registries, with the media types that Kubewarden uses.

mod connection;
mod credentials;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use futures_util::TryStreamExt;
use oci_client::client::{Config, ImageLayer};
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciImageManifest, WASM_CONFIG_MEDIA_TYPE,
    WASM_LAYER_MEDIA_TYPE,
};
use oci_client::{Reference, RegistryOperation};
use wasmgate_core::Registry;
use wasmgate_wasm::{LoadError, MAX_MODULE_BYTES};

use crate::load::sha256;

pub const PREFIX: &str = "oci://";
/// The second is what other tools for wasm artifacts write.
const LAYER_TYPES: [&str; 2] = [WASM_LAYER_MEDIA_TYPE, "application/wasm"];

#[derive(Clone, Default)]
pub struct Access {
    /// Docker's `config.json`, or a pull secret's copy of one. Only the logins written in it count.
    pub docker_config: Option<Vec<u8>>,
    /// Trusted beside the system's CAs.
    pub ca_pem: Option<String>,
    pub plain_http: bool,
}

impl Access {
    /// With no login.
    pub fn anonymous(registry: &Registry) -> Result<Self> {
        let read = |file: &Path| {
            std::fs::read_to_string(file).with_context(|| format!("the CA file {}", file.display()))
        };
        let from_file = registry.ca_file.as_deref().map(read).transpose()?;
        let ca_pem = registry.ca_bundle.clone().into_iter().chain(from_file).reduce(|a, b| a + "\n" + &b);
        Ok(Self { docker_config: None, ca_pem, plain_http: registry.plain_http })
    }

    /// With this user's `docker login`, if there is one.
    pub fn local(reference: &str, registry: &Registry) -> Result<Self> {
        ensure!(
            registry.pull_secret.is_none(),
            "registry.pullSecret works only in a WasmPolicy; set DOCKER_CONFIG to a folder with a config.json"
        );
        Ok(Self { docker_config: credentials::local(&parse(reference)?)?, ..Self::anonymous(registry)? })
    }

    pub fn with_login(self, reference: &str, username: &str, password: &str) -> Result<Self> {
        Ok(Self {
            docker_config: Some(credentials::config_of(&parse(reference)?, username, password)),
            ..self
        })
    }
}

/// Blocks. The manifest is checked against the reference's digest, and the module against the manifest.
pub fn pull(reference: &str, access: &Access) -> Result<Vec<u8>> {
    let reference = parse(reference)?;
    connection::with(&reference, access, RegistryOperation::Pull, async |client, login| {
        let types = [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE];
        let (manifest, _) = client.pull_manifest_raw(&reference, login, &types).await?;
        let manifest: OciImageManifest =
            serde_json::from_slice(&manifest).context("not a policy: its manifest lists no layers")?;
        let mut modules = manifest.layers.iter().filter(|layer| LAYER_TYPES.contains(&&*layer.media_type));
        let (Some(layer), None) = (modules.next(), modules.next()) else {
            bail!("not a policy: it must have one layer of the type {WASM_LAYER_MEDIA_TYPE}");
        };
        let size = usize::try_from(layer.size).ok().filter(|size| *size <= MAX_MODULE_BYTES);
        let size = size.ok_or(LoadError::TooLarge)?;
        // By digest alone, so that no URL in the manifest is followed.
        let mut chunks = client.pull_blob_stream(&reference, layer.digest.as_str()).await?.stream;
        let mut wasm = Vec::new();
        while let Some(chunk) = chunks.try_next().await.context("its layer")? {
            ensure!(wasm.len() + chunk.len() <= size, "its layer is longer than its manifest says");
            wasm.extend_from_slice(&chunk);
        }
        Ok(wasm)
    })
}

/// Blocks, and returns the reference with its digest.
pub fn push(reference: &str, wasm: &[u8], access: &Access) -> Result<String> {
    let reference = parse(reference)?;
    ensure!(reference.digest().is_none(), "a push takes a tag; the digest is its result");
    let layer = ImageLayer::new(wasm.to_vec(), WASM_LAYER_MEDIA_TYPE.to_owned(), None);
    let config = Config::new(&b"{}"[..], WASM_CONFIG_MEDIA_TYPE.to_owned(), None);
    let mut manifest = OciImageManifest::build(std::slice::from_ref(&layer), &config, None);
    manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.to_owned());
    let manifest = serde_json::to_vec(&manifest)?;
    let pinned = format!("{PREFIX}{}@{}", reference.whole(), sha256(&manifest));
    connection::with(&reference, access, RegistryOperation::Push, async |client, _| {
        for blob in [layer.data, config.data] {
            client.push_blob(&reference, blob.clone(), &sha256(&blob)).await?;
        }
        client.push_manifest_raw(&reference, manifest, OCI_IMAGE_MEDIA_TYPE.parse()?).await?;
        Ok(pinned)
    })
}

fn parse(reference: &str) -> Result<Reference> {
    const FORM: &str = "expected oci://REGISTRY/REPOSITORY[:TAG][@sha256:DIGEST]";
    let reference = reference.strip_prefix(PREFIX).unwrap_or(reference);
    // With no host, the parser would settle on Docker Hub.
    let host = reference.split_once('/').map(|(host, _)| host);
    ensure!(host.is_some_and(|host| host.contains(['.', ':']) || host == "localhost"), FORM);
    reference.parse().context(FORM)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_must_name_its_registry() {
        assert_eq!(parse("oci://localhost/a").unwrap().whole(), "localhost/a:latest");
        for reference in ["oci://", "oci://policy:v1", "oci://team/policy", "oci://r.example/a@sha256:short"]
        {
            assert!(parse(reference).is_err(), "{reference}");
        }
    }
}
