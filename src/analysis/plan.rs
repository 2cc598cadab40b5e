//! The choice between a direct fit, a fit that is pooled over imputed tables, and a fit with auxiliary variables.

use std::sync::Arc;

use super::auxiliary::AuxiliarySamples;
use super::imputed_tables::ImputedTables;
use super::{Analysis, Fit, Prepared, Settings};
use crate::base::error::{Error, Result};
use crate::data::Data;

/// A compiled analysis with all the samples that its fit reads.
#[derive(Clone)]
pub(crate) struct FitPlan {
    /// The model's own variables, in the first table if there are several. Its settings have neither `imputation` nor
    /// `auxiliary`.
    pub prepared: Prepared,
    route: FitRoute,
}

#[derive(Clone)]
enum FitRoute {
    Direct,
    Pooled(Arc<ImputedTables>),
    Auxiliary(Arc<AuxiliarySamples>),
}

impl FitPlan {
    pub fn new(mut analysis: Analysis, data: &Data) -> Result<Self> {
        if analysis.has_levels() {
            analysis.validate_two_level_options(data)?;
        }
        let imputation = analysis.settings.imputation.take();
        let auxiliary = std::mem::take(&mut analysis.settings.auxiliary);
        match (imputation, auxiliary.is_empty()) {
            (None, true) => Ok(Self { prepared: Prepared::new(analysis, data)?, route: FitRoute::Direct }),
            (Some(column), true) => {
                let (prepared, tables) = ImputedTables::prepare(analysis, column, data)?;
                Ok(Self { prepared, route: FitRoute::Pooled(Arc::new(tables)) })
            }
            (None, false) => {
                let (prepared, samples) = AuxiliarySamples::prepare(analysis, auxiliary, data)?;
                Ok(Self { prepared, route: FitRoute::Auxiliary(Arc::new(samples)) })
            }
            (Some(_), false) => {
                let message = "it is incompatible with option `imputation`; use the auxiliary variables in the \
                    imputation model instead";
                Err(Error::argument("auxiliary", message))
            }
        }
    }

    /// Compiles `analysis`, a variant of that of `prepared` with the same variables, for the same samples.
    pub fn recompile(&self, analysis: Analysis) -> Result<Self> {
        let prepared = Prepared::from_selection(analysis, Arc::clone(&self.prepared.selection))?;
        Ok(Self { prepared, route: self.route.clone() })
    }

    pub fn fit(&self) -> Result<Fit> {
        match &self.route {
            FitRoute::Direct => self.prepared.fit(),
            FitRoute::Pooled(tables) => tables.fit(&self.prepared),
            FitRoute::Auxiliary(samples) => samples.fit(&self.prepared),
        }
    }
}

impl Settings {
    /// Rejects the options whose fits cannot be repeated on one set of samples of the model's variables.
    pub(crate) fn require_direct_fit(&self) -> Result<()> {
        if self.imputation.is_some() {
            let message = "this procedure refits or simulates a single table, which would ignore the variance between \
                the imputations; use the incomplete data instead, or one table for an exploratory result";
            return Err(Error::argument("imputation", message));
        }
        if !self.auxiliary.is_empty() {
            let message = "this procedure refits or simulates the model's variables alone, which would ignore the \
                auxiliary variables; omit them for this procedure";
            return Err(Error::argument("auxiliary", message));
        }
        Ok(())
    }
}
