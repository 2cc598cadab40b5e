//! The value types of SPSS, Stata and spreadsheet files. `tests/data/readers/make_typed_values.py` has the values.

use esem::data::Reader;

use crate::support::{assert_error_contains, check_cases, get_values, load_data, resolve_data_path};

#[test]
fn spss_missing_values_apply_to_times_and_dates() {
    let data = load_data("readers/typed_values.sav");
    assert_eq!(get_values(&data, "duration"), [Some(90.5), None, None]);
    assert_eq!(data.text("day").unwrap(), ["2020-03-01", "", "2020-03-01"]);
    assert_eq!(data.text("moment").unwrap(), ["2020-03-01 00:01:00", "2020-03-01 00:01:00", ""]);
}

#[test]
fn spss_labels_name_string_groups_and_stay_distinct() {
    let data = load_data("readers/typed_values.sav");
    assert_eq!(data.grouping("sex").unwrap().labels, ["Female", "Male"]);
    assert_eq!(data.grouping("site").unwrap().labels, ["UK", "US", "UK (3)"]);
}

#[test]
fn stata_float_matches_the_code_that_rounds_to_it() {
    let data =
        Reader::new().missing_codes([999_999_999]).read_path(resolve_data_path("readers/typed_values.dta")).unwrap();
    assert_eq!(get_values(&data, "größe"), [Some(1.5), None, Some(2.5)]);
}

#[test]
fn invalid_byte_in_a_stata_label_matters_only_where_it_is_used() {
    let data = load_data("readers/typed_values.dta");
    assert_eq!(data.grouping("town").unwrap().labels, ["Köln", "NA", "Bonn"]);
    assert_eq!(data.numeric("site").unwrap(), [1.0, 2.0, 1.0]);
    assert_error_contains(data.grouping("site"), "option `encoding = ");
    let decoded = Reader::new().encoding("latin1").read_path(resolve_data_path("readers/typed_values.dta")).unwrap();
    assert_eq!(decoded.grouping("site").unwrap().labels, ["Zürich", "Bern"]);
}

#[test]
fn sheet_durations_are_seconds_and_logical_values_are_binary() {
    let excel = load_data("readers/typed_values.xlsx");
    let cases = [(&excel, "duration"), (&excel, "clock"), (&load_data("readers/typed_values.ods"), "duration")];
    check_cases(cases, |(data, name)| {
        assert_eq!(data.numeric(name).unwrap()[..3], [90.0, 3725.0, 45.0], "{name}");
    });
    assert_eq!(get_values(&excel, "employed")[..3], [Some(1.0), Some(0.0), None]);
    assert_eq!(excel.grouping("employed").unwrap().labels, ["TRUE", "FALSE"]);
    assert_eq!(excel.grouping("region").unwrap().labels, ["NA", "EU"]);
    assert_error_contains(excel.numeric("score"), "row 3, column `score`: `72:00:00`");
}

#[test]
fn distant_cells_add_only_their_own_row_and_columns() {
    check_cases([("readers/typed_values.xlsx", 6), ("readers/typed_values.ods", 5)], |(file, column_count)| {
        let data = load_data(file);
        assert_eq!((data.rows(), data.names().len()), (Some(4), column_count), "{file}");
    });
}

#[test]
fn open_document_text_has_its_spans_and_entities_but_no_comments() {
    assert_eq!(load_data("readers/typed_values.ods").text("note").unwrap()[0], "R & <D>");
}

#[test]
fn formulas_need_cached_results() {
    assert_eq!(load_data("readers/typed_formulas.xlsx").numeric("reversed").unwrap(), [1.0, 0.0]);
    check_cases(["readers/typed_placeholders.xlsx", "readers/typed_values.ods"], |file| {
        let data = load_data(file);
        check_cases([data.numeric("reversed").unwrap_err(), data.grouping("reversed").unwrap_err()], |error| {
            assert!(error.to_string().contains("no cached value"), "{file}: {error}");
        });
    });
}
