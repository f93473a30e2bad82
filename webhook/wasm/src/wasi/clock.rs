use std::sync::LazyLock;
use std::time::{Duration, Instant, UNIX_EPOCH};

use wasmtime::{Linker, Result};

use super::{INVALID, MODULE, SUCCESS};
use crate::guest::{Caller, Guest, split};

const REAL_TIME: u32 = 0;
const MAX_SUBSCRIPTIONS: u32 = 64;
const SUBSCRIPTION_BYTES: usize = 48;

pub fn define<T: Send + 'static>(linker: &mut Linker<Guest<T>>) -> Result<()> {
    linker.func_wrap(
        MODULE,
        "clock_time_get",
        |mut caller: Caller<'_, T>, clock: u32, _: u64, out: u32| {
            split(&mut caller)?.0.write(out, &now(clock).to_le_bytes()).map(|()| SUCCESS)
        },
    )?;
    linker.func_wrap(MODULE, "clock_res_get", |mut caller: Caller<'_, T>, _: u32, out: u32| {
        split(&mut caller)?.0.write(out, &1_u64.to_le_bytes()).map(|()| SUCCESS)
    })?;
    linker
        .func_wrap_async(MODULE, "poll_oneoff", |caller, arguments| Box::new(poll::<T>(caller, arguments)))?;
    Ok(())
}

/// In nanoseconds. Go takes a monotonic clock at zero for a broken one, so it starts at a second.
fn now(clock: u32) -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let time = match clock {
        REAL_TIME => UNIX_EPOCH.elapsed().unwrap_or_default(),
        _ => START.elapsed() + Duration::from_secs(1),
    };
    time.as_nanos() as u64
}

/// Reports the first subscription to come due. The streams are always ready.
async fn poll<T: Send + 'static>(
    mut caller: Caller<'_, T>,
    (list, events, count, out): (u32, u32, u32, u32),
) -> Result<u32> {
    let (mut memory, guest) = split(&mut caller)?;
    let subscriptions =
        memory.bytes(list, count.min(MAX_SUBSCRIPTIONS) * SUBSCRIPTION_BYTES as u32)?.as_chunks().0;
    let Some((wait, first)) = subscriptions.iter().map(|one| (time_until_due(one), *one)).min() else {
        return Ok(INVALID);
    };
    guest.budget.meter.sleep(wait).await?;
    let mut event = [0; 32];
    event[..8].copy_from_slice(&first[..8]);
    event[10] = first[8];
    memory.write(events, &event)?;
    memory.write(out, &1_u32.to_le_bytes()).map(|()| SUCCESS)
}

fn time_until_due(subscription: &[u8; SUBSCRIPTION_BYTES]) -> Duration {
    let words = subscription.as_chunks::<8>().0;
    let (is_clock, is_absolute) = (words[1][0] == 0, words[5][0] & 1 == 1);
    let (clock, time) = (u64::from_le_bytes(words[2]) as u32, u64::from_le_bytes(words[3]));
    Duration::from_nanos(match (is_clock, is_absolute) {
        (false, _) => 0,
        (true, false) => time,
        (true, true) => time.saturating_sub(now(clock)),
    })
}
