//! The public methods that validate a design and run it in memory.

use std::ops::ControlFlow;

use super::plan::StudyPlan;
use super::scheduler::{StudyEvent, run_conditions};
use super::{Condition, Design, DesignSummary, Record, Results};
use crate::base::error::{Error, Result};
use crate::base::parallel::Progress;
use crate::data::Data;

impl Design {
    /// Builds every population and compiles every model, as a run does before its first sample.
    ///
    /// # Errors
    /// The first error, with its condition, its model and, for a design file, its line.
    pub fn check(&self) -> Result<DesignSummary> {
        Ok(StudyPlan::new(self)?.summary)
    }

    /// Draws the rows of one data set from the population of a condition, which is counted from 0.
    ///
    /// # Errors
    /// If there is no such condition, or its population is invalid.
    pub fn draw(&self, condition: usize) -> Result<Data> {
        let summary = self.summarise()?;
        let condition_count = summary.condition_count();
        if condition >= condition_count {
            return Err(Error::argument("condition", format!("the design has only {condition_count} conditions")));
        }
        let (population, sizes) = self.build_population(&summary.condition(condition))?;
        population.draw_groups(&sizes, self.seed)
    }

    /// Runs the study in memory, on the threads of the current rayon pool.
    ///
    /// # Errors
    /// As for [`check`](Self::check). A sample that cannot be fitted is counted, and is not an error.
    pub fn run(&self) -> Result<Results> {
        self.run_with(|_| ControlFlow::Continue(()))
    }

    /// Like [`run`](Self::run), with progress reports.
    ///
    /// `progress` counts millionths of the estimated work. If it returns `Break`, the results are
    /// [partial](Results::is_partial): they have the conditions that were finished.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_with(&self, progress: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Results> {
        self.run_each_with(|_, _| {}, progress)
    }

    /// Like [`run`](Self::run), and calls `on_record` for every fit, in the order of conditions, replications and
    /// models.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_each(&self, on_record: impl FnMut(&Condition<'_>, &Record)) -> Result<Results> {
        self.run_each_with(on_record, |_| ControlFlow::Continue(()))
    }

    /// Like [`run_each`](Self::run_each), with progress as in [`run_with`](Self::run_with).
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_each_with(
        &self,
        mut on_record: impl FnMut(&Condition<'_>, &Record),
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Results> {
        let plan = StudyPlan::new(self)?;
        let conditions: Vec<usize> = (0..plan.summary.condition_count()).collect();
        let mut outcomes = Vec::new();
        let on_event = |event: StudyEvent<'_>| {
            match event {
                StudyEvent::ModelFitted { condition, record, .. } => on_record(&condition, record),
                StudyEvent::ConditionFinished(finished) => outcomes.extend(finished),
            }
            Ok(())
        };
        run_conditions(self, &plan, &conditions, on_event, &mut progress)?;
        Ok(Results::new(plan.summary, outcomes))
    }
}
