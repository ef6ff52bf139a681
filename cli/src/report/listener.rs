//! Answers `GET /metrics` and `GET /health`.

use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use tiny_http::{Header, Response};

use super::page::Page;
use crate::Context;
use crate::cancel::TICK;

const CONTENT_TYPE: &str = "Content-Type: text/plain; version=0.0.4; charset=utf-8";

pub struct Listener(tiny_http::Server);

impl Listener {
    pub fn bind(address: SocketAddr, context: &Context) -> Result<Self> {
        let server = tiny_http::Server::http(address)
            .map_err(|error| anyhow!("cannot listen on {address}: {error}"))?;
        context.log.say(format_args!("serving http://{}/metrics", server.server_addr()));
        Ok(Self(server))
    }

    /// Runs until it is cancelled. The process is healthy while `troubles` gives no line.
    pub fn serve(
        self,
        context: &Context,
        mut page: impl FnMut() -> Page,
        troubles: impl Fn() -> Vec<String>,
    ) {
        let content_type: Header = CONTENT_TYPE.parse().expect("the header is valid");
        while context.cancel.check().is_ok() {
            let Ok(Some(request)) = self.0.recv_timeout(TICK) else { continue };
            let (status, body) = match request.url().split('?').next() {
                Some("/metrics") => (200, page().to_string()),
                Some("/health") => match troubles() {
                    lines if lines.is_empty() => (200, "ok\n".into()),
                    lines => (503, lines.join("\n") + "\n"),
                },
                _ => (404, "See /metrics and /health\n".into()),
            };
            let response = Response::from_data(body).with_status_code(status);
            // A scraper that has hung up will ask again.
            let _ = request.respond(response.with_header(content_type.clone()));
        }
    }
}
