//! The assessment of one fit: the test of exact fit, the size of the misfit, and its source.

mod design;
mod dynamic_level;
mod fixed_rules;
mod levels;
mod location;
mod report;
mod size;
mod summary;

pub use dynamic_level::DynamicLevel;
pub use levels::{LevelAssessment, LevelCutoff, TwoLevelAssessment};
pub use location::{MisfitLocation, MisfitSource, ResidualCorrelation};
pub use size::MisfitSize;

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::misfit_scale::FIT_CATEGORY_THRESHOLDS;
use super::run::{SimulationOutput, SimulationPurpose};
use super::{CutoffSimulation, Cutoffs};
use crate::analysis::Fit;
use crate::base::error::{Error, Result};
use crate::base::parallel::Progress;
use crate::procedures::cutoffs::{Appraisal, ExactFit, ExactFitMethod, ReportedFit};

/// The conclusion on a model's fit, from the test of exact fit and the [size of the misfit](MisfitSize).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Exact fit is not rejected, and the confidence interval of the size excludes poor fit.
    Consistent,
    /// The data cannot decide: exact fit is not rejected but poor fit is not excluded, or a few outlying rows could have
    /// caused the rejection.
    Inconclusive,
    /// Exact fit is rejected, and the size is at most .10.
    Approximate {
        /// 1 for close fit, a size of at most .05; 2 for adequate fit.
        level: usize,
    },
    /// Exact fit is rejected, and the size is over .10.
    Poor,
    /// Exact fit is rejected, and the size cannot be estimated, as in a model without factors.
    Inexact,
}

/// The verdict on a fit with its evidence, and cutoffs simulated for its model and sample. It prints as a report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assessment {
    /// The verdict on fit. It does not imply that the estimates are admissible: see `is_admissible`.
    pub verdict: Verdict,
    /// Whether the solution is admissible.
    pub is_admissible: bool,
    /// The verdict and its evidence, in a few sentences.
    pub summary: String,
    /// The test of exact fit.
    pub exact_fit: ExactFit,
    /// The size of the misfit, if it can be estimated.
    pub misfit: Option<MisfitSize>,
    /// The source of the misfit, if exact fit is rejected and the residuals are known.
    pub location: Option<MisfitLocation>,
    /// Every residual correlation with its z-test, largest first.
    pub residuals: Vec<ResidualCorrelation>,
    /// The level of the Dynamic Fit Index, if the cutoffs are from that method.
    pub dynamic_level: Option<DynamicLevel>,
    /// A description of the conventional fixed cutoffs' error rates for this model and sample size.
    pub fixed_rules: String,
    /// The simulation. For a complex sample, imputed tables or auxiliary variables it has no levels, and a warning gives
    /// the reason.
    pub cutoffs: Cutoffs,
    /// The tests that need no simulation, if the chi-square is known.
    pub appraisal: Option<Appraisal>,
}

impl Fit {
    /// Assesses this fit, and simulates cutoffs for its model and sample. [`CutoffSimulation`] has the options.
    ///
    /// ```
    /// use esem::cutoffs::{MisfitSource, Verdict};
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let spec = Spec::parse("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9")?;
    /// let assessment = Analysis::new(spec).fit(&Data::from_path("tests/data/hs.csv")?)?.assess()?;
    /// assert_eq!(assessment.verdict, Verdict::Poor);
    /// assert_eq!(assessment.location.unwrap().source, MisfitSource::CrossLoadings);
    /// println!("{assessment}");
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the fit did not converge or has no degrees of freedom, or if most simulated samples cannot be fitted.
    pub fn assess(&self) -> Result<Assessment> {
        CutoffSimulation::new(self).assess()
    }
}

