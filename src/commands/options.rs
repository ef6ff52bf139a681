//! The options of `RESERVE`, `INSERT`, `BULKADD` and `REBUILD BEGIN`, for both families.

use std::ops::RangeInclusive;

use super::{Error, Result, is_word, number, redisbloom_options};
use crate::filter::group::Mask;
use crate::filter::{
    Expansion, Family, MAX_CAPACITY, MAX_EXPANSION, MAX_WINDOW_SECONDS, MIN_CUCKOO_ERROR,
    is_error_rate,
};

/// Which command's options these are. Forms differ in their keywords and error texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Form {
    Reserve(Family),
    Insert(Family),
    Begin(Family),
}

/// The name of an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Keyword {
    Items,
    Capacity,
    ErrorRate,
    Expansion,
    NonScaling,
    NoCreate,
    BucketSize,
    MaxIterations,
    Seed,
    Window,
    Ex,
    PxAt,
    At,
    Refused,
    Token,
}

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
    After(u64),
    /// At this Unix time in milliseconds.
    At(u64),
}

/// What a command asked for. Every value is within its range.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Options {
    pub capacity: Option<u64>,
    pub error: Option<f64>,
    pub expansion: Option<Expansion>,
    pub non_scaling: bool,
    pub no_create: bool,
    pub bucket_size: Option<u8>,
    pub max_iterations: Option<u16>,
    pub seed: Option<u64>,
    pub window: Option<u64>,
    pub expiry: Option<Expiry>,
    /// The time of an add to a window, in Unix milliseconds.
    pub at: Option<u64>,
    /// The items that a primary refused: eight to a byte, from the lowest bit up.
    pub refused: Box<[u8]>,
    pub token: Option<u64>,
}

impl Keyword {
    /// As it is written in commands.
    pub fn name(self) -> &'static str {
        match self {
            Self::Items => "ITEMS",
            Self::Capacity => "CAPACITY",
            Self::ErrorRate => "ERROR",
            Self::Expansion => "EXPANSION",
            Self::NonScaling => "NONSCALING",
            Self::NoCreate => "NOCREATE",
            Self::BucketSize => "BUCKETSIZE",
            Self::MaxIterations => "MAXITERATIONS",
            Self::Seed => "SEED",
            Self::Window => "WINDOW",
            Self::Ex => "EX",
            Self::PxAt => "PXAT",
            Self::At => "AT",
            Self::Refused => "REFUSED",
            Self::Token => "TOKEN",
        }
    }
}

impl Form {
    /// The family of the command.
    pub fn family(self) -> Family {
        let (Self::Reserve(family) | Self::Insert(family) | Self::Begin(family)) = self;
        family
    }

    fn keywords(self) -> &'static [Keyword] {
        use Keyword::*;
        match self {
            Self::Reserve(Family::Bloom) => &[Expansion, NonScaling, Seed, Window, Ex, PxAt],
            Self::Reserve(Family::Cuckoo) => {
                &[BucketSize, MaxIterations, Expansion, ErrorRate, Seed, Ex, PxAt]
            }
            Self::Insert(Family::Bloom) => &[
                Items, Capacity, ErrorRate, Expansion, NoCreate, NonScaling, Seed, Window, Ex,
                PxAt, At, Refused,
            ],
            Self::Insert(Family::Cuckoo) => {
                &[Items, Capacity, NoCreate, ErrorRate, Seed, Ex, PxAt, Refused]
            }
            Self::Begin(_) => &[Capacity, ErrorRate, Seed, Token],
        }
    }
}

/// Parses the arguments after `key`, and returns the options and any items.
///
/// `must_obey` tells whether the command is replayed, and so may be RedisBloom's. Ours say
/// `RESERVE` with a seed, and their `INSERT` finds the key in place and needs only the items.
#[inline]
pub fn parse<'a, A: AsRef<[u8]>>(
    form: Form,
    key: &A,
    args: &'a [A],
    must_obey: impl FnOnce() -> bool,
) -> Result<(Options, &'a [A])> {
    let parsed = parse_strictly(form, args);
    let is_unambiguous = match (form, &parsed) {
        (Form::Begin(_), _) => true,
        (Form::Reserve(_), Ok((options, _))) => {
            options.seed.is_some() && options.expansion.is_some()
        }
        (Form::Insert(_), Ok((_, items))) => items.len() + 1 == args.len(),
        (_, Err(_)) => false,
    };
    if is_unambiguous || !must_obey() {
        return parsed;
    }
    redisbloom_options::parse(form, key, args).map_or(parsed, Ok)
}

fn parse_strictly<A: AsRef<[u8]>>(form: Form, args: &[A]) -> Result<(Options, &[A])> {
    let (mut options, mut words) = (Options::default(), args.iter());
    options.take_positional(form, &mut words)?;
    // NRedisStack sends the expansion without its keyword.
    if form == Form::Reserve(Family::Bloom)
        && words.as_slice().first().and_then(number::<i64>).is_some()
    {
        options.take(form, Keyword::Expansion, &mut words)?;
    }
    while let Some(word) = words.next().map(A::as_ref) {
        match form.keywords().iter().find(|keyword| is_word(&word, keyword.name())) {
            Some(Keyword::Items) => break,
            Some(&keyword) => options.take(form, keyword, &mut words)?,
            None => return Err(Error::unknown_word(form, word)),
        }
    }
    if matches!(form, Form::Insert(_)) && words.len() == 0 {
        return Err(Error::Arity);
    }
    options.check(form)?;
    Ok((options, words.as_slice()))
}

