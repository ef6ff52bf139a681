//! Every command that adds items.

use super::call::{Call, context_without_time, usable};
use super::create::create;
use super::items::{Bits, Items, group_of};
use super::{Error, Result, window};
use crate::filter::group::{Mask, OnRepeat, first};
use crate::filter::{self, Context, Family};
use crate::memory::Limits;
use crate::node::{Sender, metrics};
use crate::replay::{self, Add, Change, Creation, Step};
use crate::syntax::{self, Bulk, Cleaning, Form, Options, Packed};
use crate::value::Entry;

/// `BF.ADD`, `CF.ADD` and `CF.ADDNX`.
#[inline(always)]
pub fn add<'a>(call: &mut Call<'a>, on_repeat: OnRepeat) -> Result<Change<'a>> {
    let (items, outcome) = (Items::One(&call.args[0]), &mut Outcome::default());
    let change = store(call, Request { options: &Options::NONE, items, on_repeat }, outcome)?;
    match outcome.refusal {
        Some(cause) => call.fail(Error::Add(cause)),
        None => call.reply.boolean(outcome.new.ones() > 0),
    }
    Ok(change)
}

/// `BF.MADD`.
pub fn madd<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let items = Items::Args(call.args);
    store_and_answer_each(
        call,
        Request { options: &Options::NONE, items, on_repeat: OnRepeat::AddCopy },
    )
}

/// `BF.INSERT`, `CF.INSERT` and `CF.INSERTNX`.
pub fn insert<'a>(call: &mut Call<'a>, on_repeat: OnRepeat) -> Result<Change<'a>> {
    let form = Form::Insert(call.family);
    let (options, items) = replay::parse(form, call.key, call.args, || call.sender.is_replayed())?;
    check_options(&options, call.sender)?;
    store_and_answer_each(call, Request { options: &options, items: Items::Args(items), on_repeat })
}

/// `BF.BULKADD` and `CF.BULKADD`.
pub fn bulk_add<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let (options, args) = syntax::parse(Form::BulkAdd(call.family), call.args)?;
    check_options(&options, call.sender)?;
    let packed = replay::bulk_data(Bulk::parse(args)?, call.sender.is_replayed()).check()?;
    if packed.is_empty() {
        usable(call.read()?.value())?;
        call.reply.count(0);
        return Ok(Change::Nothing);
    }
    let (items, outcome) = (Items::ToAdd(packed), &mut Outcome::default());
    let change =
        store(call, Request { options: &options, items, on_repeat: OnRepeat::AddCopy }, outcome)?;
    let (of, refused) = (outcome.new.len(), outcome.refused.ones());
    match outcome.refusal {
        Some(cause) => call.fail(Error::BulkAdd { taken: of as u64 - refused, of, cause }),
        None => call.reply.count(outcome.new.ones()),
    }
    Ok(change)
}

/// Refuses what would make a client's add lose items without a word.
#[inline]
fn check_options(options: &Options, sender: &Sender) -> Result {
    if options.refused.is_some() && !sender.is_replayed() {
        return Err(Error::RefusedByClient);
    }
    window::check_unit(options, sender)
}

fn store_and_answer_each<'a>(call: &mut Call<'a>, request: Request<'a, '_>) -> Result<Change<'a>> {
    let outcome = &mut Outcome::default();
    let change = store(call, request, outcome)?;
    let (reply, on_repeat, Outcome { new, refused, refusal, .. }) =
        (call.reply, request.on_repeat, outcome);
    let answer = |new: bool| {
        if on_repeat == OnRepeat::Skip { reply.integer(new.into()) } else { reply.boolean(new) }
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
            (true, true) if on_repeat == OnRepeat::AddCopy && has_booleans => reply.boolean(false),
            (true, true) => reply.integer(-1),
            (true, false) => reply.error(&text),
        }
    }
    Ok(change)
}

/// What an add asks for.
#[derive(Clone, Copy)]
struct Request<'a, 'o> {
    options: &'o Options<'a>,
    items: Items<'a>,
    on_repeat: OnRepeat,
}

/// What an add did.
#[derive(Default)]
struct Outcome {
    new: Bits,
    refused: Bits,
    refusal: Option<filter::Error>,
    changed: bool,
    took_least_size: bool,
}

