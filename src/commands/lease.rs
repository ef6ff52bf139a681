//! `REBUILD key FRESH`, which renews a guard's lease and passes it on to replicas.

use super::call::Call;
use super::{Error, Result};
use crate::filter::Layout;
use crate::host::{Arg, Server};
use crate::replay::{Change, RelayedLease};
use crate::syntax::{self, Form, Options, number};
use crate::trust::{self, replicas};
use crate::value::{Entry, Moment, Proof};

/// From a client, `FRESH since until`. From a primary, `FRESH committed_at as_of SEED … AT … LAG …`.
pub fn fresh<'a>(
    call: &mut Call<'a>,
    first: &Arg,
    second: &Arg,
    args: &[Arg],
) -> Result<Change<'a>> {
    let (first, second) = number(first).zip(number(second)).ok_or(Error::FreshSyntax)?;
    let (options, _) = syntax::parse(Form::Fresh(call.family), args)?;
    let (server, flags) = (call.server, call.sender.flags());
    let is_from_client = options.seed.is_none();
    if is_from_client {
        trust::check_replicas(server);
    }
    let relayed = call.edit_key(|key| {
        let entry = key.handle.value().filter(|entry| !entry.is_loading());
        if is_from_client {
            let entry = entry.filter(|_| !flags.is_replica()).ok_or(Error::NoLease)?;
            return renew(entry, first, second, &options, server);
        }
        // A slot's migration, or a tool that forwards the stream, brings a relayed lease to
        // primaries too, which ignore it.
        if let Some(entry) = entry.filter(|_| flags.is_replica() && flags.is_replayed) {
            adopt(entry, first, second, &options, trust::now(server));
        }
        Ok(None)
    })?;
    call.acknowledge(Change::Lease(relayed.map(Box::new)))
}

/// Takes a client's word that every row committed from `since` to `until` has been added.
fn renew(
    entry: &mut Entry,
    since: u64,
    until: u64,
    options: &Options,
    server: Server,
) -> Result<Option<RelayedLease>> {
    let seed = seed_of(entry);
    let guard = entry.guard_mut().ok_or(Error::NoLease)?;
    let mut proof = *guard.claim.proof().or(Err(Error::NoLease))?;
    if proof.max_lag.is_none() || proof.feed.source != options.feed().source {
        return Err(Error::NoLease);
    }
    // A client's `TIME` may be later than the time that the server has cached for this command.
    let now = trust::read_clocks(server);
    let as_of = proof.as_of.on_clock(now);
    if until > now.unix_ms {
        return Err(Error::FreshInFuture { until, now: now.unix_ms });
    } else if since > as_of {
        return Err(Error::Gap { since, as_of });
    } else if proof.feed.is_followed && !trust::is_unbroken_since(since, now) {
        return Err(Error::GapBeforeLoad);
    }
    if until > as_of {
        proof.as_of = now.back_to(until);
        guard.claim = trust::claim_for_guard(Ok(proof));
    }
    let is_relayed = replicas::any() && trust::verdict(&guard.claim, server).is_ok();
    Ok(seed.filter(|_| is_relayed).map(|seed| RelayedLease { proof, seed, now }))
}

/// Takes the primary's [`RelayedLease`]. Every add that it vouches for came earlier in the stream.
fn adopt(entry: &mut Entry, committed_at: u64, as_of: u64, options: &Options, now: Moment) {
    if options.seed == seed_of(entry)
        && let (Some(guard), Some(sent_at), Some(_)) = (entry.guard_mut(), options.at, options.lag)
    {
        // If this machine's clock is behind, the lease still has no longer than it had when it was sent.
        let as_of = Moment { unix_ms: now.unix_ms.max(sent_at), ..now }.back_to(as_of);
        let proof =
            Proof { feed: options.feed(), as_of, max_lag: options.lag, committed_at, missed: 0 };
        guard.claim = trust::claim_for_guard(Ok(proof));
    }
}

/// It tells generations apart, unless `BEGIN` was given the same `SEED`.
fn seed_of(entry: &Entry) -> Option<u64> {
    entry.filter().summary().seed
}
