//! Bloom and cuckoo filters for Redis and Valkey.
//!
//! A command enters through `host`, which holds every FFI call, is parsed and answered in
//! [`commands`], and does its work in [`filter`], which knows nothing of Redis.
//!
//! The product is the module. These Rust items are public for its tests, benchmarks and fuzz
//! targets, and may change in any release.

pub mod commands;
mod config;
pub mod filter;
#[allow(unsafe_code)]
mod host;
mod metrics;
