//! The public access to a fit's standardised residuals and unbiased SRMR.

use super::Fit;
use super::component_residuals::{pool_residuals, remove_border_residuals};
use crate::analysis::ResidualAnalysis;
use crate::estimation::inference::residuals::UnbiasedIndex;

impl Fit {
    /// Computes the unbiased SRMR and the standard error of each standardised residual.
    ///
    /// They assume normality under [`Method::Ml`](crate::Method::Ml) with complete data and for a covariance matrix,
    /// and are distribution-free otherwise. Returns `None` if the fit did not converge, needs rows that a saved fit
    /// does not keep, or exceeds [`limits::RESIDUAL_DERIVATIVES`](crate::limits::RESIDUAL_DERIVATIVES) or, under FIML,
    /// [`limits::ROBUST_FIML_ITEMS`](crate::limits::ROBUST_FIML_ITEMS).
    ///
    /// ```
    /// use esem::{Analysis, Data, Method, Spec};
    ///
    /// let spec = Spec::from_path("examples/models/hs_cfa.lav")?;
    /// let fit = Analysis::new(spec).method(Method::Ml).fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// let residuals = fit.analyse_residuals().unwrap();
    /// assert_eq!(format!("{:.3}", residuals.unbiased_srmr.value), "0.058");
    /// assert!(residuals.groups[0].get("x1", "x9").unwrap().pvalue().unwrap() < 0.001);
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn analyse_residuals(&self) -> Option<ResidualAnalysis> {
        self.get_residual_analysis().cloned()
    }

    /// Borrows the result of [`analyse_residuals`](Self::analyse_residuals).
    pub(crate) fn get_residual_analysis(&self) -> Option<&ResidualAnalysis> {
        let cache = &self.unrotated.row_summary.residuals;
        if let Some(pooling) = self.pooling() {
            cache.get_or_init(|| pool_residuals(self, pooling)).as_ref()
        } else if let Some((bordered, border)) = self.bordered() {
            cache.get_or_init(|| remove_border_residuals(self, bordered, &border)).as_ref()
        } else {
            self.unrotated.get_residual_analysis()
        }
    }

    /// Computes the unbiased SRMR alone. See [`analyse_residuals`](Self::analyse_residuals).
    pub fn estimate_unbiased_srmr(&self) -> Option<UnbiasedIndex> {
        self.get_residual_analysis().map(|analysis| analysis.unbiased_srmr)
    }
}
