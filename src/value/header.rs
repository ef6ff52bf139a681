//! The header of an entry: everything but its filters' bodies.

use super::entry::Extra;
use super::{Entry, Guard, Rebuild, Terms, View};
use crate::filter::{Error, Filter, Format, Reader, Resources, Result, Writer, ensure};

/// Format: the bits of the second byte, which tell what follows the live filter.
const WAS_BUILT: u8 = 1;
const HAS_REBUILD: u8 = 2;
const HAS_TIME: u8 = 4;
/// Format: version 0.2 kept a guard's state in a byte of at most this value, then a time. Both
/// are now ignored, and written as for a copy that does not guard.
const LAST_GUARD_STATE: u8 = 10;
const GUARD_IS_COPY: u8 = 5;
/// Format: version 0.2 kept in one of these whether a rebuild could be committed. It is now
/// ignored, and the first is written.
const REBUILD_STATES: [u8; 4] = [0, 1, 2, 255];

/// The circumstances in which an entry is loaded. Most entries ask about none of them.
pub trait Arrival {
    /// This machine's clock in Unix milliseconds.
    fn clock(&self) -> u64;

    /// Whether the entry was written just now, by a server that this one follows or succeeds.
    fn is_live_transfer(&self) -> bool;
}

/// The arrival of an entry that no server holds.
pub struct Offline;

impl Arrival for Offline {
    fn clock(&self) -> u64 {
        0
    }

    fn is_live_transfer(&self) -> bool {
        false
    }
}

pub(super) fn encode(view: View) -> Vec<u8> {
    let mut out = Writer(Vec::with_capacity(160));
    let time = view.filter.as_window().zip(view.clock);
    let flag = |is_set, flag| if is_set { flag } else { 0 };
    let flags = flag(view.was_built, WAS_BUILT)
        | flag(view.rebuild.is_some(), HAS_REBUILD)
        | flag(time.is_some(), HAS_TIME);
    view.filter.encode_tagged(out.u8(Format::CURRENT as u8).u8(flags));
    if view.was_built {
        out.u8(GUARD_IS_COPY).u64(0);
    }
    if let Some(Rebuild { next, terms, items_before, .. }) = view.rebuild {
        out.u8(REBUILD_STATES[0]).u64(terms.token);
        next.encode_tagged(
            out.u64(terms.began_at).u32(terms.worker_timeout_seconds).u64(*items_before),
        );
    }
    if let Some((window, clock)) = time {
        out.u64(window.time_at(clock)).u64(window.clock_lead as u64);
    }
    out.0
}

/// A header's contents, whatever its format.
struct Decoded {
    live: Filter,
    was_built: bool,
    rebuild: Option<Rebuild>,
    /// A window's time when it was written, and the lead of the writer's clock over that.
    time: Option<(u64, i64)>,
}

/// The entry that `header` describes, with its body still empty, and the header's format.
pub(super) fn decode(
    header: &[u8],
    arrival: &dyn Arrival,
    resources: &mut dyn Resources,
) -> Result<(Entry, Format)> {
    let (&number, fields) = header.split_first().ok_or(Error::Corrupt("the header is empty"))?;
    let format = Format::numbered(number.into())
        .ok_or(Error::Corrupt("the filter was written by a newer version of ironbloom"))?;
    let mut input = Reader::new(fields, format, resources);
    let Decoded { mut live, was_built, rebuild, time } = match format {
        Format::One => decode_format_1(&mut input, arrival)?,
        Format::Two | Format::Three => decode_format_2(&mut input, arrival)?,
    };
    input.finish()?;

    let can_guard = |filter: &Filter| !filter.is_imported() && filter.as_window().is_none();
    ensure(!was_built || can_guard(&live), "this layout cannot guard")?;
    if let Some(Rebuild { next, .. }) = &rebuild {
        let follows = next.family() == live.family() && live.as_window().is_none();
        ensure(can_guard(next) && follows, "bad rebuild")?;
    }
    if let Some(window) = live.as_window_mut() {
        let (time, lead) = time.unwrap_or_default();
        window.clock_lead = lead;
        if arrival.is_live_transfer() {
            window.set_time(arrival.clock(), time);
        }
    }

    let mut entry = Entry::new(live);
    if was_built || rebuild.is_some() {
        let (guard, rebuild) = (was_built.then(Guard::new), rebuild.map(Box::new));
        entry.extra = Some(Extra { guard, rebuild, loading: None }.into());
    }
    Ok((entry, format))
}

fn decode_format_2(input: &mut Reader, arrival: &dyn Arrival) -> Result<Decoded> {
    let flags = input.u8()?;
    ensure(flags <= WAS_BUILT | HAS_REBUILD | HAS_TIME, "bad flags")?;
    let (live, was_built) = (Filter::decode(input)?, flags & WAS_BUILT != 0);
    let mut decoded = Decoded { live, was_built, rebuild: None, time: None };
    if was_built {
        let (state, _committed_at) = (input.u8()?, input.u64()?);
        ensure(state <= LAST_GUARD_STATE, "bad guard")?;
    }
    if flags & HAS_REBUILD != 0 {
        ensure(REBUILD_STATES.contains(&input.u8()?), "bad rebuild")?;
        let terms = Terms {
            token: input.u64()?,
            began_at: input.u64()?,
            worker_timeout_seconds: input.u32()?,
        };
        let (items_before, next) = (input.u64()?, Filter::decode(input)?);
        decoded.rebuild = Some(Rebuild::new(next, terms, items_before, arrival.clock()));
    }
    if flags & HAS_TIME != 0 {
        decoded.time = Some((input.u64()?, input.u64()? as i64));
    }
    Ok(decoded)
}

fn decode_format_1(input: &mut Reader, arrival: &dyn Arrival) -> Result<Decoded> {
    let (was_built, has_rebuild) = (input.flag()?, input.flag()?);
    let mut decoded =
        Decoded { live: Filter::decode(input)?, was_built, rebuild: None, time: None };
    if has_rebuild {
        let worker_timeout_seconds = Terms::DEFAULT_WORKER_TIMEOUT_SECONDS;
        let terms = Terms { token: input.u64()?, began_at: 0, worker_timeout_seconds };
        decoded.rebuild = Some(Rebuild::new(Filter::decode(input)?, terms, 0, arrival.clock()));
    }
    Ok(decoded)
}

/// The stamp that version 0.1 gave the chunks that follow `header`: a hash of it, without the last
/// count if it is that of a plain Bloom filter.
pub(super) fn format_1_stamp(header: &[u8]) -> u64 {
    let stamped = match header {
        // No guard, no rebuild, and the layout of a Bloom filter.
        [_format, 0, 0, 0, ..] => &header[..header.len() - size_of::<u64>()],
        _ => header,
    };
    xxhash_rust::xxh3::xxh3_64(stamped)
}
