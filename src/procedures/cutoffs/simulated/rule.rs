//! The rules that derive a cutoff from an index's distributions under the true and a misspecified model.
//!
//! All values in this file are signed so that larger means worse fit. `null` is the distribution under the true model.

use super::CutoffRule;
use crate::base::rng::ReplicationRng;
use crate::numeric::empirical::EmpiricalDistribution;

/// With fewer simulated values, a 5% tail contains none of them.
pub(super) const MIN_VALUE_COUNT: usize = 20;
/// The minimum area under the ROC curve at which an index separates two models.
const MIN_AUC: f64 = 0.8;
const ROC_RESAMPLE_COUNT: usize = 100;

/// A cutoff with its Monte Carlo error.
#[derive(Clone, Copy)]
pub(super) struct CutoffEstimate {
    pub value: f64,
    pub standard_error: f64,
    /// The proportion of misspecified samples that the cutoff rejects.
    pub sensitivity: Option<f64>,
}

/// Returns the cutoff that rejects the proportion `alpha` of the true model's samples.
pub(super) fn compute_null_cutoff(null: &EmpiricalDistribution, alpha: f64) -> CutoffEstimate {
    CutoffEstimate {
        value: null.compute_quantile(1.0 - alpha),
        standard_error: null.compute_quantile_error(1.0 - alpha),
        sensitivity: None,
    }
}

/// Returns the lower quantile of `misspecified` that separates it from `null`, if `rule` finds one.
pub(super) fn find_quantile_cutoff(
    null: &EmpiricalDistribution,
    misspecified: &EmpiricalDistribution,
    rule: CutoffRule,
    alpha: f64,
) -> Option<CutoffEstimate> {
    let (false_negative_rate, standard_error) = match rule {
        CutoffRule::Original => {
            let separates = |&(false_negative_rate, false_positive_rate): &(f64, f64)| {
                misspecified.compute_quantile(false_negative_rate) > null.compute_quantile(1.0 - false_positive_rate)
            };
            let (false_negative_rate, _) = [(0.05, alpha), (0.10, 2.0 * alpha)].into_iter().find(separates)?;
            (false_negative_rate, misspecified.compute_quantile_error(false_negative_rate))
        }
        CutoffRule::Revised => {
            let null_cutoff = compute_null_cutoff(null, alpha);
            let percent = (5..=50)
                .find(|&percent| misspecified.compute_quantile(f64::from(percent) / 100.0) >= null_cutoff.value)?;
            // Where the two distributions overlap, the true model's quantile determines the cutoff.
            let standard_error =
                if percent == 5 { misspecified.compute_quantile_error(0.05) } else { null_cutoff.standard_error };
            (f64::from(percent) / 100.0, standard_error)
        }
    };
    let value = misspecified.compute_quantile(false_negative_rate);
    // An index with many tied values can satisfy a rule's quantile condition and still reject nothing.
    let has_stated_sensitivity =
        misspecified.count_above(value) as f64 + 1.0 >= (0.99 - false_negative_rate) * misspecified.len() as f64;
    let sensitivity = Some((100.0 - 100.0 * false_negative_rate).round() / 100.0);
    has_stated_sensitivity.then_some(CutoffEstimate { value, standard_error, sensitivity })
}

/// Returns the area under the ROC curve: the proportion of pairs in which the misspecified value is the larger, with
/// ties counting half.
pub(super) fn compute_auc(null: &EmpiricalDistribution, misspecified: &EmpiricalDistribution) -> f64 {
    // Twice the Mann-Whitney U statistic, which is an integer even with ties.
    let compute_doubled_u = |&value: &f64| null.count_below(value) + null.len() - null.count_above(value);
    let doubled_u: usize = misspecified.values().iter().map(compute_doubled_u).sum();
    0.5 * doubled_u as f64 / (misspecified.len() as f64 * null.len() as f64)
}

