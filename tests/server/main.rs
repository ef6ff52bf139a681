//! Tests against real servers, which `testkit` starts as containers or as local processes.

mod bloom;
mod bulk;
mod cache_guard;
mod chunks;
mod citizen;
mod clients;
mod cuckoo;
mod deployment;
mod docs;
mod drop_in;
mod expiry;
mod faults;
mod guard;
mod health;
mod import;
mod manual;
mod memory;
mod merge;
mod model;
mod parsing;
mod persistence;
mod replication;
mod settings;
mod stored_format;
mod support;
mod wire;
