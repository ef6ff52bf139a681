//! The arguments that name a source.

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args};

use super::format::FormatArgs;
use super::{usage, values};
use crate::report::printable::without_passwords;
use crate::shards::Shards;
use crate::source::changes::TableColumn;
use crate::source::database::{Rows, Scan, database};
use crate::source::{Origin, Source};

#[derive(Args)]
#[command(next_help_heading = "Source")]
#[command(group = ArgGroup::new("rows").args(["query", "table"]))]
pub struct SourceArgs {
    /// A file of lines or CSV, plain, gzip or zstd; `-` is standard input
    #[arg(conflicts_with_all = ["command", "database", "rows"], help_heading = None::<&str>)]
    file: Option<PathBuf>,
    /// Read the output of this Bash line
    #[arg(long, value_name = "LINE", conflicts_with_all = ["database", "rows"])]
    command: Option<OsString>,
    /// postgres:// or mysql:// [default: IRONBLOOM_DATABASE]
    #[arg(long, value_name = "URL", requires = "rows")]
    database: Option<String>,
    /// Holds its password [default: the URL's, PGPASSWORD or MYSQL_PWD]
    #[arg(long, value_name = "FILE")]
    database_password_file: Option<PathBuf>,
    /// The variable that holds its password
    #[arg(long, value_name = "NAME", conflicts_with = "database_password_file")]
    database_password_env: Option<String>,
    /// All rows of this table; `keep` follows its changes
    #[arg(long, value_name = "NAME", requires = "column", conflicts_with = "FormatArgs")]
    table: Option<String>,
    /// The table's column; or read CSV, and take the column with this name, or this number from 1
    #[arg(long, value_name = "NAME|N")]
    column: Option<String>,
    /// A SELECT of one column
    #[arg(long, value_name = "SQL", conflicts_with_all = ["FormatArgs", "column"])]
    query: Option<String>,
    /// The application looks up ids only as they are stored, so the column may ignore case
    #[arg(long)]
    exact_spelling: bool,
    /// Give up when the source or the fence yields nothing for this long
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = values::duration)]
    timeout: Duration,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The source must lack no committed row.
    Guard,
    Other,
}

pub struct NamedSource {
    pub source: Source,
    /// The same for any two commands that read the same rows. It has no password.
    pub description: String,
    pub url: Option<String>,
}

impl SourceArgs {
    pub fn spec(self, shards: Shards, purpose: Purpose) -> Result<NamedSource> {
        let source = |origin| Source { origin, shards, timeout: self.timeout };
        let rows = match (&self.query, self.table.zip(self.column.clone())) {
            (Some(sql), _) => Rows::query(sql),
            (None, Some((table, column))) => Rows::Table(TableColumn { table, column }),
            (None, None) => {
                let format = self.format.spec(self.column.as_deref()).map_err(usage)?;
                let description =
                    without_passwords(&format!("{:?} {:?} {format:?}", self.file, self.command));
                let origin = match (self.file, self.command) {
                    (_, Some(line)) => Origin::Command(line, format),
                    (Some(path), _) if path.as_os_str() != "-" => {
                        format.suit_name(&path)?;
                        Origin::File(path, format)
                    }
                    (None, _) if io::stdin().is_terminal() => {
                        return Err(usage(
                            "name a source: a file, `-` for standard input, --command, --table or --query",
                        ));
                    }
                    _ => Origin::Stdin(format),
                };
                return Ok(NamedSource { source: source(origin), description, url: None });
            }
        };

        let url = self.database.or_else(|| env::var("IRONBLOOM_DATABASE").ok());
        let url =
            url.ok_or_else(|| usage("name the database with --database or IRONBLOOM_DATABASE"))?;
        let variable = self.database_password_env.as_deref();
        let password = values::secret(self.database_password_file.as_deref(), variable)?;
        if let (Some(name), None) = (variable, &password) {
            return Err(usage(format_args!(
                "--database-password-env names {name}, which is not set"
            )));
        }
        let description = format!("{} {rows:?}", describe_database(&url));
        let scan = Scan {
            rows,
            needs_primary: purpose == Purpose::Guard,
            exact_spelling: self.exact_spelling,
        };
        let origin = Origin::Database(database(&url, password.as_deref())?.into(), scan);
        Ok(NamedSource { source: source(origin), description, url: Some(url) })
    }
}

/// All that chooses the database and the user.
fn describe_database(url: &str) -> String {
    let user = url.split_once("://").and_then(|(_, rest)| rest.split([':', '@']).next());
    let defaults = ["PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE"].map(env::var_os);
    format!("{} {user:?} {defaults:?}", without_passwords(url))
}
