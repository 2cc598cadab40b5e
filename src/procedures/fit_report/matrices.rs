//! Formats the square matrices of a fit's report as tables: factor correlations, residuals and sample moments.

use nalgebra::DMatrix;

use super::estimate_index::{GroupEstimateIndex, format_standardised, select_table_decimals};
use crate::analysis::try_convert_to_correlations;
use crate::model::spec::Op;
use crate::report::table::{Cell, Table};

/// Tabulates a lower triangle with numbered columns, which follow `first_columns`.
fn tabulate_lower_triangle(
    title: String,
    names: &[String],
    first_columns: &[(&str, Vec<Cell>)],
    with_diagonal: bool,
    format_entry: impl Fn(usize, usize) -> Cell,
) -> Table {
    let width = |row: usize| row + usize::from(with_diagonal);
    let table = Table::new(title, ["Variable"])
        .columns(first_columns.iter().map(|(heading, _)| heading))
        .columns((1..=width(names.len().saturating_sub(1))).map(|number| number.to_string()));
    names.iter().enumerate().fold(table, |table, (row, name)| {
        let first_columns = first_columns.iter().map(|(_, cells)| cells.get(row).cloned().unwrap_or(Cell::empty()));
        table.named_row(
            format!("{}. {name}", row + 1),
            first_columns.chain((0..width(row)).map(|column| format_entry(row, column))),
        )
    })
}

pub(super) fn tabulate_factor_correlations(estimates: &GroupEstimateIndex) -> Option<Table> {
    let factors = estimates.factors();
    let implied = estimates.group.factor_correlations()?.values;
    if (&implied - DMatrix::identity(factors.len(), factors.len())).iter().all(|value| value.abs() < 1e-9) {
        return None;
    }
    let decimals = select_table_decimals(factors.len() - 1);
    let mut table =
        Table::new(estimates.format_title("Factor correlations"), ["Factor"]).columns(&factors[..factors.len() - 1]);
    for (row, factor) in factors.iter().enumerate().skip(1) {
        let cells = factors[..row].iter().enumerate().map(|(column, other)| {
            let is_parameter = !estimates.is_endogenous(factor) && !estimates.is_endogenous(other);
            let parameter = if is_parameter { estimates.get(factor, Op::Covariance, other) } else { None };
            match parameter {
                Some(parameter) => format_standardised(parameter.standardised, decimals),
                None => Cell::estimate(implied[(row, column)], None, decimals).without_leading_zero(),
            }
        });
        table = table.named_row(factor, cells);
    }
    let endogenous_count = factors.iter().filter(|factor| estimates.is_endogenous(factor)).count();
    if endogenous_count + 1 < factors.len() {
        table = table.note(estimates.standard_error_note());
    }
    Some(if endogenous_count > 0 {
        table.note("Those of a factor that has predictors are implied by the paths.")
    } else {
        table
    })
}

/// Returns an entry of a `matrix` over the variables, unless the two were never observed together.
pub(super) fn get_observed_entry(
    estimates: &GroupEstimateIndex,
    matrix: &DMatrix<f64>,
    row: usize,
    column: usize,
) -> Option<f64> {
    // Within one level, every pair is observed.
    let pairs = if estimates.level.is_some() { &[] } else { estimates.statistics().layout.unobserved_pairs() };
    (!pairs.contains(&(row, column)) && !pairs.contains(&(column, row))).then(|| matrix[(row, column)])
}

pub(super) fn tabulate_residuals(estimates: &GroupEstimateIndex) -> Vec<Table> {
    let covariances = estimates.group.residuals();
    let means = estimates.group.mean_residuals();
    let means = (!means.is_empty()).then(|| ("Mean", means.iter().map(|&mean| Cell::fixed(mean, 3)).collect()));
    // A residual that is negligible relative to its variables' standard deviations is printed as zero.
    let standard_deviations = estimates.statistics().sample.covariance.map_diagonal(f64::sqrt);
    let covariance_table = tabulate_lower_triangle(
        estimates.format_title("Covariance residuals"),
        &covariances.rows,
        means.as_slice(),
        true,
        |row, column| {
            let scale = standard_deviations[row] * standard_deviations[column];
            let residual = get_observed_entry(estimates, &covariances.values, row, column);
            Cell::number(
                residual.map(|value| if value.abs() < (5e-4 * scale.min(1.0)).max(1e-6 * scale) { 0.0 } else { value }),
                3,
            )
        },
    );
    let correlation_table = estimates.group.correlation_residuals().map(|residuals| {
        tabulate_lower_triangle(
            estimates.format_title("Correlation residuals"),
            &residuals.rows,
            &[],
            false,
            |row, column| Cell::bounded(get_observed_entry(estimates, &residuals.values, row, column), 3),
        )
    });
    [covariance_table]
        .into_iter()
        .chain(correlation_table)
        .map(|table| table.note("Each is the sample's value minus the model's."))
        .collect()
}

