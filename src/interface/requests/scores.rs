//! The request and response of `scores`, which computes each row's factor scores from model syntax or a saved fit.

use std::io::{self, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fit_options::FitOptions;
use crate::analysis::Fit;
use crate::base::error::{Error, Result};
use crate::base::options::{as_text, reject_options};
use crate::data::Data;
use crate::interface::context::Context;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response};
use crate::interface::value::{ColumnValues, Record, ResultTable, Value};
use crate::procedures::measurement::{ScoreFile, ScoreMethod, Scores};
use crate::report::Report;

/// Computes each row's factor scores.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct ScoresRequest {
    /// regression, bartlett or mode (default: regression; mode with ordinal items)
    #[cfg_attr(feature = "cli", arg(long, value_name = "M"))]
    #[serde(with = "as_text")]
    pub method: Option<ScoreMethod>,

    /// The columns of the data to copy beside the scores
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b", value_delimiter = ','))]
    #[serde(with = "as_text")]
    pub id: Vec<String>,

    /// Add each score's standard error
    #[cfg_attr(feature = "cli", arg(long))]
    pub se: bool,

    /// How the model is fitted.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: FitOptions,
}

impl Request for ScoresRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let has_fit = inputs.require_model()?.is_fit();
        let (fit, data) = if has_fit { self.load_fit(inputs)? } else { self.fit_model(inputs, context)? };
        let scores = match self.method {
            Some(method) => fit.scores_by(method, &data)?,
            None => fit.scores(&data)?,
        };
        let response = ScoresResponse { scores, data, id_columns: self.id.clone(), has_standard_errors: self.se };
        // Fails on an unknown `id` column before any output is written.
        drop(response.create_csv_writer()?);
        context.warn(response.scores.warnings());
        Ok(Box::new(response))
    }
}

impl ScoresRequest {
    fn fit_model(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<(Arc<Fit>, Arc<Data>)> {
        let analysis = self.options.build_analysis(inputs.require_model()?.load_spec()?, inputs, context)?;
        let data = self.options.read_data(inputs, [analysis.columns(), self.id.clone()].concat())?;
        let fit = analysis.fit(&data)?;
        // The scores have their own warnings of an inadmissible solution.
        context.warn_unreported(fit.diagnostics().iter().filter(|diagnostic| !diagnostic.is_inadmissible()));
        Ok((Arc::new(fit), data))
    }

    /// Reads the rows with the fit's missing codes and response labels, unless the options specify others.
    fn load_fit(&self, inputs: &Inputs) -> Result<(Arc<Fit>, Arc<Data>)> {
        reject_options(
            &self.options.analysis,
            |_| true,
            "a saved fit, whose estimator, groups and rotation are fixed",
        )?;
        let mut reader = self.options.reader.clone();
        if !reader.n.is_empty() {
            return Err(Error::argument("n", "scores require raw data; omit option `cov` and option `n`"));
        }
        let fit = inputs.require_model()?.load_fit()?;
        if let Some(origin) = fit.origin() {
            reader = reader.with_saved_value_coding(origin)?;
        }
        let data = reader.read(inputs.require_data()?, Some([fit.scored_columns()?, self.id.clone()].concat()))?;
        Ok((fit, data))
    }
}

struct ScoresResponse {
    scores: Scores,
    data: Arc<Data>,
    id_columns: Vec<String>,
    has_standard_errors: bool,
}

impl ScoresResponse {
    fn create_csv_writer(&self) -> Result<ScoreFile<'_>> {
        let writer = ScoreFile::new(&self.scores).identifiers(&self.data, &self.id_columns)?;
        Ok(if self.has_standard_errors { writer.standard_errors() } else { writer })
    }

    fn read_identifiers(&self) -> Result<Vec<(&String, ColumnValues)>> {
        let to_column = |texts: Vec<String>| ColumnValues::Text(texts.into_iter().map(Some).collect());
        self.id_columns.iter().map(|name| Ok((name, to_column(self.data.text(name)?)))).collect()
    }
}

impl Response for ScoresResponse {
    fn values(&self) -> Result<Record> {
        let scores = &self.scores;
        let to_list =
            |columns: &[Vec<Option<f64>>]| columns.iter().cloned().map(ColumnValues::Number).collect::<Value>();
        Ok(Record::default()
            .with("method", scores.method.to_string())
            .with("factors", Value::from_texts(&scores.factors))
            .with("values", to_list(&scores.values))
            .with("standard_errors", to_list(&scores.standard_errors))
            .with("reference_group", scores.reference_group.as_ref())
            .with("warnings", Value::from_texts(scores.warnings()))
            .with("id", self.read_identifiers()?.into_iter().collect::<Record>()))
    }

    /// The table `scores`, with the columns of the CSV.
    fn tables(&self) -> Result<Record> {
        let mut table = ResultTable::default();
        for (name, values) in self.read_identifiers()? {
            table.push_column(name, values);
        }
        for (factor, values) in self.scores.factors.iter().zip(&self.scores.values) {
            table.push_column(factor, ColumnValues::Number(values.clone()));
        }
        if self.has_standard_errors {
            for (factor, standard_errors) in self.scores.factors.iter().zip(&self.scores.standard_errors) {
                table.push_column(format!("{factor}_se"), ColumnValues::Number(standard_errors.clone()));
            }
        }
        Ok(Record::default().with("scores", table))
    }

    fn report(&self) -> Report {
        self.scores.report()
    }

    fn has_text_output(&self) -> bool {
        true
    }

    fn write_text(&self, output: &mut dyn Write) -> io::Result<()> {
        self.create_csv_writer().map_err(io::Error::other)?.write(output)
    }
}
