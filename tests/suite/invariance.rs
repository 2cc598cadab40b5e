//! Invariance against lavaan 0.7-2 and, for ordinal items and occasions, `measEq.syntax` of semTools 0.5-7.

use std::assert_matches;
use std::ops::ControlFlow;

use esem::comparison::{
    DifferenceTest, Invariance, InvarianceLevel, InvarianceResult, InvarianceStep, NoTest, Permutation,
    PermutationResult,
};
use esem::model::{Equal, FactorScale, Parameterization};
use esem::spec::Term;
use esem::{Analysis, Convention, Data, Method};

use crate::support::{
    HS_CFA, assert_error_contains, assert_near, check_cases, create_analysis, create_equicorrelated_summary,
    format_efa_block, get_chi_square_and_df, load_data, map_numeric_values, run_with_threads,
};

const SITES_CFA: &str = "f1 =~ y1 + y2 + y3 + y4; f2 =~ y5 + y6 + y7 + y8";
const WAVES_CFA: &str =
    "fa =~ a1 + a2 + a3 + a4; ga =~ a5 + a6 + a7 + a8; fb =~ b1 + b2 + b3 + b4; gb =~ b5 + b6 + b7 + b8";

fn create_school_analysis() -> Analysis {
    create_analysis(HS_CFA).method(Method::Ml).group("school").convention(Convention::Lavaan)
}

fn create_longitudinal_analysis() -> Analysis {
    create_analysis(WAVES_CFA).repeated(["fa", "fb"]).repeated(["ga", "gb"])
}

fn run_invariance(analysis: &Analysis, file: &str) -> InvarianceResult {
    Invariance::new(analysis.clone()).run(&load_data(file)).unwrap()
}

#[track_caller]
fn assert_chi_squares<'a>(steps: impl IntoIterator<Item = &'a InvarianceStep>, expected: &[(f64, usize)]) {
    let actual: Vec<_> = steps.into_iter().take(expected.len()).map(|step| get_chi_square_and_df(&step.fit)).collect();
    assert_eq!(actual.len(), expected.len());
    for (&(chisq, df), &(expected_chisq, expected_df)) in actual.iter().zip(expected) {
        assert_eq!(df, expected_df, "{actual:?}");
        assert_near(chisq, expected_chisq, 1e-3);
    }
}

#[track_caller]
fn assert_differences(steps: &[InvarianceStep], expected: &[f64]) {
    for (step, &chisq) in steps[..expected.len()].iter().zip(expected) {
        assert_near(step.model.test().unwrap().chisq, chisq, 2e-4 * chisq);
    }
}

/// Loads `file` with each item value replaced by `recode(item_index, value)`. A `site` column is kept.
fn load_recoded(file: &str, recode: impl Fn(usize, f64) -> f64) -> Data {
    let source = load_data(file);
    let items = source.names().iter().filter(|name| *name != "site").enumerate();
    let values =
        |item, name: &str| source.numeric(name).unwrap().iter().map(|&value| recode(item, value)).collect::<Vec<_>>();
    let table = Data::from_columns(items.map(|(item, name)| (name.clone(), values(item, name)))).unwrap();
    match source.text("site") {
        Ok(sites) => table.with_text_column("site", sites).unwrap(),
        Err(_) => table,
    }
}

fn discretise(value: f64, thresholds: &[f64]) -> f64 {
    thresholds.iter().filter(|&&threshold| value >= threshold).count() as f64
}

#[test]
fn school_invariance_matches_lavaan() {
    let invariance = run_invariance(&create_school_analysis(), "hs.csv");
    let tests = [(115.851, 48), (124.044, 54), (164.103, 60), (181.511, 69), (187.3875, 75), (226.946, 78)];
    assert_chi_squares(&invariance.steps, &tests);
    let indices = [(0.92340, 0.09691), (0.92092, 0.09284), (0.88247, 0.10737), (0.87298, 0.10409)];
    for (step, (cfi, rmsea)) in invariance.steps.iter().zip(indices) {
        assert_near(step.fit.indices().unwrap().plain.cfi.unwrap(), cfi, 1e-5);
        assert_near(step.fit.indices().unwrap().plain.rmsea.unwrap(), rmsea, 1e-5);
    }
    assert_near(invariance.steps[2].change.cfi.unwrap(), 0.88247 - 0.92092, 2e-5);
    let verdicts: Vec<_> = invariance.steps.iter().map(|step| step.change.exceeds_rule_of_thumb).collect();
    assert_eq!(verdicts, [None, Some(false), Some(true), Some(false), None, None]);
    assert!(invariance.to_string().contains("rule of thumb"));

    let textual = &invariance.mean_differences[1];
    assert_eq!((textual.factor.as_str(), textual.group.as_deref()), ("textual", Some("Grant-White")));
    assert_near(textual.difference.value, 0.576, 1e-3);
    assert_near(textual.difference.standard_error.unwrap(), 0.117, 1e-3);
    assert_near(textual.effect_size.unwrap(), 0.576 / ((156.0 * 0.879 + 145.0 * 0.870) / 301.0_f64).sqrt(), 1e-3);
}

