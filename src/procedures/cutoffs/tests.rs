//! Tests of the rules and tests that need no simulation.
//!
//! The expected values are from R 4.5, lavaan 0.7-2, semTools 0.5-7, semPower 2.2.0 and the package `dynamic`.

use approx::assert_relative_eq;

use super::*;
use crate::fit_index::tests::{assert_close, load_lavaan_fit};
use crate::fit_index::{FitIndices, Version};
use crate::moments::Convention;

fn create_published_fits() -> [ReportedFit; 2] {
    [
        ReportedFit::new(85.30552, 24, 301).baseline(918.8516, 36).items(9).factors(3).free_parameters(21),
        ReportedFit::new(38.12522, 35, 75).baseline(730.6541, 55).items(11).factors(3),
    ]
}

/// The models of Holzinger and Swineford and of Bollen, as published and as fitted, each with its `expected` values.
fn pair_fits_with<T: Copy>(expected: [T; 2]) -> impl Iterator<Item = (ReportedFit, T)> {
    let fitted = ["holzinger", "democracy"].map(|name| ReportedFit::from(&load_lavaan_fit(name)).factors(3));
    create_published_fits().into_iter().chain(fitted).zip(expected.into_iter().cycle())
}

#[track_caller]
fn assert_all_close<const N: usize>(values: [f64; N], expected: [f64; N], tolerance: f64) {
    assert_relative_eq!(values.as_slice(), expected.as_slice(), epsilon = tolerance);
}

#[track_caller]
fn assert_argument_error<T: std::fmt::Debug>(result: crate::base::error::Result<T>, name: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.starts_with(&format!("{name}: ")), "{message}");
}

#[test]
fn goodness_of_fit_indices_match_lavaan() {
    let expected = [[0.943332, 0.893748, 0.503110, 0.959368], [0.922671, 0.854180, 0.489295, 1.0]];
    for (name, expected) in ["holzinger", "democracy"].into_iter().zip(expected) {
        let indices = FitIndices::new(&load_lavaan_fit(name));
        assert_all_close(
            [indices.gfi, indices.agfi, indices.pgfi, indices.gfi_rls].map(Option::unwrap),
            expected,
            1e-6,
        );
    }
}

#[test]
fn close_fit_pvalues_match_reference_values() {
    let expected =
        [[0.00064792, 0.999352, 0.842024, 0.00066124, 0.839553], [0.607727, 0.392273, 0.117177, 0.611104, 0.113583]];
    for (fit, expected) in pair_fits_with(expected) {
        let test = |convention, rmsea| fit.clone().convention(convention).close_fit(rmsea).unwrap();
        let pvalues = [
            test(Convention::Standard, 0.05).close_pvalue,
            test(Convention::Standard, 0.05).not_close_pvalue,
            test(Convention::Standard, 0.08).not_close_pvalue,
            test(Convention::Lavaan, 0.05).close_pvalue,
            test(Convention::Lavaan, 0.08).not_close_pvalue,
        ];
        assert_relative_eq!(pvalues.as_slice(), expected.as_slice(), max_relative = 1e-5);
    }
}

#[test]
fn close_fit_conclusion_uses_both_tests() {
    let describe = |chisq| ReportedFit::new(chisq, 100, 1000).close_fit(0.05).unwrap().to_string();
    assert!(describe(150.0).contains("is below .050"));
    assert!(describe(350.0).contains("either side of .050"));
    assert!(describe(600.0).contains("is above .050"));
}

#[test]
fn t_sizes_and_cutoffs_match_reference_values() {
    let expected = [
        (
            [0.113867, 0.870193],
            [0.048273, 0.074590, 0.102106, 0.121345],
            [0.964528, 0.905672, 0.864379, 0.837353],
            [Grade::Mediocre, Grade::Fair],
        ),
        (
            [0.092854, 0.953886],
            [0.084410, 0.101700, 0.124069, 0.141143],
            [0.908255, 0.837070, 0.788565, 0.756331],
            [Grade::Close, Grade::Excellent],
        ),
    ];
    for (fit, (sizes, rmsea_cutoffs, cfi_cutoffs, grades)) in pair_fits_with(expected) {
        let test = fit.equivalence(0.05).unwrap();
        let rmsea = test.rmsea;
        let cfi = test.cfi.unwrap();
        assert_all_close([rmsea.value, cfi.value], sizes, 1e-6);
        assert_all_close(rmsea.cutoffs.unwrap(), rmsea_cutoffs, 1e-6);
        assert_all_close(cfi.cutoffs.unwrap(), cfi_cutoffs, 1e-6);
        assert_eq!([rmsea.grade, cfi.grade], grades.map(Some));
    }
}

