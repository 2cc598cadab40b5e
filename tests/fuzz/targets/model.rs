//! Parses arbitrary text as model syntax. A valid model must round-trip through `Display`, and is then fitted.

#![no_main]

use std::sync::LazyLock;

use esem::model::Equal;
use esem::{Analysis, Data, Spec};

static DATA: LazyLock<Data> = LazyLock::new(|| Data::from_path(concat!(env!("CARGO_MANIFEST_DIR"), "/../data/hs.csv")).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let spec = match Spec::parse(text) {
        Ok(spec) => spec,
        Err(error) => return drop(error.to_string()),
    };
    assert_eq!(Spec::parse(&spec.to_string()).unwrap(), spec);
    let analysis = Analysis::new(spec).extraction_starts(1);
    let analysis = if text.len() % 2 == 0 { analysis } else { analysis.group("school").equal([Equal::Loadings]) };
    drop(analysis.fit(&DATA).map_or_else(|error| error.to_string(), |fit| fit.detailed_report().to_string()));
});
