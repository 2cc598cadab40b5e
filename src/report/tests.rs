//! Tests of rendering and exporting reports.

use super::Report;
use crate::report::table::{Cell, cells};

#[test]
fn plain_text_nests_an_appended_report() {
    let other = Report::new("Cutoffs").section("Level 1").warning("Small sample.").code("\nf =~ x1\n  + x2\n");
    let report = Report::new("Fit").facts([cells!["N", 301], cells!["RMSEA", Cell::bounded(0.092, 3)]]).append(other);
    let expected = "Fit\n###\n\nN      301\nRMSEA  .092\n\nCutoffs\n=======\n\nLevel 1\n~~~~~~~\n\n\
                    Warning: Small sample.\n\n    f =~ x1\n      + x2\n";
    assert_eq!(report.to_string(), expected);
}

#[test]
fn paragraph_is_found_by_its_name() {
    let report = Report::new("").paragraph("methods").named_paragraph("methods", "We fitted it.");
    assert_eq!((report.paragraph_named("methods"), report.paragraph_named("results")), (Some("We fitted it."), None));
}

#[cfg(feature = "report")]
mod files {
    use super::*;
    use crate::report::plot::PathDiagram;
    use crate::report::table::Table;

    fn create_report_with_text(text: &'static str) -> Report {
        Report::new(text)
            .section(text)
            .append(Report::new(text).section(text))
            .named_paragraph(text, text)
            .warning(text)
            .facts([[text, text]])
            .code(text)
            .table(Table::new(text, [text]).row([text]))
            .figure(move || PathDiagram::new(text).observed(text).figure())
    }

    #[test]
    fn formats_without_figures_do_not_draw_them() {
        let report = Report::new("Lazy").figure(|| panic!("drawn"));
        assert_eq!(report.to_string(), "Lazy\n####\n");
        assert_eq!(report.to_markdown(), "# Lazy\n");
        assert!(report.to_latex().ends_with("\\end{document}\n"));
    }

    #[test]
    fn markup_in_text_is_escaped() {
        let page = create_report_with_text("</style><script>\"").to_html();
        assert!(!page.contains("<script"), "{page}");
        assert_eq!(page.matches("</style>").count(), 1);
        let document = create_report_with_text(r"\end{document}").to_latex();
        assert_eq!(document.matches(r"\end{document}").count(), 1);
        assert_eq!(Report::new("").code("```\n# a").to_markdown(), "````text\n```\n# a\n````\n");
    }

    #[test]
    fn code_in_latex_has_no_curly_quotes_ligatures_or_mathematics() {
        let document = Report::new("").code("f =~ x_1 --a 'b'").to_latex();
        let line = r"f\ =\textasciitilde{}\ x\_1\ -{}-{}a\ \textquotesingle{}b\textquotesingle{}";
        assert!(document.contains(line), "{document}");
        assert!(document.contains("[T1]{fontenc}"), "{document}");
    }

    #[test]
    fn table_of_contents_links_to_distinct_sections() {
        let page = Report::new("").section("A").section("A").section("A").to_html();
        for index in 0..3 {
            assert!(page.contains(&format!("href=\"#section-{index}\"")));
            assert_eq!(page.matches(&format!("id=\"section-{index}\"")).count(), 1);
        }
    }

    #[test]
    fn exported_names_are_safe_and_distinct() {
        let directory = tempfile::tempdir().unwrap();
        let output_directory = directory.path().join("new");
        let paths =
            create_report_with_text("../A b").append(create_report_with_text("a/B")).export(&output_directory).unwrap();
        let names: Vec<_> =
            paths.iter().map(|path| path.strip_prefix(&output_directory).unwrap().to_str().unwrap()).collect();
        let expected = "text-a-b.txt table-01-a-b.md table-01-a-b.tex table-01-a-b.csv figure-01-a-b.svg \
                        text-a-b-2.txt table-02-a-b.md table-02-a-b.tex table-02-a-b.csv figure-02-a-b.svg report.md";
        assert_eq!(names.join(" "), expected);
        assert_eq!(std::fs::read_dir(&output_directory).unwrap().count(), names.len());
        assert!(std::fs::read_to_string(output_directory.join("report.md")).unwrap().contains("(figure-02-a-b.svg)"));
    }

    #[test]
    fn file_extension_selects_the_format() {
        let directory = tempfile::tempdir().unwrap();
        for (name, start) in [("r.HTML", "<!DOCTYPE"), ("r.md", "# T"), ("r.tex", r"\documentclass"), ("r.txt", "T\n")]
        {
            Report::new("T").save(directory.path().join(name)).unwrap();
            assert!(std::fs::read_to_string(directory.path().join(name)).unwrap().starts_with(start));
        }
        let error = Report::new("T").save(directory.path().join("r.pdf")).unwrap_err();
        assert!(error.to_string().ends_with("r.pdf` must end in .html, .md, .tex or .txt"), "{error}");
        assert!(!directory.path().join("r.pdf").exists());
    }
}
