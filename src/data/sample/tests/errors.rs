//! Errors for invalid data, which name the items and the group.

use std::assert_matches;

use nalgebra::DMatrix;

use crate::base::error::{Error, Result, SampleError};
use crate::data::Data;
use crate::data::sample::testing::{
    create_requirements, create_table, draw_one_factor_rows, select_all, split_names, to_ratings,
};
use crate::data::sample::{Missing, Sample, SampleRequirements, SampleSet, select_samples};
use crate::moments::{Family, Layout, Moments};

fn unwrap_sample_error(result: Result<SampleSet>) -> SampleError {
    match result.map(|selection| selection.diagnostics) {
        Err(Error::Sample(error)) => error,
        other => panic!("expected a sample error, got {other:?}"),
    }
}

fn create_two_group_table(rows: &DMatrix<f64>) -> Data {
    create_table(rows).with_text_column("site", (0..rows.nrows()).map(|i| ["north", "south"][i % 2])).unwrap()
}

#[test]
fn item_constant_within_rounding_or_in_one_group_is_rejected() {
    let mut rows = draw_one_factor_rows(100, 3, 0.0, 1);
    for i in 0..50 {
        rows[(2 * i + 1, 1)] = if i % 2 == 0 { 0.1 + 0.2 } else { 0.3 };
    }
    let variables = split_names("y1 y2 y3");
    let error = unwrap_sample_error(select_samples(
        &create_two_group_table(&rows),
        &SampleRequirements { group: Some("site"), ..create_requirements(&variables) },
    ));
    assert_eq!(error, SampleError::Constant { items: split_names("y2"), group: Some("south".into()) });

    let mut rows = to_ratings(&rows);
    rows.fill_column(2, 4.0);
    let error = unwrap_sample_error(select_samples(
        &create_table(&rows),
        &SampleRequirements { ordered: &variables, ..create_requirements(&variables) },
    ));
    assert_eq!(error, SampleError::Constant { items: split_names("y3"), group: None });
}

#[test]
fn every_item_of_every_dependence_is_named_at_any_scale() {
    let mut rows = draw_one_factor_rows(300, 8, 0.0, 2);
    rows.set_column(6, &(-rows.column(1)).add_scalar(6.0));
    rows.set_column(2, &(rows.column(0) + rows.column(3) + 0.05 * rows.column(7)));
    let missing = draw_one_factor_rows(300, 8, 0.05, 3);
    for rows in [rows.zip_map(&missing, |value, missing_value| value + 0.0 * missing_value), rows] {
        let scaled = rows.map_with_location(|_, j, value| value * [3e-4, 1.0, 1e5][j % 3]);
        assert_eq!(
            unwrap_sample_error(select_all(&scaled)),
            SampleError::LinearlyDependent { items: split_names("y1 y2 y3 y4 y7 y8"), group: None }
        );
    }
}

#[test]
fn dependent_covariates_are_rejected_even_if_items_may_be_dependent() {
    let mut rows = to_ratings(&draw_one_factor_rows(200, 4, 0.0, 2));
    rows.set_column(3, &(2.0 * rows.column(2)));
    let data = create_table(&rows);
    let covariates = split_names("y3 y4");
    let lenient = SampleRequirements { requires_definite: false, ..create_requirements(data.names()) };
    assert!(select_samples(&data, &lenient).is_ok());
    for ordered in [vec![], split_names("y1")] {
        let error = unwrap_sample_error(select_samples(
            &data,
            &SampleRequirements { covariates: &covariates, ordered: &ordered, ..lenient },
        ));
        assert_eq!(error, SampleError::LinearlyDependent { items: covariates.clone(), group: None });
    }
}

#[test]
fn too_few_rows_empty_columns_and_extreme_scales_are_rejected() {
    let expected = SampleError::TooFewRows { rows: 11, items: 14, needed: 15, group: None };
    assert_eq!(unwrap_sample_error(select_all(&draw_one_factor_rows(11, 14, 0.0, 1))), expected);
    assert!(select_all(&draw_one_factor_rows(15, 14, 0.0, 1)).is_ok());

    let scaled = |factor: f64| {
        draw_one_factor_rows(50, 3, 0.0, 1).map_with_location(|_, j, v| if j == 1 { v * factor } else { v })
    };
    assert_eq!(
        unwrap_sample_error(select_all(&scaled(f64::NAN))),
        SampleError::NoValues { items: split_names("y2"), group: None }
    );
    for factor in [1e200, 1e-200] {
        assert_eq!(
            unwrap_sample_error(select_all(&scaled(factor))),
            SampleError::ExtremeScale { item: "y2".into(), group: None }
        );
    }
}

