//! The options of `RESERVE`, `INSERT` and `REBUILD BEGIN`, for both families.

use std::ops::RangeInclusive;

use super::{Error, Result, is_word, number};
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
#[derive(Clone, Copy, Debug, Default)]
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
                PxAt, At,
            ],
            Self::Insert(Family::Cuckoo) => &[Items, Capacity, NoCreate, ErrorRate, Seed, Ex, PxAt],
            Self::Begin(_) => &[Capacity, ErrorRate, Seed, Token],
        }
    }

    /// What RedisBloom, which goes by the first letters, takes `word` of an `INSERT` for.
    fn redisbloom_keyword(self, word: &[u8]) -> Option<Keyword> {
        let Self::Insert(family) = self else { return None };
        let letter = |index: usize| word.get(index).map(u8::to_ascii_uppercase);
        Some(match (letter(0)?, family) {
            (b'I', _) => Keyword::Items,
            (b'C', _) => Keyword::Capacity,
            (b'E', Family::Bloom) if letter(1) == Some(b'R') => Keyword::ErrorRate,
            (b'E', Family::Bloom) => Keyword::Expansion,
            (b'N', Family::Bloom) if letter(2) != Some(b'C') => Keyword::NonScaling,
            (b'N', _) => Keyword::NoCreate,
            _ => return None,
        })
    }
}

/// Parses the arguments after the key, and returns the options and any items.
///
/// `must_obey` tells whether a primary has accepted the command already. If that was RedisBloom,
/// it may hold words that we refuse from clients, and refusing them would lose its items.
pub fn parse<A: AsRef<[u8]>>(
    form: Form,
    args: &[A],
    must_obey: impl Fn() -> bool,
) -> Result<(Options, &[A])> {
    let mut parser = Parser { form, options: Options::default(), args: args.iter() };
    if form == Form::Reserve(Family::Bloom) {
        parser.take(Keyword::ErrorRate)?;
    }
    if let Form::Reserve(_) = form {
        parser.take(Keyword::Capacity)?;
    }
    // NRedisStack sends the expansion without its keyword.
    let is_bare_expansion =
        parser.args.as_slice().first().is_some_and(|arg| number::<i64>(arg).is_some());
    if form == Form::Reserve(Family::Bloom) && is_bare_expansion && !must_obey() {
        parser.take(Keyword::Expansion)?;
    }
    while let Some(word) = parser.args.next() {
        let known = form.keywords().iter().copied().find(|keyword| is_word(word, keyword.name()));
        let keyword = match known {
            None if !must_obey() => return Err(Error::unknown_word(form, word.as_ref())),
            _ => known.or_else(|| form.redisbloom_keyword(word.as_ref())),
        };
        match keyword {
            Some(Keyword::Items) => break,
            Some(keyword) => parser.take(keyword)?,
            None => {}
        }
    }
    let items = parser.args.as_slice();
    if matches!(form, Form::Insert(_)) && items.is_empty() {
        return Err(Error::Arity);
    }
    parser.options.check(form, must_obey)?;
    Ok((parser.options, items))
}

struct Parser<'a, A> {
    form: Form,
    options: Options,
    args: std::slice::Iter<'a, A>,
}

impl<A: AsRef<[u8]>> Parser<'_, A> {
    fn take(&mut self, keyword: Keyword) -> Result {
        self.take_value(keyword).map_err(|fault| Error::BadValue(self.form, keyword, fault))
    }

    fn take_value(&mut self, keyword: Keyword) -> std::result::Result<(), Fault> {
        let (options, family) = (&mut self.options, self.form.family());
        let mut value = || self.args.next().ok_or(Fault::Missing);
        let (seconds, unix_time) = (1..=MAX_WINDOW_SECONDS, 0..=i64::MAX as u64);
        match keyword {
            Keyword::Items => {}
            Keyword::NonScaling => options.non_scaling = true,
            Keyword::NoCreate => options.no_create = true,
            Keyword::Capacity => {
                options.capacity = Some(integer(value()?, family.pick(1, 2)..=MAX_CAPACITY)?)
            }
            Keyword::ErrorRate => options.error = Some(rate(value()?, family)?),
            Keyword::Expansion => options.expansion = Some(expansion(value()?, family)?),
            Keyword::BucketSize => {
                options.bucket_size = Some(integer(value()?, 1..=u8::MAX.into())? as u8)
            }
            Keyword::MaxIterations => {
                options.max_iterations = Some(integer(value()?, 1..=u16::MAX.into())? as u16)
            }
            Keyword::Seed => options.seed = Some(integer(value()?, 0..=u64::MAX)?),
            Keyword::Token => options.token = Some(integer(value()?, 0..=u64::MAX)?),
            Keyword::Window => options.window = Some(integer(value()?, seconds)?),
            Keyword::Ex => options.expiry = Some(Expiry::After(integer(value()?, seconds)?)),
            Keyword::PxAt => options.expiry = Some(Expiry::At(integer(value()?, unix_time)?)),
            Keyword::At => options.at = Some(integer(value()?, unix_time)?),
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

impl Options {
    /// The rules that involve more than one option.
    fn check(&self, form: Form, must_obey: impl Fn() -> bool) -> Result {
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
            && !must_obey()
        {
            return Err(Error::BadValue(form, Keyword::Capacity, Fault::OutOfRange));
        }
        Ok(())
    }
}
