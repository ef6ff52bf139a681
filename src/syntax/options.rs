//! Reading options, strictly.

use std::ops::RangeInclusive;

use xxhash_rust::xxh3::xxh3_64;

use super::{Error, Form, Keyword, Result, is_word, number};
use crate::filter::{Bounds, Expansion, Family, Format, is_error_rate};
use crate::filter::{MAX_CAPACITY, MAX_EXPANSION, MAX_WINDOW_SECONDS, MIN_CUCKOO_ERROR};
use crate::value::{Feed, Label};

/// The length of valkey-bloom's seeds, which are raw bytes. No integer has as many digits.
const RAW_SEED_BYTES: usize = 32;

/// The least time that a client may send: 1973 in milliseconds, and the year 5138 in seconds.
pub const EARLIEST_TIME: u64 = 100_000_000_000;

/// The longest lease, in milliseconds: about 50 days.
pub const MAX_LAG: u64 = u32::MAX as u64;

/// What is wrong with an option's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Fault {
    Missing,
    Unparsable,
    OutOfRange,
}

/// When a new key expires.
#[derive(Clone, Copy, Debug)]
pub enum Expiry {
    /// In this many seconds.
    After(u32),
    /// At this Unix time in milliseconds.
    At(u64),
}

/// What a command asked for, by keyword. Every value is within its range.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Options<'a> {
    pub capacity: Option<u64>,
    pub error: Option<f64>,
    pub expansion: Option<Expansion>,
    pub non_scaling: bool,
    pub no_create: bool,
    pub bucket_size: Option<u8>,
    pub max_iterations: Option<u16>,
    pub seed: Option<u64>,
    /// The seed was given as valkey-bloom gives it.
    pub has_raw_seed: bool,
    pub window: Option<u32>,
    pub no_refresh: bool,
    pub range: Option<Bounds>,
    pub expiry: Option<Expiry>,
    /// The time of the command, in Unix milliseconds.
    pub at: Option<u64>,
    pub lease: Option<u32>,
    pub force: bool,
    pub lag: Option<u64>,
    pub followed: bool,
    pub source: Option<&'a str>,
    pub missed: u64,
    pub scale_target: Option<u64>,
    /// The format whose rules size a new filter.
    pub sizing: Option<Format>,
    /// The capacity is a default, and not the user's.
    pub unreserved: bool,
    pub idle: Option<u32>,
    /// The items that a primary refused: eight to a byte, from the lowest bit up.
    pub refused: Option<&'a [u8]>,
    pub least_size: bool,
    /// How far the writer's clock was ahead of a window's time.
    pub lead: Option<i64>,
    pub token: Option<u64>,
}

/// Reads the options in `args`, and returns them and the arguments that follow: the items of
/// `INSERT`, or the data of `BULKADD`.
pub fn parse<A: AsRef<[u8]>>(form: Form, args: &[A]) -> Result<(Options<'_>, &[A])> {
    let (mut options, mut words) = (Options::NONE, args.iter());
    options.take_positional(form, &mut words)?;
    // Some libraries send the expansion without its keyword, and even before NONSCALING.
    let is_bare_expansion = form == Form::Reserve(Family::Bloom)
        && words.as_slice().first().and_then(number::<i64>).is_some();
    if is_bare_expansion {
        options.take(form, Keyword::Expansion, &mut words)?;
    }
    let mut has_items = false;
    while !has_items && let Some(word) = words.as_slice().first().map(A::as_ref) {
        let keyword = match form.keyword(word) {
            Some(keyword) => keyword,
            None if matches!(form, Form::BulkAdd(_)) => break,
            None => {
                let shown = word[..word.len().min(64)].escape_ascii();
                return Err(Error::UnknownWord(form, shown.to_string()));
            }
        };
        words.next();
        has_items = keyword == Keyword::Items;
        options.take(form, keyword, &mut words)?;
    }
    // valkey-bloom's INSERT may just create the filter.
    if words.len() == 0 && (has_items || form == Form::Insert(Family::Cuckoo)) {
        return Err(Error::Arity);
    }
    if is_bare_expansion && options.non_scaling {
        options.expansion = None;
    }
    options.check(form)?;
    Ok((options, words.as_slice()))
}

