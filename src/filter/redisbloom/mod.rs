//! RedisBloom's two layouts, for keys that came from it. They answer exactly as they did there,
//! and are written back in its formats.
//!
//! Their flaws come with them: small Bloom filters miss small error rates, and cuckoo filters
//! have 8-bit fingerprints whose error grows with every layer. A rebuild makes a filter native.

pub(super) mod bloom;
pub(super) mod chunks;
pub(super) mod cuckoo;
mod cuckoo_layer;
pub mod rdb;

/// The most layers that a chunk header can announce.
const MAX_LAYERS: usize = u16::MAX as usize;
