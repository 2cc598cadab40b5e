//! Cutoffs against an independent simulation in R with lavaan 0.7-2 and `factanal` (`long_run`), and the package `dynamic`.
//!
//! A cutoff from 500 replications has a standard deviation of about .0006 (SRMR), .0014 (RMSEA) and .0012 (CFI), and
//! up to .003 under direct discrepancy at 250. The tolerances are four standard deviations.

use approx::assert_abs_diff_eq;
use esem::cutoffs::{CutoffMethod, CutoffRule, CutoffSimulation, Cutoffs, Published};

use super::{HS_PUBLISHED, fit_hs_efa, parse_published};
use crate::support::{HS_ITEMS, check_cases, compute_mean, create_analysis, load_data};

const INDICES: [&str; 3] = ["srmr", "rmsea", "cfi"];
const TOLERANCES: [f64; 3] = [0.0024, 0.0056, 0.0048];
const REPLICATIONS: usize = 1000;

#[track_caller]
fn assert_cutoffs(cutoffs: &Cutoffs, level: usize, expected: [f64; 3]) {
    for ((index, expected), tolerance) in INDICES.into_iter().zip(expected).zip(TOLERANCES) {
        let actual = cutoffs.cutoff(level, index).unwrap();
        assert!((actual - expected).abs() <= tolerance, "{index} at level {level}: {actual}, not {expected}");
    }
}

/// A sensitivity s is uncertain through both distributions, by about 1.5·√(s(1 − s)/R) here and in the reference alike.
/// The tolerance is three standard errors of the difference.
#[track_caller]
fn assert_sensitivities(cutoffs: &Cutoffs, level: usize, expected: &[(&str, f64)]) {
    for &(index, expected) in expected {
        let actual = cutoffs.levels[level].index(index).unwrap().sensitivity.unwrap();
        let tolerance = 3.0 * 1.5 * (2.0 * expected * (1.0 - expected) / REPLICATIONS as f64).sqrt();
        assert!((actual - expected).abs() <= tolerance, "{index} at level {level}: {actual}, not {expected}");
    }
}

#[track_caller]
fn assert_misfits(cutoffs: &Cutoffs, expected: &[f64], tolerance: f64) {
    for (level, &expected) in cutoffs.levels[1..=expected.len()].iter().zip(expected) {
        assert_abs_diff_eq!(level.misfit.unwrap().discrepancy, expected, epsilon = tolerance);
    }
}

fn format_omitted_parameters(cutoffs: &Cutoffs, level: usize) -> Vec<String> {
    cutoffs.levels[level].omitted.iter().map(|omitted| format!("{} {:.4}", omitted.term, omitted.value)).collect()
}

fn parse_hs_published() -> Published {
    parse_published(HS_PUBLISHED, 301).unwrap()
}

#[test]
fn three_factor_dynamic_cutoffs_match_reference() {
    let cutoffs = parse_hs_published().simulation().replications(REPLICATIONS).run().unwrap();
    assert_eq!((cutoffs.method, cutoffs.levels.len(), cutoffs.deflation), (CutoffMethod::Dynamic, 3, None));
    assert_eq!(format_omitted_parameters(&cutoffs, 2), ["textual =~ x2 0.4236", "textual =~ x7 0.5695"]);
    assert_misfits(&cutoffs, &[0.099435, 0.282249], 1e-6);
    let long_run = [[0.0400, 0.0431, 0.9840], [0.0400, 0.0439, 0.9839], [0.0595, 0.0856, 0.9570]];
    let dynamic = [[0.041, 0.043, 0.985], [0.041, 0.044, 0.984], [0.061, 0.088, 0.955]];
    check_cases(0..3, |level| {
        assert_cutoffs(&cutoffs, level, long_run[level]);
        assert_cutoffs(&cutoffs, level, dynamic[level]);
    });
    assert_sensitivities(&cutoffs, 1, &[("srmr", 0.86), ("rmsea", 0.89), ("cfi", 0.86)]);
    assert_abs_diff_eq!(cutoffs.cutoff(0, "chisq").unwrap(), 37.4, epsilon = 1.6);
    assert_abs_diff_eq!(cutoffs.cutoff(0, "tli").unwrap(), 0.976, epsilon = 0.004);
}

#[test]
fn original_rule_falls_back_to_90_percent_sensitivity() {
    let hs = parse_hs_published();
    let cutoffs = hs.simulation().rule(CutoffRule::Original).replications(5000).max_level(1).run().unwrap();
    assert_cutoffs(&cutoffs, 1, [0.0385, 0.0431, 0.9860]);
    assert!(INDICES.iter().all(|index| cutoffs.levels[1].index(index).unwrap().sensitivity == Some(0.9)));
}

