//! Runs the tool against real servers and databases.

#[path = "../../../tests/server/harness/databases.rs"]
mod databases;
#[path = "../../../tests/server/harness/mod.rs"]
mod harness;
// The module's own tests use the rest.
#[allow(dead_code)]
#[path = "../../../tests/server/deployment/nodes.rs"]
mod nodes;

mod backup;
mod certificates;
mod connections;
mod drill;
mod files;
mod keep;
mod load;
mod monitoring;
mod queries;
mod rebuild;
mod shards;
mod tool;
