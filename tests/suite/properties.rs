//! Invariance properties: the fit does not depend on the items' scale, sign or order, or on the rotation.

use approx::assert_relative_eq;
use esem::model::FactorScale;
use esem::nalgebra::DMatrix;
use esem::rotation::{BiGeomin, CrawfordFerguson, Geomin, Quartimin, Rotation, Varimax};
use esem::{Analysis, Data, Fit, Method, Spec};
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::support::{HS_ITEMS, check_cases, load_data};

/// Random data of three correlated factors with four items each.
struct RandomSample {
    rng: ChaCha8Rng,
    columns: Vec<(String, Vec<f64>)>,
}

impl RandomSample {
    fn new(seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let n = rng.random_range(200..600);
        let normal = |rng: &mut ChaCha8Rng| (0..n).map(|_| rng.sample(StandardNormal)).collect::<Vec<f64>>();
        let mix = |weight: f64, a: &[f64], b: &[f64]| {
            a.iter().zip(b).map(|(a, b)| weight * a + (1.0 - weight * weight).sqrt() * b).collect::<Vec<f64>>()
        };
        let general = normal(&mut rng);
        let factors: Vec<_> = (0..3).map(|_| mix(0.6, &general, &normal(&mut rng))).collect();
        let columns = (0..12)
            .map(|i| (format!("y{i}"), mix(rng.random_range(0.45..0.85), &factors[i / 4], &normal(&mut rng))))
            .collect();
        Self { rng, columns }
    }

    fn to_data(&self) -> Data {
        Data::from_columns(self.columns.clone()).unwrap()
    }

    /// Applies a random shift, scale and sign to each item.
    fn rescale(&mut self) {
        for (_, values) in &mut self.columns {
            let scale = 10_f64.powf(self.rng.random_range(-4.0..4.0)) * if self.rng.random() { 1.0 } else { -1.0 };
            let shift = self.rng.random_range(-50.0..50.0);
            for value in values.iter_mut() {
                *value = scale * (*value + shift);
            }
        }
    }

    /// A confirmatory, a second-order, a structural and two exploratory models, with the items in a random order.
    fn create_specs(&mut self) -> Vec<Spec> {
        let mut items: Vec<String> = self.columns.iter().map(|(name, _)| name.clone()).collect();
        for items in items.chunks_mut(4) {
            items.shuffle(&mut self.rng);
        }
        let simple =
            items.chunks(4).zip(["a", "b", "c"]).fold(Spec::new(), |spec, (items, factor)| spec.factor(factor, items));
        items.shuffle(&mut self.rng);
        vec![
            simple.clone().factor("g", ["a", "b", "c"]),
            simple.clone().regression("c", ["b"]).regression("b", ["a"]).covariance("y0", "y5"),
            simple,
            Spec::efa(3, &items),
            Spec::efa(3, &items).covariance("y0", "y5"),
        ]
    }
}

fn get_chi_square(fit: &Fit) -> f64 {
    fit.indices().unwrap_or_else(|| panic!("{:?}", fit.diagnostics())).leading().chisq.unwrap()
}

#[test]
fn fit_is_invariant_to_item_scale_sign_and_order() {
    check_cases(0..12, |seed| {
        let mut case = RandomSample::new(seed);
        let method = [Method::Ml, Method::Mlr, Method::Gls, Method::Mlm, Method::Dwls, Method::Ml][seed as usize % 6];
        let fit_all = |case: &mut RandomSample| -> Vec<Fit> {
            let data = case.to_data();
            let analyses = case.create_specs().into_iter().map(|spec| Analysis::new(spec).method(method));
            analyses
                .map(|analysis| if seed % 2 == 0 { analysis } else { analysis.means() }.fit(&data).unwrap())
                .collect()
        };
        let before = fit_all(&mut case);
        case.rescale();
        for (before, after) in before.iter().zip(fit_all(&mut case)) {
            assert_relative_eq!(get_chi_square(before), get_chi_square(&after), max_relative = 1e-4);
            let [actual, expected] =
                [before, &after].map(|fit| fit.estimate("y3 ~~ y3").unwrap().standardised.unwrap());
            assert_relative_eq!(actual.value, expected.value, epsilon = 1e-5);
            assert_relative_eq!(actual.standard_error.unwrap(), expected.standard_error.unwrap(), max_relative = 1e-3);
        }
    });
}

