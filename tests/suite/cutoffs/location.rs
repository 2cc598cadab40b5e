//! The source of misfit that an assessment names, in populations whose source is known.

use esem::cutoffs::{Assessment, CutoffSimulation, MisfitSource, Verdict};
use esem::model::Equal;
use esem::simulation::{Pattern, Population};
use esem::{Analysis, Data, Spec};

use crate::support::create_analysis;

const CFA: &str = "f =~ x1 + x2 + x3 + x4 + x5; g =~ x6 + x7 + x8 + x9 + x10; h =~ x11 + x12 + x13 + x14 + x15";
const POPULATION_SYNTAX: &str =
    "f =~ .7*x1 + .7*x2 + .7*x3 + .7*x4 + .7*x5; g =~ .7*x6 + .7*x7 + .7*x8 + .7*x9 + .7*x10
    h =~ .7*x11 + .7*x12 + .7*x13 + .7*x14 + .7*x15; f ~~ .3*g + .3*h; g ~~ .3*h";

fn create_population(omitted: &str) -> Population {
    Population::from_spec(&format!("{POPULATION_SYNTAX}\n{omitted}").parse().unwrap()).unwrap()
}

fn draw_data(omitted: &str) -> Data {
    create_population(omitted).draw(1000, 1).unwrap()
}

fn fit_and_assess(analysis: Analysis, data: &Data) -> Assessment {
    CutoffSimulation::new(&analysis.fit(data).unwrap()).max_level(0).replications(60).assess().unwrap()
}

#[test]
fn missing_factor_is_reported_despite_close_fit() {
    let population = Pattern::new(6, 5).factor_correlation(0.8).population(1).unwrap();
    let assessment =
        fit_and_assess(Analysis::new(Spec::efa(5, population.names())), &population.draw(2000, 1).unwrap());
    assert_eq!(assessment.verdict, Verdict::Approximate { level: 1 });
    assert_eq!(assessment.location.unwrap().source, MisfitSource::MissingFactor);
    assert!(assessment.summary.starts_with("The model lacks a factor"), "{}", assessment.summary);
}

#[test]
fn missing_factor_is_detected_for_ordinal_items() {
    let population = Pattern::new(3, 4).factor_correlation(0.5).population(1).unwrap();
    let population = population.clone().with_proportions(population.names(), [0.2, 0.5, 0.3]).unwrap();
    let analysis = Analysis::new(Spec::efa(2, population.names())).all_ordered();
    let location = fit_and_assess(analysis, &population.draw(600, 1).unwrap()).location.unwrap();
    assert_eq!(location.source, MisfitSource::MissingFactor);
}

#[test]
fn omitted_cross_loadings_are_detected() {
    let location = fit_and_assess(create_analysis(CFA), &draw_data("g =~ .3*x1; h =~ .3*x6")).location.unwrap();
    assert_eq!(location.source, MisfitSource::CrossLoadings);
}

#[test]
fn omitted_residual_correlation_is_not_attributed_to_factor() {
    let assessment = fit_and_assess(create_analysis(CFA), &draw_data("x2 ~~ .25*x8"));
    assert_eq!(assessment.location.unwrap().source, MisfitSource::ResidualCorrelations);
    assert_eq!(assessment.residuals.len(), 15 * 14 / 2);
    assert_eq!(assessment.residuals[0].items, ["x2", "x8"]);
    assert!(assessment.summary.contains("x2 ~~ x8"), "{}", assessment.summary);
}

#[test]
fn modelled_residual_correlation_leaves_no_misfit_source() {
    let population = create_population("x2 ~~ .25*x8");
    let is_consistent = |&seed: &u64| {
        let assessment =
            fit_and_assess(create_analysis(&format!("{CFA}; x2 ~~ x8")), &population.draw(1000, seed).unwrap());
        (assessment.verdict, assessment.location) == (Verdict::Consistent, None)
    };
    // The test rejects one true model in 20.
    assert!((0..8).filter(is_consistent).count() >= 6);
}

/// The SRMR of the covariances alone is insensitive to this misfit.
#[test]
fn unequal_intercepts_contribute_to_misfit_size() {
    let rows = draw_data("");
    let columns = rows.names().iter().enumerate().map(|(item, name)| {
        let shift = if item % 5 == 1 { 1.0 } else { 0.0 };
        let values =
            rows.numeric(name).unwrap().iter().enumerate().map(|(row, value)| value + shift * (row % 2) as f64);
        (name.as_str(), values.collect::<Vec<_>>())
    });
    let groups = (0..1000).map(|row| f64::from(row % 2)).collect();
    let data = Data::from_columns(columns.chain([("group", groups)])).unwrap();
    let assessment =
        fit_and_assess(create_analysis(CFA).group("group").equal([Equal::Loadings, Equal::Intercepts]), &data);
    assert_eq!(assessment.verdict, Verdict::Poor);
    assert_eq!(assessment.location.unwrap().source, MisfitSource::MeanStructure);
}

#[test]
fn several_missing_factors_are_detected() {
    let population = Pattern::new(6, 5).factor_correlation(0.3).population(1).unwrap();
    let assessment =
        fit_and_assess(Analysis::new(Spec::efa(2, population.names())), &population.draw(1000, 1).unwrap());
    assert_eq!(assessment.verdict, Verdict::Poor);
    assert_eq!(assessment.location.unwrap().source, MisfitSource::MissingFactor);
}
