//! Numbers as they are written, which may have more digits than a `serde_json::Value` holds.

use std::cmp::Ordering;

use serde_json::Number;

/// A float keeps every number of this many digits.
pub(crate) const EXACT_DIGITS: usize = 15;

/// From here on, neighbouring integers share a float.
pub(crate) const FIRST_SHARED: f64 = (1_u64 << 53) as f64;

/// Whether `text` may hold a number that [`is_rounded`]. It is much quicker than to look for one.
pub(crate) fn may_round(text: &[u8]) -> bool {
    let mut runs = text.split(|byte| !matches!(byte, b'0'..=b'9' | b'.'));
    let is_tiny = |part: &[u8]| matches!(part, [b'e' | b'E', b'-', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9']);
    runs.any(|run| run.len() > EXACT_DIGITS) || text.windows(5).any(is_tiny)
}

/// Whether `word` is a number that a `Value` would write back as another number, or an integer that it would write
/// back as a float. `0.1` is neither, though no float is exactly that.
pub(crate) fn is_rounded(word: &str) -> bool {
    if !may_round(word.as_bytes()) || word.parse::<i64>().is_ok() || word.parse::<u64>().is_ok() {
        return false;
    }
    let Ok(float) = word.parse() else { return false };
    let held = Number::from_f64(float).and_then(|held| Decimal::parse(&held.to_string()));
    !word.contains(['.', 'e', 'E']) || held.is_none() || held != Decimal::parse(word)
}

/// Whether `word` is a fraction with zeros at its end, which a `Value` would drop. Some APIs take such a number for an id.
pub(crate) fn is_padded(word: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    word.ends_with('0')
        && word.trim_start_matches('-').split_once('.').is_some_and(|(whole, fraction)| {
            is_digits(whole) && is_digits(fraction) && !fraction.trim_end_matches('0').is_empty()
        })
}

/// The number `sign × digits × 10^exponent`. The digits neither start nor end with a zero.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Decimal {
    sign: i8,
    digits: String,
    exponent: i64,
}

impl Decimal {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mantissa, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let zeros = all.len() - all.trim_end_matches('0').len();
        let exponent = i64::from(power.parse::<i32>().ok()?) + zeros as i64 - fraction.len() as i64;
        let digits = all.trim_matches('0').to_owned();
        let sign = if text.starts_with('-') { -1 } else { 1 };
        Some(if digits.is_empty() {
            Self { sign: 0, digits, exponent: 0 }
        } else {
            Self { sign, digits, exponent }
        })
    }

    fn size(&self) -> (i64, &str) {
        (self.exponent + self.digits.len() as i64, &self.digits)
    }

    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        self.sign.cmp(&other.sign).then_with(|| match self.sign {
            0 => Ordering::Equal,
            1 => self.size().cmp(&other.size()),
            _ => other.size().cmp(&self.size()),
        })
    }

    pub(crate) fn is_multiple_of(&self, step: &Self) -> bool {
        if self.sign == 0 {
            return true;
        }
        let Ok(divisor) = step.digits.parse::<u64>() else { return false };
        let Ok(zeros) = usize::try_from(self.exponent - step.exponent) else { return false };
        // The divisor has fewer than 64 factors of two or of five, so more zeros than that change nothing.
        let digits = self.digits.bytes().chain(std::iter::repeat_n(b'0', zeros.min(64)));
        digits.fold(0, |rest, digit| (rest * 10 + u128::from(digit - b'0')) % u128::from(divisor)) == 0
    }
}
