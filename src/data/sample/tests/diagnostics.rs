//! Diagnostics about valid data.

use approx::assert_relative_eq;

use crate::base::diagnostic::{Diagnostic, DropReason};
use crate::data::sample::testing::{
    create_requirements, create_sample_from_rows, create_table, draw_one_factor_rows, select_all, split_names,
    to_ratings,
};
use crate::data::sample::{Missing, SampleRequirements, select_samples};

#[test]
fn dropped_rows_are_counted_by_reason_and_source_rows_are_recorded() {
    let mut rows = to_ratings(&draw_one_factor_rows(400, 3, 0.0, 1));
    rows.fill_row(2, f64::NAN);
    rows[(4, 0)] = f64::NAN;
    rows[(6, 2)] = f64::NAN;
    let data = create_table(&rows)
        .with_text_column("site", (0..400).map(|i| if i == 8 { "" } else { ["a", "b"][i % 2] }))
        .unwrap();
    let variables = split_names("y1 y2 y3");
    let ordered = split_names("y1 y2");
    let covariates = split_names("y3");
    let defaults =
        SampleRequirements { group: Some("site"), covariates: &covariates, ..create_requirements(&variables) };
    let pairwise = SampleRequirements { missing: Some(Missing::Pairwise), ordered: &ordered, ..defaults };
    for (request, additional, first_rows) in [
        (defaults, None, [0, 4, 6]),
        (
            SampleRequirements { missing: Some(Missing::Listwise), ..defaults },
            Some((2, DropReason::Listwise)),
            [0, 10, 12],
        ),
        (pairwise, Some((1, DropReason::MissingCovariate)), [0, 4, 10]),
    ] {
        let mut selection = select_samples(&data, &request).unwrap();
        selection.diagnostics.retain(|diagnostic| matches!(diagnostic, Diagnostic::RowsDropped { .. }));
        let expected = [(1, DropReason::NoGroup), (1, DropReason::NothingObserved)].into_iter().chain(additional);
        let expected: Vec<_> = expected.map(|(count, reason)| Diagnostic::RowsDropped { count, reason }).collect();
        assert_eq!(selection.diagnostics, expected);
        assert_eq!(selection.source_rows[0][..3], first_rows);
        for (sample, sources) in selection.samples.iter().zip(&selection.source_rows) {
            assert_eq!(sample.rows().unwrap().column(1), rows.select_rows(sources).column(1));
            assert!(sample.layout().has_means());
        }
    }
}

#[test]
fn few_categories_are_noted_for_continuous_items_only() {
    let scores = draw_one_factor_rows(300, 5, 0.0, 1);
    let mut rows = to_ratings(&scores);
    rows.set_column(1, &scores.column(1).map(|value| (1.5 * value).round().clamp(-3.0, 2.0)));
    rows.set_column(2, &(rows.column(2) / 4.0));
    let data = create_table(&rows);
    let ordered = split_names("y4");
    let covariates = split_names("y5");
    let selection = select_samples(
        &data,
        &SampleRequirements { ordered: &ordered, covariates: &covariates, ..create_requirements(data.names()) },
    );
    assert_eq!(selection.unwrap().diagnostics, [Diagnostic::FewCategories { items: split_names("y1"), categories: 5 }]);
}

#[test]
fn unobserved_pairs_perfect_correlations_and_unbounded_likelihoods_are_reported() {
    let unpaired =
        draw_one_factor_rows(200, 3, 0.0, 1).map_with_location(|i, j, v| if j == i % 2 * 2 { f64::NAN } else { v });
    let expected = Diagnostic::NeverObservedTogether { items: ["y1".into(), "y3".into()], group: None };
    assert_eq!(select_all(&unpaired).unwrap().diagnostics, [expected]);

    let mut rows = to_ratings(&draw_one_factor_rows(300, 3, 0.0, 1));
    rows.set_column(2, &rows.column(0).into_owned());
    let data = create_table(&rows);
    let actual =
        select_samples(&data, &SampleRequirements { ordered: data.names(), ..create_requirements(data.names()) })
            .unwrap()
            .diagnostics;
    assert!(actual.contains(&Diagnostic::PerfectCorrelation { items: ["y1".into(), "y3".into()], group: None }));

    let sparse = select_all(&draw_one_factor_rows(30, 12, 0.3, 1)).unwrap();
    assert_eq!(sparse.diagnostics, [Diagnostic::SaturatedNotConverged { group: None }]);
    assert!(sparse.samples[0].log_determinant().is_some());
}

#[test]
fn kurtosis_is_reported_for_heavy_tails_in_items_only() {
    for missing in [0.0, 0.15] {
        let normal = draw_one_factor_rows(2_000, 4, missing, 1);
        assert_eq!(create_sample_from_rows(&normal).diagnose_kurtosis(), None);
        let skewed = create_table(&normal.map_with_location(|_, j, value| if j == 3 { value.exp() } else { value }));
        let kurtosis = |covariates: &str| {
            let covariates = split_names(covariates);
            select_samples(
                &skewed,
                &SampleRequirements { covariates: &covariates, ..create_requirements(skewed.names()) },
            )
            .unwrap()
            .samples[0]
                .diagnose_kurtosis()
        };
        assert!(kurtosis("").is_some());
        assert_eq!(kurtosis("y4"), None);
    }
}

#[cfg(feature = "csv")]
#[test]
fn kurtosis_matches_mahalanobis_distances_from_r() {
    let data = crate::data::Data::from_path("tests/data/hs.csv").unwrap();
    let scores = select_samples(&data, &create_requirements(&split_names("x1 x2 x4"))).unwrap().samples.remove(0);
    let actual = create_sample_from_rows(&scores.rows().unwrap().map(|value| (value / 2.0).exp())).diagnose_kurtosis();
    let Some(Diagnostic::Kurtosis { kurtosis, .. }) = actual else { panic!("found {actual:?}") };
    assert_relative_eq!(kurtosis, 37.7488568344, max_relative = 1e-9);
}
