//! A stable text encoding of values, which is hashed to identify a Monte Carlo study's design (its *fingerprint*).
//!
//! Study directory format 1 fixes the notation: `Label { key: value }`, `Label(value)`, `[a, b]`, `(a, b)` and
//! `{key: value}`, with strings and numbers as Rust literals.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::sync::Arc;

use nalgebra::{DMatrix, DVector, Scalar};

/// A value that is part of a study's fingerprint.
pub(crate) trait Canonical {
    fn encode(&self, encoder: &mut Encoder<'_>);
}

/// Writes canonical text to a sink that cannot fail.
pub(crate) struct Encoder<'a> {
    sink: &'a mut dyn Write,
    /// The decimal places of floating-point numbers. `None` writes them exactly.
    precision: Option<usize>,
}

impl<'a> Encoder<'a> {
    pub fn new(sink: &'a mut dyn Write, precision: Option<usize>) -> Self {
        Self { sink, precision }
    }

    pub fn write_text(&mut self, text: impl fmt::Display) {
        write!(self.sink, "{text}").expect("the sink is in memory");
    }

    /// Writes `label { key: value, ... }`.
    pub fn write_struct(&mut self, label: &str, fields: &[(&str, &dyn Canonical)]) {
        self.write_text(label);
        self.write_list(" { ", fields, " }", |encoder, (key, value)| {
            encoder.write_text(format_args!("{key}: "));
            value.encode(encoder);
        });
    }

    /// Writes `label(value, ...)`.
    pub fn write_tuple(&mut self, label: &str, values: &[&dyn Canonical]) {
        self.write_text(label);
        self.write_list("(", values, ")", |encoder, value| value.encode(encoder));
    }

    fn write_list<T>(
        &mut self,
        opening: &str,
        items: impl IntoIterator<Item = T>,
        closing: &str,
        write_item: impl Fn(&mut Self, T),
    ) {
        self.write_text(opening);
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.write_text(", ");
            }
            write_item(self, item);
        }
        self.write_text(closing);
    }

    fn write_matrix(&mut self, values: &dyn Canonical, row_count: usize, column_label: fmt::Arguments<'_>) {
        self.write_text("VecStorage { data: ");
        values.encode(self);
        self.write_text(format_args!(", nrows: Dyn({row_count}), ncols: {column_label} }}"));
    }
}

/// Implements [`Canonical`] for a struct. Each line is `"key" => field`.
///
/// A field that is added to a released type goes under `optional`. It is written only where it differs from its
/// `Default` value, so that designs that do not use it keep their fingerprints. A field under `ignored` must not affect
/// a study's results.
macro_rules! canonical_struct {
    ($(
        $name:ty as $label:literal { $($key:literal => $field:ident),* $(,)? }
        $(optional { $($optional_key:literal => $optional_field:ident),* $(,)? })?
        $(ignored { $($ignored_field:ident),* $(,)? })?;
    )+) => {$(
        impl $crate::base::stored::Canonical for $name {
            fn encode(&self, encoder: &mut $crate::base::stored::canonical::Encoder<'_>) {
                let Self { $($field,)* $($($optional_field,)*)? $($($ignored_field: _,)*)? } = self;
                let fields: Vec<(&str, &dyn $crate::base::stored::Canonical)> = [
                    $(Some(($key, $field as &dyn $crate::base::stored::Canonical)),)*
                    $($({
                        fn is_default<T: Default + PartialEq>(value: &T) -> bool {
                            *value == T::default()
                        }
                        (!is_default($optional_field))
                            .then_some(($optional_key, $optional_field as &dyn $crate::base::stored::Canonical))
                    },)*)?
                ]
                .into_iter()
                .flatten()
                .collect();
                encoder.write_struct($label, &fields);
            }
        }
    )+};
}

/// Implements [`Canonical`] for an enum. Each line is `"Label" => Variant` or `"Label" => Variant(binding)`.
macro_rules! canonical_enum {
    ($($name:ty { $($label:literal => $variant:ident $(($element:ident))?),* $(,)? };)+) => {$(
        impl $crate::base::stored::Canonical for $name {
            fn encode(&self, encoder: &mut $crate::base::stored::canonical::Encoder<'_>) {
                match self {$(
                    Self::$variant $(($element))? => {
                        encoder.write_text($label);
                        $(encoder.write_tuple("", &[$element]);)?
                    }
                )*}
            }
        }
    )+};
}

pub(crate) use canonical_enum;
pub(crate) use canonical_struct;

macro_rules! canonical_by_display {
    ($($type:ty),+) => {$(
        impl Canonical for $type {
            fn encode(&self, encoder: &mut Encoder<'_>) {
                encoder.write_text(self);
            }
        }
    )+};
}

canonical_by_display!(bool, u64, u128, usize);

impl Canonical for f64 {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        match encoder.precision {
            Some(precision) => encoder.write_text(format_args!("{self:.precision$}")),
            None => encoder.write_text(format_args!("{self:?}")),
        }
    }
}

impl Canonical for str {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        encoder.write_text(format_args!("{self:?}"));
    }
}

impl<T: Canonical> Canonical for [T] {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        encoder.write_list("[", self, "]", |encoder, item| item.encode(encoder));
    }
}

macro_rules! canonical_by_deref {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<$($generics)*> Canonical for $type {
            fn encode(&self, encoder: &mut Encoder<'_>) {
                (**self).encode(encoder);
            }
        }
    )+};
}

canonical_by_deref!(
    [] String,
    [] Cow<'_, str>,
    [T: Canonical] Vec<T>,
    [T: Canonical + ?Sized] Arc<T>,
    [T: Canonical + ?Sized] &T
);

impl<T: Canonical> Canonical for Option<T> {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        match self {
            Some(value) => encoder.write_tuple("Some", &[value]),
            None => encoder.write_text("None"),
        }
    }
}

impl<A: Canonical, B: Canonical> Canonical for (A, B) {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        encoder.write_tuple("", &[&self.0, &self.1]);
    }
}

impl<T: Canonical> Canonical for BTreeSet<T> {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        encoder.write_list("{", self, "}", |encoder, item| item.encode(encoder));
    }
}

impl<K: Canonical, V: Canonical> Canonical for BTreeMap<K, V> {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        encoder.write_list("{", self, "}", |encoder, (key, value)| {
            key.encode(encoder);
            encoder.write_text(": ");
            value.encode(encoder);
        });
    }
}

impl<T: Canonical + Scalar> Canonical for DMatrix<T> {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        encoder.write_matrix(&self.as_slice(), self.nrows(), format_args!("Dyn({})", self.ncols()));
    }
}

impl Canonical for DVector<f64> {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        encoder.write_matrix(&self.as_slice(), self.nrows(), format_args!("Const"));
    }
}
