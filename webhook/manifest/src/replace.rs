//! Replaces a file atomically.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

/// Renames a complete copy over the file, so that neither a reader nor a crash can see half of the new text.
/// It follows links, keeps the owner and the mode, and fails if the file no longer holds `expected`.
pub fn replace_file(path: &Path, contents: &[u8], expected: Option<&[u8]>) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    // The copy of an existing file stays private until it has that file's owner and mode.
    let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let folder = path.parent().unwrap_or(&path);
    let mut copy = tempfile::Builder::new().prefix(".wasmgate-").permissions(mode).tempfile_in(folder)?;
    copy.write_all(contents)?;
    if let Some(old) = old {
        // Only root may give a file away; anyone else keeps at most the group.
        let _ =
            fchown(&copy, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&copy, None, Some(old.gid())));
        copy.as_file().set_permissions(old.permissions())?;
    }
    copy.as_file().sync_all()?;
    if let Some(expected) = expected
        && fs::read(&path)? != expected
    {
        return Err(io::Error::other("it changed while it was being repaired"));
    }
    copy.persist(&path).map(drop).map_err(|failure| failure.error)
}
