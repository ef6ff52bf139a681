//! Turns rows and proofs into [`Change`]s, and knows which columns have begun.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::inspection::{Target, Verdict};
use super::pgoutput::{Value, Values};
use super::prover::Proof;
use crate::source::changes::{Change, Changes};

const REDEFINED: &str = "the table's definition, partitions or publication changed";

pub struct Columns {
    changes: Changes,
    states: Vec<State>,
    /// Those of the last proof.
    verdicts: Arc<[Verdict]>,
    relations: HashMap<u32, Relation>,
    /// A column that begins later than the stream needs a new stream.
    pub must_begin_at_once: bool,
}

#[derive(Default)]
struct State {
    has_begun: bool,
    /// Why it has not, as it was last reported.
    cause: String,
    issued: Option<i64>,
    ids: Vec<Vec<u8>>,
}

struct Relation {
    names: Vec<Vec<u8>>,
    /// The followed columns that it feeds, each with its place in a row.
    feeds: Vec<(usize, Option<usize>)>,
}

impl Relation {
    fn route(&mut self, oid: u32, verdicts: &[Verdict]) {
        let feed = |(column, verdict): (usize, &Verdict)| {
            let target = verdict.as_ref().ok().filter(|it| it.relations.contains(&oid))?;
            Some((column, self.names.iter().position(|name| name == target.column.as_bytes())))
        };
        self.feeds = verdicts.iter().enumerate().filter_map(feed).collect();
    }
}

impl Columns {
    pub fn new(count: usize, changes: Changes) -> Self {
        Self {
            changes,
            states: (0..count).map(|_| State::default()).collect(),
            verdicts: Arc::default(),
            relations: HashMap::new(),
            must_begin_at_once: false,
        }
    }

    pub fn describe(&mut self, oid: u32, names: &[&[u8]]) {
        let names = names.iter().map(|name| name.to_vec()).collect();
        let mut relation = Relation { names, feeds: Vec::new() };
        relation.route(oid, &self.verdicts);
        self.relations.insert(oid, relation);
    }

    pub fn add_row(&mut self, oid: u32, values: &Values) -> Result<()> {
        let relation = self.relations.get(&oid).context("a row came before its table")?;
        for &(column, place) in &relation.feeds {
            let state = &mut self.states[column];
            let (true, Ok(target)) = (state.has_begun, &self.verdicts[column]) else { continue };
            let id = match place.map(|place| values.get(place)).transpose()? {
                // An unchanged value came with its insert, or was there for the scan.
                Some(Value::Null | Value::Unchanged) => continue,
                Some(Value::Text(text)) => target.form.item(text).ok(),
                None => None,
            };
            match id {
                Some(id) => state.ids.push(id.into_owned()),
                None => state.end(column, REDEFINED, &self.changes)?,
            }
            if state.ids.len() == Changes::MOST_IDS {
                state.flush(column, &self.changes)?;
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        let mut states = self.states.iter_mut().enumerate();
        states.try_for_each(|(column, state)| state.flush(column, &self.changes))
    }

    pub fn end(&mut self, column: usize, cause: &str) -> Result<()> {
        self.states[column].end(column, cause, &self.changes)
    }

    /// The stream has reached this proof's message.
    pub fn prove(&mut self, proof: Proof) -> Result<()> {
        self.flush()?;
        let earlier = mem::replace(&mut self.verdicts, Arc::clone(&proof.verdicts));
        if !Arc::ptr_eq(&earlier, &self.verdicts) {
            self.relations.iter_mut().for_each(|(&oid, it)| it.route(oid, &proof.verdicts));
        }
        for (column, verdict) in proof.verdicts.iter().enumerate() {
            match verdict {
                Ok(target) => self.go_on(column, earlier.get(column), target)?,
                Err(cause) => self.end(column, cause)?,
            }
            let state = &mut self.states[column];
            if let Some(highest) = proof.issued[column]
                && state.issued.replace(highest) != Some(highest)
            {
                self.changes.send(Change::Issued { column, highest })?;
            }
        }
        proof.request.map_or(Ok(()), |request| self.changes.send(Change::Proved { request }))
    }

    fn go_on(&mut self, column: usize, earlier: Option<&Verdict>, target: &Target) -> Result<()> {
        if matches!(earlier, Some(Ok(earlier)) if earlier.fingerprint != target.fingerprint) {
            self.end(column, REDEFINED)?;
        }
        if !self.states[column].has_begun {
            ensure!(
                earlier.is_none() || !self.must_begin_at_once,
                "a table changed, and this server's minor release then needs a new stream"
            );
            self.states[column] = State { has_begun: true, ..State::default() };
            self.changes.send(Change::Began { column })?;
        }
        Ok(())
    }
}

impl State {
    fn flush(&mut self, column: usize, changes: &Changes) -> Result<()> {
        if self.ids.is_empty() {
            return Ok(());
        }
        changes.send(Change::Ids { column, ids: mem::take(&mut self.ids) })
    }

    /// Reports each cause once.
    fn end(&mut self, column: usize, cause: &str, changes: &Changes) -> Result<()> {
        if self.cause == cause {
            return Ok(());
        }
        self.flush(column, changes)?;
        *self = Self { cause: cause.into(), ..Self::default() };
        changes.send(Change::Ended { column, cause: anyhow!("{cause}") })
    }
}
