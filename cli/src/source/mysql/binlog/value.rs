//! How a value is stored in a row, and the item that it stands for.

use std::fmt::Write;
use std::{io, iter};

use anyhow::{Result, bail, ensure};
use encoding_rs::WINDOWS_1252;

use super::cursor::{Cursor, big_endian, malformed};

/// A decimal is stored in groups of nine digits, with one shorter group at either end.
const GROUP_DIGITS: usize = 9;
const BYTES_FOR_DIGITS: [usize; GROUP_DIGITS + 1] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];
/// Set in the first byte of a positive decimal. A negative one has every bit inverted.
const POSITIVE: u8 = 0x80;

/// A column as the log describes it.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Integer {
        bytes: usize,
    },
    Decimal {
        whole_digits: usize,
        scale: usize,
    },
    Date,
    String {
        length_bytes: usize,
    },
    Json,
    /// Of a fixed size, and only ever passed over.
    Other {
        bytes: usize,
    },
}

impl Field {
    /// The codes are those of the server's `enum_field_types`.
    pub fn parse(code: u8, sizes: &mut Cursor) -> Result<Self> {
        let string = |longest| Self::String { length_bytes: if longest > 255 { 2 } else { 1 } };
        let mut size = || sizes.byte().map(usize::from);
        Ok(match code {
            1 => Self::Integer { bytes: 1 },
            2 => Self::Integer { bytes: 2 },
            9 => Self::Integer { bytes: 3 },
            3 => Self::Integer { bytes: 4 },
            8 => Self::Integer { bytes: 8 },
            246 => {
                let (precision, scale) = (size()?, size()?);
                let whole_digits = precision.checked_sub(scale).ok_or_else(malformed)?;
                Self::Decimal { whole_digits, scale }
            }
            10 | 14 => Self::Date,
            // VARCHAR, and MariaDB's compressed one.
            15 | 141 => string(size()? | size()? << 8),
            // BLOB and TEXT, MariaDB's compressed ones, VECTOR and GEOMETRY.
            252 | 140 | 242 | 255 => Self::String { length_bytes: size()? },
            254 => match (size()?, size()?) {
                // ENUM and SET.
                (247 | 248, bytes) => Self::Other { bytes },
                // CHAR, whose length has two more bits, inverted, in the first byte.
                (first, low) => string((!first & 0x30) << 4 | low),
            },
            245 => size().map(|_length_bytes| Self::Json)?,
            // FLOAT and DOUBLE.
            4 | 5 => Self::Other { bytes: size()? },
            // BIT.
            16 => Self::Other { bytes: size()?.min(1) + size()? },
            // TIMESTAMP, DATETIME and TIME, with two digits of a second in each further byte.
            17 => Self::Other { bytes: 4 + size()?.div_ceil(2) },
            18 => Self::Other { bytes: 5 + size()?.div_ceil(2) },
            19 => Self::Other { bytes: 3 + size()?.div_ceil(2) },
            // The same three in their old format, and YEAR.
            7 => Self::Other { bytes: 4 },
            12 => Self::Other { bytes: 8 },
            11 => Self::Other { bytes: 3 },
            13 => Self::Other { bytes: 1 },
            _ => bail!("the table has a column of the unknown type {code}"),
        })
    }

    pub fn read<'a>(self, row: &mut Cursor<'a>) -> io::Result<&'a [u8]> {
        match self {
            Self::Integer { bytes } | Self::Other { bytes } => row.take(bytes),
            Self::Decimal { whole_digits, scale } => row.take(decimal_bytes(whole_digits, scale)),
            Self::Date => row.take(3),
            Self::String { length_bytes } => row.counted(length_bytes),
            Self::Json => row.counted(4),
        }
    }

    /// What [`Field::read`] gives for zero or the empty string.
    pub fn zero(self) -> Vec<u8> {
        match self {
            Self::Decimal { whole_digits, scale } => {
                let bytes = iter::once(POSITIVE).chain(iter::repeat(0));
                bytes.take(decimal_bytes(whole_digits, scale)).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// What the log does not say about a column. Each kind gives the bytes that a scan gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Signed,
    Unsigned,
    Decimal,
    Date,
    /// UTF-8 or binary, as stored.
    Bytes,
    Latin1,
    /// `BINARY(n)`, which is logged without its final zeros.
    Padded(usize),
    /// MariaDB's, which is logged like `BINARY(16)`.
    Uuid,
}

impl Kind {
    pub fn item(self, field: Field, stored: &[u8]) -> Result<Vec<u8>> {
        let number = || big_endian(stored.iter().rev());
        let padded = |length| stored.iter().copied().chain(iter::repeat(0)).take(length);
        Ok(match (self, field) {
            (Self::Unsigned, Field::Integer { .. }) => number().to_string().into(),
            (Self::Signed, Field::Integer { bytes }) => {
                let unused_bits = 64 - 8 * bytes;
                ((number() << unused_bits).cast_signed() >> unused_bits).to_string().into()
            }
            (Self::Decimal, Field::Decimal { whole_digits, scale }) => {
                decimal(stored, whole_digits, scale)?.into()
            }
            (Self::Date, Field::Date) => {
                let date = number();
                format!("{:04}-{:02}-{:02}", date >> 9, date >> 5 & 15, date & 31).into()
            }
            (Self::Bytes, Field::String { .. }) => stored.into(),
            // What MySQL calls latin1 is this code page.
            (Self::Latin1, Field::String { .. }) => {
                WINDOWS_1252.decode_without_bom_handling(stored).0.into_owned().into()
            }
            (Self::Padded(length), Field::String { .. }) => padded(length).collect(),
            (Self::Uuid, Field::String { .. }) => {
                let mut text = String::new();
                for (index, byte) in padded(16).enumerate() {
                    let dash = if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" };
                    write!(text, "{dash}{byte:02x}")?;
                }
                text.into()
            }
            _ => bail!("the logged rows have another type in this column"),
        })
    }
}

fn digit_groups(whole_digits: usize, scale: usize) -> impl Iterator<Item = usize> {
    let full_groups = whole_digits / GROUP_DIGITS + scale / GROUP_DIGITS;
    iter::once(whole_digits % GROUP_DIGITS)
        .chain(iter::repeat_n(GROUP_DIGITS, full_groups))
        .chain([scale % GROUP_DIGITS])
        .filter(|&digits| digits > 0)
}

fn decimal_bytes(whole_digits: usize, scale: usize) -> usize {
    digit_groups(whole_digits, scale).map(|digits| BYTES_FOR_DIGITS[digits]).sum()
}

fn decimal(stored: &[u8], whole_digits: usize, scale: usize) -> Result<String> {
    ensure!(!stored.is_empty(), malformed());
    let is_negative = stored[0] & POSITIVE == 0;
    let mut magnitude: Vec<u8> =
        stored.iter().map(|&byte| if is_negative { !byte } else { byte }).collect();
    magnitude[0] &= !POSITIVE;

    let (mut groups, mut digits) = (Cursor(&magnitude), String::new());
    for width in digit_groups(whole_digits, scale) {
        write!(digits, "{:0width$}", big_endian(groups.take(BYTES_FOR_DIGITS[width])?))?;
    }
    let (whole, fraction) = digits.split_at(whole_digits);
    let sign = if is_negative { "-" } else { "" };
    let point = if scale > 0 { "." } else { "" };
    Ok(format!("{sign}{:0>1}{point}{fraction}", whole.trim_start_matches('0')))
}
