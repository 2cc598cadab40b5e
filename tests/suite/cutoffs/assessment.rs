//! The verdicts of an assessment, and its summary text.

use esem::cutoffs::{Assessment, CutoffMethod, CutoffSimulation, DynamicLevel, Verdict};
use esem::{Analysis, Method, Spec};

use super::{HS_PUBLISHED, parse_published};
use crate::support::{HS_CFA, HS_ITEMS, check_cases, fit_hs, load_data, map_numeric_values};

fn assess_chi_square(chisq: f64, n: usize, method: CutoffMethod) -> Assessment {
    let published = parse_published(HS_PUBLISHED, n).unwrap().index("chisq", chisq).unwrap();
    published.simulation().method(method).assess().unwrap()
}

fn assess_srmr(chisq: f64, srmr: f64, n: usize) -> Assessment {
    let published =
        parse_published(HS_PUBLISHED, n).unwrap().index("chisq", chisq).unwrap().index("srmr", srmr).unwrap();
    published.simulation().assess().unwrap()
}

/// At N = 301 the true model has an SRMR near .030, and the mean communality is .51.
#[test]
fn verdict_depends_on_exact_fit_test_and_misfit_size() {
    let cases = [
        (25.0, 0.030, Verdict::Consistent, "consistent with exact fit"),
        (45.0, 0.036, Verdict::Approximate { level: 1 }, "close, but not exact"),
        (60.0, 0.050, Verdict::Approximate { level: 2 }, "adequate, but not exact"),
        (90.0, 0.070, Verdict::Poor, "fits poorly"),
    ];
    check_cases(cases, |(chisq, srmr, verdict, phrase)| {
        let assessment = assess_srmr(chisq, srmr, 301);
        assert_eq!(assessment.verdict, verdict);
        assert!(assessment.summary.contains(phrase), "{}", assessment.summary);
    });
}

#[test]
fn published_misfit_size_requires_srmr_or_misspecified_level() {
    assert_eq!(assess_chi_square(25.0, 301, CutoffMethod::Null).verdict, Verdict::Inconclusive);
    assert_eq!(assess_chi_square(60.0, 301, CutoffMethod::Null).verdict, Verdict::Inexact);
    assert_eq!(assess_chi_square(200.0, 301, CutoffMethod::Dynamic).verdict, Verdict::Poor);
}

/// The expected values are those of lavaan's `lavResiduals`, over the mean of its R².
#[test]
fn misfit_size_is_unbiased_srmr_over_mean_communality() {
    let revised = format!("{HS_CFA}\nvisual =~ x9");
    let cases = [
        (Spec::parse(HS_CFA).unwrap(), [0.114, 0.083, 0.146], Verdict::Poor),
        (Spec::parse(&revised).unwrap(), [0.066, 0.038, 0.093], Verdict::Approximate { level: 2 }),
        (Spec::efa(3, HS_ITEMS), [0.020, 0.005, 0.035], Verdict::Approximate { level: 1 }),
    ];
    check_cases(cases, |(spec, expected, verdict)| {
        let fit = Analysis::new(spec).method(Method::Ml).fit(&load_data("hs.csv")).unwrap();
        let assessment = CutoffSimulation::new(&fit).replications(20).assess().unwrap();
        let misfit = assessment.misfit.unwrap();
        approx::assert_abs_diff_eq!([misfit.size, misfit.ci_lower, misfit.ci_upper][..], expected[..], epsilon = 0.002);
        assert_eq!(assessment.verdict, verdict);
    });
}

#[test]
fn interval_that_crosses_a_bound_is_reported() {
    assert!(fit_hs(HS_CFA).assess().unwrap().summary.contains("so adequate fit is not excluded"));
}

#[test]
fn verdict_section_has_at_most_24_lines() {
    let text = fit_hs(HS_CFA).assess().unwrap().to_string();
    assert!(text.lines().position(|line| line == "Tailored cutoffs").unwrap() <= 24, "{text}");
}

#[test]
fn level_of_mostly_heywood_cases_is_not_a_dynamic_level() {
    let assessment = fit_hs(HS_CFA).assess().unwrap();
    let level = &assessment.cutoffs.levels[2];
    assert!(level.heywood_cases > level.replications / 2);
    assert_eq!(assessment.dynamic_level, Some(DynamicLevel::Exceeded { level: 1 }));
}

