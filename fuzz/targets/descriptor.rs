#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| shardframe::fuzzing::descriptor(input));
