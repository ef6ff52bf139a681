//! The little-endian fields of a header.

use bytes::{Buf, BufMut};

use crate::filter::error::ensure;
use crate::filter::{Allowance, Buffer, Error, Request, Result};

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

/// Reads a header, and keeps what it allocates within an allowance.
pub struct Reader<'a> {
    bytes: &'a [u8],
    allowance: Allowance<'a>,
    held: u64,
}

macro_rules! numbers {
    ($($number:ident: $put:ident, $get:ident;)*) => {
        impl Writer {
            $(pub fn $number(&mut self, value: $number) -> &mut Self {
                self.0.$put(value);
                self
            })*
        }

        impl Reader<'_> {
            $(pub fn $number(&mut self) -> Result<$number> {
                self.bytes.$get().map_err(|_| Error::Corrupt("the header is cut short"))
            })*
        }
    };
}

numbers! {
    u8: put_u8, try_get_u8;
    u16: put_u16_le, try_get_u16_le;
    u32: put_u32_le, try_get_u32_le;
    u64: put_u64_le, try_get_u64_le;
    f32: put_f32_le, try_get_f32_le;
    f64: put_f64_le, try_get_f64_le;
}

impl Writer {
    pub fn flag(&mut self, value: bool) -> &mut Self {
        self.u8(value.into())
    }
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], allowance: Allowance<'a>) -> Self {
        Self { bytes, allowance, held: 0 }
    }

    pub fn flag(&mut self) -> Result<bool> {
        let value = self.u8()?;
        ensure(value <= 1, "bad flag")?;
        Ok(value == 1)
    }

    pub fn remaining(&self) -> usize {
        self.bytes.len()
    }

    /// Asks for memory that the body will need.
    pub fn reserve(&mut self, bytes: u64) -> Result<()> {
        (self.allowance)(Request::new(self.held, bytes))?;
        self.held = self.held.saturating_add(bytes);
        Ok(())
    }

    pub fn buffer(&mut self, bytes: u64) -> Result<Buffer> {
        self.reserve(bytes)?;
        Buffer::zeroed(bytes)
    }

    pub fn finish(&self) -> Result<()> {
        ensure(self.bytes.is_empty(), "the header is too long")
    }
}
