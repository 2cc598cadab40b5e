//! Restrictions that are not rotation-invariant are rejected with their line, and the others are fitted.

use esem::error::ModelError;
use esem::model::Equal;
use esem::nalgebra::DMatrix;
use esem::rotation::{Quartimin, Varimax};
use esem::spec::{Op, Term};
use esem::{Analysis, Data, Diagnostic, DropReason, Error, Fit, Method};

use crate::support::{
    HS_CFA, assert_error_contains, assert_near, assert_text_contains, check_cases, create_analysis,
    create_equicorrelated_summary, fit_hs, format_efa_block, get_chi_square_and_df, load_data,
};

/// A model whose fourth line is `restriction`.
fn create_restricted_analysis(restriction: &str) -> Analysis {
    let first = format_efa_block("e", &["f1", "f2"], "x", 8);
    let second = format_efa_block("o", &["g1", "g2"], "y", 8);
    create_analysis(&format!("{first}\n{second}\nz =~ z1 + z2 + z3\n{restriction}"))
}

/// The contents of a `ModelError::NotRotatable`.
struct RejectedRestriction {
    line: Option<usize>,
    text: String,
    remedy: String,
}

#[track_caller]
fn expect_not_rotatable(analysis: Analysis, file: &str) -> RejectedRestriction {
    let Err(error) = analysis.fit(&load_data(file)) else {
        panic!("expected an error for {}", analysis.spec().unwrap())
    };
    assert_text_contains(&error, &["ESEM-within-CFA"]);
    let Error::Model(ModelError::NotRotatable { location, remedy, .. }) = error else {
        panic!("unexpected error: {error}")
    };
    RejectedRestriction { line: location.line, text: location.text, remedy }
}

#[test]
fn single_factor_restriction_error_has_line_and_remedy() {
    let cases = [
        ("f1 =~ 0*x5", "f1 =~ x5", "target"),
        ("f2 =~ 0.5*x1", "f2 =~ x1", "target"),
        ("f1 =~ z4", "f1 =~ z4", "load on every factor"),
        ("f1 =~ a*x1 + a*x2", "f1 =~ x2", "all of the block's factors"),
        ("f1 =~ a*x1; f2 =~ a*x1", "f2 =~ x1", "all of the block's factors"),
        ("f1 =~ a*x1 + b*x2; a == b", "f1 =~ x2", "all of the block's factors"),
        ("f1 =~ lower(0)*x1", "f1 =~ x1", "Drop the bound"),
        ("f1 =~ a*x1; a > 0", "a > 0", "Drop the constraint"),
        ("f1 =~ a*x1; d := 2*a; d == 1", "d == 1", "Drop the constraint"),
        ("h =~ f1 + f2", "h =~ f1", "higher-order"),
        ("f1 + f2 =~ z", "f1 =~ z", "observed items"),
        ("f1 ~ w1", "f1 ~ w1", "every factor"),
        ("z ~ f1", "z ~ f1", "every factor"),
        ("z ~ f1 + 0*f2", "z ~ f2", "or for none"),
        ("g1 + g2 ~ f1", "g1 ~ f1", "every factor"),
        ("g1 ~ f1; g2 ~ f2", "g1 ~ f1", "every factor"),
        ("f1 + f2 ~ a*w1", "f2 ~ w1", "all of the block's factors"),
        ("f1 + f2 ~ 0.2*w1", "f1 ~ w1", "Leave it free"),
        ("f2 ~ f1", "f2 ~ f1", "Drop the path"),
        ("f1 ~~ 0*f2", "f1 ~~ f2", "orthogonal"),
        ("f1 ~~ 0*z", "f1 ~~ z", "or for none"),
        ("f2 ~~ 0*g1", "f2 ~~ g1", "or for none"),
        ("f1 ~~ x1", "f1 ~~ x1", "every factor"),
        ("f1 ~~ 2*f1", "f1 ~~ f1", "unwritten"),
        ("f1 ~~ NA*f1", "f1 ~~ f1", "at 1"),
        ("f1 ~~ r*f2; g1 ~~ r*g2", "g1 ~~ g2", "loadings are equal"),
        ("f1 ~ 1", "f1 ~ 1", "every factor"),
    ];
    check_cases(cases, |(restriction, text, remedy)| {
        let actual = expect_not_rotatable(create_restricted_analysis(restriction), "paths.csv");
        assert_eq!(actual.line, Some(4), "{restriction}");
        assert_eq!(actual.text, text);
        assert_text_contains(actual.remedy, &[remedy]);
    });
}

