//! What the fuzz targets share: making filters, damaging their stored form, and checking whatever
//! still loads. Random bytes alone would rarely get past a header.

mod damage;
mod exercise;
mod sample;
mod tape;

use ironbloom::filter::{Error, Request, Resources, Result};

pub use self::damage::Damage;
pub use self::exercise::exercise;
pub use self::sample::Sample;
pub use self::tape::Tape;

/// A size limit far below the fuzzer's own cap on allocations, which so catches any way round it.
pub struct Limited;

impl Resources for Limited {
    fn grant(&mut self, request: Request) -> Result<()> {
        let (bytes, limit) = (request.held.saturating_add(request.wanted), 256 << 10);
        if bytes > limit { Err(Error::AboveSizeLimit { bytes, limit }) } else { Ok(()) }
    }
}
