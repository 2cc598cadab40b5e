//! Tests of the fit indices against lavaan's values and closed forms.

use approx::assert_relative_eq;
use nalgebra::{DMatrix, DVector};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::*;
use crate::moments::{Convention, Family, GroupStatistics, Layout, Moment, Moments, Test};

#[derive(Deserialize)]
struct Case {
    name: String,
    family: Family,
    free_parameters: usize,
    logl: Option<f64>,
    unrestricted_logl: Option<f64>,
    test: Test,
    baseline: Test,
    groups: Vec<Group>,
    expected: Map<String, Value>,
}

#[derive(Deserialize)]
struct Group {
    n: usize,
    threshold_counts: Vec<usize>,
    fixed: usize,
    discrepancy: f64,
    total_discrepancy: Option<f64>,
    sample: FlatMoments,
    implied: FlatMoments,
}

#[derive(Deserialize)]
struct FlatMoments {
    covariance: Vec<f64>,
    means: Vec<f64>,
    thresholds: Vec<f64>,
    slopes: Vec<f64>,
}

impl FlatMoments {
    fn to_moments(&self, p: usize) -> Moments {
        Moments {
            covariance: DMatrix::from_column_slice(p, p, &self.covariance),
            means: DVector::from_column_slice(&self.means),
            thresholds: DVector::from_column_slice(&self.thresholds),
            slopes: DMatrix::from_column_slice(p, self.slopes.len() / p, &self.slopes),
        }
    }
}

fn create_names(count: usize) -> Vec<String> {
    (0..count).map(|i| format!("v{i}")).collect()
}

impl Group {
    fn to_statistics(&self) -> GroupStatistics {
        let p = self.threshold_counts.len();
        GroupStatistics {
            layout: Layout::new(create_names(p))
                .with_means(!self.sample.means.is_empty())
                .with_thresholds(self.threshold_counts.clone())
                .with_fixed(self.fixed)
                .with_conditioning(create_names(self.sample.slopes.len() / p)),
            n: self.n,
            discrepancy: self.discrepancy,
            sample: self.sample.to_moments(p),
            implied: self.implied.to_moments(p),
            total_discrepancy: self.total_discrepancy,
        }
    }
}

impl Case {
    fn load_all() -> Vec<Self> {
        let file: Value = serde_json::from_str(include_str!("../../tests/data/fit_indices.json")).unwrap();
        Vec::deserialize(&file["cases"]).unwrap()
    }

    fn to_statistics(&self) -> FitStatistics {
        FitStatistics {
            convention: Convention::Lavaan,
            levels: None,
            family: self.family,
            free_parameters: self.free_parameters,
            test: self.test,
            baseline: Some(self.baseline),
            log_likelihood: self.logl,
            saturated_log_likelihood: self.unrestricted_logl,
            groups: self.groups.iter().map(Group::to_statistics).collect(),
        }
    }
}

/// The tests and moments of one of lavaan's fits, under the default convention.
pub(crate) fn load_lavaan_fit(name: &str) -> FitStatistics {
    let statistics = Case::load_all().iter().find(|case| case.name == name).unwrap().to_statistics();
    FitStatistics { convention: Convention::Standard, ..statistics }
}

#[track_caller]
pub(crate) fn assert_close(value: impl Into<Option<f64>>, expected: f64, tolerance: f64) {
    assert_relative_eq!(value.into().unwrap(), expected, epsilon = tolerance);
}

fn get_entry(indices: &FitIndices, key: &str) -> Option<f64> {
    indices.entries().into_iter().find(|(name, _)| name == key).unwrap_or_else(|| panic!("no {key}")).1
}

