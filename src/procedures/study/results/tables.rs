//! Exports a Monte Carlo study's results as tables with a row per observation and a column per variable, for R and pandas.

use super::{Accuracy, Rate, Response, Results, StudyCell, StudyParameter};
use crate::base::error::Result;
use crate::model::spec::Op;
use crate::procedures::study::DesignSummary;
use crate::report::table::{Cell, Table, cells};

const COUNT_COLUMNS: [&str; 6] = ["fitted_factors", "df", "replications", "converged", "unconverged", "failed"];
const RATE_AND_MISFIT_COLUMNS: [&str; 9] = [
    "convergence_rate",
    "heywood_rate",
    "inadmissible_rate",
    "aic_choice",
    "bic_choice",
    "population_discrepancy",
    "population_rmsea",
    "population_cfi",
    "population_srmr",
];
const PARAMETER_COLUMNS: [&str; 5] = ["group", "kind", "lhs", "rhs", "scale"];
/// The columns from `generating` on compare estimates with the data-generating value, and those from `limit` on with
/// the pseudo-true value: the estimate from the population's exact moments.
const RECOVERY_COLUMNS: [&str; 18] = [
    "count",
    "mean",
    "sd",
    "mean_se",
    "intervals",
    "significant",
    "generating",
    "bias",
    "bias_se",
    "rmse",
    "coverage",
    "coverage_se",
    "limit",
    "limit_bias",
    "limit_bias_se",
    "limit_rmse",
    "limit_coverage",
    "limit_coverage_se",
];
const EFFECT_COLUMNS: [&str; 5] = ["model", "response", "of", "term", "eta_squared"];
pub(in crate::procedures::study) const ESTIMATE_COLUMNS: [&str; 10] =
    ["replication", "group", "kind", "lhs", "rhs", "scale", "estimate", "se", "generating", "limit"];

impl DesignSummary {
    /// Returns the column names of the factors and `model`, followed by `others`.
    pub(in crate::procedures::study) fn list_columns(
        &self,
        others: impl IntoIterator<Item = impl Into<String>>,
    ) -> Vec<String> {
        let factors = self.factors.iter().map(|factor| factor.name.clone());
        factors.chain(["model".to_owned()]).chain(others.into_iter().map(Into::into)).collect()
    }

    fn list_rate_columns(&self) -> Vec<String> {
        let suffixed =
            ["", "_se", "_undefined"].map(|suffix| self.decisions().map(move |name| format!("{name}{suffix}")));
        let counts = COUNT_COLUMNS.map(String::from).into_iter();
        self.list_columns(counts.chain(suffixed.into_iter().flatten()).chain(RATE_AND_MISFIT_COLUMNS.map(String::from)))
    }

    fn list_index_columns(&self) -> Vec<String> {
        let quantiles = self.quantiles.iter().map(|probability| format!("q{probability}"));
        self.list_columns(["index", "count", "mean", "sd"].map(String::from).into_iter().chain(quantiles))
    }

    fn list_parameter_columns(&self) -> Vec<String> {
        self.list_columns(PARAMETER_COLUMNS.into_iter().chain(RECOVERY_COLUMNS))
    }

    pub(in crate::procedures::study) fn list_replication_columns(&self) -> Vec<String> {
        let rejects = self.decisions().map(|name| format!("{name}_rejects"));
        let columns = ["replication", "status"].map(String::from).into_iter().chain(self.indices.iter().cloned());
        self.list_columns(columns.chain(rejects))
    }

    /// Returns the column names of every table. They must be distinct within each table.
    pub(in crate::procedures::study) fn list_table_headers(&self) -> [Vec<String>; 6] {
        [
            self.list_rate_columns(),
            self.list_index_columns(),
            self.list_parameter_columns(),
            self.list_replication_columns(),
            self.list_columns(ESTIMATE_COLUMNS),
            self.list_columns(EFFECT_COLUMNS.into_iter().skip(1)),
        ]
    }
}

/// Returns the name of a parameter's operator. A spreadsheet would interpret the symbol `=~` as a formula.
pub(super) fn get_parameter_kind(parameter: &StudyParameter) -> &'static str {
    match parameter.term.op {
        Op::Loading => "loading",
        Op::Regression => "regression",
        Op::Covariance if parameter.term.lhs == parameter.term.rhs => "variance",
        Op::Covariance => "covariance",
        Op::Intercept => "intercept",
        Op::Threshold => "threshold",
        Op::Scale => "scale",
        Op::Defined => "defined",
    }
}

