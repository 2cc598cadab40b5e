//! Input data: a table of rows, or a covariance matrix for each group.
//!
//! A column is validated when it is accessed. Only then is text among numbers, or a repeated name, an error.

mod column;
mod conventional_codes;
mod frequencies;
mod products;
#[cfg(feature = "csv")]
mod read;
pub mod sample;
mod summary;
mod table;
mod value_checks;
#[cfg(feature = "csv")]
mod write;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use nalgebra::DMatrix;

pub(crate) use conventional_codes::is_conventional_code;
#[cfg(feature = "csv")]
pub use read::Reader;
#[cfg(feature = "formats")]
pub use read::{Frame, FrameColumn};
pub use summary::Summary;
pub(crate) use table::OutlierPolicy;
pub(crate) use value_checks::{ColumnRole, list_column_roles};
#[cfg(feature = "csv")]
pub(crate) use write::to_io_error;

use crate::base::error::{DataLocation, Error, ReadError, Result, find_nearest_name};
use crate::base::limits;
use crate::base::text::normalize_text;
use column::Column;
use table::DataTable;

/// A table with one row for each respondent, or one [`Summary`] for each group.
///
/// ```
/// use esem::data::Data;
///
/// let data = Data::from_columns([("x1", [2.0, 4.0, 3.0]), ("x2", [1.0, f64::NAN, 5.0])])?;
/// assert_eq!(data.rows(), Some(3));
/// assert_eq!(data.numeric("x1")?, [2.0, 4.0, 3.0]);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Data(DataContent);

#[derive(Debug, Clone)]
enum DataContent {
    Table(DataTable),
    /// Never empty.
    Summaries(Vec<(String, Summary)>),
}

/// The groups that a column divides the rows into.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grouping {
    /// The groups' labels, in order of first appearance.
    pub labels: Vec<String>,
    /// For each row, the index of its group in `labels`, or `None` if the value is missing.
    pub rows: Vec<Option<usize>>,
}