#[test]
fn omitted_factor_levels_have_the_sizes_of_close_and_adequate_fit() {
    let data = load_data("f3i10_n200.csv");
    check_cases([(2, CutoffMethod::OmittedFactor), (3, CutoffMethod::OmittedResiduals)], |(factor_count, method)| {
        let fit = Analysis::new(Spec::efa(factor_count, data.names())).fit(&data).unwrap();
        let cutoffs = CutoffSimulation::new(&fit).method(method).replications(100).run().unwrap();
        let sizes: Vec<f64> = cutoffs.levels.iter().map(|level| level.misfit.unwrap().size.unwrap()).collect();
        approx::assert_abs_diff_eq!(sizes[..], [0.0, 0.05, 0.1][..], epsilon = 0.001);
        assert!((0..3).map(|level| cutoffs.cutoff(level, "rmsea").unwrap()).is_sorted());
    });
}

#[test]
fn model_without_factors_has_no_misfit_size() {
    let assessment = fit_hs("x5 ~ x4; x6 ~ x5").assess().unwrap();
    assert_eq!((assessment.verdict, assessment.misfit), (Verdict::Inexact, None));
}

#[test]
fn result_within_monte_carlo_error_of_cutoff_is_reported() {
    let is_reported =
        |chisq| assess_chi_square(chisq, 301, CutoffMethod::Null).summary.contains("within the Monte Carlo error");
    assert!(is_reported(37.3));
    assert!(!is_reported(30.0));
}

#[test]
fn small_sample_is_inconclusive() {
    let assessment = assess_chi_square(25.0, 80, CutoffMethod::Dynamic);
    assert_eq!((assessment.verdict, assessment.cutoffs.cutoff(1, "rmsea")), (Verdict::Inconclusive, None));
    assert!(assessment.fixed_rules.contains("fewer than 200 cases"));
    assert!(assessment.to_string().contains("cannot tell that level from the true model"));
    assert!(!assess_chi_square(25.0, 500, CutoffMethod::Null).fixed_rules.contains("fewer than"));
}

#[test]
fn true_model_rejected_by_fixed_cutoffs_is_consistent() {
    let data = load_data("f6i10_n100.csv");
    let fit = Analysis::new(Spec::efa(6, data.names())).fit(&data).unwrap();
    let assessment = CutoffSimulation::new(&fit).replications(100).max_level(1).assess().unwrap();
    assert!(fit.indices().unwrap().plain.pvalue.unwrap() < 0.001);
    assert!(fit.indices().unwrap().plain.cfi.unwrap() < 0.9);
    assert_eq!(assessment.verdict, Verdict::Consistent);
    assert!(assessment.fixed_rules.contains("100% by Chi-square, 100% by CFI"), "{}", assessment.fixed_rules);
}

#[test]
fn inadmissible_solution_is_reported_first() {
    let fit = Analysis::new(Spec::efa(4, HS_ITEMS)).fit(&load_data("hs.csv")).unwrap();
    let assessment = CutoffSimulation::new(&fit).replications(50).assess().unwrap();
    assert!(!assessment.is_admissible);
    assert!(assessment.summary.starts_with("The solution is not admissible"));
    assert!(assessment.cutoffs.levels[0].heywood_cases > 0);
}

#[cfg(feature = "report")]
#[test]
fn plot_shows_observed_value_and_both_cutoffs() {
    let assessment = fit_hs(HS_CFA).assess().unwrap();
    assert_eq!(assessment.verdict, Verdict::Poor);
    let tailored = format!("{:.3}", assessment.cutoffs.cutoff(0, "rmsea").unwrap());
    let plot_labels = format!("Tailored {tailored}; Fixed 0.060; Observed 0.093");
    assert!(assessment.report().to_html().contains(&plot_labels));
}

#[test]
fn reverse_scoring_does_not_change_misfit() {
    let hs = load_data("hs.csv");
    let compute_discrepancies = |spec: &Spec, method, reversed: &str| -> Vec<f64> {
        let data = map_numeric_values(&hs, |name, _, value| if name == reversed { -value } else { value });
        let fit = Analysis::new(spec.clone()).fit(&data).unwrap();
        let cutoffs = CutoffSimulation::new(&fit).method(method).replications(20).run().unwrap();
        cutoffs.levels.iter().map(|level| level.misfit.as_ref().unwrap().discrepancy).collect()
    };
    let cfa = Spec::parse(HS_CFA).unwrap();
    let efa = Spec::efa(3, HS_ITEMS);
    let cases =
        [(&cfa, CutoffMethod::Dynamic), (&cfa, CutoffMethod::OmittedResiduals), (&efa, CutoffMethod::OmittedFactor)];
    check_cases(cases, |(spec, method)| {
        let expected = compute_discrepancies(spec, method, "");
        check_cases(["x1", "x2", "x7"], |item| {
            approx::assert_abs_diff_eq!(compute_discrepancies(spec, method, item)[..], expected[..], epsilon = 1e-4);
        });
    });
}
