//! Cutoffs for published models, which are specified by their standardised estimates.

use approx::assert_abs_diff_eq;
use esem::Fit;
use esem::cutoffs::{CutoffMethod, CutoffSimulation};
use esem::spec::Op;

use super::{HS_PUBLISHED, fit_hs_efa, parse_published};
use crate::support::{HS_CFA, assert_error_contains, check_cases, fit_hs};

/// Returns model syntax with the standardised estimates of `fit`, except the variances.
fn format_standardised_estimates(fit: &Fit) -> String {
    let rows =
        fit.groups()[0].parameters().iter().filter(|row| row.term.op != Op::Covariance || row.term.lhs != row.term.rhs);
    let format_row = |row: &esem::analysis::ParameterEstimate| {
        format!("{} {} {:.8}*{}\n", row.term.lhs, row.term.op.symbol(), row.standardised.unwrap().value, row.term.rhs)
    };
    rows.map(format_row).collect()
}

#[test]
fn published_estimates_reproduce_populations_of_original_fit() {
    let models = [
        format!("{HS_CFA}\nx7 ~~ x8; x3 ~~ x5; visual =~ x5"),
        format!("{HS_CFA}\ng =~ visual + textual + speed"),
        format!("{HS_CFA}\ntextual + speed ~ visual; textual ~~ speed; x2 ~~ x7"),
    ];
    check_cases(models.iter().map(|model| fit_hs(model)).chain([fit_hs_efa()]), |fit| {
        let actual = parse_published(&format_standardised_estimates(&fit), 301)
            .unwrap()
            .simulation()
            .replications(20)
            .run()
            .unwrap();
        let expected = CutoffSimulation::new(&fit).replications(20).run().unwrap();
        assert_eq!(
            (actual.df, actual.method, actual.levels.len()),
            (expected.df, expected.method, expected.levels.len())
        );
        assert!(actual.indices.iter().all(|index| index.value.is_none()));
        check_cases(actual.levels.iter().zip(&expected.levels), |(actual, expected)| {
            assert_abs_diff_eq!(
                actual.misfit.unwrap().discrepancy,
                expected.misfit.unwrap().discrepancy,
                epsilon = 1e-5
            );
        });
    });
}

#[test]
fn listed_zero_is_fixed_and_efa_modifier_defines_block() {
    let items = ["0.7*a + 0.6*b + 0.7*c", "0.7*d + 0.6*e + 0.5*h"];
    let df = |correlation: &str| {
        parse_published(&format!("f =~ {}; g =~ {}; f ~~ {correlation}*g", items[0], items[1]), 200).unwrap().df()
    };
    assert_eq!((df("0.3"), df("0")), (8, 9));
    let block = format!("efa(\"e\")*f =~ {}; efa(\"e\")*g =~ {}; f ~~ 0.3*g", items[0], items[1]);
    let block = parse_published(&block, 200).unwrap();
    assert_eq!(
        (block.df(), block.simulation().replications(20).run().unwrap().method),
        (4, CutoffMethod::OmittedFactor)
    );
}

#[test]
fn reported_indices_are_used_as_observed_values() {
    let hs = || parse_published(HS_PUBLISHED, 301).unwrap();
    let reported =
        hs().index("chisq", 85.306).unwrap().index("baseline_chisq", 918.852).unwrap().index("srmr", 0.065).unwrap();
    let cutoffs = reported.simulation().replications(20).run().unwrap();
    check_cases([("chisq", 85.306), ("rmsea", 0.0921), ("cfi", 0.9306), ("srmr", 0.065)], |(index, expected)| {
        assert_abs_diff_eq!(cutoffs.index(index).unwrap().value.unwrap(), expected, epsilon = 1e-4);
    });
    let chi_square_only = hs().index("chisq", 85.306).unwrap().simulation().replications(20).run().unwrap();
    assert_eq!(
        (chi_square_only.index("cfi").unwrap().value, chi_square_only.index("srmr").unwrap().value),
        (None, None)
    );
    assert_error_contains(hs().simulation().assess(), "specify a reported");
    assert_error_contains(hs().index("cfi", 93.1), "not a percentage");
}

#[test]
fn incomplete_or_impossible_estimates_are_rejected() {
    let three = "f =~ .7*a + .7*b; g =~ .7*c + .7*d; h =~ .7*e + .7*i";
    check_cases(
        [
            (HS_CFA, "visual =~ x1: without data"),
            (&format!("{three}; f ~~ .3*g + .3*h"), "g ~~ h: this correlation is not listed"),
            (&format!("{three}; f ~~ .9*g + .9*h; g ~~ -.9*h"), "not positive definite"),
            ("f =~ 1.02*a + .7*b + .7*c + .7*d", "`a` would have the negative"),
            ("f =~ 1*a + .7*b + .7*c + .7*d", "`a` would have the negative"),
            ("f =~ .9*a + .7*b + .7*c + .7*d; f ~~ 0.4*f", "standardised"),
            ("f =~ c(.9, .8)*a + .7*b + .7*c + .7*d", "of one group"),
        ],
        |(syntax, phrase)| {
            assert_error_contains(parse_published(syntax, 300), phrase);
        },
    );
    assert_error_contains(parse_published(HS_PUBLISHED, usize::MAX).unwrap().simulation().run(), "too many cases");
    assert_error_contains(parse_published(HS_PUBLISHED, 0), "number of cases");
    assert_error_contains(parse_published(HS_PUBLISHED, 5).and_then(|published| published.simulation().run()), "rows");
}
