//! How many factors to keep.

mod adequacy;
mod eigenvalues;
mod hull;
mod null;
mod report;
mod sequence;

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use crate::analysis::{Analysis, Prepared};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Error, Result};
use crate::base::parallel::Progress;
use crate::data::Data;
use crate::data::sample::{Sample, correlations};
use crate::model::spec::Spec;
pub use adequacy::{Adequacy, Sphericity};
pub use eigenvalues::Eigenvalue;
use null::NullSamples;
pub use sequence::TriedModel;

const DEFAULT_REPLICATIONS: usize = 1_000;
/// With fewer uncorrelated samples there is no 95th percentile to speak of.
const LEAST_REPLICATIONS: usize = 20;
const DEFAULT_MOST_FACTORS: usize = 20;
/// How far the default maximum stays beyond what parallel analysis keeps.
const ROOM_BEYOND_PARALLEL: usize = 5;

/// Six rules for the number of factors, applied to one set of items within each group.
///
/// ```
/// use esem::{Data, measurement::Retention};
///
/// let data = Data::from_path("tests/data/hs.csv")?;
/// let counts = Retention::new(["x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9"]).run(&data)?;
/// assert_eq!((counts.suggested.parallel, counts.suggested.bic), (Some(3), Some(3)));
/// println!("{counts}");
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Retention {
    items: Vec<String>,
    analysis: Analysis,
    replications: usize,
    most_factors: Option<usize>,
}

/// What each rule suggests. `None` means that it made no choice.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suggested {
    /// The leading eigenvalues that exceed the 95th percentile of those of uncorrelated samples (Horn, 1965).
    pub parallel: Option<usize>,
    /// Those that exceed the empirical Kaiser criterion (Braeken and van Assen, 2017).
    pub empirical_kaiser: Option<usize>,
    /// The fewest factors whose test of exact fit has p > .05.
    pub chi_square: Option<usize>,
    /// The fewest whose RMSEA has a 90% lower bound below .05 (Preacher and others, 2013).
    pub rmsea: Option<usize>,
    /// Those with the least BIC.
    pub bic: Option<usize>,
    /// Those at the sharpest elbow of CFI against the degrees of freedom (Lorenzo-Seva and others, 2011).
    pub hull: Option<usize>,
}

/// The result of a [`Retention`]: each rule's choice, and the figures behind it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FactorCounts {
    /// Each rule's choice. With several groups, a rule has one only if it makes the same in all.
    pub suggested: Suggested,
    /// The choices and figures within each group. Data without groups have one.
    pub groups: Vec<GroupCounts>,
    /// The items.
    pub items: Vec<String>,
    /// The estimator of the exploratory models.
    pub estimator: String,
    /// Whether any item is ordinal.
    pub ordinal: bool,
    /// The uncorrelated samples that were asked for in each group.
    pub replications: usize,
    /// What a reader must know of the data.
    pub diagnostics: Vec<Diagnostic>,
}

/// One group of [`FactorCounts`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GroupCounts {
    /// The group's label, if there are several.
    pub label: Option<String>,
    /// The number of cases.
    pub n: usize,
    /// Each rule's choice.
    pub suggested: Suggested,
    /// The eigenvalues of the correlation matrix, from the largest down.
    pub eigenvalues: Vec<Eigenvalue>,
    /// The models with 0, 1, 2 and more factors.
    pub models: Vec<TriedModel>,
    /// Kaiser, Meyer and Olkin's measure, unless the correlation matrix is not positive definite.
    pub adequacy: Option<Adequacy>,
    /// Bartlett's test, unless the correlation matrix is not positive definite.
    pub sphericity: Option<Sphericity>,
    /// The uncorrelated samples that were used: fewer than were asked for if the run was stopped, or if some had no
    /// correlation matrix.
    pub replications_used: usize,
    /// Whether they were made by shuffling each item's answers, as ordinal or incomplete data need.
    pub shuffled: bool,
}

impl Suggested {
    fn agreed(self, other: Self) -> Self {
        let same = |own: Option<usize>, other| own.filter(|_| own == other);
        Self {
            parallel: same(self.parallel, other.parallel),
            empirical_kaiser: same(self.empirical_kaiser, other.empirical_kaiser),
            chi_square: same(self.chi_square, other.chi_square),
            rmsea: same(self.rmsea, other.rmsea),
            bic: same(self.bic, other.bic),
            hull: same(self.hull, other.hull),
        }
    }
}

impl Retention {
    /// The rules for these items, taken as continuous.
    pub fn new(items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let items = items.into_iter().map(Into::into).collect();
        Self { items, analysis: Analysis::new(Spec::new()), replications: DEFAULT_REPLICATIONS, most_factors: None }
    }

