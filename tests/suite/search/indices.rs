//! Modification indices and expected parameter changes.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use esem::model::Equal;
use esem::search::{Misspecification, ModificationIndices};
use esem::simulation::Population;
use esem::{Analysis, Data, Method, Spec};

use super::{HS_MIXED, create_ordinal_analysis};
use crate::support::{
    HS_CFA, HS_ITEMS, check_cases, create_analysis, create_ml_analysis, fit_hs_by_ml, load_data, reload_fit,
};

fn compute_modification_indices(analysis: Analysis, file: &str) -> ModificationIndices {
    analysis.fit(&load_data(file)).unwrap().modification_indices().unwrap()
}

#[test]
fn largest_indices_match_lavaan_and_semtools() {
    let indices = compute_modification_indices(create_ml_analysis(HS_CFA), "hs.csv");
    let expected = [
        ("visual =~ x9", [36.4110, 0.57702, 0.51525, 0.44796, 0.18162], Misspecification::MisspecifiedByEpc),
        ("x7 ~~ x8", [34.1451, 0.53644, 0.85915, 0.10996, 0.19311], Misspecification::Misspecified),
        ("visual =~ x7", [18.6306, -0.42186, -0.34891, 0.48364, 0.17586], Misspecification::FineByEpc),
    ];
    for (index, (term, values, verdict)) in indices.iter().zip(expected) {
        assert_eq!((index.term.to_string().as_str(), index.verdict, index.df), (term, Some(verdict), 1));
        let derived = [index.standardised_epc, index.change_that_matters, index.power_against(0.1)].map(Option::unwrap);
        for (actual, value) in [index.mi, index.epc].into_iter().chain(derived).zip(values) {
            assert_relative_eq!(actual, value, max_relative = 5e-5);
        }
    }
    // 18 cross-loadings and 36 residual covariances. A marker's loading is not identified.
    assert_eq!((indices.len(), indices.largest(3).len()), (54, 3));
    assert!(indices.is_sorted_by(|a, b| a.mi >= b.mi));
    assert!(indices.largest(1).to_string().contains("visual =~ x9  36.41"));
    assert_eq!(
        serde_json::from_str::<ModificationIndices>(&serde_json::to_string(&indices).unwrap()).unwrap(),
        indices
    );
}

#[test]
fn cross_group_equalities_are_preserved() {
    let indices =
        compute_modification_indices(create_ml_analysis(HS_CFA).group("school").equal([Equal::Loadings]), "hs.csv");
    assert_eq!((indices[0].group, indices[0].term.to_string().as_str()), (1, "visual =~ x9"));
    assert_abs_diff_eq!(indices[0].mi, 21.19013, epsilon = 1e-3);
    assert_abs_diff_eq!(indices[0].standardised_epc.unwrap(), 0.474291, epsilon = 1e-5);
}

#[test]
fn other_estimators_match_lavaan() {
    // Under least squares lavaan's index and change are both (N − 1)/N times the ones that belong to its statistic.
    let cases = [
        (create_analysis(HS_CFA), "hs_missing.csv", "visual =~ x9", [24.776702, 0.630500, 0.539938], 1.0),
        (
            create_analysis(HS_CFA).method(Method::Uls),
            "hs.csv",
            "x7 ~~ x8",
            [26.318681, 0.384297, 0.498832],
            301.0 / 300.0,
        ),
        (
            create_analysis(HS_CFA).method(Method::Gls),
            "hs.csv",
            "x7 ~~ x8",
            [23.421555, 0.484497, 0.905845],
            301.0 / 300.0,
        ),
        (
            create_analysis(HS_CFA).method(Method::Wls),
            "hs.csv",
            "x7 ~~ x8",
            [32.857184, 0.520753, 0.992788],
            301.0 / 300.0,
        ),
        (create_ordinal_analysis(), "mixed.csv", "f =~ y7", [11.160027, -0.440919, -0.261773], 500.0 / 499.0),
        (create_ordinal_analysis(), "mixed.csv", "y2 ~~ y7", [8.124314, -0.191906, -0.301225], 500.0 / 499.0),
    ];
    check_cases(cases, |(analysis, file, term, values, ratio)| {
        let indices = compute_modification_indices(analysis, file);
        let index = indices.find(0, term).unwrap();
        for (actual, value) in
            [index.mi_uncorrected, index.epc, index.standardised_epc.unwrap()].into_iter().zip(values)
        {
            assert_relative_eq!(actual, value * ratio, max_relative = 2e-4);
        }
    });
}

