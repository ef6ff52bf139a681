//! A socket, with or without TLS.

use std::io::{self, ErrorKind, Read, Write};
use std::net::ToSocketAddrs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bytes::{BufMut, BytesMut};
use postgres_protocol::message::frontend;
use rustls::ClientConnection;
use rustls::pki_types::{CertificateDer, ServerName};
use socket2::{SockAddr, Socket, Type};

use super::settings::{Host, Settings};
use crate::cancel::TICK;
use crate::source::encryption::Use;

pub const READ_BYTES: usize = 128 << 10;

/// One address of a host, and whether to use TLS there.
#[derive(Clone)]
pub struct Endpoint {
    pub host: Host,
    pub address: SockAddr,
    pub tls: Use,
}

impl Endpoint {
    pub fn resolve(settings: &Settings, host: &Host) -> Result<Vec<Self>> {
        let endpoint = |address, tls| Self { host: host.clone(), address, tls };
        let name = host.address.map_or(host.name.clone(), |address| address.to_string());
        if name.starts_with('/') {
            let path = Path::new(&name).join(format!(".s.PGSQL.{}", host.port));
            return Ok(vec![endpoint(SockAddr::unix(path)?, Use::Never)]);
        }
        let addresses = (name, host.port).to_socket_addrs()?;
        Ok(addresses.map(|it| endpoint(it.into(), settings.encryption.usage)).collect())
    }
}

pub struct Transport {
    socket: Socket,
    tls: Option<ClientConnection>,
    received: Vec<u8>,
}

impl Transport {
    pub fn open(settings: &Settings, endpoint: &Endpoint) -> Result<Self> {
        let mut socket = Socket::new(endpoint.address.domain(), Type::STREAM, None)?;
        socket.connect_timeout(&endpoint.address, settings.connect_timeout)?;
        socket.set_read_timeout(Some(settings.connect_timeout))?;
        socket.set_write_timeout(Some(settings.connect_timeout))?;
        if !endpoint.address.is_unix() {
            socket.set_tcp_nodelay(true)?;
            if let Some(keepalive) = &settings.keepalive {
                socket.set_tcp_keepalive(keepalive)?;
            }
            #[cfg(target_os = "linux")]
            socket.set_tcp_user_timeout(settings.tcp_user_timeout)?;
        }
        let uses_tls = endpoint.tls != Use::Never
            && (settings.starts_with_tls || offers_tls(&mut socket).map_err(name_timeout)?);
        ensure!(uses_tls || endpoint.tls != Use::Always, "it does not offer TLS");
        let tls = uses_tls.then(|| handshake(settings, &endpoint.host, &mut socket)).transpose()?;
        socket.set_read_timeout(Some(TICK))?;
        Ok(Self { socket, tls, received: vec![0; READ_BYTES] })
    }

    pub fn server_certificate(&self) -> Option<&CertificateDer<'static>> {
        self.tls.as_ref()?.peer_certificates()?.first()
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(tls) = &mut self.tls else { return self.socket.write_all(bytes) };
        let mut stream = rustls::Stream::new(tls, &mut self.socket);
        stream.write_all(bytes)?;
        stream.flush()
    }

    /// Appends what has come, and returns its size on the wire. That is 0 after a silent [`TICK`].
    ///
    /// It makes one system call, where rustls would make one for every few kilobytes.
    pub fn read(&mut self, input: &mut BytesMut) -> Result<usize> {
        let size = match self.socket.read(&mut self.received) {
            Ok(0) => bail!("the database closed the connection"),
            Ok(size) => size,
            Err(error) if is_pause(&error) => return Ok(0),
            Err(error) => return Err(error).context("the connection to the database failed"),
        };
        let mut received = &self.received[..size];
        let Some(tls) = &mut self.tls else {
            input.put_slice(received);
            return Ok(size);
        };
        // After the server's goodbye, rustls takes nothing more.
        while !received.is_empty() && tls.read_tls(&mut received)? > 0 {
            let start = input.len();
            input.resize(start + tls.process_new_packets()?.plaintext_bytes_to_read(), 0);
            tls.reader().read_exact(&mut input[start..])?;
        }
        Ok(size)
    }
}

fn is_pause(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

fn name_timeout(error: io::Error) -> io::Error {
    if error.kind() == ErrorKind::WouldBlock { ErrorKind::TimedOut.into() } else { error }
}

fn offers_tls(socket: &mut Socket) -> io::Result<bool> {
    let (mut request, mut answer) = (BytesMut::new(), [0]);
    frontend::ssl_request(&mut request);
    socket.write_all(&request)?;
    socket.read_exact(&mut answer)?;
    match &answer {
        b"S" => Ok(true),
        b"N" => Ok(false),
        _ => Err(io::Error::other("it does not answer as PostgreSQL does")),
    }
}

fn handshake(settings: &Settings, host: &Host, socket: &mut Socket) -> Result<ClientConnection> {
    let mut config = settings.encryption.client_config()?;
    config.alpn_protocols = vec![b"postgresql".into()];
    let mut tls =
        ClientConnection::new(Arc::new(config), ServerName::try_from(host.name.clone())?)?;
    while tls.is_handshaking() {
        tls.complete_io(socket).map_err(name_timeout).context("TLS failed")?;
    }
    Ok(tls)
}
