//! [`ReaderOptions`]: the serialisable options for reading a data file or frame, such as missing-value codes.

use std::fmt;
use std::io::stdin;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::input::{Content, Input};
use crate::analysis::Origin;
use crate::base::error::{Error, Result};
use crate::base::options::{as_text, require};
use crate::data::{Data, Reader, Summary};

/// The start of the stored argument that holds the missing codes of named columns.
const COLUMN_CODES_PREFIX: &str = "--na=";

/// The choices of a [`Reader`] as serialisable values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Data"))]
#[serde(default)]
#[non_exhaustive]
pub struct ReaderOptions {
    /// The data file is a covariance or correlation matrix
    #[cfg_attr(feature = "cli", arg(long, requires = "n"))]
    pub cov: bool,

    /// The number of cases of a matrix; one per group
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_delimiter = ','))]
    pub n: Vec<usize>,

    /// The matrix of a further group; one entry for each
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    pub next_group: Vec<PathBuf>,

    /// Further missing codes, in all columns (-8,-9) or in those named (q1:q6,sex=9); it can be repeated
    #[cfg_attr(feature = "cli", arg(long, value_name = "[COLUMNS=]a,b", allow_hyphen_values = true))]
    #[serde(with = "as_text")]
    pub na: Vec<MissingCodeList>,

    /// Accept as scores the values that look like missing codes
    #[cfg_attr(feature = "cli", arg(long))]
    pub keep_outliers: bool,

    /// The columns of a file with no header row, in which * is a missing value
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b,c", value_delimiter = ','))]
    pub names: Vec<String>,

    /// The encoding of a text or Stata file, such as windows-1252 (default: UTF-8)
    #[cfg_attr(feature = "cli", arg(long, value_name = "E"))]
    pub encoding: Option<String>,

    /// Response labels from lowest to highest, which are read as 1, 2, ...
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b,c", value_delimiter = ','))]
    #[serde(with = "as_text")]
    pub levels: Vec<String>,

    /// The field delimiter, or `tab`
    #[cfg_attr(feature = "cli", arg(long, value_name = "CHAR", value_parser = parse_delimiter))]
    pub delimiter: Option<char>,

    /// The decimal separator
    #[cfg_attr(feature = "cli", arg(long, value_name = "CHAR"))]
    pub decimal: Option<char>,

    /// The sheet of a workbook
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    #[serde(with = "as_text")]
    pub sheet: Option<String>,

    /// The lines of the file to skip, counted from 1
    #[cfg_attr(feature = "cli", arg(long, value_name = "2,3", value_delimiter = ','))]
    pub skip: Vec<usize>,
}

#[cfg(feature = "cli")]
fn parse_delimiter(text: &str) -> Result<char, std::char::ParseCharError> {
    if matches!(text, "tab" | "\\t") { Ok('\t') } else { text.parse() }
}

/// Missing codes for some or all columns. It parses from and prints as `[COLUMNS=]CODES`, each a list with commas.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MissingCodeList {
    /// Names and ranges. Empty for all columns.
    pub columns: Vec<String>,
    /// The codes.
    pub codes: Vec<String>,
}

impl FromStr for MissingCodeList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (columns, codes) = text.split_once('=').unwrap_or(("", text));
        if !columns.is_empty() && (codes.is_empty() || codes.contains('=')) {
            let message = "expected COLUMNS=CODES, as in q1:q6=8,9, with one entry for each set of columns";
            return Err(Error::argument("na", message));
        }
        let split_list = |list: &str| list.split_terminator(',').map(str::to_owned).collect();
        Ok(Self { columns: split_list(columns), codes: split_list(codes) })
    }
}

impl fmt::Display for MissingCodeList {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}={}", self.columns.join(","), self.codes.join(","))
    }
}

impl ReaderOptions {
    /// Reads `columns` of `input`, or all if that is `None`.
    pub(super) fn read(&self, input: &Input, columns: Option<Vec<String>>) -> Result<Arc<Data>> {
        require("next_group", !self.next_group.is_empty(), "option `cov`", self.cov)?;
        require("n", !self.n.is_empty(), "option `cov`; the rows of raw data are counted", self.cov)?;
        let mut reader = self.build_reader();
        if let (true, Some(path)) = (self.cov, input.path()) {
            return self.read_matrices(&reader, path).map(Arc::new);
        }
        if let Some(columns) = columns {
            reader = reader.columns(columns);
        }
        let mut data = match &input.content {
            Content::Path(path) if is_standard_input(path) => reader.read(stdin().lock())?,
            Content::Path(path) => reader.read_path(path)?,
            Content::Frame(frame) => {
                self.reject_file_options()?;
                reader.read_frame(frame)?
            }
            Content::Data(data) if *self == Self::default() => return Ok(Arc::clone(data)),
            Content::Data(_) => {
                return Err(input.create_error("the options for reading data require a file or a frame"));
            }
            _ => return Err(input.create_error("expected a data frame, a covariance matrix or a file")),
        };
        if self.keep_outliers {
            data = data.keep_outliers();
        }
        Ok(Arc::new(data))
    }