#[test]
fn equalities_across_groups_and_occasions_must_cover_entire_block() {
    use Equal::*;
    let reject_across_groups = |classes: &[Equal], partial: &str| {
        let analysis =
            create_analysis(&format_efa_block("e", &["f1", "f2"], "y", 8)).group("site").equal(classes.iter().copied());
        expect_not_rotatable(analysis.partial(Term::parse_list(partial).unwrap_or_default()), "sites.csv")
    };
    assert_eq!(reject_across_groups(&[Loadings, FactorVariances], "").text, "f1 ~~ f1");
    assert_eq!(reject_across_groups(&[Loadings, FactorCovariances], "").text, "f1 ~~ f2");
    assert!(reject_across_groups(&[FactorVariances, FactorCovariances], "").remedy.contains("loadings are equal"));
    assert_eq!(reject_across_groups(&[Loadings, Intercepts, Means], "f1 ~ 1").text, "f1 ~ 1");
    check_cases(["f1 =~ y3", "f2 =~ y3"], |partial| {
        let RejectedRestriction { text, remedy, .. } = reject_across_groups(&[Loadings], partial);
        assert_eq!(text, partial);
        assert!(remedy.contains("as partial"), "{remedy}");
    });

    let waves =
        format!("{}\n{}", format_efa_block("t1", &["f1", "f2"], "a", 8), format_efa_block("t2", &["g1", "g2"], "b", 8));
    let reject_labels =
        |labels: &str| expect_not_rotatable(create_analysis(&format!("{waves}\n{labels}")), "waves.csv");
    assert_eq!(reject_labels("f1 =~ l*a1\ng1 =~ l*b1").line, Some(4));
    assert_eq!(reject_labels("f1 =~ k*a1; f2 =~ l*a1\ng1 =~ l*b1; g2 =~ k*b1").line, Some(4));
    let repeated = || create_analysis(&waves).repeated(["t1", "t2"]);
    assert_eq!(expect_not_rotatable(repeated().equal([Loadings, FactorVariances]), "waves.csv").text, "g1 ~~ g1");
    assert!(
        expect_not_rotatable(create_analysis(&waves).repeated(["f1", "g1"]).equal([Loadings]), "waves.csv")
            .text
            .starts_with("g1 =~")
    );
}

/// The covariances that a one-group fit's reported paths and (residual) covariances imply, by the RAM formula.
fn compute_implied_covariance(fit: &Fit) -> DMatrix<f64> {
    let group = &fit.groups()[0];
    let observed = &fit.groups()[0].residuals().rows;
    let names = [&observed[..], &group.factor_covariances().rows].concat();
    let find_index = |name: &String| names.iter().position(|known| known == name).unwrap();
    let mut paths = DMatrix::identity(names.len(), names.len());
    let mut covariances = DMatrix::zeros(names.len(), names.len());
    for row in group.parameters().iter().filter(|row| row.term.op != Op::Intercept) {
        let left = find_index(&row.term.lhs);
        let right = find_index(&row.term.rhs);
        let value = row.estimate.value;
        match row.term.op {
            Op::Loading => paths[(right, left)] = -value,
            Op::Regression => paths[(left, right)] = -value,
            _ => {
                covariances[(left, right)] = value;
                covariances[(right, left)] = value;
            }
        }
    }
    let effects = paths.try_inverse().unwrap().rows(0, observed.len()).into_owned();
    &effects * covariances * effects.transpose()
}

