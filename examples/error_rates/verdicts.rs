//! How often the verdict and the tailored cutoffs reject true models, and how often a missing factor is named.

use esem::cutoffs::{Assessment, CutoffSimulation, MisfitSource, Verdict};
use esem::nalgebra::DMatrix;
use esem::simulation::Pattern;
use esem::{Analysis, Fit, Spec};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::generator::*;
use crate::rates::{indicate_rejection, print_header, print_row, simulate_rates};

const REPLICATIONS: usize = 100;
/// The samples of each condition of examples/model_size.toml.
const MODEL_SIZE_REPLICATIONS: usize = 5;
const ROW_COUNTS: [usize; 3] = [200, 500, 2000];

/// The verdict does not depend on the misspecified levels, so only level 0 is simulated.
fn assess_null_level(fit: &Fit, replications: usize) -> Option<Assessment> {
    CutoffSimulation::new(fit).max_level(0).replications(replications).assess().ok()
}

fn to_indicator(condition: bool) -> Option<f64> {
    Some(f64::from(condition))
}

pub fn print_verdict_rates() {
    let columns = ["model", "data", "N", "not exact", "poor", "inconclusive", "χ²", "CFI", "RMSEA", "SRMR", "fixed"];
    print_header("Verdicts on true models; rejections by each tailored cutoff, and by any fixed one", 3, &columns);
    let cfa = Model::Cfa(FactorStructure::new(4, 5));
    let esem = Model::Esem(FactorStructure::new(3, 5), 3);
    let conditions = [
        (cfa, LIKERT, 100),
        (cfa, LIKERT, 500),
        (cfa, FLOOR, 200),
        (cfa, FLOOR, 2000),
        (cfa, HEAVY_TAILS, 200),
        (esem, NORMAL, 100),
        (esem, RESPONSE_STYLE, 200),
        (esem, LIKERT_MCAR, 200),
    ];
    for (model, kind, row_count) in conditions {
        let name = model.format_name();
        let rates = simulate_rates(&format!("verdict {name} {} {row_count}", kind.name), REPLICATIONS, |seed| {
            let Assessment { verdict, cutoffs, .. } = assess_null_level(&model.fit_sample(kind, row_count, seed)?, 99)?;
            let [chisq, cfi, rmsea, srmr] = ["chisq", "cfi", "rmsea", "srmr"].map(|name| {
                let index = cutoffs.index(name)?;
                indicate_rejection(Some((99.0 * index.pvalue? + 1.0) / 100.0))
            });
            let mut indices = ["cfi", "rmsea", "srmr"].into_iter().filter_map(|name| cutoffs.index(name));
            Some([
                to_indicator(!matches!(verdict, Verdict::Consistent | Verdict::Inconclusive)),
                to_indicator(verdict == Verdict::Poor),
                to_indicator(verdict == Verdict::Inconclusive),
                chisq,
                cfi,
                rmsea,
                srmr,
                to_indicator(indices.any(|index| index.meets(index.fixed_cutoff) == Some(false))),
            ])
        });
        print_row(&[&name, kind.name, &row_count.to_string()], rates);
    }
}

/// Returns the source of misfit that the assessment names, which it does only if exact fit is rejected.
fn find_source(fit: &Fit) -> Option<MisfitSource> {
    if fit.exact_fit()?.pvalue > crate::rates::ALPHA {
        return None;
    }
    Some(assess_null_level(fit, 60)?.location?.source)
}

