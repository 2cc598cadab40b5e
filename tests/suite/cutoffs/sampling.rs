//! Simulated samples reproduce the observed one. Under a true model, the mean chi-square is near its degrees of freedom.

use approx::assert_abs_diff_eq;
use esem::cutoffs::{CutoffMethod, CutoffSimulation, Cutoffs};
use esem::fit_index::{ChiSquare, Direction, FitIndex, Version};
use esem::model::Equal;
use esem::simulation::Population;
use esem::solution::FitStatistics;
use esem::{Analysis, Data, Fit, Method, Spec};

use crate::support::{HS_CFA, assert_error_contains, check_cases, compute_mean, create_analysis, load_data};

const TWO_FACTORS: &str = "f =~ y1 + y2 + y3 + y4; g =~ y5 + y6 + y7 + y8";

/// A custom fit index that extracts one value from each replication.
struct Probe(fn(&FitStatistics) -> f64);

impl FitIndex for Probe {
    fn name(&self) -> &str {
        "probe"
    }

    fn direction(&self) -> Direction {
        Direction::LowerIsBetter
    }

    fn compute(&self, statistics: &FitStatistics) -> Option<f64> {
        Some(self.0(statistics))
    }
}

fn create_null_simulation(fit: &Fit, replications: usize) -> CutoffSimulation<'_> {
    CutoffSimulation::new(fit).method(CutoffMethod::Null).replications(replications)
}

fn get_simulated_values<'a>(cutoffs: &'a Cutoffs, index: &str) -> &'a [f64] {
    &cutoffs.levels[0].index(index).unwrap().simulated
}

/// The tolerance is four standard errors, plus the 4% bias of chi-square in samples of a few hundred rows.
#[track_caller]
fn assert_mean_chi_square_near_df(cutoffs: &Cutoffs) {
    let values = get_simulated_values(cutoffs, "chisq");
    let df = cutoffs.df as f64;
    assert_eq!(cutoffs.levels[0].failed, 0);
    assert_abs_diff_eq!(compute_mean(values), df, epsilon = 0.04 * df + 4.0 * (2.0 * df / values.len() as f64).sqrt());
}

fn create_two_factor_population() -> Population {
    let values = "f =~ .8*y1 + .7*y2 + .7*y3 + .6*y4; g =~ .8*y5 + .7*y6 + .7*y7 + .6*y8; f ~~ .4*g";
    Population::from_spec(&values.parse().unwrap()).unwrap()
}

#[test]
fn groups_preserve_sizes_and_means() {
    let equal = [Equal::Loadings, Equal::Intercepts];
    let fit = create_analysis(TWO_FACTORS).group("site").equal(equal).fit(&load_data("sites.csv")).unwrap();
    let cutoffs = CutoffSimulation::new(&fit).index(Probe(|fit| fit.groups[2].sample.means[0])).run().unwrap();
    assert_mean_chi_square_near_df(&cutoffs);
    let last = &fit.statistics().unwrap().groups[2];
    let squares: Vec<f64> =
        get_simulated_values(&cutoffs, "probe").iter().map(|mean| (mean - last.implied.means[0]).powi(2)).collect();
    assert_abs_diff_eq!(compute_mean(&squares) * last.n as f64 / last.implied.covariance[(0, 0)], 1.0, epsilon = 0.25);

    // N times a level's discrepancy is the noncentrality of its chi-squares.
    let level = &cutoffs.levels[1];
    let excess =
        compute_mean(&level.index("chisq").unwrap().simulated) - compute_mean(get_simulated_values(&cutoffs, "chisq"));
    assert_abs_diff_eq!(excess / (fit.n() as f64 * level.misfit.unwrap().discrepancy), 1.0, epsilon = 0.06);
}

#[test]
fn covariates_are_fixed_in_simulated_matrices_and_rows() {
    let model = "f =~ x1 + x2 + x3; g =~ x4 + x5 + x6; f + g ~ ageyr + sex";
    check_cases([Method::Ml, Method::Mlm], |method| {
        let fit = create_analysis(model).means().method(method).fit(&load_data("hs.csv")).unwrap();
        let group = &fit.statistics().unwrap().groups[0];
        let simulate_probe = |probe| create_null_simulation(&fit, 400).undeflated().index(Probe(probe)).run().unwrap();
        let covariate_covariances = simulate_probe(|fit| fit.groups[0].sample.covariance[(6, 7)]);
        assert_mean_chi_square_near_df(&covariate_covariances);
        assert!(
            get_simulated_values(&covariate_covariances, "probe")
                .iter()
                .all(|value| (value - group.sample.covariance[(6, 7)]).abs() < 1e-12)
        );
        let outcome_covariances = simulate_probe(|fit| fit.groups[0].sample.covariance[(3, 6)]);
        assert_abs_diff_eq!(
            compute_mean(get_simulated_values(&outcome_covariances, "probe")),
            group.implied.covariance[(3, 6)],
            epsilon = 0.015
        );
        let means = simulate_probe(|fit| fit.groups[0].sample.means[3]);
        assert_abs_diff_eq!(
            compute_mean(get_simulated_values(&means, "probe")),
            group.implied.means[3],
            epsilon = 0.015
        );
    });
}

