//! The canonical text of an analysis's options, which a study's fingerprint hashes. Never change a key or label.

use crate::analysis::{Method, RotationSettings, Settings};
use crate::base::stored::{canonical_enum, canonical_struct};
use crate::data::sample::Missing;
use crate::estimator::EstimatorInfo;
use crate::model::parameter_table::Parameter;
use crate::model::spec::{Op, Term};
use crate::model::{Defaults, Equal, FactorScale, ModelOptions, Parameterization};
use crate::moments::{Convention, Family};

canonical_struct! {
    Settings as "Settings" {
        "method" => method,
        "convention" => convention,
        "missing" => missing,
        "ordered" => ordered,
        "all_ordered" => all_ordered,
        "group" => group,
        "means" => means,
        "model" => model,
        "starts" => starts,
        "seed" => seed,
    } optional {
        "group_order" => group_order,
        "weights" => weights,
        "cluster" => cluster,
        "strata" => strata,
        "imputation" => imputation,
        "auxiliary" => auxiliary,
    } ignored {
        // `method` holds the default, and `Setup::digest` covers the format.
        has_default_method,
        is_format_1_design,
        // It only accepts a file that would be rejected.
        ignores_declared_weights,
    };

    ModelOptions as "ModelOptions" {
        "factor_scale" => factor_scale,
        "parameterization" => parameterization,
        "equal" => equal,
        "partial" => partial,
        "bounded" => bounded,
        "repeated" => repeated,
        "uncorrelated_repeats" => uncorrelated_repeats,
        "frees_written_scales" => frees_written_scales,
    } optional {
        "defaults" => defaults,
        "uncorrelated_factors" => uncorrelated_factors,
    };

    RotationSettings as "Rotations" {
        "general" => general,
        "by_block" => by_block,
    };

    EstimatorInfo as "EstimatorInfo" {
        "name" => name,
        "family" => family,
        "efficient" => efficient,
        "full_information" => full_information,
        "ordinal" => ordinal,
        "needs_rows" => needs_rows,
        "needs_definite" => needs_definite,
        "complete_ml" => complete_ml,
    };

    Parameter as "Parameter" {
        "name" => name,
        "lower" => lower,
        "upper" => upper,
    };

    Term as "Term" {
        "lhs" => lhs,
        "op" => op,
        "rhs" => rhs,
    };
}

canonical_enum! {
    Method {
        "Ml" => Ml,
        "Mlm" => Mlm,
        "Mlr" => Mlr,
        "Gls" => Gls,
        "Wls" => Wls,
        "Dwls" => Dwls,
        "Uls" => Uls,
        "Wlsmv" => Wlsmv,
        "Ulsmv" => Ulsmv,
    };

    Convention {
        "Standard" => Standard,
        "Lavaan" => Lavaan,
        "Wishart" => Wishart,
    };

    Missing {
        "Fiml" => Fiml,
        "Pairwise" => Pairwise,
        "Listwise" => Listwise,
        "Impute" => Impute,
    };

    Defaults {
        "Sem" => Sem,
        "Growth" => Growth,
        "None" => None,
    };

    FactorScale {
        "Marker" => Marker,
        "UnitVariance" => UnitVariance,
    };

    Parameterization {
        "Delta" => Delta,
        "Theta" => Theta,
    };

    Equal {
        "Loadings" => Loadings,
        "Intercepts" => Intercepts,
        "Thresholds" => Thresholds,
        "Residuals" => Residuals,
        "ResidualCovariances" => ResidualCovariances,
        "FactorVariances" => FactorVariances,
        "FactorCovariances" => FactorCovariances,
        "Means" => Means,
        "Regressions" => Regressions,
    };

    Family {
        "Likelihood" => Likelihood,
        "LeastSquares" => LeastSquares,
    };

    Op {
        "Loading" => Loading,
        "Regression" => Regression,
        "Covariance" => Covariance,
        "Intercept" => Intercept,
        "Threshold" => Threshold,
        "Scale" => Scale,
        "Defined" => Defined,
    };
}
