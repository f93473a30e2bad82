//! An audit's progress on stderr. A terminal gets one line that is redrawn, and a log gets a line now and then.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use wasmgate_audit::Step;
use wasmgate_core::one_line;

use crate::output::print_to_stderr;

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// A log also gets a line at this many objects, and at each doubling.
const FIRST_MILESTONE: usize = 250;
/// A line that wraps cannot be redrawn.
const MAX_WIDTH: usize = 72;
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Progress {
    step: Step,
    objects: usize,
    milestone: usize,
    is_terminal: bool,
    is_drawn: bool,
    last_shown: Instant,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            step: Step::default(),
            objects: 0,
            milestone: FIRST_MILESTONE,
            is_terminal: std::io::stderr().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb"),
            is_drawn: false,
            last_shown: Instant::now(),
        }
    }

    pub fn begin(&mut self, step: Step) {
        self.step = step;
        // The first page may be slow, and the line should name what is being waited for.
        self.erase();
        self.update(self.objects);
    }

    pub fn update(&mut self, objects: usize) {
        self.objects = objects;
        let is_due = match self.is_terminal {
            true => !self.is_drawn || self.last_shown.elapsed() >= REDRAW_INTERVAL,
            false => objects >= self.milestone || self.last_shown.elapsed() >= LOG_INTERVAL,
        };
        if !is_due {
            return;
        }
        let Step { number, total, what } = &self.step;
        let line = format!("{objects} objects so far; step {number} of {total}: {what}");
        let line = one_line(&line, if self.is_terminal { MAX_WIDTH } else { usize::MAX });
        print_to_stderr(&if self.is_terminal { format!("{ERASE_LINE}{line}") } else { line + "\n" });
        (self.is_drawn, self.last_shown) = (self.is_terminal, Instant::now());
        if objects >= self.milestone {
            self.milestone *= 2;
        }
    }

    /// Prints a line that is not erased.
    pub fn say(&mut self, line: &str) {
        self.erase();
        print_to_stderr(&format!("{line}\n"));
    }

    /// Call it before printing anything else.
    pub fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            print_to_stderr(ERASE_LINE);
        }
    }
}
