//! Postpones a signal that would end the process while it has temporary files.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

struct Flags {
    ends_at_once: Arc<AtomicBool>,
    /// The signal's number, or zero.
    received: Arc<AtomicUsize>,
}

static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
    let flags = Flags { ends_at_once: Arc::new(true.into()), received: Arc::default() };
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        // These fail only for a signal that cannot be handled.
        let _ = flag::register_conditional_default(signal, flags.ends_at_once.clone());
        let _ = flag::register_usize(signal, flags.received.clone(), signal.unsigned_abs() as usize);
    }
    flags
});

/// A signal that comes while this lives takes effect when it is dropped.
pub struct Postponed(&'static Flags);

impl Postponed {
    pub fn start() -> Self {
        FLAGS.ends_at_once.store(false, Ordering::SeqCst);
        Self(&FLAGS)
    }

    pub fn has_one(&self) -> bool {
        self.0.received.load(Ordering::SeqCst) != 0
    }
}

impl Drop for Postponed {
    fn drop(&mut self) {
        self.0.ends_at_once.store(true, Ordering::SeqCst);
        if let Ok(signal @ 1..) = self.0.received.load(Ordering::SeqCst).try_into() {
            let _ = low_level::emulate_default_handler(signal);
        }
    }
}
