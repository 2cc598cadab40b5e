//! Evaluates model fit for each row of a table of published results (chi-square, df, N), without simulation.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::reported::{REPORTABLE_INDICES, validate_argument};
use super::{Appraisal, FixedRule, Grade, ReportedFit, TSize};
use crate::base::error::{Error, InvalidCellReason, ReadError, Result};
use crate::data::Data;
use crate::moments::Convention;
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

const REQUIRED_COLUMNS: [&str; 3] = ["chisq", "df", "n"];
const OPTIONAL_COLUMNS: [&str; 7] = ["label", "baseline_chisq", "baseline_df", "groups", "items", "factors", "npar"];

/// The appraisals of many published results.
///
/// The table needs the columns `chisq`, `df` and `n`. It may have `label`, `baseline_chisq`, `baseline_df`, `groups`,
/// `items`, `factors`, `npar`, and any index that [`ReportedFit::index`] accepts; their values may be missing. Headings
/// are case-insensitive, and a dot, space or hyphen is read as `_`. Empty rows are skipped.
///
/// ```
/// use esem::cutoffs::Appraisals;
/// use esem::data::Data;
/// use esem::solution::Convention;
///
/// let results = Data::from_columns([("chisq", [85.3, -1.0]), ("df", [24.0, 35.0]), ("n", [301.0, 75.0])])?;
/// let appraisals = Appraisals::from_data(&results, Convention::Standard)?;
/// assert!(appraisals.rows[0].appraisal.is_some());
/// assert!(appraisals.rows[1].error.is_some());
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Appraisals {
    /// One for each row of the table that is not empty, in order.
    pub rows: Vec<AppraisedRow>,
    /// The headings of unrecognised columns, which may be misspelt.
    pub ignored_columns: Vec<String>,
}

/// One row's appraisal, or the error that prevented it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AppraisedRow {
    /// The row number, from 1.
    pub row: usize,
    /// The row's value in the column `label`.
    pub label: Option<String>,
    /// The appraisal, unless the row is invalid.
    pub appraisal: Option<Appraisal>,
    /// The error message, if the row is invalid.
    pub error: Option<String>,
}

impl Appraisals {
    /// Appraises each row. An invalid row records its error and does not affect the others.
    ///
    /// # Errors
    /// If a required column is missing, or two headings denote the same column.
    pub fn from_data(data: &Data, convention: Convention) -> Result<Self> {
        let row_count =
            data.rows().ok_or_else(|| Error::argument("data", "must be a table with one result in each row"))?;
        let columns = ResultColumns::from_data(data)?;
        let labels = columns.headings.get("label").map(|heading| data.text(heading)).transpose()?;
        let appraise_row = |row: usize| {
            // Reading the row separately keeps non-numeric values in other rows from invalidating it.
            let result =
                data.select_rows(&[row]).and_then(|cells| columns.read_fit(&cells)?.convention(convention).appraise());
            AppraisedRow {
                row: row + 1,
                label: labels.as_ref().map(|labels| labels[row].clone()).filter(|label| !label.is_empty()),
                error: result.as_ref().err().map(Error::to_string),
                appraisal: result.ok(),
            }
        };
        let values = data.names().iter().map(|heading| data.text(heading)).collect::<Result<Vec<_>>>()?;
        let has_content = |heading: &String| {
            !heading.is_empty() || data.text(heading).is_ok_and(|column| !column.concat().is_empty())
        };
        let non_empty_rows = (0..row_count).filter(|&row| values.iter().any(|column| !column[row].is_empty()));
        Ok(Self {
            rows: non_empty_rows.map(appraise_row).collect(),
            ignored_columns: columns.ignored.into_iter().filter(has_content).collect(),
        })
    }

    /// Returns a table with the main results of each valid row.
    pub fn table(&self) -> Table {
        let format_t_size = |t_size: Option<TSize>| {
            let grade = t_size.and_then(|t_size| t_size.grade).map_or_else(Cell::empty, Cell::text);
            [Cell::bounded(t_size.map(|t_size| t_size.value), 3), grade]
        };
        let create_row = |row: &AppraisedRow| {
            let Appraisal { n, indices, fixed, equivalence, .. } = row.appraisal.as_ref()?;
            let classifications = fixed.iter().filter(|classification| classification.rule == FixedRule::HuBentler);
            let rule_count = classifications.clone().count();
            let met_count = classifications.filter(|classification| classification.grade == Grade::Good).count();
            let name = row.label.clone().unwrap_or_else(|| format!("Row {}", row.row));
            let test = cells![name, Cell::fixed(indices.chisq, 2), Cell::fixed(indices.df, 0), Cell::count(*n)];
            let close_fit_cells = cells![
                Cell::bounded(indices.rmsea, 3),
                Cell::p(indices.rmsea_pvalue),
                format!("{met_count} of {rule_count}")
            ];
            let t_sizes = [equivalence.map(|test| test.rmsea), equivalence.and_then(|test| test.cfi)];
            Some(test.into_iter().chain(close_fit_cells).chain(t_sizes.into_iter().flat_map(format_t_size)))
        };
        Table::new("Published results", ["Model", "χ²", "df", "N", "RMSEA", "p (close)", "Rules met"])
            .group("T-size RMSEA", ["Value", "Fit"])
            .group("T-size CFI", ["Value", "Fit"])
            .rows(self.rows.iter().filter_map(create_row))
            .note("The rules are Hu and Bentler's (1999) rules of thumb, for the indices that are known.")
    }

