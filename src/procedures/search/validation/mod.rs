//! Cross-validation: how well models predict rows that they were not fitted to (Cudeck and Browne, 1983).

mod parts;
mod result;

pub(super) use parts::DataSplit;
pub(super) use result::{HeldOutScore, ScoreAccumulator};
pub use result::{Measure, ModelScore, Validated};

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use rand::seq::SliceRandom;

use crate::analysis::{Analysis, Prepared};
use crate::base::error::{Error, Result, SampleError};
use crate::base::parallel::collect_jobs;
use crate::base::rng::create_rng;
use crate::data::Data;
use crate::data::sample::{CaseDesign, collect_designs, shuffle_clusters};
use crate::moments::Moments;

/// The scheme that selects the held-out rows. The default is five random folds.
///
/// Random parts are drawn within each group, from the seed of the (first) analysis. If the rows are
/// [clustered](Analysis::cluster), a part consists of whole clusters.
///
/// ```
/// use esem::search::Validation;
/// use esem::{Analysis, Data, Spec};
///
/// let cfa = Spec::parse("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9")?;
/// let models = [("CFA", Analysis::new(cfa.clone())), ("With x9", Analysis::new(cfa.factor("visual", ["x9"])))];
/// let scores = Validation::folds(5).compare(models, &Data::from_path("tests/data/hs.csv")?)?;
/// assert!(scores.models[1].gain > 0.0);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Validation(Scheme);

#[derive(Debug, Clone, PartialEq)]
enum Scheme {
    Folds(usize),
    HoldOut(f64),
    Assigned(Vec<Option<usize>>),
}

impl Default for Validation {
    fn default() -> Self {
        Self::folds(5)
    }
}

impl Validation {
    /// Holds out each of `count` random folds in turn.
    pub fn folds(count: usize) -> Self {
        Self(Scheme::Folds(count))
    }

    /// Holds out a random `proportion` of the rows, once.
    pub fn hold_out(proportion: f64) -> Self {
        Self(Scheme::HoldOut(proportion))
    }

    /// Takes a fold for each row of the data. Each fold is held out in turn, and a row with `None` never is.
    pub fn assigned(folds: impl IntoIterator<Item = impl Into<Option<usize>>>) -> Self {
        Self(Scheme::Assigned(folds.into_iter().map(Into::into).collect()))
    }

    /// Fits each named model to every training part, and scores it on the rows held out.
    ///
    /// # Errors
    /// Without raw data, or if the models differ in their variables, covariates, ordinal items, groups or rows.
    pub fn compare(
        &self,
        models: impl IntoIterator<Item = (impl Into<String>, Analysis)>,
        data: &Data,
    ) -> Result<Validated> {
        let (names, analyses): (Vec<String>, Vec<Analysis>) =
            models.into_iter().map(|(name, analysis)| (name.into(), analysis)).unzip();
        for analysis in &analyses {
            analysis.require_one_level("cross-validation")?;
        }
        let prepared = analyses.iter().map(|analysis| analysis.prepare(data)).collect::<Result<Vec<_>>>()?;
        let first = prepared
            .first()
            .ok_or_else(|| Error::argument("models", "the list is empty; specify at least one model"))?;
        if let Some(other) = prepared.iter().position(|other| !are_scores_comparable(first, other)) {
            let message = format!(
                "{} and {} must have the same variables, covariates, ordinal items, groups and rows",
                names[0], names[other]
            );
            return Err(Error::argument("models", message));
        }
        let data_split = self.split_rows(first, data)?;
        let splits_by_model: Vec<DataSplit> = prepared.iter().map(|prepared| data_split.for_model(prepared)).collect();
        let job = |(): &mut (), fold: usize| {
            splits_by_model.iter().map(|data_split| refit_and_score(data_split, fold)).collect()
        };
        let (scores, _) = collect_jobs(data_split.count(), || (), job, &mut |_| ControlFlow::Continue(()));
        let mut accumulator = ScoreAccumulator::new(data_split.measure(), data_split.count(), names.len());
        for (fold, scores) in scores.into_iter().enumerate() {
            accumulator.add(fold, scores);
        }
        Ok(accumulator.finish(names))
    }

