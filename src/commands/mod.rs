//! The commands, in safe code. Each handler parses, opens its key, acts, replies, and returns what
//! it changed. What the two families share is written once.

mod add;
mod call;
pub mod command;
mod create;
mod delete;
mod dump;
mod error;
mod forecast;
mod imported_dumps;
mod inspect;
mod items;
mod lease;
mod lookup;
mod merge;
mod rebuild;
pub mod table;
mod window;

pub use self::error::{Error, cause_of};

type Result<T = ()> = std::result::Result<T, Error>;
