//! Recoding the text that denotes numbers: stated levels, logical values and durations.

use std::collections::HashMap;

use super::input_format::InputFormat;
use super::missing_codes::{MissingCodes, is_word_marker};
use crate::base::text::normalize_text;
use crate::data::column::{CellFormat, Column};

pub(super) struct Recoder {
    /// The number of each stated level, by its lower-case label.
    level_numbers: HashMap<String, f64>,
    input_format: InputFormat,
}

impl Recoder {
    pub fn new(levels: &[String], input_format: InputFormat) -> Self {
        let level_numbers = (1..).zip(levels).map(|(number, level)| (level.to_lowercase(), f64::from(number)));
        Self { level_numbers: level_numbers.collect(), input_format }
    }

    pub fn recode_column(&self, column: Column, missing_codes: &MissingCodes) -> Column {
        if column.texts().next().is_none() {
            return column;
        }
        // In a column with any level in words, the numbers must be levels too.
        if !self.level_numbers.is_empty() && column.texts().any(|(_, text)| self.parse_level(&text).is_some()) {
            return recode_cells(&column, missing_codes, |text| self.parse_level(text));
        }
        if column.has_numbers() {
            return column;
        }
        for parse in [parse_logical, parse_duration] {
            if column.texts().all(|(_, text)| parse(&text).is_some()) {
                return recode_cells(&column, missing_codes, parse);
            }
        }
        self.restore_labels(column, missing_codes)
    }

    fn parse_level(&self, text: &str) -> Option<f64> {
        self.level_numbers.get(&normalize_text(text).to_lowercase()).copied()
    }

    /// Turns back into text the markers that are labels in a column of text, as `NA` is for North America.
    ///
    /// In a text file `NA` stays missing, because R writes it there for a missing string.
    fn restore_labels(&self, mut column: Column, missing_codes: &MissingCodes) -> Column {
        for row in 0..column.len() {
            if column.formats[row] == CellFormat::Missing {
                let text = column.format_cell(row);
                let is_label = is_word_marker(&text) || self.input_format == InputFormat::Typed && text == "NA";
                if is_label && !missing_codes.contains_text(&text) {
                    column.formats[row] = CellFormat::Text;
                }
            }
        }
        column
    }
}

fn recode_cells(column: &Column, missing_codes: &MissingCodes, parse: impl Fn(&str) -> Option<f64>) -> Column {
    let mut recoded = column.map_cells(|_, format, text| match parse(text) {
        // A stated level such as `N/A` takes precedence over the marker.
        Some(number) if format != CellFormat::Missing || is_word_marker(text) && !missing_codes.contains_text(text) => {
            (number, CellFormat::Number)
        }
        _ if format == CellFormat::Missing => (f64::NAN, CellFormat::Missing),
        _ => (f64::NAN, CellFormat::Text),
    });
    recoded.metadata.is_recoded = true;
    recoded
}

fn parse_logical(text: &str) -> Option<f64> {
    [("false", 0.0), ("true", 1.0)]
        .into_iter()
        .find(|(word, _)| text.eq_ignore_ascii_case(word))
        .map(|(_, value)| value)
}

/// Parses `h:mm:ss`, with an optional sign and fraction, as seconds. Two fields could be hours or minutes, so they
/// fail.
fn parse_duration(text: &str) -> Option<f64> {
    let (sign, magnitude) = text.strip_prefix('-').map_or((1.0, text), |magnitude| (-1.0, magnitude));
    if !magnitude.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte)) {
        return None;
    }
    let (hours, rest) = magnitude.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let minutes = f64::from(hours.parse::<u32>().ok()?) * 60.0
        + f64::from(minutes.parse::<u8>().ok().filter(|&minutes| minutes < 60)?);
    Some(sign * (minutes * 60.0 + seconds.parse::<f64>().ok().filter(|&seconds| seconds < 60.0)?))
}