#[test]
fn block_restriction_holds_under_every_rotation() {
    let unrestricted = get_chi_square_and_df(&create_restricted_analysis("").fit(&load_data("paths.csv")).unwrap()).1;
    let cases = [
        ("f1 =~ a*x1 + a*x2; f2 =~ b*x1 + b*x2", 2, Some(("f2 =~ x1", "f2 =~ x2"))),
        ("f1 + f2 =~ 0*x1", 2, None),
        ("f1 + f2 ~~ 0*z", 2, None),
        ("f1 + f2 ~~ 0*g1 + 0*g2", 4, None),
        ("g1 + g2 ~ f1 + f2; z ~ g1 + g2", 2, None),
        ("f1 ~~ c*z1 + c*z2; f2 ~~ d*z1 + d*z2; z ~ 0*f1 + 0*f2", 0, Some(("f1 ~~ z1", "f1 ~~ z2"))),
        ("x1 ~~ v*x1; x2 ~~ v*x2", 1, Some(("x1 ~~ x1", "x2 ~~ x2"))),
        (
            "f1 =~ k1*x1 + k2*x5; f2 =~ l1*x1 + l2*x5; g1 =~ k1*y1 + k2*y5; g2 =~ l1*y1 + l2*y5",
            0,
            Some(("f1 =~ x5", "g1 =~ y5")),
        ),
    ];
    check_cases(cases, |(restriction, additional_df, equal)| {
        let fit = create_restricted_analysis(restriction).fit(&load_data("paths.csv")).unwrap();
        if additional_df > 0 {
            assert_eq!(get_chi_square_and_df(&fit).1, unrestricted + additional_df, "{restriction}");
        }
        check_cases([fit.rotate(Varimax).unwrap(), fit.rotate(Quartimin).unwrap(), fit.clone()], |rotated| {
            let residuals =
                compute_implied_covariance(&rotated) - &fit.statistics().unwrap().groups[0].implied.covariance;
            assert!(residuals.amax() < 1e-9, "{restriction}: {}", residuals.amax());
            let value = |name| rotated.estimate(name).unwrap().estimate.value;
            if let Some((a, b)) = equal {
                assert_near(value(a), value(b), 1e-12);
            }
        });
    });
}

fn create_constrained_analysis(constraints: &str) -> Analysis {
    create_analysis(&format!("{HS_CFA}\nvisual =~ a*x2 + b*x3; textual =~ c*x5\n{constraints}"))
}

#[test]
fn linear_constraints_and_bounds_match_lavaan() {
    let cases = [
        ("a == 2*b", (112.777868, 25), [0.700439, 0.350219, 1.113158], 0.058329),
        ("a + b == 1.5; c == a - 0.1", (129.628275, 26), [0.964409, 0.535591, 0.864409], 0.043681),
        ("a > 0.7; c < 1", (90.266241, 24), [0.7, 0.816770, 1.0], 0.107302),
        ("visual =~ lower(0.7)*x2; textual =~ upper(1)*x5", (90.266241, 24), [0.7, 0.816770, 1.0], 0.107302),
        // Bounds that are not reached change nothing, even on all parameters of a constraint.
        ("a == 2*b; a > 0; b > 0.1", (112.777868, 25), [0.700439, 0.350219, 1.113158], 0.058329),
    ];
    check_cases(cases, |(constraints, (chisq, df), values, standard_error_of_b)| {
        let fit = create_constrained_analysis(constraints).method(Method::Ml).fit(&load_data("hs.csv")).unwrap();
        assert_near(get_chi_square_and_df(&fit).0, chisq, 1e-5);
        assert_eq!(get_chi_square_and_df(&fit).1, df);
        let estimate = |label| fit.estimate(label).unwrap().estimate;
        for (label, value) in ["a", "b", "c"].into_iter().zip(values) {
            assert_near(estimate(label).value, value, 1e-5);
        }
        assert_near(estimate("b").standard_error.unwrap(), standard_error_of_b, 1e-5);
    });
}

