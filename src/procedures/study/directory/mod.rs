//! Study directories: results on disk, resumable runs, shards and their merging.

mod error;
mod journal;
mod manifest;
mod merge;
mod rows;
mod schema;
mod shard;

pub use merge::merge;
pub use shard::Shard;

use std::ops::ControlFlow;
use std::path::Path;

use super::plan::StudyPlan;
use super::scheduler::{StudyEvent, run_conditions};
use super::{Design, Results};
use crate::base::error::Result;
use crate::base::parallel::Progress;
use journal::Journal;
use manifest::{FORMAT, Manifest, read_directory};

impl Design {
    /// Runs the study, or one shard of it, into `directory`, and writes its tables and plots there at the end.
    ///
    /// Each condition is saved when it is finished. If the directory has some of this design's conditions, the run
    /// resumes after them.
    ///
    /// ```
    /// use esem::study::{Design, Results, Shard};
    ///
    /// # let scratch = tempfile::tempdir()?;
    /// # let directory = scratch.path();
    /// let design = Design::from_path("examples/designs/first.toml")?.replications(5);
    /// let results = design.run_in(directory, Shard::WHOLE)?;
    /// assert!(directory.join("rates.csv").exists());
    /// assert_eq!(Results::open(directory)?, results);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the design is invalid, or the directory holds another design's results or is in use. Nothing is written then.
    /// A user-defined rule, index, model, estimator or rotation is identified only by its name and description.
    pub fn run_in(&self, directory: impl AsRef<Path>, shard: Shard) -> Result<Results> {
        self.run_in_with(directory, shard, |_| ControlFlow::Continue(()))
    }

    /// Like [`run_in`](Self::run_in), with progress as in [`run_with`](Self::run_with). It counts only the remaining
    /// work.
    ///
    /// # Errors
    /// As [`run_in`](Self::run_in).
    pub fn run_in_with(
        &self,
        directory: impl AsRef<Path>,
        shard: Shard,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Results> {
        let plan = StudyPlan::new(self)?;
        let conditions = shard.assign_conditions(&plan.costs)?;
        let manifest = Manifest {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            fingerprint: plan.fingerprint.clone(),
            shard,
            condition_count: conditions.len(),
            keeps_replications: self.keeps_replications,
            design: plan.summary.clone(),
        };
        let mut journal = Journal::open(directory.as_ref(), manifest, &conditions)?;
        let remaining = &conditions[journal.entries.len()..];
        let store_event = |event: StudyEvent<'_>| match event {
            StudyEvent::ModelFitted { condition, record, parameters } if self.keeps_replications => {
                journal.append_rows(rows::format_record(&plan.summary, &condition, record, parameters))
            }
            StudyEvent::ModelFitted { .. } => Ok(()),
            StudyEvent::ConditionFinished(outcomes) => journal.commit(outcomes),
        };
        run_conditions(self, &plan, remaining, store_event, &mut progress)?;
        journal.finish()
    }
}

impl Results {
    /// Reads the results in `directory`, which may be a shard's or unfinished, and may come from an earlier release.
    ///
    /// # Errors
    /// If the directory has no study, or its files are corrupt or of a later format.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self> {
        let (manifest, entries) = read_directory(directory.as_ref())?;
        manifest.collect_results(directory.as_ref(), entries)
    }
}
