//! Builds the columns of a table, classifying each cell as a number, a missing value or text.

use super::Reader;
use super::input_format::InputFormat;
use super::missing_codes::{MissingCodes, is_missing_marker};
use super::number::{DecimalSeparators, SeparatorEvidence, could_be_thousands};
use super::recode::Recoder;
use super::records::Record;
use crate::base::error::{ReadError, Result};
use crate::base::text::normalize_name;
use crate::data::column::{CellFormat, Column};
use crate::data::create_unknown_column_error;
use crate::data::table::DataTable;

/// A table that is being filled.
pub(super) struct TableBuilder<'a> {
    table: DataTable,
    /// One for each column of `table`.
    parsers: Vec<CellParser>,
    input_format: InputFormat,
    reader: &'a Reader,
}

impl<'a> TableBuilder<'a> {
    pub fn new(names: &[String], input_format: InputFormat, reader: &'a Reader) -> Result<Self> {
        let names: Vec<String> = names.iter().map(normalize_name).collect();
        let is_requested = |name| reader.columns.as_ref().is_none_or(|requested| requested.contains(name));
        let (selected_indices, omitted_indices): (Vec<usize>, Vec<usize>) =
            (0..names.len()).partition(|&index| is_requested(&names[index]));
        if selected_indices.is_empty() {
            let requested = reader.columns.iter().flatten().next();
            let error = requested
                .map_or(ReadError::Empty { what: "columns" }, |name| create_unknown_column_error(&names, name));
            return Err(error.into());
        }
        let select_names = |indices: &[usize]| indices.iter().map(|&index| names[index].clone()).collect();
        let table = DataTable {
            names: select_names(&selected_indices),
            omitted_names: select_names(&omitted_indices),
            columns: vec![Column::default(); selected_indices.len()],
            is_from_text: input_format != InputFormat::Typed,
            ..DataTable::default()
        };
        let separators = DecimalSeparators::new(reader.decimal);
        let parsers = (selected_indices.iter().zip(MissingCodes::resolve(reader, &names, &selected_indices)?))
            .map(|(&source_index, missing_codes)| CellParser { source_index, separators, missing_codes })
            .collect();
        Ok(Self { table, parsers, input_format, reader })
    }

    pub fn row_count(&self) -> usize {
        self.table.row_count()
    }

    pub fn push_record(&mut self, record: &Record) {
        self.table.source_rows.push(record.line);
        for (column, parser) in self.table.columns.iter_mut().zip(&mut self.parsers) {
            match parser.separators.parse_simple(record.bytes(parser.source_index)) {
                Some((value, format)) if !parser.missing_codes.contains_number(value) => column.push(value, format),
                _ => parser.push_text(column, &record.text(parser.source_index)),
            }
        }
    }

    /// Iterates over the columns that are read, with the index of each in the source.
    #[cfg(feature = "formats")]
    pub fn column_writers(&mut self) -> impl Iterator<Item = (usize, ColumnWriter<'_>)> {
        let columns = self.table.columns.iter_mut().zip(&mut self.parsers);
        columns.map(|(column, parser)| (parser.source_index, ColumnWriter { column, parser }))
    }

    pub fn finish(mut self) -> Result<DataTable> {
        if self.row_count() == 0 {
            return Err(ReadError::Empty { what: "rows under the header" }.into());
        }
        if self.reader.decimal.is_none() {
            mark_ambiguous_numbers_as_text(&mut self.table.columns, self.input_format);
        }
        let recoder = Recoder::new(&self.reader.levels, self.input_format);
        let finish_column = |(mut column, parser): (Column, &CellParser)| {
            column.metadata.global_codes = parser.missing_codes.collect_global_matches();
            recoder.recode_column(column, &parser.missing_codes).finish()
        };
        Ok(DataTable {
            columns: self.table.columns.into_iter().zip(&self.parsers).map(finish_column).collect(),
            ..self.table
        })
    }
}

/// Fills one column from a format that distinguishes numbers from text.
#[cfg(feature = "formats")]
pub(super) struct ColumnWriter<'a> {
    column: &'a mut Column,
    parser: &'a mut CellParser,
}

