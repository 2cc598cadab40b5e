//! The nesting and equivalence test of Bentler and Satorra (2010): a model is nested in another if that one fits its
//! implied moments exactly.

use std::sync::Arc;

use super::NoTest;
use super::pair::FitPair;
use crate::analysis::{Fit, Method};
use crate::base::error::Result;
use crate::data::sample::Sample;
use crate::estimation::inference::Bread;
use crate::estimation::{Discrepancy, Fitter, OptimizerOptions};
use crate::estimator::TwoLevelLikelihood;
use crate::model::parameter_table::{ParameterTable, ParameterValue};
use crate::model::{Model, RamModel};
use crate::moments::Convention;

/// A discrepancy below this is an exact fit: residual correlations of about 0.00003.
const MAX_EXACT_DISCREPANCY: f64 = 1e-9;
const EXTRACTION_STARTS: usize = 10;

/// The location of the restricted fit in the unrestricted model's parameter space.
pub(super) struct Embedding {
    /// The unrestricted model's parameters that imply the restricted fit's moments.
    pub theta: Vec<f64>,
    /// Whether the unrestricted model is identified at `theta`.
    pub is_regular: bool,
}

/// Fits the unrestricted model to the restricted fit's implied moments. Fails with `NotNested` unless it fits exactly.
pub(super) fn find_embedding(pair: &FitPair) -> Result<Embedding, NoTest> {
    let restricted = pair.restricted;
    let unrestricted = pair.unrestricted;
    let samples = restricted.statistics.groups.iter().zip(&unrestricted.statistics.groups).enumerate().map(
        |(index, (source, target))| {
            if let Some(levels) = &restricted.statistics.levels {
                let moments = pair.reorder_moments(index, &source.implied);
                return Sample::from_level_moments(target.layout.clone(), &moments, &levels.cluster_sizes[index], None);
            }
            let layout = target.layout.clone().with_unobserved_pairs(Vec::new());
            Sample::from_moments(layout, pair.reorder_moments(index, &source.implied), source.n)
        },
    );
    let samples: Vec<Sample> = samples.collect::<Result<_>>()?;
    // Any discrepancy is zero at an exact fit. ML is the fastest, and does not depend on the units.
    let is_normal = samples.iter().all(|sample| !sample.layout().is_ordinal() && sample.log_determinant().is_some());
    let method = if is_normal { Method::Ml } else { Method::Uls };
    let estimator = if restricted.fit.has_levels() { Box::new(TwoLevelLikelihood) } else { method.create_estimator() };
    let mut discrepancy = Discrepancy::new(estimator.as_ref(), samples.len(), Convention::default());
    discrepancy.bind(&samples)?;

    let mut fitter = Fitter::new(create_unbounded_model(unrestricted.fit)?);
    fitter.model.bind(&samples);
    fitter.theta.copy_from_slice(unrestricted.fit.theta());
    let warm_start = fitter.create_warm_start(&mut discrepancy, &samples).map(Arc::new);
    let is_exact = [warm_start, None].into_iter().any(|start| {
        fitter.warm_start = start;
        let options = OptimizerOptions::thorough(EXTRACTION_STARTS, unrestricted.fit.seed());
        fitter.fit(&mut discrepancy, &samples, options).is_ok()
            && discrepancy.compute_statistic(&fitter.discrepancies)
                < MAX_EXACT_DISCREPANCY * discrepancy.scale() * discrepancy.total_multiplier()
    });
    if !is_exact {
        return Err(NoTest::NotNested);
    }
    let is_identified = fitter
        .information
        .compute_approximate(fitter.model.as_mut(), &mut discrepancy, &samples, &fitter.theta)
        .is_ok()
        && Bread::new(&mut fitter, None).is_ok_and(|bread| bread.undetermined.is_none());
    Ok(Embedding { theta: fitter.theta, is_regular: is_identified && !adds_exploratory_factor(pair) })
}

/// Returns the fit's model without the default bound on exploratory items, which a nested CFA's Heywood case
/// would cross.
fn create_unbounded_model(fit: &Fit) -> Result<Box<dyn Model>> {
    let Ok(solution) = fit.solution() else { return Ok(fit.prepared()?.model.fork()) };
    let mut parameter_table = ParameterTable::clone(&solution.table);
    for row in solution.table.groups.iter().flatten() {
        if let (Some(item), &ParameterValue::Free(index)) = (row.entry.variance_variable(), &row.value)
            && parameter_table.blocks.iter().any(|block| block.items.contains(&item))
        {
            parameter_table.parameters[index].lower.take_if(|lower| *lower == 0.0);
        }
    }
    Ok(Box::new(RamModel::new(Arc::new(parameter_table))))
}

/// A surplus factor is never identified, though slow convergence to the exact fit can hide that from the information.
fn adds_exploratory_factor(pair: &FitPair) -> bool {
    let (Ok(restricted), Ok(unrestricted)) = (pair.restricted.fit.solution(), pair.unrestricted.fit.solution()) else {
        return false;
    };
    !unrestricted.table.blocks.is_empty() && unrestricted.table.factors().len() > restricted.table.factors().len()
}
