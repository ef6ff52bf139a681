//! Runs the tool against real servers and databases.

mod backup;
mod certificates;
mod config;
mod connections;
mod drill;
mod files;
mod follow;
mod keep;
mod load;
mod monitoring;
mod mysql;
mod postgres;
mod queries;
mod rebuild;
mod shards;
mod tool;
