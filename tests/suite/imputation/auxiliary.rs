//! Auxiliary variables, against the same saturated correlates written in model syntax.

use esem::comparison::{DifferenceTest, NoTest};
use esem::model::Equal;
use esem::rotation::Varimax;
use esem::{Analysis, Diagnostic, Spec};

use super::{TWO_FACTORS, assert_same_results};
use crate::support::{assert_near, assert_text_contains, create_analysis, create_ml_analysis, load_data, reload_fit};

const MODEL: &str = "f1 =~ y1 + y2 + y3; f2 =~ y4 + y5 + y6";
const SATURATED_CORRELATE: &str = "a1 ~~ y1 + y2 + y3 + y4 + y5 + y6";

#[test]
fn results_match_written_saturated_correlates() {
    let data = load_data("auxiliary.csv");
    let fit_both = |syntax: &str| {
        let actual = create_analysis(syntax).auxiliary(["a1"]).fit(&data).unwrap();
        (actual, create_analysis(&format!("{syntax}; {SATURATED_CORRELATE}")).fit(&data).unwrap())
    };
    let (actual, expected) = fit_both(MODEL);
    for name in ["chisq", "df", "npar", "logl", "rmsea"] {
        assert_near(actual.index(name).unwrap(), expected.index(name).unwrap(), 1e-4);
    }
    for row in actual.parameters().iter().filter(|row| row.free) {
        let estimate = expected.parameter(&row.term.to_string()).unwrap().estimate;
        assert_near(row.estimate.value, estimate.value, 1e-5);
        assert_near(row.estimate.standard_error.unwrap(), estimate.standard_error.unwrap(), 1e-4);
    }

    let (actual_free, expected_free) = fit_both(&format!("{MODEL}; f1 =~ y6"));
    let difference = DifferenceTest::new(&actual, &actual_free).unwrap();
    assert_near(difference.unscaled, DifferenceTest::new(&expected, &expected_free).unwrap().unscaled, 1e-4);
    let index = actual.modification_indices().unwrap().find(0, "f1 =~ y6").unwrap().mi_uncorrected;
    assert!((index / difference.unscaled - 1.0).abs() < 0.3, "{index} against {}", difference.unscaled);
    let without = create_analysis(MODEL).fit(&data).unwrap();
    assert!(matches!(DifferenceTest::new(&without, &actual_free), Err(NoTest::DifferentVariables(_))));
}

#[test]
fn auxiliary_variables_do_not_change_the_fit_of_complete_data() {
    let data = load_data("hs.csv");
    let syntax = format!("{TWO_FACTORS}; visual + textual ~ x9");
    let analysis = create_ml_analysis(&syntax).group("school").equal([Equal::Loadings, Equal::Intercepts]);
    let expected = analysis.fit(&data).unwrap();
    let actual = analysis.auxiliary(["x7", "x8"]).fit(&data).unwrap();
    assert_same_results(&actual, &expected, 1e-5);
    assert!(actual.diagnostics().contains(&Diagnostic::AuxiliaryWithoutEffect));
    assert!(!actual.diagnostics().iter().any(|diagnostic| matches!(diagnostic, Diagnostic::EqualityOverridden { .. })));
    // Each group has kp + k(k + 3)/2 further parameters, for k = 2 and p = 7.
    assert_eq!(actual.index("npar").unwrap(), expected.index("npar").unwrap() + 2.0 * 19.0);
    let [actual_index, expected_index] = [&actual, &expected].map(|fit| fit.modification_indices().unwrap()[0].mi);
    assert_near(actual_index, expected_index, 1e-3);
}

#[test]
fn saved_fit_keeps_the_results_and_can_be_rotated() {
    let data = load_data("auxiliary.csv");
    let analysis = Analysis::new(Spec::efa(2, ["y1", "y2", "y3", "y4", "y5", "y6"])).auxiliary(["a1", "a2"]);
    let fit = analysis.fit(&data).unwrap();
    let loaded = reload_fit(&fit);
    assert_eq!(loaded.detailed_report().to_string(), fit.detailed_report().to_string());
    assert_eq!(loaded.auxiliary_variables(), ["a1", "a2"]);
    assert_text_contains(loaded.command_line().unwrap(), &["--auxiliary a1,a2"]);
    assert_same_results(&loaded.rotate(Varimax).unwrap(), &analysis.rotation(Varimax).fit(&data).unwrap(), 1e-6);
}
