//! The `csv` crate accepts any quoting, so one stray quote would silently swallow the rows after
//! it. This reader refuses that, and ends every row with one LF so that lines can be counted.

use std::io::{self, Read};

use super::LONGEST_LINE;

#[derive(Clone, Copy, PartialEq)]
enum State {
    CellStart,
    Unquoted,
    Quoted,
    /// The quote closes the cell, unless another follows.
    AfterQuote,
    AfterCarriageReturn,
}

pub struct StrictQuoting<R> {
    text: R,
    delimiter: u8,
    state: State,
    line: u64,
    row_line: u64,
    row_bytes: usize,
}

impl<R: Read> StrictQuoting<R> {
    pub fn new(text: R, delimiter: u8) -> Self {
        Self { text, delimiter, state: State::CellStart, line: 1, row_line: 1, row_bytes: 0 }
    }

    /// The byte to pass on, if any.
    fn step(&mut self, byte: u8) -> io::Result<Option<u8>> {
        self.row_bytes += 1;
        if self.row_bytes > LONGEST_LINE {
            return Err(self.fault("the row is longer than 1 MiB; is a quote left open?"));
        }
        self.state = match (self.state, byte) {
            (State::Quoted, b'"') => State::AfterQuote,
            (State::Quoted, _) => {
                self.line += u64::from(byte == b'\n');
                State::Quoted
            }
            (State::AfterCarriageReturn, b'\n') => {
                (self.state, self.row_bytes) = (State::CellStart, 0);
                return Ok(None);
            }
            (_, b'\r' | b'\n') => {
                self.state =
                    if byte == b'\r' { State::AfterCarriageReturn } else { State::CellStart };
                self.line += 1;
                (self.row_line, self.row_bytes) = (self.line, 0);
                return Ok(Some(b'\n'));
            }
            _ if byte == self.delimiter => State::CellStart,
            (State::Unquoted, _) => State::Unquoted,
            (_, b'"') => State::Quoted,
            (State::AfterQuote, _) => {
                return Err(
                    self.fault("text follows a closing quote; a quote in a cell is doubled")
                );
            }
            _ => State::Unquoted,
        };
        Ok(Some(byte))
    }

    fn fault(&self, cause: impl std::fmt::Display) -> io::Error {
        io::Error::other(format!("line {}: {cause}", self.row_line))
    }
}

impl<R: Read> Read for StrictQuoting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut kept = 0;
        while kept == 0 && !buffer.is_empty() {
            let mut length = self.text.read(buffer).map_err(|error| self.fault(error))?;
            if length == 0 {
                match self.state {
                    State::Quoted => return Err(self.fault("a quote is never closed")),
                    _ if self.row_bytes == 0 => break,
                    _ => (buffer[0], length) = (b'\n', 1),
                }
            }
            for index in 0..length {
                if let Some(byte) = self.step(buffer[index])? {
                    buffer[kept] = byte;
                    kept += 1;
                }
            }
        }
        Ok(kept)
    }
}
