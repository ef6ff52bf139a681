//! The header of a Bloom filter, and the checks on reading it.

use super::layer::{Layer, StoredLayer};
use super::list::{HASH_BYTES, List};
use super::{Bloom, Body, MAX_LAYERS};
use crate::filter::hash::FULL_BYTES;
use crate::filter::{Error, Format, MAX_EXPANSION, Reader, Result, Sizing, Writer};
use crate::filter::{ensure, is_error_rate};

impl Sizing {
    pub(in crate::filter) fn decode(input: &mut Reader) -> Result<Self> {
        if input.format == Format::One {
            return Ok(Self::Format1);
        }
        let (number, all) =
            (input.u8()?, [Self::Format1, Self::Reserved, Self::Unreserved, Self::Quarter]);
        all.into_iter().find(|&sizing| sizing as u8 == number).ok_or(Error::Corrupt("bad sizing"))
    }
}

impl Bloom {
    pub(super) fn write_header(&self, out: &mut Writer) {
        out.u64(self.seed).f64(self.error).u16(self.expansion).u8(self.sizing as u8);
        match self.list() {
            Some(list) => out.u8(list.hash_bytes()).u16(0).u32(list.capacity),
            None => out.u8(self.layers()[0].hash_bytes).u16(self.layers().len() as u16),
        };
        self.layers().iter().for_each(|layer| layer.encode(out));
    }

    pub fn decode(input: &mut Reader) -> Result<Self> {
        let (seed, error, expansion) = (input.u64()?, input.f64()?, input.u16()?);
        ensure(is_error_rate(error) && expansion <= MAX_EXPANSION, "bad error rate or expansion")?;
        let sizing = Sizing::decode(input)?;
        let hash_bytes = match input.format {
            Format::One => FULL_BYTES,
            Format::Two | Format::Three => input.u8()?,
        };
        ensure(HASH_BYTES.contains(&hash_bytes), "bad hash size")?;
        let count = usize::from(input.u16()?);
        ensure(count <= MAX_LAYERS, "bad number of layers")?;
        Ok(Self { body: decode_body(input, count, hash_bytes)?, seed, error, expansion, sizing })
    }
}

fn decode_body(input: &mut Reader, layers: usize, hash_bytes: u8) -> Result<Body> {
    let listed = |capacity: u64| {
        let capacity = u32::try_from(capacity).ok().filter(|&capacity| capacity > 0);
        Ok(Body::Listed(List::new(capacity.ok_or(Error::Corrupt("bad list"))?, hash_bytes)))
    };
    if layers == 0 {
        return listed(input.u32()?.into());
    }
    let first = StoredLayer::decode(input)?;
    if first.is_list {
        // Format 1 describes the layer that the list will become, which the settings give too.
        ensure(layers == 1, "a list among layers")?;
        return listed(first.capacity);
    }
    let first = first.allocate(hash_bytes, input)?;
    if layers == 1 {
        return Ok(Body::One(first));
    }
    let mut later = || -> Result<Layer> {
        let layer = StoredLayer::decode(input)?;
        ensure(!layer.is_list, "a list among layers")?;
        layer.allocate(FULL_BYTES, input)
    };
    let all = std::iter::once(Ok(first)).chain((1..layers).map(|_| later()));
    Ok(Body::Many(all.collect::<Result<_>>()?))
}