#[test]
fn cfi_is_not_graded_outside_the_published_regression() {
    let [fit, _] = create_published_fits();
    let huge = ReportedFit::new(1.2e7, 20, 20_000_000).baseline(9e7, 28);
    for test in [fit.equivalence(0.1), fit.groups(2).equivalence(0.05), huge.equivalence(0.05)] {
        let test = test.unwrap();
        assert!(test.rmsea.grade.is_some());
        assert_eq!(test.cfi.unwrap().grade, None);
    }
    assert_eq!(ReportedFit::new(5.0, 24, 301).baseline(30.0, 36).equivalence(0.05).unwrap().cfi, None);
}

#[test]
fn small_sample_corrections_match_reference_values() {
    for (fit, expected) in pair_fits_with([[83.3689, 83.5578, 83.8826, 83.6742], [34.3127, 34.6516, 35.1352, 34.8017]])
    {
        let corrections = fit.appraise().unwrap().corrections;
        assert_all_close(std::array::from_fn(|i| corrections[i].indices.chisq.unwrap()), expected, 1e-4);
    }
}

#[test]
fn corrected_indices_use_the_corrected_chi_square() {
    let statistics = load_lavaan_fit("holzinger");
    let index = |name| Correction::Swain.index(name).unwrap().compute(&statistics);
    assert_close(index("chisq"), 83.8826, 1e-4);
    assert_close(index("cfi"), 1.0 - (83.8826 - 24.0) / (918.8516 - 36.0), 1e-6);
    assert_close(index("rmsea"), ((83.8826_f64 - 24.0) / (24.0 * 300.0)).sqrt(), 1e-6);
}

#[test]
fn a_correction_does_not_depend_on_the_convention() {
    let wishart = ReportedFit::new(85.30552 * 300.0 / 301.0, 24, 301).items(9).convention(Convention::Wishart);
    assert_close(wishart.corrected(Correction::Swain).unwrap().indices.chisq, 83.8826, 1e-4);
}

#[test]
fn inapplicable_corrections_are_rejected() {
    let too_few_cases = ReportedFit::new(900.0, 1_700, 20).items(60);
    let from_fits = ["GLS", "groups with means, MLM"].map(|name| ReportedFit::from(&load_lavaan_fit(name)));
    for fit in from_fits.into_iter().chain([too_few_cases, ReportedFit::new(85.0, 24, 301)]) {
        assert_argument_error(fit.corrected(Correction::YuanTianYanagihara), "correction");
    }
    assert_eq!(Correction::Swain.index("cfi").unwrap().compute(&load_lavaan_fit("GLS")), None);
}

#[test]
fn power_and_required_n_match_reference_values() {
    let cases = [
        (Power::close_fit(24), 301, 0.701594, 375),
        (Power::not_close_fit(24), 301, 0.585205, 422),
        (Power::close_fit(100), 200, 0.954950, 132),
    ];
    for (plan, n, power, required) in cases {
        let analysis = plan.analyse(n).unwrap();
        assert_close(analysis.power, power, 1e-6);
        assert_eq!(analysis.required_n, Some(required));
    }
    assert_close(Power::exact_fit(100).at(200).unwrap(), 0.903875, 1e-6);
}

#[test]
fn power_warns_of_small_n_and_rejects_invalid_settings() {
    let analysis = Power::close_fit(1_700).items(60).analyse(500).unwrap();
    assert!(analysis.to_string().contains("too few for a model with 60 items"));
    assert_argument_error(Power::new(24, 0.05, 0.05).at(300), "rmsea1");
    assert_argument_error(Power::new(24, 0.05, 0.05 + 1e-9).required_n(), "rmsea1");
    assert_argument_error(Power::new(24, f64::NAN, 0.05).at(300), "rmsea0");
    assert_argument_error(Power::close_fit(0).at(300), "df");
    assert_argument_error(Power::close_fit(24).at(1), "n");
    assert_argument_error(Power::close_fit(24).alpha(5.0).at(300), "alpha");
    assert_argument_error(Power::close_fit(24).target(80.0).required_n(), "power");
}

