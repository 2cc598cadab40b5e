//! Repeated measures: the variables that are the same measure on different occasions.

use std::collections::HashMap;

use crate::base::error::{Error, Result, format_nearest_hint};
use crate::data::sample::Sample;
use crate::model::parameter_table::{ParameterTable, RamEntry};
use crate::model::spec::{Op, Spec};

/// The variables that repeat. Factors are named by the user, and their indicators are matched in the written order.
pub(crate) struct Occasions {
    /// Each repeated measure's variable on every occasion.
    pub series: Vec<Vec<usize>>,
    /// For each repeated variable: the index of its series, and its occasion.
    positions: Vec<Option<(usize, usize)>>,
}

fn create_error(message: String) -> Error {
    Error::argument("repeated", message)
}

impl Occasions {
    /// `repeated` lists, for each repeated factor or block, its name on every occasion.
    pub fn new(spec: &Spec, repeated: &[Vec<String>], table: &ParameterTable) -> Result<Self> {
        let mut occasions = Self { series: Vec::new(), positions: vec![None; table.names.len()] };
        let Some(occasion_count) = repeated.first().map(Vec::len) else { return Ok(occasions) };
        if occasion_count < 2 || repeated.iter().any(|names| names.len() != occasion_count) {
            return Err(create_error(
                "name each factor or block on all occasions, of which there must be two or more".into(),
            ));
        }
        let variable_indices: HashMap<&str, usize> = table.names.iter().map(String::as_str).zip(0..).collect();
        let mut indicators = vec![Vec::new(); table.names.len()];
        for term in spec.statements().iter().map(|statement| &statement.term).filter(|term| term.op == Op::Loading) {
            indicators[variable_indices[term.lhs.as_str()]].extend(variable_indices.get(term.rhs.as_str()));
        }
        for names in repeated {
            let factors = names
                .iter()
                .map(|name| Ok(resolve_factor_names(spec, name)?.iter().map(|f| variable_indices[f]).collect()));
            let factors: Vec<Vec<usize>> = factors.collect::<Result<_>>()?;
            occasions.add_series(&factors, names, "factors", table)?;
        }
        // `series` grows during the loop, which adds the items of lower-order factors.
        let mut next = 0;
        while let Some(series) = occasions.series.get(next) {
            let lists: Vec<Vec<usize>> = series.iter().map(|&factor| indicators[factor].clone()).collect();
            occasions.add_series(&lists, &table.variable_names(series), "indicators", table)?;
            next += 1;
        }
        Ok(occasions)
    }

    /// Adds one series of the first variable of each list, one of the second, and so on.
    fn add_series(
        &mut self,
        lists: &[Vec<usize>],
        parent_names: &[String],
        kind: &str,
        table: &ParameterTable,
    ) -> Result<()> {
        if let Some(other) = lists.iter().position(|list| list.len() != lists[0].len()) {
            return Err(create_error(format!(
                "{} has {} {kind} and {} has {}; specify the same ones, in the same order",
                parent_names[0],
                lists[0].len(),
                parent_names[other],
                lists[other].len()
            )));
        }
        for index in 0..lists[0].len() {
            let series: Vec<usize> = lists.iter().map(|list| list[index]).collect();
            if self.positions[series[0]].is_some_and(|(series_index, _)| self.series[series_index] == series) {
                continue;
            }
            for (occasion, &variable) in series.iter().enumerate() {
                if self.positions[variable].replace((self.series.len(), occasion)).is_some() {
                    return Err(create_error(format!(
                        "matching the {kind} of {} in their written order matches {} twice; specify separate \
                         variables for each occasion, in the same order",
                        parent_names.join(" and "),
                        table.names[variable]
                    )));
                }
            }
            self.series.push(series);
        }
        Ok(())
    }

    /// Rejects a series whose variables are of different kinds, or have different categories.
    pub fn validate_variable_kinds(&self, table: &ParameterTable, sample: &Sample) -> Result<()> {
        let find_categories =
            |variable: usize| (variable < table.observed_count()).then(|| sample.categories(variable));
        let describe_variable = |variable: usize| match find_categories(variable) {
            None => format!("{} is a factor", table.names[variable]),
            Some([]) => format!("{} is continuous", table.names[variable]),
            Some(values) => format!("{} has the categories {values:?}", table.names[variable]),
        };
        for series in &self.series {
            if let Some(&other) =
                series.iter().find(|&&variable| find_categories(variable) != find_categories(series[0]))
            {
                return Err(create_error(format!(
                    "{}, but {}; treat an item alike on all occasions, and merge a category that one of them lacks",
                    describe_variable(series[0]),
                    describe_variable(other)
                )));
            }
        }
        Ok(())
    }

    /// A variable's occasion, from 0, if it repeats.
    pub fn occasion(&self, variable: usize) -> Option<usize> {
        self.positions[variable].map(|(_, occasion)| occasion)
    }

    /// The same measure on the first occasion.
    pub fn to_first_occasion(&self, variable: usize) -> usize {
        self.positions[variable].map_or(variable, |(series, _)| self.series[series][0])
    }

    /// The corresponding entry on the first occasion. An entry that spans occasions maps to itself.
    pub fn entry_on_first_occasion(&self, table: &ParameterTable, entry: RamEntry) -> RamEntry {
        let (row, column) = entry.variables();
        match entry {
            _ if column.is_some_and(|column| self.occasion(column) != self.occasion(row)) => entry,
            RamEntry::Scale(_) => RamEntry::Scale(self.to_first_occasion(row)),
            RamEntry::Threshold { position, .. } if self.to_first_occasion(row) != row => {
                let [start, first_start] =
                    [row, self.to_first_occasion(row)].map(|variable| table.threshold_positions(variable).start);
                RamEntry::Threshold { variable: self.to_first_occasion(row), position: first_start + position - start }
            }
            _ => entry.with_variables(self.to_first_occasion(row), column.map(|column| self.to_first_occasion(column))),
        }
        .key()
    }

    /// The covariances of each observed variable with itself on other occasions.
    pub fn list_residual_covariances(&self, table: &ParameterTable) -> Vec<RamEntry> {
        let mut entries = Vec::new();
        for series in self.series.iter().filter(|series| series[0] < table.observed_count()) {
            for (index, &a) in series.iter().enumerate() {
                entries.extend(series[index + 1..].iter().map(|&b| RamEntry::Covariance(a, b)));
            }
        }
        entries
    }
}

/// Returns the factor called `name`, or else the factors of the block called `name`.
fn resolve_factor_names<'a>(spec: &'a Spec, name: &str) -> Result<Vec<&'a str>> {
    let factors = spec.factors();
    if let Some(&factor) = factors.iter().find(|&&factor| factor == name) {
        return Ok(vec![factor]);
    }
    if let Some(block) = spec.blocks().iter().find(|block| block.name == name) {
        return Ok(block.factors.iter().map(String::as_str).collect());
    }
    let candidates = factors.into_iter().chain(spec.blocks().iter().map(|block| block.name.as_str()));
    let hint = format_nearest_hint(name, candidates);
    Err(create_error(format!("{name} is neither a factor nor an exploratory block of the model{hint}")))
}
