//! A resource quantity, such as `500m` or `1.5Gi`.

use std::cmp::Ordering;
use std::ops::{Add, Neg};

/// Digits beyond these are dropped, so that no arithmetic overflows.
const MAX_DIGITS: u32 = 36;
/// Kubernetes rounds up to billionths.
const MIN_EXPONENT: i64 = -9;

/// `digits` times ten to the power of `exponent`.
#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    digits: i128,
    exponent: i64,
    /// Whether Kubernetes holds it in 64 bits. It calls no other quantity an integer.
    is_compact: bool,
}

impl Quantity {
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if text.is_empty() || fraction.contains('.') {
            return None;
        }
        let has_digits = !whole.is_empty() || !fraction.is_empty();
        let whole = whole.trim_start_matches('0');
        let (bits, power) = multiplier(suffix)?;
        let exponent = power - fraction.len() as i64;
        let length = whole.len().max(1) + fraction.len();
        let is_compact = match bits {
            0 => length <= 18 && exponent >= MIN_EXPONENT,
            _ => fraction.is_empty() && length + bits as usize * 3 / 10 <= 14,
        };
        if !has_digits && !is_compact {
            return None;
        }
        let mut quantity = Self { digits: 0, exponent, is_compact };
        for digit in whole.bytes().chain(fraction.bytes()) {
            if quantity.length() < MAX_DIGITS {
                quantity.digits = quantity.digits * 10 + i128::from(digit - b'0');
            } else {
                quantity.exponent += 1;
            }
        }
        for _ in 0..bits {
            quantity = Self { digits: quantity.digits * 2, ..quantity }.shortened();
        }
        quantity = quantity.rounded_up();
        if bits > 0 && quantity > Self::from(i64::MAX) {
            quantity = Self { is_compact: false, ..Self::from(i64::MAX) };
        }
        Some(if text.starts_with('-') { -quantity } else { quantity })
    }

    /// A file may give a quantity as a JSON string or as a number.
    pub fn of_json(json: &str) -> Option<Self> {
        Self::parse(json.trim_matches('"'))
    }

    /// The text in which the API server stores a container's request or limit: in the largest unit that keeps it whole.
    pub fn as_stored(text: &str) -> Option<String> {
        let exact = Self::parse(text)?;
        let down = Self { digits: exact.digits_at(-3)?, exponent: -3, ..exact };
        let thousandths = down.digits + i128::from(down != exact) * i128::from(exact.sign());
        let is_binary = text.ends_with('i') && thousandths % 1000 == 0 && thousandths.abs() >= 1024 * 1000;
        let (mut amount, base, units) = match is_binary {
            true => (thousandths / 1000, 1024, ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", ""]),
            false if text.trim_end_matches(['E', 'i']).contains(['e', 'E']) => {
                (thousandths, 1000, ["e-3", "", "e3", "e6", "e9", "e12", "e15", "e18"])
            }
            false => (thousandths, 1000, ["m", "", "k", "M", "G", "T", "P", "E"]),
        };
        let mut unit = 0;
        while amount != 0 && amount % base == 0 && unit + usize::from(is_binary) < units.len() - 1 {
            (amount, unit) = (amount / base, unit + 1);
        }
        Some(if amount == 0 { "0".to_owned() } else { format!("{amount}{}", units[unit]) })
    }

    pub fn sign(self) -> i64 {
        self.digits.signum() as i64
    }

    /// As in Kubernetes, `1000m` is no integer.
    pub fn as_integer(self) -> Option<i64> {
        if !self.is_compact || self.exponent < 0 {
            return None;
        }
        self.digits_at(0)?.try_into().ok()
    }

    /// It rounds as Kubernetes does, which holds any quantity that is not compact in billionths.
    pub fn as_float(self) -> f64 {
        let billionths =
            self.digits_at(MIN_EXPONENT).filter(|_| !self.is_compact && self != Self::from(i64::MAX));
        let (digits, exponent) =
            billionths.map_or((self.digits, self.exponent), |digits| (digits, MIN_EXPONENT));
        let scale = 10_f64.powi(exponent.abs().min(400) as i32);
        digits as f64 * if exponent < 0 { 1.0 / scale } else { scale }
    }

    fn length(self) -> u32 {
        self.digits.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1)
    }

    fn shortened(self) -> Self {
        if self.length() <= MAX_DIGITS {
            return self;
        }
        Self { digits: self.digits / 10, exponent: self.exponent + 1, ..self }
    }

    fn rounded_up(self) -> Self {
        if self.exponent >= MIN_EXPONENT {
            return self;
        }
        let down = Self { digits: self.digits_at(MIN_EXPONENT).unwrap_or(0), exponent: MIN_EXPONENT, ..self };
        Self { digits: down.digits + i128::from(down != self), ..down }
    }

    /// Rounds towards zero. `None` means that they do not fit.
    fn digits_at(self, exponent: i64) -> Option<i128> {
        let factor =
            u32::try_from(self.exponent.abs_diff(exponent)).ok().and_then(|by| 10_i128.checked_pow(by));
        match factor {
            _ if self.digits == 0 => Some(0),
            _ if exponent <= self.exponent => self.digits.checked_mul(factor?),
            Some(factor) => Some(self.digits / factor),
            None => Some(0),
        }
    }

    /// The exponent at which its digits are as many as they may be.
    fn finest_exponent(self) -> i64 {
        self.exponent + i64::from(self.length()) - i64::from(MAX_DIGITS)
    }
}

