//! Two-level models: reference values, invariance properties, invalid input and the procedures that use a fit.

use esem::comparison::{Bootstrap, DifferenceTest, Invariance, NoTest, TestKind};
use esem::cutoffs::{CutoffMethod, CutoffSimulation, Verdict};
use esem::fit_tests::NoFitTest;
use esem::model::Equal;
use esem::moments::ClusterLevel::{Between, Within};
use esem::sample::Missing;
use esem::simulation::Population;
use esem::{Analysis, Convention, Data, Diagnostic, Fit, Method, Spec};
use serde_json::{Value, json};

use crate::lavaan::assert_matches_lavaan;
use crate::support::*;

const ONE_FACTOR: &str = "level: 1; f =~ y1 + y2 + y3; level: 2; f =~ y1 + y2 + y3";
const TWO_FACTORS: &str =
    "level: 1; f =~ y1 + y2 + y3; g =~ y4 + y5 + y6; level: 2; f =~ y1 + y2 + y3; g =~ y4 + y5 + y6";
const FOUR_ITEMS: &str = "level: 1; f =~ y1 + y2 + y3 + y4; level: 2; f =~ y1 + y2 + y3 + y4";
const POPULATION: &str = "level: 1; f =~ 0.8*y1 + 0.7*y2 + 0.7*y3 + 0.6*y4
    level: 2; f =~ 0.5*y1 + 0.4*y2 + 0.4*y3 + 0.5*y4; y1 ~~ 0.1*y1; y2 ~~ 0.1*y2; y3 ~~ 0.1*y3; y4 ~~ 0.1*y4";

fn create_two_level_analysis(syntax: &str) -> Analysis {
    create_ml_analysis(syntax).cluster("class")
}

fn fit_classes(syntax: &str) -> Fit {
    create_two_level_analysis(syntax).fit(&load_data("classes.csv")).unwrap()
}

fn create_population(syntax: &str, sizes: &[usize]) -> Population {
    Population::from_spec(&syntax.parse().unwrap()).unwrap().with_cluster_sizes(sizes).unwrap()
}

fn get_estimate(fit: &Fit, name: &str) -> f64 {
    fit.parameter(name).unwrap().estimate.value
}

#[test]
fn two_level_models_match_reference_values() {
    check_cases(load_cases("lavaan/multilevel"), |(directory, mut case)| {
        let method = if to_strings(&case["args"]).contains(&"mlr") { Method::Mlr } else { Method::Ml };
        let analysis = Analysis::new(Spec::from_path(directory.join("model.lav")).unwrap()).cluster("class");
        let data = load_data(case["data"].as_str().unwrap());
        let fit = analysis.method(method).convention(Convention::Lavaan).fit(&data).unwrap();
        // The comparison aligns each group separately, so each level is passed as a group.
        for row in case["expected"]["parameters"].as_array_mut().unwrap() {
            row["group"] = json!(row["level"].as_u64().unwrap_or(0));
        }
        let parameters = fit.parameters().into_iter().map(|row| {
            json!({
                "group": row.level.map_or(0, |level| level.number()), "lhs": row.term.lhs, "op": row.term.op,
                "rhs": row.term.rhs, "est": row.estimate.value, "se": row.estimate.standard_error,
                "std_all": row.standardised.map(|estimate| estimate.value),
            })
        });
        let actual = json!({
            "n": fit.n(),
            "admissible": fit.is_admissible(),
            "fit": Value::from_iter(fit.indices().unwrap().entries()),
            "parameters": Value::from_iter(parameters),
        });
        assert_matches_lavaan(&directory.display().to_string(), &actual, &case);
        for (actual, expected) in fit.intraclass_correlations().iter().zip(to_slice(&case["expected"]["icc"])) {
            assert_near(actual.value, expected["icc"].as_f64().unwrap(), 1e-4);
        }
    });
}

#[test]
fn balanced_random_intercept_equals_analysis_of_variance() {
    let data = Data::from_columns([("y", [1.0, 3.0, 4.0, 8.0, 9.0, 11.0]), ("class", [1.0, 1.0, 2.0, 2.0, 3.0, 3.0])]);
    let fit = create_two_level_analysis("level: 1; y ~~ y; level: 2; y ~~ y").fit(&data.unwrap()).unwrap();
    // The within sum of squares is 12 on 3 df, and the cluster means 2, 6 and 10 have the variance 32/3.
    assert_near(get_estimate(&fit, "y ~~ y"), 4.0, 1e-6);
    assert_near(get_estimate(&fit, "y.l2 ~~ y.l2"), 32.0 / 3.0 - 2.0, 1e-6);
    assert_near(get_estimate(&fit, "y.l2 ~ 1"), 6.0, 1e-6);
}

