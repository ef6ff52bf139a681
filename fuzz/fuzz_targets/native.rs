//! Our own RDB values and chunks.
#![no_main]

use ironbloom_fuzz::{Damage, Sample};

libfuzzer_sys::fuzz_target!(|case: (Sample, Damage)| case.0.run(false, &case.1));