impl Data {
    /// A table of named columns of equal length. NaN is a missing value.
    ///
    /// # Errors
    /// If there is no column, or their lengths differ.
    pub fn from_columns(columns: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<f64>>)>) -> Result<Self> {
        let mut table = DataTable::default();
        for (name, values) in columns {
            table.push(name.into(), Column::from_numbers(values.into()))?;
        }
        if table.names.is_empty() {
            return Err(ReadError::Empty { what: "columns" }.into());
        }
        Ok(Self(DataContent::Table(table)))
    }

    /// A table from a matrix with a row for each respondent and a column for each name. NaN is a missing value.
    ///
    /// # Errors
    /// If there is not one name for each column.
    pub fn from_matrix(names: impl IntoIterator<Item = impl Into<String>>, values: DMatrix<f64>) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        if names.len() != values.ncols() {
            return Err(Error::argument(
                "names",
                format!("expected {} names, one for each column, got {}", values.ncols(), names.len()),
            ));
        }
        let columns = values.column_iter().map(|column| column.iter().copied().collect::<Vec<_>>());
        Self::from_columns(names.into_iter().zip(columns))
    }

    /// A covariance matrix (with divisor `n` − 1) or a correlation matrix of `n` cases.
    ///
    /// # Errors
    /// As [`Summary::new`].
    pub fn from_covariance(
        names: impl IntoIterator<Item = impl Into<String>>,
        covariance: DMatrix<f64>,
        n: usize,
    ) -> Result<Self> {
        Summary::new(names, covariance, n).map(Self::from)
    }

    /// One summary for each group, with the group's label.
    ///
    /// # Errors
    /// If there is no group, or a label is repeated.
    pub fn from_summaries(groups: impl IntoIterator<Item = (impl Into<String>, Summary)>) -> Result<Self> {
        let groups: Vec<(String, Summary)> = groups.into_iter().map(|(label, group)| (label.into(), group)).collect();
        if groups.is_empty() {
            return Err(ReadError::Empty { what: "groups" }.into());
        }
        Error::check_limit("groups", groups.len(), limits::GROUPS)?;
        validate_distinct("group", groups.iter().map(|(label, _)| label))?;
        Ok(Self(DataContent::Summaries(groups)))
    }

    /// Adds a column of text, such as group labels or identifiers. An empty string is a missing value.
    ///
    /// # Errors
    /// If its length is not the table's, or the data are summaries.
    pub fn with_text_column(
        self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        let name = name.into();
        let DataContent::Table(mut table) = self.0 else { return Err(ReadError::NeedsRows { column: name }.into()) };
        table.push(name, Column::from_texts(values))?;
        Ok(Self(DataContent::Table(table)))
    }

    /// The names of the columns, or of the first summary's variables.
    pub fn names(&self) -> &[String] {
        match &self.0 {
            DataContent::Table(table) => &table.names,
            DataContent::Summaries(groups) => groups[0].1.names(),
        }
    }

    /// The number of rows, or `None` for summaries.
    pub fn rows(&self) -> Option<usize> {
        match &self.0 {
            DataContent::Table(table) => Some(table.row_count()),
            DataContent::Summaries(_) => None,
        }
    }

    /// Each group's label and summary, or `None` for a table of rows.
    pub fn summaries(&self) -> Option<&[(String, Summary)]> {
        match &self.0 {
            DataContent::Table(_) => None,
            DataContent::Summaries(groups) => Some(groups),
        }
    }

    /// A column's numbers, with NaN where a value is missing.
    ///
    /// # Errors
    /// If no column or several have that name, or a cell is text or infinite. The message gives its line and the
    /// remedy.
    pub fn numeric(&self, name: &str) -> Result<&[f64]> {
        self.require_table(name)?.numeric(name)
    }

    /// The groups that a column of text or numbers defines.
    ///
    /// ```
    /// use esem::data::Data;
    ///
    /// let data = Data::from_columns([("x", [1.0, 2.0, 3.0])])?.with_text_column("site", ["York", "", "Bath"])?;
    /// let sites = data.grouping("site")?;
    /// assert_eq!(sites.labels, ["York", "Bath"]);
    /// assert_eq!(sites.rows, [Some(0), None, Some(1)]);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`text`](Self::text), and for two spellings of one word, such as `York` and `york`.
    pub fn grouping(&self, name: &str) -> Result<Grouping> {
        self.require_table(name)?.grouping(name)
    }

    /// A column's original text, so that an identifier such as `007` keeps its zeros.
    ///
    /// # Errors
    /// If no column or several have that name, or its text is not valid UTF-8.
    pub fn text(&self, name: &str) -> Result<Vec<String>> {
        let column = self.require_table(name)?.require_decoded_column(name)?;
        Ok((0..column.len()).map(|row| column.format_cell(row).into_owned()).collect())
    }

    /// A table of the given rows, counted from 0, in the given order. A row may be taken more than once.
    ///
    /// # Errors
    /// If a row is past the end, or the data are summaries.
    pub fn select_rows(&self, rows: &[usize]) -> Result<Self> {
        Ok(Self(DataContent::Table(self.require_table(&self.names()[0])?.select_rows(rows)?)))
    }

    /// Accepts as scores the values that look like missing codes, which an analysis otherwise rejects with
    /// [`ReadError::SuspectValues`]. The fit reports each as a [`Diagnostic::SuspectValue`](crate::Diagnostic).
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let data = Data::from_path("tests/data/hard/keep-outliers-flag/data.csv")?;
    /// let analysis = Analysis::new(Spec::parse("calm =~ q4 + q5 + days")?);
    /// assert!(analysis.fit(&data).unwrap_err().to_string().contains("99 in days"));
    /// assert!(analysis.fit(&data.keep_outliers()).is_ok());
    /// # Ok::<(), esem::Error>(())
    /// ```
    #[must_use]
    pub fn keep_outliers(self) -> Self {
        self.with_outlier_policy(OutlierPolicy::Keep)
    }

    pub(crate) fn with_outlier_policy(mut self, policy: OutlierPolicy) -> Self {
        if let DataContent::Table(table) = &mut self.0 {
            table.outlier_policy = policy;
        }
        self
    }

    /// Returns the line or row of the source that the row at `index` came from.
    pub(crate) fn locate_row(&self, index: usize) -> DataLocation {
        match &self.0 {
            DataContent::Table(table) => table.locate_row(index),
            DataContent::Summaries(_) => DataLocation::Row(index + 1),
        }
    }

    /// The weight variable that an SPSS file declares. An analysis rejects such data unless it has
    /// [weights](crate::Analysis::weights), or [`ignore_weights`](Self::ignore_weights) is called.
    pub fn weight_column(&self) -> Option<&str> {
        match &self.0 {
            DataContent::Table(table) => table.weight_column.as_deref(),
            DataContent::Summaries(_) => None,
        }
    }

    /// Gives every row the same weight, although the file declares a [weight variable](Self::weight_column).
    ///
    /// ```
    /// # #[cfg(feature = "formats")] {
    /// let data = esem::Data::from_path("tests/data/hard/spss-declared-weight/data.sav")?;
    /// assert_eq!(data.weight_column(), Some("design_weight"));
    /// assert_eq!(data.ignore_weights().weight_column(), None);
    /// # }
    /// # Ok::<(), esem::Error>(())
    /// ```
    #[must_use]
    pub fn ignore_weights(mut self) -> Self {
        if let DataContent::Table(table) = &mut self.0 {
            table.weight_column = None;
        }
        self
    }

    /// Returns the names of the columns that `selectors` denote. A selector is a name, or a range such as `q1:q6`.
    ///
    /// ```
    /// let data = esem::Data::from_columns(["id", "q1", "q2", "q3"].map(|name| (name, [1.0])))?;
    /// assert_eq!(data.resolve_columns(["q1:q3", "id"])?, ["q1", "q2", "q3", "id"]);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a name is unknown or repeated in the data, or the last column of a range precedes its first.
    pub fn resolve_columns(&self, selectors: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<String>> {
        let mut columns = Vec::new();
        for selector in selectors {
            columns.extend_from_slice(&self.names()[resolve_selector(self.names(), selector.as_ref())?]);
        }
        Ok(columns)
    }

    fn require_table(&self, column: &str) -> Result<&DataTable> {
        match &self.0 {
            DataContent::Table(table) => Ok(table),
            DataContent::Summaries(_) => Err(ReadError::NeedsRows { column: column.to_owned() }.into()),
        }
    }
}

