//! The transformation of the observed rows that the Bollen-Stine bootstrap resamples (Bollen and Stine, 1992).

use nalgebra::DMatrix;

use crate::base::error::{Error, Result};
use crate::data::sample::{Cases, Sample};
use crate::moments::Moments;

/// Returns the rows (X − mean)·S^(−1/2)·Σ^(1/2), with any implied means added, whose moments are those of `implied`.
pub(super) fn transform_to_exact_fit(observed: &Sample, implied: &Moments) -> Result<Cases> {
    let create_error =
        |requirement| Error::argument("method", format!("the bootstrap needs {requirement}; use the method null"));
    let cases = match observed.cases() {
        Some(cases) if observed.is_complete() && !observed.layout().is_ordinal() => cases,
        _ => return Err(create_error("the rows of complete, continuous data")),
    };
    let whitening = compute_matrix_power(&observed.moments().covariance, -0.5);
    let colouring = compute_matrix_power(&implied.covariance, 0.5);
    let (Some(whitening), Some(colouring)) = (whitening, colouring) else {
        return Err(create_error("positive definite sample and implied covariances"));
    };
    let rows = cases.rows();
    let means = rows.row_mean();
    let mut transformed = rows.map_with_location(|_, j, value| value - means[j]) * (whitening * colouring);
    for (mut column, &mean) in transformed.column_iter_mut().zip(&implied.means) {
        column.add_scalar_mut(mean);
    }
    Ok(cases.with_values(transformed))
}

/// Returns the symmetric power of `matrix`, or `None` if it is not positive definite.
fn compute_matrix_power(matrix: &DMatrix<f64>, exponent: f64) -> Option<DMatrix<f64>> {
    let mut eigen = matrix.clone().symmetric_eigen();
    (eigen.eigenvalues.min() > 0.0).then(|| {
        eigen.eigenvalues.apply(|value| *value = value.powf(exponent));
        eigen.recompose()
    })
}

#[cfg(all(test, feature = "csv"))]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::analysis::Analysis;
    use crate::data::Data;
    use crate::model::spec::Spec;

    #[test]
    fn transformed_rows_match_lavaan_and_fit_exactly() {
        let analysis = Analysis::new(Spec::from_path("examples/models/hs_cfa.lav").unwrap());
        let fit = analysis.fit(&Data::from_path("tests/data/hs.csv").unwrap()).unwrap();
        let prepared = fit.prepared().unwrap();
        let observed = &prepared.samples()[0];
        let cases = transform_to_exact_fit(observed, &fit.statistics().unwrap().groups[0].implied).unwrap();
        for (column, expected) in [-1.64762, 1.65248, -1.98175].into_iter().enumerate() {
            assert_abs_diff_eq!(cases.rows()[(0, column)], expected, epsilon = 2e-5);
        }
        let samples = [observed.with_cases(cases).unwrap()];
        let mut workspace = prepared.workspace();
        assert!(workspace.refit(&samples).unwrap().statistics().unwrap().test.statistic < 1e-6);
    }
}
