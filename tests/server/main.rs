//! Tests against real servers, which `harness` starts as containers or as local processes.

mod deployment;
mod harness;
mod model;
