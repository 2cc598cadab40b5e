//! The modification indices of imputed tables.

use std::collections::HashMap;

use super::{ModificationIndex, ModificationIndices};
use crate::analysis::{Fit, Pooling};
use crate::base::error::Result;
use crate::moments::{PooledTest, Test};
use crate::numeric::rubin::compute_mean;

/// Pools the indices that every table has. The tables' factors are matched, so a term means the same in each.
pub(super) fn pool_modification_indices(pooling: &Pooling) -> Result<ModificationIndices> {
    let tables = pooling.tables().iter().map(Fit::modification_indices).collect::<Result<Vec<_>>>()?;
    let mut by_parameter: HashMap<_, Vec<&ModificationIndex>> = HashMap::new();
    for index in tables.iter().flatten() {
        by_parameter.entry((index.group, &index.term)).or_default().push(index);
    }
    let candidates = tables[0].iter().map(|index| &by_parameter[&(index.group, &index.term)]);
    let mut indices: Vec<ModificationIndex> =
        candidates.filter(|indices| indices.len() == tables.len()).map(|indices| pool_index(indices)).collect();
    indices.sort_by(|a, b| b.mi.total_cmp(&a.mi));
    Ok(ModificationIndices(indices))
}

/// Pools one parameter's score tests by D2, and averages its expected changes.
fn pool_index(indices: &[&ModificationIndex]) -> ModificationIndex {
    let first = indices[0];
    let average = |get_value: fn(&ModificationIndex) -> f64| compute_mean(indices.iter().map(|index| get_value(index)));
    let average_if_defined = |get_value: fn(&ModificationIndex) -> Option<f64>| {
        indices.iter().map(|index| get_value(index)).collect::<Option<Vec<_>>>().map(compute_mean)
    };
    let tests: Vec<Test> = indices.iter().map(|index| Test::new(index.mi, first.df)).collect();
    let pooled = PooledTest::pool_by_d2(&tests, false);
    let mean_mi = average(|index| index.mi);
    let correction = if mean_mi > 0.0 { average(|index| index.mi_uncorrected) / mean_mi } else { 1.0 };
    let mut index = ModificationIndex {
        mi: pooled.test.statistic,
        mi_uncorrected: pooled.test.statistic * correction,
        epc: average(|index| index.epc),
        standardised_epc: average_if_defined(|index| index.standardised_epc),
        change_that_matters: average_if_defined(|index| index.change_that_matters),
        power: None,
        verdict: None,
        precision: average(|index| index.precision) / (1.0 + pooled.ariv),
        ..first.clone()
    };
    if let Some(change) = index.change_that_matters {
        index.classify(change);
    }
    index
}