/// Parses the options of `BULKADD`, and returns them and the arguments that follow.
pub fn parse_bulk<A: AsRef<[u8]>>(family: Family, args: &[A]) -> Result<(Options, &[A])> {
    let keywords = family.pick(&[Keyword::At, Keyword::Refused][..], &[Keyword::Refused]);
    let (mut options, mut words) = (Options::default(), args.iter());
    while let Some(word) = words.as_slice().first()
        && let Some(&keyword) = keywords.iter().find(|keyword| is_word(word, keyword.name()))
    {
        words.next();
        options.take(Form::Insert(family), keyword, &mut words)?;
    }
    Ok((options, words.as_slice()))
}

impl Options {
    /// The [`refused`](Self::refused) items of the group that starts with item `first`.
    #[inline]
    pub(super) fn refused_from(&self, first: usize) -> Mask {
        let bytes = self.refused.iter().skip(first / 8).take(size_of::<Mask>());
        bytes.rfold(0, |mask, &byte| mask << 8 | Mask::from(byte))
    }

    /// Reads the values that `RESERVE` takes without keywords.
    pub(super) fn take_positional(
        &mut self,
        form: Form,
        words: &mut impl Iterator<Item: AsRef<[u8]>>,
    ) -> Result {
        match form {
            Form::Reserve(Family::Bloom) => self.take(form, Keyword::ErrorRate, words)?,
            Form::Reserve(Family::Cuckoo) => {}
            _ => return Ok(()),
        }
        self.take(form, Keyword::Capacity, words)
    }

    /// Sets an option, from the next of `words` if it has a value.
    pub(super) fn take(
        &mut self,
        form: Form,
        keyword: Keyword,
        words: &mut impl Iterator<Item: AsRef<[u8]>>,
    ) -> Result {
        self.set(form.family(), keyword, words)
            .map_err(|fault| Error::BadValue(form, keyword, fault))
    }

    fn set(
        &mut self,
        family: Family,
        keyword: Keyword,
        words: &mut impl Iterator<Item: AsRef<[u8]>>,
    ) -> std::result::Result<(), Fault> {
        let mut value = || words.next().ok_or(Fault::Missing);
        let (seconds, unix_time) = (1..=MAX_WINDOW_SECONDS, 0..=i64::MAX as u64);
        match keyword {
            Keyword::Items => {}
            Keyword::NonScaling => self.non_scaling = true,
            Keyword::NoCreate => self.no_create = true,
            Keyword::Capacity => {
                self.capacity = Some(integer(&value()?, family.pick(1, 2)..=MAX_CAPACITY)?)
            }
            Keyword::ErrorRate => self.error = Some(rate(&value()?, family)?),
            Keyword::Expansion => self.expansion = Some(expansion(&value()?, family)?),
            Keyword::BucketSize => {
                self.bucket_size = Some(integer(&value()?, 1..=u8::MAX.into())? as u8)
            }
            Keyword::MaxIterations => {
                self.max_iterations = Some(integer(&value()?, 1..=u16::MAX.into())? as u16)
            }
            Keyword::Seed => self.seed = Some(integer(&value()?, 0..=u64::MAX)?),
            Keyword::Token => self.token = Some(integer(&value()?, 0..=u64::MAX)?),
            Keyword::Window => self.window = Some(integer(&value()?, seconds)?),
            Keyword::Ex => self.expiry = Some(Expiry::After(integer(&value()?, seconds)?)),
            Keyword::PxAt => self.expiry = Some(Expiry::At(integer(&value()?, unix_time)?)),
            Keyword::Refused => self.refused = value()?.as_ref().into(),
            Keyword::At => self.at = Some(integer(&value()?, unix_time)?),
        }
        Ok(())
    }

    /// The rules that involve more than one option.
    fn check(&self, form: Form) -> Result {
        let expands = self.expansion.map(|expansion| expansion.factor() != 0);
        if form == Form::Reserve(Family::Bloom) && self.non_scaling && expands == Some(true) {
            return Err(Error::NonScalingExpansion);
        }
        if self.window.is_some() && (self.non_scaling || expands == Some(false)) {
            return Err(Error::NonScalingWindow);
        }
        let two_buckets = 2 * u64::from(self.bucket_size.unwrap_or(2));
        if form.family() == Family::Cuckoo
            && self.capacity.is_some_and(|capacity| capacity < two_buckets)
        {
            return Err(Error::BadValue(form, Keyword::Capacity, Fault::OutOfRange));
        }
        Ok(())
    }
}

fn integer(arg: &impl AsRef<[u8]>, range: RangeInclusive<u64>) -> std::result::Result<u64, Fault> {
    match number(arg) {
        Some(value) if range.contains(&value) => Ok(value),
        None if number::<i64>(arg).is_none() => Err(Fault::Unparsable),
        _ => Err(Fault::OutOfRange),
    }
}

fn rate(arg: &impl AsRef<[u8]>, family: Family) -> std::result::Result<f64, Fault> {
    let rate = number(arg).filter(|rate: &f64| !rate.is_nan()).ok_or(Fault::Unparsable)?;
    (is_error_rate(rate) && rate >= family.pick(0.0, MIN_CUCKOO_ERROR))
        .then_some(rate)
        .ok_or(Fault::OutOfRange)
}

fn expansion(arg: &impl AsRef<[u8]>, family: Family) -> std::result::Result<Expansion, Fault> {
    if family == Family::Cuckoo && is_word(arg, "AUTO") {
        return Ok(Expansion::Auto);
    }
    Ok(Expansion::Factor(integer(arg, 0..=MAX_EXPANSION.into())? as u16))
}
