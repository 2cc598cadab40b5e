//! Regression, Bartlett and posterior-mode factor scores.

use esem::measurement::ScoreMethod::{Bartlett, Mode, Regression};
use esem::measurement::Scores;
use esem::model::{Equal, Parameterization};
use esem::simulation::{Missingness, Population};
use esem::{Analysis, Data, Fit, Spec};

use super::{HS_ESEM, TWO_FACTORS, assert_all_near, load_thurstone};
use crate::support::{
    HS_CFA, assert_error_contains, check_cases, create_analysis, fit_hs, load_data, map_numeric_values, reload_fit,
};

const MIXED_ORDINAL: [&str; 5] = ["y1", "y2", "y3", "y6", "y7"];

fn get_row(columns: &[Vec<Option<f64>>], row: usize) -> Vec<Option<f64>> {
    columns.iter().map(|column| column[row]).collect()
}

/// Checks one row's regression and Bartlett scores, from a fit that was saved and loaded.
#[track_caller]
fn assert_regression_and_bartlett_scores(fit: &Fit, data: &Data, index: usize, expected: [&[f64]; 2]) -> [Scores; 2] {
    let scores = [Regression, Bartlett].map(|method| reload_fit(fit).scores_by(method, data).unwrap());
    assert_all_near(get_row(&scores[0].values, index), expected[0], 1e-4);
    assert_all_near(get_row(&scores[1].values, index), expected[1], 1e-4);
    scores
}

#[test]
fn continuous_scores_and_standard_errors_match_lavaan() {
    let expected = [&[-0.817675, -0.137545, 0.061507][..], &[-1.369538, -0.099550, 0.231837]];
    let [regression, bartlett] =
        assert_regression_and_bartlett_scores(&fit_hs(HS_CFA), &load_data("hs.csv"), 0, expected);
    assert_all_near(get_row(&regression.standard_errors, 0), &[0.474737, 0.331638, 0.327666], 1e-5);
    assert_all_near(get_row(&bartlett.standard_errors, 0), &[0.606163, 0.356269, 0.402523], 1e-5);

    let incomplete = load_data("hs_missing.csv");
    let expected = [&[0.054388, -1.327345, 0.835659][..], &[0.105665, -1.733834, 1.564842]];
    let [regression, bartlett] = assert_regression_and_bartlett_scores(
        &create_analysis(HS_CFA).fit(&incomplete).unwrap(),
        &incomplete,
        5,
        expected,
    );
    assert_all_near(get_row(&regression.standard_errors, 5), &[0.522173, 0.390862, 0.371230], 1e-5);
    assert_all_near(get_row(&bartlett.standard_errors, 5), &[0.720445, 0.435266, 0.484584], 1e-5);
}

#[test]
fn rotation_groups_covariates_and_higher_orders_match_lavaan() {
    let hs = load_data("hs.csv");
    assert_regression_and_bartlett_scores(
        &fit_hs(HS_ESEM),
        &hs,
        1,
        [&[0.444372, -1.000649, 0.708316], &[0.730355, -1.182700, 1.040081]],
    );

    let scalar = create_analysis(HS_CFA).group("school").equal([Equal::Loadings, Equal::Intercepts]).fit(&hs).unwrap();
    let last_first = hs.select_rows(&[300, 0]).unwrap();
    assert_regression_and_bartlett_scores(
        &scalar,
        &last_first,
        0,
        [&[0.183997, 1.176340, 0.279532], &[0.091871, 1.249647, 0.401954]],
    );

    let mimic = format!("{HS_CFA}\nvisual + textual + speed ~ ageyr + sex; x3 ~ sex; x7 ~~ x8");
    let mimic = create_analysis(&mimic).means().fit(&hs).unwrap();
    assert_regression_and_bartlett_scores(
        &mimic,
        &hs,
        0,
        [&[-1.672151, -2.805509, 1.191577], &[-2.498700, -2.771146, 1.441975]],
    );

    let higher = fit_hs(&format!("{HS_CFA}\ng =~ visual + textual + speed"));
    let expected = [&[-0.817674, -0.137546, 0.061508, -0.528850][..], &[-1.369539, -0.099550, 0.231838, -0.843290]];
    assert_regression_and_bartlett_scores(&higher, &hs, 0, expected);
}

