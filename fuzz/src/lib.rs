//! What the fuzz targets share: damaging stored filters, and checking whatever still loads.

mod exercise;
mod tape;

use arbitrary::Arbitrary;
use ironbloom::filter::codec::{self, chunks};
use ironbloom::filter::{
    BloomSpec, CuckooSpec, Entry, Error, Expansion, Family, Filter, Request, Result, Spec,
    unlimited,
};

pub use self::exercise::exercise;
use self::tape::{Tape, Value};

/// A size limit far below the fuzzer's own cap on allocations, which so catches any way round it.
pub fn within_limit(request: Request) -> Result<()> {
    let (bytes, limit) = (request.held.saturating_add(request.wanted), 256 << 10);
    if bytes > limit { Err(Error::AboveSizeLimit { bytes, limit }) } else { Ok(()) }
}

/// A valid filter, and damage to its stored form. Random bytes alone would rarely get past the header.
#[derive(Arbitrary, Debug)]
pub struct Case {
    cuckoo: bool,
    window: bool,
    rebuilding: bool,
    items: u8,
    expansion: u8,
    as_chunks: bool,
    /// Recompute checksums after the damage, as a forger would.
    reseal: bool,
    encoding: u8,
    edits: Vec<(u8, Edit)>,
}

#[derive(Arbitrary, Debug)]
enum Edit {
    Overwrite(u16, Vec<u8>),
    Truncate(u16),
    Replace(Value),
    Insert(Value),
    Remove,
    Repeat,
}

impl Case {
    pub fn run(&self, imported: bool) {
        let entry = self.sample(imported);
        let family = entry.filter().family();
        let loaded = if self.as_chunks {
            let mut tape = Tape::default();
            for chunk in chunks::all(&entry) {
                tape.0.extend([Value::Unsigned(chunk.cursor), Value::Bytes(chunk.bytes.into())]);
            }
            self.load_chunks(family, self.damage(tape))
        } else {
            let mut tape = self.damage(Tape::of(&entry));
            let encoding = entry
                .is_plain_import()
                .then_some(4 - i32::from(self.encoding % 8).saturating_sub(3).max(0));
            tape.load(family, encoding, &mut within_limit).ok()
        };
        if let Some(entry) = loaded {
            exercise(entry);
        }
    }

    fn sample(&self, imported: bool) -> Entry {
        let expansion = u16::from(self.expansion % 4);
        let bloom = BloomSpec { capacity: 10, expansion, ..BloomSpec::DEFAULT };
        let cuckoo = CuckooSpec {
            capacity: 24,
            max_iterations: 3,
            expansion: Expansion::Factor(expansion),
            ..CuckooSpec::DEFAULT
        };
        let native = if self.cuckoo { Spec::Cuckoo(cuckoo) } else { Spec::Bloom(bloom) };
        let spec = match (imported, self.cuckoo) {
            (true, true) => Spec::ImportedCuckoo(cuckoo),
            (true, false) => Spec::ImportedBloom(bloom),
            (false, false) if self.window => Spec::Window(BloomSpec { expansion: 2, ..bloom }, 1),
            (false, _) => native,
        };
        let mut entry = Entry::new(Filter::new(spec, &mut unlimited).unwrap());
        if self.rebuilding && !matches!(spec, Spec::Window(..)) {
            entry.begin_rebuild(native, 1, &mut unlimited).unwrap();
        }
        for number in 0..self.items {
            entry.add(&[&[number / 3]], 0, u64::from(number) * 10, &mut unlimited);
        }
        entry
    }

    fn damage(&self, mut tape: Tape) -> Tape {
        let values = &mut tape.0;
        for (index, edit) in &self.edits {
            let Some(index) = usize::from(*index).checked_rem(values.len()) else { break };
            match (edit, &mut values[index]) {
                (Edit::Overwrite(at, new), Value::Bytes(bytes)) => {
                    let at = usize::from(*at) % bytes.len().max(1);
                    bytes.iter_mut().skip(at).zip(new).for_each(|(old, new)| *old = *new);
                }
                (Edit::Truncate(len), Value::Bytes(bytes)) => bytes.truncate((*len).into()),
                (Edit::Replace(new), value) => *value = new.clone(),
                (Edit::Insert(new), _) => values.insert(index, new.clone()),
                (Edit::Repeat, value) => {
                    let copy = value.clone();
                    values.insert(index, copy);
                }
                (Edit::Remove, _) => _ = values.remove(index),
                _ => {}
            }
        }
        tape
    }

    fn load_chunks(&self, family: Family, tape: Tape) -> Option<Entry> {
        let (mut entry, mut cursor) = (None::<Entry>, 1);
        for value in tape.0 {
            let mut bytes = match value {
                Value::Bytes(bytes) => bytes,
                Value::Unsigned(next) => {
                    cursor = next;
                    continue;
                }
                Value::Double(_) => continue,
            };
            if let Some((checked, checksum)) = bytes.split_last_chunk_mut().filter(|_| self.reseal)
            {
                *checksum = xxhash_rust::xxh3::xxh3_64(checked).to_le_bytes();
            }
            match &mut entry {
                None => {
                    entry = chunks::begin(family, cursor, &bytes, &mut within_limit).ok().flatten()
                }
                Some(entry) if entry.is_loading() => {
                    let before = codec::digest(entry);
                    if chunks::resume(entry, cursor, &bytes).is_err() {
                        assert_eq!(
                            codec::digest(entry),
                            before,
                            "a refused chunk changed the filter"
                        );
                    }
                }
                Some(_) => break,
            }
        }
        entry
    }
}