    pub(super) fn split_rows<'a>(&self, prepared: &'a Prepared, data: &Data) -> Result<DataSplit<'a>> {
        let rows = data.rows().ok_or(SampleError::RawDataNeeded { purpose: "validation".into() })?;
        let create_error = |message: String| Err(Error::argument("validation", message));
        let groups = &prepared.selection.source_rows;
        let designs = collect_designs(prepared.samples()).unwrap_or_default();
        let group_clusters: Vec<&[usize]> = designs.iter().copied().filter_map(CaseDesign::clusters).collect();
        let mut rng = create_rng(prepared.analysis.settings.seed, b"hold-out", 0, 1);
        let cluster_order = designs.first().and_then(|design| shuffle_clusters(design, &mut rng));
        let min_group_size = cluster_order.as_ref().map_or(groups.iter().map(Vec::len).min().unwrap_or(0), Vec::len);
        let assign_randomly = |fold: &dyn Fn(usize, usize) -> Option<usize>| {
            if let Some(order) = &cluster_order {
                let folds: HashMap<_, _> = order
                    .iter()
                    .enumerate()
                    .map(|(position, cluster)| (cluster, fold(position, order.len())))
                    .collect();
                return group_clusters
                    .iter()
                    .map(|clusters| clusters.iter().map(|cluster| folds[cluster]).collect())
                    .collect();
            }
            let draw = |(group, rows): (usize, &Vec<usize>)| {
                let mut folds: Vec<_> = (0..rows.len()).map(|row| fold(row, rows.len())).collect();
                folds.shuffle(&mut create_rng(prepared.analysis.settings.seed, b"hold-out", group as u64, 0));
                folds
            };
            groups.iter().enumerate().map(draw).collect()
        };
        let (count, folds) = match &self.0 {
            &Scheme::Folds(count) if (2..=min_group_size).contains(&count) => {
                (count, assign_randomly(&|row, _| Some(row % count)))
            }
            Scheme::Folds(count) => {
                return create_error(format!("{count} folds are not possible; specify 2 to {min_group_size}"));
            }
            &Scheme::HoldOut(proportion) if proportion < 1.0 && proportion * min_group_size as f64 >= 1.0 => {
                if cluster_order.is_some() {
                    // Every (1/proportion)th cluster, so that each stratum contributes its share.
                    let count_before = |position: usize| (proportion * position as f64) as usize;
                    let is_held_out = |position: usize| count_before(position + 1) > count_before(position);
                    return Ok(DataSplit::new(
                        prepared,
                        1,
                        assign_randomly(&|position, _| is_held_out(position).then_some(0)),
                    ));
                }
                (1, assign_randomly(&|row, rows| (row < (proportion * rows as f64) as usize).then_some(0)))
            }
            Scheme::HoldOut(proportion) => {
                return create_error(format!(
                    "the held-out proportion is {proportion}; specify one between 1/{min_group_size} and 1"
                ));
            }
            Scheme::Assigned(folds) if folds.len() != rows => {
                return create_error(format!(
                    "{} rows have a fold, but the data have {rows}; specify one fold per row",
                    folds.len()
                ));
            }
            Scheme::Assigned(folds) => {
                let used: BTreeSet<usize> = groups.iter().flatten().filter_map(|&row| folds[row]).collect();
                let used: Vec<usize> = used.into_iter().collect();
                if used.is_empty() {
                    return create_error("no row is held out; assign a fold to at least one row".into());
                }
                let mut cluster_folds = HashMap::new();
                let mut cases = group_clusters.iter().copied().flatten().zip(groups.iter().flatten());
                if let Some((_, &row)) =
                    cases.find(|&(cluster, &row)| *cluster_folds.entry(cluster).or_insert(folds[row]) != folds[row])
                {
                    return create_error(format!(
                        "{} is in another fold than earlier rows of its cluster; assign whole clusters",
                        data.locate_row(row)
                    ));
                }
                let number = |&row: &usize| used.binary_search(&folds[row]?).ok();
                (used.len(), groups.iter().map(|rows| rows.iter().map(number).collect()).collect())
            }
        };
        Ok(DataSplit::new(prepared, count, folds))
    }
}

fn refit_and_score(data_split: &DataSplit, fold: usize) -> Result<HeldOutScore> {
    let training = data_split.prepare_training(fold)?;
    let fit = training.fit()?;
    let implied: Option<Vec<Moments>> =
        fit.statistics().map(|statistics| statistics.groups.iter().map(|group| group.implied.clone()).collect());
    data_split.score_held_out(fold, &training, implied.as_deref())
}

/// Whether two models predict the same variables from the same covariates in the same rows.
fn are_scores_comparable(a: &Prepared, b: &Prepared) -> bool {
    let [a_roles, b_roles] = [a, b].map(|prepared| {
        let layout = prepared.samples()[0].layout();
        let (items, fixed) = layout.variables().split_at(layout.variables().len() - layout.fixed_covariates());
        let items: BTreeSet<_> = items.iter().zip(layout.threshold_counts()).collect();
        (items, fixed.iter().chain(layout.conditioned_on()).collect::<BTreeSet<_>>())
    });
    a_roles == b_roles
        && a.selection.source_rows == b.selection.source_rows
        && a.analysis.settings.has_same_design(&b.analysis.settings)
}
