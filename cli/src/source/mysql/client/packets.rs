//! The protocol's packets, over TCP, TLS or a Unix socket.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rustls::ClientConnection;
use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};

use super::{Address, ServerError};
use crate::source::database::{CONNECT_TIMEOUT, KEEPALIVE};

/// A message of this length or more goes on in the next packet.
const FULL_PACKET: usize = 0xff_ffff;
const BUFFER_BYTES: usize = 256 * 1024;
pub const ERROR: u8 = 0xff;

pub struct Packets {
    wire: Wire,
    tls: Option<ClientConnection>,
    sequence: u8,
}

impl Packets {
    pub fn connect(address: &Address) -> Result<Self> {
        let socket = match &address.socket {
            Some(path) => {
                let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
                socket.connect(&SockAddr::unix(path)?)?;
                socket
            }
            None => connect_tcp(&address.host, address.port)?,
        };
        let wire = Wire(BufReader::with_capacity(BUFFER_BYTES, socket));
        let packets = Self { wire, tls: None, sequence: 0 };
        packets.set_timeout(Some(CONNECT_TIMEOUT))?;
        Ok(packets)
    }

    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.wire.0.get_ref().set_read_timeout(timeout)
    }

    pub fn start_tls(&mut self, address: &Address) -> Result<()> {
        let config = Arc::new(address.encryption.client_config()?);
        self.tls = Some(ClientConnection::new(config, address.host.clone().try_into()?)?);
        Ok(())
    }

    /// Whether the next read has to ask the socket.
    pub fn is_drained(&self) -> bool {
        self.wire.0.buffer().is_empty() && self.tls.as_ref().is_none_or(|tls| tls.wants_read())
    }

    pub fn send_command(&mut self, command: u8, argument: &[u8]) -> io::Result<()> {
        self.sequence = 0;
        self.send(&[&[command], argument].concat())
    }

    pub fn send(&mut self, message: &[u8]) -> io::Result<()> {
        if message.len() >= FULL_PACKET {
            return Err(io::Error::other("the statement is too long"));
        }
        let [low, middle, high, ..] = message.len().to_le_bytes();
        let packet = [&[low, middle, high, self.sequence], message].concat();
        match &mut self.tls {
            Some(tls) => {
                let mut stream = rustls::Stream::new(tls, &mut self.wire);
                stream.write_all(&packet)?;
                stream.flush()?;
            }
            None => self.wire.write_all(&packet)?,
        }
        self.sequence = self.sequence.wrapping_add(1);
        Ok(())
    }

    /// Replaces `message` with the next one, or fails with the [`ServerError`] that it holds.
    pub fn receive(&mut self, message: &mut Vec<u8>) -> Result<()> {
        message.clear();
        self.next_message()?.read_to_end(message)?;
        match message.split_first() {
            Some((&ERROR, error)) => Err(ServerError::parse(error)?.into()),
            _ => Ok(()),
        }
    }

    /// It must be read to its end.
    pub fn next_message(&mut self) -> io::Result<Message<'_>> {
        let length = self.read_header()?;
        Ok(Message { packets: self, left_in_packet: length, goes_on: length == FULL_PACKET })
    }

    fn read_header(&mut self) -> io::Result<usize> {
        let mut header = [0; 4];
        self.read_exact(&mut header)?;
        let [low, middle, high, sequence] = header;
        self.sequence = sequence.wrapping_add(1);
        Ok(u32::from_le_bytes([low, middle, high, 0]) as usize)
    }

    fn read_exact(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut self.wire).read_exact(bytes),
            None => self.wire.read_exact(bytes),
        }
        .map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("the database closed the connection"),
            _ => error,
        })
    }
}

/// Reads one message without holding it, since a compressed transaction is a single message.
pub struct Message<'a> {
    packets: &'a mut Packets,
    left_in_packet: usize,
    goes_on: bool,
}

impl Read for Message<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.left_in_packet == 0 && self.goes_on {
            self.left_in_packet = self.packets.read_header()?;
            self.goes_on = self.left_in_packet == FULL_PACKET;
        }
        let count = bytes.len().min(self.left_in_packet);
        self.packets.read_exact(&mut bytes[..count])?;
        self.left_in_packet -= count;
        Ok(count)
    }
}

/// The buffer lies beneath TLS, which would otherwise read a few kilobytes at a time.
struct Wire(BufReader<Socket>);

impl Read for Wire {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match self.0.fill_buf() {
            Ok(_) => self.0.read(bytes),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                Err(io::Error::new(ErrorKind::TimedOut, "the database has stopped answering"))
            }
            Err(error) => Err(error),
        }
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn connect_tcp(host: &str, port: u16) -> io::Result<Socket> {
    let mut outcome = Err(io::Error::other("the host has no address"));
    for address in (host, port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let socket = Socket::from(outcome?);
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    Ok(socket)
}
