//! Minima from GPArotation 2026.8.2 (20 random starts, `eps = 1e-8`), and from closed forms.

use super::*;

#[test]
fn minima_match_gparotation() {
    // The criterion, the sum of the absolute loadings and the determinant of the correlations.
    // GPArotation's bi-quartimin lacks the factor ¼.
    #[rustfmt::skip]
    let cases = [
        (Rotation::new(Geomin::default()), harman(), [0.4825862890, 21.2545399, 0.4953280]),
        (Rotation::new(Geomin::new(0.01)).orthogonal(), harman(), [1.3886947138, 25.3599179, 1.0]),
        (Rotation::new(Geomin::default()).kaiser(), harman(), [0.9274271315, 21.0422360, 0.4822263]),
        (Quartimin.into(), harman(), [0.1956703799, 21.3065437, 0.5559627]),
        (Oblimin::default().into(), harman(), [0.1956703799, 21.3065437, 0.5559627]),
        (Oblimin::new(-0.5).into(), harman(), [0.5494162883, 21.2981219, 0.6310301]),
        (Rotation::new(Oblimin::new(0.3)).kaiser(), harman(), [-0.1292007693, 22.3576082, 0.2891129]),
        (Varimax.into(), harman(), [-0.6286677771, 26.4845034, 1.0]),
        (Rotation::new(Varimax).kaiser(), harman(), [-2.0466223016, 26.8636099, 1.0]),
        (Quartimax.into(), harman(), [-1.0337244395, 25.6380899, 1.0]),
        (Rotation::new(CrawfordFerguson::new(0.3)), harman(), [1.5800433512, 21.5517961, 0.6501688]),
        (Rotation::new(CrawfordFerguson::varimax()), harman(), [0.4010837599, 21.2820748, 0.5918519]),
        (Rotation::new(CrawfordFerguson::equamax()).orthogonal(), harman(), [1.1137312675, 26.7826631, 1.0]),
        (Rotation::new(CrawfordFerguson::parsimax()), harman(), [0.7447158384, 21.3912926, 0.6225011]),
        (Rotation::new(CrawfordFerguson::factor_parsimony()), harman(), [4.7081109505, 21.7805797, 0.6707459]),
        (BiGeomin::new(0.01).into(), harman(), [0.8209851331, 25.2766548, 0.9798163]),
        (Rotation::new(BiGeomin::new(0.01)).orthogonal(), harman(), [0.8312091329, 25.4637778, 1.0]),
        (BiQuartimin.into(), harman(), [0.1086753455 / 4.0, 25.2567356, 0.9723839]),
        (Rotation::new(BiQuartimin).orthogonal(), harman(), [0.1176037494 / 4.0, 25.4430109, 1.0]),
        (create_holzinger_target(&[]).into(), holzinger(), [0.2206977716, 7.6566201, 0.7738685]),
        (Rotation::new(create_holzinger_target(&[])).orthogonal(), holzinger(), [0.4468442670, 8.5687344, 1.0]),
        (create_valued_target().into(), holzinger(), [0.1026562397, 7.6470793, 0.8088257]),
    ];
    for (rotation, loadings, [value, sum, determinant]) in cases {
        let rotated = rotate(rotation.clone(), &loadings);
        assert!(rotated.converged, "{rotation:?}");
        assert!((rotated.value - value).abs() < 1e-9, "{rotation:?}: {}", rotated.value);
        assert!((rotated.loadings.abs().sum() - sum).abs() < 1e-5, "{rotation:?}");
        assert!((rotated.correlations.determinant() - determinant).abs() < 1e-6, "{rotation:?}");
    }
}

