//! The stream of commands to replicas and the AOF: what a change becomes in it, and how it is read.
//!
//! A replica never consults its own settings, clock or limits. A command goes out as it came unless
//! its effect depended on one of those, and is then restated with everything spelled out.
//!
//! A stream may come from four writers, and each has a file here:
//!
//! | Dialect | Known by |
//! |---|---|
//! | This release's | `SIZING` in every creation and `BEGIN` |
//! | Format 1's, which version 0.1 wrote | A `SEED` without `SIZING` |
//! | valkey-bloom's | A `SEED` of 32 raw bytes |
//! | RedisBloom's | No `SEED`: it passes on what its clients sent |

mod creation;
mod current;
mod format_1;
pub mod readers;
mod redisbloom;
mod valkey_bloom;

pub use self::creation::{Creation, NextGeneration};
pub use self::current::{Add, Change, RelayedLease, Step, publish};
pub use self::format_1::bulk_data;
pub use self::redisbloom::compaction_for_del;
use crate::syntax::{self, Form, Options};

/// Who wrote a command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// It is not replayed.
    Client,
    /// This release.
    Current,
    /// Version 0.1.
    Format1,
    /// valkey-bloom.
    ValkeyBloom,
    /// RedisBloom.
    RedisBloom,
}

impl Dialect {
    /// Who wrote a command that creates a filter or begins a rebuild with these options.
    #[inline]
    pub fn of(options: &Options, is_replayed: bool) -> Self {
        match options {
            _ if !is_replayed => Self::Client,
            Options { sizing: Some(_), .. } => Self::Current,
            Options { has_raw_seed: true, .. } => Self::ValkeyBloom,
            Options { seed: Some(_), .. } => Self::Format1,
            _ => Self::RedisBloom,
        }
    }
}

/// Reads the arguments after the key of `RESERVE` or `INSERT` as their writer meant them, and
/// returns the options and any items.
#[inline]
pub fn parse<'a, A: AsRef<[u8]>>(
    form: Form,
    key: &'a A,
    args: &'a [A],
    is_replayed: impl FnOnce() -> bool,
) -> syntax::Result<(Options<'a>, &'a [A])> {
    let strict = syntax::parse(form, args);
    // Most commands mean the same in every dialect, and need not ask where they come from.
    let has_no_options =
        strict.as_ref().is_ok_and(|(_, items)| !items.is_empty() && items.len() + 1 == args.len());
    if has_no_options {
        return strict;
    }
    if !is_replayed() {
        return strict.and_then(|parsed| parsed.0.check_deadline_unit(form).map(|()| parsed));
    }
    match strict {
        Ok((options, items)) if !redisbloom::could_have_written(form, &options) => {
            Ok((options, items))
        }
        _ => redisbloom::parse(form, key, args)
            .or_else(|| valkey_bloom::parse(form, args))
            .map_or(strict, Ok),
    }
}
