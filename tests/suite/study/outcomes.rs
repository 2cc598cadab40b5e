//! Rejection rates, model selection rates, population misfit and eta-squared.

use std::ops::ControlFlow;

use approx::assert_abs_diff_eq;
use esem::FitIndex;
use esem::fit_index::{ChiSquare, Direction};
use esem::simulation::{FixedCutoff, Pattern};
use esem::solution::FitStatistics;
use esem::study::{Design, Rate, Response, Results, Status};

use super::{assert_rate, run_design};
use crate::support::check_cases;

fn create_model_size_subset(replications: usize) -> Design {
    let design = Design::from_path("examples/model_size.toml").unwrap().replications(replications);
    design.factor("factors", [3]).factor("items_per_factor", [5]).sample_sizes([100])
}

/// The ranges are those of an independent program, which ran the whole study.
#[test]
fn model_size_subset_matches_reference_rates() {
    let results = create_model_size_subset(250).run().unwrap();
    let expected = [
        ("correct", 0.3, "chisq", 0.13, 0.14),
        ("correct", 0.3, "cfi", 0.02, 0.05),
        ("correct", 0.3, "tli", 0.13, 0.19),
        ("correct", 0.3, "rmsea", 0.09, 0.10),
        ("correct", 0.3, "mc", 0.11, 0.12),
        ("correct", 0.3, "gamma_hat", 0.0, 0.0),
        ("correct", 0.3, "srmr", 0.0, 0.0),
        ("severe", 0.3, "cfi", 1.0, 1.0),
        ("mild", 0.8, "cfi", 0.07, 0.16),
        ("mild", 0.8, "tli", 0.21, 0.34),
        ("mild", 0.8, "rmsea", 0.26, 0.30),
        ("over", 0.3, "chisq", 0.0, 0.06),
    ];
    check_cases(expected, |(model, correlation, decision, low, high)| {
        let cells = results.select(model, [("correlation", correlation)]);
        let pooled: Rate = cells.iter().map(|cell| cell.rejections(decision).unwrap()).sum();
        assert_eq!(pooled.of, 1000, "every fit converges");
        assert_rate(pooled, low, high);
    });
}

#[test]
fn condition_samples_do_not_depend_on_other_conditions() {
    let complete = create_model_size_subset(10).run().unwrap();
    let partial = create_model_size_subset(10).sample_sizes([50, 100]).run().unwrap();
    let indices = |results: &Results| -> Vec<_> {
        results.select("mild", [("n", 100)]).iter().map(|cell| cell.indices.clone()).collect()
    };
    assert_eq!(indices(&complete), indices(&partial));
    assert_ne!(indices(&complete), indices(&create_model_size_subset(10).seed(2).run().unwrap()));
}

#[test]
fn matrix_and_row_sampling_both_yield_chi_square_distribution() {
    let design = Design::new(Pattern::new(1, 5).population(1).unwrap())
        .sample_sizes([1000])
        .exploratory("efa", 1)
        .rule(FixedCutoff::chi_square_test(0.1).unwrap())
        .index(ChiSquare)
        .quantiles([0.5]);
    check_cases([design.clone(), design.raw_rows()], |design| {
        let results = design.run().unwrap();
        let cell = results.cells().next().unwrap();
        let statistic = cell.index("chisq").unwrap();
        assert_eq!(cell.df, 5);
        assert_rate(cell.rejections("chisq").unwrap(), 0.1, 0.1);
        assert_abs_diff_eq!(statistic.mean.unwrap(), 5.0, epsilon = 0.35);
        assert_abs_diff_eq!(statistic.standard_deviation.unwrap(), 10_f64.sqrt(), epsilon = 0.35);
        assert_abs_diff_eq!(statistic.quantiles[0].unwrap(), 4.351, epsilon = 0.4);
    });
}

#[test]
fn robust_tests_hold_level_and_unscaled_test_does_not() {
    let results = run_design(
        "n = 1500\nreplications = 250
        population = { factors = 1, items_per_factor = 5, skewness = 2, kurtosis = 7 }
        model = [{ simple_structure = true, estimator = ['ml', 'mlm', 'mlr'] }]",
    );
    let rate = |model| results.cell(model, [("n", 1500)]).unwrap().rejections("chisq").unwrap();
    assert!(rate("model ml").value() > Some(0.15));
    assert_rate(rate("model mlm"), 0.05, 0.05);
    assert_rate(rate("model mlr"), 0.05, 0.05);
}

