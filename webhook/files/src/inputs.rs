//! Reads the files, folders and standard input that the user named.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use wasmgate_manifest::{Text, decode, read_at_most};
use wasmgate_report::Origin;

use crate::exclusions::{Exclusions, IGNORE_FILE};
use crate::recognise;

pub const STDIN: &str = "-";
pub(crate) const MAX_FILE_MIB: u64 = 256;

pub struct Input {
    pub(crate) origin: Origin,
    /// The canonical path. It is empty for a text that is no file's.
    pub(crate) identity: PathBuf,
    /// Whether the user named this file itself, and not just its folder.
    pub(crate) named: bool,
    /// The text, or the message that says why it cannot be read.
    pub(crate) text: Result<Text, String>,
}

impl Input {
    pub fn path(&self) -> Option<&Path> {
        if let Origin::File(path) = &self.origin { Some(path) } else { None }
    }

    pub fn file_name(&self) -> Option<&str> {
        self.path()?.file_name()?.to_str()
    }

    pub fn as_str(&self) -> &str {
        self.text.as_ref().map_or("", Text::as_str)
    }
}

/// Leaves out what `excluded` and the ignore files match. It fails only on a pattern that is not valid.
pub fn read_inputs(paths: &[PathBuf], excluded: &[String]) -> io::Result<Vec<Input>> {
    let folders =
        [Path::new(".")].into_iter().chain(paths.iter().map(PathBuf::as_path).filter(|it| it.is_dir()));
    Ok(read(paths, &Exclusions::new(excluded, folders.map(identity))?))
}

/// Reads each file once, in the order of the arguments, and within a folder in the order of names.
pub(crate) fn read(paths: &[PathBuf], exclusions: &Exclusions) -> Vec<Input> {
    let named = paths.iter().map(|path| identity(path)).collect();
    let mut walk = Walk { named, seen: HashSet::new(), inputs: Vec::new() };
    for path in paths {
        if path.as_os_str() != STDIN {
            walk.start(path, exclusions.clone());
        } else if walk.seen.insert(path.clone()) {
            walk.add(None, true, read_at_most(io::stdin(), MAX_FILE_MIB));
        }
    }
    if walk.inputs.is_empty() && !paths.is_empty() {
        tracing::warn!("-f names no folder that holds a manifest or a node file, or all are excluded");
    }
    walk.inputs
}

struct Walk {
    named: HashSet<PathBuf>,
    seen: HashSet<PathBuf>,
    inputs: Vec<Input>,
}

impl Walk {
    fn start(&mut self, path: &Path, mut exclusions: Exclusions) {
        let absolute = identity(path);
        let above: Vec<_> = absolute.ancestors().skip(1).filter(|_| path.is_dir()).collect();
        above.iter().rev().for_each(|folder| self.enter(&mut exclusions, folder));
        self.visit(path, &absolute, &exclusions);
    }

    fn enter(&mut self, exclusions: &mut Exclusions, folder: &Path) {
        if let Err(error) = exclusions.enter(folder) {
            self.add(Some(&folder.join(IGNORE_FILE)), true, Err(error));
        }
    }

    /// `absolute` is what patterns are matched against. Unlike the identity, it keeps the name of a link.
    fn visit(&mut self, path: &Path, absolute: &Path, exclusions: &Exclusions) {
        let identity = identity(path);
        let named = self.named.contains(&identity);
        if exclusions.has(absolute, path.is_dir(), named) {
            return;
        }
        if path.is_dir() {
            // Remembering folders also ends a loop of symbolic links.
            if self.seen.insert(identity) {
                self.visit_folder(path, absolute, exclusions.clone());
            }
            return;
        }
        // Reading a socket or a pipe that happens to lie in a folder could wait for ever.
        let is_special = path.metadata().is_ok_and(|metadata| !metadata.is_file());
        if (named || (recognise::is_worth_reading(path) && !is_special)) && self.seen.insert(identity) {
            self.add(Some(path), named, File::open(path).and_then(|file| read_at_most(file, MAX_FILE_MIB)));
        }
    }

    fn visit_folder(&mut self, folder: &Path, absolute: &Path, mut exclusions: Exclusions) {
        let names =
            fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = match names {
            Ok(names) => names,
            Err(error) => return self.add(Some(folder), true, Err(error)),
        };
        names.sort();
        self.enter(&mut exclusions, absolute);
        // A mounted ConfigMap keeps a second copy of each file under `..data`.
        for name in names.iter().filter(|name| *name != ".git" && !name.as_encoded_bytes().starts_with(b".."))
        {
            self.visit(&folder.join(name), &absolute.join(name), &exclusions);
        }
    }

    fn add(&mut self, path: Option<&Path>, named: bool, bytes: io::Result<Vec<u8>>) {
        let text = match bytes.map(|bytes| (decode(&bytes), bytes)) {
            Ok((Ok(text), _)) => Ok(text),
            Ok((Err(error), bytes)) => {
                let readable = String::from_utf8_lossy(&bytes).replace(['\0', '\u{fffd}'], "");
                if !named && !recognise::is_relevant(path, &readable) {
                    return;
                }
                Err(error.to_string())
            }
            Err(error) => Err(format!("cannot be read: {error}")),
        };
        let origin = path.map_or(Origin::Stdin, |path| Origin::File(path.to_owned()));
        self.inputs.push(Input { origin, identity: path.map(identity).unwrap_or_default(), named, text });
    }
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
