//! Reliability coefficients: omega, ECV, AVE and determinacy (McDonald, 1999; Rodriguez, Reise and Haviland, 2016).

mod coefficients;
mod scales;
mod sum_score;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::factor_model::{FactorModel, list_indicators, list_items};
use crate::analysis::Fit;
use crate::base::error::Result;
use crate::report::Report;
use crate::report::table::{Cell, Table};
use coefficients::ReliabilityCalculator;

/// The reliability of each factor in each group, from [`Fit::reliability`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reliability {
    factors: Vec<FactorReliability>,
    groups: Vec<Option<String>>,
    pub(super) has_ordinal_items: bool,
}

/// How well one factor is measured in one group.
///
/// The omegas describe the sum of the factor's [`items`](Self::items), after reversing those in
/// [`reversed`](Self::reversed). With ordinal items that is the sum of their standardised latent responses, and
/// [`of_answers`](Self::of_answers) describes the sum of the observed responses. A coefficient is `None` if it does not
/// apply, if the fit did not converge, or if an improper solution puts it outside 0 to 1.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FactorReliability {
    /// The index of the group, from 0.
    pub group: usize,
    /// The factor's name.
    pub factor: String,
    /// Its role in the model.
    pub role: FactorRole,
    /// The items of its scale. An item of an exploratory block belongs to the factor, other than a general factor, on
    /// which it loads highest.
    pub items: Vec<String>,
    /// The items that load negatively, and are reversed before summing.
    pub reversed: Vec<String>,
    /// The proportion of the sum's variance that the factor explains. In a bifactor or higher-order model, the
    /// proportion that all factors explain.
    pub omega: Option<f64>,
    /// For a general or higher-order factor, the proportion that it explains alone.
    pub omega_h: Option<f64>,
    /// For a factor under a general or higher-order one, the proportion that it explains beyond that one.
    pub omega_hs: Option<f64>,
    /// If any of the items is ordinal, the omegas of the sum of the observed responses (Green and Yang, 2009).
    pub of_answers: Option<Omegas>,
    /// In a bifactor or higher-order model, the proportion of its items' common variance that the factor explains.
    pub ecv: Option<f64>,
    /// The average variance extracted: the mean squared standardised loading.
    pub ave: Option<f64>,
    /// The correlation of the factor with its best linear prediction from all items, or their latent responses.
    pub determinacy: Option<f64>,
}

/// The omegas of one sum, as [`FactorReliability`] defines them.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Omegas {
    /// ω.
    pub omega: Option<f64>,
    /// ωH.
    pub omega_h: Option<f64>,
    /// ωHS.
    pub omega_hs: Option<f64>,
}

/// The role of a factor in a measurement model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FactorRole {
    /// A factor with none above or below it.
    Plain,
    /// The general factor of a bifactor model: uncorrelated with other factors whose items are among its own.
    General,
    /// One of those other factors.
    Specific,
    /// A factor that other factors load on.
    HigherOrder,
    /// A factor of items that loads on a higher-order factor.
    FirstOrder,
}

impl FactorRole {
    /// Whether the factor is a general or higher-order one.
    fn is_superordinate(self) -> bool {
        matches!(self, Self::General | Self::HigherOrder)
    }

    /// Whether the factor is under a general or higher-order one.
    fn is_subordinate(self) -> bool {
        matches!(self, Self::Specific | Self::FirstOrder)
    }
}

impl Fit {
    /// Omega, omega-H, omega-HS, ECV, AVE and determinacy, for each factor in each group.
    ///
    /// Items that load negatively on their factor are reversed first, so the result does not depend on how they were
    /// scored. It is empty for a model without factors.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let spec = Spec::parse("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9")?;
    /// let reliability = Analysis::new(spec).fit(&Data::from_path("tests/data/hs.csv")?)?.reliability()?;
    /// assert_eq!(format!("{:.3}", reliability.factor("textual").unwrap().omega.unwrap()), "0.885");
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the estimates imply no covariance matrix, as when the paths form a singular loop.
    pub fn reliability(&self) -> Result<Reliability> {
        self.compute_reliability(&|_| None)
    }

    /// `find_keyed_items` returns the items of an exploratory factor by its name, or `None` to assign them by loadings.
    pub(super) fn compute_reliability(
        &self,
        find_keyed_items: &dyn Fn(&str) -> Option<Vec<String>>,
    ) -> Result<Reliability> {
        let solution = self.solution().ok().filter(|solution| !solution.table.factors().is_empty());
        let Some(table) = solution.map(|solution| &*solution.table) else { return Ok(Reliability::default()) };
        let mut factors = Vec::new();
        let mut first_covariance = None;
        for group in 0..self.groups().len() {
            let model = FactorModel::new(self, group)?;
            let indicators = list_indicators(table, group);
            let categories = self.groups()[group].categories();
            let coefficients = ReliabilityCalculator::new(table, &model, categories, &list_items(table, &indicators));
            let first_covariance = first_covariance.get_or_insert_with(|| model.factor_covariance.clone());
            let mut scales = scales::ScaleBuilder::new(table, indicators);
            scales.assign_exploratory_items(self.rotations(), group, &model, find_keyed_items);
            let rows =
                scales.build(first_covariance).into_iter().map(|scale| coefficients.compute_reliability(group, &scale));
            // Determinacy would assume that the within and between parts are observed.
            let rows =
                rows.map(|row| if self.has_levels() { FactorReliability { determinacy: None, ..row } } else { row });
            factors.extend(rows.map(|row| if self.is_converged() { row } else { row.without_values() }));
        }
        Ok(Reliability {
            factors,
            groups: table.group_labels.clone(),
            has_ordinal_items: (0..table.observed_count()).any(|item| table.is_ordinal(item)),
        })
    }
}

