//! File readers. Each format yields records of cells, from which a table, a summary or a labelled matrix is built.

mod columns;
#[cfg(feature = "formats")]
mod frame;
mod grid;
mod header;
mod input_format;
mod labelled;
mod matrix;
mod missing_codes;
mod number;
mod recode;
mod records;
mod source;
#[cfg(feature = "formats")]
mod spreadsheet;
#[cfg(feature = "formats")]
mod spss;
#[cfg(feature = "formats")]
mod stata;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::Encoding;

use super::{Data, DataContent, Summary};
use crate::base::error::{Error, ReadError, Result};
use crate::base::text::normalize_name;
use crate::moments::LabelledMatrix;
#[cfg(feature = "formats")]
pub use frame::{Frame, FrameColumn};
use missing_codes::ColumnMissingCodes;
use source::InputStream;

/// Reads tables and printed matrices. Its options specify what cannot be detected from the file.
///
/// The format, the delimiter, the decimal separator and the header row are detected. Ambiguous input is an error that
/// names the option to set. Spreadsheets, SPSS and Stata files need the `formats` feature.
///
/// ```
/// use esem::data::Reader;
///
/// let file = "id;q1;q2\n007;Agree;2,5\n008;Disagree;-99\n";
/// let data = Reader::new().missing_codes(["-99"]).levels(["Disagree", "Agree"]).read(file.as_bytes())?;
/// assert_eq!(data.numeric("q1")?, [2.0, 1.0]);
/// assert!(data.numeric("q2")?[1].is_nan());
/// assert_eq!(data.text("id")?, ["007", "008"]);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reader {
    missing_codes: Vec<String>,
    column_missing_codes: Vec<ColumnMissingCodes>,
    levels: Vec<String>,
    names: Option<Vec<String>>,
    encoding: Option<String>,
    delimiter: Option<char>,
    decimal: Option<char>,
    columns: Option<Vec<String>>,
    #[cfg(feature = "formats")]
    sheet: Option<String>,
    skipped_lines: Vec<usize>,
}

impl Reader {
    /// A reader with the defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Codes that mean missing in all columns, besides a blank, `NA`, `N/A`, `NULL`, `NaN`, `.` and a spreadsheet's
    /// `#N/A`.
    ///
    /// A number matches however it is written, so `-99` covers `-99.00`. An analysis fails with
    /// [`ReadError::AmbiguousMissingCode`] if a code is a plausible value of one of its columns.
    pub fn missing_codes(self, codes: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { missing_codes: normalize_all(codes), ..self }
    }

    /// Adds codes that mean missing in these `columns` only. Each is a name, or a range such as `q1:q6`.
    ///
    /// ```
    /// let reader = esem::data::Reader::new().column_missing_codes(["q1:q2"], [9]);
    /// let data = reader.read("q1,q2,age\n3,9,9\n".as_bytes())?;
    /// assert!(data.numeric("q2")?[0].is_nan());
    /// assert_eq!(data.numeric("age")?, [9.0]);
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn column_missing_codes(
        mut self,
        columns: impl IntoIterator<Item = impl ToString>,
        codes: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        self.column_missing_codes
            .push(ColumnMissingCodes { selectors: normalize_all(columns), codes: normalize_all(codes) });
        self
    }

    /// Names the columns of a text file or sheet that has no header row, such as an Mplus data file. A `*` is then
    /// a missing value.
    ///
    /// ```
    /// let data = esem::data::Reader::new().names(["q1", "q2"]).read(" 3.000  *\n 4.000  2.000\n".as_bytes())?;
    /// assert_eq!(data.numeric("q1")?, [3.0, 4.0]);
    /// assert!(data.numeric("q2")?[0].is_nan());
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn names(self, names: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { names: Some(normalize_all(names)), ..self }
    }

    /// Sets the encoding of a text or Stata file by its [WHATWG
    /// label](https://encoding.spec.whatwg.org/#names-and-labels), such as `windows-1252` or `shift_jis`. A byte-order
    /// mark takes precedence.
    ///
    /// ```
    /// let data = esem::data::Reader::new().encoding("windows-1252").read(&b"site\nK\xf6ln\n"[..])?;
    /// assert_eq!(data.text("site")?, ["Köln"]);
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn encoding(self, label: impl Into<String>) -> Self {
        Self { encoding: Some(label.into()), ..self }
    }

    /// Response labels from lowest to highest. They are read as 1, 2, 3 and so on, whatever their case.
    pub fn levels(self, labels: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { levels: normalize_all(labels), ..self }
    }

    /// The character between cells. A space denotes any run of spaces and tabs.
    pub fn delimiter(self, delimiter: char) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// The decimal separator, `.` or `,`. The other one may then separate thousands.
    pub fn decimal(self, separator: char) -> Self {
        Self { decimal: Some(separator), ..self }
    }

    /// Keeps only the columns of a table that have these names, which saves time and memory.
    ///
    /// A name that the file lacks is an error when its column is accessed.
    pub fn columns(self, names: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { columns: Some(normalize_all(names)), ..self }
    }

    /// The sheet of a workbook, by name or by number from 1. It is needed only where several hold data.
    #[cfg(feature = "formats")]
    pub fn sheet(self, sheet: impl Into<String>) -> Self {
        Self { sheet: Some(sheet.into()), ..self }
    }

    /// Leaves out the rows that start on these lines of a text file, or these rows of a sheet, counted from 1.
    pub fn skip_lines(self, lines: impl IntoIterator<Item = usize>) -> Self {
        let mut skipped_lines: Vec<usize> = lines.into_iter().collect();
        skipped_lines.sort_unstable();
        Self { skipped_lines, ..self }
    }

