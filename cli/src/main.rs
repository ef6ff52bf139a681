//! Loads, guards, backs up and monitors ironbloom filters. `docs/cli.md` is the reference.

mod args;
mod cancel;
mod client;
mod feed;
mod guard;
mod jobs;
mod report;
mod shards;
mod source;
mod spec;

use std::io;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use self::args::{Invocation, Job};
use self::cancel::{Cancel, Cancelled};
use self::client::Server;
use self::report::Log;

const BAD_USAGE: u8 = 2;
/// Apart from the status of an error, so that an audit can tell the two.
const SOME_ABSENT: u8 = 3;
/// What a shell reports for a process that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Where a piece of work reports to, and what stops it. Each kept guard has its own.
#[derive(Clone)]
pub struct Context {
    pub log: Log,
    pub cancel: Cancel,
}

fn main() -> ExitCode {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but cross-builds easily")]
    let cryptography = rustls::crypto::ring::default_provider();
    cryptography.install_default().expect("nothing has used TLS yet");

    let outcome = args::parse().and_then(run);
    outcome.unwrap_or_else(|error| {
        let log = Log::new(false);
        if let Some(usage) = error.downcast_ref::<clap::Error>() {
            if !usage.use_stderr() {
                usage.exit();
            }
            log.warn(usage.to_string().trim_end());
            ExitCode::from(BAD_USAGE)
        } else if error.is::<Cancelled>() {
            log.warn("interrupted");
            ExitCode::from(INTERRUPTED)
        } else {
            if !is_closed_output(&error) {
                log.warn(format_args!("error: {error:#}"));
            }
            ExitCode::FAILURE
        }
    })
}

fn run(Invocation { job, endpoint, is_quiet }: Invocation) -> Result<ExitCode> {
    let context = &Context { log: Log::new(is_quiet), cancel: Cancel::on_signal(INTERRUPTED)? };
    let endpoint = Arc::new(endpoint);
    let server = &mut Server::new(&endpoint, Server::PATIENT);
    let mut absent = 0;
    match job {
        Job::Load(load) => load.run(server, context)?,
        Job::Rebuild(spec) => absent = guard::rebuild_once(&spec, server, context)?,
        Job::Keep(service) => guard::keep(service, &endpoint, context)?,
        Job::Check(check) => absent = check.run(server, context)?,
        Job::Save(save) => save.run(server, context)?,
        Job::Restore(restore) => restore.run(server, context)?,
        Job::List(list) => list.run(server, context)?,
        Job::Metrics(metrics) => metrics.run(server, context)?,
    }
    Ok(if absent > 0 { SOME_ABSENT.into() } else { ExitCode::SUCCESS })
}

/// The reader of our output, such as `head`, has seen enough.
fn is_closed_output(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// No lock here guards a change of several steps, so a panic leaves none half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