#[test]
fn marker_and_unit_variance_have_same_standardised_solution() {
    check_cases(20..24, |seed| {
        let mut case = RandomSample::new(seed);
        case.rescale();
        for spec in case.create_specs() {
            let [marker, unit] = [FactorScale::Marker, FactorScale::UnitVariance]
                .map(|scale| Analysis::new(spec.clone()).factor_scale(scale).fit(&case.to_data()).unwrap());
            for (actual, expected) in marker.groups()[0].parameters().iter().zip(unit.groups()[0].parameters()) {
                let actual = actual.standardised.unwrap();
                let expected = expected.standardised.unwrap();
                assert_relative_eq!(actual.value, expected.value, epsilon = 1e-5);
                assert_relative_eq!(
                    actual.standard_error.unwrap_or(0.0),
                    expected.standard_error.unwrap_or(0.0),
                    epsilon = 1e-5
                );
            }
        }
    });
}

#[test]
fn every_rotation_implies_the_same_covariances() {
    check_cases(30..34, |seed| {
        let mut case = RandomSample::new(seed);
        case.rescale();
        let fit = Analysis::new(case.create_specs().remove(3)).fit(&case.to_data()).unwrap();
        let implied = &fit.statistics().unwrap().groups[0].implied.covariance;
        let rotations = [
            Rotation::none(),
            Varimax.into(),
            Rotation::new(Quartimin).kaiser(),
            Rotation::new(Geomin::new(0.5)).orthogonal(),
            CrawfordFerguson::parsimax().into(),
            BiGeomin::default().into(),
        ];
        check_cases(rotations, |rotation| {
            let rotated = fit.rotate(rotation).unwrap();
            let group = &rotated.groups()[0];
            let loadings = group.loadings();
            let mut rebuilt = &loadings.values * &group.factor_covariances().values * loadings.values.transpose();
            for (i, item) in loadings.rows.iter().enumerate() {
                rebuilt[(i, i)] += group.estimate(&format!("{item} ~~ {item}")).unwrap().estimate.value;
            }
            let relative_errors = DMatrix::from_fn(12, 12, |i, j| {
                (rebuilt[(i, j)] - implied[(i, j)]) / (implied[(i, i)] * implied[(j, j)]).sqrt()
            });
            assert!(relative_errors.amax() < 1e-6, "{}: {}", rotated.rotations()[0].method, relative_errors.amax());
            assert_eq!(rotated.indices(), fit.indices());
        });
    });
}

#[test]
fn factor_order_and_signs_do_not_depend_on_seed() {
    let loadings = |seed| {
        Analysis::new(Spec::efa(3, HS_ITEMS)).seed(seed).fit(&load_data("hs.csv")).unwrap().groups()[0]
            .loadings()
            .values
    };
    let first = loadings(1);
    assert!([(2, 0), (4, 1), (7, 2)].iter().all(|&main| first[main] > 0.7));
    check_cases(2..8, |seed| {
        assert_relative_eq!(loadings(seed).as_slice(), first.as_slice(), epsilon = 1e-6);
    });
}

#[test]
fn refit_matches_fit_and_does_not_depend_on_previous_refits() {
    let mut parent = RandomSample::new(40);
    let other = [RandomSample::new(41), RandomSample::new(42)];
    for spec in parent.create_specs() {
        let analysis = Analysis::new(spec);
        let fit = analysis.fit(&parent.to_data()).unwrap();
        let prepared = fit.prepared().unwrap();
        let samples = other.each_ref().map(|case| prepared.samples_of(&case.to_data()).unwrap());
        let expected = analysis.fit(&other[0].to_data()).unwrap().statistics().unwrap().test.statistic;
        check_cases([fit.workspace().unwrap(), prepared.workspace()], |mut workspace| {
            let [first, _, repeated] =
                [0, 1, 0].map(|index| workspace.refit(&samples[index]).unwrap().statistics().unwrap().test.statistic);
            assert_relative_eq!(first, expected, epsilon = 1e-5);
            assert_eq!(first.to_bits(), repeated.to_bits());
        });
    }
}

#[test]
fn weak_marker_of_either_sign_reaches_minimum() {
    check_cases(50..90, |seed| {
        let mut case = RandomSample::new(seed);
        for value in &mut case.columns[0].1 {
            *value += 12.0 * case.rng.sample::<f64, _>(StandardNormal);
        }
        let spec = Spec::parse("a =~ y0 + y1 + y2 + y3; b =~ y4 + y5 + y6 + y7; c =~ y8 + y9 + y10 + y11").unwrap();
        let [marker, unit] = [FactorScale::Marker, FactorScale::UnitVariance]
            .map(|scale| Analysis::new(spec.clone()).factor_scale(scale).fit(&case.to_data()).unwrap());
        let [actual, expected] = [&marker, &unit].map(|fit| fit.statistics().unwrap().test.statistic);
        assert_relative_eq!(actual, expected, epsilon = 1e-4);
        assert!(marker.is_admissible(), "seed {seed}: {:?}", marker.diagnostics());
    });
}