fn compute_posterior_modes(analysis: Analysis, file: &str, index: usize) -> Vec<Option<f64>> {
    let data = load_data(file);
    get_row(&reload_fit(&analysis.fit(&data).unwrap()).scores(&data).unwrap().values, index)
}

#[test]
fn posterior_modes_match_lavaan() {
    assert_all_near(
        compute_posterior_modes(create_analysis(TWO_FACTORS).all_ordered(), "sites_ordinal.csv", 1),
        &[-0.243224, 0.641325],
        1e-4,
    );
    assert_all_near(
        compute_posterior_modes(create_analysis(TWO_FACTORS).ordered(MIXED_ORDINAL), "mixed.csv", 1),
        &[-0.841291, -0.810915],
        1e-4,
    );
}

/// Here `lavPredict` misses the mode, so the values are from R's `optim` on the posterior at lavaan's estimates,
/// with the covariates centred for the fit.
#[test]
fn posterior_modes_allow_for_covariates_and_factor_means() {
    let covariates = create_analysis("f1 =~ y1 + y2 + y3 + y6 + y7; f1 ~ y4 + y8; y2 ~ y8").all_ordered();
    assert_all_near(compute_posterior_modes(covariates, "mixed.csv", 1), &[-0.953221], 1e-4);
    let groups = create_analysis(TWO_FACTORS).all_ordered().group("site").equal([Equal::Loadings, Equal::Thresholds]);
    let groups = groups.parameterization(Parameterization::Theta);
    assert_all_near(compute_posterior_modes(groups, "sites_ordinal.csv", 161), &[-0.058001, -0.213504], 1e-4);
}

/// `lavPredict` treats the responses as independent. These are the modes of the exact posterior at lavaan's estimates,
/// by `optimize` and `mnormt::pmnorm`.
#[test]
fn posterior_modes_allow_for_residual_covariances() {
    let model = "f =~ y1 + y2 + y3 + y4 + y5 + y6 + y7 + y8; y5 ~~ y6 + y7; y6 ~~ y7; y1 ~~ y2";
    let sites = load_data("sites_ordinal.csv");
    let fit = create_analysis(model).all_ordered().fit(&sites).unwrap();
    let scores = fit.scores(&sites).unwrap();
    assert_all_near(scores.values[0][..4].to_vec(), &[-0.032690, 0.155851, -0.254111, -0.482452], 1e-4);
    assert_all_near(scores.standard_errors[0][..4].to_vec(), &[0.247630, 0.247836, 0.247205, 0.250624], 1e-4);

    let incomplete =
        map_numeric_values(&sites, |name, row, value| if name[1..] <= *["2", "5"][row % 2] { f64::NAN } else { value });
    let errors = fit.scores(&incomplete).unwrap().standard_errors.remove(0);
    assert!(errors.iter().zip(&scores.standard_errors[0]).all(|(fewer, all)| fewer > all));
}

/// The indicator `truth` has no error and is omitted from the model, so it represents the true factor.
#[test]
fn standard_errors_match_distance_from_true_factor() {
    let items = ["a", "b", "c", "d", "e"];
    let model = Spec::parse("f =~ 0.9999*truth + 0.8*a + 0.7*b + 0.7*c + 0.6*d + 0.5*e").unwrap();
    let continuous = Population::from_spec(&model).unwrap();
    let ordinal = continuous.clone().with_proportions(items, [0.2, 0.3, 0.3, 0.2]).unwrap();
    check_cases([(&continuous, Regression), (&continuous, Bartlett), (&ordinal, Mode)], |(population, method)| {
        let population = population.clone().with_missing(Missingness::completely_at_random(items, 0.3)).unwrap();
        let data = population.draw(8000, 3).unwrap();
        let analysis = create_analysis("f =~ NA*a + b + c + d + e; f ~~ 1*f");
        let fit = if method == Mode { analysis.all_ordered() } else { analysis }.fit(&data).unwrap();
        let scores = fit.scores_by(method, &data).unwrap();
        let pairs = scores.values[0].iter().zip(&scores.standard_errors[0]).zip(data.numeric("truth").unwrap());
        let squares: Vec<f64> =
            pairs.filter_map(|((&score, &error), truth)| Some(((score? - truth) / error?).powi(2))).collect();
        assert_all_near([squares.iter().sum::<f64>() / squares.len() as f64], &[1.0], 0.07);
    });
}