#[test]
fn one_factor_dynamic_cutoffs_match_reference() {
    let table = "f =~ .80*y1 + .75*y2 + .70*y3 + .65*y4 + .60*y5 + .55*y6 + .50*y7 + .45*y8";
    let cutoffs = parse_published(table, 400).unwrap().simulation().replications(REPLICATIONS).run().unwrap();
    assert_eq!(
        format_omitted_parameters(&cutoffs, 3),
        ["y8 ~~ y7 0.3000", "y6 ~~ y5 0.3000", "y4 ~~ y3 0.3000", "y2 ~~ y1 0.3000"]
    );
    assert_misfits(&cutoffs, &[0.086766, 0.168259, 0.326536], 1e-6);
    let long_run =
        [[0.0290, 0.0392, 0.9874], [0.0325, 0.0425, 0.9854], [0.0416, 0.0708, 0.9621], [0.0527, 0.1078, 0.9227]];
    let dynamic = [[0.028, 0.037, 0.989], [0.032, 0.043, 0.986], [0.042, 0.071, 0.963], [0.053, 0.107, 0.923]];
    check_cases(0..4, |level| {
        assert_cutoffs(&cutoffs, level, long_run[level]);
        assert_cutoffs(&cutoffs, level, dynamic[level]);
    });
}

#[test]
fn roc_cutoffs_match_reference() {
    let hs = parse_hs_published();
    let alternative = parse_published(&format!("{HS_PUBLISHED}\ntextual =~ 0.4236*x2"), 301).unwrap();
    let cutoffs = hs.simulation().published_rival(&alternative).replications(REPLICATIONS).run().unwrap();
    assert_eq!(cutoffs.method, CutoffMethod::Roc);
    assert_misfits(&cutoffs, &[0.099435], 1e-6);
    assert_cutoffs(&cutoffs, 1, [0.039, 0.040, 0.987]);
    for (index, auc) in INDICES.into_iter().zip([0.970, 0.980, 0.974]) {
        assert_abs_diff_eq!(cutoffs.levels[1].index(index).unwrap().auc.unwrap(), auc, epsilon = 0.01);
    }
}

#[test]
fn direct_discrepancy_cutoffs_match_reference() {
    let cutoffs =
        parse_hs_published().simulation().method(CutoffMethod::Discrepancy).replications(REPLICATIONS).run().unwrap();
    let long_run = [[0.0435, 0.9836], [0.0523, 0.9767], [0.0682, 0.9615]];
    let dynamic = [[0.043, 0.985], [0.055, 0.974], [0.063, 0.966]];
    check_cases([0.038, 0.05, 0.06].into_iter().enumerate(), |(level, size)| {
        check_cases(["rmsea", "cfi"].into_iter().enumerate(), |(position, index)| {
            let actual = cutoffs.cutoff(level + 1, index).unwrap();
            assert_abs_diff_eq!(actual, long_run[level][position], epsilon = TOLERANCES[position + 1]);
            assert_abs_diff_eq!(actual, dynamic[level][position], epsilon = 0.012);
        });
        let achieved = cutoffs.levels[level + 1].misfit.unwrap().mean_absolute_discrepancy.unwrap();
        assert!((0.8 * size..size).contains(&achieved), "{achieved}");
    });
    assert_sensitivities(&cutoffs, 1, &[("rmsea", 0.87), ("cfi", 0.86)]);
}

#[test]
fn efa_cutoffs_match_reference() {
    let fit = fit_hs_efa();
    let simulation = || CutoffSimulation::new(&fit).copy_shape(false).replications(REPLICATIONS);
    let factor = simulation().max_level(0).run().unwrap();
    assert_eq!(factor.method, CutoffMethod::OmittedFactor);
    assert_cutoffs(&factor, 0, [0.0193, 0.0531, 0.9886]);

    let discrepancy = simulation().method(CutoffMethod::Discrepancy).max_level(1).run().unwrap();
    assert_cutoffs(&discrepancy, 1, [0.0194, 0.0533, 0.9883]);
    assert_sensitivities(&discrepancy, 1, &[("srmr", 0.65), ("rmsea", 0.73), ("cfi", 0.71)]);
    assert!(discrepancy.warnings()[0].contains("omitted-factor"));
}

