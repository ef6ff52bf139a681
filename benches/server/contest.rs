//! The servers that get the same work in turn.

use crate::costs::Costs;
use crate::side::{Side, Store};
use testkit::peer_path;

pub struct Contest {
    pub ours: Side,
    pub peer: Side,
    baseline: Option<Side>,
}

impl Contest {
    pub fn start() -> Self {
        Self {
            ours: Side::start(Store::Ironbloom),
            peer: Side::start(peer_path().map_or(Store::Sets, |_| Store::RedisBloom)),
            baseline: std::env::var_os("IRONBLOOM_BASELINE_SO")
                .map(|library| Side::of_build(library.into())),
        }
    }

    /// Beside mode, with normal mode as its peer.
    pub fn of_modes() -> Self {
        Self {
            ours: Side::start(Store::Beside),
            peer: Side::start(Store::Ironbloom),
            baseline: None,
        }
    }

    /// The server's own bitmaps as the peer.
    pub fn with_bitmap() -> Self {
        Self {
            ours: Side::start(Store::Ironbloom),
            peer: Side::start(Store::Bitmap),
            baseline: None,
        }
    }

    /// Our own filters without a range as the peer.
    pub fn with_plain_filter() -> Self {
        let mut peer = Side::start(Store::Ironbloom);
        peer.has_ranges = false;
        Self { ours: Side::start(Store::Ironbloom), peer, baseline: None }
    }

    pub fn columns(&self) -> [&'static str; 2] {
        [self.ours.store, self.peer.store].map(|store| match store {
            Store::Ironbloom => "ironbloom",
            Store::Beside => "Beside mode",
            Store::RedisBloom => "RedisBloom",
            Store::Sets => "Redis sets",
            Store::Bitmap => "Redis bitmap",
        })
    }

    pub fn sides(&mut self) -> impl Iterator<Item = &mut Side> {
        [&mut self.ours, &mut self.peer].into_iter().chain(&mut self.baseline)
    }

    /// The cost of `work` on each side.
    pub fn each(&mut self, work: impl Fn(&mut Side) -> f64) -> Costs {
        Costs {
            ours: work(&mut self.ours),
            peer: work(&mut self.peer),
            baseline: self.baseline.as_mut().map(work),
            floor: None,
        }
    }
}
