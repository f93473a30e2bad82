//! Equality and order. Numbers of different types compare by their values.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use super::Value;
use crate::error::Result;
use crate::spending::Spending;

impl Value<'_> {
    /// `None` if the two have no order.
    pub(crate) fn compare(&self, other: &Value<'_>) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(one), Value::Int(other)) | (Self::Duration(one), Value::Duration(other)) => {
                Some(one.cmp(other))
            }
            (Self::Uint(one), Value::Uint(other)) => Some(one.cmp(other)),
            (Self::Int(one), Value::Uint(other)) => Some(i128::from(*one).cmp(&i128::from(*other))),
            (Self::Uint(one), Value::Int(other)) => Some(i128::from(*one).cmp(&i128::from(*other))),
            (Self::String(one), Value::String(other)) => Some((**one).cmp(other)),
            (Self::Bool(one), Value::Bool(other)) => Some(one.cmp(other)),
            (Self::Bytes(one), Value::Bytes(other)) => Some(one.cmp(other)),
            (Self::Timestamp(one), Value::Timestamp(other)) => Some(one.utc.cmp(&other.utc)),
            _ => self.as_double()?.partial_cmp(&other.as_double()?),
        }
    }

    /// Like [`Self::compare`], and counts the work.
    pub(crate) fn order(&self, other: &Value<'_>, spending: &Spending<'_>) -> Result<Ordering> {
        spending.read(self.scalar_bytes().min(other.scalar_bytes()))?;
        self.compare(other).ok_or_else(|| {
            format!("this {} and this {} have no order", self.type_name(), other.type_name()).into()
        })
    }

    pub(crate) fn equals(&self, other: &Value<'_>, spending: &Spending<'_>) -> Result<bool> {
        spending.read(self.scalar_bytes().min(other.scalar_bytes()))?;
        Ok(match (self, other) {
            (Self::Null, Value::Null) | (Self::Optional(None), Value::Optional(None)) => true,
            (Self::Type(one), Value::Type(other)) => **one == **other,
            (Self::Opaque(one), Value::Opaque(other)) => one == other,
            (Self::Optional(Some(one)), Value::Optional(Some(other))) => one.equals(other, spending)?,
            (Self::List(one), Value::List(other)) if one.len() == other.len() => {
                let mark = spending.mark();
                for (one, other) in one.items(spending).zip(other.items(spending)) {
                    if !one?.equals(&other?, spending)? {
                        return Ok(false);
                    }
                    spending.release(mark);
                }
                true
            }
            (Self::Map(one), Value::Map(other))
                if one.len() == other.len() && one.type_name() == other.type_name() =>
            {
                let mark = spending.mark();
                for entry in one.entries(spending) {
                    let (key, value) = entry?;
                    match other.get(&key, spending)? {
                        Some(theirs) if value.equals(&theirs, spending)? => spending.release(mark),
                        _ => return Ok(false),
                    }
                }
                true
            }
            _ => self.compare(other).is_some_and(Ordering::is_eq),
        })
    }

    /// Equal values have the same one.
    pub(crate) fn fingerprint(&self, hasher: &RandomState, spending: &Spending<'_>) -> Result<u64> {
        spending.read(self.scalar_bytes())?;
        let mut state = hasher.build_hasher();
        match self {
            Self::Optional(Some(value)) => return value.fingerprint(hasher, spending),
            Self::List(list) => {
                for item in list.items(spending) {
                    state.write_u64(item?.fingerprint(hasher, spending)?);
                }
            }
            Self::Map(map) => {
                let mut sum = 0_u64;
                for entry in map.entries(spending) {
                    let (key, value) = entry?;
                    let pair = (key.fingerprint(hasher, spending)?, value.fingerprint(hasher, spending)?);
                    sum = sum.wrapping_add(hasher.hash_one(pair));
                }
                state.write_u64(sum);
            }
            _ => self.hash_scalar(&mut state),
        }
        Ok(state.finish())
    }

    pub(super) fn hash_scalar(&self, state: &mut impl Hasher) {
        match self {
            Self::String(text) => (**text).hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::Bool(value) => value.hash(state),
            Self::Duration(nanoseconds) => nanoseconds.hash(state),
            Self::Timestamp(timestamp) => timestamp.utc.hash(state),
            // Adding zero turns negative zero into zero.
            _ => self.as_double().map(|number| (number + 0.0).to_bits()).hash(state),
        }
    }

    pub(crate) fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Uint(number) => Some(number as f64),
            Self::Double(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn scalar_bytes(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => 0,
        }
    }
}
