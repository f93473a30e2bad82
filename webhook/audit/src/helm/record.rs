//! How Helm 3 and 4 store a revision: JSON, gzipped, in base64. Errors never quote it, since it may hold Secrets.

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Deserialize;
use serde_json::Value;

pub const POINTER: &str = "/data/release";
const MAX_BYTES: usize = 32 << 20;

pub struct Record {
    json: Vec<u8>,
    /// A Secret's data has a layer of base64 of its own.
    is_secret: bool,
}

/// Rendered YAML, and its place in the record.
pub struct Manifest {
    pub pointer: String,
    pub text: String,
}

#[derive(Deserialize)]
struct Rendered {
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<Hook>>,
}

#[derive(Deserialize)]
struct Hook {
    #[serde(default)]
    manifest: String,
}

impl Record {
    pub fn decode(object: &Value) -> Result<Self, String> {
        let is_secret = object["kind"] == "Secret";
        let text = object.pointer(POINTER).and_then(Value::as_str).ok_or("it has no data.release")?;
        let mut bytes = text.as_bytes().to_vec();
        for _ in 0..=usize::from(is_secret) {
            bytes = STANDARD.decode(bytes.trim_ascii()).map_err(|_| "it is not base64")?;
        }
        if !bytes.starts_with(&[0x1f, 0x8b]) {
            return Ok(Self { json: bytes, is_secret });
        }
        let mut json = Vec::with_capacity(MAX_BYTES + 1);
        let read = GzDecoder::new(&bytes[..]).take(MAX_BYTES as u64 + 1).read_to_end(&mut json);
        if read.map_err(|_| "its gzip data is damaged")? > MAX_BYTES {
            return Err(format!("it unpacks to more than {} MiB", MAX_BYTES >> 20));
        }
        Ok(Self { json, is_secret })
    }

    /// The manifest of the release, followed by those of its hooks.
    pub fn manifests(&self) -> Result<Vec<Manifest>, String> {
        let rendered: Rendered =
            serde_json::from_slice(&self.json).map_err(|_| "it is not a release's JSON")?;
        let mut manifests = vec![Manifest { pointer: "/manifest".to_owned(), text: rendered.manifest }];
        for (index, Hook { manifest }) in rendered.hooks.into_iter().flatten().enumerate() {
            if !manifest.is_empty() {
                manifests.push(Manifest { pointer: format!("/hooks/{index}/manifest"), text: manifest });
            }
        }
        Ok(manifests)
    }

    /// The value for [`POINTER`] with these manifests in their places and nothing else changed.
    pub fn encode_with(&self, manifests: Vec<Manifest>) -> Option<String> {
        let mut release: Value = serde_json::from_slice(&self.json).ok()?;
        for Manifest { pointer, text } in manifests {
            *release.pointer_mut(&pointer)? = text.into();
        }
        let mut packer = GzEncoder::new(Vec::new(), Compression::best());
        packer.write_all(release.to_string().as_bytes()).ok()?;
        let text = STANDARD.encode(packer.finish().ok()?);
        Some(if self.is_secret { STANDARD.encode(text) } else { text })
    }
}
