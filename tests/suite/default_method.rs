//! The default estimation method. The reference values are those of lavaan 0.7-2.

use approx::assert_abs_diff_eq;
use esem::comparison::{DifferenceTest, TestKind};
use esem::nalgebra::DMatrix;
use esem::sample::Sample;
use esem::simulation::{Pattern, Population};
use esem::{Analysis, Data, Diagnostic, Fit, Method, Spec};

use crate::support::{HS_CFA, HS_ITEMS, check_cases, create_analysis, fit_hs, load_data, reload_fit};

fn get_chi_square(fit: &Fit) -> f64 {
    fit.statistics().unwrap().test.chi_square()
}

fn create_skewed_population(factor_count: usize) -> Population {
    let population = Pattern::new(factor_count, 4).factor_correlation(0.4).population(1).unwrap();
    let names = population.names().to_vec();
    population.with_shape(names, 2.0, 7.0).unwrap()
}

#[test]
fn raw_data_default_to_mlr() {
    let get_standard_error = |fit: &Fit| fit.estimate("visual =~ x2").unwrap().estimate.standard_error.unwrap();
    let default = fit_hs(HS_CFA);
    assert_eq!(default.method(), Some(Method::Mlr));
    assert_abs_diff_eq!(get_chi_square(&default), 87.132, epsilon = 1e-3);
    assert_abs_diff_eq!(get_standard_error(&default), 0.132, epsilon = 1e-3);

    let normal_theory = create_analysis(HS_CFA).method(Method::Ml).fit(&load_data("hs.csv")).unwrap();
    assert_abs_diff_eq!(get_chi_square(&normal_theory), 85.306, epsilon = 1e-3);
    assert_abs_diff_eq!(get_standard_error(&normal_theory), 0.100, epsilon = 1e-3);
}

#[test]
fn default_analysis_refits_covariance_input_by_ml() {
    let fit = fit_hs(HS_CFA);
    let prepared = fit.prepared().unwrap();
    let sample = &prepared.samples()[0];
    let covariance = &sample.moments().covariance * (301.0 / 300.0);
    let matrix: Data = esem::data::Summary::new(HS_ITEMS, covariance, 301).unwrap().into();
    let rowless = Sample::from_moments(sample.layout().clone(), sample.moments().clone(), 301).unwrap();
    let refits = [
        create_analysis(HS_CFA).fit(&matrix),
        prepared.analysis().fit(&matrix),
        prepared.workspace().fit(prepared.samples_of(&matrix).unwrap()),
        prepared.workspace().fit(vec![rowless]),
        reload_fit(&fit).prepared().unwrap().fit(),
    ];
    check_cases(refits.map(Result::unwrap), |refit| {
        assert_eq!(refit.method(), Some(Method::Ml));
        assert_eq!(refit.diagnostics(), []);
        assert_abs_diff_eq!(get_chi_square(&refit), 85.306, epsilon = 1e-3);
    });
    assert!(create_analysis(HS_CFA).method(Method::Mlr).fit(&matrix).is_err());
}

#[test]
fn modification_indices_are_robust_and_approximate_after_loading() {
    let find_index = |fit: &Fit| fit.modification_indices().unwrap().find(0, "visual =~ x9").unwrap().clone();
    let fit = fit_hs(HS_CFA);
    let explicit = create_analysis(HS_CFA).method(Method::Mlr).fit(&load_data("hs.csv")).unwrap();
    let index = find_index(&fit);
    assert_eq!(index, find_index(&explicit));
    assert_abs_diff_eq!(index.mi_uncorrected, 36.411, epsilon = 1e-3);
    assert_ne!(index.mi, index.mi_uncorrected);
    assert!(!index.is_approximate);

    let loaded = find_index(&reload_fit(&fit));
    assert!(loaded.is_approximate);
    assert_abs_diff_eq!(loaded.mi, 36.411 * 87.132 / 85.306, epsilon = 1e-2);
}

