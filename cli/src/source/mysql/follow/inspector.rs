//! Begins each column once it is sound, and watches for changes that were kept out of the log.

use std::io;

use anyhow::{Result, anyhow};

use super::definition::{CreateTable, Definition};
use super::tracker::{Milestone, UNLOGGED_CHANGE};
use super::{Shared, server};
use crate::source::mysql::client::{Connection, ServerError, Vendor};
use crate::source::mysql::table::Table;

pub fn prepare(connection: &mut Connection) -> Result<()> {
    // These fix the form of `SHOW CREATE TABLE`, and let it wait for a lock as briefly as it can.
    connection.execute("SET sql_mode = '', sql_quote_show_create = 1")?;
    connection.execute(match connection.vendor {
        Vendor::MariaDb => "SET lock_wait_timeout = 0",
        Vendor::Oracle { .. } => "SET lock_wait_timeout = 1",
    })
}

pub struct Inspector<'a> {
    column: usize,
    table: &'a Table,
    name: &'a str,
    /// The definition that was last found sound, and how often the column had ended by then.
    sound: Option<(Definition, u64)>,
}

impl<'a> Inspector<'a> {
    pub fn new(column: usize, table: &'a Table, name: &'a str) -> Self {
        Self { column, table, name, sound: None }
    }

    /// Fails only if the connection does. Any other trouble is the column's own.
    pub fn inspect(&mut self, connection: &mut Connection, shared: &Shared) -> Result<()> {
        // Counted first, so that any statement that the inspection may have missed raises it.
        let ends = shared.tracker().ends(self.column);
        self.sound.take_if(|(_, ends_then)| *ends_then != ends);
        let outcome = match &mut self.sound {
            Some((definition, _)) => watch(self.column, self.table, definition, connection, shared),
            None => self.begin(ends, connection, shared),
        };
        match outcome {
            Err(cause) if !cause.is::<io::Error>() => shared.tracker().end(self.column, cause),
            other => other,
        }
    }

    fn begin(&mut self, ends: u64, connection: &mut Connection, shared: &Shared) -> Result<()> {
        let definition = Definition::read(connection, self.table, self.name)?;
        // Rows before this position may have been written under an earlier definition.
        let (position, _) = server::log_end(connection)?;
        let highest = definition.is_serial.then_some(definition.created.highest);
        let (column, reading) = (self.column, definition.reading);
        self.sound = Some((definition, ends));
        shared.tracker().expect(position, Milestone::Begin { column, ends, reading, highest })
    }
}

fn watch(
    column: usize,
    table: &Table,
    definition: &mut Definition,
    connection: &mut Connection,
    shared: &Shared,
) -> Result<()> {
    let created = match CreateTable::read(connection, table) {
        Err(error) if ServerError::is_lock_timeout(&error) => return Ok(()),
        other => other?,
    };
    if created.text != definition.created.text {
        return Err(anyhow!(UNLOGGED_CHANGE));
    }
    // Failed and rolled-back inserts use up numbers that never reach the log.
    if definition.is_serial && created.highest != definition.created.highest {
        shared.tracker().issue(column, created.highest)?;
    }
    definition.created = created;
    Ok(())
}
