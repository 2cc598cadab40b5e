//! Properties of the pooled estimates and tests.

use esem::model::{Equal, FactorScale};
use esem::rotation::{Quartimin, Varimax};
use esem::sample::Missing;
use esem::solution::PoolingRule;
use esem::{Data, Diagnostic, Fit, Method};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

use super::{TABLE_ROW_COUNT, TWO_FACTORS, assert_same_results, create_esem_analysis, fit_tables, repeat_first_table};
use crate::support::{
    assert_near, assert_text_contains, compute_mean, create_analysis, create_ml_analysis, load_data,
    map_numeric_values, reload_fit, run_with_threads,
};

#[test]
fn identical_tables_reproduce_the_single_fit() {
    let analyses = [
        create_analysis(&format!("{TWO_FACTORS}; textual ~ b*visual + ageyr; double := 2*b")),
        create_esem_analysis(),
        create_analysis(TWO_FACTORS).method(Method::Ulsmv),
    ];
    for analysis in analyses {
        let single = analysis.fit(&repeat_first_table(1)).unwrap();
        let pooled = analysis.imputation("imp").fit(&repeat_first_table(3)).unwrap();
        assert_same_results(&pooled, &single, 1e-5);
        assert!(pooled.diagnostics().contains(&Diagnostic::IdenticalTables));
        let test = pooled.pooling().unwrap().test();
        assert_eq!((test.ariv, test.denominator_df), (0.0, None));
        assert!(pooled.parameters().iter().all(|row| row.estimate.df.is_none()));
        let [actual, expected] = [&pooled, &single].map(|fit| fit.estimate_unbiased_srmr().unwrap());
        assert_near(actual.value, expected.value, 1e-6);
        assert_near(actual.standard_error.unwrap(), expected.standard_error.unwrap(), 1e-6);
    }
}

#[test]
fn row_order_and_thread_count_do_not_change_the_results() {
    let data = load_data("hs_imputed.csv");
    let analysis = create_esem_analysis().group("school").group_order(["Pasteur"]).imputation("imp");
    let [serial, parallel] = [1, 3].map(|count| run_with_threads(count, || analysis.fit(&data).unwrap()));
    assert_eq!(serial.parameters(), parallel.parameters());
    assert_eq!(serial.statistics(), parallel.statistics());

    let mut rows: Vec<usize> = (0..data.rows().unwrap()).collect();
    rows.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    assert_same_results(&analysis.fit(&data.select_rows(&rows).unwrap()).unwrap(), &serial, 1e-4);
}

#[test]
fn factors_are_matched_before_they_are_pooled() {
    // The loadings of x4, x5 and x6 have the signs (+, −, +) in the first table, and (+, −, −) in the second. Rotated
    // alone, the second would be reflected to make their sum positive.
    let data = map_numeric_values(&repeat_first_table(2), |name, row, value| {
        if name == "x5" || (name == "x6" && row >= TABLE_ROW_COUNT) { -value } else { value }
    });
    let analysis = create_esem_analysis().rotation(Quartimin);
    let second_rows: Vec<usize> = (TABLE_ROW_COUNT..2 * TABLE_ROW_COUNT).collect();
    let alone = analysis.fit(&data.select_rows(&second_rows).unwrap()).unwrap();
    let pooled = analysis.imputation("imp").fit(&data).unwrap();
    let sum_x4_loadings =
        |fit: &Fit| ["f1", "f2"].iter().map(|factor| fit.loadings().get("x4", factor).unwrap()).sum::<f64>();
    assert!(sum_x4_loadings(&alone) < -0.5);
    assert!(sum_x4_loadings(&pooled) > 0.5);
    assert_text_contains(&pooled, &["A factor in imputed table 2 has a congruence below .9"]);
}

#[test]
fn pooled_solution_implies_the_mean_rotated_estimates() {
    let syntax = "efa('e')*f1 + efa('e')*f2 =~ x1 + x2 + x3 + x4 + x5 + x6; speed =~ x7 + x8 + x9
        speed ~ f1 + f2; f1 + f2 ~ ageyr";
    let fit = fit_tables(create_ml_analysis(syntax).group("school").equal([Equal::Loadings, Equal::Intercepts]));
    let tables = fit.pooling().unwrap().tables();
    for (index, row) in fit.parameters().iter().enumerate() {
        let values: Vec<f64> = tables.iter().map(|table| table.parameters()[index].estimate.value).collect();
        assert_near(row.estimate.value, compute_mean(&values), 1e-12);
    }
    // The implied covariance of two items comes from the unrotated solution, and must agree with the rotated values.
    for (group, statistics) in fit.groups().iter().zip(&fit.statistics().unwrap().groups) {
        let loadings = group.loadings();
        let common = &loadings.values * &group.factor_covariances().values * loadings.values.transpose();
        let find = |names: &[String], item: &str| names.iter().position(|name| name == item).unwrap();
        let variables = statistics.layout.variables();
        assert_near(
            common[(find(&loadings.rows, "x1"), find(&loadings.rows, "x8"))],
            statistics.implied.covariance[(find(variables, "x1"), find(variables, "x8"))],
            1e-10,
        );
    }
}

