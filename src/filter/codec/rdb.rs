//! An entry as a sequence of RDB values: header, origin, then each piece after its offset.

use super::load::{Loader, Origin};
use super::{body, decode_header, encode_header};
use crate::filter::error::ensure;
use crate::filter::{Allowance, Entry, Family, Result};

/// Where typed values are written.
pub trait Sink {
    /// Writes an integer.
    fn unsigned(&mut self, value: u64);
    /// Writes a floating-point number.
    fn double(&mut self, value: f64);
    /// Writes a string.
    fn bytes(&mut self, value: &[u8]);

    /// Writes integers in order.
    fn unsigned_each<const N: usize>(&mut self, values: [u64; N]) {
        values.into_iter().for_each(|value| self.unsigned(value));
    }
}

/// Where typed values are read. Each read fails if the next value is missing or of another type.
pub trait Source {
    /// Reads an integer.
    fn unsigned(&mut self) -> Result<u64>;
    /// Reads a floating-point number.
    fn double(&mut self) -> Result<f64>;
    /// Reads a string.
    fn bytes(&mut self) -> Result<Box<[u8]>>;
}

/// Comes in place of a piece's offset plus one.
const END: u64 = 0;

/// Writes any entry, whole or half loaded.
pub fn save(entry: &Entry, out: &mut impl Sink) {
    out.bytes(&encode_header(entry));
    out.unsigned((Origin::of(entry) == Origin::RedisBloom).into());
    for (offset, bytes) in body::pieces(entry) {
        out.unsigned(offset + 1);
        out.bytes(&bytes);
    }
    out.unsigned(END);
}

/// Reads what [`save`] wrote for an entry of `family`.
pub fn load(family: Family, input: &mut impl Source, allowance: Allowance) -> Result<Entry> {
    let mut entry = decode_header(&input.bytes()?, allowance)?;
    ensure(entry.filter().family() == family, "the filter is of the other family")?;
    let origin = input.unsigned()?;
    ensure(origin == 0 || (origin == 1 && entry.is_plain_import()), "bad origin")?;
    let mut loader =
        Loader::start(&mut entry, if origin == 0 { Origin::Native } else { Origin::RedisBloom });
    while let Some(offset) = input.unsigned()?.checked_sub(1) {
        loader.write(offset, input.bytes()?.into_vec().into())?;
    }
    loader.pause();
    Ok(entry)
}
