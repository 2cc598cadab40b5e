//! The options that describe a complex sample, which are its weights, clusters and strata, and their validation.

use super::{Analysis, Fit, Method, Settings};
use crate::base::error::{Error, Result};
use crate::data::Data;
use crate::data::sample::{DesignColumns, Missing, SamplingDesign};

impl Analysis {
    /// Weights each row by its value in `column`. The weights of each group are scaled to sum to its number of rows,
    /// and a row of weight 0 is left out.
    ///
    /// With weights, [clusters](Self::cluster) or [strata](Self::strata), standard errors and tests are those of the
    /// sampling design, and [`Method::Ml`] means [`Method::Mlr`].
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let spec = Spec::parse("f1 =~ y1 + y2 + y3 + y4; f2 =~ y5 + y6 + y7 + y8")?;
    /// let analysis = Analysis::new(spec).weights("weight").cluster("school").strata("stratum");
    /// let fit = analysis.fit(&Data::from_path("tests/data/survey/survey.csv")?)?;
    /// assert!(fit.sampling_design().unwrap().effective_size < fit.n() as f64);
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn weights(mut self, column: impl Into<String>) -> Self {
        self.settings.weights = Some(column.into());
        self
    }

    /// Declares that the rows with the same value in `column` were sampled together, as one cluster. With several stages
    /// of sampling, name the units of the first. It adds a mean structure.
    pub fn cluster(mut self, column: impl Into<String>) -> Self {
        self.settings.cluster = Some(column.into());
        self
    }

    /// Declares that the clusters, or else the rows, were sampled separately within each value of `column`. The labels
    /// of the clusters may restart in each stratum. It adds a mean structure.
    pub fn strata(mut self, column: impl Into<String>) -> Self {
        self.settings.strata = Some(column.into());
        self
    }

    /// Replaces ML by MLR if there is a sampling design, and rejects the options that would ignore the design.
    pub(super) fn adapt_to_design(&mut self, data: &Data) -> Result<()> {
        // The clusters of a two-level model are part of the model, not of the design.
        if self.has_levels() {
            return Ok(());
        }
        let settings = &mut self.settings;
        // The selection of the samples rejects summary statistics.
        if !settings.design_columns().is_specified() || data.summaries().is_some() {
            return Ok(());
        }
        if matches!(settings.method, None | Some(Method::Gls | Method::Wls)) {
            let name =
                settings.method.map_or_else(|| "a user-defined estimator".to_owned(), |method| method.to_string());
            let message = format!("{name} does not support weights, clusters or strata; use MLR, MLM or WLSMV");
            return Err(Error::argument("estimator", message));
        }
        if settings.missing == Some(Missing::Impute) {
            let message =
                "the imputation model has no weights, clusters or strata; use option `missing = \"pairwise\"`";
            return Err(Error::argument("missing", message));
        }
        if settings.method == Some(Method::Ml) {
            settings.method = Some(Method::Mlr);
        }
        Ok(())
    }
}

impl Settings {
    pub(crate) fn design_columns(&self) -> DesignColumns<'_> {
        DesignColumns {
            weights: self.weights.as_deref(),
            cluster: self.cluster.as_deref(),
            strata: self.strata.as_deref(),
            ignores_declared_weights: self.ignores_declared_weights,
        }
    }

    /// Whether `other` names the same weights, clusters and strata.
    pub(crate) fn has_same_design(&self, other: &Self) -> bool {
        self.design_columns().iter().eq(other.design_columns().iter())
    }
}

impl Fit {
    /// The clusters, strata and effective size of a complex sample. `None` if the rows are a simple random sample.
    pub fn sampling_design(&self) -> Option<SamplingDesign> {
        self.unrotated().sampling_design()
    }
}
