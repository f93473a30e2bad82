//! A host's files, read as that host would see them: no path and no link leads out of its folder.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::Diagnosis;

/// Linux's own limit.
const MOST_LINKS: usize = 40;
const LARGEST_FILE_MIB: u64 = 4;

pub struct Root {
    folder: PathBuf,
    /// Why each file that may exist could not be read.
    unread: RefCell<BTreeMap<String, String>>,
}

impl Root {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), unread: RefCell::default() }
    }

    /// Returns `None` if the file is missing or unreadable. An unreadable one is reported by [`Self::unread`].
    pub fn read(&self, path: &str) -> Option<String> {
        self.open(path, |file| {
            // Anything but a regular file counts as empty: a pipe might never end, and /dev/null masks a file.
            if !file.metadata()?.is_file() {
                return Ok(String::new());
            }
            let bytes = wasmgate_manifest::read_at_most(fs::File::open(file)?, LARGEST_FILE_MIB)?;
            let decoded = wasmgate_manifest::decode(&bytes).map(|text| text.as_str().to_owned());
            Ok(decoded.unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned()))
        })
    }

    /// The first document of a YAML or JSON file, or null if the file is missing or cannot be read.
    pub fn parse(&self, path: &str) -> Value {
        let documents = wasmgate_manifest::read_values(&self.read(path).unwrap_or_default());
        let documents = documents.inspect_err(|error| self.give_up(path, format!("not valid YAML: {error}")));
        documents.unwrap_or_default().into_iter().next().unwrap_or_default()
    }

    /// Like [`Self::list`], with each subfolder's paths in its place. A link to a folder is not followed.
    pub fn walk(&self, folder: &str, ending: &str) -> Vec<String> {
        let inner = self.resolve(Path::new(folder)).map(|inner| self.folder.join(inner)).unwrap_or_default();
        let below = |path: String| match inner.join(super::file_name(&path)).symlink_metadata() {
            Ok(entry) if entry.is_dir() => self.walk(&path, ending),
            _ => Vec::from_iter(path.ends_with(ending).then_some(path)),
        };
        self.list(folder, &[""]).into_iter().flat_map(below).collect()
    }

    /// The paths in a folder that have one of these endings, in order.
    pub fn list(&self, folder: &str, endings: &[&str]) -> Vec<String> {
        let names = |folder: &Path| -> io::Result<Vec<String>> {
            fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        };
        let mut names = self.open(folder, names).unwrap_or_default();
        names.retain(|name| !name.starts_with('.') && endings.iter().any(|ending| name.ends_with(ending)));
        names.sort();
        names.iter().map(|name| format!("{}/{name}", folder.trim_end_matches('/'))).collect()
    }

    /// Where the path leads, if that is elsewhere. The end need not exist.
    pub fn link(&self, path: &str) -> Option<String> {
        let end = Path::new("/").join(self.resolve(Path::new(path)).ok()?);
        (end != Path::new(path)).then(|| end.display().to_string())
    }

    pub fn give_up(&self, path: &str, why: String) {
        self.unread.borrow_mut().insert(path.to_owned(), why);
    }

    pub fn is_unread(&self, path: &str) -> bool {
        self.unread.borrow().contains_key(path)
    }

    pub fn unread(&self) -> Vec<Diagnosis> {
        let diagnosis =
            |(path, why): (&String, _)| Diagnosis::not_checked("it cannot be read", why).in_file(path);
        self.unread.borrow().iter().map(diagnosis).collect()
    }

    fn open<T>(&self, path: &str, read: impl FnOnce(&Path) -> io::Result<T>) -> Option<T> {
        match self.resolve(Path::new(path)).and_then(|inner| read(&self.folder.join(inner))) {
            Ok(value) => return Some(value),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => self.give_up(path, error.to_string()),
        }
        None
    }

    /// Follows every link, and returns a path relative to the root.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let (mut resolved, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
        loop {
            let mut parts = rest.components();
            let Some(part) = parts.next() else { return Ok(resolved) };
            let mut remainder = parts.as_path().to_owned();
            match part {
                Component::RootDir | Component::Prefix(_) => resolved.clear(),
                Component::CurDir => {}
                Component::ParentDir => _ = resolved.pop(),
                Component::Normal(name) => match fs::read_link(self.folder.join(&resolved).join(name)) {
                    Ok(_) if links == MOST_LINKS => return Err(io::Error::other("its links form a loop")),
                    Ok(target) => (remainder, links) = (target.join(remainder), links + 1),
                    Err(_) => resolved.push(name),
                },
            }
            rest = remainder;
        }
    }
}