#[test]
fn scaled_differences_match_lavaan() {
    assert_differences(
        &run_invariance(&create_school_analysis().method(Method::Mlm), "hs.csv").steps[1..],
        &[7.135912, 54.93398, 16.45124, 5.456216, 130.7061],
    );
    assert_differences(
        &run_invariance(&create_school_analysis().method(Method::Mlr), "hs.csv").steps[1..],
        &[6.567202, 40.83839, 15.69386, 5.331359, 37.47264],
    );
}

#[test]
fn item_score_tests_match_lavaan_and_partial_invariance_holds() {
    let invariance = run_invariance(&create_school_analysis(), "hs.csv");
    assert!(invariance.steps[1].suspects.is_empty());
    let suspects = &invariance.step(InvarianceLevel::Scalar).unwrap().suspects;
    for (suspect, (item, chisq)) in suspects.iter().zip([("x3", 19.1925), ("x7", 15.02145), ("x2", 6.863266)]) {
        assert_eq!((suspect.variable.as_str(), suspect.df), (item, 1));
        assert_near(suspect.chisq, chisq, 1e-3);
    }
    let partial = run_invariance(
        &create_school_analysis().partial(suspects[..2].iter().flat_map(|suspect| suspect.terms.clone())),
        "hs.csv",
    );
    assert_chi_squares(&partial.steps[2..], &[(129.4225, 58)]);
    assert!(!partial.steps[2].fails());
}

#[test]
fn simulated_item_bias_is_detected() {
    let sites = load_data("sites.csv");
    let is_east: Vec<bool> = sites.text("site").unwrap().iter().map(|site| site == "east").collect();
    let add_bias = |item: &str, bias: fn(f64) -> f64| {
        map_numeric_values(&sites, |name, row, value| if is_east[row] && name == item { bias(value) } else { value })
            .with_text_column("site", sites.text("site").unwrap())
            .unwrap()
    };
    // y1 is the marker, whose loading is fixed. An exploratory item is freed on all factors at once.
    check_cases([(SITES_CFA.to_owned(), 1), (format_efa_block("e", &["f1", "f2"], "y", 8), 2)], |(model, loadings)| {
        let find_most_biased_item = |level, data: Data| {
            let invariance =
                Invariance::new(create_analysis(&model).group("site").method(Method::Mlr)).run(&data).unwrap();
            let largest_test = &invariance.step(level).unwrap().suspects[0];
            (largest_test.variable.clone(), largest_test.df)
        };
        assert_eq!(
            find_most_biased_item(InvarianceLevel::Metric, add_bias("y1", |value| 2.0 * value)),
            ("y1".into(), 2 * loadings)
        );
        assert_eq!(
            find_most_biased_item(InvarianceLevel::Scalar, add_bias("y6", |value| value + 0.6)),
            ("y6".into(), 2)
        );
    });
    let shifted = load_recoded("waves.csv", |item, value| if item == 10 { value + 0.5 } else { value });
    let invariance = Invariance::new(create_longitudinal_analysis()).run(&shifted).unwrap();
    let largest_test = &invariance.step(InvarianceLevel::Scalar).unwrap().suspects[0];
    assert_eq!((largest_test.written().as_str(), largest_test.df), ("a3 ~ 1", 1));
    check_cases(["a3 ~ 1", "b3 ~ 1"], |name| {
        assert!(
            !Invariance::new(create_longitudinal_analysis().partial(Term::parse_list(name).unwrap()))
                .run(&shifted)
                .unwrap()
                .steps[2]
                .fails()
        );
    });
}

