//! A table's name, and what the catalogue says about it.

use std::fmt;

use anyhow::{Result, ensure};

use super::client::{Address, Connection, literal, quote};

/// It prints as SQL.
#[derive(Clone)]
pub struct Table {
    pub schema: String,
    pub name: String,
}

pub enum Storage {
    View,
    Engine(String),
}

impl Table {
    /// Reads `table` or `schema.table`.
    pub fn parse(text: &str, address: &Address) -> Self {
        let default_schema = address.schema.as_deref().unwrap_or_default();
        let (schema, name) = text.split_once('.').unwrap_or((default_schema, text));
        Self { schema: schema.into(), name: name.into() }
    }

    pub fn require_schema(&self) -> Result<()> {
        ensure!(
            !self.schema.is_empty(),
            "the URL names no database, so the table must be named as DATABASE.TABLE"
        );
        Ok(())
    }

    /// Selects this table's rows in `information_schema.{catalogue}`.
    pub fn look_up(&self, columns: &str, catalogue: &str) -> String {
        let (schema, name) = (literal(&self.schema), literal(&self.name));
        format!(
            "SELECT {columns} FROM information_schema.{catalogue}
             WHERE table_schema = {schema} AND table_name = {name}"
        )
    }

    /// `None` if there is no such table that this account may see.
    pub fn storage(&self, connection: &mut Connection) -> Result<Option<Storage>> {
        let row = connection.rows(&self.look_up("table_type, engine", "tables"))?.pop();
        Ok(row.map(|[kind, engine]| match &*kind {
            "VIEW" => Storage::View,
            _ => Storage::Engine(engine),
        }))
    }

    /// Only InnoDB's open transactions can be listed, and so waited for.
    pub fn require_innodb(&self, engine: &str) -> Result<()> {
        ensure!(
            engine == "InnoDB",
            "{self} uses the engine {engine}, whose open writes cannot be waited for; \
             run: ALTER TABLE {self} ENGINE = InnoDB"
        );
        Ok(())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", quote(&self.schema), quote(&self.name))
    }
}
