//! The stored options of an analysis.

use std::collections::BTreeMap;

use crate::analysis::{Method, RotationSettings, Settings};
use crate::base::stored::{stored_as_self, stored_enum, stored_struct};
use crate::data::sample::Missing;
use crate::model::spec::Term;
use crate::model::{Defaults, Equal, FactorScale, ModelOptions, Parameterization};
use crate::moments::Convention;
use crate::rotation::Rotation;

// Its schema is in `rotation::stored`.
stored_as_self!(Rotation);

stored_struct! {
    Settings as StoredSettings {
        "method" => method: Option<Method>,
        "convention" => convention: Convention,
        "missing" => missing: Option<Missing>,
        "ordered" => ordered: Vec<String>,
        "group" => group: Option<String>,
        "means" => means: bool,
        "model" => model: ModelOptions,
        "starts" => starts: Option<usize>,
        "seed" => seed: u64,
    } optional {
        "has_default_method" => has_default_method: bool,
        "group_order" => group_order: Vec<String>,
        "weights" => weights: Option<String>,
        "ignores_declared_weights" => ignores_declared_weights: bool,
        "cluster" => cluster: Option<String>,
        "strata" => strata: Option<String>,
        "imputation" => imputation: Option<String>,
        "auxiliary" => auxiliary: Vec<String>,
    } transient {
        all_ordered,
        is_format_1_design,
    };

    ModelOptions as StoredModelOptions {
        "factor_scale" => factor_scale: FactorScale,
        "parameterization" => parameterization: Parameterization,
        "equal" => equal: Vec<Equal>,
        "partial" => partial: Vec<Term>,
        "bounded" => bounded: bool,
    } optional {
        "repeated" => repeated: Vec<Vec<String>>,
        "uncorrelated_repeats" => uncorrelated_repeats: bool,
        "frees_written_scales" => frees_written_scales: bool,
        "defaults" => defaults: Defaults,
        "uncorrelated_factors" => uncorrelated_factors: bool,
    };

    RotationSettings as StoredRotations {
        "general" => general: Rotation,
        "by_block" => by_block: BTreeMap<String, Rotation>,
    };
}

stored_enum! {
    Method as StoredMethod {
        "ml" => Ml,
        "mlm" => Mlm,
        "mlr" => Mlr,
        "gls" => Gls,
        "wls" => Wls,
        "dwls" => Dwls,
        "uls" => Uls,
        "wlsmv" => Wlsmv,
        "ulsmv" => Ulsmv,
    };

    Convention as StoredConvention {
        "standard" => Standard,
        "lavaan" => Lavaan,
        "wishart" => Wishart,
    };

    Missing as StoredMissing {
        "fiml" => Fiml,
        "pairwise" => Pairwise,
        "listwise" => Listwise,
        "impute" => Impute,
    };

    Defaults as StoredDefaults {
        "sem" => Sem,
        "growth" => Growth,
        "none" => None,
    };

    FactorScale as StoredFactorScale {
        "marker" => Marker,
        "unit_variance" => UnitVariance,
    };

    Parameterization as StoredParameterization {
        "delta" => Delta,
        "theta" => Theta,
    };

    Equal as StoredEqual {
        "loadings" => Loadings,
        "intercepts" => Intercepts,
        "thresholds" => Thresholds,
        "residuals" => Residuals,
        "residual_covariances" => ResidualCovariances,
        "factor_variances" => FactorVariances,
        "factor_covariances" => FactorCovariances,
        "means" => Means,
        "regressions" => Regressions,
    };
}