/// With one redundant parameter, AIC errs if a chi-square on 1 df exceeds 2, and BIC if it exceeds ln N.
#[test]
fn information_criteria_selection_rates_match_theory() {
    let results = run_design(
        "n = 1000\npopulation = { factors = 1, items_per_factor = 5 }
        [[model]]\nname = 'true'\nsimple_structure = true
        [[model]]\nname = 'wider'\nsyntax = 'f =~ x5 + x4 + x3 + x2 + x1; x1 ~~ x2'
        [[model]]\nname = 'fewer items'\nsyntax = 'f =~ x1 + x2 + x3 + x4'",
    );
    let cells: Vec<_> = results.cells().collect();
    assert_rate(cells[1].aic_choices, 0.1573, 0.1573);
    assert_rate(cells[1].bic_choices, 0.0086, 0.0086);
    assert_eq!(cells[0].aic_choices.count + cells[1].aic_choices.count, 1000);
    assert_eq!(cells[2].aic_choices.value(), None);
}

/// One factor gives these items equal correlations, which pools the last five eigenvalues.
#[test]
fn population_misfit_matches_closed_form() {
    let results = run_design(
        "n = 50\nreplications = 1\nmodel = [{ factors = [1, 2] }]
        population = { factors = 2, items_per_factor = 3, correlation = 0.8 }",
    );
    let misfits: Vec<_> = results.cells().map(|cell| cell.misfit.unwrap()).collect();
    let first = 3.156_f64;
    let second = 0.804_f64;
    let rest = 0.51_f64;
    let discrepancy = 5.0 * ((second + 4.0 * rest) / 5.0).ln() - second.ln() - 4.0 * rest.ln();
    let baseline = -(first.ln() + second.ln() + 4.0 * rest.ln());
    assert_abs_diff_eq!(misfits[0].discrepancy, discrepancy, epsilon = 1e-9);
    assert_abs_diff_eq!(misfits[0].rmsea.unwrap(), (discrepancy / 9.0).sqrt(), epsilon = 1e-6);
    assert_abs_diff_eq!(misfits[0].cfi.unwrap(), 1.0 - discrepancy / baseline, epsilon = 1e-6);
    assert_eq!(misfits[1].discrepancy, 0.0);
    let report = results.to_string();
    assert!(report.find("True-positive").unwrap() < report.find("False-positive").unwrap());
}

/// A deterministic index: the number of rows times the number of items.
struct ValueCount;

impl FitIndex for ValueCount {
    fn name(&self) -> &str {
        "value_count"
    }

    fn direction(&self) -> Direction {
        Direction::LowerIsBetter
    }

    fn compute(&self, statistics: &FitStatistics) -> Option<f64> {
        Some((statistics.n() * statistics.groups[0].layout.variables().len()) as f64)
    }
}

/// The values 300, 900, 500 and 1,500 have sums of squares of 16, 64 and 4, in tens of thousands.
#[test]
fn eta_squared_is_proportion_of_sum_of_squares() {
    let results = Design::varying(|condition| Pattern::new(1, condition.count("items")?).population(1))
        .factor("items", [3, 5])
        .sample_sizes([100, 300])
        .exploratory("efa", 1)
        .rule(FixedCutoff::new(ValueCount, 1e6).unwrap())
        .replications(2)
        .run()
        .unwrap();
    let list_eta_squared = |within: &[&str], response: Response| -> Vec<_> {
        let effects = results.eta_squared(within).unwrap().into_iter().filter(|effect| effect.response == response);
        effects
            .map(|effect| {
                (effect.factors.join(":"), effect.eta_squared.map(|proportion| (proportion * 84e6).round() / 1e6))
            })
            .collect()
    };
    let named = |name: &str, proportion| (name.to_owned(), proportion);
    let mean = || Response::Mean("value_count".into());
    assert_eq!(
        list_eta_squared(&[], mean()),
        [named("items", Some(16.0)), named("n", Some(64.0)), named("items:n", Some(4.0))]
    );
    assert_eq!(list_eta_squared(&["items"], mean()), [named("n", Some(84.0)), named("n", Some(84.0))]);
    assert!(
        list_eta_squared(&[], Response::RejectionRate("value_count".into()))
            .iter()
            .all(|(_, proportion)| proportion.is_none())
    );
    assert!(results.eta_squared(&["item"]).is_err());
}

