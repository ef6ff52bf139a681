//! Which server the suite runs on.

use std::sync::LazyLock;

use crate::backend::version_banner;

#[derive(Clone, Copy, Debug)]
pub struct Version {
    is_valkey: bool,
    number: (u32, u32),
}

/// The version of every server in this run.
pub fn version() -> Version {
    static VERSION: LazyLock<Version> = LazyLock::new(|| {
        let banner = version_banner();
        Version::parse(&banner).unwrap_or_else(|| panic!("no version in `{banner}`"))
    });
    *VERSION
}

impl Version {
    /// The Redis release that Valkey forked from.
    const VALKEY_FORK: (u32, u32) = (7, 2);

    fn parse(banner: &str) -> Option<Self> {
        let mut parts = banner.split_once(" v=")?.1.split('.').map(|part| part.parse().ok());
        let number = (parts.next()??, parts.next()??);
        Some(Self { is_valkey: banner.starts_with("Valkey"), number })
    }

    pub fn is_valkey(self) -> bool {
        self.is_valkey
    }

    /// Whether the server has the features of this Redis release. Valkey counts as Redis 7.2.
    pub fn at_least(self, major: u32, minor: u32) -> bool {
        (if self.is_valkey { Self::VALKEY_FORK } else { self.number }) >= (major, minor)
    }

    pub fn is_valkey_at_least(self, major: u32, minor: u32) -> bool {
        self.is_valkey && self.number >= (major, minor)
    }
}
