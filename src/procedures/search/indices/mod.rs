//! Modification indices: a score test and an expected change for each parameter that could be freed.

mod pooled;
mod rotated_variables;
mod verdict;

pub use verdict::Misspecification;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::candidates::{Candidate, list_candidates};
use crate::analysis::Fit;
use crate::base::error::Result;
use crate::estimation::inference::FreedParameter;
use crate::model::parameter_table::ParameterValue;
use crate::model::spec::Term;
use crate::numeric::distribution::chi_square_sf;
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};
use rotated_variables::RotatedVariables;

/// The expected effect of freeing one parameter in one group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModificationIndex {
    /// The index of the group, from 0.
    pub group: usize,
    /// The group's label, if there are groups.
    pub group_label: Option<String>,
    /// The parameter.
    pub term: Term,
    /// The score test. Under an estimator with a scaled test it is the generalised one, so it is always
    /// chi-square on `df` if the model holds.
    pub mi: f64,
    /// The expected decrease in the unscaled chi-square, which equals `mi` if no correction applies.
    pub mi_uncorrected: f64,
    /// Whether `mi` is `mi_uncorrected` over the model's scaling factor. A loaded fit has no rows for the generalised
    /// score test, and returns this approximation.
    #[serde(default)]
    pub is_approximate: bool,
    /// 1, unless the parameter involves an exploratory factor. The same parameter of every factor of the
    /// block is then freed with it, and they share one index.
    pub df: usize,
    /// The expected parameter change, in the variables' units and after rotation.
    pub epc: f64,
    /// The same with all variables standardised. For a covariance it is the residuals' correlation.
    pub standardised_epc: Option<f64>,
    /// The smallest substantial change, in the units of `epc`: a standardised .4 for a loading and .1 otherwise.
    pub change_that_matters: Option<f64>,
    /// The power of the test, at the 5% level, against that change.
    pub power: Option<f64>,
    /// The classification by the index, the expected change and the power.
    pub verdict: Option<Misspecification>,
    /// The noncentrality of the test under a change of 1.
    precision: f64,
}

impl ModificationIndex {
    /// The p-value of the index, which holds for a parameter that was chosen before the data were seen.
    pub fn pvalue(&self) -> f64 {
        chi_square_sf(self.mi, self.df as f64)
    }

    /// Sets the power and the verdict for the smallest substantial `change`.
    fn classify(&mut self, change: f64) {
        self.power = self.power_against(change);
        self.verdict = self.power.map(|power| Misspecification::new(self.mi, self.df, power, self.epc.abs() > change));
    }

    /// The power against another `change`, in the units of `epc`, if that is finite.
    pub fn power_against(&self, change: f64) -> Option<f64> {
        let noncentrality = self.precision.max(0.0) * change * change;
        noncentrality.is_finite().then(|| verdict::compute_power(self.df, noncentrality))
    }
}

/// A fit's modification indices, largest first. It dereferences to a slice, and prints as a table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ModificationIndices(Vec<ModificationIndex>);

