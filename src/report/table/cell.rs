//! Typed table cells, and the formatting of their numbers in APA style.

use crate::base::text::sanitize_text;
use std::fmt;

/// From this magnitude on, numbers are formatted in scientific notation.
const SCIENTIFIC_THRESHOLD: f64 = 1e9;
/// The maximum number of decimals, which covers the precision of an `f64`.
const MAX_DECIMALS: usize = 17;

/// One entry of a [`Table`](super::Table). `Display` formats it as in the table, for use in sentences.
///
/// Strings, `usize` counts, `f64` and `Option<f64>` (as [`Cell::number`] with three decimals) convert with `From`.
/// `None` and NaN are undefined: a dash in print, and empty in CSV.
///
/// ```
/// use esem::report::Cell;
///
/// assert_eq!(Cell::bounded(-0.4567, 2).to_string(), "-.46");
/// assert_eq!(Cell::number(0.000_012_34, 3).to_string(), "1.23e-5");
/// assert_eq!(Cell::interval(0.071, 0.114, 3).to_string(), "[0.071, 0.114]");
/// ```
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Cell {
    pub(crate) value: CellValue,
    pub(super) bold: bool,
    decimals: usize,
    style: NumberStyle,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum CellValue {
    Text(String),
    Count(usize),
    Number(Option<f64>),
    Percent(Option<f64>),
    Probability(Option<f64>),
    Interval(Option<f64>, Option<f64>),
    Estimate(Option<f64>, Option<f64>),
}

/// The rule for formatting small numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
enum NumberStyle {
    /// In the data's units: a value that would round to zero uses scientific notation.
    Free,
    /// Without units: a value may round to zero.
    Fixed,
    /// Without units, and normally within ±1: the leading zero is omitted.
    Bounded,
}

fn drop_nan(value: impl Into<Option<f64>>) -> Option<f64> {
    value.into().filter(|value| !value.is_nan())
}

impl Cell {
    const fn new(value: CellValue, decimals: usize, style: NumberStyle) -> Self {
        Self { value, bold: false, decimals, style }
    }

    /// An empty cell.
    pub const fn empty() -> Self {
        Self::new(CellValue::Text(String::new()), 0, NumberStyle::Fixed)
    }

    /// Text, which stays text in every format.
    pub fn text(text: impl fmt::Display) -> Self {
        Self::new(CellValue::Text(text.to_string()), 0, NumberStyle::Fixed)
    }

    /// A count.
    pub fn count(count: usize) -> Self {
        Self::new(CellValue::Count(count), 0, NumberStyle::Fixed)
    }

    /// A number in the data's units. One that would round to zero is formatted in scientific notation.
    pub fn number(value: impl Into<Option<f64>>, decimals: usize) -> Self {
        Self::new(CellValue::Number(drop_nan(value)), decimals, NumberStyle::Free)
    }

    /// A statistic without units, such as χ², z or AIC, which may round to zero.
    pub fn fixed(value: impl Into<Option<f64>>, decimals: usize) -> Self {
        Self::new(CellValue::Number(drop_nan(value)), decimals, NumberStyle::Fixed)
    }

    /// A correlation, standardised loading, rate or fit index, printed without the leading zero.
    pub fn bounded(value: impl Into<Option<f64>>, decimals: usize) -> Self {
        Self::fixed(value, decimals).without_leading_zero()
    }

    /// A proportion between 0 and 1, printed as a percentage. CSV keeps the proportion.
    pub fn percent(proportion: impl Into<Option<f64>>, decimals: usize) -> Self {
        Self::new(CellValue::Percent(drop_nan(proportion)), decimals, NumberStyle::Fixed)
    }

    /// A p-value: three decimals, or "< .001".
    pub fn p(value: impl Into<Option<f64>>) -> Self {
        Self::new(CellValue::Probability(drop_nan(value)), 3, NumberStyle::Bounded)
    }

    /// An interval, "[0.12, 0.34]". It takes two columns in CSV.
    pub fn interval(lower: impl Into<Option<f64>>, upper: impl Into<Option<f64>>, decimals: usize) -> Self {
        Self::new(CellValue::Interval(drop_nan(lower), drop_nan(upper)), decimals, NumberStyle::Free)
    }

    /// An estimate with its standard error, if it has one: "0.55 (0.10)". It takes two columns in CSV.
    pub fn estimate(value: impl Into<Option<f64>>, standard_error: impl Into<Option<f64>>, decimals: usize) -> Self {
        Self::new(CellValue::Estimate(drop_nan(value), drop_nan(standard_error)), decimals, NumberStyle::Free)
    }

    /// Formats an interval or an estimate like [`Cell::bounded`].
    pub(crate) fn without_leading_zero(self) -> Self {
        Self { style: NumberStyle::Bounded, ..self }
    }

    /// Sets the cell in bold if `bold` holds, which plain text shows by an asterisk.
    pub(crate) fn bold_if(self, bold: bool) -> Self {
        Self { bold, ..self }
    }

    /// Returns the cell at `column` of a row, or an empty cell if the row is shorter.
    pub(super) fn get_or_empty(cells: &[Self], column: usize) -> &Self {
        static EMPTY: Cell = Cell::empty();
        cells.get(column).unwrap_or(&EMPTY)
    }

    pub(super) fn is_blank(&self) -> bool {
        matches!(&self.value, CellValue::Text(text) if text.is_empty())
    }

    pub(super) fn is_numeric(&self) -> bool {
        !matches!(self.value, CellValue::Text(_))
    }

    /// Formats the cell with typographic minus signs, dashes and powers of ten.
    #[cfg(feature = "report")]
    pub(crate) fn typeset(&self) -> String {
        self.format_with("—", |numeral| match numeral.split_once('e') {
            Some((digits, power)) => {
                let exponent: String = power.chars().map(super::text::to_superscript).collect();
                format!("{} × 10{exponent}", digits.replace('-', "−"))
            }
            None => numeral.replace('-', "−").replace("inf", "∞"),
        })
    }

    /// Formats the cell, with `placeholder` for an undefined value and `style` applied to each number.
    fn format_with(&self, placeholder: &str, style: impl Fn(String) -> String) -> String {
        // If the other number of a pair is nonzero at these decimals, the scale is not tiny.
        let format_paired = |value: Option<f64>, paired_value: Option<f64>| {
            let is_tiny_scale =
                self.style == NumberStyle::Free && paired_value.is_none_or(|other| self.rounds_to_zero(other));
            value.map_or_else(|| placeholder.to_owned(), |value| style(self.format_number(value, is_tiny_scale)))
        };
        let format_single = |value: f64| format_paired(Some(value), None);
        match self.value {
            CellValue::Text(ref text) => sanitize_text(text),
            CellValue::Count(count) => count.to_string(),
            CellValue::Percent(None) | CellValue::Interval(None, None) | CellValue::Estimate(None, _) => {
                placeholder.to_owned()
            }
            CellValue::Percent(Some(proportion)) => format!("{}%", format_single(100.0 * proportion)),
            CellValue::Probability(Some(p)) if p < 0.001 => "< .001".to_owned(),
            CellValue::Probability(Some(p)) if p > 0.999 => "> .999".to_owned(),
            CellValue::Number(value) | CellValue::Probability(value) | CellValue::Estimate(value, None) => {
                format_paired(value, None)
            }
            CellValue::Interval(lower, upper) => {
                format!("[{}, {}]", format_paired(lower, upper), format_paired(upper, lower))
            }
            CellValue::Estimate(value, Some(standard_error)) => {
                format!("{} ({})", format_paired(value, Some(standard_error)), format_single(standard_error))
            }
        }
    }

    fn format_magnitude(&self, value: f64) -> String {
        format!("{:.*}", self.decimals.min(MAX_DECIMALS), value.abs())
    }

    fn rounds_to_zero(&self, value: f64) -> bool {
        value.abs() < 1.0 && self.format_magnitude(value).bytes().all(|byte| matches!(byte, b'0' | b'.'))
    }

    fn format_number(&self, value: f64, is_tiny_scale: bool) -> String {
        let rounds_to_zero = self.rounds_to_zero(value);
        if value.abs() >= SCIENTIFIC_THRESHOLD || (rounds_to_zero && is_tiny_scale && value != 0.0) {
            return format!("{value:.2e}");
        }
        let digits = self.format_magnitude(value);
        let sign = if value < 0.0 && !rounds_to_zero { "-" } else { "" };
        match digits.strip_prefix("0.") {
            Some(fraction) if self.style == NumberStyle::Bounded => format!("{sign}.{fraction}"),
            _ => format!("{sign}{digits}"),
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.format_with("-", |numeral| numeral))
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<&String> for Cell {
    fn from(text: &String) -> Self {
        Self::text(text)
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<usize> for Cell {
    fn from(count: usize) -> Self {
        Self::count(count)
    }
}

impl From<f64> for Cell {
    fn from(value: f64) -> Self {
        Self::number(value, 3)
    }
}

impl From<Option<f64>> for Cell {
    fn from(value: Option<f64>) -> Self {
        Self::number(value, 3)
    }
}

/// Formats a p-value for a sentence: "p = .012" or "p < .001".
pub(crate) fn format_pvalue_relation(pvalue: f64) -> String {
    let value = Cell::p(pvalue).to_string();
    if value.starts_with(['<', '>']) { format!("p {value}") } else { format!("p = {value}") }
}
