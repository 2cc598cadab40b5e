//! Rewriting an exploratory block as ESEM-within-CFA changes neither the fit nor any estimate.

use esem::comparison::WithinCfa;
use esem::model::{Equal, FactorScale, Parameterization};
use esem::rotation::{BiGeomin, Varimax};
use esem::spec::{Op, Term};
use esem::{Analysis, Data, Fit, Method, Spec};

use crate::support::{
    HS_CFA, HS_ITEMS, assert_error_contains, assert_near, check_cases, create_analysis, fit_hs, format_efa_block,
    get_chi_square_and_df, load_data,
};

fn load_example(name: &str) -> Analysis {
    Analysis::new(Spec::from_path(format!("{}/examples/models/{name}.lav", env!("CARGO_MANIFEST_DIR"))).unwrap())
}

/// Fits the rewritten model from its printed syntax, and compares all estimates.
#[track_caller]
fn assert_equivalent(fit: &Fit, rewrite: &WithinCfa, data: &Data) {
    let syntax = rewrite.run().unwrap().spec.to_string();
    let refit = rewrite.analysis().unwrap().with_spec(Spec::parse(&syntax).unwrap()).fit(data).unwrap();
    assert_eq!(get_chi_square_and_df(&refit).1, get_chi_square_and_df(fit).1, "{syntax}");
    assert!(
        (get_chi_square_and_df(&refit).0 - get_chi_square_and_df(fit).0).abs() < 1e-4,
        "{:?} {:?}\n{syntax}",
        get_chi_square_and_df(&refit),
        get_chi_square_and_df(fit)
    );
    let groups = fit.groups().iter().zip(refit.groups());
    let rows = groups.flat_map(|(before, after)| before.parameters().iter().map(move |row| (row, after.parameters())));
    for (row, others) in rows.chain(fit.defined().iter().map(|row| (row, refit.defined()))) {
        let other = others.iter().find(|other| other.term.same_parameter(&row.term));
        let before = row.estimate.value;
        let after = other.map_or(0.0, |other| other.estimate.value);
        assert!(
            (before - after).abs() < 2e-4 * (1.0 + before.abs()),
            "{}: {before} became {after}\n{syntax}",
            row.term
        );
    }
}

#[track_caller]
fn assert_all_equivalent(analysis: Analysis, file: &str) {
    let data = load_data(file);
    let fit = analysis.fit(&data).unwrap();
    for scale in [FactorScale::UnitVariance, FactorScale::Marker] {
        let rewrite = WithinCfa::new(&fit).factor_scale(scale);
        assert!(rewrite.run().unwrap().spec.blocks().is_empty());
        assert_equivalent(&fit, &rewrite, &data);
    }
}

#[test]
fn default_anchors_of_hs_data_are_x3_x4_and_x8() {
    let fit = Analysis::new(Spec::efa(3, HS_ITEMS)).fit(&load_data("hs.csv")).unwrap();
    let rewritten = WithinCfa::new(&fit).run().unwrap();
    let anchors: Vec<_> = rewritten.anchors.iter().map(|anchor| (&anchor.factor[..], &anchor.item[..])).collect();
    assert_eq!(anchors, [("f1", "x3"), ("f2", "x4"), ("f3", "x8")]);
    let refit = fit_hs(&rewritten.spec.to_string());
    assert_near(get_chi_square_and_df(&refit).0, 22.89673, 1e-5);
    assert_eq!(get_chi_square_and_df(&refit).1, 12);
    assert_equivalent(&fit, &WithinCfa::new(&fit).anchors(["x1", "x5"]), &load_data("hs.csv"));
}

#[test]
fn rewrite_preserves_any_rotation_and_estimator() {
    let efa = |factors| Analysis::new(Spec::efa(factors, HS_ITEMS));
    assert_all_equivalent(efa(1), "hs.csv");
    assert_all_equivalent(efa(3).rotation(Varimax).method(Method::Gls), "hs.csv");
    assert_all_equivalent(efa(3).rotation(BiGeomin::default()), "hs.csv");
    assert_all_equivalent(efa(3).method(Method::Mlr), "hs_missing.csv");
    assert_all_equivalent(efa(3), "hs_scales.csv");
    // With four factors a residual variance is on its bound.
    assert_all_equivalent(efa(4), "hs.csv");
    assert_all_equivalent(efa(4).group("school").equal([Equal::Loadings, Equal::Intercepts]), "hs.csv");
}

