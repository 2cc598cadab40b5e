//! The options that all requests which fit models share, and the steps from inputs to fits.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::analysis::{Analysis, AnalysisOptions, Fit};
use crate::base::error::Result;
use crate::data::Data;
use crate::interface::context::Context;
use crate::interface::input::{Content, Input, Inputs};
use crate::interface::reader_options::ReaderOptions;
use crate::model::spec::{Op, Spec};

/// How a model is fitted, and how its data are read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct FitOptions {
    /// The model's defaults, the estimator and the rotation.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub analysis: AnalysisOptions,

    /// The layout and codes of the data.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub reader: ReaderOptions,
}

impl FitOptions {
    /// Returns the analysis of `spec`. Its outcomes that are ordered categoricals in a frame are ordinal items.
    pub(super) fn build_analysis(&self, spec: Spec, inputs: &Inputs, context: &Context<'_>) -> Result<Analysis> {
        let outcomes = spec.statements().iter().filter_map(|statement| match statement.term.op {
            Op::Loading => Some(statement.term.rhs.as_str()),
            Op::Regression | Op::Threshold => Some(statement.term.lhs.as_str()),
            _ => None,
        });
        let ordinal_items = select_ordered_columns(outcomes, inputs);
        self.build_with_ordinal_items(spec, ordinal_items, context)
    }

    /// Returns the analysis for a procedure that writes its own models of `items`.
    pub(super) fn build_template<'a>(
        &self,
        items: impl Iterator<Item = &'a str>,
        inputs: &Inputs,
        context: &Context<'_>,
    ) -> Result<Analysis> {
        self.build_with_ordinal_items(Spec::new(), select_ordered_columns(items, inputs), context)
    }

    fn build_with_ordinal_items(&self, spec: Spec, items: Vec<String>, context: &Context<'_>) -> Result<Analysis> {
        let mut options = self.analysis.clone();
        for item in items {
            if !options.has_all_ordered() && !options.ordered.contains(&item) {
                options.ordered.push(item);
            }
        }
        Ok(options.build(spec)?.seed(context.resolve_seed()))
    }

    /// Returns `columns` and those that the options name.
    pub(super) fn extend_columns(&self, mut columns: Vec<String>) -> Vec<String> {
        let AnalysisOptions { ordered, group, weights, cluster, strata, imputation, auxiliary, .. } = &self.analysis;
        columns
            .extend(ordered.iter().chain(group).chain(imputation).chain(auxiliary).map(|name| name.trim().to_owned()));
        let weights = weights.iter().filter(|column| *column != AnalysisOptions::NO_WEIGHTS);
        columns.extend(weights.chain(cluster).chain(strata).cloned());
        columns
    }

    /// Reads `columns` of the data, and those that the options name.
    pub(super) fn read_data(&self, inputs: &Inputs, columns: Vec<String>) -> Result<Arc<Data>> {
        self.reader.read(inputs.require_data()?, Some(self.extend_columns(columns)))
    }

    /// Returns the analysis of the one model, and the columns that it reads.
    pub(super) fn load(&self, inputs: &Inputs, context: &Context<'_>) -> Result<(Analysis, Arc<Data>)> {
        let analysis = self.build_analysis(inputs.require_model()?.load_spec()?, inputs, context)?;
        let data = self.read_data(inputs, analysis.columns())?;
        Ok((analysis, data))
    }

    /// Returns the one model's fit, after fitting it if it is syntax.
    pub(super) fn resolve_fit(&self, inputs: &Inputs, context: &Context<'_>) -> Result<Arc<Fit>> {
        let model = inputs.require_model()?;
        if model.is_fit() {
            return self.load_fit(model, inputs);
        }
        let (analysis, data) = self.load(inputs, context)?;
        analysis.fit(&data).map(Arc::new)
    }

    /// Returns the fit that `model` is. Data and options are rejected, since they would have no effect.
    pub(super) fn load_fit(&self, model: &Input, inputs: &Inputs) -> Result<Arc<Fit>> {
        if inputs.data.is_some() || *self != Self::default() {
            return Err(model.create_error(
                "a saved fit has fixed data, estimator, groups and rotation; omit the data and those options, or \
                 specify the model's syntax instead",
            ));
        }
        model.load_fit()
    }
}

/// Returns those of `names` that are ordered categorical columns of a frame.
fn select_ordered_columns<'a>(names: impl Iterator<Item = &'a str>, inputs: &Inputs) -> Vec<String> {
    let Some(Input { content: Content::Frame(frame), .. }) = &inputs.data else { return Vec::new() };
    names.filter(|name| frame.is_ordered(name)).map(str::to_owned).collect()
}