#[test]
fn heavy_tails_raise_ml_cutoff_more_than_robust_cutoff() {
    let population = create_two_factor_population();
    let data = population.clone().with_shape(population.names(), 2.0, 10.0).unwrap().draw(600, 3).unwrap();
    let ml = create_analysis(TWO_FACTORS).method(Method::Ml).fit(&data).unwrap();
    let copied = create_null_simulation(&ml, 300).run().unwrap();
    let normal = create_null_simulation(&ml, 300).copy_shape(false).run().unwrap();
    assert_mean_chi_square_near_df(&normal);
    let unscaled_mean = compute_mean(get_simulated_values(&copied, "chisq"));
    assert!(unscaled_mean > 1.5 * copied.df as f64);
    assert!(copied.samples.contains("joint tails"));
    check_cases([Method::Mlm, Method::Mlr], |method| {
        let cutoffs = create_null_simulation(&create_analysis(TWO_FACTORS).method(method).fit(&data).unwrap(), 100)
            .run()
            .unwrap();
        assert!(compute_mean(get_simulated_values(&cutoffs, "chisq")) < 0.85 * unscaled_mean, "{method:?}");
        // With such tails, the Yuan-Bentler factor is too small at this N.
        if method == Method::Mlm {
            assert_mean_chi_square_near_df(&cutoffs);
        }
        assert_eq!(cutoffs.version, Version::Robust);
    });
}

#[test]
fn binary_items_preserve_chi_square_distribution() {
    let population = create_two_factor_population();
    let data = population.clone().with_proportions(population.names(), [0.75, 0.25]).unwrap().draw(400, 1).unwrap();
    assert_mean_chi_square_near_df(
        &create_null_simulation(&create_analysis(TWO_FACTORS).method(Method::Mlm).fit(&data).unwrap(), 100)
            .run()
            .unwrap(),
    );
}

/// Larger samples are drawn as fewer rows, whose moments are shrunk towards the population's.
#[test]
fn samples_have_observed_fourth_moments_at_any_size() {
    let population = create_two_factor_population();
    let population = population.clone().with_proportions(population.names(), [0.7, 0.17, 0.08, 0.05]).unwrap();
    check_cases([800, 20_000], |row_count| {
        let data = population.draw(row_count, 1).unwrap();
        let fit = create_analysis(TWO_FACTORS).fit(&data).unwrap();
        let cutoffs = create_null_simulation(&fit, 600)
            .index(Probe(|fit| fit.groups[0].sample.covariance[(1, 1)]))
            .run()
            .unwrap();
        assert_mean_chi_square_near_df(&cutoffs);
        // The variance of a sample variance is that of the squared deviations, over N.
        let compute_variance = |values: &[f64]| {
            let centre = compute_mean(values);
            compute_mean(&values.iter().map(|value| (value - centre).powi(2)).collect::<Vec<_>>())
        };
        let item = data.numeric("y2").unwrap();
        let centre = compute_mean(item);
        let squares: Vec<f64> = item.iter().map(|value| (value - centre).powi(2)).collect();
        let variances = get_simulated_values(&cutoffs, "probe");
        approx::assert_relative_eq!(compute_mean(variances), compute_mean(&squares), max_relative = 0.01);
        let expected = compute_variance(&squares) / row_count as f64;
        approx::assert_relative_eq!(compute_variance(variances), expected, max_relative = 0.2);
    });
}

#[test]
fn missing_value_pattern_is_preserved() {
    let cutoffs = |file| {
        create_null_simulation(&create_analysis(HS_CFA).means().fit(&load_data(file)).unwrap(), 150).run().unwrap()
    };
    let incomplete = cutoffs("hs_missing.csv");
    let complete = cutoffs("hs.csv");
    assert_mean_chi_square_near_df(&incomplete);
    assert!(
        compute_mean(get_simulated_values(&incomplete, "srmr"))
            > 1.03 * compute_mean(get_simulated_values(&complete, "srmr"))
    );
}

#[test]
fn ordinal_items_preserve_thresholds() {
    let ordinal = create_analysis(TWO_FACTORS).all_ordered();
    let [delta, theta] =
        [ordinal.clone(), ordinal.parameterization(esem::model::Parameterization::Theta)].map(|analysis| {
            let fit = analysis.fit(&load_data("sites_ordinal.csv")).unwrap();
            let probe = Probe(|fit| fit.groups[0].sample.thresholds[5]);
            let cutoffs = create_null_simulation(&fit, 60).index(probe).run().unwrap();
            assert_mean_chi_square_near_df(&cutoffs);
            assert_abs_diff_eq!(
                compute_mean(get_simulated_values(&cutoffs, "probe")),
                cutoffs.index("probe").unwrap().value.unwrap(),
                epsilon = 0.03
            );
            assert_eq!(cutoffs.index("cfi").unwrap().value, fit.indices().unwrap().leading().cfi);

            let level = CutoffSimulation::new(&fit).replications(20).run().unwrap().levels.remove(1);
            let added = &level.omitted[0];
            let main_loading = fit.groups()[0].parameters().iter().find(|row| row.term.rhs == added.term.rhs).unwrap();
            assert!(added.value > 0.3);
            assert!(added.value <= main_loading.standardised.unwrap().value + 1e-9);
            level
        });
    assert_abs_diff_eq!(delta.omitted[0].value, theta.omitted[0].value, epsilon = 1e-6);
    assert!(delta.misfit.unwrap().rmsea > 0.03);
    // This level makes a Heywood case, which only the delta parameterization can reach.
    assert_eq!(delta.failed, 0);
    assert!(delta.heywood_cases > 15);
    assert!(theta.failed > 15);
}

