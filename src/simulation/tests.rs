//! Tests of populations and their samplers against analytic and published values.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use nalgebra::{DMatrix, DVector, Scalar};

use super::fleishman::FleishmanCubic;
use super::*;
use crate::base::error::Result;
use crate::base::rng::create_rng;
use crate::model::spec::{Op, Term};

fn parse_population(text: &str) -> Result<Population> {
    Population::from_spec(&text.parse()?)
}

fn create_matrix<T: Scalar, const COLUMNS: usize>(rows: &[[T; COLUMNS]]) -> DMatrix<T> {
    DMatrix::from_row_slice(rows.len(), COLUMNS, rows.as_flattened())
}

fn get_true_value(population: &Population, term: &str) -> Option<f64> {
    population.groups()[0].value(&Term::parse_list(term).unwrap()[0])
}

fn compute_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

fn create_sampler(population: &Population) -> PopulationSampler {
    population.create_samplers().unwrap().remove(0)
}

fn draw_rows(population: &Population, n: usize) -> DMatrix<f64> {
    let data = population.draw(n, 1).unwrap();
    let columns = population.names().iter().flat_map(|name| data.numeric(name).unwrap());
    DMatrix::from_iterator(n, population.names().len(), columns.copied())
}

fn create_reference_pattern() -> Pattern {
    Pattern::new(3, 5).factor_correlation(0.3).residual_variance(0.5).cross_loadings(0.3, 0.4).minor_loadings(0.05, 0.1)
}

#[test]
fn syntax_follows_the_tracing_rules() {
    let text = "g =~ 0.8*f + 0.5*h; f =~ 0.7*a + l*0.6*b; h =~ l*c; g ~ p*0.5*x; a ~~ 0.1*c; b ~~ 2*b
                x ~ 2*1; a ~ 1*1; both := l*p; l > p";
    let model = parse_population(text).unwrap();
    let expected = create_matrix(&[
        [1.0, 0.42, 0.268, 0.28],
        [0.42, 2.36, 0.144, 0.24],
        [0.268, 0.144, 1.0, 0.15],
        [0.28, 0.24, 0.15, 1.0],
    ]);
    let group = &model.groups()[0];
    assert_eq!(model.names(), ["a", "b", "c", "x"]);
    assert_relative_eq!(group.covariance().as_slice(), expected.as_slice(), epsilon = 1e-12);
    assert_relative_eq!(
        group.means().as_slice(),
        DVector::from_vec(vec![1.56, 0.48, 0.3, 2.0]).as_slice(),
        epsilon = 1e-12
    );
    assert_eq!(group.value(&Term::new("both", Op::Defined, "l * p")), Some(0.3));
    for (term, expected) in [("g ~~ g", 0.75), ("f ~~ f", 0.36), ("c ~~ a", 0.1), ("h =~ c", 0.6), ("h =~ a", 0.0)] {
        assert_abs_diff_eq!(get_true_value(&model, term).unwrap(), expected, epsilon = 1e-12);
    }
    assert_eq!(get_true_value(&model, "h =~ nobody"), None);
}

#[test]
fn loops_scales_and_new_means_are_consistent_with_parameters() {
    let model = parse_population("a ~ 0.4*b + 0.3*x; b ~ 0.2*a; b ~*~ 0.5*b").unwrap();
    assert_relative_eq!(
        model.groups()[0].covariance().diagonal().as_slice(),
        DVector::from_vec(vec![1.0, 4.0, 1.0]).as_slice(),
        epsilon = 1e-12
    );
    let shifted = model.with_means([1.0, 2.0, 3.0]).unwrap();
    assert_abs_diff_eq!(get_true_value(&shifted, "a ~ 1").unwrap(), 1.0 - 0.4 * 2.0 - 0.3 * 3.0, epsilon = 1e-12);
}