impl CutoffSimulation<'_> {
    /// Assesses the observed fit, and simulates the cutoffs.
    ///
    /// Unless they are set, there are at most three misspecified levels, and fewer replications where each is slow.
    ///
    /// # Errors
    /// As for [`run`](Self::run), and if a published model has no reported value to assess.
    pub fn assess(&self) -> Result<Assessment> {
        self.assess_with(|_| ControlFlow::Continue(()))
    }

    /// Like [`assess`](Self::assess), but calls `progress` after each sample. `Break` uses the samples so far.
    ///
    /// # Errors
    /// As [`assess`](Self::assess).
    pub fn assess_with(&self, mut progress: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Assessment> {
        let fit = self.fit;
        if design::find_no_simulation_reason(fit).is_some() {
            return self.assess_without_simulation();
        }
        let has_no_value = |published: &super::Published| {
            self.indices.iter().all(|index| published.get_index_value(index.name()).is_none())
        };
        if self.published.is_some_and(has_no_value) {
            return Err(create_no_value_error());
        }
        let fitted_test = if self.published.is_none() { fit.exact_fit() } else { None };
        let locates_misfit = fitted_test.is_some_and(|test| test.pvalue <= self.alpha);
        let SimulationOutput { cutoffs, null_squares, probe, factor_statistics: probed } =
            self.simulate(SimulationPurpose::Assessment { locates_misfit }, &mut progress)?;
        if cutoffs.is_partial && cutoffs.indices.iter().all(|index| cutoffs.cutoff(0, &index.name).is_none()) {
            return Err(Error::argument("progress", "the simulation was stopped before it had any cutoff"));
        }
        let exact_fit = fitted_test.or_else(|| test_reported_index(&cutoffs)).ok_or_else(create_no_value_error)?;

        let reported = match self.published {
            Some(published) => published.to_reported_fit(),
            None => fit.statistics().map(ReportedFit::from),
        };
        let factor_count = fit.spec().map(|spec| spec.factors().len());
        let appraisal = reported.and_then(|reported| ReportedFit { factors: factor_count, ..reported }.appraise().ok());
        let (misfit, residuals) = match self.published {
            Some(published) => {
                let indices = appraisal.as_ref().map(|appraisal| &appraisal.indices);
                let srmr = published.get_index_value("srmr");
                (size::estimate_published_size(fit, srmr, &null_squares, &cutoffs, indices), Vec::new())
            }
            None => (size::estimate_fitted_size(fit, &null_squares), location::list_residual_correlations(fit)),
        };
        let mut location = None;
        if locates_misfit {
            location = location::locate_misfit(fit, misfit.as_ref(), &residuals, probe.as_ref(), &probed);
        }
        let mut assessment = Assessment {
            verdict: decide_verdict(&exact_fit, misfit.as_ref(), self.alpha),
            is_admissible: fit.is_admissible(),
            summary: String::new(),
            exact_fit,
            misfit,
            location,
            residuals,
            dynamic_level: cutoffs.find_dynamic_level(),
            fixed_rules: cutoffs.describe_fixed_rules(),
            appraisal,
            cutoffs,
        };
        assessment.summary = summary::format_summary(&assessment);
        Ok(assessment)
    }
}

fn create_no_value_error() -> Error {
    Error::argument("indices", "none has both a value and a cutoff; specify a reported chi-square or index")
}

/// Computes the Monte Carlo test of a reported index. Chi-square and RMSEA, least dependent on estimates, come first.
fn test_reported_index(cutoffs: &Cutoffs) -> Option<ExactFit> {
    let preferred = ["chisq", "rmsea"].into_iter().filter_map(|name| cutoffs.index(name));
    let index = preferred.chain(&cutoffs.indices).find(|index| index.pvalue.is_some())?;
    let replications = cutoffs.levels.first()?.index(&index.name)?.simulated.len();
    Some(ExactFit {
        method: if index.name == "chisq" { ExactFitMethod::ChiSquare } else { ExactFitMethod::ReportedIndex },
        pvalue: (index.pvalue? * replications as f64 + 1.0) / (replications as f64 + 1.0),
        replications,
        is_outlier_sensitive: false,
    })
}

fn decide_verdict(exact_fit: &ExactFit, misfit: Option<&MisfitSize>, alpha: f64) -> Verdict {
    let [.., (adequate_bound, _)] = FIT_CATEGORY_THRESHOLDS;
    if exact_fit.pvalue > alpha {
        let excludes_poor_fit = misfit.is_some_and(|misfit| misfit.ci_upper <= adequate_bound);
        return if excludes_poor_fit { Verdict::Consistent } else { Verdict::Inconclusive };
    }
    if exact_fit.is_outlier_sensitive {
        return Verdict::Inconclusive;
    }
    match misfit.map(MisfitSize::find_level) {
        Some(Some(level)) => Verdict::Approximate { level },
        Some(None) => Verdict::Poor,
        None => Verdict::Inexact,
    }
}
