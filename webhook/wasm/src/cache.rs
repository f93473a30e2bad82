//! Machine code on disk, so that a module is compiled once rather than at every start.
//!
//! Machine code is run unchecked. A file is therefore used only if it is private to this user,
//! and if its checksum, which covers its name, holds. Any trouble means compiling again.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{Context, Digest, SHA256, SHA256_OUTPUT_LEN};
use wasmtime::{Engine, Module};

/// Above this size, the least recently used files are deleted.
const MAX_BYTES: u64 = 512 << 20;
const EXTENSION: &str = "cwasm";
/// Read permission counts too, so that a file from a git checkout, which this user owns, is not trusted.
const OPEN_TO_OTHERS: u32 = 0o077;

#[derive(Clone)]
pub struct Cache {
    pub folder: PathBuf,
}

impl Cache {
    pub(crate) fn get_or_compile<E>(
        &self,
        engine: &Engine,
        wasm: &[u8],
        compile: impl FnOnce() -> Result<Module, E>,
    ) -> Result<Module, E> {
        let mut settings = DefaultHasher::new();
        (
            env!("CARGO_PKG_VERSION"),
            wasmgate_engine::tracking::PREFIX,
            engine.precompile_compatibility_hash(),
        )
            .hash(&mut settings);
        let key = URL_SAFE_NO_PAD.encode(sha256([&settings.finish().to_le_bytes(), wasm]));
        let name = format!("module-{key}.{EXTENSION}");
        match self.read(engine, &name) {
            Ok(module) => return Ok(module),
            Err(error) => tracing::debug!("compiling a module that the cache does not give: {error:#}"),
        }
        let module = compile()?;
        if let Err(error) = self.write(&name, &module) {
            tracing::debug!("cannot write to the cache {}: {error:#}", self.folder.display());
        }
        Ok(module)
    }

    #[allow(unsafe_code)]
    fn read(&self, engine: &Engine, name: &str) -> wasmtime::Result<Module> {
        let mut file = File::options()
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(self.folder.join(name))?;
        let facts = file.metadata()?;
        // SAFETY: geteuid has no preconditions.
        let is_own = facts.uid() == unsafe { libc::geteuid() };
        wasmtime::ensure!(is_own && facts.mode() & OPEN_TO_OTHERS == 0, "{name} is not private");
        let (mut checksum, mut code) = ([0; SHA256_OUTPUT_LEN], Vec::new());
        file.read_exact(&mut checksum)?;
        file.read_to_end(&mut code)?;
        wasmtime::ensure!(sha256([name.as_bytes(), &code]).as_ref() == checksum, "{name} is damaged");
        // This may fail, because the cache can be on a read-only volume.
        let _ = file.set_modified(SystemTime::now());
        // SAFETY: these are the bytes that `write` stored, as this user, for this module and engine.
        unsafe { Module::deserialize(engine, code) }
    }

    fn write(&self, name: &str, module: &Module) -> wasmtime::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        let code = module.serialize()?;
        file.write_all(sha256([name.as_bytes(), &code]).as_ref())?;
        file.write_all(&code)?;
        file.persist(self.folder.join(name))?;
        Ok(self.trim(MAX_BYTES)?)
    }

    fn trim(&self, mut room: u64) -> io::Result<()> {
        let own = fs::read_dir(&self.folder)?.filter_map(|entry| {
            let (entry, name) = entry.map(|entry| (entry.path(), entry.file_name())).ok()?;
            name.to_str()?.strip_prefix("module-")?.strip_suffix(EXTENSION)?;
            entry.metadata().and_then(|facts| Ok((facts.modified()?, facts.len(), entry))).ok()
        });
        let mut files: Vec<_> = own.collect();
        files.sort();
        for (_, length, path) in files.into_iter().rev() {
            match room.checked_sub(length) {
                Some(left) => room = left,
                None => fs::remove_file(path)?,
            }
        }
        Ok(())
    }
}

fn sha256(parts: [&[u8]; 2]) -> Digest {
    let mut context = Context::new(&SHA256);
    parts.iter().for_each(|part| context.update(part));
    context.finish()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    use super::*;

    /// A module that exports an empty function under a name of one letter.
    fn exporting(name: u8) -> Vec<u8> {
        let head = b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x07\x05\x01\x01";
        [&head[..], &[name], b"\0\0\x0a\x04\x01\x02\0\x0b"].concat()
    }

    #[test]
    fn only_an_intact_private_file_spares_the_compile() {
        let (home, engine) = (tempfile::tempdir().unwrap(), Engine::default());
        let cache = Cache { folder: home.path().join("new") };
        let compiles = |name: u8| {
            let (wasm, compiled) = (exporting(name), Cell::new(false));
            let compile = || Module::from_binary(&engine, &wasm).inspect(|_| compiled.set(true));
            let module = cache.get_or_compile(&engine, &wasm, compile).unwrap();
            assert_eq!(module.exports().next().unwrap().name().as_bytes(), [name]);
            compiled.get()
        };
        let files = || fs::read_dir(&cache.folder).unwrap().map(|entry| entry.unwrap().path());
        assert!(compiles(b'a') && !compiles(b'a'));
        let file = files().next().unwrap();
        assert!(compiles(b'b'));
        let of_other_module = fs::read(files().find(|other| *other != file).unwrap()).unwrap();
        let mut flipped = fs::read(&file).unwrap();
        flipped[4200] ^= 1;
        for damaged in [Vec::new(), flipped[..100].to_vec(), flipped, of_other_module] {
            fs::write(&file, damaged).unwrap();
            assert!(compiles(b'a') && !compiles(b'a'));
        }
        fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
        assert!(compiles(b'a') && !compiles(b'a'));
        let elsewhere = home.path().join("elsewhere");
        fs::rename(&file, &elsewhere).unwrap();
        std::os::unix::fs::symlink(elsewhere, &file).unwrap();
        assert!(compiles(b'a') && !compiles(b'a'));
    }

    #[test]
    fn trimming_keeps_the_newest_and_what_is_not_its_own() {
        let home = tempfile::tempdir().unwrap();
        let names = ["notes.txt", "module-old.cwasm", "module-new.cwasm"];
        for (age, name) in (0..).zip(names) {
            let mut file = File::create(home.path().join(name)).unwrap();
            file.write_all(&[0; 10]).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(age)).unwrap();
        }
        Cache { folder: home.path().to_owned() }.trim(15).unwrap();
        assert_eq!(names.map(|name| home.path().join(name).exists()), [true, false, true]);
    }
}
