//! Estimates each row's factor scores from a fit, by the regression method, Bartlett's method or the posterior mode.

#[cfg(feature = "csv")]
mod file;
mod linear;
mod mode;
mod probit;
mod projection;
mod report;
mod rows;
mod value_checks;

use serde::{Deserialize, Serialize};

use super::factor_model::{FactorModel, list_indicators, list_items};
use crate::analysis::{Fit, append_product_operands};
use crate::base::error::{Error, Result, SampleError};
use crate::base::text::format_name_list;
use crate::data::Data;
use crate::model::parameter_table::ParameterTable;
#[cfg(feature = "csv")]
pub use file::ScoreFile;
use rows::RowReader;

/// The method of estimating factor scores. It parses from and prints as `regression`, `bartlett` or `mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ScoreMethod {
    /// `regression`: the expected value, given all of a row's variables. It has the smallest error, and is shrunk
    /// towards the mean.
    Regression,
    /// `bartlett`: generalised least squares on the items alone. It is unbiased, and has more error.
    Bartlett,
    /// `mode`: the posterior mode, for ordinal and mixed items. For continuous ones it is the regression score.
    Mode,
}

const METHOD_NAMES: [(ScoreMethod, &str); 3] =
    [(ScoreMethod::Regression, "regression"), (ScoreMethod::Bartlett, "bartlett"), (ScoreMethod::Mode, "mode")];

crate::base::named_enum::impl_named_enum!(ScoreMethod, "method", METHOD_NAMES);

/// A score on each factor for each row of the data, in the data's order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// How they were estimated.
    pub method: ScoreMethod,
    /// The factors' names.
    pub factors: Vec<String>,
    /// For each factor, the score of each row. It is `None` for a row with no observed item or no group, and under
    /// Bartlett's method for a factor that the row's responses do not determine.
    pub values: Vec<Vec<Option<f64>>>,
    /// The standard errors in the same arrangement. They take the estimates as known.
    pub standard_errors: Vec<Vec<Option<f64>>>,
    /// The group to whose factor means and variances the scores are relative, if the fit has several.
    pub reference_group: Option<String>,
    pub(crate) warnings: Vec<String>,
}

/// The computation of a row's scores in one group.
trait Scorer {
    /// `row` is the output of [`RowReader::read`], and may be overwritten. The scores are deviations from the factors'
    /// means, and NaN where they are undefined.
    fn score(&mut self, row: &mut [f64], scores: &mut [f64], row_standard_errors: &mut [f64]) -> Result<()>;
}