pub fn print_location_rates() {
    let columns = ["size", "correlation", "fitted factors", "200", "500", "2,000"];
    print_header("Samples in which a missing factor is named, at each N", 3, &columns);
    for (factor_count, items_per_factor) in [(3, 5), (6, 5)] {
        for correlation in [0.3, 0.8] {
            let pattern = Pattern::new(factor_count, items_per_factor).factor_correlation(correlation);
            let pattern = pattern.loading(0.7).residual_variance(0.5).minor_loadings(0.05, 0.1);
            let size = format!("{factor_count} × {items_per_factor}");
            let fitted_counts = [1, 2, 3].map(|thirds| thirds * factor_count / 3);
            let rates = ROW_COUNTS.map(|row_count| {
                let condition = format!("location {size} {correlation} {row_count}");
                simulate_rates(&condition, 4 * MODEL_SIZE_REPLICATIONS, |seed| {
                    let (cross_size, cross_proportion) =
                        [(0.15, 0.2), (0.15, 0.4), (0.3, 0.2), (0.3, 0.4)][seed as usize % 4];
                    let population = pattern.cross_loadings(cross_size, cross_proportion).population(seed).ok()?;
                    let data = population.draw(row_count, seed).ok()?;
                    Some(fitted_counts.map(|count| {
                        let fit = Analysis::new(Spec::efa(count, population.names())).seed(seed).fit(&data).ok()?;
                        to_indicator(find_source(&fit) == Some(MisfitSource::MissingFactor))
                    }))
                })
            });
            for (index, count) in fitted_counts.into_iter().enumerate() {
                let labels = [size.as_str(), &format!("{correlation}")[1..], &count.to_string()];
                print_row(&labels, rates.iter().map(|rates| rates[index]));
            }
        }
    }
}

/// A change of the population's correlations that the model does not have.
type Perturbation = fn(&mut DMatrix<f64>, &mut ChaCha8Rng);

fn add_correlation(correlations: &mut DMatrix<f64>, i: usize, j: usize, change: f64) {
    correlations[(i, j)] += change;
    correlations[(j, i)] += change;
}

/// Two residual correlations of .4, one within a factor and one between two.
fn add_residual_correlations(correlations: &mut DMatrix<f64>, _: &mut ChaCha8Rng) {
    add_correlation(correlations, 0, 1, 0.2);
    add_correlation(correlations, 7, 12, 0.2);
}

/// A cross-loading of .25 for the first item of each factor, on the next factor.
fn add_cross_loadings(correlations: &mut DMatrix<f64>, _: &mut ChaCha8Rng) {
    let loadings = DMatrix::from_fn(20, 4, |item, factor| match (item / 5, item % 5) {
        (main, _) if main == factor => LOADING,
        (main, 0) if (main + 1) % 4 == factor => 0.25,
        _ => 0.0,
    });
    *correlations = &loadings * DMatrix::from_fn(4, 4, |i, j| if i == j { 1.0 } else { 0.3 }) * loadings.transpose();
    correlations.fill_diagonal(1.0);
}

/// An independent error of up to .04 in each correlation.
fn add_random_errors(correlations: &mut DMatrix<f64>, rng: &mut ChaCha8Rng) {
    for i in 0..correlations.nrows() {
        for j in 0..i {
            add_correlation(correlations, i, j, rng.random_range(-0.04..0.04));
        }
    }
}

pub fn print_other_sources() {
    let columns = ["misfit", "model", "N", "missing factor", "cross-loadings", "residual correlations", "diffuse"];
    print_header("The source that is named where no factor is missing, in Likert items", 3, &columns);
    let structure = FactorStructure::new(4, 5);
    let conditions: [(&str, Perturbation, &str, Spec); 5] = [
        ("cross-loadings", add_cross_loadings, "CFA", structure.create_cfa()),
        ("two residual correlations", add_residual_correlations, "CFA", structure.create_cfa()),
        ("two residual correlations", add_residual_correlations, "ESEM", structure.create_esem(4)),
        ("random errors", add_random_errors, "CFA", structure.create_cfa()),
        ("random errors", add_random_errors, "ESEM", structure.create_esem(4)),
    ];
    let sources = [
        MisfitSource::MissingFactor,
        MisfitSource::CrossLoadings,
        MisfitSource::ResidualCorrelations,
        MisfitSource::Diffuse,
    ];
    for (misfit, perturb, model, spec) in conditions {
        for row_count in [500, 2000] {
            let rates = simulate_rates(&format!("source {misfit} {model} {row_count}"), REPLICATIONS / 2, |seed| {
                let mut correlations = structure.compute_correlations();
                perturb(&mut correlations, &mut ChaCha8Rng::seed_from_u64(!seed));
                let data = draw_data(&correlations, LIKERT, row_count, seed).ok()?;
                let detected = find_source(&Analysis::new(spec.clone()).seed(seed).fit(&data).ok()?);
                Some(sources.map(|source| to_indicator(detected == Some(source))))
            });
            print_row(&[misfit, model, &row_count.to_string()], rates);
        }
    }
}
