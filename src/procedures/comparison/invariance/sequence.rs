//! The sequence of invariance models, which are all compiled for the same samples.

use std::sync::Arc;

use super::InvarianceLevel;
use crate::analysis::{Analysis, FitPlan};
use crate::base::error::{Error, Result};
use crate::data::Data;
use crate::model::parameter_table::{ParameterTable, RamEntry};
use crate::model::spec::{Op, Term};
use crate::model::{Equal, Occasions, Parameterization};

/// The configural model, and the settings from which each later step's model is derived.
pub(super) struct InvarianceSequence {
    configural: FitPlan,
    pub table: Arc<ParameterTable>,
    pub occasions: Occasions,
    /// The steps in order, from the configural one.
    pub levels: Vec<InvarianceLevel>,
    /// The classes of parameters that the analysis holds equal in addition to the steps' own.
    extra_classes: Vec<Equal>,
}

impl InvarianceSequence {
    pub fn new(analysis: &Analysis, requested_levels: Option<&[InvarianceLevel]>, data: &Data) -> Result<Self> {
        let spec = analysis.spec().filter(|spec| !spec.factors().is_empty());
        let spec = spec.ok_or_else(|| Error::argument("model", "invariance needs a factor, written with `=~`"))?;
        let mut analysis = analysis.clone();
        let extra_classes = std::mem::take(&mut analysis.settings.model.equal);
        if let Some(class) = extra_classes.iter().find(|&&class| InvarianceLevel::from_optional_class(class).is_none())
        {
            let message = format!(
                "the steps hold {class} equal in their turn, so leave it out; only residual.covariances and \
                 regressions can be added"
            );
            return Err(Error::argument("equal", message));
        }
        let has_means = data.summaries().is_none_or(|groups| groups.iter().all(|(_, group)| group.means().is_some()));
        analysis.settings.means |= has_means;
        analysis.settings.model.frees_written_scales = true;

        let mut levels = vec![InvarianceLevel::Configural];
        match requested_levels {
            None => levels.extend(
                InvarianceLevel::DEFAULT_LEVELS.into_iter().filter(|level| has_means || !level.requires_means()),
            ),
            Some(requested_levels) => levels
                .extend(requested_levels.iter().chain(requested_levels.iter().flat_map(|level| level.prerequisites()))),
        }
        levels.retain(|&level| level != InvarianceLevel::Thresholds);
        levels.sort_unstable();
        levels.dedup();
        if let Some(level) = levels.iter().find(|level| level.requires_means() && !has_means) {
            let message = format!("the {level} step needs means; give raw data, or a row of means with each matrix");
            return Err(Error::argument("steps", message));
        }

        analysis.require_one_level("the sequence of invariance tests")?;
        let configural = FitPlan::new(analysis.clone(), data)?;
        let table =
            Arc::clone(configural.prepared.model.parameter_table().expect("a Spec compiles to a parameter table"));
        let occasions = Occasions::new(spec, &analysis.settings.model.repeated, &table)?;
        if table.groups.len() == 1 && occasions.series.is_empty() {
            let message = "there is one group and one occasion; name a column with two or more groups, or the \
                           factors that are repeated";
            return Err(Error::argument("invariance", message));
        }
        Ok(Self { configural, table, occasions, levels, extra_classes })
    }

    pub fn is_ordinal(&self) -> bool {
        self.table.layouts[0].is_ordinal()
    }

    /// Compiles the model of the step `level`, with the equalities of all earlier steps.
    pub fn compile_step(&self, level: InvarianceLevel) -> Result<FitPlan> {
        if level == InvarianceLevel::Configural {
            return Ok(self.configural.clone());
        }
        let mut analysis = self.configural.prepared.analysis().clone();
        let options = &mut analysis.settings.model;
        for step in self.levels.iter().copied().filter(|&step| step < level).chain([level]) {
            options.equal.extend(step.equality_classes());
            options.equal.extend(
                self.extra_classes.iter().filter(|&&class| InvarianceLevel::from_optional_class(class) == Some(step)),
            );
        }
        options.partial.extend(self.list_outcome_parameters());
        if options.equal.contains(&Equal::Residuals) && self.is_ordinal() {
            options.parameterization = Parameterization::Theta;
        }
        self.configural.recompile(analysis)
    }

    /// Lists the intercepts, thresholds and variances of observed variables that measure no factor, which stay unconstrained.
    fn list_outcome_parameters(&self) -> Vec<Term> {
        let table = &self.table;
        let rows = &self.table.groups[0];
        let mut is_item = vec![false; table.names.len()];
        for row in rows.iter().filter(|row| row.op == Op::Loading) {
            is_item[row.entry.variables().0] = true;
        }
        let outcome_rows = rows.iter().filter(|row| {
            let (variable, other) = row.entry.variables();
            variable < table.covariates().start
                && !is_item[variable]
                && other.is_none_or(|other| other == variable)
                && !matches!(row.entry, RamEntry::Scale(_))
        });
        outcome_rows.map(|row| table.term(row.entry, row.op)).collect()
    }

    /// Returns sentences that describe how the steps of ordinal items are identified.
    pub fn describe_identification(&self) -> Vec<String> {
        if !self.is_ordinal() {
            return Vec::new();
        }
        let has_threshold_count = |thresholds: usize| self.table.layouts[0].threshold_counts().contains(&thresholds);
        let is_delta = self.table.parameterization == Parameterization::Delta;
        let variance_name = if is_delta { "variance" } else { "residual variance" };
        let reference = match (self.table.groups.len() > 1, self.occasions.series.is_empty()) {
            (true, true) => "group",
            (false, _) => "occasion",
            (true, false) => "group and occasion",
        };
        let mut sentences = vec![format!(
            "Ordinal items are identified as by Wu and Estabrook (2016), so that each step is nested in the one before. \
             In the configural step every latent response has an intercept of 0 and a {variance_name} of 1. Equal thresholds \
             free both after the first {reference}; equal loadings then free the factor variances; the scalar step \
             returns the intercepts to 0 and frees the factor means."
        )];
        if has_threshold_count(1) || has_threshold_count(2) {
            sentences.push("Equal thresholds restrict nothing in an item with two or three categories.".into());
        }
        if has_threshold_count(1) {
            sentences.push(format!(
                "A binary item's {variance_name} is freed with its equal loadings, except for one item where no other sets the \
                 factors' unit. So equal loadings restrict nothing in a binary item with one loading, and its threshold \
                 and loading are first tested in the scalar step."
            ));
        }
        if is_delta && self.levels.contains(&InvarianceLevel::Strict) {
            sentences.push(
                "From the strict step on, the theta parameterization is used, in which residual variances are parameters."
                    .into(),
            );
        }
        sentences
    }
}
