//! The server's settings for its binary log, and where that log ends.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::source::mysql::binlog::Position;
use crate::source::mysql::client::{Connection, Vendor};

/// The server sends a heartbeat after this long without an event.
pub const HEARTBEAT: Duration = Duration::from_millis(500);

pub fn require_row_log(connection: &mut Connection) -> Result<()> {
    let (turn_on, use_rows) = match connection.vendor {
        Vendor::MariaDb => (
            "put log_bin and binlog_format = ROW under [mariadbd]",
            "SET GLOBAL binlog_format = ROW, and put binlog_format = ROW under [mariadbd] in its \
             configuration",
        ),
        Vendor::Oracle { .. } => {
            ("remove skip-log-bin and disable-log-bin", "SET PERSIST binlog_format = ROW")
        }
    };
    ensure!(
        connection.variable("log_bin")? == "ON",
        "the binary log is off; {turn_on} in the server's configuration, and restart it"
    );
    let format = connection.variable("binlog_format")?;
    ensure!(
        matches!(&*format, "ROW" | ""),
        "binlog_format is {format}; run: {use_rows}; then let the writers reconnect"
    );
    ensure!(
        connection.variable("binlog_storage_engine")?.is_empty(),
        "a binary log inside InnoDB cannot be followed; remove binlog_storage_engine from the \
         server's configuration, and restart it"
    );
    Ok(())
}

/// Tells apart the servers behind one proxy or name.
pub fn identity(connection: &mut Connection) -> Result<[String; 3]> {
    connection.row("SELECT @@server_id, @@hostname, @@port")
}

/// Every transaction that has committed lies before it. Also returns the file's name.
pub fn log_end(connection: &mut Connection) -> Result<(Position, String)> {
    let status = match connection.vendor {
        Vendor::Oracle { version } if version >= (8, 2, 0) => "SHOW BINARY LOG STATUS",
        _ => "SHOW MASTER STATUS",
    };
    let [file, offset, only_schemas, ignored_schemas] = connection.row(status)?;
    // Filters drop a statement by its connection's default schema, whichever table it changes.
    ensure!(
        only_schemas.is_empty() && ignored_schemas.is_empty(),
        "the binary log is filtered, and so can miss a change to any table; remove binlog-do-db \
         and binlog-ignore-db from the server's configuration, and restart it"
    );
    Ok((Position::new(&file, offset.parse()?)?, file))
}

/// Asks for the log from its present end, and returns that position.
pub fn request_log(connection: &mut Connection) -> Result<Position> {
    const UNDERSTANDS_GTIDS: u8 = 4;
    let nanoseconds = HEARTBEAT.as_nanos();
    // MySQL has renamed two of these. Naming any checksum says that the reader can cope with them.
    connection.execute(&format!(
        "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',
             @master_heartbeat_period = {nanoseconds}, @source_heartbeat_period = {nanoseconds},
             @mariadb_slave_capability = {UNDERSTANDS_GTIDS}"
    ))?;
    let (start, file) = log_end(connection)?;
    let offset = start.offset.try_into().context("the binary log is about to start a new file")?;
    connection.request_binlog(&file, offset)?;
    Ok(start)
}
