//! Notices changed files by looking, which also sees the symlink swap of a mounted volume.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(200);

/// Some files, as they were at one moment.
#[derive(PartialEq)]
pub struct Stamp(Vec<(PathBuf, Option<[i64; 4]>)>);

impl Stamp {
    pub fn of(files: impl IntoIterator<Item = PathBuf>) -> Self {
        let state = |it: std::fs::Metadata| [it.ino() as i64, it.size() as i64, it.ctime(), it.ctime_nsec()];
        Self(
            files
                .into_iter()
                .map(|file| (std::fs::metadata(&file).ok().map(state), file))
                .map(|(a, b)| (b, a))
                .collect(),
        )
    }

    /// Returns once the files differ and have stood still for a moment, so that a write in progress is not read.
    pub async fn changed(&mut self) {
        let mut last = None;
        loop {
            tokio::time::sleep(INTERVAL).await;
            let now = Self::of(self.0.iter().map(|(file, _)| file.clone()));
            if now != *self && last.as_ref() == Some(&now) {
                *self = now;
                return;
            }
            last = Some(now);
        }
    }
}
