//! The default rules that decide whether each entry is free or fixed in each group.

use super::{EntrySpec, FREE, ParameterTableBuilder};
use crate::base::error::{Result, SyntaxLocation};
use crate::model::parameter_table::{ParameterValue, Parameterization, RamEntry};
use crate::model::spec::{Op, Value};
use crate::model::{Defaults, Equal, FactorScale};
use crate::numeric::union_find::UnionFind;

/// The properties of a variable in one group that determine the defaults of its entries.
#[derive(Clone, Default)]
struct VariableProperties {
    is_exploratory: bool,
    /// For a factor: its first indicator, and its indicator count.
    marker: Option<usize>,
    indicator_count: usize,
    /// For a factor: whether a fixed loading gives it a unit.
    has_fixed_loading: bool,
    /// For an indicator: its factors.
    factors: Vec<usize>,
    /// Whether it predicts other variables and has no predictor.
    is_exogenous_predictor: bool,
    has_specified_variance: bool,
    /// For an item: how many of its thresholds are equal across groups.
    equal_threshold_count: usize,
    /// Whether its intercept is equal across groups.
    has_equal_intercept: bool,
    /// Whether its intercept is written with a fixed value, or with one label for all groups.
    has_restricted_intercept: bool,
    /// For an ordinal item: whether equalities identify the scale of its latent response after the first group.
    is_scale_identified: bool,
    /// For a factor: whether an indicator's location is equal across groups, which identifies its mean.
    is_mean_identified: bool,
}