#[test]
fn steps_do_not_depend_on_factor_scale() {
    let explicit_scales =
        "f1 =~ NA*y1 + y2 + y3 + y4; f2 =~ NA*y5 + y6 + y7 + y8; f1 ~~ 1*f1; f2 ~~ 1*f2; f1 + f2 ~ 0*1";
    let by_marker = run_invariance(&create_analysis(SITES_CFA).group("site"), "sites.csv");
    let expected: Vec<_> = by_marker.steps.iter().map(|step| get_chi_square_and_df(&step.fit)).collect();
    let cases = [create_analysis(SITES_CFA).factor_scale(FactorScale::UnitVariance), create_analysis(explicit_scales)];
    check_cases(cases, |other| {
        let other = run_invariance(&other.group("site"), "sites.csv");
        assert_chi_squares(&other.steps, &expected);
        assert_near(
            other.mean_differences[3].effect_size.unwrap(),
            by_marker.mean_differences[3].effect_size.unwrap(),
            1e-5,
        );
    });
}

#[test]
fn occasions_match_semtools() {
    let tests = [(215.6573, 90), (222.9471, 96), (229.6637, 102), (237.6083, 110), (243.6976, 113), (325.5018, 115)];
    let invariance = run_invariance(
        &create_longitudinal_analysis().method(Method::Ml).factor_scale(FactorScale::UnitVariance),
        "waves.csv",
    );
    assert_chi_squares(&invariance.steps, &tests[..4]);
    // semTools leaves the factors' covariance within an occasion free.
    let free =
        run_invariance(&create_longitudinal_analysis().partial(Term::parse_list("fa ~~ ga").unwrap()), "waves.csv");
    assert_chi_squares(&free.steps[4..], &tests[4..].iter().map(|&(chisq, df)| (chisq, df - 1)).collect::<Vec<_>>());
    assert_eq!(get_chi_square_and_df(&invariance.steps[4].fit).1, tests[4].1);

    let change = &invariance.mean_differences[0];
    assert_eq!((change.factor.as_str(), change.reference.as_str()), ("fb", "fa"));
    assert_near(change.difference.value, 0.400, 1e-3);
    assert_near(change.difference.standard_error.unwrap(), 0.051, 1e-3);
    assert_near(change.effect_size.unwrap(), 0.400 / (0.5 * (1.0 + 1.190_f64)).sqrt(), 1e-3);
    assert_eq!(
        get_chi_square_and_df(
            &run_invariance(&create_longitudinal_analysis().uncorrelated_repeats(), "waves.csv").steps[0].fit
        )
        .1,
        98
    );

    let ordinal = load_recoded("waves.csv", |_, value| discretise(value, &[2.0, 2.7, 3.4]));
    let ordinal = Invariance::new(create_longitudinal_analysis().all_ordered()).run(&ordinal).unwrap();
    assert_chi_squares(&ordinal.steps, &[(156.4776, 90), (162.0395, 104), (168.7098, 110), (182.1164, 118)]);
    assert_chi_squares(&ordinal.metric_parts, &[(159.3527, 98)]);
}

#[test]
fn repeated_blocks_match_explicit_loading_labels() {
    let blocks =
        format!("{}\n{}", format_efa_block("t1", &["f1", "f2"], "a", 8), format_efa_block("t2", &["g1", "g2"], "b", 8));
    let labels: String = (1..=8)
        .map(|i| format!("\nf1 =~ k{i}*a{i}; g1 =~ k{i}*b{i}; f2 =~ l{i}*a{i}; g2 =~ l{i}*b{i}; a{i} ~~ b{i}"))
        .collect();
    let labelled = create_analysis(&(blocks.clone() + &labels)).fit(&load_data("waves.csv")).unwrap();
    let invariance = run_invariance(&create_analysis(&blocks).repeated(["t1", "t2"]), "waves.csv");
    assert_chi_squares(&invariance.steps[1..], &[get_chi_square_and_df(&labelled)]);
    let restrictions: Vec<usize> = invariance.steps[1..].iter().map(|step| step.model.test().unwrap().df).collect();
    assert_eq!(restrictions, [(8 - 2) * 2, 8 - 2, 8, 3, 2]);
}

