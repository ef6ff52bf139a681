//! Moving fingerprints to older layers, to exactly the slots that RedisBloom would choose.

use super::cuckoo::Cuckoo;
use super::cuckoo_layer::{EMPTY, Hash, Layer};
use crate::filter::Resources;

/// With fewer layers, trying each in turn costs little more than remembering which are full.
const MANY_LAYERS: usize = 8;

/// How far a compaction goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    AllLayers,
    /// It stops at the first layer that it cannot empty.
    UntilOneStays,
}

/// For each bucket, a layer before which that bucket is full in all. Older layers only gain
/// fingerprints during a compaction, so no search has to start from the first again.
///
/// It is empty unless the layers are many and of one size. Layers that grow in size are few.
struct FullBelow(Vec<u16>);

impl FullBelow {
    fn new(layers: &[Layer]) -> Self {
        let applies = layers.len() >= MANY_LAYERS && layers[0].buckets == layers[1].buckets;
        Self(vec![0; if applies { layers[0].buckets as usize } else { 0 }])
    }

    /// Puts a fingerprint into the oldest of `layers` that has room for it.
    fn store(&mut self, layers: &mut [Layer], hash: Hash) -> bool {
        let buckets = layers[0].buckets_of(hash);
        let known = buckets.map(|bucket| self.0.get(bucket).map_or(0, |&layer| usize::from(layer)));
        let start = known[0].min(known[1]).min(layers.len());
        let mut rest = layers[start..].iter_mut();
        let found = rest.position(|layer| layer.replace(hash, EMPTY, hash.fingerprint));
        let full_below = found.map_or(layers.len(), |skipped| start + skipped) as u16;
        for bucket in buckets {
            if let Some(known) = self.0.get_mut(bucket) {
                *known = full_below.max(*known);
            }
        }
        found.is_some()
    }
}

impl Cuckoo {
    /// Works from the newest layer down, and tells whether anything changed.
    pub(super) fn compact_layers(&mut self, extent: Extent, resources: &mut dyn Resources) -> bool {
        let mut changed = std::mem::take(&mut self.deletes) > 0;
        let mut full_below = FullBelow::new(&self.layers);
        for index in (1..self.layers.len()).rev() {
            let (older, rest) = self.layers.split_at_mut(index);
            let bucket_size = rest[0].bucket_size;
            let mut emptied = true;
            for (place, bucket) in (0..).zip(rest[0].data.chunks_mut(bucket_size)) {
                for slot in bucket.iter_mut().filter(|slot| **slot != EMPTY) {
                    if full_below.store(older, Hash { place, fingerprint: *slot }) {
                        *slot = EMPTY;
                        changed = true;
                    } else {
                        emptied = false;
                    }
                }
            }
            if emptied && index + 1 == self.layers.len() {
                let bytes = self.layers[index].data.size();
                resources.discard(self.layers.pop(), bytes);
                changed = true;
            }
            if !emptied && extent == Extent::UntilOneStays {
                break;
            }
        }
        changed
    }
}
