//! The request and responses of `search`: a specification search for parameters to add to a model or, given
//! alternative models (`Inputs::rivals`), their comparison by cross-validation.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fit_options::FitOptions;
use crate::analysis::{Analysis, Fit};
use crate::base::error::Result;
use crate::base::options::ApplyOption;
use crate::base::options::{as_text, reject_options};
use crate::interface::context::Context;
use crate::interface::fit_values::describe_fit;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response, Status};
use crate::interface::value::{Record, ResultTable, Value};
use crate::model::spec::Term;
use crate::procedures::search::{
    Addition, CandidateKind, Criterion, Search, SearchResult, Strategy, Validated, Validation,
};
use crate::report::Report;

/// The options that apply only to a search, and not to the validation of specified models.
const SEARCH_OPTIONS: [&str; 8] =
    ["method", "criterion", "steps", "kinds", "candidates", "across_groups", "unscreened", "no_validation"];

/// Searches for the parameters that a model lacks, and validates the result on held-out rows.
///
/// With [rivals](crate::interface::Inputs::rivals), it only validates them and the model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct SearchRequest {
    /// forward, tabu, ant-colony, hybrid or all-subsets (default: forward)
    #[cfg_attr(feature = "cli", arg(long, value_name = "M"))]
    #[serde(with = "as_text")]
    pub method: Option<Strategy>,

    /// The penalty of each parameter: bonferroni, bic or extended-bic (default: bonferroni)
    #[cfg_attr(feature = "cli", arg(long, value_name = "C"))]
    #[serde(with = "as_text")]
    pub criterion: Option<Criterion>,

    /// Forward: take exactly K steps. Tabu: K iterations (default: 30). Ants: at most K rounds
    #[cfg_attr(feature = "cli", arg(long, value_name = "K"))]
    pub steps: Option<usize>,

    /// The kinds of candidate: loadings, residual-covariances, factor-covariances, regressions (default: the first two)
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b", value_delimiter = ','))]
    #[serde(with = "as_text")]
    pub kinds: Vec<CandidateKind>,

    /// The only candidates, as in "f =~ x9, x1 ~~ x2"
    #[cfg_attr(feature = "cli", arg(long, value_name = "TERMS"))]
    #[serde(with = "as_text")]
    pub candidates: Vec<String>,

    /// Free each candidate in all groups at once
    #[cfg_attr(feature = "cli", arg(long))]
    pub across_groups: bool,

    /// Fit every neighbouring model, not just the 16 additions with the best score tests
    #[cfg_attr(feature = "cli", arg(long))]
    pub unscreened: bool,

    /// Validate by this many folds (default: 5, with raw data)
    #[cfg_attr(feature = "cli", arg(long, value_name = "K", help_heading = "Validation"))]
    pub folds: Option<usize>,

    /// Validate on this proportion of the rows, held out once
    #[cfg_attr(feature = "cli", arg(long, value_name = "P", help_heading = "Validation"))]
    pub hold_out: Option<f64>,

    /// Skip validation
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Validation"))]
    pub no_validation: bool,

    /// How the model is fitted.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: FitOptions,
}

impl Request for SearchRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        self.validate_options(inputs)?;
        let (analysis, data) = self.options.load(inputs, context)?;
        if inputs.rivals.is_empty() {
            let result = self.build_search(analysis)?.run_with(&data, context.track_progress("Searching"))?;
            context.warn(result.warnings());
            return Ok(Box::new(result));
        }
        let mut models = vec![(inputs.require_model()?.name().to_owned(), analysis.clone())];
        for alternative in &inputs.rivals {
            models.push((alternative.name().to_owned(), analysis.clone().with_spec(alternative.load_spec()?)));
        }
        let result = self.to_validation().unwrap_or_default().compare(models, &data)?;
        context.warn(&result.failures);
        Ok(Box::new(result))
    }
}

