//! Timestamps and durations.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};
use jiff::tz::{Offset, TimeZone};

use super::operators::OVERFLOW;
use super::{Call, Table};
use crate::Value;
use crate::error::Result;

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);
const SECOND: i64 = 1_000_000_000;

/// It is held as a civil time, because CEL's last day is past the range of jiff's own timestamps.
#[derive(Clone, Copy)]
pub struct Timestamp {
    pub(crate) utc: DateTime,
    /// The seconds east of UTC with which it was written.
    offset: i32,
}

/// The two signatures of a method that reads part of a timestamp, in UTC or in a zone.
macro_rules! part {
    ($name:literal, $read:expr) => {
        (concat!($name, "(timestamp) int | ", $name, "(timestamp, string) int"), |call| {
            let read: fn(DateTime) -> i16 = $read;
            Ok(Value::Int(read(civil_time(call)?).into()))
        })
    };
}

pub(super) const FUNCTIONS: Table = &[
    ("timestamp(string) timestamp", |call| {
        Timestamp::parse(call.str(0))
            .ok_or("the string is not a timestamp".into())
            .and_then(Timestamp::checked)
    }),
    ("timestamp(int) timestamp", |call| {
        Timestamp { utc: EPOCH, offset: 0 }.plus(SignedDuration::from_secs(call.int(0)))
    }),
    ("duration(string) duration", |call| {
        Ok(Value::Duration(parse_duration(call.str(0)).ok_or("the string is not a duration")?))
    }),
    ("int(timestamp) int", |call| {
        let since = timestamp(call, 0)?.utc.duration_since(EPOCH);
        Ok((since.as_secs() - i64::from(since.subsec_nanos() < 0)).into())
    }),
    ("_+_(timestamp, duration) timestamp", |call| timestamp(call, 0)?.plus(duration(call, 1))),
    ("_+_(duration, timestamp) timestamp", |call| timestamp(call, 1)?.plus(duration(call, 0))),
    ("_-_(timestamp, duration) timestamp", |call| timestamp(call, 0)?.plus(-duration(call, 1))),
    ("_-_(timestamp, timestamp) duration", |call| {
        let between = timestamp(call, 0)?.utc.duration_since(timestamp(call, 1)?.utc);
        Ok(Value::Duration(between.as_nanos().try_into().map_err(|_| OVERFLOW)?))
    }),
    (".getHours(duration) int", |call| Ok(duration(call, 0).as_hours().into())),
    (".getMinutes(duration) int", |call| Ok(duration(call, 0).as_mins().into())),
    (".getSeconds(duration) int", |call| Ok(duration(call, 0).as_secs().into())),
    (".getMilliseconds(duration) int", |call| Ok((duration(call, 0).as_millis() as i64).into())),
    part!(".getFullYear", |time| time.year()),
    part!(".getMonth", |time| i16::from(time.month()) - 1),
    part!(".getDate", |time| time.day().into()),
    part!(".getDayOfMonth", |time| i16::from(time.day()) - 1),
    part!(".getDayOfYear", |time| time.day_of_year() - 1),
    part!(".getDayOfWeek", |time| time.weekday().to_sunday_zero_offset().into()),
    part!(".getHours", |time| time.hour().into()),
    part!(".getMinutes", |time| time.minute().into()),
    part!(".getSeconds", |time| time.second().into()),
    part!(".getMilliseconds", |time| time.millisecond()),
];

impl Timestamp {
    pub(super) fn now() -> Self {
        Self { utc: Offset::UTC.to_datetime(jiff::Timestamp::now()), offset: 0 }
    }

    /// RFC 3339 only. jiff alone would take other forms too.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (civil, offset) = match text.strip_suffix('Z') {
            Some(civil) => (civil, 0),
            None => {
                let (civil, offset) = text.split_at_checked(text.len().checked_sub(6)?)?;
                (
                    civil,
                    parse_offset(offset)
                        .filter(|_| has_shape(&offset[1..], "00:00") && offset.starts_with(['+', '-']))?,
                )
            }
        };
        let (whole, fraction) = civil.split_once(['.', ',']).unwrap_or((civil, "0"));
        if !has_shape(whole, "0000-00-00T00:00:00")
            || whole.ends_with("60")
            || !fraction.bytes().all(|it| it.is_ascii_digit())
        {
            return None;
        }
        let civil: DateTime = format!("{whole}.{fraction:.9}").parse().ok()?;
        Some(Self { utc: civil.checked_sub(SignedDuration::from_secs(offset.into())).ok()?, offset })
    }

    fn plus<'a>(self, duration: SignedDuration) -> Result<Value<'a>> {
        Self { utc: self.utc.checked_add(duration).map_err(|_| OVERFLOW)?, ..self }.checked()
    }

    fn checked<'a>(self) -> Result<Value<'a>> {
        if self.utc.year() < 1 { Err(OVERFLOW.into()) } else { Ok(Value::Timestamp(self)) }
    }

    fn at_offset(self, seconds: i32) -> DateTime {
        self.utc.saturating_add(SignedDuration::from_secs(seconds.into()))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.at_offset(self.offset))?;
        let (sign, minutes) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs() / 60);
        if minutes == 0 {
            out.write_str("Z")
        } else {
            write!(out, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
        }
    }
}

/// Each `0` of the shape stands for a digit.
pub(super) fn has_shape(text: &str, shape: &str) -> bool {
    text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }).eq(shape.bytes())
}

fn timestamp(call: Call<'_, '_>, position: usize) -> Result<Timestamp> {
    if let Value::Timestamp(timestamp) = call.args[position] {
        Ok(timestamp)
    } else {
        Err(call.wrong_type(position))
    }
}

fn duration(call: Call<'_, '_>, position: usize) -> SignedDuration {
    SignedDuration::from_nanos(if let Value::Duration(nanoseconds) = call.args[position] {
        nanoseconds
    } else {
        0
    })
}

fn civil_time(call: Call<'_, '_>) -> Result<DateTime> {
    let timestamp = timestamp(call, 0)?;
    let offset = match call.args.get(1).and_then(Value::as_str) {
        None | Some("" | "Local") => Some(0),
        Some(offset) if offset.contains(':') => parse_offset(offset),
        Some(name) => {
            let instant = Offset::UTC.to_timestamp(timestamp.utc).unwrap_or(jiff::Timestamp::MAX);
            let zone = TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name));
            zone.map(|zone| zone.to_offset(instant).seconds())
        }
    };
    Ok(timestamp.at_offset(offset.ok_or("there is no such time zone")?))
}

fn parse_offset(text: &str) -> Option<i32> {
    let (hours, minutes) = text.split_once(':')?;
    let (hours, minutes) = (hours.parse::<i8>().ok()?, minutes.parse::<u8>().ok()?);
    let seconds = i32::from(hours).abs() * 3600 + i32::from(minutes) * 60;
    (hours.unsigned_abs() <= 24 && minutes <= 60).then_some(if text.starts_with('-') {
        -seconds
    } else {
        seconds
    })
}

/// Go's form, such as `1h30m` or `-1.5s`.
fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = Some(text.strip_prefix(['+', '-']).unwrap_or(text)).filter(|rest| !rest.is_empty())?;
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_i128;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return None;
        }
        let whole: u64 = format!("0{whole}").parse().ok()?;
        let fraction: i128 = format!("{fraction:0<18.18}").parse().ok()?;
        total = total.checked_add(
            i128::from(whole) * i128::from(unit) + fraction * i128::from(unit) / 10_i128.pow(18),
        )?;
    }
    if text.starts_with('-') { -total } else { total }.try_into().ok()
}