/// Refuses a name that no container can request.
pub fn check_resource_name(name: &str) -> Result<(), String> {
    if ["cpu", "memory", "ephemeral-storage"].contains(&name)
        || name.starts_with("hugepages-")
        || name.contains('/')
    {
        return Ok(());
    }
    Err(format!("{name:?} is not a resource, such as cpu or memory"))
}

/// A power of two and a power of ten.
fn multiplier(suffix: &str) -> Option<(u32, i64)> {
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    if let Some(position) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((0, position as i64 * 3 - 9));
    }
    if let Some(position) = BINARY.iter().position(|known| *known == suffix) {
        return Some((position as u32 * 10 + 10, 0));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()))
}

impl From<i64> for Quantity {
    fn from(number: i64) -> Self {
        Self { digits: number.into(), exponent: 0, is_compact: true }
    }
}

impl Neg for Quantity {
    type Output = Self;

    fn neg(self) -> Self {
        Self { digits: -self.digits, ..self }
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let is_compact = self.is_compact && other.is_compact;
        if other.digits == 0 || self.digits == 0 {
            return Self { is_compact, ..if other.digits == 0 { self } else { other } };
        }
        let exponent =
            self.exponent.min(other.exponent).max(self.finest_exponent()).max(other.finest_exponent());
        let [left, right] = [self, other].map(|it| it.digits_at(exponent).unwrap_or_default());
        let fits = [left, right, left + right].into_iter().all(|digits| i64::try_from(digits).is_ok());
        Self { digits: left + right, exponent, is_compact: is_compact && fits }.shortened()
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        let size = |it: &Self| (it.finest_exponent(), it.digits_at(it.finest_exponent()).map(i128::abs));
        self.sign().cmp(&other.sign()).then_with(|| match self.sign() {
            0 => Ordering::Equal,
            1 => size(self).cmp(&size(other)),
            _ => size(other).cmp(&size(self)),
        })
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Quantity {}

#[cfg(test)]
mod tests {
    use super::Quantity;

    fn quantity(text: &str) -> Quantity {
        Quantity::parse(text).expect(text)
    }

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (one, other) in [("1", "1000m"), ("1.5Gi", "1536Mi"), ("1e3", "1k"), ("0.1n", "1n"), ("-0", "0")]
        {
            assert_eq!(quantity(one), quantity(other), "{one} and {other}");
        }
    }

    #[test]
    fn amounts_far_apart_are_ordered_and_added_without_overflow() {
        let rising =
            ["-1e2000000000", "-1Ki", "-1k", "0", "1n", "1G", "1Gi", "99999Ei", "1e40", "1e2000000000"];
        for pair in rising.windows(2) {
            let (low, high) = (quantity(pair[0]), quantity(pair[1]));
            assert!(low < high, "{pair:?}");
            assert_eq!((high + -low).sign(), 1, "{pair:?}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "1K", "1 Gi", "1.2.3", "1e", "1e1.5", "one", "--1"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