/// Returns the cutoff with the greatest sum of sensitivity and specificity (Youden, 1950), or `None` if the AUC is
/// below `MIN_AUC`.
pub(super) fn find_roc_cutoff(
    null: &EmpiricalDistribution,
    misspecified: &EmpiricalDistribution,
    rng: &mut ReplicationRng,
) -> Option<CutoffEstimate> {
    if compute_auc(null, misspecified) < MIN_AUC {
        return None;
    }
    let value = maximise_youden_index(null, misspecified);
    // This cutoff is not a quantile, so its error is estimated by resampling the simulated values.
    let mut sum_of_squares = 0.0;
    for _ in 0..ROC_RESAMPLE_COUNT {
        let resampled_misspecified = misspecified.resample(rng);
        let resampled_null = null.resample(rng);
        sum_of_squares += (maximise_youden_index(&resampled_null, &resampled_misspecified) - value).powi(2);
    }
    Some(CutoffEstimate {
        value,
        standard_error: (sum_of_squares / ROC_RESAMPLE_COUNT as f64).sqrt(),
        sensitivity: Some(misspecified.compute_rejection_rate(value)),
    })
}

/// Returns the midpoint of the cutoffs that maximise Youden's index.
fn maximise_youden_index(null: &EmpiricalDistribution, misspecified: &EmpiricalDistribution) -> f64 {
    // Youden's index times both sample counts, which makes it an exact integer.
    let compute_score = |&cutoff: &f64| {
        misspecified.count_above(cutoff) as f64 * null.len() as f64
            - null.count_above(cutoff) as f64 * misspecified.len() as f64
    };
    // The index increases only at a value of `null`, and is then constant up to the next value of `misspecified`.
    let scores: Vec<f64> = null.values().iter().map(compute_score).collect();
    let max_score = scores.iter().copied().fold(f64::MIN, f64::max);
    let mut maximisers =
        null.values().iter().zip(scores).filter(|&(_, score)| score == max_score).map(|(&value, _)| value);
    let first = maximisers.next().expect("an empirical distribution is not empty");
    let last = maximisers.next_back().unwrap_or(first);
    let next_misspecified = misspecified.values().get(misspecified.len() - misspecified.count_above(last));
    first.midpoint(next_misspecified.copied().unwrap_or(last))
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::base::rng::create_rng;

    /// Returns 101 evenly spaced values, whose quantile at u is `start` + 100u.
    fn create_uniform(start: f64) -> EmpiricalDistribution {
        EmpiricalDistribution::new((0..=100).map(|step| start + f64::from(step)).collect()).unwrap()
    }

    #[test]
    fn rules_select_the_documented_quantiles() {
        let null = create_uniform(0.0);
        let find_cutoff = |shift: f64, rule| {
            let cutoff = find_quantile_cutoff(&null, &create_uniform(shift), rule, 0.05)?;
            Some(((10.0 * cutoff.value).round() / 10.0, cutoff.sensitivity?))
        };
        assert_abs_diff_eq!(compute_null_cutoff(&null, 0.05).value, 95.0, epsilon = 1e-9);
        assert_eq!(find_cutoff(100.0, CutoffRule::Original), Some((105.0, 0.95)));
        assert_eq!(find_cutoff(85.5, CutoffRule::Original), Some((95.5, 0.90)));
        assert_eq!(find_cutoff(70.5, CutoffRule::Original), None);
        assert_eq!(find_cutoff(100.0, CutoffRule::Revised), Some((105.0, 0.95)));
        assert_eq!(find_cutoff(70.5, CutoffRule::Revised), Some((95.5, 0.75)));
        assert_eq!(find_cutoff(44.5, CutoffRule::Revised), None);
    }

    #[test]
    fn constant_index_has_no_cutoff() {
        let constant = EmpiricalDistribution::new(vec![1.0; 50]).unwrap();
        assert!(find_quantile_cutoff(&constant, &constant, CutoffRule::Revised, 0.05).is_none());
        assert_eq!(compute_auc(&constant, &constant), 0.5);
    }

    #[test]
    fn roc_cutoff_is_the_midpoint_of_a_flat_maximum() {
        let null = create_uniform(0.0);
        let mut rng = create_rng(1, b"roc test", 0, 0);
        let separated = find_roc_cutoff(&null, &create_uniform(200.0), &mut rng).unwrap();
        assert_eq!((separated.value, separated.sensitivity), (150.0, Some(1.0)));
        assert_eq!(find_roc_cutoff(&null, &create_uniform(60.5), &mut rng).unwrap().value, 80.25);
        assert!(find_roc_cutoff(&null, &create_uniform(20.0), &mut rng).is_none());
    }
}