    /// Reads a table with a header row and a row for each respondent.
    ///
    /// # Errors
    /// If an option is invalid, or the input is empty, corrupt, ragged or without a header. A cell is validated only
    /// when its column is used.
    pub fn read(&self, input: impl Read) -> Result<Data> {
        self.read_table(InputStream::open(Box::new(input), self)?)
    }

    /// Reads a table from a file.
    ///
    /// # Errors
    /// If the file cannot be opened, and as [`read`](Self::read).
    pub fn read_path(&self, path: impl AsRef<Path>) -> Result<Data> {
        self.with_file(path.as_ref(), |source| self.read_table(source))
    }

    /// Reads a covariance or correlation matrix of `n` cases, laid out as in a paper.
    ///
    /// ```
    /// let table = "\
    /// Variable    M    SD  1     2
    /// 1. Worry    2.1  2   —
    /// 2. Tension  3.4  0.5 .40** —";
    /// let summary = esem::data::Reader::new().read_summary(table.as_bytes(), 250)?;
    /// assert_eq!(summary.names(), ["Worry", "Tension"]);
    /// assert_eq!(summary.covariance().as_slice(), [4.0, 0.4, 0.4, 0.25]);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the rows do not make a symmetric matrix or a triangle, or an entry cannot be read.
    pub fn read_summary(&self, input: impl Read, n: usize) -> Result<Summary> {
        matrix::read_matrix(&InputStream::open(Box::new(input), self)?.into_grid(self)?, self, n)
    }

    /// Reads a covariance or correlation matrix of `n` cases from a file.
    ///
    /// # Errors
    /// If the file cannot be opened, and as [`read_summary`](Self::read_summary).
    pub fn read_summary_path(&self, path: impl AsRef<Path>, n: usize) -> Result<Summary> {
        self.with_file(path.as_ref(), |source| matrix::read_matrix(&source.into_grid(self)?, self, n))
    }

    /// Reads a matrix with a name on each row and column, such as a rotation's target.
    ///
    /// ```
    /// let target = esem::data::Reader::new().read_labelled("item,f1,f2\nx1,,0\nx2,0,\n".as_bytes())?;
    /// assert_eq!(target.rows, ["x1", "x2"]);
    /// assert!(target.values[(0, 0)].is_nan());
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`read`](Self::read), and if a name is missing or repeated or an entry is not a number.
    pub fn read_labelled(&self, input: impl Read) -> Result<LabelledMatrix> {
        labelled::read_labelled_matrix(InputStream::open(Box::new(input), self)?, self)
    }

    /// Reads a matrix with a name on each row and column from a file.
    ///
    /// # Errors
    /// If the file cannot be opened, and as [`read_labelled`](Self::read_labelled).
    pub fn read_labelled_path(&self, path: impl AsRef<Path>) -> Result<LabelledMatrix> {
        self.with_file(path.as_ref(), |source| labelled::read_labelled_matrix(source, self))
    }

    fn read_table(&self, source: InputStream<'_>) -> Result<Data> {
        Ok(Data(DataContent::Table(source.into_table(self)?)))
    }

    fn with_file<T>(&self, path: &Path, read: impl FnOnce(InputStream<'_>) -> Result<T>) -> Result<T> {
        let io_error = |source| Error::io(path, source);
        let file = File::open(path).map_err(io_error)?;
        InputStream::open(Box::new(file), self).and_then(read).map_err(|error| match error {
            Error::Read(ReadError::Stream(source)) => io_error(source),
            other => other,
        })
    }

    fn validate_options(&self) -> Result<()> {
        if let Some(separator) = self.decimal
            && !matches!(separator, '.' | ',')
        {
            return Err(Error::argument(
                "decimal",
                format!("expected `.` or `,` as the decimal separator, got {separator:?}"),
            ));
        }
        if let Some(delimiter) = self.delimiter
            && (!delimiter.is_ascii() || delimiter.is_ascii_alphanumeric() || "\"\r\n".contains(delimiter))
        {
            let message = format!("expected a tab, a space or ASCII punctuation such as `,` or `;`, got {delimiter:?}");
            return Err(Error::argument("delimiter", message));
        }
        if let Some(names) = &self.names {
            if names.is_empty() || names.contains(&String::new()) {
                return Err(Error::argument("names", "expected a non-empty name for each column"));
            }
            super::validate_distinct("column", names)?;
        }
        self.resolve_encoding()?;
        let levels: Vec<String> = self.levels.iter().map(|level| level.to_lowercase()).collect();
        Ok(super::validate_distinct("level", &levels)?)
    }

    fn resolve_encoding(&self) -> Result<Option<&'static Encoding>> {
        let Some(label) = &self.encoding else { return Ok(None) };
        Encoding::for_label_no_replacement(label.as_bytes()).map(Some).ok_or_else(|| {
            let message = format!(
                "`{label}` is unknown; expected a label such as utf-8, windows-1252, macintosh, shift_jis or gb18030"
            );
            Error::argument("encoding", message)
        })
    }

    fn is_skipped(&self, line: usize) -> bool {
        self.skipped_lines.binary_search(&line).is_ok()
    }
}

impl Data {
    /// Reads a table from a file with the defaults of [`Reader`].
    ///
    /// ```
    /// let data = esem::data::Data::from_path("tests/data/hs.csv")?;
    /// assert_eq!(data.rows(), Some(301));
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Reader::read_path`].
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Reader::new().read_path(path)
    }
}

fn normalize_all(texts: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    texts.into_iter().map(|text| normalize_name(records::trim(&text.to_string()))).collect()
}
