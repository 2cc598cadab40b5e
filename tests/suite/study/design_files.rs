//! Study designs in TOML, and their validation.

use esem::study::Design;

use super::run_design;
use crate::support::{HS_CFA, check_cases, fit_hs};

const DESIGN: &str = r#"n = [100, 200]
replications = 3

[population]
factors = 2
items_per_factor = 4
correlation = [0.3, 0.6]

[[model]]
name = "cfa"
syntax = """
f =~ x1 + x2 + x3 + x4
g =~ x5 + x6 + x7 + x8
"""

[cutoffs]
cfi = 0.95
"#;

fn expect_design_error(design: &str) -> String {
    Design::from_toml(design).and_then(|design| design.check()).unwrap_err().to_string()
}

#[test]
fn design_error_has_line_and_remedy() {
    let cases = [
        ("replications = 3", "replicatons = 3", 2, "did you mean replications?"),
        ("replications = 3", "replications = 0", 2, "from 1 to"),
        ("replications = 3", "replications = 3 3", 2, "not valid TOML"),
        ("replications = 3", "format = 3", 2, "upgrade"),
        ("replications = 3", "seed = -1", 2, "whole number"),
        ("factors = 2", "factors = 0", 5, "a whole number, 1 or more"),
        ("factors = 2", "factors = 1e12", 5, "far smaller"),
        ("cfi = 0.95", "cfi_swain = 95", 17, "between 0 and 1"),
        ("[100, 200]", "[100, 100]", 1, "listed twice"),
        ("[100, 200]", "[100, 2.5]", 1, "whole number"),
        ("[100, 200]", "[]", 1, "at least one"),
        ("[100, 200]", "[100, 6]", 9, "n = 6"),
        ("[0.3, 0.6]", "[0.3, 1.6]", 7, "correlation = 1.6"),
        ("[0.3, 0.6]", "[0.3, nan]", 7, "finite number"),
        ("[0.3, 0.6]", "'0.3'", 7, "without quotes"),
        ("[0.3, 0.6]", "{ by = 'n', values = [0.3] }", 7, "2 values"),
        ("[0.3, 0.6]", "{ by = 'm', values = [0.3] }", 7, "choose from n"),
        ("correlation = [0.3, 0.6]", "corelation = 0.3", 7, "did you mean correlation?"),
        ("correlation = [0.3, 0.6]", "cross_size = 0.3", 7, "requires cross_share"),
        ("correlation = [0.3, 0.6]", "syntax = 'f =~ 0.5*x1'", 7, "incompatible with factors"),
        ("correlation = [0.3, 0.6]", "loading = 1.2", 7, "negative"),
        ("correlation = [0.3, 0.6]", "skewness = 3", 7, "kurtosis"),
        ("correlation = [0.3, 0.6]", "categories = 1", 7, "at least 2"),
        ("name = \"cfa\"", "estimator = 'mle'", 10, "ML, MLM, MLR"),
        ("name = \"cfa\"", "rotation = 'promax'", 10, "geomin, target"),
        ("name = \"cfa\"", "rotation = 'target'", 10, "requires option `target`"),
        ("name = \"cfa\"", "factors = 2", 11, "keep one"),
        ("x7 + x8", "x7 x8", 13, "x8"),
        ("x7 + x8", "x7 + x9", 9, "no item `x9`"),
        ("cfi = 0.95", "cif = 0.95", 17, "did you mean cfi?"),
        ("cfi = 0.95", "chisq = 5", 17, "between 0 and 1"),
        ("cfi = 0.95", "srmr_swain = 0.08", 17, "does not follow from chi-square"),
        ("cfi = 0.95", "[outcomes]\nquantiles = [5]", 18, "from 0 to 1"),
        ("cfi = 0.95", "[outcomes]\neta_squared_within = ['r']", 18, "no design factor `r`"),
        ("cfi = 0.95", "[vary]\nsize = [1, 2]", 18, "nothing depends on it"),
        ("cfi = 0.95", "[tailored]\nalpha = 2", 17, "alpha"),
    ];
    check_cases(cases, |(original, replacement, line, remedy)| {
        assert!(DESIGN.contains(original));
        let message = expect_design_error(&DESIGN.replace(original, replacement));
        assert!(message.starts_with(&format!("line {line} of the design")), "{replacement}: {message}");
        assert!(message.contains(remedy), "{replacement}: {message}");
    });
    assert!(expect_design_error("").contains("[population]"));
}

#[test]
fn design_that_exceeds_limits_is_rejected() {
    let levels = format!("{:?}", (100..1200).collect::<Vec<_>>());
    let design =
        DESIGN.replace("[100, 200]", &levels).replace("items_per_factor = 4", &format!("items_per_factor = {levels}"));
    assert!(expect_design_error(&design).contains("too many cells"));
    assert!(
        expect_design_error(&DESIGN.replace("items_per_factor = 4", "items_per_factor = 4000000000"))
            .contains("too many items")
    );
}