#[test]
fn ordinal_steps_match_semtools() {
    check_cases([Parameterization::Delta, Parameterization::Theta], |parameterization| {
        let sites = create_analysis(SITES_CFA).group("site").all_ordered().parameterization(parameterization);
        let five_categories = run_invariance(&sites, "sites_ordinal.csv");
        assert_chi_squares(
            &five_categories.steps,
            &[(117.7464, 57), (148.5927, 101), (153.9866, 113), (199.8670, 129)],
        );
        assert_differences(&five_categories.steps[1..], &[48.34456, 4.578968, 55.56606]);
        assert_differences(&five_categories.metric_parts, &[23.84298, 18.49467]);

        let three_categories = Invariance::new(sites.clone())
            .run(&load_recoded("sites_ordinal.csv", |_, value| discretise(value, &[3.0, 4.0])))
            .unwrap();
        assert_chi_squares(&three_categories.steps, &[(91.1331, 57), (101.5581, 69), (106.4416, 81), (130.8715, 97)]);
        assert!(three_categories.metric_parts[0].is_equivalent());
        assert!(three_categories.to_string().contains("Wu and Estabrook"));
    });
}

#[test]
fn shifted_ordinal_item_is_detected_and_its_terms_round_trip() {
    let sites = load_data("sites.csv");
    let labels = sites.text("site").unwrap();
    let column = |name: &String| {
        let shift = |site: &String| if name == "y6" && site == "east" { 0.8 } else { 0.0 };
        let values: Vec<f64> = sites.numeric(name).unwrap().to_vec();
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let coded =
            values.iter().zip(&labels).map(|(value, site)| discretise(value - mean + shift(site), &[-0.6, 0.0, 0.6]));
        (name.clone(), coded.collect::<Vec<_>>())
    };
    let shifted =
        Data::from_columns(sites.names()[1..].iter().map(column)).unwrap().with_text_column("site", &labels).unwrap();
    let model = create_analysis(&format_efa_block("e", &["f1", "f2"], "y", 8)).group("site").all_ordered();
    let mut scalar =
        Invariance::new(model.clone()).steps([InvarianceLevel::Scalar]).run(&shifted).unwrap().steps.remove(2);
    assert_eq!((scalar.change.exceeds_rule_of_thumb, scalar.suspects[0].written()), (Some(true), "y6 ~ 1".into()));

    let suspect = &mut scalar.suspects[0];
    suspect.terms = Term::parse_list("f1 =~ y6, `f 2` =~ y6, y6 | t1, y6 | t2, y6 ~ 1").unwrap();
    assert_eq!(suspect.written(), "f1 + `f 2` =~ y6, y6 | t1 + t2, y6 ~ 1");
    assert_eq!(Term::parse_list(&suspect.written()).unwrap(), suspect.terms);
}

#[test]
fn unconverged_step_is_skipped() {
    // With one threshold for all items, the scalar model has no finite minimum, in lavaan either.
    let binary = load_recoded("sites_ordinal.csv", |_, value| discretise(value, &[4.0]));
    let invariance = Invariance::new(create_analysis(SITES_CFA).group("site").all_ordered()).run(&binary).unwrap();
    assert_chi_squares(&invariance.steps, &[(76.3063, 57), (76.3063, 57)]);
    assert_chi_squares(&invariance.steps[3..], &[(114.0011, 81)]);
    assert!(invariance.steps[1].is_equivalent());
    assert!(invariance.mean_differences.is_empty());
    assert_eq!(invariance.steps[2].model.difference, Some(Err(NoTest::NotConverged)));
    assert_eq!(
        (invariance.steps[3].against, invariance.steps[3].model.test().unwrap().df),
        (Some(InvarianceLevel::Metric), 24)
    );
}

#[test]
fn binary_and_partial_steps_are_nested_and_equal_under_delta_and_theta() {
    let dichotomise = |item: usize, value| discretise(value, &[[3.0, 4.0, 5.0, 3.0][item % 4]]);
    let binary = load_recoded("sites_ordinal.csv", dichotomise);
    let mixed =
        load_recoded("sites_ordinal.csv", |item, value| if item % 3 == 0 { dichotomise(item, value) } else { value });
    let exploratory = format_efa_block("e", &["f1", "f2"], "y", 8);
    let cases =
        [(SITES_CFA, &binary, ""), (SITES_CFA, &mixed, "y2 | t1 + t2 + t3 + t4"), (&exploratory, &mixed, "y4 ~ 1")];
    check_cases(cases, |(model, data, partial)| {
        let sites =
            create_analysis(model).group("site").all_ordered().partial(Term::parse_list(partial).unwrap_or_default());
        let delta =
            Invariance::new(sites.clone()).steps([InvarianceLevel::Scalar, InvarianceLevel::Strict]).run(data).unwrap();
        let theta = Invariance::new(sites.parameterization(Parameterization::Theta)).run(data).unwrap();
        let converged: Vec<&InvarianceStep> = delta.steps.iter().filter(|step| step.fit.is_converged()).collect();
        assert_eq!(converged.len(), 4);
        assert!(converged[2].fit.is_admissible());
        for pair in converged.windows(2) {
            // Theta cannot pass through a residual variance of zero, as delta can.
            if pair[1].fit.is_admissible() {
                assert_chi_squares(theta.step(pair[1].level), &[get_chi_square_and_df(&pair[1].fit)]);
            }
            let difference = DifferenceTest::new(&pair[0].fit, &pair[1].fit);
            assert_matches!(difference, Ok(_) | Err(NoTest::Equivalent), "{model}, {}: {difference:?}", pair[1].level);
        }
    });
}

