//! The module's settings: names, ranges, defaults and load arguments.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::filter::{BloomSpec, CuckooSpec, MAX_CAPACITY, MAX_EXPANSION, cpu, is_error_rate};

pub struct Setting {
    pub name: &'static CStr,
    /// RedisBloom's name for it as a load argument.
    alias: Option<&'static str>,
    kind: Kind,
    value: AtomicU64,
    /// Unset cuckoo settings mean different values for native and imported filters.
    is_set: AtomicBool,
}

#[derive(Clone, Copy)]
enum Kind {
    Count(u64, u64),
    /// A count, or `auto` to leave it to the filter.
    CountOrAuto(u64, u64),
    Rate,
    Bytes,
    /// `yes` or `no`, and what to tell.
    Switch(fn(bool)),
}

const MAX_FACTOR: u64 = MAX_EXPANSION as u64;

pub static BF_ERROR_RATE: Setting = Setting::new(
    c"bf-error-rate",
    Some("ERROR_RATE"),
    Kind::Rate,
    BloomSpec::DEFAULT.error.to_bits(),
);
pub static BF_INITIAL_SIZE: Setting = Setting::new(
    c"bf-initial-size",
    Some("INITIAL_SIZE"),
    Kind::Count(1, MAX_CAPACITY),
    BloomSpec::DEFAULT.capacity,
);
pub static BF_EXPANSION: Setting = Setting::new(
    c"bf-expansion-factor",
    None,
    Kind::Count(0, MAX_FACTOR),
    BloomSpec::DEFAULT.expansion as u64,
);
pub static CF_INITIAL_SIZE: Setting = Setting::new(
    c"cf-initial-size",
    None,
    Kind::Count(2, MAX_CAPACITY),
    CuckooSpec::DEFAULT.capacity,
);
pub static CF_BUCKET_SIZE: Setting = Setting::new(
    c"cf-bucket-size",
    None,
    Kind::Count(1, 255),
    CuckooSpec::DEFAULT.bucket_size as u64,
);
pub static CF_MAX_ITERATIONS: Setting = Setting::new(
    c"cf-max-iterations",
    None,
    Kind::Count(1, 65535),
    CuckooSpec::DEFAULT.max_iterations as u64,
);
pub static CF_EXPANSION: Setting =
    Setting::new(c"cf-expansion-factor", None, Kind::CountOrAuto(0, MAX_FACTOR), 0);
pub static CF_MAX_EXPANSIONS: Setting =
    Setting::new(c"cf-max-expansions", Some("CF_MAX_EXPANSIONS"), Kind::Count(1, 65536), 65536);
pub static MAX_SIZE: Setting = Setting::new(c"bf-max-size", None, Kind::Bytes, 16 << 30);
static PORTABLE: Setting = Setting::new(c"bf-portable", None, Kind::Switch(cpu::set_portable), 0);

pub static SETTINGS: [&Setting; 10] = [
    &BF_ERROR_RATE,
    &BF_INITIAL_SIZE,
    &BF_EXPANSION,
    &CF_INITIAL_SIZE,
    &CF_BUCKET_SIZE,
    &CF_MAX_ITERATIONS,
    &CF_EXPANSION,
    &CF_MAX_EXPANSIONS,
    &MAX_SIZE,
    &PORTABLE,
];

impl Setting {
    const fn new(
        name: &'static CStr,
        alias: Option<&'static str>,
        kind: Kind,
        default: u64,
    ) -> Self {
        Self { name, alias, kind, value: AtomicU64::new(default), is_set: AtomicBool::new(false) }
    }

    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }

    pub fn rate(&self) -> f64 {
        f64::from_bits(self.get())
    }

    /// The value, if the operator chose it.
    pub fn chosen(&self) -> Option<u64> {
        self.is_set.load(Relaxed).then(|| self.get())
    }

    pub fn text(&self) -> String {
        match self.kind {
            Kind::CountOrAuto(..) if self.chosen().is_none() => "auto".into(),
            Kind::Count(..) | Kind::CountOrAuto(..) | Kind::Bytes => self.get().to_string(),
            Kind::Rate => ryu::Buffer::new().format(self.rate()).into(),
            Kind::Switch(_) => if self.get() == 1 { "yes" } else { "no" }.into(),
        }
    }

    /// Takes a new value, or says what a valid one is.
    pub fn set(&self, text: &[u8]) -> Result<(), String> {
        let text = String::from_utf8_lossy(text).to_ascii_lowercase();
        let (value, expected) = match self.kind {
            Kind::CountOrAuto(..) if text == "auto" => {
                self.is_set.store(false, Relaxed);
                return Ok(());
            }
            Kind::Count(min, max) | Kind::CountOrAuto(min, max) => (
                text.parse().ok().filter(|count| (min..=max).contains(count)),
                format!("an integer from {min} to {max}"),
            ),
            Kind::Rate => (
                text.parse().ok().filter(|rate| is_error_rate(*rate)).map(f64::to_bits),
                "a number between 0 and 1, exclusive".into(),
            ),
            Kind::Bytes => (
                parse_bytes(&text).filter(|&bytes| bytes > 0),
                "a size such as 512mb or 16gb".into(),
            ),
            Kind::Switch(_) => (
                ["no", "yes"].iter().position(|word| *word == text).map(|on| on as u64),
                "yes or no".into(),
            ),
        };
        let value =
            value.ok_or_else(|| format!("{} must be {expected}", self.name.to_string_lossy()))?;
        self.value.store(value, Relaxed);
        self.is_set.store(true, Relaxed);
        if let Kind::Switch(apply) = self.kind {
            apply(value == 1);
        }
        Ok(())
    }

    fn is_named(&self, name: &[u8]) -> bool {
        let mut names = self.alias.map(str::as_bytes).into_iter().chain([self.name.to_bytes()]);
        names.any(|known| known.eq_ignore_ascii_case(name))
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

/// Applies the name and value pairs that follow the module's path.
pub fn apply_load_arguments(args: &[impl AsRef<[u8]>]) -> Result<(), String> {
    args.chunks(2).try_for_each(|pair| {
        let name = pair[0].as_ref();
        let setting = SETTINGS.iter().find(|setting| setting.is_named(name));
        let setting =
            setting.ok_or_else(|| format!("unknown load argument '{}'", name.escape_ascii()))?;
        setting.set(
            pair.get(1).ok_or_else(|| format!("'{}' needs a value", name.escape_ascii()))?.as_ref(),
        )
    })
}
