//! Which items are integers of a range.

use crate::filter::MAX_CAPACITY;

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    low: i64,
    high: i64,
}

impl Bounds {
    /// The range, if it has from 1 to [`MAX_CAPACITY`] integers.
    pub fn new(low: i64, high: i64) -> Option<Self> {
        (low <= high && high.abs_diff(low) < MAX_CAPACITY).then_some(Self { low, high })
    }

    /// The lowest integer.
    pub fn low(self) -> i64 {
        self.low
    }

    /// The highest integer.
    pub fn high(self) -> i64 {
        self.high
    }

    /// How many integers the range has.
    pub fn integers(self) -> u64 {
        (self.high - self.low) as u64 + 1
    }

    /// How far `item` lies above the lowest integer, if it is one of the range.
    #[inline(always)]
    pub(super) fn offset_of(self, item: &[u8]) -> Option<u64> {
        let Self { low, high } = self;
        let integer = parse_canonical(item)?;
        (low <= integer && integer <= high).then(|| (integer - low) as u64)
    }
}

/// The integer that prints as exactly `item`. Stored format: `007`, `+7` and `-0` are not integers,
/// so no two items share a bit.
///
/// `str::parse` takes those three, and would first have to check for UTF-8.
#[inline(always)]
fn parse_canonical(item: &[u8]) -> Option<i64> {
    /// As many as `i64::MAX` has. No number of this length overflows a `u64`.
    const MAX_DIGITS: usize = 19;

    let (is_negative, digits) = match item {
        [b'1'..=b'9', ..] => (false, item),
        [b'-', b'1'..=b'9', ..] => (true, &item[1..]),
        [b'0'] => return Some(0),
        _ => return None,
    };
    if digits.len() > MAX_DIGITS {
        return None;
    }
    let mut magnitude = 0;
    for &byte in digits {
        // This compiles to half the instructions of `char::to_digit`.
        let digit = u64::from(byte).wrapping_sub(b'0'.into());
        if digit > 9 {
            return None;
        }
        magnitude = magnitude * 10 + digit;
    }
    if is_negative { 0_i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn an_item_is_an_integer_exactly_if_that_prints_as_the_item() {
        let mut random = StdRng::seed_from_u64(1);
        let edges = [i64::MIN.into(), i64::MAX.into(), u64::MAX.into(), 0, 10_i128.pow(19)];
        let near_edges = edges.into_iter().flat_map(|edge| edge - 3..edge + 3);
        let mut items: Vec<Vec<u8>> = near_edges.map(|number| number.to_string().into()).collect();
        for _ in 0..200_000 {
            const BYTES: &[u8] = b"000112345678999--+ ./:e\0\xb1";
            let len = random.random_range(0..22);
            let kinds = if random.random() { 15 } else { BYTES.len() };
            items.push((0..len).map(|_| BYTES[random.random_range(0..kinds)]).collect());
        }
        for item in items {
            let parsed = str::from_utf8(&item).ok().and_then(|text| text.parse::<i64>().ok());
            let expected = parsed.filter(|integer| integer.to_string().as_bytes() == item);
            assert_eq!(parse_canonical(&item), expected, "{}", item.escape_ascii());
        }
    }
}