#[test]
fn results_do_not_depend_on_row_order_units_or_origins() {
    let syntax = "level: 1; f =~ y1 + y2 + y3; f ~ x1; level: 2; f =~ y1 + y2 + y3; f ~ w1";
    let analysis = create_two_level_analysis(syntax).method(Method::Mlr);
    let data = load_data("classes.csv");
    let reversed = data.select_rows(&Vec::from_iter((0..data.rows().unwrap()).rev())).unwrap();
    let transformed = map_numeric_values(&reversed, |name, _, value| match name {
        "y2" => 1000.0 * value,
        "x1" | "w1" => value + 500.0,
        _ => value,
    });
    let [expected, actual] = [&data, &transformed].map(|data| analysis.fit(data).unwrap());
    for name in ["chisq_scaled", "chisq_scaled_within", "chisq_scaled_between", "srmr_between"] {
        assert_near(actual.index(name).unwrap(), expected.index(name).unwrap(), 2e-3);
    }
    let get_z = |fit: &Fit| fit.parameter("f ~ x1").unwrap().estimate.z().unwrap();
    assert_near(get_z(&actual), get_z(&expected), 1e-3);
}

#[test]
fn rows_without_level_1_values_leave_the_likelihood_unchanged() {
    let analysis = create_two_level_analysis(&format!("{ONE_FACTOR}; z1 ~ f"));
    let data = load_data("classes.csv");
    let row_count = data.rows().unwrap();
    let padded = data.select_rows(&Vec::from_iter((0..row_count).chain(0..40))).unwrap();
    let padded = map_numeric_values(
        &padded,
        |name, row, value| if row >= row_count && name.starts_with('y') { f64::NAN } else { value },
    );
    let [complete, incomplete] = [&data, &padded].map(|data| analysis.fit(data).unwrap());
    assert!(incomplete.groups()[0].coverage().is_some());
    for name in ["logl", "chisq", "chisq_between"] {
        assert_near(incomplete.index(name).unwrap(), complete.index(name).unwrap(), 1e-5);
    }
}

#[test]
fn unconstrained_groups_equal_separate_fits() {
    let data = create_population(POPULATION, &[4, 8]).draw(960, 1).unwrap();
    let labels = (0..960).map(|row| if row < 480 { "first" } else { "second" });
    let data = data.with_text_column("half", labels).unwrap();
    let analysis = create_analysis(FOUR_ITEMS).cluster("cluster");
    let halves =
        [0..480, 480..960].map(|rows| analysis.fit(&data.select_rows(&Vec::from_iter(rows)).unwrap()).unwrap());
    let grouped = analysis.clone().group("half").fit(&data).unwrap();
    for name in ["logl", "df", "chisq_within", "chisq_between", "df_between"] {
        let expected: f64 = halves.iter().map(|fit| fit.index(name).unwrap()).sum();
        assert_near(grouped.index(name).unwrap(), expected, 1e-4);
    }
    let get_error =
        |group: &esem::analysis::GroupFit| group.parameter("f.l2 =~ y2.l2").unwrap().estimate.standard_error;
    assert_near(get_error(&grouped.groups()[1]).unwrap(), get_error(&halves[1].groups()[0]).unwrap(), 1e-5);

    // Six loadings and four intercepts become equal, and the factor mean of level 2 becomes free.
    let scalar = analysis.group("half").equal([Equal::Loadings, Equal::Intercepts]).fit(&data).unwrap();
    assert_eq!(DifferenceTest::new(&scalar, &grouped).unwrap().df, 9);
    assert!(scalar.groups()[1].parameter("f.l2 ~ 1").unwrap().free);
    assert!(!scalar.groups()[1].parameter("f ~ 1").unwrap().free);
}

#[test]
fn between_residual_variances_can_be_fixed_at_zero() {
    let fit = fit_classes(&format!("{ONE_FACTOR}; y1 ~~ 0*y1; y2 ~~ 0*y2; y3 ~~ 0*y3"));
    assert!(fit.is_admissible());
    assert_eq!(fit.index("df_between").unwrap(), 3.0);
    assert_eq!(get_estimate(&fit, "y2.l2 ~~ y2.l2"), 0.0);
}

#[test]
fn covariate_of_both_levels_is_modelled() {
    let fit = fit_classes("level: 1; y1 ~ y4; level: 2; y1 ~ y4 + w1");
    assert_eq!(get_chi_square_and_df(&fit), (0.0, 0));
    assert!(fit.parameter("y4.l2 ~~ w1.l2").unwrap().free);
}

