//! Minima at which a factor's variance is negative.

use esem::{Convention, Data, Diagnostic};
use nalgebra::DMatrix;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::support::{check_cases, create_analysis};

/// The matrix ψλλᵀ + Θ with ψ < 0 is fitted exactly, so the estimate must equal ψ.
#[test]
fn exact_negative_variance_is_recovered_and_inadmissible() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    check_cases((3..=6).cycle().take(40), |item_count| {
        let mut draw_loading = |_, _| rng.random_range(0.4..1.0) * if rng.random_bool(0.5) { 1.0 } else { -1.0 };
        let mut loadings: DMatrix<f64> = DMatrix::from_fn(item_count, 1, &mut draw_loading);
        loadings[0] = 1.0;
        let variance: f64 = -rng.random_range(0.3_f64..0.9) / loadings.norm_squared();
        let covariance = &loadings * loadings.transpose() * variance + DMatrix::identity(item_count, item_count);
        let items: Vec<String> = (1..=item_count).map(|number| format!("x{number}")).collect();
        let data = Data::from_covariance(&items, covariance, 200).unwrap();

        let fit =
            create_analysis(&format!("f =~ {}", items.join(" + "))).convention(Convention::Wishart).fit(&data).unwrap();
        assert!(fit.is_converged(), "{loadings}");
        assert!(!fit.is_admissible(), "{loadings}");
        let is_expected = |diagnostic: &Diagnostic| match diagnostic {
            Diagnostic::NegativeVariance { variable, value, .. } => variable == "f" && (value - variance).abs() < 1e-5,
            _ => false,
        };
        assert!(fit.diagnostics().iter().any(is_expected), "expected {variance} in {:?}", fit.diagnostics());
    });
}
