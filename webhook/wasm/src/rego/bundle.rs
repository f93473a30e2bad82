//! The archive that `opa build` writes, once it is gunzipped.

use std::io;

use crate::LoadError;

pub struct Bundle<'a> {
    pub wasm: &'a [u8],
    pub data: Option<&'a [u8]>,
}

impl<'a> Bundle<'a> {
    pub(crate) fn is_one(bytes: &[u8]) -> bool {
        !bytes.starts_with(b"\0asm") && bytes.get(257..262) == Some(b"ustar")
    }

    pub fn read(archive: &'a [u8]) -> Result<Self, LoadError> {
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

/// The bytes as they are stored, so that a sparse member cannot expand.
fn member<'a>(archive: &'a [u8], name: &str) -> io::Result<Option<&'a [u8]>> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        if String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches(['.', '/']) == name {
            let rest = archive.get(entry.raw_file_position() as usize..);
            let contents = rest.and_then(|rest| rest.get(..entry.size() as usize));
            return contents.map(Some).ok_or_else(|| io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(None)
}
