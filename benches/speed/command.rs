//! Whole processes of the command: start-up, reading, fitting and printing JSON.

use crate::inputs::DataDesign;
use crate::runner::{BenchmarkRunner, ReferenceJob};
use crate::timing::measure_command;

/// A model type's name in the table, and the function that generates its syntax.
pub type ModelType = (&'static str, fn(&DataDesign) -> String);
pub const CFA: ModelType = ("CFA", DataDesign::format_cfa);
pub const ESEM: ModelType = ("ESEM", DataDesign::format_esem);

const MLR: &str = ", estimator = 'MLR'";
const SCALAR: &str = "--group g --equal loadings,intercepts";

/// Times `command`, whose upper-case words are placeholders, and lavaan's `sem` with the options `lavaan`, if any.
pub fn run_command_job(
    runner: &BenchmarkRunner,
    name: &str,
    (kind, model): ModelType,
    design: DataDesign,
    command: &str,
    lavaan: Option<&str>,
) {
    runner.run_job(&format!("{name}, {kind}, {} items, {} rows", design.item_count, design.row_count), || {
        let write_text = |name: &str, text: String| runner.write_file(name, |out| out.write_all(text.as_bytes()));
        let model = write_text("model.lav", model(&design));
        let data = runner.write_file("data.csv", |out| design.write_csv(out));
        let placeholders = [
            ("MODEL", model.clone()),
            ("CFA", write_text("cfa.lav", design.format_cfa())),
            ("DATA", data.clone()),
            ("ITEMS", design.list_items().join(",")),
            ("ROWS", design.row_count.to_string()),
            ("REPORT", runner.resolve_path("report.html")),
            ("SAVED", runner.resolve_path("saved.json")),
            ("OUT", runner.resolve_path("out.csv")),
        ];
        let run = |command: &str| {
            let substitute =
                |word| placeholders.iter().find(|(name, _)| *name == word).map_or(word, |(_, value)| value.as_str());
            measure_command(&command.split_whitespace().map(substitute).collect::<Vec<_>>())
        };
        if command.contains("SAVED") {
            run("fit MODEL DATA --save SAVED");
        }
        (run(&format!("{command} --json")), lavaan.map(|options| create_lavaan_job(vec![model, data], options)))
    });
}

pub fn run_jobs(runner: &BenchmarkRunner) {
    let fit = |name: &str, kind: ModelType, design: DataDesign, flags: &str, lavaan: Option<&str>| {
        run_command_job(runner, &format!("fit: {name}"), kind, design, &format!("fit MODEL DATA {flags}"), lavaan)
    };

    for (kind, items, factors, rows) in [(CFA, 9, 3, 300), (CFA, 30, 6, 1000), (ESEM, 30, 6, 1000), (CFA, 60, 6, 1000)]
    {
        fit("default", kind, DataDesign::new(items, factors, rows), "", Some(MLR));
    }
    for (kind, items, factors, rows) in
        [(ESEM, 30, 3, 500), (ESEM, 30, 6, 1000), (ESEM, 60, 6, 1000), (CFA, 60, 6, 1000)]
    {
        fit("ML", kind, DataDesign::new(items, factors, rows), "--estimator ml", Some(""));
    }
    for (is_ordinal, rows, cluster_count) in
        [(false, 5000, 250), (true, 5000, 250), (false, 100_000, 5000), (true, 100_000, 5000)]
    {
        let design = DataDesign { is_ordinal, cluster_count, ..DataDesign::new(20, 4, rows) };
        let (name, flags, options) =
            if is_ordinal { ("WLSMV", "--ordered all", ", ordered = TRUE") } else { ("MLR", "", MLR) };
        let options = format!("{options}, sampling.weights = 'w', cluster = 'c'");
        let name = format!("survey of {cluster_count} clusters, {name}");
        fit(&name, CFA, design, &format!("--weights w --cluster c {flags}"), Some(&options));
    }
    // The exploratory model is true, and the sample so small that the test of exact fit is simulated.
    for (items, factors, rows) in [(30, 3, 100), (60, 6, 100), (60, 6, 500)] {
        let design = DataDesign::new(items, factors, rows);
        fit("simulated test", ESEM, design, "", None);
        fit("simulated test, 1% missing", ESEM, DataDesign { missing_rate: 0.01, ..design }, "", None);
        fit("simulated test, WLSMV", ESEM, DataDesign { is_ordinal: true, ..design }, "--ordered all", None);
    }
    let two_groups = DataDesign { group_count: 2, ..DataDesign::new(20, 4, 1000) };
    let options = ", group = 'g', group.equal = c('loadings', 'intercepts')";
    fit("two groups, scalar, ML", ESEM, two_groups, &format!("{SCALAR} --estimator ml"), Some(options));
    let typical = DataDesign::new(25, 5, 2000);
    let ordinal = DataDesign { is_ordinal: true, ..typical };
    for kind in [CFA, ESEM] {
        fit("default", kind, typical, "", Some(MLR));
        fit(
            "FIML, 1% missing",
            kind,
            DataDesign { missing_rate: 0.01, ..typical },
            "--estimator ml",
            Some(", missing = 'fiml'"),
        );
        fit("WLSMV", kind, ordinal, "--ordered all", Some(", ordered = TRUE"));
    }
    fit(
        "WLSMV, 2 covariates",
        CFA,
        DataDesign { covariate_count: 2, ..ordinal },
        "--ordered all",
        Some(", ordered = TRUE"),
    );

    fit("FIML, 20% missing", ESEM, DataDesign { missing_rate: 0.2, ..typical }, "", None);
    for groups in [3, 30] {
        let design = DataDesign { group_count: groups, ..DataDesign::new(20, 4, 400 * groups) };
        fit(&format!("{groups} groups, configural"), ESEM, design, "--group g", None);
        fit(&format!("{groups} groups, scalar"), ESEM, design, SCALAR, None);
        let name = format!("ordinal invariance in {groups} groups");
        let command = "invariance MODEL DATA --group g --ordered all";
        run_command_job(runner, &name, CFA, DataDesign { is_ordinal: true, ..design }, command, None);
    }
    let sixty_items = DataDesign::new(60, 6, 1000);
    fit("modification indices", CFA, sixty_items, "--modindices", None);
    run_command_job(
        runner,
        "dynamic cutoffs",
        CFA,
        DataDesign::new(20, 4, 500),
        "cutoffs MODEL DATA --method dynamic",
        None,
    );
    let questionnaire = DataDesign { is_ordinal: true, missing_rate: 0.01, ..DataDesign::new(25, 5, 2800) };
    for kind in [CFA, ESEM] {
        run_command_job(
            runner,
            "assessment of ratings, 1% missing",
            kind,
            questionnaire,
            "assess MODEL DATA --replications 500",
            None,
        );
    }
    run_command_job(runner, "default cutoffs", ESEM, sixty_items, "cutoffs MODEL DATA", None);
    run_command_job(runner, "number of factors", ESEM, sixty_items, "factors DATA --items ITEMS", None);
    let replications = "cutoffs MODEL DATA --ordered all --method null --replications 1000";
    run_command_job(
        runner,
        "1000 WLSMV replications",
        CFA,
        DataDesign { row_count: 1000, ..ordinal },
        replications,
        None,
    );
    let unscreened = "search MODEL DATA --method tabu --steps 30 --criterion bic --no-validation --unscreened";
    run_command_job(runner, "unscreened tabu search", CFA, typical, unscreened, None);

    for kind in [CFA, ESEM] {
        fit("large, ML", kind, DataDesign::new(300, 15, 3000), "--estimator ml", None);
        fit("large, default", kind, DataDesign::new(300, 15, 3000), "", None);
    }
    fit("large, ML", CFA, DataDesign::new(30, 6, 1_000_000), "--estimator ml", None);
    fit("large, default", CFA, DataDesign::new(30, 6, 1_000_000), "", None);
    fit("large, FIML", CFA, DataDesign { missing_rate: 0.01, ..DataDesign::new(200, 10, 2000) }, "", None);
    fit("large, WLSMV", ESEM, DataDesign { is_ordinal: true, ..DataDesign::new(100, 10, 5000) }, "--ordered all", None);
}

fn create_lavaan_job(files: Vec<String>, options: &str) -> ReferenceJob {
    let setup = "model <- readLines(files[1]); data <- read.csv(files[2])".to_owned();
    let call = format!(
        "fitMeasures(sem(model, data = data, rotation = 'geomin', rotation.args = list(geomin.epsilon = 0.001, rstarts = 30){options}))"
    );
    ReferenceJob { name: "lavaan", files, setup, call, jobs: 1.0 }
}