#[test]
fn every_replication_is_counted_as_converged_unconverged_or_failed() {
    let design = Design::from_toml(
        "n = 30\nreplications = 100\nmodel = [{ simple_structure = true, ordered = 'all' }]
        [vary]\nanswers = ['one rare', 'nearly constant']
        [population]\nfactors = 1\nitems_per_factor = 4
        proportions = { by = 'answers', values = [[0.03, 0.47, 0.5], [0.04, 0.96]] }",
    );
    let mut failure_count = 0;
    let results =
        design.unwrap().run_each(|_, record| failure_count += usize::from(matches!(record.status, Status::Failed(_))));
    let results = results.unwrap();
    let cells: Vec<_> = results.cells().collect();
    assert!(cells.iter().all(|cell| cell.converged + cell.unconverged + cell.failed == 100));
    // Most samples lack a category of some item, and are fitted with those that they have.
    assert!(cells[0].converged > 90, "{:?}", *cells[0]);
    assert!(cells[1].failed > 30);
    assert!(cells[1].first_failure.as_ref().unwrap().contains("no variance"));
    assert_eq!(cells[0].failed + cells[1].failed, failure_count);
    assert!(results.warnings().iter().any(|warning| warning.contains(&format!("{failure_count} of the 200 fits"))));
}

#[test]
fn saturated_model_has_no_rejection_rate() {
    let results = run_design(
        "n = 200\nreplications = 5\npopulation = { factors = 1, items_per_factor = 3 }\nmodel = [{ factors = 1 }]",
    );
    let cell = results.cells().next().unwrap();
    assert_eq!((cell.converged, cell.rejections("rmsea").unwrap().value()), (5, None));
}

#[test]
fn corrections_and_tailored_cutoffs_hold_level_in_small_samples() {
    let results = run_design(
        "n = 40\nreplications = 120\npopulation = { factors = 2, items_per_factor = 8 }
        model = [{ factors = 2 }]\ncutoffs = { chisq = 0.05, chisq_bartlett = 0.05 }
        tailored = { indices = ['chisq'], replications = 39 }",
    );
    let rate = |name| results.cells().next().unwrap().rejections(name).unwrap();
    assert!(rate("chisq").value() > Some(0.3));
    assert_rate(rate("chisq_bartlett"), 0.05, 0.07);
    assert_rate(rate("tailored_chisq"), 0.05, 0.05);
}

#[test]
fn cancelled_run_returns_completed_conditions() {
    let design = create_model_size_subset(10);
    let stop_halfway = |progress: esem::run::Progress| {
        if 2 * progress.done > progress.total { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let partial = design.run_with(stop_halfway).unwrap();
    let complete = design.run().unwrap();
    assert!(partial.is_partial());
    assert!(!complete.is_partial());
    assert!(partial.eta_squared(&["n"]).is_err());
    assert!(partial.cells().map(|cell| (*cell).clone()).eq(complete.cells().take(16).map(|cell| (*cell).clone())));
    assert_eq!(serde_json::from_str::<Results>(&serde_json::to_string(&complete).unwrap()).unwrap(), complete);
}

/// The model is true. By its robust CFI and RMSEA, the usual cutoffs would reject it in two samples of three.
#[test]
fn rare_categories_do_not_make_default_cutoffs_reject_true_model() {
    let results = run_design(
        "n = 400\nreplications = 100\nmodel = [{ simple_structure = true, ordered = 'all' }]
        population = { factors = 2, items_per_factor = 6, correlation = 0.4, proportions = [0.88, 0.12] }",
    );
    let cell = results.cells().next().unwrap();
    check_cases(["cfi", "rmsea"], |index| {
        assert_rate(cell.rejections(index).unwrap(), 0.0, 0.05);
    });
}
