//! Jobs timed inside this process: from a covariance matrix to the indices, and from loadings to their rotation.

use std::hint::black_box;

use esem::analysis::Workspace;
use esem::fit_index::{Cfi, GammaHat, Mc, PValue, Rmsea, Srmr, Tli};
use esem::moments::{Layout, Moments};
use esem::nalgebra::DMatrix;
use esem::rotation::Rotation;
use esem::sample::Sample;
use esem::{Analysis, Data, FitIndex, Spec};

use crate::inputs::DataDesign;
use crate::runner::{BenchmarkRunner, ReferenceJob};
use crate::timing::{Cost, measure_in_process};

const SAMPLE_COUNT: usize = 10;
const ROW_COUNT: usize = 500;

pub fn run_jobs(runner: &BenchmarkRunner) {
    for (items, true_factors, factors) in
        [(15, 3, 1), (15, 3, 3), (15, 3, 4), (30, 6, 6), (60, 6, 2), (60, 6, 6), (60, 6, 8)]
    {
        runner.run_job(&format!("exploratory refit, {items} items, {factors} of {true_factors} factors"), || {
            let design = DataDesign::new(items, true_factors, ROW_COUNT);
            let prepared = Analysis::new(Spec::efa(factors, design.list_items()))
                .prepare(&create_covariance_data(&design, 0))
                .unwrap();
            let call = format!(
                "try(factanal(covmat = m, n.obs = {ROW_COUNT}, factors = {factors}, rotation = 'none'), silent = TRUE)"
            );
            measure_refits(runner, &design, prepared.workspace(), "factanal", &call)
        });
    }
    for (items, factors) in [(15, 3), (30, 3), (30, 6), (60, 6), (60, 8)] {
        runner.run_job(&format!("Geomin from 30 starts, {items} items, {factors} factors"), || {
            measure_geomin(runner, &DataDesign::new(items, factors, ROW_COUNT))
        });
    }
    for (items, factors) in [(9, 3), (25, 5), (60, 6)] {
        runner.run_job(&format!("CFA refit, {items} items"), || {
            let design = DataDesign::new(items, factors, ROW_COUNT);
            let parent = Analysis::new(Spec::parse(&design.format_cfa()).unwrap()).fit(&create_covariance_data(&design, SAMPLE_COUNT)).unwrap();
            let model = design.format_cfa().replace('\n', ";");
            let call = format!("fitMeasures(cfa('{model}', sample.cov = m, sample.nobs = {ROW_COUNT}, se = 'none'), c('pvalue', 'cfi', 'tli', 'rmsea', 'srmr'))");
            measure_refits(runner, &design, parent.workspace().unwrap(), "lavaan", &call)
        });
    }
}

fn create_covariance_data(design: &DataDesign, sample: usize) -> Data {
    Data::from_covariance(design.list_items(), design.draw_covariance(sample as u64), design.row_count).unwrap()
}

fn measure_refits(
    runner: &BenchmarkRunner,
    design: &DataDesign,
    mut workspace: Workspace,
    reference_name: &'static str,
    call: &str,
) -> (Cost, Option<ReferenceJob>) {
    let layout = Layout::new(design.list_items());
    let matrices: Vec<_> = (0..SAMPLE_COUNT as u64).map(|sample| design.draw_covariance(sample)).collect();
    let cost = measure_in_process(SAMPLE_COUNT, || {
        for matrix in &matrices {
            let samples =
                [Sample::from_moments(layout.clone(), Moments::from_covariance(matrix.clone()), design.row_count)
                    .unwrap()];
            let statistics = workspace.refit(&samples).unwrap().statistics().expect("the refit converges");
            black_box(
                [&PValue as &dyn FitIndex, &Cfi, &Tli, &Rmsea, &Mc, &GammaHat, &Srmr]
                    .map(|index| index.compute(statistics)),
            );
        }
    });
    (cost, Some(create_matrix_job(runner, &matrices, reference_name, call)))
}

fn measure_geomin(runner: &BenchmarkRunner, design: &DataDesign) -> (Cost, Option<ReferenceJob>) {
    let unrotated = Analysis::new(Spec::efa(design.factor_count, design.list_items())).rotation(Rotation::none());
    let blocks: Vec<_> = (0..SAMPLE_COUNT)
        .map(|sample| unrotated.fit(&create_covariance_data(design, sample)).unwrap().rotations()[0].clone())
        .collect();
    let rotation = Rotation::default().max_starts(30);
    let cost = measure_in_process(SAMPLE_COUNT, || {
        for block in &blocks {
            black_box(rotation.rotate(&block.rotated.loadings, &block.items, &block.factors, 1).unwrap());
        }
    });
    let matrices: Vec<_> = blocks.into_iter().map(|block| block.rotated.loadings).collect();
    (cost, Some(create_matrix_job(runner, &matrices, "GPArotation", "geominQ(m, delta = 0.001, randomStarts = 30)")))
}

/// Returns the job that evaluates the R expression `call` for each of `matrices`, bound to `m`.
fn create_matrix_job(
    runner: &BenchmarkRunner,
    matrices: &[DMatrix<f64>],
    name: &'static str,
    call: &str,
) -> ReferenceJob {
    let file = runner
        .write_file("matrices.txt", |out| matrices.iter().flatten().try_for_each(|value| writeln!(out, "{value}")));
    let (rows, columns) = matrices[0].shape();
    let setup = format!(
        "all <- array(scan(files[1], quiet = TRUE), c({rows}, {columns}, {SAMPLE_COUNT}), list(paste0('y', 1:{rows}), paste0('y', 1:{columns}), NULL))"
    );
    ReferenceJob {
        name,
        files: vec![file],
        setup,
        call: format!("for (k in 1:{SAMPLE_COUNT}) {{ m <- all[, , k]; {call} }}"),
        jobs: SAMPLE_COUNT as f64,
    }
}
