//! Samples and points that an estimator cannot use.

use nalgebra::DMatrix;

use super::{bind_estimator, create_identity};
use crate::base::error::{Error, Infeasible, SampleError};
use crate::data::sample::testing::{
    create_requirements, create_sample_from_rows, create_table, draw_one_factor_rows, split_names, to_ratings,
};
use crate::data::sample::{Sample, SampleRequirements, select_samples};
use crate::estimator::{Estimator, LeastSquares, MaximumLikelihood};
use crate::moments::{Layout, Moments};

fn get_bind_error(mut estimator: impl Estimator, sample: &Sample) -> SampleError {
    match estimator.bind(sample) {
        Err(Error::Sample(error)) => error,
        other => panic!("expected a sample error, got {other:?}"),
    }
}

#[test]
fn wls_needs_more_rows_than_moments() {
    let expected = SampleError::TooFewRowsForWeight { rows: 21, moments: 21, group: None };
    assert_eq!(
        get_bind_error(LeastSquares::full(), &create_sample_from_rows(&draw_one_factor_rows(21, 6, 0.0, 1))),
        expected
    );
    bind_estimator(LeastSquares::full(), &create_sample_from_rows(&draw_one_factor_rows(22, 6, 0.0, 1)));
}

#[test]
fn a_moment_without_sampling_variance_is_named() {
    let mut rows = draw_one_factor_rows(200, 3, 0.0, 1);
    for i in 0..200 {
        rows[(i, 1)] = 0.1 + (i % 2) as f64 * 0.7;
    }
    let expected = SampleError::SingularWeight { items: split_names("y2"), group: None };
    assert_eq!(get_bind_error(LeastSquares::diagonal(), &create_sample_from_rows(&rows)), expected);

    // The variance of any binary item is a function of its mean.
    rows[(0, 1)] = rows[(1, 1)];
    let data = create_table(&rows);
    let sample = select_samples(&data, &SampleRequirements { means: true, ..create_requirements(data.names()) })
        .unwrap()
        .samples
        .remove(0);
    assert_eq!(get_bind_error(LeastSquares::full(), &sample), expected);
}

#[test]
fn each_estimator_rejects_unsupported_data() {
    let mut rows = to_ratings(&draw_one_factor_rows(200, 3, 0.0, 1));
    let data = create_table(&rows);
    let ordinal =
        select_samples(&data, &SampleRequirements { ordered: data.names(), ..create_requirements(data.names()) })
            .unwrap()
            .samples
            .remove(0);
    assert_eq!(
        get_bind_error(MaximumLikelihood::new(), &ordinal),
        SampleError::ContinuousOnly { estimator: "ML".into() }
    );
    assert_eq!(
        get_bind_error(LeastSquares::generalised(), &ordinal),
        SampleError::ContinuousOnly { estimator: "GLS".into() }
    );

    rows[(0, 2)] = f64::NAN;
    assert_eq!(
        get_bind_error(LeastSquares::unweighted(), &create_sample_from_rows(&rows)),
        SampleError::MissingValues { items: split_names("y3") }
    );

    let ones = Moments::from_covariance(DMatrix::from_element(2, 2, 1.0));
    let singular = Sample::from_moments(Layout::new(["a", "b"]), ones, 50).unwrap();
    assert_eq!(
        get_bind_error(LeastSquares::diagonal(), &singular),
        SampleError::RawDataNeeded { purpose: "DWLS".into() }
    );
    let dependent = SampleError::LinearlyDependent { items: split_names("a b"), group: None };
    assert_eq!(get_bind_error(MaximumLikelihood::new(), &singular), dependent);
    bind_estimator(LeastSquares::unweighted(), &singular);
}

#[test]
fn invalid_points_and_shapes_are_infeasible() {
    let complete = create_sample_from_rows(&draw_one_factor_rows(99, 3, 0.0, 1));
    let incomplete = create_sample_from_rows(&draw_one_factor_rows(99, 3, 0.1, 1));
    let cases: [(Box<dyn Estimator>, _); 4] = [
        (Box::new(MaximumLikelihood::new()), &complete),
        (Box::new(MaximumLikelihood::new()), &incomplete),
        (Box::new(LeastSquares::generalised()), &complete),
        (Box::new(LeastSquares::full()), &complete),
    ];
    for (mut estimator, sample) in cases {
        assert_eq!(estimator.evaluate(sample, sample.moments(), None), Err(Infeasible), "not yet bound");
        estimator.bind(sample).unwrap();
        let mut small = Moments::from_covariance(DMatrix::identity(2, 2));
        let mut undefined = sample.moments().clone();
        undefined.covariance[(1, 1)] = f64::NAN;
        assert_eq!(estimator.evaluate(sample, &undefined, None), Err(Infeasible));
        assert_eq!(estimator.evaluate(sample, &small, None), Err(Infeasible));
        assert_eq!(estimator.evaluate(sample, sample.moments(), Some(&mut small)), Err(Infeasible));
        assert_eq!(
            estimator.weight(sample, sample.moments(), &create_identity(sample), &mut small.covariance),
            Err(Infeasible)
        );
        assert_eq!(estimator.case_scores(sample, sample.moments(), 0..100, None), None);
    }
}
