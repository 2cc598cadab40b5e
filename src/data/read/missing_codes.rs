//! The markers and codes that denote a missing value in a column.

use super::Reader;
use super::number::DecimalSeparators;
use crate::base::error::Result;
use crate::base::text::normalize_text;
use crate::data::frequencies::ValueCount;
use crate::data::resolve_selector;

/// The markers that R, SPSS, Python and spreadsheets write for a missing value.
const MISSING_MARKERS: [&str; 10] = ["", "NA", "NaN", "nan", "<NA>", ".", "#N/A", "#NV", "#NULL!", "#DIV/0!"];
/// Markers that are missing values among numbers, in any case, but may be labels among text.
const WORD_MARKERS: [&str; 2] = ["N/A", "NULL"];
/// The marker of a file with no header row, as in Mplus.
const HEADERLESS_MARKER: &str = "*";

pub(super) fn is_missing_marker(text: &str) -> bool {
    // Stata's are `.a` to `.z`.
    MISSING_MARKERS.contains(&text) || matches!(text.as_bytes(), [b'.', b'a'..=b'z']) || is_word_marker(text)
}

pub(super) fn is_word_marker(text: &str) -> bool {
    WORD_MARKERS.iter().any(|marker| text.eq_ignore_ascii_case(marker))
}

/// The arguments of one call to [`Reader::column_missing_codes`].
#[derive(Debug, Clone)]
pub(super) struct ColumnMissingCodes {
    pub selectors: Vec<String>,
    pub codes: Vec<String>,
}

/// The caller's missing codes for one column.
#[derive(Debug, Clone, Default)]
pub(super) struct MissingCodes {
    texts: Vec<String>,
    /// The codes that are numbers: first those of this column, then those of all columns.
    numbers: Vec<f64>,
    /// The index in `numbers` of the first code of all columns.
    global_start: usize,
    /// The number of cells that matched each of `numbers`.
    match_counts: Vec<usize>,
}

impl MissingCodes {
    /// Returns the codes of the columns at `indices` in `names`.
    pub fn resolve(reader: &Reader, names: &[String], indices: &[usize]) -> Result<Vec<Self>> {
        let mut resolved = vec![Self::default(); indices.len()];
        for ColumnMissingCodes { selectors, codes } in &reader.column_missing_codes {
            for selector in selectors {
                let selected = resolve_selector(names, selector)?;
                for (column_codes, _) in resolved.iter_mut().zip(indices).filter(|(_, index)| selected.contains(index))
                {
                    column_codes.add_codes(codes);
                }
            }
        }
        for column_codes in &mut resolved {
            column_codes.global_start = column_codes.numbers.len();
            column_codes.add_codes(&reader.missing_codes);
            if reader.names.is_some() {
                column_codes.texts.push(HEADERLESS_MARKER.to_owned());
            }
        }
        Ok(resolved)
    }

    fn add_codes(&mut self, codes: &[String]) {
        for code in codes {
            self.texts.push(code.clone());
            let Some((number, _)) = DecimalSeparators::EITHER.parse(code) else { continue };
            self.numbers.push(number);
            // A code such as -9.9 keeps its rounding error when single-precision data are converted to another format.
            let rounded = f64::from(number as f32);
            if number.fract() != 0.0 && rounded != number {
                self.numbers.push(rounded);
            }
        }
        self.match_counts.resize(self.numbers.len(), 0);
    }

    pub fn contains_text(&self, text: &str) -> bool {
        !self.texts.is_empty() && self.texts.iter().any(|code| *code == normalize_text(text))
    }

    #[inline]
    pub fn contains_number(&self, value: f64) -> bool {
        self.numbers.contains(&value)
    }

    /// Returns whether `value` is a code, and counts the match.
    pub fn match_number(&mut self, value: f64) -> bool {
        let Some(index) = self.numbers.iter().position(|&code| code == value) else { return false };
        self.match_counts[index] += 1;
        true
    }

    #[cfg(feature = "formats")]
    pub fn find_rounding_to(&self, value: f32) -> Option<f64> {
        self.numbers.iter().copied().find(|&code| code as f32 == value)
    }

    /// Returns the codes of all columns that matched cells of this one.
    pub fn collect_global_matches(&self) -> Vec<ValueCount> {
        let matches = self.numbers.iter().zip(&self.match_counts).skip(self.global_start);
        matches.filter(|&(_, &count)| count > 0).map(|(&value, &count)| ValueCount { value, count }).collect()
    }
}
