//! `REBUILD`, which fills a new generation beside the live one, and `DISTRUST`.

use super::call::{Call, OpenKey, context_without_time};
use super::create::build;
use super::items::Items;
use super::{Error, Result, cause_of, lease, window};
use crate::filter::Layout;
use crate::host::{Arg, Server};
use crate::memory::Limits;
use crate::node::metrics;
use crate::replay::{Change, Dialect, NextGeneration, Step};
use crate::syntax::{self, Bulk, Form, Options, is_word, number};
use crate::trust;
use crate::value::{Entry, Moment, Proof, Reason, Rebuild};

/// A new generation with less than one part in this many of the old one's items is taken for the
/// result of a failed export.
const LEAST_PART: u64 = 4;

/// `BF.REBUILD` and `CF.REBUILD`.
pub fn rebuild<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let (action, args) = call.args.split_first().ok_or(Error::ARITY)?;
    match args {
        _ if is_word(action, "BEGIN") => begin(call, args),
        [token, items @ ..] if is_word(action, "ADD") && !items.is_empty() => {
            add_scanned(call, token, Items::Args(items))
        }
        [token, bulk @ ..] if is_word(action, "BULKADD") => {
            add_scanned(call, token, Items::ToAdd(Bulk::parse(bulk)?.check()?))
        }
        [token, options @ ..] if is_word(action, "COMMIT") => commit(call, token, options),
        [since, until, options @ ..] if is_word(action, "FRESH") => {
            lease::fresh(call, since, until, options)
        }
        [] | [_] if is_word(action, "ABORT") => abort(call, args.first()),
        [] if is_word(action, "DISTRUST") => distrust(call),
        _ => Err(Error::RebuildSyntax),
    }
}

/// The entry, if it has a rebuild, and that is the one that any `token` names.
fn rebuilding<'k, 'a>(
    key: &'k mut OpenKey<'_, 'a>,
    token: Option<&Arg>,
) -> Result<(&'k mut Entry, &'k mut Limits<'a>)> {
    let (entry, limits) = key.usable()?.ok_or(Error::NoRebuild)?;
    let current = entry.rebuild().ok_or(Error::NoRebuild)?.terms.token;
    let is_named = token.is_none_or(|token| number(token) == Some(current));
    if is_named { Ok((entry, limits)) } else { Err(Error::StaleToken) }
}

/// Whether a plain `COMMIT` would be accepted. On a replica, that is for its primary to say.
pub fn can_be_committed(rebuild: &Rebuild, server: Server) -> bool {
    !rebuild.claim.has_ended() || server.flags().is_replica()
}

/// Only the stream writes `AT`, so that also shows an AOF that a client pipes in.
fn is_from_stream(call: &Call, options: &Options) -> bool {
    call.sender.is_replayed() || options.at.is_some()
}

fn begin<'a>(call: &mut Call<'a>, args: &[Arg]) -> Result<Change<'a>> {
    let (family, sender, now) = (call.family, call.sender, trust::now(call.server));
    let (options, _) = syntax::parse(Form::Begin(family), args)?;
    window::check_unit(&options, call.sender)?;
    let dialect = Dialect::of(&options, call.sender.is_replayed());
    let is_original = !is_from_stream(call, &options) && !sender.flags().is_replica();
    if is_original {
        trust::check_replicas(call.server);
    }
    let start = |entry: &mut Entry, limits: &mut Limits| {
        let next = NextGeneration::new(entry.filter(), &options, dialect, now.unix_ms)
            .ok_or(Error::RebuildWindow)?;
        let rebuild = entry
            .begin_rebuild(next.spec, next.terms, now.unix_ms, limits)
            .map_err(Error::Create)?;
        // A replayed rebuild keeps the ended claim that it was made with.
        if dialect == Dialect::Client {
            let (feed, max_lag) = (options.feed(), options.lag);
            let proof = Proof { feed, as_of: now, max_lag, committed_at: 0, missed: 0 };
            rebuild.claim =
                trust::claim_for_rebuild(if is_original { Ok(proof) } else { Err(Reason::Copied) });
        }
        Ok::<_, Error>(next)
    };
    let (created, next, takes_over) = call.edit_key(|key| {
        let running = key.usable()?.and_then(|(entry, _)| entry.trusted_rebuild());
        let takes_over = running.is_some();
        if is_original {
            check_may_begin(running, &options, now.unix_ms)?;
        }
        if let Some((entry, limits)) = key.usable()? {
            return Ok((None, start(entry, limits)?, takes_over));
        }
        // The live filter of a new key only has to take the adds that come meanwhile.
        let small = Options { error: options.error, sizing: options.sizing, ..Options::NONE };
        let (creation, mut entry) = build(family, &small, sender, key.limits)?;
        let next = start(&mut entry, key.limits)?;
        key.create(entry, None);
        Ok((Some(creation), next, false))
    })?;
    call.log(if takes_over { "a rebuild took over from a silent one" } else { "a rebuild began" });
    call.reply.bulk(next.terms.token.to_string().as_bytes());
    Ok(Change::restated(|| created.map(Step::Created).into_iter().chain([Step::Began(next)])))
}

