//! The stored form of a rotation, for saved fits and fingerprints.

use std::collections::BTreeMap;

use nalgebra::DMatrix;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Rotation, RotationCriterion, RotationName, Target};
use crate::base::error::{Error, Result};
use crate::base::stored::canonical::Encoder;
use crate::base::stored::{Canonical, Storable, canonical_struct, stored_enum, stored_struct};

/// A [`Rotation`] without the code of its criterion.
#[derive(Debug)]
pub(super) struct RotationDescriptor {
    criterion: Criterion,
    orthogonal: bool,
    kaiser: bool,
    starts: usize,
    max_starts: usize,
}

#[derive(Debug)]
pub(crate) enum Criterion {
    /// `name` is the canonical spelling of a [`RotationName`].
    BuiltIn {
        name: String,
        constants: BTreeMap<String, f64>,
    },
    Target(Target),
    Custom(UnavailableCriterion),
}

/// The description of a user-defined criterion. Rotating with it is an error, so that it is never silently replaced.
#[derive(Debug)]
pub(crate) struct UnavailableCriterion {
    name: String,
    constants: Vec<(String, f64)>,
}

impl RotationCriterion for UnavailableCriterion {
    fn name(&self) -> &str {
        &self.name
    }

    fn evaluate(&self, _: &DMatrix<f64>, _: &mut DMatrix<f64>) -> f64 {
        f64::INFINITY
    }

    fn check(&self, _items: usize, _factors: usize) -> Result<()> {
        let reason = format!("a saved fit does not keep the code of \"{}\"; rotate it again first", self.name);
        Err(Error::argument("rotation", reason))
    }

    fn constants(&self) -> Vec<(&str, f64)> {
        self.constants.iter().map(|(name, value)| (name.as_str(), *value)).collect()
    }
}

impl From<Rotation> for RotationDescriptor {
    fn from(rotation: Rotation) -> Self {
        let method = rotation.describe();
        let criterion = match (rotation.target(), rotation.name()) {
            (Some(target), _) => Criterion::Target(target.clone()),
            (None, Some(name)) => {
                Criterion::BuiltIn { name: name.to_string(), constants: method.constants.into_iter().collect() }
            }
            (None, None) => Criterion::Custom(UnavailableCriterion {
                name: method.criterion.unwrap_or_default(),
                constants: method.constants,
            }),
        };
        let Rotation { orthogonal, kaiser, starts, max_starts, .. } = rotation;
        Self { criterion, orthogonal, kaiser, starts, max_starts }
    }
}

impl TryFrom<RotationDescriptor> for Rotation {
    type Error = Error;

    fn try_from(options: RotationDescriptor) -> Result<Self> {
        let RotationDescriptor { criterion, orthogonal, kaiser, starts, max_starts } = options;
        let rotation: Self = match criterion {
            Criterion::BuiltIn { name, constants } => {
                (name.parse::<RotationName>()?).rotation(|constant| constants.get(constant).copied()).ok_or_else(
                    || Error::argument("rotation", "the stored criterion is `target`, but has no target matrix"),
                )?
            }
            Criterion::Target(target) => target.into(),
            Criterion::Custom(criterion) => criterion.into(),
        };
        Ok(Self { orthogonal: orthogonal || rotation.orthogonal, kaiser, starts, max_starts, ..rotation })
    }
}

impl Serialize for Rotation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RotationDescriptor::from(self.clone()).to_stored().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Rotation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredRotationDescriptor::deserialize(deserializer)?;
        RotationDescriptor::from_stored(stored).and_then(Self::try_from).map_err(D::Error::custom)
    }
}

stored_struct! {
    RotationDescriptor as StoredRotationDescriptor {
        "criterion" => criterion: Criterion,
        "orthogonal" => orthogonal: bool,
        "kaiser" => kaiser: bool,
        "starts" => starts: usize,
        "max_starts" => max_starts: usize,
    };

    UnavailableCriterion as StoredUnavailableCriterion {
        "name" => name: String,
        "constants" => constants: Vec<(String, f64)>,
    };
}

stored_enum! {
    Criterion as StoredCriterion {
        "built_in" => BuiltIn { "name" => name: String, "constants" => constants: BTreeMap<String, f64> },
        "target" => Target(target: Target),
        "custom" => Custom(criterion: UnavailableCriterion),
    };
}

impl Canonical for Rotation {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        encoder.write_tuple("Rotation", &[&RotationDescriptor::from(self.clone())]);
    }
}

impl Canonical for Criterion {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        match self {
            Self::BuiltIn { name, constants } => {
                encoder.write_struct("BuiltIn", &[("name", name), ("constants", constants)]);
            }
            Self::Target(target) => encoder.write_tuple("Target", &[target]),
            Self::Custom(criterion) => encoder.write_tuple("Custom", &[criterion]),
        }
    }
}

canonical_struct! {
    RotationDescriptor as "Stored" {
        "criterion" => criterion,
        "orthogonal" => orthogonal,
        "kaiser" => kaiser,
        "starts" => starts,
        "max_starts" => max_starts,
    };

    UnavailableCriterion as "Absent" {
        "name" => name,
        "constants" => constants,
    };
}