impl<'a> Options<'a> {
    /// No option at all.
    pub const NONE: Self = Self {
        capacity: None,
        error: None,
        expansion: None,
        non_scaling: false,
        no_create: false,
        bucket_size: None,
        max_iterations: None,
        seed: None,
        has_raw_seed: false,
        window: None,
        no_refresh: false,
        range: None,
        expiry: None,
        at: None,
        lease: None,
        force: false,
        lag: None,
        followed: false,
        source: None,
        missed: 0,
        scale_target: None,
        sizing: None,
        unreserved: false,
        idle: None,
        refused: None,
        least_size: false,
        lead: None,
        token: None,
    };

    /// Reads the values that `RESERVE` takes without keywords.
    pub fn take_positional<A: AsRef<[u8]> + 'a>(
        &mut self,
        form: Form,
        words: &mut impl Iterator<Item = &'a A>,
    ) -> Result {
        let Form::Reserve(family) = form else { return Ok(()) };
        if family == Family::Bloom {
            self.take(form, Keyword::ErrorRate, words)?;
        }
        self.take(form, Keyword::Capacity, words)
    }

    /// Sets an option, from the next of `words` if it has a value.
    pub fn take<A: AsRef<[u8]> + 'a>(
        &mut self,
        form: Form,
        keyword: Keyword,
        words: &mut impl Iterator<Item = &'a A>,
    ) -> Result {
        self.set(form.family(), keyword, || words.next().map(A::as_ref).ok_or(Fault::Missing))
            .map_err(|fault| Error::BadValue(form, keyword, fault))
    }

    fn set(
        &mut self,
        family: Family,
        keyword: Keyword,
        mut value: impl FnMut() -> Parsed<&'a [u8]>,
    ) -> Parsed<()> {
        let seconds = |value| integer(value, 1..=MAX_WINDOW_SECONDS).map(|seconds| seconds as u32);
        let unix_time = |value| integer(value, 0..=i64::MAX as u64);
        match keyword {
            Keyword::Items => {}
            Keyword::Capacity => {
                self.capacity = Some(integer(value()?, family.pick(1, 2)..=MAX_CAPACITY)?)
            }
            Keyword::ErrorRate => self.error = Some(rate(value()?, family)?),
            Keyword::Expansion => self.expansion = Some(expansion(value()?, family)?),
            Keyword::NonScaling | Keyword::NoScaling => self.non_scaling = true,
            Keyword::NoCreate => self.no_create = true,
            Keyword::BucketSize => self.bucket_size = Some(integer(value()?, 1..=255)? as u8),
            Keyword::MaxIterations => {
                self.max_iterations = Some(integer(value()?, 1..=65535)? as u16)
            }
            Keyword::Seed => {
                let seed = value()?;
                self.has_raw_seed = seed.len() == RAW_SEED_BYTES;
                self.seed = Some(if self.has_raw_seed {
                    xxh3_64(seed)
                } else {
                    integer(seed, 0..=u64::MAX)?
                });
            }
            Keyword::Window => self.window = Some(seconds(value()?)?),
            Keyword::NoRefresh => self.no_refresh = true,
            Keyword::Range => {
                let mut bound = || number(&value()?).ok_or(Fault::Unparsable);
                self.range = Some(Bounds::new(bound()?, bound()?).ok_or(Fault::OutOfRange)?);
            }
            Keyword::Ex => self.expiry = Some(Expiry::After(seconds(value()?)?)),
            Keyword::PxAt => self.expiry = Some(Expiry::At(unix_time(value()?)?)),
            Keyword::At => self.at = Some(unix_time(value()?)?),
            Keyword::Lease => self.lease = Some(seconds(value()?)?),
            Keyword::Force => self.force = true,
            Keyword::Lag => self.lag = Some(integer(value()?, 1..=MAX_LAG)?),
            Keyword::Followed => self.followed = true,
            Keyword::Source => self.source = Some(label(value()?)?),
            Keyword::Missed => self.missed = integer(value()?, 0..=u64::MAX)?,
            // Our layers keep the error rate by a rule of their own.
            Keyword::Tightening => _ = rate(value()?, family)?,
            Keyword::ValidateScaleTo => self.scale_target = Some(integer(value()?, 1..=u64::MAX)?),
            // Format 3 sizes filters as format 2 does, and its stream says 2.
            Keyword::Sizing => self.sizing = Format::numbered(integer(value()?, 1..=2)?),
            Keyword::Unreserved => self.unreserved = true,
            Keyword::Idle => self.idle = Some(seconds(value()?)?),
            Keyword::Refused => self.refused = Some(value()?),
            Keyword::LeastSize => self.least_size = true,
            Keyword::Lead => self.lead = Some(unix_time(value()?)? as i64),
            Keyword::Token => self.token = Some(integer(value()?, 0..=u64::MAX)?),
        }
        Ok(())
    }

    /// Where a guard's items come from.
    pub fn feed(&self) -> Feed {
        Feed { is_followed: self.followed, source: self.source.and_then(|it| it.parse().ok()) }
    }

    /// For a window, how many seconds after the latest add its key expires.
    pub fn idle_seconds(&self) -> Option<u32> {
        match self.expiry {
            Some(Expiry::After(seconds)) => Some(seconds),
            Some(Expiry::At(_)) | None => self.idle,
        }
    }

    /// Refuses a `PXAT` that cannot be in milliseconds, which would expire the key at once.
    pub fn check_deadline_unit(&self, form: Form) -> Result {
        match self.expiry {
            Some(Expiry::At(..EARLIEST_TIME)) => {
                Err(Error::BadValue(form, Keyword::PxAt, Fault::OutOfRange))
            }
            _ => Ok(()),
        }
    }

    /// The rules that involve more than one option.
    fn check(&self, form: Form) -> Result {
        let expands = self.expansion.map(|expansion| expansion.factor() != 0);
        let is_fixed = self.non_scaling || expands == Some(false);
        let two_buckets = 2 * u64::from(self.bucket_size.unwrap_or(2));
        let has_too_few_buckets = self.capacity.is_some_and(|capacity| capacity < two_buckets);
        if form == Form::Reserve(Family::Bloom) && self.non_scaling && expands == Some(true) {
            Err(Error::NonScalingExpansion)
        } else if form.family() == Family::Cuckoo && has_too_few_buckets {
            Err(Error::BadValue(form, Keyword::Capacity, Fault::OutOfRange))
        } else if is_fixed && self.scale_target.is_some() {
            Err(Error::NonScalingScaleTarget)
        } else if self.range.is_some() && form.family() == Family::Cuckoo {
            Err(Error::RangeInCuckoo)
        } else if self.range.is_some() && self.window.is_some() {
            Err(Error::RangeInWindow)
        } else if is_fixed && self.window.is_some() {
            Err(Error::NonScalingWindow)
        } else if let Some(window) = self.window
            && self.idle_seconds().is_some_and(|idle| idle < window)
        {
            Err(Error::ExpiresBeforeWindow { window })
        } else if self.no_refresh && self.window.is_none() {
            Err(Error::NoRefreshWithoutWindow)
        } else if self.followed && self.lag.is_none() {
            Err(Error::FollowedWithoutLag)
        } else if self.followed && form.family() == Family::Cuckoo {
            Err(Error::FollowedCuckoo)
        } else {
            Ok(())
        }
    }
}