#[test]
fn missing_method_is_validated_only_if_values_are_missing() {
    let complete = to_ratings(&draw_one_factor_rows(200, 3, 0.0, 1));
    let mut incomplete = complete.clone();
    incomplete[(7, 1)] = f64::NAN;
    let variables = split_names("y1 y2 y3");
    let defaults = create_requirements(&variables);
    let no_method = SampleError::MissingValues { items: split_names("y2") };
    for (request, expected) in [
        (SampleRequirements { missing: None, ..defaults }, no_method.clone()),
        (SampleRequirements { family: Family::LeastSquares, ..defaults }, no_method),
        (SampleRequirements { missing: Some(Missing::Pairwise), ..defaults }, SampleError::PairwiseNeedsOrdinal),
        (
            SampleRequirements { ordered: &variables, family: Family::LeastSquares, ..defaults },
            SampleError::FimlNeedsContinuous,
        ),
    ] {
        assert!(select_samples(&create_table(&complete), &request).is_ok());
        assert_eq!(unwrap_sample_error(select_samples(&create_table(&incomplete), &request)), expected);
    }
}

#[test]
fn empty_or_too_many_categories_are_rejected() {
    let variables = split_names("y1 y2 y3");
    let request = SampleRequirements { ordered: &variables, group: Some("site"), ..create_requirements(&variables) };
    let continuous = draw_one_factor_rows(400, 3, 0.0, 1);
    let rows = to_ratings(&continuous).map_with_location(|i, j, v| if (i % 2, j, v) == (1, 2, 2.0) { 3.0 } else { v });
    let expected = SampleError::EmptyCategory { item: "y3".into(), value: 2.0, group: Some("south".into()) };
    assert_eq!(unwrap_sample_error(select_samples(&create_two_group_table(&rows), &request)), expected);
    assert_matches!(
        unwrap_sample_error(select_samples(&create_two_group_table(&continuous), &request)),
        SampleError::TooManyCategories { .. }
    );

    let misspelt = select_samples(
        &create_two_group_table(&rows),
        &SampleRequirements { ordered: &split_names("y1 yy2"), ..request },
    );
    assert!(misspelt.unwrap_err().to_string().contains("yy2"));
}

#[test]
fn indefinite_or_insufficient_matrices_are_rejected() {
    let mut matrix = DMatrix::identity(4, 4);
    matrix.view_mut((1, 1), (3, 3)).copy_from_slice(&[1.0, -0.6, -0.6, -0.6, 1.0, -0.6, -0.6, -0.6, 1.0]);
    let variables = split_names("a b c d");
    let data = Data::from_covariance(&variables, matrix, 100).unwrap();
    let defaults = create_requirements(&variables);
    let SampleError::Indefinite { smallest_eigenvalue, items, .. } =
        unwrap_sample_error(select_samples(&data, &defaults))
    else {
        panic!()
    };
    approx::assert_abs_diff_eq!(smallest_eigenvalue, -0.2, epsilon = 1e-12);
    assert_eq!(items, split_names("b c d"));

    assert_eq!(
        unwrap_sample_error(select_samples(&data, &SampleRequirements { means: true, ..defaults })),
        SampleError::MeansNeeded { group: None }
    );
    for request in [
        SampleRequirements { requires_rows: true, ..defaults },
        SampleRequirements { ordered: &variables, ..defaults },
        SampleRequirements { group: Some("a"), ..defaults },
    ] {
        assert_matches!(unwrap_sample_error(select_samples(&data, &request)), SampleError::RawDataNeeded { .. });
    }
}

#[test]
fn invalid_moments_are_rejected() {
    let sample = |values: &[f64], n| {
        let covariance = DMatrix::from_row_slice(values.len() / 2, 2, values);
        Sample::from_moments(Layout::new(["a", "b"]), Moments::from_covariance(covariance), n)
    };
    assert!(sample(&[1.0, 0.5, 0.5, 1.0], 2).is_ok());
    assert!(sample(&[1.0, 0.5, 0.5, 1.0], 1).is_err());
    for values in [
        &[1.0, 0.5][..],
        &[1.0, 0.5, 0.4, 1.0],
        &[1.0, f64::NAN, 0.5, 1.0],
        &[1.0, 0.0, 0.0, -1.0],
        &[1e300, 0.0, 0.0, 1.0],
    ] {
        assert!(sample(values, 50).is_err(), "{values:?}");
    }
}

#[test]
fn item_requires_more_responses_than_regression_coefficients() {
    let select_with_responses = |count: usize, missing: &[(usize, usize)]| {
        let is_missing = |i, j| (j == 1 && i >= count) || missing.contains(&(i, j));
        select_all(
            &draw_one_factor_rows(200, 4, 0.0, 1)
                .map_with_location(|i, j, v| if is_missing(i, j) { f64::NAN } else { v }),
        )
    };
    for response_count in [2, 4] {
        let expected = SampleError::TooFewResponses { item: "y2".into(), response_count, needed: 5, group: None };
        assert_eq!(unwrap_sample_error(select_with_responses(response_count, &[])), expected);
    }
    assert!(select_with_responses(5, &[]).is_ok());
    // An item that those respondents were not asked is no predictor.
    assert!(select_with_responses(4, &[(0, 3), (1, 3), (2, 3), (3, 3)]).is_ok());
}
