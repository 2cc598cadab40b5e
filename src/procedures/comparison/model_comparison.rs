//! The comparison of several fits by their indices, nested tests and information criteria.

use serde::{Deserialize, Serialize};

use super::pair::FitPair;
use super::{DifferenceTest, NoTest, TestKind, display_as_report};
use crate::analysis::Fit;
use crate::base::diagnostic::Diagnostic;
use crate::fit_index::{FitIndices, IndexSet, Version, tabulate_conventional};
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

/// Fits side by side, each tested against the one before it.
///
/// ```
/// use esem::comparison::Comparison;
/// use esem::{Analysis, Data, Spec};
///
/// let data = Data::from_path("tests/data/hs.csv")?;
/// let cfa = Analysis::new(Spec::from_path("examples/models/hs_cfa.lav")?).fit(&data)?;
/// let esem = Analysis::new(Spec::from_path("examples/models/hs_esem.lav")?).fit(&data)?;
/// let comparison = Comparison::new([("CFA", &cfa), ("ESEM", &esem)]);
/// assert!(matches!(comparison.models[1].difference, Some(Ok(test)) if test.pvalue < 0.001));
/// println!("{comparison}");
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The fits, in the order given.
    pub models: Vec<ComparedModel>,
    /// Whether all converged fits share their data, variables and estimator, as information criteria require.
    pub are_criteria_comparable: bool,
}

/// One fit of a [`Comparison`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ComparedModel {
    /// Its name in the tables.
    pub name: String,
    /// The name of its estimator.
    pub estimator: String,
    /// The number of cases.
    pub n: usize,
    /// The label of its first group, if it has several.
    pub reference_group: Option<String>,
    /// Its indices, if it converged.
    pub indices: Option<FitIndices>,
    /// The version of the indices that the tables show.
    pub version: Version,
    /// Whether it converged to an admissible solution.
    pub is_admissible: bool,
    /// Its diagnostics.
    pub diagnostics: Vec<Diagnostic>,
    /// The test against the previous fit, or the reason why there is none. `None` for the first fit.
    pub difference: Option<Result<DifferenceTest, NoTest>>,
}

impl ComparedModel {
    pub(super) fn new(name: String, fit: &Fit, difference: Option<Result<DifferenceTest, NoTest>>) -> Self {
        Self {
            name,
            estimator: fit.estimator_name().to_owned(),
            n: fit.n(),
            reference_group: fit.reference_group().map(str::to_owned),
            indices: fit.indices().cloned(),
            version: fit.statistics().map_or(Version::Plain, Version::leading),
            is_admissible: fit.is_admissible(),
            diagnostics: fit.diagnostics().to_vec(),
            difference,
        }
    }

    /// The test against the previous fit, if there is one.
    pub fn test(&self) -> Option<&DifferenceTest> {
        self.difference.as_ref()?.as_ref().ok()
    }

    /// The indices of its [`version`](Self::version), if it converged.
    pub fn shown_indices(&self) -> Option<&IndexSet> {
        let indices = self.indices.as_ref()?;
        indices.set(self.version).or(Some(&indices.plain))
    }

    pub(super) fn named_indices(&self) -> Option<(&str, &FitIndices)> {
        Some((&self.name, self.indices.as_ref()?))
    }

    /// The cells under [`FIT_COLUMNS`].
    pub(super) fn format_fit_cells(&self) -> [Cell; 6] {
        let set = self.shown_indices();
        let [chisq, df, pvalue, cfi, rmsea, srmr] =
            set.map_or([None; 6], |set| [set.chisq, set.df, set.pvalue, set.cfi, set.rmsea, set.srmr]);
        let index = |value| Cell::bounded(value, 3);
        [Cell::fixed(chisq, 2), Cell::fixed(df, 0), Cell::p(pvalue), index(cfi), index(rmsea), index(srmr)]
    }