/// The values are from dense algebra in R, on lavaan's Jacobian, weight, Γ and casewise scores.
#[test]
fn scaled_estimators_use_generalised_score_test() {
    check_cases([(Method::Mlm, 25.890602), (Method::Mlr, 23.839998), (Method::Ulsmv, 28.329089)], |(method, value)| {
        let indices = compute_modification_indices(create_analysis(HS_CFA).method(method), "hs.csv");
        assert_relative_eq!(indices.find(0, "visual =~ x9").unwrap().mi, value, max_relative = 1e-5);
    });
    let indices = compute_modification_indices(create_ordinal_analysis(), "mixed.csv");
    assert_relative_eq!(indices.find(0, "f =~ y6").unwrap().mi, 0.114666, max_relative = 2e-3);
}

#[test]
fn generalised_tests_hold_level_and_uncorrected_tests_do_not() {
    let syntax = "f =~ 0.7*x1 + 0.7*x2 + 0.7*x3 + 0.7*x4; g =~ 0.7*x5 + 0.7*x6 + 0.7*x7 + 0.7*x8; f ~~ 0.4*g";
    let normal = Population::from_spec(&syntax.parse().unwrap()).unwrap();
    let skewed = normal.clone().with_shape(&HS_ITEMS[..8], 2.0, 7.0).unwrap();
    let ordinal = normal.with_proportions(&HS_ITEMS[..8], [0.2, 0.3, 0.5]).unwrap();
    let model = create_analysis("f =~ x1 + x2 + x3 + x4; g =~ x5 + x6 + x7 + x8");
    let cases = [
        (&skewed, model.clone().method(Method::Mlm)),
        (&skewed, model.clone().method(Method::Mlr)),
        (&skewed, model.clone().method(Method::Ulsmv)),
        (&skewed, model.clone().method(Method::Wlsmv)),
        (&ordinal, model.all_ordered()),
    ];
    check_cases(cases, |(population, analysis)| {
        // Rows: within-factor covariances, cross-loadings. Columns: tests, generalised rejections, uncorrected rejections.
        let mut counts = [[0.0; 3]; 2];
        for seed in 0..120 {
            for index in &analysis.fit(&population.draw(500, seed).unwrap()).unwrap().modification_indices().unwrap() {
                let is_loading = index.term.op == esem::spec::Op::Loading;
                if is_loading || (index.term.lhs.as_str() < "x5") == (index.term.rhs.as_str() < "x5") {
                    let events = [true, index.pvalue() < 0.05, index.mi_uncorrected > 3.841];
                    for (n, event) in counts[usize::from(is_loading)].iter_mut().zip(events) {
                        *n += f64::from(event);
                    }
                }
            }
        }
        let rates = counts.map(|[tests, generalised, uncorrected]| [generalised / tests, uncorrected / tests]);
        assert!(rates.iter().all(|[generalised, _]| (0.03..0.075).contains(generalised)), "{rates:?}");
        assert!(rates.iter().any(|[_, uncorrected]| !(0.03..0.075).contains(uncorrected)), "{rates:?}");
    });
}

