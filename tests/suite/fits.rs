//! The results of a `Fit`, and the errors and diagnostics of invalid models and improper solutions.

use std::assert_matches;

use approx::assert_relative_eq;
use esem::cutoffs::{CutoffMethod, CutoffSimulation};
use esem::data::Summary;
use esem::error::ModelError;
use esem::model::{Equal, Parameterization};
use esem::nalgebra::DMatrix;
use esem::rotation::Varimax;
use esem::spec::{Modifier, Op, Term};
use esem::{Analysis, Data, Diagnostic, Error, Fit, Method, Spec};

use crate::support::{
    HS_CFA, HS_ITEMS, assert_error_contains, check_cases, create_analysis, fit_hs, fit_hs_by_ml, load_data,
    map_numeric_values,
};

fn expect_fit_error(analysis: &Analysis) -> String {
    analysis.fit(&load_data("hs.csv")).unwrap_err().to_string()
}

#[test]
fn builder_and_syntax_produce_same_fit() {
    let built = Spec::new()
        .factor("visual", ["x1", "x2", "x3"])
        .factor("textual", ["x4", "x5", "x6"])
        .covariance("x3", "x5")
        .with(Term::new("textual", Op::Loading, "x6"), Modifier::fixed(0.9));
    let built = Analysis::new(built).fit(&load_data("hs.csv")).unwrap();
    assert_eq!(built.groups(), fit_hs("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + 0.9*x6; x3 ~~ x5").groups());
}

#[test]
fn inference_and_residuals_match_lavaan() {
    let fit = fit_hs_by_ml(HS_CFA);
    let group = &fit.groups()[0];
    let row = fit.estimate("textual ~~ speed").unwrap();
    assert_relative_eq!(row.estimate.z().unwrap(), 3.518, epsilon = 1e-3);
    assert_relative_eq!(row.estimate.pvalue().unwrap(), 4.346e-4, epsilon = 1e-6);
    let (lower, upper) = row.estimate.interval(0.95).unwrap();
    assert_relative_eq!([lower, upper][..], [0.0768, 0.2701][..], epsilon = 1e-4);
    assert_relative_eq!(row.standardised.unwrap().standard_error.unwrap(), 0.0687, epsilon = 1e-4);

    let marker = fit.estimate("visual =~ x1").unwrap();
    assert_eq!((marker.free, marker.estimate.z()), (false, None));
    assert_relative_eq!(marker.standardised.unwrap().standard_error.unwrap(), 0.0550, epsilon = 1e-4);
    assert_relative_eq!(group.r_squared()[0].1.value, 0.5958, epsilon = 1e-4);
    assert_relative_eq!(group.residuals().get("x9", "x1").unwrap(), 0.175, epsilon = 1e-3);
    assert_relative_eq!(group.correlation_residuals().unwrap().get("x7", "x2").unwrap(), -0.189, epsilon = 1e-3);
    assert_relative_eq!(group.factor_correlations().unwrap().get("visual", "speed").unwrap(), 0.4705, epsilon = 1e-4);
}

#[test]
fn three_item_loadings_match_closed_form() {
    let correlations = DMatrix::from_row_slice(3, 3, &[1.0, 0.56, 0.48, 0.56, 1.0, 0.42, 0.48, 0.42, 1.0]);
    let data = Data::from_covariance(["a", "b", "c"], correlations, 200).unwrap();
    check_cases([Spec::new().factor("f", ["a", "b", "c"]), Spec::efa(1, ["a", "b", "c"])], |spec| {
        let fit = Analysis::new(spec).fit(&data).unwrap();
        assert_relative_eq!(
            fit.groups()[0].standardised_loadings().unwrap().values.as_slice(),
            &[0.8, 0.7, 0.6][..],
            epsilon = 1e-6
        );
        assert_eq!((fit.indices().unwrap().plain.chisq, fit.indices().unwrap().plain.rmsea), (Some(0.0), None));
    });
}

