//! Criteria for the number of factors to retain.

use std::ops::ControlFlow;

use esem::measurement::Retention;
use esem::nalgebra::DMatrix;
use esem::simulation::{Missingness, Population};
use esem::{Analysis, Data, Method, Spec};
use serde_json::json;

use super::{EIGHT_ITEMS, assert_all_near};
use crate::support::{HS_ITEMS, assert_error_contains, load_data};

fn create_ordinal_analysis() -> Analysis {
    Analysis::new(Spec::new()).all_ordered()
}

#[test]
fn retention_criteria_match_reference() {
    let normal_theory = Analysis::new(Spec::new()).method(Method::Ml);
    let counts =
        Retention::new(HS_ITEMS).analysis(normal_theory).replications(10_000).run(&load_data("hs.csv")).unwrap();
    let values = || counts.groups[0].eigenvalues[..4].iter();
    let models = || counts.groups[0].models[..4].iter();
    assert_all_near(values().map(|row| row.value), &[3.21634, 1.63871, 1.36516, 0.69892], 1e-5);
    assert_all_near(values().map(|row| row.parallel), &[1.352, 1.237, 1.158, 1.091], 0.004);
    assert_all_near(values().map(|row| row.empirical_kaiser), &[1.375735, 1.0, 1.0, 1.0], 1e-6);
    assert_all_near(models().map(|model| model.chisq), &[918.852, 312.264, 130.306, 22.897], 1e-3);
    assert_all_near([counts.groups[0].models[3].pvalue], &[0.0286], 1e-4);
    assert_all_near(models().map(|model| model.rmsea_ci_lower), &[0.27008, 0.16927, 0.11760, 0.01740], 1e-5);
    assert_all_near(models().map(|model| model.bic), &[713.396, 158.172, 21.871, -45.589], 1e-3);
    // From factanal, with the residual variances bounded at 1e-5.
    assert_all_near([counts.groups[0].models[4].bic], &[-29.05988], 1e-3);
    assert_all_near(models().skip(1).map(|model| model.hull_ratio), &[3.0535, 1.5159, 7.8983], 1e-3);
    assert!(counts.groups[0].models[4].heywood);
    let expected = json!({"parallel": 3, "empirical_kaiser": 3, "chi_square": 4, "rmsea": 3, "bic": 3, "hull": 3});
    assert_eq!(json!(counts.suggested), expected);

    let adequacy = counts.groups[0].adequacy.as_ref().unwrap();
    assert_all_near(
        [Some(adequacy.overall), adequacy.items[0], adequacy.items[6]],
        &[0.752245, 0.805021, 0.593047],
        1e-6,
    );
    assert_all_near([counts.groups[0].sphericity.unwrap().chisq], &[904.097051], 1e-5);
}

#[test]
fn ordinal_and_incomplete_items_use_polychoric_and_fiml_correlations() {
    let counts = Retention::new(EIGHT_ITEMS)
        .analysis(create_ordinal_analysis())
        .replications(100)
        .run(&load_data("sites_ordinal.csv"))
        .unwrap();
    assert_all_near(
        counts.groups[0].eigenvalues[..3].iter().map(|row| row.value),
        &[3.488593, 1.641233, 0.555754],
        1e-5,
    );
    assert_all_near(counts.groups[0].models[..2].iter().map(|model| model.chisq), &[2434.2172, 557.5917], 0.01);
    assert_eq!((counts.suggested.parallel, counts.suggested.hull, counts.groups[0].shuffled), (Some(2), Some(2), true));

    let counts = Retention::new(HS_ITEMS).replications(100).run(&load_data("hs_missing.csv")).unwrap();
    assert_all_near(
        counts.groups[0].eigenvalues[..3].iter().map(|row| row.value),
        &[3.220904, 1.604763, 1.355482],
        1e-4,
    );
    assert_eq!(
        (counts.suggested.parallel, counts.groups[0].replications_used, counts.groups[0].shuffled),
        (Some(3), 100, true)
    );
}

