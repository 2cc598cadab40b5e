//! Normal-theory refits allocate nothing per iteration.

use esem::{Analysis, Method, Spec};

use crate::support::{HS_CFA, HS_ITEMS, check_cases, create_analysis, load_data};

/// The allocations of the optimiser's executor, which do not depend on the iteration count.
const MAX_ALLOCATIONS_PER_REFIT: u64 = 2;

#[test]
fn refit_allocates_only_for_the_executor() {
    let hs = load_data("hs.csv");
    let analyses = [
        create_analysis(HS_CFA),
        create_analysis(&format!("{HS_CFA}; x7 ~~ x8; speed ~ visual")).means(),
        Analysis::new(Spec::efa(3, HS_ITEMS)),
        Analysis::new(Spec::efa(2, HS_ITEMS).covariance("x7", "x8")),
    ];
    let mut max_iterations = 0;
    check_cases(analyses, |analysis| {
        let fit = analysis.clone().method(Method::Ml).fit(&hs).unwrap();
        let samples =
            fit.prepared().unwrap().samples_of(&hs.select_rows(&(0..150).collect::<Vec<_>>()).unwrap()).unwrap();
        let mut workspace = fit.workspace().unwrap();
        max_iterations = max_iterations.max(workspace.refit(&samples).unwrap().convergence().iterations);
        let allocations =
            allocation_counter::measure(|| assert!(workspace.refit(&samples).unwrap().statistics().is_some()));
        assert!(
            allocations.count_total <= MAX_ALLOCATIONS_PER_REFIT,
            "{} allocations for {analysis:?}",
            allocations.count_total
        );
    });
    assert!(max_iterations > 10, "no refit ran long enough to refresh its preconditioner");
}
