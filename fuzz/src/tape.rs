//! An RDB stream in memory.

use std::collections::VecDeque;

use ironbloom::filter::codec::rdb::{self, Sink, Source};
use ironbloom::filter::{Allowance, Entry, Error, Family, Result, redisbloom};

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
    pub fn of(entry: &Entry) -> Self {
        let mut tape = Self::default();
        if entry.is_plain_import() {
            redisbloom::rdb::save(entry, &mut tape)
        } else {
            rdb::save(entry, &mut tape)
        }
        tape
    }

    /// Reads one of our values, or with an `encoding` one of RedisBloom's.
    pub fn load(
        &mut self,
        family: Family,
        encoding: Option<i32>,
        allowance: Allowance,
    ) -> Result<Entry> {
        match encoding {
            Some(encoding) => redisbloom::rdb::load(family, encoding, self, allowance),
            None => rdb::load(family, self, allowance),
        }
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
