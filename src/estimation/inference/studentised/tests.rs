//! The expected sums are those of ZUZᵀ, formed explicitly in R from lavaan's Jacobian and weight matrix.

use approx::assert_relative_eq;

use super::*;
use crate::analysis::{Analysis, Workspace};
use crate::data::Data;
use crate::model::Equal;
use crate::model::spec::Spec;

const CFA: &str = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9";
const ITEMS: [&str; 9] = ["x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9"];

fn read_rows(rows: impl Iterator<Item = usize>) -> Data {
    Data::from_path("tests/data/hs.csv").unwrap().select_rows(&rows.collect::<Vec<_>>()).unwrap()
}

fn analyse(syntax: &str) -> Analysis {
    Analysis::new(Spec::parse(syntax).unwrap())
}

fn compute_sums(analysis: Analysis, data: &Data, sum: fn(&mut Fitter, &[Sample]) -> Option<KernelTotals>) -> [f64; 3] {
    let Workspace { prepared, mut fitter, .. } = analysis.fit(data).unwrap().workspace_at_estimates().unwrap();
    let totals = sum(&mut fitter, prepared.samples()).unwrap();
    [totals.total, totals.trace, totals.squared_trace]
}

#[track_caller]
fn assert_sums(actual: [f64; 3], expected: [f64; 3]) {
    assert_relative_eq!(actual.as_slice(), expected.as_slice(), max_relative = 2e-5);
}

#[test]
fn sums_match_the_explicit_matrix() {
    let odd_rows = read_rows((0..301).step_by(2));
    let expected = [65.612_674_63, 25.672_147_1, 27.327_798_85];
    assert_sums(compute_sums(analyse(CFA), &odd_rows, sum_groups), expected);
    assert_sums(compute_sums(analyse(CFA).means(), &odd_rows, sum_groups), expected);
}

#[test]
fn covariate_moments_are_not_tested() {
    let analysis = analyse("f =~ x1 + x2 + x3; g =~ x4 + x5 + x6; f + g ~ ageyr + sex");
    let actual = compute_sums(analysis, &read_rows((0..301).step_by(2)), sum_groups);
    assert_sums(actual, [32.556_475_81, 17.318_145_16, 18.314_716_97]);
}

#[test]
fn equalities_add_pairs_across_groups() {
    let analysis = analyse(CFA).group("school").equal([Equal::Loadings, Equal::Intercepts]);
    assert_sums(compute_sums(analysis, &read_rows(0..301), sum_groups), [154.786_307_2, 63.009_987_93, 67.842_255_68]);
}

#[test]
fn unrestricted_shortcut_matches_the_general_form() {
    let odd_rows = read_rows((0..301).step_by(2));
    for sum in [sum_groups, sum_unrestricted_groups] {
        let actual = compute_sums(Analysis::new(Spec::efa(3, ITEMS)), &odd_rows, sum);
        assert_sums(actual, [21.876_535_49, 12.825_853_08, 13.186_658_47]);
    }
}

#[test]
fn blocks_approximate_all_pairs_in_any_row_order() {
    let forward = compute_sums(analyse(CFA), &read_rows(0..301), sum_groups);
    assert_relative_eq!(forward[..2], [81.367_680_3, 25.586_107_53][..], max_relative = 2e-5);
    assert_relative_eq!(forward[2], 27.457_808_58, max_relative = 0.04);
    assert_sums(compute_sums(analyse(CFA), &read_rows((0..301).rev()), sum_groups), forward);
}

/// The two scorers share no code for the saturated scores, and differ only in J.
#[test]
fn completions_give_the_scores_of_incomplete_rows() {
    let fit = analyse(CFA).fit(&Data::from_path("tests/data/hs_missing.csv").unwrap()).unwrap();
    let Workspace { prepared, mut fitter, .. } = fit.workspace_at_estimates().unwrap();
    let sample = &prepared.samples()[0];
    let rows = sample.rows().unwrap();
    let jacobian = crate::estimation::inference::compute_jacobian(&mut fitter, 0).unwrap();
    let derivatives = fitter.model.derivatives(&fitter.theta, 0).unwrap();
    let [row_space, moment_space] = [
        RowSpaceScorer::from_derivatives(sample, &fitter.implied[0], derivatives, jacobian.ncols()),
        MomentSpaceScorer::from_jacobian(sample, &fitter.implied[0], &jacobian),
    ]
    .map(|group_scorer| {
        let mut scorer = group_scorer.unwrap().scorer;
        let mut kernel = DMatrix::zeros(rows.nrows(), rows.nrows());
        scorer.score_block(rows, &mut kernel, &mut DMatrix::zeros(rows.nrows(), jacobian.ncols())).unwrap();
        assert_relative_eq!(scorer.sum_kernel(rows.nrows()), kernel.sum(), max_relative = 1e-9);
        kernel
    });
    assert_relative_eq!(row_space.as_slice(), moment_space.as_slice(), epsilon = 1e-9);
}

/// One missing value in 151 rows changes the sums little, although they take another code path.
#[test]
fn sums_are_continuous_in_the_missing_values() {
    let odd_rows = read_rows((0..301).step_by(2));
    let columns = ITEMS.map(|item| {
        let mut values = odd_rows.numeric(item).unwrap().to_vec();
        if item == "x5" {
            values[3] = f64::NAN;
        }
        (item, values)
    });
    let actual = compute_sums(analyse(CFA), &Data::from_columns(columns).unwrap(), sum_groups);
    assert_relative_eq!(actual[..], [65.612_674_63, 25.672_147_1, 27.327_798_85][..], max_relative = 0.03);
}

/// With at most one block of rows in each group, the estimate is the scaling that Γ gives.
#[test]
fn row_traces_give_the_wlsmv_scaling() {
    let data = Data::from_path("tests/data/sites_ordinal.csv").unwrap();
    let data = data.select_rows(&(0..data.rows().unwrap()).step_by(3).collect::<Vec<_>>()).unwrap();
    let analysis = analyse("f =~ y1 + y2 + y3 + y4; g =~ y5 + y6 + y7 + y8").all_ordered().group("site");
    let fit = analysis.equal([Equal::Thresholds, Equal::Loadings]).fit(&data).unwrap();
    let test = fit.statistics().unwrap().test;
    let Workspace { prepared, mut fitter, mut discrepancy, .. } = fit.workspace_at_estimates().unwrap();
    let actual = estimate_scaling_from_rows(&mut fitter, &mut discrepancy, prepared.samples(), test.df).unwrap();
    let expected = test.scaling.unwrap();
    assert_relative_eq!(actual.factor, expected.factor, max_relative = 1e-3);
    assert_relative_eq!(actual.shift.unwrap(), expected.shift.unwrap(), max_relative = 1e-2);
}
