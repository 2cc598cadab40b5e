//! Evaluation of model fit: tests of exact and approximate fit, and fixed and simulated cutoffs for fit indices.
//!
//! [`Fit::exact_fit`](crate::Fit::exact_fit) tests exact fit. [`Fit::assess`](crate::Fit::assess) adds how large the
//! misfit is and where it lies, with cutoffs that are simulated for the model and sample at hand.
//! [`CutoffSimulation`] has the options, [`Published`] does the same for a model known from a publication, and
//! [`Tailored`] is the rule for studies.
//!
//! A [`ReportedFit`], created from a fit or from a publication, can be evaluated without simulation: by the
//! [`FixedRule`]s, by tests of close fit and equivalence, and after a small-sample [`Correction`].
//! [`Power`] computes the power and the required sample size of RMSEA tests.

mod appraisal;
mod balanced;
mod batch;
mod close_fit;
mod equivalence;
mod exact_fit;
mod fixed;
mod power;
mod reported;
mod simulated;
mod small_sample;
#[cfg(test)]
mod tests;

pub use crate::moments::exact_fit::{ExactFit, ExactFitMethod};
pub use appraisal::Appraisal;
pub use balanced::{BalancedTest, Effect};
pub use batch::{Appraisals, AppraisedRow};
pub use close_fit::CloseFit;
pub use equivalence::{Equivalence, TSize};
pub use fixed::{FixedRule, FixedVerdict, Grade};
pub use power::{Power, PowerAnalysis};
pub use reported::ReportedFit;
pub use simulated::{
    Assessment, Cutoff, CutoffMethod, CutoffRule, CutoffSimulation, Cutoffs, DynamicLevel, LevelAssessment,
    LevelCutoff, MisfitLevel, MisfitLocation, MisfitSize, MisfitSource, ObservedIndex, OmittedParameter,
    PopulationMisfit, Published, ResidualCorrelation, Tailored, TwoLevelAssessment, Verdict,
};
pub use small_sample::{CorrectedFit, Correction};
