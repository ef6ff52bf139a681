//! What the Sentinels say, kept up to date for all of the process's connections. The `redis`
//! crate's own Sentinel client has no timeouts, and so would hang on the machine that has failed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use redis::{Connection, ConnectionAddr};

use super::endpoint::{CONNECT_TIMEOUT, Login, referred};
use super::refusal::explain;
use crate::lock;

const POLL: Duration = Duration::from_millis(200);
/// An older answer proves nothing.
const OLDEST_ANSWER: Duration = Duration::from_secs(2);
/// Once one Sentinel has answered, the others get this long to differ.
const WAIT_FOR_OTHERS: Duration = Duration::from_millis(500);

#[derive(Clone)]
struct Answer {
    primary: ConnectionAddr,
    /// Rises with each failover.
    epoch: u64,
    asked_at: Instant,
}

/// Nothing until the Sentinel has been tried.
type Latest = Arc<Mutex<Option<Result<Answer, String>>>>;

pub struct Sentinels {
    latest: Vec<Latest>,
    started_at: Instant,
}

impl Sentinels {
    /// Asks each on a thread of its own, so that a silent one delays nothing.
    pub fn watch(addresses: &[ConnectionAddr], service: &str, login: &Login) -> Self {
        let watch = |address: &ConnectionAddr| {
            let latest = Latest::default();
            let (address, service, login) = (address.clone(), service.to_owned(), login.clone());
            let shared = Arc::clone(&latest);
            thread::spawn(move || {
                loop {
                    let Err(error) = poll(&address, &service, &login, &shared);
                    *lock(&shared) = Some(Err(format!("{error:#}")));
                    thread::sleep(POLL);
                }
            });
            latest
        };
        Self { latest: addresses.iter().map(watch).collect(), started_at: Instant::now() }
    }

    /// The servers that those who know of the latest failover name. That is one, unless some are wrong.
    pub(super) fn primaries(&self) -> Result<Vec<ConnectionAddr>> {
        loop {
            let (mut answers, mut failures) = (Vec::new(), Vec::new());
            for latest in &self.latest {
                match lock(latest).clone() {
                    Some(Ok(answer)) if answer.asked_at.elapsed() < OLDEST_ANSWER => {
                        answers.push(answer)
                    }
                    Some(Ok(_)) => failures.push("a Sentinel has stopped answering".into()),
                    Some(Err(failure)) => failures.push(failure),
                    None => {}
                }
            }
            let have_all_been_tried = answers.len() + failures.len() == self.latest.len();
            match answers.iter().map(|answer| answer.epoch).max() {
                Some(epoch)
                    if have_all_been_tried || self.started_at.elapsed() > WAIT_FOR_OTHERS =>
                {
                    answers.retain(|answer| answer.epoch == epoch);
                    return Ok(answers.into_iter().map(|answer| answer.primary).collect());
                }
                None if have_all_been_tried => bail!(failures.join("; ")),
                _ => thread::sleep(Duration::from_millis(2)),
            }
        }
    }
}

fn poll(
    sentinel: &ConnectionAddr,
    service: &str,
    login: &Login,
    latest: &Latest,
) -> Result<std::convert::Infallible> {
    let mut connection = login.open(sentinel, CONNECT_TIMEOUT)?;
    loop {
        let answer = ask(&mut connection, sentinel, service)?;
        *lock(latest) = Some(Ok(answer));
        thread::sleep(POLL);
    }
}

fn ask(connection: &mut Connection, sentinel: &ConnectionAddr, service: &str) -> Result<Answer> {
    let asked_at = Instant::now();
    // Read first, so that a failover in between cannot lend its epoch to the old address. A user
    // who may not read it still gets the address.
    let state = redis::cmd("SENTINEL")
        .arg(("MASTER", service))
        .query::<HashMap<String, String>>(connection);
    let epoch = state.ok().and_then(|state| state.get("config-epoch")?.parse().ok()).unwrap_or(0);
    let primary: Option<(String, u16)> = redis::cmd("SENTINEL")
        .arg(("GET-MASTER-ADDR-BY-NAME", service))
        .query(connection)
        .map_err(explain)
        .with_context(|| format!("cannot ask the Sentinel at {sentinel}"))?;
    let (host, port) =
        primary.with_context(|| format!("the Sentinel at {sentinel} has no service {service}"))?;
    Ok(Answer { primary: referred(sentinel, &host, port), epoch, asked_at })
}
