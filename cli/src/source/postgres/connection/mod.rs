//! A blocking connection, made as `psql` makes one. The drivers for Rust have no replication mode
//! and know few of libpq's conventions, so scans and the change log share this one.

mod login;
mod parameters;
mod password;
mod settings;
mod transport;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::{Buf, Bytes, BytesMut};
use fallible_iterator::FallibleIterator;
use humantime::format_duration;
use postgres_protocol::Oid;
use postgres_protocol::message::backend::{ErrorResponseBody, Header, Message};
use postgres_protocol::message::frontend;
use rand::seq::SliceRandom;
use serde::de::DeserializeOwned;

use self::settings::Role;
pub use self::settings::Settings;
pub use self::transport::READ_BYTES;
use self::transport::{Endpoint, Transport};
use crate::cancel::TICK;
use crate::source::Worker;
use crate::source::encryption::Use;

pub const UNEXPECTED: &str = "the database sent an unexpected message";
/// Starts a replication stream. postgres-protocol does not know it.
const COPY_BOTH_TAG: u8 = b'W';

/// How long to wait for the server.
#[derive(Clone, Copy)]
pub enum Patience<'a> {
    Silence(Duration),
    /// Until the work is abandoned, which also cancels the query.
    While(&'a Worker),
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ServerError {
    code: String,
    message: String,
}

impl ServerError {
    pub const NOT_IN_HBA: &str = "28000";
    pub const NO_PRIVILEGE: &str = "42501";
    pub const TOO_MANY_CONNECTIONS: &str = "53300";
    pub const LIMIT_EXCEEDED: &str = "53400";

    /// The SQLSTATE, if it is the server that reported the error.
    pub fn code_of(error: &anyhow::Error) -> Option<&str> {
        error.downcast_ref::<Self>().map(|error| error.code.as_str())
    }

    fn parse(body: &ErrorResponseBody) -> io::Result<Self> {
        let (mut code, mut parts, mut fields) = (String::new(), Vec::new(), body.fields());
        while let Some(field) = fields.next()? {
            let value = String::from_utf8_lossy(field.value_bytes()).into_owned();
            match field.type_() {
                b'C' => code = value,
                // The message, its detail and a hint.
                b'M' | b'D' | b'H' => parts.push(value),
                _ => {}
            }
        }
        Ok(Self { code, message: parts.join(": ") })
    }
}

pub struct Connection<'a> {
    settings: Arc<Settings>,
    endpoint: Endpoint,
    transport: Transport,
    input: BytesMut,
    /// The server's process and its secret, for cancelling.
    key: (i32, i32),
    /// A query's last message has not been read yet.
    is_busy: bool,
    patience: Patience<'a>,
    /// Counts only time spent waiting, so a pause of ours is not held against the server.
    silence: Duration,
}

impl<'a> Connection<'a> {
    /// Connects to the first host that answers and has the role that is asked for.
    pub fn open(settings: &Arc<Settings>, patience: Patience<'a>) -> Result<Self> {
        let mut hosts = settings.hosts.clone();
        if settings.shuffles_hosts {
            hosts.shuffle(&mut rand::rng());
        }
        let mut failures = Vec::new();
        for &role in settings.roles {
            for host in &hosts {
                let outcome = Endpoint::resolve(settings, host).and_then(|endpoints| {
                    let mut outcome = Err(anyhow!("it has no address"));
                    for endpoint in endpoints {
                        outcome =
                            outcome.or_else(|_| Self::open_as(role, settings, endpoint, patience));
                    }
                    outcome
                });
                match outcome {
                    Ok(connection) => return Ok(connection),
                    Err(error) => failures.push(format!("{host}: {error:#}")),
                }
            }
        }
        bail!("cannot connect to PostgreSQL at {}", failures.join("; at "))
    }

    /// Another connection to the same server, which can read the change log.
    pub fn open_for_replication(&self) -> Result<Self> {
        let mode = Some(("replication", "database"));
        Self::open_at(&self.settings, self.endpoint.clone(), self.patience, mode)
    }

    fn open_as(
        role: Role,
        settings: &Arc<Settings>,
        endpoint: Endpoint,
        patience: Patience<'a>,
    ) -> Result<Self> {
        let mut connection = match Self::open_at(settings, endpoint.clone(), patience, None) {
            // pg_hba.conf may admit this client only without TLS.
            Err(error)
                if endpoint.tls == Use::IfOffered
                    && ServerError::code_of(&error) == Some(ServerError::NOT_IN_HBA) =>
            {
                let plain = Endpoint { tls: Use::Never, ..endpoint };
                Self::open_at(settings, plain, patience, None).map_err(|_| error)?
            }
            other => other?,
        };
        let has_role = match role {
            Role::Any => return Ok(connection),
            Role::ReadWrite => "NOT current_setting('transaction_read_only')::bool",
            Role::ReadOnly => "current_setting('transaction_read_only')::bool",
            Role::Primary => "NOT pg_is_in_recovery()",
            Role::Standby => "pg_is_in_recovery()",
        };
        ensure!(connection.value::<bool>(has_role)?, "it does not match target_session_attrs");
        Ok(connection)
    }

