//! Data frames of other languages, which are read with the same missing codes and levels as files.

use super::Reader;
use super::columns::{ColumnWriter, TableBuilder};
use super::input_format::InputFormat;
use crate::base::error::{Error, Result};
use crate::base::text::normalize_name;
use crate::data::{Data, DataContent};

/// The typed columns of a data frame, for [`Reader::read_frame`].
///
/// ```
/// use esem::data::{Frame, FrameColumn, Reader};
///
/// let levels = vec!["low".to_owned(), "high".to_owned()];
/// let mut frame = Frame::default();
/// frame.push("age", FrameColumn::Numbers(vec![31.0, -99.0]));
/// frame.push("q1", FrameColumn::Categorical { indices: vec![Some(1), Some(0)], levels, is_ordered: true });
/// let data = Reader::new().missing_codes([-99]).read_frame(&frame)?;
/// assert!(data.numeric("age")?[1].is_nan());
/// assert_eq!(data.numeric("q1")?, [2.0, 1.0]);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Frame {
    names: Vec<String>,
    columns: Vec<FrameColumn>,
}

/// One column of a [`Frame`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum FrameColumn {
    /// Numbers, with NaN for a missing value.
    Numbers(Vec<f64>),
    /// Numbers with value labels, as SPSS and Stata have.
    Labelled {
        /// The numbers, with NaN for a missing value.
        values: Vec<f64>,
        /// Each labelled number, with its label.
        labels: Vec<(f64, String)>,
    },
    /// Text.
    Texts(Vec<Option<String>>),
    /// A factor. An unordered one is read as text. An ordered one is read as its levels if those are ascending numbers,
    /// and otherwise as 1, 2 and so on.
    Categorical {
        /// The index of each row's level. One that is out of range is a missing value.
        indices: Vec<Option<usize>>,
        /// The labels of the levels.
        levels: Vec<String>,
        /// Whether the levels are in ascending order.
        is_ordered: bool,
    },
    /// A column that was not converted, because it is not needed or its type is not supported.
    Omitted,
}

impl Frame {
    /// Appends a column.
    pub fn push(&mut self, name: impl Into<String>, column: FrameColumn) {
        self.names.push(normalize_name(name));
        self.columns.push(column);
    }

    /// Whether the column called `name` is an ordered factor.
    pub fn is_ordered(&self, name: &str) -> bool {
        let mut columns = self.names.iter().zip(&self.columns);
        columns.any(|(key, column)| matches!(column, FrameColumn::Categorical { is_ordered: true, .. }) && key == name)
    }
}

impl FrameColumn {
    fn row_count(&self) -> Option<usize> {
        match self {
            Self::Numbers(values) | Self::Labelled { values, .. } => Some(values.len()),
            Self::Texts(texts) => Some(texts.len()),
            Self::Categorical { indices, .. } => Some(indices.len()),
            Self::Omitted => None,
        }
    }

    fn write(&self, writer: &mut ColumnWriter<'_>) {
        match self {
            Self::Numbers(values) | Self::Labelled { values, .. } => {
                for &value in values {
                    writer.push_number(Some(value));
                }
            }
            Self::Texts(texts) => {
                for text in texts {
                    writer.push_text(text.as_deref().unwrap_or_default());
                }
            }
            Self::Categorical { indices, levels, is_ordered } => {
                let uses_ranks = *is_ordered && !are_ascending_numbers(levels);
                for index in indices {
                    match index.and_then(|index| Some((index + 1, levels.get(index)?))) {
                        Some((rank, level)) if uses_ranks => writer.push_rank(rank as f64, level),
                        Some((_, level)) => writer.push_text(level),
                        None => writer.push_number(None),
                    }
                }
                if uses_ranks {
                    for (rank, level) in (1..).zip(levels) {
                        writer.add_value_label(f64::from(rank), level);
                    }
                }
            }
            Self::Omitted => {}
        }
        if let Self::Labelled { labels, .. } = self {
            for (value, label) in labels {
                writer.add_value_label(*value, label);
            }
        }
    }
}

fn are_ascending_numbers(levels: &[String]) -> bool {
    let numbers: Result<Vec<f64>, _> = levels.iter().map(|level| level.trim().parse()).collect();
    numbers.is_ok_and(|numbers| numbers.is_sorted_by(|lower, upper| lower < upper))
}

impl Reader {
    /// Reads a data frame, applying the missing codes, the levels and the selection of columns.
    ///
    /// # Errors
    /// If an option is invalid, the frame has no rows, its columns differ in length, or a selected column is omitted.
    pub fn read_frame(&self, frame: &Frame) -> Result<Data> {
        self.validate_options()?;
        let is_converted = |(_, column): &(&String, &FrameColumn)| column.row_count().is_some();
        let converted_names = frame.names.iter().zip(&frame.columns).filter(is_converted).map(|(name, _)| name);
        let reader = if self.columns.is_some() { self } else { &self.clone().columns(converted_names) };
        let mut builder = TableBuilder::new(&frame.names, InputFormat::Typed, reader)?;
        let mut expected_count = None;
        for (index, mut writer) in builder.column_writers() {
            let create_error = |message| Error::argument(format!("column `{}`", frame.names[index]), message);
            let Some(row_count) = frame.columns[index].row_count() else {
                return Err(create_error(
                    "its type is not supported; convert it to numbers, text or a factor".to_owned(),
                ));
            };
            let expected = *expected_count.get_or_insert(row_count);
            if row_count != expected {
                return Err(create_error(format!(
                    "it has {row_count} values, but the columns before it have {expected}"
                )));
            }
            frame.columns[index].write(&mut writer);
        }
        Ok(Data(DataContent::Table(builder.finish()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_ordered_frame(levels: [&str; 3]) -> Frame {
        let levels = levels.map(String::from).to_vec();
        let mut frame = Frame::default();
        frame
            .push("q", FrameColumn::Categorical { indices: vec![Some(0), Some(2), Some(1)], levels, is_ordered: true });
        frame
    }

    #[test]
    fn ordered_levels_are_their_numbers_only_if_ascending() {
        let read = |levels| Reader::new().read_frame(&create_ordered_frame(levels)).unwrap();
        assert_eq!(read(["0", "5", "7"]).numeric("q").unwrap(), [0.0, 7.0, 5.0]);
        assert_eq!(read(["3", "2", "1"]).numeric("q").unwrap(), [1.0, 3.0, 2.0]);
    }

    #[test]
    fn missing_codes_match_levels_and_not_their_ranks() {
        let frame = create_ordered_frame(["no", "yes", "unsure"]);
        let data = Reader::new().missing_codes(["unsure", "2"]).read_frame(&frame).unwrap();
        let values = data.numeric("q").unwrap();
        assert!(values[1].is_nan());
        assert_eq!(values[2], 2.0);
    }

    #[test]
    fn unequal_lengths_and_omitted_columns_are_errors() {
        let mut frame = create_ordered_frame(["a", "b", "c"]);
        frame.push("date", FrameColumn::Omitted);
        assert_eq!(Reader::new().read_frame(&frame).unwrap().names(), ["q"]);
        let error = Reader::new().columns(["date"]).read_frame(&frame).unwrap_err();
        assert!(error.to_string().starts_with("column `date`: its type is not supported"), "{error}");
        frame.push("short", FrameColumn::Numbers(vec![1.0]));
        let error = Reader::new().read_frame(&frame).unwrap_err();
        assert!(error.to_string().starts_with("column `short`: it has 1 values"), "{error}");
    }
}