    /// The cells under [`TEST_COLUMNS`].
    pub(super) fn format_test_cells(&self) -> [Cell; 3] {
        match &self.difference {
            None => [const { Cell::empty() }; 3],
            Some(Ok(test)) => cells![Cell::fixed(test.chisq, 2), test.df, Cell::p(test.pvalue)],
            Some(Err(NoTest::Equivalent)) => cells![Cell::fixed(0.0, 2), 0, Cell::p(None)],
            Some(Err(_)) => [Cell::fixed(None, 2), Cell::fixed(None, 0), Cell::p(None)],
        }
    }
}

pub(super) const FIT_COLUMNS: [&str; 6] = ["χ²", "df", "p", "CFI", "RMSEA", "SRMR"];
pub(super) const TEST_COLUMNS: [&str; 3] = ["Δχ²", "Δdf", "p"];

/// Lists each distinct diagnostic of `models`, prefixed by the names of the models that have it unless all do.
pub(super) fn list_diagnostics(models: &[&ComparedModel]) -> Vec<String> {
    let mut diagnostics: Vec<(String, Vec<&str>)> = Vec::new();
    for model in models {
        for text in model.diagnostics.iter().map(ToString::to_string) {
            match diagnostics.iter_mut().find(|(known, _)| *known == text) {
                Some((_, names)) => names.push(&model.name),
                None => diagnostics.push((text, vec![&model.name])),
            }
        }
    }
    let prefix_names = |(text, names): (String, Vec<&str>)| {
        if names.len() == models.len() { text } else { format!("{}: {text}", names.join(", ")) }
    };
    diagnostics.into_iter().map(prefix_names).collect()
}

/// Returns the table notes that state each model's estimator, version of the indices and difference test.
pub(super) fn list_method_notes(models: &[&ComparedModel]) -> Vec<String> {
    /// Returns one sentence per run of equal values, with the names of its models if there are several runs.
    fn describe_runs<T: PartialEq + Copy>(values: Vec<(T, &str)>, describe: impl Fn(T) -> String) -> Vec<String> {
        let runs: Vec<_> = values.chunk_by(|a, b| a.0 == b.0).collect();
        let describe_run = |run: &&[(T, &str)]| {
            let names: Vec<&str> = run.iter().map(|&(_, name)| name).collect();
            let scope = if runs.len() > 1 { format!(" ({})", names.join(", ")) } else { String::new() };
            format!("{}{scope}.", describe(run[0].0))
        };
        runs.iter().map(describe_run).collect()
    }
    let versions = models.iter().filter_map(|model| {
        let indices = model.indices.as_ref()?;
        Some(((model.estimator.as_str(), indices.scaled.is_some(), model.version), model.name.as_str()))
    });
    let mut notes = describe_runs(versions.collect(), |(estimator, is_scaled, version)| match (is_scaled, version) {
        (_, Version::Plain) => format!("Estimated by {estimator}"),
        (true, _) => format!("Estimated by {estimator}, with the scaled χ² and {version} indices"),
        (false, _) => format!("Estimated by {estimator}, with {version} indices"),
    });
    let kinds = models.iter().filter_map(|model| Some((model.test()?.kind, model.name.as_str())));
    notes.extend(describe_runs(kinds.collect(), |kind| format!("Δχ² is {}", kind.description())));
    let rules = models.iter().filter_map(|model| Some((model.test()?.pooled?.rule, model.name.as_str())));
    notes.extend(describe_runs(rules.collect(), |rule| {
        format!("Δχ² is pooled over the imputed tables by {rule}, and its p is that of the F test")
    }));
    let simulated = models.iter().filter(|model| model.test().is_some_and(|test| test.replications > 0));
    let names: Vec<&str> = simulated.map(|model| model.name.as_str()).collect();
    if !names.is_empty() {
        notes.push(format!(
            "With a surplus factor Δχ² is not chi-square, so its p is simulated from the restricted model ({}).",
            names.join(", ")
        ));
    }
    notes
}