#[test]
fn mixed_items_with_covariate_are_simulated() {
    let model = "f =~ y1 + y2 + y3 + y4; g =~ y5 + y6 + y7; f + g ~ y8";
    let fit = create_analysis(model).ordered(["y1", "y2", "y3", "y6", "y7"]).fit(&load_data("mixed.csv")).unwrap();
    assert_mean_chi_square_near_df(&create_null_simulation(&fit, 40).run().unwrap());
}

#[test]
fn rare_category_causes_few_failures_and_index_version_is_constant() {
    let values = "f =~ .9*y1 + .9*y2 + .85*y3 + .85*y4; g =~ .9*y5 + .9*y6 + .85*y7 + .85*y8; f ~~ .5*g";
    let population = Population::from_spec(&values.parse().unwrap()).unwrap();
    let population = population.clone().with_proportions(population.names(), [0.02, 0.58, 0.4]).unwrap();
    let fit = |n, seed| create_analysis(TWO_FACTORS).all_ordered().fit(&population.draw(n, seed)?);
    let small = (1..40).flat_map(|seed| fit(100, seed)).find(Fit::is_converged).unwrap();
    assert!(create_null_simulation(&small, 100).run().unwrap().levels[0].failed < 5);

    // At the smallest N for which the robust indices are primary, some simulated samples would select the scaled ones.
    let mut fits = (100..2000).step_by(10).flat_map(|n| fit(n, 1));
    let fit = fits.find(|fit| fit.statistics().is_some_and(|fit| Version::leading(fit) == Version::Robust)).unwrap();
    let is_robust = Probe(|fit| f64::from(Version::leading(fit) == Version::Robust));
    let cutoffs = create_null_simulation(&fit, 100).index(is_robust).run().unwrap();
    assert_eq!((cutoffs.version, cutoffs.index("probe").unwrap().value), (Version::Scaled, Some(0.0)));
    assert_eq!(compute_mean(get_simulated_values(&cutoffs, "probe")), 0.0);
}

#[test]
fn deflation_reproduces_observed_baseline() {
    let data = load_data("f6i10_n100.csv");
    let fit = Analysis::new(Spec::efa(6, data.names())).fit(&data).unwrap();
    // The model's own chi-square is left out, since that of one sample is far from its mean.
    let explained = |fit: &FitStatistics| fit.baseline.unwrap().statistic - fit.test.statistic;
    let ratio = |simulation: CutoffSimulation| {
        let cutoffs = simulation.indices([ChiSquare]).index(Probe(explained)).run().unwrap();
        compute_mean(get_simulated_values(&cutoffs, "probe")) / cutoffs.index("probe").unwrap().value.unwrap()
    };
    assert!(ratio(create_null_simulation(&fit, 100).undeflated()) > 1.07);
    assert_abs_diff_eq!(ratio(create_null_simulation(&fit, 100)), 1.0, epsilon = 0.03);
}

#[test]
fn deflation_is_skipped_if_model_cannot_fit_deflated_correlations() {
    let data = create_two_factor_population().draw(50, 1).unwrap();
    let deflation =
        |model| create_null_simulation(&create_analysis(model).fit(&data).unwrap(), 20).run().unwrap().deflation;
    assert!(deflation(TWO_FACTORS).is_some_and(|deflation| deflation < 1.0));
    assert_eq!(deflation(&format!("{TWO_FACTORS}; y1 ~~ 0.36*y1")), None);
}

#[test]
fn covariance_input_supports_only_normal_samples() {
    let population = create_two_factor_population();
    let matrix = Data::from_covariance(population.names(), population.groups()[0].covariance().clone(), 400).unwrap();
    check_cases([Method::Ml, Method::Gls, Method::Uls], |method| {
        assert_mean_chi_square_near_df(
            &create_null_simulation(&create_analysis(TWO_FACTORS).method(method).fit(&matrix).unwrap(), 200)
                .run()
                .unwrap(),
        );
    });
    let fit = create_analysis(TWO_FACTORS).fit(&matrix).unwrap();
    assert_error_contains(create_null_simulation(&fit, 20).copy_shape(true).run(), "only raw data");
    assert_error_contains(CutoffSimulation::new(&fit).method(CutoffMethod::Bootstrap).run(), "use the method null");
}
