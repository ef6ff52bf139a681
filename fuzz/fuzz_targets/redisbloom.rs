//! RedisBloom's RDB values and chunks.
#![no_main]

libfuzzer_sys::fuzz_target!(|case: ironbloom_fuzz::Case| case.run(true));
