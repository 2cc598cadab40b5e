//! Divides a printed table into the names, the rows of the matrix, and the means and standard deviations around it.

use super::row::{MatrixEntry, PrintedRow, parse_ordinal, split_ordinal};
use crate::base::error::ReadError;
use crate::data::read::input_format::InputFormat;

/// A row or column that describes the variables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DescriptiveStatistic {
    Mean,
    Deviation,
    /// A statistic that no model uses, such as a reliability.
    Other,
}

impl DescriptiveStatistic {
    fn from_label(label: &str) -> Option<Self> {
        let letters: String = label.to_lowercase().chars().filter(|c| !" .:_'’".contains(*c)).collect();
        match letters.as_str() {
            "m" | "mean" | "means" => Some(Self::Mean),
            "sd" | "sds" | "std" | "stdev" | "stddev" | "stddeviation" | "standarddeviation" | "standarddeviations" => {
                Some(Self::Deviation)
            }
            "n" | "α" | "ω" | "alpha" | "omega" | "cronbachsα" | "cronbachsalpha" | "reliability" | "cr" | "ave"
            | "skew" | "skewness" | "kurtosis" | "min" | "max" | "median" => Some(Self::Other),
            _ => None,
        }
    }
}

/// The entries of a variable's row that belong to the matrix.
#[derive(Clone, Copy)]
pub(super) struct MatrixRow<'a> {
    pub line: usize,
    pub entries: &'a [MatrixEntry<'a>],
}

pub(super) struct MatrixLayout<'a> {
    pub names: Vec<String>,
    /// One for each name.
    pub rows: Vec<MatrixRow<'a>>,
    pub statistics: Vec<(DescriptiveStatistic, Vec<&'a MatrixEntry<'a>>)>,
}

impl<'a> MatrixLayout<'a> {
    pub fn new(
        rows: &'a [PrintedRow<'a>],
        input_format: InputFormat,
        with_statistics: bool,
    ) -> Result<Self, ReadError> {
        let (header, body) = split_header(rows, input_format)?;
        let create_error = |line, reason| ReadError::Layout { location: input_format.locate_row(line), reason };
        // A name that heads both a row and a column is a variable's.
        let statistic = |name: &str, is_repeated: bool| {
            if with_statistics && !is_repeated { DescriptiveStatistic::from_label(name) } else { None }
        };

        let mut statistics = Vec::new();
        let mut variables = Vec::new();
        for row in body {
            match statistic(&row.label, row.ordinal.is_some() || header.names.contains(&row.label)) {
                Some(statistic) => statistics.push((statistic, row.entries.iter().collect())),
                None => variables.push(row),
            }
        }
        let labels: Vec<&str> = variables.iter().map(|row| row.label.as_str()).collect();
        let first_line = variables.first().ok_or(ReadError::Empty { what: "rows of a matrix" })?.record.line;
        let has_labels = 2 * labels.iter().filter(|label| !label.is_empty()).count() > labels.len();
        if let Some(row) = variables.iter().find(|row| row.label.is_empty() == has_labels) {
            let reason = if has_labels {
                "the row does not start with a name, though the others do; add it".to_owned()
            } else {
                format!("`{}` is not a number, and the other rows do not start with a name; correct it", row.label)
            };
            return Err(create_error(row.record.line, reason));
        }

        let mut rows: Vec<MatrixRow> =
            variables.iter().map(|row| MatrixRow { line: row.record.line, entries: &row.entries }).collect();
        let mut columns = header.names.as_slice();
        let has_corner = has_labels && header.has_corner(&labels);
        columns = &columns[usize::from(has_corner)..];
        for from_front in [true, false] {
            while let Some((name, others)) = if from_front { columns.split_first() } else { columns.split_last() } {
                let is_variable = labels.contains(&name.as_str()) || (!has_labels && columns.len() <= rows.len());
                let Some(statistic) = statistic(name, is_variable) else { break };
                let take = |row: &mut MatrixRow<'a>| {
                    let entry = if from_front { row.entries.split_off_first() } else { row.entries.split_off_last() };
                    entry.ok_or_else(|| {
                        create_error(row.line, format!("the row has nothing under `{name}`; fill it in"))
                    })
                };
                statistics.push((statistic, rows.iter_mut().map(take).collect::<Result<_, _>>()?));
                columns = others;
            }
        }

        let names = if has_labels {
            resolve_names(&variables, columns).map_err(|(line, reason)| create_error(line, reason))?
        } else if columns.is_empty() || header.is_numbered {
            let reason = "the matrix has no names; add a header row, or start each row with its name";
            return Err(create_error(first_line, reason.to_owned()));
        } else {
            columns.to_vec()
        };
        // A triangle without its diagonal has one empty row, which is often left out.
        if names.len() == rows.len() + 1 && rows.iter().any(|row| row.entries.len() == 1) {
            let is_lower = rows[0].entries.len() == 1;
            rows.insert(if is_lower { 0 } else { rows.len() }, MatrixRow { line: first_line, entries: &[] });
        }
        if names.len() != rows.len() {
            let reason = format!(
                "a matrix of {} variables needs as many rows, but there are {}; if they are respondents, \
                 read them as raw data",
                names.len(),
                rows.len()
            );
            return Err(create_error(first_line, reason));
        }
        Ok(Self { names, rows, statistics })
    }
}

#[derive(Default)]
struct MatrixHeader {
    /// The cells that are not empty.
    names: Vec<String>,
    /// Whether the variables' columns are headed 1, 2, 3.
    is_numbered: bool,
    /// Whether the first name may be the heading of the column of row labels.
    may_have_corner: bool,
}

