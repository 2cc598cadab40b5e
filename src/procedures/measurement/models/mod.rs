//! Fits and compares the confirmatory and exploratory factor models of one scoring key, which assigns items to factors.

mod direction;
mod forms;
mod report;
mod summary;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{FactorName, Key, Reliability};
use crate::analysis::{Analysis, Fit, Prepared};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Error, Result};
use crate::data::Data;
use crate::model::FactorScale;
use crate::model::spec::Spec;
use crate::rotation::Rotation;
pub use forms::ModelForm;
pub use summary::LoadingSummary;

/// The CFA of a key, its target-rotated ESEM, and the bifactor form of each (Morin, Arens and Marsh, 2016).
///
/// ```
/// use esem::Data;
/// use esem::measurement::{Key, KeyedModels, ModelForm};
///
/// let key = Key::from_path("examples/models/hs_key.csv")?;
/// let models = KeyedModels::new(key).run(&Data::from_path("tests/data/hs.csv")?)?;
/// let cfi = |form| models.fit(form)?.indices()?.leading().cfi;
/// assert!(cfi(ModelForm::Esem) > cfi(ModelForm::Cfa));
/// println!("{models}");
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct KeyedModels {
    key: Key,
    analysis: Analysis,
    rotation: Option<Rotation>,
}

/// The result of [`KeyedModels`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KeyedFits {
    /// The key that the models followed, in which the reversed items are those that the data show.
    pub key: Key,
    /// The items that the data show as reversed but the given key does not mark.
    pub unmarked: Vec<String>,
    /// The items that the given key marks but the data do not show as reversed.
    pub wrongly_marked: Vec<String>,
    /// The diagnostics of the data.
    pub diagnostics: Vec<Diagnostic>,
    /// Every model, whether it could be fitted or not.
    pub models: Vec<KeyedFit>,
}

/// One of the models of a key.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KeyedFit {
    /// Which model it is.
    pub form: ModelForm,
    /// Its name in tables.
    pub name: String,
    /// The fit, with factor variances of 1. It may not have converged.
    pub fit: Option<Fit>,
    /// The error message, if there is no fit.
    pub failure: Option<String>,
    /// The reliability of the key's scales.
    pub reliability: Reliability,
    /// How well each rotated factor matches the key.
    pub matches: Vec<FactorName>,
    /// For each group of a fit that converged, the magnitudes of the loadings and correlations.
    pub summaries: Vec<LoadingSummary>,
}

impl KeyedModels {
    /// The four models of `key`, under the default estimator.
    pub fn new(key: Key) -> Self {
        Self { key, analysis: Analysis::new(Spec::new()), rotation: None }
    }

    /// Takes the estimator, the ordered items, the groups and all other options from `analysis`, except the rotation
    /// and the factors' scale. Its model is not used, and may be `Spec::new()`.
    pub fn analysis(self, analysis: Analysis) -> Self {
        Self { analysis, ..self }
    }

    /// Adds a fifth model: the ESEM under a rotation that does not use the key, with its factors
    /// [named by](Fit::named_by) the key afterwards. A bifactor criterion rotates the bifactor ESEM.
    pub fn also_rotated(self, rotation: impl Into<Rotation>) -> Self {
        Self { rotation: Some(rotation.into()), ..self }
    }

    /// Fits the models. One that fails stays in the result, with the reason.
    ///
    /// # Errors
    /// If the key is invalid, or the data lack its items or do not suit the estimator.
    pub fn run(&self, data: &Data) -> Result<KeyedFits> {
        let specified_key = self.key.clone().into_validated()?;
        let mut analysis =
            self.analysis.clone().with_spec(specified_key.to_cfa()).factor_scale(FactorScale::UnitVariance);
        analysis.rotations = Default::default();
        let prepared = Prepared::new(analysis, data)?;
        let key = direction::detect_reversed_items(&specified_key, prepared.samples());

        let fit = |form: ModelForm| {
            KeyedFit::new(form, form.to_string(), &key, form.fit(&key, &prepared).map(|fit| (fit, None)))
        };
        let mut models: Vec<KeyedFit> = ModelForm::STANDARD.into_par_iter().map(fit).collect();
        models.extend(self.rotation.as_ref().map(|rotation| fit_rotated_model(&models, rotation, &key)));
        let list_reversed_only_in = |this: &Key, other: &Key| {
            let items = this.items().into_iter().filter(|item| this.is_reversed(item) && !other.is_reversed(item));
            items.map(str::to_owned).collect()
        };
        Ok(KeyedFits {
            unmarked: list_reversed_only_in(&key, &specified_key),
            wrongly_marked: list_reversed_only_in(&specified_key, &key),
            diagnostics: prepared.selection.diagnostics.clone(),
            key,
            models,
        })
    }
}

fn fit_rotated_model(models: &[KeyedFit], rotation: &Rotation, key: &Key) -> KeyedFit {
    let form = if rotation.is_bifactor() { ModelForm::BifactorEsem } else { ModelForm::Esem };
    let source = models.iter().find(|model| model.form == form).and_then(|model| model.fit.as_ref());
    let named = source
        .ok_or_else(|| Error::argument("rotation", format!("there is no {form} to rotate")))
        .and_then(|fit| fit.rotate(rotation.clone())?.named_by(key));
    let name = format!("{} ESEM", rotation.describe().criterion.as_deref().unwrap_or("Unrotated"));
    KeyedFit::new(ModelForm::Rotated, name, key, named.map(|named| (named.fit, Some(named.names))))
}

impl KeyedFit {
    /// `result` includes the matches, unless each factor already has its name from the key.
    fn new(form: ModelForm, name: String, key: &Key, result: Result<(Fit, Option<Vec<FactorName>>)>) -> Self {
        let mut model = Self {
            form,
            name,
            fit: None,
            failure: None,
            reliability: Reliability::default(),
            matches: Vec::new(),
            summaries: Vec::new(),
        };
        if let Err(error) = result.and_then(|(fit, matches)| model.set_fit(fit, matches, key)) {
            model.failure = Some(error.to_string());
        }
        model
    }

    /// Stores `fit` with the results that derive from it. On an error, `self` is unchanged.
    fn set_fit(&mut self, fit: Fit, matches: Option<Vec<FactorName>>, key: &Key) -> Result<()> {
        let reliability = fit.compute_reliability(&|factor| key.items_of(factor).map(<[String]>::to_vec))?;
        self.matches = match matches {
            Some(matches) => matches,
            None => {
                let factors = &fit.groups()[0].factor_covariances().rows;
                fit.compute_congruences(key, &factors.iter().map(|name| (name.clone(), Some(name.clone()))).collect())?
            }
        };
        self.reliability = reliability;
        if fit.is_converged() {
            self.summaries = fit.groups().iter().map(|group| LoadingSummary::new(group, key)).collect();
        }
        self.fit = Some(fit);
        Ok(())
    }

    /// The fit, if it converged.
    pub fn converged(&self) -> Option<&Fit> {
        self.fit.as_ref().filter(|fit| fit.is_converged())
    }
}

impl KeyedFits {
    /// The fit of one form, if it converged.
    pub fn fit(&self, form: ModelForm) -> Option<&Fit> {
        self.models.iter().find(|model| model.form == form)?.converged()
    }
}