impl Fit {
    /// Factor scores for the rows of `data`, which need not be those that were fitted: regression scores, or posterior
    /// modes if any item is ordinal.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let spec = Spec::parse("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9")?;
    /// let data = Data::from_path("tests/data/hs.csv")?;
    /// let scores = Analysis::new(spec).fit(&data)?.scores(&data)?;
    /// assert_eq!(format!("{:.3}", scores.factor("visual").unwrap()[0].unwrap()), "-0.818");
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`scores_by`](Self::scores_by).
    pub fn scores(&self, data: &Data) -> Result<Scores> {
        let is_ordinal = self.solution()?.table.layouts[0].is_ordinal();
        self.scores_by(if is_ordinal { ScoreMethod::Mode } else { ScoreMethod::Regression }, data)
    }

    /// The columns of the data that scoring reads.
    ///
    /// # Errors
    /// If the model was not made from a `Spec`.
    pub fn scored_columns(&self) -> Result<Vec<String>> {
        self.require_one_level("a factor score")?;
        let table = &self.solution()?.table;
        let mut columns = table.names[..table.factors().start].to_vec();
        append_product_operands(&mut columns);
        columns.extend(self.settings().group.clone());
        Ok(columns)
    }

    /// Like [`scores`](Self::scores), with the given `method`.
    ///
    /// # Errors
    /// If the fit did not converge or has no factors, if the method does not suit the items, or if `data` lack a
    /// variable of the model, or have a suspect value, category or group that was not fitted.
    pub fn scores_by(&self, method: ScoreMethod, data: &Data) -> Result<Scores> {
        let table = self.validate_scoring(method)?;
        let row_count = data.rows().ok_or(SampleError::RawDataNeeded { purpose: "a factor score".into() })?;
        let (variables, factors) = table.names.split_at(table.factors().start);
        let columns = variables.iter().map(|name| data.read_variable(name)).collect::<Result<Vec<_>>>()?;
        let columns: Vec<&[f64]> = columns.iter().map(AsRef::as_ref).collect();
        value_checks::reject_suspect_values(self, data)?;
        let create_columns = || vec![vec![None; row_count]; factors.len()];
        let mut values = create_columns();
        let mut standard_errors = create_columns();
        let mut outliers = vec![None; variables.len()];
        let mut row = vec![0.0; variables.len()];
        let mut scores = vec![0.0; factors.len()];
        let mut row_standard_errors = vec![0.0; factors.len()];

        for (group, rows) in
            rows::partition_by_group(self, data, row_count)?.iter().enumerate().filter(|(_, rows)| !rows.is_empty())
        {
            let model = FactorModel::new(self, group)?;
            let group_fit = &self.groups()[group];
            let means = rows::compute_means(group_fit, &model)?;
            let items = list_items(table, &list_indicators(table, group));
            let mut reader = RowReader::new(table, &columns, group_fit, &model, &means)?;
            let mut scorer = create_scorer(method, table, &model, &means, &items)?;
            for &index in rows {
                reader.read(index, &mut row)?;
                if items.iter().all(|&item| row[item].is_nan()) {
                    continue;
                }
                scorer.score(&mut row, &mut scores, &mut row_standard_errors)?;
                for k in (0..factors.len()).filter(|&k| scores[k].is_finite()) {
                    values[k][index] = Some(means[variables.len() + k] + scores[k]);
                    standard_errors[k][index] = Some(row_standard_errors[k]).filter(|error| error.is_finite());
                }
            }
            for (first, outlier) in outliers.iter_mut().zip(reader.outliers) {
                *first = first.or(outlier);
            }
        }

        let mut warnings: Vec<String> = self
            .diagnostics()
            .iter()
            .filter(|diagnostic| diagnostic.is_inadmissible())
            .map(ToString::to_string)
            .collect();
        warnings.extend(rows::format_outlier_warning(variables, &outliers));
        let reference_group = self.reference_group().map(str::to_owned);
        let mut scores =
            Scores { method, factors: factors.to_vec(), values, standard_errors, reference_group, warnings };
        scores.add_missing_score_warnings();
        Ok(scores)
    }

    fn validate_scoring(&self, method: ScoreMethod) -> Result<&ParameterTable> {
        self.require_one_level("a factor score")?;
        let table = &self.solution()?.table;
        if table.factors().is_empty() {
            Err(Error::argument("model", "it has no factors to score"))
        } else if !self.is_converged() {
            Err(Error::not_converged("the model", "factor scores"))
        } else if table.layouts[0].is_ordinal() && method != ScoreMethod::Mode {
            Err(Error::argument(
                "method",
                format!("{method} scores need continuous items; use mode, the posterior mode"),
            ))
        } else {
            Ok(table)
        }
    }
}

fn create_scorer(
    method: ScoreMethod,
    table: &ParameterTable,
    model: &FactorModel,
    means: &[f64],
    items: &[usize],
) -> Result<Box<dyn Scorer>> {
    if let Some(factor) = model.factor_covariance.diagonal().iter().position(|&variance| variance <= 0.0) {
        let name = &table.names[table.factors().start + factor];
        return Err(Error::argument(
            "fit",
            format!("{name} has no positive variance, so there are no scores; remove it"),
        ));
    }
    Ok(match method {
        ScoreMethod::Bartlett => Box::new(linear::BartlettScorer::new(model, items)?),
        _ if table.layouts[0].is_ordinal() => Box::new(mode::PosteriorModeScorer::new(table, model, means)?),
        _ => Box::new(linear::RegressionScorer::new(model)?),
    })
}

impl Scores {
    /// The warnings about the fit and the scored rows.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    /// The number of rows, scored or not.
    pub fn rows(&self) -> usize {
        self.values.first().map_or(0, Vec::len)
    }

    /// Each row's score on the factor with this name.
    pub fn factor(&self, name: &str) -> Option<&[Option<f64>]> {
        Some(self.values.get(self.factors.iter().position(|factor| factor == name)?)?)
    }

    fn add_missing_score_warnings(&mut self) {
        let is_unscored = |&row: &usize| self.values.iter().all(|values| values[row].is_none());
        let rows = self.rows();
        let unscored_count = (0..self.rows()).filter(is_unscored).count();
        if unscored_count > 0 {
            self.warnings.push(format!(
                "No scores for {unscored_count} of {rows} rows, which have too few answers or no group."
            ));
        }
        let missing_counts = self.factors.iter().zip(&self.values).filter_map(|(factor, values)| {
            let count = values.iter().filter(|value| value.is_none()).count() - unscored_count;
            (count > 0).then(|| format!("{factor} ({count})"))
        });
        let missing_counts: Vec<String> = missing_counts.collect();
        if !missing_counts.is_empty() {
            self.warnings.push(format!(
                "In some rows the answers do not determine a Bartlett score on {}. Regression scores always exist.",
                format_name_list(&missing_counts)
            ));
        }
    }
}
