//! Runs the tool against real servers and databases.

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
