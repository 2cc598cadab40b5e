//! A custom estimator, rotation criterion and fit index in simulations, each against an equivalent built-in one.

use approx::assert_relative_eq;
use esem::cutoffs::{CutoffSimulation, Tailored};
use esem::fit_index::{Direction, Rmsea, by_name};
use esem::nalgebra::DMatrix;
use esem::rotation::Quartimin;
use esem::simulation::{FixedCutoff, Pattern, Population};
use esem::solution::FitStatistics;
use esem::study::Design;
use esem::{Analysis, FitIndex, Method, RotationCriterion, Spec};

use crate::support::check_cases;
use crate::traits::SumOfSquares;

struct CustomQuartimin;

impl RotationCriterion for CustomQuartimin {
    fn name(&self) -> &str {
        "own quartimin"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        Quartimin.evaluate(loadings, gradient)
    }
}

struct RmseaPercent;

impl FitIndex for RmseaPercent {
    fn name(&self) -> &str {
        "rmsea_percent"
    }

    fn direction(&self) -> Direction {
        Direction::LowerIsBetter
    }

    fn compute(&self, statistics: &FitStatistics) -> Option<f64> {
        Some(100.0 * Rmsea.compute(statistics)?)
    }
}

/// Returns a population, and its analysis with custom components and with built-in ones.
fn create_equivalent_analyses() -> (Population, [Analysis; 2]) {
    let population = Pattern::new(2, 4).factor_correlation(0.3).population(1).unwrap();
    let model = Analysis::new(Spec::efa(2, population.names()));
    let custom = model.clone().estimator(SumOfSquares).rotation(CustomQuartimin);
    (population, [custom, model.method(Method::Ulsmv).rotation(Quartimin)])
}

#[test]
fn custom_components_match_built_in_ones_in_study() {
    let (population, [custom, built_in]) = create_equivalent_analyses();
    let design = Design::new(population)
        .sample_sizes([200])
        .model("outside", custom)
        .model("built in", built_in)
        .rule(FixedCutoff::new(RmseaPercent, 2.0).unwrap())
        .rule(FixedCutoff::new(by_name("rmsea").unwrap(), 0.02).unwrap())
        .rule(Tailored::new([RmseaPercent], 39, 0.05).unwrap())
        .parameters()
        .replications(10);
    let results = design.run().unwrap();
    let [custom, built_in] = ["outside", "built in"].map(|model| results.cell(model, [("n", 200)]).unwrap());
    assert_eq!(custom.rejections("rmsea_percent"), built_in.rejections("rmsea"));
    assert_eq!(
        (custom.rejections("tailored_rmsea_percent").unwrap().of, custom.misfit.unwrap().discrepancy),
        (10, 0.0)
    );
    let [custom, built_in] = [custom, built_in].map(|cell| cell.standardised_parameter("f1 ~~ f2").unwrap());
    assert_relative_eq!(custom.mean.unwrap(), built_in.mean.unwrap(), max_relative = 1e-3);
    assert_relative_eq!(
        custom.mean_standard_error.unwrap(),
        built_in.mean_standard_error.unwrap(),
        max_relative = 1e-3
    );
    assert_relative_eq!(custom.limit.unwrap().value, 0.3, epsilon = 1e-3);
}

#[test]
fn custom_components_match_built_in_ones_in_simulated_cutoffs() {
    let (population, analyses) = create_equivalent_analyses();
    let [custom, built_in] = analyses.map(|analysis| {
        let fit = analysis.fit(&population.draw(300, 1).unwrap()).unwrap();
        CutoffSimulation::new(&fit).index(RmseaPercent).replications(40).assess().unwrap().cutoffs
    });
    check_cases([0, 2], |level| {
        let expected = 100.0 * built_in.cutoff(level, "rmsea").unwrap();
        assert_relative_eq!(custom.cutoff(level, "rmsea_percent").unwrap(), expected, max_relative = 1e-3);
    });
}
