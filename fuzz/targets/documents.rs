#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| toolrack::fuzzing::documents(text));