#[test]
fn group_covariance_matrices_reproduce_raw_data_fit() {
    let hs = load_data("hs.csv");
    let schools = hs.grouping("school").unwrap();
    let summaries = schools.labels.iter().enumerate().map(|(group, label)| {
        let rows: Vec<usize> = (0..301).filter(|&row| schools.rows[row] == Some(group)).collect();
        let values = DMatrix::from_fn(rows.len(), 9, |i, j| hs.numeric(HS_ITEMS[j]).unwrap()[rows[i]]);
        let means = values.row_mean();
        let centred = values.map_with_location(|_, j, value| value - means[j]);
        let summary = Summary::new(HS_ITEMS, centred.tr_mul(&centred) / (rows.len() - 1) as f64, rows.len()).unwrap();
        (label.clone(), summary.with_means(means.as_slice()).unwrap())
    });
    let fit = create_analysis(HS_CFA)
        .equal([Equal::Loadings, Equal::Intercepts])
        .fit(&Data::from_summaries(summaries).unwrap())
        .unwrap();
    assert_relative_eq!(fit.indices().unwrap().plain.chisq.unwrap(), 164.103, epsilon = 1e-3);
    assert_relative_eq!(
        fit.statistics().unwrap().group_chi_squares().collect::<Vec<_>>()[..],
        [90.210, 73.892][..],
        epsilon = 2e-3
    );
}

#[test]
fn group_labels_are_unicode_normalised() {
    let fit = |second: &'static str| {
        let cities = (0..301).map(|row| [second, "Z\u{fc}rich", "Bern"][row % 3]);
        create_analysis(HS_CFA)
            .group("city")
            .fit(&load_data("hs.csv").with_text_column("city", cities).unwrap())
            .unwrap()
    };
    assert_eq!(fit("Zu\u{308}rich").groups(), fit("Z\u{fc}rich").groups());
}

#[test]
fn loaded_fit_has_same_report_and_rotation() {
    let fit = Analysis::new(Spec::efa(3, HS_ITEMS))
        .method(Method::Mlr)
        .group("school")
        .equal([Equal::Loadings])
        .fit(&load_data("hs_missing.csv"))
        .unwrap();
    let text = serde_json::to_string(&fit).unwrap();
    let loaded: Fit = serde_json::from_str(&text).unwrap();
    assert_eq!((loaded.to_string(), loaded.indices()), (fit.to_string(), fit.indices()));
    assert_eq!(loaded.rotate(Varimax).unwrap().groups(), fit.rotate(Varimax).unwrap().groups());
    assert_error_contains(loaded.prepared(), "rows");

    let newer_format = serde_json::from_str::<Fit>(&text.replacen("\"format\":2", "\"format\":3", 1));
    assert_error_contains(newer_format, "format 3");
}

#[test]
fn unidentified_model_error_names_parameters() {
    let too_many = Analysis::new(Spec::efa(6, HS_ITEMS)).fit(&load_data("hs.csv"));
    assert_matches!(too_many, Err(Error::Model(ModelError::NegativeDf { parameters: 48, moments: 45, .. })));
    let cases = [
        ("visual =~ NA*x1 + x2 + x3; textual =~ x4 + x5 + x6", "visual =~ x1", "textual =~ x5"),
        ("visual =~ x1 + x2 + x3 + x9; pair =~ x7 + x8; visual ~~ 0*pair", "pair =~ x8", "visual =~ x2"),
        ("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; g =~ visual + textual", "g =~ textual", "visual =~ x2"),
        ("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; visual ~ 1", "visual ~ 1", "x4 ~ 1"),
    ];
    check_cases(cases, |(syntax, unidentified, identified)| {
        let message = expect_fit_error(&create_analysis(syntax));
        assert!(message.contains("not identified"), "{message}");
        assert!(message.contains(unidentified), "{message}");
        assert!(!message.contains(identified), "{message}");
        assert!(create_analysis(syntax).prepare(&load_data("hs.csv")).is_err());
    });
}

