//! The header of an entry: everything but its filters' bodies.

use super::entry::Extra;
use super::guard::Guard;
use super::{Entry, Epoch, GuardState, Lineage, Reason, Rebuild, Terms, View};
use crate::filter::{Error, Filter, Format, Reader, Resources, Result, Writer, ensure};

/// Format: the bits of the second byte, which tell what follows the live filter.
const HAS_GUARD: u8 = 1;
const HAS_REBUILD: u8 = 2;
const HAS_TIME: u8 = 4;
/// Format: in place of the reason why a guard is off.
const GUARD_IS_ON: u8 = 0;
/// Format: in place of a rebuild's lineage.
const REBUILD_HAS_ENDED: u8 = 255;

/// The circumstances in which an entry is loaded. Most entries ask about none of them.
pub trait Arrival {
    /// Calls `visit` with the present epoch.
    fn with_epoch(&self, visit: &mut dyn FnMut(&Epoch));

    /// This machine's clock in Unix milliseconds.
    fn clock(&self) -> u64;

    /// Whether the entry was written just now, by a server that this one follows or succeeds.
    fn is_fresh(&self) -> bool;

    /// Whether a replica is loading its whole data set. Format 1 does not say whom a value was
    /// meant for, so its guards are believed only then.
    fn is_replicas_data_set(&self) -> bool;
}

/// The arrival of an entry that no server holds.
pub struct Offline;

impl Arrival for Offline {
    fn with_epoch(&self, visit: &mut dyn FnMut(&Epoch)) {
        visit(&Epoch::default());
    }

    fn clock(&self) -> u64 {
        0
    }

    fn is_fresh(&self) -> bool {
        false
    }

    fn is_replicas_data_set(&self) -> bool {
        false
    }
}

pub(super) fn encode(view: View) -> Vec<u8> {
    let mut out = Writer(Vec::with_capacity(160));
    let guard = match view.guard {
        GuardState::NeverBuilt => None,
        GuardState::On { since } => Some((GUARD_IS_ON, since)),
        GuardState::Off(reason) => Some((reason as u8, 0)),
    };
    let time = view.filter.as_window().zip(view.clock);
    let flags = guard.map_or(0, |_| HAS_GUARD)
        | view.rebuild.map_or(0, |_| HAS_REBUILD)
        | time.map_or(0, |_| HAS_TIME);
    view.filter.encode_tagged(out.u8(Format::CURRENT as u8).u8(flags));
    if let Some((reason, since)) = guard {
        out.u8(reason).u64(since);
    }
    if let Some((Rebuild { next, terms, items_before, .. }, lineage)) = view.rebuild {
        out.u8(lineage.map_or(REBUILD_HAS_ENDED, |lineage| lineage as u8)).u64(terms.token);
        next.encode_tagged(out.u64(terms.began_at).u32(terms.lease_seconds).u64(*items_before));
    }
    if let Some((window, clock)) = time {
        out.u64(window.time_at(clock)).u64(window.clock_lead as u64);
    }
    out.0
}

/// A header's contents, whatever its format.
struct Decoded {
    live: Filter,
    guard: GuardState,
    rebuild: Option<StoredRebuild>,
    /// A window's time when it was written, and the lead of the writer's clock over that.
    time: Option<(u64, i64)>,
}

struct StoredRebuild {
    next: Filter,
    terms: Terms,
    items_before: u64,
    has_ended: bool,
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
    let Decoded { mut live, guard, rebuild, time } = match format {
        Format::One => decode_format_1(&mut input, arrival)?,
        Format::Two => decode_format_2(&mut input)?,
    };
    input.finish()?;

    let can_guard = |filter: &Filter| !filter.is_imported() && filter.as_window().is_none();
    ensure(guard == GuardState::NeverBuilt || can_guard(&live), "this layout cannot guard")?;
    if let Some(StoredRebuild { next, .. }) = &rebuild {
        let follows = next.family() == live.family() && live.as_window().is_none();
        ensure(can_guard(next) && follows, "bad rebuild")?;
    }
    if let Some(window) = live.as_window_mut() {
        let (time, lead) = time.unwrap_or_default();
        window.clock_lead = lead;
        if arrival.is_fresh() {
            window.set_time(arrival.clock(), time);
        }
    }

