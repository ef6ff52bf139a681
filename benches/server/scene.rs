//! The filters that are measured, and the items that go into them.

use core::fmt::NumBuffer;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use ironbloom::filter::{BloomSpec, CuckooSpec, Family, Spec};

use crate::imported::empty_chunks;
use crate::load::Load;
use crate::op::{bulk, plain};
use crate::options::Options;
use crate::side::{Side, Store};
use testkit::Talk;

/// Smaller filters come as many keys, so that there is enough work to time.
const LEAST_ITEMS: u64 = 4_000_000;

/// The lowest id of a range. All its ids then have eight digits.
const LOWEST_ID: u64 = 10_000_000;

/// With its default expansion, RedisBloom's cuckoo filter stops at about 30,000 items.
pub const GROWING_CUCKOO: &str = "1024 EXPANSION 2";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Reserved,
    Unreserved,
    Imported,
    Window,
    Rebuilding,
    /// A guard with a `RANGE` of serial ids, of which 15% have been deleted.
    Range,
}

#[derive(Clone, Copy)]
pub struct Scene {
    pub family: Family,
    pub layout: Layout,
    /// Items in each filter.
    pub size: u64,
    /// Items in all filters together.
    pub total_items: u64,
    error: f64,
    item_bytes: usize,
}

impl Scene {
    pub fn reserved(family: Family, size: u64, options: &Options) -> Self {
        let size = size.min(options.max_items);
        let total_items = (LEAST_ITEMS.min(options.max_items) / size).max(1) * size;
        Self { family, layout: Layout::Reserved, size, total_items, error: 0.01, item_bytes: 16 }
    }

    /// At most 10 million ids, under one key.
    pub fn range(size: u64, options: &Options) -> Self {
        let scene = Self::reserved(Family::Bloom, size, options);
        Self { layout: Layout::Range, total_items: scene.size, item_bytes: 8, ..scene }
    }

    /// The same filters, but fewer of them.
    pub fn with_at_most(self, items: u64) -> Self {
        Self { total_items: self.total_items.min(items), ..self }
    }

    pub fn list(options: &Options) -> Vec<Self> {
        use Layout::{Imported, Rebuilding, Reserved, Unreserved, Window};
        let mut scenes = Vec::new();
        for family in crate::FAMILIES {
            let scene = |size, layout| Self { layout, ..Self::reserved(family, size, options) };
            let base = scene(10_000_000, Reserved);
            scenes.extend([base, scene(10_000_000, Unreserved), scene(100_000, Reserved)]);
            if family == Family::Bloom {
                scenes.extend([scene(4_000_000, Unreserved), scene(10_000_000, Window)]);
            }
            if !options.full {
                continue;
            }
            scenes.extend([100, 100_000_000].map(|size| scene(size, Reserved)));
            scenes.extend([8, 200].map(|item_bytes| Self { item_bytes, ..base }));
            scenes.extend([Imported, Rebuilding].map(|layout| scene(10_000_000, layout)));
            scenes.extend([Unreserved, Imported].map(|layout| scene(100_000, layout)));
            if family == Family::Bloom {
                scenes.extend([scene(6_000_000, Unreserved), Self { error: 1e-6, ..base }]);
            }
        }
        // `--max-items` can make two scenes the same.
        let mut titles = HashSet::new();
        scenes.retain(|scene| titles.insert(scene.to_string()));
        scenes
    }

    pub fn size_name(&self) -> String {
        short(self.size)
    }

    pub fn key_of(&self, number: u64) -> String {
        format!("k{}", number % self.total_items / self.size)
    }

    fn range_span(&self) -> u64 {
        self.size * 100 / 85
    }

    /// Where an item lies in the range. Numbers from `size` on are the deleted ids. Items come in a
    /// scattered order, since neighbours would share a cache line.
    pub fn offset_of(&self, number: u64) -> u64 {
        // A prime larger than the span, so that no two numbers below that get the same offset.
        const SCATTER: u64 = 2_654_435_761;
        let deleted = self.range_span() - self.size;
        let index = if number < self.size { number } else { self.size + number % deleted };
        index * SCATTER % self.range_span()
    }

    /// The capacity for `side`, and then any `RANGE`.
    pub fn capacity_and_range(&self, side: &Side) -> String {
        if self.layout == Layout::Range && side.has_ranges {
            format!("100 RANGE {LOWEST_ID} {}", LOWEST_ID + self.range_span() - 1)
        } else {
            self.size.to_string()
        }
    }