/// Tabulates the sample's means, standard deviations and correlations, and any thresholds and slopes.
pub(super) fn tabulate_sample_moments(estimates: &GroupEstimateIndex) -> Vec<Table> {
    let statistics = estimates.statistics();
    let fit_statistics = estimates.fit.unchecked_statistics();
    let layout = &statistics.layout;
    let moments = &statistics.sample;
    let n = statistics.n;
    let Some(matrix) = try_convert_to_correlations(&moments.covariance) else { return Vec::new() };
    let (rescaling, note) = match (layout.is_ordinal(), estimates.group.coverage()) {
        (true, _) => {
            (1.0, "Correlations are polychoric between ordinal items, and polyserial with one. SD has divisor n.")
        }
        (false, Some(_)) => (1.0, "These are the full-information ML estimates from the incomplete rows."),
        (false, None) => {
            (fit_statistics.convention.multiplier(fit_statistics.family, n) / (n as f64 - 1.0), "SD has divisor n − 1.")
        }
    };
    let is_continuous = |variable: usize| layout.threshold_counts().get(variable).is_none_or(|&count| count == 0);
    let column = |heading, values: Vec<f64>| {
        let cell = |(variable, &value)| if is_continuous(variable) { Cell::number(value, 3) } else { Cell::empty() };
        (0..values.len()).any(is_continuous).then(|| (heading, values.iter().enumerate().map(cell).collect()))
    };
    let standard_deviations = moments.covariance.map_diagonal(|variance| (variance * rescaling).sqrt());
    let first_columns: Vec<_> = column("M", estimates.group.sample_means().to_vec())
        .into_iter()
        .chain(column("SD", standard_deviations.data.into()))
        .collect();
    let headings: Vec<&str> = first_columns.iter().map(|(heading, _)| *heading).collect();
    let title = match headings[..] {
        [] => "Polychoric correlations",
        [_] => "Standard deviations and correlations",
        _ => "Means, standard deviations and correlations",
    };
    let mut table = tabulate_lower_triangle(
        estimates.format_title(title),
        layout.variables(),
        &first_columns,
        false,
        |row, column| Cell::bounded(get_observed_entry(estimates, &matrix, row, column), 3),
    );
    table = table.note(format!("n = {n}."));
    if !first_columns.is_empty() {
        table = table.note(note);
    }
    if !layout.conditioned_on().is_empty() {
        table = table.note("All values are given the covariates.");
    }
    [table].into_iter().chain(layout.is_ordinal().then(|| tabulate_sample_thresholds(estimates))).collect()
}

fn tabulate_sample_thresholds(estimates: &GroupEstimateIndex) -> Table {
    let layout = &estimates.statistics().layout;
    let moments = &estimates.statistics().sample;
    let max_threshold_count = layout.threshold_counts().iter().copied().max().unwrap_or(0);
    let mut table = Table::new(estimates.format_title("Sample thresholds"), ["Item", "Categories"])
        .columns((1..=max_threshold_count).map(|position| format!("t{position}")));
    if !layout.conditioned_on().is_empty() {
        table = table.group("Slope on", layout.conditioned_on());
    }
    let mut thresholds = moments.thresholds.iter();
    for (variable, (name, &count)) in layout.variables().iter().zip(layout.threshold_counts()).enumerate() {
        let categories: Vec<String> = estimates.group.categories()[variable].iter().map(f64::to_string).collect();
        let mut cells = vec![Cell::text(categories.join(", "))];
        cells.extend(thresholds.by_ref().take(count).map(|&threshold| Cell::fixed(threshold, 3)));
        cells.resize(max_threshold_count + 1, Cell::empty());
        cells.extend(moments.slopes.row(variable).iter().map(|&slope| Cell::number(slope, 3)));
        if count > 0 || !layout.conditioned_on().is_empty() {
            table = table.named_row(name, cells);
        }
    }
    table
}
