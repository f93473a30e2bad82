//! `units.parse_bytes`. OPA multiplies floats of 64 significant bits and then drops the fraction, so
//! `0.29k` may be 289. This does the same arithmetic.

use super::Term;

/// `mantissa` times two to the power of `exponent`.
#[derive(Clone, Copy)]
struct Float {
    mantissa: u128,
    exponent: i32,
}

/// An amount of more than 38 digits is undefined here.
pub fn parse_bytes(arguments: &[Term]) -> Option<Term> {
    let [Term::String(text)] = arguments else { return None };
    let text = text.replace('"', "").to_lowercase();
    let (number, unit) = text.split_at(text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len());
    let multiplier =
        match unit.strip_suffix('b').filter(|prefix| !prefix.is_empty()).unwrap_or(unit).as_bytes() {
            [] => 1,
            [prefix] => 1000_u128.pow(power_of(*prefix)?),
            [prefix, b'i'] => 1024_u128.pow(power_of(*prefix)?),
            _ => return None,
        };
    let amount = Float::parse(number.strip_prefix(['+', '-']).unwrap_or(number))?;
    let Float { mantissa, exponent } = Float { mantissa: amount.mantissa * multiplier, ..amount }.rounded();
    let bytes = match u32::try_from(exponent) {
        Ok(bits) => mantissa.checked_mul(1_u128.checked_shl(bits)?)?,
        Err(_) => mantissa.checked_shr(exponent.unsigned_abs()).unwrap_or(0),
    };
    let bytes = i128::try_from(bytes).ok()?;
    Some(Term::number(if number.starts_with('-') { -bytes } else { bytes }))
}

fn power_of(prefix: u8) -> Option<u32> {
    b"kmgtpe".iter().position(|known| *known == prefix).map(|position| position as u32 + 1)
}

impl Float {
    fn parse(text: &str) -> Option<Self> {
        let (number, power) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok().filter(|_| !number.contains('+'))?;
        let power = power.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
        if let Ok(power) = u32::try_from(power) {
            return Some(
                Self { mantissa: digits.checked_mul(10_u128.checked_pow(power)?)?, exponent: 0 }.rounded(),
            );
        }
        let Some(divisor) = 10_u128.checked_pow(power.unsigned_abs()) else {
            return Some(Self { mantissa: 0, exponent: 0 });
        };
        let (mut quotient, mut rest) = (Self { mantissa: digits / divisor, exponent: 0 }, digits % divisor);
        while rest != 0 && quotient.mantissa < 1 << 66 {
            quotient = Self {
                mantissa: 2 * quotient.mantissa + 2 * rest / divisor,
                exponent: quotient.exponent - 1,
            };
            rest = 2 * rest % divisor;
        }
        // The lowest bit records that more would follow, which decides a tie.
        Some(Self { mantissa: quotient.mantissa | u128::from(rest != 0), ..quotient }.rounded())
    }

    /// To 64 bits, with a tie going to the even neighbour.
    fn rounded(self) -> Self {
        let dropped = 64_u32.saturating_sub(self.mantissa.leading_zeros());
        let (kept, rest) = (self.mantissa >> dropped, self.mantissa & ((1 << dropped) - 1));
        let goes_up = 2 * rest + (kept & 1) > 1 << dropped;
        Self { mantissa: kept + u128::from(goes_up), exponent: self.exponent + dropped as i32 }
    }
}