#[test]
fn blocks_in_a_structural_model_are_rewritten_together_or_alone() {
    assert_all_equivalent(load_example("paths"), "paths.csv");
    assert_all_equivalent(load_example("paths").factor_scale(FactorScale::UnitVariance), "paths.csv");
    let fit = load_example("paths").block_rotation("demands", Varimax).fit(&load_data("paths.csv")).unwrap();
    check_cases(["demands", "strain"], |name| {
        let rewrite = WithinCfa::new(&fit).blocks([name]);
        assert_eq!(rewrite.run().unwrap().spec.blocks().len(), 1);
        assert_equivalent(&fit, &rewrite, &load_data("paths.csv"));
    });
    let constrained =
        format!("{}\nx1 ~~ v*x1; x2 ~~ w*x2; v == 2*w; x3 ~~ x4", format_efa_block("e", &["f1", "f2"], "x", 8));
    assert_all_equivalent(create_analysis(&constrained), "paths.csv");
}

#[test]
fn equalities_across_groups_and_occasions_become_labels() {
    use Equal::*;
    let classes = [Loadings, Intercepts, Residuals, FactorVariances, FactorCovariances, Means];
    check_cases([0, 1, 2, 5, 6], |count| {
        let equal = || classes[..count].iter().copied();
        assert_all_equivalent(load_example("sites_esem").group("site").equal(equal()), "sites.csv");
        assert_all_equivalent(load_example("waves_esem").repeated(["before", "after"]).equal(equal()), "waves.csv");
    });
    let partial = Term::parse_list("f1 + f2 =~ y1, y2 ~ 1").unwrap();
    assert_all_equivalent(
        load_example("sites_esem").group("site").equal([Loadings, Intercepts]).partial(partial),
        "sites.csv",
    );
    check_cases([Parameterization::Delta, Parameterization::Theta], |parameterization| {
        let ordinal = load_example("sites_esem").all_ordered().parameterization(parameterization).group("site");
        assert_all_equivalent(ordinal.clone().equal([Thresholds, Loadings]), "sites_ordinal.csv");
        assert_all_equivalent(ordinal.equal([Thresholds, Loadings, Intercepts]), "sites_ordinal.csv");
    });
    let both =
        format!("{}\n{}", format_efa_block("e", &["f1", "f2"], "x", 8), format_efa_block("o", &["g1", "g2"], "y", 8));
    let fit =
        create_analysis(&both).group("w2").equal(classes[..5].iter().copied()).fit(&load_data("paths.csv")).unwrap();
    assert_equivalent(&fit, &WithinCfa::new(&fit).blocks(["o"]), &load_data("paths.csv"));
}

#[test]
fn second_order_factor_on_three_factors_is_equivalent() {
    let fit = Analysis::new(Spec::efa(3, HS_ITEMS)).fit(&load_data("hs.csv")).unwrap();
    let spec = WithinCfa::new(&fit).run().unwrap().spec.factor("g", ["f1", "f2", "f3"]);
    let second_order = Analysis::new(spec).fit(&load_data("hs.csv")).unwrap();
    assert_near(get_chi_square_and_df(&second_order).0, 22.89673, 1e-4);
    let correlation = |a, b| fit.estimate(&Term::new(a, Op::Covariance, b).to_string()).unwrap().estimate.value;
    let expected = (correlation("f1", "f2") * correlation("f1", "f3") / correlation("f2", "f3")).sqrt();
    assert_near(second_order.estimate("g =~ f1").unwrap().standardised.unwrap().value, expected, 1e-4);
}

#[test]
fn invalid_blocks_and_anchors_are_rejected() {
    let fit = Analysis::new(Spec::efa(2, HS_ITEMS)).fit(&load_data("hs.csv")).unwrap();
    assert_error_contains(WithinCfa::new(&fit_hs(HS_CFA)).run(), "no exploratory block");
    assert_error_contains(
        WithinCfa::new(&fit).blocks(["other"]).run(),
        "no exploratory block `other`; expected one of efa",
    );
    assert_error_contains(WithinCfa::new(&fit).anchors(["age"]).run(), "age is not an item");
    assert_error_contains(WithinCfa::new(&fit).anchors(["x1", "x2", "x3"]).run(), "at most one");
}
