//! Decides from the catalog whether the change log brings every new value of a column, and says
//! what to run where it does not.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, anyhow, bail, ensure};
use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde::Deserialize;

use crate::source::changes::TableColumn;
use crate::source::postgres::connection::{Connection, UNEXPECTED};
use crate::source::postgres::values::{Form, Type};
use crate::source::postgres::{split_schema, subscribed};

/// A column that can be followed, or the reason why not.
pub type Verdict = Result<Target, String>;

#[derive(PartialEq)]
pub struct Target {
    /// The tables under whose names its rows can arrive.
    pub relations: BTreeSet<u32>,
    pub column: String,
    pub form: Form,
    pub serial: Option<Serial>,
    /// Changes with whatever can give the column a value that is not in the log.
    pub fingerprint: Vec<String>,
}

/// SQL for the highest number that a serial column has handed out.
#[derive(Clone, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Serial {
    Sequence(String),
    /// The user may not read the sequence.
    Maximum(String),
}

pub struct Inspector {
    columns: Vec<TableColumn>,
    /// Quoted.
    publication: String,
    query: String,
}

impl Inspector {
    pub fn prepare(
        connection: &mut Connection,
        columns: Vec<TableColumn>,
        publication: &str,
    ) -> Result<Self> {
        // It runs several times a second: plan it once, and only with lookups by index.
        connection.execute(
            "SET plan_cache_mode = force_generic_plan; SET jit = off; SET enable_seqscan = off;
             SET enable_hashjoin = off; SET enable_mergejoin = off",
        )?;
        connection.execute(include_str!("inspect.sql"))?;
        let array = |part: fn(&TableColumn) -> Option<&str>| {
            let names = columns.iter().map(|it| part(it).map_or("NULL".into(), escape_literal));
            format!("ARRAY[{}]::name[]", Vec::from_iter(names).join(", "))
        };
        let query = format!(
            "EXECUTE inspect ({}, {}, {}, {})",
            escape_literal(publication),
            array(|wanted| split_schema(&wanted.table).0),
            array(|wanted| Some(split_schema(&wanted.table).1)),
            array(|wanted| Some(&wanted.column)),
        );
        Ok(Self { columns, publication: escape_identifier(publication), query })
    }

    pub fn inspect(&self, connection: &mut Connection) -> Result<Vec<Verdict>> {
        let rows: Vec<Facts> = connection.rows(&self.query)?;
        ensure!(rows.len() == self.columns.len(), UNEXPECTED);
        let judge = |(facts, wanted): (Facts, _)| {
            facts.judge(wanted, &self.publication).map_err(|cause| format!("{cause:#}"))
        };
        Ok(rows.into_iter().zip(&self.columns).map(judge).collect())
    }
}

/// A row of `inspect.sql`.
#[derive(Deserialize)]
struct Facts {
    publication: Option<Publication>,
    column: Option<Column>,
    /// The table, its partitions and children, and the tables of which it is a partition.
    family: Vec<Table>,
}

#[derive(Deserialize)]
struct Publication {
    version: String,
    has_all_tables: bool,
    actions: Vec<String>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    base_type: Type,
    /// Of an enum's labels, since renaming one changes rows without writing them.
    version: String,
    /// What a scan still needs.
    grant: Option<String>,
    serial: Option<Serial>,
}

#[derive(Deserialize)]
struct Table {
    oid: u32,
    /// Quoted, with its schema.
    name: String,
    place: Place,
    kind: char,
    partition_of: Option<u32>,
    version: String,
    is_logged: bool,
    /// This is about the followed column.
    is_generated: bool,
    is_subscribed: bool,
    /// The publication names this table or its schema.
    is_listed: bool,
    /// The publication has a row filter for it, or a column list without the column.
    is_filtered: bool,
    has_identity: bool,
    /// [`STORED`] or [`VIRTUAL`], if the replica identity has such a column or would have as `FULL`.
    /// From version 18, updates fail unless that column is published.
    generated_in_identity: Option<char>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Place {
    Ancestor,
    Root,
    Descendant,
}

const ORDINARY: char = 'r';
const PARTITIONED: char = 'p';
const FOREIGN: char = 'f';
const STORED: char = 's';
const VIRTUAL: char = 'v';

impl Facts {
    fn judge(&self, wanted: &TableColumn, publication: &str) -> Result<Target> {
        let root = self.family.iter().find(|table| table.place == Place::Root);
        let root = root.with_context(|| {
            format!("there is no table {:?}; names are case-sensitive", wanted.table)
        })?;
        let column = self.column.as_ref();
        let column =
            column.with_context(|| format!("{} has no column {:?}", root.name, wanted.column))?;
        let form = Form::of(&column.base_type)?;
        self.family.iter().try_for_each(Table::check)?;
        if let Some(grant) = &column.grant {
            bail!("the user may not read {}; as its owner, run: {grant}", root.name);
        }
        let version = self.check_publication(root, publication)?;
        let tables = self.family.iter().map(|table| &table.version);
        Ok(Target {
            relations: self.family.iter().map(|table| table.oid).collect(),
            column: column.name.clone(),
            form,
            serial: column.serial.clone(),
            fingerprint: tables.chain([version, &column.version]).cloned().collect(),
        })
    }

