//! Covariance and correlation matrices as they are printed in papers and by other programs.

mod layout;
mod row;

use nalgebra::DMatrix;

pub(super) use row::count_entries;

use super::Reader;
use super::grid::RecordGrid;
use super::input_format::InputFormat;
use super::number::{DecimalSeparators, SeparatorEvidence, could_be_thousands};
use crate::base::error::{Error, InvalidCellReason, ReadError, Result};
use crate::base::limits;
use crate::data::Summary;
use crate::data::column::CellFormat;
use layout::{DescriptiveStatistic, MatrixLayout};
use row::{EntryValue, MatrixEntry, PrintedRow, is_horizontal_rule};

pub(super) fn read_matrix(grid: &RecordGrid, reader: &Reader, n: usize) -> Result<Summary> {
    let separators = DecimalSeparators::new(reader.decimal);
    let records = grid.records.iter().filter(|record| !is_horizontal_rule(record));
    let rows: Vec<PrintedRow> = records.map(|record| PrintedRow::new(record, grid.input_format, separators)).collect();
    let numbers = rows.iter().flat_map(|row| &row.entries).filter_map(MatrixEntry::number);
    let evidence = reader.decimal.is_none().then(|| SeparatorEvidence::from_numbers(numbers));
    let summarise = |with_statistics| {
        let layout = MatrixLayout::new(&rows, grid.input_format, with_statistics)?;
        PrintedMatrix { layout, input_format: grid.input_format, evidence }.to_summary(n)
    };
    // A last row labelled N or M may be a variable, so a failure is retried without descriptive statistics.
    summarise(true).or_else(|error| summarise(false).map_err(|_| error))
}

/// The parts of each row that are printed, relative to the diagonal.
#[derive(Debug, Clone, Copy)]
struct MatrixShape {
    left: bool,
    diagonal: bool,
    right: bool,
}

impl MatrixShape {
    const ALL: [Self; 6] = [
        Self { left: true, diagonal: true, right: true },
        Self { left: true, diagonal: true, right: false },
        Self { left: false, diagonal: true, right: true },
        Self { left: true, diagonal: false, right: true },
        Self { left: true, diagonal: false, right: false },
        Self { left: false, diagonal: false, right: true },
    ];

    fn columns(self, row: usize, size: usize) -> impl Iterator<Item = usize> {
        let left = if self.left { 0..row } else { 0..0 };
        let right = if self.right { row + 1..size } else { 0..0 };
        left.chain(self.diagonal.then_some(row)).chain(right)
    }
}

struct PrintedMatrix<'a> {
    layout: MatrixLayout<'a>,
    input_format: InputFormat,
    /// `None` if the caller specified the decimal separator.
    evidence: Option<SeparatorEvidence>,
}

