//! The names of the built-in rotations, for options and stored formats.

use std::any::Any;

use super::{BiGeomin, BiQuartimin, CrawfordFerguson, Geomin, Oblimin, Quartimax, Quartimin, Rotation, Varimax};

/// A built-in rotation by name. It parses from and prints as `geomin`, `cf-varimax` and so on, and also
/// parses from lavaan's spellings, such as `bigeomin` and `pst`.
///
/// ```
/// use esem::rotation::RotationName;
///
/// let name: RotationName = "bi-geomin".parse()?;
/// let rotation = name.rotation(|constant| (constant == "epsilon").then_some(0.01)).unwrap();
/// assert_eq!(rotation.describe().constants, [("epsilon".to_owned(), 0.01)]);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the criterion of that name")]
pub enum RotationName {
    Geomin,
    Target,
    Quartimin,
    Oblimin,
    Varimax,
    Quartimax,
    CfVarimax,
    CfEquamax,
    CfParsimax,
    CfFactorParsimony,
    CrawfordFerguson,
    BiGeomin,
    BiQuartimin,
    /// The echelon form.
    None,
}

const NAMES: [(RotationName, &str); 14] = [
    (RotationName::Geomin, "geomin"),
    (RotationName::Target, "target"),
    (RotationName::Quartimin, "quartimin"),
    (RotationName::Oblimin, "oblimin"),
    (RotationName::Varimax, "varimax"),
    (RotationName::Quartimax, "quartimax"),
    (RotationName::CfVarimax, "cf-varimax"),
    (RotationName::CfEquamax, "cf-equamax"),
    (RotationName::CfParsimax, "cf-parsimax"),
    (RotationName::CfFactorParsimony, "cf-facparsim"),
    (RotationName::CrawfordFerguson, "crawford-ferguson"),
    (RotationName::BiGeomin, "bi-geomin"),
    (RotationName::BiQuartimin, "bi-quartimin"),
    (RotationName::None, "none"),
];

/// lavaan's names that differ by more than a separator. Crawford-Ferguson with κ = 0 is the quartimin criterion.
const ALIASES: [(RotationName, &str); 5] = [
    (RotationName::CrawfordFerguson, "cf"),
    (RotationName::CrawfordFerguson, "crawfer"),
    (RotationName::Quartimin, "cf-quartimax"),
    (RotationName::Target, "pst"),
    (RotationName::Target, "target.strict"),
];

crate::base::named_enum::impl_named_enum!(RotationName, "rotation", NAMES, aliases = ALIASES);

impl RotationName {
    /// The canonical name of every built-in rotation.
    pub fn spellings() -> impl Iterator<Item = &'static str> {
        NAMES.into_iter().map(|(_, spelling)| spelling)
    }

    /// Returns the rotation, with its `epsilon`, `gamma` or `kappa` from `constant`, or the default if that returns
    /// `None`. Returns `None` for a target, which requires a matrix.
    pub fn rotation(self, constant: impl Fn(&str) -> Option<f64>) -> Option<Rotation> {
        Some(match self {
            Self::Target => return None,
            Self::Geomin => constant("epsilon").map(Geomin::new).unwrap_or_default().into(),
            Self::Quartimin => Quartimin.into(),
            Self::Oblimin => Oblimin::new(constant("gamma").unwrap_or(0.0)).into(),
            Self::Varimax => Varimax.into(),
            Self::Quartimax => Quartimax.into(),
            Self::CfVarimax => CrawfordFerguson::varimax().into(),
            Self::CfEquamax => CrawfordFerguson::equamax().into(),
            Self::CfParsimax => CrawfordFerguson::parsimax().into(),
            Self::CfFactorParsimony => CrawfordFerguson::factor_parsimony().into(),
            Self::CrawfordFerguson => CrawfordFerguson::new(constant("kappa").unwrap_or(0.0)).into(),
            Self::BiGeomin => constant("epsilon").map(BiGeomin::new).unwrap_or_default().into(),
            Self::BiQuartimin => BiQuartimin.into(),
            Self::None => Rotation::none(),
        })
    }
}

impl Rotation {
    /// The name of a built-in criterion. It is `None` for a user-defined one, even if that reports a built-in name.
    pub(crate) fn name(&self) -> Option<RotationName> {
        let get_identity = |rotation: &Self| {
            let criterion = rotation.criterion.as_deref()?;
            Some(((criterion as &dyn Any).type_id(), criterion.name().to_owned()))
        };
        let is_match = |name: &RotationName| match name.rotation(|_| None) {
            Some(built_in) => get_identity(&built_in) == get_identity(self),
            None => self.target().is_some(),
        };
        NAMES.into_iter().map(|(name, _)| name).find(is_match)
    }
}
