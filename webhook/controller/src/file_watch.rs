//! Notices changed files by polling, which also sees the symlink swap of a mounted volume.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(200);

/// Some files, as they were at one moment.
#[derive(PartialEq)]
pub struct FileWatch(Vec<(PathBuf, Option<[i64; 4]>)>);

impl FileWatch {
    pub fn new(files: impl IntoIterator<Item = PathBuf>) -> Self {
        let state = |it: std::fs::Metadata| [it.ino() as i64, it.size() as i64, it.ctime(), it.ctime_nsec()];
        let stamp = |file: PathBuf| (file.clone(), std::fs::metadata(file).ok().map(state));
        Self(files.into_iter().map(stamp).collect())
    }

    /// A file that is watched already keeps its last state, so that a write since then is not missed.
    pub fn set_files(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        let earlier: HashMap<_, _> = std::mem::replace(self, Self::new(files)).0.into_iter().collect();
        self.0.iter_mut().for_each(|(file, state)| *state = earlier.get(file).copied().unwrap_or(*state));
    }

    /// Returns once the files differ and have stood still for a moment, so that a write in progress is not read.
    pub async fn changed(&mut self) {
        let mut last = None;
        loop {
            tokio::time::sleep(INTERVAL).await;
            let now = Self::new(self.0.iter().map(|(file, _)| file.clone()));
            if now != *self && last.as_ref() == Some(&now) {
                *self = now;
                return;
            }
            last = Some(now);
        }
    }
}
