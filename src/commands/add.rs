//! Every command that adds items.

use super::create::Creation;
use super::items::{Bits, Items};
use super::options::{self, Fault, Form, Keyword, Options};
use super::packed::Packed;
use super::{Error, Limits, Result, is_word, number, rebuild, usable};
use crate::filter::group::{Mask, first};
use crate::filter::{self, Entry, Family};
use crate::host::{Call, Line, Server, Word};
use crate::metrics;

/// How far ahead of the clock a client's `AT` may be. Further ahead, it would empty a window.
const MAX_TIME_AHEAD_MS: u64 = 60_000;
/// Keeps restated commands well under the protocol's limits.
const ITEMS_PER_LINE: usize = 4096;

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
    let (at, args) = match call.args {
        [word, time, rest @ ..] if call.family == Family::Bloom && is_word(word, "AT") => {
            let bad_time =
                Error::BadValue(Form::Insert(call.family), Keyword::At, Fault::Unparsable);
            (Some(number(time).ok_or(bad_time)?), rest)
        }
        args => (None, args),
    };
    let packed = Packed::parse(args)?;
    let outcome = &mut Outcome::default();
    if packed.is_empty() {
        usable(call.keys.read(call.key, call.family)?.entry())?;
    } else {
        store(
            call,
            &Options { at, ..Options::default() },
            Items::Packed(packed, args),
            Known::AddCopy,
            outcome,
        )?;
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
#[inline]
fn store(
    call: &mut Call,
    options: &Options,
    items: Items,
    known: Known,
    outcome: &mut Outcome,
) -> Result {
    let (family, server) = (call.family, call.server);
    let limits = &mut Limits::new(server);
    if options.at.is_some_and(|at| at > server.now() + MAX_TIME_AHEAD_MS)
        && !limits.flags().must_obey
    {
        return Err(Error::TimeAhead);
    }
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
    let time = entry.filter().clock_lead().map(|_| window_time(entry, options.at, server, limits));
    let (guarded, was_rebuilding) = (entry.guards(), entry.rebuild().is_some());

    let if_absent = if known == Known::Skip { Mask::MAX } else { 0 };
    let allowance = &mut |request| limits.grant(request);
    items.for_each_group(|group| {
        let added = if family == Family::Bloom && outcome.refusal.is_some() {
            // The live filter drops the rest, but a rebuild misses nothing.
            let fed = entry.feed_rebuild(group, 0, allowance);
            filter::group::Added { new: 0, refused: first(group.len()), ..fed }
        } else {
            entry.add(group, if_absent & first(group.len()), time.unwrap_or(0), allowance)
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

    let token = entry.rebuild().map(|rebuild| rebuild.token);
    let (lost_guard, lost_rebuild) =
        (guarded && !entry.guards(), was_rebuilding && token.is_none());
    drop(key);
    if created.is_none() && time.is_none() && outcome.refusal.is_none() && !lost_rebuild {
        if outcome.changed {
            call.publish([Line::Verbatim]);
        }
        return Ok(());
    }

    // Replicas have other settings, clocks and limits, so they are told exactly what happened.
    metrics::REFUSALS.add(outcome.refused.ones());
    let mut lines: Vec<_> = created.iter().map(Creation::line).collect();
    lines.extend(lost_rebuild.then(|| rebuild::line(family, ["ABORT".into()])));
    lines.extend(lost_guard.then(|| rebuild::line(family, ["DISTRUST".into()])));
    if outcome.changed {
        Restatement { family, known, time, token }.append(items, outcome, &mut lines);
    }
    if !lines.is_empty() {
        call.publish(lines);
    }
    Ok(())
}

/// The time of an add to a window. A replica also learns here how its clock differs.
#[cold]
fn window_time(entry: &mut Entry, at: Option<u64>, server: Server, limits: &mut Limits) -> u64 {
    let Some(at) = at else { return server.now() };
    if limits.flags().is_replica && !limits.flags().is_loading {
        entry.set_clock_lead(server.now().saturating_sub(at));
    }
    at
}

/// How to say an add again so that it has the same effect without refusing anything.
struct Restatement {
    family: Family,
    known: Known,
    time: Option<u64>,
    /// Of a rebuild, which also took the items that the live filter refused.
    token: Option<u64>,
}

impl Restatement {
    fn append<'a>(&self, items: Items<'a>, outcome: &Outcome, lines: &mut Vec<Line<'a>>) {
        match (outcome.refusal, self.time, items) {
            (None, None, _) => lines.push(Line::Verbatim),
            (None, Some(_), Items::Args(args)) => lines.push(self.insert([Word::Args(args)])),
            (None, Some(time), Items::Packed(_, args)) => {
                lines.push(Line::Restated(
                    c"BF.BULKADD",
                    vec!["AT".into(), time.into(), Word::Args(args)],
                ));
            }
            (Some(_), ..) => self.append_runs(items, &outcome.refused, lines),
        }
    }

    /// One line for each run of taken or refused items, in their order.
    fn append_runs<'a>(&self, items: Items<'a>, refused: &Bits, lines: &mut Vec<Line<'a>>) {
        let (mut refused, mut marked) = (refused.iter(), Vec::new());
        items.for_each_group(|group| {
            let needed = |(_, refused): &(&[u8], bool)| !refused || self.token.is_some();
            marked.extend(group.iter().copied().zip(refused.by_ref()).filter(needed));
        });
        for run in marked.chunk_by(|a, b| a.1 == b.1).flat_map(|run| run.chunks(ITEMS_PER_LINE)) {
            let words = run.iter().map(|&(item, _)| Word::Item(item));
            lines.push(match self.token.filter(|_| run[0].1) {
                Some(token) => rebuild::line(
                    self.family,
                    ["ADD".into(), token.into()].into_iter().chain(words),
                ),
                None => self.insert(words),
            });
        }
    }

    fn insert<'a>(&self, items: impl IntoIterator<Item = Word<'a>>) -> Line<'a> {
        let cuckoo = if self.known == Known::Skip { c"CF.INSERTNX" } else { c"CF.INSERT" };
        let time = self.time.into_iter().flat_map(|time| ["AT".into(), time.into()]);
        Line::Restated(
            self.family.pick(c"BF.INSERT", cuckoo),
            time.chain(["ITEMS".into()]).chain(items).collect(),
        )
    }
}
