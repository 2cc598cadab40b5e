//! The request and response of `compare`, which tabulates several models' fit indices and chi-square difference tests.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fit_options::FitOptions;
use crate::analysis::{Analysis, Fit};
use crate::base::error::{Error, Result};
use crate::base::options::as_text;
use crate::interface::context::Context;
use crate::interface::fit_values::{describe_indices, describe_leading_indices, tabulate_diagnostics};
use crate::interface::input::Input;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response, Status};
use crate::interface::value::{Record, ResultTable};
use crate::model::spec::{Op, Spec};
use crate::procedures::comparison::{ComparedModel, Comparison, NoTest, TestKind};
use crate::report::Report;

/// Compares models by fit indices and information criteria, and tests each against the one before it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct CompareRequest {
    /// satorra.bentler.2001, satorra.bentler.2010 or satorra.2000 (default: the one that suits the estimator)
    #[cfg_attr(feature = "cli", arg(long, value_name = "TEST"))]
    #[serde(with = "as_text")]
    pub test: Option<TestKind>,

    /// How the models are fitted.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: FitOptions,
}

impl Request for CompareRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let models = &inputs.models;
        if models.len() < 2 {
            return Err(Error::argument("models", format!("expected two or more models, got {}", models.len())));
        }
        let fits = match models.iter().any(Input::is_fit) {
            true => models.iter().map(|model| self.options.load_fit(model, inputs)).collect::<Result<_>>()?,
            false => self.fit_models(inputs, context)?,
        };
        let fits: Vec<(String, Arc<Fit>)> = models.iter().map(|model| format_name(model, models)).zip(fits).collect();
        let named_fits = fits.iter().map(|(name, fit)| (name.clone(), &**fit));
        let comparison = match self.test {
            Some(kind) => Comparison::of_kind(kind, named_fits),
            None => Comparison::new(named_fits),
        };
        context.warn(comparison.warnings());
        Ok(Box::new(CompareResponse { fits, comparison }))
    }
}

impl CompareRequest {
    fn fit_models(&self, inputs: &Inputs, context: &Context<'_>) -> Result<Vec<Arc<Fit>>> {
        let specs = inputs.models.iter().map(|model| model.load_spec().map_err(|error| add_model_name(error, model)));
        let specs: Vec<Spec> = specs.collect::<Result<_>>()?;
        // Free means change no chi-square, and give all models the same moments.
        let has_means = specs.iter().flat_map(Spec::statements).any(|statement| statement.term.op == Op::Intercept);
        let mut analyses = Vec::new();
        for spec in specs {
            let analysis = self.options.build_analysis(spec, inputs, context)?;
            analyses.push(if has_means { analysis.means() } else { analysis });
        }
        let data = self.options.read_data(inputs, analyses.iter().flat_map(Analysis::columns).collect())?;
        let fit_model = |(analysis, model): (&Analysis, &Input)| {
            analysis.fit(&data).map(Arc::new).map_err(|error| add_model_name(error, model))
        };
        analyses.iter().zip(&inputs.models).map(fit_model).collect()
    }
}

/// Returns the stem of a model's file if no other file has that stem, and otherwise the input's name.
fn format_name(model: &Input, models: &[Input]) -> String {
    let Some(path) = model.path() else { return model.name().to_owned() };
    let is_ambiguous =
        models.iter().filter_map(Input::path).any(|other| other != path && other.file_stem() == path.file_stem());
    match path.file_stem() {
        Some(stem) if !is_ambiguous => stem.display().to_string(),
        _ => model.name().to_owned(),
    }
}

fn add_model_name(error: Error, model: &Input) -> Error {
    match &error {
        Error::Io { .. } => error,
        Error::Argument { name, .. } if name == model.name() => error,
        _ => model.create_error(error.to_string()),
    }
}

struct CompareResponse {
    fits: Vec<(String, Arc<Fit>)>,
    comparison: Comparison,
}

impl Response for CompareResponse {
    fn values(&self) -> Result<Record> {
        Ok(Record::default()
            .with("models", self.comparison.models.iter().map(describe_model).collect::<ResultTable>())
            .with("criteria_comparable", self.comparison.are_criteria_comparable))
    }

    fn report(&self) -> Report {
        self.comparison.report()
    }

    fn fits(&self) -> Vec<(String, Arc<Fit>)> {
        self.fits.clone()
    }

    fn status(&self) -> Status {
        Status::from_convergence(self.fits.iter().all(|(_, fit)| fit.is_converged()))
    }
}

pub(super) fn describe_model(model: &ComparedModel) -> Record {
    let record = Record::default()
        .with("name", &model.name)
        .with("converged", model.indices.is_some())
        .with("admissible", model.is_admissible)
        .with("n", model.n)
        .with("estimator", &model.estimator)
        .with("fit", model.indices.as_ref().map(describe_indices))
        .with("leading", model.indices.as_ref().map(describe_leading_indices))
        .with("diagnostics", tabulate_diagnostics(&model.diagnostics));
    let Some(difference) = &model.difference else { return record };
    let test = model.test();
    let is_equivalent = *difference == Err(NoTest::Equivalent);
    record
        .with("chisq_diff", test.map(|test| test.chisq).or(is_equivalent.then_some(0.0)))
        .with("df_diff", test.map(|test| test.df).or(is_equivalent.then_some(0)))
        .with("pvalue_diff", test.map(|test| test.pvalue))
        .with("chisq_diff_unscaled", test.map(|test| test.unscaled))
        .with("test", test.map(|test| test.kind.to_string()))
        .with("replications", test.map(|test| test.replications))
        .with("regular", test.map(|test| test.is_regular))
        .with("no_test", difference.as_ref().err().map(ToString::to_string))
}
