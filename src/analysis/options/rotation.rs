//! [`RotationOptions`]: the serialisable options of factor rotation, and their conversion to a [`Rotation`].

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::options::{as_text, require};
use crate::rotation::{Rotation, RotationName, Target};

/// The rotation's part of [`AnalysisOptions`](super::AnalysisOptions).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Rotation"))]
#[serde(default)]
#[non_exhaustive]
pub struct RotationOptions {
    /// The criterion (default: geomin; target if a target is specified)
    #[cfg_attr(feature = "cli", arg(long, value_name = "R", value_parser = CriterionParser))]
    #[serde(with = "as_text")]
    pub rotation: Option<RotationName>,

    /// Another criterion for one block; one entry for each block
    #[cfg_attr(feature = "cli", arg(long, value_name = "BLOCK=R"))]
    #[serde(with = "as_text")]
    pub block_rotation: Vec<BlockCriterion>,

    /// The target loadings: a CSV file headed item,f1,f2, in which empty cells are unspecified
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    pub target: Option<TargetSource>,

    /// The constant of geomin (default: 0.001)
    #[cfg_attr(feature = "cli", arg(long, value_name = "E", allow_negative_numbers = true))]
    pub epsilon: Option<f64>,

    /// The constant of oblimin (default: 0)
    #[cfg_attr(feature = "cli", arg(long, value_name = "G", allow_negative_numbers = true))]
    pub gamma: Option<f64>,

    /// The constant of crawford-ferguson, from 0 to 1 (default: 0)
    #[cfg_attr(feature = "cli", arg(long, value_name = "K", allow_negative_numbers = true))]
    pub kappa: Option<f64>,

    /// Rotate orthogonally; in a model without exploratory factors, make the factors uncorrelated
    #[cfg_attr(feature = "cli", arg(long))]
    pub orthogonal: bool,

    /// Use Kaiser's row weights
    #[cfg_attr(feature = "cli", arg(long))]
    pub kaiser: bool,

    /// The minimum number of random starts (default: 30)
    #[cfg_attr(feature = "cli", arg(long, value_name = "K"))]
    pub rotation_starts: Option<usize>,
}

/// The criterion of one exploratory block. It parses from and prints as `block=criterion`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BlockCriterion {
    /// The block's name.
    pub block: String,
    /// Its criterion.
    pub criterion: RotationName,
}

impl FromStr for BlockCriterion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let message = || format!("expected BLOCK=CRITERION, as in time1=quartimin, got `{text}`");
        let (block, criterion) = text.rsplit_once('=').ok_or_else(|| Error::argument("block_rotation", message()))?;
        Ok(Self { block: block.to_owned(), criterion: criterion.parse()? })
    }
}

impl fmt::Display for BlockCriterion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}={}", self.block, self.criterion)
    }
}

/// A rotation target, in a file or in memory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected the name of a CSV file, or a matrix with named rows and columns")]
pub enum TargetSource {
    /// A file for [`Target::from_path`].
    Path(PathBuf),
    /// The target itself.
    Matrix(Target),
}

impl From<std::ffi::OsString> for TargetSource {
    fn from(path: std::ffi::OsString) -> Self {
        Self::Path(path.into())
    }
}

impl TargetSource {
    fn load(&self) -> Result<Target> {
        match self {
            Self::Matrix(target) => Ok(target.clone()),
            // The data can have the same errors, so the message names the file.
            #[cfg(feature = "csv")]
            Self::Path(path) => Target::from_path(path).map_err(|error| match error {
                Error::Io { .. } => error,
                _ => Error::argument("target", format!("{}: {error}", path.display())),
            }),
            #[cfg(not(feature = "csv"))]
            Self::Path(_) => Err(Error::argument("target", "reading a file requires the cargo feature `csv`")),
        }
    }
}

/// Each option that parameterises a criterion, with the criteria that use it.
const CRITERION_PARAMETERS: [(&str, &[RotationName]); 4] = [
    ("target", &[RotationName::Target]),
    ("epsilon", &[RotationName::Geomin, RotationName::BiGeomin]),
    ("gamma", &[RotationName::Oblimin]),
    ("kappa", &[RotationName::CrawfordFerguson]),
];

