//! The two things that rebuild a guard in the drill.

use std::collections::HashMap;

use redis::{RedisResult, Value};

use super::application::{Guard, Routine, SCAN};
use super::route::{Reconnecting, Route};
use crate::tool::family_option;
use testkit::databases::{Database, Session};
use testkit::{command, render};

/// So low that a missing row cannot pass for a false positive.
const ERROR_RATE: &str = "1e-9";
const LEASE_SECONDS: u32 = 10;

pub const SCANS_AT_A_TIME: usize = 3;

/// `ironbloom-cli keep`, until the result is dropped.
pub fn keeper(guards: &[Guard], route: &Route, database: &Database) -> Box<dyn Send> {
    let mut config =
        format!("error-rate = {ERROR_RATE}\nlease = '{LEASE_SECONDS}s'\nquery = '{SCAN}'\n");
    for Guard { family, key } in guards {
        let family = family_option(*family).trim_start_matches("--family ");
        config += &format!("[[guard]]\nkey = '{key}'\nfamily = '{family}'\n");
    }
    let tool = route.tool().with("IRONBLOOM_DATABASE", &database.url());
    tool.write("keeper.toml", config);
    Box::new((tool.start("keep --config keeper.toml"), tool))
}

/// The least that an application could write for itself. It takes no care over failovers, so any
/// safety is the module's.
pub fn plain(guard: &Guard, route: &Route, database: &Database) -> Box<dyn Send> {
    let (guard, mut client, mut session) = (guard.clone(), route.client(), database.session());
    Box::new(Routine::start(100, move || {
        if guard.stat(&mut client, "guard").as_deref() != Some("on") {
            // The next round tries again.
            let _ = rebuild(&guard, &mut client, &mut session);
        }
    }))
}

fn rebuild(guard: &Guard, client: &mut Reconnecting, session: &mut Session) -> RedisResult<()> {
    let step = |words: &str| command(&format!("{}.REBUILD {} {words}", guard.family, guard.key));
    let begin = format!("BEGIN CAPACITY 20000 ERROR {ERROR_RATE} LEASE {LEASE_SECONDS}");
    let token: String = client.ask(&step(&begin))?;
    session.run("BEGIN; LOCK TABLE products IN SHARE MODE; COMMIT");
    for rows in session.run(SCAN).chunks(100) {
        client.ask::<()>(step(&format!("ADD {token}")).arg(rows))?;
    }
    client.ask(&step(&format!("COMMIT {token}")))
}

impl Guard {
    /// One field of `STATS`, if the server answers.
    pub fn stat(&self, client: &mut Reconnecting, field: &str) -> Option<String> {
        let stats = command(&format!("{}.STATS {}", self.family, self.key));
        client.ask::<HashMap<String, Value>>(&stats).ok()?.get(field).map(render)
    }
}