#[test]
fn balanced_test_matches_reference_values() {
    let cases = [
        (24, 301, 1.0, [30.97543, 0.154492, 0.154492], true),
        (24, 301, 0.25, [34.96698, 0.068892, 0.275568], false),
        (100, 1000, 1.0, [192.8234, 7.3578e-8, 7.3578e-8], true),
    ];
    for (df, n, ratio, expected, informative) in cases {
        let test = ReportedFit::new(85.3, df, n).balanced_test(Effect::Rmsea(0.05), ratio).unwrap();
        let values = [test.critical_chisq, test.alpha, test.beta];
        assert_relative_eq!(values.as_slice(), expected.as_slice(), max_relative = 1e-5);
        assert_eq!((test.rejected, test.is_informative()), (df == 24, informative));
    }
}

#[test]
fn balanced_test_is_invariant_to_the_effect_scale() {
    let [fit, _] = create_published_fits();
    let discrepancy = 24.0 * 0.05 * 0.05_f64;
    let effects = [
        Effect::Discrepancy(discrepancy),
        Effect::Mc((-discrepancy / 2.0).exp()),
        Effect::Gfi(9.0 / (9.0 + 2.0 * discrepancy)),
    ];
    for effect in effects {
        assert_close(fit.balanced_test(effect, 1.0).unwrap().critical_chisq, 30.97543, 1e-5);
    }
    for effect in [Effect::Rmsea(0.0), Effect::Mc(1.2), Effect::Gfi(0.0), Effect::Discrepancy(f64::NAN)] {
        assert_argument_error(fit.balanced_test(effect, 1.0), "effect");
    }
}

#[test]
fn errors_that_underflow_are_still_balanced() {
    // For a large noncentrality λ, the error rates are equal at the critical value λ/4.
    let test = ReportedFit::new(1.2e7, 20, 20_000_001).balanced_test(Effect::Rmsea(0.05), 1.0).unwrap();
    assert_relative_eq!(test.critical_chisq, 1e6 / 4.0, max_relative = 1e-3);
}

#[test]
fn fixed_rules_grade_the_known_indices() {
    let list_grades = |fit: &ReportedFit, rule| -> Vec<String> {
        fit.fixed_verdicts(rule).unwrap().iter().map(|verdict| format!("{} {}", verdict.index, verdict.grade)).collect()
    };
    let fit = ReportedFit::from(&load_lavaan_fit("holzinger"));
    assert_eq!(
        list_grades(&fit, FixedRule::HuBentler),
        ["cfi poor", "tli poor", "rmsea poor", "srmr good", "gamma_hat good", "mc good"]
    );
    assert_eq!(list_grades(&fit, FixedRule::BrowneCudeck), ["rmsea mediocre"]);
    assert_eq!(
        list_grades(&fit, FixedRule::SchermellehEngel)[4..],
        ["srmr acceptable", "nfi acceptable", "gfi acceptable", "agfi acceptable"]
    );

    let boundary_fit = ReportedFit::new(48.0, 24, 301).index("CFI", 0.95).index("rmsea", 0.05);
    assert_eq!(
        list_grades(&boundary_fit, FixedRule::SchermellehEngel),
        ["chisq_ratio good", "cfi acceptable", "rmsea good"]
    );
}

#[test]
fn saturated_model_is_not_graded() {
    let fit = ReportedFit::new(0.0, 0, 120).baseline(90.0, 3);
    let appraisal = fit.appraise().unwrap();
    assert_eq!(appraisal.fixed, []);
    assert!(appraisal.to_string().contains("cannot be judged"));
    assert_eq!(fit.fixed_verdicts(FixedRule::HuBentler).unwrap(), []);
    assert_argument_error(fit.close_fit(0.05), "df");
}

#[test]
fn robust_fit_is_appraised_by_its_robust_indices() {
    let statistics = load_lavaan_fit("groups with means, MLM");
    let appraisal = ReportedFit::from(&statistics).appraise().unwrap();
    let indices = FitIndices::new(&statistics);
    assert_eq!((appraisal.indices.version, &appraisal.indices), (Version::Robust, indices.leading()));
    assert_eq!(Some(appraisal.equivalence.unwrap().rmsea.value), indices.leading().rmsea_ci_upper);
    assert!(appraisal.warnings[0].contains("normal data"));
}

#[test]
fn index_that_contradicts_the_chi_square_produces_a_warning() {
    let list_warnings = |rmsea| ReportedFit::new(85.3, 24, 301).index("rmsea", rmsea).appraise().unwrap().warnings;
    assert_eq!(list_warnings(0.05), ["The reported RMSEA is 0.05, but the chi-square gives 0.092."]);
    assert!(list_warnings(0.09).is_empty());
}

