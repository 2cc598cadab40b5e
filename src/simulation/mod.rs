//! Populations, the samples drawn from them, and the rules that judge a model in each sample.
//!
//! ```
//! use esem::simulation::{Missingness, Population};
//!
//! let population = Population::from_spec(&"f =~ 0.8*x1 + 0.7*x2 + 0.6*x3".parse()?)?
//!     .with_shape(["x1"], 1.0, 2.0)?
//!     .with_proportions(["x2"], [0.2, 0.5, 0.3])?
//!     .with_missing(Missingness::at_random(["x3"], 0.2, "x1"))?;
//! let data = population.draw(500, 1)?;
//! assert_eq!(data.rows(), Some(500));
//! # Ok::<(), esem::Error>(())
//! ```

mod decision;
mod fleishman;
mod margin;
mod missing;
mod options;
mod population;
mod replication;
#[cfg(test)]
mod tests;
mod validation;

pub use decision::{Decision, DecisionRule, FixedCutoff, Replication};
pub use missing::Missingness;
pub use options::{MissingMechanism, PopulationOptions};
#[cfg(feature = "study")]
pub(crate) use population::create_numbered_names;
pub(crate) use population::{CLUSTER_COLUMN, GROUP_COLUMN, PopulationSampler, TrueValues, combine_level_parts};
pub use population::{MinorDraw, Pattern, Population, PopulationGroup};
pub(crate) use replication::{
    DrawSamples, NO_DESIGN_SIMULATION, OPERATIONS_PER_NANOSECOND, PopulationFit, RefitPlan, ReplicationSampler,
    ReplicationTemplate, Replicator, SamplingOptions, TwoLevelTemplate, compute_deflation, compute_row_deficit,
    create_missing_shape_error, create_population_sample, deflate_implied, fit_population,
};
pub(crate) use validation::find_item_index;
