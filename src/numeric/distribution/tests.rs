//! Tests of the distributions against R and closed forms.

use approx::assert_relative_eq;

use super::*;

/// x, df, noncentrality and the log of the tail away from the mean: R's `dpois` times `pchisq`, summed in logs.
const OUTER_TAILS: [[f64; 4]; 20] = [
    [3.84, 1.0, 0.0, -2.99486222718003],
    [0.00000001, 1.0, 0.0, -9.43613172628758],
    [85.3, 24.0, 0.0, -18.5808296879017],
    [5000.0, 3.0, 0.0, -2495.9669948169],
    [100.0, 1770.0, 0.0, -1712.3584482399],
    [50500.0, 50000.0, 0.0, -2.85976548797672],
    [200000.0, 50000.0, 0.0, -40349.7218594871],
    [2.0, 2.5, 4.0, -1.93945792334485],
    [30.0, 5.0, 3.0, -7.03125692718495],
    [3000.0, 2.0, 0.01, -1496.26985530349],
    [0.001, 4.0, 900.0, -465.820977859866],
    [42.0, 24.0, 18.0, -0.758540352875186],
    [85.3, 24.0, 18.0, -7.34059436304942],
    [40.0, 39.0, 1.0, -0.755226375791486],
    [192.8, 100.0, 250.0, -16.4685141501058],
    [10.0, 24.0, 3000.0, -1369.874612973],
    [9000.0, 24.0, 300.0, -2992.58062753331],
    [12480703.0, 20.0, 12470000.0, -2.73012291955003],
    [12480703.0, 20.0, 12600000.0, -145.652381732858],
    [1050000.0, 50000.0, 1000000.0, -0.693538100469248],
];

#[test]
fn both_tails_match_the_poisson_mixture() {
    for [x, df, ncp, expected] in OUTER_TAILS {
        let tails = LogTails::new(x, df, ncp);
        let outer = if x < df + ncp { tails.ln_lower } else { tails.ln_upper };
        assert_relative_eq!(outer, expected, max_relative = 1e-11);
        assert_relative_eq!(noncentral_cdf(x, df, ncp) + noncentral_sf(x, df, ncp), 1.0, epsilon = 1e-15);
    }
}

#[test]
fn one_degree_of_freedom_is_a_squared_normal_at_any_noncentrality() {
    for mean in [0.5_f64, 3.0, 4.5, 40.0, 1e4, 1e6] {
        for z in [-0.25, 0.0, 1.0, 6.0, 30.0] {
            let expected = normal_cdf(-z) + normal_cdf(-z - 2.0 * mean);
            assert_relative_eq!(noncentral_sf((mean + z).powi(2), 1.0, mean * mean), expected, max_relative = 1e-9);
        }
    }
}

#[test]
fn normal_distribution_matches_r() {
    let values = [
        (-37.0, 5.725571222524577e-300),
        (-8.0, 6.220960574271785e-16),
        (-3.0, 1.349898031630095e-3),
        (-0.9, 0.1840601253467595),
        (0.3, 0.6179114221889527),
        (2.0, 0.9772498680518208),
    ];
    for (z, p) in values {
        assert_relative_eq!(normal_cdf(z), p, epsilon = 0.0, max_relative = 2e-10);
        assert_relative_eq!(normal_quantile(p), z, max_relative = 1e-13);
    }
    assert_relative_eq!(normal_pdf(1.0), 0.24197072451914337);
    assert_eq!([normal_quantile(0.0), normal_quantile(1.0)], [f64::NEG_INFINITY, f64::INFINITY]);
    assert_eq!([normal_cdf(f64::NEG_INFINITY), normal_cdf(f64::INFINITY)], [0.0, 1.0]);
}

#[test]
fn quantiles_match_r() {
    assert_relative_eq!(chi_square_quantile(0.95, 24.0), 36.41502850181, max_relative = 1e-11);
    assert_relative_eq!(chi_square_quantile(1e-10, 1.0), 1.570796326795e-20, epsilon = 0.0, max_relative = 1e-10);
    assert_relative_eq!(chi_square_quantile(0.999, 50_000.0), 50982.91968547, max_relative = 1e-11);
    assert_relative_eq!(noncentral_quantile(0.95, 24.0, 18.0), 61.38134328059, max_relative = 1e-11);
    assert_relative_eq!(chi_square_sf(36.41502850181, 24.0), 0.05, max_relative = 1e-10);
}

#[test]
fn quantile_and_noncentrality_invert_the_distribution_function() {
    for df in [1.0, 2.5, 24.0, 1_770.0, 50_000.0] {
        for ncp in [0.5, 20.0, 3e3, 1.2e7, 1e11] {
            for p in [1e-12, 0.05, 0.5, 0.95, 0.999] {
                let x = noncentral_quantile(p, df, ncp);
                assert_relative_eq!(noncentral_cdf(x, df, ncp), p, epsilon = 0.0, max_relative = 1e-8);
                assert_relative_eq!(solve_noncentrality(x, df, p), ncp, max_relative = 1e-7);
            }
        }
    }
    assert_eq!(solve_noncentrality(30.0, 24.0, 0.95), 0.0);
    assert_eq!(solve_noncentrality(0.0, 24.0, 0.05), 0.0);
}

#[test]
fn extreme_arguments_give_a_probability_or_nan() {
    let values = [f64::NAN, -1.0, 0.0, 1e-300, 0.3, 1.0, 45.0, 1e18, 1e300, f64::MAX, f64::INFINITY];
    for x in values {
        for df in values {
            for ncp in values {
                let p = noncentral_cdf(x, df, ncp);
                let is_valid = !x.is_nan() && (0.3..=1e300).contains(&df) && (0.0..=1e300).contains(&ncp);
                assert!((0.0..=1.0).contains(&p) || (p.is_nan() && !is_valid), "{x:e} {df:e} {ncp:e}: {p}");
                for inverse in [noncentral_quantile(x, df, ncp), solve_noncentrality(x, df, ncp)] {
                    assert!(inverse >= 0.0 || inverse.is_nan(), "{x:e} {df:e} {ncp:e}: {inverse}");
                }
            }
        }
    }
}
