//! Error replies. This is the only place that knows their words.

use anyhow::anyhow;
use redis::RedisError;

/// The refusals that the tool acts on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    KeyMissing,
    KeyExists,
    /// An ACL keeps the key from this user.
    KeyForbidden,
    HalfLoaded,
    ChangedDuringDump,
    /// The filter had no room for some items. That has ended its guard, and any rebuild has them.
    FilterFull,
    /// Another worker's rebuild is running.
    RebuildRunning,
    /// The grace period after a failover.
    JustPromoted,
    /// The rebuild has ended, or another has taken its place.
    RebuildGone,
    /// A filter that may not grow has dropped its rebuild.
    RebuildFull,
    /// A proof starts before the server last loaded its data or changed its role.
    ProofPredatesData,
    /// A proof starts later than the last one ended.
    Gap,
    NoLease,
    /// The server is, or has become, a replica.
    ReadOnly,
    /// The node may only be cut off from its peers.
    ClusterDown,
    UnknownCommand,
    NeedsPassword,
}

/// Each refusal with the start of its reply, and a later part where that is needed too.
const REPLIES: [(Refusal, &str, &str); 18] = [
    (Refusal::KeyMissing, "not found", ""),
    (Refusal::KeyExists, "item exists", ""),
    (Refusal::KeyForbidden, "NOPERM", "access"),
    (Refusal::HalfLoaded, "the filter is still loading", ""),
    (Refusal::ChangedDuringDump, "the filter changed during the dump", ""),
    (Refusal::FilterFull, "only ", "items were taken"),
    (Refusal::RebuildRunning, "a rebuild is already in progress", ""),
    (Refusal::JustPromoted, "this server has just", ""),
    (Refusal::RebuildGone, "no rebuild is in progress", ""),
    (Refusal::RebuildGone, "stale token", ""),
    (Refusal::RebuildFull, "the rebuild refused an item", "may not grow"),
    (Refusal::ProofPredatesData, "GAP this proof starts before", ""),
    (Refusal::Gap, "GAP", ""),
    (Refusal::NoLease, "NOLEASE", ""),
    (Refusal::ReadOnly, "READONLY", ""),
    (Refusal::ClusterDown, "CLUSTERDOWN", ""),
    (Refusal::UnknownCommand, "unknown command", ""),
    (Refusal::NeedsPassword, "NOAUTH", ""),
];

/// The server's own words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct ErrorReply(String);

impl Refusal {
    pub fn of(error: &anyhow::Error) -> Option<Self> {
        let ErrorReply(text) = error.downcast_ref()?;
        let known =
            REPLIES.iter().find(|(_, start, part)| text.starts_with(start) && text.contains(part));
        known.map(|&(refusal, ..)| refusal)
    }

    /// Makes this refusal of a command into `None`.
    pub fn tolerate<T>(self, outcome: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
        match outcome {
            Err(error) if Self::of(&error) == Some(self) => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

/// The `redis` crate would print its own names for error codes, and each cause twice.
pub(super) fn explain(error: RedisError) -> anyhow::Error {
    match (error.code(), error.detail()) {
        (Some("ERR"), Some(detail)) => ErrorReply(detail.into()).into(),
        (Some(code), detail) => ErrorReply(format!("{code} {}", detail.unwrap_or_default())).into(),
        (None, _) => anyhow!("{error}"),
    }
}