impl SearchRequest {
    fn validate_options(&self, inputs: &Inputs) -> Result<()> {
        if !inputs.rivals.is_empty() {
            reject_options(self, |name| SEARCH_OPTIONS.contains(&name), "option `against`")?;
        }
        if !self.candidates.is_empty() {
            reject_options(self, |name| name == "kinds", "option `candidates`")?;
        }
        if self.folds.is_some() {
            reject_options(self, |name| name == "hold_out", "option `folds`")?;
        }
        if self.no_validation {
            reject_options(self, |name| name == "folds" || name == "hold_out", "option `no_validation`")?;
        }
        Ok(())
    }

    fn to_validation(&self) -> Option<Validation> {
        self.folds.map(Validation::folds).or(self.hold_out.map(Validation::hold_out))
    }

    fn build_search(&self, analysis: Analysis) -> Result<Search> {
        let mut search = Search::new(analysis)
            .apply_option(self.method, Search::strategy)
            .apply_option(self.criterion, Search::criterion)
            .apply_option(self.steps, Search::steps)
            .apply_option(self.to_validation(), Search::validation);
        if !self.kinds.is_empty() {
            search = search.kinds(self.kinds.iter().copied());
        }
        if !self.candidates.is_empty() {
            search = search.candidates(Term::parse_list(&self.candidates.join(","))?);
        }
        if self.across_groups {
            search = search.across_groups();
        }
        if self.unscreened {
            search = search.unscreened();
        }
        if self.no_validation {
            search = search.without_validation();
        }
        Ok(search)
    }
}

impl Response for SearchResult {
    /// The fields of the search, and then those of the selected model's fit.
    fn values(&self) -> Result<Record> {
        let tabulate = |additions: &[Addition]| additions.iter().map(describe_addition).collect::<ResultTable>();
        let mut added: Vec<Record> = self.chosen.added.iter().map(describe_addition).collect();
        for (record, &count) in added.iter_mut().zip(&self.recurrences) {
            *record = std::mem::take(record).with("recurrences", count);
        }
        let path = self.path.iter().map(|step| {
            let record = Record::default().with("freed", tabulate(&step.freed)).with("fixed", tabulate(&step.fixed));
            record.with("chisq", step.chisq).with("df", step.df).with("criterion", step.criterion)
        });
        let runners_up = self.runners_up.iter().map(|model| {
            let record = Record::default().with("added", tabulate(&model.added));
            record.with("chisq", model.chisq).with("df", model.df).with("criterion", model.criterion)
        });
        Ok(Record::default()
            .with("method", Value::from_serialize(&self.strategy))
            .with("criterion", Value::from_serialize(&self.criterion))
            .with("added", added.into_iter().collect::<ResultTable>())
            .with("model", self.syntax())
            .with("caveat", Self::CAVEAT)
            .with("validation", Value::from_serialize(&self.validation))
            .with("candidates", self.candidates)
            .with("fitted", self.fitted)
            .with("rejected", self.rejected)
            .with("path", path.collect::<ResultTable>())
            .with("chosen_step", self.chosen_step)
            .with("runners_up", runners_up.collect::<ResultTable>())
            .merge(describe_fit(&self.fit)?))
    }

    fn report(&self) -> Report {
        Self::report(self)
    }

    fn fits(&self) -> Vec<(String, Arc<Fit>)> {
        vec![("selected".to_owned(), Arc::new(self.fit.clone()))]
    }

    fn status(&self) -> Status {
        Status::from_convergence(self.fit.is_converged())
    }
}

impl Response for Validated {
    fn values(&self) -> Result<Record> {
        Ok(Record::default().with("validation", Value::from_serialize(self)))
    }

    fn report(&self) -> Report {
        Self::report(self)
    }

    fn status(&self) -> Status {
        Status::from_convergence(self.parts_scored > 0)
    }
}

/// `group` counts from 1, and is present only for a parameter of one group among several.
fn describe_addition(addition: &Addition) -> Record {
    Record::from_serialize(&addition.term).apply_option(addition.group, |record, group| record.with("group", group + 1))
}