    /// Returns a report with the table and the warnings.
    pub fn report(&self) -> Report {
        Report::default().table(self.table()).warnings(self.warnings())
    }

    /// Returns the errors and warnings of all rows, and the names of any ignored columns.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for AppraisedRow { row, appraisal, error, .. } in &self.rows {
            if let Some(error) = error {
                warnings.push(format!("Row {row} was left out: {error}"));
            }
            if let Some(appraisal) = appraisal {
                warnings.extend(appraisal.warnings.iter().map(|warning| format!("Row {row}: {warning}")));
            }
        }
        let ignored_names = self.ignored_columns.join(", ");
        if !ignored_names.is_empty() {
            warnings.push(format!("Columns not used: {ignored_names}"));
        }
        warnings
    }
}

impl fmt::Display for Appraisals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}

struct ResultColumns<'a> {
    /// The heading in the table of each recognised column, by its normalised name.
    headings: BTreeMap<&'static str, &'a str>,
    ignored: Vec<String>,
}

impl<'a> ResultColumns<'a> {
    fn from_data(data: &'a Data) -> Result<Self> {
        let mut columns = Self { headings: BTreeMap::new(), ignored: Vec::new() };
        for heading in data.names() {
            let key = heading.to_ascii_lowercase().replace(['.', ' ', '-'], "_");
            let mut recognised_names =
                REQUIRED_COLUMNS.into_iter().chain(OPTIONAL_COLUMNS).chain(REPORTABLE_INDICES.map(|(name, _)| name));
            let Some(name) = recognised_names.find(|&name| name == key) else {
                columns.ignored.push(heading.clone());
                continue;
            };
            if let Some(other) = columns.headings.insert(name, heading) {
                return Err(Error::argument(
                    name,
                    format!("the columns {other:?} and {heading:?} both specify it; remove one"),
                ));
            }
        }
        match REQUIRED_COLUMNS.into_iter().find(|name| !columns.headings.contains_key(name)) {
            Some(name) => Err(Error::argument(name, "no column has this heading; the table needs chisq, df and n")),
            None => Ok(columns),
        }
    }

    /// Reads the reported values from `row`, a table of one row.
    fn read_fit(&self, row: &Data) -> Result<ReportedFit> {
        let read_number = |name: &str| -> Result<Option<f64>> {
            let Some(heading) = self.headings.get(name) else { return Ok(None) };
            match row.numeric(heading) {
                Ok(cells) => Ok(cells.first().copied().filter(|value| !value.is_nan())),
                Err(error @ Error::Read(ReadError::Cell { reason: InvalidCellReason::AmbiguousSeparator, .. })) => {
                    Err(error)
                }
                // The reader's other error messages apply to item responses.
                Err(_) => Err(Error::argument(name, format!("{:?} is not a number", row.text(heading)?.concat()))),
            }
        };
        let read_count = |name: &str| read_number(name)?.map(|value| convert_to_count(name, value)).transpose();
        let create_missing_error = |name: &str| Error::argument(name, "the value is missing");

        let chisq = read_number("chisq")?.ok_or_else(|| create_missing_error("chisq"))?;
        let df = read_count("df")?.ok_or_else(|| create_missing_error("df"))?;
        let n = read_count("n")?.ok_or_else(|| create_missing_error("n"))?;
        let mut fit = ReportedFit::new(chisq, df, n);
        fit = match (read_number("baseline_chisq")?, read_count("baseline_df")?) {
            (Some(chisq), Some(df)) => fit.baseline(chisq, df),
            (Some(_), None) => return Err(Error::argument("baseline_df", "is required with baseline_chisq")),
            (None, _) => fit,
        };
        fit.tests.groups = read_count("groups")?.unwrap_or(1);
        fit.tests.variables = read_count("items")?;
        fit.factors = read_count("factors")?;
        fit.free_parameters = read_count("npar")?;
        for (name, _) in REPORTABLE_INDICES {
            fit.indices.extend(read_number(name)?.map(|value| (name.to_owned(), value)));
        }
        Ok(fit)
    }
}

fn convert_to_count(name: &str, value: f64) -> Result<usize> {
    validate_argument(value.fract() == 0.0 && (0.0..usize::MAX as f64).contains(&value), name, value, "a count")?;
    Ok(value as usize)
}
