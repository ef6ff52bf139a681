//! Which instructions the filters' inner loops run on. Every choice sets the same bits.

use fearless_simd::Level;

/// An instruction set that this processor has.
#[derive(Clone, Copy)]
pub struct Kernel(pub Level);

impl Kernel {
    /// The fastest.
    #[inline(always)]
    pub fn best() -> Self {
        Self(Level::new())
    }

    /// The one that every processor of the architecture has.
    #[inline(always)]
    pub fn portable() -> Self {
        Self(Level::baseline())
    }

    /// What the instruction set is called.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Sse4_2(_) => "sse4.2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            _ => "portable",
        }
    }
}
