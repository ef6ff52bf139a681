//! New filters, with nothing left to settings, chance or the clock.

use super::{Dialect, format_1, redisbloom, valkey_bloom};
use crate::filter::{Family, Filter, Spec};
use crate::syntax::specs::{native_spec, next_spec};
use crate::syntax::{Expiry, Options};
use crate::value::Terms;

/// A new key.
#[derive(Clone, Copy)]
pub struct Creation {
    pub spec: Spec,
    /// In Unix milliseconds.
    pub deadline: Option<u64>,
}

impl Creation {
    /// What `options` ask for. Only a key that expires asks the `clock`.
    #[inline]
    pub fn new(
        family: Family,
        options: &Options,
        dialect: Dialect,
        clock: impl FnOnce() -> u64,
    ) -> Self {
        let spec = match dialect {
            Dialect::Client | Dialect::Current => native_spec(family, options),
            Dialect::Format1 => native_spec(family, &format_1::sized_as_written(options)),
            Dialect::ValkeyBloom => native_spec(family, &valkey_bloom::able_to_follow(options)),
            Dialect::RedisBloom => {
                return Self { spec: redisbloom::spec(family, options), deadline: None };
            }
        };
        let deadline = options.expiry.map(|expiry| match expiry {
            Expiry::After(seconds) => clock() + u64::from(seconds) * 1000,
            Expiry::At(deadline) => deadline,
        });
        Self { spec, deadline }
    }
}

/// A rebuild that begins.
#[derive(Clone, Copy)]
pub struct NextGeneration {
    pub spec: Spec,
    pub terms: Terms,
}

impl NextGeneration {
    /// What `options` ask for in place of the `live` filter; nothing if that is a window.
    pub fn new(live: &Filter, options: &Options, dialect: Dialect, now: u64) -> Option<Self> {
        let (options, now) = match dialect {
            Dialect::Format1 => (&format_1::sized_as_written(options), 0),
            Dialect::Client | Dialect::Current | Dialect::ValkeyBloom | Dialect::RedisBloom => {
                (options, now)
            }
        };
        let spec = next_spec(live, options)?;
        let terms = Terms {
            // 52 bits survive a client that turns the token into a floating-point number.
            token: options.token.unwrap_or_else(|| rand::random::<u64>() >> 12),
            began_at: options.at.unwrap_or(now),
            worker_timeout_seconds: options.lease.unwrap_or(Terms::DEFAULT_WORKER_TIMEOUT_SECONDS),
        };
        Some(Self { spec, terms })
    }
}
