//! Conversion between the crate's types and the types that define a file format.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{Error, Result};

/// A type with a separate representation in files.
pub(crate) trait Storable: Sized {
    /// The type whose serde form is the format.
    type Stored: Serialize + DeserializeOwned;

    fn to_stored(&self) -> Self::Stored;

    /// Fails if `stored` violates an invariant of `Self`.
    fn from_stored(stored: Self::Stored) -> Result<Self>;
}

/// Defines the stored type of a struct, and both conversions. Each line is `"key" => field: Type`.
///
/// A field that is added to a released format goes under `optional`, and has its `Default` value where a file lacks the
/// key. A field under `transient` is never written, and is always read as its `Default` value.
macro_rules! stored_struct {
    ($(
        $name:ident as $stored:ident { $($key:literal => $field:ident: $type:ty),* $(,)? }
        $(optional { $($optional_key:literal => $optional_field:ident: $optional_type:ty),* $(,)? })?
        $(transient { $($transient_field:ident),* $(,)? })?;
    )+) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(crate) struct $stored {
            $(#[serde(rename = $key)]
            $field: <$type as $crate::base::stored::Storable>::Stored,)*
            $($(#[serde(rename = $optional_key, default)]
            $optional_field: Option<<$optional_type as $crate::base::stored::Storable>::Stored>,)*)?
        }

        impl $crate::base::stored::Storable for $name {
            type Stored = $stored;

            fn to_stored(&self) -> $stored {
                let Self { $($field,)* $($($optional_field,)*)? $($($transient_field: _,)*)? } = self;
                $stored {
                    $($field: <$type as $crate::base::stored::Storable>::to_stored($field),)*
                    $($($optional_field: Some(<$optional_type as $crate::base::stored::Storable>::to_stored($optional_field)),)*)?
                }
            }

            fn from_stored(stored: $stored) -> $crate::base::error::Result<Self> {
                Ok(Self {
                    $($field: $crate::base::stored::Storable::from_stored(stored.$field)?,)*
                    $($($optional_field: match stored.$optional_field {
                        Some(value) => $crate::base::stored::Storable::from_stored(value)?,
                        None => Default::default(),
                    },)*)?
                    $($($transient_field: Default::default(),)*)?
                })
            }
        }
    )+};
}

/// Defines the stored type of an enum, and both conversions. Each line is `"key" => Variant`, followed by any
/// `{ "key" => field: Type }` or `(binding: Type)`. A field that is added to a released variant must be an `Option`.
macro_rules! stored_enum {
    ($(
        $(#[$attribute:meta])*
        $name:ident as $stored:ident {$(
            $variant_key:literal => $variant:ident
            $({ $($key:literal => $field:ident: $type:ty),* $(,)? })?
            $(($($element:ident: $element_type:ty),*))?
        ),* $(,)?};
    )+) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub(crate) enum $stored {$(
            #[serde(rename = $variant_key)]
            $variant
            $({ $(#[serde(rename = $key)] $field: <$type as $crate::base::stored::Storable>::Stored),* })?
            $(($(<$element_type as $crate::base::stored::Storable>::Stored),*))?
        ),*}

        impl $crate::base::stored::Storable for $name {
            type Stored = $stored;

            fn to_stored(&self) -> $stored {
                match self {$(
                    Self::$variant $({ $($field),* })? $(($($element),*))? => $stored::$variant
                    $({ $($field: <$type as $crate::base::stored::Storable>::to_stored($field)),* })?
                    $(($(<$element_type as $crate::base::stored::Storable>::to_stored($element)),*))?
                ),*}
            }

            fn from_stored(stored: $stored) -> $crate::base::error::Result<Self> {
                Ok(match stored {$(
                    $stored::$variant $({ $($field),* })? $(($($element),*))? => Self::$variant
                    $({ $($field: $crate::base::stored::Storable::from_stored($field)?),* })?
                    $(($($crate::base::stored::Storable::from_stored($element)?),*))?
                ),*})
            }
        }
    )+};
}

/// Implements [`Storable`] for primitives, and for types whose serde form is written by hand, not derived.
macro_rules! stored_as_self {
    ($($type:ty),+) => {$(
        impl $crate::base::stored::Storable for $type {
            type Stored = Self;

            fn to_stored(&self) -> Self {
                Clone::clone(self)
            }

            fn from_stored(stored: Self) -> $crate::base::error::Result<Self> {
                Ok(stored)
            }
        }
    )+};
}

pub(crate) use stored_as_self;
pub(crate) use stored_enum;
pub(crate) use stored_struct;

stored_as_self!(bool, u32, u64, usize, f64, String, [String; 2], [u64; 2], BTreeSet<(usize, usize)>);

impl<T: Storable> Storable for Option<T> {
    type Stored = Option<T::Stored>;

    fn to_stored(&self) -> Self::Stored {
        self.as_ref().map(T::to_stored)
    }

    fn from_stored(stored: Self::Stored) -> Result<Self> {
        stored.map(T::from_stored).transpose()
    }
}

impl<T: Storable> Storable for Vec<T> {
    type Stored = Vec<T::Stored>;

    fn to_stored(&self) -> Self::Stored {
        self.iter().map(T::to_stored).collect()
    }

    fn from_stored(stored: Self::Stored) -> Result<Self> {
        stored.into_iter().map(T::from_stored).collect()
    }
}

impl<T: Storable> Storable for Arc<T> {
    type Stored = T::Stored;

    fn to_stored(&self) -> Self::Stored {
        T::to_stored(self)
    }

    fn from_stored(stored: Self::Stored) -> Result<Self> {
        T::from_stored(stored).map(Self::new)
    }
}

impl<A: Storable, B: Storable> Storable for (A, B) {
    type Stored = (A::Stored, B::Stored);

    fn to_stored(&self) -> Self::Stored {
        (self.0.to_stored(), self.1.to_stored())
    }

    fn from_stored((first, second): Self::Stored) -> Result<Self> {
        Ok((A::from_stored(first)?, B::from_stored(second)?))
    }
}

impl<T: Storable> Storable for BTreeMap<String, T> {
    type Stored = BTreeMap<String, T::Stored>;

    fn to_stored(&self) -> Self::Stored {
        self.iter().map(|(key, value)| (key.clone(), value.to_stored())).collect()
    }

    fn from_stored(stored: Self::Stored) -> Result<Self> {
        stored.into_iter().map(|(key, value)| Ok((key, T::from_stored(value)?))).collect()
    }
}

impl Storable for DMatrix<f64> {
    /// The entries in column-major order, the row count and the column count.
    type Stored = (Vec<f64>, usize, usize);

    fn to_stored(&self) -> Self::Stored {
        (self.as_slice().to_vec(), self.nrows(), self.ncols())
    }

    fn from_stored((values, row_count, column_count): Self::Stored) -> Result<Self> {
        if row_count.checked_mul(column_count) != Some(values.len()) {
            let message = format!("a matrix of {row_count} by {column_count} has {} entries", values.len());
            return Err(Error::argument("matrix", message));
        }
        Ok(Self::from_vec(row_count, column_count, values))
    }
}

impl Storable for DVector<f64> {
    /// The entries, their count, and a null in place of the column count.
    type Stored = (Vec<f64>, usize, ());

    fn to_stored(&self) -> Self::Stored {
        (self.as_slice().to_vec(), self.len(), ())
    }

    fn from_stored((values, length, ()): Self::Stored) -> Result<Self> {
        Ok(Self::from_vec(DMatrix::from_stored((values, length, 1))?.data.into()))
    }
}
