//! Every feature at four sizes: small, typical, with ten times the rows, and with about ten times the moments.

use crate::command::{CFA, ESEM, ModelType, run_command_job};
use crate::inputs::DataDesign;
use crate::runner::BenchmarkRunner;

/// How a feature's data differ from complete, continuous rows of one group.
type Variant = fn(DataDesign) -> DataDesign;
const CONTINUOUS: Variant = |design| design;
const ORDINAL: Variant = |design| DataDesign { is_ordinal: true, ..design };
const INCOMPLETE: Variant = |design| DataDesign { missing_rate: 0.01, ..design };
const GROUPED: Variant = |design| DataDesign { group_count: 5, ..design };

const FEATURES: &[(&str, ModelType, Variant, &str)] = &[
    ("default", CFA, CONTINUOUS, "fit MODEL DATA"),
    ("default", ESEM, CONTINUOUS, "fit MODEL DATA"),
    ("ML", ESEM, CONTINUOUS, "fit MODEL DATA --estimator ml"),
    ("published tests", CFA, CONTINUOUS, "fit MODEL DATA --tests"),
    ("MLM", ESEM, CONTINUOUS, "fit MODEL DATA --estimator mlm"),
    ("GLS", ESEM, CONTINUOUS, "fit MODEL DATA --estimator gls"),
    ("FIML", ESEM, INCOMPLETE, "fit MODEL DATA"),
    ("WLSMV", ESEM, ORDINAL, "fit MODEL DATA --ordered all"),
    ("comparison with the CFA", ESEM, CONTINUOUS, "compare CFA MODEL DATA"),
    ("invariance in 5 groups", CFA, GROUPED, "invariance MODEL DATA --group g"),
    ("invariance in 5 groups", ESEM, GROUPED, "invariance MODEL DATA --group g"),
    ("100 permutations of 5 groups", CFA, GROUPED, "invariance MODEL DATA --group g --permutations 100"),
    ("ESEM-within-CFA", ESEM, CONTINUOUS, "within-cfa MODEL DATA"),
    ("bootstrap of 1000", ESEM, CONTINUOUS, "bootstrap MODEL DATA --replications 1000"),
    ("assessment", CFA, CONTINUOUS, "assess MODEL DATA"),
    ("HTML report with cutoffs", ESEM, CONTINUOUS, "fit MODEL DATA --report REPORT"),
    ("rotating a saved fit", ESEM, CONTINUOUS, "rotate SAVED --rotation quartimin"),
    ("number of factors", ESEM, CONTINUOUS, "factors DATA --items ITEMS"),
    ("four models of a key", CFA, CONTINUOUS, "models MODEL DATA"),
    ("modification indices", CFA, CONTINUOUS, "fit MODEL DATA --modindices"),
    ("validated forward search", CFA, CONTINUOUS, "search MODEL DATA"),
    ("tabu search", CFA, CONTINUOUS, "search MODEL DATA --method tabu --steps 30 --criterion bic --no-validation"),
    ("factor scores", ESEM, CONTINUOUS, "scores MODEL DATA"),
    ("ordinal factor scores", CFA, ORDINAL, "scores MODEL DATA --ordered all"),
    ("simulated rows", CFA, CONTINUOUS, "simulate SAVED --n ROWS --out OUT"),
];

pub fn run_jobs(runner: &BenchmarkRunner) {
    for &(name, kind, variant, command) in FEATURES {
        for (items, factors, rows) in [(9, 3, 500), (25, 5, 2000), (25, 5, 20_000), (80, 8, 2000)] {
            let design = variant(DataDesign::new(items, factors, rows));
            run_command_job(runner, &format!("feature: {name}"), kind, design, command, None);
        }
    }
}
