//! Certificates in `--cert-dir`.

use std::fs::{File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use time::OffsetDateTime;
use wasmgate_certs::{Bundle, Plan};

use super::{ENTRIES, entries, from_entries};

/// Files that go missing while serving may be on their way back, so only a start fills an empty folder.
pub fn renew(folder: &Path, plan: &Plan, starting: bool) -> Result<Bundle> {
    if starting {
        ensure!(!folder.is_file(), "it is not a folder");
        std::fs::create_dir_all(folder)?;
    }
    // Processes that share the folder take turns, where the file system can lock.
    let _turn = File::open(folder).and_then(|folder| folder.lock().map(|()| folder));
    let [first, second, third, fourth] = ENTRIES.map(|name| read(folder, name));
    let stored = from_entries([first?, second?, third?, fourth?]);
    if !(stored.is_self_managed() || starting && stored.is_vacant()) {
        return Ok(stored);
    }
    let Some(renewed) = stored.renewed(plan, OffsetDateTime::now_utc())? else { return Ok(stored) };
    for (name, text) in entries(&renewed) {
        write(folder, name, text).with_context(|| format!("cannot write {name}"))?;
    }
    Ok(renewed)
}

fn read(folder: &Path, name: &str) -> Result<String> {
    match std::fs::read(folder.join(name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        result => result.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).context(name.to_owned()),
    }
}

fn write(folder: &Path, name: &str, text: &str) -> Result<()> {
    let mode = Permissions::from_mode(if name.ends_with(".key") { 0o600 } else { 0o644 });
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(folder.join(name))?;
    Ok(())
}