#[test]
fn rows_without_responses_keep_their_index() {
    let incomplete = map_numeric_values(&load_data("hs.csv"), |name, row, value| match row {
        0 => f64::NAN,
        1 if ["x1", "x2", "x3"].contains(&name) => f64::NAN,
        2 if !["x1", "x4"].contains(&name) => f64::NAN,
        _ => value,
    });
    let is_scored =
        |scores: &Scores, index| get_row(&scores.values, index).iter().map(Option::is_some).collect::<Vec<_>>();
    let [regression, bartlett] =
        [Regression, Bartlett].map(|method| fit_hs(HS_CFA).scores_by(method, &incomplete).unwrap());
    assert_eq!(
        (regression.rows(), is_scored(&regression, 0), is_scored(&regression, 1)),
        (301, vec![false; 3], vec![true; 3])
    );
    assert_eq!(is_scored(&bartlett, 1), [false, true, true]);
    assert_all_near(get_row(&bartlett.values, 1).split_off(1), &[-1.198151, 0.988643], 1e-5);
    // Two responses cannot determine three factors that both items load on.
    assert_eq!(is_scored(&fit_hs(HS_ESEM).scores_by(Bartlett, &incomplete).unwrap(), 2), [false; 3]);
    assert!(bartlett.warnings()[0].contains("1 of 301 rows"));
    assert!(bartlett.warnings()[1].contains("visual (1)"));
}

#[test]
fn kept_outliers_produce_warning_and_finite_scores() {
    let mixed = load_data("mixed.csv");
    let fit = create_analysis(TWO_FACTORS).ordered(MIXED_ORDINAL).fit(&mixed).unwrap();
    let with_code = map_numeric_values(&mixed, |name, row, value| if (name, row) == ("y4", 1) { 999.0 } else { value });
    assert_error_contains(fit.scores(&with_code), "999 in y4");
    let scores = fit.scores(&with_code.keep_outliers()).unwrap();
    assert!(scores.values[0][1].unwrap() > 20.0);
    assert!(scores.warnings()[0].contains("y4 = 999"));
}

#[test]
fn unscorable_data_are_rejected() {
    let sites = load_data("sites_ordinal.csv");
    let ordinal = create_analysis(TWO_FACTORS).all_ordered().fit(&sites).unwrap();
    assert_error_contains(
        ordinal.scores(&map_numeric_values(&sites, |name, _, value| if name == "y3" { 9.0 } else { value })),
        "y3 has the value 9",
    );
    assert_error_contains(ordinal.scores_by(Bartlett, &sites), "use mode");

    let grouped = create_analysis(TWO_FACTORS).group("site").fit(&sites).unwrap();
    let unknown_group =
        map_numeric_values(&sites, |_, _, value| value).with_text_column("site", vec!["west end"; 680]).unwrap();
    assert_error_contains(grouped.scores(&unknown_group), "`west end` is not one of the groups");
    assert_error_contains(fit_hs(HS_CFA).scores(&sites), "x1");
    assert_error_contains(fit_hs("x1 ~ x2").scores(&load_data("hs.csv")), "no factors");

    let from_matrix = create_analysis("f =~ t1 + t2 + t3").fit(&load_thurstone()).unwrap();
    assert_error_contains(from_matrix.scores(&load_thurstone()), "raw data");
    assert_error_contains(
        from_matrix.scores(&Data::from_columns([("t1", [1.0]), ("t2", [1.0]), ("t3", [1.0])]).unwrap()),
        "no means",
    );
}