#[test]
fn negative_scaling_factor_falls_back_to_multivariate_kurtosis() {
    const ROW_COUNT: usize = 25;
    let population = create_skewed_population(1);
    let mut fallback_count = 0;
    check_cases(0..200, |seed| {
        let sample = population.draw(ROW_COUNT, seed).unwrap();
        let fit = create_analysis("f =~ x1 + x2 + x3 + x4").fit(&sample);
        let Some(fit) = fit.ok().filter(Fit::is_converged) else { return };
        let scaling = fit.statistics().unwrap().test.scaling.unwrap();
        assert_eq!(fit.diagnostics().contains(&Diagnostic::FallbackScaling), scaling.is_fallback);
        if !scaling.is_fallback {
            return;
        }
        fallback_count += 1;
        let rows = DMatrix::from_fn(ROW_COUNT, 4, |row, item| sample.numeric(&sample.names()[item]).unwrap()[row]);
        let centred = rows.map_with_location(|_, item, value| value - rows.column(item).mean());
        let precision = (centred.tr_mul(&centred) / ROW_COUNT as f64).try_inverse().unwrap();
        let mardia_kurtosis = (&centred * precision * centred.transpose()).diagonal().map(|d| d * d).mean();
        assert_abs_diff_eq!(scaling.factor, (mardia_kurtosis - 4.0) / 20.0, epsilon = 1e-8);
    });
    assert!(fallback_count > 0);
}

#[test]
fn default_difference_test_holds_level_in_small_skewed_samples() {
    let population = create_skewed_population(2);
    let restricted = create_analysis("f1 =~ x1 + x2 + x3 + x4; f2 =~ x5 + x6 + x7 + x8");
    let unrestricted = Analysis::new(Spec::efa(2, population.names()));
    let mut pvalues = Vec::new();
    for seed in 0..200 {
        let sample = population.draw(80, seed).unwrap();
        let [first, second] = [&restricted, &unrestricted].map(|analysis| analysis.fit(&sample).unwrap());
        pvalues.extend(DifferenceTest::new(&first, &second).map(|test| test.pvalue));
    }
    assert!(pvalues.len() > 180, "{} tests", pvalues.len());
    let rejection_rate = pvalues.iter().filter(|&&pvalue| pvalue < 0.05).count() as f64 / pvalues.len() as f64;
    assert!((0.01..0.10).contains(&rejection_rate), "{rejection_rate}");
}

#[test]
fn explicit_mlr_and_loaded_fits_use_satorra_bentler_2001() {
    let models = [create_analysis(HS_CFA), Analysis::new(Spec::efa(3, HS_ITEMS))];
    let defaults = models.clone().map(|analysis| analysis.fit(&load_data("hs.csv")).unwrap());
    let explicit = models.map(|analysis| analysis.method(Method::Mlr).fit(&load_data("hs.csv")).unwrap());
    let get_kind = |fits: &[Fit; 2]| DifferenceTest::new(&fits[0], &fits[1]).unwrap().kind;
    assert_eq!(get_kind(&defaults), TestKind::SatorraBentler2010);
    assert_eq!(get_kind(&explicit), TestKind::SatorraBentler2001);
    assert_eq!(get_kind(&defaults.each_ref().map(reload_fit)), TestKind::SatorraBentler2001);
}

#[cfg(feature = "study")]
#[test]
fn design_format_selects_default_method() {
    let run_design = |format: &str, estimator: &str| {
        let text = format!(
            "{format}\nn = 100\nreplications = 5
            population = {{ factors = 1, items_per_factor = 5, missing_rate = [0, 0.2] }}
            model = [{{ factors = 1{estimator} }}]"
        );
        esem::study::Design::from_toml(&text).unwrap().run().unwrap()
    };
    let format_1 = run_design("format = 1", "");
    assert_eq!(format_1, run_design("format = 1", ", estimator = 'ml'"));
    assert_eq!(format_1, run_design("", ""));
    let format_2 = run_design("format = 2", "");
    assert_eq!(format_2, run_design("format = 2", ", estimator = 'mlr'"));
    assert_ne!(format_2, format_1);
    let error = esem::study::Design::from_toml("format = 3").unwrap_err().to_string();
    assert!(error.contains("reads formats 1 to 2"), "{error}");
}
