//! The archive that `opa build` writes, once it is gunzipped.

use std::io::{self, Read};

use crate::{LoadError, MAX_MODULE_BYTES};

pub struct Bundle {
    pub wasm: Vec<u8>,
    pub data: Option<Vec<u8>>,
}

impl Bundle {
    pub(crate) fn is_one(bytes: &[u8]) -> bool {
        !bytes.starts_with(b"\0asm") && bytes.get(257..262) == Some(b"ustar")
    }

    pub fn read(archive: &[u8]) -> Result<Self, LoadError> {
        let member = |name| {
            member(archive, name)
                .map_err(|error| LoadError::NotAPolicy(format!("the bundle is damaged: {error}")))
        };
        let no_module = "the bundle holds no policy.wasm; build it with: opa build -t wasm -e ENTRYPOINT";
        Ok(Self {
            wasm: member("policy.wasm")?.ok_or_else(|| LoadError::NotAPolicy(no_module.to_owned()))?,
            data: member("data.json")?,
        })
    }
}

fn member(archive: &[u8], name: &str) -> io::Result<Option<Vec<u8>>> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        if String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches(['.', '/']) == name {
            let mut contents = Vec::new();
            entry.take(MAX_MODULE_BYTES as u64).read_to_end(&mut contents)?;
            return Ok(Some(contents));
        }
    }
    Ok(None)
}
