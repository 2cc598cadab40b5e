//! Fingerprints that release 0.1.0 computed. Its study directories resume only while these are reproduced.

use std::fs;

use esem::study::{Design, Shard};
use serde_json::Value;

use crate::support::resolve_data_path;

#[test]
fn format_1_designs_keep_their_released_fingerprints() {
    let expected = [
        ("pattern", "a8abb0f1c5318d3d6514133eaebd3e14"),
        ("incomplete", "72fddc77b050ce0e1a8d65dc54d2da06"),
        ("ordinal", "1b1547563bdbdf6559c29e3f404eae5c"),
        ("groups", "bed30683963dd98cc793a19c8b0cfb37"),
        ("rotations", "570e4ac19e0670c2348db78b81029cf6"),
        ("fitted", "a99a190ca56a5e1ef278a1982ea598b7"),
    ];
    let actual = expected.map(|(name, _)| {
        let design = Design::from_path(resolve_data_path(&format!("designs_format_1/{name}.toml"))).unwrap();
        let output_directory = tempfile::tempdir().unwrap();
        design.run_in(output_directory.path(), Shard::WHOLE).unwrap();
        let manifest = fs::read(output_directory.path().join("study.json")).unwrap();
        let manifest: Value = serde_json::from_slice(&manifest).unwrap();
        (name, manifest["fingerprint"].as_str().unwrap().to_owned())
    });
    assert_eq!(actual, expected.map(|(name, fingerprint)| (name, fingerprint.to_owned())));
}
