//! The three published sets of fixed cutoffs for fit indices, such as CFI ≥ .95, and the category of fit (`Grade`)
//! that each assigns to a value.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ReportedFit;
use crate::base::error::Result;
use crate::fit_index::{Direction, by_name};

/// A category of fit. Each source uses a subset of the categories, with its own cutoffs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grade {
    /// The first grade of an equivalence test.
    Excellent,
    /// The first grade of Hu and Bentler, and of Schermelleh-Engel and others.
    Good,
    /// The first grade of Browne and Cudeck, and the second of an equivalence test.
    Close,
    /// The second grade of Schermelleh-Engel and others.
    Acceptable,
    /// The second grade of Browne and Cudeck.
    Reasonable,
    /// The third grade of an equivalence test.
    Fair,
    /// An RMSEA from .08 to .10 in MacCallum, Browne and Sugawara (1996), and the fourth grade of an equivalence test.
    Mediocre,
    /// Worse than the last cutoff.
    Poor,
}

impl Grade {
    /// Returns the grade of the first cutoff that `value` meets.
    pub(super) fn from_cutoffs(
        value: f64,
        direction: Direction,
        cutoffs: impl IntoIterator<Item = (f64, Self)>,
    ) -> Self {
        let first_met_cutoff = cutoffs.into_iter().find(|&(cutoff, _)| !direction.is_worse(value, cutoff));
        first_met_cutoff.map_or(Self::Poor, |(_, grade)| grade)
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A set of fixed cutoffs. None accounts for the size of the model or of the sample.
///
/// ```
/// use esem::cutoffs::{FixedRule, Grade};
///
/// assert_eq!(FixedRule::HuBentler.cutoffs("rmsea"), [(0.06, Grade::Good)]);
/// assert_eq!(FixedRule::BrowneCudeck.grade("rmsea", 0.07), Some(Grade::Reasonable));
/// assert_eq!(FixedRule::BrowneCudeck.grade("cfi", 0.99), None);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FixedRule {
    /// Hu and Bentler (1999), who advise pairing SRMR with one other index.
    HuBentler,
    /// Browne and Cudeck (1993), for RMSEA alone, with the grade "mediocre" of MacCallum, Browne and Sugawara (1996).
    BrowneCudeck,
    /// Schermelleh-Engel, Moosbrugger and Müller (2003).
    SchermellehEngel,
}

/// Each index's name with its cutoffs, strictest first.
type CutoffTable = &'static [(&'static str, &'static [(f64, Grade)])];

impl FixedRule {
    /// All rules.
    pub const ALL: [Self; 3] = [Self::HuBentler, Self::BrowneCudeck, Self::SchermellehEngel];

    fn cutoff_table(self) -> CutoffTable {
        use Grade::{Acceptable, Close, Good, Mediocre, Reasonable};
        match self {
            Self::HuBentler => &[
                ("cfi", &[(0.95, Good)]),
                ("tli", &[(0.95, Good)]),
                ("rmsea", &[(0.06, Good)]),
                ("srmr", &[(0.08, Good)]),
                ("gamma_hat", &[(0.95, Good)]),
                ("mc", &[(0.90, Good)]),
            ],
            Self::BrowneCudeck => &[("rmsea", &[(0.05, Close), (0.08, Reasonable), (0.10, Mediocre)])],
            Self::SchermellehEngel => &[
                ("chisq_ratio", &[(2.0, Good), (3.0, Acceptable)]),
                ("cfi", &[(0.97, Good), (0.95, Acceptable)]),
                ("tli", &[(0.97, Good), (0.95, Acceptable)]),
                ("rmsea", &[(0.05, Good), (0.08, Acceptable)]),
                ("srmr", &[(0.05, Good), (0.10, Acceptable)]),
                ("nfi", &[(0.95, Good), (0.90, Acceptable)]),
                ("gfi", &[(0.95, Good), (0.90, Acceptable)]),
                ("agfi", &[(0.90, Good), (0.85, Acceptable)]),
            ],
        }
    }

    /// Returns the cutoffs of the index named `index`, strictest first, each with the grade for meeting it.
    pub fn cutoffs(self, index: &str) -> &'static [(f64, Grade)] {
        self.cutoff_table().iter().find(|&&(name, _)| name == index).map_or(&[], |&(_, cutoffs)| cutoffs)
    }

    /// Returns the grade of `value`, or `None` if the rule does not cover `index`. A value equal to a cutoff meets it.
    pub fn grade(self, index: &str, value: f64) -> Option<Grade> {
        let cutoffs = self.cutoffs(index);
        let direction = by_name(index)?.direction();
        (!cutoffs.is_empty() && value.is_finite())
            .then(|| Grade::from_cutoffs(value, direction, cutoffs.iter().copied()))
    }
}

impl fmt::Display for FixedRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::HuBentler => "Hu and Bentler (1999)",
            Self::BrowneCudeck => "Browne and Cudeck (1993); MacCallum et al. (1996)",
            Self::SchermellehEngel => "Schermelleh-Engel et al. (2003)",
        })
    }
}

/// The grade of one index under one fixed rule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FixedVerdict {
    /// The rule.
    pub rule: FixedRule,
    /// The name of the index.
    pub index: String,
    /// The value of the index.
    pub value: f64,
    /// The grade of `value` under `rule`.
    pub grade: Grade,
}

impl ReportedFit {
    /// Grades each known index under `rule`. A saturated model is not graded, since it fits any data.
    ///
    /// # Errors
    /// If a reported value is out of range.
    pub fn fixed_verdicts(&self, rule: FixedRule) -> Result<Vec<FixedVerdict>> {
        self.validate()?;
        if self.tests.test.df == 0 {
            return Ok(Vec::new());
        }
        let grade_index = |&(index, _): &(&str, _)| {
            let value = self.value(index)?;
            Some(FixedVerdict { rule, index: index.to_owned(), value, grade: rule.grade(index, value)? })
        };
        Ok(rule.cutoff_table().iter().filter_map(grade_index).collect())
    }
}
