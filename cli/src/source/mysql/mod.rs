//! MySQL and MariaDB.

mod binlog;
mod client;
mod follow;
mod role;
mod scan;
mod table;
mod writers;

use anyhow::Result;

use self::client::Address;
use super::changes::Subscription;
use super::database::{Database, Scan};
use crate::source::{Packer, Worker};

pub struct MySql(Address);

impl MySql {
    pub fn new(url: &str, password: Option<&str>) -> Result<Self> {
        Address::parse(url, password).map(Self)
    }
}

impl Database for MySql {
    fn wait_for_writers(&self, worker: &Worker) -> Result<()> {
        writers::wait(&self.0, worker)
    }

    fn scan(&self, scan: &Scan, packer: &mut Packer) -> Result<()> {
        scan::run(&self.0, scan, packer)
    }

    fn follow(&self, subscription: Subscription) -> Result<()> {
        follow::run(&self.0, subscription)
    }
}
