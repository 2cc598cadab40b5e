//! Errors in reading a file or a column as data.

use std::fmt;

use super::values::{SuspectValue, format_ambiguous_code, format_suspect_values};
use crate::base::text::{join_items, truncate_text};

/// The location of a value in its source, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataLocation {
    /// A line of a text file.
    Line(usize),
    /// A row of a spreadsheet, or a case of any other table.
    Row(usize),
}

impl fmt::Display for DataLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Row(row) => write!(f, "row {row}"),
        }
    }
}

/// A file or a column cannot be read as data.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// No column or variable has this name.
    #[error("the data have no column `{name}`; {}", format_column_suggestion(nearest.as_deref(), available))]
    #[non_exhaustive]
    UnknownColumn {
        /// The requested name.
        name: String,
        /// The most similar column name.
        nearest: Option<String>,
        /// The names of all columns.
        available: Vec<String>,
    },
    /// Two columns, or two rows of a matrix, have the same name.
    #[error("the name `{name}` is given to both {what} {first} and {what} {second}; rename one of them")]
    #[non_exhaustive]
    RepeatedName {
        /// The name.
        name: String,
        /// The kind of item that has the name, such as "column".
        what: &'static str,
        /// The position of its first use, from 1.
        first: usize,
        /// The position of its second use, from 1.
        second: usize,
    },
    /// A cell of the table has an invalid value.
    #[error("{location}, column `{column}`: `{}` {reason}", truncate_text(value))]
    #[non_exhaustive]
    Cell {
        /// The cell's line or row.
        location: DataLocation,
        /// The cell's column.
        column: String,
        /// The cell's text.
        value: String,
        /// The reason that the value is invalid.
        reason: InvalidCellReason,
    },
    /// A row has more or fewer cells than the header has names.
    #[error(
        "{location} cannot be matched to the columns: the header has {expected} cells, but it has {found}; \
         correct the row (text that contains the delimiter needs quotation marks), specify the delimiter \
         (option `delimiter`), or skip the line (option `skip`)"
    )]
    #[non_exhaustive]
    RaggedRow {
        /// The row.
        location: DataLocation,
        /// The number of cells in the row.
        found: usize,
        /// The number of cells in the header.
        expected: usize,
    },
    /// A quoted field is not closed before the following rows.
    #[error("line {line}: a quotation mark opens a cell that runs on over the rows below; close it or remove it")]
    #[non_exhaustive]
    UnclosedQuote {
        /// The line on which the field starts.
        line: usize,
    },
    /// The first row holds values, not names.
    #[error(
        "{location} holds numbers where the names of the columns belong; add a header row, or name the columns \
         (option `names`)"
    )]
    #[non_exhaustive]
    NoHeader {
        /// The first row.
        location: DataLocation,
    },
    /// There is nothing to read.
    #[error("the data are empty: there are no {what}")]
    #[non_exhaustive]
    Empty {
        /// The missing items, such as "rows".
        what: &'static str,
    },
    /// Raw data were requested from a covariance matrix.
    #[error("column `{column}` is needed row by row, but the data are a covariance matrix; give the raw data")]
    #[non_exhaustive]
    NeedsRows {
        /// The requested column.
        column: String,
    },
    /// The two triangles of a matrix differ.
    #[error(
        "the matrix is not symmetric: row `{row}`, column `{column}` is {value}, but row `{column}`, column `{row}` \
         is {mirrored}; correct one of them, or give one triangle only"
    )]
    #[non_exhaustive]
    Asymmetric {
        /// The row's variable.
        row: String,
        /// The column's variable.
        column: String,
        /// The entry at (`row`, `column`).
        value: f64,
        /// The entry at (`column`, `row`).
        mirrored: f64,
    },
    /// An entry cannot be part of a covariance or correlation matrix.
    #[error("row `{row}`, column `{column}` of the matrix is {value}, {reason}")]
    #[non_exhaustive]
    MatrixEntry {
        /// The row's variable.
        row: String,
        /// The column's variable.
        column: String,
        /// The entry.
        value: f64,
        /// The reason that the entry is invalid.
        reason: &'static str,
    },
    /// The rows do not form a matrix or a table.
    #[error("{location}: {reason}")]
    #[non_exhaustive]
    Layout {
        /// The first invalid row.
        location: DataLocation,
        /// The reason that the row is invalid, and the remedy.
        reason: String,
    },
    /// The file is corrupt, or is not in the format of its extension.
    #[error("the file cannot be read as {format}: {reason}")]
    #[non_exhaustive]
    Format {
        /// The format that was tried.
        format: &'static str,
        /// The reason that reading failed.
        reason: String,
    },
    /// Columns of the analysis have values that look like undeclared missing codes.
    #[error("{}", format_suspect_values(values, na_arguments))]
    #[non_exhaustive]
    SuspectValues {
        /// Each suspect value of each column.
        values: Vec<SuspectValue>,
        /// The values of option `na` that declare all of them, and no valid value, as missing.
        na_arguments: Vec<String>,
    },
    /// A missing code for all columns is also a plausible value of some columns of the analysis.
    #[error("{}", format_ambiguous_code(*code, *count, columns, other_columns))]
    #[non_exhaustive]
    AmbiguousMissingCode {
        /// The code.
        code: f64,
        /// The columns in which it is a plausible value.
        columns: Vec<String>,
        /// The number of its occurrences in `columns`.
        count: usize,
        /// The other columns of the analysis in which it occurs.
        other_columns: Vec<String>,
    },
    /// The file declares a weight variable, and the analysis neither uses nor ignores it.
    #[error(
        "the file declares `{name}` as its weight variable; to use it as sampling weights, specify \
         option `weights = \"{name}\"`, or to analyse the rows unweighted, option `weights = \"none\"`",
        name = truncate_text(column)
    )]
    #[non_exhaustive]
    DeclaredWeight {
        /// The weight variable.
        column: String,
    },
    /// A stream could not be read or written.
    #[error(transparent)]
    Stream(#[from] std::io::Error),
}