    /// Takes the estimator, the ordered items, the groups, the treatment of missing cells and the seed from `analysis`.
    /// Its model is not used, and may be `Spec::new()`.
    pub fn analysis(self, analysis: Analysis) -> Self {
        Self { analysis, ..self }
    }

    /// Sets the number of uncorrelated samples in parallel analysis, 1,000 by default.
    pub fn replications(self, replications: usize) -> Self {
        Self { replications, ..self }
    }

    /// Sets the most factors that are fitted: by default 20, or 5 more than parallel analysis keeps.
    pub fn max_factors(self, most: usize) -> Self {
        Self { most_factors: Some(most), ..self }
    }

    /// Applies the rules to `data`.
    ///
    /// # Errors
    /// With fewer than 3 items or 20 replications, or if the data lack an item or do not suit the estimator.
    pub fn run(&self, data: &Data) -> Result<FactorCounts> {
        self.run_with(data, |_| ControlFlow::Continue(()))
    }

    /// Like [`run`](Self::run), and tells `progress` of the uncorrelated samples. `Break` goes on with those that are done.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_with(&self, data: &Data, mut progress: impl FnMut(Progress) -> ControlFlow<()>) -> Result<FactorCounts> {
        let prepared = self.prepare(data)?;
        let samples = prepared.samples();
        let analysis = prepared.analysis();
        let mut groups = Vec::new();
        let mut flow = ControlFlow::Continue(());
        for (group, sample) in samples.iter().enumerate() {
            let mut overall = |Progress { done, total }| {
                if flow.is_continue() {
                    flow = progress(Progress { done: group * total + done, total: samples.len() * total });
                }
                flow
            };
            let null = NullSamples::draw(sample, group, self.replications, analysis.settings.seed, &mut overall)?;
            groups.push(self.judge(sample, analysis, &null)?);
        }
        Ok(FactorCounts {
            suggested: groups.iter().map(|group| group.suggested).reduce(Suggested::agreed).unwrap_or_default(),
            groups,
            items: self.items.clone(),
            estimator: analysis.estimator_name(&analysis.new_estimator().info()),
            ordinal: samples[0].layout().is_ordinal(),
            replications: self.replications,
            diagnostics: prepared.selection.diagnostics.clone(),
        })
    }

    fn judge(&self, sample: &Sample, analysis: &Analysis, null: &NullSamples) -> Result<GroupCounts> {
        let matrix = correlations(&sample.moments().covariance);
        let eigenvalues = eigenvalues::with_references(&matrix, null, sample.n());
        let parallel = eigenvalues::kept(&eigenvalues, |row| row.parallel);

        let expected = parallel.unwrap_or(0);
        let most = self.most_factors.unwrap_or(DEFAULT_MOST_FACTORS.max(expected + ROOM_BEYOND_PARALLEL));
        let hull_reach = hull::reach(expected);
        let mut models = sequence::fit(sample, analysis, hull_reach, most)?;
        let suggested = Suggested {
            parallel,
            empirical_kaiser: eigenvalues::kept(&eigenvalues, |row| row.empirical_kaiser),
            chi_square: sequence::by_chi_square(&models),
            rmsea: sequence::by_rmsea(&models),
            bic: sequence::by_bic(&models),
            hull: hull::choose(&mut models, hull_reach),
        };
        Ok(GroupCounts {
            label: sample.label().map(str::to_owned),
            n: sample.n(),
            suggested,
            adequacy: Adequacy::new(&matrix),
            sphericity: Sphericity::new(&eigenvalues, sample.n(), null),
            eigenvalues,
            models,
            replications_used: null.eigenvalues.len(),
            shuffled: null.shuffled,
        })
    }

    fn prepare(&self, data: &Data) -> Result<Prepared> {
        let items = &self.items;
        Error::check_limit("items", items.len(), crate::base::limits::ITEMS)?;
        if let Some(place) = (1..items.len()).find(|&place| items[..place].contains(&items[place])) {
            return Err(Error::argument("items", format!("{} is listed twice; list each once", items[place])));
        }
        if items.len() < 3 {
            return Err(Error::argument("items", format!("a factor needs at least 3, and there are {}", items.len())));
        }
        if self.replications < LEAST_REPLICATIONS {
            return Err(Error::argument(
                "replications",
                format!("parallel analysis needs at least {LEAST_REPLICATIONS}"),
            ));
        }
        if self.most_factors == Some(0) {
            return Err(Error::argument("max factors", "must be at least 1"));
        }
        let analysis = self.analysis.clone().with_spec(Spec::efa(1, items));
        if !analysis.settings.model.equal.is_empty() {
            return Err(Error::argument("equal", "the rules judge each group alone, so leave it out"));
        }
        Prepared::new(analysis, data)
    }
}