#[test]
fn geomin_gives_visual_textual_and_speed_at_every_vector_width() {
    #[rustfmt::skip]
    let loadings = dmatrix![
        0.611025, 0.170460, 0.012465; 0.533604, 0.033321, -0.141438; 0.704597, -0.093950, 0.001519;
        0.009092, 0.844970, 0.003552; -0.083437, 0.895155, 0.009106; 0.068900, 0.810141, -0.015679;
        -0.254511, 0.010100, 0.775183; 0.011469, -0.073546, 0.743844; 0.311852, -0.002220, 0.480788
    ];
    let correlations = dmatrix![1.0, 0.372632, 0.431614; 0.372632, 1.0, 0.305589; 0.431614, 0.305589, 1.0];
    run_at_every_simd_width(|| {
        let rotated = rotate(Rotation::default(), &holzinger());
        assert_close(&rotated.loadings, &loadings, 1e-6);
        assert_close(&rotated.correlations, &correlations, 1e-6);
        assert_close(
            &rotate(Quartimin, &create_unrotated(&create_clusters(9, 3), 0.4, 1)).loadings,
            &create_clusters(9, 3),
            1e-9,
        );
    });
}

/// Simulated loadings, from which GPArotation without random starts stops at the higher local minimum.
#[test]
fn second_local_minimum_is_reported() {
    #[rustfmt::skip]
    let loadings = dmatrix![
        0.679, 0.026, -0.276; 0.866, -0.062, -0.093; 0.715, -0.237, -0.150; 0.816, -0.264, -0.166;
        0.326, 0.505, 0.126; 0.561, 0.262, -0.028; 0.817, 0.283, -0.005; 0.739, 0.446, -0.034;
        0.456, -0.021, 0.443; 0.784, -0.278, 0.215; 0.683, -0.215, 0.109; 0.831, -0.020, 0.172
    ];
    for seed in 0..20 {
        let rotated = try_rotate(&Rotation::default(), &loadings, seed).unwrap();
        assert!((rotated.value - 0.4747549297).abs() < 1e-9);
        assert!(rotated.rivals.iter().any(|rival| (rival.value - 0.4967489830).abs() < 1e-9));
        assert_eq!(rotated.hits + rotated.rivals.iter().map(|rival| rival.hits).sum::<usize>(), rotated.starts);
    }
    let one_start = try_rotate(&Rotation::default().starts(1), &loadings, 1).unwrap();
    assert!(one_start.starts > 1);
    assert!(one_start.hits >= 3);
}

#[test]
fn perfect_clusters_are_recovered_at_any_size() {
    for (items, factors) in [(4, 2), (20, 5), (49, 7), (300, 15)] {
        let pattern = create_clusters(items, factors);
        let rotated = rotate(Quartimin, &create_unrotated(&pattern, 0.3, 2));
        assert_close(&rotated.loadings, &pattern, 1e-9);
        assert!((rotated.correlations[(0, 1)] - 0.3).abs() < 1e-9);
        assert!(rotated.converged);
        assert!(!rotated.is_doubtful());
        assert_close(&rotate(Geomin::default(), &create_unrotated(&pattern, 0.0, 3)).loadings, &pattern, 1e-9);
    }
}

/// The criterion is zero for any correlations of the general factor, so only the constraint determines them.
#[test]
fn a_perfect_bifactor_pattern_keeps_its_general_factor_uncorrelated() {
    let mut pattern = (create_clusters(15, 3) * 0.6).insert_column(0, 0.0);
    pattern.set_column(0, &create_random_matrix(15, 1, 4).map(|noise| 0.55 + 0.25 * noise).column(0));
    let loadings = create_unrotated(&pattern, 0.0, 5);
    let rotated = rotate(BiQuartimin, &loadings);
    assert_close(&rotated.loadings, &pattern, 1e-8);
    assert_close(&rotated.correlations, &DMatrix::identity(4, 4), 1e-8);
    assert!(compute_sensitivity(&BiQuartimin.into(), &loadings, &rotated.transformation).is_some());
}

#[test]
fn the_echelon_form_is_the_cholesky_factor() {
    let loadings = harman();
    let first_rows = loadings.rows(0, 4);
    let cholesky = (first_rows * first_rows.transpose()).cholesky().unwrap().l();
    assert_close(&rotate(Rotation::none(), &loadings).loadings.rows(0, 4).abs(), &cholesky.abs(), 1e-10);
}

#[test]
fn echelon_form_skips_dependent_rows() {
    let pattern = create_clusters(9, 3);
    let rotated = rotate(Rotation::none(), &create_unrotated(&pattern, 0.0, 6));
    assert_close(&rotated.loadings, &pattern, 1e-12);
    assert!(!rotated.is_doubtful());
}
