//! The commands, in safe code. Each parses, opens its key, calls the filter, publishes any
//! change and replies. What the two families share is written once.

mod add;
mod create;
mod delete;
mod dump;
mod error;
mod inspect;
mod items;
mod limits;
mod lookup;
mod merge;
pub mod options;
pub mod packed;
mod rebuild;
mod redisbloom_options;
pub(crate) mod syntax;
pub(crate) mod table;

use std::ops::Deref;

pub use self::error::Error;
pub(crate) use self::limits::Limits;
use crate::filter::Entry;
use crate::host::{Call, Line, Server};

type Result<T = ()> = std::result::Result<T, Error>;

/// The entry of a key, if it has one that can be used.
#[inline]
fn usable<E: Deref<Target = Entry>>(entry: Option<E>) -> Result<Option<E>> {
    match entry {
        Some(entry) if entry.is_loading() => Err(Error::StillLoading),
        entry => Ok(entry),
    }
}

/// The entry of a key that must have one that can be used.
fn existing<E: Deref<Target = Entry>>(entry: Option<E>) -> Result<E> {
    usable(entry)?.ok_or(Error::NotFound)
}

/// The time at which to read `entry`. Only windows need one, and a replica's follows the clock
/// of its primary.
#[inline]
fn time_for(entry: &Entry, server: Server) -> u64 {
    match entry.filter().clock_lead() {
        None => 0,
        Some(lead) if lead > 0 && server.flags().is_replica => server.now().saturating_sub(lead),
        Some(_) => server.now(),
    }
}

/// Replies `OK`, after publishing the command as it came if it `changed` anything.
fn acknowledge(call: &mut Call, changed: bool) -> Result {
    if changed {
        call.publish([Line::Verbatim]);
    }
    call.reply.ok();
    Ok(())
}

fn is_word(arg: &impl AsRef<[u8]>, word: &str) -> bool {
    arg.as_ref().eq_ignore_ascii_case(word.as_bytes())
}

fn number<T: std::str::FromStr>(arg: &impl AsRef<[u8]>) -> Option<T> {
    str::from_utf8(arg.as_ref()).ok()?.parse().ok()
}
