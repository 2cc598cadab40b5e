//! Properties that hold for every criterion.

use super::*;

#[test]
fn gradients_match_differences() {
    for (rotation, loadings) in list_rotations() {
        let (items, factors) = loadings.shape();
        let Some(problem) =
            rotation.create_problem(&loadings, &create_names("x", items), &create_names("f", factors)).unwrap()
        else {
            continue;
        };
        for criterion in [problem.criterion(), rotation.criterion.as_deref().unwrap()] {
            assert!(check_criterion(criterion, &create_random_matrix(items, factors, 1)).is_ok(), "{rotation:?}");
        }
    }
}

#[test]
fn rotation_leaves_the_common_covariances_unchanged() {
    for (rotation, loadings) in list_rotations() {
        let rotated = rotate(rotation.clone(), &loadings);
        assert_same_fit(&rotated, &loadings);
        let identity = DMatrix::identity(loadings.ncols(), loadings.ncols());
        assert_close(
            &(rotated.transformation.tr_mul(&rotated.transformation) * &rotated.correlations),
            &identity,
            1e-10,
        );
        assert_eq!(rotated.correlations == identity, rotation.orthogonal, "{rotation:?}");
    }
}

#[test]
fn the_result_depends_on_neither_basis_nor_seed() {
    for (rotation, loadings) in list_rotations() {
        let first = rotate(rotation.clone(), &loadings);
        for seed in 2..5 {
            let other =
                try_rotate(&rotation, &(&loadings * draw_orthogonal_matrix(loadings.ncols(), seed)), seed).unwrap();
            assert!((&other.loadings - &first.loadings).amax() < 1e-9, "{rotation:?}");
        }
    }
}

#[test]
fn the_result_does_not_depend_on_threads() {
    let loadings = create_unrotated(&(create_clusters(210, 10) + create_random_matrix(210, 10, 1) * 0.1), 0.3, 1);
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| rotate(Rotation::default(), &loadings))
    });
    assert_eq!(one, three);
}

#[test]
fn factor_order_is_robust_to_one_outlying_item() {
    let mut pattern = DMatrix::from_fn(15, 3, |item, factor| if item % 3 == factor { 0.7 } else { 0.0 });
    assert_close(&rotate(Quartimin, &create_unrotated(&pattern, 0.2, 1)).loadings, &pattern, 1e-9);
    pattern = create_clusters(15, 3);
    pattern.swap((0, 0), (0, 2));
    pattern[(6, 1)] = -0.7;
    assert_close(&rotate(Quartimin, &create_unrotated(&pattern, 0.2, 1)).loadings, &pattern, 1e-9);
}

#[test]
fn balanced_factor_takes_the_sign_of_its_first_item() {
    let pattern =
        create_clusters(8, 2).map_with_location(|item, _, loading| if item % 2 == 0 { loading } else { -loading });
    for seed in 0..5 {
        assert_close(
            &try_rotate(&Quartimin.into(), &create_unrotated(&pattern, 0.2, seed), seed).unwrap().loadings,
            &pattern,
            1e-9,
        );
    }
}

#[test]
fn ordinary_data_are_not_doubtful() {
    assert!(!rotate(Rotation::default(), &holzinger()).is_doubtful());
    for seed in 0..40 {
        let factors = 2 + seed as usize % 5;
        let pattern = create_clusters(5 * factors, factors) + create_random_matrix(5 * factors, factors, seed) * 0.1;
        let rotated = rotate(Rotation::default(), &create_unrotated(&pattern, 0.3, seed));
        assert!(rotated.converged, "seed {seed}");
        assert!(!rotated.is_doubtful(), "seed {seed}");
    }
}

#[test]
fn many_local_minima_add_starts_up_to_the_maximum() {
    let loadings = create_random_matrix(30, 6, 1) * 0.4;
    assert_eq!(rotate(Rotation::default(), &loadings).starts, 300);
    assert_eq!(rotate(Rotation::default().max_starts(45), &loadings).starts, 45);
    assert_eq!(rotate(Rotation::default().max_starts(0), &loadings).starts, 30);
    assert_eq!(rotate(Rotation::default(), &holzinger()).starts, 30);
}

/// With three clusters 60° apart in a plane, any two of them serve equally as factors.
#[test]
fn tied_local_minima_are_doubtful() {
    let loadings = DMatrix::from_fn(9, 2, |item, factor| {
        let angle = (item / 3) as f64 * std::f64::consts::FRAC_PI_3;
        0.7 * if factor == 0 { angle.cos() } else { angle.sin() }
    });
    let rotated = rotate(Rotation::default(), &loadings);
    assert!(rotated.hits >= 3);
    assert!(rotated.is_doubtful());
}

#[test]
fn sensitivity_matches_finite_differences() {
    const STEP: f64 = 1e-4;
    for (rotation, loadings) in list_rotations() {
        let rotated = rotate(rotation.clone(), &loadings);
        let derivative = compute_sensitivity(&rotation, &loadings, &rotated.transformation).unwrap();
        for seed in 0..2 {
            let direction = create_random_matrix(loadings.nrows(), loadings.ncols(), seed).normalize();
            let change = |step: f64| {
                let [above, below] =
                    [step, -step].map(|step| rotate(rotation.clone(), &(&loadings + &direction * step)));
                (above.transformation - below.transformation) / (2.0 * step)
            };
            // Richardson's extrapolation.
            let expected = (change(STEP) * 4.0 - change(2.0 * STEP)) / 3.0;
            let predicted = &derivative * DMatrix::from_column_slice(direction.len(), 1, direction.as_slice());
            let error = (predicted - DMatrix::from_column_slice(expected.len(), 1, expected.as_slice())).norm();
            assert!(error < 1e-6 * derivative.amax(), "{rotation:?}: {error:e}");
        }
    }
}

#[test]
fn sensitivity_is_equivariant_under_signed_permutations() {
    let permutation = dmatrix![0.0, 0.0, -1.0; 1.0, 0.0, 0.0; 0.0, -1.0, 0.0];
    for rotation in [Rotation::default().kaiser(), Varimax.into()] {
        let transformation = rotate(rotation.clone(), &holzinger()).transformation;
        let unpermuted = compute_sensitivity(&rotation, &holzinger(), &transformation).unwrap();
        let permuted = compute_sensitivity(&rotation, &holzinger(), &(transformation * &permutation)).unwrap();
        assert_close(&permuted, &(permutation.transpose().kronecker(&DMatrix::identity(3, 3)) * unpermuted), 1e-8);
    }
}

#[test]
fn results_and_methods_round_trip_through_json() {
    let saved = (rotate(Rotation::default(), &holzinger()), Rotation::new(Oblimin::new(0.2)).describe());
    assert_eq!(
        serde_json::from_str::<(Rotated, RotationMethod)>(&serde_json::to_string(&saved).unwrap()).unwrap(),
        saved
    );
    assert_eq!(
        Rotation::new(Varimax).starts(50).describe().to_string(),
        "orthogonal varimax, at least 50 random starts"
    );
    assert_eq!(Rotation::none().kaiser().describe().to_string(), "none (echelon form)");
}
