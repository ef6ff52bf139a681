//! Every command that adds items.

use super::create::Creation;
use super::items::{Bits, Items};
use super::options::{self, Form, Options};
use super::packed::Packed;
use super::{Error, Limits, Result, rebuild, usable};
use crate::filter::group::{Mask, first};
use crate::filter::{self, Entry, Family};
use crate::host::{Call, Line, Server, Word};
use crate::metrics;

/// What a cuckoo filter does with an item that it already holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Known {
    AddCopy,
    Skip,
}

/// `BF.ADD`, `CF.ADD` and `CF.ADDNX`.
#[inline]
pub fn add(call: &mut Call, known: Known) -> Result {
    let outcome = &mut Outcome::default();
    store(call, &Options::default(), Items::Args(call.args), known, outcome)?;
    match outcome.refusal {
        Some(cause) => return Err(Error::Add(cause)),
        None => call.reply.boolean(outcome.new.get(0)),
    }
    Ok(())
}

/// `BF.MADD`.
pub fn madd(call: &mut Call) -> Result {
    store_and_answer_each(call, &Options::default(), Items::Args(call.args), Known::AddCopy)
}

/// `BF.INSERT`, `CF.INSERT` and `CF.INSERTNX`.
pub fn insert(call: &mut Call, known: Known) -> Result {
    let (options, items) = options::parse(Form::Insert(call.family), call.key, call.args, || {
        call.server.flags().must_obey
    })?;
    store_and_answer_each(call, &options, Items::Args(items), known)
}

/// `BF.BULKADD` and `CF.BULKADD`.
pub fn bulk_add(call: &mut Call) -> Result {
    let (options, args) = options::parse_bulk(call.family, call.args)?;
    let packed = Packed::parse(args)?;
    let outcome = &mut Outcome::default();
    if packed.is_empty() {
        usable(call.keys.read(call.key, call.family)?.entry())?;
    } else {
        store(call, &options, Items::Packed(packed, args), Known::AddCopy, outcome)?;
    }
    let of = outcome.new.len();
    match outcome.refusal {
        Some(cause) => {
            return Err(Error::BulkAdd { taken: of as u64 - outcome.refused.ones(), of, cause });
        }
        None => call.reply.count(outcome.new.ones()),
    }
    Ok(())
}

fn store_and_answer_each(call: &mut Call, options: &Options, items: Items, known: Known) -> Result {
    let outcome = &mut Outcome::default();
    store(call, options, items, known, outcome)?;
    let (reply, Outcome { new, refused, refusal, .. }) = (call.reply, outcome);
    let answer = |new: bool| {
        if known == Known::Skip { reply.integer(new.into()) } else { reply.boolean(new) }
    };
    let Some(cause) = *refusal else {
        reply.array(new.len());
        new.iter().for_each(answer);
        return Ok(());
    };

    // A Bloom filter's reply ends with its first refusal; a cuckoo filter's has every item.
    let len = call.family.pick(new.len() - refused.ones() as usize + 1, new.len());
    let is_merely_full = call.family == Family::Cuckoo && cause == filter::Error::Full;
    let (text, has_booleans) = (Error::Add(cause).text(call.name, call.family), reply.is_resp3());
    reply.array(len);
    for (new, refused) in new.iter().zip(refused.iter()).take(len) {
        match (refused, is_merely_full) {
            (false, _) => answer(new),
            (true, true) if known == Known::AddCopy && has_booleans => reply.boolean(false),
            (true, true) => reply.integer(-1),
            (true, false) => reply.error(&text),
        }
    }
    Ok(())
}

#[derive(Default)]
struct Outcome {
    new: Bits,
    refused: Bits,
    refusal: Option<filter::Error>,
    changed: bool,
}

