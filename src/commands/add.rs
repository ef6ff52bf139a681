//! Every command that adds items.

use super::call::{Call, timeless, usable};
use super::create::create;
use super::items::{Bits, Items, group_of};
use super::{Error, Result, window};
use crate::filter::group::{Mask, first};
use crate::filter::{self, Context, Family};
use crate::node::{Limits, metrics};
use crate::replay::{self, Add, Change, Creation, Known, Step};
use crate::syntax::{self, Bulk, Cleaning, Form, Options, Packed};
use crate::value::Entry;

/// `BF.ADD`, `CF.ADD` and `CF.ADDNX`.
#[inline(always)]
pub fn add<'a>(call: &mut Call<'a>, known: Known) -> Result<Change<'a>> {
    let (items, outcome) = (Items::One(&call.args[0]), &mut Outcome::default());
    let change = store(call, Order { options: &Options::NONE, items, known }, outcome)?;
    match outcome.refusal {
        Some(cause) => call.fail(Error::Add(cause)),
        None => call.reply.boolean(outcome.new.ones() > 0),
    }
    Ok(change)
}

/// `BF.MADD`.
pub fn madd<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let items = Items::Args(call.args);
    store_and_answer_each(call, Order { options: &Options::NONE, items, known: Known::AddCopy })
}

/// `BF.INSERT`, `CF.INSERT` and `CF.INSERTNX`.
pub fn insert<'a>(call: &mut Call<'a>, known: Known) -> Result<Change<'a>> {
    let form = Form::Insert(call.family);
    let (options, items) = replay::parse(form, call.key, call.args, || call.limits.must_obey())?;
    check_origin(&options, &mut call.limits)?;
    store_and_answer_each(call, Order { options: &options, items: Items::Args(items), known })
}

/// `BF.BULKADD` and `CF.BULKADD`.
pub fn bulk_add<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let (options, args) = syntax::parse(Form::BulkAdd(call.family), call.args)?;
    check_origin(&options, &mut call.limits)?;
    let packed = replay::bulk_data(Bulk::parse(args)?, call.limits.must_obey()).check()?;
    if packed.is_empty() {
        usable(call.read()?.value())?;
        call.reply.count(0);
        return Ok(Change::Nothing);
    }
    let (items, outcome) = (Items::ToAdd(packed), &mut Outcome::default());
    let change = store(call, Order { options: &options, items, known: Known::AddCopy }, outcome)?;
    let (of, refused) = (outcome.new.len(), outcome.refused.ones());
    match outcome.refusal {
        Some(cause) => call.fail(Error::BulkAdd { taken: of as u64 - refused, of, cause }),
        None => call.reply.count(outcome.new.ones()),
    }
    Ok(change)
}

/// Refuses what would make a client's add lose items without a word.
#[inline]
fn check_origin(options: &Options, limits: &mut Limits) -> Result {
    if options.refused.is_some() && !limits.must_obey() {
        return Err(Error::RefusedByClient);
    }
    window::check_unit(options, limits)
}

fn store_and_answer_each<'a>(call: &mut Call<'a>, order: Order<'a, '_>) -> Result<Change<'a>> {
    let outcome = &mut Outcome::default();
    let change = store(call, order, outcome)?;
    let (reply, known, Outcome { new, refused, refusal, .. }) = (call.reply, order.known, outcome);
    let answer = |new: bool| {
        if known == Known::Skip { reply.integer(new.into()) } else { reply.boolean(new) }
    };
    let Some(cause) = *refusal else {
        reply.array(new.len());
        new.iter().for_each(answer);
        return Ok(change);
    };

    // A Bloom filter's reply ends with its first refusal; a cuckoo filter's has every item.
    let len = call.family.pick(new.len() - refused.ones() as usize + 1, new.len());
    let is_merely_full = call.family == Family::Cuckoo && cause == filter::Error::Full;
    let has_booleans = reply.is_resp3();
    let text = Error::Add(cause).text(call.command.name.get(), call.family);
    reply.array(len);
    for (new, refused) in new.iter().zip(refused.iter()).take(len) {
        match (refused, is_merely_full) {
            (false, _) => answer(new),
            (true, true) if known == Known::AddCopy && has_booleans => reply.boolean(false),
            (true, true) => reply.integer(-1),
            (true, false) => reply.error(&text),
        }
    }
    Ok(change)
}

/// What an add asks for.
#[derive(Clone, Copy)]
struct Order<'a, 'o> {
    options: &'o Options<'a>,
    items: Items<'a>,
    known: Known,
}

/// What it did.
#[derive(Default)]
struct Outcome {
    new: Bits,
    refused: Bits,
    refusal: Option<filter::Error>,
    changed: bool,
    took_least_size: bool,
}

/// What it depended on or did besides, which a replica could not work out for itself.
#[derive(Clone, Copy)]
struct Circumstances {
    created: Option<Creation>,
    /// A window's.
    time: Option<u64>,
    clock_lead: i64,
    deadline: Option<u64>,
    lost_rebuild: bool,
}

