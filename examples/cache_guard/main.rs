//! Guards a product cache over real SQLite and a real Redis, and counts the database's queries.
//!
//! `cargo run --release --example cache_guard [redis://host:port]`
//!
//! Without a URL it starts a server of its own. `shop.rs` is the part to copy, and
//! `docs/guarding-a-cache.md` explains it.

mod scenario;
mod shop;

use std::fmt::Display;
use std::process::ExitCode;

use shop::Result;
use testkit::Server;

const PRODUCTS: u32 = 10_000;

fn main() -> ExitCode {
    let outcome = match std::env::args().nth(1) {
        Some(url) => compare(&url),
        None => compare(&Server::start().url()),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| 0.into())
}

fn compare(url: &str) -> Result {
    let plain = scenario::run(url, PRODUCTS, false)?;
    let guarded = scenario::run(url, PRODUCTS, true)?;

    print_row("Database queries", "lookups", "without guard", "with guard");
    for (plain, guarded) in plain.phases.iter().zip(&guarded.phases) {
        print_row(plain.name, plain.lookups, plain.queries, guarded.queries);
    }
    print_row("total", "", plain.queries(), guarded.queries());
    println!();
    print_row("Real rows rejected", "", plain.rejected_rows, guarded.rejected_rows);
    let (shortest, longest) = guarded.ttls.into_inner();
    println!("Rows cached together expire after {shortest} to {longest} seconds.");

    if guarded.rejected_rows == 0 { Ok(()) } else { Err("real rows were rejected".into()) }
}

fn print_row(name: &str, lookups: impl Display, plain: impl Display, guarded: impl Display) {
    println!("{name:<42}{lookups:>8}{plain:>15}{guarded:>12}");
}