#[test]
fn impossible_population_error_names_its_cause() {
    let pair = || parse_population("a ~~ -0.8*b").unwrap();
    let matrix = |matrix| Population::from_covariance(["a", "b", "c"], matrix);
    let skewed = pair().with_shape(["a", "b"], 2.0, 7.0).unwrap();
    let with_mar = pair().with_missing(Missingness::at_random(["a"], 0.1, "b")).unwrap();
    let errors = [
        (parse_population("f =~ a + 0.5*b").err(), "`f =~ a` has no value"),
        (parse_population("f =~ c(0.5, 1.2)*a + 0.5*b").err(), "group 2: `a` would have the negative"),
        (parse_population("f =~ .3*a; g =~ .3*b; f ~~ 1.1*g").err(), "lies with f, g;"),
        (parse_population("a ~ 1*b; b ~ 1*a").err(), "loop"),
        (parse_population("a | 0*t1 + 1*t3").err(), "`a | t2` has no value"),
        (parse_population("a | 1*t1 + 0*t2").err(), "thresholds of `a`"),
        (parse_population("a ~ p*0.3*b; p > 0.5").err(), "`p > 0.5`"),
        (parse_population("a ~~ 1*a; a ~*~ 2*a").err(), "`a ~*~ a`"),
        (parse_population("f =~ 1*a + 1*b").err(), "lies with a, b;"),
        (parse_population("f =~ 1e200*a; a ~~ 1*a").err(), "finite"),
        (parse_population("f =~ .5*g; g =~ .5*f").err(), "at least one item"),
        (matrix(create_matrix(&[[1.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 1.0]])).err(), "lies with a, c;"),
        (matrix(create_matrix(&[[0.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])).err(), "lies with a;"),
        (matrix(create_matrix(&[[1.0, 0.0, 0.1], [0.0, 1.0, 0.0], [0.2, 0.0, 1.0]])).err(), "differs for a and c"),
        (matrix(DMatrix::identity(2, 2)).err(), "expected 3 by 3"),
        (pair().with_shape(["b"], 2.0, 3.0).err(), "`b` cannot be given"),
        (pair().with_shape(["b"], f64::NAN, 3.0).err(), "`b` cannot be given"),
        (pair().with_shape(["B"], 0.0, 1.0).err(), "did you mean `b`"),
        (skewed.draw(9, 1).err(), "`a` and `b` cannot correlate"),
        (pair().with_proportions(["a"], [0.5, 0.6]).err(), "add up to 1"),
        (with_mar.with_missing(Missingness::completely_at_random(["b"], 0.1)).err(), "`b` decides"),
        (pair().draw(0, 1).err(), "at least 1"),
        (pair().draw(usize::MAX, 1).err(), "too many cells"),
        (Pattern::new(0, 5).population(1).err(), "at least one factor"),
        (Pattern::new(9, usize::MAX).population(1).err(), "too many items"),
        (create_reference_pattern().cross_loadings(0.3, 0.3).population(1).err(), "whole number"),
        (create_reference_pattern().factor_correlation(-0.5).population(1).err(), "factor_correlation"),
        (Pattern::new(2, 3).cross_loadings(0.8, 0.33).population(1).err(), "`x1` would have"),
    ];
    for (error, expected) in errors {
        let error = error.map(|error| error.to_string()).unwrap_or_default();
        assert!(error.contains(expected), "expected {expected}, got {error}");
    }
}

#[test]
fn cubics_have_the_published_coefficients() {
    // Fleishman (1978), Table 1.
    for (skewness, kurtosis, expected) in [
        (1.75, 3.75, [0.929_660_52, 0.399_496_67, -0.036_466_99]),
        (1.5, 3.75, [0.865_886_20, 0.221_027_62, 0.027_220_70]),
    ] {
        let FleishmanCubic { b, c, d } = FleishmanCubic::from_shape(skewness, kurtosis).unwrap();
        assert_abs_diff_eq!([b, c, d][..], expected, epsilon = 1e-6);
    }
    assert_eq!(FleishmanCubic::from_shape(0.0, 0.0), Some(FleishmanCubic::NORMAL));
}

#[test]
fn cubics_have_their_moments_by_quadrature() {
    let expectation = |f: &dyn Fn(f64) -> f64| {
        (-150..=150).map(|k| f64::from(k) / 10.0).map(|z| 0.1 * f(z) * (-0.5 * z * z).exp()).sum::<f64>()
            / std::f64::consts::TAU.sqrt()
    };
    for skewness in [-3.0, -1.0, 0.0, 0.5, 2.0, 4.0] {
        for kurtosis_offset in [0.0, 1.0, 5.0, 20.0, 60.0] {
            let kurtosis = 1.7 * skewness * skewness - 1.1 + kurtosis_offset;
            let cubic =
                FleishmanCubic::from_shape(skewness, kurtosis).unwrap_or_else(|| panic!("{skewness}, {kurtosis}"));
            let moments = [1, 2, 3, 4].map(|power| expectation(&|z| cubic.evaluate(z).powi(power)));
            assert_abs_diff_eq!(moments[..], [0.0, 1.0, skewness, kurtosis + 3.0], epsilon = 1e-8);
        }
    }
}

#[test]
fn skewed_rows_keep_their_means_and_covariances() {
    let covariance = create_matrix(&[[4.0, 1.2, -0.8], [1.2, 1.0, -0.3], [-0.8, -0.3, 1.0]]);
    let normal = Population::from_covariance(["a", "b", "c"], covariance.clone()).unwrap();
    let model = normal.with_means([5.0, 0.0, -1.0]).unwrap().with_shape(["a", "b"], 1.75, 3.75).unwrap();
    let drawn = draw_rows(&model, 400_001);
    let centred = drawn.map_with_location(|_, j, value| value - [5.0, 0.0, -1.0][j]);
    assert!(centred.row_mean().amax() < 0.01);
    assert_relative_eq!((centred.tr_mul(&centred) / 400_001.0).as_slice(), covariance.as_slice(), max_relative = 0.02);
    for (j, deviation, expected) in [(0, 2.0, [1.75, 6.75]), (2, 1.0, [0.0, 3.0])] {
        let moments =
            [3, 4].map(|power| compute_mean(centred.column(j).iter().map(|value| (value / deviation).powi(power))));
        assert_relative_eq!(moments[..], expected, epsilon = 0.02, max_relative = 0.025);
    }
}

#[test]
fn wishart_draws_have_the_moments_of_sample_covariances() {
    const DRAWS: u64 = 10_000;
    let covariance = DMatrix::from_fn(19, 19, |i, j| 0.8_f64.powi(i.abs_diff(j) as i32) * ((i + 1) * (j + 1)) as f64);
    let mut sampler = create_sampler(&Pattern::new(1, 19).population(1).unwrap().with_means([3.0; 19]).unwrap());
    sampler.set_covariance(&covariance).unwrap();
    for n in [30, 6] {
        let draw = |index| sampler.draw_moments(n, &mut create_rng(1, b"wisharts", 0, index)).unwrap().clone();
        let draws: Vec<_> = (0..DRAWS).map(draw).collect();
        assert_eq!(draws[0].covariance.rank(1e-9), 19.min(n - 1));
        for (i, j) in [(0, 0), (0, 1), (18, 18), (18, 15), (3, 17)] {
            let variance = (covariance[(i, j)].powi(2) + covariance[(i, i)] * covariance[(j, j)]) / (n - 1) as f64;
            let scores = || draws.iter().map(|draw| (draw.covariance[(i, j)] - covariance[(i, j)]) / variance.sqrt());
            assert_abs_diff_eq!(compute_mean(scores()), 0.0, epsilon = 0.04);
            assert_abs_diff_eq!(compute_mean(scores().map(|score| score * score)), 1.0, epsilon = 0.08);
            let mean_covariance =
                compute_mean(draws.iter().map(|draw| (draw.means[i] - 3.0) * (draw.means[j] - 3.0))) * n as f64;
            assert_abs_diff_eq!(mean_covariance, covariance[(i, j)], epsilon = 0.06 * ((i + 1) * (j + 1)) as f64);
        }
    }
}

#[test]
fn draw_depends_only_on_its_rng() {
    let mut used = create_sampler(&create_reference_pattern().population(1).unwrap());
    let mut fresh = used.clone();
    let create_rng = |index| create_rng(1, b"anything", 0, index);
    let other = used.draw_moments(100, &mut create_rng(0)).unwrap().clone();
    used.draw_rows(&mut DMatrix::zeros(70, 15), &mut create_rng(2)).unwrap();
    let drawn = fresh.draw_moments(9, &mut create_rng(1)).unwrap();
    assert_eq!(used.draw_moments(9, &mut create_rng(1)).unwrap(), drawn);
    assert_ne!(*drawn, other);
}

#[test]
fn pattern_redraws_only_its_minor_loadings() {
    // The variance of a standard normal within ±a is 1 − 2aφ(a)/(2Φ(a) − 1).
    for (limit, variance) in [(0.1, 0.773_741), (0.045, 0.242_019)] {
        let model = create_reference_pattern().minor_loadings(0.05, limit).population(1).unwrap();
        let true_values = ["f1 =~ x1", "f2 =~ x2", "f1 =~ x12", "f2 =~ x3"].map(|term| get_true_value(&model, term));
        assert_eq!(true_values, [Some(0.7), Some(0.3), Some(0.3), None]);
        let mut sampler = create_sampler(&model);
        let mut minor = Vec::new();
        let correlations = DMatrix::from_element(3, 3, 0.3) + DMatrix::identity(3, 3) * 0.7;
        for index in 0..2_000 {
            sampler.draw_moments(100, &mut create_rng(1, b"patterns", 0, index)).unwrap();
            let loadings = sampler.redrawn_loadings().unwrap();
            let expected = loadings * &correlations * loadings.transpose() + DMatrix::identity(15, 15) * 0.5;
            assert_relative_eq!(sampler.covariance().as_slice(), expected.as_slice(), epsilon = 1e-12);
            minor.extend(loadings.iter().filter(|loading| loading.abs() <= limit).map(|loading| loading / 0.05));
        }
        assert_eq!(minor.len(), 2_000 * (45 - 15 - 6));
        assert_relative_eq!(compute_mean(minor.iter().map(|z| z * z)), variance, max_relative = 0.02);
    }
    let draw_loading = |seed| {
        get_true_value(
            &create_reference_pattern().minor_draw(MinorDraw::PerCondition).population(seed).unwrap(),
            "f2 =~ x3",
        )
        .unwrap()
    };
    assert_eq!(draw_loading(1), draw_loading(1));
    assert_ne!(draw_loading(1), draw_loading(2));
}

#[test]
fn categories_have_specified_proportions() {
    let model = parse_population("a ~~ 4*a + 1*b; a ~ 1*1; a | 1*t1 + 3*t2").unwrap();
    let model = model.with_proportions(["b"], [0.5, 0.4, 0.1]).unwrap();
    assert_abs_diff_eq!(get_true_value(&model, "b | t2").unwrap(), 1.281_551_6, epsilon = 1e-6);
    let drawn = draw_rows(&model, 100_000);
    for (j, expected) in [(0, [0.5, 0.3413, 0.1587]), (1, [0.5, 0.4, 0.1])] {
        let proportions =
            [1.0, 2.0, 3.0].map(|category| compute_mean(drawn.column(j).iter().map(|&x| f64::from(x == category))));
        assert_abs_diff_eq!(proportions[..], expected, epsilon = 0.005);
    }
    // Sheppard: both lie below their medians with probability 1/4 + asin(ρ)/2π.
    assert_abs_diff_eq!(
        compute_mean(drawn.row_iter().map(|row| f64::from(row.sum() == 2.0))),
        1.0 / 3.0,
        epsilon = 0.005
    );
}

#[test]
fn missing_values_have_specified_rates_and_mask() {
    let model = Pattern::new(1, 4).population(1).unwrap().with_proportions(["x1"], [0.5, 0.5]).unwrap();
    let rules = [
        Missingness::completely_at_random(["x2"], 0.3),
        Missingness::at_random(["x3"], 0.2, "x1"),
        Missingness::from_mask(["x4", "x1"], create_matrix(&[[true, false], [false, false]])),
    ];
    let drawn = draw_rows(&rules.into_iter().try_fold(model, Population::with_missing).unwrap(), 100_000);
    let rate = |j: usize, cause| {
        compute_mean(drawn.row_iter().filter(|row| row[0] == cause).map(|row| f64::from(row[j].is_nan())))
    };
    let rates = [rate(1, 1.0), rate(1, 2.0), rate(2, 1.0), rate(2, 2.0)];
    assert_abs_diff_eq!(rates[..], [0.3, 0.3, 0.1, 0.3], epsilon = 0.008);
    assert!(drawn.column(3).iter().enumerate().all(|(row, value)| value.is_nan() == (row < 50_000)));
}

#[test]
fn groups_are_drawn_in_order_and_labelled() {
    let data = parse_population("a ~ c(0, 100)*1").unwrap().draw_groups(&[2, 3], 1).unwrap();
    assert_eq!(data.text("group").unwrap(), ["1", "1", "2", "2", "2"]);
    let high: Vec<_> = data.numeric("a").unwrap().iter().map(|&value| value > 50.0).collect();
    assert_eq!(high, [false, false, true, true, true]);
}
