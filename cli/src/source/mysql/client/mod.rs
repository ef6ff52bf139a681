//! A blocking client. The `mysql` crate always trusts its bundled TLS roots, holds a compressed
//! transaction whole, and cannot tell whether more of the binary log has already arrived.

mod address;
mod login;
mod packets;

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use mysql_common::io::ParseBuf;
use mysql_common::packets::Column;

pub use self::address::Address;
use self::packets::{ERROR, Message, Packets};
use super::binlog::Cursor;

const COM_QUIT: u8 = 0x01;
const COM_QUERY: u8 = 0x03;
const COM_BINLOG_DUMP: u8 = 0x12;
const COM_STMT_PREPARE: u8 = 0x16;

const OK: u8 = 0x00;
const NULL: u8 = 0xfb;
const END: u8 = 0xfe;

/// A server-wide `sql_select_limit` would silently cut results short.
const SETTINGS: &str = "SET NAMES utf8mb4, sql_select_limit = 18446744073709551615";

#[derive(Clone, Copy, PartialEq)]
pub enum Vendor {
    MariaDb,
    Oracle { version: (u16, u16, u16) },
}

#[derive(Debug, thiserror::Error)]
#[error("ERROR {code}: {message}")]
pub struct ServerError {
    code: u16,
    message: String,
}

impl ServerError {
    fn parse(bytes: &[u8]) -> io::Result<Self> {
        let mut cursor = Cursor(bytes);
        let code = cursor.integer(2)? as u16;
        if cursor.0.starts_with(b"#") {
            let _sql_state = cursor.take(6)?;
        }
        Ok(Self { code, message: String::from_utf8_lossy(cursor.0).into() })
    }

    pub fn is_denial(error: &anyhow::Error) -> bool {
        // Access to the server, a table, a column, or a global privilege.
        matches!(error.downcast_ref(), Some(Self { code: 1045 | 1142 | 1143 | 1227, .. }))
    }

    pub fn is_lock_timeout(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Self { code: 1205, .. }))
    }
}

pub struct Connection {
    pub vendor: Vendor,
    /// As `GRANT` takes it.
    pub account: String,
    packets: Packets,
    message: Vec<u8>,
}

impl Connection {
    /// Once logged in, a read fails after `timeout` of silence.
    pub fn open(address: &Address, timeout: Option<Duration>) -> Result<Self> {
        let open = || -> Result<Self> {
            let mut packets = Packets::connect(address)?;
            let vendor = login::log_in(&mut packets, address)?;
            let mut connection =
                Self { vendor, account: String::new(), packets, message: Vec::new() };
            connection.execute(SETTINGS)?;
            let [account] = connection.row("SELECT CURRENT_USER()")?;
            let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
            connection.account = format!("{}@{}", quote(user), quote(host));
            connection.packets.set_timeout(timeout)?;
            Ok(connection)
        };
        open().context("cannot connect to MySQL")
    }

    pub fn execute(&mut self, sql: &str) -> Result<()> {
        self.stream(sql, |_| Ok(())).map(drop)
    }

    /// The first `N` values of each row. A NULL is empty.
    pub fn rows<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>> {
        let mut rows = Vec::new();
        self.stream(sql, |mut row| {
            for text in rows.push_mut([const { String::new() }; N]) {
                *text = String::from_utf8_lossy(row.next_value()?.unwrap_or_default()).into();
            }
            Ok(())
        })?;
        Ok(rows)
    }

    pub fn row<const N: usize>(&mut self, sql: &str) -> Result<[String; N]> {
        self.rows(sql)?.pop().with_context(|| format!("`{sql}` returned nothing"))
    }

    /// Empty if the server has no such variable.
    pub fn variable(&mut self, name: &str) -> Result<String> {
        let row = self.rows(&format!("SHOW GLOBAL VARIABLES LIKE '{name}'"))?.pop();
        Ok(row.map(|[_, value]| value).unwrap_or_default())
    }

    /// Returns the number of warnings. If `visit` fails, the connection is of no further use.
    pub fn stream(&mut self, sql: &str, mut visit: impl FnMut(Row) -> Result<()>) -> Result<u64> {
        self.packets.send_command(COM_QUERY, sql.as_bytes())?;
        self.packets.receive(&mut self.message)?;
        if self.message.starts_with(&[OK]) {
            return Ok(0);
        }
        self.read_list(|_column| Ok(()))?;
        self.read_list(|row| visit(Row(Cursor(row))))
    }

    /// The columns that a statement would return. It is not run.
    pub fn describe(&mut self, sql: &str) -> Result<Vec<Column>> {
        self.packets.send_command(COM_STMT_PREPARE, sql.as_bytes())?;
        self.packets.receive(&mut self.message)?;
        let mut reply = Cursor(&self.message);
        let _status_and_id = reply.take(5)?;
        let (column_count, parameter_count) = (reply.integer(2)?, reply.integer(2)?);
        ensure!(parameter_count == 0, "the query has a `?`, and nothing to put in its place");
        let mut columns = Vec::new();
        if column_count > 0 {
            self.read_list(|column| {
                columns.push(ParseBuf(column).parse(())?);
                Ok(())
            })?;
        }
        Ok(columns)
    }

    /// Reads up to the message that ends columns or rows, and returns its count of warnings.
    fn read_list(&mut self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<u64> {
        loop {
            self.packets.receive(&mut self.message)?;
            match &self.message[..] {
                // A row can start with the same byte, but is then longer.
                [END, rest @ ..] if rest.len() < 8 => return Ok(Cursor(rest).integer(2)?),
                entry => visit(entry)?,
            }
        }
    }

    /// Asks for the binary log. From then on, only [`Connection::next_event`] is of use.
    pub fn request_binlog(&mut self, file: &str, offset: u32) -> Result<()> {
        // Two readers with one id would evict each other.
        let server_id: u32 = rand::random_range(1 << 30..1 << 31);
        let flags = [0; 2];
        let request =
            [&offset.to_le_bytes()[..], &flags, &server_id.to_le_bytes(), file.as_bytes()];
        Ok(self.packets.send_command(COM_BINLOG_DUMP, &request.concat())?)
    }

    /// It must be read to its end.
    pub fn next_event(&mut self) -> Result<Message<'_>> {
        let mut message = self.packets.next_message()?;
        let mut status = [0];
        message.read_exact(&mut status)?;
        match status {
            [OK] => Ok(message),
            [ERROR] => {
                self.message.clear();
                message.read_to_end(&mut self.message)?;
                Err(ServerError::parse(&self.message)?.into())
            }
            _ => Err(anyhow!("the database has stopped sending its binary log")),
        }
    }

    /// Whether everything that has been received has been read.
    pub fn is_drained(&self) -> bool {
        self.packets.is_drained()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Without this the server logs a warning. A broken connection needs no goodbye.
        let _ = self.packets.send_command(COM_QUIT, &[]);
    }
}

pub struct Row<'a>(Cursor<'a>);

impl<'a> Row<'a> {
    /// `None` is NULL.
    pub fn next_value(&mut self) -> io::Result<Option<&'a [u8]>> {
        if self.0.0.starts_with(&[NULL]) {
            return self.0.take(1).map(|_| None);
        }
        let length = self.0.packed_integer()?;
        self.0.take(length as usize).map(Some)
    }
}

/// A name as an SQL identifier.
pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A text as an SQL value, whatever `sql_mode` makes of backslashes.
pub fn literal(text: &str) -> String {
    format!("_utf8mb4 X'{}'", hex::encode(text))
}
