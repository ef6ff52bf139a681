//! Valid entries of every layout and encoding.

use arbitrary::Arbitrary;
use ironbloom::filter::group::for_each_group;
use ironbloom::filter::{BloomSpec, Compaction, Context, CuckooSpec, Expansion, Family, Filter};
use ironbloom::filter::{
    Bounds, Layout, PagedSpec, RangeSpec, Sizing, Spec, Unlimited, WindowSpec,
};
use ironbloom::testing::Entry;
use ironbloom::testing::rdb::TypeName;

use crate::exercise::{NOW, TERMS, assert_reloads, commit};
use crate::{Damage, Limited, Tape};

/// These give hashes of 3, 5 and 16 bytes, paged slots of 2, 3 and 4, and layers of several rounds.
const ERROR_RATES: [f64; 5] = [0.01, 0.3, 1e-4, 1e-6, 1e-12];
const CAPACITIES: [u64; 3] = [10, 100, 1000];
const SIZINGS: [Sizing; 4] =
    [Sizing::Reserved, Sizing::Unreserved, Sizing::Format1, Sizing::Quarter];
/// The last is large enough to be split in two allocations.
const RANGE_SPANS: [i64; 5] = [1, 9, 512, 513, 36_000];

/// An entry, and how it is stored.
#[derive(Arbitrary, Debug)]
pub struct Sample {
    kind: Kind,
    error: u8,
    capacity: u8,
    expansion: u8,
    sizing: u8,
    items: u8,
    /// Eight times the items, which makes many layers, tables or pages.
    is_large: bool,
    /// Copies of each item, which bring counters.
    copies: u8,
    deletes: u8,
    was_rebuilt: bool,
    is_rebuilding: bool,
    form: Form,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Kind {
    Bloom,
    Window { refreshes: bool },
    Range { low: i8, span: u8 },
    Tables { bucket_size: u8 },
    Pages,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Form {
    Chunks,
    OwnType,
    RedisBloomsType,
    /// The same, but taken for one of RedisBloom's older encodings.
    OlderEncoding(u8),
}

fn pick<T: Copy>(values: &[T], choice: u8) -> T {
    values[usize::from(choice) % values.len()]
}

impl Sample {
    /// Stores the entry, damages that, and loads it.
    pub fn run(&self, is_imported: bool, damage: &Damage) {
        let Some(entry) = self.entry(is_imported) else { return };
        assert_reloads(&entry);
        let (family, view) = (entry.filter().family(), entry.view(|| NOW));
        let (name, encoding) = match self.form {
            Form::Chunks => return damage.load_chunks(family, Tape::of_dump(view)),
            Form::OwnType => (TypeName::Own, TypeName::Own.encoding()),
            Form::RedisBloomsType => (TypeName::RedisBloom, TypeName::RedisBloom.encoding()),
            Form::OlderEncoding(number) => (TypeName::RedisBloom, i32::from(number % 4)),
        };
        damage.load_value(family, (name, encoding), Tape::of_value(view, name));
    }

    /// The native spec, and the imported one of its family.
    fn specs(&self) -> (Spec, Spec) {
        let (error, capacity) = (pick(&ERROR_RATES, self.error), pick(&CAPACITIES, self.capacity));
        let (expansion, sizing) = (u16::from(self.expansion % 4), pick(&SIZINGS, self.sizing));
        let bloom = BloomSpec { capacity, error, expansion, sizing, seed: 1 };
        let expansion = if expansion == 3 { Expansion::Auto } else { Expansion::Factor(expansion) };
        let cuckoo =
            CuckooSpec { capacity, error, expansion, max_iterations: 3, ..CuckooSpec::DEFAULT };
        let (native, cuckoo) = match self.kind {
            Kind::Bloom => (Spec::Bloom(bloom), None),
            Kind::Window { refreshes } => {
                let bloom = BloomSpec { expansion: bloom.expansion.max(1), ..bloom };
                (Spec::Window(WindowSpec { bloom, seconds: 1, refreshes, idle_seconds: 2 }), None)
            }
            Kind::Range { low, span } => {
                let high = i64::from(low) + pick(&RANGE_SPANS, span) - 1;
                let bounds = Bounds::new(low.into(), high).expect("the span is valid");
                (Spec::Range(RangeSpec { bounds, others: bloom }), None)
            }
            Kind::Tables { bucket_size } => {
                let cuckoo = CuckooSpec { bucket_size: 1 + bucket_size % 5, ..cuckoo };
                (Spec::Cuckoo(cuckoo), Some(cuckoo))
            }
            Kind::Pages => (Spec::Paged(PagedSpec { error, seed: 1 }), Some(cuckoo)),
        };
        (native, cuckoo.map_or(Spec::ImportedBloom(bloom), Spec::ImportedCuckoo))
    }

    fn entry(&self, is_imported: bool) -> Option<Entry> {
        let (native, imported) = self.specs();
        let filter = Filter::new(if is_imported { imported } else { native }, &mut Unlimited);
        let mut entry = Entry::new(filter.ok()?);
        let can_rebuild = !matches!(native, Spec::Window(_));
        if self.was_rebuilt && can_rebuild && !is_imported {
            entry.begin_rebuild(native, TERMS, NOW, &mut Unlimited).ok()?;
            commit(&mut entry);
        }
        if self.is_rebuilding && can_rebuild {
            entry.begin_rebuild(native, TERMS, NOW, &mut Unlimited).ok()?;
        }
        self.fill(&mut entry);
        Some(entry)
    }

    fn fill(&self, entry: &mut Entry) {
        let scale = if self.is_large { 8 } else { 1 };
        let copies = pick(&[1, 3, 20, 300], self.copies);
        // They start at 100, above the items that `exercise` adds and deletes.
        let numbers = 0..u16::from(self.items) * scale;
        let items: Vec<_> =
            numbers.map(|number| (100 + number / copies).to_string().into_bytes()).collect();
        // A window gets a generation for each group, and the last ones are alive at `NOW`.
        let mut now = NOW.saturating_sub(items.len() as u64 / 64 * 250);
        let mut has_refused = false;
        for_each_group(items.iter().map(|item| &item[..]), |group| {
            has_refused |= entry.add(group, 0, Context::at(now), &mut Limited).refused != 0;
            now = NOW.min(now + 250);
        });
        if entry.filter().family() == Family::Bloom || has_refused {
            return;
        }
        let (gone, kept) =
            items.split_at(items.len().min((u16::from(self.deletes) * scale).into()));
        let context = Context::at(NOW);
        for_each_group(gone.iter().map(|item| &item[..]), |group| {
            entry.delete(group, Compaction::Always, context, &mut Limited);
        });
        // RedisBloom's layout can lose an item to another's delete.
        let is_held = |item: &Vec<u8>| entry.filter().contains(&[item], context) == 1;
        assert!(entry.filter().is_imported() || kept.iter().all(is_held), "an item was lost");
    }
}
