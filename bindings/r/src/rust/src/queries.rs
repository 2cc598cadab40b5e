//! The representations of a response and of its fits, each of which R requests by name.

use std::sync::Arc;

use esem::fit_index::FitIndices;
use esem::interface::{ColumnValues, Context, Record, Response, RunOptions, Value, describe_fit_field};
use esem::report::{Figure, Report};
use esem::{Error, Fit, Result};

use crate::messages::OptionSpellings;

/// A response, with the options that its queries run under.
pub struct ResponseHandle {
    response: Box<dyn Response>,
    fits: Vec<(String, Arc<Fit>)>,
    pub run_options: RunOptions,
    pub spellings: OptionSpellings,
}

impl ResponseHandle {
    pub fn new(response: Box<dyn Response>, run_options: RunOptions, spellings: OptionSpellings) -> Self {
        Self { fits: response.fits(), response, run_options, spellings }
    }

    /// Returns the fit at `index`, which counts from 1.
    pub fn get_fit(&self, index: usize) -> Result<&Arc<Fit>> {
        let entry = index.checked_sub(1).and_then(|index| self.fits.get(index));
        let create_error =
            || Error::argument("fit", format!("expected an index up to {}, got {index}", self.fits.len()));
        entry.map(|(_, fit)| fit).ok_or_else(create_error)
    }

    /// Returns, by the name of each fit, the values that R stores with it.
    pub fn summarise_fits(&self) -> Result<Value> {
        let summaries = self.fits.iter().map(|(name, fit)| Ok((name, summarise_fit(fit)?)));
        summaries.collect::<Result<Record>>().map(Value::from)
    }

    /// Runs the query called `name`. Its `argument` is the name of a field, or a path.
    pub fn run_query(&self, name: &str, fit_index: usize, argument: &str, context: &mut Context<'_>) -> Result<Value> {
        match name {
            "values" => self.response.values().map(Value::from),
            "tables" => self.response.tables().map(Value::from),
            "report" => Ok(self.respell_warnings(self.response.report()).to_string().into()),
            "figures" => Ok(self.response.document(context).figures().map(describe_figure).collect()),
            "write_report" => {
                Report::check_extension(argument)?;
                self.respell_warnings(self.response.document(context)).save(argument)?;
                Ok(Value::Null)
            }
            "export_report" => {
                let paths = self.respell_warnings(self.response.document(context)).export(argument)?;
                Ok(paths.iter().map(|path| path.display().to_string()).collect())
            }
            "fit_field" => describe_fit_field(self.get_fit(fit_index)?, argument),
            "fit_json" => self.get_fit(fit_index)?.to_saved_json().map(Value::from),
            "save_fit" => self.get_fit(fit_index)?.save(argument).map(|()| Value::Null),
            _ => Err(Error::argument("query", format!("unknown query `{name}`"))),
        }
    }

    fn respell_warnings(&self, report: Report) -> Report {
        report.map_warnings(|message| self.spellings.respell(message))
    }
}

/// Returns the fit indices, a few fields, and the estimates, against which a restored fit is verified.
fn summarise_fit(fit: &Fit) -> Result<Record> {
    let parameters = fit.groups().iter().flat_map(|group| group.parameters());
    let estimates = ColumnValues::Number(parameters.map(|row| Some(row.estimate.value)).collect());
    let fields = ["converged", "n", "estimator"].map(|name| Ok((name, describe_fit_field(fit, name)?)));
    let fields = fields.into_iter().collect::<Result<Record>>()?;
    // R converts two vectors faster than a record with a field for each index.
    let (index_names, index_values) = (fit.indices().map_or_default(FitIndices::entries).into_iter())
        .map(|(name, value)| (Some(name), value))
        .unzip();
    Ok(Record::from_iter([
        ("estimates", Value::from(estimates)),
        ("fields", fields.into()),
        ("index_names", ColumnValues::Text(index_names).into()),
        ("index_values", ColumnValues::Number(index_values).into()),
    ]))
}

fn describe_figure(figure: Figure) -> Record {
    Record::from_iter([("title", figure.title().to_owned()), ("caption", figure.caption()), ("svg", figure.svg())])
}
