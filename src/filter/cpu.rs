//! Which instructions the filters' inner loops run on. Every choice sets the same bits.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::Level;

static PORTABLE: AtomicBool = AtomicBool::new(false);

/// Restricts the kernel to instructions that every processor of the architecture has.
pub fn set_portable(portable: bool) {
    PORTABLE.store(portable, Relaxed);
}

#[inline(always)]
pub(super) fn level() -> Level {
    if PORTABLE.load(Relaxed) { Level::baseline() } else { Level::new() }
}

/// The instruction set in use.
pub fn kernel_name() -> &'static str {
    match level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "avx2",
        #[cfg(target_arch = "x86_64")]
        Level::Sse4_2(_) => "sse4.2",
        _ => "portable",
    }
}