/// Adds `items` to the key, creating it if need be, and publishes what that changed.
#[inline(always)]
fn store(
    call: &mut Call,
    options: &Options,
    items: Items,
    known: Known,
    outcome: &mut Outcome,
) -> Result {
    let (family, server) = (call.family, call.server);
    let limits = &mut Limits::new(server);
    let mut key = call.keys.write(call.key, family)?;
    let mut created = None;
    let entry = match usable(key.entry())? {
        Some(entry) => entry,
        None if options.no_create => return Err(Error::NotFound),
        None => {
            let creation = created.insert(Creation::new(family, options, server, limits));
            key.create(creation.build(limits)?, creation.deadline)
        }
    };
    let time = entry.filter().is_window().then(|| window_time(entry, options.at, server, limits));
    let was_rebuilding = entry.rebuild().is_some();

    let if_absent = if known == Known::Skip { Mask::MAX } else { 0 };
    let allowance = &mut |request| limits.grant(request);
    items.for_each_group(|group| {
        let drops_the_rest = family == Family::Bloom && outcome.refusal.is_some();
        let refused =
            if drops_the_rest { Mask::MAX } else { options.refused_from(outcome.new.len()) };
        let (if_absent, time) = (if_absent & first(group.len()), time.unwrap_or(0));
        let added = match refused {
            0 => entry.add(group, if_absent, time, allowance),
            _ => entry.add_refusing(refused, group, if_absent, time, allowance),
        };
        outcome.new.push(added.new, group.len());
        outcome.refused.push(added.refused, group.len());
        outcome.changed |= added.changed;
        if outcome.refusal.is_none() {
            outcome.refusal = added.refusal;
        }
        metrics::GROWTHS.add(added.growths);
    });
    metrics::ADDS.add(outcome.new.len() as u64);

    let lost_rebuild = was_rebuilding && entry.rebuild().is_none();
    drop(key);
    if created.is_none() && time.is_none() && outcome.refusal.is_none() && !lost_rebuild {
        if outcome.changed {
            call.publish([Line::Verbatim]);
        }
        return Ok(());
    }

    // Replicas have other settings, clocks and limits, so they are told exactly what happened.
    metrics::REFUSALS.add(outcome.refused.ones());
    if created.is_some() || lost_rebuild || outcome.changed {
        let creation = created.as_ref().map(Creation::line);
        let abort = lost_rebuild.then(|| rebuild::line(family, ["ABORT".into()]));
        let add = outcome.changed.then(|| restate(family, known, items, time, outcome));
        call.publish([creation, abort, add].into_iter().flatten());
    }
    Ok(())
}

/// The time of an add to a window. A replica also learns here how its clock differs.
#[cold]
fn window_time(entry: &mut Entry, at: Option<u64>, server: Server, limits: &mut Limits) -> u64 {
    let now = server.now();
    let Some(at) = at else { return now };
    let flags = limits.flags();
    if flags.is_replica && !flags.is_loading {
        entry.set_clock_lead(now.saturating_sub(at));
    }
    // A client's time in the future would expire the window's other items early.
    if flags.must_obey { at } else { at.min(now) }
}

/// The add that has the same effect at any time and under any limits.
fn restate<'a>(
    family: Family,
    known: Known,
    items: Items<'a>,
    time: Option<u64>,
    outcome: &'a Outcome,
) -> Line<'a> {
    if time.is_none() && outcome.refusal.is_none() {
        return Line::Verbatim;
    }
    let mut words = Vec::with_capacity(6);
    if let Some(time) = time {
        words.extend(["AT".into(), Word::from(time)]);
    }
    if outcome.refused.ones() > 0 {
        words.extend(["REFUSED".into(), Word::Bytes(outcome.refused.bytes())]);
    }
    let (command, args) = match items {
        Items::Packed(_, args) => (family.pick(c"BF.BULKADD", c"CF.BULKADD"), args),
        Items::Args(args) => {
            words.push("ITEMS".into());
            let cuckoo = if known == Known::Skip { c"CF.INSERTNX" } else { c"CF.INSERT" };
            (family.pick(c"BF.INSERT", cuckoo), args)
        }
    };
    words.push(Word::Args(args));
    Line::Restated(command, words)
}