    fn open_at(
        settings: &Arc<Settings>,
        endpoint: Endpoint,
        patience: Patience<'a>,
        mode: Option<(&str, &str)>,
    ) -> Result<Self> {
        let mut connection = Self {
            transport: Transport::open(settings, &endpoint)?,
            settings: Arc::clone(settings),
            endpoint,
            input: BytesMut::new(),
            key: (0, 0),
            is_busy: false,
            patience: Patience::Silence(settings.connect_timeout),
            silence: Duration::ZERO,
        };
        connection.log_in(mode)?;
        connection.patience = patience;
        Ok(connection)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Runs statements, and ignores their rows.
    pub fn execute(&mut self, sql: &str) -> Result<()> {
        self.start(sql)?;
        self.finish()
    }

    /// Runs statements whose rows are each one JSON value.
    pub fn rows<T: DeserializeOwned>(&mut self, sql: &str) -> Result<Vec<T>> {
        self.start(sql)?;
        let mut rows = Vec::new();
        while self.is_busy {
            if let Message::DataRow(row) = self.receive()? {
                let range = row.ranges().next()?.flatten();
                let json = range.map_or(&b"null"[..], |range| &row.buffer()[range]);
                rows.push(serde_json::from_slice(json).context(UNEXPECTED)?);
            }
        }
        Ok(rows)
    }

    pub fn value<T: DeserializeOwned>(&mut self, expression: &str) -> Result<T> {
        self.rows(&format!("SELECT to_json(({expression}))"))?.pop().context(UNEXPECTED)
    }

    /// The types of a query's columns. This also refuses a second statement.
    pub fn describe(&mut self, sql: &str) -> Result<Vec<Oid>> {
        self.request(|out| {
            frontend::parse("", sql, [], out)?;
            frontend::describe(b'S', "", out)?;
            frontend::sync(out);
            Ok(())
        })?;
        let mut types = Vec::new();
        while self.is_busy {
            if let Message::RowDescription(row) = self.receive()? {
                types = row.fields().map(|field| Ok(field.type_oid())).collect()?;
            }
        }
        Ok(types)
    }

    /// Sends statements, whose replies the caller reads.
    pub fn start(&mut self, sql: &str) -> Result<()> {
        self.request(|out| frontend::query(sql, out))
    }

    /// Waits for the next part of a `COPY`, if there is one.
    pub fn next_copy_data(&mut self) -> Result<Option<Bytes>> {
        while self.is_busy {
            if let Message::CopyData(data) = self.receive()? {
                return Ok(Some(data.into_bytes()));
            }
        }
        Ok(None)
    }

    pub fn send_copy_data(&mut self, data: &[u8]) -> Result<()> {
        self.send(|out| frontend::CopyData::new(data).map(|message| message.write(out)))
    }

    /// The next message, if it has come already. An error from the server is returned as one.
    pub fn buffered(&mut self) -> Result<Option<Message>> {
        loop {
            if let Some(header) = Header::parse(&self.input)?
                && header.tag() == COPY_BOTH_TAG
            {
                let size = header.len() as usize + 1;
                if self.input.len() < size {
                    return Ok(None);
                }
                self.input.advance(size);
            }
            match Message::parse(&mut self.input).context(UNEXPECTED)? {
                Some(Message::NoticeResponse(_) | Message::ParameterStatus(_)) => {}
                Some(Message::ErrorResponse(body)) => bail!(ServerError::parse(&body)?),
                message => {
                    self.is_busy &= !matches!(message, Some(Message::ReadyForQuery(_)));
                    return Ok(message);
                }
            }
        }
    }

    /// Waits a [`TICK`] at most for more input, and returns how much came.
    pub fn read(&mut self) -> Result<usize> {
        let size = self.transport.read(&mut self.input)?;
        self.silence = if size == 0 { self.silence + TICK } else { Duration::ZERO };
        match self.patience {
            Patience::Silence(limit) if self.silence > limit => {
                bail!("the database has been silent for {}", format_duration(limit))
            }
            Patience::While(worker) if let Err(abandoned) = worker.check() => {
                self.cancel();
                Err(abandoned)
            }
            _ => Ok(size),
        }
    }

    /// For a wait that is known to be the server's proper work.
    pub fn excuse_silence(&mut self) {
        self.silence = Duration::ZERO;
    }

    /// Tries to stop the running query. A server that waits or computes does not notice that a
    /// connection has been closed.
    pub fn cancel(&self) {
        let (mut request, (process, secret)) = (BytesMut::new(), self.key);
        frontend::cancel_request(process, secret, &mut request);
        if let Ok(mut transport) = Transport::open(&self.settings, &self.endpoint)
            && transport.write(&request).is_ok()
        {
            // Closing with input unread would reset the connection, and could lose the request.
            while transport.read(&mut request).is_ok_and(|size| size > 0) {}
        }
    }

    fn request(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        // A query that failed has left its last message behind.
        self.finish()?;
        self.send(write)?;
        self.is_busy = true;
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        while self.is_busy {
            self.receive()?;
        }
        Ok(())
    }

    fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let mut message = BytesMut::new();
        write(&mut message)?;
        self.transport.write(&message).context("the connection to the database failed")
    }

    fn receive(&mut self) -> Result<Message> {
        loop {
            if let Some(message) = self.buffered()? {
                return Ok(message);
            }
            self.read()?;
        }
    }
}

impl Drop for Connection<'_> {
    /// Without a goodbye, the server logs a broken connection.
    fn drop(&mut self) {
        let mut goodbye = BytesMut::new();
        frontend::terminate(&mut goodbye);
        if self.key != (0, 0) {
            let _ = self.transport.write(&goodbye);
        }
    }
}
