//! The errors of imputed tables and of auxiliary variables.

use esem::sample::Missing;
use esem::{Data, Method};

use super::{TABLE_ROW_COUNT, TWO_FACTORS, repeat_first_table};
use crate::support::{
    assert_error_contains, assert_error_contains_all, create_analysis, create_equicorrelated_summary, load_data,
    map_numeric_values,
};

/// Returns two tables in which `column` has `value` in the rows `rows`.
fn replace_values(column: &str, rows: std::ops::Range<usize>, value: f64) -> Data {
    let replace = |name: &str, row, original| if name == column && rows.contains(&row) { value } else { original };
    map_numeric_values(&repeat_first_table(2), replace)
}

#[test]
fn invalid_tables_are_named() {
    let analysis = create_analysis(TWO_FACTORS).imputation("imp");
    let second_table = TABLE_ROW_COUNT..2 * TABLE_ROW_COUNT;
    let cases = [
        (repeat_first_table(1), "only table 1"),
        (replace_values("imp", 0..2 * TABLE_ROW_COUNT, 0.0), "no imputed table"),
        (replace_values("imp", 7..8, f64::NAN), "imp is missing in row 8"),
        (replace_values("imp", 7..8, 1.5), "imp is 1.5 in row 8"),
        (replace_values("imp", 7..8, -1.0), "imp is -1 in row 8"),
        (replace_values("imp", 7..8, 2.0), "table 2 differs from table 1: it has 302 rows, not 300"),
        (replace_values("x1", 400..401, f64::NAN), "table 2 has missing values"),
        (replace_values("x1", second_table, 3.0), "in table 2"),
    ];
    for (data, message) in cases {
        assert_error_contains(analysis.fit(&data), message);
    }
    let listwise = analysis.clone().missing(Missing::Listwise);
    assert_error_contains(listwise.fit(&replace_values("x1", 400..401, f64::NAN)), "300 usable rows, not 301");
    assert_error_contains(analysis.clone().group("imp").fit(&repeat_first_table(2)), "imp numbers the tables");
    assert_error_contains(analysis.clone().auxiliary(["x9"]).fit(&repeat_first_table(2)), "imputation model");
    assert_error_contains(analysis.imputation("absent").fit(&repeat_first_table(2)), "absent");
    let summary = create_equicorrelated_summary(0.5, None).into();
    assert_error_contains(create_analysis("f =~ x1 + x2 + x3").imputation("imp").fit(&summary), "imputation");
}

#[test]
fn tables_must_share_their_groups_and_categories() {
    let fit_groups = |second_label: &str, changed_row_count: usize| {
        let labels = (0..2 * TABLE_ROW_COUNT).map(|row| match row {
            _ if row % TABLE_ROW_COUNT < 150 => "a",
            _ if row >= 2 * TABLE_ROW_COUNT - changed_row_count => second_label,
            _ => "b",
        });
        let data = repeat_first_table(2).with_text_column("site", labels).unwrap();
        create_analysis(TWO_FACTORS).group("site").imputation("imp").fit(&data)
    };
    assert_error_contains_all(fit_groups("c", 151), &["table 2 differs from table 1", "its groups are"]);
    assert_error_contains_all(fit_groups("a", 5), &["table 2 differs from table 1", "155 usable rows"]);

    let source = load_data("ordinal_imputed.csv");
    let numbers = source.numeric("imp").unwrap();
    let merge =
        |name: &str, row: usize, value: f64| if name == "y1" && numbers[row] == 3.0 { value.min(3.0) } else { value };
    let analysis = create_analysis("f =~ y1 + y2 + y3 + y4").all_ordered().imputation("imp");
    assert_error_contains(
        analysis.fit(&map_numeric_values(&source, merge)),
        "table 3 differs from table 1: y1 has other",
    );
}

#[test]
fn invalid_auxiliary_variables_are_named() {
    let data = load_data("auxiliary.csv");
    let analysis = create_analysis("f =~ y4 + y5 + y6");
    for (names, message) in [
        (["a1", "y4"], "y4 is already in the analysis"),
        (["a1", "a1"], "a1 is listed twice"),
        (["a1", "site"], "site"),
        (["a1", "absent"], "absent"),
    ] {
        assert_error_contains(analysis.clone().auxiliary(names).fit(&data), message);
    }

    let analysis = analysis.auxiliary(["a1", "a2"]);
    assert_error_contains(analysis.clone().method(Method::Mlm).fit(&data), "ML or MLR");
    assert_error_contains(analysis.clone().all_ordered().fit(&data), "continuous items");
    assert_error_contains(analysis.clone().missing(Missing::Listwise).fit(&data), "fiml");
    let get_value = |name: &str, row: usize| data.numeric(name).unwrap()[row];
    let fit_with_a2 = |compute: &dyn Fn(usize, f64) -> f64| {
        analysis
            .fit(&map_numeric_values(&data, |name, row, value| if name == "a2" { compute(row, value) } else { value }))
    };
    assert_error_contains(fit_with_a2(&|_, _| 1.0), "a2");
    assert_error_contains_all(fit_with_a2(&|row, _| get_value("y4", row) + get_value("y5", row)), &["a2", "y4", "y5"]);
    let hide_with_y4 = |row, value| if get_value("y4", row).is_nan() { value } else { f64::NAN };
    assert_error_contains(fit_with_a2(&hide_with_y4), "covariance of y4 and a2");
}
