//! An RDB value or a series of chunks, in memory.

use std::collections::VecDeque;

use ironbloom::filter::{Error, Result, Sink, Source};
use ironbloom::testing::rdb::{self, TypeName};
use ironbloom::testing::{View, chunks};

#[derive(arbitrary::Arbitrary, Clone, Debug)]
pub enum Value {
    Unsigned(u64),
    Double(f64),
    Bytes(Vec<u8>),
}

#[derive(Default)]
pub struct Tape(pub VecDeque<Value>);

const MISMATCH: Error = Error::Corrupt("another value comes next");

impl Tape {
    pub fn of_value(view: View, name: TypeName) -> Self {
        let mut tape = Self::default();
        rdb::save(view, name, &mut tape);
        tape
    }

    pub fn of_dump(view: View) -> Self {
        Self::of_chunks(chunks::all(view).map(|chunk| (chunk.cursor, chunk.bytes.into())))
    }

    /// Each chunk after its cursor.
    pub fn of_chunks(chunks: impl Iterator<Item = (u64, Vec<u8>)>) -> Self {
        let values = |(cursor, bytes)| [Value::Unsigned(cursor), Value::Bytes(bytes)];
        Self(chunks.flat_map(values).collect())
    }
}

impl Sink for Tape {
    fn unsigned(&mut self, value: u64) {
        self.0.push_back(Value::Unsigned(value));
    }

    fn double(&mut self, value: f64) {
        self.0.push_back(Value::Double(value));
    }

    fn bytes(&mut self, value: &[u8]) {
        self.0.push_back(Value::Bytes(value.into()));
    }
}

impl Source for Tape {
    fn unsigned(&mut self) -> Result<u64> {
        if let Some(Value::Unsigned(value)) = self.0.pop_front() {
            Ok(value)
        } else {
            Err(MISMATCH)
        }
    }

    fn double(&mut self) -> Result<f64> {
        if let Some(Value::Double(value)) = self.0.pop_front() { Ok(value) } else { Err(MISMATCH) }
    }

    fn bytes(&mut self) -> Result<Box<[u8]>> {
        if let Some(Value::Bytes(value)) = self.0.pop_front() {
            Ok(value.into())
        } else {
            Err(MISMATCH)
        }
    }
}