/// The population is rebuilt from the reported parameters, and its SRMR is that of an ordinary fit.
#[test]
fn omitted_residual_correlations_have_reported_size() {
    let fit = fit_hs_efa();
    let simulation = CutoffSimulation::new(&fit).method(CutoffMethod::OmittedResiduals).undeflated();
    let level = simulation.replications(20).max_level(1).run().unwrap().levels.remove(1);
    let items = HS_ITEMS;
    let mut covariance = fit.statistics().unwrap().groups[0].implied.covariance.clone();
    for omitted in &level.omitted {
        let [i, j] =
            [&omitted.term.lhs, &omitted.term.rhs].map(|name| items.iter().position(|item| item == name).unwrap());
        let [a, b] = [i, j].map(|item| fit.estimate(&format!("{0} ~~ {0}", items[item])).unwrap().estimate.value);
        covariance[(i, j)] += omitted.value * (a * b).sqrt();
        covariance[(j, i)] = covariance[(i, j)];
    }
    let population = esem::Data::from_covariance(items, covariance, 301).unwrap();
    let refit = esem::Analysis::new(fit.spec().unwrap().clone()).fit(&population).unwrap();
    let communalities: Vec<f64> = fit.groups()[0].r_squared().iter().map(|(_, estimate)| estimate.value).collect();
    assert_abs_diff_eq!(refit.indices().unwrap().srmr.unwrap() / compute_mean(&communalities), 0.05, epsilon = 5e-4);
    assert_abs_diff_eq!(
        refit.statistics().unwrap().groups[0].discrepancy,
        level.misfit.unwrap().discrepancy,
        epsilon = 1e-6
    );
}

/// The pair that `OmittedResiduals` avoids, since its factor absorbs most of the misfit.
#[test]
fn within_factor_residual_correlation_is_mostly_absorbed() {
    let fit = fit_hs_efa();
    let value = |name: &str| fit.estimate(name).unwrap().estimate.value;
    let mut covariance = fit.statistics().unwrap().groups[0].implied.covariance.clone();
    covariance[(1, 2)] += 0.3 * (value("x2 ~~ x2") * value("x3 ~~ x3")).sqrt();
    covariance[(2, 1)] = covariance[(1, 2)];
    let population = esem::Data::from_covariance(HS_ITEMS, covariance, 301).unwrap();
    let refit = esem::Analysis::new(fit.spec().unwrap().clone()).fit(&population).unwrap();
    assert_abs_diff_eq!(refit.statistics().unwrap().groups[0].discrepancy, 0.0142, epsilon = 1e-4);
}

/// lavaan's 1000 resamples gave p = .41 ± .016 and a mean chi-square of 37.0, whose standard error is about .33.
#[test]
fn bollen_stine_pvalue_matches_lavaan() {
    let model = "ind60 =~ x1 + x2 + x3; dem60 =~ y1 + y2 + y3 + y4; dem65 =~ y5 + y6 + y7 + y8
        dem60 ~ ind60; dem65 ~ ind60 + dem60; y1 ~~ y5; y2 ~~ y4 + y6; y3 ~~ y7; y4 ~~ y8; y6 ~~ y8";
    let fit = create_analysis(model).method(esem::Method::Ml).fit(&load_data("democracy.csv")).unwrap();
    let cutoffs = CutoffSimulation::new(&fit).method(CutoffMethod::Bootstrap).replications(REPLICATIONS).run().unwrap();
    assert_abs_diff_eq!(cutoffs.index("chisq").unwrap().pvalue.unwrap(), 0.41, epsilon = 0.064);
    assert_abs_diff_eq!(compute_mean(&cutoffs.levels[0].index("chisq").unwrap().simulated), 37.0, epsilon = 1.3);
}

#[test]
fn monte_carlo_error_matches_standard_deviation_over_seeds() {
    let hs = parse_hs_published();
    let runs: Vec<Cutoffs> = (0..30).map(|seed| hs.simulation().replications(200).seed(seed).run().unwrap()).collect();
    check_cases([(0, "rmsea"), (1, "srmr"), (2, "cfi")], |(level, index)| {
        let cutoffs = runs.iter().map(|run| run.levels[level].index(index).unwrap());
        let (values, errors): (Vec<f64>, Vec<f64>) =
            cutoffs.map(|cutoff| (cutoff.value.unwrap(), cutoff.standard_error.unwrap())).unzip();
        let squares: Vec<f64> = values.iter().map(|value| (value - compute_mean(&values)).powi(2)).collect();
        let ratio = compute_mean(&errors) / compute_mean(&squares).sqrt();
        assert!((0.65..1.55).contains(&ratio), "{index} at level {level}: {ratio}");
    });
}