impl ParameterTableBuilder<'_> {
    pub(super) fn resolve_values(&mut self) -> Result<()> {
        let requested = self.find_requested_equalities()?;
        for group in 0..self.group_count() {
            let equal = self.find_equal_entries(&requested, group);
            let properties = self.compute_properties(group, &equal);
            for (index, entry_spec) in self.entries.iter().enumerate() {
                let is_later = requested.is_later_copy(group, index);
                let is_released = is_later && !equal[index];
                let entry_value = match entry_spec.modifier(group).map_or(Value::Default, |modifier| modifier.value) {
                    Value::Fixed(_) if is_released && self.is_identifying_value(entry_spec, &properties) => FREE,
                    Value::Fixed(constant) => ParameterValue::Fixed(constant),
                    Value::Free => FREE,
                    Value::Default => self.select_default_value(entry_spec, group, is_released, &properties),
                };
                if is_later && equal[index] && entry_value == ParameterValue::Derived {
                    let message =
                        "ordinal items have residual variances to hold equal only in the theta parameterization";
                    return Err(SyntaxLocation::new(None, "equal residuals").into_error(message));
                }
                if !entry_spec.is_specified(group)
                    && let Some(factor) = entry_spec.entry.variance_variable()
                    && let Some(item) = properties[factor].marker.filter(|&item| self.table.is_ordinal(item))
                    && properties[factor].indicator_count == 1
                {
                    let [factor, item] = [factor, item].map(|variable| &self.table.names[variable]);
                    let message = format!(
                        "one ordinal item cannot tell a factor's variance from its own residual. \
                         Use {item} itself in place of the factor, or fix `{factor} ~~ 1*{factor}`"
                    );
                    return Err(SyntaxLocation::new(None, format!("{factor} =~ {item}")).into_error(message));
                }
                self.values.push(entry_value);
            }
        }
        self.tie_requested_equalities(&requested);
        Ok(())
    }

    fn fixes_markers(&self) -> bool {
        self.options.factor_scale == FactorScale::Marker && self.options.defaults != Defaults::None
    }

    fn compute_properties(&self, group: usize, equal: &[bool]) -> Vec<VariableProperties> {
        let table = &self.table;
        let mut properties = vec![VariableProperties::default(); table.names.len()];
        for &factor in table.blocks.iter().flat_map(|block| &block.factors) {
            properties[factor].is_exploratory = true;
        }
        for (variable, path_roles) in properties.iter_mut().zip(self.compute_path_roles(group)) {
            variable.is_exogenous_predictor = path_roles.is_exogenous() && path_roles.is_predictor;
        }
        let first_loadings = self.spec.first_loadings(group);
        for (entry_spec, &equal) in self.entries.iter().zip(equal) {
            match entry_spec.entry {
                RamEntry::Path { to, from } if entry_spec.op == Op::Loading && entry_spec.is_specified(group) => {
                    let is_first =
                        entry_spec.statement.is_some_and(|statement| first_loadings.contains(&statement.term));
                    if is_first || properties[from].marker.is_none() {
                        properties[from].marker = Some(to);
                    }
                    let is_marker =
                        properties[from].marker == Some(to) && self.fixes_markers() && !properties[from].is_exploratory;
                    properties[from].has_fixed_loading |= match entry_spec.modifier(0).map(|modifier| modifier.value) {
                        Some(Value::Fixed(value)) => value != 0.0,
                        Some(Value::Free) => false,
                        _ => is_marker,
                    };
                    properties[from].indicator_count += 1;
                    properties[to].factors.push(from);
                }
                RamEntry::Covariance(a, b) if a == b => {
                    properties[a].has_specified_variance = entry_spec.is_specified(group)
                }
                RamEntry::Threshold { variable, .. } => {
                    properties[variable].equal_threshold_count += usize::from(equal)
                }
                RamEntry::Intercept(variable) => {
                    properties[variable].has_equal_intercept = equal && !table.is_within_part(variable);
                    properties[variable].has_restricted_intercept =
                        entry_spec.modifier(group).is_some_and(|modifier| {
                            matches!(modifier.value, Value::Fixed(_))
                                || (modifier.label.is_some() && !entry_spec.has_group_labels)
                        });
                }
                _ => {}
            }
        }
        self.mark_identified_means(&mut properties);
        self.mark_identified_scales(equal, &mut properties);
        properties
    }

    /// An equal intercept identifies the means of an item's factors. If such a factor's own intercept is restricted,
    /// its mean identifies those of its higher-order factors instead.
    fn mark_identified_means(&self, properties: &mut [VariableProperties]) {
        let mut pending: Vec<usize> = (0..self.table.observed_count())
            .filter(|&item| properties[item].has_equal_intercept)
            .filter(|&item| !self.table.is_ordinal(item) || properties[item].equal_threshold_count > 0)
            .collect();
        while let Some(indicator) = pending.pop() {
            for index in 0..properties[indicator].factors.len() {
                let factor = properties[indicator].factors[index];
                let factor_properties = &mut properties[factor];
                let was_identified = std::mem::replace(&mut factor_properties.is_mean_identified, true);
                if !was_identified
                    && (factor_properties.has_equal_intercept || factor_properties.has_restricted_intercept)
                {
                    pending.push(factor);
                }
            }
        }
    }

    /// Two equal thresholds identify a latent response's scale (Wu and Estabrook, 2016). With fewer, equal loadings do,
    /// provided that the factors' scale is identified: by another item, by equal intercepts, or else by keeping the
    /// first item's scale fixed. An equality therefore never restricts a scale that is only a convention.
    fn mark_identified_scales(&self, equal: &[bool], properties: &mut [VariableProperties]) {
        if !self.is_equality_requested(Equal::Thresholds) {
            return;
        }
        let mut linked_variables = UnionFind::new(properties.len());
        for (entry_spec, _) in
            self.entries.iter().zip(equal).filter(|&(entry_spec, &equal)| equal && !entry_spec.is_zero())
        {
            if let (RamEntry::Path { to, from }, Op::Loading) = (entry_spec.entry, entry_spec.op)
                && to < self.table.observed_count()
            {
                linked_variables.union(to, from);
            }
        }
        // The members of a class are in ascending order, so its items precede its factors.
        for members in linked_variables.into_sets() {
            let items = &members[..members.partition_point(|&variable| variable < self.table.observed_count())];
            let has_equal_location =
                |item: &VariableProperties| item.equal_threshold_count == 1 && item.has_equal_intercept;
            let has_unit = |&item: &usize| {
                !self.table.is_ordinal(item)
                    || properties[item].equal_threshold_count >= 2
                    || (has_equal_location(&properties[item]) && self.is_equality_requested(Equal::Loadings))
            };
            let fixed_unit_count = usize::from(!items.iter().any(has_unit));
            for &item in items.iter().skip(fixed_unit_count) {
                properties[item].is_scale_identified = true;
            }
        }
    }

    /// Whether a factor's fixed variance or mean only identifies the model, so that equalities can replace it.
    fn is_identifying_value(&self, entry_spec: &EntrySpec, properties: &[VariableProperties]) -> bool {
        let (variable, _) = entry_spec.entry.variables();
        let factor = &properties[variable];
        let is_variance = entry_spec.entry.variance_variable().is_some() && !factor.has_fixed_loading;
        self.options.frees_written_scales
            && self.table.factors().contains(&variable)
            && entry_spec.statement.is_some_and(|statement| {
                statement.modifiers.iter().all(|modifier| modifier.value == statement.modifiers[0].value)
            })
            && match entry_spec.entry {
                // The mean of a higher-order factor is freed in place of its indicators' intercepts.
                RamEntry::Intercept(_) => factor.is_mean_identified && factor.factors.is_empty(),
                _ => is_variance && self.is_equality_requested(Equal::Loadings),
            }
    }

    /// Returns the default value of an entry. `is_released` is true after the first group or occasion for an entry that
    /// is not constrained equal: a value that only identifies the model is then free if equalities identify it instead.
    fn select_default_value(
        &self,
        entry_spec: &EntrySpec,
        group: usize,
        is_released: bool,
        properties: &[VariableProperties],
    ) -> ParameterValue {
        let table = &self.table;
        let (variable, _) = entry_spec.entry.variables();
        let row_variable = &properties[variable];
        let is_factor = |variable: usize| table.factors().contains(&variable);
        let is_ordinal = table.is_ordinal(variable);
        let is_specified = entry_spec.is_specified(group);
        let defaults = self.options.defaults;
        let has_unit_variances = self.options.factor_scale == FactorScale::UnitVariance;
        let fixed_unless = |is_identified: bool, value: f64| {
            if is_released && is_identified { FREE } else { ParameterValue::Fixed(value) }
        };
        // A factor's only indicator has no residual, unless its variance is written.
        let is_sole_indicator = defaults != Defaults::None
            && !is_ordinal
            && !row_variable.has_specified_variance
            && matches!(row_variable.factors[..], [factor] if properties[factor].indicator_count == 1);
        match entry_spec.entry {
            _ if entry_spec.is_absent(group) => ParameterValue::Fixed(0.0),
            _ if table.covariates().contains(&variable) => ParameterValue::Sample,
            RamEntry::Path { to, from } if entry_spec.op == Op::Loading && !properties[from].is_exploratory => {
                if self.fixes_markers() && properties[from].marker == Some(to) {
                    fixed_unless(self.is_equality_requested(Equal::Loadings), 1.0)
                } else if is_sole_indicator && is_factor(to) && has_unit_variances {
                    // The lower-order factor has no residual variance to fix at 1, so it takes this factor's unit.
                    ParameterValue::Fixed(1.0)
                } else {
                    FREE
                }
            }
            RamEntry::Covariance(a, b) if a == b => match () {
                () if is_ordinal && table.parameterization == Parameterization::Delta => ParameterValue::Derived,
                () if is_ordinal && !is_specified => fixed_unless(row_variable.is_scale_identified, 1.0),
                () if row_variable.is_exploratory => FREE,
                () if is_sole_indicator => ParameterValue::Fixed(0.0),
                () if is_factor(a) && has_unit_variances => {
                    fixed_unless(self.is_equality_requested(Equal::Loadings), 1.0)
                }
                () if defaults == Defaults::None && !is_specified => ParameterValue::Fixed(0.0),
                () => FREE,
            },
            _ if is_specified => FREE,
            RamEntry::Covariance(a, b) if self.options.uncorrelated_factors && is_factor(a) && is_factor(b) => {
                let is_within_block = table.blocks.iter().any(|block| [a, b].iter().all(|f| block.factors.contains(f)));
                if is_within_block { FREE } else { ParameterValue::Fixed(0.0) }
            }
            RamEntry::Scale(_) => fixed_unless(row_variable.is_scale_identified, 1.0),
            // The mean of a variable of both levels belongs to level 2.
            RamEntry::Intercept(_) if table.is_within_part(variable) => ParameterValue::Fixed(0.0),
            RamEntry::Intercept(_) => match defaults {
                Defaults::Growth if is_factor(variable) || (row_variable.is_exogenous_predictor && !is_ordinal) => FREE,
                Defaults::Growth => ParameterValue::Fixed(0.0),
                _ if is_factor(variable) => fixed_unless(row_variable.is_mean_identified, 0.0),
                _ if is_ordinal => fixed_unless(row_variable.equal_threshold_count > 0, 0.0),
                // Groups and missing values add a mean structure. It is saturated unless the model specifies one.
                Defaults::None if self.has_specified_intercept => ParameterValue::Fixed(0.0),
                _ => FREE,
            },
            _ => FREE,
        }
    }
}
