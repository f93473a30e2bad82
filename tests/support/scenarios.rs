//! Lets several scenarios share one control plane, which takes about 8 CPU-seconds to start.

/// Runs each call in order even if an earlier one panics, and then fails with the names of those that did.
macro_rules! scenarios {
    ($($scenario:expr),+ $(,)?) => {{
        let mut failed: Vec<&str> = Vec::new();
        $(if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| $scenario)).is_err() {
            failed.push(stringify!($scenario));
        })+
        assert!(failed.is_empty(), "these scenarios failed, the later ones perhaps because of the first: {failed:#?}");
    }};
}
pub(crate) use scenarios;
