//! Saved fits. Those in `tests/data/saved` are in format 1, which every later version must load: never regenerate them.

use std::fs;

use esem::nalgebra::DMatrix;
use esem::rotation::{BiGeomin, CrawfordFerguson, Oblimin, Quartimin, Rotation, Target, Varimax};
use esem::{Analysis, Fit, RotationCriterion, Spec};
use serde_json::{Value, json};

use super::create_unconverged_fit;
use crate::support::{
    HS_CFA, HS_ITEMS, assert_text_contains, check_cases, create_analysis, fit_hs, load_data, reload_fit,
};

const ESEM: &str = "tests/data/saved/esem.json";
const ORDINAL: &str = "tests/data/saved/ordinal_groups.json";
const STRUCTURAL: &str = "tests/data/saved/structural.json";
const CONSTRAINED: &str = "tests/data/saved/constrained.json";

#[test]
fn loaded_fit_has_same_report() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("fit.json");
    let incomplete = create_analysis(HS_CFA).group("school").fit(&load_data("hs_missing.csv")).unwrap();
    check_cases([fit_hs(HS_CFA), fit_hs("f =~ x1 + x2 + x3"), incomplete, create_unconverged_fit()], |fit| {
        fit.save(&path).unwrap();
        let loaded = Fit::load(&path).unwrap();
        assert_eq!(loaded.detailed_report().to_string(), fit.detailed_report().to_string());
        assert_eq!(loaded.command_line(), fit.command_line());
    });
    fs::write(&path, format!("\u{feff}{}", fs::read_to_string(ESEM).unwrap())).unwrap();
    assert_eq!(Fit::load(&path).unwrap().groups(), Fit::load(ESEM).unwrap().groups());
}

/// Whether `written` contains every key and value of `stored`, recursively.
fn is_superset(written: &Value, stored: &Value) -> bool {
    match (written, stored) {
        (Value::Object(written), Value::Object(stored)) => {
            stored.iter().all(|(key, value)| written.get(key).is_some_and(|actual| is_superset(actual, value)))
        }
        (Value::Array(written), Value::Array(stored)) => {
            written.len() == stored.len()
                && written.iter().zip(stored).all(|(actual, value)| is_superset(actual, value))
        }
        _ => written == stored,
    }
}

#[test]
fn format_1_fits_load_without_loss() {
    check_cases([ESEM, ORDINAL, STRUCTURAL, CONSTRAINED], |path| {
        let mut stored: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        assert_eq!(stored["format"], 1, "{path}");
        stored["format"] = json!(2);
        assert!(is_superset(&serde_json::to_value(Fit::load(path).unwrap()).unwrap(), &stored), "{path}");
    });
    let phrases =
        ["oblique target, Kaiser weights", "full-information", "gap := a - b", "--na=-9 ", "--target target.csv"];
    assert_text_contains(Fit::load(STRUCTURAL).unwrap().write_up().report(), &phrases);
}

/// `variants.json` maps JSON pointers to the values of format 1 that no fixture contains.
#[test]
fn every_variant_of_format_1_round_trips() {
    let read_json = |path: &str| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let fixture = read_json(CONSTRAINED);
    check_cases(read_json("tests/data/saved/variants.json").as_object().unwrap(), |(pointer, values)| {
        for expected in values.as_array().unwrap() {
            let mut stored = fixture.clone();
            *stored.pointer_mut(pointer).unwrap() = expected.clone();
            let fit: Fit = serde_json::from_value(stored).unwrap();
            let written = serde_json::to_value(fit).unwrap();
            assert!(is_superset(written.pointer(pointer).unwrap(), expected), "{pointer}: {expected}");
        }
    });
}

#[test]
fn loaded_fit_refits_under_saved_rotation() {
    let scores = load_data("hs.csv");
    let analysis = Analysis::new(Spec::efa(3, HS_ITEMS));
    let key = Target::from_key(["f3", "f1", "f2"].into_iter().zip(HS_ITEMS.chunks(3))).reversed(["x1", "x2"]);
    let analyses = [
        analysis.clone().rotation(Rotation::new(Oblimin::new(-0.5)).kaiser().starts(2).max_starts(2)),
        analysis.clone().rotation(Rotation::new(BiGeomin::new(0.1)).orthogonal()),
        analysis.clone().rotation(CrawfordFerguson::parsimax()),
        analysis.clone().rotation(Rotation::none()),
        analysis.clone().rotation(key),
        analysis.clone().block_rotation(&analysis.spec().unwrap().blocks()[0].name, Varimax),
    ];
    check_cases(analyses, |analysis| {
        let fit = analysis.fit(&scores).unwrap();
        let refit = reload_fit(&fit).prepared().unwrap().analysis().fit(&scores).unwrap();
        assert_eq!(refit.rotations(), fit.rotations());
        assert_eq!(reload_fit(&fit).command_line(), fit.command_line());
    });
}

/// Quartimin, under the name of another built-in criterion.
struct MisnamedQuartimin;

impl RotationCriterion for MisnamedQuartimin {
    fn name(&self) -> &str {
        "quartimax"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        Quartimin.evaluate(loadings, gradient)
    }
}

#[test]
fn custom_criterion_is_not_replaced_by_built_in_of_same_name() {
    let scores = load_data("hs.csv");
    let fit = Analysis::new(Spec::efa(3, HS_ITEMS)).rotation(MisnamedQuartimin).fit(&scores).unwrap();
    let loaded = reload_fit(&fit);
    assert_eq!((fit.command_line(), loaded.command_line()), (None, None));
    assert_text_contains(loaded.prepared().unwrap().analysis().fit(&scores).unwrap_err(), &["rotate it again"]);
    assert_eq!(loaded.rotate(MisnamedQuartimin).unwrap().rotations(), fit.rotations());
    let write_up = |fit: &Fit| fit.write_up().cutoffs(|simulation| simulation.replications(40)).report().to_string();
    assert!(!write_up(&loaded).contains("Left out"));
}