#[test]
fn invalid_option_error_suggests_remedy() {
    assert!(expect_fit_error(&create_analysis("f =~ x1 + x2 + xx3")).contains("x3"));
    assert!(expect_fit_error(&create_analysis(HS_CFA).ordered(["x11"])).contains("x1"));
    assert!(expect_fit_error(&create_analysis(HS_CFA).all_ordered().method(Method::Ml)).contains("WLSMV"));
    assert!(expect_fit_error(&create_analysis("f =~ x1 + c(a, b, c)*x2 + x3").group("school")).contains("line 1"));
    assert!(expect_fit_error(&Analysis::new(Spec::efa(2, HS_ITEMS)).block_rotation("other", Varimax)).contains("efa"));
    let incomplete = create_analysis(HS_CFA).method(Method::Gls).fit(&load_data("hs_missing.csv"));
    assert_error_contains(incomplete, "listwise");
}

#[test]
fn heywood_cases_are_reported_and_inadmissible() {
    let negative = fit_hs("f =~ x1 + x2 + x4; g =~ x7 + x8");
    assert!(negative.is_converged());
    assert!(!negative.is_admissible());
    assert_matches!(&negative.diagnostics()[0], Diagnostic::NegativeVariance { variable, .. } if variable == "x8");

    let bounded = Analysis::new(Spec::efa(4, HS_ITEMS)).fit(&load_data("hs.csv")).unwrap();
    let Diagnostic::VarianceAtZero { variable, .. } = &bounded.diagnostics()[0] else {
        panic!("{:?}", bounded.diagnostics())
    };
    let variance = bounded.estimate(&format!("{variable} ~~ {variable}")).unwrap().estimate;
    assert_eq!((bounded.is_admissible(), variance.value, variance.standard_error), (false, 0.0, None));
}

#[test]
fn zero_variances_with_singular_implied_matrix_are_rejected() {
    let cases = [
        ("x1 ~~ 0*x1; x2 ~~ 0*x2", "of x1 and x2 at 0"),
        ("x1 ~~ 0*x1; visual ~~ 0*visual; visual ~~ 0*textual + 0*speed", "of x1 and visual at 0"),
        ("textual =~ x2; x1 ~~ 0*x1; x2 ~~ 0*x2; x4 ~~ 0*x4", "of x1, x2 and x4 at 0"),
        ("ageyr ~ x1; ageyr ~~ 0*ageyr", "of ageyr at 0"),
    ];
    check_cases(cases, |(zeros, expected)| {
        let message = expect_fit_error(&create_analysis(&format!("{HS_CFA}\n{zeros}")));
        assert!(message.starts_with("line 4"), "{message}");
        assert!(message.contains(expected), "{message}");
    });
    // Each of these items has a factor of its own.
    assert!(fit_hs(&format!("{HS_CFA}\ntextual =~ x2; x2 ~~ 0*x2; x1 ~~ 0*x1")).is_converged());
}

#[test]
fn disordered_thresholds_are_inadmissible() {
    let fit = |thresholds: &str| {
        create_analysis(&format!("f =~ y1 + y2 + y3 + y4; {thresholds}"))
            .all_ordered()
            .fit(&load_data("sites_ordinal.csv"))
            .unwrap()
    };
    assert!(fit("y2 | -0.5*t2 + 0.5*t3").is_admissible());
    let disordered = fit("y2 | 0.5*t2 + -0.5*t3");
    assert_matches!(disordered.diagnostics(), [Diagnostic::DisorderedThresholds { item, group: None, .. }] if item == "y2");
    assert!(!disordered.is_admissible());
}

