//! The errors and warnings of a sampling design.

use esem::sample::Missing;
use esem::{Analysis, Data, Diagnostic, Method};

use super::{CFA, add_column, add_weights, load_survey};
use crate::support::{
    assert_error_contains, assert_error_contains_all, assert_text_contains, check_cases, create_analysis,
    create_equicorrelated_summary,
};

#[test]
fn invalid_weight_is_located() {
    let data = load_survey("survey");
    let cases = [(-1.0, "negative"), (f64::NAN, "missing"), (f64::INFINITY, "infinite"), (1e-20, "negligible")];
    check_cases(cases, |(weight, reason)| {
        let data = add_weights(&data, |row| if row == 6 { weight } else { 1.0 });
        assert_error_contains_all(create_analysis(CFA).weights("w").fit(&data), &["row 7", "w", reason]);
    });
    assert_error_contains_all(create_analysis(CFA).weights("sex").fit(&data), &["line 2", "sex", "not a number"]);
}

#[test]
fn missing_label_is_located() {
    let data = add_column(&load_survey("survey"), "unit", |row| if row == 6 { "" } else { ["a", "b"][row % 2] });
    check_cases([create_analysis(CFA).cluster("unit"), create_analysis(CFA).strata("unit")], |analysis| {
        assert_error_contains(analysis.fit(&data), "line 8, column `unit`: the label is missing");
    });
}

#[test]
fn rows_of_zero_weight_are_dropped_and_counted() {
    let data = add_weights(&load_survey("survey"), |row| f64::from(row >= 73));
    let fit = create_analysis(CFA).weights("w").fit(&data).unwrap();
    assert_eq!(fit.n(), 800);
    assert_text_contains(&fit, &["73 rows were left out because the weight is 0"]);

    let data = add_column(&data, "half", |row| if row < 73 { "early" } else { "late" });
    assert_error_contains_all(create_analysis(CFA).weights("w").group("half").fit(&data), &["early", "the weight 0"]);
}

#[test]
fn single_cluster_is_rejected() {
    let data = add_column(&load_survey("survey"), "site", |_| "only");
    assert_error_contains(create_analysis(CFA).cluster("site").fit(&data), "in one cluster");
    assert_error_contains(create_analysis(CFA).cluster("sex").group("sex").fit(&data), "in one cluster");
    let result = create_analysis(CFA).cluster("site").strata("stratum").fit(&data);
    assert_error_contains_all(result, &["the stratum `H` has only one cluster", "merge"]);
}

#[test]
fn few_clusters_get_a_warning() {
    let data = load_survey("survey");
    let has_warning = |column: &str| {
        let fit = create_analysis(CFA).cluster(column).fit(&data).unwrap();
        fit.diagnostics().iter().any(|diagnostic| matches!(diagnostic, Diagnostic::FewClusters { .. }))
    };
    assert!(has_warning("stratum"));
    assert!(!has_warning("school"));
}

#[test]
fn options_that_ignore_the_design_are_rejected() {
    let data = load_survey("survey_ordinal");
    let clustered = || create_analysis(CFA).cluster("school");
    let cases: [(Analysis, &str); 5] = [
        (clustered().method(Method::Gls), "GLS does not support"),
        (clustered().method(Method::Wls), "WLS does not support"),
        (clustered().estimator(esem::estimator::MaximumLikelihood::new()), "user-defined estimator"),
        (clustered().all_ordered().missing(Missing::Impute), "pairwise"),
        (create_analysis(CFA).weights("y1"), "`y1` is a variable of the model"),
    ];
    check_cases(cases, |(analysis, expected)| assert_error_contains(analysis.fit(&data), expected));
    let matrix = Data::from(create_equicorrelated_summary(0.5, None));
    assert_error_contains(create_analysis("f =~ x1 + x2 + x3").weights("w").fit(&matrix), "a sampling design");
}

#[cfg(feature = "formats")]
#[test]
fn declared_weight_is_offered_by_name() {
    let directory = crate::support::resolve_data_path("hard/spss-declared-weight");
    let data = Data::from_path(directory.join("data.sav")).unwrap();
    let analysis = Analysis::new(esem::Spec::from_path(directory.join("model.lav")).unwrap());
    assert_error_contains_all(analysis.fit(&data), &["weights = \"design_weight\"", "weights = \"none\""]);
    let fit = analysis.weights("design_weight").fit(&data).unwrap();
    assert!(fit.sampling_design().unwrap().effective_size < fit.n() as f64);
}
