//! What `--exclude` and `.wasmgateignore` leave out. Both take the patterns of a `.gitignore`.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use wasmgate_manifest::{decode, read_at_most};

use crate::inputs::MAX_FILE_MIB;

pub const IGNORE_FILE: &str = ".wasmgateignore";

/// The patterns that apply in one folder. All paths are absolute. The default leaves nothing out.
#[derive(Clone, Default)]
pub struct Exclusions {
    from_flags: Vec<Gitignore>,
    /// The outermost comes first. It is `None` if ignore files are not read.
    from_files: Option<Vec<Gitignore>>,
}

impl Exclusions {
    /// A pattern with a slash counts from each of `roots`.
    pub fn new(patterns: &[String], roots: impl Iterator<Item = PathBuf>) -> io::Result<Self> {
        let below = |root: PathBuf| {
            let prefixes = [".", root.to_str().unwrap_or(".")];
            let anchored = patterns.iter().map(|pattern| {
                prefixes
                    .iter()
                    .find_map(|it| pattern.strip_prefix(it).filter(|rest| rest.starts_with('/')))
                    .unwrap_or(pattern)
            });
            compile(&root, anchored)
        };
        let from_flags = roots.map(below).collect::<io::Result<_>>()?;
        Ok(Self { from_flags, from_files: Some(Vec::new()) })
    }

    /// Adds the folder's ignore file, if it has one.
    pub fn enter(&mut self, folder: &Path) -> io::Result<()> {
        let Some(from_files) = &mut self.from_files else { return Ok(()) };
        let bytes = match File::open(folder.join(IGNORE_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            file => read_at_most(file?, MAX_FILE_MIB)?,
        };
        from_files.push(compile(folder, decode(&bytes).map_err(io::Error::other)?.as_str().lines())?);
        Ok(())
    }

    /// An ignore file does not apply to what the user named.
    pub fn has(&self, path: &Path, is_folder: bool, is_named: bool) -> bool {
        let by_file = self
            .from_files
            .iter()
            .flatten()
            .rev()
            .map(|it| it.matched(path, is_folder))
            .find(|it| !it.is_none());
        let by_flag = |patterns: &Gitignore| match path.starts_with(patterns.path()) && is_named {
            true => patterns.matched_path_or_any_parents(path, is_folder).is_ignore(),
            false => patterns.matched(path, is_folder).is_ignore(),
        };
        self.from_flags.iter().any(by_flag) || (!is_named && by_file.is_some_and(|it| it.is_ignore()))
    }
}

fn compile<'a>(root: &Path, patterns: impl Iterator<Item = &'a str>) -> io::Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(root);
    for pattern in patterns {
        builder.add_line(None, pattern).map_err(io::Error::other)?;
    }
    builder.build().map_err(io::Error::other)
}
