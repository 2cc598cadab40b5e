//! The request and response of `simulate`, which draws one data set from a population or a study design.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, ReadError, Result};
use crate::base::options::ApplyOption;
use crate::base::options::reject_options;
use crate::data::Data;
use crate::interface::context::Context;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response};
use crate::interface::value::{ColumnValues, Record, ResultTable};
use crate::procedures::study::Design;
use crate::report::Report;
use crate::simulation::{Population, PopulationOptions};

/// Draws a data set from a population, or from one condition of a design.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct SimulateRequest {
    /// The number of rows in each group, or in one group after another
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "N", value_delimiter = ',', required_unless_present = "condition")
    )]
    pub n: Vec<usize>,

    /// The condition of a design to draw from, counted from 1 in the order of rates.csv
    #[cfg_attr(feature = "cli", arg(long, value_name = "K"))]
    pub condition: Option<usize>,

    /// The changes to the population.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub population: PopulationOptions,
}

impl Request for SimulateRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let model = inputs.require_model()?;
        let has_design_extension =
            model.path().map(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")));
        match (self.condition, has_design_extension) {
            (Some(_), Some(false)) => {
                return Err(Error::argument("condition", "it requires a .toml design; specify option `n` instead"));
            }
            (None, Some(true)) => {
                return Err(Error::argument("n", "a design has its own sizes; specify option `condition` instead"));
            }
            (Some(0), _) => return Err(Error::argument("condition", "conditions count from 1, got 0")),
            (Some(number), _) => {
                reject_options(self, |name| name != "condition", "option `condition`")?;
                let data = model.load_design()?.apply_option(context.seed, Design::seed).draw(number - 1)?;
                return Ok(Box::new(SimulateResponse(data)));
            }
            (None, _) => {}
        }
        let population = match model.is_fit() {
            true => Population::from_fit(&*model.load_fit()?)?,
            false => Population::from_spec(&model.load_spec()?)?,
        };
        let population = self.population.apply(population)?;
        let data = match self.n[..] {
            [] => return Err(Error::argument("n", "specify the number of rows")),
            [n] => population.draw(n, context.resolve_seed())?,
            _ => population.draw_groups(&self.n, context.resolve_seed())?,
        };
        Ok(Box::new(SimulateResponse(data)))
    }
}

struct SimulateResponse(Data);

impl SimulateResponse {
    fn convert_column(&self, name: &str) -> Result<ColumnValues> {
        Ok(match self.0.numeric(name) {
            Ok(values) => {
                ColumnValues::Number(values.iter().map(|&value| (!value.is_nan()).then_some(value)).collect())
            }
            Err(_) => ColumnValues::Text(self.0.text(name)?.into_iter().map(Some).collect()),
        })
    }
}

impl Response for SimulateResponse {
    /// A vector for each column.
    fn values(&self) -> Result<Record> {
        self.0.names().iter().map(|name| Ok((name, self.convert_column(name)?))).collect()
    }

    /// The table `data`.
    fn tables(&self) -> Result<Record> {
        let mut table = ResultTable::default();
        for name in self.0.names() {
            table.push_column(name, self.convert_column(name)?);
        }
        Ok(Record::default().with("data", table))
    }

    fn report(&self) -> Report {
        Report::new("Simulated data").facts([
            ["Rows".to_owned(), self.0.rows().unwrap_or_default().to_string()],
            ["Columns".to_owned(), self.0.names().len().to_string()],
        ])
    }

    fn has_text_output(&self) -> bool {
        true
    }

    fn write_text(&self, output: &mut dyn Write) -> io::Result<()> {
        self.0.write_csv(output).map_err(|error| match error {
            Error::Read(ReadError::Stream(source)) => source,
            other => io::Error::other(other),
        })
    }
}
