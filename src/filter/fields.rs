//! The little-endian fields of a header, and streams of typed values.

use super::storage::Buffer;
use super::{Error, Footprint, Request, Resources, Result, ensure};

/// A version of the stored format. Each can be read, and the newest is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Version 0.1.
    One = 1,
    /// Version 0.2.
    Two = 2,
    /// Since version 0.3. It adds ranges, and changes nothing else.
    Three = 3,
}

impl Format {
    /// The one that is written.
    pub const CURRENT: Self = Self::Three;

    /// The format with this number, if this release knows it.
    pub fn numbered(number: u64) -> Option<Self> {
        [Self::One, Self::Two, Self::Three].into_iter().find(|&format| format as u64 == number)
    }
}

/// Writes a header.
#[derive(Default)]
pub struct Writer(pub Vec<u8>);

/// Reads a header, and asks before it allocates what that describes.
pub struct Reader<'a> {
    /// The format that the header was written in.
    pub format: Format,
    bytes: &'a [u8],
    resources: &'a mut dyn Resources,
    /// The bytes that were granted so far.
    held: u64,
}

/// Gives [`Writer`] and [`Reader`] a method for each type of number, named after it.
macro_rules! numbers {
    ($($number:ident),*) => {
        impl Writer {
            $(/// Writes a number.
            #[inline]
            pub fn $number(&mut self, value: $number) -> &mut Self {
                self.0.extend_from_slice(&value.to_le_bytes());
                self
            })*
        }

        impl Reader<'_> {
            $(/// Reads a number.
            #[inline]
            pub fn $number(&mut self) -> Result<$number> {
                self.take().map($number::from_le_bytes)
            })*
        }
    };
}

numbers!(u8, u16, u32, u64, i64, f32, f64);

impl Writer {
    /// Writes 0 or 1.
    #[inline]
    pub fn flag(&mut self, value: bool) -> &mut Self {
        self.u8(value.into())
    }
}

impl<'a> Reader<'a> {
    /// Starts on `bytes`.
    pub fn new(bytes: &'a [u8], format: Format, resources: &'a mut dyn Resources) -> Self {
        Self { format, bytes, resources, held: 0 }
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (&field, rest) =
            self.bytes.split_first_chunk().ok_or(Error::Corrupt("the header is cut short"))?;
        self.bytes = rest;
        Ok(field)
    }

    /// Reads 0 or 1.
    pub fn flag(&mut self) -> Result<bool> {
        let value = self.u8()?;
        ensure(value <= 1, "bad flag")?;
        Ok(value == 1)
    }

    /// Checks that nothing is left.
    pub fn finish(&self) -> Result<()> {
        ensure(self.bytes.is_empty(), "the header is too long")
    }

    pub(super) fn remaining(&self) -> usize {
        self.bytes.len()
    }

    /// Asks for memory that the body will need.
    pub(super) fn reserve(&mut self, footprint: Footprint) -> Result<()> {
        self.resources.grant(Request::new(self.held, footprint.taken))?;
        self.held = self.held.saturating_add(footprint.taken);
        Ok(())
    }

    pub(super) fn buffer(&mut self, bytes: u64) -> Result<Buffer> {
        self.reserve(Footprint::of(bytes))?;
        Buffer::zeroed(bytes)
    }
}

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
        for value in values {
            self.unsigned(value);
        }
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
