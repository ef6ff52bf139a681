//! `keep`: watches a guard, and rebuilds it when it needs it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;

use super::rebuild::{Rebuild, Rebuilder};
use crate::interrupt::{self, Interrupted};
use crate::progress::{self, say, warn};
use crate::prometheus::{self, Kind, Listener};
use crate::server::{Endpoint, Server, Stats, says};
use crate::source::parse_duration;

const POLL: Duration = Duration::from_secs(1);
/// Looking at the server costs it nothing, whereas each rebuild may cost the database a scan.
const LONGEST_PAUSE_BETWEEN_LOOKS: Duration = Duration::from_secs(5);
const LONGEST_PAUSE_BETWEEN_REBUILDS: Duration = Duration::from_secs(120);
/// The guard comes back by itself from these.
const PASSING_REASONS: [&str; 2] = ["link-down", "replica-lost"];

#[derive(Args)]
pub struct Keep {
    /// Also rebuild a guard of this age, to drop deleted rows and pick up imported ones
    #[arg(long, value_name = "TIME", default_value = "6h", value_parser = parse_duration)]
    every: Duration,
    /// Serve figures for Prometheus at HOST:PORT, or at a PORT on loopback
    #[arg(long, value_name = "ADDRESS", value_parser = prometheus::parse_address)]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    rebuild: Rebuild,
}

#[derive(Default)]
struct Tally {
    rebuilds: AtomicU64,
    failures: AtomicU64,
}

impl Keep {
    pub fn run(self, server: &mut Server, endpoint: Endpoint) -> Result<()> {
        progress::show_timestamps();
        let rebuilder = self.rebuild.prepare()?;
        ensure!(
            !rebuilder.source.is_stream(),
            "`keep` reads its source many times, so it needs --database, --command or a file"
        );
        let tally = Arc::default();
        if let Some(address) = self.metrics {
            serve_metrics(Listener::bind(address)?, endpoint, &rebuilder, Arc::clone(&tally));
        }
        let mut keeper = Keeper {
            rebuilder,
            every: self.every,
            tally,
            looks: Backoff::up_to(LONGEST_PAUSE_BETWEEN_LOOKS),
            rebuilds: Backoff::up_to(LONGEST_PAUSE_BETWEEN_REBUILDS),
            last_state: String::new(),
        };
        while interrupt::sleep(keeper.step(server)).is_ok() {}
        say("stopped");
        Ok(())
    }
}

fn serve_metrics(listener: Listener, endpoint: Endpoint, rebuilder: &Rebuilder, tally: Arc<Tally>) {
    let (keys, name) = (rebuilder.set.keys(), rebuilder.set.to_string());
    let mut server = Server::new(endpoint);
    thread::spawn(move || {
        listener.serve(|| {
            let mut page = prometheus::scrape(&mut server, &keys);
            for (metric, help, count) in [
                ("keep_rebuilds_total", "Rebuilds that this keeper committed.", &tally.rebuilds),
                ("keep_failures_total", "Rebuilds of this keeper that failed.", &tally.failures),
            ] {
                page.add(metric, Kind::Counter, help, &[("key", &name)], count.load(Relaxed));
            }
            page
        })
    });
}

enum Verdict {
    Healthy,
    Wait(String),
    Rebuild(String),
}

struct Keeper {
    rebuilder: Rebuilder,
    every: Duration,
    tally: Arc<Tally>,
    looks: Backoff,
    rebuilds: Backoff,
    last_state: String,
}

impl Keeper {
    /// Returns how long to pause.
    fn step(&mut self, server: &mut Server) -> Duration {
        let verdict = match self.look(server) {
            Ok(verdict) => verdict,
            Err(error) => {
                server.disconnect();
                self.report(warn, format!("{error:#}; trying again"));
                return self.looks.next_pause();
            }
        };
        self.looks.reset();
        match verdict {
            Verdict::Healthy => {
                self.rebuilds.reset();
                self.report(say, "the guard is on".into());
                POLL
            }
            Verdict::Wait(reason) => {
                self.report(say, format!("waiting, since {reason}"));
                POLL
            }
            Verdict::Rebuild(reason) => self.rebuild(server, &reason),
        }
    }

