//! RedisBloom's two layouts, for keys that came from it. They answer exactly as they did there,
//! and are written back in its formats.
//!
//! Their flaws come with them: small Bloom filters miss small error rates, and cuckoo filters
//! have 8-bit fingerprints whose error grows with every layer. A rebuild makes a filter native.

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