#[test]
fn few_clusters_get_warnings_and_a_simulated_test() {
    let syntax = POPULATION.replace("0.1*y", "0.001*y");
    let data = create_population(&syntax, &[3, 5, 4, 6, 30, 2, 3, 4, 5, 6, 3, 4]).draw(75, 2).unwrap();
    let fit = create_ml_analysis(FOUR_ITEMS).cluster("cluster").fit(&data).unwrap();
    let has = |is_kind: fn(&Diagnostic) -> bool| fit.diagnostics().iter().any(is_kind);
    assert!(has(|diagnostic| matches!(diagnostic, Diagnostic::FewLevel2Units { count: 12, .. })));
    assert!(has(|diagnostic| matches!(diagnostic, Diagnostic::SingularBetweenCovariance { .. })));

    let data = create_population(POPULATION, &[10]).draw(150, 1).unwrap();
    let fit = create_ml_analysis(FOUR_ITEMS).cluster("cluster").fit(&data).unwrap();
    assert!(fit.exact_fit().unwrap().replications > 0);
    assert_eq!(reload_fit(&fit).exact_fit().unwrap().replications, fit.exact_fit().unwrap().replications);
}

#[test]
fn syntax_round_trips_with_groups_and_shared_block_names() {
    let level = "efa(\"e\")*f + efa(\"e\")*g =~ y1 + y2 + y3 + y4 + y5\n";
    let levels = format!("level: 1\n{level}level: 2\n{level}f + g ~ a:b\n");
    for text in [levels.clone(), format!("group: a\n{levels}group: b\n{levels}")] {
        let spec = Spec::parse(&text).unwrap();
        assert!(spec.has_levels());
        assert_eq!(Spec::parse(&spec.to_string()).unwrap(), spec);
        assert!(!spec.to_string().contains(".l2"));
    }
    assert!(!Spec::parse("level:dose ~ x").unwrap().has_levels());
}

#[test]
fn invalid_syntax_is_rejected() {
    check_cases(
        [
            ("level: 1\nf =~ a + b", "requires both"),
            ("level: 1\na ~~ b\nlevel: 2\na ~~ b\nlevel: 3\na ~~ b", "exactly two levels"),
            ("a ~~ c\nlevel: 1\na ~~ b\nlevel: 2\na ~~ b", "precedes the first `level:`"),
            ("level: 1\na ~~ b\nlevel: 2", "requires a model"),
            ("level: 1\na ~~ b.l2\nlevel: 2\na ~~ b", "reserved"),
        ],
        |(text, phrase)| assert_error_contains(Spec::parse(text), phrase),
    );
    assert_error_contains(Spec::parse(ONE_FACTOR).unwrap().covariance("y1", "y2.l2").validate(), "different levels");
}

#[test]
fn unsupported_options_are_rejected() {
    let data = load_data("classes.csv");
    assert_error_contains(create_analysis(ONE_FACTOR).fit(&data), "labels the clusters");
    let analysis = || create_two_level_analysis(ONE_FACTOR);
    let analyses = [
        analysis().weights("z1"),
        analysis().strata("w1"),
        analysis().all_ordered(),
        analysis().method(Method::Mlm),
        analysis().method(Method::Gls),
        analysis().convention(Convention::Wishart),
        analysis().auxiliary(["x1"]),
        analysis().imputation("x1"),
    ];
    check_cases(analyses, |analysis| assert_error_contains(analysis.fit(&data), "not supported with two levels"));
    assert_error_contains(analysis().fit(&create_equicorrelated_summary(0.3, None).into()), "covariance matrix");
}

