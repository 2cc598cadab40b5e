//! Tests of the parameter table, the covariance matrix and the lookups. Expected values are lavaan's, from the cases in
//! `tests/data/lavaan`.

use std::assert_matches;

use approx::assert_relative_eq;

use crate::moments::LabelledMatrix;
use crate::rotation::Quartimin;
use crate::{Analysis, Convention, Data, Error, Fit, Method, Spec};

fn fit_case(case: &str, data_file: &str, configure: impl FnOnce(Analysis) -> Analysis) -> Fit {
    let spec = Spec::from_path(format!("tests/data/lavaan/{case}/model.lav")).unwrap();
    let analysis = Analysis::new(spec).method(Method::Ml).convention(Convention::Lavaan);
    configure(analysis).fit(&Data::from_path(format!("tests/data/{data_file}")).unwrap()).unwrap()
}

fn fit_cfa() -> Fit {
    fit_case("core/cfa-marker", "hs.csv", |analysis| analysis)
}

fn fit_groups() -> Fit {
    fit_case("groups/cfa-partial", "hs.csv", |analysis| analysis.group("school"))
}

fn fit_esem() -> Fit {
    fit_case("structural/esem-mediation", "paths.csv", |analysis| analysis.rotation(Quartimin))
}

/// Returns the standard error of the linear combination of estimates with these names and weights.
fn compute_combined_standard_error(covariance: &LabelledMatrix, weights: &[(&str, f64)]) -> f64 {
    let mut variance = 0.0;
    for (row, row_weight) in weights {
        for (column, column_weight) in weights {
            variance += row_weight * column_weight * covariance.get(row, column).unwrap();
        }
    }
    variance.sqrt()
}

#[test]
fn parameter_table_lists_each_group_and_then_defined_parameters() {
    let rows = fit_groups().parameters();
    let (defined, grouped) = rows.split_last().unwrap();
    assert!(grouped.is_sorted_by_key(|row| row.group));
    assert_eq!(grouped[0].group, Some(0));
    assert_eq!(defined.group, None);
    assert_eq!(defined.name(), "gap");
    assert_relative_eq!(defined.estimate.value, -0.142_771_62, epsilon = 1e-4);

    let residual = rows.iter().find(|row| row.name() == "x2~~x2.g2").unwrap();
    assert_eq!(residual.group, Some(1));
    assert_relative_eq!(residual.estimate.value, 0.944_859_48, epsilon = 1e-4);
}

#[test]
fn covariance_diagonal_equals_squared_standard_errors_of_free_rows() {
    for fit in [fit_cfa(), fit_groups(), fit_esem()] {
        let covariance = fit.parameter_covariance().unwrap();
        let rows: Vec<_> = fit.parameters().into_iter().filter(|row| row.free).collect();
        assert_eq!(covariance.rows, rows.iter().map(|row| row.name()).collect::<Vec<_>>());
        assert_eq!(covariance.values, covariance.values.transpose());
        for (row, variance) in rows.iter().zip(&covariance.values.diagonal()) {
            assert_relative_eq!(variance.sqrt(), row.estimate.standard_error.unwrap(), max_relative = 1e-9);
        }
    }
}

#[test]
fn covariance_across_groups_reproduces_lavaan_error_of_difference() {
    let covariance = fit_groups().parameter_covariance().unwrap();
    let error = compute_combined_standard_error(&covariance, &[("visual=~x3", 1.0), ("visual=~x3.g2", -1.0)]);
    assert_relative_eq!(error, 0.196_900_84, max_relative = 1e-4);
}

#[test]
fn rotated_covariance_reproduces_lavaan_error_of_indirect_effect() {
    let fit = fit_esem();
    let get_value = |name| fit.parameter(name).unwrap().estimate.value;
    let gradient =
        [("f1~w2", get_value("b1")), ("z~f1", get_value("a1")), ("f2~w2", get_value("b2")), ("z~f2", get_value("a2"))];
    let error = compute_combined_standard_error(&fit.parameter_covariance().unwrap(), &gradient);
    assert_relative_eq!(error, 0.036_116_053, max_relative = 1e-3);
}

#[cfg(feature = "report")]
#[test]
fn fit_round_trips_through_json_text() {
    let fit = fit_esem();
    let json = fit.to_saved_json().unwrap();
    let restored = Fit::from_saved_json(&json).unwrap();
    assert_eq!(restored.to_saved_json().unwrap(), json);
    assert_eq!(restored.parameters(), fit.parameters());
    assert_eq!(restored.parameter_covariance().unwrap(), fit.parameter_covariance().unwrap());
    assert!(Fit::from_saved_json(&json[..100]).unwrap_err().to_string().contains("corrupt"));
}

#[test]
fn lookups_return_lavaan_values() {
    let fit = fit_cfa();
    assert_relative_eq!(fit.index("RMSEA").unwrap(), 0.092_121_484, epsilon = 1e-6);
    assert_relative_eq!(fit.index("rmsea.ci.lower").unwrap(), 0.071_418_49, epsilon = 1e-5);
    assert_relative_eq!(fit.index("logl").unwrap(), -3737.7449, epsilon = 1e-3);
    assert_relative_eq!(fit.loadings().get("x2", "visual").unwrap(), 0.553_500_19, epsilon = 1e-4);
    assert_relative_eq!(
        fit.standardised_loadings().unwrap().get("x2", "visual").unwrap(),
        0.423_600_65,
        epsilon = 1e-4
    );

    let fit = fit_groups();
    let residual = fit.group("Grant-White").unwrap().parameter("x2 ~~ x2").unwrap();
    assert_relative_eq!(residual.estimate.value, 0.944_859_48, epsilon = 1e-4);
}

#[test]
fn unknown_names_fail_with_nearest_candidate() {
    let fit = fit_groups();
    let cases = [
        (fit.index("rmsae").unwrap_err(), "`rmsea`"),
        (fit.parameter("visaul =~ x2").unwrap_err(), "`visual =~ x2`"),
        (fit.group("Pastuer").unwrap_err(), "`Pasteur`"),
    ];
    for (error, expected) in cases {
        assert_matches!(error, Error::NotFound { .. });
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert_matches!(fit.index("wrmr"), Err(Error::Argument { .. }));
}

#[test]
fn results_that_require_convergence_fail_without_it() {
    let mut unrotated = fit_cfa().into_unrotated();
    unrotated.convergence.converged = false;
    let fit = unrotated.rotate().unwrap();
    assert_matches!(fit.index("cfi"), Err(Error::NotConverged { .. }));
    assert_matches!(fit.parameter_covariance(), Err(Error::NotConverged { .. }));
}