    fn look(&mut self, server: &mut Server) -> Result<Verdict> {
        server.follow_failover();
        let filters = server.stats_of_each(&self.rebuilder.set.keys())?;
        // If the key is lost, the application's next add creates one with the default error rate.
        if let Some(guard) = filters.iter().flatten().find(|filter| filter.guard_reason.is_none()) {
            self.rebuilder.shape.family.get_or_insert(guard.family);
            self.rebuilder.former_error_rate = guard.error_rate;
        }
        Ok(judge(&filters, self.every))
    }

    fn rebuild(&mut self, server: &mut Server, reason: &str) -> Duration {
        self.report(say, format!("rebuilding, since {reason}"));
        match self.rebuilder.run(server) {
            Ok(()) => {
                self.tally.rebuilds.fetch_add(1, Relaxed);
                self.last_state.clear();
                // Only a healthy guard resets this, which paces rebuilds that cure nothing.
                self.rebuilds.next_pause()
            }
            Err(error) if error.is::<Interrupted>() => Duration::ZERO,
            Err(error) if says(&error, "already in progress") => POLL,
            Err(error) if says(&error, "just become a primary") => {
                say(format_args!("{error:#}"));
                seconds_to_wait(&error.root_cause().to_string()).unwrap_or(POLL)
            }
            Err(error) => {
                self.tally.failures.fetch_add(1, Relaxed);
                let pause = self.rebuilds.next_pause();
                warn(format_args!(
                    "{error:#}; trying again in {:.0} s",
                    pause.as_secs_f64().ceil()
                ));
                pause
            }
        }
    }

    /// Logs a state once, however long it lasts.
    fn report(&mut self, log: fn(String), state: String) {
        if state != self.last_state {
            log(format!("{}: {state}", self.rebuilder.set));
            self.last_state = state;
        }
    }
}

fn judge(filters: &[Option<Stats>], every: Duration) -> Verdict {
    let existing = || filters.iter().flatten();
    let rebuilds = || existing().filter_map(|filter| filter.rebuild.as_ref());
    let reasons = || existing().filter_map(|filter| filter.guard_reason.as_deref());
    if rebuilds().any(|rebuild| rebuild.idle <= rebuild.lease) {
        Verdict::Wait("another rebuild is running".into())
    } else if filters.iter().any(Option::is_none) {
        Verdict::Rebuild("the key is missing".into())
    } else if let Some(reason) = reasons().find(|reason| !PASSING_REASONS.contains(reason)) {
        Verdict::Rebuild(format!("the guard is off ({reason})"))
    } else if let Some(reason) = reasons().next() {
        Verdict::Wait(format!("the guard is off for the moment ({reason})"))
    } else if rebuilds().next().is_some() {
        Verdict::Rebuild("another worker abandoned its rebuild".into())
    } else if existing().any(|filter| filter.layers > 1) {
        Verdict::Rebuild("the filter has outgrown its size".into())
    } else if existing().any(|filter| filter.guard_age >= Some(every.as_secs())) {
        Verdict::Rebuild("it is time".into())
    } else {
        Verdict::Healthy
    }
}

/// From the end of the error that follows a promotion: `wait N seconds`.
fn seconds_to_wait(message: &str) -> Option<Duration> {
    let seconds = message.rsplit_once("wait ")?.1.split(' ').next()?.parse().ok()?;
    Some(Duration::from_secs(seconds).clamp(POLL, LONGEST_PAUSE_BETWEEN_REBUILDS))
}

struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    fn up_to(longest: Duration) -> Self {
        Self { next: POLL, longest }
    }

    fn reset(&mut self) {
        self.next = POLL;
    }

    /// The random part keeps several keepers from retrying in step.
    fn next_pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(0.5 + rand::random::<f64>() / 2.0);
        self.next = self.longest.min(self.next * 2);
        pause
    }
}
