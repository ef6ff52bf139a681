//! The arguments that name a source.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::args::FormatArgs;

#[derive(Args)]
#[command(next_help_heading = "Source")]
pub struct SourceOptions {
    /// A file of lines or CSV, plain, gzip or zstd; `-` is standard input
    #[arg(conflicts_with_all = ["command", "database"], help_heading = None::<&str>)]
    pub(super) file: Option<PathBuf>,
    /// Read the output of this Bash line
    #[arg(long, value_name = "LINE", conflicts_with = "database")]
    pub(super) command: Option<OsString>,
    /// postgres:// or mysql://; the password can come from PGPASSWORD or MYSQL_PWD
    #[arg(long, value_name = "URL", requires = "query", conflicts_with_all = ["FormatArgs", "column"])]
    pub(super) database: Option<String>,
    /// A SELECT of one column
    #[arg(long, value_name = "SQL", requires = "database")]
    pub(super) query: Option<String>,
    /// The application looks up ids only as they are stored, so the column may ignore case
    #[arg(long, requires = "database")]
    pub(super) exact_spelling: bool,
    /// Give up when the source or the fence yields nothing for this long
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    pub(super) timeout: Duration,
    /// Read CSV, and take the column with this name, or this number from 1
    #[arg(long, value_name = "NAME|N")]
    pub(super) column: Option<String>,
    #[command(flatten)]
    pub(super) format: FormatArgs,
}

pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    const YEAR: u64 = 366 * 24 * 3600;
    let duration = humantime::parse_duration(text).ok();
    let duration = duration.filter(|duration| (1..=YEAR).contains(&duration.as_secs()));
    duration.ok_or("expected a time from a second to a year, such as 90s, 10m or 6h")
}
