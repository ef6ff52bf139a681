//! The headers that begin RedisBloom's chunked dumps.

use super::bloom::{self, Bloom};
use super::cuckoo::{Cuckoo, Settings};
use crate::filter::{Error, Family, Filter, Layout, Reader, Result, Writer, ensure};

/// What a Bloom filter's header has for each layer.
const LAYER_BYTES: u64 = 53;

impl Bloom {
    pub(super) fn write_header(&self, out: &mut Writer) {
        out.u64(self.count()).u32(self.layers.len() as u32).u32(self.flags).u32(self.expansion);
        for bloom::Layer { parameters, count, data } in &self.layers {
            out.u64(data.size()).u64(data.size() * 8).u64(*count).f64(parameters.error);
            out.f64(parameters.bits_per_item)
                .u32(parameters.probes)
                .u64(parameters.capacity)
                .u8(parameters.exponent);
        }
    }

    pub fn decode(input: &mut Reader) -> Result<Self> {
        let (total, count, flags, expansion) =
            (input.u64()?, input.u32()?, input.u32()?, input.u32()?);
        ensure(input.remaining() as u64 >= u64::from(count) * LAYER_BYTES, "bad number of layers")?;
        let mut layer = || {
            let (bytes, bits, count, error) =
                (input.u64()?, input.u64()?, input.u64()?, input.f64()?);
            let (bits_per_item, probes, capacity, exponent) =
                (input.f64()?, input.u32()?, input.u64()?, input.u8()?);
            ensure(bytes.checked_mul(8) == Some(bits), "bad layer size")?;
            let parameters = bloom::Parameters { capacity, error, bits_per_item, probes, exponent };
            bloom::Layer::new(parameters, count, input.buffer(bytes)?)
        };
        let layers = (0..count).map(|_| layer()).collect::<Result<_>>()?;
        let filter = Self::from_layers(layers, flags.into(), expansion.into())?;
        ensure(filter.count() == total, "bad item count")?;
        Ok(filter)
    }
}

impl Cuckoo {
    pub(super) fn write_header(&self, out: &mut Writer) {
        let Settings { buckets, bucket_size, max_iterations, expansion } = self.settings;
        out.u64(self.items).u64(buckets).u64(self.deletes).u64(self.layers.len() as u64);
        out.u16(bucket_size.into()).u16(max_iterations).u16(expansion);
    }

    pub fn decode(input: &mut Reader) -> Result<Self> {
        let (items, buckets, deletes, count) =
            (input.u64()?, input.u64()?, input.u64()?, input.u64()?);
        let settings = Settings::checked(
            buckets,
            input.u16()?.into(),
            input.u16()?.into(),
            input.u16()?.into(),
        )?;
        let mut layer = |index| {
            input.buffer(settings.layer_bytes(index).ok_or(Error::Corrupt("bad number of layers"))?)
        };
        let layers = (0..count).map(|index| layer(index as usize)).collect::<Result<_>>()?;
        Self::from_layers(layers, settings, items, deletes)
    }
}

/// A zeroed filter of the shape that `header` describes.
pub fn decode_header(family: Family, header: &mut Reader) -> Result<Filter> {
    let filter = match family {
        Family::Bloom => Bloom::decode(header).map(|filter| Filter::ImportedBloom(filter.into())),
        Family::Cuckoo => {
            Cuckoo::decode(header).map(|filter| Filter::ImportedCuckoo(filter.into()))
        }
    };
    // Nothing marks this format, so a malformed header may be anything at all.
    match filter.and_then(|filter| header.finish().map(|()| filter)) {
        Err(Error::Corrupt(_)) => Err(Error::Unrecognised),
        other => other,
    }
}
