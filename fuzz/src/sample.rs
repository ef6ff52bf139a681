//! Valid entries of every layout and encoding.

use arbitrary::Arbitrary;
use ironbloom::filter::group::for_each_group;
use ironbloom::filter::{BloomSpec, Compaction, Context, CuckooSpec, Expansion, Family, Filter};
use ironbloom::filter::{Layout, PagedSpec, Sizing, Spec, Unlimited, WindowSpec};
use ironbloom::value::rdb::TypeName;
use ironbloom::value::{Audience, Entry, Epoch, Lineage, Reason, Terms};

use crate::exercise::{NOW, assert_reloads};
use crate::{Damage, Limited, Tape};

/// These give hashes of 3, 5 and 16 bytes, paged slots of 2, 3 and 4, and layers of several rounds.
const ERROR_RATES: [f64; 5] = [0.01, 0.3, 1e-4, 1e-6, 1e-12];
const CAPACITIES: [u64; 3] = [10, 100, 1000];
const SIZINGS: [Sizing; 4] =
    [Sizing::Reserved, Sizing::Unreserved, Sizing::Format1, Sizing::Quarter];
const LINEAGES: [Lineage; 3] = [Lineage::Current, Lineage::Format1, Lineage::Format1Moved];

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
    lineage: u8,
    /// Why the epoch has ended, if it has.
    ending: Option<u8>,
    is_for_client: bool,
    form: Form,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Kind {
    Bloom,
    Window { refreshes: bool },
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
        let audience = if self.is_for_client { Audience::Client } else { Audience::Successor };
        let (family, view) = (entry.filter().family(), entry.view(audience, || NOW));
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
            Kind::Tables { bucket_size } => {
                let cuckoo = CuckooSpec { bucket_size: 1 + bucket_size % 5, ..cuckoo };
                (Spec::Cuckoo(cuckoo), Some(cuckoo))
            }
            Kind::Pages => (Spec::Paged(PagedSpec { error, seed: 1 }), Some(cuckoo)),
        };
        (native, cuckoo.map_or(Spec::ImportedBloom(bloom), Spec::ImportedCuckoo))
    }

    fn entry(&self, is_imported: bool) -> Option<Entry> {
        let ((native, imported), mut epoch) = (self.specs(), Epoch::default());
        let filter = Filter::new(if is_imported { imported } else { native }, &mut Unlimited);
        let mut entry = Entry::new(filter.ok()?);
        let can_rebuild = !matches!(native, Spec::Window(_));
        let lineage = pick(&LINEAGES, self.lineage);
        let terms = Terms { token: 1, began_at: 1, lease_seconds: 1, lineage };
        if self.was_rebuilt && can_rebuild && !is_imported {
            entry.begin_rebuild(native, terms, &epoch, &mut Unlimited).ok()?;
            entry.commit_rebuild(2, &epoch, &mut Unlimited);
        }
        if self.is_rebuilding && can_rebuild {
            entry.begin_rebuild(native, terms, &epoch, &mut Unlimited).ok()?;
        }
        self.fill(&mut entry);
        if let Some(choice) = self.ending {
            epoch.end(pick(&Reason::ALL, choice));
        }
        Some(entry)
    }

    fn fill(&self, entry: &mut Entry) {
        let scale = if self.is_large { 8 } else { 1 };
        let copies = pick(&[1, 3, 20, 300], self.copies);
        let numbers = 0..u16::from(self.items) * scale;
        let items: Vec<_> = numbers.map(|number| (number / copies).to_le_bytes()).collect();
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
        let is_held = |item: &[u8; 2]| entry.filter().contains(&[item], context) == 1;
        assert!(entry.filter().is_imported() || kept.iter().all(is_held), "an item was lost");
    }
}