#[cfg(feature = "formats")]
impl ColumnWriter<'_> {
    pub fn push_number(&mut self, number: Option<f64>) {
        match number.filter(|number| !number.is_nan()) {
            Some(code) if self.parser.missing_codes.match_number(code) => {
                self.column.push_with_text(f64::NAN, CellFormat::Missing, &code.to_string());
            }
            Some(number) => self.column.push(number, CellFormat::Number),
            None => self.column.push(f64::NAN, CellFormat::Missing),
        }
    }

    /// Appends a single-precision number, which matches each missing code that rounds to it.
    pub fn push_float(&mut self, number: Option<f32>) {
        let code = number.and_then(|number| self.parser.missing_codes.find_rounding_to(number));
        self.push_number(code.or(number.map(f64::from)));
    }

    pub fn push_text(&mut self, text: &str) {
        self.parser.push_text(self.column, super::records::trim(text));
    }

    /// Appends the `rank` of an ordered factor's `level`. Missing codes match the level, and never the rank.
    pub fn push_rank(&mut self, rank: f64, level: &str) {
        if self.parser.missing_codes.contains_text(level) {
            self.column.push_with_text(f64::NAN, CellFormat::Missing, level);
        } else {
            self.column.push(rank, CellFormat::Number);
        }
    }

    pub fn add_value_label(&mut self, value: f64, label: &str) {
        self.column.metadata.value_labels.push((value, label.to_owned()));
    }

    /// Labels a value of a string variable. Digits are labelled as the number that they are read as.
    pub fn add_text_label(&mut self, text: &str, label: &str) {
        let text = super::records::trim(text);
        match self.parser.separators.parse(text) {
            Some((value, _)) => self.add_value_label(value, label),
            None => self.column.metadata.text_labels.push((text.to_owned(), label.to_owned())),
        }
    }
}

/// Classifies each cell of one column as a number, a missing value or text.
struct CellParser {
    /// The index of the column in the source.
    source_index: usize,
    separators: DecimalSeparators,
    missing_codes: MissingCodes,
}

impl CellParser {
    fn push_text(&mut self, column: &mut Column, text: &str) {
        match self.separators.parse(text) {
            Some((value, _)) if self.missing_codes.match_number(value) => {
                column.push_with_text(f64::NAN, CellFormat::Missing, text)
            }
            // The raw text is stored only for a possible identifier: 007, 12E3, or more digits than a float holds.
            Some((value, CellFormat::Number))
                if !text.contains(['.', ',']) && value.to_string() != text.replace('−', "-") =>
            {
                column.push_with_text(value, CellFormat::Number, text);
            }
            Some((value, format)) => column.push(value, format),
            None if is_missing_marker(text) || self.missing_codes.contains_text(text) => {
                column.push_with_text(f64::NAN, CellFormat::Missing, text);
            }
            None => column.push_with_text(f64::NAN, CellFormat::Text, text),
        }
    }
}

/// Converts to text each number whose separator may not be a decimal one, so that using its column is an error.
///
/// A column's own numbers decide. Where they cannot, the other columns do.
fn mark_ambiguous_numbers_as_text(columns: &mut [Column], input_format: InputFormat) {
    let has_comma = |column: &Column| column.formats.iter().any(|format| matches!(format, CellFormat::Comma(_)));
    // Semicolons are the delimiter in the locales where a point separates thousands.
    let suggests_comma = input_format == InputFormat::Text { delimiter: b';' };
    if !suggests_comma && !columns.iter().any(has_comma) {
        return;
    }
    let evidence: Vec<SeparatorEvidence> =
        columns.iter().map(|column| SeparatorEvidence::from_numbers(iterate_numbers(column))).collect();
    let file_evidence = evidence.iter().copied().fold(SeparatorEvidence::default(), SeparatorEvidence::union);
    for (column, column_evidence) in columns.iter_mut().zip(evidence) {
        let is_safe = |(value, format): (f64, CellFormat)| match input_format {
            _ if column_evidence != SeparatorEvidence::default() || !could_be_thousands(value, format) => {
                column_evidence.supports(format)
            }
            // Between commas, another column's `1,2` is more likely a list of choices than a number.
            InputFormat::Typed | InputFormat::Text { delimiter: b',' } => column_evidence.supports(format),
            _ if suggests_comma && file_evidence == SeparatorEvidence::default() => false,
            _ => file_evidence.supports(format),
        };
        if !iterate_numbers(column).all(is_safe) {
            *column =
                column.map_cells(
                    |value, format, _| {
                        if is_safe((value, format)) { (value, format) } else { (f64::NAN, CellFormat::Text) }
                    },
                );
        }
    }
}

fn iterate_numbers(column: &Column) -> impl Iterator<Item = (f64, CellFormat)> {
    column.values.iter().copied().zip(column.formats.iter().copied())
}
