//! Loads arbitrary bytes as a saved fit, which is then reported, rotated and analysed.

#![no_main]

use esem::{Fit, rotation::Quartimin};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(fit) = serde_json::from_slice::<Fit>(bytes) {
        drop((fit.detailed_report().to_string(), fit.rotate(Quartimin), fit.reliability(), fit.modification_indices()));
    }
});
