//! Answers `GET /metrics`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Result, anyhow};
use tiny_http::{Header, Response};

use super::Page;
use crate::interrupt::{self, TICK};
use crate::progress::say;

const CONTENT_TYPE: &str = "Content-Type: text/plain; version=0.0.4; charset=utf-8";

/// A port by itself is on loopback, since the page names keys and has no password.
pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix(':').unwrap_or(text).parse() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => {
            let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
            address.ok_or("expected PORT or HOST:PORT, such as 9187 or 0.0.0.0:9187")
        }
    }
}

pub struct Listener(tiny_http::Server);

impl Listener {
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let server = tiny_http::Server::http(address)
            .map_err(|error| anyhow!("cannot listen on {address}: {error}"))?;
        say(format_args!("serving http://{}/metrics", server.server_addr()));
        Ok(Self(server))
    }

    /// Runs until the tool is interrupted.
    pub fn serve(self, mut page: impl FnMut() -> Page) {
        let content_type: Header = CONTENT_TYPE.parse().expect("the header is valid");
        while interrupt::check().is_ok() {
            let Ok(Some(request)) = self.0.recv_timeout(TICK) else { continue };
            let response = match request.url().split('?').next() {
                Some("/metrics") => Response::from_data(page().to_string()),
                _ => Response::from_data("See /metrics\n").with_status_code(404),
            };
            // A scraper that has hung up will ask again.
            let _ = request.respond(response.with_header(content_type.clone()));
        }
    }
}