/// Reference eigenvalues from complete normal data would suggest factors in nearly all of these samples.
#[test]
fn skewed_incomplete_binary_noise_has_low_false_positive_rate() {
    let population = Population::from_covariance(EIGHT_ITEMS, DMatrix::identity(8, 8)).unwrap();
    let population = population.with_proportions(EIGHT_ITEMS, [0.75, 0.25]).unwrap();
    let population = population.with_missing(Missingness::completely_at_random(EIGHT_ITEMS, 0.2)).unwrap();
    let retention = Retention::new(EIGHT_ITEMS).analysis(create_ordinal_analysis()).replications(60).max_factors(1);
    let mut false_positive_counts = [0; 3];
    for seed in 0..20 {
        let counts = retention.run(&population.draw(400, seed).unwrap()).unwrap();
        false_positive_counts[0] += usize::from(counts.suggested.parallel != Some(0));
        false_positive_counts[1] += usize::from(counts.suggested.empirical_kaiser != Some(0));
        false_positive_counts[2] += usize::from(counts.groups[0].sphericity.unwrap().pvalue.unwrap() < 0.05);
    }
    assert!(false_positive_counts.iter().all(|&count| count <= 4), "{false_positive_counts:?}");
}

#[test]
fn truncated_search_suggests_no_factor_count() {
    let counts = Retention::new(HS_ITEMS).max_factors(1).replications(50).run(&load_data("hs.csv")).unwrap();
    let suggested = counts.suggested;
    assert_eq!([suggested.chi_square, suggested.rmsea, suggested.bic, suggested.hull], [None; 4]);
    assert!(counts.to_string().contains("the hull has under three points"));

    let cancelled =
        Retention::new(HS_ITEMS).replications(1_000_000).run_with(&load_data("hs.csv"), |_| ControlFlow::Break(()));
    assert!(cancelled.unwrap().warnings().iter().any(|warning| warning.contains("of the 1000000 samples")));
}

#[test]
fn identity_matrix_and_three_items_are_supported() {
    let identity = Data::from_covariance(EIGHT_ITEMS, DMatrix::identity(8, 8), 300).unwrap();
    let counts = Retention::new(EIGHT_ITEMS).replications(50).run(&identity).unwrap();
    assert_eq!(
        (counts.suggested.parallel, counts.suggested.bic, &counts.groups[0].adequacy),
        (Some(0), Some(0), &None)
    );

    let counts = Retention::new(["x4", "x5", "x6"]).replications(50).run(&load_data("hs.csv")).unwrap();
    assert_eq!((counts.suggested.parallel, counts.suggested.bic, counts.groups[0].models.len()), (Some(1), Some(1), 2));
}

#[test]
fn invalid_items_and_replication_counts_are_rejected() {
    let hs = load_data("hs.csv");
    assert_error_contains(Retention::new(["x1", "x2"]).run(&hs), "at least 3");
    assert_error_contains(Retention::new(["x1", "x2", "x1"]).run(&hs), "x1 is listed twice");
    assert_error_contains(Retention::new(HS_ITEMS).replications(0).run(&hs), "at least 20");
    assert_error_contains(Retention::new(HS_ITEMS).replications(usize::MAX).run(&hs), "too many replications");
}

#[test]
fn retention_is_computed_per_group() {
    let schools = Retention::new(HS_ITEMS)
        .analysis(Analysis::new(Spec::new()).method(Method::Ml).group("school"))
        .replications(200);
    let counts = schools.run(&load_data("hs.csv")).unwrap();
    assert_all_near(counts.groups.iter().map(|group| group.eigenvalues[0].value), &[3.095804, 3.614655], 1e-5);
    assert_all_near(counts.groups.iter().map(|group| group.models[3].chisq), &[19.48689, 9.84607], 1e-3);
    assert_eq!(counts.suggested.bic, Some(3));
    assert!(counts.to_string().contains("Group Grant-White"));

    let sites = Retention::new(EIGHT_ITEMS).analysis(create_ordinal_analysis().group("site")).replications(50);
    assert_eq!(sites.run(&load_data("sites_ordinal.csv")).unwrap().suggested.parallel, Some(2));
}
