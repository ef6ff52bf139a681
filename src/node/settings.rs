//! The module's settings: names, ranges, defaults and load arguments.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::names;
use crate::filter::{BloomSpec, Kernel, MAX_CAPACITY, MAX_EXPANSION, is_error_rate};
use crate::host::Config;

pub struct Setting {
    name: &'static str,
    /// RedisBloom's name for it as a load argument.
    alias: Option<&'static str>,
    kind: Kind,
    value: AtomicU64,
}

#[derive(Clone, Copy)]
enum Kind {
    Count(u64, u64),
    /// A count, or `auto`, which means different values for native and imported filters.
    CountOrAuto(u64, u64),
    Rate,
    Bytes,
    Switch,
}

const AUTO: u64 = u64::MAX;
const MAX_FACTOR: u64 = MAX_EXPANSION as u64;
const BLOOM: BloomSpec = BloomSpec::DEFAULT;

pub static BF_ERROR_RATE: Setting =
    Setting::new("bf-error-rate", Kind::Rate, BLOOM.error.to_bits()).or("ERROR_RATE");
pub static BF_INITIAL_SIZE: Setting =
    Setting::new("bf-initial-size", Kind::Count(1, MAX_CAPACITY), BLOOM.capacity)
        .or("INITIAL_SIZE");
pub static BF_EXPANSION: Setting =
    Setting::new("bf-expansion-factor", Kind::Count(0, MAX_FACTOR), BLOOM.expansion as u64);
pub static CF_INITIAL_SIZE: Setting = Setting::auto("cf-initial-size", 2, MAX_CAPACITY);
pub static CF_BUCKET_SIZE: Setting = Setting::auto("cf-bucket-size", 1, 255);
pub static CF_MAX_ITERATIONS: Setting = Setting::auto("cf-max-iterations", 1, 65535);
pub static CF_EXPANSION: Setting = Setting::auto("cf-expansion-factor", 0, MAX_FACTOR);
pub static CF_MAX_EXPANSIONS: Setting =
    Setting::auto("cf-max-expansions", 1, 65536).or("CF_MAX_EXPANSIONS");
pub static MAX_SIZE: Setting = Setting::new("bf-max-size", Kind::Bytes, 16 << 30);
/// In seconds. After a planned Sentinel failover, the old primary stays one for 11 to 13.
pub static FAILOVER_GRACE: Setting = Setting::new("bf-failover-grace", Kind::Count(0, 86_400), 30);
static PORTABLE: Setting = Setting::new("bf-portable", Kind::Switch, 0);
/// Only a load argument, since names cannot change afterwards.
static BESIDE: Setting = Setting::new("bf-beside", Kind::Switch, 0);

/// Those in `CONFIG`.
pub static SETTINGS: &[&Setting] = &[
    &BF_ERROR_RATE,
    &BF_INITIAL_SIZE,
    &BF_EXPANSION,
    &CF_INITIAL_SIZE,
    &CF_BUCKET_SIZE,
    &CF_MAX_ITERATIONS,
    &CF_EXPANSION,
    &CF_MAX_EXPANSIONS,
    &MAX_SIZE,
    &FAILOVER_GRACE,
    &PORTABLE,
];

/// The instruction set to use.
#[inline(always)]
pub fn kernel() -> Kernel {
    if PORTABLE.get() == 1 { Kernel::portable() } else { Kernel::best() }
}

impl Setting {
    const fn new(name: &'static str, kind: Kind, default: u64) -> Self {
        Self { name, alias: None, kind, value: AtomicU64::new(default) }
    }

    const fn auto(name: &'static str, min: u64, max: u64) -> Self {
        Self::new(name, Kind::CountOrAuto(min, max), AUTO)
    }

    const fn or(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }

    pub fn rate(&self) -> f64 {
        f64::from_bits(self.get())
    }

    /// The value, unless it is `auto`.
    pub fn chosen(&self) -> Option<u64> {
        Some(self.get()).filter(|&value| value != AUTO)
    }

    fn is_named(&self, name: &[u8]) -> bool {
        let unprefixed = name.strip_prefix(names::prefix().as_bytes()).unwrap_or(name);
        let is = |name: &[u8], known: &str| name.eq_ignore_ascii_case(known.as_bytes());
        is(unprefixed, self.name) || self.alias.is_some_and(|alias| is(name, alias))
    }
}

impl Config for Setting {
    fn name(&self) -> String {
        format!("{}{}", names::prefix(), self.name)
    }

    fn text(&self) -> String {
        match self.kind {
            Kind::CountOrAuto(..) if self.chosen().is_none() => "auto".into(),
            Kind::Count(..) | Kind::CountOrAuto(..) | Kind::Bytes => self.get().to_string(),
            Kind::Rate => ryu::Buffer::new().format(self.rate()).into(),
            Kind::Switch => if self.get() == 1 { "yes" } else { "no" }.into(),
        }
    }

    fn set(&self, text: &[u8]) -> Result<(), String> {
        let text = String::from_utf8_lossy(text).to_ascii_lowercase();
        let count = |min, max| text.parse().ok().filter(|count| (min..=max).contains(count));
        let (value, expected) = match self.kind {
            Kind::Count(min, max) => (count(min, max), format!("an integer from {min} to {max}")),
            Kind::CountOrAuto(min, max) => (
                count(min, max).or((text == "auto").then_some(AUTO)),
                format!("an integer from {min} to {max}, or auto"),
            ),
            Kind::Rate => (
                text.parse().ok().filter(|rate| is_error_rate(*rate)).map(f64::to_bits),
                "a number between 0 and 1, exclusive".into(),
            ),
            Kind::Bytes => (
                parse_bytes(&text).filter(|&bytes| bytes > 0),
                "a size such as 512mb or 16gb".into(),
            ),
            Kind::Switch => (
                ["no", "yes"].iter().position(|word| *word == text).map(|on| on as u64),
                "yes or no".into(),
            ),
        };
        self.value
            .store(value.ok_or_else(|| format!("{} must be {expected}", self.name()))?, Relaxed);
        Ok(())
    }
}

/// A size in the units of `redis.conf`.
fn parse_bytes(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit: u64 = match &text[digits.len()..] {
        "" | "b" => 1,
        "k" => 1000,
        "kb" => 1 << 10,
        "m" => 1_000_000,
        "mb" => 1 << 20,
        "g" => 1_000_000_000,
        "gb" => 1 << 30,
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)
}

/// Whether the load arguments say `bf-beside yes`. It allocates nothing.
pub fn asks_for_beside(args: &[impl AsRef<[u8]>]) -> bool {
    let last = args.as_chunks().0.iter().rfind(|[name, _]| BESIDE.is_named(name.as_ref()));
    last.is_some_and(|[_, value]| value.as_ref().eq_ignore_ascii_case(b"yes"))
}

/// Applies the name and value pairs that follow the module's path.
pub fn apply_load_arguments(args: &[impl AsRef<[u8]>]) -> Result<(), String> {
    args.chunks(2).try_for_each(|pair| {
        let name = pair[0].as_ref();
        let setting =
            SETTINGS.iter().copied().chain([&BESIDE]).find(|setting| setting.is_named(name));
        let setting =
            setting.ok_or_else(|| format!("unknown load argument '{}'", name.escape_ascii()))?;
        setting.set(
            pair.get(1).ok_or_else(|| format!("'{}' needs a value", name.escape_ascii()))?.as_ref(),
        )
    })
}
