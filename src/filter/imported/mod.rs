//! RedisBloom's two layouts, for keys that came from it. They answer exactly as they did there,
//! and are written back in its formats.
//!
//! Their flaws come with them: small Bloom filters miss small error rates, and cuckoo filters
//! have 8-bit fingerprints whose error grows with every layer. A rebuild makes a filter native.

/// The methods of `Layout` that are the same for both, since each has `layers` with one buffer of
/// `data` apiece.
macro_rules! storage_methods {
    () => {
        fn footprint(&self) -> Footprint {
            let buffers = self.layers.iter().map(|layer| layer.data.footprint());
            Footprint::of_boxed(&*self.layers) + buffers.sum()
        }

        fn relocate(&mut self, mover: &mut impl Mover) {
            mover.vec(&mut self.layers);
            self.layers.iter_mut().for_each(|layer| layer.data.relocate(mover));
        }

        fn encode(&self, out: &mut Writer) {
            self.write_header(out);
        }

        fn parts(&self) -> ShortList<&dyn Part> {
            self.layers.iter().map(|layer| &layer.data as _).collect()
        }

        fn parts_mut(&mut self) -> ShortList<&mut dyn Part> {
            self.layers.iter_mut().map(|layer| &mut layer.data as _).collect()
        }
    };
}

mod bloom;
mod compaction;
mod cuckoo;
mod cuckoo_layer;
mod header;
mod values;

pub(super) use self::bloom::Bloom;
pub(super) use self::cuckoo::Cuckoo;
pub use self::header::decode_header;
pub use self::values::{ENCODING, load, save};

/// The most layers that a chunk header can announce.
const MAX_LAYERS: usize = u16::MAX as usize;