/// The values are lavaan's score tests of the same model written as a CFA with anchors at the rotated values.
#[test]
fn efa_factors_are_tested_jointly_in_rotated_basis() {
    let uncorrelated = format!("{HS_MIXED}\nf1 ~~ 0*speed\nf2 ~~ 0*speed");
    let cases = [
        (HS_MIXED, "=~ x9", 32.553626, [0.423314, 0.112662]),
        (&uncorrelated, "~~ speed", 27.145469, [0.237850, 0.171483]),
    ];
    check_cases(cases, |(syntax, term_suffix, mi, changes)| {
        let fit = fit_hs_by_ml(syntax);
        let indices = fit.modification_indices().unwrap();
        let loading = |factor: &str| fit.estimate(&format!("{factor} =~ x3")).unwrap().estimate.value;
        let factors = if loading("f1") > loading("f2") { ["f1", "f2"] } else { ["f2", "f1"] };
        for (factor, change) in factors.into_iter().zip(changes) {
            let index = indices.find(0, &format!("{factor} {term_suffix}")).unwrap();
            assert_eq!(index.df, 2);
            assert_abs_diff_eq!(index.mi, mi, epsilon = 1e-3);
            assert_abs_diff_eq!(index.epc, change, epsilon = 2e-4);
        }
        assert!(indices.find(0, "f1 ~~ f2").is_none());
    });
}

#[test]
fn index_and_epc_of_small_omission_match_refit() {
    let population_syntax = "a =~ .7*x1 + .6*x2 + .8*x3; b =~ .7*x4 + .6*x5 + .8*x6; c =~ .7*x7 + .6*x8 + .8*x9; b ~ .5*a; c ~ .4*b + .02*a";
    let population = Population::from_spec(&population_syntax.parse().unwrap()).unwrap();
    let covariance = population.groups()[0].covariance().clone();
    let data = Data::from_covariance(population.names().to_vec(), covariance, 10_000).unwrap();
    let model = "a =~ x1 + x2 + x3; b =~ x4 + x5 + x6; c =~ x7 + x8 + x9; b ~ a; c ~ b";
    let fit = create_analysis(model).fit(&data).unwrap();
    let indices = fit.modification_indices().unwrap();
    let index = indices.find(0, "c ~ a").unwrap();
    assert_relative_eq!(index.mi, fit.statistics().unwrap().test.statistic, max_relative = 0.01);
    assert_relative_eq!(index.standardised_epc.unwrap(), 0.02, max_relative = 0.01);
}

#[test]
fn largest_of_400_candidates_is_the_omitted_parameter() {
    let factor = |f: usize, value: &str| {
        let items: Vec<String> = (1..=5).map(|item| format!("{value}x{}", 5 * f + item)).collect();
        format!("f{f} =~ {}\n", items.join(" + "))
    };
    let [population_syntax, model] = ["0.7*", ""].map(|value| (0..5).map(|f| factor(f, value)).collect::<String>());
    let population = Population::from_spec(&format!("{population_syntax}x19 ~~ 0.2*x25").parse().unwrap()).unwrap();
    let indices =
        create_analysis(&model).fit(&population.draw(1000, 1).unwrap()).unwrap().modification_indices().unwrap();
    assert_eq!((indices.len(), indices[0].term.to_string().as_str()), (100 + 300, "x19 ~~ x25"));
}

#[test]
fn indices_are_invariant_to_item_scale_and_saving() {
    let fit = fit_hs_by_ml(HS_CFA);
    let hs = load_data("hs.csv");
    let scaled = HS_ITEMS.iter().zip(-4..).map(|(&item, power)| {
        (item, hs.numeric(item).unwrap().iter().map(|value| value * 10_f64.powi(power)).collect::<Vec<_>>())
    });
    let scaled = create_ml_analysis(HS_CFA).fit(&Data::from_columns(scaled).unwrap()).unwrap();
    let saved = reload_fit(&fit);
    check_cases([scaled, saved].map(|fit| fit.modification_indices().unwrap()), |other| {
        assert_eq!(other.len(), 54);
        for index in &fit.modification_indices().unwrap() {
            let same = other.find(0, &index.term.to_string()).unwrap();
            assert_abs_diff_eq!(same.mi, index.mi, epsilon = 1e-4);
            assert_abs_diff_eq!(same.power.unwrap(), index.power.unwrap(), epsilon = 1e-5);
        }
    });
}

#[test]
fn saturated_model_has_no_modification_indices() {
    let cases = ["f =~ x1 + x2 + x3".parse().unwrap(), "x1 ~ x2".parse().unwrap(), Spec::efa(1, &HS_ITEMS[..3])];
    check_cases(cases, |spec| {
        assert!(compute_modification_indices(Analysis::new(spec), "hs.csv").is_empty());
    });
}
