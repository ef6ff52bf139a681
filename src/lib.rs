//! Bloom and cuckoo filters for Redis and Valkey.

pub mod filter;
