//! Each procedure either accounts for the sampling design, or gives the reason why it cannot.

use esem::comparison::{Bootstrap, DifferenceTest, Invariance, InvarianceLevel};
use esem::cutoffs::{CutoffSimulation, ExactFitMethod};
use esem::measurement::Retention;
use esem::search::Validation;
use esem::{Analysis, Data, Method};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::{CFA, add_column, load_survey};
use crate::support::{assert_error_contains, assert_text_contains, compute_mean, create_analysis, reload_fit};

fn create_design_analysis(syntax: &str) -> Analysis {
    create_analysis(syntax).weights("weight").cluster("school").strata("stratum")
}

#[test]
fn report_and_saved_fit_describe_the_design() {
    let fit = create_design_analysis(CFA).method(Method::Ml).fit(&load_survey("survey")).unwrap();
    assert_eq!(fit.method(), Some(Method::Mlr));
    assert_text_contains(&fit, &["clusters (school)", "strata (stratum)", "effective size", "design-based test"]);
    assert_text_contains(fit.command_line().unwrap(), &["--weights weight --cluster school --strata stratum"]);
    assert_text_contains(fit.write_up().details().report(), &["accounted for", "There are no tailored cutoffs"]);

    let loaded = reload_fit(&fit);
    assert_eq!(loaded.sampling_design(), fit.sampling_design());
    assert_eq!(loaded.exact_fit(), fit.exact_fit());
    assert_eq!(loaded.assess().unwrap(), fit.assess().unwrap());
    assert_error_contains(loaded.modification_indices(), "fit the model again");
}

#[test]
fn assessment_has_a_test_and_a_size_but_no_cutoffs() {
    let ordinal = create_design_analysis(CFA).all_ordered().fit(&load_survey("survey_ordinal")).unwrap();
    let incomplete = create_design_analysis(CFA).fit(&load_survey("survey_missing")).unwrap();
    for fit in [ordinal, incomplete] {
        let assessment = fit.assess().unwrap();
        assert_eq!(assessment.exact_fit.method, ExactFitMethod::DesignBased);
        assert!(assessment.exact_fit.pvalue < 0.01);
        assert!(assessment.misfit.unwrap().ci_lower > 0.0);
        assert_text_contains(assessment.detailed_report(), &["There are no tailored cutoffs", "independent"]);
        assert_error_contains(CutoffSimulation::new(&fit).run(), "assess the fit instead");
    }
}

/// Draws 60 clusters of 8 rows from a one-factor model that holds both within and between clusters.
fn draw_clustered_data(rng: &mut ChaCha8Rng) -> Data {
    let mut draw_items = || {
        let factor: f64 = rng.sample(StandardNormal);
        [(); 5].map(|()| factor + rng.sample::<f64, _>(StandardNormal))
    };
    let mut rows = Vec::new();
    for _ in 0..60 {
        let between = draw_items();
        rows.extend((0..8).map(|_| (between, draw_items())));
    }
    let get_column = |j: usize| rows.iter().map(|(between, within)| between[j] + within[j]).collect::<Vec<_>>();
    let data = Data::from_columns((0..5).map(|j| (format!("y{j}"), get_column(j)))).unwrap();
    add_column(&add_column(&data, "cluster", |row| row / 8), "stratum", |row| (row / 8).min(20) / 2)
}

#[test]
fn exact_fit_is_calibrated_for_clusters() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let analysis = create_analysis("f =~ y0 + y1 + y2 + y3 + y4").cluster("cluster").strata("stratum");
    let draw_pvalue = |_| analysis.fit(&draw_clustered_data(&mut rng)).unwrap().exact_fit().unwrap().pvalue;
    let pvalues: Vec<f64> = (0..200).map(draw_pvalue).collect();
    // The design effect is 2.75, at which a test that ignores the clusters rejects half of the samples.
    let rejection_count = pvalues.iter().filter(|&&pvalue| pvalue <= 0.05).count();
    assert!((3..=20).contains(&rejection_count), "{rejection_count}");
    assert!((compute_mean(&pvalues) - 0.5).abs() < 0.07, "{}", compute_mean(&pvalues));
}

#[test]
fn bootstrap_draws_whole_clusters() {
    let data = draw_clustered_data(&mut ChaCha8Rng::seed_from_u64(2));
    let fit = create_analysis("f =~ y0 + y1 + y2").cluster("cluster").strata("stratum").fit(&data).unwrap();
    let result = Bootstrap::new(&fit).replications(200).run().unwrap();
    let (lower, upper) = result.estimate("y0 ~ 1").unwrap().estimate.interval.unwrap();
    // A bootstrap of rows would give half of this width.
    let ratio = (upper - lower) / (3.92 * fit.estimate("y0 ~ 1").unwrap().estimate.standard_error.unwrap());
    assert!((0.8..1.2).contains(&ratio), "{ratio}");
}

#[test]
fn validation_holds_out_whole_clusters() {
    let data = draw_clustered_data(&mut ChaCha8Rng::seed_from_u64(3));
    let create_models = || [("one", create_analysis("f =~ y0 + y1 + y2 + y3").cluster("cluster"))];
    // Of 60 clusters 19 are held out, whereas of 480 rows it would be 158.
    assert_eq!(Validation::hold_out(0.33).compare(create_models(), &data).unwrap().rows, 19 * 8);
    assert_eq!(Validation::folds(7).compare(create_models(), &data).unwrap().rows, 480);
    assert_error_contains(Validation::folds(61).compare(create_models(), &data), "2 to 60");
    let by_row = Validation::assigned((0..480_usize).map(|row| row % 2));
    assert_error_contains(by_row.compare(create_models(), &data), "assign whole clusters");
}

#[test]
fn invariance_is_tested_with_shared_clusters() {
    let analysis = create_design_analysis(CFA).group("sex");
    let invariance = Invariance::new(analysis).run(&load_survey("survey")).unwrap();
    let test = invariance.step(InvarianceLevel::Metric).unwrap().model.test().unwrap();
    assert_eq!(test.df, 6);
    assert_ne!(test.chisq, test.unscaled);
    assert_error_contains(esem::comparison::Permutation::new(&invariance).run(), "not exchangeable");
}

#[test]
fn methods_for_independent_rows_are_rejected() {
    let data = load_survey("survey");
    let fit = create_design_analysis(CFA).fit(&data).unwrap();
    let tests = fit.run_tests();
    assert_eq!((tests.browne_nt, tests.rls, tests.peba4_unbiased_rls), (None, None, None));
    assert!(tests.peba4.unwrap().pvalue < 0.01);

    let unclustered = create_analysis(&format!("{CFA}; y1 ~~ y2")).weights("weight").means().fit(&data).unwrap();
    assert_error_contains(DifferenceTest::new(&fit, &unclustered), "weights, clusters or strata");
    let retention = Retention::new(["y1", "y2", "y3", "y4"]).analysis(create_design_analysis(CFA));
    assert_error_contains(retention.run(&data), "assume independent rows");
}
