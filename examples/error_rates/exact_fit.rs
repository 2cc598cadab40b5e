//! The level and the power of the test of exact fit and of published alternatives, and the coverage of intervals.

use esem::Fit;
use esem::fit_tests::FitTest;

use crate::generator::*;
use crate::rates::{indicate_rejection, print_header, print_row, simulate_rates};

const ROW_COUNTS: [usize; 4] = [100, 200, 500, 2000];
const REPLICATIONS: usize = 400;
/// For the comparisons of tests.
const COMPARISON_REPLICATIONS: usize = 200;
/// For incomplete and ordinal data, and for 60 items.
const SLOW_REPLICATIONS: usize = 100;
/// The rows from which the population loading of discretised items is computed.
const POPULATION_ROWS: usize = 400_000;
const TEST_NAMES: [&str; 7] = ["`exact_fit`", "χ²", "scaled χ²", "`rls`", "`peba4`", "`peba4_rls`", "`peba4_ug_rls`"];
const PUBLISHED_TESTS: [FitTest; 4] = [FitTest::Rls, FitTest::Peba4, FitTest::Peba4Rls, FitTest::Peba4UnbiasedRls];

/// Returns the rejection indicator of each of `TEST_NAMES`, or `None` for a published test not in `additional_tests`.
fn run_tests(fit: &Fit, additional_tests: &[FitTest]) -> Option<[Option<f64>; 7]> {
    let tests = fit.run_selected_tests(additional_tests);
    let [rls, peba, peba_rls, peba_unbiased] =
        [tests.rls, tests.peba4, tests.peba4_rls, tests.peba4_unbiased_rls].map(|test| test.map(|test| test.pvalue));
    let indices = fit.indices()?;
    let exact = Some(fit.exact_fit()?.pvalue);
    Some(
        [exact, indices.plain.pvalue, indices.leading().pvalue, rls, peba, peba_rls, peba_unbiased]
            .map(indicate_rejection),
    )
}

/// Returns the standardised loading that the items have when they are analysed as `kind` declares.
fn compute_population_loading(kind: DataKind) -> f64 {
    if kind.is_ordinal || matches!(kind.margin, Margin::Normal | Margin::HeavyTails) {
        return LOADING;
    }
    let complete = DataKind { deletion: Deletion::None, ..kind };
    let fit = Model::Cfa(FactorStructure::new(1, 4)).fit_sample(complete, POPULATION_ROWS, 0).expect("it converges");
    fit.groups()[0].standardised_loadings().expect("the variances are positive").values.mean()
}

/// Returns the proportion of a CFA's standardised loadings whose 95% interval contains `expected`.
fn compute_coverage(fit: &Fit, expected: f64) -> Option<f64> {
    let loadings = fit.groups()[0].parameters().iter().filter(|row| row.term.op == esem::spec::Op::Loading);
    let intervals: Vec<(f64, f64)> = loadings.map(|row| row.standardised?.interval(0.95)).collect::<Option<_>>()?;
    let covering = intervals.iter().filter(|(lower, upper)| (lower..=upper).contains(&&expected));
    Some(covering.count() as f64 / intervals.len() as f64)
}

const COMPLETE_KINDS: [DataKind; 5] = [NORMAL, LIKERT, FLOOR, RESPONSE_STYLE, HEAVY_TAILS];

fn list_all_kinds() -> Vec<DataKind> {
    [&COMPLETE_KINDS[..], &[LIKERT_MCAR, NORMAL_MAR, ORDINAL, ORDINAL_FLOOR, ORDINAL_MAR]].concat()
}

pub fn print_levels() {
    let designs = [
        (Model::Cfa(FactorStructure::new(4, 5)), list_all_kinds()),
        (Model::Esem(FactorStructure::new(3, 5), 3), list_all_kinds()),
        (Model::Esem(FactorStructure::new(6, 10), 6), vec![LIKERT]),
    ];
    let columns = ["model", "data", "100", "200", "500", "2,000", "100", "200", "500", "2,000"];
    print_header("True models rejected by `exact_fit`, and by the scaled χ², at each N", 2, &columns);
    for (model, kinds) in designs {
        let name = model.format_name();
        let is_large = model.structure().list_items().len() > 30;
        for kind in kinds {
            let is_slow = is_large || kind.is_ordinal || kind.deletion != Deletion::None;
            let count = if is_slow { SLOW_REPLICATIONS } else { REPLICATIONS };
            let means = ROW_COUNTS.map(|row_count| {
                let replicate = |seed| run_tests(&model.fit_sample(kind, row_count, seed)?, &[]);
                simulate_rates(&format!("{name} {} {row_count}", kind.name), count, replicate)
            });
            print_row(&[&name, kind.name], [0, 2].into_iter().flat_map(|test| means.map(|means| means[test])));
        }
    }
}

pub fn print_test_comparison() {
    let columns = [&["model", "data", "N"], &TEST_NAMES[..]].concat();
    print_header("True models rejected by each test", 3, &columns);
    let cfa = Model::Cfa(FactorStructure::new(4, 5));
    let esem = Model::Esem(FactorStructure::new(3, 10), 3);
    let cfa_conditions = COMPLETE_KINDS.into_iter().flat_map(|kind| [(cfa, kind, 100), (cfa, kind, 500)]);
    let esem_conditions = [NORMAL, LIKERT, FLOOR].map(|kind| (esem, kind, 100));
    for (model, kind, row_count) in cfa_conditions.chain(esem_conditions) {
        let name = model.format_name();
        let rates =
            simulate_rates(&format!("rivals {name} {} {row_count}", kind.name), COMPARISON_REPLICATIONS, |seed| {
                run_tests(&model.fit_sample(kind, row_count, seed)?, &PUBLISHED_TESTS)
            });
        print_row(&[&name, kind.name, &row_count.to_string()], rates);
    }
}

pub fn print_coverage() {
    print_header("Coverage of the CFA's standardised loadings, at each N", 1, &["data", "200", "1,000"]);
    let model = Model::Cfa(FactorStructure::new(4, 5));
    for kind in list_all_kinds() {
        let loading = compute_population_loading(kind);
        let rates = [200, 1000].map(|row_count| {
            let replicate = |seed| Some([compute_coverage(&model.fit_sample(kind, row_count, seed)?, loading)]);
            simulate_rates(&format!("coverage {} {row_count}", kind.name), SLOW_REPLICATIONS, replicate)[0]
        });
        print_row(&[kind.name], rates);
    }
}

pub fn print_power() {
    let columns = [&["model", "data", "N"], &TEST_NAMES[..]].concat();
    print_header("Models with two factors rejected, where there are three that correlate .8", 3, &columns);
    for items_per_factor in [5, 10] {
        let model = Model::Esem(FactorStructure { correlation: 0.8, ..FactorStructure::new(3, items_per_factor) }, 2);
        let name = model.format_name();
        for (kind, row_count) in [(NORMAL, 100), (NORMAL, 200), (LIKERT, 200), (RESPONSE_STYLE, 200), (FLOOR, 500)] {
            let rates =
                simulate_rates(&format!("power {name} {} {row_count}", kind.name), COMPARISON_REPLICATIONS, |seed| {
                    run_tests(&model.fit_sample(kind, row_count, seed)?, &PUBLISHED_TESTS)
                });
            print_row(&[&name, kind.name, &row_count.to_string()], rates);
        }
    }
}
