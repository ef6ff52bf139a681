//! RedisBloom's RDB values and chunks, and ours that hold its layouts.
#![no_main]

use ironbloom_fuzz::{Damage, Sample};

libfuzzer_sys::fuzz_target!(|case: (Sample, Damage)| case.0.run(true, &case.1));
