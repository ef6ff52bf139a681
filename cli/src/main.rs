//! Loads, guards, backs up and monitors ironbloom filters. `docs/cli.md` is the reference.

mod args;
mod backup_file;
mod commands;
mod interrupt;
mod printable;
mod progress;
mod prometheus;
mod server;
mod shards;
mod sizing;
mod source;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use self::commands::Command;
use self::interrupt::Interrupted;
use self::printable::without_passwords;
use self::server::{Endpoint, EndpointOptions};

const BAD_USAGE: u8 = 2;
/// What a shell reports for a process that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Loads, guards, backs up and monitors ironbloom filters.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print no progress; only warnings and errors
    #[arg(long, short, global = true)]
    quiet: bool,
    #[command(flatten)]
    endpoint: EndpointOptions,
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // The message may quote a misplaced URL.
        Err(error) if error.use_stderr() => {
            eprint!("{}", without_passwords(&error.to_string()));
            return ExitCode::from(BAD_USAGE);
        }
        Err(help) => help.exit(),
    };
    run(arguments).unwrap_or_else(|error| {
        if error.is::<Interrupted>() {
            progress::warn("interrupted");
            return ExitCode::from(INTERRUPTED);
        }
        if !is_closed_output(&error) {
            progress::warn(format_args!("error: {error:#}"));
        }
        ExitCode::FAILURE
    })
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    progress::set_quiet(arguments.quiet);
    interrupt::listen(INTERRUPTED)?;
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but cross-builds easily")]
    let cryptography = rustls::crypto::ring::default_provider();
    cryptography.install_default().expect("nothing has used TLS yet");
    arguments.command.run(Endpoint::new(arguments.endpoint)?)
}

/// The reader of our output, such as `head`, has seen enough.
fn is_closed_output(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
