//! Score tests at a fit's estimates.

use super::{Fit, Workspace};
use crate::base::error::{Error, Result};
use crate::estimation::inference::{FreedParameter, ScoreTest, ScoreTester};

impl Fit {
    /// Computes a score test of each candidate, which is a set of parameters that are freed together.
    ///
    /// Without the rows that the robust test needs, the normal-theory test is divided by the model's scaling factor.
    pub(crate) fn compute_score_tests(&self, candidates: &[impl AsRef<[FreedParameter]>]) -> Result<Vec<ScoreTest>> {
        if !self.is_converged() {
            return Err(Error::not_converged("the model", "score tests and modification indices"));
        }
        if let Some((bordered, border)) = self.bordered() {
            let shift_entries = |candidate: &[FreedParameter]| -> Vec<FreedParameter> {
                candidate.iter().map(|&(group, entry)| (group, border.shift_entry(entry))).collect()
            };
            let shifted: Vec<_> = candidates.iter().map(|candidate| shift_entries(candidate.as_ref())).collect();
            return bordered.compute_score_tests(&shifted);
        }
        if self.sampling_design().is_some() && self.unrotated().lacks_rows_for_correction() {
            let message =
                "score tests of a complex sample need its rows, which a saved fit does not keep; fit the model again";
            return Err(Error::argument("fit", message));
        }
        let Workspace { prepared, mut fitter, mut discrepancy, .. } = self.workspace_at_estimates()?;
        let correction = prepared.analysis.select_correction(prepared.samples());
        let mut tests = ScoreTester::new(&mut fitter, &mut discrepancy, prepared.samples(), correction)?
            .test_candidates(candidates)?;
        if let Some(factor) = self.get_rowless_scaling_factor() {
            for test in &mut tests {
                test.statistic /= factor;
                test.precision /= factor;
                test.uncorrected_mean *= factor;
            }
        }
        Ok(tests)
    }

    /// Returns the scaling factor of a loaded fit whose robust score tests would require the rows.
    pub(crate) fn get_rowless_scaling_factor(&self) -> Option<f64> {
        let unrotated = self.bordered().map_or(self, |(bordered, _)| bordered).unrotated();
        if unrotated.lacks_rows_for_correction() { Some(self.statistics()?.test.scaling?.factor) } else { None }
    }
}
