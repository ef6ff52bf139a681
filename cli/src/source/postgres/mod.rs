//! PostgreSQL.

mod connection;
mod follow;
mod scan;
mod values;
mod writers;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use self::connection::{Connection, Patience, Settings};
use self::writers::{Scope, Writers};
use super::changes::Subscription;
use super::database::{Database, REPLICA, Scan};
use crate::source::{Packer, Worker};

const WRITER_POLL: Duration = Duration::from_millis(20);

pub struct Postgres(Arc<Settings>);

impl Postgres {
    pub fn new(url: &str, password: Option<&str>) -> Result<Self> {
        Ok(Self(Arc::new(Settings::new(url, password)?)))
    }
}

impl Database for Postgres {
    fn wait_for_writers(&self, worker: &Worker) -> Result<()> {
        let mut connection = Connection::open(&self.0, Patience::While(worker))?;
        refuse_standby(&mut connection)?;
        let writers = Writers::now(&mut connection, Scope::Database)?;
        while let Some(writer) = writers.oldest(&mut connection)? {
            worker.waits_for(writer);
            thread::sleep(WRITER_POLL);
        }
        Ok(())
    }

    fn scan(&self, scan: &Scan, packer: &mut Packer) -> Result<()> {
        scan::scan(&mut Connection::open(&self.0, Patience::While(packer.worker))?, scan, packer)
    }

    fn follow(&self, subscription: Subscription) -> Result<()> {
        follow::follow(&self.0, subscription)
    }
}

fn refuse_standby(connection: &mut Connection) -> Result<()> {
    ensure!(!connection.value::<bool>("pg_is_in_recovery()")?, REPLICA);
    Ok(())
}

fn subscribed(table: &str) -> anyhow::Error {
    anyhow!("{table} is filled by a subscription, and so may lack new rows; use the publisher")
}

fn split_schema(table: &str) -> (Option<&str>, &str) {
    table.split_once('.').map_or((None, table), |(schema, table)| (Some(schema), table))
}