    let mut entry = Entry::new(live);
    if guard != GuardState::NeverBuilt || rebuild.is_some() {
        let mut rebuild = rebuild;
        arrival.with_epoch(&mut |epoch| {
            let rebuild = rebuild.take().map(|stored| stored.resume(epoch, arrival.clock()).into());
            entry.extra =
                Some(Extra { guard: Guard::new(guard, epoch), rebuild, loading: None }.into());
        });
    }
    Ok((entry, format))
}

impl StoredRebuild {
    fn resume(self, epoch: &Epoch, now: u64) -> Rebuild {
        let mut rebuild = Rebuild::new(self.next, self.terms, self.items_before, epoch);
        rebuild.heard_at = now;
        rebuild.claim.take_if(|_| self.has_ended);
        rebuild
    }
}

fn decode_format_2(input: &mut Reader) -> Result<Decoded> {
    let flags = input.u8()?;
    ensure(flags <= HAS_GUARD | HAS_REBUILD | HAS_TIME, "bad flags")?;
    let live = Filter::decode(input)?;
    let guard = if flags & HAS_GUARD == 0 { GuardState::NeverBuilt } else { decode_guard(input)? };
    let rebuild = (flags & HAS_REBUILD != 0).then(|| decode_rebuild(input)).transpose()?;
    let time =
        (flags & HAS_TIME != 0).then(|| Ok((input.u64()?, input.u64()? as i64))).transpose()?;
    Ok(Decoded { live, guard, rebuild, time })
}

fn decode_guard(input: &mut Reader) -> Result<GuardState> {
    let (number, since) = (input.u8()?, input.u64()?);
    if number == GUARD_IS_ON {
        return Ok(GuardState::On { since });
    }
    let reason = Reason::ALL.into_iter().find(|&reason| reason as u8 == number);
    reason.map(GuardState::Off).ok_or(Error::Corrupt("bad guard"))
}

fn decode_rebuild(input: &mut Reader) -> Result<StoredRebuild> {
    let number = input.u8()?;
    let has_ended = number == REBUILD_HAS_ENDED;
    let mut lineages = [Lineage::Current, Lineage::Format1, Lineage::Format1Moved].into_iter();
    let lineage = lineages.find(|&lineage| has_ended || lineage as u8 == number);
    let lineage = lineage.ok_or(Error::Corrupt("bad rebuild"))?;
    let terms =
        Terms { lineage, token: input.u64()?, began_at: input.u64()?, lease_seconds: input.u32()? };
    Ok(StoredRebuild { terms, has_ended, items_before: input.u64()?, next: Filter::decode(input)? })
}

/// Format 1 has no times. Its guards and rebuilds get the time 0, which stands for "unknown".
fn decode_format_1(input: &mut Reader, arrival: &dyn Arrival) -> Result<Decoded> {
    let (guards, is_rebuilding) = (input.flag()?, input.flag()?);
    let is_believed = (guards || is_rebuilding) && arrival.is_replicas_data_set();
    let live = Filter::decode(input)?;
    let guard = match (guards, is_believed) {
        (false, _) => GuardState::NeverBuilt,
        (true, true) => GuardState::On { since: 0 },
        (true, false) => GuardState::Off(Reason::Upgrade),
    };
    let lineage = if is_believed { Lineage::Format1 } else { Lineage::Format1Moved };
    let mut rebuild = || {
        let lease_seconds = Terms::DEFAULT_LEASE_SECONDS;
        let terms = Terms { token: input.u64()?, began_at: 0, lease_seconds, lineage };
        Ok(StoredRebuild { next: Filter::decode(input)?, terms, items_before: 0, has_ended: false })
    };
    Ok(Decoded { live, guard, rebuild: is_rebuilding.then(&mut rebuild).transpose()?, time: None })
}

/// The stamp that version 0.1 gave the chunks that follow `header`: a hash of it, without the last
/// count if it is that of a plain Bloom filter.
pub(super) fn format_1_stamp(header: &[u8]) -> u64 {
    let stamped = match header {
        [_format, 0, 0, 0, ..] => &header[..header.len() - size_of::<u64>()],
        _ => header,
    };
    xxhash_rust::xxh3::xxh3_64(stamped)
}