impl From<Summary> for Data {
    /// A single group, whose label is empty.
    fn from(summary: Summary) -> Self {
        Self(DataContent::Summaries(vec![(String::new(), summary)]))
    }
}

/// Returns the index of the only column that is called `name`.
fn find_column(names: &[String], name: &str) -> Result<usize, ReadError> {
    let normalized = normalize_text(name);
    let mut matches = (0..names.len()).filter(|&index| names[index] == normalized);
    match (matches.next(), matches.next()) {
        (Some(index), None) => Ok(index),
        (Some(first), Some(second)) => {
            Err(ReadError::RepeatedName { name: name.to_owned(), what: "column", first: first + 1, second: second + 1 })
        }
        (None, _) => Err(create_unknown_column_error(names, name)),
    }
}

/// Returns the indices in `names` of one column, or of the range of columns `first:last`.
fn resolve_selector(names: &[String], selector: &str) -> Result<RangeInclusive<usize>> {
    let selector = normalize_text(selector.trim());
    let is_name = names.iter().any(|name| *name == selector);
    let (first, last) = match selector.split_once(':') {
        Some((first, last)) if !is_name => (first.trim(), last.trim()),
        _ => (&*selector, &*selector),
    };
    let indices = find_column(names, first)?..=find_column(names, last)?;
    if indices.is_empty() {
        let message =
            format!("in `{selector}`, `{last}` precedes `{first}` in the data; specify the range as `{last}:{first}`");
        return Err(Error::argument("columns", message));
    }
    Ok(indices)
}

fn create_unknown_column_error(names: &[String], name: &str) -> ReadError {
    let nearest = find_nearest_name(name, names.iter().map(String::as_str));
    ReadError::UnknownColumn { name: name.to_owned(), nearest, available: names.to_vec() }
}

fn validate_distinct<'a>(what: &'static str, names: impl IntoIterator<Item = &'a String>) -> Result<(), ReadError> {
    let mut seen = HashMap::new();
    for (second, name) in (1..).zip(names) {
        if let Some(first) = seen.insert(name, second) {
            return Err(ReadError::RepeatedName { name: name.clone(), what, first, second });
        }
    }
    Ok(())
}
