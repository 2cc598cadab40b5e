//! Undeclared missing codes are rejected, and valid values are never mistaken for codes.

use std::assert_matches;

use esem::data::Reader;
use esem::error::ReadError;
use esem::simulation::Population;
use esem::{Analysis, Data, Diagnostic, Error, Spec};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::support::{assert_error_contains, check_cases, create_analysis, load_data};

const ITEMS: [&str; 6] = ["q1", "q2", "q3", "q4", "q5", "q6"];
const ONE_FACTOR: &str = "f =~ q1 + q2 + q3 + q4 + q5 + q6";

type Transform = fn(f64) -> f64;

fn to_five_points(z: f64) -> f64 {
    (3.0 + 1.1 * z).round().clamp(1.0, 5.0)
}

/// Draws six columns of standard normal scores with one factor, and applies `transform` to each score.
fn draw_columns(row_count: usize, seed: u64, transform: Transform) -> Vec<Vec<f64>> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let factor: Vec<f64> = (0..row_count).map(|_| rng.sample(StandardNormal)).collect();
    let mut draw_score = |factor: &f64| transform(0.6 * factor + 0.8 * rng.sample::<f64, _>(StandardNormal));
    ITEMS.iter().map(|_| factor.iter().map(&mut draw_score).collect()).collect()
}

fn create_data(columns: Vec<Vec<f64>>) -> Data {
    Data::from_columns(ITEMS.into_iter().zip(columns)).unwrap()
}

