//! Reads arbitrary bytes as a rotation target and as a covariance matrix, which is then fitted.

#![no_main]

use esem::data::Reader;
use esem::{Analysis, Spec};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    drop(Reader::new().read_labelled(bytes).map_err(|error| error.to_string()));
    let fit = Reader::new().read_summary(bytes, 200).and_then(|summary| Analysis::new(Spec::efa(1, summary.names())).extraction_starts(1).fit(&summary.into()));
    drop(fit.map_or_else(|error| error.to_string(), |fit| fit.to_string()));
});
