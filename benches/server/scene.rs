//! The filters that are measured, and the items that go into them.

use std::fmt;
use std::ops::Range;

use ironbloom::filter::{BloomSpec, CuckooSpec, Family, Spec};

use crate::harness::Talk;
use crate::imported::empty_chunks;
use crate::load::{Contest, Load};

/// Smaller filters come as many keys, so that there is enough work to time.
const LEAST_ITEMS: u64 = 4_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Reserved,
    Unreserved,
    Imported,
    Window,
    Rebuilding,
}

#[derive(Clone, Copy)]
pub struct Scene {
    pub family: Family,
    pub layout: Layout,
    /// Items in each filter.
    pub size: u64,
    error: f64,
    item_bytes: usize,
}

impl Scene {
    pub fn list(full: bool) -> Vec<Self> {
        let mut scenes = Vec::new();
        for family in [Family::Bloom, Family::Cuckoo] {
            let base = Self {
                family,
                layout: Layout::Reserved,
                size: 10_000_000,
                error: 0.01,
                item_bytes: 16,
            };
            scenes.extend([base, Self { layout: Layout::Unreserved, ..base }]);
            if !full {
                continue;
            }
            scenes.extend([100, 100_000, 100_000_000].map(|size| Self { size, ..base }));
            scenes.extend([8, 200].map(|item_bytes| Self { item_bytes, ..base }));
            scenes.extend(
                [Layout::Imported, Layout::Rebuilding].map(|layout| Self { layout, ..base }),
            );
            scenes.extend([Layout::Unreserved, Layout::Imported].map(|layout| Self {
                layout,
                size: 100_000,
                ..base
            }));
            if family == Family::Bloom {
                scenes.extend([
                    Self { layout: Layout::Window, ..base },
                    Self { error: 1e-6, ..base },
                ]);
            }
        }
        scenes
    }

    pub fn total_items(&self) -> u64 {
        self.size.max(LEAST_ITEMS)
    }

    pub fn key_of(&self, number: u64) -> String {
        format!("k{}", number % self.total_items() / self.size)
    }

    /// Decimal ids that pack into one string, newline and all, for the bulk commands.
    pub fn lines(&self, numbers: Range<u64>) -> Vec<u8> {
        let mut lines = vec![b'0'; (numbers.end - numbers.start) as usize * (self.item_bytes + 1)];
        for (number, line) in numbers.zip(lines.chunks_mut(self.item_bytes + 1)) {
            let mut buffer = itoa::Buffer::new();
            let digits = buffer.format(number).as_bytes();
            line[self.item_bytes - digits.len()..self.item_bytes].copy_from_slice(digits);
            line[self.item_bytes] = b'\n';
        }
        lines
    }

    pub fn items<'a>(&self, lines: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + Clone + use<'a> {
        lines.chunks(self.item_bytes + 1).map(|line| &line[..line.len() - 1])
    }

    /// Creates the empty filters. RedisBloom has plain reserved ones where it lacks the layout.
    pub fn prepare(&self, contest: &mut Contest) {
        let Self { family, size, error, .. } = *self;
        let keys =
            || (0..self.total_items()).step_by(size as usize).map(|number| self.key_of(number));
        let reserve = |key: String| {
            family.pick(
                format!("BF.RESERVE {key} {error} {size}"),
                format!("CF.RESERVE {key} {size}"),
            )
        };
        let ours = &mut contest.ours;
        match self.layout {
            Layout::Unreserved => {}
            Layout::Reserved => _ = ours.run(Load::of_lines(keys().map(reserve))),
            // The whole run falls in one quarter, so this measures a burst of four times the capacity.
            Layout::Window => {
                _ = ours.run(Load::of_lines(keys().map(|key| reserve(key) + " WINDOW 86400")))
            }
            Layout::Imported => keys().for_each(|key| _ = ours.run(self.import(&key))),
            Layout::Rebuilding => {
                let rebuild = format!("{}.REBUILD k0", family.pick("BF", "CF"));
                let token: String = ours.control.ask(&format!("{rebuild} BEGIN CAPACITY {size}"));
                ours.run(Load::of_lines([
                    format!("{rebuild} COMMIT {token} FORCE"),
                    format!("{rebuild} BEGIN"),
                ]));
            }
        }
        let peer_lines: Vec<_> = match (self.layout, family) {
            _ if !contest.has_redisbloom => Vec::new(),
            (Layout::Unreserved, Family::Bloom) => Vec::new(),
            // With its default expansion, RedisBloom's filter stops at about 30,000 items.
            (Layout::Unreserved, Family::Cuckoo) => {
                keys().map(|key| format!("CF.RESERVE {key} 1024 EXPANSION 2")).collect()
            }
            _ => keys().map(reserve).collect(),
        };
        contest.peer.run(Load::of_lines(peer_lines));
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
        let size = match self.size {
            size @ 1_000_000.. => format!("{}M", size / 1_000_000),
            size @ 1000.. => format!("{}k", size / 1000),
            size => size.to_string(),
        };
        write!(
            out,
            "{} {size} {}",
            self.family.pick("BF", "CF"),
            format!("{:?}", self.layout).to_lowercase()
        )?;
        if self.error != 0.01 {
            write!(out, " at {:e}", self.error)?;
        }
        if self.item_bytes != 16 {
            write!(out, " with {}-byte items", self.item_bytes)?;
        }
        Ok(())
    }
}
