//! Opens an input, and dispatches it to the reader of its format.

use std::io::Read;

use super::Reader;
use super::grid::RecordGrid;
use super::input_format::BinaryFormat;
use super::text::TextStream;
#[cfg(feature = "formats")]
use super::{header, input_format::InputFormat, spreadsheet, spss, stata};
use crate::base::error::{ReadError, Result};
use crate::data::table::DataTable;

/// An opened file or stream. Its first bytes determine the format, since extensions can be wrong and streams have none.
pub(super) enum InputStream<'a> {
    Text(TextStream<'a>),
    #[cfg(feature = "formats")]
    Binary(BinaryFormat, Vec<u8>),
}

impl<'a> InputStream<'a> {
    pub fn open(mut input: Box<dyn Read + 'a>, reader: &Reader) -> Result<Self> {
        const HEAD_BYTES: usize = 1 << 13;
        reader.validate_options()?;
        let mut head = Vec::with_capacity(HEAD_BYTES);
        input.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head).map_err(ReadError::Stream)?;
        match BinaryFormat::detect(&head) {
            None => Ok(Self::Text(TextStream::new(head, input, reader)?)),
            #[cfg(feature = "formats")]
            Some(format) => {
                input.read_to_end(&mut head).map_err(ReadError::Stream)?;
                Ok(Self::Binary(format, head))
            }
            #[cfg(not(feature = "formats"))]
            Some(format) => {
                Err(format.create_error("enable the cargo feature `formats`, or save the data as CSV").into())
            }
        }
    }

    pub fn into_table(self, reader: &Reader) -> Result<DataTable> {
        match self {
            Self::Text(text) => text.into_table(reader),
            #[cfg(feature = "formats")]
            Self::Binary(format, bytes) => match format {
                BinaryFormat::Workbook => {
                    header::read_table(spreadsheet::open_record_reader(&bytes, reader)?, InputFormat::Typed, reader)
                }
                _ if reader.names.is_some() => Err(crate::base::error::Error::argument(
                    "names",
                    "an SPSS or Stata file names its own columns; omit option `names`",
                )),
                _ if !reader.skipped_lines.is_empty() => Err(crate::base::error::Error::argument(
                    "skip",
                    "an SPSS or Stata file has no lines to skip; omit option `skip`",
                )),
                BinaryFormat::Spss => spss::read_spss(&bytes, reader),
                BinaryFormat::Stata => stata::read_stata(&bytes, reader),
            },
        }
    }

    pub fn into_grid(self, reader: &Reader) -> Result<RecordGrid> {
        match self {
            Self::Text(text) => text.into_grid(reader),
            #[cfg(feature = "formats")]
            Self::Binary(BinaryFormat::Workbook, bytes) => {
                RecordGrid::collect(spreadsheet::open_record_reader(&bytes, reader)?, InputFormat::Typed, reader)
            }
            #[cfg(feature = "formats")]
            Self::Binary(..) => {
                let reason = "SPSS and Stata files are read as raw data; save the matrix as text or as a workbook";
                Err(ReadError::Format { format: "a matrix", reason: reason.to_owned() }.into())
            }
        }
    }
}