impl Fit {
    /// The score test of every loading, covariance and regression that is fixed or absent, in each group, with
    /// all equalities kept. Those that would not be identified are left out. The indices of imputed tables are pooled by
    /// D2, and their expected changes are averaged.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let spec = Spec::parse("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9")?;
    /// let indices = Analysis::new(spec).fit(&Data::from_path("tests/data/hs.csv")?)?.modification_indices()?;
    /// assert_eq!(format!("{}: {:.2}", indices[0].term, indices[0].mi), "visual =~ x9: 23.84");
    /// println!("{}", indices.largest(10));
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the fit did not converge, its information is singular, or it is a saved fit that needs its rows.
    pub fn modification_indices(&self) -> Result<ModificationIndices> {
        self.require_one_level("a modification index")?;
        if let Some(pooling) = self.pooling() {
            return pooled::pool_modification_indices(pooling);
        }
        let table = &self.solution()?.table;
        let all_candidates = list_candidates(table)?;
        let row_indices = table.index_rows_by_entry();
        let mut fixed_candidates: Vec<&Candidate> = Vec::new();
        let mut releases: Vec<Vec<FreedParameter>> = Vec::new();
        for (group, rows) in table.groups.iter().enumerate() {
            for candidate in &all_candidates {
                let mut sources =
                    candidate.entries.iter().filter_map(|cell| Some(&rows[*row_indices.get(&cell.key())?].value));
                if sources.all(|source| matches!(source, ParameterValue::Fixed(_))) {
                    fixed_candidates.push(candidate);
                    releases.push(candidate.entries.iter().map(|&cell| (group, cell)).collect());
                }
            }
        }
        let tests = self.compute_score_tests(&releases)?;
        let group_variables =
            (0..table.groups.len()).map(|group| RotatedVariables::new(self, group)).collect::<Result<Vec<_>>>()?;
        let mut indices = Vec::with_capacity(tests.len());
        for ((candidate, release), mut test) in fixed_candidates.into_iter().zip(&releases).zip(tests) {
            if test.df < release.len() {
                continue;
            }
            let group = release[0].0;
            let variables = &group_variables[group];
            variables.rotate(&candidate.entries, &mut test);
            for (k, (&cell, term)) in candidate.entries.iter().zip(candidate.terms(table)).enumerate() {
                let epc = test.changes[k];
                let min_standardised_change = verdict::get_min_substantial_change(term.op);
                let mut index = ModificationIndex {
                    group,
                    group_label: table.group_labels[group].clone(),
                    term,
                    mi: test.statistic,
                    mi_uncorrected: test.uncorrected,
                    is_approximate: self.get_rowless_scaling_factor().is_some(),
                    df: test.df,
                    epc,
                    standardised_epc: variables.compute_standardising_unit(cell).map(|unit| epc / unit),
                    change_that_matters: variables.compute_unit(cell).map(|unit| min_standardised_change * unit),
                    power: None,
                    verdict: None,
                    precision: test.precision[(k, k)],
                };
                if let Some(change) = index.change_that_matters {
                    index.classify(change);
                }
                indices.push(index);
            }
        }
        indices.sort_by(|a, b| b.mi.total_cmp(&a.mi));
        Ok(ModificationIndices(indices))
    }
}

impl ModificationIndices {
    /// Returns the `count` largest indices.
    #[must_use]
    pub fn largest(&self, count: usize) -> Self {
        Self(self.iter().take(count).cloned().collect())
    }

    /// The index of a parameter in a group, by its name in model syntax, such as `"visual =~ x9"`.
    pub fn find(&self, group: usize, name: &str) -> Option<&ModificationIndex> {
        let [term] = &Term::parse_list(name).ok()?[..] else { return None };
        self.iter().find(|index| index.group == group && index.term.same_parameter(term))
    }

    /// The indices as a document.
    pub fn report(&self) -> Report {
        let report = Report::new("Modification indices");
        if self.is_empty() {
            return report.paragraph("No further parameter can be freed.");
        }
        let has_groups = self.iter().any(|index| index.group_label.is_some());
        let is_corrected = self.iter().any(|index| index.mi != index.mi_uncorrected);
        let has_sets = self.iter().any(|index| index.df > 1);
        let is_shown = [true, has_groups, true, has_sets, is_corrected, true, true, true, true];
        let headings = ["Parameter", "Group", "MI", "df", "Uncorrected", "EPC", "Standardised", "Power", "Verdict"];
        let rows = self.iter().map(|index| {
            let row = cells![
                index.term.to_string(),
                index.group_label.clone().unwrap_or_default(),
                Cell::fixed(index.mi, 2),
                index.df,
                Cell::fixed(index.mi_uncorrected, 2),
                Cell::number(index.epc, 3),
                Cell::bounded(index.standardised_epc, 3),
                Cell::bounded(index.power, 2),
                index.verdict.map_or_default(|verdict| verdict.to_string())
            ];
            super::select_columns(row, is_shown)
        });
        let mut table = Table::new("Parameters that could be freed", super::select_columns(headings, is_shown)).rows(rows).note(
            "EPC is the expected parameter change. Power is against a standardised change of .4 in a loading and .1 \
             otherwise (Saris, Satorra and van der Veld, 2009).",
        );
        if self.iter().any(|index| index.is_approximate) {
            table = table.note(
                "A saved fit has no rows, so MI is the uncorrected index over the model's scaling factor. Fit the model \
                 again for the generalised score test.",
            );
        } else if is_corrected {
            table = table.note("MI is the generalised score test; the uncorrected index is not chi-square.");
        }
        if has_sets {
            table =
                table.note("A parameter of an exploratory factor is freed and tested with those of its whole block.");
        }
        report.table(table)
    }
}

impl std::ops::Deref for ModificationIndices {
    type Target = [ModificationIndex];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a> IntoIterator for &'a ModificationIndices {
    type Item = &'a ModificationIndex;
    type IntoIter = std::slice::Iter<'a, ModificationIndex>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl fmt::Display for ModificationIndices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}
