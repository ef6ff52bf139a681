//! The stored form of a cuckoo filter, and the checks on reading it.

use super::table::Table;
use super::{Cuckoo, MAX_TABLES, Shape};
use crate::filter::{CuckooSpec, Expansion, Format, Reader, Result, Writer, ensure};
use crate::filter::{MAX_CAPACITY, MAX_EXPANSION, MIN_CUCKOO_ERROR};

impl Cuckoo {
    pub(super) fn write_header(&self, out: &mut Writer) {
        let CuckooSpec { capacity, error, bucket_size, max_iterations, expansion, seed } =
            self.spec;
        out.u64(seed).f64(error).u64(capacity).u8(bucket_size).u16(max_iterations);
        out.flag(expansion == Expansion::Auto).u16(expansion.factor());
        out.u64(self.items).u64(self.deletes).u64(self.cursor);
        let first = &self.tables[0].shape;
        out.u64(first.base_buckets).u8(first.base_width).u16(self.tables.len() as u16);
        self.tables.iter().for_each(|table| table.encode(out));
    }

    pub fn decode(input: &mut Reader) -> Result<Self> {
        let (seed, error, capacity) = (input.u64()?, input.f64()?, input.u64()?);
        let (bucket_size, max_iterations) = (input.u8()?, input.u16()?);
        let (auto, factor) = (input.flag()?, input.u16()?);
        let expansion = if auto { Expansion::Auto } else { Expansion::Factor(factor) };
        ensure(
            (MIN_CUCKOO_ERROR..1.0).contains(&error) && factor <= MAX_EXPANSION,
            "bad error rate or expansion",
        )?;
        ensure(capacity <= MAX_CAPACITY && max_iterations > 0, "bad capacity or iterations")?;
        let (items, deletes, cursor) = (input.u64()?, input.u64()?, input.u64()?);
        if input.format == Format::One {
            let _changes_counted_for_dumps = input.u64()?;
        }

        let (base_buckets, base_width, count) = (input.u64()?, input.u8()?, input.u16()?);
        let most = if expansion.factor() == 0 { 1 } else { MAX_TABLES };
        ensure((1..=most).contains(&count.into()), "bad number of tables")?;
        let mut shape = Shape {
            base_buckets,
            base_capacity: capacity,
            scale: 1,
            base_width,
            width: base_width,
            bucket_size,
        };
        let mut tables = Vec::with_capacity(count.into());
        for index in 0..count {
            // A later table is dropped once its count reaches zero, so that is not taken on trust.
            let table = Table::decode(input, &shape, index > 0)?;
            shape = table.shape;
            tables.push(table);
        }
        ensure(cursor < shape.buckets(), "bad cursor")?;
        let spec = CuckooSpec { capacity, error, bucket_size, max_iterations, expansion, seed };
        Ok(Self { tables, spec, items, deletes, cursor })
    }
}