#[test]
fn invalid_value_errors_name_the_argument() {
    let fit = || ReportedFit::new(85.3, 24, 301);
    assert_argument_error(ReportedFit::new(f64::NAN, 24, 301).appraise(), "chisq");
    assert_argument_error(ReportedFit::new(85.3, 24, 1).appraise(), "n");
    assert_argument_error(fit().baseline(-1.0, 36).appraise(), "baseline_chisq");
    assert_argument_error(fit().groups(0).appraise(), "groups");
    assert_argument_error(fit().index("cfi", 95.0).appraise(), "cfi");
    std::assert_matches!(fit().index("cif", 0.95).appraise(), Err(crate::base::error::Error::NotFound { name, .. }) if name == "cif");
}

#[test]
fn extreme_values_fail_or_round_trip_through_serde() {
    let mut appraised_count = 0;
    for chisq in [0.0, 1e-300, 30.0, 1e15, f64::MAX] {
        for df in [0, 1, 24, 50_000, usize::MAX] {
            for n in [0, 2, 301, usize::MAX] {
                let fit = ReportedFit::new(chisq, df, n).baseline(chisq, 36).items(9).factors(usize::MAX);
                assert_eq!(serde_json::from_str::<ReportedFit>(&serde_json::to_string(&fit).unwrap()).unwrap(), fit);
                let Ok(appraisal) = fit.appraise() else { continue };
                let restored: Appraisal = serde_json::from_str(&serde_json::to_string(&appraisal).unwrap()).unwrap();
                assert_eq!(restored, appraisal);
                assert!(!appraisal.to_string().contains("NaN"));
                appraised_count += 1;
            }
        }
    }
    assert!(appraised_count >= 48, "{appraised_count}");
}

#[cfg(feature = "csv")]
fn appraise_csv(text: &str) -> crate::base::error::Result<Appraisals> {
    Appraisals::from_data(&crate::data::Reader::new().read(text.as_bytes())?, Convention::Standard)
}

#[cfg(feature = "csv")]
#[test]
fn invalid_row_does_not_affect_other_rows() {
    let appraisals = appraise_csv(
        "Label,chisq,df,N,baseline.chisq,baseline_df,items,factors,npar,cfi,year\n\
         007,85.30552,24,301,918.8516,36,9,3,21,.93,1939\n\
         text,n.s.,24,301,,,,,,,\n\
         fraction,50,24.5,301,,,,,,,\n\
         no n,50,24,,,,,,,,\n\
         percent,50,24,301,,,,,,93,\n\
         ,38.12522,35,75,,,,,,,in press\n",
    )
    .unwrap();
    let [first, invalid_rows @ .., last] = &appraisals.rows[..] else { panic!("rows are missing") };
    assert_eq!(first.label.as_deref(), Some("007"));
    assert_eq!(first.appraisal, create_published_fits()[0].clone().index("cfi", 0.93).appraise().ok());
    for (row, expected) in invalid_rows.iter().zip(["chisq: \"n.s.\" is not a number", "df: ", "n: ", "cfi: "]) {
        assert!(row.error.as_ref().unwrap().contains(expected), "{row:?}");
    }
    assert_eq!(last.row, 6);
    assert_close(last.appraisal.as_ref().unwrap().indices.rmsea_pvalue, 0.607727, 1e-6);
    assert!(appraisals.to_string().contains("Row 2 was left out"));
    assert_eq!(appraisals.ignored_columns, ["year"]);
}

#[cfg(feature = "csv")]
#[test]
fn result_table_accepts_decimal_commas_and_requires_unique_headings() {
    let european = appraise_csv("chisq;df;n\n85,306;24;301\n38,1;35;75\n").unwrap();
    assert_eq!(european.rows[0].appraisal.as_ref().unwrap().indices.chisq, Some(85.306));
    assert_argument_error(appraise_csv("chisq,df\n85.3,24\n"), "n");
    assert_argument_error(appraise_csv("chisq,df,n,N\n85.3,24,301,300\n"), "n");
}

#[cfg(feature = "csv")]
#[test]
fn batch_skips_a_blank_column_and_reports_an_ambiguous_decimal_separator() {
    let batch = appraise_csv("chisq,df,n,\n\"38,125\",24,301,\n").unwrap();
    assert!(batch.ignored_columns.is_empty());
    assert!(batch.rows[0].error.as_ref().unwrap().contains("option `decimal`"), "{batch:?}");
}
