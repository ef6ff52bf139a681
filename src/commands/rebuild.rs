//! `BF.REBUILD` and `CF.REBUILD`: filling a new generation beside the live one.

use super::create::Creation;
use super::items::Items;
use super::options::{self, Form, Options};
use super::{Error, Limits, Result, acknowledge, is_word, number, usable};
use crate::filter::{BloomSpec, CuckooSpec, Entry, Family, Filter, MAX_CAPACITY, Spec};
use crate::host::{Arg, Call, Line, Word};
use crate::metrics;

pub fn rebuild(call: &mut Call) -> Result {
    let (action, args) = call.args.split_first().ok_or(Error::Arity)?;
    match args {
        _ if is_word(action, "BEGIN") => begin(call, args),
        [token, items @ ..] if is_word(action, "ADD") && !items.is_empty() => {
            feed(call, token, items)
        }
        [token] if is_word(action, "COMMIT") => {
            with_token(call.keys.write(call.key, call.family)?.entry(), token)?.commit_rebuild();
            acknowledge(call, true)
        }
        [] if is_word(action, "ABORT") => {
            let aborted = usable(call.keys.write(call.key, call.family)?.entry())?
                .is_some_and(Entry::abort_rebuild);
            if aborted { acknowledge(call, true) } else { Err(Error::NoRebuild) }
        }
        [] if is_word(action, "DISTRUST") => {
            let changed = usable(call.keys.write(call.key, call.family)?.entry())?
                .is_some_and(Entry::distrust);
            acknowledge(call, changed)
        }
        _ => Err(Error::RebuildSyntax),
    }
}

/// A `REBUILD` for replicas and the AOF.
pub fn line<'a>(family: Family, words: impl IntoIterator<Item = Word<'a>>) -> Line<'a> {
    Line::Restated(family.pick(c"BF.REBUILD", c"CF.REBUILD"), words.into_iter().collect())
}

/// The entry, if its rebuild is the one that `token` names.
fn with_token<'a>(entry: Option<&'a mut Entry>, token: &Arg) -> Result<&'a mut Entry> {
    let entry = usable(entry)?.ok_or(Error::NoRebuild)?;
    let current = entry.rebuild().ok_or(Error::NoRebuild)?.token;
    if number(token) == Some(current) { Ok(entry) } else { Err(Error::StaleToken) }
}

fn begin(call: &mut Call, args: &[Arg]) -> Result {
    let (family, server) = (call.family, call.server);
    let (options, _) = options::parse(Form::Begin(family), call.key, args, || false)?;
    let limits = &mut Limits::new(server);
    let mut key = call.keys.write(call.key, family)?;
    let lines = match usable(key.entry())? {
        Some(entry) => vec![start(entry, &options, limits)?],
        None => {
            // The live filter of a new key only has to take the adds that come meanwhile.
            let small =
                Options { error: options.error, seed: Some(rand::random()), ..Options::default() };
            let creation = Creation::new(family, &small, server, limits);
            let mut entry = creation.build(limits)?;
            let lines = vec![creation.line(), start(&mut entry, &options, limits)?];
            key.create(entry, None);
            lines
        }
    };
    let token = key.entry().and_then(|entry| entry.rebuild()).map_or(0, |rebuild| rebuild.token);
    drop(key);
    call.publish(lines);
    call.reply.bulk(token.to_string().as_bytes());
    Ok(())
}

/// Starts the rebuild, and returns the line that starts the same one anywhere.
fn start(entry: &mut Entry, options: &Options, limits: &mut Limits) -> Result<Line<'static>> {
    if entry.rebuild().is_some() {
        return Err(Error::RebuildRunning);
    }
    // A new seed also ends the false positives that the old one had.
    let seed = options.seed.unwrap_or_else(rand::random);
    // 52 bits survive a client that turns the token into a floating-point number.
    let token = options.token.unwrap_or_else(|| rand::random::<u64>() >> 12);
    let capacity = |old| options.capacity.unwrap_or_else(|| default_capacity(entry.filter(), old));
    let (spec, capacity, error) = match entry.filter().native_spec() {
        Spec::Bloom(old) => {
            let (capacity, error) = (capacity(old.capacity), options.error.unwrap_or(old.error));
            (Spec::Bloom(BloomSpec { capacity, error, seed, ..old }), capacity, error)
        }
        Spec::Cuckoo(old) => {
            let (capacity, error) =
                (capacity(old.capacity).max(4), options.error.unwrap_or(old.error));
            (Spec::Cuckoo(CuckooSpec { capacity, error, seed, ..old }), capacity, error)
        }
        _ => return Err(Error::RebuildWindow),
    };
    entry
        .begin_rebuild(spec, token, &mut |request| limits.grant(request))
        .map_err(Error::Create)?;
    let sizes = ["BEGIN".into(), "CAPACITY".into(), capacity.into(), "ERROR".into(), error.into()];
    let secrets = ["SEED".into(), seed.into(), "TOKEN".into(), token.into()];
    Ok(line(entry.filter().family(), sizes.into_iter().chain(secrets)))
}

/// Half as much again as the filter holds. One that is empty or cannot grow keeps at least the
/// capacity that it was `reserved` with, since that is all that is known about the items to come.
fn default_capacity(filter: &Filter, reserved: u64) -> u64 {
    let summary = filter.summary(0);
    let held = summary.layers.iter().map(|layer| layer.items).fold(0, u64::saturating_add);
    let least =
        if held == 0 || summary.expansion == 0 { reserved } else { BloomSpec::DEFAULT.capacity };
    held.saturating_add(held / 2).max(least).min(MAX_CAPACITY)
}

fn feed(call: &mut Call, token: &Arg, items: &[Arg]) -> Result {
    let mut limits = Limits::new(call.server);
    let mut key = call.keys.write(call.key, call.family)?;
    let entry = with_token(key.entry(), token)?;
    let (mut new, mut changed, mut refusal) = (0, false, None);
    Items::Args(items).for_each_group(|group| {
        let added = entry.feed_rebuild(group, 0, &mut |request| limits.grant(request));
        new += u64::from(added.new.count_ones());
        changed |= added.changed;
        refusal = refusal.or(added.refusal);
        metrics::GROWTHS.add(added.growths);
        metrics::REFUSALS.add(added.refused.count_ones());
    });
    drop(key);
    metrics::ADDS.add(items.len() as u64);
    if let Some(cause) = refusal {
        call.publish([line(call.family, ["ABORT".into()])]);
        return Err(Error::RebuildAdd(cause));
    }
    if changed {
        call.publish([Line::Verbatim]);
    }
    call.reply.count(new);
    Ok(())
}
