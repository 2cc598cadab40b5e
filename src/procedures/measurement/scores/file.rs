//! Writing factor scores to a CSV file.

use std::fmt::Write as _;
use std::io::{self, Write};

use super::Scores;
use crate::base::error::{Error, Result};
use crate::data::Data;
use crate::report::table::escape_formula;

/// Scores as CSV, with a line for each row. A missing value is `NA`, so no line is blank.
///
/// ```
/// use esem::{Analysis, Data, Spec, measurement::ScoreFile};
///
/// let data = Data::from_path("tests/data/hs.csv")?;
/// let scores = Analysis::new(Spec::parse("visual =~ x1 + x2 + x3")?).fit(&data)?.scores(&data)?;
/// let mut csv = Vec::new();
/// ScoreFile::new(&scores).identifiers(&data, ["school"])?.standard_errors().write(&mut csv)?;
/// assert!(csv.starts_with(b"school,visual,visual_se"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct ScoreFile<'a> {
    scores: &'a Scores,
    /// Each column's name and values.
    identifiers: Vec<(String, Vec<String>)>,
    has_standard_errors: bool,
}

impl<'a> ScoreFile<'a> {
    /// A column for each factor.
    pub fn new(scores: &'a Scores) -> Self {
        Self { scores, identifiers: Vec::new(), has_standard_errors: false }
    }

    /// Writes `columns` of `data`, which must be the data that were scored, before the scores.
    ///
    /// # Errors
    /// If `data` lack a column, or have another number of rows than the scores.
    pub fn identifiers(mut self, data: &Data, columns: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        if data.rows() != Some(self.scores.rows()) {
            let message =
                format!("expected the {} rows that were scored, got {}", self.scores.rows(), data.rows().unwrap_or(0));
            return Err(Error::argument("identifiers", message));
        }
        for name in columns.into_iter().map(Into::into) {
            let cells = data.text(&name)?;
            self.identifiers.push((name, cells));
        }
        Ok(self)
    }

    /// Adds each factor's standard errors, under its name and `_se`.
    pub fn standard_errors(self) -> Self {
        Self { has_standard_errors: true, ..self }
    }

    /// Writes the file. Text that a spreadsheet would run as a formula gets a leading apostrophe.
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write(&self, output: impl Write) -> io::Result<()> {
        self.write_records(&mut csv::Writer::from_writer(output)).map_err(crate::data::to_io_error)
    }

    fn write_records(&self, writer: &mut csv::Writer<impl Write>) -> csv::Result<()> {
        let Scores { factors, values, standard_errors, .. } = self.scores;
        let mut headings: Vec<String> = self.identifiers.iter().map(|(name, _)| name).chain(factors).cloned().collect();
        let mut columns: Vec<_> = values.iter().collect();
        if self.has_standard_errors {
            headings.extend(factors.iter().map(|factor| format!("{factor}_se")));
            columns.extend(standard_errors);
        }
        writer.write_record(headings.iter().map(|name| escape_formula(name).into_owned()))?;
        let mut number_text = String::new();
        for row in 0..self.scores.rows() {
            for cell in self.identifiers.iter().map(|(_, cells)| &cells[row]) {
                let is_number = cell.parse().is_ok_and(f64::is_finite);
                writer.write_field(if is_number { cell.into() } else { escape_formula(cell) }.as_bytes())?;
            }
            for column in &columns {
                number_text.clear();
                let format_result =
                    column.get(row).copied().flatten().and_then(|value| write!(number_text, "{value:?}").ok());
                writer.write_field(format_result.map_or("NA", |()| &number_text))?;
            }
            writer.write_record(None::<&[u8]>)?;
        }
        Ok(writer.flush()?)
    }
}
