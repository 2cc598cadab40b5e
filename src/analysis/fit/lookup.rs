//! Shortcuts to one result of a fit. Each fails with a message if the result does not exist.

use super::{Fit, GroupFit};
use crate::analysis::ParameterEstimate;
use crate::base::error::{Error, Result};
use crate::base::text::normalize_name;
use crate::model::spec::Op;
use crate::moments::LabelledMatrix;

impl Fit {
    /// Returns a fit index by name, in any case, as [`FitIndices::get`](crate::fit_index::FitIndices::get) does.
    ///
    /// # Errors
    /// If the fit did not converge, no index has this name, or the index is undefined for this fit.
    ///
    /// ```
    /// use esem::{Analysis, Data, Method, Spec};
    ///
    /// let analysis = Analysis::new(Spec::from_path("examples/models/hs_cfa.lav")?).method(Method::Ml);
    /// let fit = analysis.fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// assert_eq!(format!("{:.3}", fit.index("RMSEA")?), "0.092");
    /// assert_eq!(format!("{:.1}", fit.index("logl")?), "-3737.7");
    /// assert!(fit.index("rmsae").is_err());
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn index(&self, name: &str) -> Result<f64> {
        self.indices().ok_or_else(|| Error::not_converged("the model", "fit indices"))?.get(name)
    }

    /// Returns a parameter of the first group, or a defined one, by its name in model syntax or its label.
    ///
    /// # Errors
    /// [`Error::NotFound`] if no parameter has this name or label.
    pub fn parameter(&self, name: &str) -> Result<&ParameterEstimate> {
        self.estimate(name).ok_or_else(|| {
            create_unknown_parameter_error(name, self.groups[0].parameters().iter().chain(&self.defined))
        })
    }

    /// Returns the group whose value in the grouping column is `label`.
    ///
    /// # Errors
    /// [`Error::NotFound`] if no group has this label.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let analysis = Analysis::new(Spec::parse("f =~ x4 + x5 + x6")?).group("school");
    /// let fit = analysis.fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// let group = fit.group("Grant-White")?;
    /// assert_eq!(group.n(), 145);
    /// println!("{}\n{}", group.loadings(), group.parameter("x5 ~~ x5")?.estimate);
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn group(&self, label: &str) -> Result<&GroupFit> {
        let normalized = normalize_name(label);
        let group =
            self.groups.iter().find(|group| group.label().is_some_and(|other| other == label || other == normalized));
        group.ok_or_else(|| Error::not_found("group", label, self.groups.iter().filter_map(GroupFit::label)))
    }

    /// Returns the loadings of the first group, with a row per indicator and a column per factor.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let fit = Analysis::new(Spec::parse("f =~ x4 + x5 + x6")?).fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// assert_eq!(fit.loadings().get("x4", "f"), Some(1.0));
    /// println!("{}", fit.standardised_loadings()?);
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn loadings(&self) -> LabelledMatrix {
        self.groups[0].loadings()
    }

    /// Returns the standardised loadings of the first group.
    ///
    /// # Errors
    /// If the variance of a factor or an indicator is not positive.
    pub fn standardised_loadings(&self) -> Result<LabelledMatrix> {
        let message = "the standardised loadings are undefined, since a variance is not positive; see the diagnostics";
        self.groups[0].standardised_loadings().ok_or_else(|| Error::argument("fit", message))
    }
}

impl GroupFit {
    /// Returns a parameter by its name in model syntax, such as `"visual =~ x2"`, or by its label.
    ///
    /// # Errors
    /// [`Error::NotFound`] if no parameter of this group has this name or label.
    pub fn parameter(&self, name: &str) -> Result<&ParameterEstimate> {
        self.estimate(name).ok_or_else(|| create_unknown_parameter_error(name, self.parameters().iter()))
    }
}

fn create_unknown_parameter_error<'a>(name: &str, parameters: impl Iterator<Item = &'a ParameterEstimate>) -> Error {
    let mut candidates = Vec::new();
    for ParameterEstimate { term, label, .. } in parameters {
        if term.op == Op::Defined {
            candidates.push(term.lhs.clone());
        } else {
            candidates.push(term.to_string());
            candidates.extend(label.clone());
        }
    }
    Error::not_found("parameter", name, candidates)
}