/// What an add depended on or did besides, which a replica could not work out for itself.
#[derive(Clone, Copy, Default)]
struct Circumstances {
    created: Option<Creation>,
    /// A window's time, and how far this machine's clock is ahead of that.
    time: Option<u64>,
    clock_lead: i64,
    /// A window's new deadline.
    deadline: Option<u64>,
    lost_rebuild: bool,
}

/// Adds the items to the key, creating it if need be.
#[inline(always)]
fn store<'a>(
    call: &mut Call<'a>,
    request: Request<'a, '_>,
    outcome: &mut Outcome,
) -> Result<Change<'a>> {
    let (family, sender, options) = (call.family, call.sender, request.options);
    let (mut circumstances, mut was_guarding) = (Circumstances::default(), false);
    call.edit_key(
        #[inline(always)]
        |key| {
            match key.usable()? {
                None if options.no_create => return Err(Error::NotFound),
                None => circumstances.created = Some(create(key, family, options, sender)?),
                Some((entry, _)) => window::check_is_window(entry, options, sender)?,
            }
            let (entry, limits) = key.existing()?;
            let mut context = context_without_time();
            if let Some(window) = entry.window_mut() {
                context.now = window::time_for_add(window, options, sender, limits)?;
                (circumstances.time, circumstances.clock_lead) =
                    (Some(context.now), window.clock_lead);
            }
            let was_rebuilding = entry.rebuild().is_some();
            was_guarding = entry.proof().is_ok();
            add_items(entry, family, request, context, limits, outcome);
            circumstances.lost_rebuild = was_rebuilding && entry.rebuild().is_none();
            if circumstances.time.is_some() {
                circumstances.deadline = window::keep_alive(key, options, sender);
            }
            key.may_have_shrunk = was_rebuilding;
            Ok(())
        },
    )?;

    let Circumstances { created, time, deadline, lost_rebuild, .. } = circumstances;
    if outcome.refusal.is_some() || lost_rebuild {
        report_losses(call, outcome, was_guarding, lost_rebuild);
    }
    // An add is passed on verbatim unless it depended on the clock, a limit or trimmed lines.
    let adds_verbatim = time.is_none()
        && outcome.refusal.is_none()
        && !matches!(request.items, Items::ToAdd(Packed::Lines(_, Cleaning::Trim)));
    let has_no_other_steps = created.is_none() && deadline.is_none() && !lost_rebuild;
    if has_no_other_steps && (adds_verbatim || !outcome.changed) {
        return Ok(Change::verbatim_if(outcome.changed));
    }
    Ok(Change::restated(|| steps(call, request, outcome, circumstances, adds_verbatim)))
}

#[inline(always)]
fn add_items(
    entry: &mut Entry,
    family: Family,
    Request { options, items, on_repeat }: Request,
    context: Context,
    limits: &mut Limits,
    outcome: &mut Outcome,
) {
    let if_absent = if on_repeat == OnRepeat::Skip { Mask::MAX } else { 0 };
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
    request: Request<'a, '_>,
    outcome: &Outcome,
    Circumstances { created, time, clock_lead, deadline, lost_rebuild }: Circumstances,
    adds_verbatim: bool,
) -> impl Iterator<Item = Step<'a>> + use<'a> {
    let (args, packed) = match request.items {
        Items::One(item) => (std::slice::from_ref(item), None),
        Items::Args(args) => (args, None),
        Items::ToAdd(packed) | Items::ToLookUp(packed) => {
            (&call.args[call.args.len() - 1..], Some(packed))
        }
    };
    let refused =
        if outcome.refused.ones() > 0 { outcome.refused.bytes().into() } else { Vec::new() };
    let add = if adds_verbatim {
        Step::Verbatim
    } else {
        let (on_repeat, took_least_size) = (request.on_repeat, outcome.took_least_size);
        let lead = (clock_lead > 0).then_some(clock_lead as u64);
        Step::Added(Add { args, packed, on_repeat, at: time, lead, took_least_size, refused })
    };
    let (abort, add) = (lost_rebuild.then_some(Step::Aborted), outcome.changed.then_some(add));
    [created.map(Step::Created), abort, add, deadline.map(Step::MovedDeadline)]
        .into_iter()
        .flatten()
}
