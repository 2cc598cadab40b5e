//! The functions that an expression may call.

use std::f64::consts::{LN_2, LN_10};

use crate::numeric::distribution::{normal_cdf, normal_pdf, normal_quantile};

/// A function of one number. In syntax it has its name in R, which is its name here in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Function {
    /// The square root.
    Sqrt,
    /// The exponential.
    Exp,
    /// The natural logarithm.
    Log,
    /// The logarithm to base 2.
    Log2,
    /// The logarithm to base 10.
    Log10,
    /// The absolute value. Its derivative at 0 is defined as 0.
    Abs,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// The tangent.
    Tan,
    /// The inverse sine.
    Asin,
    /// The inverse cosine.
    Acos,
    /// The inverse tangent.
    Atan,
    /// The hyperbolic tangent.
    Tanh,
    /// The inverse hyperbolic tangent: Fisher's z.
    Atanh,
    /// The standard normal distribution function.
    Pnorm,
    /// The logistic distribution function.
    Plogis,
    /// The standard normal quantile function.
    Qnorm,
    /// The logistic quantile function: the logit.
    Qlogis,
    /// The standard normal density.
    Dnorm,
    /// ln(1 + x).
    Log1p,
    /// exp(x) − 1.
    Expm1,
    /// The hyperbolic sine.
    Sinh,
    /// The hyperbolic cosine.
    Cosh,
    /// The inverse hyperbolic sine.
    Asinh,
}

impl Function {
    pub(in crate::model::spec) const ALL: [Self; 24] = {
        use Function::*;
        [
            Sqrt, Exp, Log, Log2, Log10, Abs, Sin, Cos, Tan, Asin, Acos, Atan, Tanh, Atanh, Pnorm, Plogis, Qnorm,
            Qlogis, Dnorm, Log1p, Expm1, Sinh, Cosh, Asinh,
        ]
    };

    pub(in crate::model::spec) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(in crate::model::spec) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|function| function.name() == name)
    }

    pub(super) fn evaluate_with_derivative(self, x: f64) -> (f64, f64) {
        match self {
            Self::Sqrt => (x.sqrt(), 0.5 / x.sqrt()),
            Self::Exp => (x.exp(), x.exp()),
            Self::Log => (x.ln(), 1.0 / x),
            Self::Log2 => (x.log2(), 1.0 / (x * LN_2)),
            Self::Log10 => (x.log10(), 1.0 / (x * LN_10)),
            Self::Abs => (x.abs(), if x == 0.0 { 0.0 } else { x.signum() }),
            Self::Sin => (x.sin(), x.cos()),
            Self::Cos => (x.cos(), -x.sin()),
            Self::Tan => (x.tan(), x.cos().powi(-2)),
            Self::Asin => (x.asin(), 1.0 / (1.0 - x * x).sqrt()),
            Self::Acos => (x.acos(), -1.0 / (1.0 - x * x).sqrt()),
            Self::Atan => (x.atan(), 1.0 / (1.0 + x * x)),
            Self::Tanh => (x.tanh(), x.cosh().powi(-2)),
            Self::Atanh => (x.atanh(), 1.0 / (1.0 - x * x)),
            Self::Pnorm => (normal_cdf(x), normal_pdf(x)),
            Self::Plogis => (1.0 / (1.0 + (-x).exp()), 0.25 * (0.5 * x).cosh().powi(-2)),
            Self::Qnorm if x > 0.0 && x < 1.0 => {
                let quantile = normal_quantile(x);
                (quantile, normal_pdf(quantile).recip())
            }
            Self::Qnorm => (f64::NAN, f64::NAN),
            Self::Qlogis => ((x / (1.0 - x)).ln(), 1.0 / (x * (1.0 - x))),
            Self::Dnorm => (normal_pdf(x), -x * normal_pdf(x)),
            Self::Log1p => (x.ln_1p(), 1.0 / (1.0 + x)),
            Self::Expm1 => (x.exp_m1(), x.exp()),
            Self::Sinh => (x.sinh(), x.cosh()),
            Self::Cosh => (x.cosh(), x.sinh()),
            Self::Asinh => (x.asinh(), 1.0 / x.hypot(1.0)),
        }
    }
}