fn check_may_begin(running: Option<&Rebuild>, options: &Options, now: u64) -> Result {
    if !options.followed
        && let Some((left, reason)) = trust::failover_grace()
    {
        let seconds = left.as_millis().div_ceil(1000) as u64;
        return Err(match reason {
            Reason::Promotion => Error::JustPromoted { seconds },
            _ => Error::JustLostReplica { seconds },
        });
    }
    let takeover_at =
        running.map_or(0, |it| it.heard_at + u64::from(it.terms.worker_timeout_seconds) * 1000);
    if now < takeover_at {
        Err(Error::RebuildRunning { seconds: (takeover_at - now).div_ceil(1000) })
    } else {
        Ok(())
    }
}

fn add_scanned<'a>(call: &mut Call<'a>, token: &Arg, items: Items) -> Result<Change<'a>> {
    let (now, sender) = (call.server.now(), call.sender);
    let (mut rows, mut new, mut changed, mut refusal) = (0, 0, false, None);
    call.edit_key(|key| {
        let (entry, limits) = rebuilding(key, Some(token))?;
        // A worker need not finish a scan that it cannot commit. A rebuild that began elsewhere takes
        // its items all the same, since the stream that brings them may commit it.
        if entry.rebuild().is_some_and(|it| it.claim.has_lost_proof()) && !sender.is_replayed() {
            return Err(Error::NoRebuild);
        }
        items.for_each_group(|group| {
            let added = entry.add_to_rebuild(group, 0, context_without_time(), limits);
            new += u64::from(added.new.count_ones());
            changed |= added.changed;
            refusal = refusal.or(added.refusal);
            rows += group.len() as u64;
            metrics::GROWTHS.add(added.growths);
            metrics::REFUSALS.add(added.refused.count_ones());
        });
        metrics::ADDS.add(rows);
        if let Some(rebuild) = entry.rebuild_mut() {
            rebuild.heard_at = now;
            rebuild.rows += rows;
        }
        Ok(())
    })?;
    if let Some(cause) = refusal {
        call.log(&format!(
            "the rebuild was dropped, because it refused an item: {}",
            cause_of(cause)
        ));
        call.fail(Error::RebuildAdd(cause));
        return Ok(Change::restated(|| [Step::Aborted]));
    }
    call.reply.count(new);
    Ok(Change::verbatim_if(changed))
}

