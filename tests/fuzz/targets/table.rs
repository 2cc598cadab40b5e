//! Reads arbitrary bytes as a data file, and fits one factor to its first columns.

#![no_main]

use esem::data::Reader;
use esem::{Analysis, Spec};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let fit = Reader::new().read(bytes).and_then(|data| {
        let analysis = Analysis::new(Spec::new().factor("f", data.names().iter().take(4)));
        if bytes.len() % 2 == 0 { analysis } else { analysis.all_ordered() }.fit(&data)
    });
    drop(fit.map_or_else(|error| error.to_string(), |fit| fit.to_string()));
});