#[test]
fn invalid_data_are_rejected() {
    let data = load_data("classes.csv");
    let analysis = create_two_level_analysis(ONE_FACTOR);
    let fit_mapped = |column: &str, map: &dyn Fn(usize, f64) -> f64| {
        analysis
            .fit(&map_numeric_values(&data, |name, row, value| if name == column { map(row, value) } else { value }))
    };
    let fit_syntax = |suffix: &str| create_two_level_analysis(&format!("{ONE_FACTOR}; {suffix}")).fit(&data);
    assert_error_contains_all(fit_syntax("f ~ x1"), &["x1", "varies within cluster 3642", "line 2"]);
    assert_error_contains(fit_syntax("level: 1; f ~ w1"), "name it at level 2 only");
    assert_error_contains(fit_syntax("f ~ class"), "labels the clusters");
    assert_error_contains(fit_mapped("class", &|row, _| row as f64), "has one row");
    assert_error_contains(fit_mapped("class", &|row, _| (row % 3) as f64), "more clusters");
    assert_error_contains(fit_mapped("class", &|row, class| if row == 4 { f64::NAN } else { class }), "row 5");
    let [classes, values] = ["class", "y1"].map(|name| data.numeric(name).unwrap());
    let centre = |row: usize, value: f64| {
        let members = classes.iter().zip(values).filter(|(class, _)| **class == classes[row]);
        value - compute_mean(&members.map(|(_, value)| *value).collect::<Vec<_>>())
    };
    assert_error_contains(fit_mapped("y1", &centre), "name it at level 1 only");
    let grouped = data.clone().with_text_column("parity", (0..classes.len()).map(|row| ["even", "odd"][row % 2]));
    assert_error_contains(analysis.clone().group("parity").fit(&grouped.unwrap()), "whole clusters");
}

#[test]
fn blank_cluster_value_is_filled_from_the_cluster() {
    let analysis = create_two_level_analysis(&format!("{ONE_FACTOR}; f ~ w1")).missing(Missing::Listwise);
    let data = load_data("classes.csv");
    let blanked = map_numeric_values(&data, |name, row, value| if name == "w1" && row == 0 { f64::NAN } else { value });
    assert_eq!(analysis.fit(&blanked).unwrap().indices(), analysis.fit(&data).unwrap().indices());
}

#[test]
fn nested_models_are_compared() {
    let data = load_data("classes.csv");
    let restricted_syntax = format!("{TWO_FACTORS}; f ~~ 0*g");
    for (method, kind) in [(Method::Ml, TestKind::Standard), (Method::Mlr, TestKind::SatorraBentler2001)] {
        let [restricted, unrestricted] = [&restricted_syntax, TWO_FACTORS]
            .map(|syntax| create_two_level_analysis(syntax).method(method).fit(&data).unwrap());
        let test = DifferenceTest::new(&restricted, &reload_fit(&unrestricted)).unwrap();
        assert_eq!((test.kind, test.df), (kind, 1));
        assert_near(test.unscaled, get_chi_square_and_df(&restricted).0 - get_chi_square_and_df(&unrestricted).0, 1e-6);
        if method == Method::Mlr {
            let positive = DifferenceTest::of_kind(TestKind::SatorraBentler2010, &restricted, &unrestricted).unwrap();
            assert_near(positive.chisq / test.chisq, 1.0, 0.5);
        }
    }
    let crossed = TWO_FACTORS.replace("level: 2; f =~ y1 + y2 + y3; g =~ y4", "level: 2; f =~ y1 + y2 + y4; g =~ y3");
    assert_eq!(DifferenceTest::new(&fit_classes(&restricted_syntax), &fit_classes(&crossed)), Err(NoTest::NotNested));
}

#[test]
fn saved_fit_keeps_its_levels_and_report() {
    let level = "efa(\"e\")*f + efa(\"e\")*g =~ y1 + y2 + y3 + y4 + y5 + y6";
    let fit = fit_classes(&format!("level: 1; {level}; level: 2; {level}"));
    let loaded = reload_fit(&fit);
    assert_eq!(loaded.parameters(), fit.parameters());
    assert_eq!(loaded.indices(), fit.indices());
    assert_eq!(loaded.detailed_report().to_string(), fit.detailed_report().to_string());
    assert_text_contains(&fit, &["Two-level", "Fit at each level", "Intraclass", "at level 2 (between clusters)"]);
    assert_text_contains(fit.write_up().without_cutoffs().report(), &["--cluster class", "At level 2", "level: 2"]);

    let rotated = loaded.rotate(esem::rotation::Varimax).unwrap();
    assert_eq!(rotated.level(Between).unwrap()[0].parameter("f ~~ g").unwrap().estimate.value, 0.0);
}

#[test]
fn reliability_uses_the_variances_of_each_level() {
    let fit = fit_classes(ONE_FACTOR);
    let reliability = fit.reliability().unwrap();
    for level in [Within, Between] {
        let group = &fit.level(level).unwrap()[0];
        let get = |name: String| group.parameter(&name).unwrap().estimate.value;
        let common = group.loadings().values.sum().powi(2) * get("f ~~ f".into());
        let residual: f64 = (1..=3).map(|item| get(format!("y{item} ~~ y{item}"))).sum();
        let row = reliability.factor(&level.qualify_name("f")).unwrap();
        assert_near(row.omega.unwrap(), common / (common + residual), 1e-10);
        assert_eq!(row.determinacy, None);
    }
}