/// Returns the values of the columns `kind`, `lhs`, `rhs` and `scale`.
pub(in crate::procedures::study) fn get_parameter_fields(parameter: &StudyParameter) -> [&str; 4] {
    let scale = if parameter.standardised { "standardised" } else { "raw" };
    [get_parameter_kind(parameter), &parameter.term.lhs, &parameter.term.rhs, scale]
}

impl StudyCell<'_> {
    /// Returns a table row of the cell's levels and model, followed by `others`.
    fn create_row(&self, others: impl IntoIterator<Item = Cell>) -> Vec<Cell> {
        let levels = self.levels().levels().map(|(_, level)| level.to_cell());
        levels.chain([Cell::text(self.model_name())]).chain(others).collect()
    }
}

impl Results {
    /// A row for each cell, with its counts, rejection rates, choices and population misfit.
    pub fn rates_table(&self) -> Table {
        let replications = self.summary.replications;
        let create_row = |cell: StudyCell<'_>| {
            let factors = cell.fitted_factors.map_or(Cell::empty(), Cell::count);
            let mut row =
                cell.create_row(cells![factors, cell.df, replications, cell.converged, cell.unconverged, cell.failed]);
            row.extend(cell.rejections.iter().map(|rate| Cell::from(rate.value())));
            row.extend(cell.rejections.iter().map(|rate| Cell::from(rate.standard_error())));
            row.extend(cell.rejections.iter().map(|rate| Cell::count(cell.converged - rate.of)));
            let rates = [
                Rate { count: cell.converged, of: replications },
                Rate { count: cell.heywood, of: cell.converged },
                Rate { count: cell.heywood + cell.improper, of: cell.converged },
                cell.aic_choices,
                cell.bic_choices,
            ];
            let misfit = cell
                .misfit
                .map_or([None; 4], |misfit| [Some(misfit.discrepancy), misfit.rmsea, misfit.cfi, misfit.srmr]);
            row.extend(rates.map(Rate::value).into_iter().chain(misfit).map(Cell::from));
            row
        };
        Table::new("Rates", self.summary.list_rate_columns()).rows(self.cells().map(create_row))
    }

    /// A row for each cell and index, with its mean, standard deviation and quantiles.
    pub fn indices_table(&self) -> Table {
        let rows = self.cells().flat_map(|cell| {
            cell.outcome.indices.iter().zip(&self.summary.indices).map(move |(index, name)| {
                let quantiles = index.quantiles.iter().map(|&value| Cell::from(value));
                cell.create_row(
                    cells![name, index.count, index.mean, index.standard_deviation].into_iter().chain(quantiles),
                )
            })
        });
        Table::new("Indices", self.summary.list_index_columns()).rows(rows)
    }

    /// A row for each cell, parameter and scale, with its bias, RMSE and coverage. It is empty unless they were
    /// requested.
    pub fn parameters_table(&self) -> Table {
        let to_cells = |accuracy: Option<Accuracy>| {
            let values = accuracy.map_or([None; 6], |Accuracy { value, bias, bias_standard_error, rmse, coverage }| {
                [Some(value), Some(bias), bias_standard_error, Some(rmse), coverage.value(), coverage.standard_error()]
            });
            values.map(Cell::from)
        };
        let rows = self.cells().flat_map(|cell| {
            cell.outcome.parameters.iter().map(move |recovery| {
                let mut row = cell.create_row([Cell::count(recovery.parameter.group_number())]);
                row.extend(get_parameter_fields(&recovery.parameter).map(Cell::text));
                row.extend(cells![
                    recovery.count,
                    recovery.mean,
                    recovery.standard_deviation,
                    recovery.mean_standard_error
                ]);
                row.extend(cells![recovery.significant.of, recovery.significant.value()]);
                row.extend([recovery.generating, recovery.limit].into_iter().flat_map(to_cells));
                row
            })
        });
        Table::new("Parameters", self.summary.list_parameter_columns()).rows(rows)
    }

    /// A row for each [effect](Self::eta_squared), within the factors that the design names for that.
    ///
    /// # Errors
    /// As [`eta_squared`](Self::eta_squared).
    pub fn eta_squared_table(&self) -> Result<Table> {
        let within = &self.summary.eta_squared_within;
        let rows = self.eta_squared(within)?.into_iter().map(|effect| {
            let (response, response_name) = match &effect.response {
                Response::RejectionRate(name) => ("rejection_rate", name),
                Response::Mean(name) => ("mean", name),
            };
            let effect_cells =
                cells![&effect.model, response, response_name, effect.factors.join(":"), effect.eta_squared];
            effect.within.iter().map(|level| level.to_cell()).chain(effect_cells).collect::<Vec<_>>()
        });
        Ok(Table::new("Eta-squared", within).columns(EFFECT_COLUMNS).rows(rows))
    }
}