    /// The tables that store the rows.
    fn leaves(&self) -> impl Iterator<Item = &Table> {
        self.family.iter().filter(|table| table.kind == ORDINARY)
    }

    /// Returns the publication's version.
    fn check_publication(&self, root: &Table, name: &str) -> Result<&String> {
        let Some(publication) = &self.publication else {
            let generated =
                if self.needs_generated() { ", publish_generated_columns = stored" } else { "" };
            let create = format!(
                "CREATE PUBLICATION {name} FOR TABLE {} \
                 WITH (publish = 'insert, update', publish_via_partition_root{generated});",
                root.name
            );
            return Err(self.advise(&format!("there is no publication {name}"), &create));
        };
        let alter = format!("ALTER PUBLICATION {name}");
        let actions = &publication.actions;
        if !actions.starts_with(&["insert".into(), "update".into()]) {
            let others = actions.iter().filter(|action| *action != "insert" && *action != "update");
            let others = String::from_iter(others.map(|action| format!(", {action}")));
            let problem = format!(
                "publication {name} leaves out inserts or updates; name another with \
                 --publication, unless all of its tables have a replica identity"
            );
            let statement = format!("{alter} SET (publish = 'insert, update{others}');");
            return Err(self.advise(&problem, &statement));
        }
        if let Some(Table { name: table, .. }) = self.family.iter().find(|it| it.is_filtered) {
            let problem = format!(
                "publication {name} has a row filter or column list that can hide ids of {table}; \
                 name another with --publication, unless nothing else subscribes to it"
            );
            let statements =
                format!("{alter} DROP TABLE ONLY {table}; {alter} ADD TABLE ONLY {table};");
            return Err(self.advise(&problem, &statements));
        }
        let missing = self.unlisted();
        if !missing.is_empty() && !publication.has_all_tables {
            let tables = if root.kind == PARTITIONED || self.leaves().count() == 1 {
                root.name.clone()
            } else {
                Vec::from_iter(missing.iter().map(|it| format!("ONLY {}", it.name))).join(", ")
            };
            let mut statements = format!("{alter} ADD TABLE {tables};");
            if self.needs_generated() {
                statements
                    .insert_str(0, &format!("{alter} SET (publish_generated_columns = stored); "));
            }
            let problem = format!("{} is not in publication {name}", missing[0].name);
            return Err(self.advise(&problem, &statements));
        }
        Ok(&publication.version)
    }

    /// A partition is published with its parent. A child by plain inheritance is not.
    fn unlisted(&self) -> Vec<&Table> {
        let by_oid: HashMap<_, _> = self.family.iter().map(|table| (table.oid, table)).collect();
        let parent = |table: &&Table| by_oid.get(&table.partition_of?).copied();
        let is_listed = |leaf| std::iter::successors(Some(leaf), parent).any(|it| it.is_listed);
        self.leaves().filter(|&leaf| !is_listed(leaf)).collect()
    }

    fn needs_generated(&self) -> bool {
        self.leaves().any(|leaf| leaf.generated_in_identity == Some(STORED))
    }

    /// A published table without a replica identity refuses updates, so that is mended first.
    fn advise(&self, problem: &str, statements: &str) -> anyhow::Error {
        if let Some(leaf) = self.leaves().find(|leaf| leaf.generated_in_identity == Some(VIRTUAL)) {
            return anyhow!(
                "{problem}; first give {} a primary key as its replica identity, or its virtual \
                 column would make updates fail once it is published",
                leaf.name
            );
        }
        let keyless = self.leaves().filter(|leaf| !leaf.has_identity);
        let first =
            keyless.map(|leaf| format!("ALTER TABLE {} REPLICA IDENTITY FULL; ", leaf.name));
        anyhow!("{problem}; as the owner, run: {}{statements}", String::from_iter(first))
    }
}

impl Table {
    fn check(&self) -> Result<()> {
        let name = &self.name;
        if self.is_subscribed {
            return Err(subscribed(name));
        }
        match self.kind {
            ORDINARY if !self.is_logged => {
                bail!("{name} is not logged; as its owner, run: ALTER TABLE {name} SET LOGGED;")
            }
            ORDINARY | PARTITIONED => {}
            FOREIGN => bail!("{name} is a foreign table, whose rows are not in the change log"),
            _ => bail!("{name} is not a table, and only tables have rows in the change log"),
        }
        ensure!(
            !self.is_generated,
            "the column is generated in {name}, so its values are not in the change log"
        );
        Ok(())
    }
}
