//! Error replies, in the server's own words.

use std::fmt;

use anyhow::anyhow;
use redis::RedisError;

#[derive(Debug)]
struct Refusal(String);

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

/// The `redis` crate would print its own names for error codes, and each cause twice.
pub(super) fn explain(error: RedisError) -> anyhow::Error {
    match (error.code(), error.detail()) {
        (Some("ERR"), Some(detail)) => Refusal(detail.into()).into(),
        (Some(code), detail) => Refusal(format!("{code} {}", detail.unwrap_or_default())).into(),
        (None, _) => anyhow!("{error}"),
    }
}

/// Whether the server replied with an error that contains `phrase`.
pub fn says(error: &anyhow::Error, phrase: &str) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.0.contains(phrase))
}