/// Adds the items to the key, creating it if need be.
#[inline(always)]
fn store<'a>(
    call: &mut Call<'a>,
    order: Order<'a, '_>,
    outcome: &mut Outcome,
) -> Result<Change<'a>> {
    let (family, server, options) = (call.family, call.server, order.options);
    let mut key = call.write()?;
    let created = match key.usable()? {
        Some(_) => None,
        None if options.no_create => return Err(Error::NotFound),
        None => Some(create(&mut key, family, options, server)?),
    };
    let (entry, limits) = key.existing()?;
    let time = entry
        .window_mut()
        .map(|it| window::time_for_add(it, options, server.now(), limits))
        .transpose()?;
    let clock_lead = entry.filter().as_window().map_or(0, |window| window.clock_lead);
    let (was_guarding, was_rebuilding) = (entry.proof().is_ok(), entry.rebuild().is_some());
    add_items(
        entry,
        family,
        order,
        Context { now: time.unwrap_or(0), ..timeless() },
        limits,
        outcome,
    );
    let lost_rebuild = was_rebuilding && entry.rebuild().is_none();
    let deadline = time.and_then(|_| window::keep_alive(&mut key, options, server));
    key.resizes_only_by_asking = !was_rebuilding;
    drop(key);

    let is_cleaned = matches!(order.items, Items::ToAdd(Packed::Lines(_, Cleaning::Trim)));
    if created.is_none()
        && time.is_none()
        && outcome.refusal.is_none()
        && !lost_rebuild
        && !is_cleaned
    {
        return Ok(Change::verbatim_if(outcome.changed));
    }
    if outcome.refusal.is_some() || lost_rebuild {
        report_losses(call, outcome, was_guarding, lost_rebuild);
    }
    let circumstances = Circumstances { created, time, clock_lead, deadline, lost_rebuild };
    if created.is_none() && deadline.is_none() && !lost_rebuild && !outcome.changed {
        return Ok(Change::Nothing);
    }
    Ok(Change::restated(|| steps(call, order, outcome, circumstances, is_cleaned)))
}

#[inline(always)]
fn add_items(
    entry: &mut Entry,
    family: Family,
    Order { options, items, known }: Order,
    context: Context,
    limits: &mut Limits,
    outcome: &mut Outcome,
) {
    let if_absent = if known == Known::Skip { Mask::MAX } else { 0 };
    items.for_each_group(
        #[inline(always)]
        |group| {
            let refused = match options.refused {
                // A Bloom filter drops everything after its first refusal.
                _ if family == Family::Bloom && outcome.refusal.is_some() => Mask::MAX,
                Some(bits) => group_of(bits, outcome.new.len()),
                None => 0,
            };
            let if_absent = if_absent & first(group.len());
            let added = match refused {
                0 => entry.add(group, if_absent, context, limits),
                _ => entry.add_refusing(refused, group, if_absent, context, limits),
            };
            outcome.new.push(added.new, group.len());
            outcome.refused.push(added.refused, group.len());
            outcome.changed |= added.changed;
            outcome.took_least_size |= added.took_least_size;
            if added.refused != 0 && outcome.refusal.is_none() {
                outcome.refusal = added.refusal;
            }
            metrics::GROWTHS.add(added.growths);
        },
    );
    metrics::ADDS.add(outcome.new.len() as u64);
}

#[cold]
fn report_losses(call: &Call, outcome: &Outcome, was_guarding: bool, lost_rebuild: bool) {
    metrics::REFUSALS.add(outcome.refused.ones());
    if let Some(cause) = outcome.refusal.filter(|_| was_guarding) {
        call.log(&format!("the guard is off (refused-add): {}", super::cause_of(cause)));
    }
    if lost_rebuild {
        call.log("the rebuild was dropped, because it refused an item");
    }
}

/// The commands that have the same effect at any time, and under any settings and limits.
#[inline(never)]
fn steps<'a>(
    call: &Call<'a>,
    order: Order<'a, '_>,
    outcome: &Outcome,
    Circumstances { created, time, clock_lead, deadline, lost_rebuild }: Circumstances,
    is_cleaned: bool,
) -> impl Iterator<Item = Step<'a>> + use<'a> {
    let (args, packed) = match order.items {
        Items::One(item) => (std::slice::from_ref(item), None),
        Items::Args(args) => (args, None),
        Items::ToAdd(packed) | Items::ToLookUp(packed) => {
            (&call.args[call.args.len() - 1..], Some(packed))
        }
    };
    let refused =
        if outcome.refused.ones() > 0 { outcome.refused.bytes().into() } else { Vec::new() };
    let add = if time.is_none() && refused.is_empty() && !is_cleaned {
        Step::Verbatim
    } else {
        let (known, took_least_size) = (order.known, outcome.took_least_size);
        let lead = (clock_lead > 0).then_some(clock_lead as u64);
        Step::Added(Add { args, packed, known, at: time, lead, took_least_size, refused })
    };
    let (abort, add) = (lost_rebuild.then_some(Step::Aborted), outcome.changed.then_some(add));
    [created.map(Step::Created), abort, add, deadline.map(Step::MovedDeadline)]
        .into_iter()
        .flatten()
}