/// Returns the column, value and count of each suspect value.
fn list_suspects(analysis: &Analysis, data: &Data) -> Vec<(String, f64, usize)> {
    match analysis.prepare(data) {
        Ok(_) => Vec::new(),
        Err(Error::Read(ReadError::SuspectValues { values, .. })) => {
            values.into_iter().map(|suspect| (suspect.column, suspect.value, suspect.count)).collect()
        }
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn each_conventional_code_is_rejected_from_its_first_occurrence() {
    let distant_codes = [-99.0, -9.0, -9.9, 99.0, 999.0, 9999.0];
    let cases: [(Transform, &[f64]); 6] = [
        (to_five_points, &[-8.0, -1.0, 7.0, 8.0, 9.0, 55.0, 77.0, 88.0, 98.0, -93.0]),
        (|z| 1.0 + f64::from(z > 0.5), &[-1.0, 7.0, 8.0, 9.0]),
        (|z| (6.0 + 2.5 * z).round().clamp(0.0, 10.0), &[-1.0, 77.0, 88.0]),
        (|z| z, &[9.0, 88.0, 997.0]),
        (|z| (20.0 + 2.0 * z).round(), &[-1.0]),
        (|z| (0.5 * z).exp().floor(), &[-1.0]),
    ];
    check_cases(cases.into_iter().enumerate(), |(case, (transform, codes))| {
        check_cases(distant_codes.iter().chain(codes), |&code| {
            check_cases([1, 15], |count| {
                let mut columns = draw_columns(300, 1, transform);
                columns[1][..count].fill(code);
                let actual = list_suspects(&create_analysis(ONE_FACTOR), &create_data(columns));
                assert_eq!(actual, [("q2".to_owned(), code, count)], "case {case}");
            });
        });
    });
}

#[test]
fn zero_is_rejected_in_one_item_but_not_in_a_subscale() {
    let mut columns = draw_columns(300, 2, to_five_points);
    columns[0][..15].fill(0.0);
    assert_eq!(
        list_suspects(&create_analysis(ONE_FACTOR), &create_data(columns.clone())),
        [("q1".to_owned(), 0.0, 15)]
    );
    columns[1][..15].fill(0.0);
    columns[2][..15].fill(0.0);
    assert_eq!(list_suspects(&create_analysis(ONE_FACTOR), &create_data(columns)), []);
}

#[test]
fn valid_distributions_have_no_suspect_values() {
    let transforms: [Transform; 13] = [
        to_five_points,
        |z| (2.0 * z).exp(),
        |z| (2.0 + 1.2 * z).exp().round(),
        |z| (0.8 * z).exp().floor(),
        |z| (70.0 + 15.0 * z).round().min(99.0),
        |z| (1.5 * z).round().clamp(-3.0, 3.0),
        |z| (1.5 * z).abs().ceil().min(3.0).copysign(z),
        f64::signum,
        |z| 33.0 * (1.5 + z).round().clamp(0.0, 3.0),
        |z| [0.0, 1.0, 2.0, 5.0][(1.0 + z).round().clamp(0.0, 3.0) as usize],
        |z| [0.0, 1.0, 2.0, 4.0, 8.0][(2.0 + z).round().clamp(0.0, 4.0) as usize],
        |z| (8.0 + 2.0 * z).round().clamp(1.0, 9.0),
        |z| if z < 0.0 { 0.0 } else { (10.0 + z).exp().round() },
    ];
    check_cases(transforms.into_iter().enumerate(), |(case, transform)| {
        check_cases([40, 100, 100, 100, 300, 2_000].into_iter().enumerate(), |(seed, row_count)| {
            let data = create_data(draw_columns(row_count, seed as u64, transform));
            assert_eq!(list_suspects(&create_analysis(ONE_FACTOR), &data), [], "case {case}, {row_count} rows");
        });
    });
}

#[test]
fn half_points_are_categories_but_an_imputed_mean_is_not() {
    let ordinal = create_analysis(ONE_FACTOR).all_ordered();
    let half_points = draw_columns(300, 3, |z| to_five_points(z) / 2.0 - 0.5);
    assert_eq!(list_suspects(&ordinal, &create_data(half_points)), []);
    let mut columns = draw_columns(300, 3, to_five_points);
    columns[3][..4].fill(3.02);
    let imputed = create_data(columns);
    assert_eq!(list_suspects(&ordinal, &imputed), [("q4".to_owned(), 3.02, 4)]);
    assert_eq!(list_suspects(&create_analysis(ONE_FACTOR), &imputed), []);
}

#[test]
fn selected_rows_are_checked_against_their_source() {
    let mut columns = draw_columns(600, 4, |z| (5.0 + 2.0 * z).round().clamp(1.0, 9.0));
    let avoids_7_and_8 = |row: &usize| columns.iter().all(|column| ![7.0, 8.0].contains(&column[*row]));
    let rows: Vec<usize> = (1..600).filter(avoids_7_and_8).collect();
    let copied = columns.iter().map(|column| rows.iter().map(|&row| column[row]).collect()).collect();
    assert_ne!(list_suspects(&create_analysis(ONE_FACTOR), &create_data(copied)), []);

    columns[0][0] = -99.0;
    let source = create_data(columns);
    assert_eq!(list_suspects(&create_analysis(ONE_FACTOR), &source.select_rows(&rows).unwrap()), []);
    let resample = source.select_rows(&[&[0, 0], &rows[..]].concat()).unwrap();
    assert_eq!(list_suspects(&create_analysis(ONE_FACTOR), &resample), [("q1".to_owned(), -99.0, 2)]);
}

#[test]
fn simulated_samples_are_never_rejected() {
    let spec = Spec::parse("f =~ 0.7*q1 + 0.7*q2 + 0.7*q3 + 0.7*q4 + 0.7*q5 + 0.7*q6").unwrap();
    let proportions = [0.3, 0.3, 0.3, 1e-9, 1e-9, 1e-9, 0.1 - 3e-9];
    let simulated =
        Population::from_spec(&spec).unwrap().with_proportions(ITEMS, proportions).unwrap().draw(300, 1).unwrap();
    assert_eq!(list_suspects(&create_analysis(ONE_FACTOR), &simulated), []);
    let copied = create_data(ITEMS.iter().map(|item| simulated.numeric(item).unwrap().to_vec()).collect());
    assert_eq!(list_suspects(&create_analysis(ONE_FACTOR), &copied).len(), 6);
}

#[cfg(feature = "formats")]
#[test]
fn non_response_label_is_reported_as_reason() {
    let error = create_analysis(ONE_FACTOR).fit(&load_data("hard/spss-dont-know-label/data.sav")).unwrap_err();
    let Error::Read(ReadError::SuspectValues { values, .. }) = error else { panic!("{error}") };
    assert_eq!(values[0].reason, esem::error::SuspectReason::NonResponseLabel("Don't know".into()));
}

#[test]
fn kept_outliers_are_reported_and_accepted_in_scoring() {
    let data = load_data("hard/keep-outliers-flag/data.csv");
    let fit = create_analysis("f =~ q4 + q5 + days").fit(&data.clone().keep_outliers()).unwrap();
    let is_reported =
        |diagnostic: &Diagnostic| matches!(diagnostic, Diagnostic::SuspectValue { value: 99.0, count: 2, .. });
    assert!(fit.diagnostics().iter().any(is_reported));
    assert!(fit.command_line().unwrap().contains(" --keep-outliers"));
    assert_eq!(fit.scores(&data).unwrap().rows(), 150);
}

#[test]
fn code_in_a_single_scored_row_is_rejected() {
    let fit = create_analysis(ONE_FACTOR).fit(&create_data(draw_columns(300, 5, to_five_points))).unwrap();
    let create_row = |last: f64| create_data([1.0, 2.0, 3.0, 4.0, 5.0, last].map(|value| vec![value]).into());
    assert_eq!(fit.scores(&create_row(5.0)).unwrap().rows(), 1);
    assert_error_contains(fit.scores(&create_row(9.0)), "9 in q6");
}

/// Returns CSV text with 9 as a code in `q1`, and a column `extra` that cycles through `extra_values`.
fn create_csv(extra_values: &[u32]) -> Vec<u8> {
    let mut columns = draw_columns(240, 6, to_five_points);
    columns[0][..6].fill(9.0);
    let extra = extra_values.iter().cycle().take(240).map(u32::to_string);
    let mut csv = Vec::new();
    create_data(columns).with_text_column("extra", extra).unwrap().write_csv(&mut csv).unwrap();
    csv
}

#[test]
fn global_code_never_erases_a_plausible_covariate_or_group() {
    let analyses = [create_analysis(&format!("{ONE_FACTOR}\nf ~ extra")), create_analysis(ONE_FACTOR).group("extra")];
    check_cases(&analyses, |analysis| {
        check_cases([[8, 9, 10], [7, 8, 9], [9, 10, 11]], |extra_values| {
            let csv = create_csv(&extra_values);
            let error = analysis.prepare(&Reader::new().missing_codes([9]).read(&csv[..]).unwrap()).unwrap_err();
            let Error::Read(ReadError::AmbiguousMissingCode { columns, count, other_columns, .. }) = error else {
                panic!("{error}")
            };
            assert_eq!((columns, count, other_columns), (vec!["extra".into()], 80, vec!["q1".into()]));
            let data = Reader::new().column_missing_codes(["q1:q6"], [9]).read(&csv[..]).unwrap();
            assert_eq!(analysis.fit(&data).unwrap().n(), 240);
            let confirmed = Reader::new().missing_codes([9]).column_missing_codes(["extra"], [9]);
            assert!(analysis.prepare(&confirmed.read(&csv[..]).unwrap()).is_ok());
        });
        let csv = create_csv(&[[1, 2].repeat(10), vec![9]].concat());
        assert!(analysis.prepare(&Reader::new().missing_codes([9]).read(&csv[..]).unwrap()).is_ok());
    });
}

#[test]
fn global_code_never_erases_one_of_two_groups_or_a_rare_highest_age() {
    let by_group = create_analysis(ONE_FACTOR).group("extra");
    let with_covariate = create_analysis(&format!("{ONE_FACTOR}\nf ~ extra"));
    let cases = [(by_group, vec![1, 9]), (with_covariate, [[7, 8].repeat(10), vec![9]].concat())];
    check_cases(cases, |(analysis, extra_values)| {
        let data = Reader::new().missing_codes([9]).read(&create_csv(&extra_values)[..]).unwrap();
        assert_matches!(analysis.prepare(&data), Err(Error::Read(ReadError::AmbiguousMissingCode { .. })));
    });
}

#[test]
fn global_code_may_be_a_category_of_all_items() {
    check_cases([1, 3, 5], |code| {
        let data = Reader::new().missing_codes([code, 9]).read(&create_csv(&[1])[..]).unwrap();
        assert!(create_analysis(ONE_FACTOR).prepare(&data).is_ok(), "{code}");
    });
}