#[test]
fn redundant_equalities_of_binary_items_are_reported() {
    let ratings = load_data("sites_ordinal.csv");
    let items = ["y1", "y2", "y3", "y4"];
    let dichotomise = |(item, threshold): (&'static str, f64)| {
        (item, ratings.numeric(item).unwrap().iter().map(|&value| f64::from(value >= threshold)).collect::<Vec<_>>())
    };
    let sites = ratings.grouping("site").unwrap().rows;
    let site = ("site", sites.iter().map(|site| site.unwrap() as f64).collect());
    let binary =
        Data::from_columns(items.into_iter().zip([3.0, 4.0, 5.0, 3.0]).map(dichotomise).chain([site])).unwrap();
    let is_redundancy_diagnostic = |diagnostic: &Diagnostic| matches!(diagnostic, Diagnostic::IdleEqualities { items: expected, .. } if *expected == items);
    check_cases([Parameterization::Delta, Parameterization::Theta], |parameterization| {
        let outcome = |data: &Data, equal: &[Equal]| {
            let model = create_analysis("f =~ y1 + y2 + y3 + y4").group("site").all_ordered();
            let fit = model.parameterization(parameterization).equal(equal.to_vec()).fit(data).unwrap();
            (fit.statistics().unwrap().test.df, fit.diagnostics().iter().any(is_redundancy_diagnostic))
        };
        // Each of three groups has 2 df. Equal intercepts add 4 - 2 for each later one (Wu and Estabrook, 2016).
        assert_eq!(outcome(&binary, &[]), (6, false));
        assert_eq!(outcome(&binary, &[Equal::Thresholds, Equal::Loadings]), (6, true));
        assert_eq!(outcome(&binary, &[Equal::Thresholds, Equal::Loadings, Equal::Intercepts]), (10, false));
        assert!(!outcome(&ratings, &[Equal::Thresholds, Equal::Loadings]).1);
    });
}

#[test]
fn model_without_minimum_has_no_indices_or_standard_errors() {
    // With r(a, b) = 0, the discrepancy decreases monotonically as the loading of c tends to infinity.
    let correlations = DMatrix::from_row_slice(3, 3, &[1.0, 0.0, 0.5, 0.0, 1.0, 0.5, 0.5, 0.5, 1.0]);
    let fit = create_analysis("f =~ a + b + c")
        .fit(&Data::from_covariance(["a", "b", "c"], correlations, 500).unwrap())
        .unwrap();
    assert!(!fit.is_admissible(), "{fit}");
    assert!(fit.groups()[0].parameters().iter().all(|row| row.estimate.standard_error.is_none()), "{fit}");
    assert_eq!(fit.indices().is_some(), fit.is_converged());
}

#[test]
fn misleading_inputs_produce_diagnostic_or_error() {
    let orthogonal = create_analysis(HS_CFA).rotation(Varimax).fit(&load_data("hs.csv")).unwrap();
    assert!(orthogonal.diagnostics().contains(&Diagnostic::NothingToRotate));

    let correlations = DMatrix::from_fn(4, 4, |i, j| if i == j { 1.0 } else { 0.4 });
    let fit = |n| {
        create_analysis("f =~ a + b + c + d").fit(&Data::from_covariance(
            ["a", "b", "c", "d"],
            correlations.clone(),
            n,
        )?)
    };
    assert_matches!(fit(100).unwrap().diagnostics(), [Diagnostic::CorrelationMatrix { group: None, .. }]);
    assert_error_contains(fit(3), "too few");

    let single_indicator =
        create_analysis("f =~ y1 + y2 + y3; g =~ y5").all_ordered().fit(&load_data("sites_ordinal.csv"));
    assert_error_contains(single_indicator, "`g ~~ 1*g`");

    let large_mean =
        map_numeric_values(&load_data("hs.csv"), |name, _, value| if name == "ageyr" { value + 1e7 } else { value });
    let message = create_analysis("f =~ x1 + x2 + x3; f ~ ageyr").means().fit(&large_mean).unwrap_err().to_string();
    assert!(message.starts_with("ageyr: its mean"), "{message}");
}

#[test]
fn least_squares_finds_global_minimum_that_differs_from_ml() {
    // Two factors are fitted to three, and the expected statistic is lavaan's.
    let data = load_data("rival_minima.csv");
    let fit = Analysis::new(Spec::efa(2, data.names())).method(Method::Dwls).fit(&data).unwrap();
    assert_relative_eq!(fit.statistics().unwrap().test.statistic, 174.049, epsilon = 2e-3);
}

