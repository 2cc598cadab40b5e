//! The level of the difference tests: invariance of identical groups, and a surplus factor.

use esem::comparison::{DifferenceTest, Invariance, InvarianceLevel};

use crate::generator::*;
use crate::rates::{indicate_rejection, print_header, print_row, simulate_rates};

const REPLICATIONS: usize = 200;

pub fn print_levels() {
    let columns = ["data", "N", "metric", "scalar", "strict", "`exact_fit`, strict", "2 against 3 factors"];
    print_header("True restrictions rejected, for two factors of five items; each group has half of N", 2, &columns);
    let structure = FactorStructure::new(2, 5);
    let correlations = structure.compute_correlations();
    for kind in [NORMAL, LIKERT, FLOOR, RESPONSE_STYLE] {
        for row_count in [200, 1000] {
            let rates = simulate_rates(&format!("differences {} {row_count}", kind.name), REPLICATIONS, |seed| {
                let data = draw_data(&correlations, kind, row_count, seed).ok()?;
                let grouped = create_analysis(structure.create_cfa(), kind).group("group").seed(seed);
                let invariance = Invariance::new(grouped).run(&data).ok();
                let get_step = |level| invariance.as_ref()?.step(level);
                let [metric, scalar, strict] =
                    [InvarianceLevel::Metric, InvarianceLevel::Scalar, InvarianceLevel::Strict]
                        .map(|level| Some(get_step(level)?.model.test()?.pvalue));
                let exact = get_step(InvarianceLevel::Strict).and_then(|step| step.fit.exact_fit());
                let [restricted, unrestricted] = [2, 3].map(|factor_count| {
                    create_analysis(structure.create_esem(factor_count), kind).seed(seed).fit(&data)
                });
                let surplus = DifferenceTest::new(&restricted.ok()?, &unrestricted.ok()?).ok();
                let pvalues = [metric, scalar, strict, exact.map(|test| test.pvalue), surplus.map(|test| test.pvalue)];
                Some(pvalues.map(indicate_rejection))
            });
            print_row(&[kind.name, &row_count.to_string()], rates);
        }
    }
}
