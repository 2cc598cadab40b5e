//! The JSON keys under which a saved fit stores the results that require raw data, since it does not keep the rows.

use std::sync::OnceLock;

use crate::analysis::unrotated::RowSummary;
use crate::analysis::{ResidualAnalysis, StandardisedResiduals};
use crate::base::error::Result;
use crate::base::stored::{Storable, stored_struct};
use crate::data::sample::{EmpiricalMargin, SampleShape, SamplingDesign};
use crate::estimation::inference::residuals::UnbiasedIndex;
use crate::moments::exact_fit::StudentisedStatistic;
use crate::moments::{LabelledMatrix, Moments};

/// A result that is computed on first use. Where a file has none, it is computed if the fit allows.
impl<T: Storable> Storable for OnceLock<Option<T>> {
    type Stored = Option<T::Stored>;

    fn to_stored(&self) -> Self::Stored {
        self.get()?.to_stored()
    }

    fn from_stored(stored: Self::Stored) -> Result<Self> {
        Ok(Option::from_stored(stored)?.map_or_else(Self::new, |value| Self::from(Some(value))))
    }
}

stored_struct! {
    RowSummary as StoredRowSummary {
        "shapes" => shapes: OnceLock<Option<Vec<SampleShape>>>,
        "studentised" => studentised: OnceLock<Option<StudentisedStatistic>>,
        "residuals" => residuals: OnceLock<Option<ResidualAnalysis>>,
    } optional {
        "design" => design: Option<SamplingDesign>,
    };

    SamplingDesign as StoredSamplingDesign {
        "cluster_count" => cluster_count: usize,
        "stratum_count" => stratum_count: usize,
        "effective_size" => effective_size: f64,
    };

    SampleShape as StoredSampleShape {
        "item_margins" => item_margins: Vec<Option<EmpiricalMargin>>,
        "covariate_margins" => covariate_margins: Vec<EmpiricalMargin>,
        "covariate_moments" => covariate_moments: Moments,
        "squared_radii" => squared_radii: Vec<f64>,
        "incomplete_row_count" => incomplete_row_count: usize,
        "missing_patterns" => missing_patterns: Vec<Vec<usize>>,
    };

    EmpiricalMargin as StoredEmpiricalMargin {
        "values" => values: Vec<f64>,
        "counts" => counts: Vec<usize>,
    };

    StudentisedStatistic as StoredStudentisedStatistic {
        "statistic" => statistic: f64,
        "trace" => trace: f64,
        "squared_trace" => squared_trace: f64,
    };

    ResidualAnalysis as StoredResidualAnalysis {
        "unbiased_srmr" => unbiased_srmr: UnbiasedIndex,
        "groups" => groups: Vec<StandardisedResiduals>,
    };

    UnbiasedIndex as StoredUnbiasedIndex {
        "value" => value: f64,
        "standard_error" => standard_error: Option<f64>,
    };

    StandardisedResiduals as StoredStandardisedResiduals {
        "values" => values: LabelledMatrix,
        "standard_errors" => standard_errors: LabelledMatrix,
    };
}
