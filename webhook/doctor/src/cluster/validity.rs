//! Whether stored certificates can be used now.

use base64::prelude::{BASE64_STANDARD, Engine};
use time::{Duration, OffsetDateTime};

const SOON: Duration = Duration::days(14);

/// Each text completes a sentence about the certificates.
pub enum Validity {
    Good,
    EndsSoon(String),
    Bad(String),
}

/// A bundle needs only one certificate that is valid.
pub fn of_bundle(base64: &str) -> Validity {
    judge(&periods(base64))
}

/// Only the first certificate of a chain is the server's own.
pub fn of_chain(base64: &str) -> Validity {
    judge(periods(base64).get(..1).unwrap_or_default())
}

type Period = std::ops::Range<OffsetDateTime>;

fn periods(base64: &str) -> Vec<Period> {
    let pem = BASE64_STANDARD.decode(base64).unwrap_or_default();
    wasmgate_certs::validity_periods(&String::from_utf8_lossy(&pem))
}

fn judge(periods: &[Period]) -> Validity {
    let now = OffsetDateTime::now_utc();
    let show = |time: OffsetDateTime| format!("{} {:02}:{:02} UTC", time.date(), time.hour(), time.minute());
    let Some(last) = periods.iter().max_by_key(|period| period.end) else {
        return Validity::Bad("holds no readable PEM certificate".to_owned());
    };
    match periods.iter().any(|period| period.contains(&now)) {
        true if last.end - now < SOON => Validity::EndsSoon(format!("expires at {}", show(last.end))),
        true => Validity::Good,
        false if last.end <= now => Validity::Bad(format!("expired at {}", show(last.end))),
        false => Validity::Bad(format!("is not valid before {}", show(last.start))),
    }
}
