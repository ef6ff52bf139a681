//! What is known about each column at the stream's position. Every message goes out from here,
//! under one lock, which keeps ids, ends and proofs in order.

use std::collections::VecDeque;
use std::mem;

use anyhow::{Result, anyhow, ensure};

use crate::source::changes::{Change, Changes};
use crate::source::mysql::binlog::{
    Effect, NotLogged, Position, Reading, RowsEvent, Statement, TableMap, mentions,
};
use crate::source::mysql::table::Table;

pub const UNLOGGED_CHANGE: &str = "the table's definition has changed";

/// Something that becomes true once the stream has reached a position.
pub enum Milestone {
    Proof {
        request: u64,
    },
    /// The column was found sound, unless it has ended again since it had ended `ends` times.
    Begin {
        column: usize,
        ends: u64,
        reading: Reading,
        highest: Option<i64>,
    },
}

struct Column {
    table: Table,
    /// Set from its beginning to its end.
    reading: Option<Reading>,
    ends: u64,
    /// What the follower was last told, so that a lasting trouble is reported once.
    cause: Option<String>,
    /// From the latest table map, which may be older than the column's beginning.
    layout: Vec<u8>,
    has_layout_since_beginning: bool,
    unsent: Vec<Vec<u8>>,
}

pub struct Tracker {
    changes: Changes,
    columns: Vec<Column>,
    names_ignore_case: bool,
    /// The current statement's table ids, each with a column of that table.
    mapped: Vec<(u64, usize)>,
    position: Position,
    milestones: VecDeque<(Position, Milestone)>,
}

impl Tracker {
    pub fn new(
        changes: Changes,
        tables: &[Table],
        names_ignore_case: bool,
        start: Position,
    ) -> Self {
        let columns = tables.iter().map(|table| Column {
            table: table.clone(),
            reading: None,
            ends: 0,
            cause: None,
            layout: Vec::new(),
            has_layout_since_beginning: false,
            unsent: Vec::new(),
        });
        Self {
            changes,
            columns: columns.collect(),
            names_ignore_case,
            mapped: Vec::new(),
            position: start,
            milestones: VecDeque::new(),
        }
    }

    pub fn ends(&self, column: usize) -> u64 {
        self.columns[column].ends
    }

    pub fn is_behind(&self) -> bool {
        !self.milestones.is_empty()
    }

    pub fn expect(&mut self, position: Position, milestone: Milestone) -> Result<()> {
        self.milestones.push_back((position, milestone));
        self.announce_milestones()
    }

    pub fn pass(&mut self, offset: u64) -> Result<()> {
        self.position.offset = self.position.offset.max(offset);
        self.announce_milestones()
    }

    pub fn rotate(&mut self, start: Position) -> Result<()> {
        ensure!(start >= self.position, "the binary log has been reset");
        self.position = start;
        self.announce_milestones()
    }

    fn announce_milestones(&mut self) -> Result<()> {
        while let Some((_, milestone)) =
            self.milestones.pop_front_if(|(at, _)| *at <= self.position)
        {
            match milestone {
                Milestone::Proof { request } => {
                    self.flush()?;
                    self.changes.send(Change::Proved { request })?;
                }
                Milestone::Begin { column, ends, reading, highest }
                    if ends == self.ends(column) =>
                {
                    let state = &mut self.columns[column];
                    (state.reading, state.cause) = (Some(reading), None);
                    state.has_layout_since_beginning = false;
                    self.changes.send(Change::Began { column })?;
                    if let Some(highest) = highest {
                        self.issue(column, highest)?;
                    }
                }
                Milestone::Begin { .. } => {}
            }
        }
        Ok(())
    }

    pub fn issue(&self, column: usize, highest: i64) -> Result<()> {
        match self.columns[column].reading {
            Some(_) => self.changes.send(Change::Issued { column, highest }),
            None => Ok(()),
        }
    }

    pub fn end(&mut self, column: usize, cause: anyhow::Error) -> Result<()> {
        self.flush_column(column)?;
        let (state, text) = (&mut self.columns[column], format!("{cause:#}"));
        state.reading = None;
        state.ends += 1;
        if state.cause.as_ref() == Some(&text) {
            return Ok(());
        }
        state.cause = Some(text);
        self.changes.send(Change::Ended { column, cause })
    }

    pub fn map_table(&mut self, map: &TableMap) -> Result<()> {
        self.mapped.retain(|&(id, _)| id != map.id);
        for column in 0..self.columns.len() {
            let table = &self.columns[column].table;
            if !(self.is_same(map.table, &table.name) && self.is_same(map.schema, &table.schema)) {
                continue;
            }
            self.mapped.push((map.id, column));
            let state = &mut self.columns[column];
            let was_known = mem::replace(&mut state.has_layout_since_beginning, true);
            if state.layout != map.layout {
                state.layout = map.layout.into();
                if was_known && state.reading.is_some() {
                    self.end(column, anyhow!(UNLOGGED_CHANGE))?;
                }
            }
        }
        Ok(())
    }

    fn is_same(&self, logged: &[u8], name: &str) -> bool {
        logged == name.as_bytes()
            || self.names_ignore_case
                && String::from_utf8_lossy(logged).to_lowercase() == name.to_lowercase()
    }

    pub fn add_rows(&mut self, rows: &RowsEvent) -> Result<()> {
        for place in 0..self.mapped.len() {
            let (table_id, column) = self.mapped[place];
            let state = &self.columns[column];
            let Some(reading) = state.reading else { continue };
            if table_id != rows.table_id {
                continue;
            }
            match rows.values(&state.layout, reading) {
                Ok(ids) => self.add_ids(column, ids)?,
                Err(error) if error.is::<NotLogged>() => {
                    let cure =
                        "run: SET GLOBAL binlog_row_image = FULL; then let the writers reconnect";
                    self.end(column, anyhow!("{error}; {cure}"))?;
                }
                Err(error) => self.end(column, error.context("cannot read the table's rows"))?,
            }
        }
        if rows.ends_statement {
            self.mapped.clear();
        }
        Ok(())
    }

    fn add_ids(&mut self, column: usize, ids: Vec<Vec<u8>>) -> Result<()> {
        for id in ids {
            self.columns[column].unsent.push(id);
            if self.columns[column].unsent.len() == Changes::MOST_IDS {
                self.flush_column(column)?;
            }
        }
        Ok(())
    }

    pub fn apply(&mut self, statement: &Statement) -> Result<()> {
        let effect = statement.effect();
        for column in 0..self.columns.len() {
            let Table { schema, name } = &self.columns[column].table;
            // The statement stays out of the cause, since it may hold secrets.
            let cause = match effect {
                Effect::Harmless => break,
                Effect::Write => {
                    "a write was logged as a statement, which does not show its rows; every \
                     connection needs binlog_format = ROW"
                }
                Effect::Definition if statement.may_name(schema, name) => {
                    "a statement may have changed the table's definition"
                }
                Effect::SchemaDefinition if mentions(&statement.text, schema) => {
                    "the table's database was dropped"
                }
                Effect::Definition | Effect::SchemaDefinition => continue,
            };
            self.end(column, anyhow!(cause))?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        (0..self.columns.len()).try_for_each(|column| self.flush_column(column))
    }

    fn flush_column(&mut self, column: usize) -> Result<()> {
        let ids = mem::take(&mut self.columns[column].unsent);
        if ids.is_empty() { Ok(()) } else { self.changes.send(Change::Ids { column, ids }) }
    }
}
