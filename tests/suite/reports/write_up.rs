//! The full report of a fit, with methods, results, figures and exported tables.

use std::fs;

use esem::data::Reader;
use esem::{Analysis, Fit, Spec, WriteUp};

use crate::support::{
    HS_CFA, HS_ITEMS, assert_text_contains, create_analysis, fit_hs, fit_hs_by_ml, load_data, resolve_data_path,
};
use crate::traits::OneFactor;

#[test]
fn write_up_has_every_section() {
    let report = fit_hs_by_ml(HS_CFA).write_up().report();
    let parts = ["Reliability", "textual 3 .885", "visual =~ x9 36.41", "3. x3 2.250 1.131 .441 .340", "Seed 1"];
    assert_text_contains(&report, &parts);
    assert_text_contains(
        report.to_html(),
        &["Fit indices in simulated samples", "Path diagram", "Map of the loadings", "Map of the residuals"],
    );
    let methods = report.paragraph_named("methods").unwrap();
    assert_text_contains(
        methods,
        &["confirmatory factor model with 3 factors", "to all 301 rows", "maximum likelihood (ML)"],
    );
    assert!(!methods.contains("rotation"));
    assert!(!methods.contains("Missing"));
    assert_text_contains(
        report.paragraph_named("results").unwrap(),
        &["χ²(24, N = 301) = 85.31, p < .001, CFI = .931"],
    );
}

#[test]
fn methods_mention_cutoffs_only_if_simulated() {
    let methods = |write_up: WriteUp| write_up.report().paragraph_named("methods").unwrap().to_owned();
    let fit = fit_hs(HS_CFA);
    let saturated = fit_hs("f =~ x1 + x2 + x3");
    assert_text_contains(
        methods(fit.write_up().cutoffs(|simulation| simulation.replications(120))),
        &["from 120 samples"],
    );
    assert!(!methods(fit.write_up().without_cutoffs()).contains("cutoffs"));
    assert!(!methods(saturated.write_up()).contains("cutoffs"));
    assert_text_contains(saturated.write_up().report(), &["Assessment of fit ================= Left out: "]);
}

#[test]
fn cutoff_simulation_reports_progress() {
    let fit = fit_hs(HS_CFA);
    let mut last = None;
    let report = fit.write_up().cutoffs(|simulation| simulation.replications(40)).report_with(|progress| {
        last = Some(progress);
        std::ops::ControlFlow::Continue(())
    });
    let last = last.unwrap();
    assert_eq!(last.done, last.total);
    assert!(last.total >= 40, "{}", last.total);
    assert_text_contains(report, &["from 40 samples"]);
}

#[test]
fn exported_moments_reproduce_fit() {
    let fit = fit_hs(HS_CFA);
    let directory = tempfile::tempdir().unwrap();
    let files = fit.write_up().without_cutoffs().report().export(directory.path()).unwrap();
    let table = files.iter().find(|file| file.to_string_lossy().ends_with("deviations-and-correlations.csv")).unwrap();
    let table = fs::read_to_string(table).unwrap();
    let rows: Vec<Vec<f64>> =
        table.lines().skip(1).map(|line| line.split(',').filter_map(|cell| cell.parse().ok()).collect()).collect();
    let mut matrix = HS_ITEMS.join(",");
    for (index, row) in rows.iter().enumerate() {
        let covariances = (0..index).map(|other| row[2 + other] * row[1] * rows[other][1]).chain([row[1] * row[1]]);
        matrix += &format!("\n{}", covariances.map(|value| value.to_string()).collect::<Vec<_>>().join(","));
    }
    let refit =
        create_analysis(HS_CFA).fit(&Reader::new().read_summary(matrix.as_bytes(), 301).unwrap().into()).unwrap();
    let variance = |fit: &Fit| fit.estimate("x1 ~~ x1").unwrap().estimate.value;
    assert!((variance(&refit) - variance(&fit)).abs() < 1e-6);
    assert!((refit.indices().unwrap().plain.chisq.unwrap() - 85.306).abs() < 1e-3);
    assert!(refit.command_line().unwrap().contains("data.csv --cov --n=301"));
}

#[test]
fn methods_state_occasions_and_equalities() {
    let model = create_analysis("t1 =~ a1 + a2 + a3 + a4; t2 =~ b1 + b2 + b3 + b4").repeated(["t1", "t2"]);
    let fit = model.equal([esem::model::Equal::Loadings]).fit(&load_data("waves.csv")).unwrap();
    let report = fit.write_up().without_cutoffs().report();
    assert_text_contains(
        &report,
        &["Occasions t1 and t2, with each item's residuals correlated", "Equal in all occasions loadings"],
    );
    assert_text_contains(report.paragraph_named("methods").unwrap(), &["We held equal across occasions the loadings"]);
}

#[test]
fn every_group_has_path_diagram() {
    let text = fs::read_to_string(resolve_data_path("hs.csv")).unwrap();
    let site = |row: usize| if row == 0 { "site".to_owned() } else { (row % 7).to_string() };
    let text: String = text.lines().enumerate().map(|(row, line)| format!("{},{line}\n", site(row))).collect();
    let fit =
        create_analysis("f =~ x4 + x5 + x6").group("site").fit(&Reader::new().read(text.as_bytes()).unwrap()).unwrap();
    let page = fit.write_up().without_cutoffs().report().to_html();
    assert_eq!(page.matches("<title>Path diagram in group").count(), 7);
}

#[test]
fn names_are_escaped_in_html_and_csv() {
    let text = fs::read_to_string(resolve_data_path("hs.csv")).unwrap();
    let text = text.replacen("x1", "<b>x1</b>", 1).replace("Pasteur", "=1+1");
    let spec = Spec::parse("f =~ `<b>x1</b>` + x2 + x3 + x9").unwrap();
    let fit = Analysis::new(spec).group("school").fit(&Reader::new().read(text.as_bytes()).unwrap()).unwrap();
    let report = fit.write_up().details().without_cutoffs().report();
    let directory = tempfile::tempdir().unwrap();
    assert!(report.to_html().contains("&lt;b&gt;x1"));
    assert!(!report.to_html().contains("<b>x1"));
    let files = report.export(directory.path()).unwrap();
    let group_table = files.iter().find(|file| file.to_string_lossy().ends_with("by-group.csv")).unwrap();
    assert!(fs::read_to_string(group_table).unwrap().contains("'=1+1"));
}

#[test]
fn custom_estimator_is_named_and_has_no_command_line() {
    let fit = create_analysis(HS_CFA)
        .estimator(esem::estimator::LeastSquares::unweighted())
        .fit(&load_data("hs.csv"))
        .unwrap();
    assert_text_contains(
        fit.write_up().without_cutoffs().report(),
        &["a custom estimator with sandwich", "cannot express this analysis"],
    );
}

#[test]
fn custom_model_lists_its_parameters() {
    let fit = Analysis::from_model(OneFactor::new(&["x1", "x2", "x3", "x9"])).fit(&load_data("hs.csv")).unwrap();
    let report = fit.write_up().details().report();
    assert_text_contains(
        &report,
        &["Custom model #", "8 free parameters, df = 2", "loading x2 0.", "Correlation residuals"],
    );
    assert!(!report.to_html().contains("Path diagram"));
    assert!(fit.command_line().is_none());
}
