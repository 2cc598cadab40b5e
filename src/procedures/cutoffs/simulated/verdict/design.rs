//! The assessment of data that cannot be simulated, which has the test of exact fit and the size of the misfit but no
//! cutoffs.

use super::{Assessment, CutoffSimulation, Cutoffs, decide_verdict, location, size, summary};
use crate::analysis::Fit;
use crate::base::error::{Error, Result};
use crate::procedures::cutoffs::CutoffMethod;
use crate::procedures::cutoffs::simulated::run::require_testable_statistics;
use crate::procedures::cutoffs::simulated::validate_alpha;
use crate::simulation::NO_DESIGN_SIMULATION;

/// Returns the reason why samples like that of `fit` cannot be simulated, if there is one.
pub(super) fn find_no_simulation_reason(fit: &Fit) -> Option<&'static str> {
    if fit.settings().imputation.is_some() {
        Some("a simulated table would ignore the variance between the imputations, whose model is unknown")
    } else if !fit.auxiliary_variables().is_empty() {
        Some("simulated samples of the model's variables would ignore the auxiliary variables")
    } else {
        fit.sampling_design().map(|_| NO_DESIGN_SIMULATION)
    }
}

impl CutoffSimulation<'_> {
    pub(super) fn assess_without_simulation(&self) -> Result<Assessment> {
        let reason = find_no_simulation_reason(self.fit).unwrap_or_default();
        let fit = self.fit;
        let statistics = require_testable_statistics(fit)?;
        if self.rival.is_some() {
            return Err(Error::argument("rival", reason));
        }
        validate_alpha(self.alpha)?;
        let no_test_error = || Error::argument("cluster", "there are too few clusters for the test of exact fit");
        let exact_fit = fit.exact_fit().ok_or_else(no_test_error)?;
        let misfit = size::estimate_design_size(fit);
        let residuals = location::list_residual_correlations(fit);
        let mut location = None;
        if exact_fit.pvalue <= self.alpha {
            // Without simulated samples, a missing factor or cross-loading cannot be told from diffuse misfit.
            location = location::locate_misfit(fit, misfit.as_ref(), &residuals, None, &[])
                .filter(|location| location.source != location::MisfitSource::Diffuse);
        }
        let cutoffs = Cutoffs {
            warnings: vec![format!("There are no tailored cutoffs: {reason}.")],
            ..self.create_empty_cutoffs(self.method.unwrap_or(CutoffMethod::Null), statistics)
        };
        let mut assessment = Assessment {
            verdict: decide_verdict(&exact_fit, misfit.as_ref(), self.alpha),
            is_admissible: fit.is_admissible(),
            summary: String::new(),
            exact_fit,
            misfit,
            location,
            residuals,
            dynamic_level: None,
            fixed_rules: String::new(),
            cutoffs,
            appraisal: None,
        };
        assessment.summary = summary::format_summary(&assessment);
        Ok(assessment)
    }
}
