//! Delimited text: decoding, and detection of the delimiter.

use std::io::{BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};

use super::Reader;
use super::grid::RecordGrid;
use super::header::{self, PREVIEW_ROWS, find_modal_width};
use super::input_format::InputFormat;
use super::matrix::count_entries;
use super::records::{Record, RecordReader, WHITESPACE};
use crate::base::error::{ReadError, Result};
use crate::data::table::DataTable;

/// In order of preference: a comma or a space is the most likely to occur inside cells.
const DELIMITERS: [u8; 5] = [b'\t', b';', b'|', b',', WHITESPACE];
const BUFFER_BYTES: usize = 1 << 15;

/// A stream of UTF-8, whose start has been read ahead.
pub(super) struct TextStream<'a> {
    head: Vec<u8>,
    rest: Box<dyn Read + 'a>,
    /// The delimiter that the caller or the file states.
    delimiter: Option<u8>,
}

impl<'a> TextStream<'a> {
    pub fn new(mut head: Vec<u8>, mut rest: Box<dyn Read + 'a>, reader: &Reader) -> Result<Self> {
        let (encoding, bom_length) =
            Encoding::for_bom(&head).unwrap_or((reader.resolve_encoding()?.unwrap_or(UTF_8), 0));
        if encoding == UTF_8 {
            head.drain(..bom_length);
        } else {
            rest.read_to_end(&mut head).map_err(ReadError::Stream)?;
            head = encoding.decode(&head).0.into_owned().into_bytes();
        }
        while head.iter().filter(|byte| matches!(byte, b'\n' | b'\r')).count() < 2 * PREVIEW_ROWS {
            let byte_count = head.len() as u64;
            if rest.by_ref().take(byte_count).read_to_end(&mut head).map_err(ReadError::Stream)? == 0 {
                break;
            }
        }
        if head.iter().take(256).filter(|&&byte| byte == 0).count() > 2 {
            let reason = "it is binary, or UTF-16 without a byte-order mark; specify its encoding \
                           (option `encoding = \"utf-16le\"`), or save it as CSV in UTF-8";
            return Err(ReadError::Format { format: "text", reason: reason.to_owned() }.into());
        }
        let declared = take_declared_delimiter(&mut head);
        Ok(Self { head, rest, delimiter: reader.delimiter.map(|delimiter| delimiter as u8).or(declared) })
    }

    pub fn into_table(self, reader: &Reader) -> Result<DataTable> {
        let delimiter = self.delimiter.unwrap_or_else(|| self.detect_table_delimiter(reader));
        let mut records = self.into_records(delimiter);
        header::read_table(|record| records.read(record), InputFormat::Text { delimiter }, reader)
    }

    pub fn into_grid(self, reader: &Reader) -> Result<RecordGrid> {
        // The rows of a triangle differ in length, so the best delimiter is the one that yields the most numbers.
        let count_matrix_entries =
            |delimiter| self.read_preview(delimiter, reader).iter().map(count_entries).sum::<usize>();
        let delimiter = self.delimiter.unwrap_or_else(|| select_delimiter(count_matrix_entries));
        let mut records = self.into_records(delimiter);
        RecordGrid::collect(|record| records.read(record), InputFormat::Text { delimiter }, reader)
    }

    /// Returns the delimiter that yields the most rows with the same number of cells.
    fn detect_table_delimiter(&self, reader: &Reader) -> u8 {
        select_delimiter(|delimiter| {
            if delimiter != WHITESPACE && !self.head.contains(&delimiter) {
                return 0;
            }
            let preview = self.read_preview(delimiter, reader);
            let width = find_modal_width(&preview);
            let rows = preview.iter().filter(|record| record.len() == width);
            // Spaces beside another delimiter are padding.
            let is_padding = |record: &Record| {
                delimiter == WHITESPACE
                    && (0..width).any(|cell| record.bytes(cell).last().is_some_and(|byte| DELIMITERS.contains(byte)))
            };
            if width > 1 { rows.filter(|record| !is_padding(record)).count() } else { 0 }
        })
    }

    /// Returns the first records under a trial delimiter. Errors are ignored here, and reported by the full read.
    fn read_preview(&self, delimiter: u8, reader: &Reader) -> Vec<Record> {
        let mut records = RecordReader::new(self.head.as_slice(), delimiter);
        let mut preview = Vec::new();
        let mut record = Record::default();
        while preview.len() < PREVIEW_ROWS && records.read(&mut record).unwrap_or(false) {
            if !record.is_blank() && !reader.is_skipped(record.line) {
                preview.push(record.clone());
            }
        }
        preview
    }

    fn into_records(self, delimiter: u8) -> RecordReader<BufReader<impl Read + 'a>> {
        RecordReader::new(BufReader::with_capacity(BUFFER_BYTES, Cursor::new(self.head).chain(self.rest)), delimiter)
    }
}

/// The first delimiter with the highest score, or a comma if none scores.
fn select_delimiter(score: impl Fn(u8) -> usize) -> u8 {
    let scores = DELIMITERS.into_iter().rev().map(|delimiter| (delimiter, score(delimiter)));
    scores.filter(|&(_, score)| score > 0).max_by_key(|&(_, score)| score).map_or(b',', |(delimiter, _)| delimiter)
}

/// Removes Excel's `sep=;` from the first line, and keeps the line ending so that later lines keep their numbers.
fn take_declared_delimiter(head: &mut Vec<u8>) -> Option<u8> {
    let length = head.iter().position(|byte| matches!(byte, b'\n' | b'\r'))?;
    let (&[b's', b'e', b'p', b'=', delimiter] | &[b'"', b's', b'e', b'p', b'=', delimiter, b'"']) = &head[..length]
    else {
        return None;
    };
    head.drain(..length);
    Some(delimiter)
}
