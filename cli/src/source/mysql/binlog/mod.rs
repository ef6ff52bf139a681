//! Decodes the binary log of MySQL and MariaDB, as far as following a column needs.
//!
//! mysql_common's decoder does not know MariaDB's events, and builds every value of every row.
//! This one imports nothing from the rest of the tool, so that it can be fuzzed.

mod cursor;
mod rows;
mod statement;
mod value;

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::ZlibDecoder;
use zstd::zstd_safe::DCtx;

pub use self::cursor::Cursor;
use self::cursor::{big_endian, malformed};
pub use self::rows::{NotLogged, Omitted, Reading, RowsEvent, TableMap};
pub use self::statement::{Effect, Statement, mentions};
pub use self::value::Kind;

const HEADER_BYTES: usize = 19;
const CHECKSUM_BYTES: u64 = 4;
/// One huge row should not keep its memory for good.
const KEPT_BUFFER_BYTES: usize = 1 << 20;

/// Made up for this reader, and not in the file.
const ARTIFICIAL_FLAG: u64 = 0x20;
const IGNORABLE_FLAG: u64 = 0x80;

const QUERY: u8 = 2;
const ROTATE: u8 = 4;
const FORMAT_DESCRIPTION: u8 = 15;
const XID: u8 = 16;
const EXECUTE_LOAD_QUERY: u8 = 18;
const TABLE_MAP: u8 = 19;
const INCIDENT: u8 = 26;
const HEARTBEAT: u8 = 27;
const TRANSACTION_PAYLOAD: u8 = 40;
const HEARTBEAT_V2: u8 = 41;
const QUERY_COMPRESSED: u8 = 165;

/// A place in the log. Later places are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The number that ends the file's name.
    pub file: u64,
    pub offset: u64,
}

impl Position {
    pub fn new(file_name: &str, offset: u64) -> Result<Self> {
        let number = file_name.rsplit('.').next().and_then(|number| number.parse().ok());
        let file = number.with_context(|| format!("{file_name:?} is no name of a binary log"))?;
        Ok(Self { file, offset })
    }
}

pub enum Event<'a> {
    TableMap(TableMap<'a>),
    Rows(RowsEvent<'a>),
    Statement(Statement<'a>),
    Commit,
    /// The server has nothing to send.
    Heartbeat,
    /// The log goes on in another file.
    Rotated(Position),
    /// Everything up to this offset in the current file has been reported. It is too low in a
    /// file beyond 4 GiB, but such a file is followed by a new one at once.
    Passed(u64),
}

struct Header {
    code: u8,
    body_bytes: u64,
    end_offset: u64,
    flags: u64,
}

impl Header {
    fn read(input: &mut impl Read) -> io::Result<Self> {
        let mut bytes = [0; HEADER_BYTES];
        input.read_exact(&mut bytes)?;
        let mut cursor = Cursor(&bytes);
        let (_time, code, _server_id) = (cursor.take(4)?, cursor.byte()?, cursor.take(4)?);
        let body_bytes =
            cursor.integer(4)?.checked_sub(HEADER_BYTES as u64).ok_or_else(malformed)?;
        Ok(Self { code, body_bytes, end_offset: cursor.integer(4)?, flags: cursor.integer(2)? })
    }
}

#[derive(Default)]
pub struct Decoder {
    /// As the current file's first event says.
    checksum_bytes: u64,
    has_seen_format: bool,
    body: Vec<u8>,
    zstd: DCtx<'static>,
}

impl Decoder {
    /// Reads one event, which is all of `input`. It fails on whatever could hide a row.
    pub fn decode(
        &mut self,
        input: &mut impl Read,
        visit: &mut impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        let header = Header::read(input)?;
        let length = header.body_bytes.checked_sub(self.checksum_bytes).ok_or_else(malformed)?;
        match header.code {
            FORMAT_DESCRIPTION => {
                // It ends with the checksum's algorithm and room for one, even if there is none.
                self.checksum_bytes = match read_body(input, header.body_bytes, &mut self.body)? {
                    [.., 0, _, _, _, _] => 0,
                    [.., 1, _, _, _, _] => CHECKSUM_BYTES,
                    _ => bail!("the binary log has an unknown kind of checksum"),
                };
                self.has_seen_format = true;
            }
            // It only repeats the requested position, and may or may not have a checksum.
            ROTATE if !self.has_seen_format => {}
            TRANSACTION_PAYLOAD => self.decode_transaction(input.take(length), visit)?,
            _ => report(&header, read_body(input, length, &mut self.body)?, visit)?,
        }
        // The checksum is passed over. `io::copy` would clear a large buffer for every event.
        while input.read(&mut [0; 64])? > 0 {}
        let is_in_file = header.flags & ARTIFICIAL_FLAG == 0
            && !matches!(header.code, ROTATE | HEARTBEAT | HEARTBEAT_V2);
        if is_in_file { visit(Event::Passed(header.end_offset)) } else { Ok(()) }
    }

    /// MySQL compresses a whole transaction into one event.
    fn decode_transaction(
        &mut self,
        input: impl Read,
        visit: &mut impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        const LAST_FIELD: u8 = 0;
        const ALGORITHM_FIELD: u8 = 2;
        const ZSTD: u8 = 0;

        let mut input = BufReader::new(input);
        let mut is_zstd = false;
        while let field = read_body(&mut input, 1, &mut self.body)?[0]
            && field != LAST_FIELD
        {
            let length = read_body(&mut input, 1, &mut self.body)?[0];
            let value = read_body(&mut input, length.into(), &mut self.body)?;
            is_zstd |= field == ALGORITHM_FIELD && value == [ZSTD];
        }
        ensure!(is_zstd, "a transaction in the binary log has an unknown kind of compression");
        let mut events = BufReader::new(zstd::Decoder::with_context(input, &mut self.zstd));
        while !events.fill_buf()?.is_empty() {
            let header = Header::read(&mut events)?;
            report(&header, read_body(&mut events, header.body_bytes, &mut self.body)?, visit)?;
        }
        Ok(())
    }
}

fn read_body<'a>(
    input: &mut impl Read,
    length: u64,
    buffer: &'a mut Vec<u8>,
) -> io::Result<&'a [u8]> {
    buffer.clear();
    buffer.shrink_to(KEPT_BUFFER_BYTES);
    let count = input.take(length).read_to_end(buffer)?;
    if count as u64 == length { Ok(buffer) } else { Err(malformed()) }
}