impl RotationOptions {
    /// Returns the rotation of the blocks that `block_rotation` does not name.
    ///
    /// # Errors
    /// If a constant or target belongs to none of the criteria, or the target is absent or cannot be read.
    pub fn build_general(&self) -> Result<Rotation> {
        let used_criteria: Vec<RotationName> = self.list_criteria().collect();
        for (name, criteria) in CRITERION_PARAMETERS {
            let is_set = self.constant(name).is_some() || (name == "target" && self.target.is_some());
            let is_used = criteria.iter().any(|criterion| used_criteria.contains(criterion));
            require(name, is_set, format_args!("option `rotation = \"{}\"`", criteria[0]), is_used)?;
        }
        self.build(used_criteria[0])
    }

    /// Returns the name and rotation of each block that `block_rotation` names.
    ///
    /// # Errors
    /// If the target is absent or cannot be read.
    pub fn build_by_block(&self) -> Result<Vec<(String, Rotation)>> {
        self.block_rotation.iter().map(|entry| Ok((entry.block.clone(), self.build(entry.criterion)?))).collect()
    }

    /// The general criterion, and then those of single blocks.
    fn list_criteria(&self) -> impl Iterator<Item = RotationName> {
        let by_block = self.block_rotation.iter().map(|entry| entry.criterion);
        let is_target_unused = self.target.is_some() && by_block.clone().all(|name| name != RotationName::Target);
        let default = if is_target_unused { RotationName::Target } else { RotationName::Geomin };
        std::iter::once(self.rotation.unwrap_or(default)).chain(by_block)
    }

    /// Whether `option` is a constant or target that `criterion` does not use.
    #[cfg(feature = "study")]
    pub(crate) fn is_unused_by(option: &str, criterion: RotationName) -> bool {
        CRITERION_PARAMETERS.iter().any(|(name, criteria)| *name == option && !criteria.contains(&criterion))
    }

    /// Unsets each of the options `names` that is a constant or target which none of the criteria uses.
    #[cfg(feature = "study")]
    pub(crate) fn clear_unused(&mut self, names: &[&str]) {
        let criteria: Vec<RotationName> = self.list_criteria().collect();
        for &name in names.iter().filter(|name| criteria.iter().all(|&criterion| Self::is_unused_by(name, criterion))) {
            match name {
                "epsilon" => self.epsilon = None,
                "gamma" => self.gamma = None,
                "kappa" => self.kappa = None,
                _ => self.target = None,
            }
        }
    }

    fn constant(&self, name: &str) -> Option<f64> {
        match name {
            "epsilon" => self.epsilon,
            "gamma" => self.gamma,
            "kappa" => self.kappa,
            _ => None,
        }
    }

    fn build(&self, criterion: RotationName) -> Result<Rotation> {
        let mut rotation = match (criterion.rotation(|name| self.constant(name)), &self.target) {
            (Some(rotation), _) => rotation,
            (None, Some(target)) => target.load()?.into(),
            (None, None) => return Err(Error::argument("rotation", "a target rotation requires option `target`")),
        };
        if self.orthogonal {
            rotation = rotation.orthogonal();
        }
        if self.kaiser {
            rotation = rotation.kaiser();
        }
        if let Some(starts) = self.rotation_starts {
            rotation = rotation.starts(starts);
        }
        Ok(rotation)
    }
}

/// Accepts every alias of a criterion, and lists the canonical names in the help and in completions.
#[cfg(feature = "cli")]
#[derive(Clone)]
struct CriterionParser;

#[cfg(feature = "cli")]
impl clap::builder::TypedValueParser for CriterionParser {
    type Value = RotationName;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<RotationName, clap::Error> {
        str::parse::<RotationName>.parse_ref(command, argument, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = clap::builder::PossibleValue> + '_>> {
        Some(Box::new(RotationName::spellings().map(clap::builder::PossibleValue::new)))
    }
}
