//! Reads how far serial columns have counted. That only closes the last milliseconds, so a column
//! that is locked or slow is left for later rather than waited for.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::inspection::{Serial, Verdict};
use crate::source::postgres::connection::{Connection, ServerError};

const LIMITS: &str = "SET LOCAL lock_timeout = '1ms'; SET LOCAL statement_timeout = '50ms'";
/// For one proof, after which no further single column is read.
const BUDGET: Duration = Duration::from_millis(50);
const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Serials(HashMap<usize, State>);

struct State {
    serial: Serial,
    fingerprint: Vec<String>,
    highest: Option<i64>,
    /// After a failure, when to try the column again, and by itself.
    retry: Option<Instant>,
    rest: Duration,
}

impl State {
    fn sql(&self) -> &str {
        let (Serial::Sequence(sql) | Serial::Maximum(sql)) = &self.serial;
        sql
    }
}

impl Serials {
    /// The highest known number of each column.
    pub fn read(
        &mut self,
        connection: &mut Connection,
        verdicts: &[Verdict],
    ) -> Result<Vec<Option<i64>>> {
        self.track(verdicts);
        let start = Instant::now();
        let mut together =
            Vec::from_iter(self.0.values_mut().filter(|state| {
                state.retry.is_none() && matches!(state.serial, Serial::Sequence(_))
            }));
        if !together.is_empty() && !read(connection, &mut together)? {
            together.iter_mut().for_each(|state| state.retry = Some(start));
        }
        let start = Instant::now();
        for state in self.0.values_mut() {
            if state.retry.is_none_or(|retry| retry > start) || start.elapsed() > BUDGET {
                continue;
            }
            if read(connection, &mut [&mut *state])? {
                (state.retry, state.rest) = (None, FIRST_REST);
            } else {
                state.retry = Some(start + state.rest);
                state.rest = LONGEST_REST.min(state.rest * 2);
            }
        }
        Ok((0..verdicts.len()).map(|column| self.0.get(&column)?.highest).collect())
    }

    fn track(&mut self, verdicts: &[Verdict]) {
        for (column, verdict) in verdicts.iter().enumerate() {
            let known = self.0.remove(&column);
            let Ok(target) = verdict else { continue };
            let Some(serial) = &target.serial else { continue };
            let known =
                known.filter(|it| it.serial == *serial && it.fingerprint == target.fingerprint);
            let new = || State {
                serial: serial.clone(),
                fingerprint: target.fingerprint.clone(),
                highest: None,
                // A maximum may need a scan, so it is read once and by itself.
                retry: matches!(serial, Serial::Maximum(_)).then(Instant::now),
                rest: FIRST_REST,
            };
            self.0.insert(column, known.unwrap_or_else(new));
        }
    }
}

/// Returns whether the server answered for all of them.
fn read(connection: &mut Connection, states: &mut [&mut State]) -> Result<bool> {
    let values = Vec::from_iter(states.iter().map(|state| format!("({})::bigint", state.sql())));
    let query = format!("{LIMITS}; SELECT to_json(unnest(ARRAY[{}]))", values.join(", "));
    match connection.rows(&query) {
        Ok(numbers) => {
            states.iter_mut().zip(numbers).for_each(|(state, number)| state.highest = number);
            Ok(true)
        }
        Err(error) if ServerError::code_of(&error).is_some() => Ok(false),
        Err(error) => Err(error),
    }
}
