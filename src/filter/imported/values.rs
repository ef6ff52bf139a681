//! Filters as the typed values that RedisBloom saves.

use super::bloom::{self, Bloom};
use super::cuckoo::{Cuckoo, Settings};
use crate::filter::storage::Buffer;
use crate::filter::{
    Family, Filter, Growth, Layout, Request, Resources, Result, Sink, Source, ensure,
};

/// The encoding that is written, and the newest that is read.
pub const ENCODING: i32 = 4;

/// Writes a filter that [is imported](Filter::is_imported).
pub fn save(filter: &Filter, out: &mut impl Sink) {
    match filter {
        Filter::ImportedBloom(filter) => save_bloom(filter, out),
        Filter::ImportedCuckoo(filter) => save_cuckoo(filter, out),
        Filter::Bloom(_)
        | Filter::Window(_)
        | Filter::Range(_)
        | Filter::Cuckoo(_)
        | Filter::Paged(_) => {
            unreachable!("RedisBloom has no such layout")
        }
    }
}

/// Reads what RedisBloom wrote in `encoding`, of which the caller has read the `first` integer.
pub fn load(
    family: Family,
    encoding: i32,
    first: u64,
    input: &mut impl Source,
    resources: &mut dyn Resources,
) -> Result<Filter> {
    ensure(encoding <= ENCODING, "the filter was written by a newer RedisBloom")?;
    let mut held = 0;
    // A layer is allocated by the time we see it, so it is asked for as memory already in use.
    let mut keep = |data: Box<[u8]>| {
        let data = Buffer::adopt(data);
        let bytes = data.footprint().taken;
        resources.grant(Request { growth: Growth::Allocated, ..Request::new(held, bytes) })?;
        held += bytes;
        Ok(data)
    };
    Ok(match family {
        Family::Bloom => Filter::ImportedBloom(load_bloom(encoding, input, &mut keep)?.into()),
        Family::Cuckoo => {
            Filter::ImportedCuckoo(load_cuckoo(encoding, first, input, &mut keep)?.into())
        }
    })
}

/// Turns the bytes of a layer into its buffer, if the limits allow.
type Keep<'a> = &'a mut dyn FnMut(Box<[u8]>) -> Result<Buffer>;

fn save_bloom(filter: &Bloom, out: &mut impl Sink) {
    out.unsigned_each([
        filter.count(),
        filter.layers.len() as u64,
        filter.flags.into(),
        filter.expansion.into(),
    ]);
    for bloom::Layer { parameters, count, data } in &filter.layers {
        out.unsigned(parameters.capacity);
        out.double(parameters.error);
        out.unsigned(parameters.probes.into());
        out.double(parameters.bits_per_item);
        out.unsigned_each([data.size() * 8, parameters.exponent.into()]);
        out.bytes(data);
        out.unsigned(*count);
    }
}

fn load_bloom(encoding: i32, input: &mut impl Source, keep: Keep) -> Result<Bloom> {
    ensure(encoding >= 1, "no release of RedisBloom wrote encoding 0")?;
    // The first integer was the total of the layers' counts.
    let count = input.unsigned()?;
    let flags = if encoding >= 2 { input.unsigned()? } else { 0 };
    let expansion = if encoding >= 4 { input.unsigned()? } else { 2 };
    let mut layer = || {
        let (capacity, error, probes, bits_per_item) =
            (input.unsigned()?, input.double()?, input.unsigned()?, input.double()?);
        let (bits, exponent, data, count) =
            (input.unsigned()?, input.unsigned()?, keep(input.bytes()?)?, input.unsigned()?);
        // Layers made before RedisBloom 2.2 left their bits at 0 and gave the exponent.
        ensure(bits == data.size() * 8 || (bits == 0 && exponent > 0), "bad layer size")?;
        let (probes, exponent) =
            (probes.try_into().unwrap_or(u32::MAX), exponent.try_into().unwrap_or(u8::MAX));
        bloom::Layer::new(
            bloom::Parameters { capacity, error, bits_per_item, probes, exponent },
            count,
            data,
        )
    };
    Bloom::from_layers((0..count).map(|_| layer()).collect::<Result<_>>()?, flags, expansion)
}

fn save_cuckoo(filter: &Cuckoo, out: &mut impl Sink) {
    let Settings { buckets, bucket_size, max_iterations, expansion } = filter.settings;
    out.unsigned_each([filter.layers.len() as u64, buckets, filter.items, filter.deletes]);
    out.unsigned_each([bucket_size.into(), max_iterations.into(), expansion.into()]);
    for layer in &filter.layers {
        out.unsigned(layer.buckets);
        out.bytes(&layer.data);
    }
}

fn load_cuckoo(encoding: i32, count: u64, input: &mut impl Source, keep: Keep) -> Result<Cuckoo> {
    ensure(
        encoding == ENCODING,
        "cuckoo filters from before RedisBloom 2.2 use another hash and are not supported; \
         delete them before the move and fill them again",
    )?;
    let (buckets, items, deletes) = (input.unsigned()?, input.unsigned()?, input.unsigned()?);
    let settings =
        Settings::checked(buckets, input.unsigned()?, input.unsigned()?, input.unsigned()?)?;
    let mut layer = || {
        let (buckets, data) = (input.unsigned()?, keep(input.bytes()?)?);
        ensure(
            buckets.checked_mul(settings.bucket_size.into()) == Some(data.size()),
            "bad layer size",
        )?;
        Ok(data)
    };
    Cuckoo::from_layers(
        (0..count).map(|_| layer()).collect::<Result<_>>()?,
        settings,
        items,
        deletes,
    )
}