impl PrintedMatrix<'_> {
    fn to_summary(&self, n: usize) -> Result<Summary> {
        let names = &self.layout.names;
        Error::check_limit("variables in a matrix", names.len(), limits::ITEMS)?;
        let mut summary = Summary::new(names, self.read_entries()?, n)?;
        if let Some(means) = self.read_statistic(DescriptiveStatistic::Mean)? {
            summary = summary.with_means(means)?;
        }
        match self.read_statistic(DescriptiveStatistic::Deviation)? {
            Some(deviations) if !are_roots_of_diagonal(&deviations, &summary) || summary.is_correlation() => {
                summary.with_standard_deviations(deviations)
            }
            _ => Ok(summary),
        }
    }

    fn read_entries(&self) -> Result<DMatrix<f64>> {
        let MatrixLayout { names, rows, .. } = &self.layout;
        let size = names.len();
        let shape = self.detect_shape()?;
        let mut cells = vec![None; size * size];
        for (i, row) in rows.iter().enumerate() {
            for (j, entry) in shape.columns(i, size).zip(row.entries) {
                // Dashes may also fill the half that is left out.
                cells[i * size + j] = Some(entry).filter(|entry| !matches!(entry.value, EntryValue::Blank));
            }
        }
        self.validate_diagonal(&cells.iter().step_by(size + 1).copied().collect::<Vec<_>>())?;
        let mut matrix = DMatrix::identity(size, size);
        for (i, j) in (0..size).flat_map(|i| (0..size).map(move |j| (i, j))) {
            let get_entry = |row: usize, column: usize| Some((cells[row * size + column]?, &names[column]));
            match get_entry(i, j).or(get_entry(j, i)) {
                Some((entry, column)) => matrix[(i, j)] = self.read_number(entry, column)?,
                None if i == j => {}
                None => {
                    let reason = format!("the entry for `{}` and `{}` is missing; fill it in", names[i], names[j]);
                    return Err(self.create_layout_error(rows[if shape.left { j } else { i }].line, reason));
                }
            }
        }
        Ok(matrix)
    }

    /// Returns the shape that matches the rows' lengths, or an error at the first mismatch with the closest shape.
    fn detect_shape(&self) -> Result<MatrixShape> {
        let MatrixLayout { names, rows, .. } = &self.layout;
        let count_expected_entries = |shape: MatrixShape, row| shape.columns(row, names.len()).count();
        let find_mismatches =
            |shape| (0..rows.len()).filter(move |&row| rows[row].entries.len() != count_expected_entries(shape, row));
        let closest = MatrixShape::ALL
            .into_iter()
            .min_by_key(|&shape| find_mismatches(shape).count())
            .unwrap_or(MatrixShape::ALL[0]);
        let Some(row) = find_mismatches(closest).next() else { return Ok(closest) };
        let name = &names[row];
        let actual = rows[row].entries.len();
        let expected = count_expected_entries(closest, row);
        let reason = format!(
            "row `{name}` has {actual} entries where {expected} are needed for a full matrix or a triangle \
             of {} variables",
            names.len()
        );
        Err(self.create_layout_error(rows[row].line, reason))
    }

    /// Rejects reliabilities on the diagonal, which papers often print and which would be read as variances.
    fn validate_diagonal(&self, diagonal: &[Option<&MatrixEntry>]) -> Result<()> {
        let could_be_reliability = |entry: &MatrixEntry| {
            entry.number().is_some_and(|(value, format)| {
                let is_short = matches!(format, CellFormat::Point(..=2) | CellFormat::Comma(..=2));
                (0.5..1.0).contains(&value) && (is_short || entry.text.starts_with(['.', ',']))
            })
        };
        let iterate_diagonal_entries =
            || diagonal.iter().zip(&self.layout.names).filter_map(|(entry, name)| Some(((*entry)?, name)));
        let variances =
            || iterate_diagonal_entries().filter(|(entry, _)| entry.number().is_none_or(|(value, _)| value != 1.0));
        let are_reliabilities = variances().all(|(entry, _)| could_be_reliability(entry));
        let is_suspect = |entry: &MatrixEntry| matches!(entry.value, EntryValue::Bracketed) || are_reliabilities;
        if let Some((entry, name)) = variances().find(|(entry, _)| is_suspect(entry)) {
            return Err(self.create_cell_error(entry, name, InvalidCellReason::Reliability));
        }
        // A blank on the diagonal denotes 1, which only correlations allow.
        match diagonal.iter().position(Option::is_none) {
            Some(row) if variances().any(|(entry, _)| entry.number().is_some()) => {
                let reason = format!("the variance of `{}` is missing; fill it in", self.layout.names[row]);
                Err(self.create_layout_error(self.layout.rows[row].line, reason))
            }
            _ => Ok(()),
        }
    }

    fn read_statistic(&self, requested: DescriptiveStatistic) -> Result<Option<Vec<f64>>> {
        let mut matches = self.layout.statistics.iter().filter(|(statistic, _)| *statistic == requested);
        let Some((_, entries)) = matches.next() else { return Ok(None) };
        if let Some(entry) = matches.find_map(|(_, entries)| entries.first()) {
            return Err(self
                .create_layout_error(entry.line, "means or standard deviations are given twice; keep one set".into()));
        }
        let heading = if requested == DescriptiveStatistic::Mean { "M" } else { "SD" };
        entries.iter().map(|entry| self.read_number(entry, heading)).collect::<Result<_>>().map(Some)
    }

    fn read_number(&self, entry: &MatrixEntry, column: &str) -> Result<f64> {
        let Some((value, format)) = entry.number() else {
            return Err(self.create_cell_error(entry, column, InvalidCellReason::NotAnEntry));
        };
        if could_be_thousands(value, format) && self.evidence.is_some_and(|evidence| !evidence.supports(format)) {
            return Err(self.create_cell_error(entry, column, InvalidCellReason::AmbiguousSeparator));
        }
        Ok(value)
    }

    fn create_cell_error(&self, entry: &MatrixEntry, column: &str, reason: InvalidCellReason) -> Error {
        let location = self.input_format.locate_row(entry.line);
        let value = entry.text.clone().into_owned();
        ReadError::Cell { location, column: column.to_owned(), value, reason }.into()
    }

    fn create_layout_error(&self, line: usize, reason: String) -> Error {
        ReadError::Layout { location: self.input_format.locate_row(line), reason }.into()
    }
}

/// Whether the standard deviations equal the square roots of the variances, to printing accuracy.
fn are_roots_of_diagonal(deviations: &[f64], summary: &Summary) -> bool {
    let variances = summary.covariance().diagonal();
    deviations.len() == variances.len()
        && deviations.iter().zip(&variances).all(|(sd, variance)| (sd - variance.sqrt()).abs() <= 0.006 + 0.01 * sd)
}