#[test]
fn every_index_matches_lavaan_given_its_moments() {
    let mut mismatches = Vec::new();
    for case in Case::load_all() {
        let indices = FitIndices::new(&case.to_statistics());
        // lavaan's GFI includes the means in the explained sum of squares.
        let has_means = case.to_statistics().groups[0].layout.moments().any(|moment| matches!(moment, Moment::Mean(_)));
        for (key, expected) in case.expected.iter().filter(|(key, _)| !(has_means && key.ends_with("gfi"))) {
            // lavaan's interval bounds have a lower precision.
            let tolerance = if key.contains("_ci_") { 1e-6 } else { 1e-8 };
            match (get_entry(&indices, key), expected.as_f64()) {
                (None, None) => {}
                (Some(actual), Some(reference))
                    if (actual - reference).abs() <= tolerance * reference.abs().max(1.0) => {}
                (actual, reference) => {
                    mismatches.push(format!("{}: {key} is {actual:?}, not {reference:?}", case.name))
                }
            }
        }
    }
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn single_indices_return_the_leading_version() {
    let versions = [
        ("holzinger", Version::Plain, "", ""),
        ("GLS", Version::Plain, "", ""),
        ("groups with means, MLM", Version::Robust, "_scaled", "_robust"),
        ("FIML, MLR", Version::Robust, "_scaled", "_robust"),
        ("ordinal", Version::Robust, "_scaled", "_robust"),
        ("mixed with covariates", Version::Scaled, "_scaled", "_scaled"),
    ];
    for (case, version, test_suffix, index_suffix) in versions {
        let statistics = load_lavaan_fit(case);
        let indices = FitIndices::new(&statistics);
        assert_eq!(indices.leading().version, version, "{case}");
        assert_eq!(indices.leading().chisq, ChiSquare.compute(&statistics), "{case}");
        assert_eq!(indices.leading().cfi, Cfi.compute(&statistics), "{case}");
        for &name in NAMES {
            let suffix = match name {
                "chisq" | "pvalue" | "chisq_ratio" | "nfi" => test_suffix,
                "cfi" | "tli" | "rmsea" | "mc" | "gamma_hat" => index_suffix,
                _ => "",
            };
            let index = by_name(name).unwrap();
            assert_eq!(index.name(), name);
            assert_eq!(index.compute(&statistics), get_entry(&indices, &format!("{name}{suffix}")), "{case}: {name}");
            assert_eq!(indices.get(&name.to_uppercase()).ok(), index.compute(&statistics), "{case}: {name}");
        }
    }
}

#[test]
fn a_corrected_statistic_is_never_compared_with_an_uncorrected_baseline() {
    let mut statistics = load_lavaan_fit("FIML, MLR");
    statistics.baseline.as_mut().unwrap().corrected = None;
    assert_eq!(Cfi.compute(&statistics), None);
    assert!(Rmsea.compute(&statistics).is_some());
}

#[test]
fn default_convention_divides_by_n_minus_one() {
    let indices = FitIndices::new(&load_lavaan_fit("holzinger"));
    let discrepancy: f64 = (85.30552 - 24.0) / 300.0;
    assert_close(indices.plain.rmsea, (discrepancy / 24.0).sqrt(), 1e-7);
    assert_close(indices.plain.mc, (-discrepancy / 2.0).exp(), 1e-7);
    assert_close(indices.plain.gamma_hat, 9.0 / (9.0 + 2.0 * discrepancy), 1e-7);
}

#[test]
fn rmsea_interval_is_accurate_at_large_noncentrality() {
    let mut statistics = load_lavaan_fit("holzinger");
    statistics.test = Test::new(12_480_703.37, 20);
    statistics.groups[0].n = 20_000_000;
    let indices = FitIndices::new(&statistics);
    // From SciPy.
    assert_close(indices.plain.rmsea_ci_lower, 0.176558, 1e-6);
    assert_close(indices.plain.rmsea_ci_upper, 0.176722, 1e-6);
}

#[test]
fn a_saturated_model_has_no_test() {
    let mut statistics = load_lavaan_fit("holzinger");
    statistics.test = Test::new(1e-11, 0);
    // Even if the baseline fits, rounding error must not make the CFI 0.
    statistics.baseline = Some(Test::new(30.0, 36));
    let indices = FitIndices::new(&statistics);
    for key in ["pvalue", "chisq_ratio", "tli", "rmsea", "rmsea_ci_lower", "rmsea_ci_upper", "rmsea_pvalue", "agfi"] {
        assert_eq!(get_entry(&indices, key), None, "{key}");
    }
    assert_eq!(indices.plain.cfi, Some(1.0));
}

#[test]
fn srmr_equals_constant_standardised_residual_at_any_size_and_scale() {
    for p in [1, 2, 63, 64, 65, 150] {
        let mut statistics = load_lavaan_fit("holzinger");
        let deviation = |i: usize| 10_f64.powi(i as i32 % 9 - 4);
        let scaled = |r: &dyn Fn(usize, usize) -> f64| {
            Moments::from_covariance(DMatrix::from_fn(p, p, |i, j| r(i, j) * deviation(i) * deviation(j)))
        };
        let correlation = |i: usize, j: usize| if i == j { 1.0 } else { 0.3 };
        let group = &mut statistics.groups[0];
        group.layout = Layout::new(create_names(p));
        group.sample = scaled(&correlation);
        group.implied = scaled(&|i, j| correlation(i, j) + if (i + j) % 3 == 0 { 0.04 } else { -0.04 });
        assert_close(Srmr.compute(&statistics), 0.04, 1e-14);
    }
}

#[test]
fn unobserved_pair_has_no_residual() {
    let mut statistics = load_lavaan_fit("holzinger");
    let group = &mut statistics.groups[0];
    let set_pair = |moments: &mut Moments, value| {
        moments.covariance[(5, 2)] = value;
        moments.covariance[(2, 5)] = value;
    };
    set_pair(&mut group.sample, group.implied.covariance[(5, 2)]);
    let matched = FitIndices::new(&statistics);

    let group = &mut statistics.groups[0];
    set_pair(&mut group.sample, -0.4);
    group.layout = group.layout.clone().with_unobserved_pairs(vec![(5, 2)]);
    let unobserved = FitIndices::new(&statistics);
    let count_correction = (45.0_f64 / 44.0).sqrt();
    assert_close(unobserved.srmr, matched.srmr.unwrap() * count_correction, 1e-13);
    assert_close(unobserved.rmr, matched.rmr.unwrap() * count_correction, 1e-13);
    assert_eq!(unobserved.gfi, matched.gfi);
}

#[test]
fn wrmr_averages_over_the_moments_of_all_groups() {
    // Each group has 6 thresholds, 2 means, 2 variances and 10 covariances.
    assert_close(Wrmr.compute(&load_lavaan_fit("mixed in groups")), (29.5990234531_f64 / 40.0).sqrt(), 1e-10);
    assert_eq!(Wrmr.compute(&load_lavaan_fit("holzinger")), None);
}

#[test]
fn corrupt_statistics_return_none_and_round_trip() {
    let corruptions: [fn(&mut FitStatistics); 6] = [
        |statistics| statistics.groups.clear(),
        |statistics| statistics.test.statistic = f64::NAN,
        |statistics| statistics.test.scaling.as_mut().unwrap().factor = 0.0,
        |statistics| statistics.groups[0].implied.covariance = DMatrix::zeros(2, 3),
        |statistics| statistics.groups[0].sample.means = DVector::zeros(1),
        |statistics| statistics.groups[1].sample.covariance.fill(0.0),
    ];
    for corrupt in corruptions {
        let mut statistics = load_lavaan_fit("groups with means, MLM");
        corrupt(&mut statistics);
        let indices = FitIndices::new(&statistics);
        assert!(indices.leading().rmsea.is_none() || indices.srmr.is_none());
        assert!(indices.entries().iter().all(|(_, value)| value.is_none_or(f64::is_finite)));
        assert_eq!(serde_json::from_str::<FitIndices>(&serde_json::to_string(&indices).unwrap()).unwrap(), indices);
    }
}
