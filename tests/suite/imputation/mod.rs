//! Stacked imputed tables and auxiliary variables.

mod auxiliary;
mod invalid_input;
mod pooling;
mod procedures;

use esem::{Analysis, Data, Fit, Spec};

use crate::support::{assert_near, load_data, map_numeric_values};

/// The number of rows in each of the five tables of `hs_imputed.csv`.
const TABLE_ROW_COUNT: usize = 301;
const TWO_FACTORS: &str = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6";

fn create_esem_analysis() -> Analysis {
    Analysis::new(Spec::efa(2, ["x1", "x2", "x3", "x4", "x5", "x6"]))
}

fn fit_tables(analysis: Analysis) -> Fit {
    analysis.imputation("imp").fit(&load_data("hs_imputed.csv")).unwrap()
}

/// Returns `table_count` copies of the first imputed table, numbered from 1 in the column `imp`.
fn repeat_first_table(table_count: usize) -> Data {
    let rows: Vec<usize> = (0..table_count * TABLE_ROW_COUNT).map(|row| row % TABLE_ROW_COUNT).collect();
    let copies = load_data("hs_imputed.csv").select_rows(&rows).unwrap();
    map_numeric_values(
        &copies,
        |name, row, value| if name == "imp" { (row / TABLE_ROW_COUNT + 1) as f64 } else { value },
    )
}

/// Asserts that the estimates, standard errors, standardised values and unscaled tests agree within `tolerance`.
fn assert_same_results(actual: &Fit, expected: &Fit, tolerance: f64) {
    assert_eq!(actual.parameters().len(), expected.parameters().len());
    for (actual, expected) in actual.parameters().iter().zip(expected.parameters()) {
        assert_eq!((&actual.term, actual.free), (&expected.term, expected.free));
        assert_near(actual.estimate.value, expected.estimate.value, tolerance);
        let [actual_error, expected_error] = [actual, &expected].map(|row| row.estimate.standard_error.unwrap_or(0.0));
        assert_near(actual_error, expected_error, tolerance);
        assert_near(actual.standardised.unwrap().value, expected.standardised.unwrap().value, tolerance);
    }
    for name in ["chisq", "baseline_chisq", "srmr"] {
        assert_near(actual.index(name).unwrap(), expected.index(name).unwrap(), 10.0 * tolerance);
    }
}