#[test]
fn requested_steps_include_prerequisites_and_exclude_outcomes() {
    let levels = |invariance: &InvarianceResult| invariance.steps.iter().map(|step| step.level).collect::<Vec<_>>();
    let selected =
        Invariance::new(create_school_analysis()).steps([InvarianceLevel::Means]).run(&load_data("hs.csv")).unwrap();
    assert_eq!(
        levels(&selected),
        [InvarianceLevel::Configural, InvarianceLevel::Metric, InvarianceLevel::Scalar, InvarianceLevel::Means]
    );
    assert_eq!(get_chi_square_and_df(&selected.steps[3].fit).1, 63);

    let outcome = create_analysis("visual =~ x1 + x2 + x3; x9 ~ visual").group("school").equal([Equal::Regressions]);
    let restrictions: Vec<_> =
        run_invariance(&outcome, "hs.csv").steps[1..].iter().map(|step| step.model.test().unwrap().df).collect();
    assert_eq!(restrictions, [2, 2, 3, 2, 1]);

    let matrices = |means: [Option<f64>; 2]| {
        let data = Data::from_summaries([
            ("a", create_equicorrelated_summary(0.5, means[0])),
            ("b", create_equicorrelated_summary(0.5, means[1])),
        ])
        .unwrap();
        Invariance::new(create_analysis("f =~ x1 + x2 + x3 + x4")).run(&data).unwrap()
    };
    assert_eq!(
        levels(&matrices([None; 2])),
        [InvarianceLevel::Configural, InvarianceLevel::Metric, InvarianceLevel::Strict, InvarianceLevel::Covariances]
    );
    let with_means = matrices([Some(1.0), Some(1.5)]);
    assert_near(with_means.mean_differences[0].effect_size.unwrap(), 0.5 / (0.5 * 0.99_f64).sqrt(), 1e-5);
    assert_error_contains(Permutation::new(&with_means).replications(100).run(), "raw data");
}

#[test]
fn untestable_model_error_has_remedy() {
    let cases = [
        (create_analysis(WAVES_CFA), "one group and one occasion"),
        (create_analysis("a1 ~ b1"), "needs a factor"),
        (create_longitudinal_analysis().equal([Equal::Loadings]), "leave it out"),
        (create_longitudinal_analysis().partial(Term::parse_list("fa =~ a9").unwrap()), "no such parameter"),
        (create_analysis(WAVES_CFA).repeated(["fa"]), "two or more"),
        (create_analysis(WAVES_CFA).repeated(["fa", "fc"]), "fc is neither"),
        (create_analysis(WAVES_CFA).repeated(["fa", "fa"]), "matches fa twice"),
        (
            create_analysis("f =~ a1 + a2 + a3; g =~ b1 + b2 + b3 + b4").repeated(["f", "g"]),
            "f has 3 indicators and g has 4",
        ),
    ];
    check_cases(cases, |(analysis, reason)| {
        let message = Invariance::new(analysis.clone()).run(&load_data("waves.csv")).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    });
    let unequal_categories =
        load_recoded("waves.csv", |item, value| discretise(value, &[2.0, 3.0]) + f64::from(item == 9));
    let message =
        Invariance::new(create_longitudinal_analysis().all_ordered()).run(&unequal_categories).unwrap_err().to_string();
    assert!(message.contains("a2 has the categories"), "{message}");
    assert!(message.contains("b2"), "{message}");
}

fn run_permutation_test(invariance: &InvarianceResult, permutations: usize, thread_count: usize) -> PermutationResult {
    run_with_threads(thread_count, || Permutation::new(invariance).replications(permutations).run().unwrap())
}

