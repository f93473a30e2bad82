//! How far the audit is, on stderr: one line that is redrawn on a terminal, and a few lines in a log.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use wasmgate_core::one_line;

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// A log also gets a line at this many objects, and at each doubling.
const FIRST_MILESTONE: usize = 250;
/// A line that wraps cannot be redrawn.
const MAX_WIDTH: usize = 72;
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Progress {
    pub steps: usize,
    step: usize,
    what: String,
    objects: usize,
    milestone: usize,
    is_terminal: bool,
    is_drawn: bool,
    last_shown: Instant,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            steps: 0,
            step: 0,
            what: String::new(),
            objects: 0,
            milestone: FIRST_MILESTONE,
            is_terminal: std::io::stderr().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb"),
            is_drawn: false,
            last_shown: Instant::now(),
        }
    }

    pub fn begin(&mut self, what: String) {
        (self.step, self.what) = (self.step + 1, what);
        // The first page may be slow, and the line should name what is being waited for.
        self.erase();
        self.reach(self.objects);
    }

    pub fn reach(&mut self, objects: usize) {
        self.objects = objects;
        let is_due = match self.is_terminal {
            true => !self.is_drawn || self.last_shown.elapsed() >= REDRAW_INTERVAL,
            false => objects >= self.milestone || self.last_shown.elapsed() >= LOG_INTERVAL,
        };
        if !is_due {
            return;
        }
        let line = format!("{objects} objects so far; step {} of {}: {}", self.step, self.steps, self.what);
        let line = one_line(&line, if self.is_terminal { MAX_WIDTH } else { usize::MAX });
        write(&if self.is_terminal { format!("{ERASE_LINE}{line}") } else { line + "\n" });
        (self.is_drawn, self.last_shown) = (self.is_terminal, Instant::now());
        if objects >= self.milestone {
            self.milestone *= 2;
        }
    }

    /// A line that stays.
    pub fn say(&mut self, line: &str) {
        self.erase();
        write(&format!("{line}\n"));
    }

    /// Makes way for other output.
    pub fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            write(ERASE_LINE);
        }
    }
}

fn write(text: &str) {
    // An audit does not fail for want of a reader of its progress.
    let _ = std::io::stderr().write_all(text.as_bytes());
}
