//! Filters in RedisBloom's layouts, for tests that have no RedisBloom.

use ironbloom::filter::{Filter, Spec, Unlimited};
use ironbloom::testing::{Entry, chunks};

/// The cursors and chunks that load an empty filter of `spec`.
pub fn empty_chunks(spec: Spec) -> Vec<(u64, Vec<u8>)> {
    let entry = Entry::new(Filter::new(spec, &mut Unlimited).expect("the filter fits"));
    let chunks = chunks::all(entry.view(|| 0));
    chunks.map(|chunk| (chunk.cursor, chunk.bytes.into())).collect()
}
