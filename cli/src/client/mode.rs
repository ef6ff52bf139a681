//! The names of the module's commands and types.

use super::Family;

/// Which names the module goes by.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Alone,
    /// Next to RedisBloom or valkey-bloom, which has the usual names.
    Beside,
}

impl Mode {
    /// Also its section of `INFO`, and the start of each field there.
    pub fn module_name(self) -> &'static str {
        match self {
            Self::Alone => "bf",
            Self::Beside => "ibf",
        }
    }

    pub(super) fn prefix(self, family: Family) -> &'static str {
        match (self, family) {
            (Self::Alone, Family::Bloom) => "BF",
            (Self::Alone, Family::Cuckoo) => "CF",
            (Self::Beside, Family::Bloom) => "IBF",
            (Self::Beside, Family::Cuckoo) => "ICF",
        }
    }

    /// What `TYPE` calls the module's keys.
    pub fn key_types(self) -> &'static [(&'static str, Family)] {
        const TYPES: [(&str, Family); 4] = [
            ("ironbloom", Family::Bloom),
            ("ironbl-CF", Family::Cuckoo),
            ("MBbloom--", Family::Bloom),
            ("MBbloomCF", Family::Cuckoo),
        ];
        match self {
            Self::Alone => &TYPES,
            Self::Beside => &TYPES[..2],
        }
    }
}
