//! Pairs whose joint rows have no information on their covariance.

use approx::assert_abs_diff_eq;
use nalgebra::DMatrix;

use crate::analysis::{Analysis, Fit, Method};
use crate::base::diagnostic::Diagnostic;
use crate::data::sample::Missing;
use crate::data::sample::testing::{create_table, draw_one_factor_rows, split_names};
use crate::model::spec::Spec;

/// One factor with loadings of 0.7. y1 is binary, and y2 is observed only where y1 is 1.
fn create_follow_up_rows(binary_count: usize) -> DMatrix<f64> {
    let latent = draw_one_factor_rows(1500, 6, 0.0, 8);
    latent.map_with_location(|row, j, value| match j {
        1 if latent[(row, 0)] <= 0.0 => f64::NAN,
        _ if j < binary_count => f64::from(value > 0.0),
        _ => value,
    })
}

fn create_analysis() -> Analysis {
    Analysis::new(Spec::parse("f =~ y3 + y1 + y2 + y4 + y5 + y6").unwrap())
}

fn assert_follow_up_pair_is_excluded(fit: &Fit) {
    let expected =
        Diagnostic::ConstantInJointRows { items: ["y1".into(), "y2".into()], constant_item: "y1".into(), group: None };
    assert!(fit.diagnostics().contains(&expected), "{:?}", fit.diagnostics());
    assert_eq!(fit.statistics().unwrap().test.df, 8);
}

#[test]
fn follow_up_pair_has_no_weight_with_binary_or_continuous_follow_up() {
    for (binary_count, ordered) in [(6, "y1 y2 y3 y4 y5 y6"), (1, "y1")] {
        for missing in [Missing::Pairwise, Missing::Impute] {
            let analysis = create_analysis().ordered(split_names(ordered)).missing(missing);
            let fit = analysis.fit(&create_table(&create_follow_up_rows(binary_count))).unwrap();
            assert_follow_up_pair_is_excluded(&fit);
            // The population's correlations are all 0.49. Pairwise deletion attenuates those of y2.
            let moments = &fit.statistics().unwrap().groups[0];
            let tolerance = if missing == Missing::Impute { 0.12 } else { 0.2 };
            for covariance in [&moments.sample.covariance, &moments.implied.covariance] {
                assert_abs_diff_eq!(
                    crate::data::sample::to_correlations(covariance)[(2, 1)],
                    0.49,
                    epsilon = tolerance
                );
            }
        }
    }
}

#[test]
fn follow_up_pair_costs_a_degree_of_freedom_under_fiml() {
    let fit = create_analysis().method(Method::Mlr).fit(&create_table(&create_follow_up_rows(1))).unwrap();
    assert_follow_up_pair_is_excluded(&fit);
    let test = fit.statistics().unwrap().test;
    // The 0.1% and 99.9% quantiles of chi-square on 8 df.
    assert!((0.86..26.1).contains(&test.scaled().unwrap()), "{test:?}");
}

#[test]
fn pair_with_few_joint_rows_is_excluded() {
    for (joint_count, df) in [(9, 8), (30, 9)] {
        let rows = draw_one_factor_rows(400, 6, 0.0, 9).map_with_location(|row, j, value| {
            let is_missing = (j == 0 && row >= 200 + joint_count) || (j == 1 && row < 200);
            if is_missing { f64::NAN } else { f64::from(value > 0.0) }
        });
        let fit = create_analysis().all_ordered().missing(Missing::Pairwise).fit(&create_table(&rows)).unwrap();
        assert_eq!(fit.statistics().unwrap().test.df, df);
        let diagnostic = Diagnostic::FewJointRows { items: ["y1".into(), "y2".into()], count: 9, group: None };
        assert_eq!(fit.diagnostics().contains(&diagnostic), df == 8);
    }
}