#[test]
fn ineffective_equalities_and_extreme_covariate_means_are_rejected() {
    let ungrouped = create_analysis(HS_CFA).equal([Equal::Loadings]).fit(&load_data("hs.csv"));
    assert_error_contains(ungrouped, "option `group`");

    let sites = load_data("sites_ordinal.csv");
    let column = |name: &'static str, shift: f64| {
        (name, sites.numeric(name).unwrap().iter().map(|value| value + shift).collect::<Vec<_>>())
    };
    let scaled = |method, shift| {
        let columns = [column("y1", 0.0), column("y2", 0.0), column("y3", 0.0), column("y4", shift)];
        let fit = create_analysis("f =~ y1 + y2 + y3; f ~ y4")
            .all_ordered()
            .method(method)
            .fit(&Data::from_columns(columns)?)?;
        Ok::<_, esem::Error>(fit.statistics().unwrap().test.scaled().unwrap())
    };
    // With free thresholds, the test is invariant to a shift of the covariate.
    check_cases([(Method::Wlsmv, 1e5), (Method::Ulsmv, 500.0)], |(method, shift)| {
        assert_relative_eq!(scaled(method, shift).unwrap(), scaled(method, 0.0).unwrap(), max_relative = 1e-3);
    });
    assert!(scaled(Method::Ulsmv, 1e5).unwrap_err().to_string().starts_with("y4: its mean"));
}

#[test]
fn unidentified_model_is_rejected_under_observed_information() {
    let measured = "g =~ x4 + x5 + x6; f =~ x1 + x2 + x3";
    let cases = [
        "g =~ x4 + x5 + x6; f =~ NA*x1 + x2 + x3".to_owned(),
        format!("{measured}; h =~ f + g"),
        format!("{measured}; f ~ g; g ~ f"),
    ];
    check_cases(cases, |model| {
        check_cases(
            [("hs.csv", Method::Mlr), ("hs_missing.csv", Method::Ml), ("hs_missing.csv", Method::Mlr)],
            |(file, method)| {
                let outcome = create_analysis(&model).means().method(method).fit(&load_data(file));
                assert_matches!(
                    outcome,
                    Err(Error::Model(ModelError::NotIdentified { .. })),
                    "{model}, {method}, {file}"
                );
            },
        );
    });
}

#[test]
fn ordinal_scores_omega_and_cutoffs_are_invariant_to_covariate_shift() {
    let sites = load_data("sites_ordinal.csv");
    let items = ["y1", "y2", "y3", "y4"];
    check_cases([Parameterization::Delta, Parameterization::Theta], |parameterization| {
        let [unshifted, shifted] = [0.0, 50.0].map(|shift| {
            let column = |name| (name, sites.numeric(name).unwrap().to_vec());
            let covariate = ("z", column("y5").1.iter().map(|value| value + shift).collect());
            let data = Data::from_columns(items.map(column).into_iter().chain([covariate])).unwrap();
            let model = create_analysis("f =~ y1 + y2 + y3 + y4; f ~ z").ordered(["y1", "y2", "y3"]);
            let fit = model.parameterization(parameterization).fit(&data).unwrap();
            let scores = fit.scores(&data).unwrap();
            let cutoffs = CutoffSimulation::new(&fit).method(CutoffMethod::Null).replications(40).run().unwrap();
            let omega = fit.reliability().unwrap().factors()[0].of_answers.unwrap().omega;
            let score_difference = scores.factor("f").map(|scores| scores[0].unwrap() - scores[1].unwrap());
            [omega, score_difference, cutoffs.cutoff(0, "rmsea")].map(Option::unwrap)
        });
        assert_relative_eq!(unshifted[..], shifted[..], epsilon = 1e-4);
    });
}

#[test]
fn estimates_and_matrices_display_with_lavaan_rounding() {
    let fit = fit_hs_by_ml(HS_CFA);
    assert_eq!(format!("{:.2}", fit.estimate("visual =~ x2").unwrap().estimate), "0.55 (0.10)");
    let loadings = fit.groups()[0].loadings().to_string();
    assert!(loadings.lines().any(|line| line.split_whitespace().eq(["x3", "0.729", "0.000", "0.000"])), "{loadings}");
}

#[test]
fn error_message_removes_control_characters_from_labels() {
    let hs = load_data("hs.csv");
    let labels = (0..301).map(|row| if row == 0 { "\u{1b}[32mA\nB" } else { "C" });
    let error =
        create_analysis(HS_CFA).group("g").fit(&hs.with_text_column("g", labels).unwrap()).unwrap_err().to_string();
    assert!(error.contains("[32mA B"), "{error:?}");
    assert!(!error.contains(char::is_control), "{error:?}");
}