    fn reject_file_options(&self) -> Result<()> {
        let file_options = [
            ("cov", self.cov),
            ("names", !self.names.is_empty()),
            ("encoding", self.encoding.is_some()),
            ("delimiter", self.delimiter.is_some()),
            ("sheet", self.sheet.is_some()),
            ("skip", !self.skip.is_empty()),
        ];
        file_options.into_iter().try_for_each(|(name, is_set)| require(name, is_set, "the data in a file", false))
    }

    /// Returns these options with the missing-value codes and response labels that a saved fit's data were read with
    /// (`origin`), where they specify none.
    pub(super) fn with_saved_value_coding(&self, origin: &Origin) -> Result<Self> {
        let mut options = self.clone();
        if options.na.is_empty() {
            options.na.push(MissingCodeList { columns: Vec::new(), codes: origin.missing_codes.clone() });
            for text in origin.layout_arguments.iter().filter_map(|flag| flag.strip_prefix(COLUMN_CODES_PREFIX)) {
                options.na.push(text.parse()?);
            }
        }
        if options.levels.is_empty() {
            options.levels.clone_from(&origin.levels);
        }
        Ok(options)
    }

    /// Returns the record of the files of a fit, and of how its data were read.
    pub(super) fn to_origin(&self, model: &str, data: &str) -> Origin {
        let mut origin = Origin::new(model, data);
        origin.missing_codes = self.collect_global_codes();
        origin.levels.clone_from(&self.levels);
        origin.layout_arguments = self.format_layout_arguments();
        origin
    }

    fn collect_global_codes(&self) -> Vec<String> {
        self.na.iter().filter(|list| list.columns.is_empty()).flat_map(|list| list.codes.clone()).collect()
    }

    fn iter_column_codes(&self) -> impl Iterator<Item = &MissingCodeList> {
        self.na.iter().filter(|list| !list.columns.is_empty())
    }

    /// Returns the flags that a saved fit stores as [`Origin::layout_arguments`].
    fn format_layout_arguments(&self) -> Vec<String> {
        fn format_list(flag: &str, values: &[impl ToString]) -> Option<String> {
            let values: Vec<String> = values.iter().map(ToString::to_string).collect();
            (!values.is_empty()).then(|| format!("--{flag}={}", values.join(",")))
        }
        let delimiter = self.delimiter.map(|symbol| if symbol == '\t' { "tab".to_owned() } else { symbol.to_string() });
        let flags = [
            self.cov.then(|| "--cov".to_owned()),
            format_list("n", &self.n),
            format_list("delimiter", delimiter.as_slice()),
            format_list("decimal", self.decimal.as_slice()),
            format_list("sheet", self.sheet.as_slice()),
            format_list("skip", &self.skip),
            format_list("names", &self.names),
            format_list("encoding", self.encoding.as_slice()),
        ];
        let groups = self.next_group.iter().map(|path| format!("--next-group={}", path.display()));
        let column_codes = self.iter_column_codes().map(|list| format!("{COLUMN_CODES_PREFIX}{list}"));
        flags.into_iter().flatten().chain(groups).chain(column_codes).collect()
    }

    fn build_reader(&self) -> Reader {
        let mut reader = Reader::new()
            .missing_codes(self.collect_global_codes())
            .levels(&self.levels)
            .skip_lines(self.skip.iter().copied());
        for list in self.iter_column_codes() {
            reader = reader.column_missing_codes(&list.columns, &list.codes);
        }
        if !self.names.is_empty() {
            reader = reader.names(&self.names);
        }
        if let Some(encoding) = &self.encoding {
            reader = reader.encoding(encoding);
        }
        if let Some(delimiter) = self.delimiter {
            reader = reader.delimiter(delimiter);
        }
        if let Some(separator) = self.decimal {
            reader = reader.decimal(separator);
        }
        if let Some(sheet) = &self.sheet {
            reader = reader.sheet(sheet);
        }
        reader
    }

    fn read_matrices(&self, reader: &Reader, first_path: &Path) -> Result<Data> {
        let paths: Vec<&Path> =
            std::iter::once(first_path).chain(self.next_group.iter().map(PathBuf::as_path)).collect();
        if paths.len() != self.n.len() {
            let message = format!("expected one size per matrix: {} of them, not {}", paths.len(), self.n.len());
            return Err(Error::argument("n", message));
        }
        let read_matrix = |(path, &n): (&&Path, &usize)| match is_standard_input(path) {
            true => reader.read_summary(stdin().lock(), n),
            false => reader.read_summary_path(path, n),
        };
        let mut summaries: Vec<Summary> = paths.iter().zip(&self.n).map(read_matrix).collect::<Result<_>>()?;
        if summaries.len() == 1 {
            return Ok(summaries.remove(0).into());
        }
        Data::from_summaries(paths.iter().map(|path| path.with_extension("").display().to_string()).zip(summaries))
    }
}

fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}
