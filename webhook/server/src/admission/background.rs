//! Most requests are answered on the listener's thread, in microseconds. A slower one continues on a separate
//! runtime, so that it never delays the listener.

use std::io;

use futures_util::FutureExt;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use super::turns::Turn;

pub struct Background(Option<Runtime>);

impl Background {
    pub fn new() -> io::Result<Self> {
        // One poll uses a whole time slice, so the runtime checks for timers and new tasks after each.
        let mut builder = Builder::new_multi_thread();
        builder.thread_name("slow-policies").enable_time().event_interval(1).global_queue_interval(2);
        builder.build().map(|runtime| Self(Some(runtime)))
    }

    /// Returns `None` if `work` panicked. Dropping the future, which happens when the client disconnects, cancels the
    /// work.
    pub async fn finish<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
        turn: Turn<'_>,
    ) -> Option<T> {
        let mut work = Box::pin(work);
        if let Some(result) = work.as_mut().now_or_never() {
            return Some(result);
        }
        drop(turn);
        let mut task = JoinSet::new();
        task.spawn_on(work, self.0.as_ref()?.handle());
        task.join_next().await?.ok()
    }
}

/// A runtime that is dropped in the ordinary way blocks, which Tokio forbids inside another.
impl Drop for Background {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