    /// Decimal ids that pack into one string, newline and all, for the bulk commands.
    pub fn lines(&self, numbers: Range<u64>) -> Vec<u8> {
        let mut lines = vec![b'0'; (numbers.end - numbers.start) as usize * (self.item_bytes + 1)];
        for (number, line) in numbers.zip(lines.chunks_mut(self.item_bytes + 1)) {
            let mut buffer = NumBuffer::new();
            let is_id = self.layout == Layout::Range;
            let number = if is_id { LOWEST_ID + self.offset_of(number) } else { number };
            let digits = number.format_into(&mut buffer).as_bytes();
            line[self.item_bytes - digits.len()..self.item_bytes].copy_from_slice(digits);
            line[self.item_bytes] = b'\n';
        }
        lines
    }

    pub fn items<'a>(&self, lines: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + Clone + use<'a> {
        lines.chunks(self.item_bytes + 1).map(|line| &line[..line.len() - 1])
    }

    /// Creates the empty filters. RedisBloom has plain reserved ones where it lacks the layout.
    pub fn prepare(&self, side: &mut Side) {
        let Self { family, size, error, .. } = *self;
        let prefix = side.prefix(family);
        let keys = (0..self.total_items).step_by(size as usize).map(|number| self.key_of(number));
        let shape = family.pick(format!("{error} {size}"), size.to_string());
        let arguments = match (side.store, self.layout) {
            (Store::Sets | Store::Bitmap, _) => return,
            (Store::RedisBloom, Layout::Unreserved) if family == Family::Cuckoo => {
                GROWING_CUCKOO.into()
            }
            (_, Layout::Unreserved) => return,
            (Store::RedisBloom, _) | (_, Layout::Reserved) => shape,
            // The whole run falls in one quarter, so this measures a burst of four times the capacity.
            (_, Layout::Window) => shape + " WINDOW 86400",
            (_, Layout::Imported) => return keys.for_each(|key| _ = side.run(self.import(&key))),
            (_, Layout::Range) => return keys.for_each(|key| self.create_guarding(side, &key)),
            (_, Layout::Rebuilding) => {
                for key in keys {
                    self.create_guarding(side, &key);
                    side.control.ask::<String>(&format!("{prefix}REBUILD {key} BEGIN"));
                }
                return;
            }
        };
        side.run(Load::of_lines(keys.map(|key| format!("{prefix}RESERVE {key} {arguments}"))));
    }

    /// Creates a filter of one item that guards.
    pub fn create_guarding(&self, side: &mut Side, key: &str) {
        let rebuild = format!("{}REBUILD {key}", side.prefix(self.family));
        let size = self.capacity_and_range(side);
        let token: String = side.control.ask(&format!("{rebuild} BEGIN CAPACITY {size}"));
        // An empty rebuild needs `FORCE`, which a baseline of version 0.1.0 lacks.
        let actions = [format!("ADD {token} first"), format!("COMMIT {token}")];
        side.run(Load::of_lines(actions.map(|action| format!("{rebuild} {action}"))));
    }

    /// Adds every item.
    pub fn fill_in_bulk(&self, side: &mut Side) {
        for first in (0..self.total_items).step_by(100_000) {
            bulk("BULKADD").run(side, self, first..first + 100_000);
        }
    }

    /// A guard that is off would answer without looking.
    pub fn assert_guards(&self, side: &mut Side) {
        plain("GUARD", 100).run(side, self, self.total_items..self.total_items + 1000);
        assert!(side.ones < 100, "the guard is off");
    }

    fn import(&self, key: &str) -> Load {
        let spec = self.family.pick(
            Spec::ImportedBloom(BloomSpec {
                capacity: self.size,
                error: self.error,
                ..BloomSpec::DEFAULT
            }),
            Spec::ImportedCuckoo(CuckooSpec { capacity: self.size, ..CuckooSpec::REDISBLOOM }),
        );
        let mut load = Load::default();
        for (cursor, data) in empty_chunks(spec) {
            let (command, cursor) =
                (self.family.pick("BF.LOADCHUNK", "CF.LOADCHUNK"), cursor.to_string());
            load.push([command.as_bytes(), key.as_bytes(), cursor.as_bytes(), &data].into_iter());
        }
        load
    }
}

impl fmt::Display for Scene {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.size_name();
        write!(
            out,
            "{} {size} {}",
            self.family.pick("BF", "CF"),
            format!("{:?}", self.layout).to_lowercase()
        )?;
        if self.error != 0.01 {
            write!(out, " at {:e}", self.error)?;
        }
        if self.item_bytes != 16 && self.layout != Layout::Range {
            write!(out, " with {}-byte items", self.item_bytes)?;
        }
        Ok(())
    }
}

/// A count as `100`, `30k` or `2.5M`.
pub fn short(count: u64) -> String {
    match count {
        1_000_000.. => format!("{}M", (count / 100_000) as f64 / 10.0),
        1000.. => format!("{}k", count / 1000),
        _ => count.to_string(),
    }
}