type Parsed<T> = std::result::Result<T, Fault>;

fn integer(arg: &[u8], range: RangeInclusive<u64>) -> Parsed<u64> {
    match number(&arg) {
        Some(value) if range.contains(&value) => Ok(value),
        None if number::<i64>(&arg).is_none() => Err(Fault::Unparsable),
        _ => Err(Fault::OutOfRange),
    }
}

fn rate(arg: &[u8], family: Family) -> Parsed<f64> {
    let rate = number(&arg).filter(|rate: &f64| !rate.is_nan()).ok_or(Fault::Unparsable)?;
    (is_error_rate(rate) && rate >= family.pick(0.0, MIN_CUCKOO_ERROR))
        .then_some(rate)
        .ok_or(Fault::OutOfRange)
}

fn label(arg: &[u8]) -> Parsed<&str> {
    let is_label = (1..=Label::new().capacity()).contains(&arg.len())
        && arg.iter().all(|byte| matches!(byte, b' '..=b'~'));
    str::from_utf8(arg).ok().filter(|_| is_label).ok_or(Fault::OutOfRange)
}

fn expansion(arg: &[u8], family: Family) -> Parsed<Expansion> {
    if family == Family::Cuckoo && is_word(&arg, "AUTO") {
        return Ok(Expansion::Auto);
    }
    Ok(Expansion::Factor(integer(arg, 0..=MAX_EXPANSION.into())? as u16))
}