fn commit<'a>(call: &mut Call<'a>, token: &Arg, args: &[Arg]) -> Result<Change<'a>> {
    let (options, _) = syntax::parse(Form::Commit(call.family), args)?;
    window::check_unit(&options, call.sender)?;
    let (server, sender, now) = (call.server, call.sender, trust::now(call.server));
    // Refusing the stream's swap would lose the items that it sent to the rebuild.
    let is_from_stream = is_from_stream(call, &options);
    let (token, items, verdict) = call.edit_key(|key| {
        let (entry, limits) = rebuilding(key, Some(token))?;
        let rebuild = entry.rebuild().filter(|it| is_from_stream || can_be_committed(it, server));
        let rebuild = rebuild.ok_or(Error::NoRebuild)?;
        if !options.force && !sender.is_replayed() {
            check_size(rebuild, entry.guard().and_then(|guard| guard.rows))?;
        }
        let (token, items, rows) = (rebuild.terms.token, rebuild.next.count(), rebuild.rows);
        let proof = match rebuild.claim.proof() {
            Ok(&begun) if !is_from_stream => {
                let as_of = proven_until(&begun, entry.proof().ok(), now);
                Ok(Proof { as_of, committed_at: now.unix_ms, missed: options.missed, ..begun })
            }
            _ => Err(trust::reason_for_foreign(server)),
        };
        let guard = entry.commit_rebuild(limits).ok_or(Error::NoRebuild)?;
        guard.rows = proof.is_ok().then_some(rows);
        guard.claim = trust::claim_for_guard(proof);
        Ok((token, items, trust::verdict(&guard.claim, server)))
    })?;
    let state = trust::state_name(verdict);
    call.log(&format!("a rebuild of {items} items was committed, and the guard is {state}"));
    let at = options.at.unwrap_or(now.unix_ms);
    call.acknowledge(Change::restated(|| [Step::Committed { token, at }]))
}

/// The new generation has had every add since it began, and so those that the `old` guard's later
/// renewals vouch for.
fn proven_until(begun: &Proof, old: Option<&Proof>, now: Moment) -> Moment {
    match old {
        Some(old) if old.feed == begun.feed && old.as_of.age(now) < begun.as_of.age(now) => {
            old.as_of
        }
        _ => begun.as_of,
    }
}

/// Refuses what looks like the result of a failed export. Rows are compared where the last rebuild's
/// are known, because the old generation also counts the rows that have been deleted since.
fn check_size(rebuild: &Rebuild, rows_before: Option<u64>) -> Result {
    let held = rebuild.next.count();
    let (items, items_before) = match rows_before {
        Some(rows_before) => (rebuild.rows, rows_before),
        None => (held, rebuild.items_before),
    };
    if held == 0 || items.saturating_mul(LEAST_PART) < items_before {
        return Err(Error::RebuildTooSmall { items, items_before });
    }
    Ok(())
}

fn abort<'a>(call: &mut Call<'a>, token: Option<&Arg>) -> Result<Change<'a>> {
    let aborted = call
        .edit_key(|key| rebuilding(key, token).map(|(entry, limits)| entry.abort_rebuild(limits)));
    // Version 0.2 dropped a dead rebuild unannounced, so nodes that followed it may differ in those.
    if aborted.is_err() && call.sender.is_replayed() {
        return call.acknowledge(Change::Nothing);
    }
    aborted?;
    call.log("the rebuild was aborted");
    call.acknowledge(Change::Verbatim)
}

fn distrust<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let (changed, has_new_type) = call.edit_key(|key| {
        let changed =
            key.usable()?.is_some_and(|(entry, limits)| entry.distrust(Reason::Distrusted, limits));
        // This is how users give a key of format 1 its new type, on replicas too.
        Ok((changed, key.handle.has_new_type))
    })?;
    if changed {
        call.log("the guard and any rebuild have ended (distrusted)");
    }
    call.acknowledge(Change::verbatim_if(changed || has_new_type))
}

/// `BF.DISTRUST`, which ends every guard and rebuild of both families.
pub fn distrust_all<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    // Version 0.2 wrote this command into its logs, with one of these.
    const REASONS: [&str; 9] = [
        "restart",
        "promotion",
        "diverged",
        "restored",
        "moved",
        "cleared",
        "refused-add",
        "distrusted",
        "upgrade",
    ];
    if call.args.first().is_some_and(|word| !REASONS.iter().any(|it| is_word(word, it))) {
        return Err(Error::UnknownReason);
    }
    call.acknowledge(Change::verbatim_if(trust::end_all(call.server, Reason::Distrusted)))
}
