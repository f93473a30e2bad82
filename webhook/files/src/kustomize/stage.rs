//! A view of the file system with some files replaced, for kustomize to render before anything is written.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

pub struct Stage(TempDir);

impl Stage {
    /// `folders`, and those above them and above each file, become real folders. All else in them is a link to the
    /// original. kustomize follows a link to a folder, so each kustomization's folder must be among them.
    pub fn new<'a>(
        folders: impl Iterator<Item = &'a Path>,
        replaced: &BTreeMap<&'a Path, Vec<u8>>,
    ) -> io::Result<Self> {
        let stage = Self(tempfile::Builder::new().prefix("wasmgate-").tempdir()?);
        let parents = replaced.keys().filter_map(|file| file.parent());
        let real: BTreeSet<&Path> = folders.chain(parents).flat_map(Path::ancestors).collect();
        for folder in &real {
            fs::create_dir_all(stage.place_of(folder))?;
            // A folder far above the tree may be closed to this user.
            for original in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
                let target = if original.is_symlink() { original.canonicalize().ok() } else { None };
                let is_staged = |path: &Path| real.contains(path) || replaced.contains_key(path);
                match target.filter(|target| is_staged(target)) {
                    Some(target) => symlink(stage.place_of(&target), stage.place_of(&original))?,
                    None if is_staged(&original) => {}
                    None => symlink(&original, stage.place_of(&original))?,
                }
            }
        }
        for (file, contents) in replaced {
            // This fails on a link, and so can never write through to an original.
            io::Write::write_all(&mut fs::File::create_new(stage.place_of(file))?, contents)?;
        }
        Ok(stage)
    }

    pub fn place_of(&self, original: &Path) -> PathBuf {
        self.0.path().join(original.strip_prefix("/").unwrap_or(original))
    }

    /// A message of kustomize, with the originals' paths.
    pub fn without_own_path(&self, text: &str) -> String {
        text.replace(&*self.0.path().to_string_lossy(), "")
    }
}