impl Comparison {
    /// Compares named fits, by the difference test that suits their estimator.
    pub fn new<'a>(fits: impl IntoIterator<Item = (impl Into<String>, &'a Fit)>) -> Self {
        Self::from_fits(None, fits)
    }

    /// Like [`new`](Self::new), but computes the test `kind`.
    pub fn of_kind<'a>(kind: TestKind, fits: impl IntoIterator<Item = (impl Into<String>, &'a Fit)>) -> Self {
        Self::from_fits(Some(kind), fits)
    }

    fn from_fits<'a>(kind: Option<TestKind>, fits: impl IntoIterator<Item = (impl Into<String>, &'a Fit)>) -> Self {
        let mut models = Vec::new();
        let mut previous = None;
        let mut first_converged = None;
        let mut are_criteria_comparable = true;
        for (name, fit) in fits {
            let difference = previous.replace(fit).map(|previous| DifferenceTest::from_fits(previous, fit, kind));
            models.push(ComparedModel::new(name.into(), fit, difference));
            if fit.is_converged() {
                let pair = FitPair::new(first_converged.get_or_insert(fit), fit);
                are_criteria_comparable &= !pair.is_err_and(|reason| reason.rules_out_criteria());
            }
        }
        Self { models, are_criteria_comparable }
    }

    /// Returns the fits' diagnostics, and a warning for each test that is missing or unreliable.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = list_diagnostics(&self.models.iter().collect::<Vec<_>>());
        for [previous, model] in self.models.array_windows() {
            let pair = format!("{} against {}", model.name, previous.name);
            match &model.difference {
                Some(Err(reason)) => warnings.push(format!("there is no test of {pair}, because {reason}")),
                Some(Ok(test)) if !test.is_regular && test.replications == 0 => warnings.push(format!(
                    "the test of {pair} is not chi-square, and its p-value is too small: the unrestricted model is not \
                     identified if the other is true, as with a surplus factor. Rely on BIC or simulated cutoffs"
                )),
                _ => {}
            }
        }
        warnings
    }

    /// Returns a report of the comparison.
    pub fn report(&self) -> Report {
        let rows = (self.models.iter()).map(|model| {
            cells![&model.name].into_iter().chain(model.format_fit_cells()).chain(model.format_test_cells())
        });
        let fit = Table::new("Fit and nested tests", ["Model"])
            .columns(FIT_COLUMNS)
            .group("Against the model above", TEST_COLUMNS)
            .rows(rows);
        let fit = list_method_notes(&self.models.iter().collect::<Vec<_>>()).into_iter().fold(fit, Table::note);
        let reference_group = self.models.first().and_then(|model| model.reference_group.as_deref());
        let conventional = tabulate_conventional("Model", self.models.iter().filter_map(ComparedModel::named_indices));
        let report = Report::new("Comparison of models").reference_group(reference_group).warnings(self.warnings());
        report.table(fit).tables(conventional).tables(self.tabulate_criteria())
    }

    fn tabulate_criteria(&self) -> Option<Table> {
        let get_criteria = |model: &ComparedModel| {
            model.indices.as_ref().map_or([None; 3], |indices| [indices.aic, indices.bic, indices.sabic])
        };
        let minimum = [0, 1, 2].map(|k| self.models.iter().filter_map(|model| get_criteria(model)[k]).reduce(f64::min));
        minimum[0]?;
        let rows = self.models.iter().map(|model| {
            let parameters = model.indices.as_ref().map(|indices| indices.free_parameters as f64);
            let likelihood = model.indices.as_ref().and_then(|indices| indices.log_likelihood);
            let criteria = get_criteria(model).into_iter().zip(minimum).map(|(value, minimum)| {
                // Equivalent models tie up to rounding.
                let is_minimum = value.zip(minimum).is_some_and(|(value, minimum)| value - minimum < 1e-4);
                Cell::fixed(value, 1).bold_if(self.are_criteria_comparable && is_minimum)
            });
            cells![&model.name, model.n, Cell::fixed(parameters, 0), Cell::fixed(likelihood, 2)]
                .into_iter()
                .chain(criteria)
        });
        let columns = ["Model", "N", "Parameters", "Log-likelihood", "AIC", "BIC", "SABIC"];
        let table = Table::new("Information criteria", columns).rows(rows);
        Some(if self.are_criteria_comparable {
            table.bold_meaning("the lowest, which is the best")
        } else {
            table.note("These cannot be compared, because the data, variables or estimators differ.")
        })
    }
}

display_as_report!(Comparison);
