//! Creating filters: `RESERVE`, and what every command that creates a key shares.

use super::options::{self, Expiry, Form, Options};
use super::{Error, Limits, Result};
use crate::config::*;
use crate::filter::{BloomSpec, CuckooSpec, Entry, Expansion, Family, Filter, Spec};
use crate::host::{Call, Line, Server, Word};

/// `BF.RESERVE` and `CF.RESERVE`.
pub fn reserve(call: &mut Call) -> Result {
    let (server, limits) = (call.server, &mut Limits::new(call.server));
    let (options, _) = options::parse(Form::Reserve(call.family), call.key, call.args, || {
        limits.flags().must_obey
    })?;
    let mut key = call.keys.write(call.key, call.family)?;
    if key.entry().is_some() {
        return Err(Error::Exists);
    }
    let creation = Creation::new(call.family, &options, server, limits);
    key.create(creation.build(limits)?, creation.deadline);
    drop(key);
    call.publish([creation.line()]);
    call.reply.ok();
    Ok(())
}

/// A new key, with nothing left to settings, chance or the clock.
pub struct Creation {
    spec: Spec,
    pub deadline: Option<u64>,
}

impl Creation {
    pub fn new(family: Family, options: &Options, server: Server, limits: &mut Limits) -> Self {
        // We always send a seed along, so a replayed creation without one is RedisBloom's.
        if options.seed.is_none() && limits.flags().must_obey {
            let spec = match family {
                Family::Bloom => Spec::ImportedBloom(bloom_spec(options, 0)),
                Family::Cuckoo => {
                    Spec::ImportedCuckoo(cuckoo_spec(options, CuckooSpec::REDISBLOOM, 0))
                }
            };
            return Self { spec, deadline: None };
        }
        let seed = options.seed.unwrap_or_else(rand::random);
        let spec = match (family, options.window) {
            (Family::Bloom, None) => Spec::Bloom(bloom_spec(options, seed)),
            (Family::Bloom, Some(seconds)) => {
                let spec = bloom_spec(options, seed);
                let expansion =
                    if spec.expansion == 0 { BloomSpec::DEFAULT.expansion } else { spec.expansion };
                Spec::Window(BloomSpec { expansion, ..spec }, seconds)
            }
            (Family::Cuckoo, _) => Spec::Cuckoo(cuckoo_spec(options, CuckooSpec::DEFAULT, seed)),
        };
        let deadline = options.expiry.map(|expiry| match expiry {
            Expiry::After(seconds) => server.now() + seconds * 1000,
            Expiry::At(deadline) => deadline,
        });
        Self { spec, deadline }
    }

    pub fn build(&self, limits: &mut Limits) -> Result<Entry> {
        Filter::new(self.spec, &mut |request| limits.grant(request))
            .map(Entry::new)
            .map_err(Error::Create)
    }

    /// The `RESERVE` that creates the same key anywhere, at any time.
    pub fn line(&self) -> Line<'static> {
        let mut words = Vec::with_capacity(16);
        let mut push = |more: &[Word<'static>]| words.extend_from_slice(more);
        let command = match self.spec {
            Spec::Bloom(spec) | Spec::Window(spec, _) | Spec::ImportedBloom(spec) => {
                push(&[spec.error.into(), spec.capacity.into()]);
                push(&["EXPANSION".into(), u64::from(spec.expansion).into()]);
                c"BF.RESERVE"
            }
            Spec::Cuckoo(spec) | Spec::ImportedCuckoo(spec) => {
                let expansion = match spec.expansion {
                    Expansion::Auto => "AUTO".into(),
                    Expansion::Factor(factor) => u64::from(factor).into(),
                };
                push(&[spec.capacity.into(), "EXPANSION".into(), expansion]);
                push(&["BUCKETSIZE".into(), u64::from(spec.bucket_size).into()]);
                push(&["MAXITERATIONS".into(), u64::from(spec.max_iterations).into()]);
                c"CF.RESERVE"
            }
        };
        match self.spec {
            Spec::Bloom(spec) => push(&["SEED".into(), spec.seed.into()]),
            Spec::Window(spec, seconds) => {
                push(&["SEED".into(), spec.seed.into(), "WINDOW".into(), seconds.into()]);
            }
            Spec::Cuckoo(spec) => {
                push(&["SEED".into(), spec.seed.into(), "ERROR".into(), spec.error.into()]);
            }
            Spec::ImportedBloom(_) | Spec::ImportedCuckoo(_) => {}
        }
        if let Some(deadline) = self.deadline {
            push(&["PXAT".into(), deadline.into()]);
        }
        Line::Restated(command, words)
    }
}

fn bloom_spec(options: &Options, seed: u64) -> BloomSpec {
    let expansion = options.expansion.map_or(BF_EXPANSION.get() as u16, Expansion::factor);
    BloomSpec {
        capacity: options.capacity.unwrap_or(BF_INITIAL_SIZE.get()),
        error: options.error.unwrap_or(BF_ERROR_RATE.rate()),
        expansion: if options.non_scaling { 0 } else { expansion },
        seed,
    }
}

/// Each value comes from the command, else from a setting that the operator chose, else from `defaults`.
fn cuckoo_spec(options: &Options, defaults: CuckooSpec, seed: u64) -> CuckooSpec {
    let bucket_size = options
        .bucket_size
        .or(CF_BUCKET_SIZE.chosen().map(|size| size as u8))
        .unwrap_or(defaults.bucket_size);
    let max_iterations =
        options.max_iterations.or(CF_MAX_ITERATIONS.chosen().map(|count| count as u16));
    let expansion =
        options.expansion.or(CF_EXPANSION.chosen().map(|factor| Expansion::Factor(factor as u16)));
    let capacity = options.capacity.or(CF_INITIAL_SIZE.chosen()).unwrap_or(defaults.capacity);
    CuckooSpec {
        capacity: capacity.max(2 * u64::from(bucket_size)),
        error: options.error.unwrap_or(defaults.error),
        bucket_size,
        max_iterations: max_iterations.unwrap_or(defaults.max_iterations),
        expansion: expansion.unwrap_or(defaults.expansion),
        seed,
    }
}
