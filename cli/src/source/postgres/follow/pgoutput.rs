//! The messages of a logical replication stream, with version 1 of the `pgoutput` plugin.
//!
//! The fuzzer compiles this file by itself, so it uses only the standard library.

use std::{error, fmt};

/// A position in the write-ahead log.
pub type Position = u64;

/// Version 1 sends only committed transactions, whole and in the order of their commits.
#[derive(Debug, PartialEq)]
pub enum Event<'a> {
    /// Everything up to this position has been sent.
    Keepalive {
        position: Position,
        wants_reply: bool,
    },
    Commit {
        end: Position,
    },
    /// Comes before a table's first row, and again after its definition has changed.
    Relation {
        oid: u32,
        columns: Vec<&'a [u8]>,
    },
    /// A row as it is after an insert or an update.
    Row {
        relation: u32,
        values: Values<'a>,
    },
    /// From `pg_logical_emit_message`.
    Message {
        prefix: &'a [u8],
        content: &'a [u8],
    },
    /// It cannot bring a new id.
    Other,
}

#[derive(Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    /// A large value that an update left alone.
    Unchanged,
    Text(&'a [u8]),
}

#[derive(Debug, PartialEq)]
pub struct Malformed;

impl fmt::Display for Malformed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the change log has a malformed or unknown message")
    }
}

impl error::Error for Malformed {}

/// A row's values, which are read only as far as they are needed.
#[derive(Debug, PartialEq)]
pub struct Values<'a> {
    count: usize,
    data: &'a [u8],
}

impl<'a> Values<'a> {
    pub fn get(&self, index: usize) -> Result<Value<'a>, Malformed> {
        (index < self.count).ok_or(Malformed)?;
        let mut reader = Reader(self.data);
        reader.skip_values(index)?;
        reader.value()
    }
}

/// Reads the content of one `CopyData` message.
pub fn parse(data: &[u8]) -> Result<Event<'_>, Malformed> {
    const TIME: usize = 8;
    const POSITION: usize = 8;
    let mut reader = Reader(data);
    match reader.byte()? {
        b'k' => {
            let position = u64::from_be_bytes(reader.array()?);
            reader.take(TIME)?;
            return Ok(Event::Keepalive { position, wants_reply: reader.byte()? != 0 });
        }
        b'w' => reader.take(2 * POSITION + TIME)?,
        _ => return Err(Malformed),
    };
    Ok(match reader.byte()? {
        b'C' => {
            let _flags_and_start = reader.take(1 + POSITION)?;
            Event::Commit { end: u64::from_be_bytes(reader.array()?) }
        }
        b'R' => reader.relation()?,
        b'I' | b'U' => reader.row()?,
        b'M' => {
            let _flags_and_position = reader.take(1 + POSITION)?;
            Event::Message { prefix: reader.name()?, content: reader.counted()? }
        }
        // Begin, delete, origin, truncate and type.
        b'B' | b'D' | b'O' | b'T' | b'Y' => Event::Other,
        _ => return Err(Malformed),
    })
}

/// Tells the server that it need not keep the log before `position`.
pub fn acknowledgement(position: Position, wants_reply: bool) -> Vec<u8> {
    // Written, flushed and applied. The clock is only for the server's statistics.
    let (position, clock) = (position.to_be_bytes(), [0; 8]);
    [b"r", &position[..], &position, &position, &clock, &[wants_reply.into()]].concat()
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn relation(&mut self) -> Result<Event<'a>, Malformed> {
        let oid = u32::from_be_bytes(self.array()?);
        let (_schema, _table, _identity) = (self.name()?, self.name()?, self.byte()?);
        let count = self.count()?;
        let column = |_| {
            let (_flags, name, _type_and_modifier) = (self.byte()?, self.name()?, self.take(8)?);
            Ok(name)
        };
        Ok(Event::Relation { oid, columns: (0..count).map(column).collect::<Result<_, _>>()? })
    }

    fn row(&mut self) -> Result<Event<'a>, Malformed> {
        let relation = u32::from_be_bytes(self.array()?);
        let mut kind = self.byte()?;
        // An update may start with the old key or the old row.
        if matches!(kind, b'K' | b'O') {
            let count = self.count()?;
            self.skip_values(count)?;
            kind = self.byte()?;
        }
        (kind == b'N').ok_or(Malformed)?;
        Ok(Event::Row { relation, values: Values { count: self.count()?, data: self.0 } })
    }

    fn skip_values(&mut self, count: usize) -> Result<(), Malformed> {
        (0..count).try_for_each(|_| self.value().map(drop))
    }

    fn value(&mut self) -> Result<Value<'a>, Malformed> {
        match self.byte()? {
            b'n' => Ok(Value::Null),
            b'u' => Ok(Value::Unchanged),
            b't' => self.counted().map(Value::Text),
            _ => Err(Malformed),
        }
    }

    fn name(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.0.iter().position(|&byte| byte == 0).ok_or(Malformed)?;
        Ok(&self.take(length + 1)?[..length])
    }

    fn counted(&mut self) -> Result<&'a [u8], Malformed> {
        let length = u32::from_be_bytes(self.array()?);
        self.take(length as usize)
    }

    fn count(&mut self) -> Result<usize, Malformed> {
        Ok(u16::from_be_bytes(self.array()?).into())
    }

    fn byte(&mut self) -> Result<u8, Malformed> {
        self.array().map(u8::from_be_bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        self.take(N)?.try_into().map_err(|_| Malformed)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..length).ok_or(Malformed)
    }
}
