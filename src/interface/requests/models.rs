//! The request and response of `models`, which fits the CFA, ESEM and bifactor models of a scoring key (an assignment
//! of items to factors).

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fit_options::FitOptions;
use crate::analysis::{Fit, RotationOptions};
use crate::base::error::Result;
use crate::interface::context::Context;
use crate::interface::fit_values::{describe_fit, tabulate_reliability};
use crate::interface::input::Inputs;
use crate::interface::input::{Content, Input};
use crate::interface::reader_options::ReaderOptions;
use crate::interface::response::{Request, Response, Status};
use crate::interface::value::{Record, ResultTable, Value};
use crate::procedures::measurement::{Key, KeyedFit, KeyedFits, KeyedModels};
use crate::report::Report;

/// Fits the CFA, the ESEM and their bifactor forms from an item key. A specified rotation adds a fifth model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct ModelsRequest {
    /// How the models are fitted.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: FitOptions,
}

impl Request for ModelsRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let key = load_key(inputs.require_model()?)?;
        let data = self.options.read_data(inputs, key.items().into_iter().map(str::to_owned).collect())?;
        let analysis = self.options.build_template(key.items().into_iter(), inputs, context)?;
        let mut models = KeyedModels::new(key).analysis(analysis);
        let rotation = &self.options.analysis.rotation;
        let general_rotation =
            RotationOptions { block_rotation: Vec::new(), rotation_starts: None, ..rotation.clone() };
        if general_rotation != RotationOptions::default() {
            models = models.also_rotated(rotation.build_general()?);
        }
        let result = models.run(&data)?;
        context.warn(result.warnings());
        Ok(Box::new(result))
    }
}

fn load_key(input: &Input) -> Result<Key> {
    match &input.content {
        Content::Path(path) => Key::from_path(path),
        Content::Frame(_) | Content::Data(_) => Key::from_table(&*ReaderOptions::default().read(input, None)?),
        Content::Text(_) | Content::Fit(_) => Key::from_spec(&input.load_spec()?),
    }
}

impl Response for KeyedFits {
    fn values(&self) -> Result<Record> {
        let reversed_items = self.key.items().into_iter().filter(|item| self.key.is_reversed(item));
        Ok(Record::default()
            .with("models", self.models.iter().map(describe_model).collect::<Result<ResultTable>>()?)
            .with("reversed", Value::from_texts(reversed_items))
            .with("warnings", Value::from_texts(self.warnings())))
    }

    fn report(&self) -> Report {
        Self::report(self)
    }

    fn fits(&self) -> Vec<(String, Arc<Fit>)> {
        self.models.iter().filter_map(|model| Some((model.name.clone(), Arc::new(model.fit.clone()?)))).collect()
    }

    fn status(&self) -> Status {
        Status::from_convergence(self.models.iter().any(|model| model.converged().is_some()))
    }
}

/// Returns the fields of the model's fit, and those that relate it to the key. Groups count from 1.
fn describe_model(model: &KeyedFit) -> Result<Record> {
    let record = match &model.fit {
        Some(fit) => describe_fit(fit)?,
        None => Record::default().with("converged", false).with("admissible", false).with("fit", Value::Null),
    };
    let spec = model.converged().and_then(|fit| fit.to_explicit_spec().ok());
    let summaries =
        (1_usize..).zip(&model.summaries).map(|(group, row)| Record::from_serialize(row).with("group", group));
    let matches = (model.matches.iter())
        .map(|row| Record::from_serialize(row).with("group", row.group + 1).with("doubtful", row.is_doubtful()));
    Ok(record
        .with("name", &model.name)
        .with("form", Value::from_serialize(&model.form))
        .with("failure", model.failure.as_ref())
        .with("syntax", spec.map(|spec| spec.to_string()))
        .with("reliability", tabulate_reliability(&model.reliability))
        .with("summary", summaries.collect::<ResultTable>())
        .with("matches", matches.collect::<ResultTable>()))
}