fn report(header: &Header, body: &[u8], visit: &mut impl FnMut(Event) -> Result<()>) -> Result<()> {
    let mut body = Cursor(body);
    let event = match header.code {
        TABLE_MAP => Event::TableMap(TableMap::parse(body)?),
        code if let Some(rows) = RowsEvent::parse(code, body)? => Event::Rows(rows),
        QUERY | QUERY_COMPRESSED => {
            let _thread_and_duration = body.take(8)?;
            let (schema_bytes, _error) = (body.byte()?, body.take(2)?);
            let _session_settings = body.counted(2)?;
            let (schema, _terminator) = (body.take(schema_bytes.into())?, body.byte()?);
            let text = if header.code == QUERY { body.0.into() } else { inflate(body)?.into() };
            Event::Statement(Statement { schema, text })
        }
        EXECUTE_LOAD_QUERY => {
            Event::Statement(Statement { schema: b"", text: Cow::Borrowed(b"LOAD DATA") })
        }
        XID => Event::Commit,
        HEARTBEAT | HEARTBEAT_V2 => Event::Heartbeat,
        ROTATE => {
            let offset = body.integer(8)?;
            Event::Rotated(Position::new(&String::from_utf8_lossy(body.0), offset)?)
        }
        INCIDENT => bail!("the database reports that its binary log lacks some changes"),
        // A shutdown, and the variables and files of a statement that follows.
        3 | 5 | 9 | 11 | 13 | 14 | 17 => return Ok(()),
        // MySQL's annotations, transaction ids, group membership and `XA PREPARE`.
        28 | 29 | 33..=38 | 42 => return Ok(()),
        // MariaDB's annotations, checkpoints, transaction ids and start of encryption.
        160..=164 => return Ok(()),
        _ if header.flags & IGNORABLE_FLAG != 0 => return Ok(()),
        code => bail!("the binary log has an event of the unknown type {code}"),
    };
    visit(event)
}

/// MariaDB compresses a statement or an event's rows, and puts their length first.
fn inflate(mut compressed: Cursor) -> io::Result<Vec<u8>> {
    let length_bytes = compressed.byte()? & 0b111;
    let length = big_endian(compressed.take(length_bytes.into())?);
    let mut bytes = Vec::new();
    read_body(&mut ZlibDecoder::new(compressed.0), length, &mut bytes)?;
    Ok(bytes)
}
