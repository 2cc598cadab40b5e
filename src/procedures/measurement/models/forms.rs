//! Specifies and fits the CFA, ESEM and bifactor models that a scoring key (an assignment of items to factors) defines.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::analysis::{Fit, Prepared};
use crate::base::error::{Error, Result};
use crate::model::parameter_table::{ParameterTable, RamEntry};
use crate::model::spec::{Modifier, Op, Spec, Term};
use crate::procedures::measurement::Key;
use crate::rotation::Rotation;

/// The models that are built from a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelForm {
    /// Correlated factors without cross-loadings.
    Cfa,
    /// Correlated factors with all cross-loadings, rotated towards an oblique target of zeros.
    Esem,
    /// A general factor in addition to the key's factors, all uncorrelated, without cross-loadings.
    BifactorCfa,
    /// The same with all cross-loadings, under an orthogonal target.
    BifactorEsem,
    /// An ESEM under the rotation of [`also_rotated`](super::KeyedModels::also_rotated).
    Rotated,
}

impl fmt::Display for ModelForm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Cfa => "CFA",
            Self::Esem => "ESEM",
            Self::BifactorCfa => "Bifactor CFA",
            Self::BifactorEsem => "Bifactor ESEM",
            Self::Rotated => "Rotated ESEM",
        })
    }
}

impl ModelForm {
    pub(super) const STANDARD: [Self; 4] = [Self::Cfa, Self::Esem, Self::BifactorCfa, Self::BifactorEsem];

    /// Fits this form to the samples of `base`.
    pub(super) fn fit(self, key: &Key, base: &Prepared) -> Result<Fit> {
        let general_factor = key.general_factor_name();
        let mut factors = key.factors();
        if self != Self::Cfa && factors.len() < 2 {
            return Err(Error::argument("key", "with one factor the CFA is the only model"));
        }
        let is_bifactor = matches!(self, Self::BifactorCfa | Self::BifactorEsem);
        if is_bifactor {
            factors.insert(0, &general_factor);
        }
        let analysis = base.analysis().clone();
        let build_esem_spec = || key.with_covariances(Spec::new().exploratory("key", &factors, key.items()));
        let analysis = match self {
            Self::Cfa => analysis,
            Self::BifactorCfa => analysis.with_spec(build_bifactor_spec(key, &factors)),
            Self::Esem | Self::Rotated => analysis.with_spec(build_esem_spec()).rotation(key.to_target()),
            Self::BifactorEsem => analysis
                .with_spec(build_esem_spec())
                .rotation(Rotation::new(key.to_target().general(&general_factor)).orthogonal()),
        };
        let prepared = Prepared::from_selection(analysis, Arc::clone(&base.selection))?;
        let fit = prepared.fit()?;
        match find_reflected_start(&fit, key)? {
            Some(table) => {
                Prepared::from_parameter_table(prepared.analysis().clone(), prepared.selection, Arc::new(table))?.fit()
            }
            None => Ok(fit),
        }
    }
}

/// The first of `factors` is the general factor.
fn build_bifactor_spec(key: &Key, factors: &[&str]) -> Spec {
    let mut spec = Spec::new().factor(factors[0], key.items());
    for (index, &factor) in factors.iter().enumerate().skip(1) {
        spec = spec.factor(factor, key.items_of(factor).unwrap_or_default());
        for &earlier in &factors[..index] {
            spec = spec.with(Term::new(earlier, Op::Covariance, factor), Modifier::fixed(0.0));
        }
    }
    key.with_covariances(spec)
}

/// If a confirmatory factor is oriented opposite to the key, returns the table with reflected starting values.
///
/// With a unit variance, both directions of a factor fit equally well.
fn find_reflected_start(fit: &Fit, key: &Key) -> Result<Option<ParameterTable>> {
    let solution = fit.solution()?;
    if !solution.table.blocks.is_empty() || !fit.is_converged() {
        return Ok(None);
    }
    let mut table = ParameterTable::clone(&solution.table);
    let first_factor = table.factors().start;
    let mut is_reflected = false;
    for (rows, group) in table.groups.iter_mut().zip(fit.groups()) {
        let Some(loadings) = group.standardised_loadings() else { return Ok(None) };
        let has_reversed_sign = |(factor, column): (&String, nalgebra::DVectorView<f64>)| {
            let terms =
                loadings.rows.iter().zip(column.iter()).map(|(item, loading)| key.weight(item, factor) * loading);
            terms.sum::<f64>() < 0.0
        };
        let needs_reflection: Vec<bool> =
            loadings.columns.iter().zip(loadings.values.column_iter()).map(has_reversed_sign).collect();
        is_reflected |= needs_reflection.contains(&true);
        let sign = |variable: usize| {
            if variable >= first_factor && needs_reflection[variable - first_factor] { -1.0 } else { 1.0 }
        };
        for row in rows.iter_mut().filter(|row| row.value.is_estimated()) {
            let multiplier = match row.entry {
                RamEntry::Path { to: a, from: b } | RamEntry::Covariance(a, b) => sign(a) * sign(b),
                RamEntry::Intercept(a) => sign(a),
                _ => 1.0,
            };
            row.start = row.value.evaluate(&solution.theta).map(|value| multiplier * value);
        }
    }
    Ok(is_reflected.then_some(table))
}
