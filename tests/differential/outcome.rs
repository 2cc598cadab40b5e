//! Classifies the results of `esem` and lavaan for one model.

const CHI_SQUARE_ABSOLUTE_TOLERANCE: f64 = 2e-3;
const CHI_SQUARE_RELATIVE_TOLERANCE: f64 = 1e-4;
/// For scaled chi-squares and standard errors, which are sensitive to lavaan's looser convergence criterion.
const INFERENCE_RELATIVE_TOLERANCE: f64 = 5e-3;

/// The compared values of a converged fit.
#[derive(Clone, Copy)]
pub struct Statistics {
    pub chisq: f64,
    pub df: u64,
    pub scaled_chisq: Option<f64>,
    /// The standard error of the case's `probe` parameter.
    pub standard_error: Option<f64>,
}

pub enum EsemResult {
    Converged { statistics: Statistics, has_variance_at_bound: bool, has_negative_variance: bool },
    NotConverged { is_heywood_case: bool },
    Crashed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Agree,
    /// The chi-squares agree, but lavaan has no standard error to compare.
    NoReferenceStandardError,
    /// The chi-squares agree at a zero or negative variance, where the two programs' inferences are not comparable.
    InferenceDiffersInHeywoodCase,
    LowerChiSquare,
    /// lavaan does not bound the residual variances of exploratory items.
    HigherChiSquareAtBound,
    OnlyEsemConverges,
    NeitherConverges,
    /// lavaan reports convergence, while `esem` follows a negative variance that diverges.
    DivergesInHeywoodCase,
    StandardErrorDiffers,
    ScaledChiSquareDiffers,
    HigherChiSquare,
    DegreesOfFreedomDiffer,
    OnlyLavaanConverges,
    Crashed,
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        matches!(
            self,
            Self::StandardErrorDiffers
                | Self::ScaledChiSquareDiffers
                | Self::HigherChiSquare
                | Self::DegreesOfFreedomDiffer
                | Self::OnlyLavaanConverges
                | Self::Crashed
        )
    }
}

/// Whether lavaan has an `expected` value, and `actual` is missing or outside the tolerance.
fn differs(actual: Option<f64>, expected: Option<f64>) -> bool {
    match (actual, expected) {
        (_, None) => false,
        (None, Some(_)) => true,
        (Some(actual), Some(expected)) => {
            (actual - expected).abs() > INFERENCE_RELATIVE_TOLERANCE * expected.abs() + 1e-6
        }
    }
}

/// `expected` is `None` if lavaan did not converge.
pub fn classify(result: EsemResult, expected: Option<Statistics>) -> Outcome {
    match (result, expected) {
        (EsemResult::Crashed, _) => Outcome::Crashed,
        (EsemResult::NotConverged { .. }, None) => Outcome::NeitherConverges,
        (EsemResult::NotConverged { is_heywood_case: true }, Some(_)) => Outcome::DivergesInHeywoodCase,
        (EsemResult::NotConverged { is_heywood_case: false }, Some(_)) => Outcome::OnlyLavaanConverges,
        (EsemResult::Converged { .. }, None) => Outcome::OnlyEsemConverges,
        (EsemResult::Converged { statistics, has_variance_at_bound, has_negative_variance }, Some(expected)) => {
            match compare_statistics(statistics, expected) {
                Outcome::HigherChiSquare if has_variance_at_bound => Outcome::HigherChiSquareAtBound,
                Outcome::StandardErrorDiffers | Outcome::ScaledChiSquareDiffers
                    if has_variance_at_bound || has_negative_variance =>
                {
                    Outcome::InferenceDiffersInHeywoodCase
                }
                outcome => outcome,
            }
        }
    }
}

fn compare_statistics(actual: Statistics, expected: Statistics) -> Outcome {
    let tolerance = CHI_SQUARE_ABSOLUTE_TOLERANCE + CHI_SQUARE_RELATIVE_TOLERANCE * expected.chisq;
    if actual.df != expected.df {
        Outcome::DegreesOfFreedomDiffer
    } else if actual.chisq < expected.chisq - tolerance {
        Outcome::LowerChiSquare
    } else if actual.chisq > expected.chisq + tolerance {
        Outcome::HigherChiSquare
    } else if differs(actual.standard_error, expected.standard_error) {
        Outcome::StandardErrorDiffers
    } else if differs(actual.scaled_chisq, expected.scaled_chisq) {
        Outcome::ScaledChiSquareDiffers
    } else if expected.standard_error.is_none() {
        Outcome::NoReferenceStandardError
    } else {
        Outcome::Agree
    }
}

#[test]
fn missing_or_different_inference_fails_for_admissible_solution() {
    let expected = Statistics { chisq: 30.0, df: 24, scaled_chisq: Some(28.0), standard_error: Some(0.1) };
    let is_failure = |statistics| {
        let result = EsemResult::Converged { statistics, has_variance_at_bound: false, has_negative_variance: false };
        classify(result, Some(expected)).is_failure()
    };
    assert!(!is_failure(expected));
    let regressions = [
        Statistics { standard_error: None, ..expected },
        Statistics { standard_error: Some(0.101), ..expected },
        Statistics { scaled_chisq: None, ..expected },
        Statistics { scaled_chisq: Some(28.3), ..expected },
    ];
    assert_eq!(regressions.map(is_failure), [true; 4]);
}