#[test]
fn linear_constraint_preserves_parameter_bounds() {
    let cases = ["a == 2*b; a > 1.5; b > 0", "a == 2*b; a > 0; b > 0.75", "a + 2*b == 3; a < 1.5; b < 0.75001"];
    check_cases(cases, |constraints| {
        let fit = create_constrained_analysis(constraints).fit(&load_data("hs.csv")).unwrap();
        assert_near(fit.estimate("a").unwrap().estimate.value, 1.5, 1e-4);
    });
    let exploratory = fit_hs(&format!("{}\nx1 ~~ v*x1; v == 0.5", format_efa_block("e", &["f1", "f2", "f3"], "x", 9)));
    assert_eq!((exploratory.estimate("v").unwrap().estimate.value, get_chi_square_and_df(&exploratory).1), (0.5, 13));

    let invalid_cases = [
        ("a == 0.5; a > 1", "outside its bounds"),
        ("a == 1; a == 2", "contradicts"),
        ("a > 1; a < 0", "contradicts"),
        ("a == 2*b; a < 1; b > 1", "contradicts"),
        ("a*b == 1", "linear"),
        ("a > b", "one free parameter"),
    ];
    check_cases(invalid_cases, |(constraints, reason)| {
        let message = create_constrained_analysis(constraints).fit(&load_data("hs.csv")).unwrap_err().to_string();
        assert!(message.starts_with("line 5"), "{message}");
        assert!(message.contains(reason), "{message}");
    });
}

#[test]
fn invalid_groups_and_unidentified_models_are_reported() {
    let hs = load_data("hs.csv");
    let grouped = |label: fn(usize) -> &'static str| hs.clone().with_text_column("part", (0..301).map(label)).unwrap();
    let fit = |data: &Data| create_analysis(HS_CFA).group("part").fit(data);

    let with_missing_labels = fit(&grouped(|row| ["a", "b", "a", "b", ""][row % 5])).unwrap();
    assert!(with_missing_labels.diagnostics().iter().any(|diagnostic| matches!(
        diagnostic,
        Diagnostic::RowsDropped { count: 60, reason: DropReason::NoGroup, .. }
    )));
    assert_eq!(with_missing_labels.n(), 241);
    let message = fit(&grouped(|row| if row < 6 { "tiny" } else { "rest" })).unwrap_err().to_string();
    assert!(message.contains("group tiny"), "{message}");
    let message = create_analysis("f =~ x1 + x2 + x3 + sex").group("sex").fit(&hs).unwrap_err().to_string();
    assert!(message.contains("no variance"), "{message}");
    assert!(message.contains("group 1"), "{message}");
    let message =
        create_analysis("f =~ x1 + x2 + x3; g =~ x4 + x5; f ~~ 0*g").group("school").fit(&hs).unwrap_err().to_string();
    assert!(message.contains("not identified"), "{message}");
    assert!(message.contains("g =~ x5"), "{message}");
}

#[test]
fn equal_intercepts_require_mean_structure() {
    let matrices = Data::from_summaries([
        ("a", create_equicorrelated_summary(0.4, None)),
        ("b", create_equicorrelated_summary(0.5, None)),
    ])
    .unwrap();
    let scalar = [Equal::Loadings, Equal::Intercepts];
    assert_error_contains(create_analysis("f =~ x1 + x2 + x3 + x4").equal(scalar).fit(&matrices), "means");
    let waves = create_analysis("f =~ a1 + a2 + a3 + a4; g =~ b1 + b2 + b3 + b4").repeated(["f", "g"]);
    let df = |classes: &[Equal]| {
        get_chi_square_and_df(&waves.clone().equal(classes.iter().copied()).fit(&load_data("waves.csv")).unwrap()).1
    };
    assert_eq!(df(&scalar), df(&scalar[..1]) + 3);
}
