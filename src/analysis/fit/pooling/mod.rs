//! The fits of imputed tables, and their combination into one [`Fit`].

mod diagnostics;
mod estimates;
mod statistics;

use std::sync::Arc;

use super::{Fit, FitComponents};
use crate::analysis::UnrotatedFit;
use crate::analysis::unrotated::RowSummary;
use crate::base::error::Result;

/// The fits of the imputed tables that a [`Fit`] pools, from [`Fit::pooling`].
///
/// Each table's exploratory factors are rotated, and then reordered and reflected to match those of the first table.
/// The estimates are pooled by Rubin's rules, and the tests by [D4 or D2](crate::solution::PoolingRule).
///
/// ```
/// use esem::{Analysis, Data, Spec};
///
/// let data = Data::from_path("tests/data/hs_imputed.csv")?;
/// let spec = Spec::efa(2, ["x1", "x2", "x3", "x4", "x5", "x6"]);
/// let fit = Analysis::new(spec).imputation("imp").fit(&data)?;
/// let pooling = fit.pooling().unwrap();
/// assert_eq!((fit.n(), pooling.tables().len()), (301, 5));
/// assert_eq!(format!("{:.2}", pooling.test().ariv), "0.37");
/// assert!(fit.parameter("f1 ~~ f2")?.estimate.fmi.is_some());
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Pooling {
    /// The column that numbers the tables.
    pub(in crate::analysis) column: String,
    /// Two or more converged fits of one parameter table.
    pub(in crate::analysis) tables: Vec<Fit>,
    pub(in crate::analysis) table_numbers: Vec<usize>,
    /// The numbers of the tables that did not converge.
    pub(in crate::analysis) excluded_numbers: Vec<usize>,
    /// The number of dropped rows that were numbered 0.
    pub(in crate::analysis) original_row_count: usize,
    /// `None` under least squares, and if the stacked tables did not converge.
    pub(in crate::analysis) stacked: Option<StackedStatistics>,
}

/// The likelihood-ratio statistics of all tables fitted as one, divided by the number of tables.
#[derive(Debug, Clone, Copy)]
pub(crate) struct StackedStatistics {
    pub model: f64,
    pub baseline: Option<f64>,
}

impl Fit {
    /// The fits of the [imputed tables](crate::Analysis::imputation), if this fit pools them.
    pub fn pooling(&self) -> Option<&Pooling> {
        if let FitComponents::Pooled(pooling) = &self.components { Some(pooling) } else { None }
    }
}

impl Pooling {
    /// The fit of each table that converged, with its factors matched to those of the first.
    pub fn tables(&self) -> &[Fit] {
        &self.tables
    }

    /// The number of each of the [`tables`](Self::tables) in the data.
    pub fn table_numbers(&self) -> &[usize] {
        &self.table_numbers
    }

    pub(in crate::analysis) fn into_fit(self) -> Result<Fit> {
        let (solution, rotations) = self.pool_solutions()?;
        let (statistics, groups) = self.pool_statistics(&solution)?;
        let diagnostics = self.collect_diagnostics(&solution);
        let mut unrotated = UnrotatedFit {
            diagnostics: diagnostics.clone(),
            groups,
            statistics,
            solution: Some(solution),
            covariance: None,
            row_summary: RowSummary { design: self.tables[0].sampling_design(), ..RowSummary::default() },
            prepared: None,
            ..self.tables[0].unrotated.clone()
        };
        unrotated.settings.imputation = Some(self.column.clone());
        let mut fit = unrotated.apply_rotations(rotations)?;
        self.pool_estimates(&mut fit)?;
        Ok(Fit { diagnostics, components: FitComponents::Pooled(Arc::new(self)), ..fit })
    }
}
