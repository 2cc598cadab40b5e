//! Exploratory structural equation modelling (ESEM) and confirmatory factor analysis (CFA).
//!
//! A [`Spec`] is a model, an [`Analysis`] adds the choices of how to fit it, and a [`Fit`] is the result.
//!
//! ```
//! use esem::{Analysis, Data, Spec, rotation::Geomin};
//!
//! let data = Data::from_path("tests/data/hs.csv")?;
//! let spec = Spec::efa(3, ["x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9"]);
//! let fit = Analysis::new(spec).rotation(Geomin::default()).fit(&data)?;
//! println!("{fit}");
//! assert!(fit.indices().and_then(|indices| indices.leading().rmsea).is_some_and(|rmsea| rmsea < 0.06));
//! # Ok::<(), esem::Error>(())
//! ```
//!
//! | to | see |
//! | --- | --- |
//! | write a model, read data | [`spec`], [`data`] |
//! | fit, rotate, refit | [`analysis`], [`rotation`] |
//! | judge fit | [`fit_index`], [`fit_tests`], [`Fit::assess`], [`cutoffs`] |
//! | compare models, groups or occasions; bootstrap | [`comparison`] |
//! | count factors; reliability and scores | [`measurement`] |
//! | modify a model | [`Fit::modification_indices`], [`search`] |
//! | simulate | [`simulation`], [`study`] |
//! | write it up | [`Fit::report`], [`Fit::write_up`], [`report`] |
//! | add your own part | the traits [`Model`], [`Estimator`], [`RotationCriterion`] and [`FitIndex`] |
//!
//! An [`Error`] means that no result is possible. Trouble that leaves one is a [`Diagnostic`] on it, and whatever is
//! undefined is `None`. The library prints nothing.
//!
//! The features are `csv` (on by default), `formats` for Excel, SPSS and Stata files, `study` for design files and stored
//! results, `report` for HTML, LaTeX and SVG, `interface` for the requests of front ends, and `cli` for the `esem`
//! command.

#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod analysis;
mod base;
pub mod data;
mod estimation;
pub mod estimator;
pub mod fit_index;
#[cfg(feature = "interface")]
pub mod interface;
#[cfg(all(doctest, feature = "cli"))]
mod manual;
pub mod model;
pub mod moments;
mod numeric;
mod procedures;
pub mod report;
pub mod rotation;
pub mod simulation;

pub use analysis::{Analysis, Fit, Method};
pub use base::diagnostic::{Diagnostic, DropReason};
pub use base::error::{Error, Infeasible, Result};
pub use base::{error, limits};
pub use data::{Data, sample};
pub use estimator::Estimator;
pub use fit_index::FitIndex;
pub use model::spec::Spec;
pub use model::{Model, spec};
pub use moments::statistics::Convention;
pub use nalgebra;
pub use procedures::fit_report::WriteUp;
pub use procedures::{comparison, cutoffs, fit_tests, measurement, search, study};
pub use rotation::RotationCriterion;

/// The default seed and the progress reports of long computations.
///
/// They run in the rayon pool that they are called from, and return identical results for any number of threads.
pub mod run {
    pub use crate::base::parallel::Progress;
    pub use crate::base::rng::DEFAULT_SEED;
}

/// The test statistics and the convergence status of a fitted model.
pub mod solution {
    pub use crate::estimation::convergence::Convergence;
    pub use crate::moments::pooled_test::{PooledTest, PoolingRule};
    pub use crate::moments::statistics::{
        Convention, Corrected, Family, FitStatistics, GroupStatistics, LevelStatistics, LevelTest, Scaling, Test,
    };
}
