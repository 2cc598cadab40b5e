//! Conversion between the variants of an enum and the names by which users specify them.

use crate::base::error::{Error, Result};

/// Implements `Display` and `FromStr` for an enum from a table of its values and their names.
/// `aliases` are further names that parse, but are never printed.
macro_rules! impl_named_enum {
    ($type:ty, $option:literal, $table:expr) => {
        $crate::base::named_enum::impl_named_enum!($type, $option, $table, aliases = []);
    };
    ($type:ty, $option:literal, $table:expr, aliases = $aliases:expr) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($table.iter().find(|(variant, _)| variant == self).map_or("", |(_, name)| name))
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::base::error::Error;

            fn from_str(name: &str) -> $crate::base::error::Result<Self> {
                $crate::base::named_enum::parse_variant_or_alias($option, name, &$table, &$aliases)
            }
        }
    };
}
pub(crate) use impl_named_enum;

/// Returns the variant called `name`, or an error for `option` that lists the names in `table`.
#[cfg(feature = "study")]
pub(crate) fn parse_variant<T: Copy>(option: &str, name: &str, table: &[(T, &str)]) -> Result<T> {
    parse_variant_or_alias(option, name, table, &[])
}

/// Returns the variant called `name` in `table` or `aliases`, or an error for `option` that lists the names in `table`.
///
/// Case and the separators `-`, `.` and `_` are ignored, so that lavaan's `cf.varimax` and `bigeomin` match
/// `cf-varimax` and `bi-geomin`.
pub(crate) fn parse_variant_or_alias<T: Copy>(
    option: &str,
    name: &str,
    table: &[(T, &str)],
    aliases: &[(T, &str)],
) -> Result<T> {
    let normalize = |name: &str| name.trim().replace(['-', '.', '_'], "").to_ascii_lowercase();
    let normalized = normalize(name);
    let matched = table.iter().chain(aliases).find(|(_, variant_name)| normalize(variant_name) == normalized);
    matched.map(|&(variant, _)| variant).ok_or_else(|| {
        let names: Vec<&str> = table.iter().map(|&(_, name)| name).collect();
        Error::argument(option, format!("\"{name}\" is not one of {}", names.join(", ")))
    })
}
