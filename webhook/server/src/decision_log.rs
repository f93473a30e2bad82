//! A JSON line for each request with a finding. A thread of its own writes them, so a slow disk costs lines and never time.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};

use prometheus_client::metrics::counter::Counter;
use serde_json::Value;

const MAX_WAITING_BYTES: usize = 4 << 20;
/// A file of this size is renamed to `FILE.1`, in place of the one before.
const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct DecisionLog {
    lines: Sender<String>,
    waiting_bytes: Arc<AtomicUsize>,
    dropped: Counter,
}

enum Sink {
    Stdout,
    File(PathBuf, File),
}

impl DecisionLog {
    /// The path `-` is standard output.
    pub fn open(path: &Path, dropped: Counter) -> io::Result<Self> {
        let sink = if path == "-" { Sink::Stdout } else { Sink::File(path.to_owned(), append_to(path)?) };
        let ((lines, received), waiting_bytes) = (channel(), Arc::<AtomicUsize>::default());
        let log = Self { lines, waiting_bytes: waiting_bytes.clone(), dropped: dropped.clone() };
        let write = move || sink.drain(&received, &waiting_bytes, &dropped);
        std::thread::Builder::new().name("decision-log".to_owned()).spawn(write).map(|_| log)
    }

    pub(crate) fn add(&self, decision: &Value) {
        let line = format!("{decision}\n");
        let take_room =
            |waiting: usize| Some(waiting + line.len()).filter(|total| *total <= MAX_WAITING_BYTES);
        if self.waiting_bytes.fetch_update(Relaxed, Relaxed, take_room).is_err()
            || self.lines.send(line).is_err()
        {
            self.dropped.inc();
        }
    }
}

impl Sink {
    fn drain(mut self, lines: &Receiver<String>, waiting_bytes: &AtomicUsize, dropped: &Counter) {
        let mut is_failing = false;
        for line in lines {
            let result = self.write(&line);
            waiting_bytes.fetch_sub(line.len(), Relaxed);
            if let Err(error) = &result {
                dropped.inc();
                if !is_failing {
                    tracing::warn!("cannot write the decision log: {error}");
                }
            }
            is_failing = result.is_err();
        }
    }

    fn write(&mut self, line: &str) -> io::Result<()> {
        let Self::File(path, file) = self else { return io::stdout().write_all(line.as_bytes()) };
        if file.metadata()?.len() >= MAX_FILE_BYTES {
            // A file that someone else has moved away is no obstacle.
            fs::rename(&path, path.with_added_extension("1"))
                .or_else(|error| if path.exists() { Err(error) } else { Ok(()) })?;
            *file = append_to(path)?;
        }
        file.write_all(line.as_bytes())
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}
