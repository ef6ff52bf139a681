//! Whether this server is the one that takes all writes, and what the account needs to tell.

use anyhow::{Result, ensure};

use super::client::{Connection, ServerError, Vendor};
use crate::source::database::REPLICA;

/// What a guard of a query needs. Following adds two more.
fn privileges(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::MariaDb => "PROCESS, SLAVE MONITOR",
        Vendor::Oracle { .. } => "PROCESS, REPLICATION CLIENT",
    }
}

/// Adds the cure to an error that is about a global privilege. It names all that are needed, so
/// that one `GRANT` is enough.
pub fn explain_denial(
    error: anyhow::Error,
    connection: &Connection,
    follows: bool,
) -> anyhow::Error {
    if !ServerError::is_denial(&error) {
        return error;
    }
    let more = match connection.vendor {
        _ if !follows => "",
        Vendor::MariaDb => ", REPLICATION CLIENT, REPLICATION SLAVE",
        Vendor::Oracle { .. } => ", REPLICATION SLAVE",
    };
    let (privileges, account) = (privileges(connection.vendor), &connection.account);
    anyhow::anyhow!("{error}; run: GRANT {privileges}{more} ON *.* TO {account}")
}

pub fn require_only_primary(connection: &mut Connection) -> Result<()> {
    require_primary(connection)?;
    let has_peers = connection.variable("wsrep_on")? == "ON"
        || connection.variable("group_replication_single_primary_mode")? == "OFF";
    ensure!(
        !has_peers,
        "it is in a cluster where every node takes writes, so it may lack rows that another has \
         committed"
    );
    Ok(())
}

/// Cheap enough for every proof. A replica need not be read-only, and its threads may be stopped.
pub fn require_primary(connection: &mut Connection) -> Result<()> {
    let flags: [String; 2] = connection.row("SELECT @@read_only, @@innodb_read_only")?;
    ensure!(flags.iter().all(|flag| flag == "0" || flag == "OFF"), REPLICA);

    let (listing, reset) = match connection.vendor {
        Vendor::MariaDb => ("SHOW ALL SLAVES STATUS", "RESET SLAVE ALL"),
        Vendor::Oracle { version } if version < (8, 0, 22) => {
            ("SHOW SLAVE STATUS", "RESET SLAVE ALL")
        }
        Vendor::Oracle { .. } => ("SHOW REPLICA STATUS", "RESET REPLICA ALL"),
    };
    let sources = match connection.rows::<0>(listing) {
        Err(error) if ServerError::is_denial(&error) && has_never_replicated(connection)? => 0,
        sources => sources?.len(),
    };
    ensure!(sources == 0, "{REPLICA}. If it has been promoted, run: {reset}");
    Ok(())
}

/// MariaDB shows this much to any account, which spares a lone server the privilege.
fn has_never_replicated(connection: &mut Connection) -> Result<bool> {
    const SIGNS: &str = "SELECT @@gtid_slave_pos <> '' OR SUM(variable_value) > 0
        FROM information_schema.global_status
        WHERE variable_name IN ('SLAVES_RUNNING', 'SLAVE_HEARTBEAT_PERIOD')";
    Ok(connection.vendor == Vendor::MariaDb && connection.row(SIGNS)? == ["0"])
}