#[test]
fn tests_and_intervals_use_the_t_distribution() {
    let fit = fit_tables(create_ml_analysis(TWO_FACTORS));
    let estimate = fit.parameter("visual ~~ textual").unwrap().estimate;
    assert_near(estimate.df.unwrap(), 4.0 / estimate.fmi.unwrap().powi(2), 1e-9);
    let (lower, upper) = estimate.interval(0.95).unwrap();
    assert!(upper - lower > 2.0 * 1.96 * estimate.standard_error.unwrap());
    assert_near(estimate.interval(1.0 - estimate.pvalue().unwrap()).unwrap().0, 0.0, 1e-6);

    let covariance = fit.parameter_covariance().unwrap();
    for row in fit.parameters().iter().filter(|row| row.free) {
        let variance = covariance.get(&row.name(), &row.name()).unwrap();
        assert_near(variance.sqrt(), row.estimate.standard_error.unwrap(), 1e-10);
    }
}

#[test]
fn unweighted_least_squares_test_does_not_depend_on_the_unit() {
    let data = load_data("hs_imputed.csv");
    let rescaled = map_numeric_values(&data, |name, _, value| if name == "imp" { value } else { 10.0 * value });
    let analysis = create_analysis(TWO_FACTORS).method(Method::Ulsmv).imputation("imp");
    let [actual, expected] = [&rescaled, &data].map(|data| analysis.fit(data).unwrap().pooling().unwrap().test());
    assert_eq!(actual.rule, PoolingRule::D2);
    assert_near(actual.ariv, expected.ariv, 1e-5);
    assert_near(actual.test.chi_square(), expected.test.chi_square(), 1e-4);
}

#[test]
fn saved_fit_keeps_the_pooled_results_and_can_be_rotated() {
    let fit = fit_tables(create_esem_analysis());
    let loaded = reload_fit(&fit);
    assert_eq!(loaded.detailed_report().to_string(), fit.detailed_report().to_string());
    assert_eq!(loaded.analyse_residuals().is_some(), fit.analyse_residuals().is_some());
    assert_text_contains(&fit, &["5 imputed tables", "pooled F test"]);
    assert_text_contains(loaded.command_line().unwrap(), &["--imputation imp"]);
    let expected = fit_tables(create_esem_analysis().rotation(Varimax));
    let actual = loaded.rotate(Varimax).unwrap();
    assert_same_results(&actual, &expected, 1e-6);
    assert_near(actual.index("logl").unwrap(), expected.index("logl").unwrap(), 1e-6);

    let mut corrupt = serde_json::to_value(&fit).unwrap();
    corrupt["pooling"]["tables"][1]["groups"][0]["parameters"].as_array_mut().unwrap().pop();
    assert!(serde_json::from_value::<Fit>(corrupt).is_err());
}

/// Returns the imputed tables, of which those in `numbers` have a negative product of the covariances of x4, x5 and x6.
fn create_inconsistent_tables(numbers: &[usize]) -> Data {
    let source = load_data("hs_imputed.csv");
    let get_value = |name: &str, row: usize| source.numeric(name).unwrap()[row];
    map_numeric_values(&source, |name, row, value| {
        if name == "x6" && numbers.contains(&(row / TABLE_ROW_COUNT + 1)) {
            get_value("x4", row) - 0.9 * get_value("x5", row) + 0.3 * get_value("x7", row)
        } else {
            value
        }
    })
}

#[test]
fn tables_that_do_not_converge_are_left_out_of_everything() {
    let analysis = create_ml_analysis("f =~ x4 + x5 + x6").factor_scale(FactorScale::UnitVariance).imputation("imp");
    let data = create_inconsistent_tables(&[5]);
    let fit = analysis.fit(&data).unwrap();
    assert_eq!(fit.pooling().unwrap().table_numbers(), [1, 2, 3, 4]);
    assert_text_contains(&fit, &["did not converge in imputed table 5"]);
    let first_rows: Vec<usize> = (0..4 * TABLE_ROW_COUNT).collect();
    assert_same_results(&fit, &analysis.fit(&data.select_rows(&first_rows).unwrap()).unwrap(), 1e-5);

    let failed = analysis.fit(&create_inconsistent_tables(&[1, 2, 3, 5])).unwrap();
    assert!(!failed.is_converged());
    assert!(failed.pooling().is_none());
    assert_text_contains(reload_fit(&failed), &["tables 1, 2, 3, 5"]);
}

#[test]
fn inadmissible_tables_are_pooled_and_listed() {
    let fit = create_ml_analysis("f =~ x4 + x5 + x6").imputation("imp").fit(&create_inconsistent_tables(&[2])).unwrap();
    assert_eq!(fit.pooling().unwrap().tables().len(), 5);
    assert_text_contains(&fit, &["inadmissible in imputed table 2"]);
}

#[test]
fn values_that_were_not_imputed_use_full_information_on_request() {
    let data = map_numeric_values(&repeat_first_table(2), |name, row, value| {
        if name == "x2" && row % TABLE_ROW_COUNT < 40 { f64::NAN } else { value }
    });
    let analysis = create_analysis(TWO_FACTORS).missing(Missing::Fiml);
    let single = analysis.fit(&data.select_rows(&Vec::from_iter(0..TABLE_ROW_COUNT)).unwrap()).unwrap();
    assert_same_results(&analysis.imputation("imp").fit(&data).unwrap(), &single, 1e-5);
}
