//! The stored estimates, their covariance matrix and their rotations.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::analysis::{BlockRotation, Estimate, ParameterEstimate};
use crate::base::error::Result;
use crate::base::stored::{Storable, stored_struct};
use crate::data::sample::Coverage;
use crate::model::spec::Term;
use crate::moments::LabelledMatrix;
use crate::numeric::arrow::BlockInverse;
use crate::rotation::{Rival, Rotated, RotationMethod};

/// Its field names are the keys. Only pooled estimates write the last two.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredEstimate {
    value: f64,
    standard_error: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fmi: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    df: Option<f64>,
}

impl Storable for Estimate {
    type Stored = StoredEstimate;

    fn to_stored(&self) -> StoredEstimate {
        let Self { value, standard_error, fmi, df } = *self;
        StoredEstimate { value, standard_error, fmi, df }
    }

    fn from_stored(StoredEstimate { value, standard_error, fmi, df }: StoredEstimate) -> Result<Self> {
        Ok(Self { value, standard_error, fmi, df })
    }
}

stored_struct! {
    Coverage as StoredCoverage {
        "patterns" => patterns: usize,
        "complete_rows" => complete_rows: usize,
        "lowest" => lowest: f64,
        "lowest_pair" => lowest_pair: [String; 2],
    };

    ParameterEstimate as StoredParameterEstimate {
        "term" => term: Term,
        "label" => label: Option<String>,
        "free" => free: bool,
        "estimate" => estimate: Estimate,
        "standardised" => standardised: Option<Estimate>,
    };

    LabelledMatrix as StoredLabelledMatrix {
        "rows" => rows: Vec<String>,
        "columns" => columns: Vec<String>,
        "values" => values: DMatrix<f64>,
    };

    BlockInverse as StoredBlockInverse {
        "blocks" => blocks: Vec<(Vec<usize>, DMatrix<f64>)>,
        "left" => left: DMatrix<f64>,
        "right" => right: DMatrix<f64>,
    };

    BlockRotation as StoredBlockRotation {
        "block" => block: String,
        "group" => group: usize,
        "items" => items: Vec<String>,
        "factors" => factors: Vec<String>,
        "method" => method: RotationMethod,
        "rotated" => rotated: Rotated,
    };

    RotationMethod as StoredRotationMethod {
        "criterion" => criterion: Option<String>,
        "constants" => constants: Vec<(String, f64)>,
        "orthogonal" => orthogonal: bool,
        "kaiser" => kaiser: bool,
        "starts" => starts: usize,
    };

    Rotated as StoredRotated {
        "transformation" => transformation: DMatrix<f64>,
        "loadings" => loadings: DMatrix<f64>,
        "correlations" => correlations: DMatrix<f64>,
        "general" => general: Option<usize>,
        "value" => value: f64,
        "converged" => converged: bool,
        "starts" => starts: usize,
        "hits" => hits: usize,
        "rivals" => rivals: Vec<Rival>,
    };

    Rival as StoredRival {
        "value" => value: f64,
        "hits" => hits: usize,
        "loadings" => loadings: DMatrix<f64>,
        "correlations" => correlations: DMatrix<f64>,
    };
}
