//! All records of a small input in memory, for reading a printed matrix.

use super::Reader;
use super::input_format::InputFormat;
use super::records::Record;
use crate::base::error::{ReadError, Result};

/// All the records of a source that are not blank.
pub(super) struct RecordGrid {
    pub records: Vec<Record>,
    pub input_format: InputFormat,
}

impl RecordGrid {
    pub fn collect(
        mut read: impl FnMut(&mut Record) -> Result<bool, ReadError>,
        input_format: InputFormat,
        reader: &Reader,
    ) -> Result<Self> {
        // The largest matrix that is allowed, and as many rows again for titles and notes.
        const MAX_ROWS: usize = 2 * crate::base::limits::ITEMS;
        let mut records: Vec<Record> = reader.names.iter().map(|names| Record::from_names(names)).collect();
        let mut record = Record::default();
        while read(&mut record)? {
            if record.is_blank() || reader.is_skipped(record.line) {
                continue;
            }
            if records.len() == MAX_ROWS {
                let reason = "there are too many rows for a matrix; if they are respondents, read them as raw data";
                return Err(ReadError::Layout {
                    location: input_format.locate_row(record.line),
                    reason: reason.to_owned(),
                }
                .into());
            }
            records.push(record.clone());
        }
        Ok(Self { records, input_format })
    }
}
