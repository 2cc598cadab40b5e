//! [`Method`]: the named estimation methods, such as ML, MLR and WLSMV, and the choice of the default one.

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::estimation::inference::Correction;
use crate::estimator::{Estimator, EstimatorInfo, LeastSquares, MaximumLikelihood};

/// An estimator together with its standard errors and test. It parses from and prints as lavaan's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// Maximum likelihood with normal-theory errors and test, and full information where values are missing. It is the
    /// default for a covariance matrix.
    Ml,
    /// ML for non-normal, complete data: sandwich errors and the Satorra-Bentler test.
    Mlm,
    /// ML for non-normal data, complete or not: Huber-White errors and the Yuan-Bentler test. It is the default for
    /// rows of continuous items.
    Mlr,
    /// Generalised least squares.
    Gls,
    /// Weighted least squares with the full weight matrix, which needs a very large sample.
    Wls,
    /// Diagonally weighted least squares. Only its scaled test is valid, so its results equal those of `Wlsmv`.
    Dwls,
    /// Unweighted least squares. Only its scaled test is valid, so its results equal those of `Ulsmv`.
    Uls,
    /// Diagonally weighted least squares with sandwich errors and a mean-and-variance adjusted test.
    Wlsmv,
    /// Unweighted least squares with sandwich errors and a mean-and-variance adjusted test.
    Ulsmv,
}

const METHOD_NAMES: [(Method, &str); 9] = [
    (Method::Ml, "ML"),
    (Method::Mlm, "MLM"),
    (Method::Mlr, "MLR"),
    (Method::Gls, "GLS"),
    (Method::Wls, "WLS"),
    (Method::Dwls, "DWLS"),
    (Method::Uls, "ULS"),
    (Method::Wlsmv, "WLSMV"),
    (Method::Ulsmv, "ULSMV"),
];

crate::base::named_enum::impl_named_enum!(Method, "estimator", METHOD_NAMES);

impl Settings {
    /// Returns the method to use if none is specified. `is_ordinal` is whether the model has ordered items.
    pub(crate) fn select_default_method(&self, is_ordinal: bool, has_rows: bool) -> Method {
        if is_ordinal {
            Method::Wlsmv
        } else if has_rows && !self.is_format_1_design {
            Method::Mlr
        } else {
            Method::Ml
        }
    }

    /// Returns the name of the method, or of the user-defined estimator that `info` describes.
    pub(crate) fn format_estimator_name(&self, info: &EstimatorInfo) -> String {
        self.method.map_or_else(|| info.name.to_string(), |method| method.to_string())
    }

    /// Replaces MLM or MLR with ML, for samples that have no rows.
    pub(crate) fn use_normal_theory(&mut self) {
        if matches!(self.method, Some(Method::Mlm | Method::Mlr)) {
            self.method = Some(Method::Ml);
        }
    }
}

impl Method {
    pub(crate) fn create_estimator(self) -> Box<dyn Estimator> {
        match self {
            Self::Ml | Self::Mlm | Self::Mlr => Box::new(MaximumLikelihood::default()),
            Self::Gls => Box::new(LeastSquares::generalised()),
            Self::Wls => Box::new(LeastSquares::full()),
            Self::Dwls | Self::Wlsmv => Box::new(LeastSquares::diagonal()),
            Self::Uls | Self::Ulsmv => Box::new(LeastSquares::unweighted()),
        }
    }

    pub(crate) fn correction(self) -> Correction {
        match self {
            Self::Ml | Self::Gls | Self::Wls => Correction::None,
            Self::Mlm => Correction::Mean,
            Self::Mlr => Correction::Casewise,
            Self::Dwls | Self::Wlsmv | Self::Uls | Self::Ulsmv => Correction::MeanAndVariance,
        }
    }
}