impl MatrixHeader {
    fn new(row: &PrintedRow, first_row: Option<&PrintedRow>, input_format: InputFormat) -> Self {
        let cells = row.record.texts().filter(|text| !text.is_empty());
        let first_cell = row.record.texts().position(|text| !text.is_empty()).unwrap_or(0);
        let first_entry = first_row.and_then(|row| row.entries.first());
        Self {
            names: cells.map(|text| split_ordinal(&text).1.to_owned()).collect(),
            is_numbered: is_numbered(row),
            may_have_corner: input_format.is_whitespace_delimited()
                || first_entry.is_none_or(|entry| first_cell < entry.cell_index),
        }
    }

    fn has_corner(&self, labels: &[&str]) -> bool {
        let is_corner = |name: &String| {
            !labels.contains(&name.as_str())
                && DescriptiveStatistic::from_label(name).is_none()
                && parse_ordinal(name).is_none()
        };
        self.may_have_corner && self.names.first().is_some_and(is_corner)
    }
}

/// Whether the row counts 1, 2, 3 with at most words around the count.
fn is_numbered(row: &PrintedRow) -> bool {
    let numbers = row.entries.iter().filter(|entry| entry.text.contains(|c: char| c.is_ascii_digit()));
    let ordinals: Vec<_> = numbers.map(|entry| parse_ordinal(&entry.text)).collect();
    ordinals.len() > 1 && (1..).zip(ordinals).all(|(count, ordinal)| ordinal == Some(count))
}

/// The header, if there is one, and the rows under it, without the titles above and the notes below.
fn split_header<'a>(
    rows: &'a [PrintedRow<'a>],
    input_format: InputFormat,
) -> Result<(MatrixHeader, &'a [PrintedRow<'a>]), ReadError> {
    // Split at its spaces, a title that mentions a year looks like a row.
    let has_values =
        |row: &PrintedRow| row.has_values() && !(input_format.is_whitespace_delimited() && row.has_words());
    let numbered = rows.iter().take_while(|row| !has_values(row)).count();
    let numbered = rows.iter().take(numbered + 1).position(is_numbered);
    let start = numbered.map_or(0, |header| header + 1);
    let first = (start..rows.len()).find(|&row| has_values(&rows[row])).ok_or(ReadError::Empty { what: "numbers" })?;
    let last = rows.iter().rposition(PrintedRow::has_values).unwrap_or(first);

    // The empty row of a triangle may be printed as a bare label.
    let is_label = |row: &PrintedRow| {
        row.entries.is_empty()
            && (row.ordinal.is_some() || rows[..first].iter().any(|above| contains_label(above, row)))
    };
    let first = first - usize::from(first > start && is_label(&rows[first - 1]));
    let last = last + usize::from(rows.get(last + 1).is_some_and(is_label));
    let body = &rows[first..=last];

    let contains_any_label = |above: &&PrintedRow| body.iter().any(|row| contains_label(above, row));
    let is_wide = |above: &&PrintedRow| {
        above.record.count_filled() > 1 && (!input_format.is_whitespace_delimited() || body[0].label.is_empty())
    };
    let above = &rows[..first];
    let header = numbered.map(|header| &rows[header]).or_else(|| above.iter().rfind(contains_any_label));
    let header = header.or_else(|| above.iter().rfind(is_wide));
    let first_row = body.iter().find(|row| !row.entries.is_empty());
    Ok((header.map_or_else(MatrixHeader::default, |header| MatrixHeader::new(header, first_row, input_format)), body))
}

/// Whether one of several cells of `header` repeats the label of `row`.
fn contains_label(header: &PrintedRow, row: &PrintedRow) -> bool {
    !row.label.is_empty() && header.record.count_filled() > 1 && header.record.texts().any(|text| text == row.label)
}

/// Returns the variables' names from labelled `rows`. The `columns` must be the same variables in the same order.
fn resolve_names(rows: &[&PrintedRow], columns: &[String]) -> Result<Vec<String>, (usize, String)> {
    let mut names: Vec<String> = rows.iter().map(|row| row.label.clone()).collect();
    let first_ordinal = rows[0].ordinal.unwrap_or(1);
    if let Some((row, _)) = rows.iter().zip(1..).find(|(row, count)| row.ordinal.is_some_and(|number| number != *count))
    {
        let reason = if first_ordinal == 1 { "the rows are not numbered in order" } else { "row 1 is missing" };
        return Err((row.record.line, format!("{reason}; give each variable a row, in the order of the columns")));
    }
    if !columns.iter().any(|column| names.contains(column)) {
        // Short names over long labels are the ones that a model can use.
        let are_short_names = columns.len() == names.len() && columns.iter().all(|name| parse_ordinal(name).is_none());
        let has_long_labels = names.iter().any(|name| name.contains(' '));
        return Ok(if are_short_names && has_long_labels { columns.to_vec() } else { names });
    }
    let lacks_first_row = !names.contains(&columns[0]) && columns.get(1) == names.first();
    if lacks_first_row {
        names.insert(0, columns[0].clone());
    }
    let lacks_first_column = names.get(1) == columns.first() && !columns.contains(&names[0]);
    let skipped = usize::from(lacks_first_column);
    if let Some(position) = names[skipped..].iter().zip(columns).position(|(name, column)| name != column) {
        let row = rows[position + skipped - usize::from(lacks_first_row)];
        let column = &columns[position];
        let reason =
            format!("row `{}` is where the header has `{column}`; use the same names in the same order", row.label);
        return Err((row.record.line, reason));
    }
    names.extend(columns.iter().skip(names.len() - skipped).cloned());
    Ok(names)
}