#[test]
fn assessment_locates_misfit_at_its_level() {
    let syntax = POPULATION.replace("0.5*y4;", "0.5*y4; y3 ~~ 0.09*y4; y1 ~~ 0.09*y2;");
    let data = create_population(&syntax, &[6, 10]).draw(1600, 1).unwrap();
    let fit = create_ml_analysis(FOUR_ITEMS).cluster("cluster").fit(&data).unwrap();
    let simulation = CutoffSimulation::new(&fit).replications(39);
    let assessment = simulation.assess_levels_with(|_| std::ops::ControlFlow::Continue(())).unwrap();
    assert_eq!(assessment.level(Within).unwrap().verdict, Verdict::Consistent);
    assert_near(assessment.level(Between).unwrap().exact_fit.pvalue, 0.025, 1e-12);
    assert!(assessment.exact_fit.pvalue < 0.01);
    assert_text_contains(&assessment, &["At level 2 (between clusters), exact fit is rejected"]);
    let dynamic = simulation.method(CutoffMethod::Dynamic);
    assert_error_contains(dynamic.assess_levels_with(|_| std::ops::ControlFlow::Continue(())), "not supported");
}

#[test]
fn bootstrap_resamples_clusters() {
    let fit = fit_classes(ONE_FACTOR);
    let result = Bootstrap::new(&fit).replications(60).run().unwrap();
    let (lower, upper) = result.estimate("y1.l2 ~ 1").unwrap().estimate.interval.unwrap();
    // Resampling rows would give about half of this width.
    let expected = 3.92 * fit.parameter("y1.l2 ~ 1").unwrap().estimate.standard_error.unwrap();
    assert_near((upper - lower) / expected, 1.0, 0.3);
}

#[test]
fn one_level_procedures_are_rejected() {
    let data = load_data("classes.csv");
    let fit = fit_classes(FOUR_ITEMS);
    const REASON: &str = "not supported with two levels";
    assert_error_contains(fit.modification_indices(), REASON);
    assert_error_contains(fit.scores(&data), REASON);
    assert_error_contains(fit.to_explicit_spec(), REASON);
    assert_error_contains(fit.workspace(), REASON);
    assert_error_contains(Invariance::new(create_two_level_analysis(FOUR_ITEMS).group("w1")).run(&data), REASON);
    assert_error_contains(fit.assess(), "assess_levels");
    assert_error_contains(Bootstrap::new(&reload_fit(&fit)).run(), "saved fit");
    assert_text_contains(fit.run_tests().describe_omissions().join(" "), &[&NoFitTest::TwoLevels.to_string()]);
    assert_eq!(fit.indices().unwrap().srmr, None);
}

#[test]
fn simulated_data_reproduce_their_population() {
    let fit = fit_classes(ONE_FACTOR);
    let data = Population::from_fit(&fit).unwrap().draw(20_000, 1).unwrap();
    let refit = create_ml_analysis(ONE_FACTOR).cluster("cluster").fit(&data).unwrap();
    for (actual, expected) in refit.parameters().iter().zip(fit.parameters()).filter(|(row, _)| row.free) {
        assert_near(actual.estimate.value, expected.estimate.value, 4.0 * actual.estimate.standard_error.unwrap());
    }
    let population = Population::from_spec(&POPULATION.parse().unwrap()).unwrap();
    assert_error_contains(population.draw(100, 1), "cluster_size");
    assert_error_contains(population.with_categories(["y1"], 3), "not supported with two levels");
}

#[cfg(feature = "study")]
#[test]
fn study_draws_two_level_data() {
    let create_design = |model: &str| {
        let text = format!(
            "format = 2\nreplications = 10\nn = 500\n[outcomes]\nparameters = true\n[population]\nsyntax = '''{POPULATION}'''\n\
             cluster_size = 5\n[[model]]\nname = 'true'\nestimator = 'ml'\nsyntax = '{model}'"
        );
        esem::study::Design::from_toml(&text)?.run()
    };
    let results = create_design(FOUR_ITEMS).unwrap();
    let cell = results.cells().next().unwrap();
    let recovery = cell.parameter("y1.l2 ~~ y1.l2").unwrap();
    assert_near(recovery.generating.unwrap().value, 0.1, 1e-12);
    assert_near(recovery.limit.unwrap().value, 0.1, 1e-5);
    assert_near(recovery.mean.unwrap(), 0.1, 0.06);
    assert_error_contains(create_design("f =~ y1 + y2 + y3 + y4").map(drop), "both have `level:` sections");
}