impl FactorReliability {
    fn without_values(self) -> Self {
        Self {
            omega: None,
            of_answers: None,
            omega_h: None,
            omega_hs: None,
            ecv: None,
            ave: None,
            determinacy: None,
            ..self
        }
    }

    /// The cells under [`Reliability::headings`].
    pub(super) fn format_cells(&self, is_hierarchical: bool, is_ordinal: bool) -> Vec<Cell> {
        let cell = |value: Option<f64>, applies: bool| if applies { Cell::bounded(value, 3) } else { Cell::empty() };
        // A scale is scored by summing observed responses, so their omegas are the primary ones.
        let omegas =
            self.of_answers.unwrap_or(Omegas { omega: self.omega, omega_h: self.omega_h, omega_hs: self.omega_hs });
        let mut cells = vec![Cell::text(&self.factor), Cell::count(self.items.len()), cell(omegas.omega, true)];
        if is_hierarchical {
            let ecv = cell(self.ecv, self.role != FactorRole::Plain);
            cells.extend([
                cell(omegas.omega_h, self.role.is_superordinate()),
                cell(omegas.omega_hs, self.role.is_subordinate()),
                ecv,
            ]);
        }
        cells.extend(is_ordinal.then(|| cell(self.omega, self.of_answers.is_some())));
        cells.extend([cell(self.ave, true), cell(self.determinacy, true)]);
        cells
    }
}

impl Reliability {
    pub(super) const OMEGA_NOTE: &str = "ω is the share of variance in the sum of a factor's items that it explains, \
        or under a general or higher-order factor that all factors explain.";
    pub(super) const ORDINAL_NOTE: &str = "With ordinal items the omegas describe the summed answers (Green and Yang, \
        2009). Latent ω and the other coefficients describe the latent responses.";

    /// A row for each factor, group by group.
    pub fn factors(&self) -> &[FactorReliability] {
        &self.factors
    }

    /// A factor of the first group, by name.
    pub fn factor(&self, name: &str) -> Option<&FactorReliability> {
        self.factors.iter().find(|row| row.factor == name)
    }

    pub(super) fn headings(is_hierarchical: bool, is_ordinal: bool) -> Vec<&'static str> {
        let hierarchical_headings: &[&str] = if is_hierarchical { &["ωH", "ωHS", "ECV"] } else { &[] };
        let latent_headings: &[&str] = if is_ordinal { &["Latent ω"] } else { &[] };
        [&["Factor", "Items", "ω"], hierarchical_headings, latent_headings, &["AVE", "Determinacy"]].concat()
    }

    /// The notes of the table of coefficients.
    fn notes(&self) -> Vec<String> {
        let mut reversed: Vec<&str> = Vec::new();
        for item in self.factors.iter().flat_map(|row| &row.reversed) {
            if !reversed.contains(&item.as_str()) {
                reversed.push(item);
            }
        }
        let mut notes = vec![Self::OMEGA_NOTE.to_owned()];
        if !reversed.is_empty() {
            notes.push(format!("Reversed before summing: {}.", reversed.join(", ")));
        }
        if self.has_ordinal_items {
            notes.push(Self::ORDINAL_NOTE.to_owned());
        }
        notes
    }

    /// The coefficients as one table, unless the model has no factors.
    pub fn table(&self) -> Option<Table> {
        let is_hierarchical = self.factors.iter().any(|row| row.role != FactorRole::Plain);
        let mut table = Table::new("Reliability", Self::headings(is_hierarchical, self.has_ordinal_items));
        for rows in self.factors.chunk_by(|a, b| a.group == b.group) {
            if let Some(Some(label)) = self.groups.get(rows[0].group) {
                table = table.section(format!("Group {label}"));
            }
            table = table.rows(rows.iter().map(|row| row.format_cells(is_hierarchical, self.has_ordinal_items)));
        }
        (!table.is_empty()).then(|| self.notes().into_iter().fold(table, Table::note))
    }

    /// The table as a report without a title, which is empty if the model has no factors.
    pub fn report(&self) -> Report {
        Report::new("").tables(self.table())
    }
}

impl fmt::Display for Reliability {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(formatter)
    }
}