#[test]
fn sample_size_too_small_for_estimator_is_rejected() {
    let design = DESIGN.replace("[100, 200]", "[30, 200]").replace("name = \"cfa\"", "estimator = 'wls'");
    assert!(expect_design_error(&design).contains("too few for WLS"), "{}", expect_design_error(&design));
}

#[test]
fn equivalent_population_definitions_yield_same_samples() {
    let statistic = |population: &str| {
        let results =
            run_design(&format!("n = 80\nreplications = 2\nmodel = [{{ factors = 1 }}]\n[population]\n{population}"));
        (results.cells().next().unwrap().index("chisq").unwrap().mean.unwrap() * 1e6).round()
    };
    let pattern = statistic("factors = 1\nitems_per_factor = 4\nloading = 0.5");
    assert_eq!(statistic("syntax = 'f =~ 0.5*x1 + 0.5*x2 + 0.5*x3 + 0.5*x4'"), pattern);
    assert_eq!(statistic("loadings = [[0.5], [0.5], [0.5], [0.5]]"), pattern);
    let rows = "[1, 0.25, 0.25, 0.25], [0.25, 1, 0.25, 0.25], [0.25, 0.25, 1, 0.25], [0.25, 0.25, 0.25, 1]";
    assert_eq!(statistic(&format!("covariance = [{rows}]")), pattern);
}

#[test]
fn values_in_syntax_and_in_groups_can_be_crossed() {
    let results = run_design("n = 400\nreplications = 2\nvary.shift = [0, 0.5]
        model = [{ simple_structure = true, equal = ['loadings', 'intercepts'] }]
        [[population.group]]\nlabel = 'a'\nsyntax = 'f =~ 0.7*x1 + 0.7*x2 + 0.7*x3'
        [[population.group]]\nlabel = 'b'\nsyntax = 'f =~ 0.7*x1 + 0.7*x2 + 0.7*x3; x1 ~ {shift}*1'\nmissing_rate = [0, 0.1]");
    let misfit =
        |shift, rate| results.cell("model", [("shift", shift), ("b_missing_rate", rate)]).unwrap().misfit.unwrap();
    assert_eq!((misfit(0.0, 0.0).discrepancy, misfit(0.0, 0.1).discrepancy), (0.0, 0.0));
    assert!(misfit(0.5, 0.0).discrepancy > 0.01);
}

#[test]
fn every_estimator_runs() {
    let results = run_design(
        "n = 300\nreplications = 4\npopulation = { factors = 2, items_per_factor = 3 }\noutcomes.parameters = true
        model = [{ factors = 2, estimator = ['ml', 'mlm', 'mlr', 'gls', 'uls', 'wls', 'dwls', 'wlsmv', 'ulsmv'] }]",
    );
    for cell in results.cells() {
        let summary =
            (cell.converged, cell.rejections("chisq").unwrap().of, cell.misfit.map(|misfit| misfit.discrepancy));
        assert_eq!(summary, (4, 4, Some(0.0)), "{}", cell.model_name());
    }
}

#[cfg(feature = "report")]
#[test]
fn paths_are_relative_to_design_file() {
    let directory = tempfile::tempdir().unwrap();
    fit_hs(HS_CFA).save(directory.path().join("fit.json")).unwrap();
    let write = |name: &str, text: &str| std::fs::write(directory.path().join(name), text).unwrap();
    write("model.lav", HS_CFA);
    write(
        "target.csv",
        "item,f1,f2,f3\nx1,0,0,\nx2,0,0,\nx3,0,0,\nx4,0,,0\nx5,0,,0\nx6,0,,0\nx7,,0,0\nx8,,0,0\nx9,,0,0\n",
    );
    write(
        "design.toml",
        "\u{feff}n = 5000\r\nreplications = 20\r\npopulation.fit = 'fit.json'\r\noutcomes.parameters = true\r
        model = [{ syntax_file = 'model.lav' }, { factors = 3, target = 'target.csv' }]",
    );
    let results = Design::from_path(directory.path().join("design.toml")).unwrap().run().unwrap();
    let cells: Vec<_> = results.cells().collect();
    // lavaan's estimates for these data.
    let cases = [(cells[0].parameter("visual =~ x2"), 0.554), (cells[1].standardised_parameter("f3 =~ x2"), 0.424)];
    check_cases(cases, |(estimate, value)| {
        let estimate = estimate.unwrap().generating.unwrap();
        assert!((estimate.value - value).abs() < 1e-3, "{estimate:?}");
        assert!(estimate.bias.abs() < 0.02, "{estimate:?}");
    });
}

#[test]
fn example_designs_are_valid() {
    for file in std::fs::read_dir("examples/designs").unwrap() {
        Design::from_path(file.unwrap().path()).unwrap().check().unwrap();
    }
}
