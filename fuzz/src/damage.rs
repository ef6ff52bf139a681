//! Damage to a stored entry, and loading what is left.

use arbitrary::Arbitrary;
use ironbloom::filter::Family;
use ironbloom::testing::chunks::Offer;
use ironbloom::testing::rdb::{self, TypeName};
use ironbloom::testing::{Arrival, Entry};

use crate::exercise::{NOW, exercise};
use crate::tape::Value;
use crate::{Limited, Tape};

/// Edits to the values of a [`Tape`], and the circumstances in which it arrives.
#[derive(Arbitrary, Debug)]
pub struct Damage {
    /// Recompute checksums after the edits, as a forger would.
    reseal: bool,
    is_live_transfer: bool,
    edits: Vec<(u8, Edit)>,
}

#[derive(Arbitrary, Debug)]
enum Edit {
    Overwrite(u16, Vec<u8>),
    /// A field at one of its limits, where checks and arithmetic go wrong.
    Extreme {
        at: u8,
        width: u8,
        shift: u8,
        less: u8,
    },
    Truncate(u16),
    Replace(Value),
    Insert(Value),
    Remove,
    Repeat,
}

impl Arrival for Damage {
    fn clock(&self) -> u64 {
        NOW
    }

    fn is_live_transfer(&self) -> bool {
        self.is_live_transfer
    }
}

fn overwrite(bytes: &mut [u8], at: usize, new: &[u8]) {
    let at = at % bytes.len().max(1);
    bytes.iter_mut().skip(at).zip(new).for_each(|(old, new)| *old = *new);
}

impl Damage {
    /// Loads an RDB value after the edits, as `RESTORE` does.
    pub fn load_value(&self, family: Family, stored_as: (TypeName, i32), tape: Tape) {
        if let Ok(entry) = rdb::load(family, stored_as, &mut self.apply(tape), self, &mut Limited) {
            exercise(entry);
        }
    }

    /// Loads chunks after the edits, as `LOADCHUNK` does.
    pub fn load_chunks(&self, family: Family, tape: Tape) {
        let (mut entry, mut cursor) = (None::<Entry>, 1);
        for value in self.apply(tape).0 {
            match value {
                Value::Unsigned(next) => cursor = next,
                Value::Double(_) => {}
                Value::Bytes(mut bytes) => {
                    let is_resealed = self.reseal && bytes.starts_with(b"ironblm");
                    if let Some((checked, sum)) =
                        bytes.split_last_chunk_mut().filter(|_| is_resealed)
                    {
                        *sum = xxhash_rust::xxh3::xxh3_64(checked).to_le_bytes();
                    }
                    self.offer(family, &Offer::new(cursor, &bytes), &mut entry);
                }
            }
        }
        if let Some(entry) = entry {
            exercise(entry);
        }
    }

    fn offer(&self, family: Family, offer: &Offer, key: &mut Option<Entry>) {
        match key {
            Some(entry) if !entry.is_loading() || offer.check_not_older(entry).is_err() => {}
            Some(entry) if !offer.is_header() => {
                let before = entry.digest();
                if offer.resume(entry) != Ok(true) {
                    assert_eq!(entry.digest(), before, "an unused chunk changed the filter");
                }
            }
            _ => *key = offer.begin(family, self, &mut Limited).ok().flatten().or(key.take()),
        }
    }

    fn apply(&self, mut tape: Tape) -> Tape {
        let values = &mut tape.0;
        for (index, edit) in &self.edits {
            let Some(index) = usize::from(*index).checked_rem(values.len()) else { break };
            match (edit, &mut values[index]) {
                (Edit::Overwrite(at, new), Value::Bytes(bytes)) => {
                    overwrite(bytes, (*at).into(), new);
                }
                (&Edit::Extreme { at, width, shift, less }, value) => {
                    let power = 1_u64.unbounded_shl(u32::from(shift % 65));
                    let number = power.wrapping_sub(u64::from(less % 3));
                    let field = &number.to_le_bytes()[..1 << (width % 4)];
                    match value {
                        Value::Bytes(bytes) => overwrite(bytes, at.into(), field),
                        Value::Unsigned(old) => *old = number,
                        Value::Double(old) => *old = f64::from_bits(number),
                    }
                }
                (Edit::Truncate(len), Value::Bytes(bytes)) => bytes.truncate((*len).into()),
                (Edit::Replace(new), value) => *value = new.clone(),
                (Edit::Insert(new), _) => values.insert(index, new.clone()),
                (Edit::Repeat, value) => {
                    let copy = value.clone();
                    values.insert(index, copy);
                }
                (Edit::Remove, _) => _ = values.remove(index),
                (Edit::Overwrite(..) | Edit::Truncate(_), _) => {}
            }
        }
        tape
    }
}
