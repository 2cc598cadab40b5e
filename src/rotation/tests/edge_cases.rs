//! Degenerate matrices, invalid arguments and faulty criteria.

use super::*;

/// A criterion given as a function.
struct FnCriterion<F>(F);

impl<F: Fn(&DMatrix<f64>, &mut DMatrix<f64>) -> f64 + Send + Sync + 'static> RotationCriterion for FnCriterion<F> {
    fn name(&self) -> &str {
        "custom"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        self.0(loadings, gradient)
    }
}

fn scale_criterion(criterion: impl RotationCriterion + 'static, scale: f64) -> Rotation {
    Rotation::new(FnCriterion(move |loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>| {
        let value = criterion.evaluate(loadings, gradient);
        *gradient *= scale;
        value * scale
    }))
}

#[test]
fn custom_criterion_result_is_scale_invariant() {
    let expected = rotate(Geomin::default(), &harman());
    for scale in [1e-12, 1.0, 1e12] {
        assert_close(&rotate(scale_criterion(Geomin::default(), scale), &harman()).loadings, &expected.loadings, 1e-9);
    }
}

#[test]
fn a_criterion_that_is_never_finite_is_an_error() {
    let no_gradient = FnCriterion(|_: &DMatrix<f64>, gradient: &mut DMatrix<f64>| {
        gradient.fill(f64::NAN);
        1.0
    });
    assert!(check_criterion(&no_gradient, &holzinger()).unwrap_err().to_string().contains("NaN"));
    for rotation in
        [scale_criterion(Quartimin, f64::NAN), scale_criterion(Quartimin, f64::NEG_INFINITY), no_gradient.into()]
    {
        let error = try_rotate(&rotation, &holzinger(), 1).unwrap_err();
        std::assert_matches!(error, Error::Rotation(RotationError::Undefined { .. }));
    }
}

#[test]
fn search_avoids_regions_where_the_criterion_is_undefined() {
    let partly_undefined = FnCriterion(|loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>| {
        let value = Quartimin.evaluate(loadings, gradient);
        if loadings[(3, 0)] < -0.2 { f64::NAN } else { value }
    });
    assert_close(&rotate(partly_undefined, &holzinger()).loadings, &rotate(Quartimin, &holzinger()).loadings, 1e-9);
}

#[test]
fn wrong_gradient_fails_the_check_and_does_not_converge() {
    let wrong =
        FnCriterion(|loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>| -Quartimin.evaluate(loadings, gradient));
    assert!(check_criterion(&wrong, &holzinger()).unwrap_err().to_string().contains("the gradient at (0, 0)"));
    assert!(!rotate(Rotation::new(wrong).orthogonal(), &holzinger()).converged);
}

#[test]
fn collapsing_factors_do_not_converge() {
    let rotated = rotate(Oblimin::new(2.0), &holzinger());
    assert!(!rotated.converged);
    assert!(rotated.correlations.iter().all(|entry| entry.is_finite()));
}

#[test]
fn single_factor_is_only_reflected() {
    let loadings = dmatrix![-0.7; -0.6; 0.2];
    for rotation in [Rotation::default(), Rotation::none(), BiGeomin::default().into(), Rotation::new(Varimax).kaiser()]
    {
        let rotated = rotate(rotation.clone(), &loadings);
        assert_eq!(rotated.loadings, -&loadings);
        assert!(rotated.converged);
        assert!(!rotated.is_doubtful());
        assert_eq!(compute_sensitivity(&rotation, &loadings, &rotated.transformation), Some(DMatrix::zeros(1, 3)));
    }
    assert_eq!(rotate(create_target(dmatrix![f64::NAN; f64::NAN; 0.3]), &-&loadings).loadings, loadings);
}

#[test]
fn zero_row_leaves_the_transformation_unchanged() {
    for rotation in [Rotation::default(), Rotation::default().kaiser(), Rotation::none()] {
        let padded = holzinger().insert_row(0, 0.0);
        let rotated = rotate(rotation.clone(), &padded);
        assert_close(&rotated.transformation, &rotate(rotation.clone(), &holzinger()).transformation, 1e-9);
        assert!(compute_sensitivity(&rotation, &padded, &rotated.transformation).is_some());
    }
}

#[test]
fn degenerate_matrices_keep_their_fit() {
    let mut duplicate_columns = holzinger();
    duplicate_columns.set_column(2, &holzinger().column(0));
    let matrices = [
        holzinger().insert_column(1, 0.0),
        duplicate_columns,
        DMatrix::zeros(5, 3),
        DMatrix::from_element(6, 3, 0.5),
        create_random_matrix(2, 4, 1),
        create_random_matrix(1, 3, 1),
        holzinger() * 1e-200,
        holzinger() * 1e19,
    ];
    let rotations = [
        Rotation::default(),
        Rotation::default().kaiser(),
        Quartimin.into(),
        Varimax.into(),
        BiQuartimin.into(),
        Rotation::none(),
    ];
    for loadings in &matrices {
        for rotation in &rotations {
            assert_same_fit(&rotate(rotation.clone(), loadings), loadings);
        }
    }
}

#[test]
fn a_flat_minimum_has_no_sensitivity() {
    // Varimax is the same at every angle for items spread evenly round a circle.
    let circle =
        DMatrix::from_fn(8, 2, |item, factor| (std::f64::consts::FRAC_PI_8 * (item + 4 * factor) as f64).cos());
    let overfactored = holzinger().insert_columns(3, 2, 0.0);
    for (rotation, loadings) in
        [(Varimax.into(), &circle), (Rotation::default(), &overfactored), (Rotation::none(), &overfactored)]
    {
        let rotated = rotate(rotation.clone(), loadings);
        assert_eq!(compute_sensitivity(&rotation, loadings, &rotated.transformation), None, "{rotation:?}");
    }
}

#[test]
fn errors_name_the_invalid_argument() {
    let cases = [
        (Geomin::new(0.0).into(), holzinger(), "epsilon"),
        (BiGeomin::new(f64::NAN).into(), holzinger(), "epsilon"),
        (Oblimin::new(f64::INFINITY).into(), holzinger(), "gamma"),
        (CrawfordFerguson::new(1.5).into(), holzinger(), "kappa"),
        (BiQuartimin.into(), create_clusters(6, 2), "three or more"),
        (Rotation::default().starts(0), holzinger(), "starts"),
        (Rotation::default().starts(usize::MAX), holzinger(), "too many rotation starts"),
        (Rotation::default(), DMatrix::zeros(0, 3), "at least one item"),
        (Rotation::none(), dmatrix![0.5, 0.1; f64::NAN, 0.2], "row 2, column 1 is NaN"),
    ];
    for (rotation, loadings, expected) in cases {
        let message = try_rotate(&rotation, &loadings, 1).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(Rotation::default().rotate(&holzinger(), &create_names("x", 8), &create_names("f", 3), 1).is_err());
}
