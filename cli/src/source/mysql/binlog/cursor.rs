use std::io::{self, ErrorKind};

/// The bytes of a message that have not been read yet.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn take(&mut self, count: usize) -> io::Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(malformed)
    }

    pub fn byte(&mut self) -> io::Result<u8> {
        Ok(self.take(1)?[0])
    }

    /// Little-endian, of at most eight bytes.
    pub fn integer(&mut self, width: usize) -> io::Result<u64> {
        Ok(big_endian(self.take(width)?.iter().rev()))
    }

    /// The protocol's length-encoded integer.
    pub fn packed_integer(&mut self) -> io::Result<u64> {
        match self.byte()? {
            small @ ..=0xfa => Ok(small.into()),
            0xfc => self.integer(2),
            0xfd => self.integer(3),
            0xfe => self.integer(8),
            _ => Err(malformed()),
        }
    }

    /// Bytes that follow their count, which is an integer of this width.
    pub fn counted(&mut self, width: usize) -> io::Result<&'a [u8]> {
        let count = self.integer(width)?;
        self.take(count as usize)
    }
}

pub fn big_endian<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> u64 {
    bytes.into_iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

pub fn malformed() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the database sent a malformed message")
}