#[test]
fn permutation_cutoffs_of_true_model_are_near_chi_square_quantiles() {
    // Within one site the exploratory model is true and the data are normal.
    let sites = load_data("sites.csv");
    let north: Vec<usize> = sites
        .text("site")
        .unwrap()
        .iter()
        .enumerate()
        .filter(|(_, site)| *site == "north")
        .map(|(row, _)| row)
        .collect();
    let halves = sites
        .select_rows(&north)
        .unwrap()
        .with_text_column("half", (0..north.len()).map(|row| ["a", "b"][row % 2]))
        .unwrap();
    let model = create_analysis(&format_efa_block("e", &["f1", "f2"], "y", 8)).method(Method::Ml).group("half");
    let invariance = Invariance::new(model.clone()).steps([InvarianceLevel::Scalar]).run(&halves).unwrap();
    let test = run_permutation_test(&invariance, 600, 2);
    let scalar = test.steps[2].chisq.as_ref().unwrap();
    assert!(test.steps[2].failed < 6, "{scalar:?}");
    assert!((0.1..1.5).contains(&scalar.cutoff_error), "{scalar:?}");
    assert_near(scalar.cutoff, 12.592, 1.0 + 2.0 * scalar.cutoff_error);
    assert_near(scalar.pvalue, invariance.steps[2].model.test().unwrap().pvalue, 0.03 + 3.0 * scalar.pvalue_error);
}

#[test]
fn permutation_test_detects_failing_step_at_any_thread_count() {
    let invariance = run_invariance(&create_school_analysis(), "hs.csv");
    let test = run_permutation_test(&invariance, 99, 1);
    assert_eq!(test, run_permutation_test(&invariance, 99, 3));
    let [metric, scalar] = [1, 2].map(|step| test.steps[step].cfi.as_ref().unwrap());
    assert!(metric.pvalue > 0.2);
    assert!(metric.cutoff < metric.observed);
    assert!(scalar.cutoff > scalar.observed);
    assert_eq!((scalar.pvalue, Some(scalar.observed)), (0.01, invariance.steps[2].change.cfi));

    let cancelled = Permutation::new(&invariance)
        .replications(99)
        .run_with(|progress| if progress.done < 5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) });
    assert!(cancelled.as_ref().unwrap().steps[1].chisq.is_none());
    assert!(cancelled.unwrap().to_string().contains("5 of 99"));
    assert!(Permutation::new(&invariance).replications(5).run().is_err());
    assert!(Permutation::new(&run_invariance(&create_longitudinal_analysis(), "waves.csv")).run().is_err());
}

#[test]
fn non_nested_step_error_names_restrictions() {
    let labelled_loadings = "visual =~ a*x1 + b*x2 + c*x3; textual =~ x4 + x5 + x6";
    let cases = [
        (
            create_analysis(&format!("{HS_CFA}\nx1 ~ i*1")),
            ["the scalar step is not nested in the metric step", "line 4"],
        ),
        (create_analysis(&format!("{HS_CFA}\nx1 ~ a*1; x2 ~ b*1; x3 ~ c*1")), ["the scalar step", "`x2 ~"]),
        (create_analysis("f =~ x1 + x2 + x3; x1 + x2 + x3 ~ 0*1"), ["the scalar step", "frees the factor means"]),
        (create_analysis(&format!("{HS_CFA}\nx1 ~ c(a, b)*1; a == b")), ["the scalar step", "a == b"]),
        (
            create_analysis(labelled_loadings).factor_scale(FactorScale::UnitVariance),
            ["the metric step", "`visual =~ x1`"],
        ),
    ];
    check_cases(cases, |(analysis, phrases)| {
        let message = Invariance::new(analysis.group("school")).run(&load_data("hs.csv")).unwrap_err().to_string();
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
    });
}

/// Fixing the markers' intercepts in place of the factor means only reparameterises each step up to the scalar one.
#[test]
fn nested_restrictions_do_not_change_scalar_test() {
    let markers = format!("{HS_CFA}\nx1 + x4 + x7 ~ 0*1; visual + textual + speed ~ NA*1; x7 ~~ 0*x8");
    let get_scalar_test = |syntax: &str| {
        let result = run_invariance(&create_analysis(syntax).method(Method::Ml).group("school"), "hs.csv");
        *result.step(InvarianceLevel::Scalar).unwrap().model.test().unwrap()
    };
    let [actual, expected] = [&markers, HS_CFA].map(get_scalar_test);
    assert_eq!(actual.df, expected.df);
    assert!((actual.chisq - expected.chisq).abs() < 1e-3);
}
