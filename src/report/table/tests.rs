//! Tests of cell formatting and of every table renderer.

use unicode_width::UnicodeWidthStr;

use super::{Cell, Table, cells};

fn create_loading_table() -> Table {
    Table::new("Loadings", ["Item"])
        .group("Factor", ["F1", "F2"])
        .columns(["p"])
        .section("Visual")
        .row(cells!["x1", Cell::bounded(0.772, 2).bold_if(true), Cell::estimate(-0.031, 0.25, 2), Cell::p(0.0004)])
        .row(cells!["視覚", Cell::bounded(-1.2, 2), None, Cell::p(0.25)])
        .note("N = 301.")
        .bold_meaning("main loadings")
}

#[test]
fn numbers_are_formatted_in_apa_style() {
    for (cell, expected) in [
        (Cell::fixed(-0.0004, 3), "0.000"),
        (Cell::number(-0.0, 3), "0.000"),
        (Cell::bounded(-0.004, 2), ".00"),
        (Cell::bounded(0.9996, 3), "1.000"),
        (Cell::bounded(0.2, 0), "0"),
        (Cell::number(-0.0004, 3), "-4.00e-4"),
        (Cell::number(1.5e300, 3), "1.50e300"),
        (Cell::number(f64::NEG_INFINITY, 3), "-inf"),
        (Cell::number(f64::NAN, 3), "-"),
        (Cell::percent(0.0512, 1), "5.1%"),
        (Cell::p(0.00099), "< .001"),
        (Cell::p(0.001), ".001"),
        (Cell::p(1.0), "> .999"),
        (Cell::estimate(1e-17, 0.06, 2), "0.00 (0.06)"),
        (Cell::estimate(3e-8, 1e-9, 2), "3.00e-8 (1.00e-9)"),
        (Cell::estimate(1.0, None, 2), "1.00"),
        (Cell::interval(-1e-5, 0.3, 2), "[0.00, 0.30]"),
        (Cell::interval(0.1, None, 1), "[0.1, -]"),
        (Cell::text("a\u{1b}[2J\nb"), "a\u{fffd}[2J b"),
    ] {
        assert_eq!(cell.to_string(), expected);
    }
}

#[test]
fn plain_text_aligns_decimal_points_with_wide_characters_and_bold_markers() {
    let expected = "\
Loadings
------------------------------------
               Factor
        --------------------
Item        F1            F2       p
------------------------------------
Visual
  x1      .77*  -0.03 (0.25)  < .001
  視覚  -1.20    -              .250
------------------------------------
Note. N = 301. * marks main loadings.
";
    assert_eq!(create_loading_table().to_string(), expected);
}

#[test]
fn wide_tables_split_into_panels_that_repeat_the_first_column() {
    let names = (0..40).map(|column| format!("v{column}"));
    let table =
        Table::new("Wide", ["Item"]).columns(names).named_row("x1", (0..40).map(|column| f64::from(column) + 0.5));
    let text = table.note("word ".repeat(60)).note("長".repeat(120)).to_string();
    assert!(text.lines().all(|line| line.width() <= 100));
    let printed: Vec<f64> = text
        .lines()
        .filter_map(|line| line.strip_prefix("x1"))
        .flat_map(|line| line.split_whitespace().map(|number| number.parse().unwrap()))
        .collect();
    assert_eq!(printed, (0..40).map(|column| f64::from(column) + 0.5).collect::<Vec<_>>());
}

#[cfg(feature = "csv")]
#[test]
fn csv_keeps_full_precision_and_escapes_formulas_only_in_text() {
    let table = Table::new("", ["=name", "Value", "CI"])
        .section("@group")
        .row(cells!["-a,\"b\"", Cell::estimate(-1.0 / 3.0, 1e-20, 2), Cell::interval(-1.0, None, 2)])
        .row(cells![" +b", None]);
    let expected = "Section,'=name,Value,Value SE,CI lower,CI upper\n\
                    '@group,\"'-a,\"\"b\"\"\",-0.3333333333333333,1e-20,-1,\n\
                    '@group,' +b,,,,\n";
    assert_eq!(table.to_csv(), expected);
}

#[cfg(feature = "report")]
mod typeset {
    use super::*;

    #[test]
    fn markdown_is_a_pipe_table() {
        let expected = "\
*Loadings*

| Item     | Factor: F1 | Factor: F2   | *p*    |
| :------- | ---------: | -----------: | -----: |
| *Visual* |            |              |        |
| x1       | **.77**    | −0.03 (0.25) | < .001 |
| 視覚     | −1.20      | —            | .250   |

*Note.* N = 301. Bold marks main loadings.
";
        assert_eq!(create_loading_table().to_markdown(), expected);
    }

    #[test]
    fn latex_uses_booktabs_and_longtable_when_long() {
        let short = create_loading_table().to_latex();
        assert!(short.contains(" & \\multicolumn{2}{c}{Factor} &  \\\\\n\\cmidrule(lr){2-3}"), "{short}");
        assert!(!short.contains("longtable"));
        assert!(create_loading_table().rows(vec![["x"]; 60]).to_latex().contains(r"\begin{longtable}[l]{lrrr}"));
        assert_eq!(Cell::number(-2e-12, 3).typeset(), "−2.00 × 10⁻¹²");
        assert_eq!(
            crate::report::table::latex::escape("χωΩ"),
            r"\ensuremath{\chi}\ensuremath{\omega}\ensuremath{\Omega}"
        );
    }

    #[test]
    fn markup_in_names_is_escaped_in_every_position() {
        let name = r"<b>|*a*\x{%";
        let table = Table::new(name, [name]).group(name, [name]).section(name).row([name, name]).note(name);
        assert_eq!(table.to_html().matches(r"&lt;b&gt;|*a*\x{%").count(), 9);
        assert_eq!(table.to_markdown().matches(r"\<b\>\|\*a\*\\x\{%").count(), 8);
        assert_eq!(table.to_latex().matches(r"{*}a{*}\textbackslash{}x\{\%").count(), 8);
        assert_eq!(crate::report::table::markdown::escape("12. see http://a"), r"12\. see http\://a");
    }

    #[test]
    fn empty_and_ragged_tables_print_in_every_format() {
        let none: [&str; 0] = [];
        let empty = Table::new("", none).group("g", none).section("s").row(none);
        let ragged = empty.clone().row(cells![1, Cell::number(1.0, usize::MAX), "last"]);
        for (table, has_last_cell) in [(empty, false), (ragged, true)] {
            for text in [table.to_string(), table.to_csv(), table.to_markdown(), table.to_latex(), table.to_html()] {
                assert_eq!(text.contains("last"), has_last_cell);
            }
        }
    }
}
