//! Parses and validates arbitrary text as a study design. Errors are allowed, panics are not.

#![no_main]

use esem::study::Design;

libfuzzer_sys::fuzz_target!(|text: &str| {
    drop(Design::from_toml(text).and_then(|design| design.check()).map_err(|error| error.to_string()));
});