/// The reason that a cell's value is invalid.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidCellReason {
    /// Text among numbers.
    #[error("is not a number; correct it, declare it a missing code (option `na`), or skip its line (option `skip`)")]
    NotANumber,
    /// Text in a matrix, where no entry can be missing.
    #[error("is not a number; correct it")]
    NotAnEntry,
    /// An infinite number.
    #[error("is infinite; correct it, or declare it a missing code (option `na`)")]
    Infinite,
    /// A point or comma that could be a decimal separator or a thousands separator.
    #[error(
        "has a point or comma that could be a decimal or a thousands separator; use one decimal separator \
         throughout, and specify it (option `decimal`)"
    )]
    AmbiguousSeparator,
    /// Text labels of responses, whose order is unknown.
    #[error(
        "is not a number; if the column holds response labels, list them from lowest to highest (option `levels`). \
         It holds {}",
        format_quoted_names(found)
    )]
    #[non_exhaustive]
    Labels {
        /// The first few distinct labels.
        found: Vec<String>,
    },
    /// A response that is not one of the specified levels.
    #[error(
        "is not one of the stated levels; add it to them (option `levels`), or declare it a missing code (option `na`)"
    )]
    UnknownLevel,
    /// Further rows of headings under the names, as Qualtrics writes them.
    #[error(
        "belongs to a second header row; delete the extra headings, or skip them (option `skip = [{}]`)",
        join_items(lines, ", ")
    )]
    #[non_exhaustive]
    SecondHeader {
        /// The lines on which the extra rows start.
        lines: Vec<usize>,
    },
    /// A row of totals or means under the respondents.
    #[error("marks a row that summarises the others; delete it, or skip it (option `skip = {line}`)")]
    #[non_exhaustive]
    SummaryRow {
        /// The line on which the row starts.
        line: usize,
    },
    /// A group's label that differs from another only in case or spacing.
    #[error("looks like the group `{}`; spell them alike, or tell them further apart", truncate_text(other))]
    #[non_exhaustive]
    SimilarGroupLabel {
        /// The earlier spelling.
        other: String,
    },
    /// Bytes that are not UTF-8.
    #[error(
        "is not valid UTF-8; specify the encoding of the data (such as option `encoding = \"windows-1252\"`), \
         or save the file as UTF-8 (in Excel, as \"CSV UTF-8\")"
    )]
    Undecodable,
    /// A formula whose result the workbook does not store, as when a script wrote it.
    #[error(
        "denotes a formula with no cached value; open the workbook in a spreadsheet program, recalculate its \
         formulas and save it, or replace them by their values"
    )]
    UncachedFormula,
    /// A reliability where a variance belongs.
    #[error(
        "is on the diagonal but looks like a reliability; put 1 there, or if the diagonal does hold variances, \
         write them with a leading zero and three decimals, as in 0.850"
    )]
    Reliability,
}

fn format_column_suggestion(nearest: Option<&str>, available: &[String]) -> String {
    let suggestion = match nearest {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("they have {}.", format_quoted_names(available)),
    };
    if available.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
        format!("{suggestion} The header {}", InvalidCellReason::Undecodable)
    } else {
        suggestion
    }
}

fn format_quoted_names(names: &[String]) -> String {
    const MAX_NAMES: usize = 12;
    let quoted_names = names.iter().take(MAX_NAMES).map(|name| format!("`{}`", truncate_text(name)));
    join_items(quoted_names, ", ") + if names.len() > MAX_NAMES { " and more" } else { "" }
}
